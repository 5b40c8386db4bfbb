"""A long table, checked and coded as a full factorial design."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names, as_frame, as_names, check_roles, level_codes, numbers
from fairkit._core.typing import Array, Features
from fairkit.stats._levels import check_constant_in_subject
from fairkit.stats._wide import check_long

MAX_CELLS = 2_048
MIXED_MODEL = "mixed_model (the command fairkit mixed)"

Term: TypeAlias = tuple[int, ...]
"""The positions of the factors in a main effect or an interaction."""


@dataclass(frozen=True)
class Design:
    """Observations sorted by cell and then by response, so that row order cannot matter.

    Cells are numbered with the last factor changing fastest. Between-subject factors come
    first, so a cell is a *group* (their combination) and a *condition* (that of the others).
    """

    dv: Hashable
    factors: list[Hashable]
    levels: list[list[Any]]
    n_between: int
    response: Array
    cell: Array
    subject: Array | None
    subject_ids: list[Any]
    rows: Array  # each observation's position in the table, or that of its first trial
    table: pd.DataFrame
    unsorted: "Design | None" = None
    aggregate: str | None = None  # how a subject's trials in a cell were reduced

    @property
    def trials(self) -> "Design":
        """The table's own rows in their own order, before any were aggregated."""
        return self.unsorted or self

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(levels) for levels in self.levels)

    @cached_property
    def n_groups(self) -> int:
        return math.prod(self.shape[: self.n_between])

    @cached_property
    def n_conditions(self) -> int:
        return math.prod(self.shape[self.n_between :])

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.cell, minlength=math.prod(self.shape))

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def terms(self) -> list[Term]:
        return all_terms(len(self.factors))[1:]

    @cached_property
    def cell_medians(self) -> Array:
        middles = self.starts + np.array([self.counts - 1, self.counts]) // 2
        return self.response[middles].mean(axis=0)

    @cached_property
    def unit(self) -> Array:
        """Each row's independent unit: its subject, or else the row itself."""
        return np.arange(len(self.cell)) if self.subject is None else self.subject

    @cached_property
    def slot(self) -> Array:
        """Each row's combination of unit and condition."""
        return self.unit * self.n_conditions + self.cell % self.n_conditions

    @cached_property
    def subject_group(self) -> Array:
        group = np.empty(self.unit.max() + 1, dtype=int)
        group[self.unit] = self.cell // self.n_conditions
        return group

    @cached_property
    def n_trials(self) -> Array:
        """The number of rows in each slot that has any."""
        return np.unique(self.slot, return_counts=True)[1]

    @property
    def has_trials(self) -> bool:
        return self.subject is not None and self.n_trials.max() > 1

    @property
    def is_complete(self) -> bool:
        """Whether every subject has the same number of rows in every condition."""
        n_slots = len(self.subject_group) * self.n_conditions
        return len(self.n_trials) == n_slots and np.ptp(self.n_trials) == 0

    @property
    def is_balanced(self) -> bool:
        return np.ptp(self.counts) == 0 and self.is_complete

    def is_within(self, term: Term) -> bool:
        return term[-1] >= self.n_between

    def split(self, term: Term) -> tuple[Term, Term]:
        """The term's positions among the between-subject factors, and among the others."""
        between = tuple(position for position in term if position < self.n_between)
        return between, tuple(position - self.n_between for position in term[len(between) :])

    def df_parts(self, term: Term) -> tuple[int, int]:
        """The term's degrees of freedom are the product of these, between and within subjects."""
        sizes, n = [self.shape[position] - 1 for position in term], len(self.split(term)[0])
        return math.prod(sizes[:n]), math.prod(sizes[n:])

    def bases(self, term: Term) -> tuple[Array, Array]:
        """The term's orthonormal contrasts of the groups, and of the conditions."""
        (between, within), n = self.split(term), self.n_between
        return term_basis(self.shape[:n], between), term_basis(self.shape[n:], within)

    def subject_sums(self, values: Array) -> Array:
        """Units × conditions."""
        n_slots = len(self.subject_group) * self.n_conditions
        return np.bincount(self.slot, values, n_slots).reshape(-1, self.n_conditions)

    def name(self, term: Term) -> str:
        return ":".join(str(self.factors[position]) for position in term)

    def cell_means(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, axis=-1) / self.counts


def all_terms(n_factors: int) -> list[Term]:
    """The intercept and every term, in R's order, on which sequential sums of squares depend."""
    subsets = (
        tuple(position for position in range(n_factors) if bits >> position & 1)
        for bits in range(2**n_factors)
    )
    return sorted(subsets, key=len)


@lru_cache(maxsize=32)
def term_basis(shape: tuple[int, ...], term: Term) -> Array:
    """Orthonormal rows that span a term's sum-to-zero contrasts of the cell means."""
    parts = (
        helmert(size) if position in term else np.full((1, size), size**-0.5)
        for position, size in enumerate(shape)
    )
    return reduce(np.kron, parts, np.ones((1, 1)))


