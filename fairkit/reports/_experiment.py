"""The layout that the reports of an ANOVA and of a mixed model share."""

import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from fairkit._core.checks import show
from fairkit._core.text import format_level, paragraph, printable, text_table
from fairkit.plotting import InteractionDisplay
from fairkit.reports._account import Account
from fairkit.reports._text_tables import as_text, table_files
from fairkit.reports.page import Report, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ADJUSTED = {
    "tukey": "Tukey adjustment",
    "holm": "Holm adjustment",
    "bonferroni": "Bonferroni adjustment",
    "sidak": "Šidák adjustment",
    "none": "no adjustment",
}
ABOUT_TESTS = (
    "A term such as a:b asks whether the effect of a depends on b. p is the chance of an effect "
    "this large if there were none; below .05 counts as clear."
)
_ROWS_PRINTED, _ROWS_ON_PAGE, _MOST_SIZES = 20, 100, 20


class Table(NamedTuple):
    """A result's table. Those with one `stem` go into one file.

    A CSV file has all of `rows`. A reader sees the part that `display` makes of them.
    """

    stem: str
    title: str
    rows: pd.DataFrame
    caption: str = ""
    estimate: str = "Estimate"
    term: str | None = None
    display: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame

    @property
    def is_worded(self) -> bool:
        """Whether it is printed, and has a sentence for each row."""
        return self.stem in ("anova", "tests", "contrasts")


@dataclass(frozen=True)
class Findings:
    """Everything that a report says. The first table holds the tests."""

    title: str
    account: Account
    preface: str  # what must be read before the answer
    setup: list[str]
    warnings: list[str]
    tables: list[Table]
    stems: tuple[str, ...]  # of every file of tables that such a report can have
    sentences: Callable[[pd.DataFrame], pd.Series]
    methods: str
    draw: Callable[["Figure"], InteractionDisplay] | None
    plot_caption: str

    def files(self, table_format: str) -> dict[str, Any]:
        """The folder's files."""
        files: dict[str, Any] = {}
        for stem in self.stems:
            tables = [table for table in self.tables if table.stem == stem]
            rows = _joined(tables, as_shown=table_format != "csv")
            caption = "; ".join(table.title for table in tables)
            estimate = tables[0].estimate if tables else ""
            files |= table_files(stem, rows, caption, table_format, estimate)
        parts = [
            "\n".join([table.title, *self._sentences(table, table.rows), ""])
            for table in self.tables
            if table.is_worded
        ]
        figure = self._figure()
        return {
            "report.html": self._page(figure).html(),
            **files,
            "sentences.txt": printable("\n".join([*parts, f"Methods\n{self.methods}\n"])),
            "interaction.png": figure,
        }

    def text(self) -> str:
        """The tables and their sentences and last, where a terminal leaves the eye, the answer."""
        lines = [*self.setup, ""]
        for table in (table for table in self.tables if table.is_worded):
            rows, more = _shortened(table, _ROWS_PRINTED)
            cells, n_labels = as_text(table.display(rows), table.estimate)
            lines += [text_table(cells, title=table.title, n_labels=n_labels), *more, ""]
            lines += [*(f"{label}: {text}" for label, text in self.sentences(rows).items()), ""]
        return "\n".join([*lines, paragraph(self.methods), "", paragraph(self._answer())])

    def _answer(self) -> str:
        return f"{self.preface} {self.account.answer()}".strip()

    def _sentences(self, table: Table, rows: pd.DataFrame) -> list[str]:
        """For a paper. A term's test is followed by the size of its effect, if it showed one."""
        lines = [f"{label}: {text}" for label, text in self.sentences(rows).items()]
        if table.term is None:
            for position, term in enumerate(rows["term"][:_MOST_SIZES]):
                if size := self.account.size_if_shown(term):
                    lines[position] += f". {size}"
        return lines

    def _figure(self) -> "Figure | None":
        if self.draw is None:
            return None
        figure = new_figure()
        try:
            self.draw(figure)
        except ValueError as error:  # too many panels are no reason to lose the tables
            warnings.warn(f"No plot was drawn. {error}", stacklevel=5)
            return None
        return figure

    def _page(self, figure: "Figure | None") -> Report:
        report = Report(self.title, self.setup[0])
        report.verdict(self._answer())
        for warning in self.warnings:
            report.warning(warning)
        if figure is not None:
            report.figure(figure, caption=self.plot_caption)
        sentences = []
        for table in (table for table in self.tables if len(table.rows)):
            rows, more = _shortened(table, _ROWS_ON_PAGE)
            cells, n_labels = as_text(table.display(rows), table.estimate)
            report.heading(table.title)
            report.table(cells, n_labels=n_labels, caption=" ".join([table.caption, *more]))
            if table.is_worded:
                sentences += self._sentences(table, rows)
        report.heading("For your paper")
        report.paragraph(self.methods)
        report.bullets(sentences)
        report.heading("The data")
        report.bullets(self.setup)
        return report


def describe_rows(n_rows: int, n_left_out: int, n_blank: dict[Hashable, int]) -> list[str]:
    """A line on the rows that were left out, if any."""
    where = ", ".join(f"{n:,} in {show(name)}" for name, n in n_blank.items())
    text = f"Left out {n_left_out:,} of {n_left_out + n_rows:,} rows with a blank: {where}."
    return [text] if n_left_out else []


def _shortened(table: Table, most: int) -> tuple[pd.DataFrame, list[str]]:
    """The rows to show, and a note on the others. Every term's test is shown."""
    rows = table.rows
    if len(rows) <= most or (table.is_worded and table.term is None):
        return rows, []
    if "level_1" in rows:
        shown, which = rows.sort_values("p", kind="stable").head(most), "those with the smallest p"
    else:
        shown, which = rows.head(most), "the first"
    return shown, [f"Of {len(rows):,} rows, {most} are shown: {which}. The file has all."]


def _joined(tables: list[Table], *, as_shown: bool) -> pd.DataFrame | None:
    parts = [table.display(table.rows) if as_shown else table.rows for table in tables]
    if not tables or tables[0].term is None:
        return parts[0] if tables else None
    named = (part.assign(term=table.term) for table, part in zip(tables, parts, strict=True))
    rows = pd.concat(named, ignore_index=True)
    for name in {"level_1", "level_2"} & set(rows):
        rows[name] = rows[name].map(format_level)
    return rows[["term", *rows.columns.drop("term")]]
