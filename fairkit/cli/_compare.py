"""The compare command."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fairkit.cli._costs import FnCost, FpCost, parse_capacity, parse_cost
from fairkit.cli._options import (
    DropMissing,
    Jobs,
    Out,
    Quiet,
    Reading,
    Seed,
    Weight,
    as_word,
    reads_table,
    split_columns,
    split_names,
)

app = typer.Typer()

_ALWAYS_WRITTEN = ("report.html", "results.csv", "splits.csv", "breakdown.csv")
# Enough women among the rows that choose a rule to show a gap of 0.02.
_SIMULATED_VISITS = 25_000


def _option(metavar: str, text: str, panel: str | None = None, **more: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=panel, **more)


_fairness = partial(_option, panel="Fairness")
_study = partial(_option, panel="Models and splits")


def _command(context: typer.Context, changes: dict[str, Any]) -> str:
    """The running command, with some options changed."""
    words = ["fairkit", "compare"]
    for option in context.command.params:
        value = changes.get(str(option.name), context.params[str(option.name)])
        if value in (None, (), [], option.default) or str(value) == str(option.default):
            continue
        flag = [option.opts[0]] if option.param_type_name == "option" else []
        for item in value if isinstance(value, list | tuple) else [value]:
            words += flag if item is True else [*flag, str(item)]
    return shlex.join(words)


@app.command("compare")
@reads_table
def compare(
    context: typer.Context,
    table: Annotated[
        Path | None,
        typer.Argument(
            help="A CSV, Excel, Parquet, SPSS or Stata file.", show_default="simulated data"
        ),
    ] = None,
    target: Annotated[str | None, _option("COLUMN", "The column to predict.")] = None,
    positive: Annotated[
        str | None, _option("LABEL", "The positive label.", show_default="the last when sorted")
    ] = None,
    sensitive: Annotated[
        list[str] | None, _option("COLUMN", "The groups' column; several give their combinations.")
    ] = None,
    fp_cost: FpCost = None,
    fn_cost: FnCost = None,
    costs: Annotated[
        Path | None,
        _option("TABLE", "In their place: a row for each decision, a column for each label."),
    ] = None,
    drop: Annotated[
        list[str] | None, _option("COLUMN", "Columns that the model must not see.")
    ] = None,
    drop_missing: DropMissing = False,
    weight: Weight = None,
    task: Annotated[str, _option("TASK", "classification or regression.")] = "classification",
    constraint: Annotated[
        str,
        _fairness(
            "NAME",
            "demographic_parity, equal_opportunity, predictive_equality, equalized_odds, "
            "average_odds, predictive_parity or disparate_impact.",
        ),
    ] = "demographic_parity",
    tolerance: Annotated[
        float | None,
        _fairness(
            "GAP",
            "The largest gap allowed.",
            show_default="0.02; 0.2 for disparate_impact; 0.05 for regression",
        ),
    ] = None,
    confidence: Annotated[
        float | None, _fairness("P", "Guarantee the tolerance on new data, with this probability.")
    ] = None,
    capacity: Annotated[
        list[str] | None,
        _fairness("SHARE", "The most that may be positive, or get a decision, as in review=0.1."),
    ] = None,
    no_group_at_decision: Annotated[
        bool,
        typer.Option(
            "--no-group-at-decision",
            help="Compare only models that never read the group when they decide.",
            rich_help_panel="Fairness",
        ),
    ] = False,
    favorable: Annotated[
        str | None,
        _fairness(
            "LABEL", "The label or decision that people want.", show_default="the positive one"
        ),
    ] = None,
    protected: Annotated[
        list[str] | None,
        _fairness("GROUP", "A protected group; repeat for more.", show_default="the disadvantaged"),
    ] = None,
    model: Annotated[str, _study("NAME", "xgboost, lasso or mlp.")] = "xgboost",
    methods: Annotated[
        list[str] | None,
        _study(
            "NAME",
            "Any of blinded, reject_option, group_threshold, reweighing and adversarial, or all. "
            "For regression: blinded, reduction and barycenter. Without the group: "
            "without_proxies, reweighing, adversarial and group_free.",
            show_default="the first three; without the group, all",
        ),
    ] = None,
    splits: Annotated[int, _study("N", "Random 80/20 splits.")] = 30,
    cv: Annotated[
        float | None,
        _study(
            "SHARE|N",
            "The share of training rows that chooses a rule, or a number of folds.",
            show_default="0.2",
        ),
    ] = None,
    out: Out = Path("fairkit-compare"),
    seed: Seed = 0,
    jobs: Jobs = -1,
    quiet: Quiet = False,
    *,
    reading: Reading,
) -> None:
    """Learn what a fair model costs in money, and get that model.

    Writes results.csv, report.html and the fitted fair_model.joblib.

    Example: `fairkit compare loans.csv --target repaid --sensitive sex --fp-cost 5 --fn-cost 1`
    """
    from fairkit import datasets, model_selection, reports
    from fairkit._core.text import paragraph
    from fairkit._io.writing import check_folder

    check_folder(out, _ALWAYS_WRITTEN, table, kind="comparison")
    data: Any = table
    if table is None and as_word(task) == "regression":
        # As in most real tables, another column carries part of the gap.
        data = datasets.make_listings(through_neighbourhood=0.6, random_state=seed)
    elif table is None:
        data = datasets.make_clickstream(_SIMULATED_VISITS, random_state=seed)
    groups, dropped = (
        split_columns(names, table, expect=[target] if target else [], **reading)
        for names in (sensitive, drop)
    )
    found = model_selection.compare(
        data,
        target=target,
        sensitive=groups,
        task=as_word(task),
        fp_cost=None if fp_cost is None else parse_cost("--fp-cost", fp_cost),
        fn_cost=None if fn_cost is None else parse_cost("--fn-cost", fn_cost),
        costs=costs,
        pos_label=positive,
        favorable_label=favorable,
        protected_group=protected or None,
        constraint=as_word(constraint),
        tolerance=tolerance,
        confidence=confidence,
        capacity=parse_capacity(capacity),
        group_at_decision=not no_group_at_decision,
        drop=dropped,
        drop_missing=drop_missing,
        weight=weight,
        model=as_word(model),
        methods=[as_word(method) for method in split_names(methods)] or None,
        n_splits=splits,
        cv=int(cv) if cv is not None and cv.is_integer() else cv,
        random_state=seed,
        n_jobs=jobs,
        verbose=not quiet,
        **reading,
    )
    found = replace(found, rerun=partial(_command, context))
    try:
        reports.save_report(found, out)
    finally:  # if the files cannot be written, the finding is not lost with them
        typer.echo(reports.summarize(found))
    if found.model is not None:
        typer.echo(paragraph(f"The chosen model is saved as {out / 'fair_model.joblib'}."))
    typer.echo(paragraph(f"The report is {out / 'report.html'}."))
