"""Which gaps a rule must bound, and which groups are too small to be held to the tolerance."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairkit._core.checks import listing
from fairkit._core.constraints import FINE_STEP, FPR, ROUNDING, SELECTION, TPR, Constraint
from fairkit._core.counts import ConfusionCounts
from fairkit._core.decisions import Decisions
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.intervals import gap_interval
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array


@dataclass(frozen=True)
class Comparison:
    """One gap between groups: in the rates of one decision, with one label as the positive."""

    constraint: Constraint
    decision: int
    label: int
    #: For each group of the rows, its position in `names`; -1 if it is left out.
    positions: Array
    names: list[Any]

    def counts(self, rows: ScoredRows, decisions: Array) -> ConfusionCounts:
        """The confusion counts of the compared groups."""
        return self.pool(rows.one_vs_rest(self.label).confusion(decisions == self.decision))

    def pool(self, counts: ConfusionCounts) -> ConfusionCounts:
        """Counts by the rows' groups, as counts by the compared ones."""
        merged = counts.merge(self.positions, [*self.names, None])  # -1 is the last
        sums: dict[str, Any] = {name: values[:-1] for name, values in merged.sums().items()}
        return replace(merged, names=self.names, **sums)

    def among(self, kept: Array) -> "Comparison":
        """The comparison of the groups in a mask."""
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        names = [self.names[position] for position in np.flatnonzero(kept)]
        return replace(self, positions=renumbered[self.positions], names=names)

    def steps(self, rows: ScoredRows) -> Array:
        """The most that one row moves each group's measures; infinite where one is undefined."""
        rows = rows.one_vs_rest(self.label)
        if rows.weights is None:
            totals = self.pool(rows.confusion(rows.actual)).weight[:, [0, -1]]
            heaviest: Array = np.ones(totals.shape)
        else:
            size = 2 * len(self.names) + 2  # the last two cells take the groups that are left out
            cells = (2 * self.positions % size)[rows.groups.codes] + rows.actual
            sums, maxima = np.bincount(cells, rows.weights, size), np.zeros(size)
            np.maximum.at(maxima, cells, rows.weights)
            totals, heaviest = sums[:-2].reshape(-1, 2), maxima[:-2].reshape(-1, 2)
        steps = np.zeros(len(totals))
        for rate in self.constraint.rates:
            labels = {SELECTION: [0, 1], FPR: [0], TPR: [1]}[rate]
            total, row = totals[:, labels].sum(axis=1), heaviest[:, labels].max(axis=1)
            step = np.divide(row, total, out=np.full(len(total), np.inf), where=total > 0)
            steps = np.maximum(steps, step * self.constraint.measures[0].get(rate, 1))
        return steps


