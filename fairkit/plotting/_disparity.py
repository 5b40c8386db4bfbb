"""Violin and box plots of participants' disparities in each treatment."""

import textwrap
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import check_choice, show
from fairkit._core.measures import measure_title
from fairkit.plotting._style import COLORS, GREY, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HALF_WIDTH = 0.4
# Ratios such as influence have tails that would flatten the boxes to lines.
_FAR_OUT_IQRS = 3


class DisparityDisplay:
    """A violin and a box of participants' disparities for each treatment.

    The orange line is the median, and a dotted red line the disparity of the advice itself.
    Values far outside every box are left off the axis and counted under it.
    Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    values : mapping from treatment to numbers
        Each participant's disparity. NaN is left out.
    reference : mapping from treatment to number, optional
        The advice's own disparity.
    label : str, default="Disparity"
        The vertical axis.
    title : str, optional
        Above the plot.

    Attributes
    ----------
    figure_ : Figure
    ax_ : Axes
    medians_, references_ : dict
        Each treatment's median line and reference line.

    Examples
    --------
    >>> from fairkit.plotting import DisparityDisplay
    >>> values = {"control": [0.0, 0.1, -0.1], "advised": [-0.2, -0.1, 0.0]}
    >>> display = DisparityDisplay(values, reference={"advised": -0.3}).plot()
    >>> display.medians_["advised"].get_ydata().tolist()
    [-0.1, -0.1]
    """

    def __init__(
        self,
        values: Mapping[Any, Any],
        *,
        reference: Mapping[Any, float] | None = None,
        label: str = "Disparity",
        title: str = "",
    ) -> None:
        self.values = values
        self.reference = reference
        self.label = label
        self.title = title

    @classmethod
    def from_analysis(
        cls, analysis: Any, measure: str = "dd_phase1_all", *, ax: "Axes | None" = None
    ) -> "DisparityDisplay":
        """Draw one measure of a bidding study, as the paper's figures 2 and 3 do.

        Parameters
        ----------
        analysis : StudyAnalysis
            From :func:`fairkit.studies.bidding.analyze`.
        measure : str, default="dd_phase1_all"
            A column of its ``participants``.
        ax : Axes, optional
            Where to draw. The default is a new figure.

        Returns
        -------
        DisparityDisplay
        """
        if not hasattr(analysis, "participants"):
            raise ValueError(f"analysis must come from analyze(); got {type(analysis).__name__}.")
        check_choice("measure", measure, analysis.summary.index.unique("measure"))
        summary, people = analysis.summary.loc[measure], analysis.participants
        is_influence = measure.startswith("aid")
        return cls(
            {arm: people.loc[people["treatment"] == arm, measure] for arm in summary.index},
            reference=summary["ai"].dropna().to_dict(),
            label=f"{'Influence' if is_influence else 'Bid / budget'}, Black − White hosts",
            title=measure_title(measure) + (" (simulated)" if analysis.simulated else ""),
        ).plot(ax)

    def plot(self, ax: "Axes | None" = None) -> "DisparityDisplay":
        """Draw on `ax`, or on a new figure.

        Returns
        -------
        DisparityDisplay
        """
        samples = {
            name: pd.Series(values, dtype=float).dropna().to_numpy()
            for name, values in self.values.items()
        }
        filled = [sample for sample in samples.values() if len(sample)]
        if not filled or np.isinf(np.concatenate(filled)).any():
            raise ValueError(f"{show(self.title or self.label)} needs finite values to draw.")
        self.ax_ = ax = prepare_axes(ax)
        self.figure_ = ax.figure
        low, high = _view(filled)
        self.medians_, self.references_ = {}, {}
        for x, (name, sample) in enumerate(samples.items()):
            if len(sample):
                _violin(ax, x, sample, low, high)
                self.medians_[name] = _box(ax, x, sample)
            if self.reference is not None and name in self.reference:
                span, height = [x - _HALF_WIDTH, x + _HALF_WIDTH], [self.reference[name]] * 2
                (self.references_[name],) = ax.plot(span, height, ":", color="#c00000", lw=2)
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
        ticks = [f"{_wrap(name)}\nn = {len(sample):,}" for name, sample in samples.items()]
        ax.set_xticks(range(len(samples)), ticks)
        ax.set_xlim(-0.6, len(samples) - 0.4)
        ax.grid(axis="x", visible=False)
        ax.set_ylabel(plain(self.label))
        ax.set_title(plain(self.title), pad=24, fontsize="medium")
        if hidden := sum(((sample < low) | (sample > high)).sum() for sample in filled):
            ax.set_xlabel(f"{hidden:,} far outlier(s) not drawn", color=GREY, fontsize="small")
        keys = {"median": self.medians_, "the AI's own disparity": self.references_}
        lines = {label: next(iter(drawn.values())) for label, drawn in keys.items() if drawn}
        place: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        ax.legend(lines.values(), lines, ncols=2, frameon=False, fontsize="small", **place)
        set_fonts(self.figure_)
        return self


def _wrap(name: Any) -> str:
    return plain(textwrap.fill(str(name).replace("_", " "), 11))


def _view(samples: list[np.ndarray]) -> tuple[float, float]:
    q1, q3 = np.array([np.quantile(sample, [0.25, 0.75]) for sample in samples]).T
    reach = _FAR_OUT_IQRS * (q3 - q1)
    return ((q1 - reach).min(), (q3 + reach).max()) if reach.any() else (-np.inf, np.inf)


def _violin(ax: "Axes", x: int, sample: np.ndarray, low: float, high: float) -> None:
    shown = sample[(sample >= low) & (sample <= high)]
    if len(shown) < 3 or np.ptp(shown) < 1e-12:
        ax.plot(np.full(len(shown), x), shown, ".", color=COLORS[0])
        return
    heights = np.linspace(shown.min(), shown.max(), 200)
    density = stats.gaussian_kde(shown)(heights)
    width = _HALF_WIDTH * density / density.max()
    ax.fill_betweenx(heights, x - width, x + width, color=COLORS[5], alpha=0.55, linewidth=0.8)


def _box(ax: "Axes", x: int, sample: np.ndarray) -> Any:
    parts = ax.boxplot(
        sample,
        positions=[x],
        widths=0.16,
        showfliers=False,
        showcaps=False,
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": "white"},
        medianprops={"color": COLORS[4], "linewidth": 2.5},
    )
    return parts["medians"][0]
