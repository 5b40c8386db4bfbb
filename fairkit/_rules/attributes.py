"""The groups whose gaps a group-free rule bounds, and the limits that their rates must meet."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairkit._core.constraints import ROUNDING, Constraint
from fairkit._core.counts import ConfusionCounts
from fairkit._core.groups import Groups
from fairkit._core.scored import ScoredRows
from fairkit._rules.curve import CurveBuilder
from fairkit._rules.guarantee import Promise
from fairkit._rules.prices import rate_effects

MAX_BOUNDED_GROUPS, MAX_COMBINATIONS = 50, 200


@dataclass(frozen=True)
class Attribute:
    """Groups whose gap is bounded. `positions` says to which of them each combination belongs."""

    positions: np.ndarray
    names: list[Any]

    def tally(self, tally: ConfusionCounts) -> ConfusionCounts:
        """A tally of the combinations, pooled into these groups."""
        return tally.merge(self.positions, self.names)

    def rows(self, rows: ScoredRows) -> ScoredRows:
        """The rows in these groups."""
        codes = self.positions[rows.groups.codes]
        return rows.regroup(replace(rows.groups, codes=codes, names=self.names))


def bounded_attributes(groups: Groups, intersect: bool) -> list[Attribute]:
    """The combinations of all the sensitive columns, or each column on its own."""
    attributes = [Attribute(np.arange(len(groups)), groups.names)]
    if not intersect and len(groups.columns) > 1:
        attributes = []
        for values in zip(*groups.names, strict=True):
            names = list(dict.fromkeys(values))
            attributes.append(Attribute(np.array([names.index(v) for v in values]), names))
    n_bounded = sum(len(attribute.names) for attribute in attributes)
    if n_bounded > MAX_BOUNDED_GROUPS or len(groups) > MAX_COMBINATIONS:
        raise ValueError(
            f"{groups.source} has {n_bounded:,} groups to compare, in {len(groups):,} "
            f"combinations; the limits are {MAX_BOUNDED_GROUPS} and {MAX_COMBINATIONS}. Merge "
            "groups, or set intersect=False to compare each column on its own."
        )
    return attributes


def cell_effects(
    constraint: Constraint, attributes: list[Attribute], positive: np.ndarray, negative: np.ndarray
) -> np.ndarray:
    """What a positive, and a negative, row of each combination adds to each of the bounded rates.

    `positive` and `negative` are such rows' shares of the table, and the effects are per share.
    """
    effects = []
    for attribute in attributes:
        members = np.eye(len(attribute.names))[attribute.positions].T
        each = rate_effects(constraint, members @ positive, members @ negative)
        effects.append([np.vstack(side[..., None] * members) for side in each])
    return np.concatenate(effects, axis=1)


class Limits:
    """Measures decisions on the choosing rows against each attribute's windows and the capacity.

    Rates are listed by attribute, measure and group, and last comes the share of all rows selected.
    """

    def __init__(
        self,
        rows: ScoredRows,
        attributes: list[Attribute],
        constraint: Constraint,
        tolerance: float,
        confidence: float | None,
        capacity: float | None,
    ) -> None:
        self._rows, self._attributes, self._constraint = rows, attributes, constraint
        self.window, self._room = constraint.window(tolerance), (capacity or 1) + ROUNDING
        shapes = [(len(constraint.measures), len(own.names)) for own in attributes]
        sizes = [n_groups for n_measures, n_groups in shapes for _ in range(n_measures)]
        #: Rates with the same number share a window.
        self.blocks = np.repeat(np.arange(len(sizes)), sizes)
        self._starts = np.cumsum([0, *sizes])
        self._allowances = [np.zeros(shape) for shape in shapes]
        if confidence is not None and tolerance < 1:
            each = 1 - (1 - confidence) / len(attributes)
            promises = (Promise(own.rows(rows), constraint, tolerance, each) for own in attributes)
            self._allowances = [promise.for_prices() for promise in promises]
        #: How far each true rate may lie from the measured one.
        self.reaches = np.concatenate([*self._allowances, 0], axis=None)

    def rates(self, positive: np.ndarray) -> np.ndarray:
        """The measured rates."""
        tally = self._rows.tally(positive)
        values = [self._constraint.values(own.tally(tally)) for own in self._attributes]
        return np.concatenate([*values, tally.pooled().rate("selection_rate")], axis=None)

    def changes(self, positions: np.ndarray) -> np.ndarray:
        """What selecting each of these rows adds to the measured rates: rates by rows."""
        by_cell, cells, shares = self._cells
        return by_cell[:, cells[positions]] * shares[positions]

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, n_groups = self._rows, len(self._rows.groups)
        cells, shares = ~rows.actual * n_groups + rows.groups.codes, rows.shares()
        sizes = np.bincount(cells, shares, 2 * n_groups).reshape(2, -1)
        by_cell = np.hstack(list(cell_effects(self._constraint, self._attributes, *sizes)))
        return np.vstack([by_cell, np.ones(2 * n_groups)]), cells, shares

    def overshoot(self, rates: np.ndarray) -> np.ndarray:
        """For each column of rates, the sum of what passes the limits. It leaves no allowances."""
        (slope, offset), own, starts = self.window, rates[:-1], self._starts[:-1]
        highs = np.maximum.reduceat(own, starts)[self.blocks]
        lows = np.minimum.reduceat(own, starts)[self.blocks]
        over = (own - slope * lows - offset).clip(0) + (highs - slope * own - offset).clip(0)
        return over.mean(axis=0) + (rates[-1] - self._room).clip(0)

    def excess(self, rates: np.ndarray) -> float:
        """How far the worst limit is passed; at most zero if all are met."""
        slope, offset = self.window
        highs = np.maximum.reduceat(rates + self.reaches, self._starts)[:-1]
        lows = np.minimum.reduceat(rates - self.reaches, self._starts)[:-1]
        over = rates[-1] - self._room if self._room < 1 else -np.inf
        return float(max((highs - slope * lows - offset).max(), over))

    def met_by_cuts(self, margins: np.ndarray) -> np.ndarray:
        """Whether selecting the rows with the j highest distinct margins meets all, for each j."""
        ranks = np.unique(-margins, return_inverse=True)[1]
        met = np.append(0, np.cumsum(np.bincount(ranks, self._rows.shares()))) <= self._room
        slope, offset = self.window
        for attribute, allowances in zip(self._attributes, self._allowances, strict=True):
            builder = CurveBuilder(
                replace(attribute.rows(self._rows), scores=margins), self._constraint
            )
            curve = builder.curve(np.arange(len(margins)), len(attribute.names))
            for low, high, reach in zip(curve.low, curve.high, allowances.max(axis=1), strict=True):
                # Treating everyone alike needs no allowance.
                met[1:-1] &= (high + reach <= slope * (low - reach) + offset)[1:-1]
        return met
