"""An audit's tables as formatted cells, each with the note that explains it."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from fairkit._core.constraints import GAP_MEANINGS
from fairkit._core.text import format_p_value
from fairkit.auditing import AuditResult

Write = Callable[[float], str]
# A table's title, its columns beside the groups' names, and its note.
Part = tuple[str, dict[str, Any], str]

_PERCENT: Write = "{:z.1%}".format
_RATIO: Write = "{:.2f}".format
_SHARE: Write = "{:z.3f}".format


class Table(NamedTuple):
    """Cells, of which the first `n_labels` columns are names."""

    title: str
    cells: pd.DataFrame
    note: str = ""
    n_labels: int = 1


def is_single(audit: AuditResult, attribute: Hashable) -> bool:
    """Whether an attribute is not the combination of several, which has too many groups to draw."""
    return len(audit.settings.sensitive) < 2 or attribute in audit.settings.sensitive


def group_tables(
    audit: AuditResult, attribute: Hashable, most: int, *, brief: bool = False
) -> list[Table]:
    """The tables of one attribute's groups that the input allows, the main one first."""
    rows = audit.groups[audit.groups["attribute"] == attribute]
    n_groups = len(rows)
    kept = rows["n"].rank(method="first", ascending=False) <= most
    rows = rows[kept | rows["is_reference"] | rows["is_unknown"]]
    marks = rows["is_reference"].map({True: " (reference)", False: ""})
    marks += rows["is_small"].map({True: " *", False: ""})
    names = {"Group": rows["group"].map(str) + marks}
    parts = [_amounts(audit, rows) if "mean" in rows else _impact(audit, rows)]
    if audit.settings.group_probabilities:
        parts.append(_weighted(audit, rows))
    if "precision" in rows:
        parts += [_errors(audit, rows)] if brief else [_errors(audit, rows), _outcomes(audit, rows)]
    if "smd" in rows:
        parts.append(_scores(audit, rows))
    if "odds_ratio" in rows:
        parts.append(_odds(rows))
    if "adjusted_mean_gap" in rows:
        parts.append(_adjusted_amounts(audit, rows))
    some = _some_of(len(rows), n_groups, "largest", "groups.csv")
    return [
        Table(f"{title} by {attribute}{some}", pd.DataFrame(names | cells), note)
        for title, cells, note in parts
    ]


def _impact(audit: AuditResult, rows: pd.DataFrame) -> Part:
    cells = {
        "Rows": _counts(rows["n"]),
        "Selection rate": _figures(rows, "selection_rate", _PERCENT),
    }
    if audit.favorable_label != audit.pos_label:
        cells["Favourable"] = _figures(rows, "favorable_rate", _PERCENT)
    cells["Impact ratio"] = _compared(rows, "impact_ratio", _PERCENT)
    cells["80% rule"] = rows["four_fifths"].fillna("").tolist()
    cells["Adjusted p"] = _compared(rows, "p_adjusted", format_p_value)
    cells["Shortfall"] = _compared(rows, "shortfall", "{:,.0f}".format)
    if _differ(audit, "nyc_impact_ratio", "impact_ratio"):
        cells["NYC ratio"] = _figures(rows, "nyc_impact_ratio", _PERCENT, blank=rows["is_unknown"])
    note = (
        "The selection rate is the share of positive decisions. The impact ratio is a group's "
        "share of favourable decisions over the reference group's. The 80% rule, a screen and not "
        "a legal finding, is met if the whole interval is at 80% or more, and not met if all of it "
        "is below. The shortfall is how many more people would have been favoured at the "
        "reference group's rate. "
    )
    if audit.settings.reference_group is None:
        note += "The reference is the most favoured group with enough rows to compare with. "
    if "NYC ratio" in cells:
        note += (
            "The NYC ratio is to the most favoured group, however small, as New York City asks. "
        )
    return "Decisions", cells, note + _legend(audit)


