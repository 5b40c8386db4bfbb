"""The table of groups: each attribute's groups, against a reference group."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.constraints import SELECTION, is_within
from fairkit._core.rate_tables import rate_columns
from fairkit._core.typing import Array
from fairkit.auditing._attributes import FAVORABLE, MEAN, SCORING, Attribute
from fairkit.auditing._counting import Counts
from fairkit.auditing._estimates import Estimates, columns
from fairkit.auditing._probabilities import ProbabilityAttribute
from fairkit.auditing._scores import GroupScores

FOUR_FIFTHS = 0.8
NOT_MET, IN_DOUBT, MET = "not met", "in doubt", "met"
# A count of 100 has a standard error of at most a tenth. With fewer favoured people, the luck of
# the reference alone could move an impact ratio by all that the 80% rule allows.
_FAVORED_IN_A_REFERENCE = 100


@dataclass(frozen=True)
class Bonferroni:
    """Shares the chance of a false finding, `level`, among `n_tests`."""

    n_tests: int
    level: float

    def adjust(self, p: Any) -> Any:
        """The adjusted p-values."""
        return np.minimum(p * max(self.n_tests, 1), 1)

    def is_clear(self, p: Any) -> Any:
        """Whether a difference is more than chance."""
        return self.adjust(p) < self.level


def is_precise(n: Array, enough: float) -> Array:
    """Which groups have `enough` rows, or a standard error at most twice the largest group's."""
    return n >= min(enough, n.max(initial=0) / 4)


def verdict(low: float, high: float) -> str | None:
    """What an impact ratio's interval says of the 80% rule."""
    if np.isnan(low) or np.isnan(high):
        return None
    if not is_within(FOUR_FIFTHS, high):
        return NOT_MET
    return MET if is_within(FOUR_FIFTHS, low) else IN_DOUBT


class GroupEstimates:
    """One attribute's estimates from some counts. `main` names the measure of the decisions.

    `named` holds the reference group of each column for which the user named one.
    """

    def __init__(
        self,
        attribute: Attribute,
        counts: Counts,
        named: dict[Hashable, Any],
        positive_is_favorable: bool | None,
    ) -> None:
        self.attribute, self.counts, self.settings = attribute, counts, attribute.settings
        self.positive_is_favorable, self._named = positive_is_favorable, named
        self.main = MEAN if self.settings.is_amount else FAVORABLE
        self._estimates: dict[str, Estimates] = {}

    def __getitem__(self, name: str) -> Estimates:
        if name not in self._estimates:
            self._estimates[name] = self.attribute.estimate(self.counts, name)
        return self._estimates[name]

    def subset(self, kept: Array) -> "GroupEstimates":
        """The estimates from some of the cells."""
        counts = self.counts.subset(kept)
        return GroupEstimates(self.attribute, counts, self._named, self.positive_is_favorable)

    @property
    def compared(self) -> list[str]:
        """The measures in which a gap can be a finding."""
        settings, names = self.settings, [self.main]
        if settings.target is not None:
            names += ["false_positive_rate", "false_negative_rate", "precision"]
        if settings.sensitive and settings.score is not None and settings.decision is not None:
            names.append(SCORING)
        return names

    def large(self, name: str) -> Array:
        """The positions of the known groups that have enough rows for a measure of their own."""
        return np.flatnonzero(self[name].n[:-1] >= self.settings.min_size)

    def n_pairs(self, name: str) -> int:
        """The number of pairs of `large` groups."""
        k = len(self.large(name))
        return k * (k - 1) // 2

    @cached_property
    def lacks_named_reference(self) -> bool:
        """Whether a reference was named for each column, but their combination has no rows."""
        return self._named.keys() >= set(self.attribute.columns) and not len(self._as_named)

    @cached_property
    def candidates(self) -> Array:
        """The groups that can be the reference: those named, or else those precise enough."""
        estimates, large = self[self.main], self.large(self.main)
        if len(self._as_named) == 1:
            return self._as_named
        present = np.flatnonzero(estimates.n[:-1] > 0)
        pools = (np.intersect1d(self._as_named, large), large, present, np.zeros(1, dtype=int))
        pool = next(pool for pool in pools if len(pool))
        n, enough = estimates.n[pool], float(_FAVORED_IN_A_REFERENCE)
        if self.settings.min_group_size <= 1 or not n.any():  # no group is too small
            return pool
        if self.main == FAVORABLE:
            # At the rate of all groups, so that a group's own luck does not qualify it.
            enough /= max(np.average(estimates.value[pool], weights=n), 1e-12)
        return pool[is_precise(n, enough)]

    @cached_property
    def reference(self) -> int:
        """The position of the reference group."""
        return self.most_favored(self.main)

    def most_favored(self, name: str) -> int:
        """The best of the `candidates` in a measure. Of equals, it is the largest."""
        estimates, sign = self[name], 1
        if name == MEAN:
            sign = {True: 1, False: -1, None: 0}[self.positive_is_favorable]
        return int(max(self.candidates, key=lambda i: (sign * estimates.value[i], estimates.n[i])))

    def impact_ratio(self, own: int, other: int, tests: Bonferroni) -> tuple[float, float, float]:
        """One group's favourable rate over another's, with its interval.

        Among many pairs, some interval lies under 80% by chance. So such an interval is extended
        to 100% unless the gap is also clear among all the audit's comparisons.
        """
        rates = self[FAVORABLE]
        ratio, low, high = map(float, rates.ratio(own, other))
        if own == other:
            return ratio, ratio, ratio
        if verdict(low, high) == NOT_MET and not tests.is_clear(rates.p(own, other)):
            high = 1.0
        return ratio, low, high

    @cached_property
    def _as_named(self) -> Array:
        columns, n = self.attribute.columns, self[self.main].n
        parts = [group if len(columns) > 1 else (group,) for group in self.attribute.groups]
        fits = [
            all(
                self._named.get(column, value) == value
                for column, value in zip(columns, part, strict=True)
            )
            for part in parts
        ]
        return np.flatnonzero(np.array(fits) & (n[:-1] > 0))


