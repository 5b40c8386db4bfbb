"""The outline of an advice study's report: its sections, tables and plot."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.measures import measure_title
from fairkit.plotting import EffectsDisplay
from fairkit.reports.page import new_figure
from fairkit.studies._analysis.report import Block, Outline, Plot, Table
from fairkit.studies._analysis.terms import ADVICE
from fairkit.studies._analysis.wording import SHARE, capitalized, p_cell, without_blank_columns
from fairkit.studies.advice._results import Results
from fairkit.studies.advice._trials import UNADVISED
from fairkit.studies.advice._wording import Wording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = ("terms", "contrasts", "effects", "models", "summary", "reliance", "participants")
_HOW_TO_READ = (
    "“Advice” is all conditions with advice against the baseline. A factor's effect is averaged "
    "over the other factors. A 95% interval holds the differences that fit the data, for other "
    "people and cases like these. p is the chance of so large a difference if there were none, and "
    "a difference is “shown” if p is under .05. “Not shown” does not mean absent. With this many "
    "measures, a few may be shown by chance."
)
_PAIRS = "p is adjusted for the number of pairs, and the intervals are not."
_RATES = {
    "accuracy": "Right decisions",
    "initial_accuracy": "Right before the advice",
    "advice_accuracy": "The advice is right",
    "follows_wrong_advice": "Sides with wrong advice",
    "rejects_right_advice": "Goes against right advice",
    "switches_to_right_advice": "Switches to right advice",
    "switches_to_wrong_advice": "Switches to wrong advice",
}


def outline(analysis: Results) -> Outline:
    """What the report says: the design's terms first, and pairs of conditions as detail."""
    wording = Wording(analysis)
    key_measures = [*filter(None, [wording.main]), *wording.outcomes]
    summary = _summary_table(wording)
    sections: dict[str, list[Block]] = {}
    if len(drawn := _drawn(wording, key_measures)):
        caption = "The main differences, with 95% intervals. Each is explained below."
        plot = Plot("effects", partial(_draw, drawn, analysis.simulated), caption)
        sections["The main differences"] = [plot, _HOW_TO_READ]
    for measure in wording.measures:
        terms = _term_table(wording, analysis.contrasts.query("measure == @measure"))
        sections[measure_title(measure)] = [wording.meaning(measure), terms]
    if analysis.reliance is not None:
        sections["Reliance"] = [_reliance_table(analysis, analysis.reliance)]
    sections["Answers"] = [summary]
    overview = [_overview(wording) if len(analysis.terms) else summary._replace(title="Answers")]
    if len(analysis.summary.index.unique("condition").difference([analysis.baseline])) > 1:
        # Without factors, only pairs tell the arms apart.
        listed = key_measures if analysis.study.factors else wording.measures
        pairs = {measure: _pair_table(wording, measure) for measure in listed}
        sections["Pairs of conditions"] = [f"{_PAIRS} effects.csv has them all.", *pairs.values()]
        if wording.main and not analysis.study.factors:
            overview.append(pairs[wording.main])
    return Outline(
        title=analysis.study.title or "Advice study",
        headline=wording.headline(),
        findings=wording.findings(),
        overview=overview,
        sections=sections,
        methods=list(wording.methods()),
        tables={name: getattr(analysis, name) for name in _TABLES},
        plot_names=["effects"],
        counts=analysis.counts,
        notes=analysis.notes,
        simulated=analysis.simulated,
        n_withdrawn=analysis.n_withdrawn,
    )


def _test_cells(wording: Wording, row: Any) -> dict[str, str]:
    unit = wording.unit(row.measure)
    values = " vs ".join(value.removesuffix(" points") for value in wording.values(row))
    return {
        "Difference": unit.change(row.estimate),
        "95% interval": unit.interval(row.low, row.high),
        "Values": values if row.against and pd.notna(row.value) else "",
        "p": p_cell(row.p),
    }


def _term_table(wording: Wording, rows: pd.DataFrame) -> Table:
    cells = pd.DataFrame(
        {"Term": row.term.replace(":", " × "), "Contrast": row.contrast, "Verdict": row.verdict}
        | _test_cells(wording, row)
        | {"Mixed model's p": p_cell(row.p_model)}
        for row in rows.itertuples()
    )
    return Table(without_blank_columns(cells), n_labels=3)


