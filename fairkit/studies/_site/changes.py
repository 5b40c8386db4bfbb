"""The differences between two versions of a study."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

#: "wording" is accepted, "meaning" is refused, and "doubtful" is for the researcher to confirm.
Kind = Literal["wording", "doubtful", "meaning"]
_EXCERPT = 70
_MOST_CHANGES_LISTED = 20


class Change(NamedTuple):
    """A setting or a cell that differs. None stands for absent."""

    place: str
    before: object
    after: object
    kind: Kind

    def __str__(self) -> str:
        before, after = ("nothing" if v is None else repr(v) for v in (self.before, self.after))
        # A long text is shown from just before its first difference.
        shared = len(os.path.commonprefix([before, after]))  # noqa: RUF071 (texts, not paths)
        start = shared - _EXCERPT // 3 if shared > _EXCERPT // 2 else 0
        return f"{self.place}: {_excerpt(before, start)} is now {_excerpt(after, start)}"


@dataclass
class Amendment:
    """What a new version changes."""

    changes: list[Change] = field(default_factory=list)
    #: For each question, the options whose stored value is spelled anew: old to new.
    renames: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The attention checks with another question or other options, whose key does not apply back.
    replaced_checks: list[str] = field(default_factory=list)

    def add(self, place: str, before: object, after: object, kind: Kind) -> None:
        """Record a change, if there is one."""
        if before != after:
            self.changes.append(Change(place, before, after, kind))


def list_changes(changes: Sequence[Change]) -> str:
    """A line for each of the first changes."""
    lines = [str(change) for change in changes[:_MOST_CHANGES_LISTED]]
    if len(changes) > len(lines):
        lines.append(f"and {len(changes) - len(lines):,} more")
    return "\n".join(lines)


def _excerpt(text: str, start: int) -> str:
    opening, closing = "..." if start else "", "..." if len(text) > start + _EXCERPT else ""
    return f"{opening}{text[start : start + _EXCERPT]}{closing}"
