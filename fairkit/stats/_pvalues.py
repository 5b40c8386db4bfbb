"""Tail probabilities that keep their precision when tiny, and adjustments for many pairs."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from fairkit._core.holm import holm
from fairkit._core.typing import Array

ADJUSTMENTS = ("tukey", "holm", "bonferroni", "none")
SMALLEST_P = np.finfo(float).tiny
_ENDLESS_DF = 1e9
_WIDEST_RANGE = 24.0  # past it, only one pair at a time can be that far apart


def f_tail(statistic: Any, df: Any, df_res: Any) -> Array:
    """P(F > statistic), never less than the smallest float."""
    exact, limit = special.fdtrc(df, df_res, statistic), special.chdtrc(df, df * statistic)
    return np.maximum(np.where(np.isinf(df_res), limit, exact), SMALLEST_P)


def critical_t(df: Array, n_pairs: int = 1, n_means: int = 2, method: str = "none") -> Array:
    """The t whose adjusted p is 5%. Holm's method has no intervals, so Bonferroni's stand in."""
    df = np.minimum(df, _ENDLESS_DF)
    if method == "none" or n_pairs == 1:
        return -special.stdtrit(df, 0.025)
    if method != "tukey":
        level = 1 - 0.95 ** (1 / n_pairs) if method == "sidak" else 0.05 / n_pairs
        return -special.stdtrit(df, level / 2)
    known = np.unique(df[df > 0])
    if len(known) == 0:
        return df
    known = known if len(known) <= 64 else 1 / np.linspace(1 / known[0], 1 / known[-1], 64)
    t = -special.stdtrit(known, 0.025 / n_pairs)
    for _ in range(20):  # the factor changes slowly with t
        t = -special.stdtrit(known, 0.025 / _tukey_factor(t, known, n_means))
    return np.where(df > 0, np.interp(-1 / df, -1 / known, t), np.nan)


def adjust(p: Array, t: Array, df: Array, n_means: int, method: str) -> Array:
    """Adjust the two-sided p-values of pairs of `n_means` means. Tukey's needs all the pairs."""
    if method == "none" or n_means == 2:
        return p
    if method == "bonferroni":
        return np.minimum(p * len(p), 1)
    if method == "sidak":
        return -np.expm1(special.xlog1py(len(p), -p))
    if method == "holm":
        return holm(p)
    df = np.minimum(df, _ENDLESS_DF)
    batches = np.array_split(np.arange(len(p)), math.ceil(len(p) / 1_000))
    factor = np.concatenate([_tukey_factor(np.abs(t[b]), df[b], n_means) for b in batches])
    return np.minimum(p * factor, 1)


def _tukey_factor(t: Array, df: Array, n_means: int) -> Array:
    """The studentized range's tail at √2·t, over the two-sided tail of t.

    SciPy takes that tail as 1 − cdf, one value at a time: slow, and noise below 1e-12. Here
    both tails are integrals over the log of the estimated SD, on a grid around their peak.
    """
    t, df = t[:, None], df[:, None]
    below = 30 / df + 6 / np.sqrt(df)
    above = np.log1p(np.sqrt(200 / df) + 100 / df) / 2
    log_sd = -np.log1p(t**2 / df) / 2 - below + (below + above) * np.linspace(0, 1, 512)
    z = t * np.exp(log_sd)
    log_weights = df * (log_sd - np.expm1(2 * log_sd) / 2) + special.log_ndtr(-z)
    factor = np.exp(_log_range_factor(n_means)(np.minimum(math.sqrt(2) * z, _WIDEST_RANGE)))
    return (special.softmax(log_weights, axis=1) * factor).sum(axis=1)


@lru_cache(maxsize=16)
def _log_range_factor(n_means: int) -> CubicSpline:
    """By width: log of P(range of `n_means` normals > width) / P(range of two > width)."""
    widths = np.linspace(0, _WIDEST_RANGE, 961)[1:]
    step = 0.08
    largest = widths[:, None] / 2 + np.arange(-9, 9, step)
    log_below = special.log_ndtr(largest)
    far_below = np.exp(special.log_ndtr(largest - widths[:, None]) - log_below)
    any_far_below = -np.expm1(special.xlog1py(n_means - 1, -np.minimum(far_below, 1)))
    density = n_means * np.exp((n_means - 1) * log_below - largest**2 / 2) / math.sqrt(2 * math.pi)
    tail = step * (density * any_far_below).sum(axis=1)
    log_factor = np.log(tail / special.erfc(widths / 2))
    return CubicSpline(np.append(0, widths), np.append(0, log_factor))
