"""The tables of a study's database, and the migrations from older schemas."""

import json
import secrets
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Column, Double, ForeignKey, Integer, Table, Text

SCHEMA_VERSION = 3


def _needed(name: str, kind: Any, **options: Any) -> Column:
    return Column(name, kind, nullable=False, **options)


def _owner() -> Column:
    return Column("participant", Text, ForeignKey("participants.participant"), primary_key=True)


def _version() -> Column:
    """The version of the study that the person saw."""
    return _needed("version", Integer, server_default=sql.text("1"))


metadata = sql.MetaData()
study = Table(
    "study",
    metadata,
    _needed("schema_version", Integer),
    _needed("cookie_key", Text),
    _needed("researcher_secret", Text),
    _needed("last_number", Integer),  # a withdrawn participant's number is never used again
)
# Times are seconds since 1970, in UTC. The texts are JSON; see versions.Version.
versions = Table(
    "versions",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    _needed("definition", Text),
    Column("record", Text),  # null for the one version of an older schema
    Column("created_at", Double),
)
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
    Column("finished_at", Double),  # set once every case is answered
    _needed("seen_at", Double),  # the last sign of life
    _needed("status", Text),  # "active" holds a place; "lapsed" and "declined" do not
    Column("draft", Text),  # a refused form, to show again with its errors
    _version(),  # at consent
    _needed("sequence", Integer, server_default=sql.text("0")),  # of within-subject conditions
)
sql.Index("participants_by_platform_id", sql.func.lower(participants.c.platform_id), unique=True)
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
    _version(),
)
answers = Table(
    "answers",
    metadata,
    _owner(),
    Column("question", Text, primary_key=True),
    _needed("answer", Text),
    _version(),
)
# Refusals of people who never agreed. The token says nothing about them.
refusals = Table("refusals", metadata, Column("token", Text, primary_key=True))

PERSONAL_TABLES = (answers, responses, participants)

# Version 1 had only SQLite, and only the bidding study.
_FROM_VERSION_1 = (
    "ALTER TABLE study ADD last_number INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE participants ADD seen_at DOUBLE NOT NULL DEFAULT 0",
    "ALTER TABLE participants ADD status TEXT NOT NULL DEFAULT 'active'",
    "ALTER TABLE participants ADD draft TEXT",
    "UPDATE participants SET seen_at = updated_at",
    "CREATE TABLE responses (participant TEXT NOT NULL REFERENCES participants (participant), "
    "page TEXT NOT NULL, subject TEXT NOT NULL, value TEXT NOT NULL, confidence INTEGER, "
    "seconds DOUBLE NOT NULL, photo TEXT, PRIMARY KEY (participant, page, subject))",
    "CREATE TABLE refusals (token TEXT NOT NULL PRIMARY KEY)",
    "CREATE UNIQUE INDEX participants_by_platform_id ON participants (lower(platform_id))",
    "INSERT INTO responses "
    "SELECT participant, 'task', listing, bid, NULL, seconds, photo FROM bids",
    "DROP TABLE bids",
    "UPDATE study SET last_number = (SELECT ifnull(max(seq), 0) FROM sqlite_sequence)",
)
# The column study.design stays behind, unread: SQLite before 3.35 cannot drop one.
_FROM_VERSION_2 = (
    "INSERT INTO versions (version, definition) SELECT 1, design FROM study",
    *(f"ALTER TABLE {t.name} ADD version INTEGER NOT NULL DEFAULT 1" for t in PERSONAL_TABLES),
    "ALTER TABLE participants ADD sequence INTEGER NOT NULL DEFAULT 0",
    "UPDATE study SET schema_version = 3",
)


def stored_version(connection: sql.Connection) -> int | None:
    """The database's schema version, or None if it has no study."""
    if not sql.inspect(connection).has_table("study"):
        return None
    return connection.scalar(sql.select(study.c.schema_version))


def create(connection: sql.Connection) -> None:
    """Make the tables, and the site's secrets."""
    metadata.create_all(connection, checkfirst=False)
    keys = secrets.token_urlsafe(32), secrets.token_hex(16)
    connection.execute(study.insert().values((SCHEMA_VERSION, *keys, 0)))
    forbid_statistics(connection)


def migrate(connection: sql.Connection) -> None:
    """Bring a database of any earlier schema up to date, within the caller's transaction."""
    version = stored_version(connection)
    if version == SCHEMA_VERSION:
        return
    for statement in _FROM_VERSION_1 if version == 1 else ():
        connection.exec_driver_sql(statement)
    versions.create(connection)
    for statement in _FROM_VERSION_2:
        connection.exec_driver_sql(statement)
    _mark_finishers(connection)
    forbid_statistics(connection)
    if connection.dialect.name == "postgresql":  # other roles keep their access
        grants = connection.exec_driver_sql(
            "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text "
            "END FROM pg_class, aclexplode(relacl) WHERE oid = 'participants'::regclass"
        )
        for privilege, role in grants.all():
            connection.exec_driver_sql(f"GRANT {privilege} ON versions TO {role}")


def forbid_statistics(connection: sql.Connection) -> None:
    """Keep PostgreSQL from copying ids and answers into pg_statistic, where they outlive a row."""
    if connection.dialect.name != "postgresql":
        return
    for table in PERSONAL_TABLES:
        # Declaring a type again drops the statistics that have been gathered.
        names = [column.name for column in table.c if isinstance(column.type, Text)]
        for change in ("TYPE text", "SET STATISTICS 0"):
            changes = ", ".join(f"ALTER {name} {change}" for name in names)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} {changes}")
    connection.exec_driver_sql("ALTER INDEX participants_by_platform_id ALTER 1 SET STATISTICS 0")


def _mark_finishers(connection: sql.Connection) -> None:
    """Before schema 3, answering every case was not enough: the closing questions counted too."""
    people = participants.c
    query = sql.select(people.number, people.plan, people.position, people.status)
    for row in connection.execute(query.where(people.finished_at.is_(None))).all():
        if all(page != "task" for page, _ in json.loads(row.plan)[row.position :]):
            status = "declined" if row.status == "declined" else "active"
            change = participants.update().values(finished_at=people.updated_at, status=status)
            connection.execute(change.where(people.number == row.number))
