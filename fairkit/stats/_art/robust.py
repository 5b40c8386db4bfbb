"""Tests in which each group has its own covariance: no equal variances, and no sphericity.

The cell means' covariance is the sandwich estimate over subjects, which are the rows in a
between-subjects design. Incomplete subjects are weighted as by a random-intercept model.
"""

import math

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._art.design import Design, Term
from fairkit.stats._art.least_squares import (
    NEGLIGIBLE,
    Differences,
    FTest,
    Model,
    Pairs,
    pair_differences,
    sum_of_squares,
)
from fairkit.stats._art.random_intercept import RandomInterceptModel

# With fewer subjects, Satterthwaite's approximation does not hold its level.
_FEWEST_SUBJECTS = 4
_BATCH_VALUES = 1_000_000


class RobustModel:
    """Type III tests by Welch's approximation, or by Box's where that does not apply."""

    name = "robust"
    description = "an error for each group and term, type III"

    def __init__(self, design: Design, model: Model) -> None:
        self.design = design
        self.model = model
        slots = np.unique(design.slot, return_index=True)[1]
        self.n_subjects = np.bincount(design.cell[slots]).reshape(design.n_groups, -1)
        self.sizes = _effective_size(self.n_subjects, 1.0)

    def approximation(self, term: Term) -> str:
        """Welch's needs one score a subject, and groups that are large beside the term's df."""
        df_between, df_within = self.design.df_parts(term)
        is_large = df_between == 1 or self.sizes.min() > 3 * df_between
        return "Welch" if df_within == 1 and is_large else "Box"

    def test(self, values: Array, terms: list[Term]) -> list[FTest]:
        means, covariances, df = self._fit(values)
        tests = []
        for term in terms:
            between, within = self.design.bases(term)
            estimates = between @ means @ within.T
            errors = within @ covariances @ within.T
            if np.trace(errors, axis1=1, axis2=2).min() <= NEGLIGIBLE * values.var():
                errors = errors + errors.mean(axis=0) * 1e-9  # keeps Welch's weights finite
            if np.trace(errors.sum(axis=0)) <= NEGLIGIBLE * values.var():
                tests.append(FTest(estimates.size, np.nan, np.nan))
            elif self.approximation(term) == "Welch":
                tests.append(_welch(estimates.ravel(), between, errors.ravel(), df))
            else:
                tests.append(_box(estimates, between, errors, df))
        return tests

    def standard_errors(self, values: Array, terms: list[Term]) -> Array:
        """For each term, the root of the summed variances of its orthonormal contrasts."""
        covariances = self._fit(values)[1]
        variances = [
            (between**2).sum(axis=0) @ ((within @ covariances) * within).sum(axis=(1, 2))
            for between, within in map(self.design.bases, terms)
        ]
        return np.sqrt(np.maximum(variances, 0))

    def compare(self, values: Array, margins: Array, pairs: Pairs) -> Differences:
        means, covariances, df = self._fit(values)
        variance, uncertainty = np.zeros((2, len(pairs[0])))
        n_batches = math.ceil(len(variance) * means.size / _BATCH_VALUES)
        for batch in np.array_split(np.arange(len(variance)), n_batches):
            weights = margins[pairs[0][batch]] - margins[pairs[1][batch]]
            weights = weights.reshape(len(batch), *means.shape).swapaxes(0, 1)
            shares = ((weights @ covariances) * weights).sum(axis=-1)
            # Each pair's df follow the number of subjects in the conditions that it compares.
            sizes = _effective_size(self.n_subjects[:, None], weights**2)
            is_small = self.sizes[:, None] < _FEWEST_SUBJECTS
            is_even = np.ptp(self.n_subjects, axis=1, keepdims=True) == 0
            df_pairs = np.where(is_small | is_even, df[:, None], np.maximum(sizes - 1, 1))
            variance[batch] = shares.sum(axis=0)
            uncertainty[batch] = (shares**2 / df_pairs).sum(axis=0)
        variance[variance <= NEGLIGIBLE * values.var()] = np.nan
        estimate = pair_differences(margins @ means.ravel(), pairs)
        return Differences(estimate, variance, variance**2 / uncertainty)

    def _fit(self, values: Array) -> tuple[Array, Array, Array]:
        """By group: the means of its conditions, their covariance, and that estimate's df."""
        design = self.design
        values = values - values.mean()
        if isinstance(self.model, RandomInterceptModel) and not design.is_complete:
            means, residuals, inverses = self.model.estimating_equations(values)
        else:
            means = design.cell_means(values)
            residuals, inverses = (values - means[design.cell]) / design.counts[design.cell], None
        unbiased = np.sqrt(self.n_subjects / np.maximum(self.n_subjects - 1, 1)).ravel()
        scores = design.subject_sums(residuals * unbiased[design.cell])
        if design.n_conditions == 1:
            covariances = np.bincount(design.subject_group, scores[:, 0] ** 2).reshape(-1, 1, 1)
        else:
            groups = (scores[design.subject_group == group] for group in range(design.n_groups))
            covariances = np.array([group.T @ group for group in groups])
        if inverses is not None:
            covariances = inverses @ covariances @ inverses
        return means.reshape(design.n_groups, -1), *self._with_pooled_floor(covariances)

    def _with_pooled_floor(self, covariances: Array) -> tuple[Array, Array]:
        """A tiny or a constant group cannot show that it varies less than the others."""
        df = np.maximum(self.sizes - 1, 1)
        df_pooled = max((self.sizes - 1).sum(), 1)  # a lone subject says nothing of the spread
        pooled = np.tensordot(self.sizes * (self.sizes - 1), covariances, 1) / df_pooled
        spreads = np.trace(covariances, axis1=1, axis2=2) * self.sizes
        is_unknown = (self.sizes < _FEWEST_SUBJECTS) | (spreads <= NEGLIGIBLE * spreads.max())
        is_raised = is_unknown & (spreads < np.trace(pooled))
        covariances[is_raised] = pooled / self.sizes[is_raised, None, None]
        return covariances, np.where(is_raised, df_pooled / max(is_raised.sum(), 1), df)


