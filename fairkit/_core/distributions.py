"""How far apart the groups' distributions of a numeric prediction lie."""

import numpy as np

from fairkit._core.checks import check_choice, check_weights
from fairkit._core.constraints import FINE_STEP
from fairkit._core.groups import Groups, encode_groups
from fairkit._core.labels import numeric_target
from fairkit._core.order import check_same_order
from fairkit._core.targets import check_group_rows, rows_by_group
from fairkit._core.typing import Array, ArrayLike

METHODS = ("to_overall", "between_groups")


def grouped_predictions(
    y_true: ArrayLike, y_pred: ArrayLike, sensitive_features: ArrayLike, sample_weight: ArrayLike
) -> tuple[Array, Groups, Array | None]:
    """Checked predictions, groups and weights."""
    check_same_order(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        sample_weight=sample_weight,
    )
    values = numeric_target(y_pred, "y_pred")
    if y_true is not None and len(y_true) != len(values):
        raise ValueError(f"y_true has {len(y_true):,} rows but y_pred has {len(values):,}.")
    groups = encode_groups(sensitive_features, n=len(values))
    weights = check_weights(sample_weight, len(values))
    check_group_rows(groups, weights, least=1)
    return values, groups, weights


def distribution_gap(
    values: Array,
    codes: Array,
    n_groups: int,
    weights: Array | None = None,
    method: str = "to_overall",
    *,
    counted: Array | None = None,
) -> float:
    """The exact parity gap of `values`, in two sorts for any number of groups.

    Groups without rows or weight are left out, and so are those outside the mask `counted`.
    """
    check_choice("method", method, METHODS)
    if weights is None:
        weights = np.ones(len(values))
    elif not weights.all():
        values, codes, weights = (part[weights > 0] for part in (values, codes, weights))
    order = np.argsort(values)
    values, codes, weights = values[order], codes[order], weights[order]
    before, after = _own_group_shares(codes, n_groups, weights)
    if counted is not None:
        before[~counted[codes]], after[~counted[codes]] = 1, 0

    # A group is furthest ahead just after one of its rows, and furthest behind just before one.
    cuts = np.flatnonzero(values[1:] != values[:-1])
    highest = np.maximum.accumulate(after)[cuts]
    lowest = np.minimum.accumulate(before[::-1])[::-1][cuts + 1]
    if method == "between_groups":
        gaps = highest - lowest
    else:
        overall = np.cumsum(weights)[cuts] / weights.sum()
        gaps = np.maximum(highest - overall, overall - lowest)
    return float(min(gaps.max(initial=0.0), 1.0))


def large_groups(groups: Groups, weights: Array | None, tolerance: float) -> Array:
    """A mask of the groups in which no row moves a share by more than the tolerance.

    If there are not two, as at a tolerance of 0, it also marks those with 50 rows or half the
    largest group's weight, as the rules for classifiers do.
    """
    heaviest, sizes = np.zeros(len(groups)), groups.sizes(weights)
    np.maximum.at(heaviest, groups.codes, 1.0 if weights is None else weights)
    is_large = heaviest <= tolerance * sizes
    if is_large.sum() > 1:
        return is_large
    return is_large | (heaviest <= FINE_STEP * sizes) | (2 * sizes >= sizes.max())


def gap_noise(groups: Groups, weights: Array) -> Array:
    """For each group, the standard error of its share above the median less the overall share."""
    squares = groups.sizes(weights**2)
    sizes = np.divide(
        groups.sizes(weights) ** 2, squares, out=np.ones(len(groups)), where=squares > 0
    )
    shares = groups.sizes(weights) / weights.sum()
    from_each = shares**2 / sizes
    return 0.5 * np.sqrt((1 - shares) ** 2 / sizes + from_each.sum() - from_each)


def _own_group_shares(codes: Array, n_groups: int, weights: Array) -> tuple[Array, Array]:
    """The share of each row's group that comes before it, without and with the row itself."""
    before, after = np.zeros(len(codes)), np.empty(len(codes))
    for rows in rows_by_group(codes, n_groups):
        if len(rows):
            running = np.cumsum(weights[rows])
            running /= running[-1]
            before[rows[1:]], after[rows] = running[:-1], running
    return before, after
