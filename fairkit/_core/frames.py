"""Columns of a user's table, as level codes or as numbers."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.typing import Array, Features

Names: TypeAlias = Hashable | Sequence[Hashable]


def as_frame(data: Features) -> pd.DataFrame:
    """Return a pandas, polars or Arrow table as a pandas one."""
    if not isinstance(data, pd.DataFrame):
        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise ValueError(
                f"data must be a DataFrame with a row per observation; got {type(data).__name__}."
            )
        data = frame.to_pandas()
    if len(data) == 0:
        raise ValueError("data has no rows; give a table with a row per observation.")
    return data


def as_names(table: Any, names: Any) -> list[Any]:
    """Read one column name, several or none as a list."""
    if names is None:
        return []
    is_one_name = isinstance(names, str) or not isinstance(names, Iterable)
    if is_one_name or (isinstance(names, tuple) and names in list(getattr(table, "columns", ()))):
        return [names]
    return list(names)


def check_roles(names: Iterable[Any]) -> None:
    """Refuse a column that is given for two purposes."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Column {listing(repeated)} is named more than once; give it one role.")


def named_column(table: pd.DataFrame, name: Hashable, parameter: str) -> pd.Series:
    """Return the column or index level `name`."""
    if not isinstance(name, Hashable):
        raise ValueError(f"{parameter} must be the name of one column; got {show(name)}.")
    if name in table.columns:
        column = table[name]
    elif name is not None and name in table.index.names:
        column = pd.Series(table.index.get_level_values(name), index=table.index)
    else:
        raise ValueError(
            f"{parameter} names {show(name)}, which is not a column. {suggest(name, table.columns)}"
        )
    if isinstance(column, pd.DataFrame):
        raise ValueError(
            f"{parameter} names {show(name)}, which {column.shape[1]} columns are called; "
            "rename all but one."
        )
    return column


def complete_column(table: pd.DataFrame, name: Hashable, parameter: str) -> pd.Series:
    """Return a column that must have a value in every row."""
    column = named_column(table, name, parameter)
    _refuse_rows(column, column.isna().to_numpy(), parameter, "missing")
    return column


def level_codes(
    table: pd.DataFrame, name: Hashable, parameter: str, *, are_ids: bool = False
) -> tuple[Array, list[Any]]:
    """Number the levels that occur, in a categorical's own order or else sorted."""
    column = complete_column(table, name, parameter)
    codes, levels = pd.factorize(column, sort=True)
    names = levels.tolist()
    if are_ids or parameter == "subject":  # blank ids would merge different people into one
        blank = [i for i, name in enumerate(names) if isinstance(name, str) and not name.strip()]
        _refuse_rows(column, np.isin(codes, blank), parameter, "missing")
    return codes, names


def numbers(table: pd.DataFrame, name: Hashable, parameter: str) -> Array:
    """Return a column as finite floats."""
    column = complete_column(table, name, parameter)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "biuf":
        parsed = pd.to_numeric(column.astype(str), errors="coerce")
        if parsed.isna().any():
            raise ValueError(
                f"{parameter} column {show(name)} must hold numbers; got "
                f"{listing(column[parsed.isna().to_numpy()].unique(), 3)}. Recode them as numbers."
            )
        column = parsed
    values = column.to_numpy()
    if values.dtype == np.float32:
        # Widened bit by bit, 0.1 would become 0.10000000149 and lose its ties.
        distinct, inverse = np.unique(values, return_inverse=True)
        values = distinct.astype(str).astype(float)[inverse]
    values = values.astype(float)
    _refuse_rows(column, np.isinf(values), parameter, "infinite")
    return values


def _refuse_rows(column: pd.Series, faulty: Array, parameter: str, fault: str) -> None:
    if faulty.any():
        raise ValueError(
            f"{parameter} column {show(column.name)} is {fault} in {faulty.sum():,} of "
            f"{len(column):,} rows ({column.index.name or 'index'} "
            f"{listing(column.index[faulty], 5)}). Correct those rows or drop them."
        )
