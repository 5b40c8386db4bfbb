"""An experiment's table, from a file or a frame: complete rows, and labels as ordered levels."""

import re
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.frames import as_frame, as_names, named_column
from fairkit._core.typing import Features
from fairkit._io.labels import MISSING, normalize_label, tidy_labels
from fairkit._io.missing import named_codes, without_codes
from fairkit._io.table import TableReader, require_filled
from fairkit.stats._comparisons import find_factors, find_level
from fairkit.stats._wide import WideLayout, check_long

Kind: TypeAlias = Literal["number", "factor", "id", "rating", "inferred", "measure"]
"""How to read a file's column. A measure is inferred too, but stays a number despite its labels."""

ROW = "row of the wide table"
_NUMBER = re.compile(r"((?:^-)?\d+(?:[.,]\d+)?)")


class Observations(NamedTuple):
    """A row per answer. `others` are the table's other columns, where they were asked for."""

    table: pd.DataFrame
    others: pd.DataFrame
    n_left_out: int
    n_blank: dict[Any, int]
    source: str | PathLike[str] | None


def read_observations(
    data: Features | str | PathLike[str],
    kinds: dict[Any, Kind],
    *,
    within: list[Any],
    wide: Any,
    order: Mapping[Any, Sequence[Any]] | None = None,
    drop_missing: bool,
    reading: dict[str, Any],
    item: Any = None,
    with_others: bool = False,
    max_rows: int | None = None,
) -> Observations:
    """Read the columns of `kinds`, of which the first is the response."""
    dv = next(iter(kinds))
    layout = None if wide is None else WideLayout.from_names(wide, dv, within, item)
    stored = dict(kinds)
    if layout is not None:
        stored = {
            name: kind for name, kind in kinds.items() if name not in (dv, ROW, *layout.factors)
        }
        if shared := [name for name in layout.levels if name in stored]:
            raise InputError(Parameter("wide"), f" names {shared[0]!r}, which has another role.")
        stored |= dict.fromkeys(layout.levels, kinds[dv])
    source = data if isinstance(data, str | PathLike) else None
    orders: dict[Any, list[str]] = {}
    if source is None:
        frame = as_frame(data)
        if layout is None:
            check_long([*frame.columns, *filter(None, frame.index.names)], dv, within)
        table = pd.DataFrame({name: named_column(frame, name, "data") for name in stored})
        others = frame.loc[:, ~frame.columns.isin(list(stored)) & with_others]
    else:
        codes = named_codes(reading.get("missing"))
        answers = [] if layout is None else list(layout.levels)
        reading = reading | {"missing": _codes_by_column(codes, stored, dv, answers)}
        try:
            reader = TableReader(source, expect=list(stored), **reading)
        except InputError as error:
            if hasattr(error, "column") and layout is None and within:
                reading["missing"] = ()  # its codes may name absent columns
                present = TableReader(source, optional=list(stored), **reading).columns
                check_long(present, dv, within)
            raise
        cells = reader.cells(None if with_others else list(stored), max_rows=max_rows)
        _warn_of_codes_in_ids(cells, codes, stored, dv)
        table, others = _convert(reader, cells, stored), cells.drop(columns=list(stored))
        orders = {name: reader.value_labels(name) for name in stored}
    if not drop_missing and table.isna().to_numpy().any():
        fix = " ", Parameter("drop_missing", True), " leaves them out."
        require_filled(table, list(table), *fix)
    if layout is not None:
        table = layout.melt(table.assign(**{ROW: np.arange(len(table)) + 1}))[list(kinds)]
        others = table[[]]
        orders[dv] = orders.get(next(iter(layout.levels)), [])
    if source is not None:
        for name in (name for name, kind in kinds.items() if name in stored or name == dv):
            if not pd.api.types.is_numeric_dtype(table[name]):
                labels = table[name]
                if layout is not None and name == dv:  # one spelling for all of its columns
                    labels = tidy_labels(labels, keep_case=reader.keep_case)
                table[name] = _as_levels(labels, orders.get(name, []), kinds[name], name == dv)
    for name, levels in (order or {}).items():
        factors = [name for name, kind in kinds.items() if kind in ("factor", "inferred")]
        name = find_factors(factors, [name], "order")[0]
        table[name] = _in_order(table[name], levels)
    is_blank = table.isna().to_numpy()
    n_blank = {name: int(n) for name, n in zip(table, is_blank.sum(axis=0), strict=True) if n}
    kept = ~is_blank.any(axis=1)
    if n_blank:
        table, others = table[kept], others[kept]
    return Observations(table, others, int((~kept).sum()), n_blank, source)


