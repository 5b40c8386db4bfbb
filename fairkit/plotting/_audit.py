"""An audit's impact over thresholds, its calibration, and its gaps by time or place."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer
from fairkit._core.exceptions import InputError, Parameter
from fairkit.plotting._panels import short_label
from fairkit.plotting._style import GREY, color, plain, prepare_axes
from fairkit.plotting.fonts import set_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fairkit.auditing import AuditResult

# What each kind of plot needs of the audit.
_KINDS = {
    "thresholds": ["sensitive", "score"],
    "calibration": ["score", "target"],
    "segments": ["by"],
}
_MOST_TICKS = 12
# Where fewer of all rows are favoured, or not, a ratio is mostly noise.
_TAIL = 0.02
_FEWEST_IN_A_BAND = 10


class AuditDisplay:
    """One attribute of an audit, with a line per group.

    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    result : AuditResult
        From :func:`~fairkit.auditing.audit`.
    kind : {"thresholds", "calibration", "segments"}, default="thresholds"
        The impact ratio at every threshold; the share of positive outcomes against the score; or
        the gaps to the reference group, and those in the findings, for each value of the
        audit's `by`.
    attribute : str, optional
        A value of ``result.groups["attribute"]``; by default the first.
    max_groups : int, default=6
        The reference group and the largest others are drawn. Small groups are left out, unless all
        are small.

    Attributes
    ----------
    figure_ : Figure
    ax_ : Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.auditing import audit
    >>> log = pd.DataFrame({"sex": ["f"] * 50 + ["m"] * 50, "score": [*range(50), *range(9, 59)]})
    >>> AuditDisplay(audit(log, sensitive="sex", score="score")).plot().ax_.get_ylabel()
    'Impact ratio'
    """

    def __init__(
        self,
        result: "AuditResult",
        *,
        kind: str = "thresholds",
        attribute: Any = None,
        max_groups: int = 6,
    ) -> None:
        self.result = result
        self.kind = kind
        self.attribute = attribute
        self.max_groups = max_groups

    def plot(self, ax: "Axes | None" = None) -> "AuditDisplay":
        """Draw on `ax`, or on a new figure.

        Returns
        -------
        AuditDisplay
        """
        check_choice("kind", self.kind, _KINDS)
        table = getattr(self.result, self.kind)
        if table is None:
            needs = " and ".join(_KINDS[self.kind])
            raise InputError(Parameter("kind", self.kind), f" needs an audit with {needs}.")
        attribute, names, n_groups = self._groups()
        table = table[table["attribute"] == attribute]
        lines = {name: table[table["group"] == name] for name in names}
        if self.kind == "segments":
            lines = self._pairs(table, names)
        self.ax_ = prepare_axes(ax)
        self.figure_ = self.ax_.figure
        getattr(self, f"_draw_{self.kind}")(self.ax_, lines)
        is_partial = len(names) < n_groups and self.kind != "segments"
        some = f"({len(names)} of {n_groups:,} groups)" if is_partial else ""
        if self.ax_.get_legend_handles_labels()[0]:
            place: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
            place["fontsize"] = "small"
            self.ax_.legend(title=f"{short_label(attribute)}\n{some}".strip(), **place)
        set_fonts(self.figure_)
        return self

    def _groups(self) -> tuple[Any, list[Any], int]:
        """The attribute, the groups to draw, and how many it has."""
        groups = self.result.groups
        attribute = groups["attribute"].iloc[0] if self.attribute is None else self.attribute
        check_choice("attribute", attribute, groups["attribute"].unique())
        known = groups[(groups["attribute"] == attribute) & ~groups["is_unknown"]]
        large = known[~known["is_small"] | known["is_reference"]]
        order = (large if len(large) > 1 else known).sort_values(["is_reference", "n"])[::-1]
        names = order["group"].tolist()[: check_integer("max_groups", self.max_groups)]
        return attribute, names, len(known)

    def _pairs(self, segments: pd.DataFrame, names: list[Any]) -> dict[Any, pd.DataFrame]:
        """The gaps to draw, all in one rate: those in the findings, and then those of `names`."""
        assert self.result.variation is not None
        keys = ["attribute", "group", "reference", "rate"]
        pairs = self.result.variation.merge(segments[keys].drop_duplicates())
        is_found = pairs["is_leading"] | pairs["varies"]
        pairs = pd.concat(
            [pairs[is_found], *(pairs[~is_found & (pairs["group"] == n)] for n in names)]
        )
        rates = pairs.sort_values("varies", ascending=False, kind="stable")["rate"]
        lines = {
            f"{pair['group']} − {pair['reference']}": segments[segments[keys].eq(pair).all(axis=1)]
            for _, pair in pairs.loc[pairs["rate"].isin(rates[:1]), keys].iterrows()
        }
        # A group that is small in every segment would fill the plot with its intervals.
        readable = {name: rows for name, rows in lines.items() if not rows["is_small"].all()}
        return dict(list((readable or lines).items())[: max(1, self.max_groups - 1)])

    def _draw_thresholds(self, ax: "Axes", lines: dict[Any, pd.DataFrame]) -> None:
        settings = self.result.settings
        for position, (name, rows) in enumerate(lines.items()):
            usual = rows["overall_selection_rate"].between(_TAIL - 1e-9, 1 - _TAIL + 1e-9)
            rows = rows[usual] if usual.any() else rows
            style: Any = {
                "color": color(position),
                "marker": "o" if len(rows) < 25 else "",
                "ms": 4,
            }
            ax.plot(rows["threshold"], rows["impact_ratio"], label=short_label(name), **style)
        ax.axhline(0.8, color=GREY, linestyle="--", linewidth=1, label="80% rule")
        if settings.decision is None:
            used: Any = (
                self.result.median if self.result.threshold is None else self.result.threshold
            )
            ax.axvline(used, color=GREY, linestyle=":", label="Audited here")
        ax.set(xlabel=plain(f"Threshold of {settings.score}"), ylabel="Impact ratio")
        ax.set_ylim(bottom=0, top=max(1.05, ax.get_ylim()[1]))

    def _draw_calibration(self, ax: "Axes", lines: dict[Any, pd.DataFrame]) -> None:
        for position, (name, rows) in enumerate(lines.items()):
            rows = rows[rows["n"] >= min(_FEWEST_IN_A_BAND, rows["n"].max())]
            _with_intervals(ax, rows["mean_score"], rows, "base_rate", position, name, "o-")
        if pd.concat(lines.values())["mean_score"].between(0, 1).all():
            ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="Exact probability")
        ax.set(xlabel=plain(f"Mean {self.result.settings.score}"), ylabel="Positive outcomes")
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")

    def _draw_segments(self, ax: "Axes", lines: dict[Any, pd.DataFrame]) -> None:
        settings, segments = self.result.settings, []
        for position, (name, rows) in enumerate(lines.items()):
            segments, offset = rows["segment"].tolist(), 0.6 * ((position + 0.5) / len(lines) - 0.5)
            _with_intervals(ax, np.arange(len(rows)) + offset, rows, "gap", position, name, "o")
            rate = rows["rate"].iloc[0].replace("_", " ").replace("favorable", "favourable")
            unit = f" {settings.decision}" if settings.is_amount else ", points"
            ax.set_ylabel("Gap in the\n" + plain(rate + unit))
        ticks = range(len(segments))[:: -max(1, -(-len(segments) // _MOST_TICKS))]
        names = [short_label(segments[tick]) for tick in ticks]
        slant: Any = {"rotation": 45, "ha": "right"} if len("".join(names)) > 24 else {}
        ax.set_xticks(ticks, names, **slant)
        ax.axhline(0, color=GREY, linewidth=1)
        ax.set_xlabel(plain(settings.by))
        if not settings.is_amount:
            ax.yaxis.set_major_formatter(
                lambda gap, _: f"{100 * gap:+.3g}" if round(gap, 9) else "0"
            )


def _with_intervals(
    ax: "Axes", x: Any, rows: pd.DataFrame, column: str, position: int, name: Any, form: str
) -> None:
    y = rows[column].to_numpy()
    reach = np.maximum([y - rows[f"{column}_low"], rows[f"{column}_high"] - y], 0)
    style: Any = {"color": color(position), "ms": 4, "elinewidth": 0.8}
    ax.errorbar(x, y, yerr=reach, fmt=form, label=short_label(name), **style)
