"""The interaction plot of a factorial experiment."""

import textwrap
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, listing, show
from fairkit._core.frames import Names, as_names
from fairkit._core.typing import Array, Features
from fairkit.plotting._style import COLORS, color, plain, prepare_axes
from fairkit.stats import MixedModel, describe_cells

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS = 16
_MARKERS = "osD^vPX*"


class InteractionDisplay:
    """The response in each cell of a factorial design, with 95% intervals.

    The factor with the most levels runs along the axis, one more gives the lines, and any others
    the panels. Lines that are not parallel suggest an interaction. Make one with
    :meth:`from_data` or :meth:`from_model`.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    cells : DataFrame
        ``centre``, ``low`` and ``high``, with an index level for each factor: those of the
        panels, then that of the lines, then that of the axis.
    ylabel : str
        What the centres are.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of Axes
        One for each panel.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.plotting import InteractionDisplay
    >>> data = pd.DataFrame({"a": list("xxxxyyyy"), "b": list("ppqqppqq"),
    ...                      "y": [1, 3, 4, 8, 2, 8, 9, 17]})
    >>> InteractionDisplay.from_data(data, dv="y", between=["a", "b"]).cells["centre"].tolist()
    [2.0, 6.0, 5.0, 13.0]
    """

    def __init__(self, cells: pd.DataFrame, *, ylabel: str = "") -> None:
        self.cells = cells
        self.ylabel = ylabel

    @classmethod
    def from_data(
        cls,
        data: Features,
        *,
        dv: Hashable,
        between: Names = None,
        within: Names = None,
        subject: Hashable = None,
        x: Hashable = None,
        statistic: str = "mean",
        ax: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "InteractionDisplay":
        """Summarise each cell of a long table, and draw it.

        Parameters
        ----------
        data, dv, between, within, subject
            The table, its response, its factors and its column of subjects, who count once in a
            cell. Within subjects, two cells can differ clearly although their intervals overlap.
        x : column name, optional
            The factor along the axis.
        statistic : {"mean", "median"}, default "mean"
            Means have t intervals. Medians have distribution-free ones, from six values on.
        ax : Axes, list of Axes or Figure, optional
            Axes for each panel, or an empty figure to lay them out in.

        Returns
        -------
        InteractionDisplay
        """
        check_choice("statistic", statistic, ("mean", "median"))
        cells = describe_cells(data, dv=dv, between=between, within=within, subject=subject)
        columns = {statistic: "centre", f"{statistic}_low": "low", f"{statistic}_high": "high"}
        cells = cells[[*columns, "n"]].rename(columns=columns)
        return cls(_arranged(cells, x), ylabel=f"{dv} ({statistic}, 95% interval)").plot(ax)

    @classmethod
    def from_model(
        cls,
        model: MixedModel,
        factors: Sequence[str] | None = None,
        *,
        x: Hashable = None,
        ax: "Axes | Sequence[Axes] | Figure | None" = None,
    ) -> "InteractionDisplay":
        """Draw a mixed model's marginal means, on the response's scale.

        Parameters
        ----------
        model : MixedModel
            From :func:`~fairkit.stats.mixed_model`. An ordinal one is drawn on its latent scale.
        factors : list of str, optional
            The factors to show, by default all. The others are averaged over.
        x : column name, optional
            The factor along the axis.
        ax : Axes, list of Axes or Figure, optional
            Axes for each panel, or an empty figure to lay them out in.

        Returns
        -------
        InteractionDisplay
        """
        names = as_names(None, factors) or list(model.factors)
        for name in names:
            check_choice("factors", name, model.factors)
        scale, what = ("link", "in logits") if model.family == "ordinal" else ("response", "mean")
        if model.family == "binomial":
            what = f"probability of {show(model.levels[1])}" if model.levels else "probability"
        means = model.marginal_means(names, scale=scale).rename(columns={"estimate": "centre"})
        index = pd.MultiIndex.from_product([model.factors[name] for name in names], names=names)
        figures = means.iloc[:, len(names) :][["centre", "low", "high"]]
        cells = _arranged(figures.set_axis(index), x)
        return cls(cells, ylabel=f"{model.response} ({what}, 95% interval)").plot(ax)

    def plot(self, ax: "Axes | Sequence[Axes] | Figure | None" = None) -> "InteractionDisplay":
        """Draw the cells.

        Parameters
        ----------
        ax : Axes, list of Axes or Figure, optional
            Axes for each panel, or an empty figure to lay them out in.

        Returns
        -------
        InteractionDisplay
        """
        labels = self.cells.index.to_frame()
        names = list(labels.columns)
        ticks = labels.iloc[:, -1].unique()
        lines = labels.iloc[:, -2].unique() if len(names) > 1 else [""]
        panels = labels.iloc[:: len(ticks) * len(lines), :-2]
        if len(panels) > _MOST_PANELS or len(lines) > len(COLORS):
            raise ValueError(
                f"The factors {listing(names)} need {len(panels)} panels of {len(lines)} lines, "
                f"and a plot holds {_MOST_PANELS} of {len(COLORS)}. Plot fewer factors."
            )
        self.axes_ = _panel_axes(ax, len(panels))
        self.figure_ = self.axes_[0].figure
        values = self.cells[["centre", "low", "high"]].to_numpy()
        by_panel = values.reshape(len(panels), len(lines), len(ticks), 3)
        for axes, levels, panel in zip(self.axes_, panels.to_numpy(), by_panel, strict=True):
            _draw_panel(axes, panel, lines, ticks)
            title = "\n".join(f"{n}: {level}" for n, level in zip(names, levels, strict=False))
            axes.set_title(plain(title), fontsize="medium")
            axes.set(xlabel=plain(names[-1]), ylabel=plain(textwrap.fill(self.ylabel, 40)))
            if len(panels) > 1:
                axes.label_outer()
        if len(names) > 1:
            entries = self.axes_[0].get_legend_handles_labels()
            style: dict[str, Any] = {"title": plain(names[-2]), "frameon": False}
            if ax is None or ax is self.figure_:
                self.figure_.legend(*entries, loc="outside right upper", **style)
            else:
                self.axes_[0].legend(*entries, **style)
        return self


def _arranged(cells: pd.DataFrame, x: Hashable) -> pd.DataFrame:
    """The factor `x`, or else that with the most levels, last."""
    factors, shape = list(cells.index.names), cells.index.levshape
    order = sorted(range(len(factors)), key=lambda position: shape[position])
    if x is not None:
        check_choice("x", x, factors)
        order.sort(key=lambda position: factors[position] == x)
    cells = cells.iloc[np.arange(len(cells)).reshape(shape).transpose(order).ravel()]
    return cells.set_axis(pd.MultiIndex.from_frame(cells.index.to_frame().iloc[:, order]))


def _draw_panel(axes: "Axes", panel: Array, lines: Sequence, ticks: Sequence) -> None:
    positions = np.arange(len(ticks))
    for number, (line, values) in enumerate(zip(lines, panel, strict=True)):
        centre, low, high = values.T
        axes.errorbar(
            positions + 0.06 * (number - (len(lines) - 1) / 2),
            centre,
            yerr=[centre - low, high - centre],
            color=color(number),
            marker=_MARKERS[number],
            capsize=3,
            label=plain(line),
        )
    shown = positions[:: -(-len(ticks) // 20)]
    texts = [plain(textwrap.fill(str(ticks[position]), 16)) for position in shown]
    crowded = sum(map(len, texts)) > 36
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axes.set_xticks(shown, texts, **slant)
    axes.set_xlim(-0.4, len(ticks) - 0.6)
    axes.grid(False, axis="x")


def _panel_axes(ax: Any, n_panels: int) -> list["Axes"]:
    from matplotlib.figure import Figure

    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained")
    if isinstance(ax, Figure):
        n_columns = max(n for n in range(1, 6) if n_panels % n == 0)
        n_rows = n_panels // n_columns
        ax.set_size_inches(max(6.5, 3 * n_columns + 1.5), max(4, 2.8 * n_rows))
        ax = ax.subplots(n_rows, n_columns, sharex=True, sharey=True)
    axes = list(np.ravel(ax))
    if len(axes) != n_panels:
        raise ValueError(f"ax must hold {n_panels} axes, one for each panel; got {len(axes)}.")
    return [prepare_axes(panel) for panel in axes]
