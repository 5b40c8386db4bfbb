"""Grouped sums over a table of any size, as narwhals expressions.

An engine (Dask, DuckDB, polars or Spark) runs them where the rows are. Any other table is read in
batches, and each batch's sums are added up.
"""

import itertools
import pickle
import tempfile
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import MAX_GROUPS
from fairkit._core.parallel import progress, working
from fairkit._io.labels import as_text
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.number_syntax import number_key
from fairkit._io.table import TableReader
from fairkit._io.warn import Warn
from fairkit.auditing._readers import FrameReader, ParquetFolderReader, require_columns
from fairkit.auditing._settings import Settings, distinct

MAX_ROWS_WITH_CONTROLS = 2_000_000
MAX_CELLS = 1_000_000
_MAX_OUTCOMES = 100
# Before they are tidied, a group can have several spellings.
_MAX_SPELLINGS = 10 * MAX_GROUPS
_BYTES_IN_MEMORY, _BYTES_ON_DISK = 8_000_000, 1_000_000_000
_VALUES_AT_ONCE, _ROWS_PER_MERGE = 4_000_000, 200_000
_ROWS_TO_PROBE = 2_000
_TIME_OF_DAY = r"[ T]\d{1,2}:\d\d.*"

Expressions = Mapping[str, nw.Expr]


class TooManyValues(InputError):
    """A column of labels holds ids or measurements. `values` are some of those of `column`."""

    column: Hashable
    values: list[Any]


