"""Each group's rates, with their intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer
from fairkit._core.columns import as_keys
from fairkit._core.counts import RATES as SHARES
from fairkit._core.groups import resolve_groups
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit._meta.predicting import predict_with_groups, unwrap
from fairkit.metrics import group_report
from fairkit.plotting._panels import is_one_axes, label_rows, prepare_panels
from fairkit.plotting._style import GREY, color, plain
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")


class GroupRatesDisplay:
    """A panel per rate and a row per group, with intervals.

    Read more in the :doc:`guide </guides/metrics-by-group>`.

    Parameters
    ----------
    report : DataFrame
        From :func:`~fairkit.metrics.group_report`.
    rates : str or list of str
        The report's columns to draw. By default the selection, true positive and false positive
        rates.
    max_groups : int, default=30
        With more groups, only the largest are drawn, and the figure says so.

    Attributes
    ----------
    figure_ : Figure
    axes_ : list of Axes
    errorbars_ : dict
        The dots and intervals of each rate.

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> len(GroupRatesDisplay.from_predictions(y, predicted, sensitive_features=sex).axes_)
    3
    """

    def __init__(
        self, report: pd.DataFrame, *, rates: str | Sequence[str] = RATES, max_groups: int = 30
    ) -> None:
        self.report = report
        self.rates = rates
        self.max_groups = max_groups

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Features,
        y: ArrayLike,
        *,
        sensitive_columns: Any = None,
        sensitive_features: ArrayLike = None,
        **options: Any,
    ) -> "GroupRatesDisplay":
        """Draw the rates of a fitted classifier's predictions for X.

        The groups come from `sensitive_columns`, `sensitive_features`, or else the classifier's
        own `sensitive_columns`. `options` go to :meth:`from_predictions`.

        Returns
        -------
        GroupRatesDisplay
        """
        if sensitive_columns is None and sensitive_features is None:
            sensitive_columns = getattr(unwrap(estimator), "sensitive_columns", None)
        groups = resolve_groups(X, sensitive_columns, sensitive_features)
        predicted = predict_with_groups(estimator, X, sensitive_features)
        return cls.from_predictions(y, predicted, sensitive_features=groups.values(), **options)

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sensitive_features: ArrayLike,
        rates: str | Sequence[str] = RATES,
        max_groups: int = 30,
        ax: "Axes | Sequence[Axes] | None" = None,
        **options: Any,
    ) -> "GroupRatesDisplay":
        """Draw the rates of given decisions.

        `options`, such as `sample_weight`, `pos_label` and `confidence`, go to
        :func:`~fairkit.metrics.group_report`.

        Returns
        -------
        GroupRatesDisplay
        """
        report = group_report(y_true, y_pred, sensitive_features=sensitive_features, **options)
        return cls(report, rates=rates, max_groups=max_groups).plot(ax)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> "GroupRatesDisplay":
        """Draw on axes for each rate, on one that takes all rates, or on a new figure.

        Returns
        -------
        GroupRatesDisplay
        """
        rates, rows = self._chosen()
        together = is_one_axes(ax) and len(rates) > 1
        size = 2 + 2.6 * len(rates), 1.1 + 0.36 * len(rows)
        self.axes_ = prepare_panels(ax, 1 if together else len(rates), *size)
        self.figure_ = self.axes_[0].figure
        self.errorbars_ = {}
        for position, rate in enumerate(rates):
            panel = self.axes_[0 if together else position]
            offset = 0.7 * ((position + 0.5) / len(rates) - 0.5) if together else 0
            self.errorbars_[rate] = _draw_rate(panel, rows, rate, offset, color(position))
            if not together:
                panel.set_title(_title(rate), fontsize="medium")
        for panel, rate in zip(self.axes_, rates, strict=False):
            panel.margins(x=0.12)
            if rate in (*SHARES, "cost"):
                panel.set_xlim(left=-0.03 * panel.get_xlim()[1])
            panel.locator_params(axis="x", nbins=5)
        if together:
            self.axes_[0].legend(frameon=False, fontsize="small")
        if len(rows) < len(self.report):
            self.axes_[0].set_xlabel(f"The {len(rows)} largest of {len(self.report):,} groups")
        label_rows(self.axes_, rows.index)
        set_fonts(self.figure_)
        return self

    def _chosen(self) -> tuple[list[str], pd.DataFrame]:
        check_integer("max_groups", self.max_groups)
        columns = getattr(self.report, "columns", ())
        if "count" not in columns:
            raise ValueError("report has no column 'count'; give the table of group_report.")
        rates = as_keys(self.rates)
        for rate in rates or [None]:
            check_choice("rates", rate, [name for name in columns if f"{name}_low" in columns])
        ranks = self.report["count"].rank(method="first", ascending=False)
        return rates, self.report[ranks <= self.max_groups]


def _draw_rate(ax: "Axes", rows: pd.DataFrame, rate: str, offset: float, hue: str) -> Any:
    values, places = rows[rate].to_numpy(), np.arange(len(rows)) + offset
    reach = np.maximum([values - rows[f"{rate}_low"], rows[f"{rate}_high"] - values], 0)
    for place in places[np.isnan(values)]:
        style: Any = {"color": GREY, "fontsize": "small", "va": "center"}
        ax.text(0.03, place, "undefined", transform=ax.get_yaxis_transform(), **style)
    if rate in SHARES:
        ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return ax.errorbar(values, places, xerr=reach, fmt="o", color=hue, ms=5, label=_title(rate))


def _title(rate: str) -> str:
    return "Cost per row" if rate == "cost" else plain(rate.replace("_", " ").capitalize())
