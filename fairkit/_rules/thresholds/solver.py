"""The cheapest thresholds on one ranking of the rows, under any limits on the rates."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fairkit._core.constraints import Constraint
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.scored import ScoredRows
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array
from fairkit._rules.curve import Curve, CurveBuilder, confusion_curve
from fairkit._rules.threshold_rule import ThresholdRule, score_limits
from fairkit._rules.thresholds.capacity_solver import Knapsack, cheapest_within_capacity
from fairkit._rules.thresholds.mixture_solver import Mixture, cheapest_mixtures
from fairkit._rules.thresholds.single_rate_solver import cheapest_states

# A tied block that moves a rate by less than this is not worth a draw.
_COARSE = 0.002
_PARITY = Constraint("demographic_parity")


class ThresholdSolver:
    """Sorts the rows once, then gives the cheapest thresholds under any limits on the rates."""

    def __init__(self, rows: ScoredRows, constraint: Constraint, capacity: float | None) -> None:
        self.rows, self.constraint, self.capacity = rows, constraint, capacity
        self.curves = CurveBuilder(rows, constraint).by_group()
        self._limits = score_limits(np.concatenate([c.scores[[0, -1]] for c in self.curves]))

    @cached_property
    def selected(self) -> list[Array]:
        """For each group's states, the share of all rows that they select."""
        curves = CurveBuilder(self.rows, _PARITY).by_group()
        shares = self.rows.groups.sizes(self.rows.shares())
        return [curve.low[0] * share for curve, share in zip(curves, shares, strict=True)]

    def has_ties(self, least: float = _COARSE) -> bool:
        """Whether the scores are tied, and some step moves a rate or the capacity by `least`."""
        if sum(len(curve.scores) for curve in self.curves) == len(self.rows.scores):
            return False
        if self.capacity is not None:
            least *= self.capacity
        return any(np.diff(curve.low[0]).max() > least for curve in self.curves)

    def in_window(
        self, window: tuple[float, float], allowances: Array | None = None
    ) -> ThresholdRule | None:
        """The cheapest rule whose rates, give or take the allowances, fit in one window."""
        if self.capacity is None:
            return self._rule(cheapest_states(self.curves, window, allowances))
        problem = self.curves, self.selected, self.capacity
        return self._rule(cheapest_within_capacity(*problem, window, allowances))

    def in_ranges(self, lows: Array, highs: Array) -> ThresholdRule | None:
        """The cheapest rule with each group's rate in its own range."""
        unlimited = [np.zeros(len(curve.cost)) for curve in self.curves]
        selected = unlimited if self.capacity is None else self.selected
        knapsack = Knapsack(self.curves, selected, self.capacity or 0, lows, highs)
        knapsack.solve()
        return self._rule(knapsack.states)

    def unconstrained(self) -> ThresholdRule:
        """The cheapest rule that the capacity allows."""
        if self.capacity is None:
            rule = self._rule([int(curve.cost.argmin()) for curve in self.curves])
        else:
            rule = self.in_ranges(*np.outer([-np.inf, np.inf], np.ones(len(self.curves))))
        if rule is None:  # only where a measure needs some rows to be selected
            text = " leaves no threshold at which the constraint is defined in every group."
            raise InputError(Parameter("capacity", self.capacity), text)
        return rule

    def constant(self) -> ThresholdRule:
        """The cheaper of selecting nobody and, if the capacity allows, everyone."""
        everyone = sum(curve.cost[-1] for curve in self.curves) < 0 and self.capacity in (None, 1)
        return ThresholdRule.single(
            [-np.inf if everyone else np.inf] * len(self.curves), self._limits
        )

    def mixed(self, tolerance: float, allowances: Array | None = None) -> ThresholdRule:
        """The cheapest mixture of thresholds."""
        room = None if self.capacity is None else (self.selected, self.capacity)
        return self._mixture(cheapest_mixtures(self.curves, tolerance, allowances, room))

    def _rule(self, states: list[int] | None) -> ThresholdRule | None:
        if states is None:
            return None
        return self._mixture([(np.array([state]), np.ones(1)) for state in states])

    def _mixture(self, mixtures: list[Mixture]) -> ThresholdRule:
        width = max(len(states) for states, _ in mixtures)
        thresholds, probabilities = np.zeros((2, len(mixtures), width))
        for group, (curve, (mixed, shares)) in enumerate(zip(self.curves, mixtures, strict=True)):
            found = [curve.threshold(state) for state in mixed]
            thresholds[group] = found + found[-1:] * (width - len(found))
            probabilities[group, : len(found)] = shares
        return ThresholdRule(thresholds, probabilities, self._limits)


