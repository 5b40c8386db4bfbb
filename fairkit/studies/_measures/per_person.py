"""Disparity and influence on plain arrays. People and cases are numbered from 0."""

import numpy as np

from fairkit._core.typing import Array

# A mean of equal prices can miss them by this share, and dividing by that would give 10¹⁵.
_ROUNDING = 1e-12


def mean_by(codes: Array, values: Array, n: int) -> Array:
    """The mean of the values that are not NaN for each of `n` codes, or NaN if it has none."""
    known = ~np.isnan(values)
    totals = np.bincount(codes[known], values[known], n)
    sizes = np.bincount(codes[known], minlength=n)
    return np.divide(totals, sizes, out=np.full(n, np.nan), where=sizes > 0)


def gap_by(people: Array, values: Array, protected: Array, n: int) -> Array:
    """Each person's mean in the protected rows minus their mean in the other rows."""
    means = mean_by(2 * people + protected, values, 2 * n)
    return means[1::2] - means[::2]


def influence(values: Array, advice: Array, baseline: Array, min_distance: float) -> Array:
    """The share of the way from the baseline to the advice at which each value lies."""
    pull = advice - baseline
    far = np.abs(pull) > min_distance + _ROUNDING * np.maximum(np.abs(advice), np.abs(baseline))
    return np.divide(values - baseline, pull, out=np.full(len(pull), np.nan), where=far)


def influence_gaps(
    people: Array, influences: Array, is_above: Array, protected: Array, n: int
) -> tuple[Array, Array]:
    """Each person's gap in influence where the advice is above the baseline, and below it."""
    gaps = gap_by(2 * people + is_above, influences, protected, 2 * n)
    return gaps[1::2], gaps[::2]
