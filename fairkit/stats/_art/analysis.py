"""A factorial ANOVA on ranks by the test that its design and checks call for."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.frames import Names, as_names, check_roles
from fairkit._core.parallel import RandomState
from fairkit._core.typing import Features
from fairkit.stats._art.cells import cell_table
from fairkit.stats._art.checks import ARTWarning, untestable_warning
from fairkit.stats._art.design import read_design
from fairkit.stats._art.fit import ARTFit
from fairkit.stats._art.least_squares import StrataModel
from fairkit.stats._art.selection import ReportedTest
from fairkit.stats._art.sphericity import COLUMNS, sphericity_table
from fairkit.stats._comparisons import contrast_terms
from fairkit.stats._reading import ROW, Kind, read_observations

_PERMUTATIONS = 1_999


@dataclass(frozen=True)
class ARTAnalysis:
    """What :func:`art_analysis` returns.

    Read more in the :doc:`guide </guides/anova>`.

    Attributes
    ----------
    tests : DataFrame
        A row per ``term``. ``p`` is the one to report, and ``test`` names its method: the `scale`,
        and any correction of the error ("Greenhouse-Geisser", "Welch" or "Box").
        It is "none", and ``p`` NaN, where no test is
        valid. ``df``, ``df_res``, ``F`` and ``partial_eta_sq`` belong to that test. So do
        ``estimate``, ``low`` and ``high``, for a term whose factors have two levels: the first
        minus the second on that scale, with its 95% interval.

        ``p_art`` is ARTool's, under the error ``model``. ``p_inverse_normal`` is that model's on
        normal scores, ``p_robust`` has the corrected error on the reported scale,
        ``p_ordinal`` is that of a rating scale's interaction, whose ``test`` is "ordinal", and
        `cross_check` adds ``p_permutation``. The checks follow: ``ties``, ``outlier_sd``,
        ``tail_ratio``, ``skewness_p``, ``equal_variance_p``, ``sphericity_p``, ``epsilon``,
        ``leak`` and ``items_p``, which the guide explains.
    contrasts : dict of DataFrame
        For each term, the columns of :func:`art_contrasts` by the ``test`` to report, ``p_art``,
        and the ``difference`` in the response's own units, of means or medians as in `statistic`.
    cells : DataFrame
        The table of :func:`describe_cells`.
    scale : {"ART", "means", "logs", "inverse normal"}
        What was tested: aligned ranks, the response itself, its logarithms or its normal scores.
    statistic : {"mean", "median"}
        What the report describes the cells by: the median with outliers, or effects that multiply.
    sphericity : DataFrame
        That of :func:`art_sphericity`; empty where it does not apply.
    reasons : list of str
        What led away from plain ART: "ties", "skew", "outlier", "spread", "sphericity",
        "small cells", "unequal cells" or "pooled error".
    warnings : list of ARTWarning
        Those that the analysis raised: of a gross outlier, shared items or an untestable term.
    data : DataFrame
        The rows that were analysed.
    design : dict
        ``dv``, ``between``, ``within`` and ``subject``.
    aggregate : str or None
        How a subject's trials in a cell were reduced.
    cross_check : bool
        Whether the report shows the p of the inverse-normal and the permutation test.
    n_left_out : int
        Rows left out for a blank.
    n_blank : dict
        The number of blanks in each column that had any.
    source : path or None
        The file that was read.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_analysis
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> art_analysis(data, dv="y", between="arm").cells["median"].tolist()
    [2.0, 6.0]
    """

    tests: pd.DataFrame
    contrasts: dict[str, pd.DataFrame]
    cells: pd.DataFrame
    scale: str
    statistic: str
    sphericity: pd.DataFrame
    reasons: list[str]
    warnings: list[ARTWarning]
    data: pd.DataFrame
    design: dict[str, Any]
    aggregate: str | None
    cross_check: bool
    n_left_out: int
    n_blank: dict[Hashable, int]
    source: str | PathLike[str] | None


def art_analysis(
    data: Features | str | PathLike[str],
    *,
    dv: Hashable,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
    wide: Sequence[Hashable] | Mapping[Hashable, Any] | None = None,
    order: Mapping[Any, Sequence[Any]] | None = None,
    model: str = "auto",
    aggregate: str | None = None,
    contrasts: str | Sequence[str] = (),
    by: Names = None,
    against: Any = None,
    padjust: str = "tukey",
    cross_check: bool = False,
    drop_missing: bool = False,
    random_state: RandomState = 0,
    verbose: bool = False,
    **reading: Any,
) -> ARTAnalysis:
    r"""Test a factorial design by ART or, where its assumptions fail, by a test that holds.

    This is what ``fairkit anova`` does. :func:`~fairkit.reports.save_report` writes the result.

    Read more in the :doc:`guide </guides/anova>`.

    Parameters
    ----------
    data : DataFrame or path
        A row per observation or, with `wide`, per subject.
    dv, between, within, subject, model, aggregate, cross_check, random_state, verbose
        The design and how to test it. :func:`art_anova` has the choices.
    wide : list or dict, optional
        The columns that each hold one condition's answers. `dv` and `within` are then your names
        for the answers and the conditions. Under several factors, a name such as "pre_high" gives
        a level of each, or a dict does: ``{"Q1": ("pre", "high"), ...}``.
    order : dict, optional
        The order of a factor's levels, as in ``{"dose": ["low", "high"]}``. Otherwise numbers
        go by size, and a file's words as they first appear. A frame's are sorted, unless they are a
        categorical.
    contrasts, by, against, padjust
        Terms whose levels to compare, such as "a" or "a:b", the factors within which and the level
        with which to compare them, and how to adjust the p-values. See :func:`art_contrasts`.
    drop_missing : bool, default False
        Leave out rows with a blank, where they would be refused.
    **reading
        How to read a file: options of :func:`~fairkit.datasets.read_table`, such as ``sheet``.
        A code in ``missing`` holds for a column of ids only if it names it, as in ``"id=9"``.

    Returns
    -------
    ARTAnalysis

    Notes
    -----
    The test is chosen from the design and from checks of the residuals, never from a term's p. For
    a term's orthonormal contrasts :math:`C`, the cells' mean scores :math:`m` and their sandwich
    covariance :math:`V`, Box's statistic is :math:`F = |Cm|^2 / \operatorname{tr} CVC'`, and
    Welch's is a multiple of :math:`(Cm)'(CVC')^{-1}Cm`.

    References
    ----------
    Johansen (1980). The Welch-James approximation to the distribution of the residual sum of
    squares in a weighted linear regression. Biometrika 67.

    Huynh (1978). Some approximate tests for repeated measurement designs. Psychometrika 43.

    Brunner, Dette and Munk (1997). Box-type approximations in nonparametric factorial designs.
    Journal of the American Statistical Association 92.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_analysis
    >>> people = pd.DataFrame({"before": [3, 5, 4, 8, 6], "after": [7, 9, 10, 12, 11]})
    >>> result = art_analysis(people, wide=["before", "after"], dv="trust", within="time")
    >>> result.tests[["term", "F"]].round(1)
       term      F
    0  time  ...
    """
    between, within = as_names(data, between), as_names(data, within)
    subject = ROW if subject is None and wide is not None else subject
    terms, ids = contrast_terms(contrasts, by, against), as_names(data, subject)
    check_roles([dv, *between, *within, *ids])
    kinds: dict[Any, Kind] = {dv: "number", **dict.fromkeys(between + within, "factor")}
    found = read_observations(
        data,
        kinds | dict.fromkeys(ids, "id"),
        within=within,
        wide=wide,
        order=order,
        drop_missing=drop_missing,
        reading=reading,
        with_others=subject is not None,  # one of them may show that subjects share items
    )
    roles: dict[str, Any] = {"dv": dv, "between": between, "within": within, "subject": subject}
    design = read_design(found.table, **roles, aggregate=aggregate, average_trials=model == "auto")
    fit = ARTFit(replace(design, table=found.others), model)
    comparisons = {term: fit.contrast(term, by, against, padjust) for term in terms}
    reported = ReportedTest(fit)
    verbose = verbose and (len(found.table) > 20_000 or len(between + within) > 5)
    columns = reported.tests(verbose)
    if cross_check:
        columns |= fit.permutation_column(_PERMUTATIONS, random_state, verbose)
    tests = pd.DataFrame(columns | reported.check_columns())
    tests.attrs["model"] = fit.description
    if design.has_trials:
        cells = cell_table(read_design(found.table, **roles, aggregate="mean"))
    else:
        cells = cell_table(design)
    centres = cells[reported.statistic].to_numpy()
    raised = reported.warnings()
    if not reported.has_items:
        raised += map(untestable_warning, tests["term"][tests["p"].isna()])
    for warning in raised:
        warnings.warn(warning, stacklevel=2)
    return ARTAnalysis(
        tests=tests,
        contrasts={term: reported.contrasts(pairs, centres) for term, pairs in comparisons.items()},
        cells=cells,
        scale=reported.scale,
        statistic=reported.statistic,
        sphericity=_sphericity(fit),
        reasons=reported.reasons,
        warnings=raised,
        data=found.table,
        design=roles,
        aggregate=design.aggregate,
        cross_check=cross_check,
        n_left_out=found.n_left_out,
        n_blank=found.n_blank,
        source=found.source,
    )


def _sphericity(fit: ARTFit) -> pd.DataFrame:
    design = fit.design
    if design.n_conditions > 2 and design.is_complete:
        return sphericity_table(StrataModel(design, pooled=False), fit.aligner.term_ranks)
    return pd.DataFrame(columns=COLUMNS)
