"""The versions of a study that is amended while it runs, and what older answers mean now."""

import json
import time
from dataclasses import dataclass, field

import sqlalchemy as sql

from fairkit._core.exceptions import InputError, Parameter
from fairkit.studies._site import schema
from fairkit.studies._site.changes import Amendment, Change, Kind, list_changes
from fairkit.studies._site.protocol import Protocol

# All that schemas 1 and 2 kept of an attention check.
_VERDICTS = {"passed": True, "failed": False}


@dataclass(frozen=True)
class Version:
    """A study as it was served for a time. One from an older schema has only its `definition`."""

    definition: str
    created_at: float | None = None
    texts: dict[str, str] = field(default_factory=dict)
    #: The right option of each attention check.
    answer_key: dict[str, str] = field(default_factory=dict)
    #: How it differs from the version before.
    amendment: Amendment = field(default_factory=Amendment)
    #: For each check that it replaces, the earlier versions whose question it returns to.
    restored_checks: dict[str, list[int]] = field(default_factory=dict)


class History:
    """The `versions` in a database. Their numbers start at 1."""

    def __init__(self, connection: sql.Connection) -> None:
        self.versions = []
        for row in connection.execute(schema.versions.select().order_by("version")):
            record = json.loads(row.record or "{}")
            amendment = record.pop("amendment", {})
            amendment["changes"] = list(map(Change._make, amendment.get("changes", ())))
            self.versions.append(
                Version(row.definition, row.created_at, amendment=Amendment(**amendment), **record)
            )

    @property
    def latest(self) -> int:
        """The number of the last version."""
        return len(self.versions)

    def respell(self, version: int, question: str, value: str) -> str:
        """An option that was chosen under some version, as the last one spells it."""
        for later in self.versions[version:]:
            value = later.amendment.renames.get(question, {}).get(value, value)
        return value

    def passed(self, version: int, check: str, choice: str) -> bool:
        """Score an attention check by the last key that its question had."""
        seen = self.versions[min(version, self.latest) - 1]
        if seen.created_at is None and choice in _VERDICTS:
            return _VERDICTS[choice]
        is_same, passed = True, choice == seen.answer_key.get(check)
        for later in self.versions[version:]:
            choice = later.amendment.renames.get(check, {}).get(choice, choice)
            if check in later.amendment.replaced_checks:
                is_same = version in later.restored_checks.get(check, ())
            if is_same:
                passed = choice == later.answer_key.get(check)
        return passed


def record_version(
    connection: sql.Connection, protocol: Protocol, database: str, *, confirm: bool = False
) -> tuple[Protocol, list[Change]]:
    """Store a study unless it is the last version, and give it as it is to be served.

    A change of meaning is refused, and so is a doubtful change without `confirm`.
    """
    history, amendment = History(connection), Amendment()
    texts = {page: text.html for page, text in protocol.texts.items()}
    if history.versions:
        last = history.versions[-1]
        protocol, amendment = protocol.continued(last.definition, database)
        if last.created_at is not None:
            for page in dict.fromkeys([*last.texts, *texts]):
                amendment.add(f"text {page!r}", last.texts.get(page), texts.get(page), "wording")
            if not amendment.changes:
                return protocol, []
        _refuse(amendment.changes, database, confirm)
    restored: dict[str, list[int]] = {}
    for number, earlier in enumerate(history.versions[:-1], 1):
        if amendment.replaced_checks and earlier.created_at is not None:
            others = protocol.continued(earlier.definition, database)[1].replaced_checks
            for check in set(amendment.replaced_checks) - set(others):
                restored.setdefault(check, []).append(number)
    record = {
        "texts": texts,
        "answer_key": protocol.answer_key,
        "amendment": vars(amendment),
        "restored_checks": restored,
    }
    row = (history.latest + 1, protocol.definition, json.dumps(record), time.time())
    connection.execute(schema.versions.insert().values(row))
    return protocol, amendment.changes


def _refuse(changes: list[Change], database: str, confirm: bool) -> None:
    def of_kind(kind: Kind) -> list[Change]:
        return [change for change in changes if change.kind == kind]

    if refused := of_kind("meaning"):
        raise InputError(
            f"These changes would alter what the answers in {database} mean:\n"
            f"{list_changes(refused)}\nUndo them, or run a different study on a new ",
            *(Parameter("db"), "."),
            changes=refused,
        )
    if (doubtful := of_kind("doubtful")) and not confirm:
        raise InputError(
            f"These changes may alter what the answers in {database} mean:\n"
            f"{list_changes(doubtful)}\nIf they are only wording, confirm them with "
            "`fairkit study amend --confirm`, or with amend(..., confirm=True) in Python.",
            changes=doubtful,
        )
