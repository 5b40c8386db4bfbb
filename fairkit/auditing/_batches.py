"""Counting a file, a folder or a frame batch by batch."""

import itertools
import pickle
import tempfile
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import progress
from fairkit._io.labels import as_text
from fairkit.auditing._readers import FrameReader
from fairkit.auditing._settings import Settings, distinct
from fairkit.auditing._sources import (
    MAX_ROWS_WITH_CONTROLS,
    TIME_OF_DAY,
    Source,
    as_labels,
)

_BYTES_IN_MEMORY, _BYTES_ON_DISK = 8_000_000, 1_000_000_000
_VALUES_AT_ONCE = 4_000_000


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
            self.orders[name] = as_labels(cells.cat.categories)
        positions, values = pd.factorize(cells)
        return positions, as_labels(values)


def _as_floats(numbers: pd.Series) -> np.ndarray:
    return numbers.to_numpy(float, na_value=np.nan)


def _without_time(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "M":
        return cells.dt.tz_localize(None).dt.normalize()
    texts = as_text(cells)
    has_time = texts.str.contains(":", regex=False).any()
    return texts.str.replace(TIME_OF_DAY, "", regex=True) if has_time else texts