@dataclass(frozen=True)
class Criterion:
    """All the gaps that must be within the tolerance. Its own gap is the widest."""

    comparisons: list[Comparison]

    @classmethod
    def of(
        cls,
        constraint: Constraint,
        groups: Groups,
        decisions: Decisions | None = None,
        intersect: bool = True,
    ) -> "Criterion":
        """Compare the combinations of the sensitive columns, or else each column's own groups."""
        attributes = [(np.arange(len(groups)), groups.names)]
        if not intersect and len(groups.columns) > 1:
            attributes = []
            for values in zip(*groups.names, strict=True):
                names = list(dict.fromkeys(values))
                attributes.append((np.array([names.index(value) for value in values]), names))
        rates = [(constraint, 1, 1)] if decisions is None else _one_vs_rest(constraint, decisions)
        return cls([Comparison(*rate, *attribute) for attribute in attributes for rate in rates])

    def counts(self, rows: ScoredRows, decisions: Array) -> list[ConfusionCounts]:
        """The counts behind each comparison."""
        return [comparison.counts(rows, decisions) for comparison in self.comparisons]

    def gap(self, counts: list[ConfusionCounts]) -> float:
        """The widest gap."""
        pairs = zip(self.comparisons, counts, strict=True)
        return max(comparison.constraint.gap(sums) for comparison, sums in pairs)

    def gap_interval(self, counts: list[ConfusionCounts]) -> tuple[float, float]:
        """A 95% interval for the widest gap, by Bonferroni's inequality."""
        level, intervals = 1 - 0.05 / len(counts), []
        for comparison, sums in zip(self.comparisons, counts, strict=True):
            interval = _bootstrap_interval if callable(comparison.constraint.name) else gap_interval
            intervals.append(interval(comparison.constraint, sums, level))
        low, high = np.max(intervals, axis=0).tolist()
        return low, high

    def by_size(
        self,
        rows: ScoredRows,
        tolerance: float,
        favored_share: Callable[[], float],
        *,
        guaranteed: bool = False,
    ) -> "GroupSizes":
        """Find the groups in which one row moves a rate by more than the tolerance.

        The 80% rule's tolerance is a part of the favoured share, so its steps are too.
        """
        constraint = self.comparisons[0].constraint
        steps = [comparison.steps(rows) for comparison in self.comparisons]
        if tolerance >= constraint.no_limit:
            steps = [np.where(np.isinf(step), np.inf, 0) for step in steps]
        elif constraint.name == "disparate_impact":
            share = max(favored_share(), 1 / len(rows))
            steps = [step / share for step in steps]
        held = [np.isfinite(step) & (step <= tolerance + ROUNDING) for step in steps]
        small = [
            comparison.names[position]
            for comparison, mask in zip(self.comparisons, held, strict=True)
            for position in np.flatnonzero(~mask)
        ]
        if not self._among(held).comparisons:
            # No two groups are large, so the largest meet as nearly as they can: within half a row.
            coarsest = max(tolerance + ROUNDING, FINE_STEP, 2 * min(step.min() for step in steps))
            held = [np.isfinite(step) & (step <= coarsest) for step in steps]
            used = [step[mask].max(initial=0) for step, mask in zip(steps, held, strict=True)]
            tolerance = max(tolerance, min(max(used) / 2, 0.5))

        if guaranteed and not self._among(held).comparisons:  # a guarantee must be about some gap
            held = [np.isfinite(step) for step in steps]
        bounded = self._among(held)
        for comparison in bounded.comparisons:
            comparison.constraint.check_groups(comparison.names)
        measured = bounded if bounded.comparisons else self._among(list(map(np.isfinite, steps)))
        if not measured.comparisons:
            first = self.comparisons[0]
            first.constraint.values(first.counts(rows, rows.actual))  # names the undefined rate
        return GroupSizes(held, tolerance, list(dict.fromkeys(small)), bounded, measured)

    def _among(self, masks: list[Array]) -> "Criterion":
        pairs = zip(self.comparisons, masks, strict=True)
        return Criterion([comparison.among(mask) for comparison, mask in pairs if mask.sum() > 1])


@dataclass(frozen=True)
class GroupSizes:
    """Which groups set a rule, and which only follow it."""

    #: For each comparison, a mask of the groups that are held to `tolerance`.
    held: list[Array]
    #: Wider than was asked only if no two groups are large.
    tolerance: float
    small_groups: list[Any]
    #: The comparisons between held groups.
    bounded: Criterion
    #: Those whose gap is reported: the same or, if there are none, those between all groups.
    measured: Criterion


def _one_vs_rest(constraint: Constraint, decisions: Decisions) -> list[tuple[Constraint, int, int]]:
    """Any decisions and labels as binary comparisons: (constraint, decision, label)."""
    if decisions.is_binary:
        return [(constraint, 1, 1)]
    constraint.check_linear("with more than two decisions or labels")
    names, labels = decisions.names, decisions.labels
    if constraint.name == "disparate_impact":
        return [(Constraint(constraint.name), decisions.favorable, 1)]
    # Of two decisions, one's gap is the other's.
    compared = [1] if len(names) == 2 else range(len(names))
    if constraint.name == "demographic_parity":
        return [(constraint, decision, 1) for decision in compared]
    if constraint.name == "equalized_odds" and len(labels) > 2:
        within = Constraint("equal_opportunity")
        return [(within, decision, label) for decision in compared for label in range(len(labels))]
    if decisions.positive is not None:
        return [(constraint, decision, decisions.positive) for decision in compared]
    if set(names) == set(labels):
        return [(constraint, names.index(name), label) for label, name in enumerate(labels)]
    raise InputError(
        Parameter("constraint", constraint.name),
        f" compares rates within a true label. Name one of {listing(labels)} as ",
        Parameter("pos_label"),
        ", or use 'equalized_odds' for all of them.",
    )


def _bootstrap_interval(
    constraint: Constraint, counts: ConfusionCounts, confidence: float
) -> tuple[float, float]:
    """For a user's function of the counts: percentiles over 1,000 resamples of each group."""
    rng, values = np.random.default_rng(0), []
    for rows, weights in zip(counts.rows, counts.weight, strict=True):
        drawn = rng.multinomial(rows.sum(), rows / rows.sum(), 1000)
        values.append(constraint.nonlinear_values(drawn * weights / np.maximum(rows, 1)))
    tail = (1 - confidence) / 2
    low, high = np.nanquantile(np.ptp(values, axis=0), [tail, 1 - tail])
    return min(low, constraint.gap(counts)), high
