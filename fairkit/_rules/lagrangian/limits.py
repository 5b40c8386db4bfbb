"""The rates that a criterion and the capacities limit, as linear functions of the decisions."""

from copy import copy

import numpy as np

from fairkit._core.constraints import FPR, ROUNDING, SELECTION, TPR
from fairkit._core.exceptions import InputError
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.criterion import Criterion
from fairkit._rules.guarantee import GapConfidenceBound

MAX_RATES = 500


class RateLimits:
    """Rates are listed by comparison, measure and group. Last come the capped decisions' shares.

    The rates of one comparison and measure must lie in a window, [start, slope · start + offset].
    """

    def __init__(
        self,
        rows: ScoredRows,
        criterion: Criterion,
        tolerance: float,
        capacities: Array,
        confidence: float | None = None,
    ) -> None:
        self.n_decisions, n_labels = len(capacities), rows.costs.shape[1]
        self._comparisons, self._weights = criterion.comparisons, rows.shares()
        self._shape = len(rows.groups), n_labels
        self._cells = rows.groups.codes * n_labels + rows.actual
        windows = [each for each in self._comparisons for _ in each.constraint.measures]
        sizes, capped = [len(each.names) for each in windows], np.flatnonzero(capacities < 1)
        if sum(sizes) > MAX_RATES:
            raise InputError(
                f"These groups, decisions and labels make {sum(sizes):,} rates to bound, and the "
                f"limit is {MAX_RATES}. Merge some, or set intersect=False."
            )
        #: The window of each rate but the capacities', and where each window's rates begin.
        self.windows = np.repeat(np.arange(len(sizes)), sizes).astype(np.intp)
        self._firsts = np.cumsum([0, *sizes])[:-1]
        window: tuple[float, float] = windows[0].constraint.window(tolerance) if windows else (1, 1)
        self.slope, self.offset = window
        self.capacities = capacities[capped] + ROUNDING
        #: The decision that each rate counts.
        self.decisions = np.array([*(windows[w].decision for w in self.windows), *capped], np.intp)
        #: How far each true rate may lie from the measured one.
        self.margins = np.zeros(len(self.decisions))
        if confidence is not None and windows:
            each = 1 - (1 - confidence) / len(self._comparisons)
            bounds = [
                GapConfidenceBound(one.counts(rows, rows.actual), one.constraint, tolerance, each)
                for one in self._comparisons
            ]
            margins = [bound.for_multipliers() for bound in bounds]
            self.margins[: len(self.windows)] = np.concatenate(margins, axis=None)
        self._measured = self.effects(np.bincount(self._cells, self._weights, np.prod(self._shape)))

    def effects(self, cell_shares: Array) -> Array:
        """What a share of the rows in each cell adds to each rate, as rates by cells."""
        effects = []
        for comparison in self._comparisons:
            members = comparison.positions == np.arange(len(comparison.names))[:, None]
            is_positive = np.arange(self._shape[1]) == comparison.label
            labels = {SELECTION: np.ones_like(is_positive), TPR: is_positive, FPR: ~is_positive}
            for measure in comparison.constraint.measures:
                effect = np.zeros((len(members), len(cell_shares)))
                for rate, share in measure.items():
                    counted = (members[:, :, None] & labels[rate]).reshape(effect.shape)
                    effect += share * counted / np.maximum(counted @ cell_shares, 1e-12)[:, None]
                effects.append(effect)
        return np.vstack([*effects, np.ones((len(self.capacities), len(cell_shares)))])

    def inequalities(self) -> tuple[Array, Array, Array]:
        """`signs`, `starts` and `bounds`, such that signs · rates − starts · s ≤ bounds.

        Here s holds the windows' starts. Each rate has an upper limit, and then a lower one.
        """
        n_rates, n_bounded = len(self.decisions), len(self.windows)
        members = np.eye(len(self._firsts))[self.windows]
        signs = np.vstack([np.eye(n_rates), -np.eye(n_bounded, n_rates)])
        no_window = np.zeros((len(self.capacities), len(self._firsts)))
        starts = np.vstack([self.slope * members, no_window, -members])
        tops = np.append(np.full(n_bounded, self.offset), self.capacities)
        return signs, starts, np.append(tops, np.zeros(n_bounded))

    def rates(self, decisions: Array) -> Array:
        """The rates, as measured on the rows' true groups and labels."""
        n_cells = self._measured.shape[1]
        mass = np.bincount(
            decisions * n_cells + self._cells, self._weights, self.n_decisions * n_cells
        )
        return (self._measured * mass.reshape(-1, n_cells)[self.decisions]).sum(axis=1)

    def widened(self, n_errors: float, rates: Array) -> "RateLimits":
        """The limits, if each rate may be off by so many standard errors at about these rates."""
        bounded, wider = rates[: len(self.windows)], copy(self)
        means = (np.bincount(self.windows, bounded) / np.bincount(self.windows))[self.windows]
        squares = np.bincount(self._cells, self._weights**2, self._measured.shape[1])
        variances = means * (1 - means) * (self._measured[: len(bounded)] ** 2 @ squares)
        errors = np.sqrt(variances.clip(0))
        wider.margins = np.append(-n_errors * errors, np.zeros(len(self.capacities)))
        return wider

    def changes(self, rows: Array, decision: int, otherwise: Array) -> Array:
        """What giving each of `rows` one decision, and not another, adds to the measured rates."""
        counted = self.decisions[:, None]
        signs = (counted == decision).astype(float) - (counted == otherwise)
        return self._measured[:, self._cells[rows]] * self._weights[rows] * signs

    def excess(self, rates: Array) -> float:
        """How far the worst limit is passed; at most zero if all are met."""
        highs = self._by_window(np.maximum, rates + self.margins)
        lows = self._by_window(np.minimum, rates - self.margins)
        over = highs - self.slope * lows - self.offset, rates[len(self.windows) :] - self.capacities
        return float(np.concatenate(over).max(initial=-np.inf))

    def violation(self, rates: Array) -> Array:
        """For each column of rates, a sum of all that passes the limits. It leaves no margins."""
        bounded, shares = np.split(rates, [len(self.windows)])
        highs = self._by_window(np.maximum, rates)[self.windows]
        lows = self._by_window(np.minimum, rates)[self.windows]
        over = (bounded - self.slope * lows - self.offset).clip(0)
        over += (highs - self.slope * bounded - self.offset).clip(0)
        full = (shares - self.capacities[:, None]).clip(0)
        return over.sum(axis=0) / max(len(bounded), 1) + full.sum(axis=0)

    def _by_window(self, extreme: np.ufunc, rates: Array) -> Array:
        bounded = rates[: len(self.windows)]
        return extreme.reduceat(bounded, self._firsts) if len(bounded) else bounded


class TargetRates(RateLimits):
    """The same rates, each of which is to equal a target."""

    def __init__(
        self, rows: ScoredRows, criterion: Criterion, n_decisions: int, targets: Array
    ) -> None:
        super().__init__(rows, criterion, 0.0, np.ones(n_decisions))
        self._targets = targets

    def inequalities(self) -> tuple[Array, Array, Array]:
        """As before, with no windows to place."""
        signs, starts, _ = super().inequalities()
        return signs, 0 * starts, np.append(self._targets, -self._targets)
