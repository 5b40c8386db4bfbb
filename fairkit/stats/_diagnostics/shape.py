"""The shape of a response: how often its values tie, and whether its errors are skewed."""

import numpy as np
from scipy import special

from fairkit._core.typing import Array


def tie_probability(values: Array) -> float:
    """The chance that two rows have the same value."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1.0) / (len(values) * (len(values) - 1.0)))


def skewness_p(residuals: Array, n_independent: int) -> float:
    """The two-sided p of the residuals' skewness, by its standard error in a normal sample."""
    n = n_independent
    if n < 3 or not residuals.any():
        return np.nan
    residuals = residuals / np.abs(residuals).max()
    squares = residuals**2
    skewness = np.mean(squares * residuals) / squares.mean() ** 1.5
    se = np.sqrt(6 * (n - 2) / ((n + 1) * (n + 3)))
    return float(2 * special.ndtr(-abs(skewness) / se))
