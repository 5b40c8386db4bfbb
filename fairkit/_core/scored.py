"""The rows on which a rule is chosen."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from fairkit._core.checks import check_weights
from fairkit._core.costs import resolve_cost
from fairkit._core.counts import ConfusionCounts, Outcomes
from fairkit._core.groups import Groups

# Up to this many groups, a mask for each is quicker than sorting or binning the rows.
FEW_GROUPS = 4


@dataclass(frozen=True)
class ErrorCosts:
    """The cost of a false positive and of a false negative, for each group or for each row."""

    fp: np.ndarray
    fn: np.ndarray
    #: Whether each of the two is by row.
    by_row: tuple[bool, bool]

    @classmethod
    def resolve(cls, fp_cost: Any, fn_cost: Any, groups: Groups, X: Any) -> "ErrorCosts":
        """From an estimator's parameters."""
        by_row = not isinstance(fp_cost, Mapping | Real), not isinstance(fn_cost, Mapping | Real)
        one_each = replace(groups, codes=np.arange(len(groups)))
        fp, fn = (
            resolve_cost(name, cost, len(own.codes), own, X)
            for name, cost, own in (
                ("fp_cost", fp_cost, groups if by_row[0] else one_each),
                ("fn_cost", fn_cost, groups if by_row[1] else one_each),
            )
        )
        return cls(fp, fn, by_row)

    @property
    def by_group(self) -> bool:
        """Whether both are by group."""
        return not any(self.by_row)

    def take(self, rows: Any) -> "ErrorCosts":
        """The costs of some rows."""
        fp, fn = (costs[rows] if by_row else costs for costs, by_row in self._both())
        return ErrorCosts(fp, fn, self.by_row)

    def of_rows(self, rows: Any, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both costs on each of `rows`, given the groups of all."""
        fp, fn = (costs[rows if by_row else codes[rows]] for costs, by_row in self._both())
        return fp, fn

    def groups_by_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Both costs, shaped to broadcast over a table of groups by rows."""
        fp, fn = (costs[None] if by_row else costs[:, None] for costs, by_row in self._both())
        return fp, fn

    def _both(self) -> Iterator[tuple[np.ndarray, bool]]:
        return zip((self.fp, self.fn), self.by_row, strict=True)


@dataclass(frozen=True)
class ScoredValues:
    """A regressor's predictions, with each row's target, group, weight and draw."""

    scores: np.ndarray
    targets: np.ndarray | None
    groups: Groups
    weights: np.ndarray
    draws: np.ndarray


@dataclass(frozen=True)
class ScoredRows:
    """Scores, true labels, groups, weights and the cost of each kind of error."""

    scores: np.ndarray
    actual: np.ndarray
    groups: Groups
    weights: np.ndarray | None
    costs: ErrorCosts
    #: Gives the keyed draws of the rows at some positions.
    draws: Any = None
    #: A model's probability of each group, as rows by groups, for a rule that is not told them.
    group_scores: Any = None

    @classmethod
    def resolve(
        cls, X: Any, actual: np.ndarray, groups: Groups, weights: Any, fp_cost: Any, fn_cost: Any
    ) -> "ScoredRows":
        """The rows of X before they are scored, from an estimator's input."""
        n = len(groups.codes)
        if len(actual) != n:
            raise ValueError(f"X has {n:,} rows but y has {len(actual):,}.")
        costs = ErrorCosts.resolve(fp_cost, fn_cost, groups, X)
        return cls(np.broadcast_to(0.0, n), actual, groups, check_weights(weights, n), costs)

    def take(self, rows: np.ndarray) -> "ScoredRows":
        """Some of the rows."""
        draws = self.draws
        return ScoredRows(
            self.scores[rows],
            self.actual[rows],
            self.groups.take(rows),
            None if self.weights is None else self.weights[rows],
            self.costs.take(rows),
            draws and (lambda positions: draws(rows[positions])),
            None if self.group_scores is None else self.group_scores[rows],
        )

    def regroup(self, groups: Groups) -> "ScoredRows":
        """The same rows, at the same costs, in other groups."""
        return replace(self, groups=groups, costs=ErrorCosts(*self.row_costs(), (True, True)))

    def row_costs(self, rows: Any = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """The cost of a false positive and of a false negative on each of `rows`."""
        return self.costs.of_rows(rows, self.groups.codes)

    def extra_costs(self, rows: np.ndarray) -> np.ndarray:
        """How much more each of `rows` costs if it is predicted positive rather than negative."""
        (fp, fn), actual = self.row_costs(rows), self.actual[rows]
        extra = fp * ~actual
        extra -= fn * actual
        if self.weights is not None:
            extra *= self.weights[rows]
        return extra

    def shares(self) -> np.ndarray:
        """Each row's share of the weight."""
        n = len(self.actual)
        return np.full(n, 1 / n) if self.weights is None else self.weights / self.weights.sum()

    def above(self, thresholds: np.ndarray) -> np.ndarray:
        """Whether each score is above its group's threshold."""
        return self.scores > thresholds[self.groups.codes]

    def tally(self, predicted: np.ndarray, *, with_costs: bool = False) -> ConfusionCounts:
        """Sum the outcomes of these decisions."""
        if with_costs and not self.costs.by_group:
            costs = self.row_costs()
            return Outcomes.of(self.actual, predicted, self.groups, self.weights, costs).tally()
        counts = self.counts(predicted)
        weight = squared = counts.astype(float)
        if self.weights is not None:
            cells = Outcomes.of(self.actual, predicted, self.groups).cells
            weight, squared = (
                np.bincount(cells, values, counts.size).reshape(-1, 4)
                for values in (self.weights, self.weights**2)
            )
        summed = ConfusionCounts(self.groups.names, self.groups.columns, counts, weight, squared)
        return summed.priced(self.costs.fp, self.costs.fn) if with_costs else summed

    def counts(self, predicted: np.ndarray) -> np.ndarray:
        """The number of rows in each group's four cells, whatever their weights."""
        if len(self.groups) > FEW_GROUPS:
            return Outcomes.of(self.actual, predicted, self.groups).tally().rows
        positive = np.array([np.count_nonzero(cell & predicted) for cell in self._cells])
        sizes = np.array([np.count_nonzero(cell) for cell in self._cells])
        return np.column_stack([sizes - positive, positive]).reshape(-1, 4)

    @cached_property
    def _cells(self) -> list[np.ndarray]:
        """A mask for each group's negative, and then its positive, labels."""
        members = (self.groups.codes == group for group in range(len(self.groups)))
        return [own & label for own in members for label in (~self.actual, self.actual)]
