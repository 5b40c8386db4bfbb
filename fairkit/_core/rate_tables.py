"""Tables of rates and gaps with intervals, from counts alone."""

import warnings

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number
from fairkit._core.constraints import CONSTRAINTS, Constraint
from fairkit._core.counts import (
    FN,
    FP,
    RATES,
    TN,
    TP,
    ConfusionCounts,
    undefined_message,
)
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import group_index
from fairkit._core.intervals import cost_interval, gap_interval, wilson

_COUNTS = {
    "true_positives": TP,
    "false_positives": FP,
    "false_negatives": FN,
    "true_negatives": TN,
}


def group_table(confusion: ConfusionCounts, confidence: float) -> pd.DataFrame:
    """`group_report` from counts."""
    tail = (1 - check_number("confidence", confidence, low=0, high=1, exclusive=True)) / 2
    _warn_of_undefined(confusion, list(RATES))
    return pd.DataFrame(
        rate_columns(confusion, tail), index=group_index(confusion.names, confusion.columns)
    )


def rate_columns(confusion: ConfusionCounts, tail: float) -> dict[str, np.ndarray]:
    """The counts, then the rates, then their intervals, with probability `tail` on each side."""
    table = {"count": confusion.rows.sum(axis=1)}
    table.update({name: confusion.rows[:, cell] for name, cell in _COUNTS.items()})
    bounds = {}
    for name in RATES:
        table[name] = confusion.rate(name)
        bounds[f"{name}_low"], bounds[f"{name}_high"] = wilson(confusion, name, tail)
    if confusion.cost is not None:
        with np.errstate(invalid="ignore"):
            table["cost"] = confusion.cost.sum(axis=1) / confusion.weight.sum(axis=1)
        bounds["cost_low"], bounds["cost_high"] = cost_interval(confusion, tail)
    return table | bounds


def gap_table(confusion: ConfusionCounts, favorable: bool, confidence: float) -> pd.DataFrame:
    """`gap_report` from counts."""
    check_number("confidence", confidence, low=0, high=1, exclusive=True)
    undefined = _warn_of_undefined(confusion, sorted(set().union(*CONSTRAINTS.values())))
    rows = {}
    for name, rates in CONSTRAINTS.items():
        if name == "average_odds" and len(confusion.names) > 2:
            continue
        constraint = Constraint(name, favorable)
        if undefined.isdisjoint(rates):
            rows[name] = (
                constraint.gap(confusion),
                *gap_interval(constraint, confusion, confidence),
            )
        else:
            rows[name] = (np.nan, np.nan, np.nan)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["gap", "gap_low", "gap_high"])
    return table.rename_axis("constraint")


def _warn_of_undefined(confusion: ConfusionCounts, rates: list[str]) -> set[str]:
    undefined = {name: np.isnan(confusion.rate(name)) for name in rates}
    undefined = {name: flags for name, flags in undefined.items() if flags.any()}
    for name, flags in undefined.items():
        warnings.warn(
            undefined_message(name, confusion.names, flags), FairnessWarning, stacklevel=4
        )
    return set(undefined)
