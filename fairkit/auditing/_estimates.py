"""One measure of each group, with the intervals and tests that compare two groups.

Arrays have a row for each group, a last one for those of unknown group, and perhaps a column for
each segment. `own` and `other` are positions of groups, or arrays of them.
"""

import functools
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit
from scipy.stats import fisher_exact

from fairkit._core.intervals import wilson_bounds
from fairkit._core.typing import Array

Position = int | Array
# An estimate, and the ends of its interval.
Interval = tuple[Any, ...]
# Beyond this, SciPy's exact test overflows, and equals the normal one anyway.
_MAX_EXACT = 1e9


def columns(name: str, interval: Interval) -> dict[str, Any]:
    """An interval as the columns of a table."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


class Estimates:
    """Each group's `value`, from `low` to `high`, which is as precise as `n` equal rows make it."""

    value: Array
    low: Array
    high: Array
    n: Array
    # With fewer rows on either side, one segment's gap is too far from normal to be tested.
    fewest_to_test: int

    @property
    def interval(self) -> Interval:
        """The values and their intervals."""
        return self.value, self.low, self.high

    def gap(self, own: Position, other: Position) -> Interval:
        """The value of `own` minus that of `other`."""
        raise NotImplementedError

    def ratio(self, own: Position, other: Position) -> Interval:
        """The value of `own` over that of `other`; NaN where that is zero."""
        raise NotImplementedError

    def test_variance(self, own: Position, other: Position, gap: Array | None = None) -> Array:
        """The variance of the gap, for a test that it is `gap`, or else zero."""
        raise NotImplementedError

    def p(self, own: int, other: int) -> float:
        """The two-sided p-value of equal values."""
        raise NotImplementedError

    @np.errstate(all="ignore")
    def z(self, own: Position, other: Position) -> Array:
        """The size of the gap in standard errors."""
        gap = np.abs(self.value[own] - self.value[other])
        return np.nan_to_num(gap / np.sqrt(self.test_variance(own, other)))


class Proportions(Estimates):
    """Counted rates: Wilson's intervals, Newcombe's for a gap, and Fisher's exact test."""

    fewest_to_test = 5

    @np.errstate(all="ignore")
    def __init__(self, value: Array, n: Array, tail: float) -> None:
        self.value, self.n = value, np.nan_to_num(n).round(6)
        self.low, self.high = wilson_bounds(value, n, -ndtri(tail))

    def gap(self, own: Position, other: Position) -> Interval:
        """The rate of `own` minus that of `other`."""
        gap = self.value[own] - self.value[other]
        below, above = self.value - self.low, self.high - self.value
        return (
            gap,
            gap - np.hypot(below[own], above[other]),
            gap + np.hypot(above[own], below[other]),
        )

    @np.errstate(all="ignore")
    def ratio(self, own: Position, other: Position) -> Interval:
        """The rate of `own` over that of `other`, with their intervals joined on the log scale."""
        ratio = self.value[own] / np.where(self.value[other] > 0, self.value[other], np.nan)
        below, above = np.log(self.low / self.value), np.log(self.high / self.value)
        low = ratio / np.exp(np.hypot(below[own], above[other]))
        high = ratio * np.exp(np.hypot(above[own], below[other]))
        is_zero = ratio == 0
        return (
            ratio,
            np.where(is_zero, 0, low),
            np.where(is_zero, self.high[own] / self.low[other], high),
        )

    @np.errstate(all="ignore")
    def test_variance(self, own: Position, other: Position, gap: Array | None = None) -> Array:
        """The variance of the gap, for a test that it is `gap`, or else zero."""
        n, m = self.n[own], self.n[other]
        hits = n * self.value[own] + m * self.value[other]
        if gap is None:
            pooled = hits / (n + m)
            return pooled * (1 - pooled) * (1 / n + 1 / m)
        # Shrunk as by Agresti and Caffo, so that a rate of 0 or 1 has some variance too.
        pooled, shift = (hits + 1) / (n + m + 2), gap / (n + m)
        first, second = (
            np.maximum(expected * (1 - expected), 1 / (size + 4)) / size
            for expected, size in ((pooled + shift * m, n), (pooled - shift * n, m))
        )
        return first + second

    def p(self, own: int, other: int) -> float:
        """Fisher's exact test. Weighted rows count by their effective number."""
        n = self.n[[own, other]].round()
        if not n.all():
            return np.nan
        if n.sum() > _MAX_EXACT:
            return float(2 * ndtr(-self.z(own, other)))
        hits = (self.value[[own, other]] * n).round()
        return _fisher(*map(int, (*hits, *(n - hits))))


