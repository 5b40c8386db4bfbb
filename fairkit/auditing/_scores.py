"""Scores as counts by value or by fine bin, which give AUC, calibration and every threshold."""

import math
from collections.abc import Hashable, Sequence

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._attributes import Attribute
from fairkit.auditing._contingency import Cells, ContingencyTable
from fairkit.auditing._estimates import Proportions, columns
from fairkit.auditing._labels import Labels
from fairkit.auditing._settings import distinct
from fairkit.auditing._sources import MAX_CELLS

# Up to this many rows, each distinct score has a bin of its own.
_MAX_EXACT = 200_000
# Bins are equally wide in the logit of a score's place in its range: a thousandth of the range in
# the middle, and ever finer towards both ends, where probabilities and skewed scores pile up.
_BINS_PER_LOGIT, _LOGITS_FILLED, _END = 256, 30, 1e-12
# If several values in one bin hold more than this share of the rows, outliers have set the range.
_CROWDED = 0.01
_BANDS, _THRESHOLDS = 10, 100


class Scores:
    """The distribution of the scores, with the exact `median` and the `threshold` that selects.

    `keys` say for each row whether it is ``above_median`` and, without decisions, ``selected``.
    """

    def __init__(self, table: ContingencyTable, labels: Labels, notes: list[Warning]) -> None:
        self._table, self._labels, settings = table, labels, table.settings
        source, name = table.source, settings.score
        self._score, self._centre = source.number(name), table.centre
        self._cells = self._count_bins(distinct(*settings.sensitive, settings.target))
        self._bins = _pooled(self._cells)

        total, n_rows = self._bins["weight"].sum(), self._bins["rows"].sum()
        # Sums of weights are rounded, so "more than half" needs a margin.
        margin = 1e-12 * total
        places = [("weight", total / 2 - margin), ("weight", total / 2 + margin)]
        if (top := settings.top) is not None:
            if top >= n_rows:
                raise InputError(
                    Parameter("top", top), f" leaves nobody out of {n_rows:,.0f} rows."
                )
            places.append(("weight", top * total - margin) if top < 1 else ("rows", top))
        (upper, _), (lower, _), *cut = self._scores_at(places)
        self.median = (source.as_written(name, upper) + source.as_written(name, lower)) / 2
        self.threshold = settings.threshold
        if top is not None:
            self.threshold, reached = source.as_written(name, cut[0][0]), cut[0][1]
            asked = math.ceil(places[-1][1])
            if reached > asked and (settings.weight is None or top >= 1):
                text = (
                    f"Scores are tied at {self.threshold:.15g}, so the top {asked:,} became "
                    f"{reached:,.0f} rows: ties are never split."
                )
                notes.append(FairnessWarning(text, kind="ties"))

        self.keys = {"above_median": self._score > lower}
        if self.threshold is not None:
            self.keys["selected"] = self._score >= source.as_stored(name, self.threshold)
        elif settings.decision is None:
            self.keys["selected"] = self._score > lower

    def of(self, attribute: Attribute) -> "GroupScores":
        """The sums of each of an attribute's groups, and last of those of unknown group."""
        cells, bins, n_groups = self._cells, self._bins, len(attribute.labels)
        starts = _band_starts(bins["weight"].to_numpy(), max(_THRESHOLDS, MAX_CELLS // n_groups))
        edges = bins["score_min"].to_numpy()[starts]
        series = 2 * attribute.codes(cells) + self._labels.actual(cells)
        places = series * len(edges) + np.searchsorted(edges, cells.sums["score_min"], "right") - 1
        shape = (n_groups, 2, len(edges))
        sums = (
            np.bincount(places, cells.sums[name], np.prod(shape)).reshape(shape)
            for name in ("weight", "weight_squared", "centred", "centred_squared")
        )
        source = self._table.source
        edges = source.as_written(source.settings.score, edges)
        return GroupScores(edges, self._centre, *sums, tail=source.settings.tail)

    def _count_bins(self, labels: list[Hashable]) -> Cells:
        table, first = self._table, self._table.cells
        centred = self._score - self._centre
        sums = {"centred": table.weighted(centred), "centred_squared": table.weighted(centred**2)}
        ranges = {"score": self._score}
        low, high = float(first.sums["number_min"].min()), float(first.sums["number_max"].max())
        if first.sums["lines"].sum() <= _MAX_EXACT or low == high:
            return table.count(labels, {"bin": self._score}, sums, ranges)
        n_series = len(first.labels[labels].drop_duplicates()) if labels else 1
        fineness = float(np.clip(MAX_CELLS / (n_series * _LOGITS_FILLED), 4, _BINS_PER_LOGIT))
        while True:
            place = ((self._score - low) / (high - low)).clip(_END, 1 - _END)
            key = ((place / (1 - place)).log() * fineness).round(0).cast(nw.Int32)
            cells = table.count(labels, {"bin": key}, sums, ranges)
            bins = _pooled(cells)
            shares = bins["rows"] / bins["rows"].sum()
            inner = bins[
                (shares.cumsum() > _CROWDED / 2) & (shares[::-1].cumsum()[::-1] > _CROWDED / 2)
            ]
            start, end = float(inner["score_min"].min()), float(inner["score_max"].max())
            is_crowded = (shares[bins["score_min"] < bins["score_max"]] > _CROWDED).any()
            if not (is_crowded and 0 < end - start < (high - low) / 10):
                return cells
            low, high = start, end

    def _scores_at(self, places: Sequence[tuple[str, float]]) -> list[tuple[float, float]]:
        """The exact score at each place from the top, and how much has that score or more.

        A place is an amount of weight or of rows. The bins show where each lies, and one more pass
        counts the values in those bins alone.
        """

        def find(bins: pd.DataFrame, unit: str, amount: float) -> tuple[int, float]:
            reached = bins[unit].to_numpy()[::-1].cumsum()
            step = min(int(np.searchsorted(reached, amount)), len(bins) - 1)
            return len(bins) - 1 - step, float(reached[step])

        bins = self._bins
        holding = bins.iloc[sorted({find(bins, *place)[0] for place in places})]
        mixed = holding[holding["score_min"] < holding["score_max"]]
        if len(mixed):
            ends = zip(mixed["score_min"].tolist(), mixed["score_max"].tolist(), strict=True)
            inside = ((self._score >= low) & (self._score <= high) for low, high in ends)
            where = nw.any_horizontal(inside, ignore_nulls=True)
            values = self._table.count(
                [], {"bin": self._score}, None, {"score": self._score}, where
            )
            bins = pd.concat([bins.drop(mixed.index), _pooled(values)]).sort_values("score_min")
        found = (find(bins, *place) for place in places)
        return [(float(bins["score_min"].iloc[position]), size) for position, size in found]


def _pooled(cells: Cells) -> pd.DataFrame:
    """The bins of all groups together, from the lowest."""
    how = {"rows": "sum", "weight": "sum", "score_min": "min", "score_max": "max"}
    return cells.sums.groupby("bin").agg(how).reset_index(drop=True)


def _band_starts(weights: Array, most: int) -> Array:
    """The bins that start at most `most` bands of about equal weight."""
    if len(weights) <= most:
        return np.arange(len(weights))
    reached = weights.cumsum()
    starts = np.searchsorted(reached, reached[-1] * np.arange(1, most) / most, "right")
    return np.unique(np.r_[0, starts])


class GroupScores:
    """What the bins say of one attribute's groups. Arrays run over group, outcome and bin.

    A bin holds the scores from its edge to below the next one.
    """

    def __init__(self, edges: Array, centre: float, *sums: Array, tail: float) -> None:
        self._edges, self._centre, self._tail = edges, centre, tail
        self._weight, self._weight_squared, self._score, self._squares = sums

    @np.errstate(all="ignore")
    def means(self, reference: int) -> dict[str, Array]:
        """Mean scores, and their distance from the reference's in pooled standard deviations."""
        weight = self._weight.sum(axis=(1, 2))
        n = weight**2 / self._weight_squared.sum(axis=(1, 2))
        mean = self._score.sum(axis=(1, 2)) / weight
        squares = n * np.maximum(self._squares.sum(axis=(1, 2)) / weight - mean**2, 0)
        both = n + n[reference]
        spread = np.sqrt((squares + squares[reference]) / (both - 2))
        smd = np.where(spread > 1e-7 * np.abs(mean), (mean - mean[reference]) / spread, np.nan)
        half = -ndtri(self._tail) * np.sqrt(1 / n + 1 / n[reference] + smd**2 / (2 * both))
        half[reference] = 0
        return {"mean_score": mean + self._centre, **columns("smd", (smd, smd - half, smd + half))}

    @np.errstate(all="ignore")
    def auc(self) -> dict[str, Array]:
        """The area under the ROC curve, with DeLong's interval on the logit scale."""
        total = self._weight.sum(axis=2, keepdims=True)
        shares = self._weight / total
        below = shares.cumsum(axis=2) - shares / 2
        # The share of the other outcome's rows that a row in each bin is rightly ranked against.
        right = np.stack([1 - below[:, 1], below[:, 0]], axis=1)
        auc = np.clip((shares[:, 1] * right[:, 1]).sum(axis=1), 0, 1)
        squares = self._weight_squared / total**2
        deviations = (squares * (right - auc[:, None, None]) ** 2).sum(axis=2)
        error = np.sqrt((deviations / (1 - squares.sum(axis=2))).sum(axis=1))
        half = np.where(error > 1e-12, -ndtri(self._tail) * error / (auc * (1 - auc)), np.nan)
        return columns("auc", (auc, expit(logit(auc) - half), expit(logit(auc) + half)))

    @np.errstate(all="ignore")
    def calibration(self) -> pd.DataFrame:
        """Each group's mean score and share of positive outcomes, in tenths of all the scores."""
        starts = _band_starts(self._weight.sum(axis=(0, 1)), _BANDS)
        weight, squared, score = (
            np.add.reduceat(sums[:-1], starts, axis=2).transpose(0, 2, 1).reshape(-1, 2)
            for sums in (self._weight, self._weight_squared, self._score)
        )
        total = weight.sum(axis=1)
        n = total**2 / squared.sum(axis=1)
        group, band = np.divmod(np.arange(len(weight)), len(starts))
        table = {
            "group": group,
            "score_from": self._edges[starts][band],
            "n": n,
            "mean_score": score.sum(axis=1) / total + self._centre,
            **columns("base_rate", Proportions(weight[:, 1] / total, n, self._tail).interval),
        }
        return pd.DataFrame(table).dropna(subset="n")

    @np.errstate(all="ignore")
    def thresholds(self, references: Array, positive_is_favorable: bool) -> pd.DataFrame:
        """Each group's rates at each threshold. Ratios are to the best of `references` there."""
        starts = _band_starts(self._weight.sum(axis=(0, 1)), _THRESHOLDS)[1:]
        selected = self._weight.sum(axis=1)[:, ::-1].cumsum(axis=1)[:, ::-1]
        rates = selected[:-1, starts] / selected[:-1, :1]
        favored = rates if positive_is_favorable else 1 - rates
        best = np.fmax.reduce(favored[references])
        group, step = np.indices(rates.shape).reshape(2, -1)
        table = {
            "group": group,
            "threshold": self._edges[starts][step],
            "overall_selection_rate": (selected.sum(axis=0)[starts] / selected[:, 0].sum())[step],
            "selection_rate": rates.ravel(),
            "impact_ratio": (favored / np.where(best > 0, best, np.nan)).ravel(),
        }
        return pd.DataFrame(table)
