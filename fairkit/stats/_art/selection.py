"""The test to report, chosen from the design and the checks, and never from a term's p."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.stats._art.checks import CLEAR_FAILURE, ARTWarning, art_warning, items_warning
from fairkit.stats._art.design import Term, term_basis
from fairkit.stats._art.fit import ARTFit, Contrast, p_values, partial_eta_squared
from fairkit.stats._art.least_squares import FTest, Model, pair_differences
from fairkit.stats._art.ratings import ORDINAL, ordinal_interactions
from fairkit.stats._art.robust import RobustModel
from fairkit.stats._art.scales import ART, LEVEL, LOGS, MEANS, POOLING_LEVEL, choose_scale
from fairkit.stats._diagnostics.outliers import GROSS
from fairkit.stats._pvalues import critical_t

GREENHOUSE_GEISSER, NO_TEST = "Greenhouse-Geisser", "none"
_UNKNOWN = np.nan, np.nan


class _TermTests(NamedTuple):
    art: FTest
    uncorrected: FTest  # on the reported scale
    corrected: FTest
    reported: FTest
    name: str
    estimate: float
    se: float


class ReportedTest:
    """One scale for all terms, and for each term the model's own error or a corrected one."""

    def __init__(self, fit: ARTFit) -> None:
        self.fit, self.design = fit, fit.design
        self.robust = RobustModel(fit.design, fit.model)
        self.scale, self.checks, reasons = choose_scale(fit.checks)
        # Variances of variances would overflow in extreme units.
        self.unit = fit.aligner.scale if self.scale == MEANS else 1.0
        self.scores = self.checks.design.response / self.unit
        self.ordinal = ordinal_interactions(fit.aligner) if "ties" in reasons else {}
        self.has_items = fit.checks.items.p < CLEAR_FAILURE
        # With unequal sizes, a test of the spreads misses differences that matter (Zimmerman,
        # 2004). So there the design decides.
        faults = {
            "unequal cells": not self.design.is_balanced,
            "spread": self.checks.equal_variance_p < LEVEL,
        }
        self.needs_own_errors = any(faults.values())
        faults["pooled error"] = fit.checks.pools_terms or fit.checks.pools_trials
        self.reasons = list(dict.fromkeys([*reasons, *(name for name in faults if faults[name])]))

    @property
    def statistic(self) -> str:
        """What describes a cell best, in the response's units."""
        return "median" if "skew" in self.reasons or self.fit.checks.has_outliers else "mean"

    def tests(self, verbose: bool) -> dict[str, Array | list[str] | str]:
        """The columns of the table of tests."""
        fit = self.fit
        rows = [self._test(term) for term in fit.each_term("Testing", verbose)]
        reported = [row.reported for row in rows]
        df, df_res, statistic = np.array(reported).T
        estimate, se = np.array([(row.estimate, row.se) for row in rows]).T * self.unit
        p, margin = self._claimed(p_values(reported)), self._claimed(se * critical_t(df_res))
        return {
            "term": [self.design.name(term) for term in self.design.terms],
            "df": df,
            "df_res": df_res,
            "F": self._claimed(statistic),
            "p": p,
            "test": np.where(np.isnan(p), NO_TEST, [row.name for row in rows]),
            "partial_eta_sq": self._claimed(partial_eta_squared([row.uncorrected for row in rows])),
            "estimate": estimate,
            "low": estimate - margin,
            "high": estimate + margin,
            "model": fit.model.name,
            "p_art": p_values([row.art for row in rows]),
            "p_inverse_normal": p_values(fit.inverse_normal_tests),
            "p_robust": p_values([row.corrected for row in rows]),
            "p_ordinal": np.where(
                [row.name == ORDINAL for row in rows], p_values(reported), np.nan
            ),
        }

    def check_columns(self) -> dict[str, Array | list[float] | float]:
        """The figure of each check, on the response as it was given."""
        checks = self.fit.checks
        sphericity = [checks.sphericity(term) for term in self.design.terms]
        return {
            "ties": checks.ties,
            "outlier_sd": checks.outliers[1],
            "tail_ratio": checks.tail_ratio,
            "skewness_p": checks.skewness_p,
            "equal_variance_p": checks.equal_variance_p,
            "sphericity_p": [check.p for check in sphericity],
            "epsilon": [check.epsilon for check in sphericity],
            "leak": checks.leaks,
            "items_p": checks.items.p,
        }

    def contrasts(self, contrast: Contrast, centres: Array) -> pd.DataFrame:
        """`centres` are the cells' means or medians, which give each pair's size."""
        fit, scores = self.fit, self.scores
        if self.scale == ART:
            scores = fit.aligner.ranks(fit.aligner.merged_effect(contrast.term, unweighted=True))
        parts = (term for term in self.design.terms if set(term) <= set(contrast.term))
        correction = "Welch" if any(map(self._correction, parts)) else ""
        figures = contrast.figures(self.robust if correction else fit.model, scores)
        for column in ("estimate", "se", "low", "high"):
            figures[column] = figures[column] * self.unit
        for column in ("se", "t", "p_unadjusted", "p", "low", "high"):
            figures[column] = self._claimed(figures[column])
        difference = pair_differences(contrast.margins @ centres, contrast.pairs)
        if self.scale == MEANS:  # where the estimate also allows for drop-outs
            difference = figures["estimate"]
        name = _name("ART-C" if self.scale == ART else self.scale, correction)
        table = contrast.comparisons.labels.assign(
            **figures,
            test=np.where(np.isnan(figures["p"]), NO_TEST, name),
            difference=difference,
            model=fit.model.name,
            p_art=fit.contrast_figures(contrast)["p"],
        )
        padjust = contrast.comparisons.padjust
        table.attrs.update(padjust=padjust, model=fit.description, statistic=self.statistic)
        return table

    def warnings(self) -> list[ARTWarning]:
        """Only of what no choice of a test can mend."""
        checks = self.fit.checks
        found = [items_warning(checks.items)] if self.has_items else []
        if self.scale != LOGS and checks.outliers[1] > GROSS:
            advice = "The tests allow for it, but correct it if it is a mistake."
            found.append(art_warning("outlier", checks.describe_outliers(), advice))
        return found

    def _test(self, term: Term) -> _TermTests:
        aligner, model, correction = self.fit.aligner, self.fit.model, self._correction(term)
        ranks = aligner.term_ranks(term)
        art = uncorrected = model.test(ranks, [term])[0]
        if self.scale != ART:
            scores = self.scores
        elif self.design.is_balanced:
            scores = ranks
        else:
            scores = aligner.ranks(aligner.effect(term, unweighted=True))
        if scores is not ranks:
            uncorrected = model.test(scores, [term])[0]
        if correction == GREENHOUSE_GEISSER:
            epsilon, (df, df_res, statistic) = self.checks.sphericity(term).epsilon, uncorrected
            corrected = FTest(df * epsilon, df_res * epsilon, statistic)
        else:
            corrected = self.robust.test(scores, [term])[0]
        if term in self.ordinal:
            return _TermTests(art, uncorrected, corrected, self.ordinal[term], ORDINAL, *_UNKNOWN)
        reported = corrected if correction else uncorrected
        estimate = self._estimate(term, scores, self.robust if correction else model)
        name = _name(self.scale, correction)
        return _TermTests(art, uncorrected, corrected, reported, name, *estimate)

    def _correction(self, term: Term) -> str:
        """The name of the approximation that replaces the model's own error, if any."""
        is_pooled = self.design.is_within(term) and "pooled error" in self.reasons
        if self.needs_own_errors or is_pooled:
            return self.robust.approximation(term)
        check = self.checks.sphericity(term)
        is_parametric = self.scale in (MEANS, LOGS)
        if check.epsilon < 1 and (is_parametric or not check.p >= POOLING_LEVEL):
            return GREENHOUSE_GEISSER
        return self.robust.approximation(term) if is_parametric else ""

    def _estimate(self, term: Term, scores: Array, model: Model) -> tuple[float, float]:
        """With two levels a factor: first minus second, or the difference of such differences."""
        if self.design.df_parts(term) != (1, 1):
            return _UNKNOWN
        signs = np.sign(term_basis(self.design.shape, term)[0])
        margins = np.array([signs > 0, signs < 0]) * 2 ** len(term) / len(signs)
        estimate, variance, _ = model.compare(scores, margins, (np.array([0]), np.array([1])))
        return estimate[0], np.sqrt(variance[0])

    def _claimed(self, figures: Array) -> Array:
        """No test here holds its level over a sample of items."""
        return np.full(len(figures), np.nan) if self.has_items else figures


def _name(scale: str, correction: str) -> str:
    return f"{scale}, {correction}" if correction else scale
