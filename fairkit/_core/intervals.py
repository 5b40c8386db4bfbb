"""Intervals for rates, costs and gaps, from counts alone."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, ndtri

from fairkit._core.constraints import Constraint
from fairkit._core.counts import ConfusionCounts, Outcomes

_DRAWN_AT_ONCE = 2_000_000
_FEW_CASES = 10


def wilson(confusion: ConfusionCounts, rate: str, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for each group's rate, with probability `tail` on each side."""
    return wilson_bounds(confusion.rate(rate), confusion.effective_size(rate), -ndtri(tail))


def wilson_bounds(p: Any, n: Any, z: float) -> tuple[Any, Any]:
    """Wilson's interval for shares `p` of `n` independent rows, at the normal quantile `z`."""
    centre = (p + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return np.clip(centre - half, 0, p), np.clip(centre + half, p, 1)


def cost_interval(confusion: ConfusionCounts, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """The normal interval for each group's cost per row."""
    sums = {name: cells.sum(axis=1) for name, cells in confusion.sums().items()}
    with np.errstate(invalid="ignore"):
        mean = sums["cost"] / sums["weight"]
        squares = (
            sums["cost_squared"]
            - 2 * mean * sums["cost_by_weight"]
            + mean**2 * sums["weight_squared"]
        )
        half = -ndtri(tail) * np.sqrt(np.maximum(squares, 0)) / sums["weight"]
    return np.maximum(mean - half, 0), mean + half


def gap_interval(
    constraint: Constraint, confusion: ConfusionCounts, confidence: float
) -> tuple[float, float]:
    """An interval for the unsigned gap, from Newcombe's intervals for all pairs of groups.

    The largest of many noisy differences is rarely zero, so the lower end is corrected for their
    number. The upper end needs no correction: only the truly widest pair matters.
    """
    alpha, k = 1 - confidence, len(confusion.names)
    comparisons = k * (k - 1) * len(constraint.measures)
    low = _widest_pair(constraint, confusion, alpha / comparisons, direction=-1)
    high = _widest_pair(constraint, confusion, alpha / 2, direction=1)
    return max(low, 0.0), min(high, 1.0)


def bootstrap(
    outcomes: Outcomes, confusion: ConfusionCounts, n_boot: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Resample within each group. Gives cell weights (draw, group, cell) and costs (draw, group).

    Rows that agree in cell, weight and cost are interchangeable, so their counts are resampled:
    four numbers per group, unless weights or costs differ from row to row.
    """
    kinds = _kinds_of_row(outcomes, confusion)
    weights, costs = (
        np.zeros((n_boot, len(confusion.names), 4)),
        np.zeros((n_boot, len(confusion.names))),
    )
    for group, own in kinds.groupby(kinds["cell"] // 4):
        counts = own["count"].to_numpy()
        into_cells = np.eye(4)[own["cell"] % 4] * own[["weight"]].to_numpy()
        into_cost = (own["weight"] * own["cost"]).to_numpy()
        step = max(1, _DRAWN_AT_ONCE // len(own))
        for start in range(0, n_boot, step):
            drawn = rng.multinomial(counts.sum(), counts / counts.sum(), min(step, n_boot - start))
            weights[start : start + step, group] = drawn @ into_cells
            costs[start : start + step, group] = drawn @ into_cost
    return weights, costs


def _kinds_of_row(outcomes: Outcomes, confusion: ConfusionCounts) -> pd.DataFrame:
    if outcomes.weights is None and outcomes.costs is None:
        counts = confusion.rows.ravel()
        cells = np.flatnonzero(counts)
        return pd.DataFrame({"cell": cells, "weight": 1.0, "cost": 0.0, "count": counts[cells]})
    rows = pd.DataFrame(
        {
            "cell": outcomes.cells,
            "weight": 1.0 if outcomes.weights is None else outcomes.weights,
            "cost": 0.0 if outcomes.costs is None else outcomes.costs,
        }
    )
    return rows.value_counts(sort=False).sort_index().reset_index()


def _widest_pair(
    constraint: Constraint, confusion: ConfusionCounts, tail: float, direction: int
) -> float:
    """The largest upper (`direction` 1) or lower (-1) bound on a gap between two groups."""
    widest = -np.inf
    for measure, values in zip(constraint.measures, constraint.values(confusion), strict=True):
        below, above = np.zeros((2, len(values)))
        for rate, share in measure.items():
            low, high = (wilson if direction > 0 else _exact_where_few)(confusion, rate, tail)
            below = np.hypot(below, share * (confusion.rate(rate) - low))
            above = np.hypot(above, share * (high - confusion.rate(rate)))
        is_ratio = constraint.name == "disparate_impact"
        if is_ratio and not constraint.positive_is_favorable:
            values, below, above = 1 - values, above, below
        # How far the larger and the smaller value of a pair move towards the bound.
        larger, smaller = (above, below) if direction > 0 else (below, above)
        for first in range(len(values)):
            if is_ratio:
                bounds = _ratio_bounds(values[first], larger[first], values, smaller, direction)
            else:
                bounds = values[first] - values + direction * np.hypot(larger[first], smaller)
            widest = max(widest, np.delete(bounds, first).max())
    return float(widest)


def _exact_where_few(
    confusion: ConfusionCounts, rate: str, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval, or Clopper and Pearson's for a group with few cases on either side.

    Far in the tails, Wilson's is too short for such a group, and would invent a gap.
    """
    low, high = wilson(confusion, rate, tail)
    n = confusion.effective_size(rate)
    hits = confusion.rate(rate) * n
    few = np.minimum(hits, n - hits) < _FEW_CASES
    hits, misses = hits[few], (n - hits)[few]
    low[few] = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    high[few] = np.where(misses > 0, 1 - betaincinv(misses, hits + 1, tail), 1)
    return low, high


def _ratio_bounds(
    top: float, top_reach: float, others: np.ndarray, reach: np.ndarray, direction: int
) -> np.ndarray:
    """Bounds on 1 − other / top: on the log scale, or end against end where a rate is zero."""
    top_end, other_ends = top + direction * top_reach, others - direction * reach
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.hypot(np.log(top_end / top), np.log(other_ends / others))
        ratios = others / top * np.exp(-direction * distance)
        return 1 - np.where(np.isfinite(distance), ratios, other_ends / top_end)
