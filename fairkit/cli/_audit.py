"""The audit command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fairkit.cli._costs import FnCost, FpCost, parse_cost
from fairkit.cli._options import (
    DropMissing,
    Out,
    Quiet,
    Reading,
    Weight,
    as_word,
    reads_table,
    split_columns,
)

app = typer.Typer()


def _panel(title: str) -> Any:
    def option(metavar: str | None, text: str, *names: str, **more: Any) -> Any:
        return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=title, **more)

    return option


_groups, _decisions, _outcomes, _further, _check = map(
    _panel, ["The groups", "The decisions", "The outcomes", "Looking further", "In scripts"]
)


@app.command("audit")
@reads_table
def audit(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE",
            help="A row per decision, in a file of any length or a folder of Parquet files.",
        ),
    ],
    sensitive: Annotated[
        list[str] | None, _groups("COLUMN", "The groups. Several are audited alone, then combined.")
    ] = None,
    group_probabilities: Annotated[
        list[str] | None,
        _groups("COLUMN,COLUMN", "In place of --sensitive: each group's column of probabilities."),
    ] = None,
    reference_group: Annotated[
        list[str] | None,
        _groups(
            "GROUP",
            "The group to compare the others with, as White or race=White; repeat for each column.",
            show_default="the most favoured of the larger groups",
        ),
    ] = None,
    cut: Annotated[
        list[str] | None, _groups("COLUMN=N,N", "Cut numbers into bands, as in age=40,62.")
    ] = None,
    min_group_size: Annotated[
        int, _groups("N", "A rate from fewer rows is listed, but sets no finding.")
    ] = 30,
    decision: Annotated[
        str | None, _decisions("COLUMN", "The decisions: labels, or amounts such as a rate.")
    ] = None,
    positive_decision: Annotated[
        list[str] | None,
        _decisions(
            "VALUE",
            "A decision that selects, or predicts the positive outcome; repeat for more.",
            show_default="the positive outcome's label, or yes",
        ),
    ] = None,
    score: Annotated[
        str | None, _decisions("COLUMN", "Scores. Alone, those above the median are selected.")
    ] = None,
    threshold: Annotated[
        str | None,
        _decisions("X", "A score of this or more, as 0.15 or 15%, is a positive decision."),
    ] = None,
    top: Annotated[
        str | None,
        _decisions("N", "Select the highest scores: 100 rows, or a share as 0.1 or 10%."),
    ] = None,
    favorable: Annotated[
        str | None,
        _decisions(
            "VALUE",
            "The outcome that people want predicted. Without outcomes: a decision, or high or low.",
            show_default="the positive one",
        ),
    ] = None,
    target: Annotated[str | None, _outcomes("COLUMN", "True outcomes, for error rates.")] = None,
    positive: Annotated[
        str | None, _outcomes("VALUE", "The positive outcome.", show_default="the last when sorted")
    ] = None,
    fp_cost: FpCost = None,
    fn_cost: FnCost = None,
    controls: Annotated[
        list[str] | None, _further("COLUMN", "Legitimate factors, to compare like with like.")
    ] = None,
    by: Annotated[
        str | None, _further("COLUMN", "Measure the gaps in each month, branch or job.")
    ] = None,
    period: Annotated[
        str | None, _further("day|week|month|quarter|year", "Gather the dates of --by.")
    ] = None,
    count: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="How many people a row stands for.")
    ] = None,
    weight: Weight = None,
    confidence: Annotated[float, typer.Option(metavar="X", help="The intervals' coverage.")] = 0.95,
    drop_missing: DropMissing = False,
    max_gap: Annotated[float | None, _check("X", "End with status 1 if the gap is larger.")] = None,
    constraint: Annotated[
        str,
        _check(
            "NAME",
            "The gap that --max-gap bounds: demographic_parity, equal_opportunity, "
            "predictive_equality, equalized_odds, average_odds or disparate_impact.",
        ),
    ] = "demographic_parity",
    latest: Annotated[
        bool, _check(None, "Check --max-gap on the latest period of --by alone.", "--latest")
    ] = False,
    as_json: Annotated[
        bool, _check(None, "Print the results as JSON, and nothing else.", "--json")
    ] = False,
    out: Out = Path("fairkit-audit"),
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Audit decisions or scores: impact ratios, error rates, and which gaps are more than chance.

    Writes report.html, its tables as CSV files, and audit.json.

    Example: `fairkit audit datasets/hiring_log.csv --decision hired --sensitive group`
    """
    from fairkit import auditing, reports
    from fairkit._io.writing import check_folder

    check_folder(out, ["report.html", "groups.csv", "gaps.csv", "audit.json"], table, kind="audit")
    known = [name for name in (target, decision, score) if name]

    def columns(typed: list[str] | None) -> list[str]:
        return split_columns(typed, table if table.is_file() else None, expect=known, **reading)

    result = auditing.audit(
        table,
        sensitive=columns(sensitive),
        group_probabilities=columns(group_probabilities),
        decision=decision,
        target=target,
        score=score,
        threshold=threshold,
        top=top,
        count=count,
        reference_group=reference_group,
        min_group_size=min_group_size,
        controls=columns(controls),
        by=by,
        period=period and as_word(period),
        cuts=_cuts(cut or []),
        pos_label=positive,
        favorable_label=favorable,
        positive_decision=positive_decision,
        weight=weight,
        fp_cost=fp_cost and parse_cost("--fp-cost", fp_cost),
        fn_cost=fn_cost and parse_cost("--fn-cost", fn_cost),
        confidence=confidence,
        constraint=as_word(constraint),
        max_gap=max_gap,
        latest=latest,
        drop_missing=drop_missing,
        verbose=not quiet,
        **reading,
    )
    written = reports.save_report(result, out)
    wrote = f"Wrote {written[0]}, with its tables as CSV and JSON beside it."
    typer.echo(result.to_json() if as_json else f"{reports.summarize(result)}\n\n{wrote}")
    if result.check is not None:
        typer.echo(result.check_in_words, err=as_json or not result.check["passed"])
        raise typer.Exit(0 if result.check["passed"] else 1)


def _cuts(typed: list[str]) -> dict[str, list[str]]:
    cuts: dict[str, list[str]] = {}
    for text in typed:
        name, _, points = text.rpartition("=")
        if not name:
            raise ValueError(
                f"--cut: write the column and its cuts, as in age=40,62; got {text!r}."
            )
        for point in points.split(","):
            if len(point) > 1 and point.startswith("0") and point.isdigit():
                raise ValueError(f"--cut: write the numbers in {text!r} without thousands marks.")
            cuts.setdefault(name.strip(), []).append(point)
    return cuts
