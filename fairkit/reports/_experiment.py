"""What the reports of an ANOVA and of a mixed model share: one layout, and the answer's words."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from fairkit._core.checks import show
from fairkit._io.text import format_level, format_relation, join_words, paragraph, text_table
from fairkit.reports._paper_tables import as_text, table_files
from fairkit.reports.page import Report, new_figure

ADJUSTED = {
    "tukey": "Tukey adjustment",
    "holm": "Holm adjustment",
    "bonferroni": "Bonferroni adjustment",
    "sidak": "Šidák adjustment",
    "none": "no adjustment",
}
P_VALUE = "p is the chance of an effect this large if there were none; below .05 counts as clear."
_LEVEL = 0.05
_ROWS_PRINTED, _ROWS_ON_PAGE, _TERMS_NAMED = 20, 100, 4


class Table(NamedTuple):
    """A result's table. Those with one `stem` go into one file."""

    stem: str
    title: str
    rows: pd.DataFrame
    caption: str = ""
    estimate: str = "Estimate"
    is_printed: bool = False
    term: str | None = None


@dataclass(frozen=True)
class Findings:
    """Everything that a report says. The first table holds the tests."""

    title: str
    answer: str
    setup: list[str]
    warnings: list[str]
    tables: list[Table]
    stems: tuple[str, ...]  # of every file of tables that such a report can have
    sentences: Callable[[pd.DataFrame], pd.Series]
    methods: str
    draw: Callable[[Any], Any] | None
    plot_caption: str

    def files(self, table_format: str) -> dict[str, Any]:
        """The folder's files."""
        files: dict[str, Any] = {}
        for stem in self.stems:
            own = [table for table in self.tables if table.stem == stem]
            first = own[0] if own else Table(stem, "", pd.DataFrame())
            caption = first.title if len(own) < 2 else "; ".join(table.title for table in own)
            files |= table_files(stem, _joined(own), caption, table_format, first.estimate)
        worded = (table for table in self.tables if table.is_printed)
        parts = [f"{table.title}\n{self._sentences(table.rows)}" for table in worded]
        figure = self._figure()
        return {
            "report.html": self._page(figure).html(),
            **files,
            "sentences.txt": "\n".join([*parts, f"Methods\n{self.methods}\n"]),
            "interaction.png": figure,
        }

    def text(self) -> str:
        """The tables and their sentences and last, where a terminal leaves the eye, the answer."""
        lines = [*self.setup, ""]
        for table in (table for table in self.tables if table.is_printed):
            rows, more = _shortened(table, _ROWS_PRINTED)
            cells, n_labels = as_text(rows, table.estimate)
            lines += [text_table(cells, title=table.title, n_labels=n_labels), *more, ""]
            lines.append(self._sentences(rows))
        return "\n".join([*lines, paragraph(self.answer)])

    def _sentences(self, rows: pd.DataFrame) -> str:
        return "".join(f"{label}: {text}\n" for label, text in self.sentences(rows).items())

    def _figure(self) -> Any:
        try:
            return self.draw and self.draw(new_figure()).figure_
        except ValueError as error:  # too many panels are no reason to lose the tables
            warnings.warn(f"No plot was drawn. {error}", stacklevel=5)
            return None

    def _page(self, figure: Any) -> Report:
        report = Report(self.title, self.setup[0])
        report.verdict(self.answer)
        for warning in self.warnings:
            report.warning(warning)
        if figure is not None:
            report.figure(figure, caption=self.plot_caption)
        for table in (table for table in self.tables if len(table.rows)):
            rows, more = _shortened(table, _ROWS_ON_PAGE)
            cells, n_labels = as_text(rows, table.estimate)
            report.heading(table.title)
            report.table(cells, n_labels=n_labels, caption=" ".join([table.caption, *more]))
        report.heading("For your paper")
        report.paragraph(self.methods)
        report.bullets(self._sentences(self.tables[0].rows).splitlines())
        report.heading("The data")
        report.bullets(self.setup)
        return report


def answer(response: Any, p_values: pd.DataFrame, is_doubtful: bool) -> str:
    """Which terms matter. `p_values` has a row per term, and a column per test that must agree."""
    if p_values.empty:
        return f"The model of {response} has no term to test."
    p, highest, lowest = p_values.iloc[:, 0], p_values.max(axis=1), p_values.min(axis=1)
    clear = p[highest < _LEVEL].dropna().sort_values()
    split = p.index[p.notna() & (lowest < _LEVEL) & (highest >= _LEVEL)]
    # A factor that is part of a clear interaction has an effect, if not on average.
    parts = [set(str(term).split(":")) for term in clear.index]
    unclear = [
        term
        for term in p.index[p.notna() & (lowest >= _LEVEL)]
        if not any(set(str(term).split(":")) < whole for whole in parts)
    ]
    sentences = ["The warnings cast doubt on this result, so read them first."] * is_doubtful
    if len(clear):
        found = [f"{_words(term)} (p {format_relation(own)})" for term, own in clear.items()]
        sentences.append(f"The data show an effect on {response} of {_joined_words(found, 'and')}.")
    if len(split):
        named = _joined_words(list(map(_words, split)), "and")
        sentences.append(f"The tests disagree about {named}, so claim nothing there.")
    if len(unclear):
        named = _joined_words(list(map(_words, unclear)), "or")
        on = "" if len(clear) else f" on {response}"
        sentences.append(
            f"No effect{on} was shown for {named}, which does not prove there is none."
        )
    if p.isna().any():
        named = _joined_words(list(map(_words, p.index[p.isna()])), "or")
        sentences.append(f"No test was possible for {named}.")
    return " ".join(sentences)


def describe_rows(n_rows: int, n_left_out: int, n_blank: dict[Any, int]) -> list[str]:
    """A line on the rows that were left out, if any."""
    where = ", ".join(f"{n:,} in {show(name)}" for name, n in n_blank.items())
    text = f"Left out {n_left_out:,} of {n_left_out + n_rows:,} rows with a blank: {where}."
    return [text] if n_left_out else []


def _words(term: Any) -> str:
    return str(term).replace(":", " × ")


def _joined_words(words: list[str], last: str) -> str:
    if len(words) > _TERMS_NAMED + 1:
        words = [*words[:_TERMS_NAMED], f"{len(words) - _TERMS_NAMED} other terms"]
    return join_words(words, last)


def _shortened(table: Table, most: int) -> tuple[pd.DataFrame, list[str]]:
    """The rows to show, and a note on the others. Every term's test is shown."""
    rows = table.rows
    if len(rows) <= most or (table.is_printed and table.term is None):
        return rows, []
    shown = rows.nsmallest(most, "p") if "level_1" in rows else rows.head(most)
    which = "with the smallest p" if "level_1" in rows else "first"
    return shown, [f"Of {len(rows):,} rows, {most} are shown: those {which}. The file has all."]


def _joined(tables: list[Table]) -> pd.DataFrame | None:
    if not tables or tables[0].term is None:
        return tables[0].rows if tables else None
    rows = pd.concat([table.rows.assign(term=table.term) for table in tables], ignore_index=True)
    for name in {"level_1", "level_2"} & set(rows):
        rows[name] = rows[name].map(format_level)
    return rows[["term", *rows.columns.drop("term")]]
