"""Brown and Forsythe's (1974) test that groups have equal variances."""

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._diagnostics.clusters import cluster_effect_p

# Two values lie equally far from their median, so their distances have no error.
_FEWEST_VALUES = 3


def equal_variance_p(residuals: Array, cell: Array) -> float:
    """The test's p, from one value for each independent unit. NaN if the cells are too small."""
    usable = np.bincount(cell)[cell] >= _FEWEST_VALUES
    if not usable.any():
        return np.nan
    residuals = residuals[usable]
    _, cell, counts = np.unique(cell[usable], return_inverse=True, return_counts=True)
    middles = np.cumsum(counts) - 1 - np.array([counts - 1, counts]) // 2
    medians = residuals[np.lexsort((residuals, cell))[middles]].mean(axis=0)
    distances = np.abs(residuals - medians[cell])
    return cluster_effect_p(distances - distances.mean(), cell, 1)
