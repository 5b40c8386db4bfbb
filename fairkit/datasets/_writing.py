"""Writing tables that are safe to open in a spreadsheet."""

import re
from os import PathLike
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+\.?\d*")


def write_csv(table: pd.DataFrame, path: str | PathLike[str], *, index: bool = False) -> None:
    """Write a CSV in which text that a spreadsheet would run as a formula gets an apostrophe."""
    table = table.reset_index() if index else table.copy()
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    table.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
