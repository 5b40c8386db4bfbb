"""Tables of each group's rates and of the gaps between groups, with intervals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, check_number, check_weights, show
from fairkit._core.counts import RATES, Outcomes, rate_of
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, check_group_count, encode_groups
from fairkit._core.intervals import bootstrap
from fairkit._core.labels import positive_is_favorable
from fairkit._core.order import check_same_order
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.rate_tables import gap_table, group_table
from fairkit._core.typing import Array, ArrayLike
from fairkit.metrics._by_group import GroupRows, Metric, metric_table, percentiles
from fairkit.metrics._docstrings import with_shared_parameters

_DEFAULT_N_BOOT = 200


@with_shared_parameters
def group_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    fp_cost: Any = None,
    fn_cost: Any = None,
    metrics: Mapping[str, Metric] | Metric | None = None,
    control_features: ArrayLike = None,
    confidence: float = 0.95,
    n_boot: int | None = None,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Each group's counts, rates and cost, or any metrics, with intervals.

    Read more in the :doc:`guide </guides/metrics-by-group>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {costs}
        Given together, they add the column ``cost``.
    metrics : dict or callable, optional
        In place of the rates: ``{name: function(y_true, y_pred)}``, such as any of scikit-learn's
        metrics. `y_true` and `y_pred` can then be whatever those take: several classes, numbers,
        scores or a matrix. Weights are passed as ``sample_weight``.
    control_features : array-like of shape (n_rows,) or (n_rows, n_columns), optional
        Strata, within each of which the groups are reported. They come first in the index.
    confidence : float, default=0.95
        The intervals' coverage.
    n_boot : int, optional
        Percentile intervals come from this many bootstrap samples, drawn within each group. By
        default rates get Wilson's intervals, cost a normal one, and `metrics` 200 samples. With 0,
        `metrics` have no intervals.
    random_state : int, optional
        Seeds the bootstrap.

    Returns
    -------
    DataFrame
        A row per group. ``count`` and the four outcomes (``true_positives`` and so on) count
        rows. ``base_rate``, ``selection_rate``, ``true_positive_rate``, ``false_positive_rate``,
        ``false_negative_rate``, ``precision``, ``accuracy`` and ``cost`` are weighted, and each
        has a ``_low`` and a ``_high`` column. An undefined rate is NaN, with a warning that
        names it. With `metrics` the columns are ``count`` and the metrics, with ``_low`` and
        ``_high`` for each that is a single number.

    Notes
    -----
    A rate is a ratio of the weights in a group's confusion matrix, such as TP / (TP + FN). Its
    interval is Wilson's [1]_, at the effective size (Σ w)² / Σ w². A bootstrap interval is the
    central share `confidence` of the samples in which the metric is defined [2]_.

    References
    ----------
    .. [1] Wilson (1927). Probable inference, the law of succession, and statistical inference.
       Journal of the American Statistical Association 22, 209-212.
    .. [2] Efron and Tibshirani (1993). An Introduction to the Bootstrap, chapter 13.

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> group_report(y, predicted, sensitive_features=sex)[["count", "selection_rate"]]
           count  selection_rate
    group
    f          2             0.5
    m          2             1.0
    >>> from sklearn.metrics import mean_absolute_error
    >>> paid, offered = [10, 20, 30, 40], [12, 18, 30, 46]
    >>> metrics = {"error": mean_absolute_error}
    >>> group_report(paid, offered, sensitive_features=sex, metrics=metrics, random_state=0)
           count  error  error_low  error_high
    group
    f          2    2.0        2.0         2.0
    m          2    3.0        0.0         6.0
    """
    if n_boot is None:
        n_boot = 0 if metrics is None else _DEFAULT_N_BOOT
    check_integer("n_boot", n_boot, low=0, high=1_000_000)
    check_number("confidence", confidence, low=0, high=1, exclusive=True)
    check_same_order(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        sample_weight=sample_weight,
        control_features=control_features,
    )
    if metrics is not None:
        for name, value in {"pos_label": pos_label, "fp_cost": fp_cost, "fn_cost": fn_cost}.items():
            if value is not None:
                raise InputError(
                    *(Parameter(name), " is for the built-in rates, and not for "),
                    *(Parameter("metrics"), ". Give a metric its options with functools.partial."),
                )
        true, predicted = _as_rows("y_true", y_true), _as_rows("y_pred", y_pred)
        groups = _within(encode_groups(sensitive_features, n=len(true)), control_features)
        rows = GroupRows(true, predicted, check_weights(sample_weight, len(true)))
        return metric_table(rows, groups, metrics, n_boot, confidence, make_rng(random_state))

    outcomes = Outcomes.resolve(
        y_true, y_pred, sensitive_features, sample_weight, pos_label, fp_cost, fn_cost
    )
    if control_features is not None:
        groups = _within(outcomes.groups, control_features)
        outcomes = replace(outcomes, groups=groups, cells=4 * groups.codes + outcomes.cells % 4)
    confusion = outcomes.confusion()
    report = group_table(confusion, confidence)
    if n_boot:
        cells, costs = bootstrap(outcomes, confusion, n_boot, make_rng(random_state))
        draws = {name: rate_of(cells, name) for name in RATES}
        if confusion.cost is not None:
            with np.errstate(invalid="ignore"):
                draws["cost"] = costs / cells.sum(axis=-1)
        for name, values in draws.items():
            report[f"{name}_low"], report[f"{name}_high"] = percentiles(values, confidence)
    return report


@with_shared_parameters
def gap_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """The gap of every constraint, with an interval.

    Read more in the :doc:`guide </guides/metrics-by-group>`.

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

    Notes
    -----
    A gap is the highest rate minus the lowest, or for ``disparate_impact`` 1 − lowest / highest.
    Two groups' Wilson intervals give one for their difference [1]_.

    References
    ----------
    .. [1] Newcombe (1998). Interval estimation for the difference between independent
       proportions: comparison of eleven methods. Statistics in Medicine 17, 873-890.

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> float(gap_report(y, predicted, sensitive_features=sex).loc["demographic_parity", "gap"])
    0.5
    """
    confusion = Outcomes.resolve(
        y_true, y_pred, sensitive_features, sample_weight, pos_label
    ).confusion()
    favorable = positive_is_favorable(y_true, y_pred, pos_label, favorable_label)
    return gap_table(confusion, favorable, confidence)


def _as_rows(name: str, values: ArrayLike) -> Array:
    rows = np.asarray(values)
    if not rows.ndim or not len(rows):
        raise InputError(Parameter(name), f" must have a value for each row; got {show(values)}.")
    return rows


def _within(groups: Groups, control_features: ArrayLike) -> Groups:
    """The combinations of strata and groups that have rows."""
    if control_features is None:
        return groups
    strata = encode_groups(
        control_features, n=len(groups.codes), parameter="control_features", allow_single=True
    )
    codes, pairs = pd.factorize(strata.codes * len(groups) + groups.codes, sort=True)
    check_group_count(len(pairs), f"{strata.source} × {groups.source}")
    first, second = (
        [name if isinstance(name, tuple) else (name,) for name in own.names]
        for own in (strata, groups)
    )
    names = [first[pair // len(groups)] + second[pair % len(groups)] for pair in pairs]
    plain = {"control_features": "control", "sensitive_features": "group"}
    return Groups(codes, names, [plain.get(c, c) for c in (*strata.columns, *groups.columns)])
