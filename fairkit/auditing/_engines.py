"""Counting in Dask, DuckDB, polars or Spark, where the rows are."""

from collections.abc import Collection, Hashable, Iterator
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import working
from fairkit._io.labels import as_text
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.number_syntax import number_key
from fairkit._io.warn import Warn
from fairkit.auditing._readers import require_columns
from fairkit.auditing._settings import Settings
from fairkit.auditing._sources import (
    MAX_CELLS,
    MAX_ROWS_WITH_CONTROLS,
    ROWS_TO_PROBE,
    TIME_OF_DAY,
    Source,
    as_labels,
)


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
            self.orders[name] = as_labels(keys.categories)
        labels = as_labels(keys)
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
                first = self._frame.select(nw.col(name)).head(ROWS_TO_PROBE).collect()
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
            return column.str.replace_all(TIME_OF_DAY, "")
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


def _iso_date(day: int) -> str:
    return f"{day // 10_000:04}-{day // 100 % 100:02}-{day % 100:02}"
