"""A table's rows in constant space, for as many passes as an audit needs.

Which spellings are one label, and which label is positive, is known only at the end of the table.
So the first pass only sorts rows into kinds by what their cells say, and `_kinds` interprets those.
"""

import itertools
import pickle
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from os import PathLike
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import MAX_GROUPS
from fairkit._core.parallel import progress
from fairkit._io.labels import as_text, tidy_labels
from fairkit._io.missing import missing_codes, without_codes
from fairkit._io.numbers import parse_numbers
from fairkit._io.table import TableReader
from fairkit.auditing._settings import Settings

MAX_ROWS_WITH_CONTROLS = 2_000_000
_MOST_KINDS = 1_000_000
_MOST_LABELS = 100
# Before they are tidied, a group can have several spellings.
_MOST_SPELLINGS = 10 * MAX_GROUPS
_ROWS_PER_CHUNK = 200_000
_BYTES_IN_MEMORY, _BYTES_ON_DISK = 8_000_000, 1_000_000_000
_TIME_OF_DAY = r"[ T]\d{1,2}:\d\d.*"

# Each row's kind, and its value in each column of numbers.
Chunk = tuple[np.ndarray, dict[Any, np.ndarray]]


class FrameReader:
    """A data frame, behind the part of `TableReader` that an audit uses."""

    path = None

    def __init__(
        self,
        data: Any,
        *,
        expect: Collection[Any],
        decimal: str | None = None,
        keep_case: bool = False,
        missing: Collection[Any] = (),
    ) -> None:
        if not isinstance(data, pd.DataFrame):
            frame = nw.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(frame, nw.DataFrame):
                kind = type(data).__name__
                raise InputError(Parameter("data"), f" must be a frame or a path; got a {kind}.")
            data = frame.to_pandas()
        names = [*data.columns, *(name for name in data.index.names if name not in data)]
        for name in expect:
            if name not in names:
                raise InputError(f"The table has no column {show(name)}. {suggest(name, data)}")
            if names.count(name) > 1:
                raise InputError(f"The table has several columns named {show(name)}; rename them.")
        if data.empty:
            raise InputError("The table has no rows.")
        columns = {n: data[n] if n in data else data.index.get_level_values(n) for n in expect}
        self._cells = pd.DataFrame({n: c.array for n, c in columns.items()}, data.index, copy=False)
        codes = missing_codes(missing, names)
        for name in self._cells.columns.intersection(list(codes)):
            if not pd.api.types.is_numeric_dtype(self._cells[name]):
                self._cells[name] = as_text(self._cells[name]).str.strip()
        self._cells = without_codes(self._cells, codes)
        self.decimal, self.keep_case = decimal, keep_case

    def number_chunks(self, _: Sequence[Any], numbers: Collection[Any]) -> Iterator[pd.DataFrame]:
        """The rows, with `numbers` converted."""
        for name in numbers:
            self._cells[name] = parse_numbers(self._cells[name], decimal=self.decimal, hints=".")
        for start in range(0, len(self._cells), _ROWS_PER_CHUNK):
            yield self._cells.iloc[start : start + _ROWS_PER_CHUNK]

    def value_codes(self, _: Any) -> dict[str, Any]:
        """A frame has no value labels."""
        return {}

    def convert(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Numbers as they are, and all else as tidy labels."""
        words = [name for name in cells if not pd.api.types.is_numeric_dtype(cells[name])]
        for name in words:
            cells[name] = tidy_labels(cells[name], keep_case=self.keep_case)
        return cells


class Rows:
    """A table after its first pass. Iterating gives its `Chunk`s again.

    `labels` has a row for each kind, indexed by the first row of that kind, with "" where blank.
    `blanks` says which columns of numbers are blank in a kind, and `counts` how many rows it has.
    `orders` holds the labels of the columns that have an order of their own. With controls,
    `controls` and `kinds` have an entry for each row.
    """

    def __init__(self, data: Any, settings: Settings, verbose: bool, **reading: Any) -> None:
        reader: Any = TableReader if isinstance(data, str | PathLike) else FrameReader
        self.table = reader(data, expect=settings.columns, **reading)
        self.orders = {name: _band_names(points) for name, points in settings.cuts.items()}
        self.counts = np.zeros(0, dtype=np.int64)
        self._settings, self._verbose = settings, verbose
        self._kinds: dict[tuple[Any, ...], int] = {}
        self._first_rows: list[Any] = []
        # Later passes replay a compact copy of the numbers or, failing that, read the table again.
        self._copy: Any = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        try:
            self._first_pass()
        except BaseException:
            self.close()
            raise

    def __iter__(self) -> Iterator[Chunk]:
        if self._copy is None:
            yield from map(self._encode, self._read())
            return
        self._copy.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self._copy)

    def close(self) -> None:
        """Delete the copy."""
        if self._copy is not None:
            with suppress(OSError):
                self._copy.close()
        self._copy = None

    def _first_pass(self) -> None:
        settings, controls, kinds = self._settings, [], []
        for cells in self._read():
            chunk = self._encode(cells)
            counts = np.bincount(chunk[0], minlength=len(self._kinds))
            counts[: len(self.counts)] += self.counts
            self.counts = counts
            self._keep_copy(chunk)
            if settings.controls:
                if counts.sum() > MAX_ROWS_WITH_CONTROLS:
                    limit = f" takes at most {MAX_ROWS_WITH_CONTROLS:,} rows; audit a sample."
                    raise InputError(Parameter("controls"), limit)
                controls.append(cells[settings.controls])
                kinds.append(chunk[0])
        table = pd.DataFrame(list(self._kinds), dtype=object)
        table.index = pd.Index(self._first_rows, tupleize_cols=False)
        n = len(settings.labels)
        self.labels = table.iloc[:, :n].set_axis(settings.labels, axis="columns")
        self.blanks = table.iloc[:, n:].set_axis(settings.numbers, axis="columns").astype(bool)
        self.controls = self.table.convert(pd.concat(controls)) if controls else None
        self.kinds = np.concatenate(kinds) if kinds else None

    def _keep_copy(self, chunk: Chunk) -> None:
        if self._copy is not None:
            with suppress(OSError):  # a full disk
                pickle.dump(chunk, self._copy, pickle.HIGHEST_PROTOCOL)
                self._copy.flush()
                if self._copy.tell() < _BYTES_ON_DISK:
                    return
            self.close()

    def _read(self) -> Iterator[pd.DataFrame]:
        settings, n_rows = self._settings, 0
        millions = itertools.repeat(None)
        title = "Millions of rows read"
        bar = progress(millions, total=None, description=title, verbose=self._verbose)
        numbers = list(dict.fromkeys([*settings.numbers, *settings.cuts]))
        for cells in self.table.number_chunks(settings.columns, numbers):
            yield cells
            steps, n_rows = divmod(n_rows + len(cells), 1_000_000)
            list(itertools.islice(bar, steps))

    def _encode(self, cells: pd.DataFrame) -> Chunk:
        numbers = {name: _as_floats(cells[name]) for name in self._settings.numbers}
        for name in self._settings.amounts:
            if (invalid := np.isinf(numbers[name]) | (numbers[name] < 0)).any():
                raise InputError(
                    f"Row {cells.index[invalid][0]}, column {show(name)}: "
                    f"{numbers[name][invalid][0]:g} is negative or infinite; weights and costs "
                    "cannot be."
                )
        columns = [self._factorize(cells[name]) for name in self._settings.labels]
        columns += [(np.isnan(values).view(np.int8), [False, True]) for values in numbers.values()]
        key, size = np.zeros(len(cells), dtype=np.int64), 1
        for codes, values in columns:
            if size > 2**40:
                key, size = pd.factorize(key)[0], len(key)
            key *= len(values)
            key += codes  # -1 for a blank is unique too, since no cell has the last value
            size *= len(values)
        local = pd.factorize(key)[0]
        # Codes are given in order of appearance, so each new maximum is a kind's first row.
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(local), prepend=-1))
        kinds = zip(*([values[c] for c in codes[firsts]] for codes, values in columns), strict=True)
        known = len(self._kinds)
        codes = np.array([self._kinds.setdefault(kind, len(self._kinds)) for kind in kinds])
        if len(self._kinds) > known:
            self._first_rows += cells.index[firsts[codes >= known]].tolist()
            self._check_variety()
        return codes.astype(np.min_scalar_type(codes.max()))[local], numbers

    def _factorize(self, cells: pd.Series) -> tuple[np.ndarray, list[Any]]:
        """Each cell's position among the values. Blanks are -1, and the last value is ""."""
        name = cells.name
        if name in self._settings.cuts:
            numbers = _as_floats(cells)
            bands = np.searchsorted(
                np.array(self._settings.cuts[name], numbers.dtype), numbers, "right"
            )
            return np.where(np.isnan(numbers), -1, bands), [*self.orders[name], ""]
        if name == self._settings.by and self._settings.period:
            is_time = cells.dtype.kind == "M"
            cells = (
                cells.dt.tz_localize(None).dt.normalize()
                if is_time
                else _without_time(as_text(cells))
            )
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered:
            self.orders[name] = list(map(_as_label, cells.cat.categories.tolist()))
        codes, values = pd.factorize(cells)
        if values.dtype.kind == "M":
            values = as_text(pd.Series(values))
        return codes, [*map(_as_label, values.tolist()), ""]

    def _check_variety(self) -> None:
        """Refuse at once a column of ids or scores, whose kinds would fill the memory."""
        settings = self._settings
        for position, name in enumerate(settings.labels):
            values = dict.fromkeys(kind[position] for kind in self._kinds)
            fix: list[Any] = ["Give a column of two labels."]
            if name == settings.decision:
                fix = [
                    "For scores, use ",
                    Parameter("score"),
                    " with ",
                    Parameter("threshold"),
                    ".",
                ]
            elif name != settings.target:
                fix = ["It looks continuous or like an id. Make bands with ", Parameter("cuts")]
                fix += [", or of dates with ", Parameter("period")] * (name == settings.by) + ["."]
            is_binary = name in (settings.target, settings.decision)
            if len(values) > (_MOST_LABELS if is_binary else _MOST_SPELLINGS):
                some = listing(itertools.islice(values, 3))
                raise InputError(f"Column {show(name)} has many values, such as {some}. ", *fix)
        if len(self._kinds) > _MOST_KINDS:
            raise InputError(
                f"{listing(settings.labels)} make over {_MOST_KINDS:,} combinations, which is the "
                "limit. Use fewer columns, or merge values."
            )


def _as_floats(numbers: pd.Series) -> np.ndarray:
    # A score stored as float32 reaches a threshold of 0.7 only at its own precision.
    is_short = getattr(numbers.dtype, "numpy_dtype", numbers.dtype) == np.float32
    return numbers.to_numpy(np.float32 if is_short else float, na_value=np.nan)


def _as_label(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():  # one blank makes floats of whole numbers
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def _without_time(texts: pd.Series) -> pd.Series:
    has_time = texts.str.contains(":", regex=False).any()
    return texts.str.replace(_TIME_OF_DAY, "", regex=True) if has_time else texts


def _band_names(points: list[float]) -> list[str]:
    ends = [f"{point:.15g}" for point in points]
    between = [f"{low} to under {high}" for low, high in itertools.pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]
