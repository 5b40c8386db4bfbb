"""An ART ANOVA with its contrasts and checks, from a file or a frame."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.frames import Names, as_names, check_roles
from fairkit._core.parallel import RandomState
from fairkit.stats._art.cells import describe_cells
from fairkit.stats._art.checks import ARTWarning
from fairkit.stats._art.design import read_design
from fairkit.stats._art.fit import ARTFit
from fairkit.stats._comparisons import contrast_terms
from fairkit.stats._reading import ROW, Kind, read_observations

_PERMUTATIONS = 1_999


@dataclass(frozen=True)
class ARTAnalysis:
    """What :func:`art_analysis` returns.

    Read more in the :doc:`guide </guides/anova>`.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import art_analysis
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> art_analysis(data, dv="y", between="arm").cells["median"].tolist()
    [2.0, 6.0]
    """

    tests: pd.DataFrame  #: The table of :func:`art_anova`.
    contrasts: dict[str, pd.DataFrame]  #: The table of :func:`art_contrasts` for each term.
    cells: pd.DataFrame  #: The table of :func:`describe_cells`.
    sphericity: pd.DataFrame  #: That of :func:`art_sphericity`; empty where it does not apply.
    warnings: list[ARTWarning]  #: Those that the analysis raised.
    data: pd.DataFrame  #: The rows that were analysed.
    design: dict[str, Any]  #: ``dv``, ``between``, ``within`` and ``subject``.
    aggregate: str | None  #: How a subject's trials in a cell were reduced.
    n_left_out: int  #: Rows left out for a blank.
    n_blank: dict[Any, int]  #: The number of blanks in each column that had any.
    source: str | PathLike[str] | None  #: The file that was read.


def art_analysis(
    data: Any,
    *,
    dv: Hashable,
    between: Names = None,
    within: Names = None,
    subject: Hashable = None,
    wide: Sequence[Hashable] | Mapping[Hashable, Any] | None = None,
    model: str = "mixed",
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
    """Do what ``fairkit anova`` does. :func:`~fairkit.reports.save_report` writes the result.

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
    contrasts, by, against, padjust
        Terms whose levels to compare, such as "a" or "a:b", the factors within which and the level
        with which to compare them, and how to adjust the p-values. See :func:`art_contrasts`.
    drop_missing : bool, default False
        Leave out rows with a blank, where they would be refused.
    **reading
        How to read a file: options of :func:`~fairkit.datasets.read_table`, such as ``sheet``.
        A code in ``missing`` holds for a column of ids only if it names it, as in ``"id=9"``.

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
        drop_missing=drop_missing,
        reading=reading,
        with_others=subject is not None,  # one of them may show that subjects share items
    )
    roles: dict[str, Any] = {"dv": dv, "between": between, "within": within, "subject": subject}
    design = read_design(found.table, dv, between, within, subject, aggregate)
    fit = ARTFit(replace(design, table=pd.concat([found.table, found.others], axis=1)), model)
    pairs = {term: fit.contrasts(term, by, against, padjust) for term in terms}
    verbose = verbose and (len(found.table) > 20_000 or len(between + within) > 5)
    tests = fit.anova(cross_check, _PERMUTATIONS, random_state, verbose)
    for warning in fit.concerns:
        warnings.warn(warning, stacklevel=2)
    return ARTAnalysis(
        tests,
        pairs,
        describe_cells(found.table, **roles),
        fit.sphericity(),
        fit.concerns,
        found.table,
        roles,
        aggregate,
        found.n_left_out,
        found.n_blank,
        found.source,
    )