def read_design(
    data: Features,
    dv: Hashable,
    between: Names,
    within: Names,
    subject: Hashable,
    aggregate: str | None,
    *,
    average_trials: bool = False,
) -> Design:
    """Code the table, or say why it is not a full factorial design."""
    table = as_frame(data)
    between, within = as_names(table, between), as_names(table, within)
    factors = between + within
    _check_arguments(factors, within, subject, aggregate)
    check_long([*table.columns, *filter(None, table.index.names)], dv, within)
    response = numbers(table, dv, "dv")
    coded = [level_codes(table, name, "between") for name in between]
    coded += [level_codes(table, name, "within") for name in within]
    codes, levels = [code for code, _ in coded], [names for _, names in coded]
    subjects, subject_ids = None, list[Any]()
    if subject is not None:
        subjects, subject_ids = level_codes(table, subject, "subject")
    check_roles([dv, *factors, *([] if subject is None else [subject])])
    _check_levels(factors, levels)

    cell = np.ravel_multi_index(codes, [len(names) for names in levels])
    rows = np.arange(len(table))
    design = Design(
        dv, factors, levels, len(between), response, cell, subjects, subject_ids, rows, table
    )
    design = replace(design, unsorted=design)
    if subjects is not None:
        for name, (code, names) in zip(between, coded, strict=False):
            check_constant_in_subject(name, code, names, subjects, subject_ids)
        can_average = design.has_trials and len(subject_ids) > design.n_groups
        if aggregate is not None or (average_trials and can_average):
            design = _aggregated(design, subjects, aggregate or "mean")
    _check_cells(design)
    design = _sorted(design)
    _check_response(design)
    return design


def _aggregated(design: Design, subjects: Array, how: str) -> Design:
    trials = pd.DataFrame({"response": design.response, "row": design.rows})
    grouped = trials.groupby(design.slot, sort=False)
    rows = grouped["row"].first().to_numpy()
    response = grouped["response"].agg(how).to_numpy()
    return replace(
        design,
        response=response,
        cell=design.cell[rows],
        subject=subjects[rows],
        rows=rows,
        aggregate=how,
    )


def _sorted(design: Design) -> Design:
    order = np.argsort(design.response)
    order = order[np.argsort(design.cell[order].astype(np.uint16), kind="stable")]
    return replace(
        design,
        response=design.response[order],
        cell=design.cell[order],
        subject=None if design.subject is None else design.subject[order],
        rows=design.rows[order],
    )


def _check_arguments(factors: list, within: list, subject: Any, aggregate: str | None) -> None:
    check_choice("aggregate", aggregate, (None, "mean", "median"))
    if not factors:
        text = "There is no factor to test; name at least one in "
        raise InputError(text, Parameter("between"), " or ", Parameter("within"), ".")
    if subject is None and (within or aggregate):
        given, role = "within" if within else "aggregate", "the column that says who gave each row"
        raise InputError(Parameter(given), " needs ", Parameter("subject"), f", {role}.")


def _check_levels(factors: list[Any], levels: list[list[Any]]) -> None:
    for name, names in zip(factors, levels, strict=True):
        if len(names) == 1:
            raise InputError(
                f"Factor {show(name)} has only one level, {show(names[0])}. A factor needs at "
                "least two levels; leave this one out."
            )
    n_cells = math.prod(len(names) for names in levels)
    if n_cells > MAX_CELLS:
        raise InputError(
            f"The factors make {n_cells:,} cells, and the limit is {MAX_CELLS:,}. "
            + (_suspect_factor(factors, levels) or "Leave some factors out.")
        )


def _suspect_factor(factors: list[Any], levels: list[list[Any]]) -> str:
    """Point at a factor with so many levels that it is probably not one."""
    name, names = max(zip(factors, levels, strict=True), key=lambda factor: len(factor[1]))
    are_numbers = (
        pd.to_numeric(pd.Series(names).astype(str).str.replace(",", "."), errors="coerce")
        .notna()
        .all()
    )
    if len(names) <= (7 if are_numbers else 20):
        return ""
    return (
        f"{show(name)} has {len(names):,} levels: if it is an id, give it as subject; if it is a "
        f"measurement, it is a covariate, which ART does not take: use {MIXED_MODEL}."
    )


def _check_cells(design: Design) -> None:
    empty = np.flatnonzero(design.counts == 0)
    if len(empty):
        suspect = _suspect_factor(design.factors, design.levels)
        most = 1 if suspect else 12
        cells = "; ".join(
            ", ".join(
                f"{name}={show(names[code])}"
                for name, names, code in zip(design.factors, design.levels, codes, strict=True)
            )
            for codes in zip(*np.unravel_index(empty[:most], design.shape), strict=True)
        )
        more = f"; and {len(empty) - most:,} more" if len(empty) > most else ""
        fix = "Drop a level, or merge the factors into one column and test that."
        raise InputError(
            f"Every combination of levels needs rows, but {len(empty):,} of "
            f"{len(design.counts):,} cells {'is' if len(empty) == 1 else 'are'} empty: "
            f"{cells}{more}. {suspect or fix}"
        )
    if len(design.cell) == len(design.counts):
        fix = "Add observations, or leave a factor out."
        raise InputError(
            f"Each of the {len(design.counts):,} cells has one row, which leaves no residual "
            f"degrees of freedom. {_suspect_factor(design.factors, design.levels) or fix}"
        )


def _check_response(design: Design) -> None:
    lowest = design.response[design.starts]
    highest = design.response[design.starts + design.counts - 1]
    if lowest.min() == highest.max():
        raise InputError(
            f"dv column {show(design.dv)} is constant: every value is {show(lowest[0])}. "
            "Choose a response that varies."
        )
    if (lowest == highest).all():
        raise InputError(
            f"dv column {show(design.dv)} is constant within every cell, which leaves no error "
            "to test against. Give the single observations, not the cell means."
        )
