"""The predict command."""

from pathlib import Path
from typing import Annotated

import typer

from fairkit.cli._options import Quiet, Reading, as_word, reads_table, split_columns

app = typer.Typer()


@app.command("predict")
@reads_table
def predict(
    model: Annotated[
        Path, typer.Argument(help="A fair_model.joblib. It can run code, so it must be trusted.")
    ],
    table: Annotated[Path, typer.Argument(help="The rows to decide, of any length.")],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Columns to copy, such as an id.")
    ] = None,
    reasons: Annotated[
        int, typer.Option(metavar="N", help="Give up to N reasons for each adverse decision.")
    ] = 0,
    background: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE",
            help="Rows like those of training, which reasons and units are compared with.",
            show_default="the model's summary of its training table",
        ),
    ] = None,
    favorable: Annotated[
        str | None,
        typer.Option(
            metavar="LABEL", help="The decision that needs no reasons.", show_default="the model's"
        ),
    ] = None,
    allow_shift: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Decide though this column is unlike training's."),
    ] = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="COLUMN=TYPE",
            help="number, text or date, where a model of your own does not show it.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")] = Path(
        "decisions.csv"
    ),
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Decide each row of a table with a saved model, and give the reasons.

    Example: `fairkit predict loans/fair_model.joblib new.csv --keep id --reasons 4`
    """
    from fairkit._core.text import paragraph
    from fairkit.reports import save_decisions

    counts = save_decisions(
        model,
        table,
        out,
        keep=split_columns(keep, table, **reading),
        n_reasons=reasons,
        background=background,
        favorable_label=favorable,
        allow_shift=split_columns(allow_shift, table, **reading),
        types={name: as_word(kind) for name, _, kind in (t.rpartition("=") for t in types or [])},
        verbose=not quiet,
        **reading,
    )
    total = counts.sum()
    *others, last = (f"“{label}” for {n:,} ({n / total:.1%})" for label, n in counts.items())
    shares = f"{', '.join(others)} and {last}" if others else last
    text = f"Wrote the decisions on {total:,} rows to {out}."
    typer.echo(
        paragraph(text if counts.index.name is None else f"{text} The decision is {shares}.")
    )
