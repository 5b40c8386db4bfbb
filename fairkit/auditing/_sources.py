"""Grouped sums over a table of any size, as narwhals expressions.

An engine (Dask, DuckDB, polars or Spark) runs them where the rows are. Any other table is read in
batches, and each batch's sums are added up.
"""

import itertools
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import narwhals as nw
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import MAX_GROUPS
from fairkit._io.labels import as_text
from fairkit.auditing._settings import Settings

MAX_ROWS_WITH_CONTROLS = 2_000_000
MAX_CELLS = 1_000_000
_MAX_OUTCOMES = 100
# Before they are tidied, a group can have several spellings.
_MAX_SPELLINGS = 10 * MAX_GROUPS
_ROWS_PER_MERGE = 200_000
ROWS_TO_PROBE = 2_000
TIME_OF_DAY = r"[ T]\d{1,2}:\d\d.*"

Expressions = Mapping[str, nw.Expr]


class TooManyValues(InputError):
    """A column of labels holds ids or measurements. `values` are some of those of `column`."""

    column: Hashable
    values: list[Any]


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
        some = list(itertools.islice(values, ROWS_TO_PROBE))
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


def as_labels(values: pd.Index) -> list[Any]:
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


def _band_names(points: list[float]) -> list[str]:
    ends = [f"{point:.15g}" for point in points]
    between = [f"{low} to under {high}" for low, high in itertools.pairwise(ends)]
    return [f"under {ends[0]}", *between, f"{ends[-1]} and over"]
