"""Opening a site, and serving it."""

import logging
import socket
import sys
from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

from fairkit._core.checks import check_integer, import_extra
from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import Protocol
from fairkit.studies._site.store import Store

if TYPE_CHECKING:
    from flask import Flask

_MOST_CONNECTIONS = 900
# Python's select, which waitress needs on Windows, takes 512 sockets there.
_MOST_ON_WINDOWS = 500
# For the database, pictures and the interpreter itself.
_SPARE_FILES = 124


def open_site(protocol: Protocol, db: str | PathLike[str], options: SiteOptions) -> "Flask":
    """The WSGI application of a study."""
    for module in ("flask", "flask_wtf"):
        import_extra(module, "serve")
    from fairkit.studies._site.web.app import build_app

    return build_app(Store(db, protocol, options), options)


def run_site(
    make_app: Callable[[], "Flask"], host: str, port: int, announce: Callable[[str], Any]
) -> None:
    """Serve until interrupted. The application is made only once the port is ours."""
    waitress = import_extra("waitress", "serve")
    from fairkit.studies._site.web.connection import Connection

    check_integer("port", port, low=0, high=65535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise OSError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another host or port."
        ) from error
    with listener:
        app = make_app()
        # A short queue is normal when a study opens, and no cause for a warning on each request.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = waitress.create_server(
            app,
            sockets=[listener],
            # More would only queue for the GIL. More processes are the way to serve more people.
            threads=1,
            connection_limit=connection_limit(),
            asyncore_use_poll=True,
            # Browsers hold idle connections open, and each counts against the limit.
            channel_timeout=15,
            cleanup_interval=5,
            max_request_header_size=32 * 1024,
            # Far above the site's own limit, whose refusal a person can read.
            max_request_body_size=256 * 1024,
        )
        server.channel_class = Connection
        name = f"[{host}]" if family == socket.AF_INET6 else host
        address = f"http://{name}:{listener.getsockname()[1]}"
        lines = [
            f"Participants: {address}/",
            f"Progress and previews (keep this secret): {address}{app.config['RESEARCHER_PATH']}",
        ]
        if (version := app.extensions["fairkit.store"].history.latest) > 1:
            lines.append(f"This is version {version} of the study.")
        is_local = host in ("127.0.0.1", "localhost", "::1")
        if not (is_local or app.config["SESSION_COOKIE_SECURE"]):
            lines.append("Answers travel unencrypted. To recruit, put the site behind HTTPS.")
        announce("\n".join(lines))
        try:
            server.run()
        finally:
            app.extensions["fairkit.store"].close()


def connection_limit() -> int:
    """How many connections this process can hold, once it has asked for enough open files.

    macOS starts a process with room for 256.
    """
    if sys.platform == "win32":
        return _MOST_ON_WINDOWS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_CONNECTIONS + _SPARE_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(allowed - _SPARE_FILES, allowed // 2)
