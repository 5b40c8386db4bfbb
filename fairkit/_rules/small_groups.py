"""Thresholds for groups that are too small to be held to the tolerance."""

from dataclasses import replace

import numpy as np

from fairkit._core.constraints import ROUNDING, Constraint
from fairkit._core.counts import ConfusionCounts, rate_of
from fairkit._core.scored import ScoredRows
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array
from fairkit._rules.curve import confusion_curve
from fairkit._rules.threshold_rule import ThresholdRule


def with_small_groups(
    rule: ThresholdRule,
    counts: ConfusionCounts,
    ranked: ScoredRows,
    held: Array,
    constraint: Constraint,
) -> ThresholdRule:
    """Extend a rule for the `held` groups, whose `counts` are given, to all groups.

    A small group's rate comes as near to theirs as its rows allow. Its few labels say little about
    costs, so of the thresholds that do that, it gets the one nearest to the largest group's.
    """
    if held.all():
        return rule
    values, usual = constraint.values(counts), rule.likeliest[counts.weight.sum(axis=1).argmax()]

    def padded(by_held_group: Array, fill: float) -> Array:
        by_group = np.full((len(held), *by_held_group.shape[1:]), fill)
        by_group[held] = by_held_group
        return by_group

    thresholds, probabilities = padded(rule.thresholds, usual), padded(rule.probabilities, 0.0)
    probabilities[~held, 0] = 1
    small = ranked.of_groups(~held)
    members = rows_by_group(small.groups.codes, len(small.groups))
    for group, positions in zip(np.flatnonzero(~held), members, strict=True):
        if len(positions):
            thresholds[group] = _nearest_threshold(small.take(positions), constraint, values, usual)
    return replace(
        rule,
        thresholds=thresholds,
        probabilities=probabilities,
        cuts=None if rule.cuts is None else padded(rule.cuts, np.inf),
        shifts=None if rule.shifts is None else padded(rule.shifts, 0.0),
    )


def _nearest_threshold(
    rows: ScoredRows, constraint: Constraint, others: Array, usual: float
) -> float:
    scores, cells = confusion_curve(rows.scores, rows.actual, rows.weights)
    if constraint.is_linear:
        measures = [
            sum(share * rate_of(cells, rate) for rate, share in measure.items())
            for measure in constraint.measures
        ]
    else:
        measures = [constraint.nonlinear_values(cells)]
    widening = np.zeros(len(cells))
    for values, theirs in zip(measures, others, strict=True):
        if not np.isnan(values).all():
            low, high = theirs.min(), theirs.max()
            gaps = constraint.spread(np.minimum(values, low), np.maximum(values, high))
            gaps = np.nan_to_num(gaps, nan=np.inf)
            widening = np.maximum(widening, gaps - constraint.spread(low, high))
    states = np.flatnonzero(widening <= widening.min() + ROUNDING)
    edges = np.concatenate([[np.inf], scores, [-np.inf]])
    ceilings, floors = edges[states], edges[states + 1]
    # A little inside, since the last digits of a score vary with the batch.
    inside = np.minimum((ceilings - floors) / 2, 1e-6 * max(1, np.abs(scores).max()))
    candidates = np.clip(usual, floors + inside, ceilings - inside)
    if np.isinf(usual):
        return float(candidates.max() if usual > 0 else candidates.min())
    return float(candidates[np.abs(candidates - usual).argmin()])
