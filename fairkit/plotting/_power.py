"""Power against sample size."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number, listing
from fairkit._core.measures import measure_title
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = ("measure", "test", "term", "n_participants", "power", "ci_low", "ci_high")
_TERMS = {"treatment": "any difference (one-way)", "bias:explanation": "bias × explanation"}


class PowerDisplay:
    """A panel per measure, with each test's power and its 95% interval.

    Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    power : DataFrame
        From a study's ``power_analysis``.
    target : float, default=0.8
        The power to mark with a line.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of Axes
    lines_ : dict
        The line of each (measure, test, term).

    Examples
    --------
    >>> from fairkit.plotting import PowerDisplay
    >>> from fairkit.studies.bidding import StudyDesign, power_analysis
    >>> power = power_analysis(StudyDesign.builtin(), sample_sizes=[40, 80], n_studies=2)
    >>> len(PowerDisplay.from_result(power).axes_)
    2
    """

    def __init__(self, power: pd.DataFrame, *, target: float = 0.8) -> None:
        self.power = power
        self.target = target

    @classmethod
    def from_result(
        cls, power: pd.DataFrame, *, target: float = 0.8, ax: Any = None
    ) -> "PowerDisplay":
        """Draw the table `power` on `ax`, with a line at the power `target`.

        Returns
        -------
        PowerDisplay
        """
        return cls(power, target=target).plot(ax)

    def plot(self, ax: Any = None) -> "PowerDisplay":
        """Draw on `ax`: axes for each measure, or an empty figure. The default is a new figure.

        Returns
        -------
        PowerDisplay
        """
        check_number("target", self.target, low=0, high=1)
        if missing := [name for name in _COLUMNS if name not in getattr(self.power, "columns", ())]:
            raise ValueError(f"power lacks {listing(missing)}; give the table of power_analysis.")
        panels = self.power.groupby("measure", sort=False)
        self.axes_ = _axes(ax, panels.ngroups)
        self.figure_ = self.axes_[0].figure
        self.lines_ = {}
        terms = list(self.power["term"].unique())
        for panel, (measure, rows) in zip(self.axes_, panels, strict=True):
            has_weighted = (rows["test"] == "weighted").any()
            for (test, term), curve in rows.groupby(["test", "term"], sort=False):
                label, hue = _TERMS.get(term, term), color(terms.index(term))
                if has_weighted:
                    label += " (weighted)" if test == "weighted" else " (ART)"
                style = "--" if has_weighted and test != "weighted" else "o-"
                sizes = curve["n_participants"]
                (self.lines_[measure, test, term],) = panel.plot(
                    sizes, curve["power"], style, color=hue, markersize=4, label=plain(label)
                )
                panel.fill_between(sizes, curve["ci_low"], curve["ci_high"], fc=hue, alpha=0.1)
            panel.axhline(self.target, color=GREY, linestyle=":", linewidth=1)
            panel.set(xlabel="Participants recruited", ylabel="Power (simulated)")
            panel.set_ylim(-0.03, 1.03)
            panel.set_title(plain(measure_title(measure)), fontsize="medium")
            place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2)}
            panel.legend(ncols=2, frameon=False, fontsize="small", **place)
        set_fonts(self.figure_)
        return self


def _axes(ax: Any, n_panels: int) -> "list[Axes]":
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(layout="constrained")
    if hasattr(ax, "set_size_inches"):
        n_columns, n_rows = min(n_panels, 2), -(-n_panels // 2)
        ax.set_size_inches(5.2 * n_columns, 4.2 * n_rows)
        ax = [ax.add_subplot(n_rows, n_columns, i + 1) for i in range(n_panels)]
    axes = [prepare_axes(panel) for panel in np.ravel(ax)]
    if len(axes) != n_panels:
        raise ValueError(f"ax must hold axes for each of {n_panels} measures; got {len(axes)}.")
    return axes
