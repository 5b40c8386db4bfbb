"""Options that several commands share, and how they are read."""

import functools
import inspect
import re
from collections.abc import Callable, Collection
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Folder for the results.")]
Seed = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="One seed gives one result.")
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Parallel workers; -1 uses every core.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]
DropMissing = Annotated[
    bool, typer.Option("--drop-missing", help="Leave out rows with a blank, and count them.")
]
Weight = Annotated[str | None, typer.Option(metavar="COLUMN", help="A column of row weights.")]
Reading = dict[str, Any]


def _reading(kind: Any, text: str, metavar: str | None, *names: str) -> Any:
    option = typer.Option(*names, help=text, metavar=metavar, rich_help_panel="Reading the table")
    return Annotated[kind, option]


_MISSING_HELP = (
    "Your code for a missing value, such as . or -99, or age=999 for one column; repeat for more."
)
# Each flag's type and default.
_READING = {
    "sheet": (_reading(str | None, "Sheet of a workbook with several.", "NAME"), None),
    "decimal": (_reading(str | None, "Decimal mark, where the file leaves it open.", ".|,"), None),
    "encoding": (_reading(str, "Text encoding, such as cp1252 or utf-16.", "NAME"), "utf-8-sig"),
    "keep_case": (
        _reading(bool, "Keep apart values that differ only in case.", None, "--keep-case"),
        False,
    ),
    "missing": (_reading(list[str] | None, _MISSING_HELP, "CODE"), None),
}


def reads_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags for reading a table. It gets them as one mapping, `reading`."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        reading = {name: options.pop(name) for name in _READING}
        # "1,5" may be one code, so only commas that cannot be decimal part them.
        codes = (re.split(r",(?!\d)|(?<!\d),", code) for code in reading["missing"] or [])
        command(**options, reading={**reading, "missing": list(filter(None, chain(*codes)))})

    return add_flags(run, "reading", _READING)


def add_flags(run: Callable[..., None], mapping: str, flags: dict[str, Any]) -> Callable[..., None]:
    """Show typer a signature with `flags`, each a type and a default, in place of `mapping`."""
    declared = [p for p in inspect.signature(run).parameters.values() if p.name != mapping]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in flags.items()
    ]
    run.__signature__ = inspect.Signature([*declared, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {
        parameter.name: parameter.annotation for parameter in [*declared, *added]
    }
    return run


def split_names(values: list[str] | None) -> list[str]:
    """Read a list option that was repeated, comma-separated, or both."""
    names = (name.strip() for value in values or [] for name in value.split(","))
    return list(dict.fromkeys(name for name in names if name))


def split_columns(values: list[str] | None, table: Path | None, **reading: Any) -> list[str]:
    """`split_names` for columns of a table, whose own names may hold commas."""
    whole = [value for value in values or [] if "," in value]
    if table is None or not whole:
        return split_names(values)
    from fairkit._io.table import TableReader

    known = TableReader(table, optional=whole, **reading).columns
    parts = ([value] if value in known else split_names([value]) for value in values or [])
    return list(dict.fromkeys(name for names in parts for name in names))


def as_word(typed: str) -> str:
    """Read "Equalized odds" or "equalized-odds" as equalized_odds."""
    return "_".join(typed.lower().replace("-", " ").split())


def choose(option: str, typed: str, choices: Collection[str]) -> str:
    """The one of `choices` that was typed."""
    from fairkit._core.checks import check_choice

    check_choice(option, as_word(typed), choices)
    return as_word(typed)


def show_and_save(result: Any, out: Path) -> None:
    """Print a result, then write its folder and name the files."""
    from fairkit.reports import save_report, summarize

    typer.echo(summarize(result))
    typer.echo(f"Wrote {', '.join(path.name for path in save_report(result, out))} in {out}.")
