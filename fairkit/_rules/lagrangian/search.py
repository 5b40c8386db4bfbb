"""The cheapest fair rule for any decisions and labels, with or without the group.

Each row has a chance of each group and label, and so an expected cost of each decision and an
expected effect on each rate (Menon and Williamson, 2018; Xian and Zhao, 2024). Multipliers that are
right for the expected rates are then corrected until the measured rates are fair.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from operator import attrgetter

import numpy as np

from fairkit._core.exceptions import FairnessWarning
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules import warnings
from fairkit._rules.criterion import Criterion, GroupSizes
from fairkit._rules.lagrangian.limits import RateLimits, TargetRates
from fairkit._rules.lagrangian.multiplier_search import MultiplierSearch
from fairkit._rules.lagrangian.rule import LagrangianRule, expected_costs
from fairkit._rules.lagrangian.smoothed_dual import SmoothedDual
from fairkit._rules.probability_calibration import GroupCalibration, LabelCalibration
from fairkit._rules.result import WORTH_A_DRAW, RuleResult

_ROUNDS = 40
# The correction stops at a fair rule that leaves no more of the tolerance unused.
_CLOSE = 0.001
# The local search runs if a rule costs this much more than expected, as a share of the stakes.
_SHORT = 0.01
# To give up more than this share of what the model saves over one answer for all is expensive.
_EXPENSIVE = 0.25
# The standard errors by which rates may be off, in turn, where chance stands in the way.
_ERRORS = (0.125, 0.25, 0.5, 1.0, 2.0)
# Rows count as tied if this share of them are.
_TIED = 0.002


@dataclass(frozen=True)
class _Candidate:
    """A rule, its decisions on the choosing rows, and what it is expected to cost."""

    cost: float
    rule: LagrangianRule
    decisions: Array
    #: Whether its measured rates meet the limits only to within their sampling error.
    is_approximate: bool = False


_COST = attrgetter("cost")


class LagrangianSearch:
    """Calibrates once, then gives the cheapest rule for any tolerance.

    Where the rows have `group_scores`, the rule is not told the group.
    """

    def __init__(
        self,
        rows: ScoredRows,
        criterion: Criterion,
        capacities: Array,
        *,
        randomize: bool | str = "auto",
    ) -> None:
        self._rows, self._criterion, self._capacities = rows, criterion, capacities
        self._weights, self._randomize = rows.shares(), randomize
        labels = LabelCalibration.fit(rows)
        groups = None if rows.group_scores is None else GroupCalibration.fit(rows, labels(rows))
        offsets = np.zeros((len(capacities), len(rows.groups) * rows.costs.shape[1]))
        self._plain = LagrangianRule(labels, groups, offsets)
        self._joint = self._plain.joint(rows)
        self._costs = expected_costs(rows, self._joint)

    def choose(
        self, tolerance: float, confidence: float | None = None, random_state: RandomState = None
    ) -> RuleResult:
        """The cheapest rule whose measured gap is within the tolerance. It needs no seed."""
        rows, free = self._rows, self._unconstrained
        sizes = self._criterion.by_size(
            rows, tolerance, self._favored_share, guaranteed=confidence is not None
        )
        best, ideal = free, free.cost
        if tolerance < 1:
            width = sizes.tolerance if confidence is None else tolerance
            limits = RateLimits(rows, sizes.bounded, width, self._capacities, confidence)
            if limits.excess(limits.rates(free.decisions)) > 0:
                best, ideal = self._fair(limits, self._plain.offsets)
            if sizes.small_groups and rows.group_scores is None:
                start = self._small_group_offsets(best, sizes)
                excess = limits.excess(limits.rates(best.decisions))
                followed = self._candidate(best.rule.offsets + start, best.rule.temperature)
                best = replace(followed, is_approximate=best.is_approximate)
                if limits.excess(limits.rates(best.decisions)) > max(excess, 0):
                    best, ideal = self._fair(limits, start)

        drawn = float(self._weights @ ~np.isnan(best.rule.draws(rows)))
        result = RuleResult(
            best.rule, rows, best.decisions, free.decisions, tolerance, sizes, drawn
        )
        return replace(result, findings=list(self._findings(result, best, ideal)))

    @cached_property
    def _unconstrained(self) -> _Candidate:
        limits = RateLimits(self._rows, Criterion([]), 1.0, self._capacities)
        plain = self._candidate(self._plain.offsets)
        if limits.excess(limits.rates(plain.decisions)) <= 0:
            return plain
        return self._cheapest(limits, self._plain.offsets)[0]

    def _favored_share(self) -> float:
        first = self._criterion.comparisons[0]
        is_favored = self._unconstrained.decisions == first.decision
        return float(self._weights @ (is_favored == first.constraint.positive_is_favorable))

    def _cheapest(self, limits: RateLimits, base: Array) -> tuple[_Candidate, float]:
        """The best rule found on top of some offsets, and its cost if rows could be split."""
        dual = SmoothedDual(self._costs + base @ self._joint, self._joint, self._weights, limits)
        first = dual.solve(margins=limits.margins)
        chances = dual.chances(dual.adjusted_costs(first))
        ideal = float(self._weights @ (chances * self._costs).sum(axis=0))
        fair, nearest = self._corrected(dual, limits, base)
        best = min([*filter(None, [fair]), *self._constants], key=_COST, default=None)
        cost = np.inf if best is None else best.cost

        worth = WORTH_A_DRAW * (ideal - self._least_possible_cost)
        if cost - ideal > worth and self._randomize and self._has_ties:
            drawing = self._corrected(dual, limits, base, temperature=dual.temperature)[0]
            if drawing and cost - drawing.cost > worth:
                return drawing, ideal
        # Margins stand for the noise, so a search that follows it has no place beside them.
        if limits.margins.any():
            return best or nearest, ideal

        search = MultiplierSearch(dual, limits)
        for decision in limits.decisions[len(limits.windows) :]:
            filled = search.filled((fair or nearest).rule.offsets - base, decision)
            best = self._better(best, filled + base, limits)
        enough = ideal + _SHORT * dual.scale
        if best is None or best.cost > enough:
            for offsets in search.improvements(first, np.inf if best is None else best.cost):
                best = self._better(best, offsets + base, limits)
                if best is not None and best.cost <= enough:
                    break
        return best or nearest, ideal

    def _fair(self, limits: RateLimits, base: Array) -> tuple[_Candidate, float]:
        """`_cheapest`, unless chasing chance in the measured rates costs much.

        That buys nothing on new rows, so each rate may then be off by a part of its sampling error.
        """
        best, ideal = self._cheapest(limits, base)
        free = self._unconstrained
        much = self._much(free.cost)
        is_fair = limits.excess(limits.rates(best.decisions)) <= 0
        if limits.margins.any() or (is_fair and best.cost - free.cost <= much):
            return best, ideal
        rates, least = limits.rates(free.decisions), ideal
        if self._rows.group_scores is not None and len(limits.windows) > 2:
            # With many rates the expected ones are partly chance too, as they were learnt.
            least = self._cheapest(limits.widened(_ERRORS[-1], rates), base)[0].cost
        if is_fair and best.cost - least <= much:
            return best, ideal
        for n_errors in _ERRORS:
            wider = limits.widened(n_errors, rates)
            near, ideal = self._cheapest(wider, base)
            if near.cost - least <= much and wider.excess(limits.rates(near.decisions)) <= 0:
                return replace(near, is_approximate=True), ideal
        return best, ideal

    def _corrected(
        self, dual: SmoothedDual, limits: RateLimits, base: Array, temperature: float = 0.0
    ) -> tuple[_Candidate | None, _Candidate]:
        """Shift expected rates toward measured ones. Gives the best fair rule and the nearest."""
        shifts, squeeze = np.zeros(len(limits.decisions)), 0.0
        fair, nearest, least = None, None, np.inf
        for turn in range(_ROUNDS):
            offsets = dual.solve(shifts, limits.margins + squeeze)
            candidate = self._candidate(offsets + base, temperature)
            expected = dual.expected_rates(dual.chances(dual.adjusted_costs(offsets)))
            rates = limits.rates(candidate.decisions)
            excess = limits.excess(rates)
            if nearest is None or abs(excess) < least:
                nearest, least = candidate, abs(excess)
            if excess <= 0:
                fair = min(candidate, fair or candidate, key=_COST)
                if excess > -_CLOSE and turn > 1:
                    break
            # Steps shrink, since measured rates move in jumps, and the aim moves inward.
            shifts += (rates - expected - shifts) / (1 + turn / 4)
            if excess > 0 and turn > 1:
                squeeze += min(excess, 0.004) / 8 + 1e-5
        assert nearest is not None
        return fair, nearest

    def _small_group_offsets(self, large: _Candidate, sizes: GroupSizes) -> Array:
        """Offsets for known small groups alone, which bring their rates to the others' mean."""
        rows, comparisons, targets = self._rows, [], []
        for comparison, held in zip(self._criterion.comparisons, sizes.held, strict=True):
            small = ~held & np.isfinite(comparison.steps(rows))
            if held.any() and small.any():
                pooled = comparison.among(held).counts(rows, large.decisions).pooled()
                comparisons.append(comparison.among(small))
                targets.append(comparison.constraint.values(pooled).repeat(small.sum()))
        if not comparisons:
            return self._plain.offsets
        in_small = np.any([each.positions >= 0 for each in comparisons], axis=0)
        members = np.flatnonzero(in_small[rows.groups.codes])
        part, joint = rows.take(members), self._joint[:, members]
        limits = TargetRates(
            part, Criterion(comparisons), len(self._costs), np.concatenate(targets)
        )
        costs = self._costs[:, members] + large.rule.offsets @ joint
        return SmoothedDual(costs, joint, part.shares(), limits, temperature=0.01).solve()

    def _candidate(self, offsets: Array, temperature: float = 0.0) -> _Candidate:
        rule = replace(self._plain, offsets=offsets, temperature=temperature)
        decisions = rule.pick(self._costs + offsets @ self._joint, self._rows)
        costs = np.take_along_axis(self._costs, decisions[None], axis=0)[0]
        return _Candidate(float(self._weights @ costs), rule, decisions)

    def _better(
        self, best: _Candidate | None, offsets: Array, limits: RateLimits
    ) -> _Candidate | None:
        candidate = self._candidate(offsets)
        is_fair = limits.excess(limits.rates(candidate.decisions)) <= 0
        return candidate if is_fair and (best is None or candidate.cost < best.cost) else best

    @cached_property
    def _constants(self) -> list[_Candidate]:
        """The cheapest rule that gives everyone one decision, and so has no gap, if any."""
        costs = np.where(self._capacities < 1, np.inf, self._costs @ self._weights)
        offsets = self._plain.offsets.copy()
        offsets[costs.argmin()] = -1e30  # which no cost reaches
        return [self._candidate(offsets)] if np.isfinite(costs.min()) else []

    @cached_property
    def _least_possible_cost(self) -> float:
        """What the rows would cost if their labels were known."""
        rows = self._rows
        paid = [rows.paid(np.full(len(rows), decision)) for decision in range(len(self._costs))]
        return float(self._weights @ np.min(paid, axis=0))

    @cached_property
    def _has_ties(self) -> bool:
        """Whether many rows have one and the same difference between two decisions' costs."""
        most, scale = max(1, _TIED * len(self._weights)), np.abs(self._costs).max() or 1.0
        differences = ((one - other) / scale for one, other in combinations(self._costs, 2))
        return any(
            np.unique(each.round(12), return_counts=True)[1].max() > most for each in differences
        )

    def _much(self, cost: float) -> float:
        """An expensive share of what a rule at this cost saves over one answer for all."""
        return _EXPENSIVE * (self._constants[0].cost - cost) if self._constants else np.inf

    def _findings(
        self, result: RuleResult, best: _Candidate, ideal: float
    ) -> Iterator[FairnessWarning]:
        rows, free = self._rows, self._unconstrained
        if result.drawn_share and self._randomize is not True:
            why = "they are tied, or nearly, between decisions, and splitting them is cheaper."
            yield warnings.drawn(result.drawn_share, why)
        if best.is_approximate and not result.met:
            yield warnings.missed(
                result.gap,
                result.tolerance,
                "The excess is within the sampling error of groups this small, and closing it "
                "would cost much of what the model saves. Add rows, or merge small groups.",
            )
        worth = WORTH_A_DRAW * (free.cost - self._least_possible_cost)
        much = self._much(free.cost)
        if rows.group_scores is not None and best.cost - free.cost > max(much, worth):
            share = (best.cost - free.cost) / max(
                self._constants[0].cost - free.cost, best.cost - free.cost
            )
            yield _expensive(share, is_uninformed=ideal - free.cost > much)
        if rows.costs.shape == (2, 2):
            capacity = self._capacities[1] if self._capacities[1] < 1 else None
            yield from warnings.one_sided(rows, best.decisions, free.decisions, capacity)


def _expensive(share: float, *, is_uninformed: bool) -> FairnessWarning:
    cause, advice = "", " Loosen the tolerance."
    if is_uninformed:
        cause = (
            " Apart from what they say about the outcome, the features say too little about the "
            "group to close the gap cheaply."
        )
        advice = " Loosen the tolerance, or see what GroupThresholdClassifier would cost."
    return FairnessWarning(
        f"Closing the gap without the group is expensive: it takes about {share:.0%} of what the "
        f"model saves over one answer for all.{cause}",
        advice,
        kind="expensive",
        has_advice=True,
    )
