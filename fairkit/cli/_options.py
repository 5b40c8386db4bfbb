"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

_READING = "Reading the table"

Out = Annotated[Path, typer.Option(help="Folder for the results.")]
Seed = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
Jobs = Annotated[int, typer.Option(help="Parallel workers; -1 uses every core.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
Sheet = Annotated[
    str | None, typer.Option(help="Sheet of a workbook with several.", rich_help_panel=_READING)
]
Decimal = Annotated[
    str | None,
    typer.Option(
        help="Decimal mark, '.' or ',', where the file leaves it open.", rich_help_panel=_READING
    ),
]
Encoding = Annotated[
    str, typer.Option(help="Text encoding, such as cp1252 or utf-16.", rich_help_panel=_READING)
]
KeepCase = Annotated[
    bool,
    typer.Option(
        "--keep-case", help="Keep apart values that differ only in case.", rich_help_panel=_READING
    ),
]


def split_names(values: list[str] | None) -> list[str]:
    """Read a list option that was repeated, comma-separated, or both."""
    names = (name.strip() for value in values or [] for name in value.split(","))
    return list(dict.fromkeys(name for name in names if name))
