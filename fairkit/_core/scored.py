"""The rows on which a rule is chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairkit._core.checks import check_weights
from fairkit._core.cost_table import CostSpecification, CostTable
from fairkit._core.counts import FP, TP, ConfusionCounts, Outcomes
from fairkit._core.groups import Groups
from fairkit._core.typing import Array, ArrayLike, Features

# Up to this many groups, a mask for each is quicker than sorting or binning the rows.
FEW_GROUPS = 4


def no_draws(positions: Array) -> Array:
    """Stands in for the draws of rows that have no key."""
    raise RuntimeError("These rows have no draws.")


@dataclass(frozen=True)
class ScoredValues:
    """A regressor's predictions, with each row's target, group, weight and draw."""

    scores: Array
    targets: Array | None
    groups: Groups
    weights: Array
    #: Gives the keyed draws of the rows at some positions.
    draws: Callable[[Array], Array]


@dataclass(frozen=True)
class ScoredRows:
    """Scores, true labels, groups, weights and costs.

    With two labels, `scores` is that of the positive one and `actual` is boolean. With more,
    there is a column of scores for each, and `actual` holds their codes.
    """

    scores: Array
    actual: Array
    groups: Groups
    weights: Array | None
    costs: CostTable
    #: Gives the keyed draws of the rows at some positions.
    draws: Callable[[Array], Array] = no_draws
    #: A model's probability of each group, as rows by groups, for a rule that is not told them.
    group_scores: Array | None = None

    @classmethod
    def resolve(
        cls,
        X: Features,
        actual: Array,
        groups: Groups,
        weights: ArrayLike,
        costs: CostSpecification,
    ) -> "ScoredRows":
        """The rows of X before they are scored, from an estimator's input."""
        n = len(groups.codes)
        if len(actual) != n:
            raise ValueError(f"X has {n:,} rows but y has {len(actual):,}.")
        table = CostTable.resolve(costs, groups, X, n)
        return cls(np.broadcast_to(0.0, n), actual, groups, check_weights(weights, n), table)

    def __len__(self) -> int:
        return len(self.actual)

    def take(self, rows: Array) -> "ScoredRows":
        """Some of the rows."""
        draws = self.draws
        return ScoredRows(
            self.scores[rows],
            self.actual[rows],
            self.groups.take(rows),
            None if self.weights is None else self.weights[rows],
            self.costs.take(rows),
            lambda positions: draws(rows[positions]),
            None if self.group_scores is None else self.group_scores[rows],
        )

    def of_groups(self, kept: Array) -> "ScoredRows":
        """The rows of the groups in a mask, which are numbered anew."""
        if kept.all():
            return self
        rows = self.take(np.flatnonzero(kept[self.groups.codes]))
        names = [self.groups.names[group] for group in np.flatnonzero(kept)]
        groups = Groups((np.cumsum(kept) - 1)[rows.groups.codes], names, self.groups.columns)
        return replace(rows, groups=groups, costs=rows.costs.of_groups(kept))

    def regroup(self, groups: Groups) -> "ScoredRows":
        """The same rows, at the same costs of errors, in other groups."""
        (fp, fn), zero = self.row_costs(), np.zeros((1, 1))
        return replace(self, groups=groups, costs=CostTable([[zero, fn[None]], [fp[None], zero]]))

    def one_vs_rest(self, label: int) -> "ScoredRows":
        """The rows with one label as the positive, and all others as the negative."""
        if self.actual.dtype == bool:
            return self if label else replace(self, actual=~self.actual)
        scores = self.scores[:, label] if self.scores.ndim == 2 else self.scores
        return replace(self, scores=scores, actual=self.actual == label)

    def row_costs(self, rows: Any = slice(None)) -> tuple[Array, Array]:
        """The cost of a false positive and of a false negative on each of `rows`."""
        codes = self.groups.codes
        return self.costs.on_rows(1, 0, codes, rows), self.costs.on_rows(0, 1, codes, rows)

    def paid(self, decisions: Array) -> Array:
        """What each row's decision costs."""
        return self.costs.paid(decisions, self.actual, self.groups.codes)

    def mean_cost(self, decisions: Array) -> float:
        """What the decisions cost per row."""
        if self.weights is not None or not self.costs.by_group or self.costs.shape != (2, 2):
            return float(np.average(self.paid(decisions), weights=self.weights))
        counts = self.counts(decisions.astype(bool, copy=False))  # far quicker than row by row
        costs = (self.costs.cells[decision][label][:, 0] for label, decision in np.ndindex(2, 2))
        total = sum((n * cost).sum() for n, cost in zip(counts.T, costs, strict=True))
        return float(total) / len(self)

    def extra_costs(self, rows: Array) -> Array:
        """How much more each of `rows` costs if it is predicted positive rather than negative."""
        (fp, fn), actual = self.row_costs(rows), self.actual[rows]
        extra = fp * ~actual
        extra -= fn * actual
        if self.weights is not None:
            extra *= self.weights[rows]
        return extra

    def shares(self) -> Array:
        """Each row's share of the weight."""
        n = len(self.actual)
        return np.full(n, 1 / n) if self.weights is None else self.weights / self.weights.sum()

    def above(self, thresholds: Array) -> Array:
        """Whether each score is above its group's threshold."""
        return self.scores > thresholds[self.groups.codes]

    def confusion(self, predicted: Array, *, with_costs: bool = False) -> ConfusionCounts:
        """The confusion counts of binary decisions, and perhaps what their errors cost."""
        if with_costs and not self.costs.by_group:
            costs = self.row_costs()
            return Outcomes.of(self.actual, predicted, self.groups, self.weights, costs).confusion()
        counts = self.counts(predicted)
        weight = squared = counts.astype(float)
        if self.weights is not None:
            cells = Outcomes.of(self.actual, predicted, self.groups).cells
            weight, squared = (
                np.bincount(cells, values, counts.size).reshape(-1, 4)
                for values in (self.weights, self.weights**2)
            )
        summed = ConfusionCounts(self.groups.names, self.groups.columns, counts, weight, squared)
        if not with_costs:
            return summed
        return summed.with_costs(self.costs.cells[1][0][:, 0], self.costs.cells[0][1][:, 0])

    def counts(self, predicted: Array) -> Array:
        """The number of rows in each group's four cells, whatever their weights."""
        if len(self.groups) > FEW_GROUPS:
            return Outcomes.of(self.actual, predicted, self.groups).confusion().rows
        positive = np.array([np.count_nonzero(cell & predicted) for cell in self._cells])
        sizes = np.array([np.count_nonzero(cell) for cell in self._cells])
        return np.column_stack([sizes - positive, positive]).reshape(-1, 4)

    def count_by_group(self, mask: Array) -> Array:
        """How many of each group's rows are in a mask. It is quicker than `Groups.sizes`."""
        return self.one_vs_rest(1).counts(mask)[:, [FP, TP]].sum(axis=1)

    @cached_property
    def _cells(self) -> list[Array]:
        """A mask for each group's negative, and then its positive, labels."""
        members = (self.groups.codes == group for group in range(len(self.groups)))
        return [member & label for member in members for label in (~self.actual, self.actual)]
