"""Lending scenarios as text and files."""

import math
from typing import Any

import pandas as pd
from scipy import stats

from fairkit._core.text import text_table
from fairkit.plotting import LendingDisplay
from fairkit.reports.page import new_figure
from fairkit.simulation.lending import LendingResult, ScenarioComparison

# For each rate: its gap's column, its short name, and among whom it is the share approved.
_RATES = {
    "tpr": ("tpr_gap", "TPR", "applicants who would repay"),
    "approval": ("parity_gap", "Approval", "all applicants"),
    "fpr": ("fpr_gap", "FPR", "applicants who would default"),
}


def text(comparison: ScenarioComparison) -> str:
    """The answer, then each scenario's rates."""
    results, rate = comparison.results, comparison.rate
    _, short, among = _RATES[rate]
    answer = (
        _summarize_one(next(iter(results.values())), rate)
        if len(results) == 1
        else _summarize_several(results, rate)
    )
    tables = [_table(label, result, rate) for label, result in results.items()]
    key = (
        f"{short} is the share approved among {among}, over all cycles. A gap is the other "
        "group's rate minus the protected group's, and the parity gap is that among all "
        "applicants. The ecosystem approves whoever any firm approves. Standard errors are in "
        "brackets."
    )
    return "\n\n".join([answer, *tables, key])


def files(comparison: ScenarioComparison) -> dict[str, Any]:
    """A row per scenario, cycle and firm, and their picture."""
    results, figure = comparison.results, new_figure(12, 3.6)
    if len(results) == 1:
        LendingDisplay.from_result(
            *results.values(), rate=comparison.rate, ax=figure.subplots(1, 3)
        )
    else:
        LendingDisplay.from_results(results, rate=comparison.rate, ax=figure.subplots(1, 3))
    table = pd.concat({label: r.summary for label, r in results.items()}, names=["scenario"])
    return {"lending.csv": table.droplevel(1).reset_index(), "lending.png": figure}


def _summarize_one(result: LendingResult, rate: str) -> str:
    column, _, among = _RATES[rate]
    system, firms = result.overall.iloc[-1], result.overall[column].iloc[:-1].dropna()
    gap, margin = _gap(result, column)
    if math.isnan(gap):
        return f"There is no gap to report: one group had no {among}. Use more runs or applicants."
    if math.isnan(margin):
        finding = "There are too few runs to tell whether one group is approved less often"
    elif abs(gap) <= margin:
        finding = "Neither group is shown to be approved less often"
    else:
        finding = f"The {'protected' if gap > 0 else 'other'} group is approved less often"
    sentences = [
        f"{finding} in this simulated market.",
        f"Of {among}, {system[f'{rate}_protected']:.1%} in the protected group get an offer and "
        f"{system[f'{rate}_other']:.1%} in the other, a gap of {_points(gap, margin)}.",
    ]
    if len(firms) > 1:
        sentences.append(
            f"The firms' own gaps run from {100 * firms.min():.1f} points ({firms.idxmin()}) "
            f"to {100 * firms.max():.1f} ({firms.idxmax()})."
        )
    return " ".join(sentences)


def _summarize_several(results: dict[str, LendingResult], rate: str) -> str:
    column, _, among = _RATES[rate]
    gaps = {label: _gap(result, column) for label, result in results.items()}
    ranked = sorted((k for k in gaps if not math.isnan(gaps[k][0])), key=lambda k: abs(gaps[k][0]))
    if len(ranked) < 2:
        return f"The scenarios cannot be compared: a group had no {among}. Use more runs."

    def is_clear(smaller: str, larger: str) -> bool:
        (low, low_margin), (high, high_margin) = gaps[smaller], gaps[larger]
        return abs(high) - abs(low) > math.hypot(low_margin, high_margin)

    best, worst = ranked[0], ranked[-1]
    if all(is_clear(best, other) for other in ranked[1:]):
        finding = f"Of these simulated markets, {best} treats the two groups most alike."
    elif is_clear(best, worst):
        finding = f"Of these simulated markets, {best} has a smaller gap than {worst}."
    else:
        finding = "None of these simulated markets is shown to have a smaller gap than another."
    if left_out := [label for label in gaps if label not in ranked]:
        finding += f" That leaves out {', '.join(left_out)}, where a group had no {among}."
    return (
        f"{finding} Among {among}, the other group's chance of an offer minus the protected "
        f"group's is {_points(*gaps[best])} in {best}, and {_points(*gaps[worst])} in {worst}."
    )


def _gap(result: LendingResult, column: str) -> tuple[float, float]:
    """The ecosystem's gap, and half the width of its 95% interval."""
    system = result.overall.iloc[-1]
    return system[column], stats.t.ppf(0.975, result.n_runs - 1) * system[f"{column}_se"]


def _points(gap: float, margin: float) -> str:
    interval = f" (95% interval {100 * (gap - margin):.1f} to {100 * (gap + margin):.1f})"
    return f"{100 * gap:.1f} points{'' if math.isnan(margin) else interval}"


def _table(label: str, result: LendingResult, rate: str) -> str:
    table, n_cycles = result.overall, result.summary["cycle"].max()
    gap, short, _ = _RATES[rate]
    headings = {f"{rate}_{group}": f"{short} {group}" for group in ("protected", "other")}
    headings |= {gap: f"{short} gap", "parity_gap": "Parity gap"}
    cells = {
        heading: list(map(_cell, table[column], table[f"{column}_se"]))
        for column, heading in headings.items()
    }
    title = f"{label}: simulated, {result.n_runs:,} runs of {n_cycles:,} cycles"
    return text_table(pd.DataFrame({"Firm": table.index, **cells}), title=title)


def _cell(value: float, error: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.4f}" if math.isnan(error) else f"{value:.4f} ({error:.4f})"
