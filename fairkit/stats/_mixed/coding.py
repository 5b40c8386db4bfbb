"""How a table's columns become those of a model matrix, in R's treatment coding."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._core.frames import level_codes, named_column, numbers
from fairkit._core.typing import Array
from fairkit.stats._mixed.formula import Term
from fairkit.stats._mixed.functions import Factor, factor
from fairkit.stats._mixed.variables import Values, Variable


class Predictors:
    """Variables on the fitted rows, and what it takes to compute them alike on other rows."""

    def __init__(self, table: pd.DataFrame, variables: Sequence[Variable]) -> None:
        self.columns = read_columns(table, variables)
        self._state: dict = {}
        self.values = {v: compute(v, self.columns, self._state, table.index) for v in variables}
        self.levels = {v: x.levels for v, x in self.values.items() if isinstance(x, Factor)}

    def evaluate(
        self, variables: Iterable[Variable], columns: Mapping[str, Values]
    ) -> dict[Variable, Values]:
        """The variables on other rows, with the fitted rows' levels, centres and scales."""
        values = {}
        for variable in variables:
            values[variable] = found = compute(variable, columns, self._state)
            if variable in self.levels:
                values[variable] = _with_levels(factor(found), self.levels[variable], variable.name)
        return values

    def read(self, table: pd.DataFrame, variables: Sequence[Variable]) -> dict[Variable, Values]:
        """The variables on the rows of another table."""
        columns: dict[str, Values] = {}
        for name in {name for variable in variables for name in variable.columns}:
            label, fitted = column_label(table, name), self.columns[name]
            if isinstance(fitted, Factor):
                found = Factor(*level_codes(table, label, "formula"))
                columns[name] = _with_levels(found, fitted.levels, name)
            else:
                columns[name] = numbers(table, label, "formula")
        return self.evaluate(variables, columns)


class Coding:
    """The columns of some terms. A factor loses its first level if a term before covers it."""

    def __init__(self, terms: Sequence[Term], predictors: Predictors) -> None:
        self.predictors = predictors
        self._first_level: dict[Term, list[int]] = {}
        has_intercept = () in terms
        for position, term in enumerate(terms):
            self._first_level[term] = []
            for variable in term:
                rest = set(term) - {variable}
                is_covered = not rest or any(rest <= set(other) for other in terms[:position])
                if variable in predictors.levels and not has_intercept:
                    is_covered, has_intercept = False, True  # its levels stand in for one
                self._first_level[term].append(int(is_covered))
        widths = [math.prod(map(len, self._labels(term))) for term in terms]
        self.width = sum(widths)
        ends = itertools.accumulate(widths)
        self.slices = {t: slice(e - w, e) for t, w, e in zip(terms, widths, ends, strict=True)}

    @property
    def names(self) -> list[str]:
        """Such as "arm[explained]:age". As in R, the first variable changes fastest."""
        return [
            ":".join(labels[::-1]) or "(Intercept)"
            for term in self.slices
            for labels in itertools.product(*self._labels(term)[::-1])
        ]

    def matrix(self, values: Mapping[Variable, Values], n_rows: int) -> Array:
        return np.hstack([self.term_matrix(term, values, n_rows) for term in self.slices])

    def term_matrix(self, term: Term, values: Mapping[Variable, Values], n_rows: int) -> Array:
        matrix = np.ones((n_rows, 1))
        for variable, first in zip(term, self._first_level[term], strict=True):
            part = values[variable]
            if isinstance(part, Factor):
                part = part.codes[:, None] == np.arange(first, len(part.levels))
            matrix = row_products(part.reshape(n_rows, -1), matrix)
        return matrix

    def _labels(self, term: Term) -> list[list[str]]:
        labels = []
        for variable, first in zip(term, self._first_level[term], strict=True):
            values = self.predictors.values[variable]
            if isinstance(values, Factor):
                labels.append([f"{variable.name}[{level}]" for level in values.levels[first:]])
            elif values.ndim == 2:
                labels.append([f"{variable.name}[{i + 1}]" for i in range(values.shape[1])])
            else:
                labels.append([variable.name])
        return labels


def row_products(slow: Array, fast: Array) -> Array:
    """Each column of `slow` times each column of `fast`."""
    return (slow[:, :, None] * fast[:, None, :]).reshape(len(slow), -1)


