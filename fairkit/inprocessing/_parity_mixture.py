"""The mixture of given models that has the least error within a parity bound."""

from typing import Any

import numpy as np
from scipy.optimize import linprog

from fairkit._core.constraints import ROUNDING
from fairkit._core.distributions import distribution_gap
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Estimator
from fairkit.inprocessing._parity_learners import Learner

# A mixture is checked at this many of its quantiles, which finds its gap to within 0.002.
# No round share of the rows equals a level, where rounding would pick the quantile.
_FINE_LEVELS = (np.arange(500) + np.pi / 6) / 500
# How far the gap may pass the tolerance between two thresholds.
_SLACK = 0.005
_REFINEMENTS = 8
_CUTS_PER_REFINEMENT = 40
_MOST_OFFSETS, _ASSIGNED_ROWS = 50, 500_000
_LEAST_AIM = 0.7
_CONSTRAINTS_AT_ONCE = 256
# Training predictions are kept up to this many numbers (16 MB), and made again beyond that.
_KEPT_PREDICTIONS = 2_000_000


class Sample:
    """The training rows' targets, groups and weights, and a mask of the groups that are bounded."""

    def __init__(
        self, y: np.ndarray, codes: np.ndarray, bounded: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self.y, self.codes, self.bounded, self.n_groups = y, codes, bounded, len(bounded)
        self.weights = np.ones(len(y)) if weights is None else weights
        self.rows = rows_by_group(codes, self.n_groups)
        self.shares = np.bincount(codes, self.weights) / self.weights.sum()

    def error(self, values: np.ndarray) -> float:
        """The mean squared error of predictions."""
        return float(self.weights @ (values - self.y) ** 2 / self.weights.sum())

    def gap(self, values: np.ndarray) -> float:
        """The exact gap of the bounded groups."""
        return distribution_gap(
            values, self.codes, self.n_groups, self.weights, counted=self.bounded
        )

    def violations(self, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """P(f ≥ z | group) − P(f ≥ z), with a row per group and a column per sorted threshold."""
        n_cells = len(thresholds) + 1
        cells = self.codes * n_cells + np.searchsorted(thresholds, values, side="right")
        mass = np.bincount(cells, self.weights, minlength=self.n_groups * n_cells)
        below = mass.reshape(self.n_groups, n_cells).cumsum(axis=1)
        overall = below.sum(axis=0)
        return (overall[:-1] / overall[-1] - below[:, :-1] / below[:, -1:]) * self.bounded[:, None]


class Candidates:
    """The models found so far, each as its error and its violations. The first is constant."""

    def __init__(
        self, learner: Learner, sample: Sample, thresholds: np.ndarray, tolerance: float
    ) -> None:
        self._learner, self._sample = learner, sample
        self._thresholds, self._tolerance = thresholds, tolerance
        self.models: list[Any] = []
        self.errors: list[float] = []
        self._violations: list[np.ndarray] = []
        self._predictions: list[np.ndarray] = []
        self._bounds = np.full(sample.n_groups * len(thresholds), tolerance)
        self._enforced = np.arange(min(len(self._bounds), _CONSTRAINTS_AT_ONCE))
        constant = learner.constant()
        self.add(constant, learner.predict(constant))

    def add(self, model: Estimator, values: np.ndarray) -> np.ndarray:
        """Record a model with its training predictions, and return its violations."""
        violations = self._sample.violations(values, self._thresholds)
        self.models.append(model)
        self.errors.append(self._sample.error(values))
        self._violations.append(violations.ravel())
        if len(self.models) * len(values) <= _KEPT_PREDICTIONS:
            self._predictions.append(values)
        return violations

    def best_mixture(self) -> np.ndarray:
        """Each model's weight. The constant model makes sure that there is a solution.

        Few constraints bind, so with many groups only those found broken enter the programme.
        """
        violations = np.array(self._violations).T
        relative_errors = np.array(self.errors) / self.errors[0]
        while True:
            weights = _solve(
                relative_errors, violations[self._enforced], self._bounds[self._enforced]
            )
            excess = np.abs(violations @ weights) - self._bounds
            excess[self._enforced] = 0
            broken = np.argsort(-excess, kind="stable")[:_CONSTRAINTS_AT_ONCE]
            broken = broken[excess[broken] > 1e-9]
            if not len(broken):
                return weights
            self._enforced = np.union1d(self._enforced, broken)

    def final_mixture(self) -> tuple[np.ndarray, float]:
        """The best mixture that is also fair between the thresholds, and its gap.

        The gap can hide between two thresholds, above all where predictions are tied. Such
        places get a constraint of their own.
        """
        limit = self._tolerance + _SLACK
        for refinement in range(_REFINEMENTS + 1):
            weights = self.best_mixture()
            cuts, gaps = self._gap_curve(weights)
            gap = float(gaps.max())
            if gap <= limit:
                return weights, gap
            if refinement < _REFINEMENTS:
                self._constrain(_peaks(cuts, gaps, limit), limit - _SLACK / 2)
        # A share for the constant model scales every violation down alike.
        weights *= limit / gap
        weights[0] += 1 - limit / gap
        return weights, limit

    def drawn_mixture(self, draws: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The best mixture that is fair as the rows' draws really fall, its gap, and their offset.

        Adding an offset to all draws assigns the rows anew. If no offset is fair, the mixture is
        made a little fairer than was asked.
        """
        tried: list[tuple] = []
        aim, sample, step = self._tolerance, self._sample, 0.0
        while True:
            weights, gap = self.final_mixture()
            used = np.flatnonzero(weights)
            values = np.array([self._predict(i) for i in used])
            for offset in (
                np.arange(np.clip(_ASSIGNED_ROWS // len(draws), 2, _MOST_OFFSETS)) * 0.618 % 1
            ):
                assigned = values[
                    assign_models(weights[used], draws, offset), np.arange(len(draws))
                ]
                realized = sample.gap(assigned)
                tried.append((round(realized, 9), len(tried), weights, gap, offset))
                if realized <= aim:
                    return weights, gap, offset
            # Steps at least double, so that few reach the strictest aim.
            step = max(min(tried)[0] - aim + 0.001, 2 * step)
            step = min(step, self._tolerance - _LEAST_AIM * aim)
            # Where chance alone makes larger gaps, chasing it would cost much and buy nothing.
            if step <= ROUNDING or aim < 1 / np.sqrt(len(np.unique(draws[sample.weights > 0]))):
                return min(tried)[2:]
            self._tolerance -= step
            self._bounds = np.maximum(self._bounds - step, 0)

    def _gap_curve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fine cut-offs, and the mixture's gap at each."""
        used = np.flatnonzero(weights)
        pooled = [quantiles(self._predict(i), self._sample.weights, _FINE_LEVELS) for i in used]
        points = quantiles(
            np.concatenate(pooled), np.repeat(weights[used], len(_FINE_LEVELS)), _FINE_LEVELS
        )
        # A cut on each side of a point sees the jump that tied predictions make there.
        margin = 1e-11 * np.abs(points).max() + np.finfo(float).tiny
        cuts = np.sort([points - margin, points + margin], axis=None)
        mixed = sum(weights[i] * self._sample.violations(self._predict(i), cuts) for i in used)
        return cuts, np.abs(mixed).max(axis=0).round(9)

    def _constrain(self, cuts: np.ndarray, bound: float) -> None:
        for i, known in enumerate(self._violations):
            more = self._sample.violations(self._predict(i), cuts)
            self._violations[i] = np.append(known, more)
        self._bounds = np.append(self._bounds, np.full(more.size, bound))

    def _predict(self, position: Any) -> np.ndarray:
        if position < len(self._predictions):
            return self._predictions[position]
        return self._learner.predict(self.models[position])


def assign_models(weights: np.ndarray, draws: np.ndarray, offset: float) -> np.ndarray:
    """The model that each row's draw picks."""
    return np.searchsorted(np.cumsum(weights)[:-1], (draws + offset) % 1, "right")


def quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Quantiles in which a weight of 2 counts exactly as two rows."""
    return np.quantile(values, levels, weights=weights, method="inverted_cdf")


def _peaks(cuts: np.ndarray, gaps: np.ndarray, limit: float) -> np.ndarray:
    """The worst cut-off in each of several stretches, where it is over the limit."""
    stretches = np.array_split(np.arange(len(cuts)), _CUTS_PER_REFINEMENT)
    worst = np.array([stretch[gaps[stretch].argmax()] for stretch in stretches])
    return cuts[worst[gaps[worst] > limit]]


def _solve(errors: np.ndarray, violations: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    # Rounding keeps the last digits of a sum from choosing between equally good mixtures.
    errors, violations = errors.round(10), violations.round(10)
    result = linprog(
        errors,
        A_ub=np.vstack([violations, -violations]),
        b_ub=np.tile(bounds, 2),
        A_eq=np.ones((1, len(errors))),
        b_eq=[1],
        options={"presolve": False},  # it only slows down a small dense programme
    )
    if not result.success:
        raise RuntimeError(f"The linear programme for the mixture failed: {result.message}")
    weights = np.where(result.x > 1e-9, result.x, 0)
    return weights / weights.sum()
