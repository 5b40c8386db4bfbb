"""An analysis as a folder of files, and as text."""

from typing import Any

from fairkit._core.measures import measure_title
from fairkit._io.text import text_table
from fairkit.plotting import DisparityDisplay
from fairkit.reports.page import Report, new_figure
from fairkit.studies._analysis.simulation import SIMULATED
from fairkit.studies.bidding import _wording
from fairkit.studies.bidding._measures import INFLUENCES, MEASURES
from fairkit.studies.bidding._results import Results

_INFLUENCE_TITLE = "Influence: the share of the way that bids moved to the advice (95% interval)"
_TERMS = (
    "Demographic disparity is a person's mean bid to Black hosts minus that to White hosts. −0.05 "
    "means lower by 5% of the budget. Phase 1 had advice, and phase 2 none.",
    "The counterfactual pair is two nearly identical listings, one with a host of each race.",
    "Influence is the share of the way that a bid moved from the control arm's mean to the advice. "
    "A positive influence disparity means that the advice was followed more for Black hosts.",
    "p is the chance of so large a difference if there were none. It comes from an analysis of "
    "variance on aligned ranks (ART), and a finding is claimed only if a second test agrees. With "
    "this many tests, a few will be small by chance.",
)


def files(analysis: Results) -> dict[str, Any]:
    """Each file's content, which is None for the plot of a measure that nobody has."""
    contents: dict[str, Any] = {f"{measure}.png": None for measure in MEASURES}
    for name in ("participants", "exclusions", "tests", "summary", "tasks", "influence"):
        if (table := getattr(analysis, name)) is not None:
            table = table.reset_index(drop=table.index.names == [None])
            table = table.assign(simulated=True) if analysis.simulated else table
        contents[f"{name}.csv"] = table
    return contents | _page_and_plots(analysis)


def text(analysis: Results) -> str:
    """Exclusions, medians, findings and notes, and then the answer."""
    parts = [
        SIMULATED if analysis.simulated else "",
        text_table(_wording.count_cells(analysis), title="Exclusions"),
        text_table(
            _wording.median_cells(analysis), title="Median disparity, Black minus White hosts"
        ),
        ""
        if analysis.influence is None
        else text_table(_wording.influence_cells(analysis.influence), title=_INFLUENCE_TITLE),
        "\n".join(_wording.finding(analysis, name) for name in _wording.measured(analysis)),
        "\n".join(f"Note: {note}" for note in analysis.notes),
        _wording.answer(analysis),
    ]
    return "\n\n".join(filter(None, parts))


def _page_and_plots(analysis: Results) -> dict[str, Any]:
    totals = analysis.counts["total"]
    report = Report(
        "Bidding study" + (" (simulated)" if analysis.simulated else ""),
        f"{totals['retained']:,} participants retained from {totals['entries']:,} entries",
    )
    report.verdict(_wording.answer(analysis))
    if analysis.simulated:
        report.warning(SIMULATED)
    measures = _wording.measured(analysis)
    report.heading("Terms")
    report.bullets(_TERMS)
    report.heading("Findings")
    report.bullets(_wording.finding(analysis, measure) for measure in measures)
    if analysis.influence is not None:
        report.heading("How far the advice moved bids")
        report.table(
            _wording.influence_cells(analysis.influence),
            caption="Influence, from 0 (ignored) to 1 (copied), with 95% intervals that allow for "
            "other people and other listings. Unlike the paper's measure below, it is 0 for advice "
            "that nobody follows, however small the control arm.",
        )
    if analysis.notes:
        report.heading("Before you quote this")
        report.bullets(analysis.notes)
    report.heading("Exclusions")
    report.table(
        _wording.count_cells(analysis),
        caption="Each entry is counted under the first reason that applies; exclusions.csv "
        "lists them.",
    )
    plots = {f"{measure}.png": _add_measure(report, analysis, measure) for measure in measures}
    report.heading("Methods")
    report.paragraph(_wording.methods(analysis))
    return plots | {"report.html": report.html()}


def _add_measure(report: Report, analysis: Results, measure: str) -> Any:
    report.heading(measure_title(measure))
    figure = new_figure()
    DisparityDisplay.from_analysis(analysis, measure, ax=figure.add_subplot())
    report.figure(figure, caption=_wording.finding(analysis, measure))
    figure.set_layout_engine("none")  # laid out once is enough
    report.table(_wording.summary_cells(analysis, measure))
    effects = _wording.effect_cells(analysis, measure)
    if not effects.empty:
        report.table(
            effects,
            n_labels=2,
            caption="Comparisons are high bias against low, and explained against unexplained. ηp² "
            "is the share of the ranks' variance explained, and r, from −1 to 1, how often the "
            "first level is the higher.",
        )
        if measure in INFLUENCES:
            report.warning(_wording.INFLUENCE_CAVEAT)
    contrasts = _wording.contrast_cells(analysis, measure)
    if not contrasts.empty:
        report.table(contrasts)
    return figure
