"""The tables, and opening them in SQLite or PostgreSQL."""

import errno
import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text

from fairkit._core.checks import import_extra
from fairkit._core.exceptions import InputError, Parameter

SCHEMA_VERSION = 2
# Any number will do, if every process takes the same.
_STUDY_LOCK = sql.select(sql.func.pg_advisory_xact_lock(0xFA12))
_WAIT_SECONDS = 30


def _needed(name: str, kind: Any, **options: Any) -> Column:
    return Column(name, kind, nullable=False, **options)


def _owner() -> Column:
    return Column("participant", Text, ForeignKey("participants.participant"), primary_key=True)


metadata = sql.MetaData()
study = Table(
    "study",
    metadata,
    _needed("schema_version", Integer),
    _needed("design", Text),
    _needed("cookie_key", Text),
    _needed("researcher_secret", Text),
    _needed("last_number", Integer),  # a withdrawn participant's number is never used again
)
# Times are seconds since 1970, in UTC.
participants = Table(
    "participants",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    _needed("participant", Text, unique=True),
    _needed("token", Text, unique=True),
    Column("platform", Text),
    Column("platform_id", Text),
    Column("submission_id", Text),
    _needed("treatment", Text),
    _needed("plan", Text),
    _needed("position", Integer),
    _needed("quiz_mistakes", Integer),
    _needed("completion_code", Text),
    _needed("started_at", Double),
    _needed("updated_at", Double),  # the last accepted answer
    Column("finished_at", Double),
    _needed("seen_at", Double),  # the last sign of life
    _needed("status", Text),  # "active" holds a place; "lapsed" and "declined" do not
    Column("draft", Text),  # a refused form, to show again with its errors
)
_by_platform_id = sql.Index(
    "participants_by_platform_id", sql.func.lower(participants.c.platform_id), unique=True
)
responses = Table(
    "responses",
    metadata,
    _owner(),
    Column("page", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    _needed("value", Text),
    Column("confidence", Integer),
    _needed("seconds", Double),
    Column("photo", Text),
)
answers = Table(
    "answers",
    metadata,
    _owner(),
    Column("question", Text, primary_key=True),
    _needed("answer", Text),
)
# Refusals of people who never agreed. The token says nothing about them.
refusals = Table("refusals", metadata, Column("token", Text, primary_key=True))

# Version 1 had only SQLite, and only the bidding study.
_FROM_VERSION_1 = (
    "ALTER TABLE study ADD last_number INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE participants ADD seen_at DOUBLE NOT NULL DEFAULT 0",
    "ALTER TABLE participants ADD status TEXT NOT NULL DEFAULT 'active'",
    "ALTER TABLE participants ADD draft TEXT",
    "UPDATE participants SET seen_at = updated_at",
    "INSERT INTO responses "
    "SELECT participant, 'task', listing, bid, NULL, seconds, photo FROM bids",
    "DROP TABLE bids",
    "UPDATE study SET schema_version = 2, "
    "last_number = (SELECT ifnull(max(seq), 0) FROM sqlite_sequence)",
)


class Database:
    """An open study database: a file, or an address from ``postgresql://`` on.

    With a `definition`, it is created if need be. One of an older version is read from a copy in
    memory, and is itself changed only by `prepare_for_writing`.
    """

    def __init__(self, db: str | PathLike[str], definition: str | None = None) -> None:
        self.name, self.path = os.fspath(db), None
        self._is_copy = False
        if re.match(r"[\w+]{2,}:/", self.name):
            self._engine = self._postgresql()
        else:
            self.path = _existing_file(Path(db), create=definition is not None)
            self._engine = _sqlite(self._connect_file)
        try:
            self._open(definition)
        except (sql.exc.SQLAlchemyError, sqlite3.Error) as error:
            self.close()
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise self._refusal(cause) from error
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the connections."""
        self._engine.dispose()

    def connect(self) -> sql.Connection:
        """A connection on which each statement stands alone."""
        return self._engine.connect()

    @contextmanager
    def transaction(self, mode: str = "read") -> Iterator[sql.Connection]:
        """Commits at the end, or else rolls back.

        "read" sees one moment. "write" locks the rows that it changes, and "alone" also waits for
        every other transaction that is "alone", in whichever process.
        """
        if self.path:
            begin = "BEGIN" if mode == "read" else "BEGIN IMMEDIATE"
        else:
            level = "REPEATABLE READ" if mode == "read" else "READ COMMITTED"
            begin = f"BEGIN ISOLATION LEVEL {level}"
        with self.connect() as connection:
            connection.exec_driver_sql(begin)
            try:
                if mode == "alone" and not self.path:
                    connection.execute(_STUDY_LOCK)
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(sql.exc.SQLAlchemyError):
                    connection.exec_driver_sql("ROLLBACK")
                raise

    def prepare_for_writing(self) -> None:
        """Bring an older file up to date, and let readers and writers work side by side."""
        if self._is_copy:
            self.close()
            self._engine, self._is_copy = _sqlite(self._connect_file), False
            self._upgrade()
        if self.path:
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def _postgresql(self) -> sql.Engine:
        if not re.match(r"postgres(ql)?(\+psycopg2?)?://", self.name):
            start = self.name.partition(":")[0]
            wanted = " must be a file, or an address from postgresql:// on"
            raise InputError(Parameter("db"), f"{wanted}; got one from {start}:/ on.")
        import_extra("psycopg", "serve")
        url = sql.make_url(self.name).set(drivername="postgresql")
        self.name = url.set(query={}).render_as_string(hide_password=True)
        url = url.update_query_dict({"connect_timeout": "10", **url.query})
        return sql.create_engine(
            url.set(drivername="postgresql+psycopg"),
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_pre_ping=True,  # hosts close idle connections
        )

    def _connect_file(self) -> sqlite3.Connection:
        connection = sqlite3.connect(str(self.path), _WAIT_SECONDS, check_same_thread=False)
        # The main file is brought up to date at each commit, so that it is whole after a crash.
        settings = ("synchronous = FULL", "wal_autocheckpoint = 1", "foreign_keys = ON")
        for setting in (*settings, "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
        return connection

    def _open(self, definition: str | None) -> None:
        with self.transaction("read" if definition is None else "alone") as connection:
            tables = sql.inspect(connection).get_table_names()
            if "study" not in tables:
                if definition is None or (tables and self.path):
                    raise self._refusal("it holds no study")
                metadata.create_all(connection, checkfirst=False)
                keys = secrets.token_urlsafe(32), secrets.token_hex(16)
                connection.execute(study.insert().values((SCHEMA_VERSION, definition, *keys, 0)))
            version = connection.scalar(sql.select(study.c.schema_version))
        if version not in (1, SCHEMA_VERSION):
            raise InputError(
                f"{self.name} has schema version {version}, and this fairkit reads up to version "
                f"{SCHEMA_VERSION}. Upgrade fairkit."
            )
        if version == 1:
            copy = sqlite3.connect(":memory:", check_same_thread=False)
            with closing(self._connect_file()) as original:
                original.backup(copy)
            self.close()
            self._engine, self._is_copy = _sqlite(lambda: copy), True
            self._upgrade()
        with self.connect() as connection:
            self.study = connection.execute(study.select()).one()

    def _upgrade(self) -> None:
        with self.transaction("alone") as connection:
            if connection.scalar(sql.select(study.c.schema_version)) == 1:
                for addition in (responses, refusals, _by_platform_id):
                    addition.create(connection)
                for statement in _FROM_VERSION_1:
                    connection.exec_driver_sql(statement)

    def _refusal(self, cause: str) -> InputError:
        problem = f"{self.name} cannot be opened as a study database: {cause.rstrip('.')}."
        return InputError(f"{problem} Check ", Parameter("db"), ".")


def _sqlite(connect: Any) -> sql.Engine:
    # Threads queue for the one connection, which is faster than SQLite's own polling for a lock.
    pool = {"poolclass": sql.QueuePool, "pool_size": 1, "max_overflow": 0}
    return sql.create_engine(
        "sqlite://", creator=connect, isolation_level="AUTOCOMMIT", hide_parameters=True, **pool
    )


def _existing_file(path: Path, *, create: bool) -> Path:
    if not path.parent.is_dir():
        problem = (
            f"No such file, since there is no folder {path.parent}. Create it, or name another"
        )
        raise FileNotFoundError(errno.ENOENT, problem, str(path))
    if path.is_dir():
        raise InputError(Parameter("db"), f" must be a file; got the folder {path}.")
    # Only SQLite may open a file that exists: closing it would drop this process's locks on it.
    if create:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # it holds platform ids and secrets
    path.stat()  # names a missing file, which SQLite would create
    return path.absolute()
