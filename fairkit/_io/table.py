"""The one reader of users' tables."""

from collections.abc import Collection, Iterator, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.cells import TextCells
from fairkit._io.files import PARQUET, STATISTICS, TableFile
from fairkit._io.header import name_columns
from fairkit._io.labels import TEXT, as_text, clean_text, tidy_labels
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.numbers import NumberColumn
from fairkit._io.typed import ParquetCells, StatisticsCells, with_labels, without_labels
from fairkit._io.warn import Warn, issue_warning


def read_table(
    path: str | PathLike[str],
    *,
    expect: Collection[str] = (),
    numbers: Collection[str] = (),
    text: Collection[str] = (),
    drop: Collection[str] = (),
    only_named: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    keep_case: bool = False,
    missing: Collection[Any] = (),
) -> pd.DataFrame:
    r"""Read a CSV, Excel, Parquet, SPSS or Stata file as people really save them.

    Any usual separator, decimal commas, currency signs, a title above the header, empty rows
    and stray spaces give the same table as a clean file. What is ambiguous is an error that
    names the row and the column. ``NA``, ``None`` and ``?`` are missing among numbers, but stay
    words among words. Codes with leading zeros stay text. Row numbers that pandas or R saved, a
    last row of totals and the extra header rows of a Qualtrics export are left out. Value
    labels stand in for their codes, except in `numbers`. A number is the float nearest to the
    decimal that was entered, also in percentages and single precision. Read more in the
    :doc:`guide </limits>`.

    Parameters
    ----------
    path : str or path
        The file, which may be gzipped or the one table in a zip archive. Its ending tells the
        other formats from plain text.
    expect : list of str
        Columns that must be there. Here and in the next three lists, names match whatever their
        case and spacing, and the result spells them as you do.
    numbers : list of str
        Columns that must hold numbers.
    text : list of str
        Columns that stay text even if they look like numbers, such as ids.
    drop : list of str
        Columns to leave out.
    only_named : bool, default=False
        Read only the columns in `expect`, `numbers` and `text`.
    sheet : str, optional
        Needed where several sheets of a workbook could be the table.
    decimal : {".", ","}, optional
        Needed only where no cell shows whether 1.234 is about one or about a thousand.
    encoding : str, default="utf-8-sig"
        The encoding of a text file. The default is UTF-8, with or without a byte-order mark.
    keep_case : bool, default=False
        Keep apart labels that differ only in case, character width, a final full stop or ".0".
        By default they get their commonest spelling, with a :class:`~fairkit.TableWarning`.
    missing : list or dict, optional
        Your own codes for a missing value, such as ``[".", -99]``. ``"age=999"``, or
        ``{"age": 999}``, holds for one column alone.

    Returns
    -------
    DataFrame
        Numeric and text columns, indexed by the row numbers that a spreadsheet shows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from fairkit.datasets import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "bids.csv")
    ...     _ = path.write_text("Pilot\nArm;Bid\ncontrol;$99,50\nadvice;-99\n")
    ...     read_table(path, missing=[-99])["Bid"].tolist()
    [99.5, nan]
    """
    named = [*expect, *numbers, *text]
    reader = TableReader(
        path,
        expect=[*named, *drop],
        sheet=sheet,
        decimal=decimal,
        encoding=encoding,
        keep_case=keep_case,
        missing=missing,
    )
    cells = reader.cells(
        [c for c in reader.columns if c not in drop and (c in named or not only_named)]
    )
    first = cells.get("column 1") if "column 1" not in named else None
    if first is not None and first.is_unique and as_text(first).str.isdigit().all():
        cells = cells.drop(columns="column 1")  # row numbers that pandas or R saved
    return reader.convert(cells, numbers=numbers, text=text)