def _amounts(audit: AuditResult, rows: pd.DataFrame) -> Part:
    cells = {
        "Rows": _counts(rows["n"]),
        "Mean": _figures(rows, "mean", audit.format_gap),
        "Gap": _compared(rows, "mean_gap", partial(audit.format_gap, signed=True)),
        "Adjusted p": _compared(rows, "p_adjusted", format_p_value),
    }
    note = f"The gap is a group's mean minus the reference group's. {_legend(audit)}"
    return f"Mean {audit.settings.decision}", cells, note


def _legend(audit: AuditResult) -> str:
    settings = audit.settings
    small = f"a figure from under {settings.min_group_size} rows"
    if settings.group_probabilities:
        small = f"a figure as uncertain as one from under {settings.min_group_size} rows"
    return (
        f"The adjusted p allows for all the audit's tests. {100 * settings.confidence:g}% "
        f"intervals are in brackets, and * marks {small}."
    )


def _weighted(audit: AuditResult, rows: pd.DataFrame) -> Part:
    if "mean" in rows:
        signed = partial(audit.format_gap, signed=True)
        cells = {
            "Mean": _figures(rows, "weighted_mean", audit.format_gap, blank=rows["is_unknown"]),
            "Gap": _compared(rows, "weighted_mean_gap", signed),
        }
    else:
        rates = _figures(rows, "weighted_favorable_rate", _PERCENT, blank=rows["is_unknown"])
        cells = {
            "Favourable": rates,
            "Impact ratio": _compared(rows, "weighted_impact_ratio", _PERCENT),
        }
    note = (
        "Here each row counts in each group by its probability, which is the usual practice and "
        "tends to understate a gap. The findings come from the regression estimates above."
    )
    return "Weighted estimates", cells, note


def _errors(audit: AuditResult, rows: pd.DataFrame) -> Part:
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


def _outcomes(audit: AuditResult, rows: pd.DataFrame) -> Part:
    cells = {
        "Base rate": _figures(rows, "base_rate", _PERCENT),
        "True positive rate": _rate(
            audit, rows, "true_positive_rate", "true_positives", "false_negatives"
        ),
        "Accuracy": _figures(rows, "accuracy", _PERCENT),
        "False positives": _counts(rows["false_positives"]),
        "False negatives": _counts(rows["false_negatives"]),
    }
    note = (
        "The base rate is the share of positive outcomes, and the true positive rate the share of "
        "those that got a positive decision. Any bias in the recorded outcomes passes into "
        "the audit."
    )
    return "Outcomes", cells, note


def _scores(audit: AuditResult, rows: pd.DataFrame) -> Part:
    cells = {
        "Scoring rate": _figures(rows, "scoring_rate", _PERCENT),
        "Scoring ratio": _figures(rows, "scoring_ratio", _PERCENT, blank=rows["is_unknown"]),
        "Mean score": _figures(rows, "mean_score", "{:z,.4g}".format),
        "Standardised difference": _compared(rows, "smd", "{:+z.2f}".format),
    }
    note = (
        f"The scoring rate is the share who score above the median of all rows, "
        f"{audit.median:.6g}. The scoring ratio divides it by that of the named reference group, "
        "or else of the highest-scoring group that could be one. The standardised difference is "
        "the distance from the reference group's mean score, in standard deviations."
    )
    if _differ(audit, "nyc_scoring_ratio", "scoring_ratio"):
        cells["NYC ratio"] = _figures(rows, "nyc_scoring_ratio", _PERCENT, blank=rows["is_unknown"])
        note += " The NYC ratio is to the highest scoring rate of all."
    if "auc" in rows:
        cells["AUC"] = _figures(rows, "auc", _SHARE)
        note += (
            " AUC is the chance that a positive outcome has a higher score than a negative one: "
            "0.5 is no better than guessing."
        )
    return "Scores", cells, note


