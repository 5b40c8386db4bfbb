"""The sheet of a workbook that holds the table, as blocks of text cells."""

import datetime
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io import blocks
from fairkit._io.files import DAMAGED, TableFile
from fairkit._io.header import NameCount
from fairkit._io.sheet_extents import sheet_extents

# Rows times columns, from A1 to the last cell with a value. Calamine holds them all in memory.
MAX_SHEET_CELLS = 20_000_000
_ROWS_TO_JUDGE_BY = 200
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Sheet:
    """One sheet, read whole. Iterating gives its blocks."""

    def __init__(self, file: TableFile, name: str | None, count_names: NameCount) -> None:
        sheets = _load_sheets(file, name)
        if name is None:
            name, *others = _sheets_with_the_table(sheets, count_names) or list(sheets)[:1]
            if others:
                several = f"{file.name} has data on several sheets: {listing([name, *others])}."
                raise InputError(several, " Choose one with ", Parameter("sheet"), ".")
        self._blocks: list[blocks.Block] = []
        # By column: the last row that holds a number, and the last that holds anything else.
        self._last_number: dict[int, int] = {}
        self._last_text: dict[int, int] = {}
        if (sheet := sheets[name]).start is not None:
            self._read(sheet, n_empty_columns=sheet.start[1])

    def __iter__(self) -> Iterator[blocks.Block]:
        return iter(self._blocks)

    def number_columns(self, after: int) -> set[int]:
        """The positions of the columns that store only numbers after this row."""
        last = self._last_number.items()
        return {i for i, row in last if row > after >= self._last_text.get(i, 0)}

    def _read(self, sheet: CalamineSheet, n_empty_columns: int) -> None:
        rows = enumerate(sheet.iter_rows(), start=1)
        filled = ((number, row) for number, row in rows if row.count("") < len(row))
        size = max(1, blocks.CELLS_PER_BLOCK // (n_empty_columns + sheet.width))
        while batch := list(itertools.islice(filled, size)):
            numbers, values = zip(*batch, strict=True)
            columns = [("",) * len(batch)] * n_empty_columns + list(zip(*values, strict=True))
            for position, cells in enumerate(columns):
                is_number = np.array([type(cell) in (int, float) for cell in cells])
                if is_number.any():
                    self._last_number[position] = numbers[np.flatnonzero(is_number)[-1]]
                others = (i for i in np.flatnonzero(~is_number)[::-1] if str(cells[i]).strip())
                if (last := next(others, None)) is not None:
                    self._last_text[position] = numbers[last]
            texts = (pa.array(map(_cell_text, cells), pa.large_string()) for cells in columns)
            table = pa.table({str(position): text for position, text in enumerate(texts)})
            self._blocks.append((np.array(numbers), table))


def _load_sheets(file: TableFile, name: str | None) -> dict[str, CalamineSheet]:
    """The sheet of that name, or else all."""
    with file.open() as stream:
        data = stream.read()
    try:
        for extent in sheet_extents(data):
            if name in (None, extent[0]):
                _check_extent(file, *extent)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            names = workbook.sheet_names
            if name is not None and name not in names:
                raise InputError(f"{file.name} has no sheet {show(name)}. {suggest(name, names)}")
            wanted = names if name is None else [name]
            sheets = {n: workbook.get_sheet_by_name(n, load_merged_cells=False) for n in wanted}
    except (CalamineError, ElementTree.ParseError, *DAMAGED) as error:
        raise InputError(f"{file.name} cannot be opened as a workbook: {error}.") from error
    for sheet in sheets.values():
        if sheet.end is not None:
            _check_extent(file, sheet.name, sheet.end[0] + 1, sheet.end[1] + 1)
    return sheets


def _check_extent(file: TableFile, sheet: str, n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > MAX_SHEET_CELLS:
        raise InputError(
            f"Sheet {show(sheet)} of {file.name} reaches to row {n_rows:,} and column "
            f"{n_columns:,}, and the limit is {MAX_SHEET_CELLS:,} cells. Delete any stray cell "
            "far from the table (Ctrl+End goes there), save the table as CSV, or choose another ",
            Parameter("sheet"),
            ".",
            limit=MAX_SHEET_CELLS,
        )


def _sheets_with_the_table(sheets: dict[str, CalamineSheet], count_names: NameCount) -> list[str]:
    """Pass over empty sheets, notes of one column, and sheets with few of the wanted names."""
    counts = {}
    for name, sheet in sheets.items():
        if sheet.height > 1:
            head = sheet.to_python(nrows=min(sheet.height, _ROWS_TO_JUDGE_BY))
            counts[name] = max(count_names([_cell_text(cell) for cell in row]) for row in head)
    likely = [name for name in counts if 2 * counts[name] > max(counts.values())] or list(counts)
    return [name for name in likely if sheets[name].width > 1] or likely


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # A fourth decimal shows that this is no thousands mark, whatever the text cells use.
        return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    return str(cell)
