"""Scores in constant space: counts by bin give AUC, calibration and every threshold's impact."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

from fairkit._core.counts import FN, TN, ConfusionCounts
from fairkit._core.intervals import wilson
from fairkit.auditing._kinds import Attribute, Kinds

# Up to this many rows, each distinct score has a bin of its own, room permitting.
_SAMPLE = 200_000
_BINS_FOR_A_SAMPLE = 2_048
_MOST_CELLS = 1_000_000
_GRID = 2**16
_BANDS, _THRESHOLDS = 10, 100


def sample_scores(chunks: Iterable[np.ndarray], n_rows: int) -> np.ndarray:
    """All the scores or, of many, some drawn evenly from the whole table."""
    if n_rows <= _SAMPLE:
        return np.sort(np.concatenate(list(chunks)))
    places = np.sort(np.random.default_rng(0).integers(n_rows, size=_SAMPLE))
    start, parts = 0, []
    for scores in chunks:
        own = places[slice(*np.searchsorted(places, [start, start + len(scores)]))] - start
        parts.append(scores[own])
        start += len(scores)
    return np.sort(np.concatenate(parts))


class ScoreBins:
    """Sums by profile (one value, or none, of each sensitive column), outcome and bin.

    A bin holds the scores from its edge to below the next one. The first also holds any lower.
    """

    def __init__(self, sample: np.ndarray, n_rows: int, kinds: Kinds, *, weighted: bool) -> None:
        codes = np.column_stack([attribute.codes for attribute in kinds.attributes])
        _, self._kind_of_profile, profiles = np.unique(
            codes, return_index=True, return_inverse=True, axis=0
        )
        n_profiles = len(self._kind_of_profile)
        most = max(_THRESHOLDS, _MOST_CELLS // n_profiles)
        most = most if len(sample) == n_rows else min(most, _BINS_FOR_A_SAMPLE)
        self.edges = np.unique(sample)
        if len(self.edges) > most:
            self.edges = np.unique(sample[np.arange(most) * len(sample) // most])
        finite = sample[np.isfinite(sample)]
        self._centre = finite.mean() if len(finite) else 0.0  # so that squares lose no digits
        self._series = 2 * profiles.ravel() + kinds.actual
        shape = (n_profiles, 2, len(self.edges))
        self._weight, self._score = np.zeros((2, *shape))
        self._weight_squared = np.zeros(shape) if weighted else self._weight
        self._squares = np.zeros(2 * n_profiles)
        self._rows = np.zeros(len(self.edges))

    def add(self, kind: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> None:
        """Count a chunk of rows."""
        bins, series = self._find_bins(scores), self._series[kind]
        places, centred = series * len(self.edges) + bins, scores - self._centre
        weight = 1.0 if weights is None else weights.astype(float)
        np.add.at(self._rows, bins, 1.0)
        np.add.at(self._weight.reshape(-1), places, weight)
        if weights is not None:
            np.add.at(self._weight_squared.reshape(-1), places, weight**2)
        with np.errstate(invalid="ignore"):  # infinite scores have no mean
            np.add.at(self._score.reshape(-1), places, weight * centred)
            np.add.at(self._squares, series, weight * centred**2)

    def _find_bins(self, scores: np.ndarray) -> np.ndarray:
        """An even grid places most scores at once. Only those near an edge are searched for."""
        inner = self.edges[1:]
        low, span = (float(inner[0]), float(inner[-1]) - float(inner[0])) if len(inner) else (0, 0)
        if not 1e-100 < span < 1e100:
            return np.searchsorted(inner, scores, "right")
        own, edges = (
            ((np.clip(values, low, low + span) - low) * (_GRID / span)).astype(np.intp)
            for values in (scores, inner)
        )
        n_edges = np.bincount(edges, minlength=_GRID + 1)
        bins = np.where(n_edges, -1, n_edges.cumsum())[own]
        near = np.flatnonzero(bins < 0)
        bins[near] = np.searchsorted(inner, scores[near], "right")
        return bins

    @property
    def total_weight(self) -> float:
        """The weight of all rows."""
        return float(self._weight.sum())

    def scores_at(
        self,
        places: Sequence[tuple[float, bool]],
        chunks: Iterable[tuple[np.ndarray, np.ndarray | None]],
    ) -> list[tuple[float, float]]:
        """The exact score at each place from the top, and how much has that score or more.

        A place is an amount, and whether that is of weight or of rows. The bins show where each
        lies, and one more pass over the scores and weights looks into those bins alone.
        """
        ends, searches = np.r_[-np.inf, self.edges[1:], np.nan], []
        for amount, by_weight in places:
            sizes = (self._weight.sum(axis=(0, 1)) if by_weight else self._rows)[::-1]
            step = min(int(np.searchsorted(sizes.cumsum(), amount)), len(sizes) - 1)
            searches.append((ends[-step - 2], ends[-step - 1], sizes[:step].sum()))
        found: list[list[np.ndarray]] = [[] for _ in places]
        for scores, weights in chunks:
            for (low, high, _), (_, by_weight), parts in zip(searches, places, found, strict=True):
                inside = np.flatnonzero((scores >= low) & ~(scores >= high))  # the last has no end
                sizes = weights[inside] if by_weight and weights is not None else None
                parts.append(_by_score(scores[inside], sizes))
        results = []
        for (amount, _), (*_, above), parts in zip(places, searches, found, strict=True):
            values, sizes = _by_score(*np.concatenate(parts, axis=1))[:, ::-1]
            reached = above + sizes.cumsum()
            step = min(int(np.searchsorted(reached, amount)), len(reached) - 1)
            results.append((float(values[step]), float(reached[step])))
        return results

    def of(self, attribute: Attribute) -> "GroupScores":
        """The sums of each of an attribute's groups, and last of those of unknown group."""
        squares = self._squares.reshape(-1, 2).sum(axis=1)
        merged = []
        for sums in (self._weight, self._weight_squared, self._score, squares):
            merged.append(np.zeros((len(attribute.groups) + 1, *sums.shape[1:])))
            with np.errstate(invalid="ignore"):
                for profile, group in enumerate(attribute.codes[self._kind_of_profile]):
                    merged[-1][group] += sums[profile]
        return GroupScores(self.edges, self._centre, *merged)


