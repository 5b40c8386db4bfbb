"""Fonts for users' own words, in scripts that matplotlib's default font lacks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import FigureBase

_NOTO_SCRIPTS = (
    *("CJK SC", "CJK JP", "SC", "TC", "JP", "KR", "Arabic", "Hebrew", "Ethiopic", "Thai", "Khmer"),
    *("Myanmar", "Devanagari", "Bengali", "Gujarati", "Gurmukhi", "Kannada", "Malayalam"),
    *("Sinhala", "Tamil", "Telugu"),
)
# matplotlib takes each letter from the first family that has it.
FALLBACK_FAMILIES = (
    *(f"Noto Sans {script}" for script in _NOTO_SCRIPTS),
    *("WenQuanYi Zen Hei", "WenQuanYi Micro Hei", "Droid Sans Fallback", "FreeSerif"),  # Linux
    *("Arial Unicode MS", "PingFang SC", "Hiragino Sans", "Apple SD Gothic Neo"),  # macOS
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Ebrima"),
    "STIXGeneral",  # comes with matplotlib
)


def set_fonts(figure: "FigureBase") -> None:
    """Let a figure's text fall back on those of `FALLBACK_FAMILIES` that are installed."""
    from matplotlib.axes import Axes
    from matplotlib.font_manager import get_font_names
    from matplotlib.text import Text

    installed = set(get_font_names())
    fallbacks = [family for family in FALLBACK_FAMILIES if family in installed]
    for ax in figure.findobj(Axes):  # ticks get their text only when asked
        ax.get_xticklabels(), ax.get_yticklabels()
    for text in figure.findobj(Text):
        if not text.get_text().isascii():
            text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))
