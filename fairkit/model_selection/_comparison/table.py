"""A user's table, with each column given its role: target, group, weight, cost or feature."""

import warnings
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._io.labels import normalize_label, tidy_labels
from fairkit._io.table import read_table, require_filled, value_codes
from fairkit._meta.input_schema import MOST_CATEGORIES


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that the user named."""

    target: Any
    sensitive: list[str]
    drop: list[str]
    weight: str | None
    costs: list[str]

    @property
    def amounts(self) -> list[str]:
        """The costs and the weight."""
        return self.costs if self.weight is None else [*self.costs, self.weight]

    @property
    def needed(self) -> list[str]:
        """Those that can have no blanks."""
        return [self.target, *self.sensitive, *self.amounts]


@dataclass(frozen=True)
class StudyTable:
    """X holds the features, and the groups and costs even where the model must not see them."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    sensitive: list[str]
    features: list[str]
    weights: pd.Series | None
    source: Path | None
    is_simulated: bool
    #: The code of each of the target's value labels.
    codes: dict[str, Any]
    #: The number of rows that were left out for their blanks.
    n_dropped: int

    @property
    def sensitive_columns(self) -> Any:
        """The one name, or the list."""
        return self.sensitive[0] if len(self.sensitive) == 1 else self.sensitive


def study_table(
    data: Any,
    columns: ColumnRoles,
    *,
    numeric_target: bool,
    drop_missing: bool,
    reading: dict[str, Any],
) -> StudyTable:
    """From a path, a data frame or a generator's Bunch, which names its own target and groups."""
    source = Path(data) if isinstance(data, str | PathLike) else None
    is_simulated = isinstance(data, dict) and "frame" in data
    if is_simulated:
        target, groups = columns.target or data.target.name, list(data.sensitive_columns)
        columns = replace(columns, target=target, sensitive=columns.sensitive or groups)
    _check_roles(columns)
    unused = [
        name
        for name in columns.drop
        if normalize_label(name) not in map(normalize_label, columns.needed)
    ]
    numbers = [*columns.amounts, columns.target] if numeric_target else columns.amounts
    if source is not None:
        frame = read_table(source, expect=columns.needed, numbers=numbers, drop=unused, **reading)
    else:
        frame = _tidied(data.frame if is_simulated else data, columns.needed, unused)
    n_rows, filled = len(frame), frame.dropna(subset=columns.needed)
    if drop_missing and len(filled):
        # The blanks had made floats of whole numbers.
        codes = [name for name in (columns.target, *columns.sensitive) if _is_whole(filled[name])]
        frame = filled.astype(dict.fromkeys(codes, "int64"))
    fix = (" ", Parameter("drop_missing", True), " leaves them out.") if len(filled) else ()
    require_filled(frame, columns.needed, *fix)

    name = source.name if source else "Simulated data" if is_simulated else "The table"
    X = frame.drop(columns=columns.target)
    if columns.weight not in (None, *columns.costs, *columns.sensitive):
        X = X.drop(columns=columns.weight)
    hidden = {normalize_label(column) for column in columns.drop}
    # Sorted, so that the order of the columns cannot change a model.
    features = sorted(
        (c for c in X if normalize_label(c) not in hidden and X[c].notna().any()),
        key=normalize_label,
    )
    if not set(features) - set(columns.sensitive):
        raise InputError(f"{name} has no column to predict from but the sensitive ones.")
    for column in [*features, columns.target]:
        _check_finite(frame[column])
    if numeric_target and frame[columns.target].nunique() == 1:
        name, value = show(columns.target), show(frame[columns.target].iloc[0])
        text = f" {name} is {value} in every row, so there is nothing to predict."
        raise InputError(Parameter("target"), text, " Name another column.")
    for column in features:
        _warn_if_no_feature(X[column])
    weights = None if columns.weight is None else frame[columns.weight]
    y = frame[columns.target]
    encoding = reading.get("encoding", "utf-8-sig")
    values = value_codes(source, columns.target, encoding) if source and not numeric_target else {}
    n_dropped = n_rows - len(frame)
    return StudyTable(
        name, X, y, columns.sensitive, features, weights, source, is_simulated, values, n_dropped
    )


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 == 0).all())


def _check_roles(columns: ColumnRoles) -> None:
    target, sensitive = Parameter("target", "income"), Parameter("sensitive", "sex")
    if columns.target is None or not columns.sensitive:
        text = "Name the column to predict and that of the groups, as in "
        raise InputError(text, target, " and ", sensitive, ".")
    parts: dict[Any, list[Any]] = {
        Parameter("sensitive"): columns.sensitive,
        Parameter("drop"): columns.drop,
        Parameter("weight"): [columns.weight or ""],
        "A cost": columns.costs,
    }
    for part, names in parts.items():
        if normalize_label(columns.target) in map(normalize_label, names):
            text = f" names {show(columns.target)}, which is the "
            raise InputError(part, text, Parameter("target"), ".")


def _tidied(frame: Any, needed: list[str], unused: list[str]) -> pd.DataFrame:
    """A frame's columns as a file's would be read: numbers, or else labels."""
    if not isinstance(frame, pd.DataFrame):
        text = f" must be a path or a pandas DataFrame; got a {type(frame).__name__}."
        raise InputError(Parameter("data"), text)
    frame = frame.rename(columns=str)
    for name in [*needed, *unused]:
        if name not in frame:
            text = f"The table has no column {show(name)}. {suggest(name, frame.columns)}"
            raise InputError(text, column=name)
    kept = frame.drop(columns=unused)
    words = [name for name in kept if not pd.api.types.is_numeric_dtype(kept[name])]
    return kept.assign(**{name: tidy_labels(kept[name]) for name in words})


def _check_finite(column: pd.Series) -> None:
    infinite = column.index[column.isin([np.inf, -np.inf])]
    if len(infinite):
        text = f"Row {infinite[0]}, column {show(column.name)}: the value is infinite. Correct it."
        raise InputError(text, column=column.name)


def _warn_if_no_feature(column: pd.Series) -> None:
    name, n_values = show(column.name), column.nunique()
    is_id = len(column) >= 50 and n_values == len(column)
    if pd.api.types.is_numeric_dtype(column):
        is_id = is_id and column.max() - column.min() == len(column) - 1
    elif n_values > MOST_CATEGORIES and not is_id:
        warning = TableWarning(
            f"Column {name} is text with {n_values:,} values, such as "
            f"{listing(column.dropna().unique()[:3])}; only the {MOST_CATEGORIES} commonest are "
            "told apart. If they are amounts or dates, turn them into plain numbers."
        )
        warnings.warn(warning, stacklevel=4)
    if is_id:
        warning = TableWarning(
            f"Column {name} differs in every row, like an id. Leave it out with ",
            Parameter("drop"),
            " or, if it holds amounts or dates, turn them into plain numbers.",
        )
        warnings.warn(warning, stacklevel=4)
