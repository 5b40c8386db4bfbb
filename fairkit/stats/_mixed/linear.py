"""The linear family, by restricted or plain maximum likelihood."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError
from fairkit._core.typing import Array
from fairkit.stats._mixed.equations import Equations, RandomDesign
from fairkit.stats._mixed.fit import CONVERGED, Covariance, Fit, WorkingModel
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.optimizer import exact_hessian, inverse_root, minimize

_NO_ERROR = 1e-4  # of the least-squares residuals' SD


class _ExactFitError(ValueError):
    """The likelihood has no maximum."""


def fit_linear(matrices: Matrices, *, reml: bool) -> Fit:
    """The small-sample tests use REML, whichever the estimates do."""
    try:
        restricted = _fit(matrices, reml=True)
    except _ExactFitError:
        raise InputError(
            f"The model explains {show(matrices.formula.response.name)} exactly, which leaves no "
            "error to test against. If each subject has one value, keep one row for each."
        ) from None
    if reml and matrices.random:
        return restricted
    plain = _fit(matrices, reml=False)
    if not matrices.random:  # as R's lm: exact tests, and the plain likelihood
        return replace(restricted, log_likelihood=plain.log_likelihood)
    return replace(plain, small_sample=restricted.small_sample, working=restricted.working)


def _fit(matrices: Matrices, *, reml: bool) -> Fit:
    X, y = matrices.fixed.values, matrices.response.values - matrices.offset
    # Least squares first, so that the search sees residuals of size one.
    first = X.T @ y / len(y)
    unit = np.sqrt(np.mean((y - X @ first) ** 2))
    if unit <= 1e-13 * np.abs(y).max():
        raise _ExactFitError
    design, columns = RandomDesign(matrices), np.column_stack([X, (y - X @ first) / unit])
    evaluate = partial(LinearLikelihood, design, columns, None, reml)
    best = minimize(evaluate, _moment_estimates(design, columns[:, -1]))

    equations, df = best.equations, best.df
    steps = np.diag(best.units)
    errors = steps @ inverse_root(exact_hessian(evaluate, best, steps, 1e-5))
    # The error's variance was profiled out, so it changes with θ too.
    by_log_variance = 2 * equations.squares_gradient()[design.free] / equations.sum_of_squares
    jacobian = equations.covariance_jacobian()
    jacobian += by_log_variance[:, None, None] * equations.covariance
    variance = unit**2 * best.variance
    covariance = Covariance(
        variance * equations.covariance, variance * np.tensordot(errors.T, jacobian, 1), df
    )
    rescaling = df * np.log(unit) + (np.linalg.slogdet(matrices.fixed.scale)[1] if reml else 0)
    modes = unit * (equations.precision.design.transposed @ equations.weighted_residuals)
    working = WorkingModel.of(equations, variance)
    working.columns[:, -1] *= unit
    working.weighted[:, -1] *= unit
    return Fit(
        first + unit * equations.estimates,
        covariance,
        covariance,
        working,
        -best.value - rescaling,
        X.shape[1] + len(best.parameters) + 1,
        *design.by_block(equations.factor, modes),
        converged=bool(np.abs(best.gradient @ errors).max(initial=0) < CONVERGED),
        residual_sd=float(np.sqrt(variance)),
    )


class LinearLikelihood:
    """Minus the log likelihood at θ, with the coefficients at their best.

    So is the error's variance, unless `weights` give each row's known precision.
    """

    def __init__(
        self, design: RandomDesign, columns: Array, weights: Array | None, reml: bool, theta: Array
    ) -> None:
        self.parameters, self._design, self._reml = theta, design, reml
        self._is_profiled, factor = weights is None, design.factor(theta)
        self.units = design.units(factor)
        weights = np.ones(len(columns)) if weights is None else weights
        equations = self.equations = Equations(design, factor, columns, weights)
        self.df = len(columns) - (len(equations.estimates) if reml else 0)
        self.variance, deviance = 1.0, equations.sum_of_squares
        if self._is_profiled:
            self.variance = equations.sum_of_squares / self.df
            if not self.variance > _NO_ERROR**2:
                raise _ExactFitError
            deviance = self.df * (1 + np.log(2 * np.pi * self.variance))
        if reml:
            deviance += np.linalg.slogdet(equations.information)[1]
        self.value = (deviance + equations.precision.log_determinant) / 2

    @cached_property
    def _by_factor(self) -> Array:
        equations = self.equations
        gradient = equations.determinant_gradient() + equations.squares_gradient() / self.variance
        return gradient + equations.information_gradient() if self._reml else gradient

    @property
    def gradient(self) -> Array:
        return self._by_factor[self._design.free]

    @cached_property
    def hessian(self) -> Array:
        """From the average information (Gilmour, Thompson and Cullis, 1995)."""
        design, equations = self._design, self.equations
        changes = design.derivatives(equations.factor, equations.weighted_residuals)
        along_fixed = changes.T @ equations.weighted[:, :-1]
        information = changes.T @ equations.precision.weigh(changes)
        information -= along_fixed @ equations.covariance @ along_fixed.T
        if self._is_profiled:
            along_residuals = changes.T @ equations.weighted_residuals
            information -= np.outer(along_residuals, along_residuals) / equations.sum_of_squares
        squaring = design.curvature_of_squaring(equations.factor, self._by_factor)
        return information / (2 * self.variance) + squaring


def _moment_estimates(design: RandomDesign, residuals: Array) -> Array:
    """A start: for each random column in turn, a one-way analysis of what the others left."""
    levels, found = [design.levels[block] for block in design.block], {}
    n_left = len(residuals)
    for i in sorted(range(len(levels)), key=lambda i: levels[i].max()):
        level, values = levels[i], design.values[i]
        squares = np.bincount(level, values**2) + 1e-12
        slopes = np.bincount(level, values * residuals) / squares
        residuals = residuals - values * slopes[level]
        found[i] = slopes**2 @ squares, len(slopes)
        n_left -= len(slopes)
    error = max(residuals @ residuals / max(n_left, len(residuals) / 4), _NO_ERROR**2)
    ratios = [(total / error - n) / len(residuals) for _, (total, n) in sorted(found.items())]
    return np.diag(np.sqrt(np.maximum(ratios, 0.02)))[design.free]
