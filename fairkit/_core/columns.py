"""Looking into X, whatever holds it, without changing what the wrapped model receives."""

from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from fairkit._core.checks import show, suggest
from fairkit._core.typing import ArrayLike, Features

_PIPELINE_HINT = (
    "If an earlier Pipeline step removed or renamed it, wrap the whole Pipeline in the fair "
    "estimator, or keep the column with set_output(transform='pandas') and "
    "verbose_feature_names_out=False."
)


def as_table(X: Features) -> Any:
    """X itself if rows and columns can be picked from it, otherwise a form that allows that."""
    if isinstance(X, np.ndarray | pd.DataFrame):
        return X
    if sparse.issparse(X):
        return X if X.format in ("csr", "csc") else X.tocsr()
    if isinstance(X, dict):
        return pd.DataFrame(X)
    if hasattr(X, "shape"):
        return X
    if isinstance(X, list | tuple):
        # Without dtype=object, one string would turn the numbers and NaN beside it into text.
        cells = np.asarray(X, dtype=object)
        kind = pd.api.types.infer_dtype(cells.ravel(), skipna=False)
        return np.asarray(X) if kind in _NUMERIC_KINDS else cells
    return np.asarray(X)


_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "boolean")


def n_rows(X: Features) -> int:
    """The number of rows of X."""
    return len(X) if isinstance(X, list | tuple) else as_table(X).shape[0]


def take_rows(X: Features, rows: np.ndarray) -> Any:
    """The rows at the given positions, in the same kind of container. None stays None."""
    if X is None:
        return None
    return _safe_indexing(X if isinstance(X, list) else as_table(X), rows)


def column_names(X: Features) -> list[Any] | None:
    """The column names of a data frame of any library, or None for an array."""
    if isinstance(X, pd.DataFrame):
        return X.columns.tolist()
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame.columns if isinstance(frame, nw.DataFrame) else None


def as_keys(columns: Any) -> list[Any]:
    """One column, or several, as a list."""
    return list(columns) if isinstance(columns, list | tuple | np.ndarray | pd.Index) else [columns]


def locate(X: Features, key: Any, *, parameter: str) -> int | None:
    """The position of a column given by name or position. None stands for an index level."""
    X = as_table(X)
    if len(X.shape) != 2:
        raise ValueError(
            f"{parameter}={show(key)} needs X with rows and columns; got shape {X.shape}. "
            "Reshape your data."
        )
    names = column_names(X)
    if names is not None and key in names:
        if names.count(key) > 1:
            raise ValueError(f"{parameter}: X has several columns named {show(key)}; rename them.")
        return names.index(key)
    levels = [n for n in X.index.names if n is not None] if isinstance(X, pd.DataFrame) else []
    if key in levels:
        return None
    if isinstance(key, Integral) and not isinstance(key, bool):
        if -X.shape[1] <= int(key) < X.shape[1]:
            return int(key) % X.shape[1]
        raise ValueError(f"{parameter}={key} is past the end of X, which has {X.shape[1]} columns.")
    if names is None:
        raise ValueError(
            f"{parameter} names the column {show(key)}, but X has no column names. "
            f"Pass a data frame, or give the column's position. {_PIPELINE_HINT}"
        )
    raise ValueError(
        f"{parameter} names the column {show(key)}, which is not in X. "
        f"{suggest(key, names + levels)} {_PIPELINE_HINT}"
    )


def get_column(X: Features, key: Any, *, parameter: str) -> Any:
    """The values of a column or an index level."""
    X = as_table(X)
    position = locate(X, key, parameter=parameter)
    return X.index.get_level_values(key) if position is None else column_at(X, position)


def column_at(X: Features, position: int) -> Any:
    """The column at a position of a table, as one-dimensional values."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    if sparse.issparse(X):
        return X[:, [position]].toarray().ravel()
    if column_names(X) is not None:
        return as_vector(nw.from_native(X, eager_only=True)[:, position].to_native())
    return np.asarray(X[:, position]).ravel()


def drop_columns(X: Features, positions: list[int]) -> Any:
    """X without the columns at `positions`, in the same kind of container."""
    if not positions:
        return X
    kept = set(range(as_table(X).shape[1])).difference(positions)
    return take_columns(X, sorted(kept))


def take_columns(X: Features, positions: list[int]) -> Any:
    """The columns at `positions`, in the same kind of container."""
    if isinstance(X, pd.DataFrame):
        return X.take(positions, axis=1)
    return _safe_indexing(as_table(X), positions, axis=1)


def with_names(X: Features, names: list[Any]) -> Any:
    """A data frame with just these columns, in this order, and zeros in those that it lacked."""
    if isinstance(X, pd.DataFrame):
        return X.reindex(columns=names, fill_value=0)
    frame = nw.from_native(X, eager_only=True)
    blanks = (nw.lit(0).alias(name) for name in names if name not in frame.columns)
    return frame.with_columns(blanks).select(names).to_native()


def blanked(X: Features, positions: list[int]) -> Any:
    """X with zeros in some columns."""
    if not positions:
        return X
    rest, names = drop_columns(X, positions), column_names(X)
    return with_blanks(rest, positions) if names is None else with_names(rest, names)


def with_blanks(X: Features, positions: list[int]) -> Any:
    """The reverse of `drop_columns` for an array, with zeros in the columns that come back."""
    X = as_table(X)
    width = X.shape[1] + len(positions)
    kept = np.delete(np.arange(width), positions)
    if sparse.issparse(X):
        return (X @ sparse.eye_array(width, dtype=X.dtype, format="csr")[kept]).asformat(X.format)
    filled = np.zeros((X.shape[0], width), dtype=np.asarray(X).dtype)
    filled[:, kept] = X
    return filled


def as_vector(values: ArrayLike) -> Any:
    """Values as a NumPy array or a pandas object, with their missing values intact."""
    if isinstance(values, np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return values
    series = nw.from_native(values, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.to_pandas()
    return np.asarray(as_table(values))
