"""The exact search for the cheapest reject-option band.

Rows on the *raised* side are positive above ``centre - margin``, and the others above
``centre + margin``.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fairkit._core.constraints import ROUNDING, Constraint
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.curve import (
    Curve,
    CurveBuilder,
    cost_rounding,
    halfway,
    sparse_range_minima,
)
from fairkit._rules.threshold_rule import score_limits

# A coarse pass looks at every so-manyth state.
_BLOCK = 128


class BandSolver:
    """Sorts each side once, and then gives the cheapest band for any tolerance."""

    def __init__(self, rows: ScoredRows, raised: Array, constraint: Constraint) -> None:
        self._rows, self.raised, self._constraint = rows, raised, constraint
        self._changes: dict[float, tuple[Array, Array]] = {}

    def cheapest_margin(self, tolerance: float, centre: float) -> float:
        """The cheapest of all margins that meet the tolerance; with none, the fairest."""
        (up, down), constraint = self._sides, self._constraint
        if centre not in self._changes:
            n_up, n_down = (int(np.sum(side.scores > centre)) for side in (up, down))
            # The margin at which each further row changes. Both rise as the band widens.
            raising = _margins_to_raise(up.scores[n_up:], centre)
            self._changes[centre] = raising, _margins_to_lower(down.scores[:n_down][::-1], centre)
        raising, lowering = self._changes[centre]
        n_up, n_down = len(up.scores) - len(raising), len(lowering)

        def states(margins: Array) -> tuple[Array, Array]:
            raises, drops = (
                np.searchsorted(at, margins, side="right") for at in (raising, lowering)
            )
            return n_up + raises, n_down - drops

        def least_gaps(first: tuple[Array, ...], last: tuple[Array, ...]) -> Array:
            """No margin from that of `first` to that of `last` has a smaller gap."""
            gaps = np.zeros(len(first[0]))
            for m in range(len(constraint.measures)):
                low = np.minimum(up.low[m][last[0]], down.low[m][first[1]])
                high = np.maximum(up.high[m][first[0]], down.high[m][last[1]])
                gaps = np.maximum(gaps, constraint.spread(low, np.maximum(high, low)))
            return gaps

        # A coarse pass rules out the stretches of margins that are neither fair nor the fairest,
        # and those that cost more than a fair mark does.
        marks = np.unique(np.concatenate([[0.0, np.inf], raising[::_BLOCK], lowering[::_BLOCK]]))
        at_marks = states(marks)
        gaps, rounding = least_gaps(at_marks, at_marks), cost_rounding([up, down])
        enough = max(tolerance, gaps.min()) + 2 * ROUNDING
        ups, downs = at_marks
        bounds = least_gaps((ups[:-1], downs[:-1]), (ups[1:], downs[1:]))
        achieved = (up.cost[ups] + down.cost[downs])[gaps <= tolerance].min(initial=np.inf)
        at_least = sparse_range_minima(up.cost, ups[:-1], ups[1:] + 1)
        at_least += sparse_range_minima(down.cost, downs[1:], downs[:-1] + 1)
        kept = np.flatnonzero((bounds <= enough) & (at_least <= achieved + 2 * rounding))
        span = marks[[kept[0], kept[-1] + 1]]
        inside = [at[slice(*np.searchsorted(at, span, side="right"))] for at in (raising, lowering)]
        margins = np.unique(np.concatenate([span[:1], *inside]))

        found = states(margins)
        costs = up.cost[found[0]] + down.cost[found[1]]
        margin = margins[_cheapest_or_fairest(costs, least_gaps(found, found), tolerance, rounding)]
        later = [at[np.searchsorted(at, margin, side="right") :][:1] for at in (raising, lowering)]
        following = np.concatenate(later).min(initial=np.inf)
        return float(margin) if margin == 0 or following == np.inf else halfway(margin, following)

    def cheapest_centre(self, tolerance: float, margin: float) -> float:
        """The cheapest of all centres for a given margin."""
        rows, raised, constraint = self._rows, self.raised, self._constraint
        shifted = replace(
            rows, scores=rows.scores + np.where(raised, margin, -margin)[rows.groups.codes]
        )
        curve = CurveBuilder(shifted, constraint).curve(np.arange(len(rows.scores)), len(raised))
        gaps = np.max(
            [constraint.spread(*ends) for ends in zip(curve.low, curve.high, strict=True)], 0
        )
        best = _cheapest_or_fairest(curve.cost, gaps, tolerance, cost_rounding([curve]))
        return float(np.clip(curve.threshold(best), *score_limits(rows.scores, margin)))

    def cheapest_band(self, tolerance: float) -> tuple[float, float]:
        """The lower and upper edge of the cheapest of all bands, wherever its centre is.

        Rates only rise as a threshold falls, so each lower edge admits one run of upper edges.
        """
        up, down = self._sides
        slope, offset = self._constraint.window(tolerance)
        up_costs, down_costs = (_costs_where_alike(side, slope, offset) for side in (up, down))
        down_scores, down_tops = -down.scores, [slope * low + offset for low in down.low]

        def admitted(states: Array) -> tuple[Array, Array]:
            """The run of the lowered side's states that goes with each of the raised side's."""
            # The upper edge must not lie below the lower one.
            floors = np.where(states < len(up.scores), up.scores.take(states, mode="clip"), -np.inf)
            starts, stops = np.zeros_like(states), np.searchsorted(down_scores, -floors) + 1
            for m, tops in enumerate(down_tops):
                up_tops = slope * up.low[m][states] + offset
                starts = np.maximum(starts, np.searchsorted(tops, up.high[m][states]))
                stops = np.minimum(stops, np.searchsorted(down.high[m], up_tops, side="right"))
            return starts, stops

        # Runs only move one way, so a block of states can do no better than all its runs together.
        # That rules out most blocks, since each block's first state is a real candidate.
        firsts = np.arange(0, len(up_costs), _BLOCK)
        starts, stops = admitted(np.append(firsts, len(up_costs) - 1))
        achieved = up_costs[firsts] + sparse_range_minima(down_costs, starts[:-1], stops[:-1])
        at_least = np.minimum.reduceat(up_costs, firsts)
        at_least += sparse_range_minima(down_costs, starts[:-1], stops[1:])
        promising = np.isfinite(at_least) & (at_least <= achieved.min() + cost_rounding([up, down]))
        states = np.flatnonzero(np.repeat(promising, _BLOCK)[: len(up_costs)])
        starts, stops = admitted(states)
        best = np.argmin(up_costs[states] + sparse_range_minima(down_costs, starts, stops))
        up_state = int(states[best])
        down_state = int(starts[best] + np.argmin(down_costs[starts[best] : stops[best]]))

        limits = score_limits(self._rows.scores)
        lower, upper = np.clip([up.threshold(up_state), down.threshold(down_state)], *limits)
        if lower > upper:  # both states allow one common threshold
            floors, ceilings = zip(_span(up, up_state), _span(down, down_state), strict=True)
            lower = upper = halfway(max(*floors, limits[0]), min(*ceilings, limits[1]))
        return float(lower), float(upper)

    @cached_property
    def _sides(self) -> tuple[Curve, Curve]:
        builder, raised = CurveBuilder(self._rows, self._constraint), self.raised
        row_is_raised = raised[self._rows.groups.codes]
        return (
            builder.curve(np.flatnonzero(row_is_raised), raised.sum()),
            builder.curve(np.flatnonzero(~row_is_raised), (~raised).sum()),
        )


def _costs_where_alike(side: Curve, slope: float, offset: float) -> Array:
    """A side's costs; infinite where its own groups are too far apart."""
    costs = side.cost
    for low, high in zip(side.low, side.high, strict=True):
        if low is not high:
            costs = np.where(high > slope * low + offset, np.inf, costs)
    return costs


