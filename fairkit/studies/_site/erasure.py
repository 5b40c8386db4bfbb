"""Erasing deleted rows from a database's files, without keeping participants waiting.

Deleted rows stay in free pages, logs and statistics until these are written anew.
"""

import time
from collections.abc import Callable

import sqlalchemy as sql

from fairkit.studies._site import schema
from fairkit.studies._site.database import Database

_PATIENCE_SECONDS = 2
# A transaction that began before the given one can still see the rows, so PostgreSQL keeps them.
_OLDER_TRANSACTIONS = sql.text("""
    SELECT count(*) FROM (
        SELECT backend_xmin FROM pg_stat_activity WHERE pid <> pg_backend_pid()
            AND coalesce(datname, current_database()) = current_database()
        UNION ALL SELECT backend_xid FROM pg_stat_activity
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts
    ) AS held (id) WHERE age(id) > age(CAST(CAST(:since % 4294967296 AS text) AS xid))
""")
_FILE = sql.text("SELECT pg_relation_filenode(CAST(:name AS regclass))")
_MAY_VACUUM = sql.text("""
    SELECT pg_has_role(relowner, 'USAGE') OR pg_has_role(datdba, 'USAGE') FROM pg_class, pg_database
    WHERE pg_class.oid = CAST(:name AS regclass) AND datname = current_database()
""")


def erase_traces(database: Database) -> list[str]:
    """Rewrite the files, and give a sentence on each obstacle that was met."""
    return _erase_in_sqlite(database) if database.path else _erase_in_postgresql(database)


def _erase_in_sqlite(database: Database) -> list[str]:
    with database.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _PATIENCE_SECONDS}")

        def empty_log() -> bool:
            # The site cannot write while this waits for a reader, so first see that there is none.
            if not database.checkpoint(connection):
                return False
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

        if _soon(empty_log):
            return []
    return ["Another program is reading the database: close it."]


def _erase_in_postgresql(database: Database) -> list[str]:
    obstacles, names = [], [table.name for table in schema.PERSONAL_TABLES]
    with database.connect() as connection:
        # Tables of schema 2 let PostgreSQL sample ids and answers.
        if "design" in connection.exec_driver_sql("SELECT * FROM study LIMIT 0").keys():  # noqa: SIM118
            names.append("pg_statistic")
    if database.schema_version == 2:
        try:
            with database.transaction("write") as connection:
                connection.exec_driver_sql("SET LOCAL lock_timeout = '300ms'")
                schema.forbid_statistics(connection)
        except sql.exc.DBAPIError:
            obstacles.append("pg_statistic may quote them: use the tables' owner, at a quiet time.")
    with database.connect() as connection:
        since = {"since": connection.exec_driver_sql("SELECT txid_current()").scalar()}
        if not _soon(lambda: not connection.scalar(_OLDER_TRANSACTIONS, since)):
            holder = "An open transaction, such as a backup, can still see their rows"
            return [*obstacles, f"{holder}: let it end."]
        forbidden = []
        for name in names:
            if not connection.scalar(_MAY_VACUUM, {"name": name}):
                forbidden.append(name)
            elif not _rewrite(connection, name):
                obstacles.append(f"The table {name} was in use all the time: wait a little.")
    if forbidden:
        tables = ", ".join(forbidden)
        obstacles.append(f"This role may not rewrite {tables}: use the database owner's address.")
    return obstacles


def _rewrite(connection: sql.Connection, name: str) -> bool:
    # Queuing for the lock would hold up every participant behind it, so each try gives up at once.
    before = connection.scalar(_FILE, {"name": name})

    def attempt() -> bool:
        connection.exec_driver_sql(f"VACUUM (FULL, SKIP_LOCKED) {name}")
        return connection.scalar(_FILE, {"name": name}) != before

    return _soon(attempt)


def _soon(succeeds: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not succeeds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
