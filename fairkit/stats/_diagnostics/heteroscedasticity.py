"""Brown and Forsythe's (1974) test that groups have equal variances."""

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.stats._diagnostics.clusters import cluster_effect_p

# Two values lie equally far from their median, so their distances have no error.
_FEWEST_VALUES = 3


def equal_variance_p(residuals: Array, cell: Array) -> float:
    """The test's p, from one value for each independent unit. NaN if the cells are too small."""
    usable = np.bincount(cell)[cell] >= _FEWEST_VALUES
    residuals, cell = residuals[usable], pd.factorize(cell[usable])[0]
    if not len(cell):
        return np.nan
    medians = pd.Series(residuals).groupby(cell).median().to_numpy()
    distances = np.abs(residuals - medians[cell])
    return cluster_effect_p(distances - distances.mean(), cell, 1)
