"""The one loop behind every frontier: a fair model at each tolerance, measured on test rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import check_number
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import progress
from fairkit._core.typing import Array


@dataclass(frozen=True)
class FrontierPoint:
    """What the model for one tolerance does."""

    #: On the test rows: the gap with its 95% interval, and each row's cost or squared error.
    gap: tuple[float, float, float]
    losses: Array
    #: What the fit measured on its own rows, and what it warned of.
    fitted: dict[str, float]
    warnings: list[FairnessWarning] = field(default_factory=list)


def sorted_tolerances(tolerances: Any) -> list[float]:
    """A frontier's tolerances, checked and rising."""
    checked = {check_number("tolerances", t, low=0, high=1) for t in np.ravel(tolerances)}
    if not checked:
        raise InputError(Parameter("tolerances"), " is empty; give at least one, or leave it out.")
    return sorted(checked)


def trace_frontier(
    point_at: Callable[[float], FrontierPoint | None],
    tolerances: list[float],
    loss: str,
    unconstrained: Array,
    weights: Array | None,
    verbose: bool,
) -> pd.DataFrame:
    """A row for each tolerance that has a point. Its price is the loss above `unconstrained`."""
    rows, warned_at = [], []
    loosest: dict[str, str] = {}
    steps = progress(tolerances, total=len(tolerances), description="Tolerances", verbose=verbose)
    for tolerance in steps:
        if (point := point_at(tolerance)) is None:
            continue
        rows.append(
            {"tolerance": tolerance}
            | dict(zip(("gap", "gap_low", "gap_high"), point.gap, strict=True))
            | _mean_interval(loss, point.losses, weights)
            | _mean_interval("price", point.losses - unconstrained, weights)
            | point.fitted
        )
        if point.losses.min() >= 0:  # else some are gains
            rows[-1][f"{loss}_low"] = max(rows[-1][f"{loss}_low"], 0.0)
        if point.warnings:
            warned_at.append(f"{tolerance:g}")
            loosest |= {warning.kind: f"At {tolerance:g}: {warning}" for warning in point.warnings}
    if warned_at:
        text = f"The fit warned at tolerance {', '.join(warned_at)}. {' '.join(loosest.values())}"
        warnings.warn(text, FairnessWarning, stacklevel=3)
    return pd.DataFrame(rows)


def _mean_interval(name: str, values: Array, weights: Array | None) -> dict[str, float]:
    """The mean of a number per test row, with a 95% interval as ``_low`` and ``_high``."""
    weights = np.ones(len(values)) if weights is None else weights
    mean = np.average(values, weights=weights)
    half = stats.norm.ppf(0.975) * np.linalg.norm(weights * (values - mean)) / weights.sum()
    return {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
