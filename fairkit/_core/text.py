"""Figures and tables as plain text."""

import math
import re
import shutil
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# All but the line feed and the tab. Those from U+202A on would reverse the text that follows.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    r"""Text with its control characters spelled out, as in ``\x1b``, so that none can act."""
    text = text.replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def format_df(df: float) -> str:
    """Degrees of freedom: whole where they are, else to two decimals."""
    return f"{df:.2f}".removesuffix(".00")


def format_p_value(value: float) -> str:
    """A p-value or an effect size, which is never rounded to 0 or to 1."""
    if value < 0.001:
        return "< .001"
    return "> .999" if value > 0.999 else f"{value:.3f}".removeprefix("0")


def format_relation(value: float) -> str:
    """What follows "p" in a sentence: "= .025" or "< .001"."""
    text = format_p_value(value)
    return text if text[0] in "<>" else f"= {text}"


def format_level(level: Any) -> str:
    """A factor's level, or a combination of levels."""
    return ", ".join(map(str, level)) if isinstance(level, tuple) else str(level)


def decimals(scale: float) -> int:
    """How many decimals show amounts of this size to four figures."""
    return max(0, 3 - math.floor(math.log10(scale))) if scale > 0 else 3


def paragraph(text: str) -> str:
    """Running text, in lines that are easy to read."""
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.fill(printable(text), width, break_long_words=False, break_on_hyphens=False)


def text_table(cells: "pd.DataFrame", *, title: str | None = None, n_labels: int = 1) -> str:
    """Lay out formatted cells, without the index. The first `n_labels` columns align left."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Text objects keep a user's "[red]" from being read as markup.
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, name in enumerate(cells.columns):
        justify_left = position < n_labels
        table.add_column(
            Text(printable(str(name))), justify="left" if justify_left else "right", overflow="fold"
        )
    for row in cells.itertuples(index=False):
        table.add_row(*(Text(printable(str(cell))) for cell in row))

    console = Console(color_system=None)
    if not console.is_terminal:
        console.width = 1_000  # a log has no edge to wrap at
    with console.capture() as captured:
        console.print(table)
    lines = [printable(title)] if title else []
    return "\n".join(lines + [line.rstrip() for line in captured.get().splitlines()])


def join_words(words: Iterable[str], conjunction: str = "and") -> str:
    """A list as in a sentence."""
    *others, last = words
    return f"{', '.join(others)} {conjunction} {last}" if others else last
