"""A file of new rows, read in chunks as a fitted model takes them."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, pairwise
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from fairkit._core.checks import listing, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import ArrayLike, Estimator
from fairkit._io.labels import MISSING, normalize_label
from fairkit._io.table import TableReader
from fairkit._meta.column_types import ColumnType, column_types, required_columns
from fairkit._meta.conversion import check_distinct
from fairkit._meta.input_schema import MOST_CATEGORIES, InputSchema

StrPath = str | PathLike[str]
# A table's columns are compared with training's on about so many cells, from all over it.
_SAMPLED_CELLS = 500_000
_TRIED_ROWS = 20
_MODEL_ERRORS = (TypeError, AttributeError, KeyError, ValueError)
# The words that pandas.read_csv takes for blanks. A model that was trained on them knows them.
_PANDAS_BLANKS = (
    *("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)


class NewRows:
    """A table and the `schema` that converts it. `model` takes the converted rows.

    `background` holds rows like those of training, if a file or the saved model has any.
    """

    def __init__(
        self,
        model: Estimator,
        table: StrPath,
        reading: dict[str, Any],
        background: StrPath | None = None,
        *,
        allow_shift: str | Sequence[str] = (),
        types: Mapping[str, str] | None = None,
    ) -> None:
        self._table, self._reading = table, reading
        is_saved = isinstance(model, Pipeline) and isinstance(model[0], InputSchema)
        if is_saved and types:
            raise InputError(Parameter("types"), " is not needed: this model knows its columns.")
        self.model = model[1:] if is_saved else model
        if is_saved:
            self.schema = copy.copy(model[0])
        else:
            self._read_schema(background or table, types or {})
        self.schema.allow_shift = [*as_keys(self.schema.allow_shift), *as_keys(allow_shift)]
        self.background = None
        if background is not None:
            self.background = self.first_rows(background)
            if not is_saved:
                self.schema.compare_with(self.background)
        elif self.schema.summary_:
            self.background = self.schema.prepare(self.schema.background_)

    def first_rows(self, path: StrPath | None = None) -> pd.DataFrame:
        """The first chunk of the table, or of another one."""
        return self.schema.prepare(next(self._chunks(self._reader(path or self._table))))

    def predict(self, X: pd.DataFrame) -> ArrayLike:
        """The model's decisions on converted rows."""
        try:
            return np.ravel(self.model.predict(X))
        except InputError:
            raise
        except _MODEL_ERRORS as error:
            numbers = [name for name, kind in self.schema.kinds_.items() if kind == "number"]
            raise InputError(
                f"The model failed on rows {X.index[0]} to {X.index[-1]} ({error}). It was given "
                f"{listing(numbers, 20) or 'no column'} as numbers. If it was trained on other "
                "types, say so, as in ",
                Parameter("types", {"COLUMN": "text"}),
                ".",
            ) from error

    def parts(
        self, keep: list[str], size: int | None = None
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        """The converted rows, at most `size` at a time, and the kept columns as they are."""
        spelled = {normalize_label(name): name for name in self.schema.feature_names_in_}
        kept = [spelled.get(normalize_label(name), name) for name in keep]
        reader = self._reader(self._table, kept)
        # Codes for missing values are for the model; a kept column stays whole.
        as_written: dict[str, Any] = self._reading | {"missing": ()}
        cells = TableReader(self._table, expect=reader.columns, **as_written).cell_chunks(kept)
        with closing(cells), closing(self._chunks(reader)) as chunks:  # type: ignore[type-var]
            for X in self._checked(chunks):
                copied = next(cells).set_axis(keep, axis=1) if keep else X[[]]
                for start in range(0, len(X), size or max(len(X), 1)):
                    rows = slice(start, start + size if size else None)
                    yield X.iloc[rows], copied.iloc[rows]

    def _checked(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """A file may be sorted, so only the whole shows whether a column has changed.

        That is checked before the last chunk is given, which for most tables is before the first.
        """
        sample, warned = _Sample(_SAMPLED_CELLS // len(self.schema.kinds_)), set()
        for chunk, following in pairwise(chain(chunks, [None])):
            X, findings = self.schema.convert(chunk)
            self._check_filled(X)
            sample.add(X)
            if following is None:
                self._check_sample(sample.rows)
            for finding in findings:
                if (key := (vars(finding)["column"], vars(finding)["kind"])) not in warned:
                    warned.add(key)
                    warnings.warn(finding, stacklevel=2)
            yield self.schema.encode(X)

    def _read_schema(self, path: StrPath, told: Mapping[str, str]) -> None:
        needed, shown = required_columns(self.model), column_types(self.model)
        unmerged: dict[str, Any] = self._reading | {"keep_case": True}
        reader = TableReader(path, expect=needed, **unmerged)
        settled = [name for name in needed if shown.get(name, ColumnType()).kind]
        sample = reader.convert(next(reader.cell_chunks(needed)), text=settled)
        self.schema = InputSchema.from_model(self.model, sample, told)
        self.schema.blank_words_ = list(_PANDAS_BLANKS)
        for name, labels in self.schema.labels_.items():
            check_distinct(name, labels)
        # A file does not say whether dates were parsed for training. They were if text fails.
        named = [*settled, *(self.schema.column_named(name, "types") for name in told)]
        dates = [name for name in needed if name not in named and _holds_dates(sample[name])]
        if dates:
            first = self.first_rows(path)[:_TRIED_ROWS]
            try:
                self.model.predict(first)
            except _MODEL_ERRORS:
                self.schema.kinds_ |= dict.fromkeys(dates, "date")

    def _reader(self, path: StrPath, kept: Sequence[str] = ()) -> TableReader:
        expected = list(dict.fromkeys([*self.schema.feature_names_in_, *kept]))
        return TableReader(path, expect=expected, **self._reading)

    def _chunks(self, reader: TableReader) -> Iterator[pd.DataFrame]:
        # Where 1 and 0 have value labels, they are read as the numbers that they are.
        numbers = [
            name
            for name, kind in self.schema.kinds_.items()
            if kind == "number"
            or (kind != "text" and {0, 1} <= {*reader.value_codes(name).values()})
        ]
        return reader.chunks(list(self.schema.feature_names_in_), numbers=numbers)

    def _check_filled(self, X: pd.DataFrame) -> None:
        for name in self.schema.filled_columns:
            if len(blank := X.index[X[name].isna()]):
                text = f"Column {show(name)} is blank in row {blank[0]}, and the rule needs it."
                raise InputError(text, column=name)

    def _check_sample(self, sample: pd.DataFrame) -> None:
        for name, known in self.schema.labels_.items():
            # A column with many labels may be one of ids, which are all new in each table.
            is_closed = name in self.schema.closed_ or not self.schema.summary_
            if self.schema.kinds_[name] != "text" or not is_closed or len(known) > MOST_CATEGORIES:
                continue
            labels = sample[name].dropna().drop_duplicates()
            words = [str(label) for label in labels if str(label).lower() not in MISSING]
            if words and not labels.isin(known).any():
                raise InputError(
                    f"Column {show(name)}: the model knows none of its labels, such as "
                    f"{listing(words, 3)}. Write them as in training, {listing(known)}, or make "
                    "them blank with ",
                    Parameter("missing", [f"{name}={words[0]}"]),
                    ".",
                    column=name,
                )
        self.schema.check_shift(sample)


def _holds_dates(cells: pd.Series) -> bool:
    words = cells.dropna().astype(str)
    words = words[~words.str.lower().isin(MISSING)]
    return len(words) > 0 and bool(words.str.match(r"\d{1,4}[-/.]\d\d?[-/.]\d\d").all())


class _Sample:
    """A uniform sample of the rows that pass: those with the lowest random keys."""

    def __init__(self, size: int) -> None:
        self._size, self._rng = size, np.random.default_rng(0)
        self._parts: list[pd.DataFrame] = []

    def add(self, rows: pd.DataFrame) -> None:
        keyed = pd.concat([*self._parts, rows.set_axis(self._rng.random(len(rows)))])
        self._parts = [keyed.iloc[np.argsort(keyed.index)[: self._size]]]

    @property
    def rows(self) -> pd.DataFrame:
        return self._parts[0]
