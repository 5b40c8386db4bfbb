"""Comparisons between any two groups that are large enough: the main gaps, and the 80% rule."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.constraints import is_within
from fairkit._core.typing import Array
from fairkit.auditing._attributes import FAVORABLE
from fairkit.auditing._estimates import Estimates, columns
from fairkit.auditing._groups import (
    FOUR_FIFTHS,
    IN_DOUBT,
    MET,
    NOT_MET,
    Bonferroni,
    GroupEstimates,
    verdict,
)

_PAIR = ["attribute", "group", "other_group"]
_COMPARISONS = [
    *(*_PAIR, "rate", "group_rate", "other_rate", "gap", "gap_low", "gap_high"),
    *("z", "p", "p_adjusted", "is_clear", "is_widest"),
]
_VERDICTS = [*_PAIR, "ratio", "ratio_low", "ratio_high", "verdict", "p_adjusted", "shortfall"]
# The columns that hold the groups' positions, for the audit's own use.
POSITIONS = ["position", "own", "other"]


def compare_groups(
    attributes: Sequence[GroupEstimates], verdicts: pd.DataFrame, tests: Bonferroni
) -> pd.DataFrame:
    """Every measure of the pairs whose gap is the clearest or the widest in some measure.

    Single attributes come first, and then the clearest pairs.
    """
    rows = []
    for position, groups in enumerate(attributes):
        picks, widest = [], {}
        for name in groups.compared:
            if len(large := groups.large(name)) > 1:
                ranked = large[np.argsort(groups[name].value[large], kind="stable")]
                widest[name] = {ranked[0], ranked[-1]}
                picks += [
                    (name, *_clearest_pair(groups[name], large)),
                    (name, ranked[0], ranked[-1]),
                ]
        breaches = verdicts[(verdicts["position"] == position) & (verdicts["verdict"] == NOT_MET)]
        picks += [(FAVORABLE, row.own, row.other) for row in breaches.head(1).itertuples()]
        pairs: dict[tuple[int, ...], float] = {}
        for name, *pair in picks:
            lower_first = tuple(
                sorted(map(int, pair), key=lambda i: (groups[groups.main].value[i], i))
            )
            pairs[lower_first] = max(float(groups[name].z(*pair)), pairs.get(lower_first, 0))
        for (own, other), z in pairs.items():
            order = (len(groups.attribute.columns), -z, str(groups.attribute.name), own, other)
            for name in groups.compared:
                if np.isin([own, other], groups.large(name)).all():
                    row = _pair(groups, position, own, other) | _gap(
                        groups, name, own, other, tests
                    )
                    rows.append((order, row | {"is_widest": widest[name] == {own, other}}))
    rows.sort(key=lambda entry: entry[0])
    table = pd.DataFrame([row for _, row in rows], columns=[*_COMPARISONS, *POSITIONS])
    return table.astype({"is_clear": bool, "is_widest": bool})


def judge_four_fifths(attributes: Sequence[GroupEstimates], tests: Bonferroni) -> pd.DataFrame:
    """For each attribute, the groups that breach the 80% rule, or else the pair nearest to it."""
    rows = []
    for position, groups in enumerate(attributes):
        if groups.main != FAVORABLE:
            continue
        found, rates = [], groups[FAVORABLE]
        sizes = groups.attribute.sizes(groups.counts)
        for own, other in _worst_pairs(groups, tests):
            ratio, low, high = groups.impact_ratio(own, other, tests)
            row = _pair(groups, position, own, other) | columns("ratio", (ratio, low, high))
            row["verdict"] = verdict(low, high)
            row["shortfall"] = sizes[own] * max(rates.value[other] - rates.value[own], 0)
            found.append(row)
        found.sort(
            key=lambda row: ([NOT_MET, IN_DOUBT, MET].index(row["verdict"]), row["ratio_high"])
        )
        for row in [row for row in found if row["verdict"] == NOT_MET] or found[:1]:
            rows.append(row | {"p_adjusted": tests.adjust(rates.p(row["own"], row["other"]))})
    return pd.DataFrame(rows, columns=[*_VERDICTS, *POSITIONS])


def _worst_pairs(groups: GroupEstimates, tests: Bonferroni) -> Iterator[tuple[int, int]]:
    """Each large group, and the one against which it comes nearest to a breach."""
    rates, large, reference = groups[FAVORABLE], groups.large(FAVORABLE), groups.reference
    for own in large.tolist():
        others = large[(large != own) & (rates.value[large] > 0)]
        _, low, high = rates.ratio(own, others)
        others, low, high = (values[~np.isnan(low + high)] for values in (others, low, high))
        if len(under := others[~is_within(FOUR_FIFTHS, high)]):
            if reference in under and tests.is_clear(rates.p(own, reference)):
                yield own, reference
            else:
                yield own, int(under[rates.z(own, under).argmax()])
        elif len(others):
            yield own, int(others[np.lexsort([high, is_within(FOUR_FIFTHS, low)])[0]])


def _clearest_pair(estimates: Estimates, large: Array) -> tuple[int, int]:
    """The two groups whose gap is the most standard errors."""
    best = []
    for start, first in enumerate(large[:-1], start=1):
        z = estimates.z(first, large[start:])
        best.append((z.max(), first, large[start + z.argmax()]))
    return max(best)[1:]


def _pair(groups: GroupEstimates, position: int, own: int, other: int) -> dict[str, Any]:
    labels = groups.attribute.labels
    values = (groups.attribute.name, str(labels[own]), str(labels[other]), position, own, other)
    return dict(zip([*_PAIR, *POSITIONS], values, strict=True))


def _gap(
    groups: GroupEstimates, name: str, own: int, other: int, tests: Bonferroni
) -> dict[str, Any]:
    estimates = groups[name]
    p = estimates.p(own, other)
    return {
        "rate": name,
        "group_rate": estimates.value[own],
        "other_rate": estimates.value[other],
        **columns("gap", tuple(map(float, estimates.gap(own, other)))),
        "z": float(estimates.z(own, other)),
        "p": p,
        "p_adjusted": tests.adjust(p),
        "is_clear": tests.is_clear(p),
    }
