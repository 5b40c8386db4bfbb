"""A design that is ready for ART: its tests, its contrasts, and the warnings on each."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng, progress
from fairkit.stats._art.alignment import Aligner, merged_level
from fairkit.stats._art.checks import ARTWarning, concern, data_concerns
from fairkit.stats._art.design import Design
from fairkit.stats._art.items import find_items
from fairkit.stats._art.least_squares import BetweenModel, Model, StrataModel
from fairkit.stats._art.permutation import inverse_normal_p, permutation_p
from fairkit.stats._art.random_intercept import RandomInterceptModel
from fairkit.stats._art.second_opinions import verdict_concerns
from fairkit.stats._art.sphericity import COLUMNS, sphericity_table
from fairkit.stats._comparisons import Comparisons
from fairkit.stats._pvalues import f_tail


class ARTFit:
    """`concerns` starts with those about the data, and grows with each table that is made."""

    def __init__(self, design: Design, model: str) -> None:
        self.design = design
        self.model = choose_model(design, model)
        self.aligner = Aligner(design)
        self.items = find_items(design)
        self.concerns = data_concerns(self.aligner, self.model, self.items)

    def anova(
        self, cross_check: bool, n_permutations: int, random_state: RandomState, verbose: bool
    ) -> pd.DataFrame:
        aligner, model, terms = self.aligner, self.model, self.design.terms
        steps = progress(terms, total=len(terms), description="Testing", verbose=verbose)
        tests = [model.test(aligner.ranks(aligner.effect(term)), [term])[0] for term in steps]
        df, df_res, statistic = np.array(tests).T
        names, p = [self.design.name(term) for term in terms], f_tail(statistic, df, df_res)
        columns = {
            "term": names,
            "df": df.astype(int),
            "df_res": df_res,
            "F": statistic,
            "p": p,
            "partial_eta_sq": statistic * df / (statistic * df + df_res),
        }
        if cross_check:
            columns["p_inverse_normal"] = inverse_normal_p(aligner, model)
            if isinstance(model, BetweenModel):
                rng = make_rng(random_state)
                columns["p_permutation"] = permutation_p(
                    aligner, model, n_permutations, rng, verbose
                )
        table = self._named(pd.DataFrame(columns))
        self.concerns += map(_untestable, itertools.compress(names, np.isnan(p)))
        known = {warning.kind for warning in self.concerns}
        self.concerns += verdict_concerns(aligner, model, self.items, table, known, n_permutations)
        return table

    def contrasts(self, term: Any, by: Any, against: Any, padjust: str | None) -> pd.DataFrame:
        design = self.design
        levels = dict(zip(design.factors, design.levels, strict=True))
        pairs = Comparisons(levels, term, by, against, padjust)
        positions = tuple(map(design.factors.index, pairs.factors))
        level = merged_level(design.shape, positions)
        is_member = level == np.arange(level.max() + 1)[:, None]
        margins = is_member / is_member.sum(axis=1, keepdims=True)
        ranks = self.aligner.ranks(self.aligner.merged_effect(positions))
        estimate, variance, df = self.model.compare(ranks, margins, (pairs.first, pairs.second))
        se = np.sqrt(variance)
        plain, p = pairs.p_values(estimate / se, df)
        if np.isnan(p).any():
            self.concerns.append(_untestable(design.name(positions)))
        table = pairs.labels.assign(
            estimate=estimate, se=se, df=df, t=estimate / se, p_unadjusted=plain, p=p
        )
        margin = pairs.margin(se, df)
        table.attrs["padjust"] = pairs.padjust
        return self._named(table).assign(low=estimate - margin, high=estimate + margin)

    def sphericity(self) -> pd.DataFrame:
        """Empty where no term needs it, or where subjects lack a condition or repeat one."""
        design = self.design
        if design.subject is not None and design.n_conditions > 2:
            slots = design.subject * design.n_conditions + design.cell % design.n_conditions
            if len(np.unique(slots)) == len(slots) == len(design.subject_ids) * design.n_conditions:
                model = StrataModel(design, design.subject, pooled=False)
                return sphericity_table(self.aligner, model)
        return pd.DataFrame(columns=COLUMNS)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        table["model"], table.attrs["model"] = self.model.name, self.model.description
        return table


def _untestable(term: str) -> ARTWarning:
    finding = (
        f"{show(term)} cannot be tested, so its result is NaN: its ranks leave no error variance, "
        "or too few degrees of freedom to estimate it."
    )
    return concern("untestable", finding, "More subjects are needed.")


def choose_model(design: Design, model: str) -> Model:
    check_choice("model", model, ("mixed", "pooled", "strata"))
    subject, n_subjects = design.subject, len(design.subject_ids)
    if subject is None or n_subjects == len(subject):
        return BetweenModel(design)
    if n_subjects == design.n_groups:
        raise InputError(
            "There is only one subject" + (" in each group" if n_subjects > 1 else "") + ", so "
            "differences between subjects cannot be estimated. Check the subject column."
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
    if model == "mixed":
        return RandomInterceptModel(design, subject)
    return StrataModel(design, subject, pooled=model == "pooled")
