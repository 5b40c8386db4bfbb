"""The shape of a response: its ties, and the skew and the tails of its errors."""

import numpy as np
from scipy import special

from fairkit._core.typing import Array


def tie_probability(values: Array) -> float:
    """The chance that two rows have the same value."""
    counts = np.unique(values, return_counts=True)[1]
    return float(counts @ (counts - 1.0) / (len(values) * (len(values) - 1.0)))


def skewness_p(residuals: Array, cell: Array, n_independent: int) -> float:
    """The two-sided p of the cells' mean skewness, which unequal spreads do not disturb.

    Each cell's skewness has its exact variance in a normal sample. With fewer independent units
    than rows, a unit's rows count as one.
    """
    n = np.bincount(cell)
    residuals = residuals / max(np.abs(residuals).max(), np.finfo(float).tiny)
    squares = residuals**2
    variances = np.bincount(cell, squares) / n
    usable = (n > 2) & (variances > 1e-20)
    if not usable.any():
        return np.nan
    total = np.sum(np.bincount(cell, squares * residuals)[usable] / variances[usable] ** 1.5)
    n = n[usable].astype(float)
    variance = np.sum(n**2 * 6 * (n - 2) / ((n + 1) * (n + 3))) * len(cell) / n_independent
    return float(2 * special.ndtr(-abs(total) / np.sqrt(variance)))


def tail_ratio(deviations: Array) -> float:
    """Their SD over the one that their quartiles imply: 1 if they are normal, 2 if log-normal."""
    low, high = np.quantile(deviations, [0.25, 0.75])
    if low == high:
        return np.nan
    return float(np.std(deviations / (high - low)) * 2 * special.ndtri(0.75))
