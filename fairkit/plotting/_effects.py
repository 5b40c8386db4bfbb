"""Estimates and their intervals, side by side."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

_COLUMNS = ("panel", "label", "estimate", "low", "high")


class EffectsDisplay:
    """A forest plot: a dot and an interval for each estimate, with a line at zero.

    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    table : DataFrame
        A row per estimate: the ``panel`` that it goes in, its ``label``, the ``estimate``, and
        its interval from ``low`` to ``high``.
    label : str, default="Estimate"
        The horizontal axis.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.plotting import EffectsDisplay
    >>> table = pd.DataFrame(
    ...     {"label": ["A", "B"], "estimate": [0.3, 0.5], "low": [0.1, 0.4], "high": [0.5, 0.6]}
    ... )
    >>> len(EffectsDisplay(table.assign(panel="Influence")).plot().axes_)
    1
    """

    def __init__(self, table: pd.DataFrame, *, label: str = "Estimate") -> None:
        self.table = table
        self.label = label

    def plot(self, figure: Any = None) -> "EffectsDisplay":
        """Draw on an empty `figure`, which is sized to fit, or on a new one.

        Returns
        -------
        EffectsDisplay
        """
        if missing := [name for name in _COLUMNS if name not in getattr(self.table, "columns", ())]:
            raise ValueError(f"table lacks {listing(missing)}; add those columns.")
        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(layout="constrained")
        panels = self.table.groupby("panel", sort=False)
        heights = 0.3 * panels.size().to_numpy() + 0.2
        figure.set_size_inches(7, heights.sum() + 0.7 * len(heights) + 0.3)
        axes = figure.subplots(len(heights), squeeze=False, height_ratios=heights)
        self.figure_, self.axes_ = figure, [prepare_axes(ax) for ax in axes.flat]
        for ax, (title, rows) in zip(self.axes_, panels, strict=True):
            places = np.arange(len(rows))
            ax.axvline(0, color=GREY, linewidth=0.8)
            ax.hlines(places, rows["low"], rows["high"], color=color(0), linewidth=2)
            ax.plot(rows["estimate"], places, "o", color=color(0))
            ax.set_yticks(places, [plain(textwrap.fill(str(name), 24)) for name in rows["label"]])
            ax.set_ylim(len(rows) - 0.5, -0.5)
            ax.grid(axis="y", visible=False)
            ax.set_title(plain(title), fontsize="medium", loc="left")
        self.axes_[-1].set_xlabel(plain(self.label))
        set_fonts(figure)
        return self
