"""An audit's tables as formatted cells, each with the note that explains it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from fairkit._core.groups import group_label
from fairkit._io.text import format_p_value
from fairkit.auditing import AuditResult

Write = Callable[[float], str]
_PERCENT: Write = "{:.1%}".format
_RATIO: Write = "{:.2f}".format
_SHARE: Write = "{:.3f}".format
_CONSTRAINTS = {
    "demographic_parity": "highest minus lowest selection rate",
    "equal_opportunity": "the same for the true positive rate",
    "predictive_equality": "the same for the false positive rate",
    "equalized_odds": "the larger of those two gaps",
    "average_odds": "the mean of those two signed gaps",
    "disparate_impact": "1 − lowest / highest rate of favourable decisions",
}


class Table(NamedTuple):
    """Cells, of which the first `n_labels` columns are names."""

    title: str
    cells: pd.DataFrame
    note: str = ""
    n_labels: int = 1


def group_tables(
    audit: AuditResult, attribute: Any, most: int, *, brief: bool = False
) -> list[Table]:
    """The tables of one attribute's groups that the input allows, the main one first."""
    rows = audit.groups[audit.groups["attribute"] == attribute]
    n_groups = len(rows)
    kept = rows["n"].rank(method="first", ascending=False) <= most
    rows = rows[kept | rows["is_reference"] | rows["is_unknown"]]
    marks = rows["is_reference"].map({True: " (reference)", False: ""})
    marks += rows["is_small"].map({True: " *", False: ""})
    names = {"Group": rows["group"].map(str) + marks}
    tables = [_impact(audit, rows)]
    tables += [_errors(audit, rows)] if "precision" in rows else []
    tables += [_outcomes(audit, rows)] if "precision" in rows and not brief else []
    tables += [_scores(audit, rows)] if "smd" in rows else []
    tables += [_odds(rows)] if "odds_ratio" in rows else []
    some = f" The largest of {n_groups:,} groups; attributes.csv has all." * (len(rows) < n_groups)
    return [
        Table(f"{title} by {attribute}{some and '.'}{some}", pd.DataFrame(names | cells), note)
        for title, cells, note in tables
    ]


def _impact(audit: AuditResult, rows: pd.DataFrame) -> tuple[str, dict[str, Any], str]:
    cells = {
        "Rows": [f"{n:,}" for n in rows["n"]],
        "Impact ratio": _compared(rows, "impact_ratio", _PERCENT),
        "Selection rate": _figures(rows, "selection_rate", _PERCENT),
    }
    if audit.favorable_label != audit.pos_label:
        cells["Favourable"] = _figures(rows, "favorable_rate", _PERCENT)
    cells["p"] = _compared(rows, "p", format_p_value)
    cells["Adjusted p"] = _compared(rows, "p_adjusted", format_p_value)
    cells["Shortfall"] = _compared(rows, "shortfall", "{:,.0f}".format)
    note = (
        "The selection rate is the share of positive decisions. The impact ratio is a group's "
        "share of favourable decisions over the reference group's; the 80% rule, a screen and not "
        "a legal finding, asks for 80% or more. p is from Fisher's exact test, and the adjusted p "
        "allows for the number of groups. The shortfall is how many more people would have been "
        f"favoured at the reference group's rate. {100 * audit.settings.confidence:g}% intervals "
        f"are in brackets, and * marks a figure from under {audit.settings.min_group_size} rows."
    )
    return "Decisions", cells, note


def _errors(audit: AuditResult, rows: pd.DataFrame) -> tuple[str, dict[str, Any], str]:
    cells = {
        "False positive rate": _rate(
            audit, rows, "false_positive_rate", "false_positives", "true_negatives"
        ),
        "False negative rate": _rate(
            audit, rows, "false_negative_rate", "false_negatives", "true_positives"
        ),
        "Precision": _rate(audit, rows, "precision", "true_positives", "false_positives"),
    }
    if "cost" in rows:
        cells["Cost per row"] = _figures(rows, "cost", audit.format_cost)
    note = (
        "The false positive rate is the share of positive decisions among negative outcomes, and "
        "the false negative rate that of negative decisions among positive outcomes. Precision is "
        "the share of positive decisions that were right."
    )
    return "Errors", cells, note