def _effective_size(n_subjects: Array, weights: Array | float) -> Array:
    """The mean number of subjects, with conditions weighted by their shares of the error."""
    shares = weights / n_subjects
    return shares.sum(axis=-1) / np.maximum(
        (shares / n_subjects).sum(axis=-1), np.finfo(float).tiny
    )


def _welch(estimates: Array, contrasts: Array, variances: Array, df: Array) -> FTest:
    """Johansen's (1980) form of Welch's test, which under one factor is Welch's (1951) ANOVA."""
    q = len(estimates)
    inverse = np.linalg.inv(contrasts * variances @ contrasts.T)
    leverage = variances * (contrasts * (inverse @ contrasts)).sum(axis=0)
    a = np.sum(leverage**2 / df)
    statistic = estimates @ inverse @ estimates / (q + 2 * a - 6 * a / (q + 2))
    return FTest(q, q * (q + 2) / (3 * a), statistic)


def _box(estimates: Array, contrasts: Array, errors: Array, df: Array) -> FTest:
    """Box's (1954) approximation for several groups (Huynh, 1978; Brunner et al., 1997)."""
    size = errors.shape[1]
    weights, traces = (contrasts**2).sum(axis=0), np.trace(errors, axis1=1, axis2=2)
    total, squares = weights @ traces, (errors**2).sum(axis=(1, 2))
    if size == 1:
        total_squares = sum_of_squares(contrasts * traces @ contrasts.T)
    else:
        # Huynh and Feldt's correction, as Lecoutre (1991) has it, for the bias of each square.
        rank = traces**2 / squares
        rank = ((df + 1) * rank - 2) / np.maximum(df - rank, np.finfo(float).eps)
        squares = traces**2 / np.clip(rank, 1, size)
        flat = errors.reshape(len(errors), -1)
        products = flat @ flat.T
        np.fill_diagonal(products, squares)
        total_squares = np.vdot((contrasts.T @ contrasts) ** 2, products)
    df_effect = min(total**2 / total_squares, estimates.size)
    df_res = total**2 / np.sum(weights**2 * squares / df)
    return FTest(df_effect, df_res, sum_of_squares(estimates) / total)
