"""A mixed model with its means and contrasts, from a file or a frame."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.checks import check_choice
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names, as_names, check_roles, level_codes
from fairkit._core.parallel import working
from fairkit._core.typing import Features
from fairkit.stats._comparisons import contrast_terms
from fairkit.stats._levels import check_constant_in_subject
from fairkit.stats._mixed import (
    FAMILIES,
    MAX_ROWS,
    MixedModel,
    MixedModelWarning,
    fit_model,
    formula_columns,
    maximal_formula,
    missing_groups,
)
from fairkit.stats._reading import ROW, Kind, read_observations


@dataclass(frozen=True)
class MixedAnalysis:
    """What :func:`mixed_analysis` returns.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import mixed_analysis
    >>> data = pd.DataFrame({"arm": list("aaabbb"), "y": [1, 2, 3, 5, 6, 10]})
    >>> mixed_analysis(data, "y ~ arm").means["arm"]["estimate"].round(1).tolist()
    [2.0, 7.0]
    """

    model: MixedModel  #: The fitted model.
    means: dict[str, pd.DataFrame]  #: Each factor's means, on the response's scale.
    contrasts: dict[str, pd.DataFrame]  #: The table of :meth:`MixedModel.contrasts` for each term.
    scale: str  #: That of the contrasts.
    warnings: list[MixedModelWarning]  #: Those that the analysis raised.
    data: pd.DataFrame  #: The rows that were analysed.
    n_left_out: int  #: Rows left out for a blank.
    n_blank: dict[Any, int]  #: The number of blanks in each column that had any.
    source: str | PathLike[str] | None  #: The file that was read.


def mixed_analysis(
    data: Features | str | PathLike[str],
    formula: str | None = None,
    *,
    family: str = "gaussian",
    levels: Sequence[Any] | None = None,
    dv: Hashable = None,
    between: Names = None,
    within: Names = None,
    covariates: Names = None,
    subject: Hashable = None,
    item: Hashable = None,
    wide: Sequence[Hashable] | Mapping[Hashable, Any] | None = None,
    order: Mapping[Any, Sequence[Any]] | None = None,
    contrasts: str | Sequence[str] = (),
    by: Names = None,
    against: Any = None,
    padjust: str = "holm",
    scale: str = "link",
    drop_missing: bool = False,
    verbose: bool = False,
    **reading: Any,
) -> MixedAnalysis:
    """Do what ``fairkit mixed`` does. :func:`~fairkit.reports.save_report` writes the result.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Parameters
    ----------
    data : DataFrame or path
        A row per answer or, with `wide`, per subject.
    formula, family, levels
        The model, its kind of answers, and their order. :func:`mixed_model` has the choices.
    dv, between, within, covariates, subject, item
        In place of `formula`: the response, the factors that are fixed for a subject and those
        that vary, numeric columns to adjust for, who gave each answer, and which case it was
        about. :func:`mixed_formula` then builds the model that the design supports.
    wide : list or dict, optional
        The columns that each hold the answers of one condition or item. The response, `within`
        and `item` are then your names for the answers and for what differs between those columns.
        :func:`art_analysis` shows how columns give the levels of several factors. A column that
        gives no level of `item` is an item of its own.
    order : dict, optional
        The order of a factor's levels, as in :func:`art_analysis`. The first is the reference.
    contrasts, by, against, padjust, scale
        Terms whose levels to compare, such as "a" or "a:b", the factors within which and the level
        with which to compare them, how to adjust the p-values, and on which scale. See
        :meth:`MixedModel.contrasts`.
    drop_missing : bool, default False
        Leave out rows with a blank, where they would be refused.
    verbose : bool, default False
        Show that a long fit is running.
    **reading
        How to read a file: options of :func:`~fairkit.datasets.read_table`, such as ``sheet``.
        A code in ``missing`` holds for a column of ids only if it names it, as in ``"id=9"``.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import mixed_analysis
    >>> people = pd.DataFrame({"id": list("abcde"), "before": [3, 5, 4, 8, 6],
    ...                        "after": [7, 9, 10, 12, 11]})
    >>> result = mixed_analysis(
    ...     people, wide=["before", "after"], dv="trust", within="time", subject="id"
    ... )
    >>> result.model.formula
    'trust ~ time + (1 | id)'
    """
    check_choice("family", family, FAMILIES)
    terms, within = contrast_terms(contrasts, by, against), as_names(data, within)
    answers: Kind = "rating" if family in ("binomial", "ordinal") else "measure"
    roles = {"dv": dv, "between": between, "covariates": covariates, "subject": subject}
    if formula is not None:
        _refuse_roles(roles | {"item": item, "within": within if wide is None else None})
        columns: dict[Any, Any] = formula_columns(formula)
        kinds = {name: answers if role == "response" else role for name, role in columns.items()}
    elif dv is None:
        text = "Give the model in ", Parameter("formula"), ", or name its columns in "
        raise InputError(*text, Parameter("dv"), " and ", Parameter("between"), " and so on.")
    else:
        subject = ROW if subject is None and wide is not None else subject
        if within and subject is None:
            text = " needs ", Parameter("subject"), ", the column that says who gave each row."
            raise InputError(Parameter("within"), *text)
        factors, covariates = as_names(data, between) + within, as_names(data, covariates)
        ids = as_names(data, subject) + as_names(data, item)
        check_roles([dv, *factors, *covariates, *ids])
        kinds = {dv: answers, **dict.fromkeys(factors, "factor"), **dict.fromkeys(ids, "id")}
        kinds |= dict.fromkeys(covariates, "number")
    found = read_observations(
        data,
        kinds,
        within=within,
        item=item,
        wide=wide,
        order=order,
        drop_missing=drop_missing,
        reading=reading,
        with_others=True,
        max_rows=MAX_ROWS,
    )
    table = found.table
    for name in as_names(data, between) if subject is not None else ():
        people = level_codes(table, subject, "subject")
        check_constant_in_subject(name, *level_codes(table, name, "between"), *people)
    raised: list[MixedModelWarning] = []
    if formula is None:
        formula, raised = maximal_formula(
            table, dv=dv, factors=factors, covariates=covariates, subject=subject, item=item
        )
    with working(f"Fitting {formula}", verbose=verbose and len(table) > 5_000):
        model = fit_model(table, formula, family=family, levels=levels)
        options = {"by": by, "against": against, "padjust": padjust, "scale": scale}
        pairs = {term: model.contrasts(term, **options) for term in terms}
    raised += [*model.warnings, *missing_groups(table, found.others, formula)]
    for warning in raised:
        warnings.warn(warning, stacklevel=2)
    means = {}
    for name in model.factors:
        with suppress(InputError):  # the grid can need a cell that interaction(a, b) lacks
            means[name] = model.marginal_means([name], scale="response")
    return MixedAnalysis(
        model,
        means,
        pairs,
        scale,
        raised,
        table,
        found.n_left_out,
        found.n_blank,
        found.source,
    )


def _refuse_roles(roles: dict[str, Any]) -> None:
    for name, columns in roles.items():
        if as_names(None, columns):
            text = " names every column, so leave out either it or "
            raise InputError(Parameter("formula"), text, Parameter(name), ".")
