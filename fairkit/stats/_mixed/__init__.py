"""Mixed models: formulas, fits, tests and marginal means.

A formula (formula, variables, functions) and a table become model matrices (coding, response,
matrices). They are fitted (linear, or laplace with families) by one search (optimizer) on one
factorisation (equations, precision). A fit is tested (hypotheses, terms, robust, inference) and
summarised (reference_grid, contrasts, marginal_means, prediction, variances, likelihood_ratio) for
`model`.
"""

from fairkit.stats._mixed.fit_warnings import MixedModelWarning
from fairkit.stats._mixed.formula import formula_columns
from fairkit.stats._mixed.matrices import MAX_ROWS
from fairkit.stats._mixed.missing_random_effects import missing_groups
from fairkit.stats._mixed.model import FAMILIES, MixedModel, fit_model, mixed_model
from fairkit.stats._mixed.random_structure import maximal_formula, mixed_formula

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
