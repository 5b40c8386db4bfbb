"""The fullest formula that a design supports."""

import itertools
import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._core.frames import Names, as_frame, as_names, check_roles, named_column, numbers
from fairkit._core.typing import Array, Features
from fairkit.stats._mixed.coding import Coding, Predictors, read_group, varies_within
from fairkit.stats._mixed.fit_warnings import MixedModelWarning, model_warning
from fairkit.stats._mixed.formula import Formula, RandomPart, Term, crossing, term_name
from fairkit.stats._mixed.matrices import check_random_size
from fairkit.stats._mixed.response import check_varies
from fairkit.stats._mixed.variables import Variable

_MOST_CORRELATED = 4
_STRAY_SHARE = 0.1  # of the levels, in which a factor may vary or repeat by accident


def mixed_formula(
    data: Features,
    *,
    dv: Hashable,
    factors: Names = None,
    covariates: Names = None,
    subject: Hashable = None,
    item: Hashable = None,
) -> str:
    """Write the formula for :func:`mixed_model` that a design supports.

    It has the factors with all their interactions, the covariates, and for subjects and for items a
    random intercept and a slope for each of those that varies within them. A slope needs several
    rows to tell it from the error. Where more than four effects would be correlated, or the rows
    are too few for them, each term has one variance instead, as in a repeated-measures ANOVA. Where
    the model would be too large to fit, the last slopes are left out, with a warning.

    Read more in the :doc:`guide </guides/mixed-models>`.

    Parameters
    ----------
    data : DataFrame
        A row per answer.
    dv : column name
        The response.
    factors : column name or list of names, optional
        The conditions, whether between or within subjects. Numbers count as levels.
    covariates : column name or list of names, optional
        Numeric columns to adjust for. They get no interactions.
    subject, item : column name, optional
        Who gave each answer, and which case or question it was about.

    Returns
    -------
    str

    References
    ----------
    Barr, Levy, Scheepers and Tily (2013). Random effects structure for confirmatory hypothesis
    testing: keep it maximal. Journal of Memory and Language, 68(3).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import mixed_formula
    >>> answers = pd.DataFrame({"person": list("aaaabbbb"), "case": [1, 2, 3, 4] * 2,
    ...                         "advice": ["no", "no", "yes", "yes"] * 2, "bid": range(8)})
    >>> mixed_formula(answers, dv="bid", factors="advice", subject="person", item="case")
    'bid ~ advice + (1 + advice | person) + (1 | case)'
    """
    formula, found = maximal_formula(
        data, dv=dv, factors=factors, covariates=covariates, subject=subject, item=item
    )
    for warning in found:
        warnings.warn(warning, stacklevel=2)
    return formula


def maximal_formula(
    data: Features,
    *,
    dv: Hashable,
    factors: Names = None,
    covariates: Names = None,
    subject: Hashable = None,
    item: Hashable = None,
) -> tuple[str, list[MixedModelWarning]]:
    """`mixed_formula`, and its warnings."""
    table = as_frame(data)
    factors, covariates = as_names(table, factors), as_names(table, covariates)
    roles = {"subject": subject, "item": item}
    ids = {role: name for role, name in roles.items() if name is not None}
    if not factors and not covariates:
        raise InputError("There is nothing to test; name at least one factor or covariate.")
    for role, name in {"dv": dv, **ids}.items():
        named_column(table, name, role)
    check_roles([dv, *factors, *covariates, *ids.values()])
    for name in covariates:
        numbers(table, name, "covariates")
    conditions = []
    for name in factors:
        is_numeric = named_column(table, name, "factors").dtype.kind in "iufm"
        conditions.append(Variable.of(str(name), "factor" if is_numeric else ""))
    measures = [Variable.of(str(name)) for name in covariates]
    terms = sorted([*crossing(conditions), *((measure,) for measure in measures)], key=len)

    groups: list[Term] = [(Variable.of(str(name)),) for name in ids.values()]
    chosen = _Design(table, conditions, measures).fullest(groups)
    random = tuple(part for choice in chosen for part in choice.parts)
    found = [
        model_warning(
            "missing_slope",
            "With all slopes the model would be too large, so it assumes that "
            f"{listing(map(term_name, choice.left_out))} has the same effect for every "
            f"{show(term_name(group))}.",
        )
        for group, choice in zip(groups, chosen, strict=True)
        if choice.left_out
    ]
    return str(Formula(Variable.of(str(dv)), tuple(terms), random)), found


