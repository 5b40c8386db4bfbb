"""A study's report: a protocol's outline as a page, a folder of files, and text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import pandas as pd

import fairkit
from fairkit._core.text import text_table
from fairkit.reports.page import Report
from fairkit.studies._analysis.sample import describe_exclusions
from fairkit.studies._analysis.wording import SIMULATED

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Table(NamedTuple):
    """Formatted cells, of which the first `n_labels` columns name the row."""

    cells: pd.DataFrame
    title: str = ""
    caption: str = ""
    n_labels: int = 1


class Plot(NamedTuple):
    """A figure on the page, which is also saved as `name`.png."""

    name: str
    draw: Callable[[], "Figure"]
    caption: str


#: Text is a paragraph, and a list is bulleted.
Block: TypeAlias = str | list[str] | Table | Plot


@dataclass(frozen=True, kw_only=True)
class Outline:
    """What a protocol has to say about one study."""

    title: str
    #: The first sentences, and further findings.
    headline: str
    findings: list[str]
    #: The tables that the terminal shows, and the page's blocks under each heading.
    overview: Sequence[Table]
    sections: Mapping[str, Sequence[Block]]
    methods: Sequence[str]
    #: The tables to save, by name, and the names of all plots that such a report can have.
    tables: Mapping[str, pd.DataFrame | None]
    plot_names: Sequence[str]
    #: The table of `count_exclusions`, labelled for a reader.
    counts: pd.DataFrame
    notes: Sequence[str]
    simulated: bool
    n_withdrawn: int

    def files(self) -> dict[str, Any]:
        """Each file's content, which is None for what this study lacks."""
        blocks = (block for section in self.sections.values() for block in section)
        figures = {block.name: block.draw() for block in blocks if isinstance(block, Plot)}
        files: dict[str, Any] = {"report.html": self._page(figures)}
        for name, table in self.tables.items():
            if table is not None:
                table = table.reset_index(drop=table.index.names == [None])
                table = table.assign(simulated=True) if self.simulated else table
            files[f"{name}.csv"] = table
        return files | {f"{name}.png": figures.get(name) for name in self.plot_names}

    def text(self) -> str:
        """The exclusions, the main tables, findings and notes, and last the headline."""
        tables = [Table(self._count_cells(), "Exclusions"), *self.overview]
        parts = [
            SIMULATED if self.simulated else "",
            *(text_table(t.cells, title=t.title, n_labels=t.n_labels) for t in tables),
            "\n".join(self.findings),
            "\n".join(f"Note: {note}" for note in self.notes),
            self.headline,
        ]
        return "\n\n".join(filter(None, parts))

    def _page(self, figures: Mapping[str, "Figure"]) -> str:
        n_entries, *_, n_retained = self.counts.iloc[:, -1]
        report = Report(
            f"{self.title} (simulated)" if self.simulated else self.title,
            f"{n_retained:,} participants retained from {n_entries:,} entries",
        )
        report.verdict(self.headline)
        if self.simulated:
            report.warning(SIMULATED)
        caption = "Each entry is counted under the first reason that applies."
        methods = [
            self._describe_sample(),
            *self.methods,
            f"We used fairkit {fairkit.__version__}.",
        ]
        sections: dict[str, Sequence[Block]] = {
            "Findings": [self.findings],
            "Before you quote this": [list(self.notes)],
            **self.sections,
            "Exclusions": [Table(self._count_cells(), caption=caption)],
            "Methods": [" ".join(methods)],
        }
        for heading, blocks in sections.items():
            if any(blocks):
                report.heading(heading)
                for block in blocks:
                    _add(report, block, figures)
        return report.html()

    def _count_cells(self) -> pd.DataFrame:
        counts = self.counts[self.counts.iloc[:, -1] > 0]
        cells = counts.map("{:,}".format)
        if self.n_withdrawn:
            cells.loc["withdrew, and are in no row above"] = ""
            cells.iloc[-1, -1] = f"{self.n_withdrawn:,}"
        return cells.reset_index(names="")

    def _describe_sample(self) -> str:
        n_entries, *_, n_retained = self.counts.iloc[:, -1]
        excluded = "none"
        if n_entries > n_retained:
            excluded = f"{n_entries - n_retained:,} ({describe_exclusions(self.counts)})"
        text = (
            f"Of {n_entries:,} {'simulated entries' if self.simulated else 'entries'}, we excluded "
            f"{excluded} and analysed {n_retained:,} participants."
        )
        if self.n_withdrawn:
            text += f" Another {self.n_withdrawn:,} withdrew, and their data were deleted."
        return text


def _add(report: Report, block: Block, figures: Mapping[str, "Figure"]) -> None:
    match block:
        case Table(cells, title, caption, n_labels):
            if not cells.empty:
                report.table(cells, title=title, caption=caption, n_labels=n_labels)
        case Plot(name, _, caption):
            report.figure(figures[name], caption=caption)
        case str():
            report.paragraph(block)
        case _:
            report.bullets(block)
