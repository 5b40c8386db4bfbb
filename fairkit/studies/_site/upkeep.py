"""Removing a participant from a database, and copying one."""

import time
from contextlib import closing
from os import PathLike
from pathlib import Path

import sqlalchemy as sql

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.writing import write_file
from fairkit.studies._site import database as tables
from fairkit.studies._site.database import Database


def withdraw(db: str | PathLike[str], participant: str) -> str:
    """Delete a person and their answers from a study's database, which may be in use.

    The database is rewritten, so that nothing of theirs stays in its files. Earlier exports and
    backups are not changed, and nor is a PostgreSQL server's write-ahead log. Read more in the
    :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    db : path or str
        The SQLite file, or the ``postgresql://`` address, of either kind of study.
    participant : str
        Their id on the recruiting platform, or their label, such as ``"P0007"``.

    Returns
    -------
    str
        Their label.

    Examples
    --------
    >>> from fairkit.studies import withdraw
    >>> withdraw("study.sqlite", "5f3c9a1e7b")  # doctest: +SKIP
    'P0007'
    """
    people, typed = tables.participants.c, participant.strip()
    named = (sql.func.lower(people.platform_id) == typed.lower()) | (
        people.participant == typed.upper()
    )
    with closing(Database(db)) as database:
        with database.connect() as connection:
            found = connection.scalars(sql.select(people.participant).where(named)).all()
        if not found:
            raise InputError(f"Nobody in {database.name} has the id or label {show(typed)}.")
        if len(found) > 1:
            raise InputError(
                f"{show(typed)} is one person's label and another's platform id: {listing(found)}. "
                "Give the person's other name, which an export's bonuses.csv has."
            )
        database.prepare_for_writing()
        with database.transaction("alone") as connection:
            # Locking the row first keeps the site from adding an answer in between.
            own = people.participant == found[0]
            connection.execute(sql.select(people.number).where(own).with_for_update())
            for table in (tables.answers, tables.responses, tables.participants):
                connection.execute(table.delete().where(table.c.participant == found[0]))
        _rewrite(database)
    return found[0]


def _rewrite(database: Database) -> None:
    """Deleted rows stay in free pages and in the log until these are written anew."""
    with database.connect() as connection:
        if database.path is None:
            connection.exec_driver_sql("VACUUM (FULL, ANALYZE) participants, responses, answers")
            return
        connection.exec_driver_sql("VACUUM")
        # Each try gives up at once if the site is at its own checkpoint.
        for _ in range(100):
            if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                return
            connection.exec_driver_sql("PRAGMA busy_timeout = 200")
            time.sleep(0.02)
    raise InputError(
        f"The person is deleted, but a program that is reading {database.name} keeps traces in "
        "its files. They go when every program that has it open, the site too, has closed it."
    )


def back_up(db: str | PathLike[str], path: str | PathLike[str]) -> None:
    """Copy a study's database, as it stands at one moment, to a new file that only you can read.

    The site may keep running. The copy is an SQLite file, also of a PostgreSQL database, and can be
    served and exported as it is. Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    db : path or str
        The SQLite file, or the ``postgresql://`` address, of either kind of study.
    path : path
        The file to write. An existing one is never replaced.

    Examples
    --------
    >>> from fairkit.studies import back_up
    >>> back_up("study.sqlite", "backups/monday.sqlite")  # doctest: +SKIP
    """
    if Path(path).exists():
        raise InputError(f"{path} exists already. Choose another ", Parameter("path"), ".")

    def copy(target: Path) -> None:
        try:
            with (
                closing(Database(target, source.study.design)) as backup,
                source.transaction() as old,
                backup.transaction("alone") as new,
            ):
                new.execute(tables.study.delete())
                for table in tables.metadata.sorted_tables:
                    for rows in old.execute(table.select()).mappings().partitions(10_000):
                        new.execute(table.insert(), [dict(row) for row in rows])
        except sql.exc.DBAPIError as error:
            raise OSError(None, f"The backup failed: {error.orig}") from error

    with closing(Database(db)) as source:
        write_file(path, copy)
