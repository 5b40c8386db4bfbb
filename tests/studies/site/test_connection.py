import http.client
import sys
import threading
import time

import pytest

waitress = pytest.importorskip("waitress")
CHUNK = bytes(range(256)) * 4096


def megabytes(environ, start_response):
    n = int(environ["PATH_INFO"][1:])
    start_response("200 OK", [("Content-Length", str(n * len(CHUNK)))])
    return [CHUNK] * n


def test_answers_larger_than_every_buffer_reach_a_slow_reader_whole():
    from fairkit.studies._site.web.connection import Connection

    server = waitress.create_server(megabytes, host="127.0.0.1", port=0)
    server.channel_class = Connection
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    client = http.client.HTTPConnection("127.0.0.1", int(server.effective_port), timeout=20)
    try:
        # Past the server's high watermark, past the socket's buffer alone, and within it.
        for n in (40, 12, 1):
            client.request("GET", f"/{n}")
            time.sleep(0.2)
            assert client.getresponse().read() == CHUNK * n
    finally:
        client.close()
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(server.close)
        thread.join(20)


def test_the_connections_fit_the_open_files_that_the_system_allows(monkeypatch):
    resource = pytest.importorskip("resource")
    from fairkit.studies._site.server import connection_limit

    for hard, soft, connections in ((resource.RLIM_INFINITY, 1024, 900), (256, 256, 132)):
        limits = [(256, hard)]  # as macOS starts a process
        monkeypatch.setattr(resource, "getrlimit", lambda _, limits=limits: limits[-1])
        monkeypatch.setattr(resource, "setrlimit", lambda _, new, limits=limits: limits.append(new))
        assert (connection_limit(), limits[-1]) == (connections, (soft, hard))
    monkeypatch.setattr(sys, "platform", "win32")
    assert connection_limit() < 512
