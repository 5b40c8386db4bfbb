"""Data frames and folders of Parquet files, behind the part of `TableReader` that an audit uses."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import InputError
from fairkit._io.exact import exact_numbers, exact_series
from fairkit._io.header import name_columns
from fairkit._io.labels import as_text, tidy_labels
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.numbers import parse_numbers
from fairkit._io.warn import Warn

ROWS_PER_BATCH = 250_000
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def require_columns(wanted: Collection[Hashable], names: list[Hashable]) -> None:
    """Refuse a frame that lacks a column, or has it twice."""
    for name in wanted:
        if name not in names:
            raise InputError(f"The table has no column {show(name)}. {suggest(name, names)}")
        if names.count(name) > 1:
            raise InputError(f"The table has several columns named {show(name)}; rename them.")


class TypedReader:
    """Batches whose columns have types of their own. The options are those of `read_table`."""

    path: Path | None = None

    def __init__(
        self,
        names: list[Hashable],
        *,
        warn: Warn,
        decimal: str | None = None,
        keep_case: bool = False,
        missing: Collection[Any] = (),
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> None:
        self.decimal, self.keep_case, self._warn = decimal, keep_case, warn
        self._codes = missing_codes(missing, names, warn)

    def batches(self) -> Iterator[pd.DataFrame]:
        """The wanted columns."""
        raise NotImplementedError

    def number_chunks(
        self, _: Sequence[Hashable], numbers: Collection[Hashable]
    ) -> Iterator[pd.DataFrame]:
        """The batches, without the codes for a missing value, and with `numbers` converted."""
        for cells in self.batches():
            for name in cells:
                cells[name] = exact_numbers(cells[name])
            for name in cells.columns.intersection(list(self._codes)):
                if not pd.api.types.is_numeric_dtype(cells[name]):
                    cells[name] = as_text(cells[name]).str.strip()
            cells = without_codes(cells, self._codes)
            for name in numbers:
                cells[name] = parse_numbers(cells[name], decimal=self.decimal, hints=".")
            yield cells

    def value_codes(self, _: Hashable) -> dict[str, Any]:
        """Only SPSS and Stata files have value labels."""
        return {}

    def convert(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Numbers as they are, and all else as tidy labels."""
        words = [name for name in cells if not pd.api.types.is_numeric_dtype(cells[name])]
        for name in words:
            cells[name] = tidy_labels(cells[name], keep_case=self.keep_case, warn=self._warn)
        return cells


class FrameReader(TypedReader):
    """A data frame in memory. The levels of its index count as columns."""

    def __init__(self, data: Any, *, expect: Collection[Hashable], **reading: Any) -> None:
        if not isinstance(data, pd.DataFrame):
            data = nw.from_native(data, eager_only=True).to_pandas()
        names = [*data.columns, *(name for name in data.index.names if name not in data)]
        require_columns(expect, names)
        super().__init__(names, **reading)
        self.index = data.index
        self._columns = {
            name: (data[name] if name in data else data.index.get_level_values(name)).array
            for name in expect
        }

    def batches(self) -> Iterator[pd.DataFrame]:
        """The wanted columns."""
        for start in range(0, len(self.index), ROWS_PER_BATCH):
            rows = slice(start, start + ROWS_PER_BATCH)
            columns = {name: values[rows] for name, values in self._columns.items()}
            for name, values in columns.items():
                if isinstance(values.dtype, pd.ArrowDtype):
                    columns[name] = exact_series(pa.array(values)).array
            yield pd.DataFrame(columns, self.index[rows])


class ParquetFolderReader(TypedReader):
    """The Parquet files in a folder and below it. A subfolder ``month=3`` gives a column."""

    def __init__(self, folder: Path, *, expect: Collection[Any], **reading: Any) -> None:
        self.path = folder
        if (folder / "_delta_log").exists():
            raise InputError(
                f"{folder.name} is a Delta table, whose files include deleted rows. Open it with "
                "DuckDB, polars or Spark, and audit that frame."
            )
        self._files = [
            path
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in (".parquet", ".pq")
            and path.is_file()
            and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        ]
        if not self._files:
            raise InputError(f"The folder {folder.name} has no .parquet files. Name the table.")
        self._folder, self._wanted = folder, list(expect)
        with self._reading(self._files[0]):
            super().__init__(list(self._columns(self._files[0])), **reading)

    def batches(self) -> Iterator[pd.DataFrame]:
        """The wanted columns, with rows numbered from 1 through all the files."""
        start = 1
        for path in self._files:
            with self._reading(path):
                for cells in self._batches_of(path):
                    yield cells.set_axis(pd.RangeIndex(start, start + len(cells)))
                    start += len(cells)

    def _batches_of(self, path: Path) -> Iterator[pd.DataFrame]:
        """Each file has its own types: a column of blanks has none, and 1 may later be 1.5."""
        found = self._columns(path)
        fields = {name: found[name] for name in self._wanted if isinstance(found[name], pa.Field)}
        texts = [f.name for f in fields.values() if f.type in (pa.string(), pa.large_string())]
        with pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False) as file:
            names = [field.name for field in fields.values()]
            for batch in file.iter_batches(ROWS_PER_BATCH, columns=names, use_threads=False):
                columns = {
                    name: batch[f.name].to_pandas()
                    if f.name in texts
                    else exact_series(batch[f.name])
                    for name, f in fields.items()
                }
                for name in set(self._wanted) - set(fields):
                    columns[name] = pd.Categorical([found[name]]).repeat(len(batch))
                yield pd.DataFrame(columns, copy=False)

    def _columns(self, path: Path) -> dict[Any, Any]:
        """Each column's field in a file, or else the value that a subfolder's name gives it."""
        parts = (part.partition("=") for part in path.relative_to(self._folder).parts[:-1])
        keys = {unquote(key): unquote(value) for key, sign, value in parts if sign}
        found = {key: None if value == _BLANK_PARTITION else value for key, value in keys.items()}
        found |= {field.name: field for field in pq.read_schema(path)}
        source = str(path.relative_to(self._folder.parent))
        names = name_columns(list(found), self._wanted, self._wanted, source)
        return dict(zip(names, found.values(), strict=True))

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            name = path.relative_to(self._folder.parent)
            raise InputError(f"{name} cannot be read as Parquet: {error}") from error
