"""Ranking rows by what selecting them is expected to save, where each has costs of its own."""

from dataclasses import dataclass, replace

import numpy as np

from fairkit._core.constraints import FPR, SELECTION, TPR, Constraint
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.criterion import Criterion
from fairkit._rules.lagrangian.limits import RateLimits
from fairkit._rules.lagrangian.rule import expected_costs, joint_with_groups
from fairkit._rules.lagrangian.smoothed_dual import SmoothedDual
from fairkit._rules.probability_calibration import Calibration, Correction

_MOST_GROUPS_WITH_OFFSETS = 50


@dataclass(frozen=True)
class ExpectedSavings:
    """A row's expected saving per unit of the rate that it uses up.

    Where two limits apply at once, no one ratio ranks the rows. `offsets` then holds what their
    Lagrange multipliers add to selecting a negative and a positive row of each group (groups by
    labels), and the ranking is by the saving that is left.
    """

    calibration: Calibration
    correction: Correction | None
    rate: str
    offsets: Array | None = None

    @classmethod
    def fit(
        cls,
        rows: ScoredRows,
        calibration: Calibration,
        constraint: Constraint,
        tolerance: float,
        capacity: float | None,
    ) -> "ExpectedSavings":
        """The ranking on which thresholds are cheapest, if the probabilities are right."""
        rates = constraint.rates
        correction = Correction.fit(rows, calibration(rows.scores, rows.groups.codes))
        ranking = cls(calibration, correction, rates[0] if len(rates) == 1 else SELECTION)
        has_two_limits = len(rates) > 1 or (capacity is not None and SELECTION not in rates)
        if not has_two_limits or len(rows.groups) > _MOST_GROUPS_WITH_OFFSETS:
            return ranking
        p = ranking._probabilities(rows)
        joint = joint_with_groups(np.array([1 - p, p]), rows.groups)
        criterion, capacities = Criterion.of(constraint, rows.groups), np.array([1, capacity or 1])
        limits = RateLimits(rows, criterion, tolerance, capacities)
        dual = SmoothedDual(expected_costs(rows, joint), joint, rows.shares(), limits)
        return replace(ranking, rate=SELECTION, offsets=dual.solve()[1].reshape(-1, 2))

    def for_all_groups(self, held: Array) -> "ExpectedSavings":
        """A ranking that was fitted on the `held` groups, with their mean for each other group."""

        def padded(by_held_group: Array | None) -> Array | None:
            if by_held_group is None:
                return None
            by_group = np.repeat(by_held_group.mean(axis=0, keepdims=True), len(held), axis=0)
            by_group[held] = by_held_group
            return by_group

        calibration = replace(self.calibration, offsets=padded(self.calibration.offsets))
        return replace(self, calibration=calibration, offsets=padded(self.offsets))

    def __call__(self, rows: ScoredRows) -> Array:
        """Each row's rank, in the currency of the costs."""
        rows = replace(rows, costs=rows.costs.as_errors(rows.groups.codes))
        codes, (fp, fn) = rows.groups.codes, rows.row_costs()
        p = self._probabilities(rows)
        if self.offsets is not None:
            fp, fn = fp + self.offsets[codes, 0], fn - self.offsets[codes, 1]
        savings = fn + fp
        savings *= p
        savings -= fp
        if self.rate != SELECTION:
            savings /= {TPR: p, FPR: 1 - p}[self.rate]
        return savings

    def _probabilities(self, rows: ScoredRows) -> Array:
        p = self.calibration(rows.scores, rows.groups.codes)
        return p if self.correction is None else self.correction(rows, p)
