"""Choosing a reject-option band: its sides, and which search finds its edges."""

from dataclasses import dataclass, replace

import numpy as np

from fairkit._core.checks import listing
from fairkit._core.constraints import Constraint
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules import warnings
from fairkit._rules.band_solver import BandSolver
from fairkit._rules.criterion import Comparison, Criterion
from fairkit._rules.result import RuleResult
from fairkit._rules.small_groups import with_small_groups
from fairkit._rules.threshold_rule import ThresholdRule, score_limits


@dataclass(frozen=True)
class Band:
    """A band's centre and half width, and a mask of the groups that it favours."""

    threshold: float
    margin: float
    protected: Array


def choose_band(
    rows: ScoredRows,
    constraint: Constraint,
    tolerance: float,
    *,
    protected: Array | None = None,
    threshold: float | str = 0.5,
    margin: float | None = None,
) -> tuple[RuleResult, Band]:
    """The cheapest band in tolerance, or the fairest. By default it favours the group behind."""
    plain = rows.scores > (0.5 if threshold == "auto" else float(threshold))
    criterion = Criterion.of(constraint, rows.groups)
    by_side = constraint.name == "average_odds" and protected is not None and len(protected) > 2
    if protected is not None and by_side:
        sides = Comparison(constraint, 1, 1, (~protected).astype(np.intp), ["protected", "other"])
        criterion = Criterion([sides])
    favored = plain == constraint.positive_is_favorable
    sizes = criterion.by_size(rows, tolerance, lambda: rows.shares() @ favored)
    held = sizes.held[0][criterion.comparisons[0].positions]
    large = rows.of_groups(held)
    if protected is None:
        protected = _disadvantaged(rows, constraint, plain, held)
    raised = protected[held] == constraint.positive_is_favorable
    solver = BandSolver(large, raised, constraint)
    if by_side and np.ptp(raised * 1):
        two = Groups(raised[large.groups.codes].astype(np.intp), ["lowered", "raised"], [])
        solver = BandSolver(large.regroup(two), np.array([False, True]), constraint)

    lower, upper = _edges(solver, sizes.tolerance, threshold, margin)
    rule = _rule(rows, protected == constraint.positive_is_favorable, lower, upper)
    if margin is None and not held.all():
        rule = _rule(rows, raised, lower, upper)
        rule = with_small_groups(rule, large.confusion(rule.decide(large)), rows, held, constraint)
    free = _edges(solver, 1.0, threshold, None if margin is None else 0.0)
    del solver  # its curves take more memory than all the rest
    unconstrained = _rule(rows, protected == constraint.positive_is_favorable, *free).decide(rows)
    decisions = rule.decide(rows)
    result = RuleResult(rule, rows, decisions, unconstrained, tolerance, sizes)
    findings = list(warnings.one_sided(rows, decisions, unconstrained))
    if not result.met and margin is not None:
        cause = f"margin={margin} was applied as it is.", "Leave margin=None to have it searched."
        findings.append(warnings.missed(result.gap, tolerance, *cause))
    elif not result.met and sizes.bounded.comparisons:
        advice = "Try threshold='auto', GroupThresholdClassifier, or a looser tolerance."
        cause = "No band meets it, so the fairest was taken.", advice
        findings.append(warnings.missed(result.gap, tolerance, *cause))
    centre = (lower + upper) / 2 if threshold == "auto" else float(threshold)
    half = (upper - lower) / 2 if margin is None else float(margin)
    return replace(result, findings=findings), Band(centre, half, protected)


def _rule(rows: ScoredRows, raised: Array, lower: float, upper: float) -> ThresholdRule:
    return ThresholdRule.single(np.where(raised, lower, upper), score_limits(rows.scores))


def _edges(
    solver: BandSolver, tolerance: float, threshold: float | str, margin: float | None
) -> tuple[float, float]:
    """The thresholds of the raised side, and of the lowered one."""
    if margin is None and (solver.raised.all() or not solver.raised.any()):
        margin = 0.0  # the other side has only small groups, for which no band is made
    if threshold == "auto" and margin is None:
        return solver.cheapest_band(tolerance)
    half = solver.cheapest_margin(tolerance, float(threshold)) if margin is None else float(margin)
    centre = solver.cheapest_centre(tolerance, half) if threshold == "auto" else float(threshold)
    return centre - half, centre + half


def _disadvantaged(rows: ScoredRows, constraint: Constraint, plain: Array, held: Array) -> Array:
    """Of the two groups that matter, the one that a common threshold disadvantages."""
    if held.sum() > 2:
        names = listing(rows.groups.names[group] for group in np.flatnonzero(held))
        raise InputError(
            f"There are {held.sum()} groups ({names}), so ",
            Parameter("protected_group"),
            " must name those that the band favours. GroupThresholdClassifier needs no sides.",
        )
    if held.sum() < 2:
        return ~held
    two, protected = rows.of_groups(held), np.zeros(len(held), dtype=bool)
    behind = constraint.disadvantaged(two.confusion(plain[held[rows.groups.codes]]))
    if not behind.any():  # no gap in the decisions, so let the scores decide
        weighted = two.scores if two.weights is None else two.scores * two.weights
        means = two.groups.sizes(weighted) / two.groups.sizes(two.weights)
        behind[means.argmin() if constraint.positive_is_favorable else means.argmax()] = True
    protected[held] = behind
    return protected
