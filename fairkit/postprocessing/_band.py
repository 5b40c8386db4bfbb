"""The exact search for the cheapest reject-option band.

Rows on the *raised* side are positive above ``centre - margin``, and the others above
``centre + margin``.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fairkit.metrics._constraints import ROUNDING, Constraint
from fairkit.postprocessing._scored import (
    Curve,
    CurveBuilder,
    ScoredRows,
    cost_rounding,
    halfway,
    range_minima,
)


def cheapest_margin(
    rows: ScoredRows, raised: np.ndarray, constraint: Constraint, tolerance: float, centre: float
) -> float:
    """The cheapest of all margins that meet the tolerance; with none, the fairest."""
    up, down = _sides(rows, raised, constraint)
    n_up, n_down = (np.count_nonzero(side.scores > centre) for side in (up, down))
    # Each side's scores are met in order as the band widens, so sorting these only merges.
    margins = np.concatenate(
        [
            _margins_to_raise(up.scores[n_up:], centre),
            _margins_to_lower(down.scores[:n_down][::-1], centre),
        ]
    )
    order = np.argsort(margins, kind="stable")
    raises = np.append(0, np.cumsum(order < len(up.scores) - n_up, dtype=np.int32))
    margins = np.append(0.0, margins[order])
    del order
    steps = np.flatnonzero(np.append(margins[:-1] != margins[1:], True))
    margins, raises = margins[steps], raises[steps]
    up_states, down_states = n_up + raises, n_down - (steps - raises)
    del steps, raises

    gaps = np.zeros(len(margins))
    for m in range(len(constraint.measures)):
        low = np.minimum(up.low[m][up_states], down.low[m][down_states])
        high = np.maximum(up.high[m][up_states], down.high[m][down_states])
        np.maximum(gaps, constraint.spread(low, high), out=gaps)
    costs = up.cost[up_states] + down.cost[down_states]
    best = _cheapest_or_fairest(costs, gaps, tolerance, cost_rounding([up, down]))
    if best in (0, len(margins) - 1):
        return float(margins[best])
    return halfway(margins[best], margins[best + 1])


def cheapest_centre(
    rows: ScoredRows, raised: np.ndarray, constraint: Constraint, tolerance: float, margin: float
) -> float:
    """The cheapest of all centres for a given margin."""
    shifted = replace(
        rows, scores=rows.scores + np.where(raised, margin, -margin)[rows.groups.codes]
    )
    curve = CurveBuilder(shifted, constraint).curve(np.arange(len(rows.scores)), len(raised))
    gaps = np.max([constraint.spread(*ends) for ends in zip(curve.low, curve.high, strict=True)], 0)
    best = _cheapest_or_fairest(curve.cost, gaps, tolerance, cost_rounding([curve]))
    return float(np.clip(curve.threshold(best), *_limits(rows.scores, margin)))


def cheapest_band(
    rows: ScoredRows, raised: np.ndarray, constraint: Constraint, tolerance: float
) -> tuple[float, float]:
    """The lower and upper edge of the cheapest of all bands, wherever its centre is.

    Rates only rise as a threshold falls, so each lower edge admits one run of upper edges.
    """
    up, down = _sides(rows, raised, constraint)
    slope, offset = constraint.window(tolerance)
    # The upper edge must not lie below the lower one.
    stops = np.append(np.searchsorted(-down.scores, -up.scores, side="left"), len(down.scores)) + 1
    starts = np.zeros_like(stops)
    up_costs, down_costs = up.cost.copy(), down.cost.copy()
    for m in range(len(constraint.measures)):
        up_reach, down_reach = slope * up.low[m] + offset, slope * down.low[m] + offset
        np.maximum(starts, np.searchsorted(down_reach, up.high[m], side="left"), out=starts)
        np.minimum(stops, np.searchsorted(down.high[m], up_reach, side="right"), out=stops)
        up_costs[up.high[m] > up_reach] = np.inf
        down_costs[down.high[m] > down_reach] = np.inf
    up_state = int(np.argmin(up_costs + range_minima(down_costs, starts, stops)))
    start = starts[up_state]
    down_state = int(start + np.argmin(down_costs[start : stops[up_state]]))

    limits = _limits(rows.scores)
    lower, upper = np.clip([up.threshold(up_state), down.threshold(down_state)], *limits)
    if lower > upper:  # both states allow one common threshold
        floors, ceilings = zip(_span(up, up_state), _span(down, down_state), strict=True)
        lower = upper = halfway(max(*floors, limits[0]), min(*ceilings, limits[1]))
    return float(lower), float(upper)


def _sides(rows: ScoredRows, raised: np.ndarray, constraint: Constraint) -> tuple[Curve, Curve]:
    builder = CurveBuilder(rows, constraint)
    row_is_raised = raised[rows.groups.codes]
    return (
        builder.curve(np.flatnonzero(row_is_raised), raised.sum()),
        builder.curve(np.flatnonzero(~row_is_raised), (~raised).sum()),
    )


def _margins_to_raise(scores: np.ndarray, centre: float) -> np.ndarray:
    """For each score up to the centre, the least float m with ``score > centre - m``."""
    # That subtraction first rounds below the score half a float's spacing past it.
    guess = (centre - scores) + _half_step_down(scores)
    return _least_float(guess, lambda margins, rows: scores[rows] > centre - margins)


def _margins_to_lower(scores: np.ndarray, centre: float) -> np.ndarray:
    """For each score above the centre, the least float m with ``score <= centre + m``."""
    guess = (scores - centre) - _half_step_down(scores)
    return _least_float(guess, lambda margins, rows: scores[rows] <= centre + margins)


def _half_step_down(scores: np.ndarray) -> np.ndarray:
    """Half the distance from each score to the float below it."""
    bits = np.abs(scores).view(np.int64)  # neighbouring positive floats have neighbouring bits
    neighbours = (bits + np.where(scores > 0, -1, 1)).view(float)
    return np.abs(neighbours - bits.view(float)) / 2


def _least_float(guess: np.ndarray, holds: Callable[[np.ndarray, Any], np.ndarray]) -> np.ndarray:
    """Correct guesses that are a few floats off, so that the search and `predict` agree."""
    bits = np.abs(guess).view(np.int64)
    every = slice(None)
    rows = np.flatnonzero(holds((bits - 1).view(float), every))
    while len(rows):
        bits[rows] -= 1
        rows = rows[holds((bits[rows] - 1).view(float), rows)]
    rows = np.flatnonzero(~holds(bits.view(float), every))
    while len(rows):
        bits[rows] += 1
        rows = rows[~holds(bits[rows].view(float), rows)]
    return bits.view(float)


def _cheapest_or_fairest(
    costs: np.ndarray, gaps: np.ndarray, tolerance: float, rounding: float
) -> int:
    costs = np.where(gaps <= max(tolerance, gaps.min()) + ROUNDING, costs, np.inf)
    cheapest = np.flatnonzero(costs <= costs.min() + rounding)
    return int(cheapest[gaps[cheapest].argmin()])


def _span(curve: Curve, state: int) -> tuple[float, float]:
    floor = curve.scores[state] if state < len(curve.scores) else -np.inf
    return floor, curve.scores[state - 1] if state else np.inf


def _limits(scores: np.ndarray, margin: float = 0.0) -> tuple[float, float]:
    """Finite thresholds below and above every probability."""
    return min(0.0, scores.min()) - margin - 1e-6, max(1.0, scores.max()) + margin + 1e-6
