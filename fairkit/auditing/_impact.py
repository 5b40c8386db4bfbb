"""An attribute's groups, each against a reference group."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import fisher_exact

from fairkit._core.checks import show, suggest
from fairkit._core.constraints import SELECTION
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.groups import group_label
from fairkit._core.intervals import wilson
from fairkit._core.rate_tables import group_table
from fairkit._io.labels import find_value, label_finder, match_value
from fairkit.auditing._counting import Counts
from fairkit.auditing._kinds import UNKNOWN, Attribute, Kinds
from fairkit.auditing._settings import Settings

FAVORABLE = "favorable_rate"


class Rate:
    """One rate of each group, with its size and Wilson's interval."""

    def __init__(
        self, tally: ConfusionCounts, name: str, tail: float, *, opposite: bool = False
    ) -> None:
        self.n = np.nan_to_num(tally.effective_size(name)).round(6)
        self.value, (self.low, self.high) = tally.rate(name), wilson(tally, name, tail)
        if opposite:
            self.value, self.low, self.high = 1 - self.value, 1 - self.high, 1 - self.low

    def gap(self, own: Any, other: Any) -> dict[str, Any]:
        """The rate of `own` minus that of `other`, with Newcombe's interval."""
        gap = self.value[own] - self.value[other]
        below, above = self.value - self.low, self.high - self.value
        low, high = np.hypot(below[own], above[other]), np.hypot(above[own], below[other])
        return {"gap": gap, "gap_low": gap - low, "gap_high": gap + high}

    @np.errstate(all="ignore")
    def ratio(self, name: str, reference: int) -> dict[str, np.ndarray]:
        """Each rate over the reference's, with the two intervals combined on the log scale."""
        base = self.value[reference] or np.nan
        ratio = self.value / base
        down = np.hypot(np.log(self.low / self.value), np.log(self.high[reference] / base))
        up = np.hypot(np.log(self.high / self.value), np.log(self.low[reference] / base))
        down[reference] = up[reference] = 0
        low = np.where(ratio == 0, 0, ratio / np.exp(down))
        high = np.where(ratio == 0, self.high / self.low[reference], ratio * np.exp(up))
        return {name: ratio, f"{name}_low": low, f"{name}_high": high}

    def p(self, own: Any, other: int) -> float:
        """Fisher's exact test, two-sided. Weighted rows count by their effective number."""
        n = self.n[[own, other]].round()
        if not n.all():
            return np.nan
        hits = (self.value[[own, other]] * n).round()
        return _fisher(*map(int, (*hits, *(n - hits))))


@functools.lru_cache(maxsize=10_000)
def _fisher(*cells: int) -> float:
    return float(fisher_exact([cells[:2], cells[2:]]).pvalue)