def _odds(rows: pd.DataFrame) -> Part:
    cells = {
        "Adjusted odds ratio": _compared(rows, "adjusted_odds_ratio", _RATIO),
        "Raw odds ratio": _compared(rows, "odds_ratio", _RATIO),
        "Coefficient": _compared(rows, "adjusted_coefficient", "{:z.4f}".format),
        "Standard error": _compared(rows, "adjusted_se", "{:.4f}".format),
        "p": _compared(rows, "adjusted_odds_ratio_p", format_p_value),
        "Clear": _ticks(rows["adjusted_is_clear"]),
    }
    note = (
        "An odds ratio above 1 means more positive decisions than in the reference group. The "
        "adjusted one holds the controls constant, by logistic regression. A control can itself "
        "carry a bias, and then hides it. A clear difference holds among all the audit's tests."
    )
    return "Odds of a positive decision", cells, note


def _adjusted_amounts(audit: AuditResult, rows: pd.DataFrame) -> Part:
    signed = partial(audit.format_gap, signed=True)
    cells = {
        "Adjusted gap": _compared(rows, "adjusted_mean_gap", signed),
        "Raw gap": _compared(rows, "mean_gap", signed),
        "p": _compared(rows, "adjusted_mean_gap_p", format_p_value),
        "Clear": _ticks(rows["adjusted_is_clear"]),
    }
    note = (
        "The adjusted gap holds the controls constant, by linear regression. A control can itself "
        "carry a bias, and then hides it. A clear difference holds among all the audit's tests."
    )
    return f"Gap in {audit.settings.decision} with controls", cells, note


def comparison_table(audit: AuditResult) -> Table:
    """Each attribute's widest gap in each rate, and those that the findings quote, widest first."""
    table = audit.comparisons
    quoted = table[table["is_clear"]].drop_duplicates(["attribute", "rate"]).index
    quoted = quoted if len(quoted) else table["z"].nlargest(1).index
    rows = table[table["is_widest"] | table.index.isin(quoted)]
    turned = rows["gap"] < 0
    rows = rows.assign(
        gap=rows["gap"].abs(),
        gap_low=rows["gap_low"].mask(turned, -rows["gap_high"]),
        gap_high=rows["gap_high"].mask(turned, -rows["gap_low"]),
    ).sort_values("gap", ascending=False, kind="stable")
    is_amount = audit.settings.is_amount
    write = audit.format_gap if is_amount else _PERCENT
    cells = {
        "Groups": [f"{r.group} and {r.other_group}" for r in rows.itertuples()],
        "Measure": list(map(_words, rows["rate"])),
        "Gap" if is_amount else "Gap, points": _figures(rows, "gap", audit.format_gap),
        "First": _figures(rows, "group_rate", write),
        "Second": _figures(rows, "other_rate", write),
        "Adjusted p": _figures(rows, "p_adjusted", format_p_value),
        "Clear": _ticks(rows["is_clear"]),
    }
    note = (
        "Each attribute's widest gap between groups that are not small, and the gaps that the "
        "findings quote. The widest may rest on few rows. A gap is clear if it is more than chance "
        f"among all {audit.n_comparisons:,} comparisons and the audit's other tests."
    )
    return Table("The widest gaps", pd.DataFrame(cells), note, 2)


def variation_table(audit: AuditResult, attribute: Hashable, most: int) -> Table | None:
    """Whether one attribute's gaps differ between segments. Of combinations, only those that do."""
    if audit.variation is None:
        return None
    rows = audit.variation[
        (audit.variation["attribute"] == attribute) & ~audit.variation["is_small"]
    ]
    if not is_single(audit, attribute):
        rows = rows[rows["varies"]]
    if rows.empty:
        return None
    n_rows, by = len(rows), audit.settings.period or audit.settings.by
    first = rows.sort_values(["is_leading", "p_adjusted"], ascending=[False, True]).head(most)
    rows, signed = rows[rows.index.isin(first.index)], partial(audit.format_gap, signed=True)
    rates = rows["rate"].unique()
    names = rows["group"].map(str) + " − " + rows["reference"]
    cells = {
        "Groups": names if len(rates) == 1 else names + ", " + rows["rate"].map(_words),
        "Over all rows": _figures(rows, "gap", signed),
        f"Within the same {by}": _figures(rows, "within_gap", signed),
        "Adjusted p": _figures(rows, "p_adjusted", format_p_value),
        "Differs": _ticks(rows["varies"]),
    }
    if rows["has_changed"].any():
        cells["Change"] = [
            f"{signed(r.gap_before)} to {signed(r.gap_after)} from {r.change_at}"
            if r.has_changed
            else ""
            for r in rows.itertuples()
        ]
    unit = "" if audit.settings.is_amount else ", in points"
    note = (
        f"A gap is the first group's {' or '.join(map(_words, rates))} minus the second's{unit}. "
        f"The p is of a test that it is the same for all values of {by}, and allows for all other "
        "tests. segments.csv has the gap for each value."
    )
    some = _some_of(len(rows), n_rows, "clearest", "variation.csv")
    title = f"Do the gaps by {attribute} differ by {by}?{some}"
    if not is_single(audit, attribute):
        title = f"The gaps by {attribute} that differ by {by}{some}"
    return Table(title, pd.DataFrame(cells), note)


