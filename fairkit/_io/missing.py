"""A user's own codes for a missing value, such as "." and -99."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import Parameter, TableWarning
from fairkit._core.frames import as_names
from fairkit._io.exact import LONG, exact_numbers
from fairkit._io.labels import as_text, label_finder
from fairkit._io.number_syntax import number_key, readings
from fairkit._io.warn import Warn, issue_warning


def named_codes(missing: Any) -> list[tuple[Any, Any]]:
    """Each code after the name of its column, which is "" if it holds for all."""
    if isinstance(missing, Mapping):
        return [(name, code) for name in missing for code in as_names(None, missing[name])]
    return [str(code).rpartition("=")[::2] for code in as_names(None, missing)]


def missing_codes(
    missing: Any, columns: Sequence[Any], warn: Warn = issue_warning
) -> dict[Any, list[str]]:
    """The codes that mean "missing" in each column."""
    codes: dict[Any, list[str]] = {}
    find = label_finder(columns)
    for name, code in named_codes(missing):
        if name and find(str(name)) is None:
            absent = f": there is no column {show(name)}. {suggest(name, columns)}"
            warn(TableWarning(Parameter("missing"), absent))
        for column in [find(str(name))] if name else columns:
            codes.setdefault(column, []).append(str(code).strip())
    return codes


def without_codes(cells: pd.DataFrame, codes: Mapping[Any, list[str]]) -> pd.DataFrame:
    """Make blank the cells that hold a code, in any case. -99 also stands for -99.00."""
    for name in cells.columns.intersection(list(codes)):
        column = exact_numbers(cells[name])
        if column.dtype.kind in "iu" and (column.abs() >= LONG).any():
            column = as_text(column)  # a blank would turn long ids into floats
        if pd.api.types.is_numeric_dtype(column):
            numbers = [_as_number(code) for code in codes[name]]
            cells[name] = column.mask(column.isin([n for n in numbers if not math.isnan(n)]))
        else:
            forms = "|".join(form for code in codes[name] for form in _spellings(code))
            cells[name] = column.mask(column.str.contains(f"(?i)^(?:{forms})$", na=False), "")
    return cells


def _as_number(code: str) -> float:
    point, comma = readings(code)
    return comma if math.isnan(point) else point


def _spellings(code: str) -> list[str]:
    """Patterns for a code as it was typed and, if it is a number, with either mark and zeros."""
    key = number_key(code)
    if isinstance(key, str):
        return [re.escape(code)]
    number = f"{key:.15g}"
    # Three zeros may be thousands.
    zeros = "0*" if "." in number else "(?:[.,](?:00?|0{4,}))?"
    return [re.escape(code), re.escape(number).replace(r"\.", "[.,]") + zeros]
