"""The first step of a saved model. Saved models hold it, so it must stay importable from here."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import TableWarning
from fairkit._io.labels import normalize_label
from fairkit._io.trained import as_flags, as_labels
from fairkit.model_selection._learners import common_values

# Where the model knows the labels of so many training rows, an unknown one is news.
_COVERED = 0.95
_BACKGROUND_ROWS = 200


class AsTrained(TransformerMixin, BaseEstimator):
    """Spells a new table's columns and labels as the training table did.

    It demands the features, and the groups and costs that the rule uses. Other columns count only
    in `fit_transform`.
    """

    # Models that were saved without these.
    favorable_label: Any = None
    costs: Sequence[str] = ()
    _never_blank: Sequence[str] = ()
    _flags: Sequence[str] = ()

    def __init__(
        self,
        features: list[str],
        sensitive: list[str],
        costs: Sequence[str] = (),
        favorable_label: Any = None,
    ) -> None:
        self.features = features
        self.sensitive = sensitive
        self.costs = costs
        self.favorable_label = favorable_label

    @property
    def column_values(self) -> dict[str, Any]:
        """What each needed column held, as `TrainedColumns.values` has it."""
        known = [*self._watched, *self.sensitive]
        labels = {name: own if name in known else [] for name, own in self._labels.items()}
        flags = {name: [0, 1] for name in self._flags}
        return dict.fromkeys(self.feature_names_in_) | flags | labels

    @property
    def filled_columns(self) -> list[str]:
        """The needed columns that can have no blanks."""
        return [*self.sensitive, *self.costs]

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Note the columns, and the labels that the model and the rule tell apart."""
        self._columns = list(X.columns)
        needed = [name for name in X if name in self.features or name in self.filled_columns]
        self.feature_names_in_ = np.array(needed, dtype=object)
        self._labels = {
            name: X[name].unique().tolist() if name in self.sensitive else common_values(X[name])
            for name in needed
            if not pd.api.types.is_numeric_dtype(X[name])
        }
        self._flags = [
            n for n in needed if n not in self._labels and set(X[n].dropna().unique()) == {0, 1}
        ]
        self._watched = [
            name
            for name, labels in self._labels.items()
            if name not in self.sensitive and X[name].dropna().isin(labels).mean() >= _COVERED
        ]
        self.background_ = self._summary(X[needed])
        is_filled = X[needed].notna().all() & self.background_.notna().all()
        self._never_blank = [n for n in needed if is_filled[n] and n not in self.filled_columns]
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None, **_: Any) -> pd.DataFrame:
        """Fit, and pass the training table on whole."""
        self.fit(X)
        return X

    def transform(self, X: Any) -> pd.DataFrame:
        """The needed columns in the training table's order, spelling and types."""
        if not isinstance(X, pd.DataFrame):
            frame = nw.from_native(X, eager_only=True, pass_through=True)
            if not isinstance(frame, nw.DataFrame):
                raise ValueError(f"X must be a data frame with {listing(self.feature_names_in_)}.")
            X = frame.to_pandas()
        columns: dict[str, Any] = dict.fromkeys(self._columns, 0.0)
        for name in self.feature_names_in_:
            cells = _find_column(X, name).rename(name)
            cells = as_flags(cells) if name in self._flags else cells
            if name in self._never_blank and cells.isna().any():
                text = (
                    f"Column {show(name)} is blank, first in row {cells.index[cells.isna()][0]}, "
                    "but never was in training. The model has not learnt what a blank means, so "
                    "its answers for those rows are guesses. Fill them in."
                )
                warnings.warn(TableWarning(text, column=name, kind="blank"), stacklevel=2)
            columns[name] = self._as_labels(cells) if name in self._labels else _as_numbers(cells)
        return pd.DataFrame(columns, index=X.index)

    def _summary(self, X: pd.DataFrame) -> pd.DataFrame:
        """Rows for reasons to compare with: each column's quantiles, shuffled, so nobody's row."""
        rng = np.random.default_rng(0)
        steps = ((np.arange(_BACKGROUND_ROWS) + 0.5) * len(X) / _BACKGROUND_ROWS).astype(int)
        known = {name: X[name].where(X[name].isin(own)) for name, own in self._labels.items()}
        X = X.assign(**known)
        together = [self.sensitive, *([name] for name in X if name not in self.sensitive)]
        parts = (X[own].sort_values(own).iloc[rng.permutation(steps)] for own in together if own)
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)[X.columns]

    def _as_labels(self, cells: pd.Series) -> Any:
        labels, unknown = as_labels(cells, self._labels[cells.name])
        if unknown and cells.name in self._watched:
            warning = TableWarning(
                f"Column {show(cells.name)}: the model does not know {listing(unknown)}, and takes "
                f"it as blank. It knows {listing(self._labels[cells.name])}.",
                column=cells.name,
            )
            warnings.warn(warning, stacklevel=2)
        return labels


def _find_column(X: pd.DataFrame, name: str) -> pd.Series:
    found = [own for own in X if own == name] or [
        own for own in X if normalize_label(str(own)) == normalize_label(name)
    ]
    if len(found) != 1:
        raise ValueError(
            f"The model needs one column {show(name)}, and X has {len(found) or 'none'}. "
            f"{suggest(name, X.columns)}"
        )
    return X[found[0]]


def _as_numbers(cells: pd.Series) -> Any:
    numbers = pd.to_numeric(cells, errors="coerce")
    words = cells[(numbers.isna() & cells.notna()) | numbers.isin([np.inf, -np.inf])]
    if len(words):
        raise ValueError(
            f"Column {show(cells.name)} held numbers when the model was trained, but row "
            f"{words.index[0]} has {show(words.iloc[0])}. Give a finite number."
        )
    return numbers.array