@functools.lru_cache(maxsize=10_000)
def _fisher(*cells: int) -> float:
    return float(fisher_exact([cells[:2], cells[2:]]).pvalue)


class Means(Estimates):
    """Independent means: Welch's interval for a gap, and Fieller's for a ratio."""

    fewest_to_test = 10

    @np.errstate(all="ignore")
    def __init__(self, value: Array, variance: Array, n: Array, tail: float) -> None:
        self.value, self.variance, self.n, self._tail = (
            value,
            variance,
            np.nan_to_num(n).round(6),
            tail,
        )
        half = -stdtrit(n - 1, tail) * np.sqrt(variance)
        self.low, self.high = value - half, value + half

    @np.errstate(all="ignore")
    def df(self, own: Position, other: Position) -> Array:
        """Welch and Satterthwaite's degrees of freedom."""
        first, second, n, m = self.variance[own], self.variance[other], self.n[own], self.n[other]
        df = (first + second) ** 2 / (first**2 / (n - 1) + second**2 / (m - 1))
        return np.where(first + second == 0, n + m - 2, df)

    def gap(self, own: Position, other: Position) -> Interval:
        """The mean of `own` minus that of `other`."""
        gap = self.value[own] - self.value[other]
        half = -stdtrit(self.df(own, other), self._tail) * np.sqrt(self._gap_variance(own, other))
        return gap, gap - half, gap + half

    @np.errstate(all="ignore")
    def ratio(self, own: Position, other: Position) -> Interval:
        """The mean of `own` over that of `other`. If that could be zero, there is no upper end."""
        top, base = self.value[own], np.where(self.value[other] > 0, self.value[other], np.nan)
        squared = stdtrit(self.df(own, other), self._tail) ** 2
        # The ends are the roots of a·r² − 2b·r + c.
        a = base**2 - squared * self.variance[other]
        b = top * base - squared * self._covariance(own, other)
        c = top**2 - squared * self.variance[own]
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        low = np.where(a <= 0, 0, np.maximum((b - root) / a, 0))
        return top / base, low, np.where(a <= 0, np.inf, (b + root) / a)

    def test_variance(self, own: Position, other: Position, gap: Array | None = None) -> Array:
        """The larger of Welch's variance and the pooled one.

        Where values are skewed, a small group with a low mean also shows too little spread.
        """
        return np.maximum(self._gap_variance(own, other), self._pooled_variance(own, other))

    def p(self, own: int, other: int) -> float:
        """The t test, with `test_variance`."""
        return float(2 * stdtr(self.df(own, other), -self.z(own, other)))

    def _covariance(self, own: Position, other: Position) -> Array | float:
        return 0.0

    def _gap_variance(self, own: Position, other: Position) -> Array:
        variance = self.variance[own] + self.variance[other] - 2 * self._covariance(own, other)
        return np.maximum(variance, 0)

    @np.errstate(all="ignore")
    def _pooled_variance(self, own: Position, other: Position) -> Array:
        n, m = self.n[own], self.n[other]
        squares = self.variance[own] * n * (n - 1) + self.variance[other] * m * (m - 1)
        return squares / (n + m - 2) * (1 / n + 1 / m)


class RegressionMeans(Means):
    """The coefficients of a regression, which are correlated.

    `robust` is their sandwich covariance and `pooled` the one for equal spreads, with groups on the
    first two axes. Rates are kept from 0 to 1.
    """

    def __init__(
        self, value: Array, robust: Array, pooled: Array, n: Array, tail: float, *, is_rate: bool
    ) -> None:
        self._robust, self._pooled, groups = robust, pooled, np.arange(len(value))
        super().__init__(value, np.maximum(robust[groups, groups], 0), n, tail)
        if is_rate:
            self.value, self.low, self.high = np.clip(self.interval, 0, 1)

    def _covariance(self, own: Position, other: Position) -> Array:
        return self._robust[own, other]

    def _pooled_variance(self, own: Position, other: Position) -> Array:
        return self._pooled[own, own] + self._pooled[other, other] - 2 * self._pooled[own, other]
