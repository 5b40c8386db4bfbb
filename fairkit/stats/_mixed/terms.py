"""What each term's test asks, given the other terms of the formula."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairkit.stats._mixed.formula import Term, term_name, variables_of
from fairkit.stats._mixed.functions import as_numbers
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.variables import Variable


def term_table(matrices: Matrices) -> pd.DataFrame:
    """`MixedModel.terms` describes the columns."""
    rows = {term_name(term): _describe(term, matrices) for term in matrices.formula.terms if term}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("term")


def held_at_zero(term: Term, matrices: Matrices) -> list[Variable]:
    """A test averages over the factors that its term interacts with, but not over covariates."""
    containing = [other for other in matrices.formula.terms if set(term) < set(other)]
    factors = matrices.predictors.levels
    return [v for v in variables_of(containing) if v not in term and v not in factors]


def _describe(term: Term, matrices: Matrices) -> dict[str, Any]:
    terms, factors = matrices.formula.terms, set(matrices.predictors.levels)
    columns = {name for variable in term for name in variable.columns}
    beyond = [v for v in variables_of(terms) if v not in term and columns & set(v.columns)]
    # The first term without a slope carries the response's level.
    intercept = next((other for other in terms if set(other) <= factors), None)

    def is_matched(variable: Variable) -> bool:
        rest = set(term) - {variable}
        if not rest:
            return intercept is not None
        earlier = map(set, terms[: terms.index(term)])
        return any(rest <= other and other - rest <= factors for other in earlier)

    def is_centred(variable: Variable) -> bool:
        values = as_numbers(matrices.predictors.values[variable])
        return bool(np.all(np.abs(values.mean(axis=0)) <= 1e-9 * values.std(axis=0)))

    return {
        "variables": _names(term),
        "columns": list(dict.fromkeys(name for v in (*term, *beyond) for name in v.columns)),
        "at_zero": _names(v for v in held_at_zero(term, matrices) if not is_centred(v)),
        "beyond": _names(beyond),
        "unmatched": _names(v for v in term if not is_matched(v)),
        "is_intercept": term == intercept,
    }


def _names(variables: Iterable[Variable]) -> list[str]:
    return [variable.name for variable in variables]
