"""Two-way cluster-robust inference: standard errors that allow for sampled people and cases.

The variance is that of Cameron, Gelbach and Miller (2011): by case, plus by person, less what both
count. The part by case has the CR2 adjustment and the degrees of freedom of Bell and McCaffrey
(2002), under a working model with random case effects (Imbens and Kolesár, 2016). The part by
person is a jackknife with the cases held fixed. Satterthwaite's (1946) rule joins them, so that in
a balanced design the variance is that of a crossed ANOVA's quasi-F test (Clark, 1973).

A ratio's variance depends on its true value, so each value is tested with the variance that it
would have, and the interval holds the values that pass (Fieller, 1954).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from fairkit._core.typing import Array
from fairkit.studies._measures.covariates import CovariateAdjustment
from fairkit.studies._measures.estimate import ROUNDING, Estimate, Statistic

LONE_CASE = "The intervals for {} rest on a single case, and say nothing about other cases."


class Inference(NamedTuple):
    """A t test against zero and its interval, which are NaN if the error is unknown or zero."""

    estimate: float
    se: float
    low: float
    high: float
    p: float
    #: Whether some part rests on a single case, so that it says nothing of other cases.
    has_lone_case: bool


class _Variance(NamedTuple):
    """The variance at `x` from the estimate: constant + 2 × linear × x + quadratic × x²."""

    constant: float
    linear: float
    quadratic: float
    df: float
    has_lone_case: bool


class TwoWayClusters:
    """Who decided each row, on which case and in which arm, all numbered from 0.

    Without `cases`, the error allows for people alone. With an `adjustment`, every mean and ratio
    is adjusted for its covariates.
    """

    def __init__(
        self,
        people: Array,
        cases: Array | None,
        arms: Array,
        adjustment: CovariateAdjustment | None = None,
    ) -> None:
        self.people, self.has_cases = people, cases is not None
        self.cases = np.zeros_like(people) if cases is None else cases
        self.n_people, self.n_cases = people.max() + 1, self.cases.max() + 1
        self._adjustment = adjustment
        self._pairs = np.unique(self.cases * self.n_people + people, return_inverse=True)[1]
        # People are alike within an arm. Those who were in several count under the last.
        self._strata = np.zeros(self.n_people, dtype=np.intp)
        np.maximum.at(self._strata, people, arms.astype(np.intp))

    def mean(self, values: Array, rows: Array, weights: Array | float = 1.0) -> Estimate:
        """The mean of `values` in the chosen rows, which is NaN if there are none."""
        weights, values = np.where(rows, weights, 0.0), np.where(rows, values, 0.0)
        if not (total := weights.sum()):
            no_cases = np.zeros(self.n_cases)
            return Estimate({Statistic(np.nan, rows, weights, no_cases, no_cases, 0.0): 1.0})
        value = weights @ values / total
        scores = weights * (values - value) / total
        return Estimate({self._linearize(value, scores, weights, rows, self.cases): 1.0})

    def ratio(
        self,
        numerators: Array,
        denominators: Array,
        rows: Array,
        *,
        weights: Array,
        cells: Array,
        shared_errors: tuple[Array, Array],
        shared_rows: Array,
    ) -> Estimate:
        """A ratio of two sums over `rows`, both of which hold the error of some other rows.

        `shared_errors` are the jackknife residuals of those `shared_rows` in the two sums.
        `weights` say how much each row counts, and rows of one of the `cells` are alike.
        """
        total = denominators.sum()
        value = numerators.sum() / total
        part = self._linearize(
            value, (numerators - value * denominators) / total, weights, rows, cells
        )
        if self._adjustment and self._adjustment.slope is not None:
            return Estimate({part: 1.0})  # the shared error is the same for everyone
        above, below = (errors / total for errors in shared_errors)
        part = replace(
            part,
            used=rows | shared_rows,
            residuals=part.residuals + above - value * below,
            derivative=-self.by_person(below),
        )
        # An error in both terms biases a ratio a little (Beale's correction; see Tin, 1965).
        variance = self._variance(Estimate({part: 1.0}))
        bias = np.nan_to_num(variance.linear / (1 + variance.quadratic))
        return Estimate({replace(part, bias=bias): 1.0})

    def by_case(self, values: Array) -> Array:
        """Each case's sum."""
        return np.bincount(self.cases, values, self.n_cases)

    def by_person(self, values: Array) -> Array:
        """Each person's sum."""
        return np.bincount(self.people, values, self.n_people)

    def jackknife(self, values: Array, rows: Array, cells: Array) -> Array:
        """Jackknife residuals: each value less other people's mean in its cell, or else overall."""
        people, chosen = self.people[rows], values[rows]
        n_people = np.count_nonzero(np.bincount(people))
        residuals = np.zeros(len(values))
        if n_people < 2:
            residuals[rows] = np.nan
            return residuals
        expected = _mean_of_others(chosen, cells[rows], people)
        if (is_alone := np.isnan(expected)).any():
            expected[is_alone] = _mean_of_others(chosen, 0 * people, people)[is_alone]
        residuals[rows] = (chosen - expected) * np.sqrt(1 - 1 / n_people)
        return residuals

    def infer(self, estimate: Estimate, confidence: float = 0.95) -> Inference:
        """The estimate with its standard error, interval and p-value."""
        terms = np.array([c * part.value for part, c in estimate.coefficients.items()])
        if np.isnan(value := terms.sum()):
            return Inference(np.nan, np.nan, np.nan, np.nan, np.nan, False)
        variance, linear, quadratic, df, has_lone_case = self._variance(estimate)
        se = np.sqrt(variance)
        if np.isnan(se) or se <= ROUNDING * np.abs(terms).max() + np.finfo(float).eps:
            return Inference(estimate.value, 0 * se, np.nan, np.nan, np.nan, has_lone_case)
        at_zero = max(variance - 2 * linear * value + quadratic * value**2, np.finfo(float).tiny)
        p = 2 * special.stdtr(df, -abs(value) / np.sqrt(at_zero))
        t = special.stdtrit(df, (1 + confidence) / 2)
        ends = np.roots([quadratic - t**-2, 2 * linear, variance])
        ends = ends[np.isreal(ends)].real
        low, high = ends[ends < 0].max(initial=-np.inf), ends[ends > 0].min(initial=np.inf)
        return Inference(estimate.value, se, value + low, value + high, p, has_lone_case)

    def _linearize(
        self, value: float, scores: Array, weights: Array, rows: Array, cells: Array
    ) -> Statistic:
        """The statistic to whose error each row adds its score."""
        total = weights.sum()
        shares = weights / total
        if self._adjustment:
            value, scores = self._adjustment.apply(value, scores, shares, self.people)
        residuals = self.jackknife(scores, rows, cells)
        return Statistic(value, rows, residuals, self.by_case(scores), self.by_case(shares), total)

    def _variance(self, estimate: Estimate) -> _Variance:
        person_sums = np.array(
            [c * self.by_person(part.residuals) for part, c in estimate.coefficients.items()]
        )
        if np.isnan(person_sums).any():
            return _Variance(np.nan, np.nan, np.nan, np.nan, False)
        sums = person_sums.sum(axis=0)
        by_stratum = np.bincount(self._strata, sums**2)
        by_person = by_stratum.sum()
        by_case, df_cases, by_both = 0.0, 1.0, 0.0
        if self.has_cases:
            by_case, df_cases, by_both = self._case_variance(estimate, person_sums, 0.0)
        if by_case > by_both:
            # What people's noise does not explain is the cases' own effects.
            share = 1 - by_both / by_case
            by_case, df_cases, by_both = self._case_variance(estimate, person_sums, share)
        leverage = max(part.leverage.max() for part in estimate.coefficients)
        has_lone_case = bool(self.has_cases and leverage > 1 - ROUNDING)
        # What both count is part of the variance by case, so no more than that can be taken from
        # it. This keeps the sum positive, where cutting the people's part at 0 would bias it.
        of_people = by_person - by_both
        if of_people < 0 and by_both > by_case:
            of_people *= by_case / by_both
        variance = by_case + of_people
        if variance <= 0:
            return _Variance(0.0, 0.0, 0.0, np.nan, has_lone_case)
        parts = by_stratum * of_people / by_person if by_person else by_stratum
        sizes = np.bincount(self._strata, self.by_person(estimate.used) > 0)
        df = variance**2 / (by_case**2 / df_cases + (parts**2 / np.maximum(sizes - 1, 1)).sum())
        # A jackknife overstates the variance of products of two people's errors (Efron and Stein,
        # 1981). Its terms for a ratio are scaled down as far as it overstates the whole.
        scale, derivative = variance / max(variance, by_person), self._derivative(estimate)
        linear, quadratic = scale * sums @ derivative, scale * derivative @ derivative
        return _Variance(variance, linear, quadratic, df, has_lone_case)

    def _derivative(self, estimate: Estimate) -> Array:
        """How each person's residual changes with the true value of a combination of ratios.

        As in restricted least squares, a change in it is shared among the ratios in proportion to
        their variances far from the estimate.
        """
        total, derivative = 0.0, np.zeros(self.n_people)
        for part, coefficient in estimate.coefficients.items():
            if part.derivative is not None:
                variance = coefficient**2 * (part.derivative @ part.derivative)
                total, derivative = total + variance, derivative + variance * part.derivative
        return derivative / total if total else derivative

    def _case_variance(
        self, estimate: Estimate, person_sums: Array, of_cases: float
    ) -> tuple[float, float, float]:
        """The CR2 variance, its degrees of freedom, and the part of it that is people's noise.

        The working model puts the share `of_cases` of the variance down to random case effects.
        """
        parts = list(estimate.coefficients)
        coefficients = np.array(list(estimate.coefficients.values()))
        leverage = np.array([part.leverage for part in parts])
        # A case's noise has a variance in proportion to its weight, and its effect to the square.
        squares = leverage**2 / (leverage**2).sum(axis=1, keepdims=True)
        working = (1 - of_cases) * leverage + of_cases * squares
        # Fitting a mean shrinks the variance of a case's score from `working` to this.
        shrunk = working * (1 - 2 * leverage) + leverage**2
        ratio = np.divide(
            working, shrunk, out=np.zeros_like(shrunk), where=shrunk > ROUNDING * working
        )
        adjustment = np.sqrt(ratio)
        scores = np.array([part.case_scores for part in parts])
        variance = ((coefficients @ (adjustment * scores)) ** 2).sum()

        # Under the model, the adjusted scores have the covariance diag(d) + Σ sign × v v'.
        scale = np.abs(coefficients) / np.sqrt([part.total_weight for part in parts])
        scaled = scale[:, None] * adjustment
        diagonal = (scaled**2 * working).sum(axis=0)
        vectors = np.vstack([scaled * (leverage - working), scaled * working])
        signs = np.repeat([1, -1], len(parts))
        rest = signs @ vectors**2
        trace = (diagonal + rest).sum()
        trace_of_square = (
            diagonal @ (diagonal + 2 * rest) + signs @ (vectors @ vectors.T) ** 2 @ signs
        )
        df = trace**2 / trace_of_square if trace > 0 else 1.0

        # The same variance of each person's residuals alone, summed, with the square expanded.
        fitted, rows = leverage * adjustment, np.zeros(len(self.people))
        for part, coefficient, factors in zip(parts, coefficients, adjustment, strict=True):
            rows += coefficient * factors[self.cases] * part.residuals
        pairs = zip(person_sums, fitted, strict=True)
        cross = sum(rows @ (sums[self.people] * shares[self.cases]) for sums, shares in pairs)
        by_both = (np.bincount(self._pairs, rows) ** 2).sum() - 2 * cross
        by_both += ((person_sums @ person_sums.T) * (fitted @ fitted.T)).sum()
        return variance, df, by_both


def _mean_of_others(values: Array, cells: Array, people: Array) -> Array:
    """For each row, the mean of other people's values in its cell, or NaN if there are none."""
    pairs = np.unique(cells * (people.max() + 1) + people, return_inverse=True)[1]
    total = np.bincount(cells, values)[cells] - np.bincount(pairs, values)[pairs]
    n = np.bincount(cells)[cells] - np.bincount(pairs)[pairs]
    return np.divide(total, n, out=np.full(len(n), np.nan), where=n > 0)
