"""The families other than the linear one, by Laplace's approximation with an exact gradient."""

from functools import cached_property, partial

import numpy as np
from scipy import linalg

from fairkit._core.typing import Array
from fairkit.stats._mixed.equations import Equations, RandomDesign
from fairkit.stats._mixed.families import (
    CumulativeLogit,
    Family,
    Loss,
    NegativeBinomial,
    ShapeDerivatives,
)
from fairkit.stats._mixed.fit import CONVERGED, Covariance, Fit, WorkingModel
from fairkit.stats._mixed.linear import LinearLikelihood
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.optimizer import exact_hessian, inverse_root, minimize
from fairkit.stats._mixed.precision import Precision, ScaledDesign

_MAX_NEWTON_STEPS = 100
_LEAST_WEIGHT = 1e-12
_SEPARATED = 1e-3  # the information on a column of size one: a standard error of 30 logits
_START_SD = 0.5
_ROUGH = 1e-5  # in log likelihood: a two-hundredth of a standard error


def fit_laplace(matrices: Matrices, family: Family) -> Fit:
    likelihood = _Likelihood(matrices, family)
    best = minimize(likelihood, likelihood.start())
    design, n_fixed = likelihood.design, matrices.fixed.width
    errors, separated, converged = _standard_errors(likelihood, best)
    estimates, df_residual, dispersion = best.coefficients, np.inf, None
    if isinstance(family, CumulativeLogit):
        to_cuts = linalg.block_diag(np.eye(n_fixed), family.cut_jacobian(best.shape))
        estimates = np.append(estimates, to_cuts[n_fixed:].sum(axis=1))
        errors, separated = to_cuts @ errors, to_cuts @ separated
    elif isinstance(family, NegativeBinomial):
        df_residual, dispersion = matrices.n_rows - n_fixed, float(np.exp(-best.shape[0]))
    wald = Covariance(errors @ errors.T)
    small_sample, equations = _restricted_covariance(likelihood, best, wald.matrix, df_residual)
    return Fit(
        estimates,
        wald,
        small_sample,
        WorkingModel.of(equations, 1.0),
        -best.value - family.constant,
        len(best.parameters),
        *design.by_block(best.factor, best.modes),
        converged=converged,
        dispersion=dispersion,
        separated_directions=np.linalg.qr(separated)[0] if separated.size else None,
    )


class _Likelihood:
    """A function of the coefficients, the family's shape parameters and θ, in that order."""

    def __init__(self, matrices: Matrices, family: Family) -> None:
        self.X, self.offset, self.family = matrices.fixed.values, matrices.offset, family
        self.design = RandomDesign(matrices)
        self.n_mean = self.X.shape[1] + len(family.shape)  # the parameters before θ
        self.modes = np.zeros(self.design.layout.size)  # each search starts from the last

    def __call__(self, parameters: Array) -> "_Point":
        return _Point(self, parameters)

    def start(self) -> Array:
        coefficients = (self.family.start - self.offset) @ self.X / len(self.X)
        theta = _START_SD * np.equal(*self.design.free)
        return np.concatenate([coefficients, self.family.shape, theta])

    def find_modes(
        self, fixed: Array, shape: Array, M: ScaledDesign
    ) -> tuple[float, Loss, Precision]:
        """Set `modes` by Newton's method, and give the penalised loss that they minimise."""

        def evaluate(modes: Array) -> tuple[float, Loss]:
            loss = self.family.loss(fixed + M.matrix @ modes, shape)
            return loss.value + modes @ modes / 2, loss

        modes = self.modes
        value, loss = evaluate(modes)
        for _ in range(_MAX_NEWTON_STEPS):
            precision = Precision(M, loss.curvature + _LEAST_WEIGHT)
            step = precision.solve(M.transposed @ loss.score - modes)
            if not np.abs(step).max(initial=0) > 1e-8:
                break
            while (trial := evaluate(modes + step))[0] > value + 1e-9 * (1 + abs(value)):
                step /= 2
            modes, (value, loss) = modes + step, trial
        # With large counts, even that last step matters to the gradient.
        self.modes = modes + step
        score = loss.score - loss.curvature * (M.matrix @ step)
        return value, loss._replace(score=score), precision


