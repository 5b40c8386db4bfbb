"""Which columns of X a wrapped model sees, and which ones key a row's draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.columns import (
    as_keys,
    as_table,
    column_at,
    column_names,
    drop_columns,
    locate,
    n_rows,
    take_rows,
)
from fairkit._core.fitting import is_frozen
from fairkit._meta.draws import row_uniforms
from fairkit._meta.selections import picked_positions

_MOST_COLUMNS_CHECKED = 1_000


@dataclass(frozen=True)
class View:
    """The columns kept from a model, by name or position.

    `unkeyed` are the positions of columns that new rows may lack, so that no draw may use them.
    """

    hidden: list[Any]
    key_column: Any
    unkeyed: Sequence[int] = ()

    @classmethod
    def of(cls, drop: Any, key_column: Any) -> "View":
        """Hide the sensitive columns `drop`, if any, and the key."""
        return cls(sensitive_keys(drop), key_column)

    def fitted_to(self, estimator: Any, X: Any, costs: Sequence[Any] = ()) -> "View":
        """Give a frozen model only its own columns, and key no draw on a column of costs alone."""
        names = column_names(X)
        if names is None:
            return self
        view = self
        if is_frozen(estimator):
            shown = [names[p] for p in range(len(names)) if p not in self.hidden_positions(X)]
            if hasattr(estimator, "feature_names_in_"):
                foreign = [name for name in shown if name not in set(estimator.feature_names_in_)]
            else:  # it was fitted on an array, so only the count can tell
                foreign = [names[p] for p in cost_positions(X, costs) if names[p] in shown]
            if len(shown) - len(foreign) == getattr(estimator, "n_features_in_", None):
                view = replace(self, hidden=self.hidden + foreign)
        unseen = view.unseen_positions(estimator, X) if costs else []
        return replace(view, unkeyed=cost_positions(X, costs, among=unseen))

    def hidden_positions(self, X: Any) -> list[int]:
        """Where the hidden columns stand in X."""
        key = positions_of(X, [] if self.key_column is None else [self.key_column], "key_column")
        return positions_of(X, self.hidden, "sensitive_columns") + key

    def unseen_positions(self, estimator: Any, X: Any) -> list[int]:
        """The hidden columns, and those that the model's ColumnTransformer leaves out."""
        hidden, columns = self.hidden_positions(X), np.arange(as_table(X).shape[1])
        picked = picked_positions(estimator, self.features(X))
        seen = np.delete(columns, hidden)[slice(None) if picked is None else picked]
        return np.setdiff1d(columns, seen).tolist()

    def features(self, X: Any) -> Any:
        """X as the model sees it: unchanged, but for the hidden columns."""
        return drop_columns(X, self.hidden_positions(X))

    def draws(self, X: Any, seed: int) -> np.ndarray:
        """A number in [0, 1) for each row, from its key or its content."""
        if self.key_column is None:
            X = drop_columns(X, list(self.unkeyed))
        return row_uniforms(X, seed, self.key_column)


def sensitive_keys(sensitive_columns: Any) -> list[Any]:
    """The sensitive columns, for removing them."""
    if callable(sensitive_columns):
        raise ValueError(
            "sensitive_columns is a callable, which does not say which columns to remove. "
            "Give their names or positions."
        )
    return [] if sensitive_columns is None else as_keys(sensitive_columns)


def positions_of(X: Any, keys: list[Any], parameter: str) -> list[int]:
    """Where columns stand in X. An index level is no feature, so it is not listed."""
    positions = [locate(X, key, parameter=parameter) for key in keys]
    return [position for position in positions if position is not None]


def cost_positions(X: Any, costs: Sequence[Any], among: Sequence[int] | None = None) -> list[int]:
    """The columns of a data frame that the costs name, or fail without."""
    among = range(X.shape[1]) if among is None else among
    found = positions_of(X, [cost for cost in costs if isinstance(cost, str)], "The cost")
    for cost in filter(callable, costs):
        found += positions_read(X, cost, among)
    return sorted(set(found).intersection(among))


def positions_read(X: Any, function: Any, among: Sequence[int]) -> list[int]:
    """Those of a data frame's columns that a function of X asks for by name, or depends on."""
    if not len(among):
        return []
    sample, read = take_rows(X, _spread(X, 200)), []
    for position in among:
        try:
            function(drop_columns(sample, [position]))
        except Exception as error:  # each kind of frame has an error of its own
            if show(column_names(X)[position]).strip("'") in str(error):  # type: ignore[index]
                read.append(position)
                continue
        if isinstance(sample, pd.DataFrame):
            shifted = sample.copy()
            shifted.isetitem(position, sample.iloc[::-1, position].array)
            if not pd.DataFrame(np.asarray(function(shifted))).equals(
                pd.DataFrame(np.asarray(function(sample)))
            ):
                read.append(position)
    return read


def positions_of_groups(X: Any, codes: np.ndarray, among: Sequence[int]) -> list[int]:
    """The columns that are the group under another name: they vary, but never within a group."""
    rows = _spread(X, 5_000)
    if len(rows) < 10 * (codes.max() + 1) or as_table(X).shape[1] > _MOST_COLUMNS_CHECKED:
        return []
    sample, found = as_table(take_rows(X, rows)), []
    for position in among:
        cells = pd.Series(column_at(sample, position))
        values = pd.factorize(cells.astype(str) if cells.dtype == object else cells)[0]
        usual = np.zeros(codes.max() + 1, dtype=values.dtype)
        usual[codes[rows]] = values
        if np.ptp(values) and (values == usual[codes[rows]]).all():
            found.append(position)
    return found


def _spread(X: Any, most: int) -> np.ndarray:
    """Positions from all over the table, which may be sorted by group."""
    return np.unique(np.linspace(0, n_rows(X) - 1, most).astype(int))
