"""Figures as PNG files, and as SVG for pages."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text

from fairkit._core.text import printable
from fairkit.plotting.fonts import set_fonts

_MOST_VECTOR_POINTS = 2_000


class ReportFigure(Figure):
    """A figure that warns once, and not for each letter, if no installed font has its text."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Write the picture."""
        set_fonts(self)
        if letters := _missing_letters(self):
            warnings.warn(
                f"No font was found for {letters[:12]!r}, so the picture files show boxes in their "
                "place. Install Noto Sans for that script, and delete the font list in "
                "matplotlib.get_cachedir().",
                stacklevel=2,
            )
        with _without_glyph_warnings():
            super().savefig(fname, **options)


def as_svg(figure: Figure) -> str:
    """A figure whose text stays text, which the browser draws in its own fonts."""
    set_fonts(figure)
    for ax in figure.axes:
        for points in ax.collections:
            if len(points.get_offsets()) > _MOST_VECTOR_POINTS:  # type: ignore[arg-type]
                points.set_rasterized(True)
    image = io.StringIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "fairkit"}
    with matplotlib.rc_context(settings), _without_glyph_warnings():
        Figure.savefig(figure, image, format="svg", dpi=200, metadata={"Date": None})
    return printable(image.getvalue())  # XML allows no control characters


def _missing_letters(figure: Figure) -> str:
    missing = set()
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            families = (FontProperties(family=[family]) for family in text.get_fontfamily())
            fonts = [get_font(findfont(family)) for family in families]
            letters = filter(str.isprintable, text.get_text())
            missing |= {x for x in letters if not any(f.get_char_index(ord(x)) for f in fonts)}
    return "".join(sorted(missing))


@contextmanager
def _without_glyph_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield
