"""Regression under demographic parity, reduced to a sequence of plain regressions.

After Agarwal, Dudík and Wu (2019), "Fair Regression: Quantitative Definitions and
Reduction-based Algorithms". Lagrange multipliers penalise each group's share above each
threshold; the regressor responds to the penalties; a linear programme mixes its responses.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import isotonic_regression

from fairkit._core.parallel import progress
from fairkit.inprocessing._parity_learners import Learner
from fairkit.inprocessing._parity_mixture import Candidates, Sample, quantiles

_LEARNING_RATE = 4.0
# The multipliers' first size, as a share of the local width of the predictions' distribution.
_START = 0.04
_LOG_LIMITS = (-4.0, 8.0)
# Responses aim at these shares of the tolerance. The early ones end up well inside it, as a
# mixture needs; the later ones use up the room that is left.
_EARLY_AIM, _LATE_AIM = 0.5, 0.95
# The later ones still leave this much for the gap between thresholds. Without it, a tight
# tolerance can be met there only by mixing in the constant model.
_MARGIN = 0.005
# How strongly a response is held to the one before, which keeps the rounds from oscillating.
_DAMPING = 3.0
_ROUNDS_PER_CHECK = 20


@dataclass(frozen=True)
class Mixture:
    """Models, the chance of each, and how the search for them ended."""

    models: list[Any]
    weights: np.ndarray
    gap: float
    n_iter: int
    converged: bool
    #: Each model's predictions for the training rows, by which the mixture was chosen.
    values: list[np.ndarray]
    offset: float = 0.0


def fair_mixture(
    learner: Learner,
    sample: Sample,
    *,
    tolerance: float,
    n_thresholds: int,
    max_iter: int,
    tol: float,
    verbose: bool,
    draws: np.ndarray | None,
) -> Mixture:
    """Find a mixture of the learner's models with little error and a gap within `tolerance`.

    With `draws`, the gap is the one that they give.
    """
    values = learner.predict(learner.plain)
    thresholds = _place_thresholds(values, sample, n_thresholds)
    candidates = Candidates(learner, sample, thresholds, tolerance)
    violations = candidates.add(learner.plain, values)
    enough = tol * abs(candidates.errors[0] - candidates.errors[1])

    n_iter, converged, last_error = 1, False, np.inf
    rounds = _exponentiated_gradient(
        learner, sample, candidates, thresholds, values, violations, tolerance
    )
    while n_iter < max_iter and not converged:
        fits = range(n_iter, min((n_iter // _ROUNDS_PER_CHECK + 1) * _ROUNDS_PER_CHECK, max_iter))
        so_far = f", error so far {last_error:.4g}" if last_error < np.inf else ""
        description = f"Fits {fits.start + 1} to {fits.stop} of at most {max_iter}{so_far}"
        for _ in progress(fits, total=len(fits), description=description, verbose=verbose):
            next(rounds)
        n_iter = fits.stop
        if n_iter % _ROUNDS_PER_CHECK == 0:
            error = candidates.best_mixture() @ candidates.errors
            converged, last_error = bool(last_error - error <= enough), error

    weights, gap, offset = (
        (*candidates.final_mixture(), 0.0) if draws is None else candidates.drawn_mixture(draws)
    )
    used = [candidates.models[i] for i in np.flatnonzero(weights)]
    models, fitted = [learner.finish(m) for m in used], [learner.predict(m) for m in used]
    return Mixture(models, weights[weights > 0], gap, n_iter, converged, fitted, offset)


def best_response(values: np.ndarray, thresholds: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Move each value to where its squared distance plus the penalties that it passes is least.

    Passing threshold k costs ``2 * penalties[k]`` times the grid's spacing there, so it pays for
    values above ``thresholds[k] + penalties[k]``. Pooling break-even points that are out of
    order gives the lower envelope of all cells' costs, without a table of rows by cells.
    Values keep their order within a cell, so zero penalties move nothing.
    """
    break_even = isotonic_regression(thresholds + penalties, weights=np.gradient(thresholds)).x
    return values + np.interp(values, break_even, thresholds - break_even)


def _exponentiated_gradient(
    learner: Learner,
    sample: Sample,
    candidates: Candidates,
    thresholds: np.ndarray,
    values: np.ndarray,
    violations: np.ndarray,
    tolerance: float,
) -> Iterator[None]:
    """Add one candidate per step: exponentiated gradient, then the best response to it."""
    spacing = uniform_filter1d(np.gradient(thresholds), size=5, mode="nearest")
    start = _START * len(thresholds) * spacing
    log_multipliers = np.zeros((2, *violations.shape))  # for too many above z, and for too few
    target = sample.y
    while True:
        aim = _EARLY_AIM * tolerance
        if len(candidates.models) > _ROUNDS_PER_CHECK:
            aim = max(aim, _LATE_AIM * tolerance - _MARGIN)
        log_multipliers += _LEARNING_RATE * (np.array([violations, -violations]) - aim)
        np.clip(log_multipliers, *_LOG_LIMITS, out=log_multipliers)
        multipliers = start * (np.exp(log_multipliers[0]) - np.exp(log_multipliers[1]))
        # A row counts towards its own group's share and, against it, towards the overall share.
        penalties = (multipliers - sample.shares @ multipliers) / (1 + _DAMPING)

        # A penalty applies where a row's prediction lands, not where its target lies. So the part
        # of the last target that the learner did not fit is set aside, and added back afterwards.
        unfitted = target - values
        wanted = (sample.y - unfitted + _DAMPING * values) / (1 + _DAMPING)
        for rows, group_penalties in zip(sample.rows, penalties, strict=True):
            wanted[rows] = best_response(wanted[rows], thresholds, group_penalties)
        target = wanted + unfitted

        model = learner.fit(target)
        values = learner.predict(model)
        violations = candidates.add(model, values)
        yield


def _place_thresholds(values: np.ndarray, sample: Sample, n_thresholds: int) -> np.ndarray:
    """Quantiles of the groups' barycenter, which is about where fair predictions will lie."""
    levels = (np.arange(n_thresholds) + 0.5) / n_thresholds
    by_group = [quantiles(values[rows], sample.weights[rows], levels) for rows in sample.rows]
    # A slight tilt keeps the thresholds apart where predictions are tied.
    center = np.average(sample.y, weights=sample.weights)
    spread = np.average(np.abs(sample.y - center), weights=sample.weights)
    return sample.shares @ by_group + 0.02 * spread * (levels - 0.5)
