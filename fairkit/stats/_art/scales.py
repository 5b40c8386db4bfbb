"""The scale on which a design is tested: aligned ranks if they are safe, and else another."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.checks import CLEAR_FAILURE, Checks
from fairkit.stats._diagnostics.heteroscedasticity import equal_variance_p

ART, MEANS, LOGS, INVERSE_NORMAL = "ART", "means", "logs", "inverse normal"

LEVEL = 0.05
POOLING_LEVEL = 0.25
"""Bancroft's (1964) level for a test that decides whether errors are pooled."""


class Scale(NamedTuple):
    """`checks` are those of the response on this scale, and `reasons` those that led to it."""

    name: str
    checks: Checks
    reasons: list[str]


def choose_scale(checks: Checks) -> Scale:
    """Aligning forces each cell's mean to the term's effect, and leaves its spread and shape.

    So with several factors, the cells' mean ranks are only comparable if their errors are alike.
    """
    design = checks.design
    is_normal = not (checks.has_outliers or checks.skewness_p < LEVEL)
    if len(design.factors) == 1:  # aligning only subtracts the mean
        is_welch = is_normal and design.n_between and checks.equal_variance_p < LEVEL
        return _means(checks, "spread") if is_welch else Scale(ART, checks, [])
    if checks.has_ties:
        return _normal_scores(checks, "ties")
    if logs := _logarithms(checks):
        return Scale(LOGS, logs, ["skew"])
    # Skewed errors have a few far values by nature, which do no harm unless they dominate.
    if checks.has_heavy_tails or (checks.has_outliers and not checks.skewness_p < LEVEL):
        return _normal_scores(checks, "outlier")
    # Between unequal groups, differences that a test at 5% would miss do harm.
    level = LEVEL if design.is_balanced else POOLING_LEVEL
    reasons = []
    if checks.equal_variance_p < level:
        reasons.append("spread")
    if any(checks.sphericity(term).p < level for term in design.terms):
        reasons.append("sphericity")
    # Aligning leaves a lone row no error and a pair mirrored ones, so their ranks are far from F.
    if design.counts.min() < 3:
        reasons.append("small cells")
    if not reasons:
        return Scale(ART, checks, [])
    return _means(checks, *reasons) if is_normal else _normal_scores(checks, *reasons)


def _logarithms(checks: Checks) -> Checks | None:
    """Effects that multiply spread the higher cells more, which logarithms undo.

    Skewed errors that are added to the effects leave the spreads more equal as they are.
    """
    response, cell = checks.design.response, checks.design.cell
    if response.min() <= 0:
        return None
    as_given, is_skewed = equal_variance_p(response, cell), checks.skewness_p < LEVEL
    if not (is_skewed or as_given < LEVEL):
        return None
    logs = _transformed(checks, np.log(response))
    is_better = equal_variance_p(logs.design.response, cell) > (as_given if is_skewed else LEVEL)
    is_normal = logs.skewness_p >= CLEAR_FAILURE and not logs.has_outliers
    return logs if is_better and is_normal else None


def _means(checks: Checks, *reasons: str) -> Scale:
    return Scale(MEANS, Checks(checks.aligner, checks.model, is_aligned=False), [*reasons])


def _normal_scores(checks: Checks, *reasons: str) -> Scale:
    return Scale(INVERSE_NORMAL, _transformed(checks, checks.aligner.normal_scores), [*reasons])


def _transformed(checks: Checks, response: Array) -> Checks:
    aligner = Aligner(replace(checks.design, response=response))
    return Checks(aligner, checks.model, is_aligned=False)
