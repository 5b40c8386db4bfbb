"""Mixed models: formulas, fits, tests and marginal means."""

import warnings
from typing import Any

import pandas as pd

from fairkit.stats._mixed import omissions
from fairkit.stats._mixed.building import mixed_formula
from fairkit.stats._mixed.concerns import MixedModelWarning
from fairkit.stats._mixed.formula import parse_formula
from fairkit.stats._mixed.matrices import MAX_ROWS
from fairkit.stats._mixed.model import FAMILIES, MixedModel, mixed_model

__all__ = [
    "FAMILIES",
    "MAX_ROWS",
    "MixedModel",
    "MixedModelWarning",
    "fit_model",
    "formula_columns",
    "maximal_formula",
    "missing_groups",
    "mixed_formula",
    "mixed_model",
]


def fit_model(data: Any, formula: str, **options: Any) -> MixedModel:
    """`mixed_model`, with its warnings only in the model's ``warnings``."""
    with warnings.catch_warnings(action="ignore", category=MixedModelWarning):
        return mixed_model(data, formula, **options)


def maximal_formula(data: Any, **roles: Any) -> tuple[str, list[Any]]:
    """`mixed_formula`, and its warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        return mixed_formula(data, **roles), [warning.message for warning in caught]


def formula_columns(formula: str) -> dict[str, str]:
    """The role of each column that a formula names."""
    parsed = parse_formula(formula)
    roles = {parsed.response.column: "response"}
    for variable in sorted(parsed.predictors, key=lambda variable: not variable.function):
        role = "factor" if variable.function == "factor" else "number"
        roles.setdefault(variable.column, role if variable.function else "inferred")
    for variable in parsed.groups:
        roles.setdefault(variable.column, "id")
    return roles


def missing_groups(
    table: pd.DataFrame, others: pd.DataFrame, formula: str
) -> list[MixedModelWarning]:
    """A warning for each of the `others` that looks like an id, and whose rows are alike."""
    return list(omissions.missing_groups(table, others, parse_formula(formula)))
