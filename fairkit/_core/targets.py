"""What a regression needs of its model, target, weights and groups."""

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from fairkit._core.checks import listing, show
from fairkit._core.groups import Groups
from fairkit._core.labels import numeric_target
from fairkit._core.typing import ArrayLike, Estimator, Features


def check_regressor(estimator: Estimator) -> None:
    """Refuse a classifier, and anything that is no model at all."""
    is_model = hasattr(estimator, "predict") and not isinstance(estimator, type)
    if not is_model or (isinstance(estimator, BaseEstimator) and is_classifier(estimator)):
        raise ValueError(
            f"estimator must be a regressor, such as LinearRegression(); got {show(estimator)}."
        )


def predict_numbers(model: Estimator, X: Features) -> np.ndarray:
    """A model's predictions as a vector of finite floats."""
    values = np.asarray(model.predict(X), dtype=float).ravel()
    if not np.isfinite(values).all():
        raise ValueError(
            f"estimator ({type(model).__name__}) predicted NaN or infinity. Scale the features, "
            "or use another model."
        )
    return values


def varying_target(y: ArrayLike, n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """One finite number per row, not all the same among the rows that have weight."""
    values = numeric_target(y)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows but y has {len(values):,}.")
    counted = values if weights is None else values[weights > 0]
    if counted.min() == counted.max():
        raise ValueError(
            f"y is constant: it is {show(counted[0])} in all {len(counted):,} sample(s), so there "
            "is nothing to predict. Check the target column."
        )
    return values


def check_group_rows(groups: Groups, weights: np.ndarray | None, *, least: int) -> None:
    """Refuse groups with fewer than `least` rows that have weight."""
    counts = groups.sizes(None if weights is None else weights > 0)
    small = np.flatnonzero(counts < least)
    if len(small):
        how_many = "only one row" if (counts[small] == 1).all() else "too few rows"
        counted = "" if weights is None else " with a sample_weight above zero"
        raise ValueError(
            f"{groups.source} has {how_many}{counted} in the group(s) "
            f"{listing(groups.names[i] for i in small)}; each group needs at "
            f"least {least}. Merge small groups, or drop their rows."
        )


def rows_by_group(codes: np.ndarray, n_groups: int) -> list[np.ndarray]:
    """The positions of each group's rows, in their order."""
    # NumPy sorts 16-bit integers by radix, in linear time.
    order = np.argsort(codes.astype(np.min_scalar_type(n_groups)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_groups))[:-1])
