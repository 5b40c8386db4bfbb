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


def group_table(tally: ConfusionCounts, confidence: float) -> pd.DataFrame:
    """`group_report` from counts."""
    tail = (1 - check_number("confidence", confidence, low=0, high=1, exclusive=True)) / 2
    _warn_of_undefined(tally, list(RATES))
    return pd.DataFrame(rate_columns(tally, tail), index=group_index(tally.names, tally.columns))


def rate_columns(tally: ConfusionCounts, tail: float) -> dict[str, np.ndarray]:
    """The counts, then the rates, then their intervals, with probability `tail` on each side."""
    table = {"count": tally.rows.sum(axis=1)}
    table.update({name: tally.rows[:, cell] for name, cell in _COUNTS.items()})
    bounds = {}
    for name in RATES:
        table[name] = tally.rate(name)
        bounds[f"{name}_low"], bounds[f"{name}_high"] = wilson(tally, name, tail)
    if tally.cost is not None:
        with np.errstate(invalid="ignore"):
            table["cost"] = tally.cost.sum(axis=1) / tally.weight.sum(axis=1)
        bounds["cost_low"], bounds["cost_high"] = cost_interval(tally, tail)
    return table | bounds


def gap_table(tally: ConfusionCounts, favorable: bool, confidence: float) -> pd.DataFrame:
    """`gap_report` from counts."""
    check_number("confidence", confidence, low=0, high=1, exclusive=True)
    undefined = _warn_of_undefined(tally, sorted(set().union(*CONSTRAINTS.values())))
    rows = {}
    for name, rates in CONSTRAINTS.items():
        if name == "average_odds" and len(tally.names) > 2:
            continue
        constraint = Constraint(name, favorable)
        if undefined.isdisjoint(rates):
            rows[name] = (constraint.gap(tally), *gap_interval(constraint, tally, confidence))
        else:
            rows[name] = (np.nan, np.nan, np.nan)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["gap", "gap_low", "gap_high"])
    return table.rename_axis("constraint")


def _warn_of_undefined(tally: ConfusionCounts, rates: list[str]) -> set[str]:
    undefined = {name: np.isnan(tally.rate(name)) for name in rates}
    undefined = {name: flags for name, flags in undefined.items() if flags.any()}
    for name, flags in undefined.items():
        warnings.warn(undefined_message(name, tally.names, flags), FairnessWarning, stacklevel=4)
    return set(undefined)
