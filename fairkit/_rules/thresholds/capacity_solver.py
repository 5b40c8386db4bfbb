"""The cheapest fair thresholds that select at most a given share of the rows.

With the window of rates fixed, this is a knapsack in which each group takes one state. The search
starts from all windows at once, and splits them wherever the knapsack's answer fits in none
(branch and bound). A Lagrange multiplier on the capacity bounds what a knapsack can achieve.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from fairkit._core.constraints import ROUNDING
from fairkit._core.typing import Array
from fairkit._rules.curve import Curve, cost_rounding, value_range

# Past these the search keeps only its most promising branches. Brute force stays far below both.
_MOST_PARTIAL_SUMS = 1_000
_MOST_BRANCHES = 1_000


@dataclass(frozen=True)
class _Options:
    """A group's states that are cheaper than all that select fewer, or sums of such states."""

    states: Array
    cost: Array
    taken: Array

    def where(self, kept: Array) -> "_Options":
        return _Options(self.states[kept], self.cost[kept], self.taken[kept])

    def undominated(self) -> "_Options":
        return self.where(np.append(True, self.cost[1:] < np.minimum.accumulate(self.cost)[:-1]))


class Knapsack:
    """One state for each group, with its rate in the group's range, within the capacity.

    `selected` has, for each group's states, the share of all rows that they select. `states` is a
    good answer, or None if there is none, and no answer costs less than `bound`.
    """

    def __init__(
        self,
        curves: list[Curve],
        selected: list[Array],
        capacity: float,
        lows: Array,
        highs: Array,
    ) -> None:
        self.states: list[int] | None = None
        self.bound = self.cost = np.inf
        self._room, self._options = capacity + ROUNDING, []
        for curve, taken, low, high in zip(curves, selected, lows, highs, strict=True):
            span = slice(curve.low[0].searchsorted(low), curve.low[0].searchsorted(high, "right"))
            if span.start >= span.stop:
                return
            options = _Options(np.arange(span.start, span.stop), curve.cost[span], taken[span])
            # Only a measure that is not linear can fall as more rows are selected.
            options = options.where(np.argsort(options.taken, kind="stable"))
            self._options.append(options.undominated())
        self._rounding = cost_rounding(self._options)
        within = self._sum([0] * len(curves))
        if within[1] <= self._room:
            self._find_multiplier(within, self._sum([-1] * len(curves)))

    def solve(self, ceiling: float = np.inf) -> None:
        """Make `states` the best answer, if that costs less than `ceiling`."""
        allowed = min(self.cost, ceiling) - self.bound
        if self.states is None or allowed <= self._rounding:
            return
        allowed += self._rounding
        near = [choices.where(self._excess(choices) <= allowed) for choices in self._options]
        order = np.argsort([len(choices.cost) for choices in near], kind="stable")
        *firsts, last = (near[group] for group in order)
        sums, history = _Options(np.zeros(1, np.intp), np.zeros(1), np.zeros(1)), []
        for choices in firsts:
            cost, taken = (
                np.add.outer(sums.cost, choices.cost),
                np.add.outer(sums.taken, choices.taken),
            )
            sums = _Options(np.arange(cost.size), cost.ravel(), taken.ravel())
            sums = sums.where(self._excess(sums) <= allowed)
            sums = sums.where(np.lexsort([sums.cost, sums.taken])).undominated()
            if choices is not firsts[-1]:
                sums = sums.where(np.sort(np.argsort(self._excess(sums))[:_MOST_PARTIAL_SUMS]))
            history.append(sums.states)
        fitting = last.taken.searchsorted(self._room - sums.taken, "right") - 1
        totals = np.where(fitting >= 0, sums.cost + last.cost[fitting], np.inf)
        best = int(totals.argmin())
        if totals[best] < self.cost:
            self.cost, self.states[order[-1]] = totals[best], int(last.states[fitting[best]])
            for group, pairs in zip(order[-2::-1], history[::-1], strict=True):
                best, position = divmod(pairs[best], len(near[group].cost))
                self.states[group] = int(near[group].states[position])

    def _find_multiplier(self, within: tuple, beyond: tuple) -> None:
        """Move along the hull of cost against selection until it straddles the capacity."""
        self._multiplier = 0.0
        if beyond[1] <= self._room:
            within = beyond
        while within is not beyond:
            self._multiplier = (within[0] - beyond[0]) / (beyond[1] - within[1])
            found = self._sum([self._excess(choices).argmin() for choices in self._options])
            if found[0] - within[0] + self._multiplier * (found[1] - within[1]) >= -self._rounding:
                break
            within, beyond = (found, beyond) if found[1] <= self._room else (within, found)
        self.cost, taken, self.states = within
        self.bound = self.cost - self._multiplier * (self._room - taken)

    def _excess(self, options: _Options) -> Array:
        penalized = options.cost + self._multiplier * options.taken
        return penalized - penalized.min()

    def _sum(self, positions: list) -> tuple[float, float, list[int]]:
        chosen = list(zip(self._options, positions, strict=True))
        cost = sum(choices.cost[position] for choices, position in chosen)
        taken = sum(choices.taken[position] for choices, position in chosen)
        return cost, taken, [int(choices.states[position]) for choices, position in chosen]


def cheapest_within_capacity(
    curves: list[Curve],
    selected: list[Array],
    capacity: float,
    window: tuple[float, float],
    allowances: Array | None = None,
) -> list[int] | None:
    """`cheapest_states`, among the rules that select at most `capacity` of the rows."""
    slope, offset = window
    margins = np.zeros(len(curves)) if allowances is None else allowances
    best, least = None, np.inf

    def admitted_starts(states: list[int]) -> tuple[float, float]:
        """The latest and the earliest start that the states admit. They are fair if it is later."""
        rates = np.array([c.low[0][state] for c, state in zip(curves, states, strict=True)])
        return (rates - margins).min(), ((rates + margins).max() - offset) / slope - ROUNDING / 100

    branches, visited = [(-np.inf, *value_range(curves, margins))], 0
    while branches and branches[0][0] < least:
        _, first, last = heapq.heappop(branches)
        ends = first + margins, slope * last + offset - margins
        knapsack, visited = Knapsack(curves, selected, capacity, *ends), visited + 1
        if knapsack.states is None or knapsack.bound >= least:
            continue
        latest, earliest = admitted_starts(knapsack.states)
        if latest >= earliest:
            if knapsack.cost < least:
                best, least = list(knapsack.states), knapsack.cost
            knapsack.solve(least)
            latest, earliest = admitted_starts(knapsack.states)
        if latest >= earliest:
            if knapsack.cost < least:
                best, least = knapsack.states, knapsack.cost
            continue
        if visited > _MOST_BRANCHES and best is not None:
            break
        middle = (latest + earliest) / 2
        # Past the limit with nothing in hand, go depth first.
        bound = knapsack.bound if visited <= _MOST_BRANCHES else -1e300 * visited
        heapq.heappush(branches, (bound, first, middle))
        heapq.heappush(branches, (bound, middle, last))
    return best
