"""A comparison of matching policies as text and files."""

from typing import Any

import pandas as pd

from fairkit._core.text import text_table
from fairkit.plotting import MarketDisplay
from fairkit.reports.page import new_figure
from fairkit.simulation.market import PolicyComparison

_WORKERS = {"majority": "Majority", "minority": "Minority", "gap": "Gap"}
_EMPLOYERS = {"non_discriminating": "Non-discriminating", "discriminating": "Discriminating"}
_KEY = (
    "A worker's welfare is his hires over a life, and an employer's is her gain from hiring; both "
    "count later periods less. The gap is the majority's welfare minus the minority's. An employer "
    "is identified once her decisions pass a threshold of evidence. Figures are ± one standard "
    "error."
)


def text(comparison: PolicyComparison) -> str:
    """The answer, then welfare and identification under each policy."""
    summary, n_workers = comparison.summary, next(iter(comparison.results.values())).n_workers
    exact = comparison.market.welfare().rename(columns=_WORKERS).map("{:.6f}".format)
    exact = exact.rename_axis("Skill").reset_index()
    simulated = f"Workers' welfare, both skills: simulated, {n_workers:,} lives under each policy"
    employers = {f"employer_{kind}": heading for kind, heading in _EMPLOYERS.items()}
    blocks = [
        f"{_describe_gap(comparison)} {_describe_policies(comparison.summary)}".strip(),
        text_table(exact, title="Workers' welfare, uniform matching: exact"),
        _estimates(summary, _WORKERS | {"gap_closed": "Gap closed"}, simulated),
        _estimates(summary, employers, "Employers' welfare"),
    ]
    for kind, heading in _EMPLOYERS.items():
        if f"correct_{kind}" in summary:
            verdicts = {f"correct_{kind}": "Rightly", f"wrong_{kind}": "Wrongly"}
            blocks.append(_estimates(summary, verdicts, f"{heading} employers identified"))
    blocks.append(_KEY)
    return "\n\n".join(blocks)


def files(comparison: PolicyComparison) -> dict[str, Any]:
    """The figures by policy and by skill, and pictures of the policies and the exact answers."""
    policies, exact = new_figure(12, 3.8), new_figure(12, 3.8)
    MarketDisplay.from_comparison(comparison, ax=policies.subplots(1, 3))
    MarketDisplay.from_market(comparison.market, ax=exact.subplots(1, 3))
    return {
        "market.csv": comparison.summary.reset_index(),
        "welfare.csv": comparison.welfare.reset_index(),
        "market.png": policies,
        "exact.png": exact,
    }


def _describe_gap(comparison: PolicyComparison) -> str:
    share = comparison.market.high_skill_share
    majority, minority, gap = [share, 1 - share] @ comparison.market.welfare().to_numpy()
    if "gap_closed" not in comparison.summary:
        return "Under random matching both groups get the same work, so there is no gap to close."
    return (
        "Under random (uniform) matching, a minority worker's welfare, or discounted hires over a "
        f"life, is {abs(gap) / majority:.1%} {'below' if gap > 0 else 'above'} that of a majority "
        f"worker of the same skill: {minority:.2f} against {majority:.2f}."
    )


def _describe_policies(summary: pd.DataFrame) -> str:
    if "gap_closed" not in summary:
        return ""
    effects = []
    for name, row in summary.sort_values("gap_closed", ascending=False).iterrows():
        closed, margin = row["gap_closed"], 1.96 * row["gap_closed_se"]
        if name == "uniform" and closed == margin == 0:  # the baseline itself
            continue
        if abs(closed) <= margin:
            effects.append(f"{name} is not shown to change the gap")
        else:
            verb, size = ("closes" if closed > 0 else "widens"), abs(closed)
            interval = f"95% interval {size - margin:.0%} to {size + margin:.0%}"
            effects.append(f"{name} {verb} the gap by {size:.0%} ({interval})")
    return f"In the simulation, {'; '.join(effects)}." if effects else ""


def _estimates(summary: pd.DataFrame, headings: dict[str, str], title: str) -> str:
    cells = {"Policy": list(summary.index)}
    for column, heading in headings.items():
        if column in summary:
            is_share = column.startswith(("gap_closed", "correct", "wrong"))
            form = "{:.1%} ± {:.1%}" if is_share else "{:.3f} ± {:.3f}"
            cells[heading] = list(map(form.format, summary[column], summary[f"{column}_se"]))
    return text_table(pd.DataFrame(cells), title=title)
