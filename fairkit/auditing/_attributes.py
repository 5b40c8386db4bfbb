"""The ways to part people into groups, and each group's estimates from the counts."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show, suggest
from fairkit._core.constraints import SELECTION
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.groups import check_group_count, encode_groups, group_label
from fairkit._core.typing import Array
from fairkit._io.labels import MISSING, find_value, label_finder, match_value, normalize_label
from fairkit.auditing._contingency import Cells
from fairkit.auditing._counting import MOMENTS, Counts
from fairkit.auditing._estimates import Estimates, Means, Proportions
from fairkit.auditing._settings import Settings

UNKNOWN = "(unknown)"
# The measures that are not among the rates of a confusion matrix.
FAVORABLE, SCORING, MEAN = "favorable_rate", "scoring_rate", "mean"
_ROWS_TO_JUDGE_GROUPS_BY = 50_000
_MAY_BE_UNKNOWN = re.compile(r"unk|-(9+|1)|99+|\.[a-z]")
_TOTALS = ("total", "totals", "grandtotal", "all", "overall", "sum")

# Each cell's segment, and the number of segments.
Segments = tuple[Array, int]


class Attribute:
    """A sensitive column, or the combinations of several. Unknown groups come after the last."""

    def __init__(
        self, columns: list[Hashable], groups: list[Any], settings: Settings, is_reversed: bool
    ) -> None:
        """With `is_reversed`, a negative decision is the favourable one."""
        self.columns, self.groups, self.settings = columns, groups, settings
        self._is_reversed = is_reversed
        self._positions = {g if len(columns) > 1 else (g,): i for i, g in enumerate(groups)}
        self.name = columns[0] if len(columns) == 1 else " × ".join(map(str, columns))
        self.labels = [*(group_label(g) if isinstance(g, tuple) else g for g in groups), UNKNOWN]

    def codes(self, cells: Cells) -> Array:
        """Each cell's position in `labels`."""
        combinations = np.zeros(len(cells), dtype=np.int64)
        columns = [cells.labels[name].array for name in self.columns]
        for values in columns:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            combinations = pd.factorize(combinations * len(distinct) + codes)[0]
        firsts = np.unique(combinations, return_index=True)[1]
        names = zip(*(values[firsts].tolist() for values in columns), strict=True)
        return np.array([self._positions.get(name, len(self.groups)) for name in names])[
            combinations
        ]

    def sizes(self, counts: Counts, segments: Segments | None = None) -> Array:
        """The number of people in each group."""
        codes, shape = self._codes(counts, segments)
        return counts.total("rows", codes, math.prod(shape)).astype(np.int64).reshape(shape)

    @np.errstate(all="ignore")
    def estimate(self, counts: Counts, name: str, segments: Segments | None = None) -> Estimates:
        """A measure of each group, perhaps in each segment."""
        codes, shape = self._codes(counts, segments)
        if name == MEAN:
            return mean_amounts(counts, codes, shape, self.settings.tail)
        if name == SCORING:
            counts = replace(counts, decided=counts.cells.sums["above_median"].to_numpy(bool))
        elif name == FAVORABLE and self._is_reversed:
            counts = replace(counts, decided=~counts.decided)
        rate = SELECTION if name in (FAVORABLE, SCORING) else name
        confusion = counts.confusion(codes, math.prod(shape))
        value, n = confusion.rate(rate), confusion.effective_size(rate)
        return Proportions(value.reshape(shape), n.reshape(shape), self.settings.tail)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table whose column ``group`` holds positions, with the names in their place."""
        names = pd.Series([self.labels[i] for i in table["group"]], table.index, dtype=object)
        table = table.assign(group=names)
        table.insert(0, "attribute", self.name)
        return table

    def _codes(self, counts: Counts, segments: Segments | None) -> tuple[Array, tuple[int, ...]]:
        codes = self.codes(counts.cells)
        if segments is None:
            return codes, (len(self.labels),)
        return codes * segments[1] + segments[0], (len(self.labels), segments[1])


@np.errstate(all="ignore")
def mean_amounts(counts: Counts, codes: Array, shape: tuple[int, ...], tail: float) -> Means:
    """The weighted mean of the amounts for each code."""
    weight, weight_squared, total, by_weight, squared = (
        counts.total(name, codes, math.prod(shape)).reshape(shape)
        for name in ("weight", "weight_squared", *(f"amount{suffix}" for suffix in MOMENTS))
    )
    mean, n = total / weight, weight**2 / weight_squared
    squares = np.maximum(squared - 2 * mean * by_weight + mean**2 * weight_squared, 0)
    variance = np.where(n > 1 + 1e-9, squares / weight**2 * n / (n - 1), np.nan)
    return Means(mean + counts.centre, variance, n, tail)


def find_attributes(
    cells: Cells, settings: Settings, is_reversed: bool, notes: list[Warning]
) -> list[Attribute]:
    """Each sensitive column alone and then, of several, their combinations."""
    choices = [[name] for name in settings.sensitive]
    if len(choices) > 1:
        choices.append(settings.sensitive)
    attributes = [Attribute(c, _groups(cells, c), settings, is_reversed) for c in choices]
    if len(groups := attributes[-1].groups) < 2:
        found = f"a single known group, {show(groups[0])}" if groups else "no row of known group"
        source = show(attributes[-1].name)
        raise InputError(f"Column {source} has {found}; fairness compares at least two.")
    for attribute in attributes[: len(settings.sensitive)]:
        _question_groups(attribute, notes)
    if settings.count is not None:
        for name in settings.labels:
            _refuse_totals(cells, name)
    return attributes


def named_references(typed: Any, attributes: Sequence[Attribute]) -> dict[Hashable, Any]:
    """The reference group of each sensitive column for which one was named."""
    what = Parameter("reference_group")
    groups = {each.name: each.groups for each in attributes if len(each.columns) == 1}
    find_column = label_finder(list(groups))
    if typed is None:
        return {}
    if isinstance(typed, Mapping):
        pairs = [(match_value(key, groups, what=what), typed[key]) for key in typed]
    elif isinstance(typed, tuple) and len(typed) == len(groups):
        pairs = list(zip(groups, typed, strict=True))
    else:
        pairs = []
        for value in typed if isinstance(typed, list | tuple) else [typed]:
            column, _, rest = str(value).partition("=")
            is_qualified = rest and find_column(column) is not None
            pairs.append((find_column(column), rest) if is_qualified else (None, value))
    named: dict[Hashable, Any] = {}
    for column, value in pairs:
        columns = list(groups) if column is None else [column]
        found = {c: group for c in columns if (group := find_value(value, groups[c])) is not None}
        if not found:
            choices = [group for c in columns for group in groups[c]]
            raise InputError(what, f": there is no group {show(value)}. {suggest(value, choices)}")
        if len(found) > 1:
            example = Parameter("reference_group", f"{next(iter(found))}={value}")
            raise InputError(f"Several columns have a group {show(value)}; say which: ", example)
        if found.keys() & named.keys():
            raise InputError(what, f" names two groups of {show(next(iter(found)))}; name one.")
        named |= found
    return named


def _groups(cells: Cells, columns: list[Hashable]) -> list[Any]:
    sizes = cells.sums["rows"].groupby([cells.labels[c] for c in columns], observed=True).sum()
    check_group_count(len(sizes), " × ".join(map(show, columns)))
    values = sizes.index.to_frame(index=False)
    # Whether a column looks like ids is judged on rows, and not on cells.
    repeats = np.minimum(sizes, max(5, _ROWS_TO_JUDGE_GROUPS_BY // max(1, len(sizes))))
    try:
        rows = values.iloc[np.repeat(np.arange(len(values)), repeats.to_numpy(int))]
        return encode_groups(rows, allow_single=True).names
    except ValueError as error:
        raise InputError(
            *(str(error), " To cut it, use ", Parameter("cuts"), "; for probabilities, use "),
            *(Parameter("group_probabilities"), "."),
        ) from error


def _question_groups(attribute: Attribute, notes: list[Warning]) -> None:
    """Warn of a group that may be a code for a missing value. NA is also North America."""
    for name in attribute.groups:
        if isinstance(name, int) and name - 1 in attribute.groups:  # 99 among codes up to 99
            continue
        if str(name).lower() in MISSING or _MAY_BE_UNKNOWN.fullmatch(normalize_label(name)):
            text = (
                f"Column {show(attribute.name)}: {show(name)} counts as a group, but may mean that "
                "the group is missing. If so, add "
            )
            notes.append(
                TableWarning(text, Parameter("missing", [f"{attribute.name}={name}"]), ".")
            )


def _refuse_totals(cells: Cells, name: Hashable) -> None:
    """A published table of counts often has its totals among its rows."""
    sizes = cells.sums["rows"].groupby(cells.labels[name], observed=True).sum()
    for label, size in sizes.items():
        if normalize_label(label) in _TOTALS and len(sizes) > 2 and size >= sizes.sum() - size:
            raise InputError(
                f"Column {show(name)}: the rows of {show(label)} look like totals of the others, "
                "so people would be counted twice. Remove those rows."
            )
