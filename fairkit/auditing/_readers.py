"""Data frames and folders of Parquet files, behind the part of `TableReader` that an audit uses."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import InputError
from fairkit._io.exact import exact_numbers, exact_series
from fairkit._io.header import name_columns
from fairkit._io.labels import as_text, tidy_labels
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.numbers import parse_numbers
from fairkit._io.warn import Warn

ROWS_PER_BATCH = 250_000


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
        files = [
            str(path)
            for path in sorted(folder.rglob("*"))
            if path.suffix.lower() in (".parquet", ".pq")
            and path.is_file()
            and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        ]
        if not files:
            raise InputError(f"The folder {folder.name} has no .parquet files. Name the table.")
        self._files, self._folder = files, folder
        try:
            schema = self._open().schema
        except pa.ArrowInvalid as error:
            raise self._refusal(error) from error
        names = name_columns(schema.names, list(expect), expect, folder.name)
        super().__init__(list(names), **reading)
        self._fields = {name: schema.field(names.index(name)) for name in expect}

    def batches(self) -> Iterator[pd.DataFrame]:
        """The wanted columns, with rows numbered from 1 through all the files."""
        fields = list(self._fields.values())
        texts = [field.name for field in fields if field.type in (pa.string(), pa.large_string())]
        scan = self._open(dictionary_columns=texts).to_batches(
            columns=[field.name for field in fields],
            batch_size=ROWS_PER_BATCH,
            batch_readahead=1,
            fragment_readahead=1,
            use_threads=False,
        )
        start = 1
        try:
            for batch in filter(len, scan):
                columns = (
                    column.to_pandas() if field.name in texts else exact_series(column)
                    for field, column in zip(fields, batch.columns, strict=True)
                )
                cells = pd.DataFrame(dict(zip(self._fields, columns, strict=True)), copy=False)
                yield cells.set_axis(pd.RangeIndex(start, start + len(cells)))
                start += len(cells)
        except (pa.ArrowException, OSError) as error:
            raise self._refusal(error) from error

    def _refusal(self, error: Exception) -> InputError:
        return InputError(f"The files in {self._folder.name} do not make one table: {error}")

    def _open(self, **options: Any) -> ds.Dataset:
        return ds.dataset(
            self._files,
            format=ds.ParquetFileFormat(pre_buffer=False, **options),
            partitioning="hive",
            partition_base_dir=str(self._folder),
        )
