"""An audit as text, as an HTML report and as files."""

from collections.abc import Iterable, Iterator
from typing import Any

from fairkit._core.groups import group_label
from fairkit._io.text import paragraph, text_table
from fairkit.auditing import AuditResult
from fairkit.plotting import AuditDisplay, GroupRatesDisplay
from fairkit.reports._audit_tables import (
    Table,
    comparison_table,
    gap_table,
    group_tables,
    segment_tables,
)
from fairkit.reports.page import Report, new_figure

_MOST_GROUPS_PRINTED, _MOST_GROUPS_LISTED, _MOST_GROUPS_DRAWN = 40, 200, 30
_CAPTIONS = {
    "thresholds": "Each group's impact ratio if a score of the threshold or more were the positive "
    "decision. Unless a reference group was named, it is the most favoured at each threshold.",
    "calibration": "The share of positive outcomes in each band of scores, with intervals. Where "
    "the lines part, one score means different things for different groups.",
    "segments": "Each group's gap to the reference group, with intervals.",
}


def files(audit: AuditResult) -> dict[str, Any]:
    """The report, the tables and the JSON."""
    combined, gaps = audit.combined, audit.gaps.copy()
    names = [f"{name} (group)" if name in combined else name for name in combined.index.names]
    for end in ("highest_group", "lowest_group"):
        gaps[end] = gaps[end].map(group_label, na_action="ignore")
    more = ("comparisons", "thresholds", "calibration", "segments", "variation")
    return {
        "report.html": _page(audit).html(),
        "attributes.csv": audit.groups,
        "groups.csv": combined.rename_axis(index=names).reset_index(),
        "gaps.csv": gaps.reset_index(),
        **{f"{name}.csv": getattr(audit, name) for name in more},
        "audit.json": f"{audit.to_json()}\n",
    }


def text(audit: AuditResult) -> str:
    """How the table was read, the main tables, and last the findings, which stay on screen."""
    tables = []
    for attribute in audit.groups["attribute"].unique():
        tables += group_tables(audit, attribute, _MOST_GROUPS_PRINTED, brief=True)
        if audit.segments is not None and attribute in audit.settings.sensitive:
            tables += segment_tables(audit, attribute, _MOST_GROUPS_PRINTED // 5)
    parts = [_subtitle(audit), paragraph(" ".join(audit.setup))]
    for table in _explained_once([*tables, gap_table(audit)], set()):
        parts.append(text_table(table.cells, title=table.title, n_labels=table.n_labels))
        parts += [paragraph(table.note)] if table.note else []
    first, *more = audit.findings
    return "\n\n".join([*parts, first, "\n".join(f"- {finding}" for finding in more)]).rstrip()


def _subtitle(audit: AuditResult) -> str:
    source = f"{audit.source.name}: " if audit.source else ""
    columns = " and ".join(map(str, audit.settings.sensitive))
    return f"{source}{audit.overall['count']:,} rows, by {columns}."


def _explained_once(tables: Iterable[Table], said: set[str]) -> Iterator[Table]:
    for table in tables:
        yield table._replace(note="") if table.note in said else table
        said.add(table.note)


def _page(audit: AuditResult) -> Report:
    report, said = Report("Audit of decisions", _subtitle(audit)), set[str]()

    def add(tables: Iterable[Table], *, titled: bool = True) -> None:
        for table in _explained_once(tables, said):
            if titled:
                report.paragraph(table.title)
            report.table(table.cells, caption=table.note, n_labels=table.n_labels)

    first, *more = audit.findings
    report.verdict(f"{audit.check_in_words} {first}".strip())
    report.bullets(more)
    report.paragraph(" ".join(audit.setup))
    for warning in audit.warnings:
        report.warning(warning)

    attributes = audit.groups["attribute"].unique()
    for position, attribute in enumerate(attributes):
        report.heading(f"By {attribute}")
        main, *others = group_tables(audit, attribute, _MOST_GROUPS_LISTED)
        add([main])
        # The combinations are too many to tell apart in a plot.
        if is_single := position < len(audit.settings.sensitive):
            _draw_rates(report, audit, attribute)
        add(others)
        for kind, caption in _CAPTIONS.items():
            if is_single and getattr(audit, kind) is not None:
                figure = new_figure(8, 3.8)
                AuditDisplay(audit, kind=kind, attribute=attribute).plot(figure.subplots())
                report.figure(figure, caption=caption)
        if audit.segments is not None:
            add(segment_tables(audit, attribute, _MOST_GROUPS_LISTED // 10))

    for table in [*[comparison_table(audit)] * bool(len(audit.comparisons)), gap_table(audit)]:
        report.heading(table.title)
        add([table], titled=False)
    report.paragraph(
        "Rates have Wilson's intervals, and gaps Newcombe's. All intervals and tests treat rows as "
        "independent, so with several rows for one person they are too narrow."
    )
    return report


def _draw_rates(report: Report, audit: AuditResult, attribute: Any) -> None:
    rows = audit.groups[audit.groups["attribute"] == attribute].set_index("group")
    rates = [
        r for r in ("selection_rate", "false_positive_rate", "false_negative_rate") if r in rows
    ]
    figure = new_figure(4.5 + 1.5 * len(rates), 0.9 + 0.36 * min(len(rows), _MOST_GROUPS_DRAWN))
    display = GroupRatesDisplay(rows, rates=rates, max_groups=_MOST_GROUPS_DRAWN)
    display.plot(figure.subplots(ncols=len(rates)))
    report.figure(figure, caption=f"The rates by {attribute}, with intervals.")
