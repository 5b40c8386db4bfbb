"""Tables of each group's rates and of the gaps between groups, with intervals."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer
from fairkit._core.counts import (
    RATES,
    Outcomes,
    rate_of,
)
from fairkit._core.intervals import bootstrap
from fairkit._core.labels import positive_is_favorable
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.rate_tables import gap_table, group_table
from fairkit.metrics._docstrings import with_shared_parameters


@with_shared_parameters
def group_report(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    sample_weight: Any = None,
    pos_label: Any = None,
    fp_cost: Any = None,
    fn_cost: Any = None,
    confidence: float = 0.95,
    n_boot: int = 0,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Each group's counts, rates and cost, with intervals.

    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {costs}
        Given together, they add the column ``cost``.
    confidence : float, default=0.95
        The intervals' coverage.
    n_boot : int, default=0
        With 0, rates get Wilson intervals and cost a normal one. Otherwise all get percentile
        intervals from this many bootstrap samples, drawn within each group.
    random_state : int, optional
        Seeds the bootstrap.

    Returns
    -------
    DataFrame
        A row per group. ``count`` and the four outcomes (``true_positives`` and so on) count
        rows. ``base_rate``, ``selection_rate``, ``true_positive_rate``, ``false_positive_rate``,
        ``false_negative_rate``, ``precision``, ``accuracy`` and ``cost`` are weighted, and each
        has a ``_low`` and a ``_high`` column. An undefined rate is NaN, with a warning that
        names it.

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> group_report(y, predicted, sensitive_features=sex)[["count", "selection_rate"]]
           count  selection_rate
    group
    f          2             0.5
    m          2             1.0
    """
    check_integer("n_boot", n_boot, low=0, high=1_000_000)
    outcomes = Outcomes.resolve(
        y_true, y_pred, sensitive_features, sample_weight, pos_label, fp_cost, fn_cost
    )
    tally = outcomes.tally()
    report = group_table(tally, confidence)
    if n_boot:
        weights, costs = bootstrap(outcomes, tally, n_boot, make_rng(random_state))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            draws = {name: rate_of(weights, name) for name in RATES}
            if tally.cost is not None:
                draws["cost"] = costs / weights.sum(axis=-1)
            tails = [(1 - confidence) / 2, (1 + confidence) / 2]
            # With few samples, the default quantiles would lie too far in.
            for name, values in draws.items():
                report[f"{name}_low"], report[f"{name}_high"] = np.nanquantile(
                    values, tails, axis=0, method="weibull"
                )
    return report


@with_shared_parameters
def gap_report(
    y_true: Any,
    y_pred: Any,
    *,
    sensitive_features: Any,
    sample_weight: Any = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """The gap of every constraint, with an interval.

    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    favorable_label : label, optional
        The outcome that people want, for ``disparate_impact``; by default `pos_label`.
    confidence : float, default=0.95
        The intervals' coverage. They come from Newcombe's intervals for each pair of groups, and
        allow for the number of pairs, so that they reach zero for a fair model.

    Returns
    -------
    DataFrame
        A row per constraint, with ``gap``, ``gap_low`` and ``gap_high``. ``average_odds`` is
        there for two groups only. An undefined gap is NaN, with a warning that names the cause.

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> float(gap_report(y, predicted, sensitive_features=sex).loc["demographic_parity", "gap"])
    0.5
    """
    tally = Outcomes.resolve(y_true, y_pred, sensitive_features, sample_weight, pos_label).tally()
    favorable = positive_is_favorable(y_true, y_pred, pos_label, favorable_label)
    return gap_table(tally, favorable, confidence)
