"""The response in each cell of a factorial design."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.frames import Names
from fairkit._core.typing import Features
from fairkit.stats._art.design import Design, read_design
from fairkit.stats._pvalues import critical_t


def describe_cells(
    data: Features,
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

    Notes
    -----
    The median's interval runs from the k-th lowest to the k-th highest of the n values, where k is
    the 2.5% quantile of the binomial distribution with n trials and probability one half.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import describe_cells
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> describe_cells(data, dv="y", between="arm")["mean"].tolist()
    [2.0, 7.0]
    """
    return cell_table(read_design(data, dv, between, within, subject, None, average_trials=True))


def cell_table(design: Design) -> pd.DataFrame:
    """The table of `describe_cells`, for a design with a row per subject and cell."""
    n, means = design.counts, design.cell_means(design.response)
    df = np.where(n > 1, n - 1, np.nan)
    sd = np.sqrt(design.cell_means((design.response - means[design.cell]) ** 2) * n / df)
    margin = critical_t(df) * sd / np.sqrt(n)
    rank = stats.binom.ppf(0.025, n, 0.5).astype(int)
    ends = design.starts + np.array([rank - 1, n - np.maximum(rank, 1)])
    low, high = np.where(rank > 0, design.response[ends], np.nan)
    columns = {
        "n": n,
        "mean": means,
        "sd": sd,
        "mean_low": means - margin,
        "mean_high": means + margin,
        "median": design.cell_medians,
        "median_low": low,
        "median_high": high,
    }
    codes = np.indices(design.shape).reshape(len(design.shape), -1)
    levels = [pd.Index(names, tupleize_cols=False) for names in design.levels]
    return pd.DataFrame(columns, index=pd.MultiIndex(levels, codes, names=design.factors))