class TableReader:
    """A table in a file, to be read whole or in chunks. The options are those of `read_table`.

    The columns in `expect` must be there, and those in `optional` may be. Both help to find the
    header, match whatever their case and spacing, and are spelled in `columns` as they were asked
    for. With `is_header_first`, the header is the first row that is as wide as the table. Rows are
    indexed by the numbers that a spreadsheet shows.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        expect: Collection[str] = (),
        optional: Collection[str] = (),
        sheet: str | None = None,
        decimal: str | None = None,
        encoding: str = "utf-8-sig",
        keep_case: bool = False,
        missing: Collection[Any] = (),
        warn: Warn = issue_warning,
        is_header_first: bool = False,
    ) -> None:
        self._warn = warn
        check_choice("decimal", decimal, (None, ".", ","))
        file, wanted = TableFile(path), list(dict.fromkeys([*expect, *optional]))
        self.path, self.decimal, self.keep_case = file.path, decimal, keep_case
        self._source: ParquetCells | StatisticsCells | TextCells
        self._separator, labels = None, []
        if file.suffix in PARQUET:
            self._source = ParquetCells(file)
        elif file.suffix in STATISTICS:
            self._source = StatisticsCells(file, None if encoding == "utf-8-sig" else encoding)
            labels = self._source.value_labels
        else:
            self._source = TextCells(
                file, None if is_header_first else wanted, sheet, encoding, warn
            )
            self._separator = self._source.separator
        self.columns = name_columns(self._source.header, wanted, expect, file.name)
        self._labels = {
            name: words for name, words in zip(self.columns, labels, strict=False) if words
        }
        self._codes = missing_codes(missing, self.columns, warn)
        for name in self._labels.keys() & self._codes:  # a code can be named by its label
            words, pairs = set(map(str.casefold, self._codes[name])), self._labels[name].items()
            self._codes[name] += [
                str(c) for c, word in pairs if clean_text(word).casefold() in words
            ]

    def value_labels(self, name: str) -> list[str]:
        """The words that SPSS or Stata has for a column's codes, from the lowest code."""
        return list(self.value_codes(name))

    def value_codes(self, name: str) -> dict[str, Any]:
        """Each of `value_labels`, with its code."""
        labels = self._labels.get(name, {})
        # Stata's missing values .a to .z have letters for codes.
        codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
        return {clean_text(labels[code]): code for code in codes}

    def cells(
        self, columns: Sequence[str] | None = None, *, max_rows: int | None = None
    ) -> pd.DataFrame:
        """Trimmed text, with "" where blank. Formats that store numbers as such keep them.

        Columns with neither a name nor a value are left out.
        """
        chunks, n_rows = [], 0
        for chunk in self.cell_chunks(columns):
            chunks.append(chunk)
            n_rows += len(chunk)
            if max_rows is not None and n_rows > max_rows:
                raise InputError(f"{self.path.name} has over {max_rows:,} rows, the limit.")
        for name in chunks[0]:
            # Long ids are text, and may start in any chunk.
            if len({chunk[name].dtype == TEXT for chunk in chunks}) > 1:
                chunks = [chunk.assign(**{name: as_text(chunk[name])}) for chunk in chunks]
        cells = pd.concat(chunks)
        unnamed = (
            n for n, typed in zip(self.columns, self._source.header, strict=True) if not typed
        )
        return cells.drop(columns=[n for n in unnamed if n in cells and cells[n].eq("").all()])

    def cell_chunks(self, columns: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """`cells` in constant space."""
        names = self.columns if columns is None else list(dict.fromkeys(columns))
        places = {name: position for position, name in enumerate(self.columns)}
        is_empty = True
        for chunk in self._source.chunks([places[name] for name in names]):
            is_empty = False
            chunk.columns, chunk.index.name = names, "row"
            chunk = without_codes(chunk, self._codes)
            for name in filter(self._labels.get, names):
                chunk[name] = with_labels(chunk[name], self._labels[name], self._warn)
            yield chunk
        if is_empty:
            raise InputError(f"{self.path.name} has a header but no rows.")

    def convert(
        self, cells: pd.DataFrame, *, numbers: Collection[str] = (), text: Collection[str] = ()
    ) -> pd.DataFrame:
        """Turn each column of `cells` into numbers or tidy labels."""
        cells = self._unlabelled(cells, numbers)
        not_parsed = {
            *text,
            *(name for name in cells if pd.api.types.is_numeric_dtype(cells[name])),
        }
        untyped = {name: NumberColumn(cells[name]) for name in cells if name not in not_parsed}
        numeric = {
            name: column
            for name, column in untyped.items()
            if name in numbers
            or ((column.is_numeric or column.is_mostly_numeric) and not column.is_code)
        }
        table = _as_numbers(numeric, self.decimal, self._separator)
        for name in cells.columns.difference(list(table), sort=False):
            if name in untyped:
                table[name] = untyped[name].labels(self.keep_case, self._warn)
            elif name in text:
                table[name] = tidy_labels(cells[name], keep_case=self.keep_case, warn=self._warn)
            else:
                table[name] = cells[name]
        return pd.DataFrame(table, index=cells.index, columns=cells.columns, copy=False)

    def read(self, columns: Sequence[str] | None = None, **kinds: Collection[str]) -> pd.DataFrame:
        """The whole table, converted. `kinds` are `convert`'s `numbers` and `text`."""
        return self.convert(self.cells(columns), **kinds)

    def chunks(
        self, columns: Sequence[str] | None = None, *, numbers: Collection[str] = ()
    ) -> Iterator[pd.DataFrame]:
        """The table in constant space: `numbers` as `read` gives them, and all else as text.

        Blanks are NaN. Spellings are not merged, since the commonest is known only at the end.
        """
        for chunk in self.number_chunks(columns, numbers):
            for name in chunk.columns.difference(list(numbers)):
                chunk[name] = tidy_labels(chunk[name], keep_case=True)
            yield chunk

    def number_chunks(
        self, columns: Sequence[str] | None, numbers: Collection[str]
    ) -> Iterator[pd.DataFrame]:
        """`cell_chunks` in which `numbers` are converted.

        What 1.234 means can hang on a cell far away. So examples of the ways in which numbers were
        written go along with each chunk, and where they leave it open, the file is read ahead.
        """
        examples: dict[str, pd.Series] = {}
        can_read_ahead = self.decimal is None and self.path.is_file()
        for chunk in self.cell_chunks(columns):
            chunk = self._unlabelled(chunk, numbers)
            found = _with_examples(chunk, numbers, examples)
            if can_read_ahead and any(c.undecided.any() and not c.marks() for c in found.values()):
                can_read_ahead = False
                for later in self.cell_chunks(list(found)):
                    _with_examples(later, numbers, examples)
                found = _with_examples(chunk, numbers, examples)
            for name, values in _as_numbers(found, self.decimal, self._separator).items():
                chunk[name] = values.array[: len(chunk)]
            yield chunk

    def _unlabelled(self, cells: pd.DataFrame, numbers: Collection[str]) -> pd.DataFrame:
        names = [name for name in numbers if name in self._labels and name in cells]
        codes = {name: without_labels(cells[name], self._labels[name]) for name in names}
        return pd.DataFrame({**cells, **codes}) if codes else cells


def value_codes(
    path: str | PathLike[str], name: str, encoding: str = "utf-8-sig"
) -> dict[str, Any]:
    """The codes behind a column that `read_table` gave. Only SPSS and Stata files have any."""
    if TableFile(path).suffix not in STATISTICS:
        return {}
    return TableReader(path, expect=[name], encoding=encoding).value_codes(name)


def _with_examples(
    chunk: pd.DataFrame, numbers: Collection[str], examples: dict[str, pd.Series]
) -> dict[str, NumberColumn]:
    """A chunk's columns of numbers, each followed by its `examples`, which are updated."""
    found = {}
    for name in numbers:
        if not pd.api.types.is_numeric_dtype(chunk[name]):
            found[name] = NumberColumn(pd.concat([chunk[name], examples.get(name)]))
            examples[name] = found[name].examples()
    return found


def _as_numbers(
    columns: dict[str, NumberColumn], decimal: str | None, separator: str | None
) -> dict[str, pd.Series]:
    """Each column's numbers. One whose cells leave the decimal mark open follows the others."""
    marks = set().union(*(column.marks() for column in columns.values()))
    table = {}
    for name, column in columns.items():
        hints = marks
        # In a comma-separated file a point is a decimal mark, and "1,2" may be two ticked boxes.
        is_undecided = (not marks and separator in (",", None)) or (
            marks == {","} and separator == ","
        )
        if is_undecided and not column.has_doubtful_comma:
            hints = marks | {"."}
        table[name] = column.values(decimal, hints=hints, from_workbook=not separator)
    return table


def require_filled(table: pd.DataFrame, columns: Collection[str], *fix: str | Parameter) -> None:
    """Refuse a table in which one of `columns` has a blank. `fix` adds to the message."""
    for name in columns:
        blank = table[name].isna()
        if blank.any():
            raise InputError(
                f"Column {show(name)} has no value in {blank.sum():,} of {len(table):,} rows, "
                f"first in row {table.index[blank][0]}. Fill in or remove those rows.",
                *fix,
                column=name,
            )
