"""What each threshold does to the rows' cost and rates: one sort, and running sums."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.constraints import FPR, SELECTION, TPR, Constraint
from fairkit._core.counts import FN, FP, TN, TP
from fairkit._core.scored import FEW_GROUPS, ScoredRows
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array


@dataclass(frozen=True)
class Curve:
    """What happens to some rows as their threshold falls through their distinct scores.

    In state j, the rows with the j highest distinct scores are positive; tied rows move
    together. `cost` is relative to state 0. `low` and `high` hold, for each measure of the
    constraint, its smallest and largest value over the rows' groups. Neither ever falls.
    """

    scores: Array
    cost: Array
    low: list[Array]
    high: list[Array]

    def threshold(self, state: int) -> float:
        """A t for which ``score > t`` gives this state: halfway between scores, or infinite."""
        if state == 0 or state == len(self.scores):
            return np.inf if state == 0 else -np.inf
        return halfway(self.scores[state], self.scores[state - 1])


def halfway(low: float, high: float) -> float:
    """A number in [low, high), as central as floats allow."""
    middle = low / 2 + high / 2
    return float(middle if low <= middle < high else low)


class CurveBuilder:
    """Builds curves for any subsets of the rows, with one sort each. All rates must be defined."""

    def __init__(self, rows: ScoredRows, constraint: Constraint) -> None:
        self.rows = rows
        self.constraint = constraint
        self._n_groups = len(rows.groups)

    def by_group(self) -> list[Curve]:
        """A curve for each group."""
        codes = self.rows.groups.codes
        if self._n_groups <= FEW_GROUPS:
            members = [np.flatnonzero(codes == group) for group in range(self._n_groups)]
        else:
            members = rows_by_group(codes, self._n_groups)
        return [self.curve(rows, 1) for rows in members]

    def curve(self, members: Array, n_groups: int) -> Curve:
        """The curve of `members`, which are all the rows of `n_groups`, under one threshold."""
        scores = self.rows.scores[members]
        if n_groups == 1 and self.rows.costs.by_group:
            return self._curve_of_labels(scores, members)
        order = np.argsort(scores)[::-1]
        cost = _running_sum(self.rows.extra_costs(members)[order])
        scores, members = scores[order], members[order]
        del order
        scores, states = _distinct(scores)
        low, high = [], []
        for measure in self.constraint.measures:
            if n_groups == 1:
                smallest = largest = self._measure(measure, members)[states]
            else:
                smallest, largest = (side[states] for side in self._envelope(measure, members))
            low.append(smallest)
            high.append(largest)
        return Curve(scores, cost[states], low, high)

    def _curve_of_labels(self, scores: Array, members: Array) -> Curve:
        """The curve of one group with one pair of costs: all follows from its labels' weights."""
        actual, weights = self.rows.actual[members], self.rows.weights
        order = np.argsort(scores)[::-1]
        scores, actual = scores[order], actual[order]
        weights = None if weights is None else weights[members][order]
        scores, states = _distinct(scores)
        if weights is None:
            counts = {SELECTION: np.arange(len(actual) + 1, dtype=np.int32)[states]}
            counts[TPR] = _running_sum(actual, np.int32)[states]
            counts[FPR] = counts[SELECTION] - counts[TPR]
        else:
            counts = {TPR: _running_sum(weights * actual)[states]}
            counts[FPR] = _running_sum(weights * ~actual)[states]
            counts[SELECTION] = counts[TPR] + counts[FPR]
        fp, fn = self.rows.row_costs(members[:1])
        # Fresh memory takes longer than the arithmetic, so the results are made in one block.
        cost, *values = np.empty((1 + len(self.constraint.measures), len(scores) + 1))
        np.multiply(counts[FPR], fp, out=cost)
        cost -= np.multiply(counts[TPR], fn, out=values[0])
        for measure, value in zip(self.constraint.measures, values, strict=True):
            (rate, share), *others = measure.items()
            np.divide(counts[rate], counts[rate][-1] / share, out=value)
            for rate, share in others:
                value += counts[rate] / (counts[rate][-1] / share)
        return Curve(scores, cost, values, values)

    def _measure(self, measure: dict[str, float], members: Array) -> Array:
        """A group's value of a measure as its rows turn positive, one at a time."""
        weights = None if self.rows.weights is None else self.rows.weights[members]
        parts = []
        for rate, share in measure.items():
            if rate == SELECTION:
                counted = weights
            else:
                flags = self.rows.actual[members] == (rate == TPR)
                counted = flags if weights is None else flags * weights
            sums = np.arange(len(members) + 1.0) if counted is None else _running_sum(counted)
            sums /= sums[-1] / share
            parts.append(sums)
        return parts[0] if len(parts) == 1 else parts[0] + parts[1]

    def _envelope(self, measure: dict[str, float], members: Array) -> tuple[Array, Array]:
        """The smallest and the largest value of a measure over several groups, row by row."""
        by_group = rows_by_group(self.rows.groups.codes[members], self._n_groups)
        before, after = np.ones(len(members) + 1), np.zeros(len(members) + 1)
        for steps in by_group:
            if len(steps):
                values = self._measure(measure, members[steps])
                before[steps], after[steps + 1] = values[:-1], values[1:]
        # Values only rise, so the largest is the largest so far, and the smallest is the
        # smallest that some group has yet to leave.
        return np.minimum.accumulate(before[::-1])[::-1], np.maximum.accumulate(after)


