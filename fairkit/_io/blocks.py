"""A CSV file as blocks of text cells, before any row is known to be the header."""

import contextlib
import io
import re
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit._io.files import TableFile
from fairkit._io.header import NameCount, is_separated_by_spaces
from fairkit._io.number_syntax import matches

MAX_ROW_LENGTH = 10_000_000
MAX_COLUMNS = 100_000
CELLS_PER_BLOCK = 500_000
_CHARACTERS_PER_BLOCK = 4_000_000
_LINES_TO_JUDGE_BY = 200
_SEPARATORS = ",;\t|"
_QUOTED = '"(?:[^"]|"")*"'

# Row numbers, as a spreadsheet shows them, and a column for each cell. Short rows end in nulls.
Block = tuple[Array, pa.Table]


class DelimitedFile:
    """Text with a separator. `separator` is known once a block has been read."""

    def __init__(self, file: TableFile, encoding: str, count_names: NameCount) -> None:
        self.file, self.encoding, self._count_names = file, encoding, count_names
        self.separator = ","

    def __iter__(self) -> Iterator[Block]:
        with self._open() as file:
            text, width = self._read_head(file)
            start, is_last = 1, False
            while not is_last:
                size = min(_CHARACTERS_PER_BLOCK, MAX_ROW_LENGTH + 1 - len(text))
                more = file.read(size)
                is_last = len(more) < size
                # Files that were joined end to end have byte-order marks inside.
                text = (text + more).replace("\ufeff", "")
                if is_last and text and not text.endswith("\n"):
                    text += "\n"
                rows, text = _whole_rows(text, self.separator)
                parts = self._parse(rows, self.separator, width, start)
                yield from _in_order(parts)
                start += sum(len(numbers) for numbers, _ in parts)
                if len(text) > MAX_ROW_LENGTH or (is_last and text):
                    raise self._broken_row(text, start)

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[str]]:
        name = self.file.name
        try:
            with (
                self.file.open() as data,
                io.TextIOWrapper(data, self.encoding, newline="") as file,
            ):
                weakref.finalize(self, file.close)  # a reader may be dropped halfway
                yield file
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {self.encoding.removesuffix('-sig')} text. Save it as 'CSV UTF-8', "
                "or say what it is with ",
                Parameter("encoding"),
                ": Excel on Windows writes cp1252 for 'CSV' and utf-16 for 'Unicode Text'.",
            ) from error
        except LookupError as error:
            unknown = f" {show(self.encoding)} is unknown; try cp1252 or utf-16."
            raise InputError(Parameter("encoding"), unknown) from error

    def _read_head(self, file: IO[str]) -> tuple[str, int]:
        """The first lines and their usual number of cells. They settle the separator."""
        lines: list[str] = []
        room = MAX_ROW_LENGTH + 1
        while len(lines) < _LINES_TO_JUDGE_BY and (line := file.readline(room)):
            lines.append(line)
            room -= len(line)
        separators = _SEPARATORS
        if lines and (hint := re.fullmatch(r'(?i)"?sep=([\t -~])"?[\r\n]*', lines[0])):  # Excel's
            separators, lines[0] = hint[1], "\n"
        text = "".join(lines)
        if not room:  # the last line was cut short
            lines.pop()
        head = "".join(lines)
        fits = {separator: self._fit(head, separator) for separator in separators}
        self.separator = max(fits, key=fits.__getitem__)
        n_names, _, width = fits[self.separator]
        if is_separated_by_spaces(lines, self.separator, self._count_names, n_names):
            raise InputError(
                f"{self.file.name} is separated by spaces, which can also stand inside a cell. "
                "Save it with commas, semicolons or tabs between the cells.",
                cause="spaces",
            )
        return text, width

    def _fit(self, head: str, separator: str) -> tuple[int, int, int]:
        """The wanted names that a separator brings out, the rows it cuts alike, their width."""
        n_names, n_rows, width = 0, 0, 1
        if separator in head:
            # Under the wrong separator quotes close in the wrong place, which ends its count.
            rows, _ = _whole_rows(head + "\n", separator)
            for numbers, table in self._parse(rows, separator, 1, start=1):
                if table.num_columns > 1:
                    n_rows, width = max((n_rows, width), (len(numbers), table.num_columns))
                    cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
                    n_names = max(n_names, *map(self._count_names, cells))
        # Commas also stand in text and numbers, so they lose a tie.
        return n_names, 2 * n_rows + (n_rows > 0 and separator != ","), width

    def _parse(self, rows: bytes, separator: str, width: int, start: int) -> list[Block]:
        """A block for each number of cells that the rows have. Most should have `width`."""
        if not rows:
            return []
        n_lines = np.count_nonzero(np.frombuffer(rows, np.uint8) == ord("\n"))
        if n_lines * width > 2 * len(rows):  # Arrow would fill out every empty line
            width = 1
        others: dict[int, list[csv.InvalidRow]] = defaultdict(list)

        def set_aside(row: csv.InvalidRow) -> str:
            others[row.actual_columns].append(row)
            return "skip"

        usual = _read_csv(rows, separator, width, set_aside)
        is_usual = np.ones(len(usual) + sum(map(len, others.values())), dtype=bool)
        blocks = []
        for n_cells, group in others.items():
            positions = np.array([row.number - 1 for row in group])
            if n_cells > MAX_COLUMNS:
                raise InputError(
                    f"{self.file.name}, row {start + positions[0]}: {n_cells:,} cells, where the "
                    f"limit is {MAX_COLUMNS:,}.",
                    limit=MAX_COLUMNS,
                )
            is_usual[positions] = False
            text = "".join(f"{row.text}\n" for row in group)
            blocks.append((start + positions, _read_csv(text.encode(), separator, n_cells)))
        return [(start + np.flatnonzero(is_usual), usual), *blocks]

    def _broken_row(self, text: str, number: int) -> InputError:
        """The error about a row that has no end."""
        place = f"{self.file.name}, row {number}"
        if re.search("[\r\n]", text):
            quotes = "a quotation mark is not closed, or has text after it"
            return InputError(f"{place}: {quotes}. Mend the quotes in that row.", row=number)
        length = f"over {MAX_ROW_LENGTH:,} characters, the limit for a row"
        return InputError(f"{place}: {length}. Is it a table?", row=number, limit=MAX_ROW_LENGTH)


