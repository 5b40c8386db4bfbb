"""The one-way F test that rows of the same cluster, such as a subject or an item, are alike."""

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._levels import level_means
from fairkit.stats._pvalues import f_tail


def cluster_effect_p(residuals: Array, level: Array, df_used: int, df: int | None = None) -> float:
    """The test's p, or NaN if it has no degrees of freedom or the residuals are all zero.

    `level` numbers the clusters from 0. `df_used` went into the model that left `residuals`, and
    `df` is what the clusters add to it: by default, one less than their number.
    """
    df = int(level.max()) if df is None else df
    df_res = len(residuals) - df_used - df
    if min(df, df_res) < 1 or not residuals.any():
        return np.nan
    residuals = residuals / np.abs(residuals).max()
    effects = level_means(residuals, level)
    error = max(np.sum((residuals - effects) ** 2), np.finfo(float).eps)
    return float(f_tail((effects @ effects / df) / (error / df_res), df, df_res))
