"""ARTool's tables for a design, under one of its error models."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names
from fairkit._core.parallel import RandomState, make_rng, progress
from fairkit._core.typing import Array
from fairkit.stats._art.alignment import Aligner, merged_level
from fairkit.stats._art.checks import Checks
from fairkit.stats._art.design import Design, Term
from fairkit.stats._art.least_squares import BetweenModel, FTest, Model, StrataModel
from fairkit.stats._art.permutation import permutation_p
from fairkit.stats._art.random_intercept import RandomInterceptModel
from fairkit.stats._comparisons import Comparisons
from fairkit.stats._pvalues import f_tail

MODELS = ("auto", "mixed", "pooled", "strata")


class Contrast(NamedTuple):
    """Pairs of the marginal means that the rows of `margins` make of the cell means."""

    comparisons: Comparisons
    term: Term
    margins: Array

    @property
    def pairs(self) -> tuple[Array, Array]:
        return self.comparisons.first, self.comparisons.second

    def figures(self, model: Model, values: Array) -> dict[str, Array]:
        """The columns of a table of contrasts."""
        estimate, variance, df = model.compare(values, self.margins, self.pairs)
        se = np.sqrt(variance)
        unadjusted, p = self.comparisons.p_values(estimate / se, df)
        margin = self.comparisons.margin(se, df)
        test = {"se": se, "df": df, "t": estimate / se, "p_unadjusted": unadjusted, "p": p}
        return {"estimate": estimate, **test, "low": estimate - margin, "high": estimate + margin}


class ARTFit:
    """A design with its alignment, its error model and its checks."""

    def __init__(self, design: Design, model: str) -> None:
        self.design = design
        self.model = choose_model(design, model)
        self.aligner = Aligner(design)
        self.checks = Checks(self.aligner, self.model)

    def each_term(self, description: str, verbose: bool) -> Iterator[Term]:
        terms = self.design.terms
        return progress(terms, total=len(terms), description=description, verbose=verbose)

    def tests(self, verbose: bool) -> list[FTest]:
        terms = self.each_term("Testing", verbose)
        return [self.model.test(self.aligner.term_ranks(term), [term])[0] for term in terms]

    @cached_property
    def inverse_normal_tests(self) -> list[FTest]:
        return self.model.test(self.aligner.normal_scores, self.design.terms)

    def permutation_column(
        self, n_permutations: int, random_state: RandomState, verbose: bool
    ) -> dict[str, Array]:
        """Empty unless the rows are independent."""
        if not isinstance(self.model, BetweenModel):
            return {}
        rng = make_rng(random_state)
        p = permutation_p(self.aligner, self.model, n_permutations, rng, verbose)
        return {"p_permutation": p}

    def contrast(self, term: Names, by: Names, against: Any, padjust: str | None) -> Contrast:
        design = self.design
        levels = dict(zip(design.factors, design.levels, strict=True))
        comparisons = Comparisons(levels, term, by, against, padjust)
        positions = tuple(map(design.factors.index, comparisons.factors))
        level = merged_level(design.shape, positions)
        is_member = level == np.arange(level.max() + 1)[:, None]
        return Contrast(comparisons, positions, is_member / is_member.sum(axis=1, keepdims=True))

    def contrast_figures(self, contrast: Contrast) -> dict[str, Array]:
        """By ART-C."""
        ranks = self.aligner.ranks(self.aligner.merged_effect(contrast.term))
        return contrast.figures(self.model, ranks)

    @property
    def description(self) -> str:
        aggregate = self.design.aggregate
        reduced = f", on each subject's {aggregate} in a cell" if aggregate else ""
        return self.model.description + reduced


def p_values(tests: list[FTest]) -> Array:
    df, df_res, statistic = np.array(tests).T
    return f_tail(statistic, df, df_res)


def partial_eta_squared(tests: list[FTest]) -> Array:
    df, df_res, statistic = np.array(tests).T
    return statistic * df / (statistic * df + df_res)


def choose_model(design: Design, model: str) -> Model:
    check_choice("model", model, MODELS)
    subject, n_subjects = design.subject, len(design.subject_ids)
    if subject is None or n_subjects == len(subject):
        return BetweenModel(design)
    if n_subjects == design.n_groups:
        in_each = " in each group" if n_subjects > 1 else ""
        raise InputError(
            f"There is only one subject{in_each}, so differences between subjects cannot be "
            "estimated. Check the subject column."
        )
    one_value = np.empty(n_subjects)
    one_value[subject] = design.response
    if (design.response == one_value[subject]).all():
        raise InputError(
            f"dv column {show(design.dv)} is constant within every subject. Leave out ",
            Parameter("within"),
            ", and use ",
            Parameter("aggregate", "mean"),
            " to test one value per subject.",
        )
    if model == "mixed" or (model == "auto" and not design.is_complete):
        return RandomInterceptModel(design)
    return StrataModel(design, pooled=model == "pooled")
