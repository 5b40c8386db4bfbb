"""The combinations of all sensitive columns, small groups included: what `max_gap` checks."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.constraints import FPR, SELECTION, TPR, Constraint, is_within
from fairkit._core.counts import RATES, ConfusionCounts, undefined_message
from fairkit._core.exceptions import FairnessWarning, InputError
from fairkit._core.groups import group_index, group_label
from fairkit._core.rate_tables import gap_table
from fairkit.auditing._impact import rate_table
from fairkit.auditing._settings import Settings

FOUR_FIFTHS = 0.8


def combined_groups(tally: ConfusionCounts, favorable: bool, settings: Settings) -> pd.DataFrame:
    """`group_report`, with ratios to the most favoured of all. Warns of small groups."""
    groups = rate_table(tally, settings).set_axis(group_index(tally.names, tally.columns))
    for name in groups.columns.intersection(list(RATES)):
        if (undefined := groups[name].isna().to_numpy()).any():
            _warn(undefined_message(name, tally.names, undefined), "undefined")
    rates = _favorable_rates(tally, favorable)
    groups["favorable_rate"] = rates
    groups["impact_ratio"] = rates / (groups["favorable_rate"].max() or np.nan)
    needed = (SELECTION,) if settings.target is None else (SELECTION, TPR, FPR)
    sizes = [np.nan_to_num(tally.effective_size(rate)) for rate in needed]
    groups["is_small"] = np.min(sizes, axis=0).round(6) < settings.min_group_size
    if len(small := groups.index[groups["is_small"]]):
        unit = "rows" if settings.target is None else "positive, or negative, outcomes"
        weights = ", allowing for the weights" * (settings.weight is not None)
        _warn(
            f"Small groups: {listing(map(group_label, small))}. Each has fewer than "
            f"{settings.min_group_size} {unit}{weights}. A rate that rests on so few is listed, "
            "but sets no finding.",
            "small_group",
        )
    return groups


def combined_gaps(tally: ConfusionCounts, favorable: bool, settings: Settings) -> pd.DataFrame:
    """`gap_report`, with the groups that set each gap."""
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):  # said with the groups
        gaps = gap_table(tally, favorable, settings.confidence)
    if settings.target is None:
        gaps = gaps.loc[["demographic_parity", "disparate_impact"]].copy()
    if not (_favorable_rates(tally, favorable) > 0).any():
        gaps.loc["disparate_impact"] = np.nan
    ends = [
        _ends(Constraint(name, favorable), tally) if gap > 0 else (None, None)
        for name, gap in gaps["gap"].items()
    ]
    gaps["highest_group"], gaps["lowest_group"] = (
        pd.Series(names, gaps.index, dtype=object) for names in zip(*ends, strict=True)
    )
    return gaps


def eighty_percent_rule(groups: pd.DataFrame, gaps: pd.DataFrame) -> dict[str, Any]:
    """The smallest ratio of favourable rates, its interval, and the groups below 0.8."""
    gap, ratios = gaps.loc["disparate_impact"], groups["impact_ratio"].dropna()
    below = ratios[~is_within(FOUR_FIFTHS, ratios)].sort_values(kind="stable")
    return {
        "ratio": 1 - gap["gap"],
        "ratio_low": 1 - gap["gap_high"],
        "ratio_high": 1 - gap["gap_low"],
        "met": None if np.isnan(gap["gap"]) else below.empty,
        "groups_below": below.index.tolist(),
    }


def check_gap(
    tally: ConfusionCounts, favorable: bool, settings: Settings, latest: Any
) -> dict[str, Any]:
    """Whether the gap is within `max_gap`. One that is undefined is an error, never a pass."""
    assert settings.max_gap is not None
    if latest is not None:
        tally = _present(tally, latest)
    constraint = Constraint(settings.constraint, favorable)
    gap = constraint.gap(tally)
    if constraint.name == "disparate_impact" and not _favorable_rates(tally, favorable).any():
        raise InputError(
            "The disparate_impact gap is undefined, since nobody gets the favourable decision. "
            "Check the decision column, or the threshold."
        )
    sizes = np.min([tally.effective_size(rate) for rate in constraint.rates], axis=0).round(6)
    small = [
        end
        for end in _ends(constraint, tally)
        if sizes[tally.names.index(end)] < settings.min_group_size
    ]
    return {
        "constraint": constraint.name,
        "gap": gap,
        "max_gap": settings.max_gap,
        "passed": bool(is_within(gap, settings.max_gap)),
        "period": latest,
        "small_groups": small if gap else [],
    }


def _present(tally: ConfusionCounts, period: Any) -> ConfusionCounts:
    """Without the groups that have no rows in a period."""
    present = tally.rows.sum(axis=1) > 0
    names = [name for name, flag in zip(tally.names, present, strict=True) if flag]
    if len(names) < 2:
        raise InputError(f"The gap in {show(period)} is undefined: it has fewer than two groups.")
    if absent := [group_label(name) for name in tally.names if name not in names]:
        _warn(f"The check of {show(period)} lacks {listing(absent)}: no rows then.", "undefined")
    return ConfusionCounts(
        names, tally.columns, **{key: sums[present] for key, sums in tally.sums().items()}
    )


def _favorable_rates(tally: ConfusionCounts, favorable: bool) -> np.ndarray:
    return tally.rate(SELECTION) if favorable else 1 - tally.rate(SELECTION)


def _ends(constraint: Constraint, tally: ConfusionCounts) -> tuple[Any, Any]:
    """The highest and the lowest group, on the measure that sets the gap."""
    values = max(constraint.values(tally), key=np.ptp)
    if constraint.name == "disparate_impact" and not constraint.positive_is_favorable:
        values = -values
    return tally.names[values.argmax()], tally.names[values.argmin()]


def _warn(text: str, kind: str) -> None:
    warnings.warn(FairnessWarning(text, kind=kind), stacklevel=3)
