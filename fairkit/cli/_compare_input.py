"""From the compare command's options to a table and a model."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import TableWarning
from fairkit.datasets._cells import fold
from fairkit.datasets._table import read_table, require_filled


@dataclass(frozen=True)
class StudyTable:
    """X holds the features, and the groups and costs even where the model must not see them."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    sensitive: list[str]
    features: list[str]
    weights: pd.Series | None = None
    is_simulated: bool = False

    @property
    def sensitive_columns(self) -> Any:
        """The one name, or the list."""
        return self.sensitive[0] if len(self.sensitive) == 1 else self.sensitive


@dataclass(frozen=True)
class Columns:
    """The columns named on the command line."""

    target: str | None
    sensitive: list[str]
    drop: list[str]
    weight: str | None
    costs: list[str] = field(default_factory=list)


def read_study_table(
    path: Path, columns: Columns, *, numeric_target: bool, **reading: Any
) -> StudyTable:
    """Read a user's table. `reading` goes to `read_table`."""
    if columns.target is None or not columns.sensitive:
        lacking = "--target, the column to predict" if not columns.target else "--sensitive"
        raise ValueError(f"A table needs {lacking}; for example --target income --sensitive sex.")
    amounts = [*columns.costs, columns.weight, columns.target if numeric_target else None]
    numbers = [name for name in amounts if name is not None]
    needed = [columns.target, *columns.sensitive, *numbers]
    unused = [name for name in columns.drop if fold(name) not in map(fold, needed)]
    frame = read_table(path, expect=needed, numbers=numbers, drop=unused, **reading)
    require_filled(frame, needed)
    return study_table(frame, path.name, columns)


def study_table(
    frame: pd.DataFrame, name: str, columns: Columns, *, is_simulated: bool = False
) -> StudyTable:
    """Give each column of a clean table its part."""
    for option, names in (("--sensitive", columns.sensitive), ("--drop", columns.drop)):
        if fold(str(columns.target)) in map(fold, names):
            raise ValueError(f"{option} names {show(columns.target)}, which is the --target.")
    X = frame.drop(columns=columns.target)
    if columns.weight not in (None, *columns.costs, *columns.sensitive):
        X = X.drop(columns=columns.weight)
    hidden = {fold(column) for column in columns.drop}
    features = [c for c in X if fold(c) not in hidden and X[c].notna().any()]
    if not set(features) - set(columns.sensitive):
        raise ValueError(f"{name} has no column to predict from but the sensitive ones.")
    for column in features:
        _warn_of_id(X[column])
    weights = None if columns.weight is None else frame[columns.weight]
    return StudyTable(
        name, X, frame[columns.target], columns.sensitive, features, weights, is_simulated
    )


def _warn_of_id(column: pd.Series) -> None:
    if len(column) < 50 or not column.is_unique:
        return
    is_numeric = pd.api.types.is_numeric_dtype(column)
    if not is_numeric or column.max() - column.min() == len(column) - 1:
        warnings.warn(
            f"Column {show(column.name)} differs in every row, like an id, and is used as a "
            "feature. Leave it out with --drop.",
            TableWarning,
            stacklevel=2,
        )


def simulated_table(dataset: Any, name: str, columns: Columns) -> StudyTable:
    """A generator's table, with its own target and groups unless others are named."""
    frame = dataset.frame
    columns = replace(
        columns,
        target=columns.target or dataset.target.name,
        sensitive=columns.sensitive or list(dataset.sensitive_columns),
    )
    needed = [columns.target, *columns.sensitive, *columns.costs, *filter(None, [columns.weight])]
    for column in [*needed, *columns.drop]:
        if column not in frame:
            raise ValueError(
                f"No table was given, and the built-in one has no column {show(column)}. "
                f"{suggest(column, frame.columns)}"
            )
    unused = [column for column in columns.drop if column not in needed]
    return study_table(frame.drop(columns=unused), name, columns, is_simulated=True)
