"""The review market: its exact answers, and what matching policies change."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit.plotting._panels import prepare_panels
from fairkit.plotting._style import GREY, color, plain
from fairkit.plotting.fonts import set_fonts
from fairkit.simulation.market import MarketResult, PolicyComparison, ReviewMarket

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SKILL_LINES = {"high": "-", "low": "--"}
_GROUPS = ("majority", "minority")


class MarketDisplay:
    """Three panels on a review market.

    :meth:`from_market` draws the exact answers under uniform matching, and
    :meth:`from_comparison` draws what each policy does to the gap.

    Read more in the :doc:`guide </guides/review-market>`.

    Parameters
    ----------
    market : ReviewMarket
    results : mapping from label to MarketResult, optional
        Runs of that market. Without them, the exact answers are drawn.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of three Axes
    lines_ : dict
        The lines of the middle panel, by (skill, group) or by policy.

    Examples
    --------
    >>> from fairkit.plotting import MarketDisplay
    >>> from fairkit.simulation import ReviewMarket
    >>> comparison = ReviewMarket(lifetime=10).compare(n_periods=50, random_state=0)
    >>> list(MarketDisplay.from_comparison(comparison).lines_)
    ['uniform', 'directed', 'ranked']
    """

    def __init__(
        self, market: ReviewMarket, results: Mapping[str, MarketResult] | None = None
    ) -> None:
        self.market = market
        self.results = results

    @classmethod
    def from_market(
        cls, market: ReviewMarket, *, ax: "Sequence[Axes] | None" = None
    ) -> "MarketDisplay":
        """Draw exact welfare, and the chance of a hire by period and by number of reviews.

        Parameters
        ----------
        market : ReviewMarket
        ax : three Axes, optional
            Where to draw; by default a new figure.
        """
        return cls(market).plot(ax)

    @classmethod
    def from_comparison(
        cls, comparison: PolicyComparison, *, ax: "Sequence[Axes] | None" = None
    ) -> "MarketDisplay":
        """Draw each policy's welfare gap, its hiring gap over a life, and exposure over time.

        Parameters
        ----------
        comparison : PolicyComparison
            From :meth:`ReviewMarket.compare <fairkit.simulation.ReviewMarket.compare>`.
        ax : three Axes, optional
            Where to draw; by default a new figure.
        """
        if not isinstance(comparison, PolicyComparison):
            raise InputError(
                Parameter("comparison"),
                f" must come from market.compare(); got a {type(comparison).__name__}. "
                "For one run, use MarketDisplay(market, {label: result}).plot().",
            )
        return cls(comparison.market, comparison.results).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> "MarketDisplay":
        """Draw the panels.

        Parameters
        ----------
        ax : three Axes, optional
            Where to draw; by default a new figure.
        """
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        if not isinstance(self.market, ReviewMarket):
            raise InputError(
                Parameter("market"), f" must be a ReviewMarket; got a {type(self.market).__name__}."
            )
        self.axes_ = prepare_panels(ax, 3, 12, 3.8)
        self.figure_ = self.axes_[0].figure
        self.lines_ = self._draw_policies(self.results) if self.results else self._draw_exact()
        for panel in self.axes_[1:]:
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        set_fonts(self.figure_)
        return self

    def _draw_exact(self) -> dict[Any, Any]:
        left, middle, right = self.axes_
        welfare = self.market.welfare()
        _draw_bars(left, {group: (welfare[group], None) for group in _GROUPS})
        left.set(title="Welfare under uniform matching", ylabel="Discounted hires")

        lines = _draw_by_kind(middle, self.market.hiring_by_period())
        middle.set(title="Chance of a hire, over a life", xlabel="Period of life")
        by_reviews = self.market.hiring_by_reviews()
        # Beyond a review for every likely hire, the counts are too rare to be of interest.
        most = max(1, self.market.lifetime * self.market.review_probability)
        _draw_by_kind(right, by_reviews[by_reviews.index.get_level_values(1) <= most])
        right.set(title="Chance of a hire, by reviews", xlabel="Number of reviews")
        right.legend(frameon=False, fontsize="small")
        return lines

    def _draw_policies(self, results: Mapping[str, MarketResult]) -> dict[Any, Any]:
        left, middle, right = self.axes_
        gaps = {name: (r.welfare["gap"], 1.96 * r.welfare_se["gap"]) for name, r in results.items()}
        _draw_bars(left, gaps)
        left.set(title="Welfare gap, with 95% intervals", ylabel="Majority minus minority")

        share, lines = self.market.high_skill_share, {}

        def overall_gap(hiring: pd.DataFrame) -> pd.Series:
            return share * hiring.loc["high", "gap"] + (1 - share) * hiring.loc["low", "gap"]

        for position, (name, result) in enumerate(results.items()):
            style: dict[str, Any] = {"color": color(position), "label": plain(name)}
            (lines[name],) = middle.plot(overall_gap(result.hiring_by_period), **style)
            history = result.history
            right.plot(history["biased_meetings"] / history["minority_meetings"], **style)
        exact = middle.plot(
            overall_gap(self.market.hiring_by_period()), ":", color="black", label="uniform, exact"
        )
        middle.axhline(0, color=GREY, linewidth=0.8)
        middle.set(title="Gap in the chance of a hire", xlabel="Period of life")
        middle.legend(handles=[*lines.values(), *exact], frameon=False, fontsize="small")
        right.set(
            title="Minority workers' meetings\nwith a discriminating employer",
            xlabel="Periods since the policy began",
            ylim=(0, None),
        )
        return lines


def _draw_bars(ax: "Axes", bars: Mapping[str, tuple[pd.Series, pd.Series | None]]) -> None:
    """For each label, a bar per skill, with its half-interval if it has one."""
    width = 0.8 / len(bars)
    for position, (name, (heights, errors)) in enumerate(bars.items()):
        places = np.arange(2) - 0.4 + width * (position + 0.5)
        drawn = ax.bar(places, heights, width, yerr=errors, color=color(position))
        drawn.set_label(plain(name))
        ax.bar_label(drawn, fmt="%.2f", padding=2, fontsize="small")
    ax.set_xticks([0, 1], ["High skill", "Low skill"])
    ax.grid(False, axis="x")
    ax.margins(y=0.1 + 0.1 * np.ceil(len(bars) / 3))
    ax.legend(frameon=False, fontsize="small", ncols=min(3, len(bars)), loc="upper center")


def _draw_by_kind(ax: "Axes", hiring: pd.DataFrame) -> dict[Any, Any]:
    return {
        (skill, group): ax.plot(
            hiring.loc[skill, group], dashes, color=color(position), label=f"{group}, {skill} skill"
        )[0]
        for skill, dashes in _SKILL_LINES.items()
        for position, group in enumerate(_GROUPS)
    }
