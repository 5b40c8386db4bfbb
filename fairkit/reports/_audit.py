"""An audit as text, as an HTML report and as files."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from fairkit._core.text import paragraph, text_table
from fairkit.auditing import AuditResult
from fairkit.plotting import AuditDisplay, GroupRatesDisplay
from fairkit.reports._audit_tables import (
    Table,
    comparison_table,
    gap_table,
    group_tables,
    is_single,
    variation_table,
)
from fairkit.reports.page import Report, new_figure

# The CSV files have the rest.
_MOST_GROUPS, _MOST_PAIRS = 30, 8
_TABLES = (
    "groups",
    "comparisons",
    "four_fifths",
    "thresholds",
    "calibration",
    "segments",
    "variation",
)
_CAPTIONS = {
    "thresholds": "Each group's impact ratio if a score of the threshold or more were the positive "
    "decision. Unless a reference group was named, it is chosen anew at each threshold.",
    "calibration": "The share of positive outcomes in each band of scores, with intervals. Where "
    "the lines part, one score means different things for different groups.",
    "segments": "The gaps of the largest groups, and of those in the findings, with intervals.",
}


def files(audit: AuditResult) -> dict[str, Any]:
    """The report, the tables and the JSON."""
    return {
        "report.html": _page(audit).html(),
        **{f"{name}.csv": getattr(audit, name) for name in _TABLES},
        "gaps.csv": audit.gaps.reset_index(),
        "audit.json": f"{audit.to_json()}\n",
    }


def text(audit: AuditResult) -> str:
    """How the table was read, the main tables, and last the findings, which stay on screen."""
    tables: list[Table | None] = []
    for attribute in audit.groups["attribute"].unique():
        tables += group_tables(audit, attribute, _MOST_GROUPS, brief=True)
        tables.append(variation_table(audit, attribute, _MOST_PAIRS))
    parts = [_subtitle(audit), paragraph(" ".join(audit.setup))]
    for table in _explained_once([*tables, gap_table(audit)], set()):
        parts.append(text_table(table.cells, title=table.title, n_labels=table.n_labels))
        if table.note:
            parts.append(paragraph(table.note))
    first, *more = audit.findings
    return "\n\n".join([*parts, first, "\n".join(f"- {finding}" for finding in more)]).rstrip()


def _subtitle(audit: AuditResult) -> str:
    source = f"{audit.source.name}: " if audit.source else ""
    unit = "rows" if audit.settings.count is None else "people"
    columns = " and ".join(map(str, audit.settings.sensitive)) or "probabilities of their groups"
    return f"{source}{audit.overall['count']:,} {unit}, by {columns}."


def _explained_once(tables: Iterable[Table | None], explained: set[str]) -> Iterator[Table]:
    for table in filter(None, tables):
        yield table._replace(note="") if table.note in explained else table
        explained.add(table.note)


def _page(audit: AuditResult) -> Report:
    report, explained = Report("Audit of decisions", _subtitle(audit)), set[str]()

    def add(*tables: Table | None) -> None:
        for title, cells, note, n_labels in _explained_once(tables, explained):
            report.table(cells, title=title, caption=note, n_labels=n_labels)

    first, *more = audit.findings
    report.verdict(f"{audit.check_in_words} {first}".strip())
    report.bullets(more)
    report.paragraph(" ".join(audit.setup))
    for warning in audit.warnings:
        report.warning(warning)

    for attribute in audit.groups["attribute"].unique():
        report.heading(f"By {attribute}")
        main, *others = group_tables(audit, attribute, _MOST_GROUPS)
        add(main)
        if is_single(audit, attribute):
            _draw_rates(report, audit, attribute)
        add(*others)
        for kind, caption in _CAPTIONS.items():
            if is_single(audit, attribute) and getattr(audit, kind) is not None:
                figure, most = new_figure(7.5, 2.7), 4 if kind == "segments" else 6
                display = AuditDisplay(audit, kind=kind, attribute=attribute, max_groups=most)
                display.plot(figure.subplots())
                report.figure(figure, caption=caption)
        add(variation_table(audit, attribute, _MOST_PAIRS))

    report.heading("Between any two groups")
    add(comparison_table(audit) if len(audit.comparisons) else None, gap_table(audit))
    report.paragraph(_methods(audit))
    return report


def _draw_rates(report: Report, audit: AuditResult, attribute: Hashable) -> None:
    rows = audit.groups[audit.groups["attribute"] == attribute].set_index("group")
    names = ("mean", "selection_rate", "false_positive_rate", "false_negative_rate")
    rates = [name for name in names if name in rows]
    line = 0.33 if any(len(str(name)) > 30 for name in rows.index) else 0.22  # long names wrap
    figure = new_figure(4.5 + 1.2 * len(rates), 0.7 + line * min(len(rows), _MOST_GROUPS))
    display = GroupRatesDisplay(rows, rates=rates, max_groups=_MOST_GROUPS)
    display.plot(figure.subplots(ncols=len(rates)))
    subject = "means" if "mean" in rows else "rates"
    report.figure(figure, caption=f"The {subject} by {attribute}, with intervals.")


def _methods(audit: AuditResult) -> str:
    settings = audit.settings
    if settings.group_probabilities:
        methods = (
            "Estimates are from least squares, with robust intervals, and Fieller's for ratios."
        )
    elif settings.is_amount:
        methods = "Gaps have Welch's intervals."
    else:
        methods = "Rates have Wilson's intervals, and gaps Newcombe's and Fisher's exact test."
    if not settings.is_amount:
        methods += (
            " An impact ratio's interval that lies under 80% is extended to 100% if its gap could "
            "be chance among all the comparisons."
        )
    return (
        f"{methods} All intervals and tests treat rows as independent, so with several rows for "
        "one person they are too narrow."
    )