def _overview(wording: Wording) -> Table:
    terms = wording.analysis.terms
    cells = _term_table(wording, terms).cells
    cells = cells.drop(columns=["Values", "Mixed model's p"], errors="ignore")
    cells.insert(0, "Measure", terms["measure"].mask(terms["measure"].duplicated(), ""))
    return Table(cells, title="Effects", n_labels=4)


def _pair_table(wording: Wording, measure: str) -> Table:
    rows = wording.analysis.effects.query("measure == @measure").itertuples()
    cells = pd.DataFrame({"Comparison": _pair(row)} | _test_cells(wording, row) for row in rows)
    cells = without_blank_columns(cells.rename(columns={"p": "p (Holm)"}))
    return Table(cells, title=measure_title(measure))


def _pair(row: Any) -> str:
    against, base = ("no advice" if x == UNADVISED else x for x in (row.against, row.net_of))
    return f"{row.arm} vs {against}" + (f" (gains over {base})" if base else "")


def _summary_table(wording: Wording) -> Table:
    summary = wording.analysis.summary.reset_index()
    cells = {"Condition": summary["condition"], "Group": summary["group"]}
    titles = {"answer": capitalized(wording.answer), "opened": "Advice opened"}
    for name in summary.columns.difference(["n_participants", "n_answers"], sort=False)[2:]:
        if name == "median_seconds":
            cells["Median time"] = summary[name].map(wording.unit("seconds").value)
        else:
            title = titles.get(name, measure_title(name))
            cells[title] = summary[name].map(wording.unit(name).value)
    cells["Answers"] = summary["n_answers"].map("{:,}".format)
    return Table(pd.DataFrame(cells), n_labels=2)


def _reliance_table(analysis: Results, table: pd.DataFrame) -> Table:
    table = table.xs("overall", level="group") if "group" in table.index.names else table
    rates = table[["estimate", "low", "high"]].map(SHARE.value)
    intervals = " (" + rates["low"] + " to " + rates["high"] + ")"
    texts = (rates["estimate"] + intervals.where(table["low"].notna(), "")).unstack(fill_value="")
    conditions = [name for name in analysis.summary.index.unique("condition") if name in texts]
    texts = texts.loc[[name for name in _RATES if name in texts.index], conditions]
    return Table(
        texts.rename(_RATES).rename_axis(index="Rate").reset_index(allow_duplicates=True),
        caption="With 95% intervals. Rates without advice are for advice that was not shown. "
        "reliance.csv has each group's rates, and their difference.",
    )


def _drawn(wording: Wording, key_measures: list[str]) -> pd.DataFrame:
    """The rows of the forest plot: the terms or, in a study without factors, the pairs."""
    analysis = wording.analysis
    if analysis.study.factors:
        rows = analysis.contrasts[~analysis.contrasts["term"].isin(analysis.covariates)]
        terms = rows["term"].str.replace(":", " × ")
        is_named = (rows["term"] == ADVICE) | (
            rows["term"].str.contains(":") & ~rows.duplicated(["measure", "term"], keep=False)
        )
        rows = rows.assign(label=terms.where(is_named, terms + ": " + rows["contrast"]))
    else:
        rows = analysis.effects
        rows = rows.assign(label=[_pair(row) for row in rows.itertuples()])
    rows = rows[rows["measure"].isin([*key_measures, "follows_wrong_advice"]) & rows["p"].notna()]
    is_share = np.array([wording.unit(measure).is_share for measure in rows["measure"]], bool)
    table = rows[["estimate", "low", "high"]].mul(np.where(is_share, 100, 1), axis="index")
    panels = [
        measure_title(measure) + (" (points)" if share else "")
        for measure, share in zip(rows["measure"], is_share, strict=True)
    ]
    return table.assign(panel=panels, label=rows["label"])


def _draw(table: pd.DataFrame, simulated: bool) -> "Figure":
    label = "Difference (simulated)" if simulated else "Difference"
    return EffectsDisplay(table, label=label).plot(new_figure()).figure_
