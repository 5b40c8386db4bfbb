"""A figure laid out again for a phone: shrunk to fit, its labels would be too small to read."""

import copy
import textwrap
from itertools import pairwise
from typing import Any

from rich.cells import cell_len

NARROW_WIDTH = 4.0  # inches; at 360 px, 10-point text is 12 px high
_LINE = 0.23  # inches, for a line of a legend
_TALLEST_CHART = 3.2


def narrowed(figure: Any) -> Any:
    """A copy with the panels in one column, long text wrapped and each legend under its panel."""
    figure = copy.deepcopy(figure)
    cells: dict[Any, list[Any]] = {}
    for ax in figure.axes:  # twin axes share a cell
        if ax.get_visible() and ax.get_subplotspec():
            cells.setdefault(ax.get_subplotspec(), []).append(ax)

    rows: list[tuple[float, Any]] = []  # a height, with a list of axes or a legend
    for cell, twins in cells.items():
        ax, (n_rows, *_) = twins[0], cell.get_geometry()
        first = next(axes[0] for c, axes in cells.items() if c.rowspan == cell.rowspan)
        _label_like(ax, first)
        height = figure.get_figheight() * len(cell.rowspan) / n_rows
        rows.append(
            (max(height, 1.6) if _has_named_rows(ax) else min(height, _TALLEST_CHART), twins)
        )
        rows += [_take(twin.get_legend(), figure) for twin in twins if twin.get_legend()]
    rows += [_take(legend, figure) for legend in list(figure.legends)]

    heights = [height for height, _ in rows]
    grid = figure.add_gridspec(len(rows), 1, height_ratios=heights)
    for position, (_, content) in enumerate(rows):
        if isinstance(content, list):
            for ax in content:
                ax.set_subplotspec(grid[position])
                _wrap_panel(ax)
        else:
            _place(content, figure.add_subplot(grid[position]))
    for text in figure.texts:
        text.set_text(_wrap(text.get_text(), 40))
    figure.set_size_inches(NARROW_WIDTH, sum(heights) + 0.4 * len(figure.texts))
    figure.set_layout_engine("constrained", h_pad=0.07)
    figure.draw_without_rendering()
    for twins in cells.values():
        _uncrowd(twins[0])
    return figure


def _has_named_rows(ax: Any) -> bool:
    from matplotlib.category import StrCategoryLocator
    from matplotlib.ticker import FixedLocator, ScalarFormatter

    axis = ax.yaxis
    fixed = isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator)
    return fixed and not isinstance(axis.get_major_formatter(), ScalarFormatter)


def _label_like(ax: Any, first: Any) -> None:
    """Repeat the labels that a panel borrowed from the first in its row, or from one below it."""
    if ax is not first and ax.get_ylim() == first.get_ylim():
        if not len(ax.get_yticks()):
            ax.set_yticks(first.get_yticks(), [t.get_text() for t in first.get_yticklabels()])
            ax.grid(False, axis="y")
        ax.tick_params(labelleft=True)
        ax.set_ylabel(ax.get_ylabel() or first.get_ylabel())
    ax.tick_params(labelbottom=True)


def _wrap_panel(ax: Any) -> None:
    named = _has_named_rows(ax)
    if named:
        names = [_wrap(label.get_text(), 20, most_lines=2) for label in ax.get_yticklabels()]
        ax.set_yticks(ax.get_yticks(), names, fontsize=9)
    width = 26 if named else 36
    for place in ("left", "center", "right"):
        if title := ax.get_title(place):
            ax.set_title(_wrap(title, width), loc=place, fontsize=11)
    ax.set_xlabel(_wrap(ax.get_xlabel(), width + 2))
    ax.set_ylabel(_wrap(ax.get_ylabel(), 30))


def _take(legend: Any, figure: Any) -> tuple[float, dict[str, Any]]:
    """Remove a legend, and give the height and arguments with which to make it again."""
    # A legend's own handles lose the parts of a composite, such as an error bar's dot.
    drawn = {
        label: handle
        for ax in ([legend.axes] if legend.axes else figure.axes)
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    labels = [text.get_text() for text in legend.get_texts()]
    handles = [drawn.get(*pair) for pair in zip(labels, legend.legend_handles, strict=True)]
    title = legend.get_title().get_text()
    if legend.axes:
        legend.remove()
    else:  # a copied legend would try to leave the original figure
        figure.legends.remove(legend)
    labels = [_wrap(label, 44) for label in labels]
    n_columns = 2 if max(map(cell_len, labels), default=0) <= 20 else 1
    n_lines = -(-sum(label.count("\n") + 1 for label in labels) // n_columns) + bool(title)
    settings = {"handles": handles, "labels": labels, "title": title, "ncols": n_columns}
    return _LINE * (n_lines + 0.5), settings


def _place(settings: dict[str, Any], strip: Any) -> None:
    from matplotlib.transforms import blended_transform_factory

    strip.set_axis_off()
    across = blended_transform_factory(strip.figure.transFigure, strip.transAxes)
    place = {"loc": "center", "bbox_to_anchor": (0.5, 0.5), "bbox_transform": across}
    strip.legend(**settings, **place, frameon=False, fontsize=9).set_in_layout(False)


def _uncrowd(ax: Any) -> None:
    """Thin out numbers that run together along the bottom; shrink or turn names that do."""
    from matplotlib.ticker import MaxNLocator

    if not _is_crowded(ax):
        return
    if isinstance(ax.xaxis.get_major_locator(), MaxNLocator):
        ax.locator_params(axis="x", nbins=3)
        return
    ax.tick_params(axis="x", labelsize=8.5)
    if _is_crowded(ax):
        names = [_wrap(label.get_text(), 20, most_lines=3) for label in ax.get_xticklabels()]
        ax.set_xticks(ax.get_xticks(), names, rotation=90)
        ax.figure.set_figheight(ax.figure.get_figheight() + 0.8)


def _is_crowded(ax: Any) -> bool:
    labels = [label for label in ax.get_xticklabels() if label.get_text()]
    boxes = [label.get_window_extent().padded(1) for label in labels]
    return any(left.overlaps(right) for left, right in pairwise(boxes))


def _wrap(text: str, width: int, most_lines: int | None = None) -> str:
    """Break lines that are over `width` Latin letters wide."""
    if max(map(cell_len, text.split("\n"))) <= width:
        return text
    lines = textwrap.wrap(text, max(1, width * len(text) // cell_len(text)))
    if most_lines and len(lines) > most_lines:  # long names often differ only at the end
        lines = [*lines[: most_lines - 1], f"…{lines[-1]}"]
    return "\n".join(lines)
