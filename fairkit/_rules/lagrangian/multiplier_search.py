"""A local search for multipliers, where the measured rates do not respond as is expected.

In groups of a few hundred rows, a few at the margin decide whether the limits are met. Each step
moves one decision's multipliers along a line, tries every set of decisions on it, and keeps the
best by its cost plus a penalty for passing the limits. The penalty grows from step to step.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairkit._core.typing import Array
from fairkit._rules.lagrangian.limits import RateLimits
from fairkit._rules.lagrangian.smoothed_dual import SmoothedDual

_PENALTIES = np.geomspace(1, 30, 150)
# A large table gets fewer starts: about this many numbers are read in one step of them all.
_MOST_STARTS, _WORK = 6, 10**7


@dataclass(frozen=True)
class _Margin:
    """How much less one decision costs each row than the best other, and which that is."""

    decision: int
    sizes: Array
    otherwise: Array


class MultiplierSearch:
    """Searches from one set of offsets."""

    def __init__(self, dual: SmoothedDual, limits: RateLimits) -> None:
        self._dual, self._limits, self._rng = dual, limits, np.random.default_rng(0)
        # How many rows may change their decisions in one step.
        self._n_movable = max(400, len(dual.weights) // 50)
        self._axes: dict[int, Array] = {}

    def improvements(self, start: Array, at_most: float) -> Iterator[Array]:
        """Offsets that meet the limits. Each costs less than the last, and than `at_most`."""
        dual, limits = self._dual, self._limits
        decisions = np.unique(limits.decisions)
        for _ in range(np.clip(_WORK // (len(dual.effects) * len(dual.weights)), 1, _MOST_STARTS)):
            offsets, adjusted = start.copy(), dual.adjusted_costs(start)
            totals = self._totals(adjusted)
            for penalty in _PENALTIES * dual.scale:
                margin = _margin(adjusted, int(self._rng.choice(decisions)))
                direction = self._direction(margin, totals[:-1])
                slopes = direction @ dual.joint
                steps, changes = self._line(margin, slopes)
                reached = totals[:, None] + changes
                costs, violation = reached[-1], limits.violation(reached[:-1])
                fair = np.where(violation > 0, np.inf, costs)
                if fair.min() < at_most:
                    at_most, found = fair.min(), offsets.copy()
                    found[margin.decision] += steps[fair.argmin()] * direction
                    yield found
                best = (costs + penalty * violation).argmin()
                offsets[margin.decision] += steps[best] * direction
                adjusted[margin.decision] += steps[best] * slopes
                totals = reached[:, best]

    def filled(self, offsets: Array, decision: int) -> Array:
        """The offsets, moved alike for all rows so that a capped decision uses its room."""
        adjusted = self._dual.adjusted_costs(offsets)
        steps, changes = self._line(_margin(adjusted, decision), np.ones(adjusted.shape[1]))
        reached = self._totals(adjusted)[:, None] + changes
        costs = np.where(self._limits.violation(reached[:-1]) > 0, np.inf, reached[-1])
        moved = offsets.copy()
        moved[decision] += steps[costs.argmin()]
        return moved

    def _totals(self, adjusted: Array) -> Array:
        """The measured rates, and then the expected cost."""
        decisions = adjusted.argmin(axis=0)
        cost = self._dual.weights @ self._dual.costs[decisions, np.arange(len(decisions))]
        return np.append(self._limits.rates(decisions), cost)

    def _direction(self, margin: _Margin, rates: Array) -> Array:
        """A random change of one decision's offsets, aimed by some of the rows at its margin."""
        limits, rng, axes = self._limits, self._rng, self._axes_of(margin.decision)
        near = _nearest(margin.sizes, int(20 * (self._n_movable / 20) ** rng.random()))
        changes = limits.changes(near, margin.decision, margin.otherwise[near])
        effects = (axes @ self._dual.joint[:, near]).T
        if (kind := rng.random()) < 0.5:  # bring each rate toward the others in its window
            bounded, wanted = rates[: len(limits.windows)], np.zeros(len(rates))
            means = np.bincount(limits.windows, bounded) / np.bincount(limits.windows)
            wanted[: len(bounded)] = (means[limits.windows] - bounded) * rng.random(len(bounded))
            cutoff = 10 ** rng.uniform(-4, -1)
            return np.linalg.lstsq(changes @ effects, wanted, cutoff)[0] @ axes
        wanted = rng.normal(size=len(near))
        if kind < 0.75:  # tell apart the rows whose change would ease the limits
            now = rates[:, None]
            easing = limits.violation(now) - limits.violation(now + changes)
            wanted += 3 * easing / (np.abs(easing).mean() or 1)
        return np.linalg.lstsq(effects, wanted, 1e-5)[0] @ axes

    def _axes_of(self, decision: int) -> Array:
        """Changes of a decision's offsets that move the rows' margins alike and independently."""
        if decision not in self._axes:
            dual = self._dual
            effects = dual.effects[self._limits.decisions == decision]
            effects = np.vstack([effects, np.ones(effects.shape[1])])
            variances, axes = np.linalg.eigh(effects @ (dual.joint @ dual.joint.T) @ effects.T)
            varies = variances > 1e-10 * variances[-1]
            self._axes[decision] = (axes[:, varies] / np.sqrt(variances[varies])).T @ effects
        return self._axes[decision]

    def _line(self, margin: _Margin, slopes: Array) -> tuple[Array, Array]:
        """The steps that give other decisions, or none, and what each adds to rates and cost."""
        crossings = np.full(len(slopes), np.inf)
        np.divide(margin.sizes, slopes, out=crossings, where=slopes != 0)
        rows = _nearest(crossings, self._n_movable)
        rows = rows[np.isfinite(crossings[rows])]
        rows = rows[np.argsort(crossings[rows])]
        at, otherwise, costs = crossings[rows], margin.otherwise[rows], self._dual.costs
        extra = self._dual.weights[rows] * (costs[margin.decision, rows] - costs[otherwise, rows])
        each = np.vstack([self._limits.changes(rows, margin.decision, otherwise), extra])
        sums = np.cumsum(each * -np.sign(slopes[rows]), axis=1)
        if n_behind := np.searchsorted(at, 0):
            sums -= sums[:, [n_behind - 1]]
        # Rows that cross together cannot be parted.
        ends = np.flatnonzero(np.diff(at) > 1e-9 * np.abs(at[1:]))
        steps = np.append(0, (at[ends] + at[ends + 1]) / 2)
        return steps, np.column_stack([np.zeros(len(sums)), sums[:, ends]])


def _margin(adjusted: Array, decision: int) -> _Margin:
    if len(adjusted) == 2:
        otherwise = np.full(adjusted.shape[1], 1 - decision)
        return _Margin(decision, adjusted[1 - decision] - adjusted[decision], otherwise)
    others = adjusted.copy()
    others[decision] = np.inf
    return _Margin(decision, others.min(axis=0) - adjusted[decision], others.argmin(axis=0))


def _nearest(values: Array, most: int) -> Array:
    """The positions of the values nearest to zero."""
    return np.argpartition(np.abs(values), min(most, len(values) - 1))[:most]
