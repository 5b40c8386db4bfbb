"""The parity gap of numeric predictions."""

from fairkit._core.distributions import distribution_gap, grouped_predictions
from fairkit._core.typing import ArrayLike


def regression_parity_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    method: str = "to_overall",
) -> float:
    """Measure the demographic parity gap of numeric predictions.

    The gap is the largest value of ``|P(f >= z | group) - P(f >= z)|`` over all groups and all
    cut-offs z. At 0, any cut-off selects the same share of every group.

    Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or None
        Not used, beyond a check of its length: parity depends on the predictions alone.
    y_pred : array-like of shape (n_samples,)
        The predictions.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, n_columns)
        Each row's group. With several columns, the groups are their combinations.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row.
    method : {"to_overall", "between_groups"}, default="to_overall"
        Compare each group with all rows, or with each other group. The second is the largest
        Kolmogorov-Smirnov distance between two groups, and is never the smaller.

    Returns
    -------
    float
        The exact gap, from 0 to 1.

    Notes
    -----
    It is the largest value of ``|P(f >= z | g) - P(f >= z)|`` over groups g and cut-offs z.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair Regression: Quantitative Definitions and Reduction-based
    Algorithms".

    Examples
    --------
    >>> from fairkit.metrics import regression_parity_difference
    >>> prices, groups = [1.5, 2.5, 10.5, 20.5], ["a", "a", "b", "b"]
    >>> regression_parity_difference(prices, prices, sensitive_features=groups)
    0.5
    >>> regression_parity_difference(
    ...     prices, prices, sensitive_features=groups, method="between_groups"
    ... )
    1.0
    """
    values, groups, weights = grouped_predictions(y_true, y_pred, sensitive_features, sample_weight)
    return distribution_gap(values, groups.codes, len(groups), weights, method)
