"""Each group's distribution of a numeric prediction."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fairkit._core.checks import check_choice
from fairkit._core.distributions import grouped_predictions
from fairkit._core.groups import group_label, resolve_groups
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit._meta.predicting import predict_with_groups, unwrap
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_GROUPS = 7
_MOST_STEPS = 1_000
_N_BINS = 30
# The axis leaves out this share at each end, so that a long tail does not squash the rest.
_TAIL = 0.002


class DistributionDisplay:
    """Draws each group's distribution of a numeric prediction, and where the gap is widest.

    Of more than seven groups, the seven furthest from parity are drawn.
    Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    y_true : array-like or None
        The targets. They are not drawn.
    y_pred, sensitive_features, sample_weight : array-like
        Each row's prediction, its group and, optionally, its weight.

    Attributes
    ----------
    gap_, group_, cutoff_
        The parity gap, the group that has it, and a prediction z at which it does.
    ax_, figure_
        The axes and the figure.
    lines_ : dict
        The artist of each group drawn.

    Notes
    -----
    The gap is a Kolmogorov-Smirnov distance between a group's predictions and everyone's: the
    largest ``|P(f ≥ z | group) − P(f ≥ z)|`` over all groups and cut-offs z.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair Regression: Quantitative Definitions and Reduction-based
    Algorithms", ICML.

    Examples
    --------
    >>> DistributionDisplay(None, [1, 2, 3, 4], sensitive_features=["a", "a", "b", "b"]).plot().gap_
    0.5
    """

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sensitive_features: ArrayLike,
        sample_weight: ArrayLike = None,
    ) -> None:
        values, groups, weights = grouped_predictions(
            y_true, y_pred, sensitive_features, sample_weight
        )
        weights = np.ones(len(values)) if weights is None else weights
        self._overall = _SurvivalFunction(values, weights)
        by_group = [
            _SurvivalFunction(values[r], weights[r])
            for r in rows_by_group(groups.codes, len(groups))
        ]
        gaps, cutoffs = np.array(
            [survival.kolmogorov_distance(self._overall) for survival in by_group]
        ).T
        widest = np.argsort(-gaps, kind="stable")[:_MOST_GROUPS]
        self._drawn = {groups.names[group]: by_group[group] for group in sorted(widest)}
        self._n_groups = len(groups)
        self.gap_, self.cutoff_ = float(gaps[widest[0]]), float(cutoffs[widest[0]])
        self.group_ = groups.names[widest[0]]

    @classmethod
    def from_predictions(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sensitive_features: ArrayLike,
        sample_weight: ArrayLike = None,
        kind: str = "cumulative",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw given predictions. See the class and `plot` for the parameters."""
        display = cls(
            y_true, y_pred, sensitive_features=sensitive_features, sample_weight=sample_weight
        )
        return display.plot(ax, kind=kind)

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Features,
        y: ArrayLike = None,
        *,
        sensitive_columns: Any = None,
        sensitive_features: ArrayLike = None,
        sample_weight: ArrayLike = None,
        kind: str = "cumulative",
        ax: "Axes | None" = None,
    ) -> Self:
        """Draw a fitted regressor's predictions for X, by default in the groups that it uses."""
        if sensitive_columns is None and sensitive_features is None:
            sensitive_columns = getattr(unwrap(estimator), "sensitive_columns", None)
        return cls.from_predictions(
            y,
            predict_with_groups(estimator, X, sensitive_features),
            sensitive_features=resolve_groups(X, sensitive_columns, sensitive_features).values(),
            sample_weight=sample_weight,
            kind=kind,
            ax=ax,
        )

    def plot(self, ax: "Axes | None" = None, *, kind: str = "cumulative") -> Self:
        """Draw the groups.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.
        kind : {"cumulative", "histogram"}, default="cumulative"
            The share of each group at or above each prediction, on which the gap is a vertical
            distance, or the share in each bin.
        """
        check_choice("kind", kind, ("cumulative", "histogram"))
        self.ax_ = ax = prepare_axes(ax)
        self.figure_ = ax.figure
        low, high = self._range()
        self.lines_: dict[Any, Any] = {}
        for position, (name, survival) in enumerate(self._drawn.items()):
            style: dict[str, Any] = {"color": color(position), "label": plain(group_label(name))}
            if kind == "histogram":
                edges = np.linspace(low, high, _N_BINS + 1)
                heights = -np.diff(survival.at_least(edges))
                self.lines_[name] = ax.stairs(heights, edges, linewidth=1.6, **style)
            else:
                self.lines_[name] = ax.step(*survival.steps(low, high), **style)[0]
        if kind == "cumulative":
            self._draw_gap(ax, low, high)
        ax.set_xlim(low, high)
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        ax.set_xlabel("Prediction")
        ax.set_ylabel(f"Share of the group {'at or above' if kind == 'cumulative' else 'in a bin'}")
        some = f"{len(self._drawn)} of {self._n_groups:,} groups"
        ax.legend(
            frameon=False,
            fontsize="small" if len(self._drawn) > 3 else None,
            title=some if len(self._drawn) < self._n_groups else None,
        )
        set_fonts(self.figure_)
        return self

    def _range(self) -> tuple[float, float]:
        ends = [
            survival.quantiles(np.array([_TAIL, 1 - _TAIL])) for survival in self._drawn.values()
        ]
        low, high = min(np.min(ends), self.cutoff_), max(np.max(ends), self.cutoff_)
        margin = 0.04 * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0)
        return low - margin, high + margin

    def _draw_gap(self, ax: "Axes", low: float, high: float) -> None:
        ax.step(*self._overall.steps(low, high), "--", color=GREY, linewidth=1, label="All rows")
        ends = [part.at_least(self.cutoff_) for part in (self._overall, self._drawn[self.group_])]
        ax.plot([self.cutoff_] * 2, ends, "k_-", linewidth=2, label=f"Gap: {self.gap_:.3f}")


class _SurvivalFunction:
    """The weighted share of some values that is at or above any cut-off."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(values)
        order = order[weights[order] > 0]
        self._values = values[order]
        self._below = np.append(0, np.cumsum(weights[order]))
        self._below /= self._below[-1]

    def at_least(self, cutoffs: Any) -> Any:
        return 1 - self._below[np.searchsorted(self._values, cutoffs)]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._values[np.searchsorted(self._below[1:], levels)]

    def kolmogorov_distance(self, other: "_SurvivalFunction") -> tuple[float, float]:
        """The largest difference, and its cut-off: at one of these values, or just above it."""
        cutoffs = np.append(self._values, np.nextafter(self._values, np.inf))
        gaps = np.abs(self.at_least(cutoffs) - other.at_least(cutoffs))
        return gaps.max(), cutoffs[gaps.argmax()]

    def steps(self, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the curve; each height holds to the left of its cut-off."""
        corners = self.quantiles(np.linspace(0, 1, _MOST_STEPS))
        cutoffs = np.unique([low, *corners.clip(low, high), high])
        return cutoffs, self.at_least(cutoffs)
