"""Throwaway PostgreSQL and PgBouncer servers on loopback, for the tests and the load benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit


def find_programs():
    """The folder with initdb and pg_ctl, which Debian keeps off PATH; or None."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(port, process):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"{process.args[0]} did not start")


@contextmanager
def running_pgbouncer(program, address):
    """Gives the address of a pooler in transaction mode, in front of a database's `address`."""
    server, port = urlsplit(address), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user={server.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            "server_round_robin = 1\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([program, "-q", f"{folder}/pgbouncer.ini"], user=user) as pooler:
            try:
                wait_for(port, pooler)
                yield address.replace(f":{server.port}/", f":{port}/")
            finally:
                pooler.kill()


@contextmanager
def running_postgresql(*, durable=False):
    """Gives the server's address, less a database's name, and its data folder."""
    programs, port = find_programs(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "study", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -k {folder}{'' if durable else ' -F'}"
        run("pg_ctl", "-o", settings, "-l", f"{folder}/log", "-w", "start")
        try:
            yield f"postgresql://study@127.0.0.1:{port}", Path(folder, "data")
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
