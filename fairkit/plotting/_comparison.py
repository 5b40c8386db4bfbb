"""The methods of a study side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fairkit._core.checks import check_choice
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {
    "cost": "Cost per row",
    "price": "Cost above the cost-tuned model",
    "error": "Mean squared error",
    "rmse": "RMSE",
    "rmse_price": "RMSE above the first model",
    "gap": "Gap (dashed: the tolerance)",
    "signed_gap": "Signed gap (protected − rest)",
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "f1": "F1",
}


class ComparisonDisplay:
    """Draws each method's cost and gap: a dot per split, and the mean with its interval.

    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    result : CostOfFairness or ErrorOfFairness
        From :func:`~fairkit.model_selection.cost_of_fairness` or its twin for regression.

    Attributes
    ----------
    axes_, figure_
        A panel per measure, and their figure.

    Examples
    --------
    >>> from fairkit.datasets import make_lending
    >>> from fairkit.model_selection import compare
    >>> loans = make_lending(quality_mean={"protected": 0.6, "other": 0.8}, random_state=0)
    >>> found = compare(loans, fp_cost=2, fn_cost=1, model="lasso", n_splits=2)
    >>> len(ComparisonDisplay(found.study).plot().axes_)
    2
    """

    def __init__(self, result: Any) -> None:
        self.result = result

    def plot(
        self, ax: "Sequence[Axes] | None" = None, *, measures: Sequence[str] | None = None
    ) -> Self:
        """Draw a panel for each of `measures` (by default cost or error, and gap) on `ax`."""
        summary, splits = self.result.summary, self.result.splits
        if measures is None:
            measures = ["cost" if "cost" in splits else "error", "gap"]
        for measure in measures:
            check_choice("measures", measure, splits.columns)
        if ax is None:
            import matplotlib.pyplot as plt

            size = (2 + 3.3 * len(measures), 1.2 + 0.45 * len(summary))
            ax = plt.subplots(ncols=len(measures), figsize=size, layout="constrained")[1]
        self.axes_ = [prepare_axes(panel) for panel in np.ravel(np.array(ax, dtype=object))]
        if len(self.axes_) != len(measures):
            raise ValueError(f"ax has {len(self.axes_)} axes; give one for each of {measures}.")
        self.figure_ = self.axes_[0].figure
        labels = [plain(label) for label in self.result.methods["label"]]
        for panel, measure in zip(self.axes_, measures, strict=True):
            self._draw(panel, measure)
            panel.set_yticks(range(len(labels)), labels)
            panel.tick_params(axis="y", length=0, labelleft=panel is self.axes_[0])
            panel.set_ylim(len(labels) - 0.5, -0.5)
        set_fonts(self.figure_)
        return self

    def _draw(self, ax: "Axes", measure: str) -> None:
        for row, (name, means) in enumerate(self.result.summary.iterrows()):
            shade = color(1 if name == getattr(self.result, "fair_method", None) else 0)
            values = self.result.splits.loc[name, measure]
            spread = np.linspace(-0.2, 0.2, len(values))
            ax.scatter(values, row + spread, s=9, color=shade, alpha=0.3, linewidths=0)
            ax.hlines(row, means[f"{measure}_low"], means[f"{measure}_high"], shade, linewidth=2)
            ax.plot(means[measure], row, "o", color=shade, markeredgecolor="white", markersize=8)
        ax.set_xlabel(_TITLES.get(measure, measure.replace("_", " ").capitalize()))
        if measure == "gap":
            ax.set_xlim(left=0)
            ax.axvline(self.result.tolerance, color=GREY, linestyle="--", linewidth=1)
