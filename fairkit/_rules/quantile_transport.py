"""Carrying each group's scores to the groups' Wasserstein barycenter, by quantile tables."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array

Draws = Callable[[Array], Array]


@dataclass(frozen=True)
class QuantileTable:
    """Some of a group's scores, each with the range of ranks, from 0 to 1, that it takes."""

    scores: Array
    low: Array
    high: Array

    def rank(self, scores: Array, resolution: float) -> tuple[Array, Array]:
        """Each score's lowest and highest rank. They differ where rows were tied on it."""
        left = np.maximum(np.searchsorted(self.scores, scores + resolution, side="right") - 1, 0)
        right = np.minimum(left + 1, len(self.scores) - 1)
        past = scores - self.scores[left]
        width = self.scores[right] - self.scores[left]
        share = np.divide(past, width, out=np.zeros(len(scores)), where=width > 0)
        between = self.high[left] + share * (self.low[right] - self.high[left])
        places = [past < -resolution, past <= resolution]
        low, high = (
            np.select(places, [self.low[0], tied[left]], between) for tied in (self.low, self.high)
        )
        return low, high

    def quantile(self, ranks: Array) -> Array:
        """The score at each rank."""
        return np.interp(
            ranks, np.column_stack([self.low, self.high]).ravel(), self.scores.repeat(2)
        )


@dataclass(frozen=True)
class Transport:
    """The map from a group and a score to the barycenter's score of the same rank."""

    tables: list[QuantileTable]
    shares: Array
    ranks: Array
    barycenter: Array
    resolution: float

    def __call__(self, scores: Array, codes: Array, draws: Draws) -> Array:
        """The fair score of each row. Tied rows spread over their ranks by their draws."""
        ranks, widths = self.rank_ranges(scores, codes)
        if len(tied := np.flatnonzero(widths)):
            ranks[tied] += draws(tied) * widths[tied]
        # Past a table's ends only the group's own part of the barycenter goes on. That keeps the
        # order, and keeps the result within the range of the model's scores.
        ends = np.array([table.scores[[0, -1]] for table in self.tables])[codes]
        beyond = scores - np.clip(scores, *ends.T)
        beyond[np.abs(beyond) <= self.resolution] = 0
        return np.interp(ranks, self.ranks, self.barycenter) + self.shares[codes] * beyond

    def rank_ranges(self, scores: Array, codes: Array) -> tuple[Array, Array]:
        """Each row's lowest rank in its group, and how much higher a draw can make it."""
        low, high = np.empty((2, len(scores)))
        for table, rows in zip(self.tables, rows_by_group(codes, len(self.tables)), strict=True):
            if len(rows):
                low[rows], high[rows] = table.rank(scores[rows], self.resolution)
        return low, high - low


def fit_transport(
    scores: Array,
    codes: Array,
    n_groups: int,
    weights: Array,
    draws: Draws,
    n_quantiles: int,
) -> Transport:
    """Tabulate each group's scores and their barycenter. All weights must be positive."""
    resolution = _resolution(scores)
    order = np.argsort(scores)
    is_near = np.diff(scores[order]) <= resolution
    tied, drawn = order[np.r_[is_near, False] | np.r_[False, is_near]], np.zeros(len(scores))
    drawn[tied] = draws(tied) if len(tied) else []
    # One row has no distribution, so such a group is ranked among all the rows.
    members = [rows if len(rows) > 1 else order for rows in rows_by_group(codes, n_groups)]
    tables = [
        _tabulate(scores[rows], weights[rows], drawn[rows], n_quantiles, resolution)
        for rows in members
    ]
    shares = np.bincount(codes, weights, n_groups) / weights.sum()
    ranks = np.unique(np.concatenate([[table.low, table.high] for table in tables], axis=None))
    if len(ranks) > 4 * n_quantiles:
        ranks = ranks[np.linspace(0, len(ranks) - 1, 4 * n_quantiles).astype(int)]
    barycenter = np.zeros(len(ranks))
    for share, table in zip(shares, tables, strict=True):
        barycenter += share * table.quantile(ranks)
    return Transport(tables, shares, ranks, barycenter, resolution)


def blend(plain: Array, fair: Array, strength: float) -> Array:
    """Predictions part of the way from plain to fair."""
    return (1 - strength) * plain + strength * fair


def _tabulate(
    scores: Array, weights: Array, draws: Array, n_quantiles: int, resolution: float
) -> QuantileTable:
    order = np.argsort(scores)
    scores, weights, draws = scores[order], weights[order], draws[order]
    starts = np.flatnonzero(np.r_[True, np.diff(scores) > resolution])
    high = np.cumsum(np.add.reduceat(weights, starts))
    high /= high[-1]
    low = np.r_[0, high[:-1]]
    # A score that draws cannot split, such as that of a single row, takes its middle rank.
    whole = np.minimum.reduceat(draws, starts) == np.maximum.reduceat(draws, starts)
    kept = np.arange(len(starts))
    if len(kept) > n_quantiles:
        # Closer together in the tails, where neighbouring quantiles lie far apart.
        levels = (1 - np.cos(np.linspace(0, np.pi, n_quantiles))) / 2
        kept = np.unique(np.searchsorted(high, levels))
    middle = (low + high) / 2
    return QuantileTable(
        scores[starts][kept],
        np.where(whole, middle, low)[kept],
        np.where(whole, middle, high)[kept],
    )


def _resolution(scores: Array) -> float:
    """Scores this close count as tied: their last digits vary with the batch or the solver."""
    low, high = np.quantile(np.unique(scores), [0.05, 0.95])
    return float(max(1e-9 * (high - low), 1e-14 * np.abs(scores).max(), np.finfo(float).tiny))
