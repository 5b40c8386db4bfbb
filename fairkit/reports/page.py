"""The shell of every HTML report: one self-contained file in which all text is escaped."""

import base64
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd
from rich.cells import cell_len

import fairkit
from fairkit._core.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In pixels, for a table's cells: a letter of a wide font, and the space round a cell.
_LETTER, _PADDING = 9, 14


def new_figure(width: float = 7.0, height: float = 4.2) -> "Figure":
    """A figure for a file or a report. It needs no screen and leaves pyplot alone."""
    from fairkit.reports._figure import ReportFigure

    return ReportFigure(figsize=(width, height), layout="constrained")


class Report:
    """A page that is built block by block, from the top."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self.title = title
        self.subtitle = subtitle
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._blocks.append({"kind": "heading", "text": text})

    def paragraph(self, text: str) -> None:
        """Add running text."""
        self._blocks.append({"kind": "paragraph", "text": text})

    def verdict(self, text: str) -> None:
        """Add the finding that a hurried reader should leave with."""
        self._blocks.append({"kind": "verdict", "text": text})

    def warning(self, text: str) -> None:
        """Add a caveat that stands out."""
        self._blocks.append({"kind": "warning", "text": text})

    def bullets(self, lines: Iterable[str]) -> None:
        """Add a list."""
        self._blocks.append({"kind": "bullets", "lines": list(lines)})

    def table(
        self, cells: pd.DataFrame, *, title: str = "", caption: str = "", n_labels: int = 1
    ) -> None:
        """Add formatted cells, without the index. The first `n_labels` columns align left.

        On a screen that is too narrow for it, each row becomes a card headed by those columns.
        """
        header = [str(name) for name in cells.columns]
        rows = [[str(cell) for cell in row] for row in cells.itertuples(index=False)]
        table = {
            "header": header,
            "rows": rows,
            "title": title,
            "caption": caption,
            "n_labels": n_labels,
        }
        longest = max((cell_len(cell) for row in rows for cell in row[n_labels:]), default=0)
        longest = max([longest, *(cell_len(name) // 2 + 1 for name in header[n_labels:])])
        sizes = {"width": _least_width(header, rows), "cell": min(max(8 * longest, 76), 152)}
        self._blocks.append({"kind": "table", **sizes, **table})

    def figure(self, figure: "Figure", *, caption: str) -> None:
        """Embed a figure, which scrolls on a phone. The caption is also for screen readers."""
        from fairkit.reports._figure import as_svg

        image = base64.b64encode(as_svg(figure).encode()).decode("ascii")
        width = figure.get_figwidth()
        self._blocks.append({"kind": "figure", "inches": width, "caption": caption, "svg": image})

    def html(self) -> str:
        """The whole page."""
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("fairkit", "reports"),
            autoescape=True,
            trim_blocks=True,
            finalize=lambda value: printable(str(value)),
        )
        return templates.get_template("page.html").render(
            title=self.title,
            subtitle=self.subtitle,
            blocks=self._blocks,
            version=fairkit.__version__,
        )


def _least_width(header: list[str], rows: list[list[str]]) -> int:
    """About how many pixels a table needs, if its cells may break between words."""
    total = 0
    for name, *cells in zip(header, *rows, strict=True):
        word = max(map(cell_len, " ".join([name, *cells]).split()), default=0)
        # Three lines in a cell are as many as still read as a row.
        third = max(map(cell_len, cells), default=0) / 3
        total += round(_LETTER * max(word, min(third, 24))) + _PADDING
    return total
