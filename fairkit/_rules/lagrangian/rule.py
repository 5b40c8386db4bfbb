"""A rule that takes the decision with the least expected cost, plus offsets that make it fair.

A *cell* is a group and a true label, numbered ``group * n_labels + label``. The *joint*
probabilities are those of each cell, as cells by rows; they are sparse where the group is known.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from fairkit._core.groups import Groups
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.probability_calibration import GroupCalibration, LabelCalibration

Joint = Any
# No decision is drawn that is less likely than this, so only rows near a margin draw at all.
_LEAST_CHANCE = expit(-5.0)


@dataclass(frozen=True)
class LagrangianRule:
    """Without `groups` it reads each row's group. With them it reads only the scores for each."""

    labels: LabelCalibration
    groups: GroupCalibration | None
    #: What the Lagrange multipliers add to each decision's cost, as decisions by cells.
    offsets: Array
    #: Above zero, a draw picks among decisions whose costs lie about this close.
    temperature: float = 0.0

    uses_costs = True

    @property
    def is_random(self) -> bool:
        """Whether it draws."""
        return self.temperature > 0

    def joint(self, rows: ScoredRows) -> Joint:
        """The joint probabilities."""
        p = self.labels(rows)
        if self.groups is None:
            return joint_with_groups(p, rows.groups)
        assert rows.group_scores is not None
        return self.groups(rows.group_scores, p).reshape(-1, len(rows))

    def decide(self, rows: ScoredRows) -> Array:
        """Each row's decision."""
        return self.pick(self._adjusted_costs(rows), rows)

    def margins(self, rows: ScoredRows) -> Array:
        """How much less each decision costs than the best other one, as rows by decisions.

        Only the decision that is taken has a margin above zero. Of two, this is the second's.
        """
        costs = self._adjusted_costs(rows)
        taken = self.pick(costs, rows) == np.arange(len(costs))[:, None]
        least, next_least = np.partition(costs, 1, axis=0)[:2]
        sizes = np.abs(np.where(costs == least, next_least, least) - costs)
        margins = np.where(taken, 1, -1) * np.maximum(sizes, 1e-300)
        return margins[1] if len(costs) == 2 else margins.T

    def draws(self, rows: ScoredRows) -> Array:
        """The number that picks a row's decision; NaN where it does not matter."""
        draws = np.full(len(rows), np.nan)
        if self.is_random:
            drawn = np.flatnonzero(self._chances(self._adjusted_costs(rows)).max(axis=0) < 1)
            draws[drawn] = rows.draws(drawn) if len(drawn) else []
        return draws

    def pick(self, costs: Array, rows: ScoredRows) -> Array:
        """The decisions at these adjusted costs, which are decisions by rows."""
        decisions = costs.argmin(axis=0)
        if self.is_random:
            chances = self._chances(costs)
            if len(drawn := np.flatnonzero(chances.max(axis=0) < 1)):
                passed = np.cumsum(chances[:, drawn], axis=0)[:-1]
                decisions[drawn] = (rows.draws(drawn) >= passed).sum(axis=0)
        return decisions

    def _adjusted_costs(self, rows: ScoredRows) -> Array:
        joint = self.joint(rows)
        return expected_costs(rows, joint) + self.offsets @ joint

    def _chances(self, costs: Array) -> Array:
        chances = softmax(-costs / self.temperature, axis=0)
        chances = np.maximum(chances - min(_LEAST_CHANCE, 0.5 / len(costs)), 0)
        return chances / chances.sum(axis=0)


def joint_with_groups(p: Array, groups: Groups) -> Joint:
    """The joint probabilities of rows whose groups are known, from those of their labels."""
    n_labels, n_rows = p.shape
    cells = groups.codes[:, None] * n_labels + np.arange(n_labels)
    parts = p.T.ravel(), cells.ravel(), n_labels * np.arange(n_rows + 1)
    return sparse.csc_array(parts, shape=(len(groups) * n_labels, n_rows))


def expected_costs(rows: ScoredRows, joint: Joint) -> Array:
    """What each decision is expected to cost, as decisions by rows."""
    (n_decisions, n_labels), n_groups = rows.costs.shape, len(rows.groups)
    by_cell = np.zeros((n_decisions, n_groups, n_labels))
    costs = np.zeros((n_decisions, len(rows)))
    for decision, label in np.ndindex(n_decisions, n_labels):
        cell = rows.costs.cells[decision][label]
        if cell.shape[1] == 1:
            by_cell[decision, :, label] = cell[:, 0]
        else:
            costs[decision] += cell[0] * ((np.arange(joint.shape[0]) % n_labels == label) @ joint)
    costs += by_cell.reshape(n_decisions, -1) @ joint
    return costs
