"""Checks of each row's numbers, which run as part of the counting pass."""

from typing import NamedTuple

import narwhals as nw
import numpy as np

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit.auditing._sources import Source

# Rounding a probability to two decimals moves it by up to this much.
_ROUNDING = 0.005


class Check(NamedTuple):
    """The rows that fail, and for a message their `values`, the `columns` and the `reason`."""

    is_wrong: nw.Expr
    values: nw.Expr
    columns: str
    reason: str


def number_checks(source: Source) -> list[Check]:
    """What the columns of numbers must hold. A blank fails none of these."""
    settings, checks = source.settings, []
    for name in settings.numbers:
        values = source.number(name)
        is_wrong, reason = values.abs() == np.inf, "is not a finite number."
        if name == settings.count:
            is_wrong = is_wrong | (values < 0) | (values != values.round(0))
            reason = "is not a whole number of people."
        elif name in settings.group_probabilities:
            is_wrong = (values < 0) | (values > 1 + _ROUNDING)
            reason = "is not a probability from 0 to 1."
        elif name == settings.weight or name in settings.cost_columns.values():
            is_wrong = is_wrong | (values < 0)
            reason = "is negative or infinite, which weights and costs cannot be."
        checks.append(Check(is_wrong & ~values.is_null(), values, f"column {show(name)}", reason))
    if names := settings.group_probabilities:
        columns = [source.number(name) for name in names]
        total = nw.sum_horizontal(column.fill_null(0.0) for column in columns)
        is_blank = nw.all_horizontal((column.is_null() for column in columns), ignore_nulls=True)
        is_wrong = ((total - 1).abs() > _ROUNDING * len(names) + 1e-9) & ~is_blank
        reason = "is the sum of the probabilities, which must be 1. Is a group's column missing?"
        checks.append(Check(is_wrong, total, f"columns {listing(names, len(names))}", reason))
    return checks


def refuse_first(source: Source, checks: list[Check]) -> None:
    """Name the first check that fails, and its first row where rows have an order."""
    for is_wrong, values, columns, reason in checks:
        keys, ranges = {"wrong": is_wrong}, {"value": values}
        rows = ranges if source.row is None else {"row": source.row}
        found = source.aggregate([], keys, {}, rows, is_wrong)
        if found.empty:
            continue
        n_rows, row, place = int(found["lines"].sum()), None, f"In {columns}"
        if source.row is not None:
            first = int(found["row_min"].min())
            found = source.aggregate([], keys, {}, ranges, source.row == first)
            row = source.row_name(first)
            place = f"Row {row}, {columns}"
        raise InputError(
            f"{place}: {found['value_min'].iloc[0]:.6g} {reason} Rows to correct: {n_rows:,}.",
            row=row,
            n_rows=n_rows,
        )
