"""Formats that name their columns and store numbers as numbers: Parquet, SPSS and Stata."""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._io import blocks
from fairkit._io.exact import exact_numbers, exact_series, whole_if_possible
from fairkit._io.files import TableFile
from fairkit._io.labels import TEXT, as_text, clean_text
from fairkit._io.warn import Warn

# By display format: what is shown, the day from which it is counted, and seconds per unit.
_CLOCKS = {
    r"[AEJS]?DATE\d*": ("date", "1582-10-14", 1.0),
    r"(?:DATETIME|YMDHMS)[\d.]*": ("moment", "1582-10-14", 1.0),
    r"D?TIME[\d.]*": ("time", "1582-10-14", 1.0),
    r"%-?t?d.*": ("date", "1960-01-01", 86_400.0),
    r"%-?tcHH:MM(?::SS)?": ("time", "1960-01-01", 0.001),
    r"%-?t[cC].*": ("moment", "1960-01-01", 0.001),
}


class ParquetCells:
    """A Parquet file, read in batches."""

    def __init__(self, file: TableFile) -> None:
        self._file = file
        try:
            with file.open() as stream:
                names = pq.read_schema(stream).names
        except pa.ArrowInvalid as error:
            raise InputError(f"{file.name} is not a Parquet file: {error}") from error
        self.header = [name for name in names if not name.startswith("__index_level_")]

    def chunks(self, positions: list[int]) -> Iterator[pd.DataFrame]:
        """The columns at `positions`."""
        names = [self.header[position] for position in positions]
        size, start = max(1, blocks.CELLS_PER_BLOCK // len(names)), 1
        with self._file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            for batch in parquet.iter_batches(size, None, list(dict.fromkeys(names))):
                # Two columns can have one name.
                places = [
                    batch.schema.get_all_field_indices(name)[self.header[:position].count(name)]
                    for name, position in zip(names, positions, strict=True)
                ]
                yield _as_cells([exact_series(batch.column(place)) for place in places], start)
                start += len(batch)


class StatisticsCells:
    """An SPSS or Stata file, read whole. Its declared missing values are blank.

    `value_labels` holds, for each column of the header, the words that its numbers stand for.
    """

    def __init__(self, file: TableFile, encoding: str | None) -> None:
        import pyreadstat

        is_stata = file.suffix == ".dta"
        read: Any = pyreadstat.read_dta if is_stata else pyreadstat.read_sav
        try:
            with file.open() as stream:
                data = io.BytesIO(stream.read())
            # Its own conversion fails on the whole file for one date that is out of range.
            self._table, about = read(data, encoding=encoding, disable_datetime_conversion=True)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            text = (
                f"{file.name} cannot be read as {'Stata' if is_stata else 'SPSS'} data ({error})."
            )
            hint = " If it is an old file with accents, try "
            raise InputError(text, hint, Parameter("encoding", "cp1252"), ".") from error
        self._formats, self._types = about.original_variable_types, about.readstat_variable_types
        self.header = list(self._table.columns)
        self.value_labels = [about.variable_value_labels.get(name, {}) for name in self.header]

    def chunks(self, positions: list[int]) -> Iterator[pd.DataFrame]:
        """The columns at `positions`, as one chunk."""
        if len(self._table):
            yield _as_cells([self._column(self.header[position]) for position in positions], 1)

    def _column(self, name: str) -> pd.Series:
        column = self._table[name].infer_objects()
        if column.dtype.kind not in "iuf":
            return column
        for pattern, clock in _CLOCKS.items():
            if re.fullmatch(pattern, self._formats[name] or ""):
                return _as_dates(column.astype(float), *clock)
        if self._types[name] == "float":  # Stata's single precision, which was widened
            column = exact_numbers(column.astype("float32"))
        return whole_if_possible(column)


def _as_dates(numbers: pd.Series, shown: str, origin: str, unit: float) -> pd.Series:
    """Dates or times as text. A number that lies outside the years 1 to 9999 stays a number."""
    start = np.datetime64(origin, "ms")
    first, last = (np.array(["0001", "10000"], "datetime64[ms]") - start).astype(float)
    elapsed = (numbers * (1000 * unit)).round()
    is_date = elapsed.between(first, last, inclusive="left")
    moments = start + elapsed.where(is_date, 0).to_numpy().astype("timedelta64[ms]")
    # As in 2024-01-31 09:30:00.000
    texts = pd.Series(np.datetime_as_string(moments), numbers.index, TEXT).str.replace("T", " ")
    if shown == "date" or (shown == "moment" and texts[is_date].str.endswith("00:00:00.000").all()):
        texts = texts.str[:10]
    elif shown == "time":
        texts = texts.str[11:]
    return texts.str.removesuffix(".000").where(is_date, as_text(numbers))


def with_labels(codes: pd.Series, labels: Mapping[Any, str], warn: Warn) -> pd.Series:
    """A column as its value labels, if each of its values has one of its own."""
    present = codes[codes != ""].dropna().unique().tolist()
    words = {code: clean_text(labels.get(code, "")) for code in sorted(present)}
    if present and len(set(words.values()) - {""}) == len(present):
        return as_text(codes.map(words))
    if some := [f"{show(code)} is {show(word)}" for code, word in words.items() if word]:
        text = (
            f"Column {show(codes.name)} keeps its codes, since not each has a label of its own "
            f"({', '.join(some[:3])}{', …' * (len(some) > 3)}). Name any that is no answer with "
        )
        example = Parameter("missing", [f"{codes.name}=CODE"])
        warn(TableWarning(text, example, "."))
    return codes


def without_labels(cells: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """The numbers behind `with_labels`, for a scale that is to be calculated with."""
    codes = {clean_text(word): code for code, word in labels.items() if not isinstance(code, str)}
    if not codes or pd.api.types.is_numeric_dtype(cells):
        return cells
    return whole_if_possible(cells.astype(object).map(codes).astype(float))


def _as_cells(columns: list[pd.Series], start: int) -> pd.DataFrame:
    """Numbers stay as they are, and all else becomes the text that a CSV file would hold."""
    cells = (c if c.dtype.kind in "iuf" else as_text(c).str.strip() for c in columns)
    chunk = pd.DataFrame(dict(enumerate(cells)), copy=False)
    chunk.index = pd.RangeIndex(start, start + len(chunk))
    return chunk