def _outcomes(audit: AuditResult, rows: pd.DataFrame) -> tuple[str, dict[str, Any], str]:
    cells = {
        "Base rate": _figures(rows, "base_rate", _PERCENT),
        "True positive rate": _rate(
            audit, rows, "true_positive_rate", "true_positives", "false_negatives"
        ),
        "Accuracy": _figures(rows, "accuracy", _PERCENT),
        "False positives": [f"{n:,}" for n in rows["false_positives"]],
        "False negatives": [f"{n:,}" for n in rows["false_negatives"]],
    }
    note = (
        "The base rate is the share of positive outcomes, and the true positive rate the share of "
        "those that got a positive decision. Any bias in the recorded outcomes passes into "
        "the audit."
    )
    return "Outcomes", cells, note


def _scores(audit: AuditResult, rows: pd.DataFrame) -> tuple[str, dict[str, Any], str]:
    cells = {
        "Scoring rate": _figures(rows, "scoring_rate", _PERCENT),
        "Scoring ratio": _figures(rows, "scoring_ratio", _PERCENT, blank=rows["is_unknown"]),
        "Mean score": _figures(rows, "mean_score", "{:,.4g}".format),
        "Standardised difference": _compared(rows, "smd", "{:+.2f}".format),
    }
    note = (
        f"The scoring rate is the share who score above the median of all rows, "
        f"{audit.median:.6g}. The scoring ratio divides it by that of the named reference group, "
        "or else of the highest-scoring group. The standardised difference is the distance from "
        "the reference group's mean score, in standard deviations."
    )
    if "auc" in rows:
        cells["AUC"] = _figures(rows, "auc", _SHARE)
        note += (
            " AUC is the chance that a positive outcome has a higher score than a negative one: "
            "0.5 is no better than guessing."
        )
    return "Scores", cells, note


def _odds(rows: pd.DataFrame) -> tuple[str, dict[str, Any], str]:
    cells = {
        "Adjusted odds ratio": _compared(rows, "adjusted_odds_ratio", _RATIO),
        "Raw odds ratio": _compared(rows, "odds_ratio", _RATIO),
        "Coefficient": _compared(rows, "adjusted_coefficient", "{:.4f}".format),
        "Standard error": _compared(rows, "adjusted_se", "{:.4f}".format),
        "p": _compared(rows, "adjusted_odds_ratio_p", format_p_value),
        "Opposite": ["yes" * flag for flag in rows["is_reversed"]],
    }
    note = (
        "An odds ratio above 1 means more positive decisions than in the reference group. The "
        "adjusted one holds the controls constant, by logistic regression. A control can itself "
        "carry a bias, and then hides it."
    )
    return "Odds of a positive decision", cells, note


def comparison_table(audit: AuditResult) -> Table:
    """The gaps from which the findings come."""
    rows = audit.comparisons
    turned = rows["gap"] < 0
    sizes = pd.DataFrame(
        {
            "gap": rows["gap"].abs(),
            "gap_low": rows["gap_low"].mask(turned, -rows["gap_high"]),
            "gap_high": rows["gap_high"].mask(turned, -rows["gap_low"]),
        }
    )
    cells = {
        "Groups": [f"{r.attribute}: {r.group} and {r.other_group}" for r in rows.itertuples()],
        "Rate": list(map(_words, rows["rate"])),
        "Gap, points": _figures(sizes, "gap", lambda gap: f"{100 * gap:.1f}"),
        "First": _figures(rows, "group_rate", _PERCENT),
        "Second": _figures(rows, "other_rate", _PERCENT),
        "Adjusted p": _figures(rows, "p_adjusted", format_p_value),
        "Clear": ["yes" if flag else "no" for flag in rows["is_clear"]],
    }
    note = (
        "The pairs that are furthest apart in some rate. These adjusted p values allow for all "
        f"{audit.n_comparisons:,} comparisons of rates and for the audit's other tests, and say "
        "which gaps are clear. The intervals are those of each pair alone."
    )
    return Table("The widest gaps", pd.DataFrame(cells), note, 2)


