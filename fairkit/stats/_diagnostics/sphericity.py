"""Mauchly's (1940) test of sphericity, and Greenhouse and Geisser's (1959) epsilon."""

from typing import NamedTuple

import numpy as np
from scipy import special

from fairkit._core.typing import Array


class Sphericity(NamedTuple):
    """The test is NaN with fewer subjects than contrasts. Epsilon is 1 under sphericity."""

    W: float
    chi_sq: float
    df: int
    p: float
    epsilon: float


def sphericity(scores: Array, df: int) -> Sphericity:
    """Check residual `scores`, subjects × orthonormal contrasts, with `df` degrees of freedom."""
    q = scores.shape[1]
    df_test = q * (q + 1) // 2 - 1
    if not scores.any():
        return Sphericity(np.nan, np.nan, df_test, np.nan, np.nan)
    variances = np.linalg.svd(scores / np.abs(scores).max(), compute_uv=False) ** 2
    epsilon = variances.sum() ** 2 / (q * variances @ variances)
    if df < q or variances.min() <= 1e-20 * variances.max():
        return Sphericity(np.nan, np.nan, df_test, np.nan, epsilon)
    log_w = np.log(variances / variances.mean()).sum()
    # Box's (1949) expansion to the second order, as R's mauchly.test has it.
    size = df - (2 * q**2 + q + 2) / (6 * q)
    second = (q + 2) * (q - 1) * (q - 2) * (2 * q**3 + 6 * q**2 + 3 * (q + 1) + 2)
    second /= 288 * (q * size) ** 2
    chi_sq = -size * log_w
    tail, further = special.chdtrc([df_test, df_test + 4], chi_sq)
    p = min(tail + second * (further - tail), 1.0)
    return Sphericity(np.exp(log_w), chi_sq, df_test, p, epsilon)
