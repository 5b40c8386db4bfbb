"""Estimates whose error allows for having sampled both the people and the cases.

The variance has two parts. The first is the spread of the cases' totals, corrected for leverage
(HC2). It holds everything but the likeness of one person's decisions on different cases. The
second is that likeness: the jackknife variance over people, less what it already adds to the
first. Satterthwaite's rule joins their degrees of freedom, the cases' being Bell and McCaffrey's.

A ratio's error depends on its true value, so each value is tested with the variance that it would
have, and the interval holds the values that pass (Fieller).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

# Columns nearer to one another than this count as one, as when both arms see the same cases.
_DISTINCT = 0.2
# A case's noise grows as the root of its weight, and its own effect as all of it.
_SD_POWER = 0.7
# The people's part is a difference. Cut off at zero, its noise would make every test too cautious.
_MOST_TAKEN = 0.25
# An arm's common level is taken out of the cases' totals only if this many are left to spare.
_SPARE_CASES = 4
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


@dataclass(frozen=True)
class Estimate:
    """A figure, with what each row and each case adds to its error. Estimates can be subtracted."""

    value: float
    #: For each row: whether it is used, and its part in the error were the cases fixed.
    used: np.ndarray
    noise: np.ndarray
    #: For each case: its part in the error, a working variance of that, its weight in each mean
    #: that was fitted (a column each), and how its part moves with the common level of an arm
    #: (a column for each option).
    totals: np.ndarray
    spread: np.ndarray
    shares: np.ndarray
    level: np.ndarray
    #: For a ratio: how `noise` changes with the true value, and the bias of `value`.
    drift: np.ndarray | float = 0.0
    bias: float = 0.0
    #: For a difference: the size of its terms, which tells rounding from a result.
    size: float = 0.0

    def __sub__(self, other: "Estimate") -> "Estimate":
        # A difference that is not as estimated is put down mostly to the less certain ratio.
        mine, theirs = (np.sum(part.drift**2) for part in (self, other))
        share = mine / (mine + theirs) if mine else 0.0
        return Estimate(
            self.value - other.value,
            self.used | other.used,
            self.noise - other.noise,
            self.totals - other.totals,
            self.spread + other.spread,
            np.hstack([self.shares, other.shares]),
            self.level - other.level,
            share * self.drift + (1 - share) * other.drift,
            self.bias - other.bias,
            max(abs(self.value), abs(other.value), self.size, other.size),
        )


class Panel:
    """Who decided each row, on which case and in which arm, all numbered from 0.

    Without `cases`, the error allows for people alone.
    """

    def __init__(self, people: np.ndarray, cases: np.ndarray | None, arms: np.ndarray) -> None:
        self.people, self.has_cases = people, cases is not None
        self.cases = np.zeros_like(people) if cases is None else cases
        self.n_people, self.n_cases = people.max() + 1, self.cases.max() + 1
        # People are alike within an arm. Those who were in several count under the last.
        self._strata = np.zeros(self.n_people, dtype=np.intp)
        np.maximum.at(self._strata, people, arms.astype(np.intp))

    def mean(self, values: np.ndarray, rows: np.ndarray, weights: Any = 1.0) -> Estimate:
        """The mean of `values` in the chosen rows, which is NaN if there are none."""
        weights, values = np.where(rows, weights, 0.0), np.where(rows, values, 0.0)
        total = weights.sum()
        value, weights = (weights @ values / total, weights / total) if total else (np.nan, weights)
        parts, shares = np.where(rows, weights * (values - value), 0), self.by_case(weights)
        noise, totals = self.noise(parts, rows, self.cases), self.by_case(parts)
        return Estimate(value, rows, noise, totals, shares, shares[:, None], 0 * shares[:, None])

    def by_case(self, values: np.ndarray) -> np.ndarray:
        """Each case's sum."""
        return np.bincount(self.cases, values, self.n_cases)

    def noise(self, values: np.ndarray, rows: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Jackknife residuals: each value less other people's mean in its cell, or else overall."""
        people, own = self.people[rows], values[rows]
        n_people = np.count_nonzero(np.bincount(people))
        noise = np.zeros(len(values))
        if n_people < 2:
            noise[rows] = np.nan
            return noise
        expected = mean_of_others(own, cells[rows], people)
        if (is_alone := np.isnan(expected)).any():
            expected[is_alone] = mean_of_others(own, 0 * people, people)[is_alone]
        noise[rows] = (own - expected) * np.sqrt(1 - 1 / n_people)
        return noise

    def by_person(self, values: np.ndarray) -> np.ndarray:
        """Each person's sum."""
        return np.bincount(self.people, values, self.n_people)

    def infer(self, estimate: Estimate, confidence: float = 0.95) -> Inference:
        """The estimate without its bias, and its standard error, interval and p-value."""
        value, unbiased = estimate.value, estimate.value - estimate.bias
        if np.isnan(value) or np.isnan(estimate.noise).any():
            return Inference(unbiased, np.nan, np.nan, np.nan, np.nan, False)
        sums = self.by_person(estimate.noise)
        parts = np.bincount(self._strata, sums**2)
        sizes = np.bincount(self._strata, self.by_person(estimate.used) > 0)
        jackknife = parts.sum()
        of_cases, df_cases, twice, has_lone_case = (
            self._case_part(estimate) if self.has_cases else (0.0, 1.0, 0.0, False)
        )
        of_people = max(jackknife - twice, -_MOST_TAKEN * of_cases)
        variance = of_cases + of_people
        if variance <= (1e-10 * max(abs(value), estimate.size)) ** 2 + 1e-30:
            return Inference(unbiased, 0.0, np.nan, np.nan, np.nan, has_lone_case)
        parts = parts * of_people / jackknife if jackknife else parts
        df = variance**2 / (of_cases**2 / df_cases + (parts**2 / np.maximum(sizes - 1, 1)).sum())
        # At the true value `value + x`, the variance is `variance + 2 * slope * x + bend * x**2`.
        drifts = self.by_person(estimate.drift + 0 * estimate.noise)
        slope, bend = sums @ drifts * variance / max(variance, jackknife), drifts @ drifts
        at_zero = variance - 2 * slope * value + bend * value**2
        p = 2 * special.stdtr(df, -abs(value) / np.sqrt(max(at_zero, 1e-300)))
        t = special.stdtrit(df, (1 + confidence) / 2)
        ends = np.roots([t**2 * bend - 1, 2 * t**2 * slope, t**2 * variance])
        ends = ends[np.isreal(ends)].real
        low, high = ends[ends < 0].max(initial=-np.inf), ends[ends > 0].min(initial=np.inf)
        return Inference(unbiased, variance**0.5, value + low, value + high, p, has_lone_case)

    def _case_part(self, estimate: Estimate) -> tuple[float, float, float, bool]:
        """The variance, its degrees of freedom, what people's noise adds to it, and a lone case."""
        # A case where all agree with the advice has no weight, but for rounding.
        kept = estimate.spread > 1e-12 * estimate.spread.max()
        sd = estimate.spread[kept] ** _SD_POWER
        columns = estimate.shares[kept] / sd[:, None]
        basis = _basis(columns)
        has_lone_case = bool((np.count_nonzero(columns, axis=0) == 1).any())
        if estimate.level[kept].any():
            levels = _span(estimate.level[kept] / sd[:, None])  # the options' columns add up to 0
            if len(sd) - basis.shape[1] - levels.shape[1] >= _SPARE_CASES:
                basis = _basis(np.column_stack([columns, levels]))
        leverage = (basis**2).sum(axis=1)
        weights = np.divide(sd**2, 1 - leverage, out=0 * sd, where=leverage < 1 - 1e-8)
        if not weights.any():
            return 0.0, 1.0, 0.0, has_lone_case
        totals = estimate.totals[kept] / sd
        variance = weights @ (totals - basis @ (basis.T @ totals)) ** 2
        inner = basis.T @ (weights[:, None] * basis)
        df = (weights @ (1 - leverage)) ** 2 / (weights**2 @ (1 - 2 * leverage) + (inner**2).sum())

        rows = estimate.used & kept[self.cases]
        places = (np.cumsum(kept) - 1)[self.cases[rows]]
        noise = sparse.csr_array(
            (estimate.noise[rows] / sd[places], (self.people[rows], places)),
            shape=(self.n_people, len(sd)),
        )
        fitted = noise @ basis
        overlap = (basis @ (fitted.T @ fitted) - 2 * (noise.T @ fitted)) * basis
        twice = weights @ ((noise * noise).sum(axis=0) + overlap.sum(axis=1))
        return variance, df, twice, has_lone_case


def mean_of_others(values: np.ndarray, cells: np.ndarray, people: np.ndarray) -> np.ndarray:
    """For each row, the mean of other people's values in its cell, or NaN if there are none."""
    own = np.unique(cells * (people.max() + 1) + people, return_inverse=True)[1]
    total = np.bincount(cells, values)[cells] - np.bincount(own, values)[own]
    n = np.bincount(cells)[cells] - np.bincount(own)[own]
    return np.divide(total, n, out=np.full(len(n), np.nan), where=n > 0)


def _basis(columns: np.ndarray) -> np.ndarray:
    return _span(columns / np.linalg.norm(columns, axis=0))


def _span(columns: np.ndarray) -> np.ndarray:
    vectors, sizes, _ = np.linalg.svd(columns, False)
    return vectors[:, sizes > _DISTINCT * sizes[0]]
