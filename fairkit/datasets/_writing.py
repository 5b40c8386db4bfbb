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
        if dtype.kind not in "biufcmM":
            cells = [_as_text(cell) for cell in table.iloc[:, position].tolist()]
            table.isetitem(position, pd.Series(cells, index=table.index, dtype=object))
    table.rename(columns=_as_text).to_csv(path, index=False)


def unescape(text: str) -> str:
    """Text without the apostrophe that `write_csv` gave it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    is_formula = _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    # Python 3.11 puts no quotes round a lone carriage return, which would start a new row.
    return re.sub("\r\n?", "\n", f"'{cell}" if is_formula else cell)