def _by_score(scores: np.ndarray, sizes: np.ndarray | None) -> np.ndarray:
    """The distinct scores, rising, above the sum of each one's sizes."""
    values, codes = np.unique(scores, return_inverse=True)
    return np.stack([values, np.bincount(codes, sizes, len(values))])


class GroupScores:
    """What the bins say of one attribute's groups. Arrays run over group, outcome and bin."""

    def __init__(self, edges: np.ndarray, centre: float, *sums: np.ndarray) -> None:
        self._edges, self._centre = edges, centre
        self._weight, self._weight_squared, self._score, self._squares = sums

    @np.errstate(all="ignore")
    def means(self, reference: int, tail: float) -> dict[str, np.ndarray]:
        """Mean scores, and their distance from the reference's in pooled standard deviations."""
        weight = self._weight.sum(axis=(1, 2))
        n = weight**2 / self._weight_squared.sum(axis=(1, 2))
        mean = self._score.sum(axis=(1, 2)) / weight
        squares = n * np.maximum(self._squares / weight - mean**2, 0)
        both = n + n[reference]
        spread = np.sqrt((squares + squares[reference]) / (both - 2))
        smd = np.where(spread > 1e-7 * np.abs(mean), (mean - mean[reference]) / spread, np.nan)
        half = -ndtri(tail) * np.sqrt(1 / n + 1 / n[reference] + smd**2 / (2 * both))
        half[reference] = 0
        bounds = {"smd_low": smd - half, "smd_high": smd + half}
        return {"mean_score": mean + self._centre, "smd": smd, **bounds}

    @np.errstate(all="ignore")
    def auc(self, tail: float) -> dict[str, np.ndarray]:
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
        half = np.where(error > 1e-12, -ndtri(tail) * error / (auc * (1 - auc)), np.nan)
        low, high = expit(logit(auc) - half), expit(logit(auc) + half)
        return {"auc": auc, "auc_low": low, "auc_high": high}

    @np.errstate(all="ignore")
    def calibration(self, tail: float) -> pd.DataFrame:
        """Each group's mean score and share of positive outcomes, in tenths of all the scores."""
        starts = self._starts(_BANDS)
        weight, squared, score = (
            np.add.reduceat(sums[:-1], starts, axis=2).transpose(0, 2, 1).reshape(-1, 2)
            for sums in (self._weight, self._weight_squared, self._score)
        )
        cells = np.zeros((2, len(weight), 4))
        cells[0][:, [TN, FN]], cells[1][:, [TN, FN]] = weight, squared
        tally = ConfusionCounts([], [], cells[0], *cells)
        group, band = np.divmod(np.arange(len(weight)), len(starts))
        table = {
            "group": group,
            "score_from": self._edges[starts][band],
            "n": tally.effective_size("base_rate"),
            "mean_score": score.sum(axis=1) / weight.sum(axis=1) + self._centre,
            "base_rate": tally.rate("base_rate"),
        }
        table["base_rate_low"], table["base_rate_high"] = wilson(tally, "base_rate", tail)
        return pd.DataFrame(table).dropna(subset="n")

    @np.errstate(all="ignore")
    def thresholds(self, references: np.ndarray, positive_is_favorable: bool) -> pd.DataFrame:
        """Each group's rates at each threshold. Ratios are to the best of `references` there."""
        starts = self._starts(_THRESHOLDS)[1:]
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

    def _starts(self, most: int) -> np.ndarray:
        """The bins that start at most `most` bands of about equal weight."""
        if len(self._edges) <= most:
            return np.arange(len(self._edges))
        reached = self._weight.sum(axis=(0, 1)).cumsum()
        return np.unique(
            np.r_[0, np.searchsorted(reached, reached[-1] * np.arange(1, most) / most, "right")]
        )