def reading_order(label: str) -> tuple[list[Any], str]:
    """A key that orders labels as a reader would: numbers by size, and day 2 before day 10."""
    parts = _NUMBER.split(label.casefold())
    return [float(part.replace(",", ".")) if i % 2 else part for i, part in enumerate(parts)], label


def _codes_by_column(
    codes: list[tuple[Any, Any]], kinds: dict[Any, Kind], dv: Any, answers: list[Any]
) -> dict[Any, list[Any]]:
    """A code for all columns spares the ids, since participant 9 is no missing answer.

    In a wide table, one for `dv` holds for its columns of `answers`.
    """
    by_column: dict[Any, list[Any]] = {}
    for name, code in codes:
        columns = [name] if name else [column for column, kind in kinds.items() if kind != "id"]
        if answers and normalize_label(str(name)) == normalize_label(str(dv)):
            columns = answers
        for column in columns:
            by_column.setdefault(column, []).append(code)
    return by_column


def _warn_of_codes_in_ids(
    cells: pd.DataFrame, codes: list[tuple[Any, Any]], kinds: dict[Any, Kind], dv: Any
) -> None:
    for name in (name for name, kind in kinds.items() if kind == "id"):
        for code in (str(code).strip() for column, code in codes if not column):
            without = without_codes(cells[[name]].copy(), {name: [code]})
            if n_rows := len(without.compare(cells[[name]])):
                warning = TableWarning(
                    f"Column {show(name)} holds {code} in {n_rows:,} of {len(cells):,} rows, which "
                    "counts as an id. If it means missing there too, add ",
                    Parameter("missing", [f"{name}={code}"]),
                    ". If not, name the code's column, as in ",
                    Parameter("missing", [f"{dv}={code}"]),
                    ".",
                )
                warnings.warn(warning, stacklevel=4)


def _convert(reader: TableReader, cells: pd.DataFrame, kinds: dict[Any, Kind]) -> pd.DataFrame:
    labels = [name for name, kind in kinds.items() if kind in ("factor", "id")]
    numbers = [
        name
        for name, kind in kinds.items()
        if kind == "number" or (kind == "measure" and reader.value_labels(name))
    ]
    table = reader.convert(cells[[name for name in kinds if name not in labels]], numbers=numbers)
    for name in labels:
        is_factor = kinds[name] == "factor"
        table[name] = tidy_labels(cells[name], keep_case=reader.keep_case, equal_numbers=is_factor)
    return table


def _as_levels(labels: pd.Series, by_code: list[str], kind: Kind, is_dv: bool) -> pd.Categorical:
    """Order a file's labels by their codes, by their numbers, or else as they first appear."""
    levels = list(labels.dropna().unique())
    # Which answer comes first in a file is chance, and must not decide what a model predicts.
    if is_dv or kind == "id" or len({_NUMBER.sub("", level.casefold()) for level in levels}) == 1:
        levels.sort(key=reading_order)
    # "none", and "-" beside "+", are common names of a control condition.
    marks = set(MISSING) - {"none", "-" if "+" in levels else ""}
    for level in (level for level in levels if level.lower() in marks):
        text = f"{level!r} in column {labels.name!r} counts as a name. If it means missing, "
        code = Parameter("missing", [f"{labels.name}={level}"])
        fix = "use ", code, " and ", Parameter("drop_missing", True), "."
        warnings.warn(TableWarning(text, *fix), stacklevel=4)
    if kind != "id" and set(levels) <= set(by_code):
        return pd.Categorical(labels, sorted(levels, key=by_code.index), ordered=kind == "rating")
    return pd.Categorical(labels, levels)


def _in_order(column: pd.Series, typed: Sequence[Any]) -> pd.Categorical:
    """The levels that the user named come first, and the others keep their order."""
    codes, found = pd.factorize(column, sort=True)
    levels = found.tolist()
    first = [find_level(level, levels, "order") for level in as_names(None, typed)]
    if len(set(first)) < len(first):
        text = f" names a level of {show(column.name)} twice: {listing(typed)}."
        raise InputError(Parameter("order"), text)
    positions = dict.fromkeys([*first, *range(len(levels))])
    return pd.Categorical.from_codes(codes, levels).reorder_categories(
        [levels[i] for i in positions]
    )
