"""An employer's private utility shocks: any bounded SciPy distribution, behind one interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter

Curve = Callable[[np.ndarray], np.ndarray]

_MAX_ATOMS = 1_000_000
# Lifts a discrete value, so that rounding cannot turn a sum of exactly zero into a refusal.
_TIE = 1e-12
# The most that one cell of an integral can be off. Away from jumps and kinks it is far less.
_CELL_ERROR = 2e-9


class ContinuousShock:
    """A distribution with a density, from either of SciPy's two interfaces."""

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution
        self.low, self.high = map(float, distribution.support())
        self.mean = float(distribution.mean())

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw independent values."""
        if hasattr(self.distribution, "rvs"):
            return self.distribution.rvs(size=size, random_state=rng)
        return self.distribution.sample(size, rng=rng)

    def survival(self, threshold: np.ndarray) -> np.ndarray:
        """P(X ≥ threshold)."""
        if hasattr(self.distribution, "sf"):
            return self.distribution.sf(threshold)
        return self.distribution.ccdf(threshold)

    def partial_expectation(self, increasing: Curve) -> Curve:
        """The function t → E[increasing(X); X ≥ t]."""
        # A cell's error is at most its mass times the rise across it. Halving the cells where
        # that is large finds peaks, jumps and unbounded densities without being told of them.
        edges = np.linspace(self.low, self.high, 257)
        tails, heights = self.survival(edges), increasing(edges)
        while True:
            middles = (edges[:-1] + edges[1:]) / 2
            coarse = -np.diff(tails) * np.diff(heights) > _CELL_ERROR
            cells = np.flatnonzero(coarse & (edges[:-1] < middles) & (middles < edges[1:]))
            if not cells.size:
                break
            edges = np.insert(edges, cells + 1, middles[cells])
            tails = np.insert(tails, cells + 1, self.survival(middles[cells]))
            heights = np.insert(heights, cells + 1, increasing(middles[cells]))
        above = _reverse_cumsum(-np.diff(tails) * increasing(middles))
        return partial(self._partial_expectation_at, increasing, edges, tails, above)

    def _partial_expectation_at(
        self,
        increasing: Curve,
        edges: np.ndarray,
        tails: np.ndarray,
        above: np.ndarray,
        threshold: np.ndarray,
    ) -> np.ndarray:
        threshold = np.clip(threshold, self.low, self.high)
        edge = np.searchsorted(edges, threshold)
        return above[edge] + (self.survival(threshold) - tails[edge]) * increasing(
            (threshold + edges[edge]) / 2
        )


class DiscreteShock:
    """A distribution on finitely many values."""

    def __init__(self, values: np.ndarray, masses: np.ndarray) -> None:
        values, masses = values[masses > 0], masses[masses > 0]
        self.low, self.high = float(values[0]), float(values[-1])
        self._masses = masses / masses.sum()
        self.mean = float(values @ self._masses)
        self._values = values + _TIE
        self._tails = np.minimum(_reverse_cumsum(self._masses), 1)

    def draw(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Draw independent values."""
        return rng.choice(self._values, size, p=self._masses)

    def survival(self, threshold: np.ndarray) -> np.ndarray:
        """P(X ≥ threshold)."""
        return self._look_up(self._tails, threshold)

    def partial_expectation(self, increasing: Curve) -> Curve:
        """The function t → E[increasing(X); X ≥ t]."""
        return partial(self._look_up, _reverse_cumsum(self._masses * increasing(self._values)))

    def _look_up(self, sums: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        return sums[np.searchsorted(self._values, threshold)]


Shock = ContinuousShock | DiscreteShock


def as_shock(name: str, distribution: Any) -> Shock:
    """Check the distribution given for the parameter `name`, and wrap it."""
    low, high = _bounds(name, distribution)
    family = getattr(distribution, "dist", distribution)
    if hasattr(family, "xk"):  # rv_discrete(values=...), perhaps shifted
        return DiscreteShock(family.xk + (low - family.xk[0]), family.pk)
    classic = isinstance(family, stats.rv_discrete)
    if not classic and not isinstance(distribution, getattr(stats, "Binomial", ())):
        return ContinuousShock(distribution)
    if high - low >= _MAX_ATOMS:
        raise InputError(
            Parameter(name),
            f" takes {high - low + 1:,.0f} values, and the limit is {_MAX_ATOMS:,}. "
            "Use a continuous distribution.",
        )
    values = low + np.arange(round(high - low) + 1)
    if classic:  # its pmf is zero at a value that a fractional shift has rounded
        return DiscreteShock(values, np.diff(distribution.cdf(values + 0.5), prepend=0))
    return DiscreteShock(values, distribution.pmf(values))


def _bounds(name: str, distribution: Any) -> tuple[float, float]:
    example = "such as scipy.stats.uniform(loc=-1, scale=2) or scipy.stats.truncnorm(-2, 2)"
    try:
        low, high = map(float, distribution.support())
    except (AttributeError, TypeError) as error:
        raise InputError(
            Parameter(name),
            f" must be one SciPy distribution with its parameters set, {example}; "
            f"got {show(distribution)}.",
        ) from error
    if np.isnan([low, high]).any():
        raise InputError(
            Parameter(name),
            f" has parameters that SciPy rejects, so its support is [{low}, {high}]. "
            f"Give a valid distribution, {example}.",
        )
    if np.isinf([low, high]).any():
        raise InputError(
            Parameter(name), f" must be bounded, {example}; its support is [{low:g}, {high:g}]."
        )
    return low, high


def _reverse_cumsum(terms: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(terms[::-1])[::-1], 0.0)
