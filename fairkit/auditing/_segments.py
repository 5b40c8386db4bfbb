"""Over time or place: gaps for each value of `by`, and whether they differ."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from fairkit._core.constraints import SELECTION, Constraint
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._estimates import Estimates, columns
from fairkit.auditing._groups import Bonferroni, GroupEstimates
from fairkit.auditing._periods import SegmentOrder
from fairkit.auditing._sources import MAX_CELLS


def compare_segments(
    attributes: Sequence[GroupEstimates], leading: pd.DataFrame, order: SegmentOrder, n_pairs: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The gap in each segment, and a row of tests for each pair of groups.

    Each group is paired with the reference. The `leading` comparisons are followed too.
    """
    settings, tables = attributes[0].settings, []
    for position, groups in enumerate(attributes):
        n_cells = len(groups.attribute.labels) * len(order.names)
        if n_cells > MAX_CELLS:
            text = f" makes {n_cells:,} cells with the groups, and the limit is {MAX_CELLS:,}."
            raise InputError(Parameter("by"), text, " Merge some values.")
        for name, pairs in _pairs(groups, leading[leading["position"] == position]).items():
            tables.append(_follow(groups, name, pairs, order))
    segments, tests = (pd.concat(own, ignore_index=True) for own in zip(*tables, strict=True))

    is_judged, p = ~tests["is_small"], tests[["p", "change_p"]]
    n_tests = int(p[is_judged].notna().sum().sum())
    differences = Bonferroni(n_tests * settings.n_families, settings.level)
    tests["p_adjusted"] = differences.adjust(p.min(axis="columns")).where(is_judged)
    tests["varies"] = is_judged & differences.is_clear(p.min(axis="columns"))
    tests["has_changed"] = is_judged & differences.is_clear(tests["change_p"])
    within = Bonferroni(n_pairs * tests["rate"].nunique() * settings.n_families, settings.level)
    is_opposite = tests["gap"].round(9) * tests["within_gap"] < 0
    tests["is_reversed"] = is_judged & is_opposite & within.is_clear(tests["within_p"])
    return segments, tests


def _pairs(groups: GroupEstimates, leading: pd.DataFrame) -> dict[str, dict[tuple[int, int], bool]]:
    """For each measure, the pairs to follow, and whether each is among the `leading`."""
    reference = groups.reference
    others = [i for i in range(len(groups.attribute.groups)) if i != reference]
    rates = Constraint(groups.settings.constraint).rates
    names = [groups.main if name == SELECTION else name for name in rates]
    pairs = {name: {(own, reference): False for own in others} for name in names if others}
    for row in leading.itertuples():
        pair = (row.other, row.own) if row.own == reference else (row.own, row.other)
        pairs.setdefault(row.rate, {})[pair] = True
    return pairs


def _follow(
    groups: GroupEstimates, name: str, pairs: dict[tuple[int, int], bool], order: SegmentOrder
) -> tuple[pd.DataFrame, pd.DataFrame]:
    attribute, settings, n = groups.attribute, groups.settings, len(order.names)
    own, other = np.transpose(list(pairs))
    estimates = attribute.estimate(groups.counts, name, (order.codes, n))
    sizes = attribute.sizes(groups.counts, (order.codes, n))
    references = np.array([str(attribute.labels[i]) for i in other], dtype=object)
    by_segment = {
        "n": sizes[own],
        "reference_n": sizes[other],
        "group_rate": estimates.value[own],
        "reference_rate": estimates.value[other],
        **columns("gap", estimates.gap(own, other)),
        "is_small": np.minimum(estimates.n[own], estimates.n[other]) < settings.min_size,
    }
    segments = {
        "group": own.repeat(n),
        "reference": references.repeat(n),
        "rate": name,
        "segment": order.names * len(own),
        **{key: values.ravel() for key, values in by_segment.items()},
    }
    gaps, large = _SegmentGaps(estimates, own, other), groups.large(name)
    tests = {
        "group": own,
        "reference": references,
        "rate": name,
        **columns("gap", groups[name].gap(own, other)),
        **gaps.common(settings.tail, np.inf if settings.is_amount else 1),
        **gaps.homogeneity(),
        **gaps.change(order, settings.min_size),
        "is_leading": list(pairs.values()),
        "is_small": ~(np.isin(own, large) & np.isin(other, large)),
    }
    return attribute.labelled(pd.DataFrame(segments)), attribute.labelled(pd.DataFrame(tests))