def gap_table(audit: AuditResult) -> Table:
    """Every constraint's gap, and the groups that set it."""
    gaps, is_amount = audit.gaps, audit.settings.is_amount
    cells = {
        "Constraint": list(gaps.index),
        "Gap": _figures(gaps, "gap", audit.format_gap if is_amount else _SHARE),
        "Adjusted p": _figures(gaps, "p_adjusted", format_p_value),
    }
    for end in ("highest_group", "lowest_group"):
        cells[_words(end).capitalize()] = ["" if pd.isna(name) else str(name) for name in gaps[end]]
    meanings = [f"{name}: {GAP_MEANINGS[name]}." for name in gaps.index if not is_amount]
    note = (
        "A limit on the gap is checked against these. They leave out small groups, and thin ones "
        "whose gap could be chance."
    )
    return Table("Gaps for a limit", pd.DataFrame(cells), " ".join([note, *meanings]))


def _figures(rows: pd.DataFrame, name: str, write: Write, blank: Any = False) -> list[str]:
    """A column's values, each with its interval if it has one."""

    def cell(value: float, low: float, high: float) -> str:
        if pd.isna(value):
            return "undefined"
        if not low < high:
            return write(value)
        if high == float("inf"):
            return f"{write(value)} ({write(low)} or more)"
        if write is _PERCENT:
            return f"{write(value)} ({100 * low:z.1f}–{100 * high:z.1f})"
        return f"{write(value)} ({write(low)} to {write(high)})"

    values = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy(float)
    cells = pd.Series([cell(*row) for row in values], rows.index, object)
    return cells.mask(pd.Series(blank, rows.index), "").tolist()


def _compared(rows: pd.DataFrame, name: str, write: Write) -> list[str]:
    """`_figures` of a comparison with the reference group. Only a ratio is shown for that group."""
    is_ratio = name.endswith("ratio")
    return _figures(rows, name, write, rows["is_unknown"] | (rows["is_reference"] & (not is_ratio)))


def _rate(audit: AuditResult, rows: pd.DataFrame, name: str, *counts: str) -> list[str]:
    """A rate that is marked as small by its own denominator, the sum of `counts`."""
    small = rows[list(counts)].sum(axis="columns") < audit.settings.min_group_size
    figures = _figures(rows, name, _PERCENT)
    return [f"{text} *" if flag else text for text, flag in zip(figures, small, strict=True)]


def _differ(audit: AuditResult, first: str, second: str) -> bool:
    return not audit.groups[first].round(9).equals(audit.groups[second].round(9))


def _some_of(n_shown: int, n_all: int, which: str, file: str) -> str:
    return f" (the {n_shown:,} {which} of {n_all:,}; {file} has all)" if n_shown < n_all else ""


def _counts(values: pd.Series) -> list[str]:
    return [f"{n:,}" for n in values]


def _ticks(flags: pd.Series) -> list[str]:
    return ["yes" if flag else "" for flag in flags]


def _words(name: str) -> str:
    return name.replace("_", " ").replace("favorable", "favourable")
