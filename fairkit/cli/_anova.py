"""The anova and mixed commands."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fairkit.cli._options import (
    DropMissing,
    Quiet,
    Reading,
    Seed,
    reads_table,
    split_columns,
    split_names,
)

app = typer.Typer()


def _columns(text: str) -> Any:
    return Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help=text)]


Table = Annotated[
    Path, typer.Argument(help="CSV, Excel, SPSS, Stata or Parquet file with a row per answer.")
]
Between: Any = _columns("Factors that are fixed for a subject: a,b.")
Within: Any = _columns("Factors that vary within a subject.")
Covariates: Any = _columns("Numeric columns to adjust for.")
Wide: Any = _columns(
    "For a row per subject: the columns of answers, as pre_a,pre_b or Q1=pre:a,Q2=pre:b. "
    "--dv and --within are then your names for the answers and the conditions."
)
By: Any = _columns("Compare within each level of these factors.")
Order = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=LEVELS",
        help="The order of a factor's levels, as dose=low,medium,high. Else the file's.",
    ),
]
Subject = Annotated[str | None, typer.Option(metavar="COLUMN", help="Who gave each answer.")]
Contrasts = Annotated[
    list[str] | None,
    typer.Option(metavar="TERM", help="Compare all pairs of a term's levels: a, or a:b."),
]
Against = Annotated[
    str | None, typer.Option(metavar="LEVEL", help="Compare with this level, such as a control.")
]
Adjustment = Annotated[
    Literal["tukey", "holm", "bonferroni", "none"],
    typer.Option(help="Adjustment of the contrasts' p-values."),
]
Out = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Folder for the report, tables and plot.")
]
Format = Annotated[
    Literal["csv", "markdown", "latex"],
    typer.Option("--format", help="How to write the tables to --out."),
]


@app.command(
    "anova",
    epilog="Example: `fairkit anova trust.csv --dv trust --between bias --within session "
    "--subject participant --out results`",
)
@reads_table
def anova(
    table: Table,
    dv: Annotated[str, typer.Option(metavar="COLUMN", help="The numeric response.")],
    between: Between = None,
    within: Within = None,
    subject: Subject = None,
    wide: Wide = None,
    order: Order = None,
    model: Annotated[
        Literal["auto", "mixed", "pooled", "strata"],
        typer.Option(
            help="ARTool's error model. auto averages a subject's trials, and takes strata or, "
            "with drop-outs, mixed."
        ),
    ] = "auto",
    aggregate: Annotated[
        Literal["mean", "median"] | None,
        typer.Option(help="First reduce a subject's trials in a cell to one value."),
    ] = None,
    contrasts: Contrasts = None,
    by: By = None,
    against: Against = None,
    padjust: Adjustment = "tukey",
    cross_check: Annotated[
        bool, typer.Option("--cross-check", help="Add inverse-normal and permutation p-values.")
    ] = False,
    drop_missing: DropMissing = False,
    out: Out = None,
    table_format: Format = "csv",
    seed: Seed = 0,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Run an aligned rank transform (ART) ANOVA, or another where its assumptions fail."""
    from fairkit.stats import art_analysis

    _check_out(out, table_format, table, "anova")
    between, within = (split_columns(names, table, **reading) for names in (between, within))
    result = art_analysis(
        table,
        dv=dv,
        between=between,
        within=within,
        subject=subject,
        wide=_read_wide(wide, table, reading),
        order=_read_order(order),
        model=model,
        aggregate=aggregate,
        contrasts=_split_terms(contrasts, between + within),
        by=_split_terms(by, between + within),
        against=against,
        padjust=padjust,
        cross_check=cross_check,
        drop_missing=drop_missing,
        random_state=seed,
        verbose=not quiet,
        **reading,
    )
    _show(result, out, table_format)