class _SegmentGaps:
    """Gaps with a row for each pair and a column for each segment."""

    @np.errstate(all="ignore")
    def __init__(self, estimates: Estimates, own: Array, other: Array) -> None:
        n, m = estimates.n[own], estimates.n[other]
        gaps = estimates.value[own] - estimates.value[other]
        is_known = np.isfinite(gaps + estimates.test_variance(own, other))
        self._gaps = np.where(is_known, gaps, 0)
        self._weights = np.where(is_known, n * m / (n + m), 0)
        self._common = (self._weights * self._gaps).sum(axis=1) / self._weights.sum(axis=1)
        # As they would be if the segments shared one gap.
        variances = estimates.test_variance(own, other, self._common[:, None])
        self._variances = np.where(is_known, variances, 0)
        self._is_testable = (np.minimum(n, m) >= estimates.fewest_to_test) & (self._variances > 0)

    @np.errstate(all="ignore")
    def common(self, tail: float, bound: float) -> dict[str, Array]:
        """Mantel and Haenszel's gap within segments."""
        error = np.sqrt((self._weights**2 * self._variances).sum(axis=1)) / self._weights.sum(
            axis=1
        )
        gap, half = self._common, -ndtri(tail) * error
        ends = np.clip([gap - half, gap + half], -bound, bound)
        return columns("within_gap", (gap, *ends)) | {"within_p": 2 * ndtr(-np.abs(gap / error))}

    @np.errstate(all="ignore")
    def homogeneity(self) -> dict[str, Array]:
        """Cochran's test that all segments share one gap."""
        precision = np.where(self._is_testable, 1 / self._variances, 0)
        mean = (precision * self._gaps).sum(axis=1) / precision.sum(axis=1)
        df = np.maximum(self._is_testable.sum(axis=1) - 1, 0)
        chi_sq = np.where(
            df > 0, (precision * (self._gaps - mean[:, None]) ** 2).sum(axis=1), np.nan
        )
        return {"chi_sq": chi_sq, "df": df, "p": chdtrc(df, chi_sq)}

    @np.errstate(all="ignore")
    def change(self, order: SegmentOrder, min_size: int) -> dict[str, Any]:
        """The split of a sequence at which the common gap before and after differs most.

        Its p-value allows for the number of splits, by Bonferroni's method. A lasting change shows
        in far fewer rows than Cochran's test needs.
        """
        terms = np.array(
            [self._weights, self._weights * self._gaps, self._weights**2 * self._variances]
        )
        before = terms.cumsum(axis=2)[..., :-1]
        after = terms.sum(axis=2, keepdims=True) - before
        gaps = [side[1] / side[0] for side in (before, after)]
        error = np.sqrt(sum(side[2] / side[0] ** 2 for side in (before, after)))
        # Two groups of `min_size` rows each have a weight of half that.
        is_split = (
            (np.minimum(before[0], after[0]) >= min_size / 2) & (error > 0) & order.is_sequence
        )
        z = np.where(is_split, np.abs(gaps[1] - gaps[0]) / error, -1)
        best, n_splits = (np.arange(len(z)), z.argmax(axis=1)), is_split.sum(axis=1)
        found = {"gap_before": gaps[0][best], "gap_after": gaps[1][best]}
        found["change_p"] = np.minimum(2 * ndtr(-z[best]) * n_splits, 1)
        names = [order.names[i + 1] if n else None for i, n in zip(best[1], n_splits, strict=True)]
        table = {name: np.where(n_splits > 0, values, np.nan) for name, values in found.items()}
        return {"change_at": pd.Series(names, dtype=object), **table}