def group_table(
    groups: GroupEstimates, scores: GroupScores | None, tests: Bonferroni
) -> pd.DataFrame:
    """A row for each of an attribute's groups, and a last one for those of unknown group."""
    attribute, reference, estimates = groups.attribute, groups.reference, groups[groups.main]
    sizes, positions = attribute.sizes(groups.counts), np.arange(len(attribute.labels))
    is_unknown, is_reference = positions == positions[-1], positions == reference
    is_small = ~np.isin(positions, groups.large(groups.main)) & ~is_unknown
    p = np.array(
        [np.nan if i == reference else estimates.p(i, reference) for i in positions.tolist()]
    )
    n_rows = groups.counts.cells.sums["rows"].sum()
    table: dict[str, Any] = {"group": positions, "n": sizes, "share": sizes / n_rows}
    compared = {"p": p, "p_adjusted": tests.adjust(p)}
    if groups.main == MEAN:
        table |= columns(MEAN, estimates.interval)
        gaps = np.where(is_reference, 0, estimates.gap(positions, reference))
        compared = columns("mean_gap", tuple(gaps)) | compared
    else:
        table |= columns(SELECTION, groups[SELECTION].interval) | {FAVORABLE: estimates.value}
        ratios = np.transpose(
            [groups.impact_ratio(i, reference, tests) for i in positions.tolist()]
        )
        is_judged = ~(is_small | is_small[reference] | is_reference)
        verdicts = np.array([verdict(*ends) for ends in ratios[1:].T], dtype=object)
        verdicts[~is_judged] = None
        compared = {
            **columns("impact_ratio", tuple(ratios)),
            "four_fifths": verdicts,
            **compared,
            "shortfall": sizes * np.maximum(estimates.value[reference] - estimates.value, 0),
            "nyc_impact_ratio": _ratio_to_highest(estimates),
        }
    if isinstance(attribute, ProbabilityAttribute):
        compared |= attribute.weighted_estimates(groups.counts, reference)
    table |= compared
    table |= {"is_reference": is_reference, "is_small": is_small, "is_unknown": is_unknown}
    table["count"] = sizes
    if groups.settings.target is not None:
        confusion = groups.counts.confusion(attribute.codes(groups.counts.cells), len(positions))
        table |= rate_columns(confusion, groups.settings.tail)
    if scores is not None:
        scoring, best = groups[SCORING], groups.most_favored(SCORING)
        ratios = np.array(scoring.ratio(positions, best))
        ratios[1:, best] = ratios[0, best]
        means = scores.means(reference)
        table |= columns(SCORING, scoring.interval) | {"mean_score": means.pop("mean_score")}
        compared |= columns("scoring_ratio", tuple(ratios)) | means
        compared["nyc_scoring_ratio"] = _ratio_to_highest(scoring)
        table |= compared
        if groups.settings.target is not None:
            table |= scores.auc()
    for name, values in compared.items():
        table[name] = np.where(is_unknown, None if values.dtype == object else np.nan, values)
    return attribute.labelled(pd.DataFrame(table))


def _ratio_to_highest(rates: Estimates) -> Array:
    """Each rate over the highest of any known group, however small."""
    return rates.value / (np.fmax.reduce(rates.value[:-1]) or np.nan)