def confusion_curve(scores: Array, actual: Array, weights: Array | None) -> tuple[Array, Array]:
    """The distinct scores from the highest down, and the TN, FP, FN and TP of each state."""
    order = np.argsort(scores)[::-1]
    scores, states = _distinct(scores[order])
    weights = np.ones(len(order)) if weights is None else weights[order]
    cells = np.empty((len(scores) + 1, 4))
    cells[:, TP] = _running_sum(weights * actual[order])[states]
    cells[:, FP] = _running_sum(weights * ~actual[order])[states]
    cells[:, FN], cells[:, TN] = cells[-1, TP] - cells[:, TP], cells[-1, FP] - cells[:, FP]
    return scores, cells


def range_minima(values: Array, starts: Array, stops: Array) -> Array:
    """The minimum of each ``values[start:stop]``; infinite where that is empty.

    Two stretches of a power-of-two length cover any range. Only one length is held at a time.
    """
    lengths = stops - starts
    minima = np.full(len(starts), np.inf)
    levels = np.where(lengths > 0, np.frexp(lengths)[1] - 1, -1).astype(np.int8)
    for level in range(levels.max(initial=-1) + 1):
        if level:
            values = np.minimum(values[: -(1 << level - 1)], values[1 << level - 1 :])
        asked = np.flatnonzero(levels == level)
        minima[asked] = np.minimum(values[starts[asked]], values[stops[asked] - (1 << level)])
    return minima


def sparse_range_minima(values: Array, starts: Array, stops: Array) -> Array:
    """`range_minima` in one pass over the values, for far fewer ranges than values."""
    ends = np.concatenate([[0], starts, stops])
    cuts = np.unique(ends[ends < len(values)])
    return range_minima(np.minimum.reduceat(values, cuts), *np.searchsorted(cuts, [starts, stops]))


def value_range(curves: list[Curve], margins: Array) -> tuple[float, float]:
    """Where a window of the curves' first measure can start, given the groups' margins."""
    lowest = min(curve.low[0][0] for curve in curves)
    return lowest - margins.max(), max(curve.low[0][-1] for curve in curves)


def cost_rounding(curves: list[Any]) -> float:
    """How far apart two sums of costs can be, and still be equal but for rounding."""
    return 1e-12 * sum(max(curve.cost.max(), -curve.cost.min()) for curve in curves)


def _distinct(scores: Array) -> tuple[Array, Array | slice]:
    """Sorted scores without repeats, and the numbers of rows that make a state."""
    is_last = np.append(scores[:-1] != scores[1:], True)
    if is_last.all():
        return scores, slice(None)
    return scores[is_last], np.flatnonzero(np.append(True, is_last))


def _running_sum(values: Array, dtype: type = float) -> Array:
    sums: Array = np.empty(len(values) + 1, dtype)
    sums[0], sums[1:] = 0, values
    return np.cumsum(sums, out=sums)