def _whole_rows(text: str, separator: str) -> tuple[bytes, str]:
    """The rows that are complete and rightly quoted, as UTF-8; and the text after them.

    Arrow does not check quotes, and would let a stray one swallow the rows that follow.
    """
    data = text.encode()
    # A last carriage return may be half of a line's end.
    end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
    if b'"' not in data:
        return data[:end], data[end:].decode()
    mark = rf"\x{ord(separator):02x}"
    spaces = "" if separator == " " else " *"
    cell = rf'{spaces}(?:{_QUOTED}{spaces}|[^" {mark}\r\n][^{mark}\r\n]*)?'
    rows = rf"\A(?:{cell}(?:{mark}{cell})*[\r\n])*"
    end -= len(_replace(data[:end], rows, ""))
    whole, start = data[:end], rf"(^|[{mark}\r\n])"
    if spaces and b' "' in whole and matches(pa.array([whole]), f'{start} +"').any():
        whole = _replace(whole, f"{start} *({_QUOTED})", r"\1\2")  # Arrow sees no quote after space
    return whole, data[end:].decode()


def _replace(data: bytes, pattern: str, replacement: str) -> bytes:
    """Arrow's regular expressions take linear time, and are far faster than Python's here."""
    return pc.replace_substring_regex(pa.scalar(data), pattern, replacement).as_py()


def _read_csv(
    rows: bytes,
    separator: str,
    width: int,
    on_other_width: Callable[[csv.InvalidRow], str] | None = None,
) -> pa.Table:
    names = [str(position) for position in range(width)]
    return csv.read_csv(
        pa.py_buffer(rows),
        csv.ReadOptions(use_threads=False, block_size=len(rows), column_names=names),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_other_width,
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
    )


def _in_order(parts: list[Block]) -> Iterator[Block]:
    """Blocks of different widths, merged by row number into blocks of bounded size."""
    if len(parts) <= 1:
        yield from parts
        return
    numbers = np.concatenate([numbers for numbers, _ in parts])
    step = max(1, 8 * CELLS_PER_BLOCK // max(table.num_columns for _, table in parts))
    for first in range(numbers.min(), numbers.max() + 1, step):
        spans = [(part, slice(*np.searchsorted(part[0], [first, first + step]))) for part in parts]
        pieces = [(n[span], table[span]) for (n, table), span in spans if span.stop > span.start]
        merged = pa.concat_tables([table for _, table in pieces], promote_options="default")
        order = np.argsort(np.concatenate([n for n, _ in pieces]))
        yield first + np.arange(len(order)), merged.take(order)
