"""Rates, their gap and mean quality over the cycles of a lending ecosystem."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit.plotting._panels import prepare_panels
from fairkit.plotting._style import GREY, color, plain
from fairkit.plotting.fonts import set_fonts
from fairkit.simulation.lending import LendingResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = {"tpr": "True positive rate", "approval": "Approval rate", "fpr": "False positive rate"}
_ECOSYSTEM = "ecosystem"
_MOST_NAMED_FIRMS = 6
_FAINT: dict[str, Any] = {"color": "#bbbbbb", "linewidth": 0.7}


class LendingDisplay:
    """Three panels over the cycles: a rate by group, its gap, and mean quality by group.

    Make one with :meth:`from_result` or :meth:`from_results`.

    Read more in the :doc:`guide </guides/lending>`.

    Parameters
    ----------
    curves : mapping from label to DataFrame
        For each line, one firm's rows of a result's ``summary``.
    background : list of DataFrame, optional
        More such rows, drawn faintly and without names.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of three Axes
    lines_ : dict
        Each label's line in the panel of gaps. Its band spans two standard errors each way.

    Examples
    --------
    >>> from fairkit.plotting import LendingDisplay
    >>> from fairkit.simulation import LendingEcosystem
    >>> result = LendingEcosystem.from_scenario("two-firms").run(n_runs=10, random_state=0)
    >>> list(LendingDisplay.from_result(result).lines_)
    ['firm_1', 'firm_2', 'ecosystem']
    """

    def __init__(
        self, curves: Mapping[str, pd.DataFrame], background: Sequence[pd.DataFrame] = ()
    ) -> None:
        self.curves = curves
        self.background = background

    @classmethod
    def from_result(
        cls, result: LendingResult, *, rate: str = "tpr", ax: "Sequence[Axes] | None" = None
    ) -> "LendingDisplay":
        """Draw each firm beside the ecosystem. More than six firms are drawn in grey.

        Parameters
        ----------
        result : LendingResult
            From :meth:`LendingEcosystem.run <fairkit.simulation.LendingEcosystem.run>`.
        rate : {"tpr", "approval", "fpr"}, default="tpr"
            The rate to draw.
        ax : three Axes, optional
            Where to draw.
        """
        firms = _by_firm(result)
        system = {_ECOSYSTEM: firms.pop(_ECOSYSTEM)}
        if len(firms) > _MOST_NAMED_FIRMS:
            return cls(system, list(firms.values())).plot(ax, rate=rate)
        return cls(firms | system if len(firms) > 1 else firms).plot(ax, rate=rate)

    @classmethod
    def from_results(
        cls,
        results: Mapping[str, LendingResult],
        *,
        firm: str = _ECOSYSTEM,
        rate: str = "tpr",
        ax: "Sequence[Axes] | None" = None,
    ) -> "LendingDisplay":
        """Compare scenarios, as the paper's figures do.

        Parameters
        ----------
        results : mapping from label to LendingResult
            The scenarios.
        firm : str, default="ecosystem"
            Whose rates to draw from each.
        rate : {"tpr", "approval", "fpr"}, default="tpr"
            The rate to draw.
        ax : three Axes, optional
            Where to draw.
        """
        if not isinstance(results, Mapping) or not results:
            raise InputError(
                Parameter("results"),
                f" must map each scenario's label to its result; got {show(results)}.",
            )
        curves = {}
        for label, result in results.items():
            firms = _by_firm(result)
            check_choice(f"For {show(label)}, firm", firm, firms)
            curves[label] = firms[firm]
        return cls(curves).plot(ax, rate=rate)

    def plot(self, ax: "Sequence[Axes] | None" = None, *, rate: str = "tpr") -> "LendingDisplay":
        """Draw the panels.

        Parameters
        ----------
        ax : three Axes, optional
            Where to draw. The default is a new figure.
        rate : {"tpr", "approval", "fpr"}, default="tpr"
            The gap in approval is the parity gap.
        """
        check_choice("rate", rate, _RATES)
        self.axes_ = rates, gaps, quality = _three_axes(ax)
        self.figure_ = rates.figure
        gap = "parity_gap" if rate == "approval" else f"{rate}_gap"
        for rows in self.background:
            gaps.plot(rows["cycle"], rows[gap], **_FAINT)
        self.lines_ = {}
        for position, (label, rows) in enumerate(self.curves.items()):
            cycles, margin = rows["cycle"], 2 * rows[f"{gap}_se"]
            hue = "black" if label == _ECOSYSTEM else color(position)
            style: dict[str, Any] = {"color": hue, "marker": "o" if len(rows) == 1 else None}
            _plot_groups(rates, rows, rate, style)
            (self.lines_[label],) = gaps.plot(cycles, rows[gap], label=plain(label), **style)
            gaps.fill_between(
                cycles, rows[gap] - margin, rows[gap] + margin, color=hue, alpha=0.18, linewidth=0
            )
            # Firms of one ecosystem share a population; the ecosystem's line, last, lies on top.
            _plot_groups(quality, rows, "quality", style)
        gaps.axhline(0, color=GREY, linewidth=0.8)
        rates.set_title(_RATES[rate])
        gaps.set_title("Gap: other minus protected")
        quality.set_title("Mean quality")
        self._add_legend()
        set_fonts(self.figure_)
        return self

    def _add_legend(self) -> None:
        from matplotlib.lines import Line2D

        handles = list(self.lines_.values())
        if self.background:
            handles.append(Line2D([], [], label="single firms", **_FAINT))
        handles.append(Line2D([], [], color=GREY, label="other group"))
        handles.append(Line2D([], [], color=GREY, linestyle="--", label="protected group"))
        self.axes_[-1].legend(
            handles=handles, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False
        )


def _by_firm(result: LendingResult) -> dict[str, pd.DataFrame]:
    if not isinstance(result, LendingResult):
        raise InputError(
            f"Give the result of LendingEcosystem.run(); got a {type(result).__name__}."
        )
    return {str(firm): rows for firm, rows in result.summary.groupby("firm", sort=False)}


def _three_axes(ax: Any) -> "list[Axes]":
    from matplotlib.ticker import MaxNLocator

    axes = prepare_panels(ax, 3, 12, 3.6)
    for panel in axes:
        panel.set_xlabel("Cycle")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return axes


def _plot_groups(ax: "Axes", rows: pd.DataFrame, measure: str, style: dict[str, Any]) -> None:
    ax.plot(rows["cycle"], rows[f"{measure}_other"], **style)
    ax.plot(rows["cycle"], rows[f"{measure}_protected"], "--", fillstyle="none", **style)
