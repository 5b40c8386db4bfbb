"""The rows over which marginal means are averaged, as in R's emmeans."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit._io.labels import find_value
from fairkit.stats._mixed.coding import is_nested
from fairkit.stats._mixed.formula import variables_of
from fairkit.stats._mixed.functions import Factor, factor
from fairkit.stats._mixed.matrices import Matrices, total_offset
from fairkit.stats._mixed.variables import Values, Variable

_MAX_CELLS = 50_000

Axes = Mapping[Any, list[Any]]
"""The values that each column takes in a grid. A variable with its own ignores its columns'."""


class ReferenceGrid:
    """Factors take each level, and covariates their mean or, if they have two values, both.

    The grid is made of the table's columns, so log(x) is the logarithm of the mean of x.
    """

    def __init__(self, matrices: Matrices) -> None:
        self._formula, self._coding = matrices.formula, matrices.fixed.coding
        self._predictors = predictors = matrices.predictors
        self._variables = variables_of([*self._formula.terms, self._formula.offsets])
        uses = [use for variable in self._variables for use in variable.uses()]
        self._factors: dict[str, Factor] = {}
        self.covariates: dict[str, Array] = {}
        for name in dict(uses):
            values = predictors.columns[name]
            if isinstance(values, Factor) or (name, "factor") in uses:
                self._factors[name] = factor(values)
            else:
                self.covariates[name] = values
        for variable in self._variables:  # relevel and factor can change the order
            own, levels = self._factors.get(variable.columns[0]), predictors.levels.get(variable)
            if own and levels and levels != own.levels and set(levels) == set(own.levels):
                self._factors[variable.columns[0]] = own.with_levels(levels)
        self.factors = {name: values.levels for name, values in self._factors.items()}

    def axes(self, at: Mapping[str, Any] | None) -> dict[str, list[Any]]:
        axes = dict(self.factors)
        for name, values in self.covariates.items():
            ends = [values.min().item(), values.max().item()]
            axes[name] = ends if np.isin(values, ends).all() else [float(values.mean())]
            axes[name] = list(dict.fromkeys(axes[name]))
        if not isinstance(at or {}, Mapping):
            raise InputError(Parameter("at"), f" must be like {{'age': [30, 50]}}; got {show(at)}.")
        for name, given in (at or {}).items():
            check_choice("at", name, axes)
            axes[name] = self._read_values(name, given)
        return axes

    def rows(self, axes: Axes, shown: list[str]) -> Array:
        """For each combination of `shown`, the mean row of the coding, and then the offset."""
        parts = []
        for term in self._coding.slices:
            values, weights = self._cells(axes, shown, term)
            parts.append(_average(self._coding.term_matrix(term, values, weights.size), weights))
        values, weights = self._cells(axes, shown, self._formula.offsets)
        offset = total_offset(self._formula, values, weights.size)
        return np.hstack([*parts, _average(offset[:, None], weights)])

    def average(self, axes: Axes, shown: list[str], function: Callable[[Array], Array]) -> Array:
        """The same for a function of such rows, which needs the whole grid at once."""
        values, weights = self._cells(axes, shown, self._variables)
        offset = total_offset(self._formula, values, weights.size)
        rows = np.column_stack([self._coding.matrix(values, weights.size), offset])
        return _average(function(rows), weights)

    def _read_values(self, name: str, given: Any) -> list[Any]:
        values = list(given) if pd.api.types.is_list_like(given) else [given]
        if name in self.factors:
            found = [find_value(value, self.factors[name]) for value in values]
            wanted = f"levels, {listing(self.factors[name])}"
        else:
            found = [x if isinstance(x, Real) and math.isfinite(x) else None for x in values]
            wanted = "values as numbers"
        if not found or None in found:
            raise InputError(Parameter("at"), f" needs {show(name)}'s {wanted}; got {show(given)}.")
        return list(dict.fromkeys(found))

    def _cells(
        self, axes: Axes, shown: list[str], variables: Iterable[Variable]
    ) -> tuple[dict[Variable, Values], Array]:
        """The variables' values on the part of the grid that they need, and its cells' weights."""
        held = [variable for variable in variables if variable in axes]
        variables = [variable for variable in variables if variable not in held]
        needed = [name for variable in variables for name in variable.columns]
        nested = [name for child, parents in self._nesting.items() for name in (child, *parents)]
        names = list(dict.fromkeys([*shown, *held, *needed, *nested]))
        shape = [len(axes[name]) for name in names]
        if math.prod(shape) > _MAX_CELLS:
            raise InputError(
                f"These means need {math.prod(shape):,} combinations of levels, and the limit is "
                f"{_MAX_CELLS:,}. Ask for fewer factors, on the link scale."
            )
        indices = np.indices(shape).reshape(len(shape), math.prod(shape))
        positions = dict(zip(names, indices, strict=True))
        columns: dict[str, Values] = {}
        for name in needed:
            fitted = self._predictors.columns[name]
            if isinstance(fitted, Factor):
                columns[name] = Factor(positions[name], axes[name]).with_levels(fitted.levels)
            else:
                columns[name] = np.array(axes[name])[positions[name]]
        weights = np.ones(math.prod(shape))
        for child, parents in self._nesting.items():
            own = [*parents, child]
            weights *= self._nested_weights(axes, own)[tuple(positions[name] for name in own)]
        n_shown = math.prod(shape[: len(shown)])
        values = self._predictors.evaluate(variables, columns)
        for variable in held:
            codes, taken = positions[variable], axes[variable]
            is_factor = variable in self._predictors.levels
            values[variable] = Factor(codes, taken) if is_factor else np.array(taken)[codes]
        return values, weights.reshape(n_shown, -1)

    @cached_property
    def _nesting(self) -> dict[str, list[str]]:
        """Each nested factor's parents: by the formula, as in a/b, or by the data."""
        terms = [{name for v in term for name in v.columns} for term in self._formula.terms]

        def implies(child: str, parent: str) -> bool:
            own = [names for names in terms if child in names]
            if own and all(parent in names for names in own):
                return True
            return is_nested(self._factors[child].codes, self._factors[parent].codes)

        nesting: dict[str, list[str]] = {}
        for child, parent in itertools.permutations(self._factors, 2):
            if implies(child, parent) and not implies(parent, child):
                nesting.setdefault(child, []).append(parent)
        return nesting

    def _nested_weights(self, axes: Axes, names: list[str]) -> Array:
        """The levels of the last factor that occur in a cell of the others share its weight."""
        factors = [self._factors[name] for name in names]
        occurs = np.zeros([len(each.levels) for each in factors])
        occurs[tuple(each.codes for each in factors)] = 1
        chosen = ([self.factors[name].index(level) for level in axes[name]] for name in names)
        occurs = occurs[np.ix_(*chosen)]
        return occurs / np.maximum(occurs.sum(axis=-1, keepdims=True), 1)


def _average(values: Array, weights: Array) -> Array:
    """The weighted mean of each row of `weights`' cells; NaN where none of them exists."""
    values = np.where(weights[:, :, None] > 0, values.reshape(*weights.shape, -1), 0)
    totals = weights.sum(axis=1, keepdims=True)
    return np.einsum("ij,ijk->ik", weights, values) / np.where(totals > 0, totals, np.nan)
