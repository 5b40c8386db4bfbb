"""The columns that a model takes, and how new rows are brought into their training form."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from fairkit._core.checks import check_choice, listing, show, suggest
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.typing import Estimator, Features
from fairkit._io.labels import MISSING, normalize_label, truth_of
from fairkit._meta import conversion
from fairkit._meta.column_types import ColumnType, column_types, required_columns
from fairkit._meta.shift import Profile, describe_shift, profile_of, profile_shown

# Rarer values of a text column count as blank, which keeps a column of names harmless.
MOST_CATEGORIES = 50
# Where the model knows the labels of this share of the training rows, an unknown one is reported.
_COVERED = 0.95
_SUMMARY_ROWS = 200


def common_labels(column: pd.Series) -> list[Any]:
    """The values of a text column that a ready-made model tells apart."""
    counts = column.value_counts()
    return sorted(counts.index[counts > 1][:MOST_CATEGORIES])


class InputSchema(TransformerMixin, BaseEstimator):
    """Gives new rows the training table's names, order, labels and types, or refuses them.

    It is the first step of a saved model. It demands `features`, and the `sensitive` columns and
    `costs` that the rule reads. A column whose unit or coding has changed is an error, unless it
    is in `allow_shift`.

    Attributes
    ----------
    columns_ : list
        The columns of the output. Those that are not in `feature_names_in_` hold zeros.
    kinds_ : dict
        For each needed column: "number", "flag" (1 or 0), "boolean", "text" or "date".
    labels_, blanks_ : dict
        The values that the model tells apart, and what stands for a blank if NaN does not.
    blank_words_ : list
        Words that are blanks, unless they are among a column's labels.
    categorical_, closed_, never_blank_ : list
        The columns of pandas' category type, those in which a new label is unexpected, and those
        that had no blanks.
    profiles_ : dict
        The figures by which a change of unit or coding is told.
    summary_ : dict
        The columns of `background_`.
    """

    def __init__(
        self,
        features: Sequence[str],
        sensitive: Sequence[str] = (),
        costs: Sequence[str] = (),
        favorable_label: Any = None,
        allow_shift: Collection[str] = (),
    ) -> None:
        self.features = features
        self.sensitive = sensitive
        self.costs = costs
        self.favorable_label = favorable_label
        self.allow_shift = allow_shift

    @classmethod
    def from_model(
        cls, model: Estimator, sample: pd.DataFrame, told: Mapping[str, str] | None = None
    ) -> Self:
        """The schema of a model that was fitted on a data frame, as far as its steps show it.

        A column's kind is the one `told`, or else the one shown, or else that in `sample`.
        """
        schema, shown = cls(required_columns(model)), column_types(model)
        schema._start(schema.features, schema.features)
        for name, kind in (told or {}).items():
            check_choice("types", kind, ("number", "text", "date"))
            shown[schema.column_named(name, "types")] = ColumnType(kind)
        for name in schema.features:
            own, cells = shown.get(name, ColumnType()), _find_column(sample, name)
            kind = schema.kinds_[name] = _kind_in(cells, own.kind)
            is_category = isinstance(cells.dtype, pd.CategoricalDtype) and own.kind is None
            if own.is_categorical or is_category or (own.is_categorical is None and kind == "text"):
                schema.categorical_.append(name)
            known = cells.cat.categories if is_category else own.labels
            if known is not None:
                schema._note_labels(name, list(known))
            schema.profiles_[name] = profile_shown(schema.labels_.get(name), own.sizes)
        schema.closed_ = [name for name in schema.categorical_ if name in schema.labels_]
        return schema

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Note the columns of a table of numbers and text, and what each needed one holds."""
        needed = [name for name in X if name in self.features or name in self.filled_columns]
        self._start(list(X.columns), needed)
        for name in needed:
            cells = X[name].dropna()
            if pd.api.types.is_numeric_dtype(cells):
                self.kinds_[name] = "flag" if set(cells.unique()) == {0, 1} else "number"
                continue
            self.kinds_[name] = "text"
            is_group = name in self.sensitive
            self.labels_[name] = cells.unique().tolist() if is_group else common_labels(cells)
            if not is_group and cells.isin(self.labels_[name]).mean() >= _COVERED:
                self.closed_.append(name)
        self.compare_with(X)
        self.summary_ = self._summarize(X[needed])
        is_filled = X[needed].notna().all() & self.background_.notna().all()
        self.never_blank_ = [n for n in needed if is_filled[n] and n not in self.filled_columns]
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None, **_: Any) -> pd.DataFrame:
        """Fit, and pass the training table on whole."""
        self.fit(X)
        return X

    def transform(self, X: Features) -> pd.DataFrame:
        """The rows as the model takes them."""
        table, findings = self.convert(X)
        self.check_shift(table)
        for finding in findings:
            warnings.warn(finding, stacklevel=2)
        return self.encode(table)

    def convert(self, X: Features) -> tuple[pd.DataFrame, list[TableWarning]]:
        """The needed columns in training's spelling and kinds, and what to warn of."""
        if not isinstance(X, pd.DataFrame):
            frame = nw.from_native(X, eager_only=True, pass_through=True)
            if not isinstance(frame, nw.DataFrame):
                raise InputError(f"X must be a data frame with {listing(self.feature_names_in_)}.")
            X = frame.to_pandas()
        columns = {n: self._converted(_find_column(X, n).rename(n)) for n in self.feature_names_in_}
        findings = [finding for cells in columns.values() for finding in self._findings(cells)]
        return pd.DataFrame(columns, index=X.index), findings

    def encode(self, X: pd.DataFrame) -> pd.DataFrame:
        """Converted rows with the categories, blanks and other columns that the model expects."""
        X = X.reindex(columns=self.columns_, fill_value=0.0)
        for name, blank in self.blanks_.items():
            X[name] = X[name].astype(object).where(X[name].notna(), blank)
        for name in self.categorical_:
            X[name] = conversion.as_categories(X[name], self.labels_.get(name))
        return X

    def prepare(self, X: Features) -> pd.DataFrame:
        """`transform` without its checks, for rows that are known to be like training's."""
        return self.encode(self.convert(X)[0])

    def conform(self, X: pd.DataFrame) -> pd.DataFrame:
        """X with its own names and columns, of which the needed ones are as `prepare` has them."""
        prepared, conformed = self.prepare(X), X.copy()
        for name in self.feature_names_in_:
            conformed[_find_column(X, name).name] = prepared[name]
        return conformed

    def compare_with(self, X: pd.DataFrame) -> None:
        """Take these converted rows as what training saw."""
        self.profiles_: dict[str, Profile] = {
            name: profile_of(X[name]) for name, kind in self.kinds_.items() if kind != "date"
        }

    def check_shift(self, X: pd.DataFrame) -> None:
        """Refuse converted rows in which a column's unit or coding has changed."""
        allowed = [self.column_named(name, "allow_shift") for name in as_keys(self.allow_shift)]
        for name, profile in self.profiles_.items():
            if name not in allowed and (shift := describe_shift(X[name], profile)):
                raise InputError(
                    f"Column {show(name)} {shift}. If its unit or coding has changed, write it as "
                    "in training. If the values are right, allow them with ",
                    Parameter("allow_shift", [name]),
                    ".",
                    column=name,
                )

    def column_named(self, typed: str, parameter: str) -> str:
        """The needed column that a parameter names, whatever its case and spacing."""
        if len(found := _spellings(typed, self.feature_names_in_)) != 1:
            text = f": the model reads no column {show(typed)}. "
            raise InputError(Parameter(parameter), text, suggest(typed, self.feature_names_in_))
        return found[0]

    @property
    def filled_columns(self) -> list[str]:
        """The needed columns that can have no blanks."""
        return [*self.sensitive, *self.costs]

    @property
    def background_(self) -> pd.DataFrame:
        """Rows for reasons to compare with: each column's quantiles, shuffled, so nobody's row."""
        return pd.DataFrame(self.summary_)

    def _start(self, columns: Sequence[str], needed: Sequence[str]) -> None:
        self.columns_, self.feature_names_in_ = list(columns), np.array(needed, dtype=object)
        self.kinds_: dict[str, str] = {}
        self.labels_: dict[str, list[Any]] = {}
        self.blanks_: dict[str, str | None] = {}
        self.blank_words_: list[str] = []
        self.categorical_: list[str] = []
        self.closed_: list[str] = []
        self.never_blank_, self.profiles_, self.summary_ = [], {}, {}

    def _note_labels(self, name: str, known: list[Any]) -> None:
        self.labels_[name] = [label for label in known if not pd.isna(label)]
        # An encoder tells None, NaN and "" apart, and a file has only one kind of blank.
        if not any(isinstance(label, float) and np.isnan(label) for label in known):
            for blank in (blank for blank in ("", None) if blank in known):
                self.blanks_[name] = blank

    def _summarize(self, X: pd.DataFrame) -> dict[str, list[Any]]:
        rng = np.random.default_rng(0)
        steps = ((np.arange(_SUMMARY_ROWS) + 0.5) * len(X) / _SUMMARY_ROWS).astype(int)
        X = X.assign(**{n: X[n].where(X[n].isin(own)) for n, own in self.labels_.items()})
        together = [list(self.sensitive), *([name] for name in X if name not in self.sensitive)]
        parts = (X[own].sort_values(own).iloc[rng.permutation(steps)] for own in together if own)
        summary = {name: conversion.as_list(part[name]) for part in parts for name in part}
        return {name: summary[name] for name in X}

    def _converted(self, cells: pd.Series) -> pd.Series:
        kind, labels = self.kinds_[cells.name], self.labels_.get(cells.name)
        if kind == "text":
            return conversion.as_labels(cells, labels or [], self.blank_words_)
        if kind == "date":
            return conversion.as_dates(cells)
        if kind == "number":
            return conversion.as_numbers(cells)
        flags = conversion.as_flags(cells)
        return flags.map({0: False, 1: True}) if kind == "boolean" else flags

    def _findings(self, cells: pd.Series) -> list[TableWarning]:
        name, findings = cells.name, []
        if name in self.never_blank_ and cells.isna().any():
            text = (
                f"Column {show(name)} is blank, first in row {cells.index[cells.isna()][0]}, but "
                "never was in training. The model has not learnt what a blank means, so its "
                "answers for those rows are guesses. Fill them in."
            )
            findings.append(TableWarning(text, column=name, kind="blank"))
        known = self.labels_.get(name, [])
        if name in self.closed_ and len(unknown := cells[~cells.isin(known)].dropna().unique()):
            text = (
                f"Column {show(name)}: the model does not know {listing(unknown)}, and takes it "
                f"as blank. It knows {listing(known)}."
            )
            findings.append(TableWarning(text, column=name, kind="unknown_label"))
        return findings


def _kind_in(cells: pd.Series, shown: str | None) -> str:
    """The kind that the model shows, made exact by a sample's cells, or else the sample's."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.categories.to_series()
    if shown not in (None, "number"):
        return shown
    if cells.dtype.kind in "bM":
        return "boolean" if cells.dtype.kind == "b" else "date"
    if pd.api.types.is_numeric_dtype(cells):
        return "number"
    words = {str(cell).lower() for cell in cells.dropna().unique()} - {*MISSING}
    if shown == "number":
        return "flag" if words and None not in map(truth_of, words) else "number"
    return "boolean" if words and words <= {"true", "false"} else "text"


def _spellings(name: Any, names: Any) -> list[Any]:
    if name in names:
        return [own for own in names if own == name]
    return [own for own in names if normalize_label(own) == normalize_label(name)]


def _find_column(X: pd.DataFrame, name: str) -> pd.Series:
    if name in X.columns and X.columns.is_unique:
        return X[name]
    if len(found := _spellings(name, list(X.columns))) != 1:
        raise InputError(
            f"The model needs one column {show(name)}, and X has {len(found) or 'none'}. "
            f"{suggest(name, X.columns)}",
            column=name,
        )
    return X[found[0]]