class _Point:
    """Minus the log likelihood at given parameters."""

    def __init__(self, likelihood: _Likelihood, parameters: Array) -> None:
        self._likelihood, self.parameters = likelihood, parameters
        design, n_fixed, n_mean = likelihood.design, likelihood.X.shape[1], likelihood.n_mean
        self.coefficients, self.shape = parameters[:n_fixed], parameters[n_fixed:n_mean]
        self.factor = design.factor(parameters[n_mean:])
        self.units = np.append(np.ones(n_mean), design.units(self.factor))
        M, fixed = design.scaled(self.factor), likelihood.X @ self.coefficients + likelihood.offset
        penalized, self.loss, self._curvature = likelihood.find_modes(fixed, self.shape, M)
        self.modes = likelihood.modes
        self.eta = fixed + M.matrix @ self.modes
        self.precision = self._curvature
        if self.loss.weight is not self.loss.curvature:
            self.precision = Precision(M, self.loss.weight + _LEAST_WEIGHT)
        self.value = penalized + self.precision.log_determinant / 2

    @cached_property
    def _by_shape(self) -> ShapeDerivatives:
        return self._likelihood.family.shape_derivatives(self.eta, self.shape)

    @cached_property
    def _gradients(self) -> tuple[Array, Array]:
        """By the coefficients and the shape, and by every entry of Λ."""
        design, loss, M = self._likelihood.design, self.loss, self.precision.design
        # The determinant depends on each row's weight, both directly and through the modes.
        leverages = self.precision.leverages
        by_weight = (leverages * M.entries).sum(axis=0) / 2
        direct = by_weight * loss.weight_slope
        pull = self._curvature.solve(M.transposed @ direct)
        by_score = M.matrix @ pull
        by_eta = direct - loss.score - loss.curvature * by_score
        effect, shape = design.layout.effect, self._by_shape
        by_entry = by_eta * self.modes[effect] + loss.score * pull[effect] + loss.weight * leverages
        by_shape = shape.gradient + by_weight @ shape.weight + by_score @ shape.score
        return np.append(by_eta @ self._likelihood.X, by_shape), design.values @ by_entry.T

    @cached_property
    def gradient(self) -> Array:
        return np.append(self._gradients[0], self._gradients[1][self._likelihood.design.free])

    @cached_property
    def hessian(self) -> Array:
        """That of the linear approximation, with the average information for θ."""
        likelihood, design = self._likelihood, self._likelihood.design
        n_fixed, n_mean, shape = len(self.coefficients), likelihood.n_mean, self._by_shape
        of_shape = shape.cross_information / self.precision.weights[:, None]
        of_theta = design.derivatives(self.factor, self.loss.score) / np.sqrt(2)
        columns = np.hstack([likelihood.X, of_shape, of_theta])
        hessian = columns.T @ self.precision.weigh(columns)
        hessian[:n_mean, n_mean:] = hessian[n_mean:, :n_mean] = 0
        own = slice(n_fixed, n_mean)
        hessian[own, own] += shape.information - of_shape.T @ shape.cross_information
        hessian[n_mean:, n_mean:] += design.curvature_of_squaring(self.factor, self._gradients[1])
        return hessian


def _standard_errors(likelihood: _Likelihood, best: _Point) -> tuple[Array, Array, bool]:
    """A root of the covariance, the directions without a bound, and whether the fit converged.

    As in R, the errors allow for θ being an estimate, and take a dispersion as known.
    """
    n_mean = likelihood.n_mean
    n = n_mean if isinstance(likelihood.family, CumulativeLogit) else len(best.coefficients)
    information, directions = np.linalg.eigh(best.hessian[:n, :n])
    is_bounded = information > _SEPARATED
    errors = directions[:, is_bounded] / np.sqrt(information[is_bounded])
    distances, is_maximum = best.gradient[:n] @ errors, True
    if likelihood.design.slices:
        k = errors.shape[1]
        steps = linalg.block_diag(
            np.pad(errors, ((0, n_mean - n), (0, 0))), np.diag(best.units[n_mean:])
        )
        hessian = exact_hessian(likelihood, best, steps, 1e-4)  # well above the modes' error
        of_theta = inverse_root(hessian[k:, k:])
        shared = hessian[:k, k:] @ of_theta
        root = inverse_root(hessian[:k, :k] - shared @ shared.T)
        if is_maximum := root.shape[1] == k:
            errors = errors @ root
        distances = np.append(distances, best.gradient @ steps[:, k:] @ of_theta)
    converged = is_maximum and np.abs(distances).max(initial=0) < CONVERGED
    return errors, directions[:, ~is_bounded], bool(converged)


def _restricted_covariance(
    likelihood: _Likelihood, best: _Point, wald: Array, df_residual: float
) -> tuple[Covariance, Equations]:
    """Wald's covariance, plus what REML adds to that of the fit's linear approximation.

    Maximum likelihood underestimates the variances of few levels. Laplace's likelihood itself
    cannot be restricted, since for yes/no answers it would then often have no maximum.
    """
    X, design, weights = likelihood.X, likelihood.design, best.precision.weights
    columns = np.column_stack([X, best.eta - likelihood.offset + best.loss.score / weights])
    linear, n = partial(LinearLikelihood, design, columns, weights), X.shape[1]
    plain = minimize(partial(linear, False), best.parameters[likelihood.n_mean :], _ROUGH)
    restricted = minimize(partial(linear, True), plain.parameters, _ROUGH)
    equations, matrix = restricted.equations, wald.copy()
    changes, directions = np.linalg.eigh(equations.covariance - plain.equations.covariance)
    matrix[:n, :n] += directions * np.maximum(changes, 0) @ directions.T
    errors = inverse_root(restricted.hessian)
    jacobian = np.zeros((errors.shape[1], *matrix.shape))
    jacobian[:, :n, :n] = np.tensordot(errors.T, equations.covariance_jacobian(), 1)
    if np.isfinite(df_residual):  # a dispersion is biased as a linear model's variance would be
        matrix *= len(X) / df_residual
    return Covariance(matrix, jacobian, df_residual), equations
