"""The random-intercept model: REML, and the tests of Kenward and Roger (1997).

The covariance of a subject's rows has two eigenvalues: one for the subject's mean, and the
residual variance for every deviation from it. So each matrix X'f(V)X that the method needs is a
multiple of one fixed matrix plus a weighted sum over subjects. A subject belongs to one group,
so those matrices are block diagonal and are kept as stacks, groups × conditions × conditions.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from fairkit._core.typing import Array
from fairkit.stats._art.design import Design, Term, term_basis
from fairkit.stats._art.least_squares import (
    Differences,
    FTest,
    Pairs,
    pair_differences,
    pair_variances,
    sum_of_squares,
)

# Ratios of subject to residual variance. Past the last, the residual variance is rounding.
_SEARCH_RATIOS = (0.0, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
_LARGEST_RATIO = 1e11


class _Residuals(NamedTuple):
    """What REML needs of the least-squares residuals."""

    subject_means: Array
    within_sums: Array  # by cell, of the deviations from the subject means
    within_squares: float


class _Profile(NamedTuple):
    """The fit at one ratio of subject to residual variance."""

    deviance: float
    slope: float
    shift: Array  # from the plain cell means to the generalised least-squares ones
    residual_variance: float


class _Fit(NamedTuple):
    means: Array
    covariance: Array
    adjusted: Array  # the covariance, allowing for the variances being estimates
    gradients: Array  # of the covariance, by subject and by residual variance
    uncertainty: Array  # the 2 × 2 covariance of those two estimates


class RandomInterceptModel:
    """A random intercept for each subject; type III tests."""

    name = "mixed"
    description = "random intercept per subject, REML, type III, Kenward-Roger"

    def __init__(self, design: Design) -> None:
        subject = design.unit
        self.design, self.subject = design, subject
        self.sizes = np.bincount(subject).astype(float)
        n_subjects, n_conditions = len(self.sizes), design.n_conditions
        self.blocks = (design.n_groups, n_conditions, n_conditions)

        # The share of each subject's rows in each cell, and in each condition.
        share = 1 / self.sizes[subject]
        self.by_cell = sparse.csr_array((share, (design.cell, subject)))
        self.by_subject = self.by_cell.T.tocsr()
        self.by_condition = sparse.csr_array((share, (subject, design.cell % n_conditions)))
        if n_subjects * n_conditions <= 8 * len(subject):
            self.by_condition = self.by_condition.toarray()

        counts = design.counts.reshape(design.n_groups, n_conditions, 1)
        self.within = counts * np.eye(n_conditions) - self._over_subjects(self.sizes)
        rank = (np.linalg.eigvalsh(self.within) > 1e-10 * design.counts.max()).sum()
        if len(subject) - n_subjects - rank < 1:
            raise ValueError(
                "Too few subjects have repeated rows to tell subject variance from residual "
                "variance. Keep one row per subject, or add the missing rows."
            )

    def test(self, values: Array, terms: list[Term]) -> list[FTest]:
        fit = self._fit(values)
        bases = (term_basis(self.design.shape, term) for term in terms)
        return [_kenward_roger(fit, b) if fit else FTest(len(b), np.nan, np.nan) for b in bases]

    def compare(self, values: Array, margins: Array, pairs: Pairs) -> Differences:
        fit = self._fit(values)
        if fit is None:
            estimate = pair_differences(margins @ self.design.cell_means(values), pairs)
            return Differences(estimate, *np.full((2, len(estimate)), np.nan))
        plain, adjusted, *gradients = (
            pair_variances(_sandwich(margins, blocks), pairs)
            for blocks in (fit.covariance, fit.adjusted, *fit.gradients)
        )
        relative = np.array(gradients) / plain
        df = 2 / np.einsum("ip,ij,jp->p", relative, fit.uncertainty, relative)
        variance = np.where((adjusted > 0) & (df > 0), adjusted, np.nan)
        return Differences(pair_differences(margins @ fit.means, pairs), variance, df)

    def estimating_equations(self, values: Array) -> tuple[Array, Array, Array]:
        """The parts of a sandwich estimate: the cell means, V⁻¹ times the residuals, (X'V⁻¹X)⁻¹."""
        means, residuals = self._least_squares(values)
        ratio = self._best_ratio(residuals)
        ratio = _LARGEST_RATIO if ratio is None else ratio
        means = means + self._profile(ratio, residuals).shift
        errors = values - values.mean() - means[self.design.cell]
        inflation = 1 + ratio * self.sizes
        errors -= (ratio / inflation * np.bincount(self.subject, errors))[self.subject]
        precision = self.within + self._over_subjects(self.sizes / inflation)
        return means, errors, np.linalg.inv(precision)

    def _over_subjects(self, weights: Array) -> Array:
        """The weighted sum of the outer products of the subjects' mean design rows."""
        total = self.by_cell @ (self.by_condition * weights[:, None])
        return (total.toarray() if sparse.issparse(total) else total).reshape(self.blocks)

    def _fit(self, values: Array) -> _Fit | None:
        """None where subjects and cells explain the values fully."""
        means, residuals = self._least_squares(values)
        ratio = self._best_ratio(residuals)
        if ratio is None:
            return None
        best = self._profile(ratio, residuals)
        return self._with_covariances(means + best.shift, ratio, best.residual_variance)

    def _least_squares(self, values: Array) -> tuple[Array, _Residuals]:
        design = self.design
        values = values - values.mean()
        means = design.cell_means(values)
        errors = values - means[design.cell]
        subject_means = np.bincount(self.subject, errors) / self.sizes
        deviations = errors - subject_means[self.subject]
        within_sums = np.add.reduceat(deviations, design.starts)
        return means, _Residuals(subject_means, within_sums, sum_of_squares(deviations))

    def _best_ratio(self, residuals: _Residuals) -> float | None:
        """Find every dip of the deviance, since unbalanced data can have two, and take the best."""
        if residuals.within_squares * _LARGEST_RATIO <= sum_of_squares(residuals.subject_means):
            return None

        def slope(ratio: float) -> float:
            return self._profile(ratio, residuals).slope

        ratios = list(_SEARCH_RATIOS)
        slopes = [slope(ratio) for ratio in ratios]
        while slopes[-1] < 0:
            if ratios[-1] >= _LARGEST_RATIO:
                return None
            ratios.append(10 * ratios[-1])
            slopes.append(slope(ratios[-1]))
        dips = [0.0] if slopes[0] >= 0 else []
        for i in range(len(ratios) - 1):
            if slopes[i] < 0 <= slopes[i + 1]:
                dips.append(brentq(slope, ratios[i], ratios[i + 1], xtol=1e-15, rtol=1e-12))
        return min(dips, key=lambda ratio: self._profile(ratio, residuals).deviance)

    def _profile(self, ratio: float, residuals: _Residuals) -> _Profile:
        weights = self.sizes / (1 + ratio * self.sizes)
        precision = self.within + self._over_subjects(weights)
        covariance = np.linalg.inv(precision)
        score = residuals.within_sums + self.by_cell @ (weights * residuals.subject_means)
        stacked = covariance @ score.reshape(*self.blocks[:2], 1)
        shift = stacked.ravel()
        left = residuals.subject_means - self.by_subject @ shift
        within = residuals.within_squares - 2 * shift @ residuals.within_sums
        within += np.vdot(stacked, self.within @ stacked)
        df = len(self.subject) - len(shift)
        variance = (max(within, 0) + weights @ left**2) / df
        deviance = df * np.log(variance) + np.log1p(ratio * self.sizes).sum()
        deviance += np.linalg.slogdet(precision)[1].sum()
        slope = weights.sum() - np.vdot(covariance, self._over_subjects(weights**2))
        slope -= sum_of_squares(weights * left) / variance
        return _Profile(deviance, slope, shift, variance)

    def _with_covariances(self, means: Array, ratio: float, variance: float) -> _Fit:
        """Kenward and Roger's matrices, worked out in units of the residual variance."""
        inflation = 1 + ratio * self.sizes
        weights = self.sizes / inflation
        covariance = np.linalg.inv(self.within + self._over_subjects(weights))
        # The eigenvalues of V⁻¹ dV, by subject and residual variance: on a subject's mean, and
        # on the deviations from it.
        on_mean, on_rest = (weights, 1 / inflation), (0.0, 1.0)
        first = [
            on_rest[i] * self.within + self._over_subjects(weights * on_mean[i]) for i in range(2)
        ]
        information = np.empty((2, 2))
        curvature = np.empty((2, 2, *self.blocks))
        for i, j in np.ndindex(2, 2):
            mean, rest = on_mean[i] * on_mean[j], on_rest[i] * on_rest[j]
            second = rest * self.within + self._over_subjects(weights * mean)
            product = first[i] @ covariance @ first[j]
            trace = mean.sum() + rest * (len(self.subject) - len(self.sizes))
            information[i, j] = (trace - np.vdot(covariance, 2 * second - product)) / 2
            curvature[i, j] = second - product
        uncertainty = np.linalg.inv(information)
        correction = covariance @ np.tensordot(uncertainty, curvature) @ covariance
        return _Fit(
            means,
            variance * covariance,
            variance * (covariance + 2 * correction),
            variance * covariance @ np.array(first) @ covariance,
            uncertainty,
        )


def _sandwich(rows: Array, blocks: Array) -> Array:
    """``rows @ B @ rows.T`` for the block-diagonal B."""
    by_group = rows.reshape(len(rows), len(blocks), -1).swapaxes(0, 1)
    return (by_group @ blocks).swapaxes(0, 1).reshape(rows.shape) @ rows.T


def _kenward_roger(fit: _Fit, basis: Array) -> FTest:
    """The scaled Wald test. The short names are those of the paper's section 4."""
    q = len(basis)
    estimate = basis @ fit.means
    wald = estimate @ np.linalg.solve(_sandwich(basis, fit.adjusted), estimate) / q
    gradients = np.array([_sandwich(basis, gradient) for gradient in fit.gradients])
    relative = np.linalg.solve(_sandwich(basis, fit.covariance), gradients)
    traces = np.trace(relative, axis1=1, axis2=2)
    a1 = traces @ fit.uncertainty @ traces
    a2 = np.vdot(fit.uncertainty, np.einsum("iab,jba->ij", relative, relative))
    if wald < 0 or a2 <= 0:  # the data do not identify the two variances
        return FTest(q, np.nan, np.nan)
    if abs(a1 - q * a2) <= 1e-10 * a1:
        # One df, or balanced data. The general form has this limit, but is 0/0 at 2 and 4 df.
        return FTest(q, 2 * q / a2, wald)
    b = (a1 + 6 * a2) / (2 * q)
    g = ((q + 1) * a1 - (q + 4) * a2) / ((q + 2) * a2)
    c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
    rho = ((1 - a2 / q) / (1 - c2 * b)) ** 2 * (1 + c1 * b) / (1 - c3 * b) / q
    df_res = 4 + (q + 2) / (q * rho - 1)
    scale = 1.0 if abs(df_res - 2) < 0.01 else df_res * (1 - a2 / q) / (df_res - 2)
    if df_res <= 0 or scale <= 0:  # the moments that it matches do not exist in so small a sample
        return FTest(q, np.nan, np.nan)
    return FTest(q, df_res, scale * wald)
