"""The command tree, and what the user sees when something goes wrong.

Command modules import the library inside their functions, so that ``--help`` answers at once.
"""

import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Annotated, Any, TextIO

import typer

import fairkit
from fairkit._core.exceptions import Message
from fairkit._core.text import printable
from fairkit.cli import (
    _anova,
    _audit,
    _bidding,
    _compare,
    _design,
    _lending,
    _market,
    _predict,
    _site,
    _study,
    _study_analysis,
)
from fairkit.cli._flags import flags_of, with_flags

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
for _module in (_compare, _predict, _audit, _anova):
    app.add_typer(_module.app)

_bidding_group = typer.Typer(no_args_is_help=True, help="Design, run and analyse a bidding study.")
for _module in (_design, _site, _bidding):
    _bidding_group.add_typer(_module.app)
app.add_typer(_bidding_group, name="bidding")

_study_group = typer.Typer(no_args_is_help=True, help="Run your own experiment on advice.")
_study_group.add_typer(_study.app)
_study_group.add_typer(_study_analysis.app)
app.add_typer(_study_group, name="study")

_simulate_group = typer.Typer(no_args_is_help=True, help="Simulate a lending or a review market.")
_simulate_group.add_typer(_lending.app)
_simulate_group.add_typer(_market.app)
app.add_typer(_simulate_group, name="simulate")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fairkit {fairkit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """What fairness costs, the cheapest fair model, and experiments on AI advice."""


def main(args: Sequence[str] | None = None) -> None:
    """Run the command. Bad input ends in one line and status 2; FAIRKIT_DEBUG=1 shows more."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a Windows code page has no η for `> results.txt`
    args = sys.argv[1:] if args is None else args
    seen: set[str] = set()

    def print_warning(message: Warning | str, category: type, *_: Any, **__: Any) -> None:
        text = str(message)
        if category.__name__ == "ConvergenceWarning":  # each fit has its own figures
            text = re.sub(r"\d[\d.e+-]*", "", text)
        if text not in seen:
            seen.add(text)
            typer.echo(f"Warning: {_describe(message, args)}", err=True)

    with warnings.catch_warnings():
        warnings.showwarning = print_warning
        try:
            _prepared(typer.main.get_command(app))(args, prog_name="fairkit")
        except (ValueError, OSError, ModuleNotFoundError) as error:
            if os.environ.get("FAIRKIT_DEBUG"):
                raise
            typer.echo(f"Error: {_describe(error, args)}", err=True)
            sys.exit(2)


def _prepared(command: Any) -> Any:
    """The command tree with plain help, and with output in which no escape code can act."""
    # Typer's help shows <bool> beside a flag, as if it took a value, and <str> beside a name.
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = ""
        elif option.param_type_name == "argument":
            option.display_type_rich = lambda ctx: ""
    if command.callback is not None:
        command.callback = _printing_text_only(command.callback)
    for subcommand in getattr(command, "commands", {}).values():
        _prepared(subcommand)
    return command


def _printing_text_only(run: Callable[..., Any]) -> Callable[..., Any]:
    def wrapped(**options: Any) -> Any:
        with redirect_stdout(_PrintableStream(sys.stdout)):
            return run(**options)

    return wrapped


class _PrintableStream(io.TextIOBase):
    """A stream that spells out control characters, which can come in with a user's labels."""

    encoding = "utf-8"

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def close(self) -> None:
        """The stream is not ours to close."""


def _describe(problem: Exception | str, args: Sequence[str]) -> str:
    """One line, or one for each item where the error lists mistakes or changes."""
    is_list = hasattr(problem, "mistakes") or hasattr(problem, "changes")
    if isinstance(problem, Message):
        problem = with_flags(problem, flags_of(typer.main.get_command(app), args))
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}."
    return printable(str(problem) if is_list else " ".join(str(problem).split()))
