"""The response in each cell of a factorial design."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.frames import Names
from fairkit.stats._art.design import read_design


def describe_cells(
    data: Any,
    *,
    dv: Hashable,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
) -> pd.DataFrame:
    """Give each cell's size, mean, SD and median, with 95% intervals.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data, dv, between, within, subject
        The table, its response, its factors and its column of subjects. A subject counts once in
        a cell, with the mean of their trials.

    Returns
    -------
    DataFrame
        A row per cell: ``n``, ``mean``, ``sd``, ``mean_low`` and ``mean_high`` (t interval),
        ``median``, ``median_low`` and ``median_high`` (distribution-free, from six values on).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import describe_cells
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> describe_cells(data, dv="y", between="arm")["mean"].tolist()
    [2.0, 7.0]
    """
    design = read_design(data, dv, between, within, subject, None if subject is None else "mean")
    values = pd.Series(design.response).groupby(design.cell)
    cells = values.agg(n="size", mean="mean", sd="std")
    margin = stats.t.ppf(0.975, design.counts - 1) * values.sem()
    rank = stats.binom.ppf(0.025, design.counts, 0.5).astype(int)
    ends = design.starts + np.array([rank - 1, design.counts - np.maximum(rank, 1)])
    low, high = np.where(rank > 0, design.response[ends], np.nan)
    cells = cells.assign(mean_low=cells["mean"] - margin, mean_high=cells["mean"] + margin)
    cells = cells.assign(median=values.median(), median_low=low, median_high=high)
    return cells.set_axis(pd.MultiIndex.from_product(design.levels, names=design.factors))
