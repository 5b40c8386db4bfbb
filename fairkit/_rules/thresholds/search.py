"""Choosing a threshold for each group: on which ranking, and whether draws may split ties."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fairkit._core.constraints import ROUNDING, Constraint
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules import warnings
from fairkit._rules.criterion import Criterion
from fairkit._rules.guarantee import GapConfidenceBound
from fairkit._rules.probability_calibration import Calibration
from fairkit._rules.result import WORTH_A_DRAW, RuleResult
from fairkit._rules.small_groups import with_small_groups
from fairkit._rules.threshold_rule import ThresholdRule
from fairkit._rules.thresholds.draw_alignment import align_draws
from fairkit._rules.thresholds.expected_savings import ExpectedSavings
from fairkit._rules.thresholds.solver import NonlinearSolver, ThresholdSolver, TieSplittingSolver

# Past so many rows, a sample of them settles the ranking.
_MANY_ROWS, _SAMPLE = 100_000, 20_000

Solution = tuple[ThresholdRule, list[FairnessWarning]]


class ThresholdSearch:
    """Gives the cheapest rule for any tolerance. The large groups set it, and small ones follow."""

    def __init__(
        self,
        rows: ScoredRows,
        constraint: Constraint,
        *,
        capacity: float | None = None,
        rank_by: str = "auto",
        randomize: bool | str = "auto",
    ) -> None:
        self._rows = rows
        self._errors = replace(rows, costs=rows.costs.as_errors(rows.groups.codes))
        rank_by = "score" if rows.costs.by_group else rank_by
        randomize = randomize if randomize == "auto" else bool(randomize)
        self._settings = _Settings(constraint, capacity, rank_by, randomize)
        self._searches: dict[bytes, _LargeGroupSearch] = {}

    def choose(
        self, tolerance: float, confidence: float | None = None, random_state: RandomState = None
    ) -> RuleResult:
        """The cheapest rule within the tolerance; with `confidence`, in the population."""
        rows, constraint, capacity = (
            self._errors,
            self._settings.constraint,
            self._settings.capacity,
        )
        sizes = Criterion.of(constraint, rows.groups).by_size(
            rows, tolerance, self._favored_share, guaranteed=confidence is not None
        )
        (held,) = sizes.held
        search = self._among(held)
        # A mixture's expected rates move in no steps, however few the rows.
        width = tolerance if len(constraint.rates) > 1 else sizes.tolerance
        solve: Callable[[ThresholdSolver], Solution]
        if confidence is None or tolerance >= constraint.no_limit:
            ranking = search.ranking(width)
            solver, solve = search.solver(ranking), partial(search.cheapest, tolerance=width)
        else:
            ranking, solver, solve = search.guaranteed(tolerance, confidence, random_state)
        ranking = None if ranking is None else ranking.for_all_groups(held)
        ranked = rows if ranking is None else replace(rows, scores=ranking(rows))
        large = ranked.of_groups(held)

        free = solver.unconstrained()
        while True:
            rule, findings = solve(solver)
            if rule.is_random and rule.cuts is None:
                rule = align_draws(rule, large, constraint, width)
            if not held.all():
                counts = large.confusion(rule.decide(large))
                rule = with_small_groups(rule, counts, ranked, held, constraint)
            decisions = rule.decide(ranked)
            if capacity is None or not solver.capacity:
                break
            if (excess := ranked.shares() @ decisions - capacity) <= 2 * ROUNDING:
                break
            # A mixture's draws, a small group or the pilot's rows took more than their share.
            spare = capacity - solver.capacity
            solver = copy(solver)
            solver.capacity = max(capacity - 1.5 * spare - excess, 0)

        unconstrained = ranked.above(_for_all_groups(free, held, large))
        result = RuleResult(
            replace(rule, ranking=ranking),
            self._rows,
            decisions,
            unconstrained,
            tolerance,
            sizes,
            drawn_share=float(ranked.shares()[rule.between(ranked)].sum()) if rule.is_random else 0,
            expected=rule.expected_counts(ranked) if rule.is_random else None,
        )
        findings += warnings.one_sided(rows, decisions, unconstrained, capacity)
        return replace(result, findings=findings + self._about_draws(result, ranked))

    def _among(self, held: Array) -> "_LargeGroupSearch":
        if (key := held.tobytes()) not in self._searches:
            self._searches[key] = _LargeGroupSearch(self._errors.of_groups(held), self._settings)
        return self._searches[key]

    def _favored_share(self) -> float:
        """The share of rows that get the favourable decision with no constraint."""
        rows = self._errors
        solver = self._among(rows.groups.sizes() > 0).solver(None)
        share = float(solver.rows.shares() @ solver.unconstrained().decide(solver.rows))
        return share if self._settings.constraint.positive_is_favorable else 1 - share

    def _about_draws(self, result: RuleResult, ranked: ScoredRows) -> list[FairnessWarning]:
        found, is_mixture = [], result.rule.cuts is None
        if result.drawn_share and self._settings.randomize is not True:
            if is_mixture:
                why = "single thresholds cannot make two rates agree."
                advice = "Set randomize=True to allow that without this notice."
            else:
                why = "their scores tie at a threshold, and splitting them is cheaper."
                advice = "Set randomize=False to forbid that, or True to allow it without notice."
            found.append(warnings.drawn(result.drawn_share, why, advice))
        if result.drawn_share and is_mixture and not result.met:
            between = result.rule.between(ranked)
            cause = f"Averaged over the mixture's draws it is {result.expected_gap:.3g}."
            are_identical = len(np.unique(ranked.draws(between))) < len(between) / 2
            advice = "Identical rows share a draw, so set key_column to a column of ids."
            found.append(
                warnings.missed(
                    result.gap, result.tolerance, cause, advice if are_identical else ""
                )
            )
        return found


@dataclass(frozen=True)
class _Settings:
    constraint: Constraint
    capacity: float | None
    rank_by: str
    randomize: bool | str


class _LargeGroupSearch:
    """The exact search among groups that are all held to the tolerance. It sorts seldom."""

    def __init__(self, rows: ScoredRows, settings: _Settings) -> None:
        self._rows, self._settings, self._constraint = rows, settings, settings.constraint
        self._solvers: dict[bool, ThresholdSolver] = {}

    def ranking(self, tolerance: float) -> ExpectedSavings | None:
        """The ranking by expected saving, or None for the one by score."""
        if self._settings.rank_by == "score" or not _costs_vary(self._sample._rows):
            return None
        sample, limits = self._sample, (self._constraint, tolerance, self._settings.capacity)
        savings = ExpectedSavings.fit(sample._rows, sample._calibration, *limits)
        if self._settings.rank_by == "expected_cost":
            return savings
        by_score, by_saving = (
            _cost(sample.cheapest(solver, tolerance)[0], solver)
            for solver in (sample.solver(None), sample.solver(savings))
        )
        return savings if by_saving < by_score - 1e-9 * abs(by_score) else None

    def solver(self, ranking: ExpectedSavings | None) -> ThresholdSolver:
        """The solver on a ranking."""
        key = ranking is None
        if key not in self._solvers or (ranking is not None and ranking.offsets is not None):
            rows = self._rows
            rows = rows if ranking is None else replace(rows, scores=ranking(rows))
            kind = ThresholdSolver if self._constraint.is_linear else NonlinearSolver
            self._solvers[key] = kind(rows, self._constraint, self._settings.capacity)
        return self._solvers[key]

    def cheapest(self, solver: ThresholdSolver, tolerance: float) -> Solution:
        """The cheapest rule on the solver's ranking."""
        window = self._constraint.window(tolerance)
        if tolerance >= self._constraint.no_limit or len(self._rows.groups) == 1:
            found = self._with_ties(solver, lambda each: each.unconstrained())
        elif len(self._constraint.rates) > 1:
            found = solver.mixed(tolerance), []
        else:
            found = self._with_ties(solver, lambda each: each.in_window(window))
        if found is None:  # under a linear constraint, selecting nobody leaves no gap
            assert isinstance(solver, NonlinearSolver)
            return solver.fairest(tolerance), []
        return found

    def guaranteed(
        self, tolerance: float, confidence: float, random_state: RandomState
    ) -> tuple[ExpectedSavings | None, ThresholdSolver, Callable[[ThresholdSolver], Solution]]:
        """Pilot rows settle all that the guarantee cannot allow for, and the others the rest."""
        rows, constraint = self._rows, self._constraint
        constraint.check_linear("with a confidence")
        bound = GapConfidenceBound(rows.confusion(rows.actual), constraint, tolerance, confidence)
        one_rate, ranking, main = len(constraint.rates) == 1, None, self
        if one_rate or self._settings.rank_by != "score":
            pilot, main = (self._on(part) for part in bound.split(rows, random_state))
            ranking = pilot.ranking(tolerance)
        solver, counts = main.solver(ranking), main._rows.confusion(main._rows.actual)
        if not one_rate:
            allowances = bound.for_mixtures(counts)
            return ranking, solver, lambda each: (each.mixed(tolerance, allowances), [])

        # Few rows place the window much better by their probabilities than by their labels.
        piloted = self._on(pilot._calibration.expected_rows(pilot._rows)).solver(ranking)
        expected = pilot.cheapest(piloted, tolerance)[0].expected_counts(piloted.rows)
        lows, highs = bound.ranges(counts, constraint.values(expected)[0], self._settings.capacity)
        window = constraint.window(tolerance)

        def solve(solver: ThresholdSolver) -> Solution:
            found = self._with_ties(solver, lambda each: each.in_ranges(lows, highs))
            if found is None or np.isinf(found[0].thresholds).all():
                margins = bound.for_any_thresholds(counts)
                found = (
                    self._with_ties(solver, lambda each: each.in_window(window, margins)) or found
                )
            # A rule that treats everyone alike has no gap in any population.
            return found or (solver.constant(), [])

        return ranking, solver, solve

    def _on(self, rows: ScoredRows) -> "_LargeGroupSearch":
        return _LargeGroupSearch(rows, self._settings)

    @cached_property
    def _sample(self) -> "_LargeGroupSearch":
        """The search whose rows settle the ranking."""
        rows = self._rows
        if len(rows) > _MANY_ROWS:
            sample = rows.take(np.sort(np.random.default_rng(0).choice(len(rows), _SAMPLE)))
            if sample.counts(sample.actual)[:, [0, -1]].min() >= 100:
                return self._on(sample)
        return self

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration.fit(self._rows, by_group=True)

    def _with_ties(
        self, solver: ThresholdSolver, solve: Callable[[ThresholdSolver], ThresholdRule | None]
    ) -> Solution | None:
        """The rule that `solve` finds, with ties split where that is allowed and pays."""
        rows, randomize = solver.rows, self._settings.randomize
        whole, asked = solve(solver), randomize is True
        if not (solver.has_ties(0) if asked else solver.has_ties()):
            return None if whole is None else (whole, [])
        cost = _cost(whole, solver)
        if randomize:
            draws = rows.draws(np.arange(len(rows)))
            split = solve(TieSplittingSolver(solver, draws))
            if split is not None and split.is_random:
                expected, drawn = _cost(split, solver), rows.mean_cost(split.decide(rows))
                if asked and _saves(expected, cost, 1e-9):
                    return split, []
                if _saves(max(expected, drawn), cost, WORTH_A_DRAW):
                    return split, []
            if len(np.unique(draws)) > len(rows) / 2:
                return None if whole is None else (whole, [])
        if whole is None:
            return None
        independent = TieSplittingSolver(solver, np.random.default_rng(0).random(len(rows)))
        possible = _cost(solve(independent), solver)
        pays = _saves(possible, cost, WORTH_A_DRAW)
        return whole, [warnings.ties_kept(cost, possible, bool(randomize))] if pays else []


def _for_all_groups(rule: ThresholdRule, held: Array, large: ScoredRows) -> Array:
    """A rule's single thresholds, with the largest group's for each small group."""
    thresholds = np.full(len(held), np.nan)
    thresholds[held] = rule.likeliest
    if not held.all():
        thresholds[~held] = rule.likeliest[large.groups.sizes(large.weights).argmax()]
    return thresholds


def _costs_vary(rows: ScoredRows) -> bool:
    """Whether costs differ within a group. If not, the saving ranks its rows as the score does."""
    firsts = np.zeros(len(rows.groups), dtype=np.intp)
    firsts[rows.groups.codes] = np.arange(len(rows))
    return any((costs != costs[firsts][rows.groups.codes]).any() for costs in rows.row_costs())


def _cost(rule: ThresholdRule | None, solver: ThresholdSolver) -> float:
    """The mean cost, averaged over the rule's draws."""
    return np.inf if rule is None else rule.expected_counts(solver.rows).mean_cost()


def _saves(cost: float, otherwise: float, share: float) -> bool:
    return bool(cost < otherwise * (1 - share * np.sign(otherwise)))
