"""A column of a user's table, as numbers or as words."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.columns import column_names
from fairkit._core.typing import ArrayLike, Features

_NUMERIC = ("integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty", "complex")


def feature_names(X: Features) -> list[Any]:
    """The names of a table's columns; x0, x1 and so on for an array."""
    return column_names(X) or [f"x{position}" for position in range(X.shape[1])]


def holds_numbers(column: ArrayLike) -> bool:
    """Whether a column is a measurement, as opposed to text or categories."""
    return pd.api.types.infer_dtype(column, skipna=True) in _NUMERIC


def as_numbers(column: ArrayLike, name: Any) -> np.ndarray:
    """A column as floats, with NaN where it is blank."""
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in column {show(name)}.")
    try:
        numbers = pd.Series(column).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {show(name)} held numbers in fit, but now: {error}.") from error
    if np.isinf(numbers).any():
        raise ValueError(f"Column {show(name)} contains infinity. Cap it, or leave it blank (NaN).")
    return numbers


def as_measurement(column: ArrayLike, name: Any) -> np.ndarray:
    """As `as_numbers`, but dates and durations are taken too, in seconds."""
    if column.dtype.kind not in "mM":
        return as_numbers(column, name)
    times = pd.Series(column)
    elapsed = times - pd.Timestamp(0, tz=times.dt.tz) if column.dtype.kind == "M" else times
    return elapsed.dt.total_seconds().to_numpy()


def is_measurement(column: ArrayLike) -> bool:
    """Whether `as_measurement` suits a column."""
    return column.dtype.kind in "mM" or holds_numbers(column)


def as_words(column: ArrayLike) -> pd.Series:
    """A column of categories as text, with "" where it is blank."""
    # Through objects, so that the category 1 is not "1.0" beside a blank.
    values = pd.Series(column).astype(object)
    return values.astype("str").mask(values.isna(), "")
