"""A formula and a table as model matrices, or the reason why they cannot be fitted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._core.typing import Array
from fairkit.stats._mixed.coding import Coding, Predictors, read_group, varies_within
from fairkit.stats._mixed.formula import Formula, RandomPart, Term, term_name, variables_of
from fairkit.stats._mixed.functions import as_numbers
from fairkit.stats._mixed.precision import partition
from fairkit.stats._mixed.response import Response, check_varies, read_response
from fairkit.stats._mixed.variables import Values, Variable

MAX_ROWS = 500_000
MAX_COEFFICIENTS = 256
MAX_VARIANCES = 42
MAX_CROSSED = 6_000
MAX_ENTRIES = 64_000_000  # of any one array: 512 MB
_MAX_COLUMNS = 2_000  # before the redundant ones are dropped
_RANK_TOLERANCE = 1e-9


class ModelMatrix:
    """The columns of a coding, less those that earlier ones determine, as R drops them.

    Fits see `values`, orthogonal columns of one size, so that a covariate's units cannot upset
    the search. The kept columns are ``values @ scale``.
    """

    def __init__(self, coding: Coding, n_rows: int) -> None:
        self.coding = coding
        matrix = coding.matrix(coding.predictors.values, n_rows)
        triangle = np.asarray(np.linalg.qr(matrix, mode="r")) / math.sqrt(n_rows)
        self.is_kept = _independent_columns(triangle)
        self.scale = triangle
        self._aliases: Array = np.empty((coding.width, 0))
        if not self.is_kept.all():
            rotation, self.scale = np.linalg.qr(triangle[:, self.is_kept])
            self._aliases = np.linalg.solve(self.scale, rotation.T @ triangle[:, ~self.is_kept])
            matrix = matrix[:, self.is_kept]
        self.inverse_scale = np.linalg.inv(self.scale)
        self.values = matrix @ self.inverse_scale
        self.width = len(self.scale)
        self.names = [name for name, kept in zip(coding.names, self.is_kept, strict=True) if kept]

    def columns_of(self, term: Term) -> Array:
        """The positions, among the kept columns, of the term's."""
        own = self.coding.slices[term]
        return np.arange(self.is_kept[: own.start].sum(), self.is_kept[: own.stop].sum())

    def transform(self, rows: Array) -> Array:
        """Rows of the coding as rows of `values`; NaN where the data cannot estimate them."""
        kept = rows[:, self.is_kept]
        gaps = np.abs(rows[:, ~self.is_kept] - kept @ self._aliases)
        sizes = np.abs(kept) @ np.abs(self._aliases) + np.abs(kept).max(axis=1, keepdims=True)
        is_estimable = (gaps <= 1e-7 * sizes).all(axis=1, keepdims=True)
        return np.where(is_estimable, kept @ self.inverse_scale, np.nan)


@dataclass(frozen=True)
class RandomBlock:
    """Columns whose coefficients differ by `level`, with an unstructured covariance."""

    part: RandomPart
    columns: ModelMatrix
    level: Array
    labels: list[tuple]

    @property
    def n_levels(self) -> int:
        return len(self.labels)

    @property
    def width(self) -> int:
        return self.columns.width


@dataclass(frozen=True)
class Matrices:
    """What a family fits."""

    formula: Formula
    response: Response
    predictors: Predictors
    fixed: ModelMatrix
    offset: Array
    random: list[RandomBlock]

    @property
    def n_rows(self) -> int:
        return len(self.offset)