def column_label(table: pd.DataFrame, name: str) -> Any:
    """A formula is text, but a column may be called by a number."""
    if name in table.columns:
        return name
    return next((label for label in table if str(label) == name), name)


def read_columns(table: pd.DataFrame, variables: Iterable[Variable]) -> dict[str, Values]:
    """Numeric columns as numbers, and others as factors."""
    columns: dict[str, Values] = {}
    for name in dict.fromkeys(name for variable in variables for name in variable.columns):
        label = column_label(table, name)
        column = named_column(table, label, "formula")
        if column.dtype.kind not in "iufm":
            columns[name] = Factor(*level_codes(table, label, "formula"))
            continue
        columns[name] = numbers(table, label, "formula")
        if column.dtype.kind in "iu":  # so that a level is 1, and not 1.0
            columns[name] = column.to_numpy(dtype=f"{column.dtype.kind}8")
    return columns


def compute(
    variable: Variable, columns: Mapping[str, Values], state: dict, index: pd.Index | None = None
) -> Values:
    """A variable as finite floats, or as a factor with the levels that occur."""
    values = variable.evaluate(columns, state)
    if not isinstance(values, Factor) and not getattr(values, "ndim", 0):
        raise InputError(f"{variable} must have a value for each row.")
    if isinstance(values, Factor) or values.dtype.kind not in "iuf":
        values = factor(values)
        occurs = np.bincount(values.codes, minlength=len(values.levels)) > 0
        return values.with_levels(list(itertools.compress(values.levels, occurs)))
    is_finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    if not is_finite.all():
        row = is_finite.argmin()
        inputs = (f"{name} is {show(_value(columns[name], row))}" for name in variable.columns)
        where = "" if index is None else f" (row {listing(index[~is_finite], 5)})"
        raise InputError(
            f"{variable} is undefined where {' and '.join(inputs)}{where}. Correct the data or "
            "the formula."
        )
    return values.astype(float)


def read_group(table: pd.DataFrame, group: Term) -> Factor:
    """The combinations of the group's variables that occur. Each level is a tuple."""
    factors = []
    for variable in group:
        if variable.function is None:
            label = column_label(table, variable.name)
            factors.append(Factor(*level_codes(table, label, "formula", are_ids=True)))
        else:
            factors.append(factor(compute(variable, read_columns(table, [variable]), {})))
    codes = combine([each.codes for each in factors], len(table))
    rows = one_per_level(np.arange(len(table)), codes)
    labels = ([each.levels[code] for code in each.codes[rows].tolist()] for each in factors)
    return Factor(codes, list(zip(*labels, strict=True)))


def combine(codes: Sequence[Array], n_rows: int) -> Array:
    """Number the combinations that occur, from 0."""
    combined = codes[0] if codes else np.zeros(n_rows, dtype=int)
    for other in codes[1:]:
        combined = np.unique(combined * (other.max() + 1) + other, return_inverse=True)[1]
    return combined


def one_per_level(values: Array, level: Array) -> Array:
    """The value of each level's last row."""
    chosen = np.empty((level.max() + 1, *values.shape[1:]), dtype=values.dtype)
    chosen[level] = values
    return chosen


def level_sums(level: Array, weights: Array | None = None) -> sparse.csc_array:
    """The matrix that sums the rows of each level, perhaps with weights."""
    weights = np.ones(len(level)) if weights is None else weights
    shape = (level.max() + 1, len(level))
    return sparse.csc_array((weights, level, np.arange(len(level) + 1)), shape=shape)


def varies_within(values: Values, level: Array) -> Array:
    """For each level, whether its rows differ in `values`."""
    values = values.codes if isinstance(values, Factor) else values
    differs = values != one_per_level(values, level)[level]
    return np.bincount(level, differs.reshape(len(level), -1).any(axis=1)) > 0


def is_nested(inner: Array, outer: Array) -> bool:
    """Whether each level of `inner` lies in one level of `outer`."""
    return bool((outer == one_per_level(outer, inner)[inner]).all())


def _value(values: Values, row: int) -> Any:
    return values.labels[row] if isinstance(values, Factor) else values[row]


def _with_levels(values: Factor, levels: list[Any], name: str) -> Factor:
    try:
        return values.with_levels(levels)
    except ValueError as error:
        raise InputError(f"In {show(name)}, {error} that the model was fitted to.") from None
