"""Choosing the map to the barycenter, and what each strength of it does to the choosing rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairkit._core.checks import show
from fairkit._core.distributions import distribution_gap, gap_noise
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.scored import ScoredValues
from fairkit._core.typing import Array
from fairkit._rules import warnings
from fairkit._rules.quantile_transport import Transport, blend, fit_transport

# The standard error of a group's median rank above which the group is called small.
_NOISY = 0.05
# A draw that moves a row by less than this share of its group decides nothing.
_COARSE = 0.002


@dataclass(frozen=True)
class TransportResult:
    """The map, the rows that it was taken from, and their predictions at full strength."""

    transport: Transport
    rows: ScoredValues
    fair: Array

    @property
    def drawn_share(self) -> float:
        """The share of the rows whose place among tied ones a draw decides."""
        widths = self.transport.rank_ranges(self.rows.scores, self.rows.groups.codes)[1]
        return float(np.average(widths > _COARSE, weights=self.rows.weights))

    def gap(self, strength: float, counted: Array | None = None) -> float:
        """The parity gap at a strength, of all groups or of those in a mask."""
        values, groups = blend(self.rows.scores, self.fair, strength), self.rows.groups
        return distribution_gap(
            values, groups.codes, len(groups), self.rows.weights, counted=counted
        )

    def error(self, strength: float) -> float:
        """The mean squared error at a strength. It needs the targets."""
        values = blend(self.rows.scores, self.fair, strength)
        return float(np.average((values - self.rows.targets) ** 2, weights=self.rows.weights))

    def warnings(self, strength: float) -> Iterator[FairnessWarning]:
        """Of a small group, of draws, and of more of a gap than their luck explains."""
        groups = self.rows.groups
        noise, sizes = gap_noise(groups, self.rows.weights), groups.sizes()
        if strength > 0 and noise.max() > _NOISY:
            yield FairnessWarning(
                f"In the group {show(groups.names[noise.argmax()])}, {sizes[noise.argmax()]:,} "
                "rows are too few to measure a distribution: on new rows, expect a gap of "
                f"{noise.max():.2g} and more. Use more rows, or merge small groups.",
                kind="too_few_rows",
            )
        if strength > 0 and (share := self.drawn_share):
            yield warnings.drawn(share, "their scores tie, and the draw sets their order.")
        if strength == 1 and self.gap(1) > 0.02 + 1 / np.sqrt(max(sizes.min(), 1)):
            yield FairnessWarning(
                f"A gap of {self.gap(1):.3f} remains, because identical rows, or rows with much of "
                "the weight, cannot be spread over several predictions. Set key_column to an id "
                "that differs by row.",
                kind="identical_rows",
            )


def choose_transport(rows: ScoredValues, n_quantiles: int = 1000) -> TransportResult:
    """Tabulate each group's scores and their barycenter."""
    codes = rows.groups.codes
    transport = fit_transport(
        rows.scores, codes, len(rows.groups), rows.weights, rows.draws, n_quantiles
    )
    return TransportResult(transport, rows, transport(rows.scores, codes, rows.draws))
