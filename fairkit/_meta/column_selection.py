"""Which columns of X a wrapped model picks, where a ColumnTransformer says so."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from fairkit._core.checks import show
from fairkit._core.columns import as_keys, as_table, column_names
from fairkit._core.typing import Estimator, Features


def picked_positions(estimator: Estimator, X: Features) -> list[int] | None:
    """The columns that the model's first step lets through; None if it does not pick any."""
    step = first_selector(estimator)
    if step is None:
        return None
    X = as_table(X)
    listed: set[int] = set()
    dropped: set[int] = set()
    for _, transformer, columns in step.transformers:
        (dropped if transformer == "drop" else listed).update(_positions(columns, X))
    if step.remainder != "drop":
        listed |= set(range(X.shape[1])) - dropped
    return sorted(listed)


def check_not_named(estimator: Estimator, X: Features, hidden: list[int]) -> None:
    """Refuse a model that asks by name for a column which it will not be given."""
    step, names = first_selector(estimator), column_names(X)
    if step is None or names is None:
        return
    asked = [key for *_, keys in step.transformers for key in as_keys(keys) if isinstance(key, str)]
    for position in hidden:
        if names[position] in asked:
            raise ValueError(
                f"The model's ColumnTransformer lists {show(names[position])}, which "
                "is hidden from it, as a sensitive column or as the key. Take it off that list."
            )


def check_not_moved(estimator: Estimator, X: Features, hidden: list[int]) -> None:
    """Refuse a model that would pick other columns once the `hidden` ones are taken out."""
    step = first_selector(estimator)
    if step is None or not hidden:
        return
    kept = np.delete(np.arange(as_table(X).shape[1]), hidden)
    for *_, columns in step.transformers:
        keys = [columns.start, columns.stop] if isinstance(columns, slice) else as_keys(columns)
        if not any(isinstance(key, Integral | np.bool_) for key in keys):
            continue
        try:
            after = np.ravel(kept[columns]).tolist()
        except IndexError:
            after = None
        if after != [position for position in _positions(columns, X) if position not in hidden]:
            raise ValueError(
                f"The model's ColumnTransformer picks {show(columns)} by position, and those "
                "positions move when a sensitive column or the key is hidden from it. Pick by name."
            )


def first_selector(estimator: Estimator) -> ColumnTransformer | None:
    """The ColumnTransformer that X reaches first, through any wrappers, if there is one."""
    while not isinstance(estimator, ColumnTransformer):
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[0][1]
        elif hasattr(estimator, "estimator"):  # a search, or another wrapper
            estimator = estimator.estimator
        else:
            return None
    return estimator


def _positions(columns: Any, X: Features) -> list[int]:
    numbered = pd.DataFrame([range(X.shape[1])], columns=column_names(X))
    picked = _safe_indexing(numbered, columns(X) if callable(columns) else columns, axis=1)
    return np.ravel(picked).tolist()
