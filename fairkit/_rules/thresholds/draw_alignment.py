"""Making a mixture meet the tolerance on the choosing rows as their draws fall."""

from dataclasses import replace

import numpy as np

from fairkit._core.constraints import ROUNDING, Constraint
from fairkit._core.counts import rate_of
from fairkit._core.scored import ScoredRows
from fairkit._core.targets import rows_by_group
from fairkit._rules.threshold_rule import ThresholdRule

# Multiples of the golden ratio spread evenly however few are used. A group at a corner of the
# window fits with about one shift in four.
_SHIFTS = np.arange(200) * (np.sqrt(5) - 1) / 2 % 1


def align_draws(
    rule: ThresholdRule, ranked: ScoredRows, constraint: Constraint, tolerance: float
) -> ThresholdRule:
    """Shift each group's draws until its rates lie in the window that the mixture was made for.

    A shift changes no row's chances, and so no rate on new rows.
    """
    expected = constraint.values(rule.expected_counts(ranked))
    middle = (expected.min(axis=1) + expected.max(axis=1)) / 2
    refused = ranked.confusion(ranked.above(rule.thresholds.max(axis=1))).weight
    shifts, between = np.zeros(len(refused)), rule.between(ranked)
    if not len(between):
        return rule
    rows = ranked.take(between)
    draws = ranked.draws(between)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    for group, members in enumerate(rows_by_group(rows.groups.codes, len(shifts))):
        scores, codes, least = rows.scores[members], rows.groups.codes[members], np.inf
        by_label = weights[members] * [~rows.actual[members], rows.actual[members]]
        for shift in _SHIFTS if len(members) else ():
            positive = scores > rule.drawn_thresholds(codes, (draws[members] + shift) % 1)
            false, true = by_label @ positive
            cells = refused[group] + [-false, false, -true, true]
            values = [
                sum(share * rate_of(cells, rate) for rate, share in measure.items())
                for measure in constraint.measures
            ]
            if (distance := np.abs(values - middle).max()) < least:
                shifts[group], least = shift, distance
            if least <= tolerance / 2 + ROUNDING:
                break
    return replace(rule, shifts=shifts)
