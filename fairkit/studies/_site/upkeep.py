"""Removing a participant from a database, and copying one."""

import re
from contextlib import closing
from os import PathLike
from pathlib import Path

import sqlalchemy as sql

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.writing import write_file
from fairkit.studies._site import schema
from fairkit.studies._site.database import Database
from fairkit.studies._site.erasure import erase_traces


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

    Raises
    ------
    InputError
        With the field ``traces``, if the person is deleted but the files could not be rewritten.
        It says why. Once that is mended, withdraw the same label again.

    Examples
    --------
    >>> from fairkit.studies import withdraw
    >>> withdraw("study.sqlite", "5f3c9a1e7b")  # doctest: +SKIP
    'P0007'
    """
    with closing(Database(db)) as database, database.opening():
        with database.transaction("alone") as connection:
            if database.schema_version == 1:
                schema.migrate(connection)
            label = _label(connection, participant.strip(), database.name)
            # Locking the row first keeps the site from adding an answer in between.
            people = schema.participants.c
            person = sql.select(people.number).where(people.participant == label)
            connection.execute(person.with_for_update())
            for table in schema.PERSONAL_TABLES:
                connection.execute(table.delete().where(table.c.participant == label))
        traces = erase_traces(database)
    if traces:
        raise InputError(
            f"{label} is deleted, and no export will have them. But traces stay in the files of "
            f"{database.name}. {' '.join(traces)} Then withdraw {label} again.",
            traces=traces,
        )
    return label


def _label(connection: sql.Connection, typed: str, database: str) -> str:
    """The label of the person meant, who may have been deleted already."""
    people = schema.participants.c
    is_named = (sql.func.lower(people.platform_id) == typed.lower()) | (
        people.participant == typed.upper()
    )
    found = connection.scalars(sql.select(people.participant).where(is_named)).all()
    if len(found) > 1:
        raise InputError(
            f"{show(typed)} is one person's label and another's platform id: {listing(found)}. "
            "Give the person's other name, which an export's bonuses.csv has."
        )
    if found:
        return found[0]
    last = connection.execute(sql.select(schema.study.c.last_number)).scalar_one()
    if re.fullmatch("P[0-9]{4,9}", typed.upper()) and 1 <= int(typed[1:]) <= last:
        return typed.upper()
    raise InputError(f"Nobody in {database} has the id or label {show(typed)}.")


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
        with source.snapshot() as old, closing(Database(target, create=True)) as backup:
            try:
                with backup.transaction("alone") as new:
                    schema.metadata.create_all(new)
                    for table in schema.metadata.sorted_tables:
                        for rows in old.execute(table.select()).mappings().partitions(10_000):
                            new.execute(table.insert(), [dict(row) for row in rows])
            except sql.exc.DBAPIError as error:
                raise OSError(None, f"The backup failed: {error.orig}") from error

    with closing(Database(db)) as source:
        write_file(path, copy)
