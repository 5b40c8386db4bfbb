"""ART ANOVA, ART-C contrasts, and the aligned values behind them."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names, as_frame
from fairkit._core.parallel import RandomState
from fairkit._core.typing import Features
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.checks import untestable_warning
from fairkit.stats._art.design import Term, read_design
from fairkit.stats._art.fit import ARTFit, choose_model, p_values, partial_eta_squared
from fairkit.stats._art.least_squares import Model, StrataModel
from fairkit.stats._art.sphericity import sphericity_table


def art_anova(
    data: Features,
    *,
    dv: Hashable,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
    model: str = "auto",
    aggregate: str | None = None,
    cross_check: bool = False,
    n_permutations: int = 1_999,
    random_state: RandomState = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    r"""Factorial ANOVA on aligned ranks, with the results of R's ARTool.

    For each main effect and interaction, the response is stripped of all other effects and
    ranked, and the full factorial model is fitted to the ranks. :func:`art_analysis` also checks
    ART's assumptions, and gives a p that holds where they fail.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data : DataFrame
        A row per observation. Missing values are refused, never dropped.
    dv : column name
        The numeric response.
    between, within : column name or list of names, optional
        Factors that are fixed for a subject, and factors that vary within one. Numbers count as
        levels. Every combination of levels needs rows; there may be up to 2,048.
    subject : column name, optional
        Who gave each row. Without it, or with one row per subject, rows are independent and
        the sums of squares are type III.
    model : {"auto", "mixed", "pooled", "strata"}, default "auto"
        How to treat a subject's rows. "auto" averages a subject's trials in a cell, and then takes
        "strata" if all subjects are complete, and else "mixed". "mixed" is R's ``(1|subject)``: a
        random intercept, REML, type III and Kenward-Roger. "pooled" is ``Error(subject)`` and
        "strata" is ``Error(subject/(a*b))``, the textbook repeated-measures ANOVA. Those two
        need complete subjects and are type I, so with unequal groups the order of `between`
        matters.
    aggregate : {"mean", "median"}, optional
        First reduce each subject's trials in a cell to one value.
    cross_check : bool, default False
        Add the p-values of two methods that align nothing.
    n_permutations : int, default 1999
        Shuffles in the permutation test of `cross_check`.
    random_state : int, Generator or None, default 0
        Seeds those shuffles.
    verbose : bool, default False
        Show progress.

    Returns
    -------
    DataFrame
        A row per term: ``term`` ("a:b", between factors first), ``df``, ``df_res``, ``F``, ``p``,
        ``partial_eta_sq`` (of the ranks: F·df / (F·df + df_res)) and ``model``, the one that was
        used: "between", "mixed", "pooled" or "strata". ``attrs["model"]`` describes it in words.
        `cross_check` adds ``p_inverse_normal`` (the same model on the normal scores of the
        response) and, for the between-subjects model, ``p_permutation`` (Freedman-Lane, on the
        response itself). A p-value below the smallest float, 2.2e-308, is given as that.

    Warns
    -----
    ARTWarning
        If an assumption clearly fails: the data hold an outlier, many ties or unequal spreads, lack
        sphericity, or have a column of shared items; other effects leak through unequal cells; or
        a named model takes trials for independent. Also if a term cannot be tested, which leaves
        its row NaN.

    See Also
    --------
    art_analysis, art_contrasts, art_align, art_sentences

    Notes
    -----
    A row's aligned value is its residual from its cell's mean, plus the term's effect. For the
    interaction of two factors that is

    .. math:: y_{ijk} - \bar y_{ij} + (\bar y_{ij} - \bar y_i - \bar y_j + \bar y).

    References
    ----------
    Wobbrock, Findlater, Gergle and Higgins (2011). The aligned rank transform for nonparametric
    factorial analyses using only ANOVA procedures. CHI 2011.

    Kenward and Roger (1997). Small sample inference for fixed effects from restricted maximum
    likelihood. Biometrics 53.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_anova
    >>> bids = pd.DataFrame({
    ...     "bias": ["low"] * 6 + ["high"] * 6,
    ...     "explained": ["no", "yes"] * 6,
    ...     "gap": [1.2, 0.4, 2.1, 1.7, 0.3, 2.6, 3.1, 4.4, 2.2, 5.9, 3.8, 4.9],
    ... })
    >>> art_anova(bids, dv="gap", between=["bias", "explained"]).round(3)
                 term  df  df_res       F      p  partial_eta_sq    model
    0            bias   1     8.0  24.923  0.001           0.757  between
    1       explained   1     8.0   5.240  0.051           0.396  between
    2  bias:explained   1     8.0   1.873  0.208           0.190  between
    """
    n_permutations = check_integer("n_permutations", n_permutations)
    design = read_design(
        data, dv, between, within, subject, aggregate, average_trials=model == "auto"
    )
    fit = ARTFit(design, model)
    tests = fit.tests(verbose)
    df, df_res, statistic = np.array(tests).T
    columns = {
        "term": [design.name(term) for term in design.terms],
        "df": df.astype(int),
        "df_res": df_res,
        "F": statistic,
        "p": p_values(tests),
        "partial_eta_sq": partial_eta_squared(tests),
    }
    if cross_check:
        columns["p_inverse_normal"] = p_values(fit.inverse_normal_tests)
        columns |= fit.permutation_column(n_permutations, random_state, verbose)
    table = pd.DataFrame(columns | {"model": fit.model.name})
    table.attrs["model"] = fit.description
    _warn(fit, table["term"][np.isnan(statistic)].tolist())
    return table


def art_contrasts(
    data: Features,
    *,
    dv: Hashable,
    term: Names,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
    model: str = "auto",
    padjust: str | None = "tukey",
    aggregate: str | None = None,
    by: Names = None,
    against: Any = None,
) -> pd.DataFrame:
    r"""Compare a term's levels by ART-C, as ARTool's ``art.con`` does.

    The term's factors are merged into one, the response is aligned for it and ranked, and
    equally weighted marginal means of the ranks are compared.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data, dv, between, within, subject, model, aggregate
        The table, its response, all of its factors (not only those of `term`), its column of
        subjects, and how their rows are modelled and reduced. :func:`art_anova` has the choices.
    term : column name or list of names
        A factor, or the factors of an interaction (also as "a:b"), with up to 256 combinations.
    padjust : {"tukey", "holm", "bonferroni", "none"}, default "tukey"
        The adjustment for the number of pairs. None means "none". With `against`, "tukey" becomes
        Šidák's, as in emmeans.
    by : column name or list of names, optional
        Compare within each level of these factors. Each level is adjusted on its own.
    against : level, optional
        Compare every other level with this one, such as a control, in place of all pairs.

    Returns
    -------
    DataFrame
        A row per pair: a column per factor in `by`, ``level_1``, ``level_2`` (tuples, in the order
        of `term`, unless it is one name), ``estimate`` (first minus second, in ranks), ``se``,
        ``df``, ``t``, ``p_unadjusted``, ``p``, ``model``, and ``low`` and ``high``, a 95% interval
        that is adjusted too (by Bonferroni's method for "holm"). A pair that spans error strata has
        Satterthwaite's degrees of freedom.

    Warns
    -----
    ARTWarning
        If the data are of a kind on which ART can mislead, or a pair cannot be tested.

    Notes
    -----
    A row's aligned value is :math:`y - \bar y_\text{cell} + \bar y_\text{level} - \bar y`, where
    the level is its combination of the factors in `term` and `by`.

    References
    ----------
    Elkin, Kay, Higgins and Wobbrock (2021). An aligned rank transform procedure for multifactor
    contrast tests. UIST 2021.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_contrasts
    >>> bids = pd.DataFrame({
    ...     "advice": ["none", "plain", "explained"] * 4,
    ...     "gap": [0.2, 1.4, 3.1, 0.9, 2.3, 2.6, 1.6, 1.1, 3.8, 0.5, 2.9, 4.4],
    ... })
    >>> pairs = art_contrasts(bids, dv="gap", term="advice", between="advice")
    >>> pairs[["level_1", "level_2", "estimate", "t", "p"]].round(3)
         level_1 level_2  estimate      t      p
    0  explained    none      7.25  5.023  0.002
    1  explained   plain      4.00  2.771  0.052
    2       none   plain     -3.25 -2.252  0.115
    """
    design = read_design(
        data, dv, between, within, subject, aggregate, average_trials=model == "auto"
    )
    fit = ARTFit(design, model)
    contrast = fit.contrast(term, by, against, padjust)
    figures = fit.contrast_figures(contrast)
    interval = {end: figures.pop(end) for end in ("low", "high")}
    table = contrast.comparisons.labels.assign(**figures, model=fit.model.name, **interval)
    table.attrs.update(padjust=contrast.comparisons.padjust, model=fit.description)
    _warn(fit, [design.name(contrast.term)] if table["p"].isna().any() else [])
    return table


def art_sphericity(
    data: Features,
    *,
    dv: Hashable,
    within: Names,
    subject: Hashable,
    between: Names = None,
    aggregate: str | None = None,
) -> pd.DataFrame:
    r"""Check that subjects vary alike in all differences between a term's levels.

    :func:`art_anova` assumes this sphericity of each term's aligned ranks, where the term's
    within-subject part has three levels or more.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data, dv, within, subject, between, aggregate
        The table, its response, its factors, its column of subjects, and how to reduce a subject's
        trials in a cell. Every subject needs rows in every condition.

    Returns
    -------
    DataFrame
        A row per such ``term``: Mauchly's ``W``, ``chi_sq``, ``df`` and ``p`` (NaN
        with fewer subjects than conditions); Greenhouse and Geisser's ``epsilon``, which is 1 under
        sphericity; and ``p_corrected``, the term's own p under that correction.

    Notes
    -----
    With :math:`S` the covariance of the subjects' :math:`q` orthonormal contrasts,
    :math:`W = \det S / (\operatorname{tr} S / q)^q` and
    :math:`\varepsilon = (\operatorname{tr} S)^2 / (q \operatorname{tr} S^2)`. The correction
    multiplies both degrees of freedom by :math:`\varepsilon`.

    References
    ----------
    Mauchly (1940). Significance test for sphericity of a normal n-variate distribution. Annals of
    Mathematical Statistics 11.

    Greenhouse and Geisser (1959). On methods in the analysis of profile data. Psychometrika 24.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_sphericity
    >>> data = pd.DataFrame({"person": list("aaabbbcccdddeee"), "day": [1, 2, 3] * 5,
    ...                      "y": [1, 4, 9, 2, 3, 15, 5, 7, 6, 8, 11, 10, 12, 14, 13]})
    >>> art_sphericity(data, dv="y", within="day", subject="person")[["term", "epsilon"]].round(2)
      term  epsilon
    0  day     0.51
    """
    design = read_design(data, dv, between, within, subject, aggregate)
    model = choose_model(design, "strata")
    if design.n_conditions == 1 or not isinstance(model, StrataModel):
        raise InputError("Sphericity is about the factors in ", Parameter("within"), "; name one.")
    return sphericity_table(model, Aligner(design).term_ranks)


@dataclass(frozen=True)
class Alignment:
    """What :func:`art_align` returns.

    Read more in the :doc:`guide </guides/anova>`.

    Attributes
    ----------
    aligned, ranks : DataFrame
        A column per term, on the index of the data. With `aggregate`, a subject's value for a
        cell has the label of its first trial.
    checks : DataFrame
        ARTool's two checks, a row per term: ``term``, ``aligned_sum`` and ``largest_other_F``
        (the largest F of any other term on this aligned column), which should both be zero;
        ``passed``; and ``note``, a sentence on what a failure means.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_align
    >>> data = pd.DataFrame({"a": list("xxyy"), "y": [1, 3, 2, 8]})
    >>> art_align(data, dv="y", between="a").ranks["a"].tolist()
    [1.0, 3.0, 2.0, 4.0]
    """

    aligned: pd.DataFrame
    ranks: pd.DataFrame
    checks: pd.DataFrame


def art_align(
    data: Features,
    *,
    dv: Hashable,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
    model: str = "mixed",
    aggregate: str | None = None,
) -> Alignment:
    """Give the aligned values and ranks behind :func:`art_anova`, and check the alignment.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data, dv, between, within, subject, model, aggregate
        The table, its response, its factors, its column of subjects, and how their rows are
        modelled and reduced. :func:`art_anova` has the choices. The default model here is "mixed",
        which keeps a value for every row.

    Returns
    -------
    Alignment
        With the tables ``aligned``, ``ranks`` and ``checks``.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_align
    >>> data = pd.DataFrame({"a": list("xxxxyyyy"), "b": list("ppqqppqq"),
    ...                      "y": [1, 3, 4, 8, 2, 8, 9, 17]})
    >>> alignment = art_align(data, dv="y", between=["a", "b"])
    >>> alignment.aligned["a"].tolist()
    [-3.5, -1.5, -4.5, -0.5, -0.5, 5.5, -1.5, 6.5]
    >>> alignment.ranks["a"].tolist()
    [2.0, 3.5, 1.0, 5.5, 5.5, 7.0, 3.5, 8.0]
    >>> alignment.checks["passed"].tolist()
    [True, True, True]
    """
    table = as_frame(data)
    design = read_design(
        table, dv, between, within, subject, aggregate, average_trials=model == "auto"
    )
    error_model = choose_model(design, model)
    aligner = Aligner(design)
    effects = [aligner.effect(term) for term in design.terms]
    order = np.argsort(design.rows)
    aligned, ranks = (
        pd.DataFrame(
            np.column_stack([transform(effect)[order] for effect in effects]),
            index=table.index[design.rows[order]],
            columns=[design.name(term) for term in design.terms],
        )
        for transform in (aligner.aligned, aligner.ranks)
    )
    checks = pd.DataFrame([_check_alignment(aligner, error_model, term) for term in design.terms])
    return Alignment(aligned, ranks, checks)


def _check_alignment(aligner: Aligner, error_model: Model, term: Term) -> dict[str, Any]:
    design = aligner.design
    values = aligner.aligned(aligner.effect(term))
    others = [other for other in design.terms if other != term]
    statistics = np.nan_to_num([test.F for test in error_model.test(values, others)])
    total, largest = values.sum(), statistics.max(initial=0.0)
    faults = []
    if abs(total) > len(values) * aligner.tolerance:
        faults.append("the aligned values do not sum to zero")
    if largest > 1e-8:
        other = design.name(others[statistics.argmax()])
        faults.append(f"they still hold some of {show(other)} (F = {largest:.2g})")
    note = "Aligning removed every other effect."
    if faults:
        note = (
            f"Aligning was not exact, as is usual with unbalanced data: {', and '.join(faults)}. "
            "Other effects can then leak into this term's test, so report the p of art_analysis."
        )
    return {
        "term": design.name(term),
        "aligned_sum": total,
        "largest_other_F": largest,
        "passed": not faults,
        "note": note,
    }


def _warn(fit: ARTFit, untestable: list[str]) -> None:
    for warning in (*fit.checks.warnings(), *map(untestable_warning, untestable)):
        warnings.warn(warning, stacklevel=3)