def _margins_to_raise(scores: Array, centre: float) -> Array:
    """For each score up to the centre, the least float m with ``score > centre - m``."""
    # That subtraction first rounds below the score half a float's spacing past it.
    guess = (centre - scores) + _half_step_down(scores)
    return _least_float(guess, lambda margins, rows: scores[rows] > centre - margins)


def _margins_to_lower(scores: Array, centre: float) -> Array:
    """For each score above the centre, the least float m with ``score <= centre + m``."""
    guess = (scores - centre) - _half_step_down(scores)
    return _least_float(guess, lambda margins, rows: scores[rows] <= centre + margins)


def _half_step_down(scores: Array) -> Array:
    """Half the distance from each score to the float below it."""
    bits = np.abs(scores).view(np.int64)  # neighbouring positive floats have neighbouring bits
    neighbours = (bits + np.where(scores > 0, -1, 1)).view(float)
    return np.abs(neighbours - bits.view(float)) / 2


def _least_float(guess: Array, holds: Callable[[Array, Any], Array]) -> Array:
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


def _cheapest_or_fairest(costs: Array, gaps: Array, tolerance: float, rounding: float) -> int:
    costs = np.where(gaps <= max(tolerance, gaps.min()) + ROUNDING, costs, np.inf)
    cheapest = np.flatnonzero(costs <= costs.min() + rounding)
    return int(cheapest[gaps[cheapest].argmin()])


def _span(curve: Curve, state: int) -> tuple[float, float]:
    floor = curve.scores[state] if state < len(curve.scores) else -np.inf
    return floor, curve.scores[state - 1] if state else np.inf