@app.command(
    "mixed",
    epilog="Example: `fairkit mixed loans.csv --dv approved --family binomial --between arm "
    "--subject participant --item loan --contrasts arm --out results`",
)
@reads_table
def mixed(
    table: Table,
    formula: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="As in lme4: `y ~ a * b + (1 | person) + (1 | item)`. Or name the columns' roles, "
            "and get the model that the design supports.",
        ),
    ] = None,
    family: Annotated[
        Literal["gaussian", "binomial", "ordinal", "poisson", "negative_binomial"],
        typer.Option(help="For numbers, two answers, ratings, counts, or counts that vary more."),
    ] = "gaussian",
    levels: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ANSWERS",
            help="Answers in words, from the lowest: no,maybe,yes. If one holds a comma, repeat "
            "the flag for each.",
        ),
    ] = None,
    dv: Annotated[str | None, typer.Option(metavar="COLUMN", help="The response.")] = None,
    between: Between = None,
    within: Within = None,
    covariates: Covariates = None,
    subject: Subject = None,
    item: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The case or question of each answer.")
    ] = None,
    wide: Wide = None,
    order: Order = None,
    contrasts: Contrasts = None,
    by: By = None,
    against: Against = None,
    padjust: Adjustment = "holm",
    scale: Annotated[
        Literal["link", "response", "probability"],
        typer.Option(
            help="Contrasts in logits or log counts (link), or in probabilities or counts."
        ),
    ] = "link",
    drop_missing: DropMissing = False,
    out: Out = None,
    table_format: Format = "csv",
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Fit a mixed model to numbers, yes/no answers, ratings or counts, and word the results."""
    from fairkit.stats import mixed_analysis

    _check_out(out, table_format, table, "mixed")
    between, within, covariates = (
        split_columns(names, table, **reading) for names in (between, within, covariates)
    )
    result = mixed_analysis(
        table,
        formula,
        family=family,
        levels=split_names(levels) if levels and len(levels) == 1 else levels,
        dv=dv,
        between=between,
        within=within,
        covariates=covariates,
        subject=subject,
        item=item,
        wide=_read_wide(wide, table, reading),
        order=_read_order(order),
        contrasts=_split_terms(contrasts, between + within),
        by=_split_terms(by, between + within),
        against=against,
        padjust=padjust,
        scale=scale,
        drop_missing=drop_missing,
        verbose=not quiet,
        **reading,
    )
    _show(result, out, table_format)


def _check_out(out: Path | None, table_format: str, table: Path, kind: str) -> None:
    from fairkit._io.writing import check_folder

    if out is not None:
        check_folder(out, ["report.html", "sentences.txt"], table, kind=kind)
    elif table_format != "csv":
        raise ValueError(f"--format {table_format} needs --out, the folder to write to.")


def _show(result: Any, out: Path | None, table_format: str) -> None:
    from fairkit.reports import save_report, summarize

    typer.echo(summarize(result))
    if out is not None:
        save_report(result, out, table_format=table_format)
        typer.echo(f"The report is {out / 'report.html'}, with its tables beside it.")


def _read_wide(values: list[str] | None, table: Path, reading: Reading) -> Any:
    """A list of columns or, where each is followed by "=" and its levels, a mapping."""
    names = split_columns(values, table, **reading)
    if not names or not all("=" in name for name in names):
        return names or None
    parts = (name.rpartition("=") for name in names)
    return {name.strip(): [v.strip() for v in levels.split(":")] for name, _, levels in parts}


def _read_order(values: list[str] | None) -> dict[str, list[str]]:
    """The flag may be repeated for one column, to name a level that holds a comma."""
    typed: dict[str, list[str]] = {}
    for value in values or []:
        column, sign, levels = value.partition("=")
        if not sign:
            raise ValueError(
                f"--order needs a column and its levels, as dose=low,high; got {value!r}."
            )
        typed.setdefault(column.strip(), []).append(levels)
    return {name: split_names(own) if len(own) == 1 else own for name, own in typed.items()}


def _split_terms(values: list[str] | None, columns: list[str]) -> list[str]:
    """Commas part terms, except inside a column's own name."""
    whole = [column for column in columns if "," in column]
    parts = ([v] if any(name in v for name in whole) else split_names([v]) for v in values or [])
    return [term for terms in parts for term in terms]
