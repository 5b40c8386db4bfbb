"""Cost, or error, against the gap."""

from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from fairkit._core.checks import check_choice, listing
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ACROSS = {"gap": "Gap on test rows (0 is fair)", "tolerance": "Tolerance"}
_LABELS = {"cost": "Cost per row", "price": "Price per row", "error": "Mean squared error"}


class FrontierDisplay:
    """Draws what each point of fairness costs, with its intervals.

    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    frontier : DataFrame
        From :func:`~fairkit.model_selection.fairness_frontier` or
        :func:`~fairkit.model_selection.regression_frontier`, or a study's ``frontier``.

    Attributes
    ----------
    ax_, figure_, line_
        The axes, the figure and the curve.

    Examples
    --------
    >>> frontier = pd.DataFrame({"gap": [0.02, 0.1, 0.2], "cost": [1.3, 1.1, 1.0]})
    >>> FrontierDisplay(frontier).plot().ax_.get_ylabel()
    'Cost per row'
    """

    def __init__(self, frontier: pd.DataFrame) -> None:
        self.frontier = frontier

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Features,
        y: ArrayLike,
        *,
        ax: "Axes | None" = None,
        **settings: Any,
    ) -> Self:
        """Work out a classifier's frontier and draw it. `settings` go to `fairness_frontier`."""
        from fairkit.model_selection import fairness_frontier

        return cls(fairness_frontier(estimator, X, y, **settings)).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        *,
        sensitive_features: ArrayLike,
        ax: "Axes | None" = None,
        **settings: Any,
    ) -> Self:
        """Draw the frontier of given scores for `pos_label`. `settings` go to `score_frontier`."""
        from fairkit.model_selection import score_frontier

        settings.pop("cv", None)  # there is no model to fit
        frontier = score_frontier(
            y_true, y_score, sensitive_features=sensitive_features, **settings
        )
        return cls(frontier).plot(ax)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        x: str = "gap",
        y: str | None = None,
        name: str | None = None,
    ) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. Several frontiers on one get different colours.
        x : {"gap", "tolerance"}, default="gap"
            The gap on test rows, or the one asked for, which is clearer where groups are small.
        y : {"cost", "price", "error"}, optional
            By default the cost or, for a regression, the error. The price has narrower intervals,
            since it compares rules on the same rows.
        name : str, optional
            The curve's name in the legend.
        """
        check_choice("x", x, _ACROSS)
        table = self.frontier
        present = [column for column in _LABELS if column in table]
        if "gap" not in table or not present or y not in (None, *present):
            raise ValueError(
                f"A frontier needs the columns 'gap' and {y or 'cost'!r}; this one has "
                f"{listing(table.columns)}."
            )
        y = y or present[0]
        self.ax_ = ax = prepare_axes(ax)
        self.figure_ = ax.figure
        shade = color(len(ax.containers))
        spans = {
            f"{axis}err": [
                (table[column] - table[f"{column}_low"]).clip(lower=0),
                (table[f"{column}_high"] - table[column]).clip(lower=0),
            ]
            for axis, column in (("x", x), ("y", y))
            if f"{column}_low" in table
        }
        drawn = ax.errorbar(
            table[x],
            table[y],
            fmt="o-",
            color=shade,
            ecolor=(shade, 0.25),
            markersize=4,
            label=None if name is None else plain(name),
            **spans,  # type: ignore[arg-type]
        )
        self.line_ = drawn.lines[0]
        if y == "price":
            ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set_xlim(left=0, auto=None)
        ax.set(xlabel=_ACROSS[x], ylabel=_LABELS[y])
        if name is not None:
            ax.legend(frameon=False)
        set_fonts(self.figure_)
        return self
