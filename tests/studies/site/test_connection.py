import http.client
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
