"""A table with a row per subject and a column per condition, as one with a row per answer."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import label_finder, normalize_label

_WORD_BREAK = re.compile(r"[\s_:/]+|(?<!\d)[.-]|[.-](?!\d)")


@dataclass(frozen=True)
class WideLayout:
    """For each column of answers, its level of each of `factors`."""

    levels: dict[Any, tuple[Any, ...]]
    response: Any
    factors: list[Any]

    @classmethod
    def from_names(
        cls, wide: Any, response: Any, within: list[Any], item: Any = None
    ) -> "WideLayout":
        """`wide` lists the columns, or maps each to its levels."""
        factors = within if item is None else [*within, item]
        if not factors:
            text = " needs a name for what differs between its columns, such as session, in "
            raise InputError(Parameter("wide"), text, Parameter("within"), ".")
        names = [wide] if isinstance(wide, str) else list(wide)
        if len(set(names)) < max(2, len(names)):
            text = f" must name two or more columns, each once; got {listing(names)}."
            raise InputError(Parameter("wide"), text)
        if isinstance(wide, Mapping):
            levels = [tuple(v) if isinstance(v, tuple | list) else (v,) for v in wide.values()]
        else:
            levels = [(name,) for name in names] if len(factors) == 1 else _split(names)
        if item is not None and all(len(cell) == len(within) for cell in levels):
            levels = [(*cell, name) for name, cell in zip(names, levels, strict=True)]
        for name, cell in zip(names, levels, strict=True):
            if len(cell) != len(factors):
                raise InputError(
                    f"Column {show(name)} does not show one level for each of {listing(factors)}. "
                    "Name the columns like pre_high, with the levels in that order, or give each "
                    "its levels, as in ",
                    Parameter("wide", {name: ":".join(f"<{factor}>" for factor in factors)}),
                    ".",
                )
        return cls(dict(zip(names, levels, strict=True)), response, factors)

    def melt(self, table: pd.DataFrame) -> pd.DataFrame:
        """A row for each answer, under the label of the row that it came from."""
        names, new = list(self.levels), [self.response, *self.factors]
        rows = np.repeat(np.arange(len(table)), len(names))
        long = table.drop(columns=[*names, *new], errors="ignore").iloc[rows].copy()
        stacked = pd.concat([table[name] for name in names], ignore_index=True)
        by_row = np.arange(len(stacked)).reshape(len(names), -1).T.ravel()
        long[self.response] = stacked.array.take(by_row)
        for factor, labels in zip(
            self.factors, zip(*self.levels.values(), strict=True), strict=True
        ):
            codes, levels = pd.factorize(pd.Series(labels))
            long[factor] = pd.Categorical.from_codes(np.tile(codes, len(table)), levels)
        return long


def check_long(columns: Collection[Any], dv: Any, within: Sequence[Any]) -> None:
    """Where the response and the within-subject factors are all absent, the table may be wide."""
    find = label_finder(list(columns))
    if within and all(find(str(name)) is None for name in [dv, *within]):
        raise InputError(
            f"There are no columns {listing([dv, *within])}. If the table is wide, with a row per "
            "subject and a column per condition, name those columns in ",
            Parameter("wide"),
            f", which art_analysis and mixed_analysis take. Its columns are {listing(columns)}.",
        )


def _split(names: list[Any]) -> list[tuple[str, ...]]:
    """The words of each name, without those that all names share, such as "trust" in front."""
    words = [_WORD_BREAK.split(str(name).strip()) for name in names]
    if len(set(map(len, words))) > 1:
        return [()] * len(names)
    places = []
    for place in zip(*words, strict=True):
        first: dict[str, str] = {}
        spelled = [first.setdefault(normalize_label(word), word) for word in place]
        if len(first) > 1:
            places.append(spelled)
    return list(zip(*places, strict=True))
