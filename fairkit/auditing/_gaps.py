"""Each constraint's widest gap, and the check of `max_gap`.

Small and unknown groups set no gap, as they set no finding. Nor does a thin group, unless it
differs from another by more than chance.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.constraints import CONSTRAINTS, FPR, SELECTION, TPR, is_within
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._attributes import FAVORABLE, MEAN
from fairkit.auditing._estimates import Estimates, Means, columns
from fairkit.auditing._groups import Bonferroni, GroupEstimates, is_precise

_COLUMNS = [
    "gap",
    "gap_low",
    "gap_high",
    "attribute",
    "highest_group",
    "lowest_group",
    "p_adjusted",
]
# With fewer rows, the 95% interval of a rate of a half reaches over ten points to each side.
_THIN = 100


def gap_table(attributes: Sequence[GroupEstimates], tests: Bonferroni) -> pd.DataFrame:
    """A row for each constraint that the input allows; NaN where no two groups are large enough."""
    settings, names = attributes[0].settings, list(CONSTRAINTS)
    if settings.is_amount:
        names = ["demographic_parity"]
    elif settings.target is None:
        names = [name for name in names if CONSTRAINTS[name] == (SELECTION,)]
    elif len(attributes[-1].attribute.groups) > 2:
        names.remove("average_odds")
    rows = [_widest_gap(attributes, name, tests) or {} for name in names]
    return pd.DataFrame(rows, pd.Index(names, name="constraint"), _COLUMNS)


def check_gap(
    attributes: Sequence[GroupEstimates], tests: Bonferroni, period: Any = None
) -> dict[str, Any]:
    """Whether the gap is within `max_gap`. One that is undefined is an error, never a pass."""
    settings = attributes[0].settings
    assert settings.max_gap is not None
    widest = _widest_gap(attributes, settings.constraint, tests)
    where = "" if period is None else f" in {show(period)}"
    undefined = f"The {settings.constraint} gap{where} is undefined, since"
    if widest is None:
        raise InputError(
            f"{undefined} no two groups have {settings.min_size} rows for each of its rates. Use "
            "more rows, or a lower ",
            *(Parameter("min_group_size"), "."),
        )
    if np.isnan(widest["gap"]):
        raise InputError(
            f"{undefined} nobody gets the favourable decision. Check the decision column, or the "
            "threshold."
        )
    return {
        "constraint": settings.constraint,
        "max_gap": settings.max_gap,
        "passed": bool(is_within(widest["gap"], settings.max_gap)),
        "period": period,
        **widest,
    }


def _widest_gap(
    attributes: Sequence[GroupEstimates], constraint: str, tests: Bonferroni
) -> dict[str, Any] | None:
    widest = []
    left_out: dict[Any, None] = {}
    for measures in zip(*(_measures(groups, constraint) for groups in attributes), strict=True):
        min_size = attributes[0].settings.min_size
        large = [np.flatnonzero(estimates.n[:-1] >= min_size) for estimates in measures]
        judged = [_without_thin(*each, tests) for each in zip(measures, large, strict=True)]
        if max(map(len, judged)) < 2:  # the thin groups are all that there is to compare
            judged = large
        if max(map(len, judged)) < 2:
            return None
        for groups, estimates, own in zip(attributes, measures, judged, strict=True):
            labels = groups.attribute.labels
            left_out |= dict.fromkeys(labels[i] for i in np.setdiff1d(range(len(labels) - 1), own))
            if len(own) > 1:
                widest.append(_spread(groups, estimates, own, constraint, tests))
    # Of equal gaps, that of a single attribute is first.
    return max(widest, key=lambda row: np.nan_to_num(row["gap"], nan=-1)) | {
        "small_groups": [*left_out]
    }


def _measures(groups: GroupEstimates, constraint: str) -> Iterator[Estimates]:
    if groups.main == MEAN or constraint == "disparate_impact":
        yield groups[groups.main]
    elif constraint == "average_odds":
        rates = groups[TPR], groups[FPR]
        with np.errstate(all="ignore"):
            variance = np.sum([rate.value * (1 - rate.value) / rate.n for rate in rates], 0) / 4
        mean, n = (rates[0].value + rates[1].value) / 2, np.minimum(rates[0].n, rates[1].n)
        yield Means(mean, variance, n, groups.settings.tail)
    else:
        yield from (groups[name] for name in CONSTRAINTS[constraint])


def _without_thin(estimates: Estimates, large: Array, tests: Bonferroni) -> Array:
    kept = is_precise(estimates.n[large], _THIN)
    for place in np.flatnonzero(~kept):
        own, others = large[place], np.delete(large, place)
        z, is_ahead = estimates.z(own, others), estimates.value[others] > estimates.value[own]
        # The clearest gap to each side, and that to the largest group.
        rivals = {(z * is_ahead).argmax(), (z * ~is_ahead).argmax(), estimates.n[others].argmax()}
        kept[place] = any(tests.is_clear(estimates.p(own, others[i])) for i in rivals)
    return large[kept]


def _spread(
    groups: GroupEstimates, estimates: Estimates, judged: Array, constraint: str, tests: Bonferroni
) -> dict[str, Any]:
    order = judged[np.argsort(estimates.value[judged], kind="stable")]
    lowest, highest, labels = int(order[0]), int(order[-1]), groups.attribute.labels
    if constraint == "disparate_impact" and groups.main == FAVORABLE:
        ratio, low, high = groups.impact_ratio(lowest, highest, tests)
        gap, low, high = 1 - ratio, 1 - high, 1 - low
    else:
        gap, low, high = map(float, estimates.gap(highest, lowest))
    return {
        **columns("gap", (gap, float(np.maximum(low, 0)), high)),
        "attribute": groups.attribute.name,
        "highest_group": labels[highest],
        "lowest_group": labels[lowest],
        "p_adjusted": float(tests.adjust(estimates.p(lowest, highest))),
    }