def open_source(data: Any, settings: Settings, verbose: bool, **reading: Any) -> "Source":
    """The source for a path or a frame."""
    if isinstance(data, str | PathLike):
        path = Path(data).expanduser()
        reader: Any = ParquetFolderReader if path.is_dir() else TableReader
        return BatchSource(reader(path, expect=settings.columns, **reading), settings, verbose)
    if not isinstance(data, pd.DataFrame):
        frame = nw.from_native(data, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            return EngineSource(frame, settings, verbose, **reading)
        if not isinstance(frame, nw.DataFrame):
            kind = type(data).__name__
            raise InputError(Parameter("data"), f" must be a frame or a path; got a {kind}.")
    return BatchSource(FrameReader(data, expect=settings.columns, **reading), settings, verbose)


class Source:
    """A table whose labels and numbers are in columns named by `label_key` and `number`.

    `orders` holds the labels of the columns that have an order of their own. `row` is a number
    for each row, where rows have an order.
    """

    path: Path | None = None
    row: nw.Expr | None = None
    keep_case = False

    def __init__(self, settings: Settings, verbose: bool) -> None:
        self.settings, self._verbose = settings, verbose
        self.orders = {name: _band_names(points) for name, points in settings.cuts.items()}
        self._has_been_read = False
        self._stages: list[Expressions] = []

    def label_key(self, name: Hashable) -> str:
        """The name of a column of labels in what `aggregate` gives."""
        return f"label{self.settings.columns.index(name)}"

    def number(self, name: Hashable) -> nw.Expr:
        """A column of numbers in double precision, null where it is blank."""
        return nw.col(self._number_key(name)).cast(nw.Float64)

    def as_stored(self, name: Hashable, value: float) -> float:
        """A decimal as a column would hold it."""
        return value

    def as_written(self, name: Hashable, values: Any) -> Any:
        """The decimals that values of a column stand for."""
        return values

    def define(self, **columns: nw.Expr) -> list[nw.Expr]:
        """Add columns for later passes, so that many sums can share their work."""
        self._stages.append(columns)
        return [nw.col(name) for name in columns]

    def aggregate(
        self,
        labels: Sequence[Hashable],
        keys: Expressions,
        sums: Expressions,
        ranges: Expressions,
        where: nw.Expr | None = None,
    ) -> pd.DataFrame:
        """A row for each combination of `labels` and `keys`.

        ``lines`` counts the table's rows. Each of `ranges` gives a ``_min`` and a ``_max``.
        """
        by = [*map(self.label_key, labels), *keys]
        how = dict.fromkeys(["lines", *sums], "sum")
        totals = [nw.len().alias("lines"), *(nw.col(name).sum() for name in sums)]
        for name, end in itertools.product(ranges, ("min", "max")):
            how[f"{name}_{end}"] = end
            totals.append(getattr(nw.col(name), end)().alias(f"{name}_{end}"))
        if self.settings.count is not None:
            people = self.number(self.settings.count)
            has_people = people.is_null() | (people != 0)
            where = has_people if where is None else has_people & where

        def merged(tables: list[pd.DataFrame]) -> pd.DataFrame:
            if len(tables) == 1:
                return tables[0]
            return pd.concat(tables).groupby(by, dropna=False, sort=False).agg(how).reset_index()

        tables: list[pd.DataFrame] = []
        for frame in self._frames(width=len(by) + len(how)):
            frame = frame if where is None else frame.filter(where)
            for columns in filter(None, [*self._stages, {**keys, **sums, **ranges}]):
                frame = frame.with_columns(**columns)
            tables.append(self._collect(frame.group_by(by).agg(totals)))
            if sum(map(len, tables[1:])) > max(_ROWS_PER_MERGE, len(tables[0])):
                tables = [merged(tables)]
                if not self._has_been_read:
                    self.check_size(len(tables[0]))
        return merged(tables) if tables else pd.DataFrame(columns=[*by, *how])

    def check_variety(self, name: Hashable, values: Collection[Any]) -> None:
        """Refuse a column of ids or measurements, whose cells would fill the memory."""
        settings = self.settings
        is_outcome = name in (settings.target, settings.decision)
        if len(values) <= (_MAX_OUTCOMES if is_outcome else _MAX_SPELLINGS):
            return
        fix: list[str | Parameter] = ["Give a column of two labels."]
        if name == settings.decision:
            fix = ["For scores, use ", Parameter("score"), " with ", Parameter("threshold"), "."]
        elif not is_outcome:
            fix = ["It looks continuous or like an id. Make bands with ", Parameter("cuts")]
            if name == settings.by:
                fix += [", or of dates with ", Parameter("period")]
            else:
                fix += [", or give probabilities as ", Parameter("group_probabilities")]
            fix.append(".")
        some = list(itertools.islice(values, _ROWS_TO_PROBE))
        text = f"Column {show(name)} has many values, such as {listing(some[:3])}. "
        raise TooManyValues(text, *fix, column=name, values=some)

    def check_size(self, n_cells: int) -> None:
        """Refuse labels that make too many combinations."""
        if n_cells > MAX_CELLS:
            raise InputError(
                f"{listing(self.settings.labels)} make over {MAX_CELLS:,} combinations, which is "
                "the limit. Use fewer columns, or merge values."
            )

    def decode(self, name: Hashable, keys: pd.Index) -> list[Any]:
        """The labels behind some values of a column's key, with "" where blank."""
        raise NotImplementedError

    def value_codes(self, name: Hashable) -> dict[str, Any]:
        """The codes behind a column's SPSS or Stata value labels."""
        return {}

    def row_name(self, row: int) -> Any:
        """A value of `row` as the user knows it."""
        return row

    def reset(self) -> None:
        """Forget what was read, since a column's role has changed."""

    def close(self) -> None:
        """Free what was kept for later passes."""

    def _number_key(self, name: Hashable) -> str:
        return f"number{self.settings.columns.index(name)}"

    def _frames(self, width: int) -> Iterator[Any]:
        """The rows, in parts that can each take `width` more columns."""
        raise NotImplementedError

    def _collect(self, frame: Any) -> pd.DataFrame:
        return frame.to_pandas()


class EngineSource(Source):
    """A lazy frame. Only sums leave the engine."""

    def __init__(
        self,
        frame: nw.LazyFrame[Any],
        settings: Settings,
        verbose: bool,
        *,
        warn: Warn,
        keep_case: bool = False,
        missing: Collection[Any] = (),
        **reading: Any,
    ) -> None:
        super().__init__(settings, verbose)
        for name in reading:
            text = f" is not an option for a {frame.implementation.value} frame. Leave it out."
            raise InputError(Parameter(name), text)
        if settings.controls:
            raise InputError(
                Parameter("controls"),
                f" needs the rows themselves, which stay in {frame.implementation.value}. Collect "
                f"them, or a sample of at most {MAX_ROWS_WITH_CONTROLS:,}, into a data frame.",
            )
        self._frame, self._schema, self.keep_case = frame, frame.collect_schema(), keep_case
        require_columns(settings.columns, list(self._schema))
        self._codes = missing_codes(missing, list(self._schema), warn)
        self._selection = self._select()

    def as_stored(self, name: Hashable, value: float) -> float:
        """A decimal as a column would hold it: a float32 reaches a threshold of 0.7 only so."""
        return float(np.float32(value)) if self._schema[str(name)] == nw.Float32 else value

    def as_written(self, name: Hashable, values: Any) -> Any:
        """The decimals that values of a column stand for."""
        if self._schema[str(name)] != nw.Float32:
            return values
        return np.asarray(values, np.float32).astype(str).astype(float)[()]

    def decode(self, name: Hashable, keys: pd.Index) -> list[Any]:
        """The labels behind some values of a column's key, with "" where blank."""
        if name in self.settings.cuts:
            return [[*self.orders[name], ""][int(band)] for band in keys]
        if self._is_day_number(name):
            return ["" if pd.isna(day) else _iso_date(int(day)) for day in keys]
        if isinstance(keys, pd.CategoricalIndex) and keys.ordered:
            self.orders[name] = _as_labels(keys.categories)
        labels = _as_labels(keys)
        texts = as_text(pd.Series(labels, dtype=object)).str.strip()
        kept = without_codes(pd.DataFrame({name: texts}), self._codes)[name]
        return [label if text else "" for label, text in zip(labels, kept, strict=True)]

    def reset(self) -> None:
        """Forget what was read, since a column's role has changed."""
        self._selection, self._has_been_read = self._select(), False

    def _frames(self, width: int) -> Iterator[Any]:
        settings = self.settings
        if not self._has_been_read and settings.decision in settings.labels:
            # Amounts show in the first rows, which saves the engine from counting each value.
            name = str(settings.decision)
            if self._schema[name].is_numeric():
                first = self._frame.select(nw.col(name)).head(_ROWS_TO_PROBE).collect()
                self.check_variety(name, first[name].drop_nulls().unique().to_list())
        with working("Counting", verbose=self._verbose):
            yield self._selection
        self._has_been_read = True

    def _collect(self, frame: Any) -> pd.DataFrame:
        if not self._has_been_read:
            frame = frame.head(MAX_CELLS + 1)
        return frame.collect().to_pandas()

    def _select(self) -> nw.LazyFrame[Any]:
        columns = {self.label_key(name): self._labels(str(name)) for name in self.settings.labels}
        for name in self.settings.numbers:
            columns[self._number_key(name)] = self._numbers(str(name))
        return self._frame.select(**columns)

    def _labels(self, name: str) -> nw.Expr:
        column = nw.col(name)
        if name in self.settings.cuts:
            numbers = self._numbers(name)
            cuts = (self.as_stored(name, cut) for cut in self.settings.cuts[name])
            band = nw.sum_horizontal((numbers >= cut).cast(nw.Float64) for cut in cuts)
            return nw.when(numbers.is_null()).then(-1.0).otherwise(band)
        if self._is_day_number(name):
            year, month, day = (
                part.cast(nw.Float64)
                for part in (column.dt.year(), column.dt.month(), column.dt.day())
            )
            return 10_000 * year + 100 * month + day
        if name == self.settings.by and self.settings.period and self._schema[name] == nw.String:
            return column.str.replace_all(_TIME_OF_DAY, "")
        return column

    def _is_day_number(self, name: Hashable) -> bool:
        is_gathered = name == self.settings.by and self.settings.period is not None
        return is_gathered and self._schema[str(name)] == nw.Datetime

    def _numbers(self, name: str) -> nw.Expr:
        dtype = self._schema[name]
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            raise InputError(f"Column {show(name)} is of type {dtype}. Cast it to numbers first.")
        numbers = nw.col(name).cast(nw.Float64)
        blanks = [numbers.is_nan()] if dtype.is_float() else []
        for code in map(number_key, self._codes.get(name, [])):
            if isinstance(code, float):
                blanks.append(numbers == self.as_stored(name, code))
        if not blanks:
            return numbers
        return nw.when(~nw.any_horizontal(blanks, ignore_nulls=True)).then(numbers)


class BatchSource(Source):
    """A file, a folder or a frame in memory, read in constant space.

    Each label becomes a code as it is met. Later passes replay a compact copy of the codes and
    numbers or, if that grows too large, read the table again.
    """

    row = nw.col("position")

    def __init__(self, reader: Any, settings: Settings, verbose: bool) -> None:
        super().__init__(settings, verbose)
        self._reader, self.path, self.keep_case = reader, reader.path, reader.keep_case
        self._copy: Any = None
        self._n_readings = 0
        self.reset()

    def controls(self) -> pd.DataFrame:
        """The columns of controls, indexed by `row`."""
        return self._reader.convert(pd.concat(self._controls))

    def decode(self, name: Hashable, keys: pd.Index) -> list[Any]:
        """The labels behind some values of a column's key, with "" where blank."""
        labels = list(self._vocabularies[name])
        return [labels[key] for key in keys]

    def value_codes(self, name: Hashable) -> dict[str, Any]:
        """The codes behind a column's SPSS or Stata value labels."""
        return self._reader.value_codes(name)

    def row_name(self, row: int) -> Any:
        """A value of `row` as the user knows it."""
        return self._reader.index[row] if isinstance(self._reader, FrameReader) else row

    def reset(self) -> None:
        """Forget what was read, since a column's role has changed."""
        self.close()
        self._copy = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._vocabularies: dict[Hashable, dict[Any, int]] = {n: {} for n in self.settings.labels}
        self._controls: list[pd.DataFrame] = []
        self._has_been_read = False

    def close(self) -> None:
        """Delete the copy."""
        if self._copy is not None:
            with suppress(OSError):
                self._copy.close()
        self._copy = None

    def _frames(self, width: int) -> Iterator[Any]:
        is_copied = self._has_been_read and self._copy is not None
        size, tables = _VALUES_AT_ONCE // width, []
        for batch in itertools.chain(self._replay() if is_copied else self._read(), [None]):
            if batch is not None:
                rows, columns = batch
                arrays = {name: pa.array(own, from_pandas=True) for name, own in columns.items()}
                tables.append(pa.table({**arrays, "position": rows.to_numpy()}))
            if tables and (batch is None or sum(map(len, tables)) >= size):
                table, tables = pa.concat_tables(tables, promote_options="permissive"), []
                step = -(-len(table) // max(1, len(table) // size))
                yield from (nw.from_native(table[i : i + step]) for i in range(0, len(table), step))
        self._has_been_read = True

    def _replay(self) -> Iterator[tuple[pd.Index, dict[str, np.ndarray]]]:
        self._copy.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self._copy)

    def _read(self) -> Iterator[tuple[pd.Index, dict[str, np.ndarray]]]:
        if self._n_readings and self.path and not (self.path.is_file() or self.path.is_dir()):
            raise InputError("This audit reads the table twice, so give a file and not a pipe.")
        self._n_readings += 1
        settings, n_rows = self.settings, 0
        title = "Millions of rows read"
        bar = progress(itertools.count(), total=None, description=title, verbose=self._verbose)
        numbers = distinct(*settings.numbers, *settings.cuts)
        for cells in self._reader.number_chunks(settings.columns, numbers):
            rows = cells.index
            if isinstance(self._reader, FrameReader):  # its labels need not be unique
                rows = pd.RangeIndex(n_rows, n_rows + len(cells))
            millions = (n_rows + len(cells)) // 1_000_000 - n_rows // 1_000_000
            list(itertools.islice(bar, millions))
            n_rows += len(cells)
            columns = {self.label_key(name): self._encode(cells[name]) for name in settings.labels}
            columns |= {self._number_key(n): _as_floats(cells[n]) for n in settings.numbers}
            if settings.controls and not self._has_been_read:
                if n_rows > MAX_ROWS_WITH_CONTROLS:
                    limit = f" takes at most {MAX_ROWS_WITH_CONTROLS:,} rows; audit a sample."
                    raise InputError(Parameter("controls"), limit)
                self._controls.append(cells[settings.controls].set_axis(rows))
            self._keep_copy((rows, columns))
            yield rows, columns

    def _keep_copy(self, batch: Any) -> None:
        if self._copy is not None:
            with suppress(OSError):  # a full disk
                pickle.dump(batch, self._copy, pickle.HIGHEST_PROTOCOL)
                self._copy.flush()
                if self._copy.tell() < _BYTES_ON_DISK:
                    return
            self.close()

    def _encode(self, cells: pd.Series) -> np.ndarray:
        positions, labels = self._factorize(cells)
        vocabulary = self._vocabularies[cells.name]
        codes = [vocabulary.setdefault(label, len(vocabulary)) for label in [*labels, ""]]
        self.check_variety(cells.name, vocabulary)
        return np.array(codes, np.min_scalar_type(len(vocabulary)))[positions]

    def _factorize(self, cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position among the labels, with -1 where it is blank."""
        name, settings = cells.name, self.settings
        if name in settings.cuts:
            numbers = _as_floats(cells)
            bands = np.searchsorted(settings.cuts[name], numbers, "right")
            return np.where(np.isnan(numbers), -1, bands), self.orders[name]
        if name == settings.by and settings.period:
            cells = _without_time(cells)
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered:
            self.orders[name] = _as_labels(cells.cat.categories)
        positions, values = pd.factorize(cells)
        return positions, _as_labels(values)


def _as_floats(numbers: pd.Series) -> np.ndarray:
    return numbers.to_numpy(float, na_value=np.nan)


def _as_labels(values: pd.Index) -> list[Any]:
    """Text, integers and floats, with "" where blank."""
    if values.dtype.kind == "M":
        return as_text(pd.Series(values)).tolist()

    def label(value: Any) -> Any:
        if pd.isna(value) is True:
            return ""
        if isinstance(value, float) and value.is_integer():  # one blank makes floats of integers
            return int(value)
        return value if isinstance(value, str | int | float) else str(value)

    return list(map(label, values.tolist()))


def _without_time(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "M":
        return cells.dt.tz_localize(None).dt.normalize()
    texts = as_text(cells)
    has_time = texts.str.contains(":", regex=False).any()
    return texts.str.replace(_TIME_OF_DAY, "", regex=True) if has_time else texts


def _iso_date(day: int) -> str:
    return f"{day // 10_000:04}-{day // 100 % 100:02}-{day % 100:02}"


def _band_names(points: list[float]) -> list[str]:
    ends = [f"{point:.15g}" for point in points]
    between = [f"{low} to under {high}" for low, high in itertools.pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]