class Impact:
    """One attribute's groups. Arrays and `table` have a last entry for those of unknown group.

    `references` are the groups of which the most favoured is the `reference`: the one that was
    named, or else all that are `large` enough to judge.
    """

    def __init__(
        self, attribute: Attribute, kinds: Kinds, counts: Counts, settings: Settings
    ) -> None:
        self.attribute, self.settings = attribute, settings
        self.positive_is_favorable = kinds.positive_is_favorable
        self.tally = attribute.tally(counts.tally, unknown=True)
        self.labels = [group_label(g) if isinstance(g, tuple) else g for g in self.tally.names]
        favorable = self.rate(FAVORABLE)
        self.large = self.large_enough(favorable)
        named = _named_references(
            settings.reference_group, kinds.attributes[: len(settings.sensitive)]
        )
        self.references, self.is_named = self._candidates(named, favorable)
        self.reference = self._best(favorable)
        self.table = self._against_reference(favorable).join(
            rate_table(self.tally, settings).drop(columns=SELECTION)
        )
        self.scoring = None
        if counts.bins is not None and counts.above_median is not None:
            self.scores = counts.bins.of(attribute)
            above = attribute.tally(counts.above_median, unknown=True)
            self.scoring = Rate(above, SELECTION, settings.tail)
            self._add_scores(self.scoring)
        compared = self.table.filter(regex="ratio|^p$|^p_|smd|shortfall").columns
        self.table.loc[len(attribute.groups), compared] = np.nan

    def rate(self, name: str, tally: ConfusionCounts | None = None) -> Rate:
        """A rate of these groups, or of those in `tally`."""
        if name == "scoring_rate" and self.scoring is not None:
            return self.scoring
        opposite = name == FAVORABLE and not self.positive_is_favorable
        name = SELECTION if name == FAVORABLE else name
        return Rate(tally or self.tally, name, self.settings.tail, opposite=opposite)

    def large_enough(self, rate: Rate) -> np.ndarray:
        """The positions of the known groups that have enough rows for a rate of their own."""
        return np.flatnonzero(rate.n[:-1] >= max(self.settings.min_group_size, 1))

    def n_pairs(self, n_groups: int) -> int:
        """The comparisons to allow for. A reference that the data chose was compared with all."""
        return max(1, n_groups - 1 if self.is_named else n_groups * (n_groups - 1) // 2)

    def adjusted(self, p: np.ndarray) -> np.ndarray:
        """Bonferroni's adjustment, in which small groups count only for their own p values."""
        factors = np.full(len(p), self.n_pairs(len(self.attribute.groups)))
        factors[self.large] = self.n_pairs(len({*self.large, self.reference}))
        return np.minimum(p * factors, 1)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table whose column ``group`` holds positions, with the names in their place."""
        names = pd.Series([self.labels[i] for i in table["group"]], table.index, dtype=object)
        table = table.assign(group=names)
        table.insert(0, "attribute", self.attribute.name)
        return table

    def _candidates(self, named: dict[Any, Any], favorable: Rate) -> tuple[np.ndarray, bool]:
        columns, groups = self.attribute.columns, self.attribute.groups
        present = np.flatnonzero(favorable.n[:-1] > 0)
        parts = [group if len(columns) > 1 else (group,) for group in groups]
        fitting = np.array(
            [
                i
                for i in present
                if all(named.get(c, v) == v for c, v in zip(columns, parts[i], strict=True))
            ],
            dtype=int,
        )
        is_named = all(column in named for column in columns)
        if is_named and len(fitting):
            return fitting, True
        if is_named:
            text = f" has no rows by {self.attribute.name}, so the most favoured group is used."
            warnings.warn(FairnessWarning(Parameter("reference_group"), text), stacklevel=2)
        choices = (np.intersect1d(fitting, self.large), self.large, present, np.zeros(1, dtype=int))
        return next(choice for choice in choices if len(choice)), False

    def _best(self, rate: Rate) -> int:
        """Of equal rates, that of the larger group."""
        return int(max(self.references, key=lambda i: (rate.value[i], rate.n[i])))

    def _against_reference(self, favorable: Rate) -> pd.DataFrame:
        rows, positions = self.tally.rows.sum(axis=1), np.arange(len(self.labels))
        p = [np.nan if i == self.reference else favorable.p(i, self.reference) for i in positions]
        table = {
            "group": positions,
            "n": rows,
            "share": rows / rows.sum(),
            SELECTION: self.tally.rate(SELECTION),
            FAVORABLE: favorable.value,
            **favorable.ratio("impact_ratio", self.reference),
            "p": p,
            "p_adjusted": self.adjusted(np.array(p)),
            "shortfall": rows * np.maximum(favorable.value[self.reference] - favorable.value, 0),
            "is_reference": positions == self.reference,
            "is_small": ~np.isin(positions, [*self.large, positions[-1]]),
            "is_unknown": positions == positions[-1],
        }
        return self.labelled(pd.DataFrame(table))

    def _add_scores(self, scoring: Rate) -> None:
        tail = self.settings.tail
        columns = {
            "scoring_rate": scoring.value,
            "scoring_rate_low": scoring.low,
            "scoring_rate_high": scoring.high,
            **scoring.ratio("scoring_ratio", self._best(scoring)),
            **self.scores.means(self.reference, tail),
        }
        if self.settings.target is not None:
            columns |= self.scores.auc(tail)
        self.table = self.table.assign(**columns)


def rate_table(tally: ConfusionCounts, settings: Settings) -> pd.DataFrame:
    """The columns of `group_report` that the input allows, without names or warnings."""
    unnamed = replace(tally, names=list(range(len(tally.names))), columns=[UNKNOWN])
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        table = group_table(unnamed, settings.confidence).reset_index(drop=True)
    return table.filter(regex="^(count|selection_rate)") if settings.target is None else table


def _named_references(typed: Any, attributes: Sequence[Attribute]) -> dict[Any, Any]:
    """The reference group of each sensitive column for which one was named."""
    what, groups = Parameter("reference_group"), {a.name: a.groups for a in attributes}
    find_column = label_finder(list(groups))
    if isinstance(typed, Mapping):
        pairs = [(match_value(key, groups, what=what), typed[key]) for key in typed]
    elif isinstance(typed, tuple) and len(typed) == len(groups):
        pairs = list(zip(groups, typed, strict=True))
    else:
        pairs = []
        for value in typed if isinstance(typed, list | tuple) else [typed] * (typed is not None):
            column, _, rest = str(value).partition("=")
            is_qualified = rest and find_column(column) is not None
            pairs.append((find_column(column), rest) if is_qualified else (None, value))
    named: dict[Any, Any] = {}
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
