"""A rule of thresholds, and what it does to the rows that chose it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.scored import ScoredRows

# A rule that draws must save this share of the cost, unless draws were asked for.
WORTH_A_DRAW = 0.01


@dataclass(frozen=True)
class Choice:
    """A chosen rule. `tally` is by group; `compared` is by what the constraint compares."""

    rule: Any
    tally: ConfusionCounts
    compared: ConfusionCounts
    #: The tally averaged over the rule's draws.
    expected: ConfusionCounts
    gap: float
    met: bool
    caveats: list[FairnessWarning]


@dataclass(frozen=True)
class ThresholdRule:
    """A row is positive above its group's threshold, which may be drawn from several.

    Both arrays have a row per group; a group with fewer thresholds has probabilities of zero.
    """

    thresholds: np.ndarray
    probabilities: np.ndarray
    #: What stands in for an infinite threshold when margins are measured.
    limits: tuple[float, float] = (-np.inf, np.inf)
    #: The draws at which each group's next threshold takes over, where ties are split. They part
    #: the choosing rows in just the shares that `probabilities` gives.
    cuts: np.ndarray | None = None
    #: Gives what the thresholds apply to, if that is not the score.
    ranking: Callable[[ScoredRows], np.ndarray] | None = None

    @classmethod
    def single(cls, thresholds: Any, limits: tuple[float, float]) -> "ThresholdRule":
        """One threshold for each group."""
        return cls(np.array(thresholds)[:, None], np.ones((len(thresholds), 1)), limits)

    @property
    def is_random(self) -> bool:
        """Whether any group mixes thresholds."""
        return self.thresholds.shape[1] > 1

    def decide(self, rows: ScoredRows) -> np.ndarray:
        """Which rows are positive. Only those between their group's thresholds need a draw."""
        rows = self._ranked(rows)
        positive = rows.above(self.thresholds[:, 0])
        if self.is_random and len(unsure := np.flatnonzero(self._between(rows))):
            positive[unsure] = rows.scores[unsure] > self._row_thresholds(rows, unsure)
        return positive

    def drawn(self, rows: ScoredRows) -> np.ndarray:
        """Which rows' decisions depend on their draws."""
        return self._between(self._ranked(rows))

    def margins(self, rows: ScoredRows) -> np.ndarray:
        """How far each row is above its threshold. It is never zero."""
        rows = self._ranked(rows)
        thresholds = self._row_thresholds(rows, np.arange(len(rows.scores)))
        distances = np.abs(rows.scores - np.clip(thresholds, *self.limits))
        return np.where(rows.scores > thresholds, 1, -1) * np.maximum(distances, 1e-300)

    def expected_tally(self, rows: ScoredRows) -> ConfusionCounts:
        """The outcomes on these rows, averaged over the draws."""
        rows = self._ranked(rows)
        tallies = [rows.tally(rows.above(own), with_costs=True) for own in self.thresholds.T]
        averaged: dict[str, Any] = {
            name: np.einsum("gt,tgc->gc", self.probabilities, [t.sums()[name] for t in tallies])
            for name in tallies[0].sums()
        }
        return replace(tallies[0], **averaged)

    @property
    def uses_costs(self) -> bool:
        """Whether new rows must bring their own costs."""
        return self.ranking is not None

    def _ranked(self, rows: ScoredRows) -> ScoredRows:
        return rows if self.ranking is None else replace(rows, scores=self.ranking(rows))

    def _between(self, rows: ScoredRows) -> np.ndarray:
        return rows.above(self.thresholds.min(axis=1)) & ~rows.above(self.thresholds.max(axis=1))

    def _row_thresholds(self, rows: ScoredRows, positions: np.ndarray) -> np.ndarray:
        codes = rows.groups.codes[positions]
        drawn = np.zeros(len(codes), dtype=np.intp)
        if self.is_random:
            uniforms = rows.draws(positions)
            cuts = np.cumsum(self.probabilities, axis=1)[:, :-1] if self.cuts is None else self.cuts
            for passed in cuts.T:
                drawn += uniforms >= passed[codes]
        return self.thresholds[codes, drawn]


def score_limits(scores: np.ndarray, margin: float = 0.0) -> tuple[float, float]:
    """Finite thresholds below and above every probability, and all of these scores."""
    return min(0.0, scores.min()) - margin - 1e-6, max(1.0, scores.max()) + margin + 1e-6
