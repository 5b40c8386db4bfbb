"""The outline of a bidding study's report: its sections, tables and plots."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairkit._core.measures import measure_title
from fairkit._core.text import format_df
from fairkit.plotting import DisparityDisplay
from fairkit.reports.page import new_figure
from fairkit.studies._analysis.report import Block, Outline, Plot, Table
from fairkit.studies._analysis.wording import Unit, p_cell, p_clause, without_blank_columns
from fairkit.studies.bidding import _wording
from fairkit.studies.bidding._measures import INFLUENCES, MEASURES
from fairkit.studies.bidding._results import Results
from fairkit.studies.bidding._wording import DISPARITY, select_tests, spaced

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATIO = Unit(2)
_TABLES = ("participants", "exclusions", "tests", "summary", "tasks", "influence")
_TESTS = {"one_way": "one-way", "two_way": "two-way", "weighted": "weighted"}
_GLOSSARY = [
    "Demographic disparity is a person's mean bid to Black hosts minus that to White hosts. −0.05 "
    "means lower by 5% of the budget. Phase 1 had advice, and phase 2 none.",
    "The counterfactual pair is two nearly identical listings, one with a host of each race.",
    "Influence is the share of the way that a bid moved from the control arm's mean to the advice. "
    "A positive influence disparity means that the advice was followed more for Black hosts.",
    "p is the chance of so large a difference if there were none. The paper takes it from an "
    "analysis of variance on aligned ranks (ART). Where that would mislead, the findings go by "
    "another test, which the tables name. With this many tests, a few will be small by chance.",
]


def outline(analysis: Results) -> Outline:
    """What the report says."""
    measures = _wording.measured(analysis)
    influence = [] if analysis.influence is None else [_influence_table(analysis.influence)]
    least = f"bid under ${analysis.min_bid:g}"
    return Outline(
        title="Bidding study",
        headline=_wording.headline(analysis),
        findings=[_wording.finding(analysis, measure) for measure in measures],
        overview=[_median_table(analysis, measures), *influence],
        sections={
            "Terms": [_GLOSSARY],
            "How far the advice moved bids": influence,
            **{measure_title(measure): _section(analysis, measure) for measure in measures},
        },
        methods=_wording.methods(analysis),
        tables={name: getattr(analysis, name) for name in _TABLES},
        plot_names=MEASURES,
        counts=analysis.counts.rename({"bid under the minimum": least}).rename(columns=spaced),
        notes=analysis.notes,
        simulated=analysis.simulated,
        n_withdrawn=analysis.n_withdrawn,
    )


def _section(analysis: Results, measure: str) -> list[Block]:
    tests = _test_table(analysis, measure)
    return [
        Plot(measure, partial(_draw, analysis, measure), _wording.finding(analysis, measure)),
        _summary_table(analysis, measure),
        tests,
        *([_wording.INFLUENCE_CAVEAT] if measure in INFLUENCES and len(tests.cells) else []),
        _contrast_table(analysis, measure),
    ]


def _draw(analysis: Results, measure: str) -> "Figure":
    figure = new_figure()
    DisparityDisplay.from_analysis(analysis, measure, ax=figure.add_subplot())
    return figure


def _influence_table(influence: pd.DataFrame) -> Table:
    texts = pd.Series(
        [
            _with_interval(_RATIO, row.influence, row.low, row.high)
            for row in influence.itertuples()
        ],
        influence.index,
    )
    order = influence.index.unique("treatment"), influence.index.unique("group")
    names = {"overall": "All hosts", "difference": "Black − White"}
    return Table(
        texts.unstack()
        .loc[order]
        .rename(spaced)
        .rename(columns=names)
        .reset_index(names="Treatment"),
        title="Influence: the share of the way that bids moved to the advice (95% interval)",
        caption="0 is ignoring the advice, and 1 copying it. The intervals allow for other people "
        "and other listings. Unlike the paper's measure below, it is 0 for advice that nobody "
        "follows, however small the control arm.",
    )


def _median_table(analysis: Results, measures: list[str]) -> Table:
    arms = analysis.summary.index.unique("treatment")
    medians = analysis.summary["median"].unstack().reindex(index=measures, columns=arms)
    cells = medians.map(DISPARITY.value).rename(columns=spaced).reset_index()
    return Table(cells, title="Median disparity, Black minus White hosts")


def _summary_table(analysis: Results, measure: str) -> Table:
    summary = analysis.summary.loc[measure]
    cells = summary[["q1", "median", "q3", "mean", "sd", "ai"]].map(DISPARITY.value)
    cells.columns = ["Lower quartile", "Median", "Upper quartile", "Mean", "SD", "The AI's own"]
    cells.insert(0, "n", summary["n"].map("{:,}".format))
    cells.insert(0, "Treatment", summary.index.map(spaced))
    normality = select_tests(analysis, measure, "normality").set_index("level_1")["p"]
    cells["Normality p"] = normality.reindex(summary.index).map(p_cell)
    return Table(without_blank_columns(cells))


def _test_table(analysis: Results, measure: str) -> Table:
    cells = pd.DataFrame(
        {
            "Test": _TESTS[row.test],
            "Term": row.term.replace(":", " × "),
            **_p_cells(row),
            "ηp²": p_cell(row.partial_eta_sq),
            "Rank-biserial r": _RATIO.value(row.rank_biserial),
            "Difference (95% interval)": _with_interval(
                DISPARITY, row.estimate, row.ci_low, row.ci_high
            ),
        }
        for row in select_tests(analysis, measure, *_TESTS).itertuples()
    )
    return Table(
        without_blank_columns(cells),
        caption="Comparisons are high bias against low, and explained against unexplained. ηp² "
        "is the share of the ranks' variance explained, and r, from −1 to 1, how often the "
        "first level is the higher.",
        n_labels=2,
    )


def _contrast_table(analysis: Results, measure: str) -> Table:
    cells = pd.DataFrame(
        {
            "Pair": f"{spaced(row.level_1)} vs {spaced(row.level_2)}",
            **_p_cells(row),
            "Medians": _wording.medians(row),
            "Rank-biserial r": _RATIO.value(row.rank_biserial),
        }
        for row in select_tests(analysis, measure, "contrast").itertuples()
    )
    return Table(cells, caption="Each p has Bonferroni's adjustment.")


def _p_cells(row: Any) -> dict[str, str]:
    """The p to report, and beside it the paper's test."""
    paper = f"{_statistic(row)}, {p_clause(row.p_art)}"
    return {
        "p": p_cell(row.p),
        "By": "" if pd.isna(row.method) else row.method,
        "The paper's ART": "" if row.test == "weighted" else paper,
    }


def _statistic(row: Any) -> str:
    if pd.isna(row.df):
        return f"t({row.df_res:.0f}) = {_RATIO.value(row.statistic)}"
    return f"F({row.df:.0f}, {format_df(row.df_res)}) = {row.statistic:.2f}"


def _with_interval(unit: Unit, value: float, low: float, high: float) -> str:
    if pd.isna(low):
        return unit.value(value)
    return f"{unit.value(value)} ({unit.value(low)} to {unit.value(high)})"
