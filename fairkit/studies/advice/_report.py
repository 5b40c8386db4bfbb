"""A study's results as a folder of files, and as text."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.measures import measure_title
from fairkit._io.text import text_table
from fairkit.plotting import EffectsDisplay
from fairkit.reports.page import Report, new_figure
from fairkit.studies._analysis.simulation import SIMULATED
from fairkit.studies.advice._results import Results
from fairkit.studies.advice._wording import Wording, comparison

_DRAWN = (
    "influence",
    "influence_gap",
    "weight",
    "agreement",
    "disparity",
    "accuracy",
    "error",
    "brier",
)
_EFFECTS = "Effects (p is adjusted for the comparisons within a measure; intervals are not)"
_HOW_TO_READ = (
    "A 95% interval holds the differences that fit the data, for other people and cases like "
    "these. p is the chance of so large a difference if there were none, adjusted for the number "
    "of comparisons in its table, as the intervals are not. A difference is “shown” if p is under "
    ".05 and the mixed model, where there is one, also finds that conditions differ. “Not shown” "
    "does not mean absent. With this many measures, one may be shown by chance."
)


def files(analysis: Results) -> dict[str, Any]:
    """Each file's content, which is None for what this study lacks."""
    wording = Wording(analysis)
    tables = {
        "effects": analysis.effects,
        "models": analysis.models,
        "summary": analysis.summary.reset_index(),
        "reliance": None if analysis.reliance is None else analysis.reliance.reset_index(),
        "participants": analysis.participants.reset_index(),
    }
    mark = {"simulated": True} if analysis.simulated else {}
    contents = {f"{n}.csv": None if t is None else t.assign(**mark) for n, t in tables.items()}
    figure = _figure(wording)
    return contents | {"effects.png": figure, "report.html": _page(analysis, wording, figure)}


def text(analysis: Results) -> str:
    """Exclusions, effects and notes, and then the findings."""
    wording = Wording(analysis)
    parts = [
        SIMULATED * analysis.simulated,
        text_table(wording.count_cells(), title="Participants"),
    ]
    if wording.measures:
        cells = pd.concat({m: wording.effect_cells(m) for m in wording.measures}, names=["Measure"])
        cells = cells.filter(["Comparison", "Verdict", "Difference", "95% interval", "p"])
        cells = cells.reset_index("Measure").fillna("")
        parts.append(text_table(cells, title=_EFFECTS, n_labels=3))
    else:
        parts.append(text_table(wording.summary_cells(), title="Answers", n_labels=2))
    parts += ["\n".join(f"Note: {note}" for note in analysis.notes), wording.answer()]
    return "\n\n".join(filter(None, parts))


def _page(analysis: Results, wording: Wording, figure: Any) -> str:
    reasons = analysis.participants["reason"]
    report = Report(
        (analysis.study.title or "Advice study") + " (simulated)" * analysis.simulated,
        f"{(reasons == '').sum():,} of {len(reasons):,} participants retained",
    )
    report.verdict(wording.answer())
    if analysis.simulated:
        report.warning(SIMULATED)
    if wording.measures:
        report.paragraph(_HOW_TO_READ)
    if analysis.notes:
        report.heading("Before you quote this")
        report.bullets(analysis.notes)
    if figure is not None:
        report.figure(
            figure, caption="The main differences, with 95% intervals. Each is explained below."
        )
    for measure in wording.measures:
        report.heading(measure_title(measure))
        report.paragraph(wording.meaning(measure))
        report.table(wording.effect_cells(measure), n_labels=2)
    if analysis.reliance is not None:
        report.heading("Reliance")
        report.paragraph(
            "How often people side with the advice when it is wrong, and go against it when it is "
            "right. Rates without advice are for advice that was not shown."
        )
        caption = "With 95% intervals. reliance.csv has each group's rates, and their difference."
        report.table(wording.reliance_cells(analysis.reliance), caption=caption)
    report.heading("Answers")
    report.table(wording.summary_cells(), n_labels=2)
    report.heading("Participants")
    report.table(wording.count_cells(), caption="participants.csv lists them.")
    report.heading("Methods")
    report.paragraph(wording.methods())
    return report.html()


def _figure(wording: Wording) -> Any:
    effects = wording.effects[wording.effects["measure"].isin(_DRAWN)]
    effects = effects[effects["p"].notna()]
    if effects.empty:
        return None
    is_percent = effects["measure"].map(wording.is_percent)
    table = effects[["estimate", "low", "high"]].mul(np.where(is_percent, 100, 1), axis="index")
    table = table.assign(
        panel=effects["measure"].map(measure_title) + np.where(is_percent, " (points)", ""),
        label=[comparison(row) for row in effects.itertuples()],
    )
    label = "Difference" + " (simulated)" * wording.analysis.simulated
    return EffectsDisplay(table, label=label).plot(new_figure()).figure_
