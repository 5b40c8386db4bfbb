"""From a CSV file or a workbook to chunks of trimmed cells, without the rows that are not data."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, TableWarning
from fairkit._core.typing import Array
from fairkit._io.blocks import Block, DelimitedFile
from fairkit._io.exact import whole_if_possible
from fairkit._io.files import WORKBOOKS, TableFile
from fairkit._io.header import IMPORT_ID, find_header, is_data, starts_with_questions
from fairkit._io.labels import TEXT, clean_text, normalize_label
from fairkit._io.warn import Warn
from fairkit._io.workbook import Sheet

_ROWS_TO_FIND_HEADER_IN = 50
# A row of dashes is a rule, or says that there are no units.
_EMPTY = r"^[\s\pZ\x0b\x1c-\x1f\x85–—-]*$"
_TOTALS = ("total", "totals", "grandtotal", "sum", "summe", "gesamt")


class TextCells:
    """A table whose `header` must be found first. The `wanted` names help with that.

    If they are None, every row is as likely a header as any other.
    """

    def __init__(
        self,
        file: TableFile,
        wanted: Collection[str] | None,
        sheet: str | None,
        encoding: str,
        warn: Warn,
    ) -> None:
        self._warn = warn
        self._name, keys = file.name, set(map(normalize_label, wanted or ()))
        self._count_names = lambda row: (
            len(keys.intersection(map(normalize_label, row))) if keys else int(wanted is None)
        )
        self.separator: str | None = None
        self._number_columns: set[int] = set()
        if file.suffix in WORKBOOKS:
            self._read_head(cells := Sheet(file, sheet, self._count_names))
            self._number_columns = cells.number_columns(after=self._last_header_row)
        else:
            self._read_head(text := DelimitedFile(file, encoding, self._count_names))
            self.separator = text.separator

    def chunks(self, positions: list[int]) -> Iterator[pd.DataFrame]:
        """The columns at `positions`, indexed by the row numbers that a spreadsheet shows."""
        filled = (block for block in map(self._data_rows, next(self._passes)) if len(block[0]))
        for block, following in itertools.pairwise(itertools.chain(filled, [None])):
            assert block is not None
            numbers, table = self._fit_width(block if following else self._without_totals(block))
            columns = dict(enumerate(self._column(table, position) for position in positions))
            yield pd.DataFrame(columns, index=pd.Index(numbers), copy=False)

    def _column(self, table: pa.Table, position: int) -> pd.api.extensions.ExtensionArray | Array:
        texts = _trimmed(table.column(position).fill_null(""))
        if position not in self._number_columns:
            return TEXT.__from_arrow__(texts)
        numbers = pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.float64())
        return whole_if_possible(numbers.to_pandas()).to_numpy()

    def _read_head(self, source: Iterable[Block]) -> None:
        """Find the header, and note what marks the rows under it that are not data."""
        rest, taken = map(_filled, source), []
        head: list[tuple[int, list[str]]] = []
        while len(head) < _ROWS_TO_FIND_HEADER_IN and (block := next(rest, None)):
            taken.append(block)
            head += _listed(block, slice(_ROWS_TO_FIND_HEADER_IN - len(head)))
        if not head:
            raise InputError(f"{self._name} is empty.")
        # The first pass goes on from here, since a pipe cannot be opened twice.
        again = (map(_filled, source) for _ in itertools.count())
        self._passes = itertools.chain([itertools.chain(taken, rest)], again)

        rows = [[clean_text(cell) for cell in row] for _, row in head]
        first = find_header(rows, self._count_names)
        self.header, self._header_row = rows[first], head[first][0]
        if not self._count_names(self.header) and is_data(self.header, rows[first + 1 :]):
            raise InputError(
                f"{self._name} has no header: row {self._header_row} holds data "
                f"({listing(self.header, 4)}). Add a first row with the columns' names. If those "
                "are the names, ask for a column by one of them.",
                cause="no header",
            )
        n_above = first + 1 + starts_with_questions(self.header, rows[first + 1 :])
        self._last_header_row = head[n_above - 1][0]
        # Files that were joined end to end repeat these.
        self._header_rows = [[cell.strip() for cell in row] for _, row in head[first:n_above]]
        self._first_rows = head[n_above:]
        # Some exports, such as Mechanical Turk's, leave the last cells out of every row.
        n_named = max((i for i, name in enumerate(self.header, start=1) if name), default=0)
        self._full_width = min(n_named, max(map(len, rows[first + 1 :]), default=0))

    def _data_rows(self, block: Block) -> Block:
        numbers, table = block
        kept = numbers > self._header_row
        for typed in self._header_rows:
            patterns = [rf"^\s*{re.escape(cell)}\s*$" for cell in typed]
            rows = np.flatnonzero(_flags(pc.match_substring(table[0], typed[0])))
            kept[_matching(table, rows, patterns)] = False
        if _flags(pc.starts_with(table[0], "{")).any():
            kept &= ~_flags(pc.match_substring_regex(table[0], IMPORT_ID))
        return _keep(block, kept)

    def _without_totals(self, block: Block) -> Block:
        [(number, row)] = _listed(block, slice(-1, None))
        position, label = next((i, cell.strip()) for i, cell in enumerate(row) if cell.strip())
        above = [cells[position : position + 1] for n, cells in self._first_rows if n != number]
        if not above or [label] in above or normalize_label(label).rstrip(":") not in _TOTALS:
            return block
        self._warn_of_row(number, f"the last row starts with {show(label)}, and was left out.")
        return _keep(block, block[0] != number)

    def _fit_width(self, block: Block) -> Block:
        (numbers, table), width = block, len(self.header)
        for column in table.columns[width:]:
            if (too_long := _flags(pc.not_equal(pc.utf8_trim_whitespace(column), ""))).any():
                [(number, row)] = _listed(block, slice(too_long.argmax(), too_long.argmax() + 1))
                raise InputError(
                    f"{self._name}, row {number}: {len(row)} cells under a header of {width}. "
                    f"Put quotes round cells that hold {show(self.separator)}, or name every "
                    "column."
                )
        for position in range(table.num_columns, width):
            table = table.append_column(str(position), pa.nulls(len(table), pa.large_string()))
        if self._full_width and table[self._full_width - 1].null_count:
            short = _flags(table[self._full_width - 1].is_null()).argmax()
            [(number, row)] = _listed(block, slice(short, short + 1))
            self._warn_of_row(
                number,
                f"{len(row)} cells, where other rows have {self._full_width}. The last cells of "
                "short rows are read as blank; check that none is missing further left.",
            )
            self._full_width = 0  # once is enough
        return numbers, table

    def _warn_of_row(self, number: int, problem: str) -> None:
        self._warn(TableWarning(f"{self._name}, row {number}: {problem}", row=number))


def _trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    # Most columns hold no space at all. As signed bytes, all but plain ASCII is below one too.
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks)
    is_bare = all(text.min(initial=127) > ord(" ") for text in texts)
    return cells if is_bare else pc.utf8_trim_whitespace(cells)


def _filled(block: Block) -> Block:
    """Without the empty rows."""
    numbers, table = block
    # Comparing is faster than matching, and clears what starts with a digit or a plain letter.
    is_filled = _flags(pc.and_(pc.greater(table[0], "."), pc.less(table[0], "\x7f")))
    empty = _matching(table, np.flatnonzero(~is_filled), itertools.repeat(_EMPTY))
    return _keep(block, ~np.isin(numbers, numbers[empty])) if len(empty) else block


def _matching(table: pa.Table, rows: Array, patterns: Iterable[str]) -> Array:
    """Those of `rows` in which each cell matches its column's pattern."""
    for column, pattern in zip(table.columns, patterns, strict=False):
        if len(rows):
            rows = rows[_flags(pc.match_substring_regex(column.take(rows).fill_null(""), pattern))]
    return rows


def _keep(block: Block, kept: Array) -> Block:
    return block if kept.all() else (block[0][kept], block[1].filter(kept))


def _listed(block: Block, rows: slice) -> list[tuple[int, list[str]]]:
    """A few rows, each as its number and its cells."""
    cells = zip(*(column[rows].to_pylist() for column in block[1].columns), strict=True)
    listed = ([cell for cell in row if cell is not None] for row in cells)
    return list(zip(block[0][rows].tolist(), listed, strict=True))


def _flags(found: pa.ChunkedArray) -> Array:
    return np.asarray(found.fill_null(False))