class _Choice(NamedTuple):
    n_kept: int
    left_out: list[Term]
    parts: list[RandomPart]


class _Design:
    """Which random parts a table can support."""

    def __init__(
        self, table: pd.DataFrame, factors: list[Variable], covariates: list[Variable]
    ) -> None:
        self._table, self._factors, self._covariates = table, factors, covariates
        self._scaled = {v: Variable.of(v.name, "scale") for v in covariates}
        for variable, values in Predictors(table, covariates).values.items():
            check_varies(variable, values)
        self._predictors = Predictors(table, [*factors, *covariates, *self._scaled.values()])
        self._levels: dict[Term, Array] = {}

    def fullest(self, groups: list[Term]) -> Sequence[_Choice]:
        """The parts with the most slopes that the size limits allow, spread over the groups."""
        options = itertools.product(*map(self._choices, groups))
        for chosen in sorted(options, key=lambda own: sorted(c.n_kept for c in own), reverse=True):
            if self._can_be_fitted([part for choice in chosen for part in choice.parts]):
                break
        return chosen

    def _level(self, group: Term) -> Array:
        if group not in self._levels:
            self._levels[group] = read_group(self._table, group).codes
        return self._levels[group]

    def _width(self, terms: Sequence[Term]) -> int:
        return Coding(terms, self._predictors).width

    def _can_be_fitted(self, parts: list[RandomPart]) -> bool:
        levels = [self._level(part.group) for part in parts]
        widths = [self._width(part.terms) for part in parts]
        try:
            check_random_size(levels, widths)
        except InputError:
            return False
        sizes = ((level.max() + 1) * width for level, width in zip(levels, widths, strict=True))
        return all(size < len(self._table) for size in sizes)

    def _choices(self, group: Term) -> list[_Choice]:
        """The group's random parts, from all slopes down to none. Interactions go first."""
        level = self._level(group)
        within = self._varying(self._factors, level)
        terms = [term for term in crossing(within) if self._is_repeated(_cells(group, term))]
        rows_each = (len(level) - 1) // (level.max() + 1)
        spare_rows = max(rows_each - self._width(terms), 0) if terms else 0
        slopes = self._varying(self._covariates, level)[:spare_rows]
        ordered, choices = sorted([*terms, *((slope,) for slope in slopes)], key=len), []
        for n in range(len(ordered), 0, -1):
            parts = self._parts(ordered[:n], group, min(_MOST_CORRELATED, rows_each))
            choices.append(_Choice(n, ordered[n:], parts))
        return choices or [_Choice(0, [], [])]

    def _parts(self, terms: list[Term], group: Term, most: int) -> list[RandomPart]:
        """At `most` so many effects are correlated."""
        if self._width(terms) <= most:
            return [RandomPart(tuple(terms), group)]
        slopes = [term[0] for term in terms if term and term[0] in self._covariates]
        terms = [term for term in terms if not set(term) & set(slopes)]
        parts = [RandomPart(tuple(terms), group)]
        if self._width(terms) > most:  # one variance for each term needs far fewer rows
            parts = [RandomPart(((),), _cells(group, term)) for term in terms]
        # Apart from the intercept, a slope must be centred, or it would stand in for it.
        return parts + [RandomPart(((self._scaled[slope],),), group) for slope in slopes]

    def _varying(self, variables: list[Variable], level: Array) -> list[Variable]:
        values = self._predictors.values
        return [v for v in variables if varies_within(values[v], level).mean() > _STRAY_SHARE]

    def _is_repeated(self, group: Term) -> bool:
        return bool((np.bincount(self._level(group)) > 1).mean() > _STRAY_SHARE)


def _cells(group: Term, factors: Term) -> Term:
    return group + tuple(Variable.of(variable.columns[0]) for variable in factors)