class TieSplittingSolver(ThresholdSolver):
    """The same, but tied rows stand in the order of their draws, so a threshold can part them.

    Rates are those of the draws as they fall. Costs are the block's average, since a search on the
    real ones would take the luck of the draws for a saving.
    """

    def __init__(self, whole: ThresholdSolver, draws: Array) -> None:
        self._whole, rows = whole, whole.rows
        ranks = np.searchsorted(np.unique(rows.scores), rows.scores) + draws * (1 - 1e-6)
        super().__init__(replace(rows, scores=ranks), whole.constraint, whole.capacity)
        self._places = [self._place(curve) for curve in self.curves]
        self.curves = [
            replace(curve, cost=np.interp(place, np.arange(len(tied.cost)), tied.cost))
            for curve, tied, place in zip(self.curves, whole.curves, self._places, strict=True)
        ]

    @staticmethod
    def _place(split: Curve) -> Array:
        """Each state's place among the unsplit states: 2.25 is a quarter into the third block."""
        is_first = np.diff(np.floor(split.scores), prepend=-1) != 0
        blocks, edges = np.cumsum(is_first) - 1, np.append(np.flatnonzero(is_first), len(is_first))
        rates = split.low[0]
        rises, steps = np.diff(rates[edges])[blocks], np.diff(edges)[blocks]
        # A block that holds none of the rate's rows is parted by count.
        shares = (np.arange(1, len(rates)) - edges[blocks]) / steps
        np.divide(rates[1:] - rates[edges][blocks], rises, out=shares, where=rises > 0)
        return np.append(0, blocks + shares)

    def _rule(self, states: list[int] | None) -> ThresholdRule | None:
        if states is None:
            return None
        mixtures, cuts = [], np.full((len(states), 1), np.inf)
        for group, state in enumerate(states):
            ranks, place = self.curves[group].scores, self._places[group][state]
            blocks = np.floor(ranks)
            passed = len(np.unique(blocks[:state]))
            if 0 < state < len(ranks) and blocks[state] == blocks[state - 1]:
                share = place - (passed - 1)
                mixtures.append((np.array([passed - 1, passed]), np.array([1 - share, share])))
                cuts[group] = (ranks[state - 1 : state + 1].mean() - blocks[state]) / (1 - 1e-6)
            else:
                mixtures.append((np.array([passed]), np.ones(1)))
        rule = self._whole._mixture(mixtures)
        return replace(rule, cuts=cuts) if rule.is_random else rule


class NonlinearSolver(ThresholdSolver):
    """The same for a measure that can rise and fall, such as precision.

    Each group's states are put in the order of the measure, which is all that the searches need.
    Those at which it is undefined are left out.
    """

    def __init__(self, rows: ScoredRows, constraint: Constraint, capacity: float | None) -> None:
        super().__init__(rows, _PARITY, capacity)
        self.constraint, self._orders = constraint, []
        for group, members in enumerate(rows_by_group(rows.groups.codes, len(rows.groups))):
            part = rows.take(members)
            cells = confusion_curve(part.scores, part.actual, part.weights)[1]
            values, curve = constraint.nonlinear_values(cells), self.curves[group]
            order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
            if not len(order):
                text = f" is undefined at every threshold for group {rows.groups.names[group]!r}."
                raise InputError(Parameter("constraint", str(constraint)), text)
            self._orders.append(order)
            self.curves[group] = Curve(curve.scores, curve.cost[order], *[[values[order]]] * 2)
            self.selected[group] = self.selected[group][order]

    def has_ties(self, least: float = _COARSE) -> bool:
        """No draw splits ties here, since the measure is not linear in a block's share."""
        return False

    def fairest(self, tolerance: float) -> ThresholdRule:
        """The cheapest rule with the least gap, where none meets the tolerance."""
        widest = float(np.ptp(np.concatenate([curve.low[0] for curve in self.curves])))
        best = self.unconstrained()
        for _ in range(30):
            middle = (tolerance + widest) / 2
            if (rule := self.in_window(self.constraint.window(middle))) is None:
                tolerance = middle
            else:
                best, widest = rule, middle
        return best

    def _rule(self, states: list[int] | None) -> ThresholdRule | None:
        if states is None:
            return None
        return super()._rule([order[i] for order, i in zip(self._orders, states, strict=True)])
