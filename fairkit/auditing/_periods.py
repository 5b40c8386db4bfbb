"""The values of `by` in order: of time, where they show one."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._settings import PERIODS

MAX_SEGMENTS = 1_000
_YEAR = r"(?:19|20)\d\d"
# A count of halves, quarters, months or weeks that runs from 1 to one of these may start anywhere.
_PERIODS_IN_A_YEAR = (2, 4, 12, 52, 53)


class SegmentOrder(NamedTuple):
    """Each cell's position among the `names`, and whether those are a sequence such as time."""

    codes: Array
    names: list[Any]
    is_sequence: bool


def order_segments(values: pd.Series, period: str | None, latest: bool) -> SegmentOrder:
    """Put the segments in order. With `latest`, the last must plainly be the latest."""
    codes, uniques = pd.factorize(values, sort=True)
    names, is_sequence, ends_with_latest = uniques.tolist(), True, True
    if period is not None:
        places, periods = pd.factorize(_periods(names, period, values.name), sort=True)
        codes, names = places[codes], periods.tolist()
    elif isinstance(values.dtype, pd.CategoricalDtype):
        # A declared order of January to December does not say where the table's year began.
        counts = _counts(names)
        ends_with_latest = not counts or counts != sorted(counts) or _is_consecutive(counts)
    else:
        order, is_sequence, ends_with_latest = _order(names)
        codes, names = np.argsort(order)[codes], [names[i] for i in order]
    if not 1 < len(names) <= MAX_SEGMENTS:
        text = (
            f" compares 2 to {MAX_SEGMENTS:,} values, and {show(values.name)} has {len(names):,}."
        )
        fix = (" Gather dates with ", Parameter("period", "month"), ".") if len(names) > 1 else ()
        raise InputError(Parameter("by"), text, *fix)
    if latest and not ends_with_latest:
        text = f": it is not clear which of {listing(names)} in {show(values.name)} is the latest."
        raise InputError(Parameter("latest"), text, " Write them with the year, as 2024-01.")
    return SegmentOrder(codes, names, is_sequence)


def _periods(names: list[Any], period: str, column: Any) -> pd.Series:
    readings = {tuple(dates.to_period(PERIODS[period]).astype(str)) for dates in _dates(names)}
    if len(readings) != 1:
        cause = (
            "could have the day, the month or the year first" if readings else "are not all dates"
        )
        text = f": the values of {show(column)}, {listing(names, 3)}, {cause}."
        raise InputError(Parameter("period"), text, " Write them as 2024-01-31.")
    return pd.Series(readings.pop())


def _order(names: list[Any]) -> tuple[list[int], bool, bool]:
    """The names' order, whether they are a sequence, and whether the last is surely the latest."""
    if any(isinstance(name, float) for name in names):  # as a number, 2024.10 is before 2024.9
        return list(range(len(names))), False, False
    orders = {tuple(dates.argsort(kind="stable")) for dates in _dates(names)}
    if len(orders) == 1:
        return list(orders.pop()), True, True
    parts = [re.split(r"(\d+)", str(name).casefold()) for name in names]
    keys = [[int(part) if i % 2 else part for i, part in enumerate(own)] for own in parts]
    order = sorted(range(len(names)), key=keys.__getitem__)
    # 2024-W09 and 202409 count upwards.
    shapes = {re.sub(r"(?<=\D)\d+", "0", re.sub(r"\d", "0", str(name))) for name in names}
    if len(shapes) == 1 and all(re.match(rf"\D*{_YEAR}\d{{0,3}}(\D|$)", str(n)) for n in names):
        return order, True, True
    if counts := _counts(names):
        is_consecutive = _is_consecutive(counts)
        fills_a_year = min(counts) == 1 and max(counts) in _PERIODS_IN_A_YEAR
        order = np.argsort(counts, kind="stable").tolist()
        return order, is_consecutive, is_consecutive and not fills_a_year
    return order, False, False


def _counts(names: list[Any]) -> list[int]:
    """The one number in each of 9, "W09" or "September"; empty if they are of no such form."""
    texts = [str(name).casefold() for name in names]
    if all(text.rstrip(".").isalpha() for text in texts):
        months = pd.to_datetime([text[:3] for text in texts], format="%b", errors="coerce")
        return months.month.tolist() if months.notna().all() else []
    parts = [re.split(r"(\d+)", text) for text in texts]
    if any(len(own) != 3 or own[::2] != parts[0][::2] for own in parts):
        return []
    return [int(own[1]) for own in parts]


def _is_consecutive(counts: Any) -> bool:
    """A gap, as in 11, 12 and 1, may hide a new year."""
    return bool((np.diff(sorted(counts)) == 1).all())


def _dates(names: list[Any]) -> list[pd.DatetimeIndex]:
    """Every way in which all the names can be read as dates with a year."""
    texts = pd.Series([_with_month(str(name)) for name in names])

    def read(form: str = "mixed", **order: bool) -> pd.DatetimeIndex:
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True, **order)
        return pd.DatetimeIndex(dates).tz_localize(None)

    if texts.str.match(rf"{_YEAR}(\D|$)").all():
        readings = [read()]
    elif texts.str.match(r"\d\d?[-/. ]+\d\d?[-/. ]+\d\d").all():
        # pandas swaps day and month where it must, so a reading has to fit every first number.
        first = texts.str.extract(r"(\d+)")[0].astype(int).to_numpy()
        by_day, by_month, by_year = read(dayfirst=True), read(), read(yearfirst=True)
        fits = [(by_day, by_day.day), (by_month, by_month.month)]
        if texts.str.fullmatch(r"\d\d-\d\d-\d\d").all():
            fits.append((by_year, by_year.year % 100))
        readings = [dates for dates, part in fits if (part == first).all()]
    elif texts.str.fullmatch(r"[A-Za-z]{3}[- ]\d\d").all():
        # Excel writes a month as Jan-24. Days such as Dec-31 and Jan-01 make no run of months.
        texts = texts.str.replace(" ", "-")
        months = read("%b-%y")
        readings = [months] if _is_consecutive(12 * months.year + months.month) else []
    else:
        readings = [] if texts.str.isdigit().any() else [read()]
    return [dates for dates in readings if dates.notna().all() and dates.year.min() >= 1900]


def _with_month(text: str) -> str:
    """A quarter as its first month, and 202401 or 2024.1 with hyphens, which pandas can read."""
    quarter = re.fullmatch(rf"({_YEAR})?[-/ ]?q([1-4])[-/ ]?({_YEAR})?", text.lower())
    if quarter and (year := quarter[1] or quarter[3]):
        return f"{year}-{3 * int(quarter[2]) - 2:02}"
    digits = re.fullmatch(rf"({_YEAR})(?:(\d\d)(\d\d)?|\.(\d\d?))", text)
    return "-".join(filter(None, digits.groups())) if digits else text
