"""Connections and transactions on a study's database, in SQLite or PostgreSQL."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Literal

import sqlalchemy as sql

from fairkit._core.checks import import_extra
from fairkit._core.exceptions import InputError, Parameter
from fairkit.studies._site import schema
from fairkit.studies._site.address import parse_address

# Any number will do, if every process takes the same.
_STUDY_LOCK = sql.select(sql.func.pg_advisory_xact_lock(0xFA12))
_WAIT_SECONDS = 30
_INSUFFICIENT_PRIVILEGE = "42501"


class Database:
    """An open study database. Without `create`, it must hold a study already.

    Opening changes nothing. `schema_version` is None while there are no tables.
    """

    def __init__(self, db: str | PathLike[str], *, create: bool = False) -> None:
        address, self._pid = parse_address(db, create=create), os.getpid()
        self.path = address if isinstance(address, Path) else None
        if isinstance(address, Path):
            self.name = os.fspath(db)
            self._engine = _sqlite_engine(self._connect_file)
            self._checkpointer = _sqlite_engine(self._connect_file)
        else:
            self.name = address.set(query={}).render_as_string(hide_password=True)
            self._engine = self._checkpointer = _postgresql_engine(address)
        with self.opening(), self.transaction() as connection:
            self.schema_version = schema.stored_version(connection)
            is_foreign = self.path and sql.inspect(connection).get_table_names()
            if self.schema_version is None and (is_foreign or not create):
                raise self._refusal("it holds no study")
            if (self.schema_version or 0) > schema.SCHEMA_VERSION:
                raise InputError(
                    f"{self.name} has schema version {self.schema_version}, and this fairkit reads "
                    f"up to version {schema.SCHEMA_VERSION}. Upgrade fairkit."
                )

    def close(self) -> None:
        """Close the connections. The next use opens new ones."""
        self._checkpointer.dispose()
        self._engine.dispose()

    def connect(self) -> sql.Connection:
        """A connection on which each statement stands alone."""
        if self._pid != os.getpid():  # a forked worker must leave its parent's sockets alone
            self._pid = os.getpid()
            self._checkpointer.dispose(close=False)
            self._engine.dispose(close=False)
        return self._engine.connect()

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Explain a failure of the database, and close it after any failure."""
        try:
            yield
        except BaseException as error:
            self.close()
            if not isinstance(error, sql.exc.SQLAlchemyError | sqlite3.Error):
                raise
            original = getattr(error, "orig", error)
            cause = " ".join(str(original).partition("\nLINE ")[0].split()).rstrip(".")
            if getattr(original, "sqlstate", None) == _INSUFFICIENT_PRIVILEGE:
                cause += (
                    ". Making or upgrading the tables takes their owner's role, once. Any other "
                    "needs SELECT, INSERT, UPDATE and DELETE on them"
                )
            raise self._refusal(cause) from error

    @contextmanager
    def transaction(
        self, mode: Literal["read", "write", "alone"] = "read"
    ) -> Iterator[sql.Connection]:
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
            if self.path and mode != "read":
                self.checkpoint(connection)  # so that the main file is whole after a crash

    @contextmanager
    def snapshot(self) -> Iterator[sql.Connection]:
        """The database at one moment, in today's schema. An older one is migrated in a copy."""
        if self.schema_version == schema.SCHEMA_VERSION:
            with self.opening(), self.transaction() as connection:
                yield connection
            return
        with self.opening(), closing(sqlite3.connect(":memory:")) as copy:
            self._copy_into(copy)
            with _sqlite_engine(lambda: copy).connect() as connection:
                schema.migrate(connection)
                yield connection

    def prepare(self, connection: sql.Connection) -> None:
        """Make the tables or migrate them, within a transaction that is "alone"."""
        if schema.stored_version(connection) is not None:
            return schema.migrate(connection)
        if not self.path:
            encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise self._refusal(f"{encoding} cannot hold all that people type. Use UTF8")
        return schema.create(connection)

    def checkpoint(self, connection: sql.Connection) -> bool:
        """Bring an SQLite file up to date from its log. False if a reader holds some of it back.

        SQLite before 3.51.3 can lose a commit that is made as a checkpoint starts
        (sqlite.org/wal.html#walresetbug). Holding the write lock meanwhile rules that out.
        """
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        try:
            with self._checkpointer.connect() as other:
                busy, n_logged, n_copied = other.exec_driver_sql("PRAGMA wal_checkpoint").one()
            return not busy and n_logged == n_copied
        finally:
            connection.exec_driver_sql("ROLLBACK")

    def _copy_into(self, copy: sqlite3.Connection) -> None:
        if self.path:
            with closing(self._connect_file()) as original:
                return original.backup(copy)
        with self.transaction() as connection:
            for table in (schema.study, schema.refusals, *schema.PERSONAL_TABLES):
                rows = connection.exec_driver_sql(f"SELECT * FROM {table.name}")
                marks = ", ".join("?" for _ in rows.keys())  # noqa: SIM118 (not a dict)
                copy.execute(f"CREATE TABLE {table.name} ({', '.join(rows.keys())})")
                copy.executemany(f"INSERT INTO {table.name} VALUES ({marks})", map(tuple, rows))
        return copy.commit()

    def _connect_file(self) -> sqlite3.Connection:
        connection = sqlite3.connect(str(self.path), _WAIT_SECONDS, check_same_thread=False)
        settings = ("synchronous = FULL", "wal_autocheckpoint = 0", "foreign_keys = ON")
        try:
            for setting in (*settings, "secure_delete = ON"):
                connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _refusal(self, cause: str) -> InputError:
        problem = f"{self.name} cannot be opened as a study database: {cause}."
        return InputError(f"{problem} Check ", Parameter("db"), ".")


def _sqlite_engine(connect: Callable[[], sqlite3.Connection]) -> sql.Engine:
    # Threads queue for the one connection, which is faster than SQLite's own polling for a lock.
    pool = {"poolclass": sql.QueuePool, "pool_size": 1, "max_overflow": 0}
    return sql.create_engine(
        "sqlite://", creator=connect, isolation_level="AUTOCOMMIT", hide_parameters=True, **pool
    )


def _postgresql_engine(url: sql.URL) -> sql.Engine:
    import_extra("psycopg", "serve")
    # Without an encoding, an SQL_ASCII database gives bytes in place of text.
    settings = {"connect_timeout": "10", **url.query, "client_encoding": "utf8"}
    return sql.create_engine(
        url.set(drivername="postgresql+psycopg", query=settings),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_pre_ping=True,  # hosts close idle connections
        connect_args={"prepare_threshold": None},  # a pooler gives each transaction another session
    )
