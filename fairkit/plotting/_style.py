"""The look that all displays share. matplotlib loads only when something is drawn."""

from typing import TYPE_CHECKING, Any

from fairkit._core.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GREY = "#666666"


def color(position: int) -> str:
    """The colour of the series at `position`."""
    return COLORS[position % len(COLORS)]


def plain(text: Any) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    label = printable(str(text)).replace("$", r"\$")
    return f" {label}" if label.startswith("_") else label


def prepare_axes(ax: "Axes | None", width: float = 7.0, height: float = 4.2) -> "Axes":
    """Style `ax`, or new pyplot axes, which a notebook shows and ``plt.show()`` opens."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="#e6e6e6", linewidth=0.8)
    ax.set_axisbelow(True)
    return ax
