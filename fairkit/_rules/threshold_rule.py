"""A rule of thresholds by group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairkit._core.counts import ConfusionCounts
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array, ArrayLike


@dataclass(frozen=True)
class ThresholdRule:
    """A row is positive above its group's threshold, which may be drawn from several.

    Both arrays have a row per group; a group with fewer thresholds has probabilities of zero.
    """

    thresholds: Array
    probabilities: Array
    #: What stands in for an infinite threshold when margins are measured.
    limits: tuple[float, float] = (-np.inf, np.inf)
    #: Where ties are split, the draw at which each group's second threshold takes over. It parts
    #: the choosing rows in just the shares that `probabilities` gives.
    cuts: Array | None = None
    #: For a mixture, what is added to each group's draws, modulo one.
    shifts: Array | None = None
    #: Gives what the thresholds apply to, if that is not the score.
    ranking: Callable[[ScoredRows], Array] | None = None

    @classmethod
    def single(cls, thresholds: ArrayLike, limits: tuple[float, float]) -> "ThresholdRule":
        """One threshold for each group."""
        return cls(np.array(thresholds)[:, None], np.ones((len(thresholds), 1)), limits)

    @property
    def is_random(self) -> bool:
        """Whether any group mixes thresholds."""
        return self.thresholds.shape[1] > 1

    @property
    def uses_costs(self) -> bool:
        """Whether new rows must bring their own costs."""
        return self.ranking is not None

    @property
    def likeliest(self) -> Array:
        """Each group's likeliest threshold."""
        return self.thresholds[np.arange(len(self.thresholds)), self.probabilities.argmax(axis=1)]

    def ranked(self, rows: ScoredRows) -> ScoredRows:
        """The rows, with what the thresholds apply to as their scores."""
        return rows if self.ranking is None else replace(rows, scores=self.ranking(rows))

    def decide(self, rows: ScoredRows) -> Array:
        """Which rows are positive."""
        rows = self.ranked(rows)
        return rows.scores > self._row_thresholds(rows)

    def margins(self, rows: ScoredRows) -> Array:
        """How far each row is above its threshold. It is never zero."""
        rows = self.ranked(rows)
        thresholds = self._row_thresholds(rows)
        distances = np.abs(rows.scores - thresholds.clip(*self.limits))
        return np.where(rows.scores > thresholds, 1, -1) * np.maximum(distances, 1e-300)

    def draws(self, rows: ScoredRows) -> Array:
        """The number that picks a row's threshold by `probabilities`; NaN if none matters."""
        rows, draws = self.ranked(rows), np.full(len(rows), np.nan)
        if len(between := self.between(rows)):
            draws[between] = self._draws(rows, between)
        return draws

    def between(self, ranked: ScoredRows) -> Array:
        """The positions of the rows that lie between their group's thresholds."""
        if not self.is_random:
            return np.zeros(0, dtype=np.intp)
        lowest, highest = self.thresholds.min(axis=1), self.thresholds.max(axis=1)
        return np.flatnonzero(ranked.above(lowest) & ~ranked.above(highest))

    def drawn_thresholds(self, codes: Array, draws: Array) -> Array:
        """The threshold that each draw picks in its group."""
        picked = np.zeros(len(codes), dtype=np.intp)
        for passed in np.cumsum(self.probabilities, axis=1).T[:-1]:
            picked += draws >= passed[codes]
        return self.thresholds[codes, picked]

    def expected_counts(self, rows: ScoredRows) -> ConfusionCounts:
        """The outcomes on these rows and their costs, averaged over the draws."""
        rows = self.ranked(rows)
        counts = [
            rows.confusion(rows.above(column), with_costs=True) for column in self.thresholds.T
        ]
        averaged: dict[str, Any] = {
            name: np.einsum("gt,tgc->gc", self.probabilities, [c.sums()[name] for c in counts])
            for name in counts[0].sums()
        }
        return replace(counts[0], **averaged)

    def _row_thresholds(self, ranked: ScoredRows) -> Array:
        codes = ranked.groups.codes
        thresholds = self.likeliest[codes]
        if len(between := self.between(ranked)):
            thresholds[between] = self.drawn_thresholds(
                codes[between], self._draws(ranked, between)
            )
        return thresholds

    def _draws(self, rows: ScoredRows, positions: Array) -> Array:
        draws, codes = rows.draws(positions), rows.groups.codes[positions]
        if self.shifts is not None:
            return (draws + self.shifts[codes]) % 1
        if self.cuts is None:
            return draws
        cuts, first = self.cuts[codes, 0], self.probabilities[codes, 0]
        above = first + (draws - cuts) / (1 - cuts) * (1 - first)
        return np.where(draws < cuts, draws / cuts * first, above)


def score_limits(scores: Array, margin: float = 0.0) -> tuple[float, float]:
    """Finite thresholds below and above every probability, and all of these scores."""
    return min(0.0, scores.min()) - margin - 1e-6, max(1.0, scores.max()) + margin + 1e-6
