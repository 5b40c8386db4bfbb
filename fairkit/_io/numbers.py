"""Numbers as people write them: 1,234.5, 1.234,5, $120, 45% and (3)."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.labels import MISSING, TEXT, as_text, tidy_labels

_CURRENCY = r"(?:US\$|[$€£¥₹]|USD|EUR|GBP|CHF)"
_CURRENCY_SIGNS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£"}
_SPACES = " \u00a0\u202f\u2009"
_PLAIN = r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_LIKE_A_NUMBER = rf"^[^a-zA-Z]*[0-9][^a-df-zA-DF-Z]*$|[0-9].*{_CURRENCY}|{_CURRENCY}.*[0-9]|[iI]nf"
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
        self._readings, self._missing, self._is_plain = _read(self._texts)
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
        loses = np.asarray(pc.starts_with(cells, "0")) & (length > 1)
        loses |= (length > 15) & self._missing.any()
        return bool(loses.any() and np.asarray(pc.ascii_is_decimal(cells))[self._parsed].all())

    def labels(self, keep_case: bool) -> pd.Series:
        """The column as `tidy_labels` gives it, where it turns out to hold no numbers."""
        texts = self._texts.rename(self._cells.name)
        labels = tidy_labels(texts, keep_case=keep_case, counts=np.bincount(self._codes))
        return pd.Series(labels.array.take(self._codes), self._cells.index, name=texts.name)

    def marks(self) -> set[str]:
        """The decimal marks that some cell cannot be read without."""
        point, comma = (~np.isnan(self._readings[mark]) for mark in ".,")
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    @property
    def undecided(self) -> np.ndarray:
        """Which texts, such as 1.234, are another number under the other decimal mark."""
        point, comma = self._readings.values()
        return (point < comma) | (point > comma)

    @property
    def has_doubtful_comma(self) -> bool:
        """Whether a comma could be either mark. In dollars and pounds it marks thousands."""
        return bool(_matches(pa.array(self._texts[~self._is_plain]), "^[^$£]*,[^$£]*$").any())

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
        self._refuse(
            ~self._parsed & ~self._missing, "is not a number. Correct it, or leave it blank."
        )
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
        if not np.isnan(numbers).any() and (numbers == np.round(numbers)).all():
            numbers = self._as_integers(numbers)
        return pd.Series(numbers[self._codes], index=self._cells.index, name=self._cells.name)

    def _check_units(self) -> None:
        if not _matches(pa.array(self._texts[~self._is_plain]), f"%|{_CURRENCY}").any():
            return
        is_percent = self._texts.str.endswith("%").to_numpy()
        if is_percent.any():
            self._refuse(
                ~is_percent & (np.abs(np.fmin(*self._readings.values())) > 1),
                "has no % sign, while other cells have one. Write them all one way.",
            )
        signs = self._texts.str.extract(f"({_CURRENCY})")[0].replace(_CURRENCY_SIGNS)
        found = signs.dropna().unique()
        if len(found) > 1:
            self._refuse(
                (signs == found[1]).to_numpy(),
                f"mixes currencies with other rows ({listing(found)}). Convert them to one.",
            )

    def _as_integers(self, numbers: np.ndarray) -> np.ndarray:
        if np.abs(numbers).max(initial=0) < 2**53:
            return numbers.astype(np.int64)
        # A float would merge long ids that differ in their last digits.
        if self._texts.str.fullmatch(r"\d+").all():
            return np.array([int(text) for text in self._texts])
        return numbers

    def _refuse(self, bad: np.ndarray, *problem: str | Parameter) -> None:
        if bad.any():
            position = int(bad[self._codes].argmax())
            row, name = self._cells.index[position], self._cells.name
            cell = f"Row {row}, column {show(name)}: {show(self._cells.iloc[position])} "
            raise InputError(cell, *problem, row=row, column=name)


def parse_numbers(
    cells: pd.Series, *, decimal: str | None = None, hints: Iterable[str] = ()
) -> pd.Series:
    """Read a column of cells as numbers, with NaN where missing, or name the cell that is none."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells
    return NumberColumn(as_text(cells)).values(decimal, hints=hints)


def _read(texts: pd.Series) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """Each text's value, or NaN, under each decimal mark; and whether it is missing, or plain."""
    cells = pa.array(texts)
    length = np.asarray(pc.binary_length(cells))
    try:
        filled = cells if length.all() else pc.if_else(length > 0, cells, None)
        point = np.array(filled.cast(pa.float64()))
    except pa.ArrowInvalid:
        point = np.array(pc.if_else(_matches(cells, _PLAIN), cells, None).cast(pa.float64()))
    is_plain = np.isfinite(point)
    place = np.asarray(pc.find_substring(cells, "."))
    has_point = place >= 0
    comma = np.where(has_point, np.nan, point)
    rows = np.flatnonzero(is_plain & has_point & (length == place + 4))
    rows = rows[_matches(cells.take(rows), r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$")]
    comma[rows] = np.round(point[rows] * 1000)

    readings, missing = {".": point, ",": comma}, np.zeros(len(texts), dtype=bool)
    if len(rest := texts[~is_plain]):
        missing[~is_plain] = rest.str.lower().isin(MISSING)
        if len(rest := rest[_matches(pa.array(rest), _LIKE_A_NUMBER)]):
            for mark, numbers in _read_formatted(rest).items():
                readings[mark][rest.index] = numbers
    return readings, missing, is_plain


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def _read_formatted(texts: pd.Series) -> dict[str, np.ndarray]:
    texts = texts.str.replace("[−–]", "-", regex=True).str.replace("^'", "", regex=True)
    texts = texts.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    texts = texts.str.replace(r"^([0-9].*)-$", r"-\1", regex=True)  # as accounting systems write it
    texts = texts.str.replace(rf"^([+-]?){_CURRENCY}[{_SPACES}]?", r"\1", regex=True)
    is_percent = texts.str.endswith("%").to_numpy()
    texts = texts.str.replace(rf"[{_SPACES}]?(?:{_CURRENCY}|%)$", "", regex=True)
    readings = {}
    for mark, other in (".,", ",."):
        grouping, point = f"[{other}'’{_SPACES}]", re.escape(mark)
        thousands = rf"[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}})+"
        lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
        whole = rf"(?:[0-9]+|{thousands}{lakhs})"
        number = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"
        valid = texts.str.fullmatch(rf"[+-]?(?:{number}|[iI]nf(?:inity)?)").to_numpy()
        plain = texts[valid].str.replace(grouping, "", regex=True).str.replace(mark, ".")
        numbers = np.full(len(texts), np.nan)
        numbers[valid] = plain.astype(float)
        readings[mark] = np.where(is_percent, numbers / 100, numbers)
    return readings
