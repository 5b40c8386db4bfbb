"""Which of a response file's columns is which."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import normalize_label
from fairkit.studies.bidding._responses import COLUMNS


def orient(columns: Mapping[Any, Any] | None, tasks: Collection[str]) -> dict[str, str | None]:
    """The user's column for each of our names, from a mapping that may point either way."""
    if not isinstance(columns, Mapping | None):
        raise ValueError(f"columns must be a dict such as {{'bid': 'Offer'}}; got {show(columns)}.")
    ours = [*COLUMNS, *tasks]
    folded = {normalize_label(name): name for name in ours}
    oriented: dict[str, str | None] = {}
    for left, right in (columns or {}).items():
        is_reversed = left not in ours and (right in ours or normalize_label(left) not in folded)
        name, theirs = (right, left) if is_reversed else (left, right)
        if normalize_label(name) not in folded:
            hint: list[Any] = (
                [] if tasks else [" A task's column also needs ", Parameter("design"), "."]
            )
            raise InputError(
                Parameter("columns"),
                f": neither {show(left)} nor {show(right)} is a column of the response "
                f"table or a listing of the design. {suggest(left, ours)}",
                *hint,
            )
        name = folded[normalize_label(name)]
        if name in oriented:
            text = f" gives both {show(oriented[name])} and {show(theirs)} for {show(name)}. "
            fix = "Name one; several attention checks go in "
            raise InputError(Parameter("columns"), text, fix, Parameter("attention"), ".")
        oriented[name] = None if theirs is None else str(theirs)
    return oriented


class Header:
    """Finds a file's columns whatever their case and spacing, and under MTurk's prefixes."""

    def __init__(self, names: Sequence[str], file: str) -> None:
        self.names, self.file = names, file
        self._by_key = defaultdict(list)
        for name in names:
            # The table reader marks a repeated name with its position.
            plain = re.sub(r" \(column \d+\)$", "", name)
            bare = re.sub(r"(?i)^(answer|input)\.", "", plain)
            for spelling in {normalize_label(plain), normalize_label(bare)}:
                self._by_key[spelling].append(name)

    def find(self, *spellings: str, skip: Collection[str | None] = ()) -> str | None:
        """The one column with any of these names, or None."""
        found = [
            name for s in spellings for name in self._by_key[normalize_label(s)] if name not in skip
        ]
        if len(found) > 1:
            text = f"{self.file} has several columns for {show(spellings[0])}: {listing(found)}. "
            raise InputError(text, "Rename all but one, or choose with ", Parameter("columns"), ".")
        return found[0] if found else None

    def require(self, name: str, parameter: str) -> str:
        """The column that the user named."""
        found = name if name in self.names else self.find(name)
        if found is None:
            text = f": {self.file} has no column {show(name)}. {suggest(name, self.names)}"
            raise InputError(Parameter(parameter), text)
        return found

    def resolve(
        self, mapping: Mapping[str, str | None], names: Iterable[str], tasks: Iterable[str] = ()
    ) -> dict[str, str]:
        """The file's column for each of `names` and `tasks` that has one."""
        found = {
            name: self.require(theirs, "columns")
            for name, theirs in mapping.items()
            if theirs is not None
        }
        taken = list(found.values())
        for theirs in taken:
            if taken.count(theirs) > 1:
                uses = [name for name in found if found[name] == theirs]
                raise ValueError(f"columns uses {show(theirs)} for {listing(uses)}; use it once.")
        wanted = {name: [name] for name in names}
        wanted |= {task: [task, f"bid {task}", f"{task} bid"] for task in tasks}
        for name, spellings in wanted.items():
            if name not in mapping and (match := self.find(*spellings, skip=taken)):
                found[name] = match
        return found