def build_matrices(
    table: pd.DataFrame, formula: Formula, family: str, levels: Sequence[Any] | None
) -> Matrices:
    n_rows = len(table)
    _check_formula(formula, family, n_rows)
    response = read_response(table, formula.response, family, levels)
    predictors = Predictors(table, formula.predictors)
    for variable, values in predictors.values.items():
        if variable not in formula.offsets:
            check_varies(variable, values)
    coding = Coding(formula.terms, predictors)
    _check_width(coding, coding.width, min(_MAX_COLUMNS, MAX_ENTRIES // n_rows))
    fixed = ModelMatrix(coding, n_rows)
    _check_width(coding, fixed.width, MAX_COEFFICIENTS)
    has_trials = response.trials is not None and response.trials.max() > 1
    is_known_variance = family == "poisson" or has_trials
    if fixed.width == n_rows and not is_known_variance:
        raise InputError(
            f"The model has {coding.width:,} coefficients, and only {n_rows:,} rows. "
            f"{_fewer_coefficients(predictors)}"
        )

    parts = list(dict.fromkeys(own for part in formula.random for own in part.split()))
    codings = [Coding(part.terms, predictors) for part in parts]
    groups = {group: read_group(table, group) for group in {part.group for part in parts}}
    check_random_size([groups[part.group].codes for part in parts], [c.width for c in codings])
    random = []
    for part, own in zip(parts, codings, strict=True):
        group = groups[part.group]
        random.append(RandomBlock(part, ModelMatrix(own, n_rows), group.codes, group.levels))
        _check_block(random[-1], fixed)
        _check_replicates(random[-1], family, is_known_variance)
    offset = total_offset(formula, predictors.values, n_rows)
    return Matrices(formula, response, predictors, fixed, offset, random)


def total_offset(formula: Formula, values: Mapping[Variable, Values], n_rows: int) -> Array:
    return sum((as_numbers(values[variable]) for variable in formula.offsets), np.zeros(n_rows))


def check_random_size(levels: Sequence[Array], widths: Sequence[int]) -> None:
    """Refuse random parts, given by their rows' levels and their widths, that are too large."""
    if not levels:
        return
    n_variances = sum(width * (width + 1) // 2 for width in widths)
    if n_variances > MAX_VARIANCES:
        raise InputError(
            f"The random parts have {n_variances:,} variances and correlations, and the limit is "
            f"{MAX_VARIANCES}. Leave out slopes, or write (1 | person) + (1 | person:a) for "
            "(a | person)."
        )
    n_rows = len(levels[0])
    chosen = partition(levels, widths, n_rows)
    if chosen.n_dense > MAX_CROSSED:
        raise InputError(
            f"The model has {chosen.n_dense:,} random effects outside its largest group, and the "
            f"limit is {MAX_CROSSED:,}. Leave out slopes, or take a sample of the items."
        )
    if max(n_rows * math.comb(sum(widths) + 1, 2), chosen.n_blocks * chosen.width**2) > MAX_ENTRIES:
        raise InputError(
            f"The random parts are too large for {n_rows:,} rows. Leave out slopes, or take a "
            "sample of the subjects."
        )


def _independent_columns(triangle: Array) -> Array:
    """Which columns the earlier ones do not determine."""
    floors = _RANK_TOLERANCE * np.linalg.norm(triangle, axis=0)
    if len(triangle) == len(floors) and (np.abs(triangle.diagonal()) > floors).all():
        return np.ones(len(floors), dtype=bool)
    basis, is_kept = np.empty((len(triangle), 0)), np.zeros(len(floors), dtype=bool)
    for i, column in enumerate(triangle.T):
        for _ in range(2):  # Gram-Schmidt needs a second pass to be accurate
            column = column - basis @ (column @ basis)
        if (size := np.linalg.norm(column)) > floors[i]:
            basis, is_kept[i] = np.column_stack([basis, column / size]), True
    return is_kept


def _check_formula(formula: Formula, family: str, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"The table has {n_rows:,} rows, and the limit for a mixed model is {MAX_ROWS:,}. "
            "Take a sample of the subjects."
        )
    # With several columns, one may be both: post - pre ~ pre, or cbind(yes, n - yes) ~ n.
    name, *others = formula.response.columns
    if not others and any(name in v.columns for v in formula.predictors + formula.groups):
        raise InputError(f"The response {show(name)} is also a predictor.")
    if () not in formula.terms and (family == "ordinal" or not formula.terms):
        raise InputError("This model needs its intercept; leave the 0 or -1 out of the formula.")


def _check_width(coding: Coding, width: int, limit: int) -> None:
    if width > limit:
        raise InputError(
            f"The model has {coding.width:,} coefficients, and the limit here is "
            f"{min(limit, MAX_COEFFICIENTS)}. {_fewer_coefficients(coding.predictors)}"
        )


def _fewer_coefficients(predictors: Predictors) -> str:
    for variable, levels in sorted(predictors.levels.items(), key=lambda item: -len(item[1])):
        if len(levels) > 20:
            return (
                f"{show(variable.name)} has {len(levels):,} levels: if it is an id, write "
                f"(1 | {variable}); if it is a measurement, make it numeric."
            )
    return "Leave out predictors or interactions."


def _check_block(block: RandomBlock, fixed: ModelMatrix) -> None:
    part, group = block.part, show(term_name(block.part.group))
    if block.n_levels == 1:
        raise InputError(
            f"{group} has only one level, so nothing varies over it. Leave {part} out."
        )
    if () not in part.terms:
        return
    if block.n_levels <= fixed.width:
        sums = np.array([np.bincount(block.level, column) for column in fixed.values.T])
        if np.allclose((sums**2).sum(axis=0) / len(block.level), np.bincount(block.level)):
            raise InputError(
                f"The fixed terms give each level of {group} its own coefficient, so their effects "
                f"cannot be told from {part}. Keep one of the two."
            )
    for variable in variables_of(part.terms):
        if not varies_within(fixed.coding.predictors.values[variable], block.level).any():
            raise InputError(
                f"{show(variable.name)} never varies within a level of {group}, so it can have no "
                f"slope there. Leave it out of {part}."
            )


def _check_replicates(block: RandomBlock, family: str, is_known_variance: bool) -> None:
    """An effect for each row can be told from the error only if the family fixes the latter."""
    n_effects, n_rows = block.n_levels * block.width, len(block.level)
    may_equal = is_known_variance or (family != "gaussian" and block.width > 1)
    if n_effects > n_rows or (n_effects == n_rows and not may_equal):
        fix = f"Leave {block.part} out."
        if block.width > 1:
            fix = (
                "A slope needs several rows in each condition; leave out "
                f"{listing(map(term_name, block.part.terms[-1:]))}."
            )
        raise InputError(
            f"{block.part} has {n_effects:,} random effects for {n_rows:,} rows, so they cannot "
            f"be told from the error. {fix}"
        )
