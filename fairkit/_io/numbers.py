"""Columns of numbers: which decimal mark they use, and which cells are no numbers."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit._io.exact import LONG, exact_numbers
from fairkit._io.labels import MISSING, TEXT, as_text, tidy_labels
from fairkit._io.number_syntax import CURRENCY, MARKS, column_readings, matches, readings
from fairkit._io.warn import Warn

_CURRENCY_SIGNS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}
_SAMPLE = 1_000


class NumberColumn:
    """A column of text, read under both decimal marks until it is known which one applies."""

    def __init__(self, cells: pd.Series) -> None:
        self._cells = cells
        if cells.iloc[:_SAMPLE].nunique() > _SAMPLE / 2:  # too few repeats to gain by them
            self._codes, uniques = np.arange(len(cells)), cells.array
        else:
            self._codes, uniques = pd.factorize(cells)
        self._texts = pd.Series(uniques, dtype=TEXT)
        self._readings, self._is_plain = column_readings(pa.array(self._texts))
        self._missing = np.zeros(len(self._texts), dtype=bool)
        self._missing[~self._is_plain] = self._texts[~self._is_plain].str.lower().isin(MISSING)
        self._parsed = ~np.isnan(self._readings["."]) | ~np.isnan(self._readings[","])

    @property
    def is_numeric(self) -> bool:
        """Whether there are numbers, and nothing else but missing values."""
        return bool(self._parsed.any() and (self._parsed | self._missing).all())

    @property
    def is_mostly_numeric(self) -> bool:
        """Whether this is a measurement with a few slips, and not a set of codes."""
        present = ~self._missing[self._codes]
        return self._parsed.sum() > 10 and self._parsed[self._codes][present].mean() >= 0.9

    @property
    def is_code(self) -> bool:
        """Whether numbers would lose something: the zeros of 02134, or a long id's last digits."""
        cells = pa.array(self._texts)
        length = np.asarray(pc.binary_length(cells)) * self._parsed
        has_zeros = np.asarray(pc.starts_with(cells, "0")) & (length > 1)
        if has_zeros.any() and np.asarray(pc.ascii_is_decimal(cells))[self._parsed].all():
            return True
        is_long = (length > 15).any() and self._missing.any()
        return bool(is_long and matches(cells, "^-?[0-9]+$")[self._parsed].all())

    def labels(self, keep_case: bool, warn: Warn) -> pd.Series:
        """The column as `tidy_labels` gives it, where it turns out to hold no numbers."""
        texts = self._texts.rename(self._cells.name)
        labels = tidy_labels(texts, keep_case=keep_case, counts=np.bincount(self._codes), warn=warn)
        return pd.Series(labels.array.take(self._codes), self._cells.index, name=texts.name)

    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        point, comma = (~np.isnan(self._readings[mark]) for mark in MARKS)
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    @property
    def undecided(self) -> Array:
        """Which texts, such as 1.234, are another number under the other decimal mark."""
        point, comma = self._readings.values()
        return (point < comma) | (point > comma)

    @property
    def has_doubtful_comma(self) -> bool:
        """Whether a comma could be either mark. In dollars and pounds it marks thousands."""
        return bool(matches(pa.array(self._texts[~self._is_plain]), "^[^$£]*,[^$£]*$").any())

    def examples(self) -> pd.Series:
        """The few cells that bear on what other cells mean: one for each mark and each unit."""
        point, comma = self._readings.values()
        kinds = [np.isnan(point) & self._parsed, np.isnan(comma) & self._parsed, self.undecided]
        kinds.append((np.abs(np.fmin(point, comma)) > 1) & self._is_plain)
        if not self._is_plain.all():
            forms = self._texts.mask(self._is_plain, "").str.replace("[0-9]+", "9", regex=True)
            kinds += [(forms == form).to_numpy() for form in forms[self._parsed].unique()]
        rows = {int(kind[self._codes].argmax()) for kind in kinds if kind.any()}
        return self._cells.iloc[sorted(rows)]

    def values(
        self, decimal: str | None, *, hints: Iterable[str] = (), from_workbook: bool = False
    ) -> pd.Series:
        """The numbers. Without `decimal`, the column's own cells decide and then the `hints`."""
        if (is_word := ~self._parsed & ~self._missing).any():
            code = Parameter("missing", [self._cells.iloc[is_word[self._codes].argmax()][:80]])
            advice = "is not a number. Correct it or, if it stands for no value, add "
            self._refuse(is_word, advice, code, ".")
        self._check_units()
        point, comma = self._readings["."], self._readings[","]
        if decimal is None:
            marks = self.marks() or set(hints)
            if len(marks) != 1:
                self._refuse(
                    self.undecided,
                    "could have a decimal mark or a thousands mark. Say which is the decimal "
                    "mark: ",
                    *(Parameter("decimal", "."), " or ", Parameter("decimal", ",")),
                )
            # Cells that each have one reading may mix the marks, as typed answers do.
            numbers = comma if marks == {","} else np.where(np.isnan(point), comma, point)
        else:
            numbers = self._readings[decimal]
            if from_workbook:  # its true numbers arrive with a point, whatever its text cells use
                numbers = np.where(np.isnan(numbers) & (decimal == ","), point, numbers)
            self._refuse(
                self._parsed & np.isnan(numbers),
                f"is not a number with the decimal mark {show(decimal)}. Correct it.",
            )
        if np.isfinite(numbers).all() and (numbers == np.round(numbers)).all():
            numbers = self._as_integers(numbers)
        return pd.Series(numbers[self._codes], index=self._cells.index, name=self._cells.name)

    def _check_units(self) -> None:
        if not matches(pa.array(self._texts[~self._is_plain]), f"%|{CURRENCY}").any():
            return
        is_percent = self._texts.str.endswith("%").to_numpy()
        if is_percent.any():
            self._refuse(
                ~is_percent & (np.abs(np.fmin(*self._readings.values())) > 1),
                "has no % sign, while other cells have one. Write them all one way.",
            )
        signs = self._texts.str.extract(f"({CURRENCY})")[0].replace(_CURRENCY_SIGNS)
        found = signs.dropna().unique()
        if len(found) > 1:
            self._refuse(
                (signs == found[1]).to_numpy(),
                f"mixes currencies with other rows ({listing(found)}). Convert them to one.",
            )

    def _as_integers(self, numbers: Array) -> Array:
        if np.abs(numbers).max(initial=0) < LONG:
            return numbers.astype(np.int64)
        # A float would merge long ids that differ in their last digits.
        if self._texts.str.fullmatch("-?[0-9]+").all():
            return pd.Series([int(text) for text in self._texts]).to_numpy()
        return numbers

    def _refuse(self, bad: Array, *problem: str | Parameter) -> None:
        if bad.any():
            position = int(bad[self._codes].argmax())
            row, name = self._cells.index[position], self._cells.name
            cell = f"Row {row}, column {show(name)}: {show(self._cells.iloc[position])} "
            raise InputError(cell, *problem, row=row, column=name)


def parse_numbers(
    cells: pd.Series, *, decimal: str | None = None, hints: Iterable[str] = ()
) -> pd.Series:
    """Read a column of cells as numbers, with NaN where missing, or name the cell that is none."""
    cells = exact_numbers(cells)
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    return NumberColumn(as_text(cells)).values(decimal, hints=hints)


def parse_number(name: str, value: object) -> float:
    """The parameter `name` as a finite number. It may be typed as a cell is: 0.15, 0,15 or 15%."""
    # str gives the shortest digits of any number, so single precision's 0.7 stays 0.7.
    text = str(value).strip()
    point, comma = readings(text)
    if "," in text and abs(point - comma) > 0:
        doubt = f" could be {comma:g} or {point:g}; got {show(value)}. Write it without a comma."
        raise InputError(Parameter(name), doubt)
    number = comma if math.isnan(point) else point
    if not math.isfinite(number):
        wanted = f" must be a number, such as 0.15 or 15%; got {show(value)}."
        raise InputError(Parameter(name), wanted)
    return number
