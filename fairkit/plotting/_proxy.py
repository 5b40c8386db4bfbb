"""What each feature tells about the group, beside how much the model leans on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, listing
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.plotting._panels import is_one_axes, label_rows, prepare_panels, short_label
from fairkit.plotting._style import GREY, color
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANELS = {
    "association": ("Tells the group", "0 is chance, 1 gives it away"),
    "importance": ("The model leans on it", "Mean |SHAP value|"),
    "gap_contribution": ("Its part of the score gap", "Highest group minus lowest"),
}


class ProxyDisplay:
    """Three bars per feature: what it tells of the group, its importance, its part of the gap.

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    report : DataFrame
        From :func:`~fairkit.inspection.proxy_report`.
    max_features : int, default=15
        Draw only this many of the strongest proxies. The sensitive column follows, in grey.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of Axes
    bars_ : dict
        The bars of each of the report's three columns.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from fairkit.datasets import make_lending
    >>> X, y = make_lending(1000, random_state=0, return_X_y=True)
    >>> tree = DecisionTreeClassifier(max_depth=3)
    >>> len(ProxyDisplay.from_estimator(tree, X, y, sensitive_columns="protected").axes_)
    3
    """

    def __init__(self, report: pd.DataFrame, *, max_features: int = 15) -> None:
        self.report = report
        self.max_features = max_features

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Features,
        y: ArrayLike = None,
        *,
        max_features: int = 15,
        ax: "Sequence[Axes] | None" = None,
        **options: Any,
    ) -> "ProxyDisplay":
        """Draw the :func:`~fairkit.inspection.proxy_report` of a model, which takes `options`.

        Returns
        -------
        ProxyDisplay
        """
        from fairkit.inspection import proxy_report

        return cls(proxy_report(estimator, X, y, **options), max_features=max_features).plot(ax)

    @classmethod
    def from_result(
        cls, report: pd.DataFrame, *, max_features: int = 15, ax: "Sequence[Axes] | None" = None
    ) -> "ProxyDisplay":
        """Draw a report. The parameters are those of the class and of :meth:`plot`.

        Returns
        -------
        ProxyDisplay
        """
        return cls(report, max_features=max_features).plot(ax)

    def plot(self, ax: "Sequence[Axes] | None" = None) -> "ProxyDisplay":
        """Draw on three axes, or on a new figure. Given one, draw the first two bars in it.

        Returns
        -------
        ProxyDisplay
        """
        check_integer("max_features", self.max_features)
        columns = getattr(self.report, "columns", ())
        if missing := [name for name in (*_PANELS, "is_sensitive") if name not in columns]:
            raise ValueError(f"report lacks {listing(missing)}; give the table of proxy_report.")
        sensitive = self.report["is_sensitive"]
        rows = pd.concat([self.report[~sensitive].head(self.max_features), self.report[sensitive]])
        is_single = is_one_axes(ax)
        self.axes_ = prepare_panels(ax, 1 if is_single else 3, 10, 1.4 + 0.3 * len(rows))
        self.figure_ = self.axes_[0].figure
        (self._draw_together if is_single else self._draw_panels)(rows)
        label_rows(self.axes_, rows.index)
        set_fonts(self.figure_)
        return self

    def _draw_panels(self, rows: pd.DataFrame) -> None:
        self.bars_ = {}
        for position, (name, (title, label)) in enumerate(_PANELS.items()):
            panel = self.axes_[position]
            hues = [GREY if flag else color(position) for flag in rows["is_sensitive"]]
            self.bars_[name] = panel.barh(range(len(rows)), rows[name], 0.65, color=hues)
            panel.set_title(title, fontsize="medium")
            panel.set_xlabel(label)
            panel.locator_params(axis="x", nbins=5)
        self.axes_[0].set_xlim(0, 1)
        self.axes_[2].axvline(0, color="black", linewidth=0.8)
        if "highest_group" in self.report.attrs:
            ends = (self.report.attrs[end] for end in ("highest_group", "lowest_group"))
            self.axes_[2].set_xlabel(" minus ".join(map(short_label, ends)))

    def _draw_together(self, rows: pd.DataFrame) -> None:
        (panel,), places = self.axes_, np.arange(len(rows))
        shares = rows["importance"] / (self.report["importance"].sum() or 1)
        self.bars_ = {
            "association": panel.barh(places - 0.2, rows["association"], 0.4, color=color(0)),
            "importance": panel.barh(places + 0.2, shares, 0.4, color=color(1)),
        }
        labels = ["Tells the group (0 is chance)", "Share of the model's mean |SHAP|"]
        panel.legend(list(self.bars_.values()), labels, frameon=False)
