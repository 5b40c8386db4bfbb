"""The checks of ART's assumptions on a design, and the warnings about those that fail."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import Message, Parameter
from fairkit._core.typing import Array
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.design import MIXED_MODEL, Term
from fairkit.stats._art.items import Items, find_items
from fairkit.stats._art.least_squares import Model, sum_of_squares
from fairkit.stats._art.robust import RobustModel
from fairkit.stats._art.sphericity import term_sphericity
from fairkit.stats._diagnostics.clusters import cluster_effect_p
from fairkit.stats._diagnostics.heteroscedasticity import equal_variance_p
from fairkit.stats._diagnostics.outliers import GROSS, describe_outliers, find_outliers
from fairkit.stats._diagnostics.shape import skewness_p, tail_ratio, tie_probability
from fairkit.stats._diagnostics.sphericity import Sphericity

CLEAR_FAILURE = 0.01
"""The level at which a check warns, or withholds a p. A design has several checks."""

# A shift of half a standard error makes a 5% test reject 8% of the time.
_LARGEST_LEAK = 0.5
# At this ratio, the tails hold eight ninths of the variance.
_HEAVY_TAILS = 3.0
_ADVICE = "art_analysis (the command fairkit anova) reports a test that allows for this."


class ARTWarning(Message, UserWarning):
    """The data are of a kind on which the aligned rank transform can mislead.

    Read more in the :doc:`guide </guides/anova>`.

    Attributes
    ----------
    kind : str
        "outlier", "items", "trials", "ties", "spread", "sphericity", "leak" or "untestable".
    finding : str
        The message without its advice.

    Examples
    --------
    >>> import warnings
    >>> from fairkit.stats import ARTWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ARTWarning)  # stop at any doubtful result
    """

    kind: str
    finding: str


def art_warning(kind: str, finding: str, *advice: str | Parameter) -> ARTWarning:
    return ARTWarning(f"{finding} ", *advice, kind=kind, finding=finding)


class Checks:
    """One figure for each assumption, of the response that `aligner` holds."""

    def __init__(self, aligner: Aligner, model: Model, *, is_aligned: bool = True) -> None:
        self.aligner, self.model, self.design = aligner, model, aligner.design
        self.is_aligned = is_aligned  # whether the tests are of aligned ranks, or of the response
        self._sphericity: dict[Term, Sphericity] = {}

    @cached_property
    def ties(self) -> float:
        """The chance that two rows have the same response."""
        return tie_probability(self.aligner.response_ranks)

    @property
    def has_ties(self) -> bool:
        """Aligning parts ties by cell, unless one factor leaves it nothing to strip.

        That moves a cell's mean rank in proportion to the chance of a tie, while its standard
        error shrinks with the root of the number of rows. The bound of 1/25 is met by 25 equally
        common values, or by a fifth of the rows on one.
        """
        bound = min(1 / 25, 2.5 / len(self.design.response) ** 0.5)
        return len(self.design.factors) > 1 and self.ties > bound

    @cached_property
    def _deviations(self) -> Array:
        design = self.design
        in_pair = design.counts[design.cell] < 3  # where the median would follow an outlier
        centres = np.where(in_pair, np.median(design.response), design.cell_medians[design.cell])
        return design.response - centres

    @cached_property
    def tail_ratio(self) -> float:
        return tail_ratio(self._deviations)

    @property
    def has_heavy_tails(self) -> bool:
        """Far values then decide the cell means by which all other rows are aligned."""
        return self.tail_ratio > _HEAVY_TAILS or self.outliers[1] > GROSS

    @cached_property
    def outliers(self) -> tuple[Array, float]:
        """Their positions, and their distance in SDs from the other rows of their cells."""
        design, deviations = self.design, self._deviations
        found = [find_outliers(deviations)]
        if (sizes := np.bincount(design.unit)).max() > 2:
            usual = pd.Series(deviations).groupby(design.unit).transform("median").to_numpy()
            found.append(find_outliers(deviations - usual * (sizes[design.unit] > 2)))
        return max(found, key=lambda outliers: outliers[1])

    @property
    def has_outliers(self) -> bool:
        return len(self.outliers[0]) > 0 or self.has_heavy_tails

    @cached_property
    def skewness_p(self) -> float:
        return skewness_p(self.aligner.residuals, self.design.cell, len(self.design.subject_group))

    @cached_property
    def equal_variance_p(self) -> float:
        """Bonferroni's p over the ways in which spreads can differ. A subject counts once."""
        design, residuals = self.design, self.aligner.residuals
        sizes = np.bincount(design.unit)
        means = np.bincount(design.unit, residuals) / sizes
        tests = [equal_variance_p(means, design.subject_group)]
        if design.n_conditions > 1 and len(design.factors) > 1:
            tests.append(equal_variance_p(residuals, design.cell % design.n_conditions))
            # How far subjects vary around their own means, from group to group.
            distances = np.bincount(design.unit, np.abs(residuals - means[design.unit])) / sizes
            distances, group = (
                distances[sizes > 1],
                pd.factorize(design.subject_group[sizes > 1])[0],
            )
            tests.append(cluster_effect_p(distances - distances.mean(), group, 1))
        possible = [p for p in tests if not np.isnan(p)]
        return min(len(possible) * min(possible), 1) if possible else np.nan

    def sphericity(self, term: Term) -> Sphericity:
        """Of the model's error for a term. NaN if that has only one degree of freedom."""
        design, pooled = self.design, self.pools_terms
        if not design.is_within(term) or (design.df_parts(term)[1] == 1 and not pooled):
            return Sphericity(np.nan, np.nan, 0, np.nan, np.nan)
        if term not in self._sphericity:
            values = self.aligner.term_ranks(term) if self.is_aligned else design.response
            self._sphericity[term] = term_sphericity(design, values, term, pooled=pooled)
        return self._sphericity[term]

    @property
    def pools_terms(self) -> bool:
        """Whether the model gives several within-subject terms one error."""
        n_within = len(self.design.factors) - self.design.n_between
        return self.model.name in ("mixed", "pooled") and n_within > 1

    @property
    def pools_trials(self) -> bool:
        """Whether the model counts a subject's trials in a condition as independent evidence."""
        design = self.design
        is_pooled = self.model.name in ("mixed", "pooled")
        return is_pooled and design.n_conditions > 1 and design.has_trials

    @cached_property
    def leaks(self) -> Array:
        """By how many standard errors other effects shift each term, through unequal cells."""
        aligner, design = self.aligner, self.design
        if np.ptp(design.counts) == 0 or len(design.factors) == 1:
            return np.zeros(len(design.terms))
        shifts = []
        for term in design.terms:
            between, within = design.bases(term)
            leak = (aligner.effect(term) - aligner.effect(term, unweighted=True)) / aligner.scale
            shifts.append(sum_of_squares(between @ leak.reshape(design.n_groups, -1) @ within.T))
        robust = RobustModel(design, self.model)
        errors = robust.standard_errors(aligner.residuals / aligner.scale, design.terms)
        return np.sqrt(shifts) / np.where(errors > 0, errors, np.nan)

    @cached_property
    def items(self) -> Items:
        return find_items(self.design)

    def warnings(self) -> Iterator[ARTWarning]:
        """One for each assumption of ARTool's test that clearly fails."""
        design, dv = self.design, show(self.design.dv)
        # Under one factor the ranks are those of the response, where an outlier is merely the last.
        if len(design.factors) > 1 and self.outliers[1] > GROSS:
            harm = "Aligning spreads it over its whole cell, which can hide effects or invent them."
            finding = f"{self.describe_outliers()} {harm}"
            yield art_warning("outlier", finding, f"Correct it if it is a mistake. {_ADVICE}")
        elif len(design.factors) > 1 and self.has_heavy_tails:
            finding = f"A few far values of {dv} decide the cell means by which ART aligns."
            yield art_warning("outlier", finding, _ADVICE)
        if self.items.p < CLEAR_FAILURE:
            yield items_warning(self.items)
        if self.pools_trials:
            finding = (
                f"The {self.model.name} model counts a subject's trials in a cell as independent. "
                "If an effect differs between subjects, its p is far too small."
            )
            yield art_warning("trials", finding, Parameter("model", "auto"), " averages them.")
        if self.has_ties:
            finding = (
                f"{dv} has many ties: two rows are equal {self.ties:.0%} of the time. Aligning "
                "parts ties by cell, so ART can reject a true null far more often than 5%."
            )
            yield art_warning("ties", finding, _ADVICE)
        if self.equal_variance_p < CLEAR_FAILURE:
            finding = (
                f"The spread of {dv} differs between cells. ART assumes that errors are alike and "
                "that effects add up, and finds false effects if they multiply."
            )
            yield art_warning("spread", finding, _ADVICE)
        for term in design.terms:
            if self.sphericity(term).p < CLEAR_FAILURE:
                finding = (
                    "Subjects vary more in some differences between conditions than in others (no "
                    f"sphericity), so the p of {show(design.name(term))} can be too small."
                )
                yield art_warning("sphericity", finding, _ADVICE)
                break
        if (self.leaks > _LARGEST_LEAK).any():
            worst = np.nanargmax(self.leaks)
            finding = (
                f"Cells have {design.counts.min():,} to {design.counts.max():,} rows, so other "
                f"effects leak into the test of {show(design.name(design.terms[worst]))}, by "
                f"{self.leaks[worst]:.1f} standard errors."
            )
            yield art_warning("leak", finding, _ADVICE)

    def describe_outliers(self) -> str:
        """A sentence that names their rows and values."""
        design, trials = self.design, self.design.trials
        outliers, distance = self.outliers
        rows = design.rows[outliers]
        if len(trials.rows) > len(design.rows):  # name the trial that made a mean extreme
            size = np.abs(trials.response - np.median(trials.response))
            rows[:5] = [(size * (trials.slot == design.slot[i])).argmax() for i in outliers[:5]]
        column = pd.Series(trials.response, index=design.table.index, name=design.dv)
        return describe_outliers(column, rows, distance)


def items_warning(items: Items) -> ARTWarning:
    finding = (
        f"Subjects share a sample of items that differ, as column {show(items.column)} shows. ART "
        "takes their differences for effects, so its p can be far too small."
    )
    advice = f"Use {MIXED_MODEL} with that column as the item or, if it is none, remove it."
    return art_warning("items", finding, advice)


def untestable_warning(term: str) -> ARTWarning:
    finding = (
        f"{show(term)} cannot be tested, so its result is NaN: its ranks leave no error variance, "
        "or too few degrees of freedom to estimate it."
    )
    return art_warning("untestable", finding, "More subjects are needed.")