def segment_tables(audit: AuditResult, attribute: Any, most: int) -> list[Table]:
    """Whether one attribute's gaps differ between segments, and the gap in each."""
    assert audit.variation is not None and audit.segments is not None
    by, points = audit.settings.by, lambda gap: f"{100 * gap:+.1f}"
    tests = audit.variation[audit.variation["attribute"] == attribute]
    tests = tests.sort_values(["is_small", "p"], kind="stable").head(most)
    gaps = tests[["attribute", "group", "rate"]].merge(audit.segments)
    n_gaps, gaps = len(gaps), gaps.head(5 * most)

    def names(rows: pd.DataFrame) -> list[str]:
        rates = audit.variation["rate"].nunique() > 1  # type: ignore[index]
        return [
            f"{r.group}{f', {_words(r.rate)}' * rates}{' *' * r.is_small}"
            for r in rows.itertuples()
        ]

    if tests.empty:
        return []
    summary = {
        "Group": names(tests),
        "Gap over all rows": _figures(tests, "gap", points),
        f"Gap within {by}": _figures(tests, "within_gap", points),
        "p": _figures(tests, "p", format_p_value),
        "Adjusted p": _figures(tests, "p_adjusted", format_p_value),
        "Differs": ["yes" if flag else "no" for flag in tests["varies"]],
    }
    each = {
        "Group": names(gaps),
        f"{by} ": gaps["segment"].map(str).tolist(),
        "Gap": _figures(gaps, "gap", points),
        "Rows": [f"{n:,}" for n in gaps["n"]],
        "Rate": _figures(gaps, "group_rate", _PERCENT),
        "Reference's rate": _figures(gaps, "reference_rate", _PERCENT),
    }
    rates = " and ".join(map(_words, tests["rate"].unique()))
    note = (
        f"A gap is a group's {rates} minus the reference group's, in points. p is from Cochran's "
        f"test that the gap is the same for every {by}; the adjusted p allows for all other tests."
    )
    some = f" The first {len(gaps):,} of {n_gaps:,}; segments.csv has all." * (len(gaps) < n_gaps)
    title = f"Gaps to {tests['reference'].iloc[0]} by {attribute}"
    return [
        Table(f"{title}, for each {by}{some and '.'}{some}", pd.DataFrame(each), "", 2),
        Table(f"{title}: do they differ by {by}?", pd.DataFrame(summary), note),
    ]


def gap_table(audit: AuditResult) -> Table:
    """Every constraint's gap, and the groups that set it."""
    gaps = audit.gaps
    cells = {"Constraint": list(gaps.index), "Gap": _figures(gaps, "gap", _SHARE)}
    for end in ("highest_group", "lowest_group"):
        cells[_words(end).capitalize()] = [
            "" if name is None else group_label(name) for name in gaps[end]
        ]
    note = (
        "A limit on the gap is checked against these, which include small groups. An interval "
        "that reaches zero is consistent with no gap. "
    ) + " ".join(f"{name}: {_CONSTRAINTS[name]}." for name in gaps.index)
    return Table("Gaps between all groups", pd.DataFrame(cells), note)


def _figures(rows: pd.DataFrame, name: str, write: Write, blank: Any = False) -> list[str]:
    """A column's values, each with its interval if it has one."""

    def cell(value: float, low: float, high: float) -> str:
        if pd.isna(value):
            return "undefined"
        return write(value) + (f" ({write(low)} to {write(high)})" if low < high else "")

    values = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)
    return (
        pd.Series([cell(*row) for row in values], rows.index, object)
        .mask(pd.Series(blank, rows.index), "")
        .tolist()
    )


def _compared(rows: pd.DataFrame, name: str, write: Write) -> list[str]:
    """`_figures` of a comparison with the reference group. Only a ratio is shown for that group."""
    is_ratio = name.endswith("ratio")
    return _figures(rows, name, write, rows["is_unknown"] | (rows["is_reference"] & (not is_ratio)))


def _rate(audit: AuditResult, rows: pd.DataFrame, name: str, *counts: str) -> list[str]:
    """A rate that is marked as small by its own denominator, the sum of `counts`."""
    small = rows[list(counts)].sum(axis="columns") < audit.settings.min_group_size
    figures = _figures(rows, name, _PERCENT)
    return [text + " *" * flag for text, flag in zip(figures, small, strict=True)]


def _words(name: str) -> str:
    return name.replace("_", " ").replace("favorable", "favourable")
