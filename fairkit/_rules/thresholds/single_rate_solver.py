"""The cheapest threshold per group under a constraint on one rate, exactly.

A rule is fair if all groups' rates lie in one window, [start, slope · start + offset]. Given
the window, each group takes its cheapest state in it, so all that is left is to place it.
"""

import numpy as np

from fairkit._core.typing import Array
from fairkit._rules.curve import (
    Curve,
    cost_rounding,
    range_minima,
    sparse_range_minima,
    value_range,
)

_N_BINS = 2048


def cheapest_states(
    curves: list[Curve], window: tuple[float, float], allowances: Array | None = None
) -> list[int] | None:
    """Each group's state in the cheapest fair rule; None if there is no such rule.

    A group's rate must stay in the window even if it is off by the group's allowance.
    """
    slope, offset = window
    margins = np.zeros(len(curves)) if allowances is None else allowances
    first, last = _promising_starts(curves, window, margins)
    pieces = []
    for curve, margin in zip(curves, margins, strict=True):
        # A little wider than needed, so that rounding cannot drop a state at the edge.
        span = [first + margin - 1e-9, slope * last + offset - margin + 1e-9]
        begin, end = np.searchsorted(curve.low[0], span)
        rates = curve.low[0][begin:end]
        pieces.append((begin, rates - margin, rates + margin, curve.cost[begin:end]))

    # Some cheapest window starts at a rate that it uses. Each group's cost changes only where
    # one of its own states enters or leaves, so the totals are one running sum of changes.
    starts = np.unique(np.concatenate([lows for _, lows, _, _ in pieces]))
    ends = slope * starts + offset
    changes, stranded = np.zeros((2, len(starts) + 1))
    for _, lows, highs, costs in pieces:
        enter, leave = np.searchsorted(ends, highs), np.searchsorted(starts, lows, side="right")
        moments = np.unique(np.concatenate([[0], enter, leave]))
        left, entered = (
            np.searchsorted(events, moments, side="right") for events in (leave, enter)
        )
        minima = range_minima(costs, left, entered)
        is_empty = np.isinf(minima)
        changes[moments] += np.diff(np.where(is_empty, 0, minima), prepend=0)
        stranded[moments] += np.diff(is_empty.astype(float), prepend=0)
    totals = np.where(np.cumsum(stranded) > 0, np.inf, np.cumsum(changes))[:-1]
    if not np.isfinite(totals).any():
        return None

    best = totals.argmin()
    return [
        begin
        + int(np.where((lows >= starts[best]) & (highs <= ends[best]), costs, np.inf).argmin())
        for begin, lows, highs, costs in pieces
    ]


def _promising_starts(
    curves: list[Curve], window: tuple[float, float], margins: Array
) -> tuple[float, float]:
    """A range that holds the best start. It only saves time: what it leaves out is more expensive.

    Windows that start in one bin cost at least the best of all that they can reach between
    them, and the window that starts on the bin's edge is a real candidate.
    """
    slope, offset = window
    n_bins = min(_N_BINS, max(1, sum(len(curve.cost) for curve in curves) // (8 * len(curves))))
    edges = np.linspace(*value_range(curves, margins), n_bins + 1)
    ends = slope * edges + offset
    at_least, achieved = np.zeros((2, n_bins))
    for curve, margin in zip(curves, margins, strict=True):
        begins = np.searchsorted(
            curve.low[0], [edges[:-1] + margin - 1e-9, edges[:-1] + margin + 1e-9]
        )
        stops = np.searchsorted(curve.low[0], [ends[1:] - margin + 1e-9, ends[:-1] - margin - 1e-9])
        widest, surest = sparse_range_minima(curve.cost, begins.ravel(), stops.ravel()).reshape(
            2, -1
        )
        at_least += widest
        achieved += surest
    promising = np.flatnonzero(at_least <= achieved.min() + cost_rounding(curves))
    return edges[promising[0]], edges[promising[-1] + 1]
