"""What `db` names: an SQLite file or a PostgreSQL address. No message repeats an address."""

import errno
import os
import re
from contextlib import suppress
from os import PathLike
from pathlib import Path

import sqlalchemy as sql

from fairkit._core.exceptions import InputError, Parameter

_POSTGRESQL = re.compile(r"postgres(ql)?(\+psycopg2?)?://", re.IGNORECASE)
# A scheme, libpq's keywords, or user:password@host. A Windows drive has one letter.
_LIKE_AN_ADDRESS = re.compile(
    r"\w\w:[/\\]|(^|[\s;])(host|dbname|user|password|pwd)\s*=|\w\w:.*@", re.IGNORECASE
)
_FORM = "postgresql://user:password@host/database"


def parse_address(db: str | PathLike[str], *, create: bool) -> Path | sql.URL:
    """An existing file, which with `create` may be new and empty; or a server's address."""
    text = os.fspath(db)
    if _POSTGRESQL.match(text.strip()):
        return _url(text.strip())
    if _LIKE_AN_ADDRESS.search(text) and not Path(text).is_file():
        wanted = f" must be a file, or an address from postgresql:// on, as in {_FORM}."
        raise InputError(Parameter("db"), wanted)
    return _file(Path(text), create=create)


def _url(text: str) -> sql.URL:
    try:
        url = sql.make_url(text).set(drivername="postgresql")
    except (ValueError, sql.exc.ArgumentError):
        url = None
    # The first @ ends a password, so the rest of one would pass for a host, and be printed.
    settings = {} if url is None else {**url.query, "user": "", "password": ""}
    if url is None or re.search(r"@|password\s*=", f"{url.host}{url.database}{settings}", re.I):
        wanted = f" cannot be read as {_FORM}. Within a password, write @ as %40 and % as %25."
        raise InputError(Parameter("db"), wanted)
    return url


def _file(path: Path, *, create: bool) -> Path:
    if not path.parent.is_dir():
        problem = f"No such file, since there is no folder {path.parent}"
        raise FileNotFoundError(errno.ENOENT, f"{problem}. Create it, or name another", str(path))
    if path.is_dir():
        raise InputError(Parameter("db"), f" must be a file; got the folder {path}.")
    # Only SQLite may open a file that exists: closing it would drop this process's locks on it.
    if create:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # it holds platform ids and secrets
    path.stat()  # names a missing file, which SQLite would create
    return path.absolute()
