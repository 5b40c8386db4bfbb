"""A long table, checked and coded as a full factorial design."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import as_frame, as_names, check_roles, level_codes, numbers
from fairkit.stats._diagnostics.outliers import find_outliers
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

    dv: Any
    factors: list[Any]
    levels: list[list[Any]]
    n_between: int
    response: np.ndarray
    cell: np.ndarray
    subject: np.ndarray | None
    subject_ids: list[Any]
    rows: np.ndarray  # each observation's position in the table, or that of its first trial
    table: pd.DataFrame
    unsorted: "Design | None" = None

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
    def counts(self) -> np.ndarray:
        return np.bincount(self.cell, minlength=math.prod(self.shape))

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def terms(self) -> list[Term]:
        return all_terms(len(self.factors))[1:]

    @cached_property
    def cell_medians(self) -> np.ndarray:
        middles = self.starts + np.array([self.counts - 1, self.counts]) // 2
        return self.response[middles].mean(axis=0)

    @cached_property
    def outliers(self) -> tuple[np.ndarray, float, np.ndarray]:
        """Their positions, their distance in SDs, and each row's deviation from similar rows."""
        in_pair = self.counts[self.cell] < 3  # where the median would follow an outlier
        deviations = self.response - np.where(
            in_pair, np.median(self.response), self.cell_medians[self.cell]
        )
        options = [deviations]
        if self.subject is not None and (sizes := np.bincount(self.subject)).max() > 2:
            usual = pd.Series(deviations).groupby(self.subject).transform("median").to_numpy()
            options.append(deviations - usual * (sizes[self.subject] > 2))
        return max(
            ((*find_outliers(option), option) for option in options), key=lambda found: found[1]
        )

    def name(self, term: Term) -> str:
        return ":".join(str(self.factors[position]) for position in term)

    def cell_means(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1) / self.counts


def all_terms(n_factors: int) -> list[Term]:
    """The intercept and every term, in R's order, on which sequential sums of squares depend."""
    subsets = (
        tuple(position for position in range(n_factors) if bits >> position & 1)
        for bits in range(2**n_factors)
    )
    return sorted(subsets, key=len)


def term_basis(shape: tuple[int, ...], term: Term) -> np.ndarray:
    """Orthonormal rows that span a term's sum-to-zero contrasts of the cell means."""
    parts = (
        helmert(size) if position in term else np.full((1, size), size**-0.5)
        for position, size in enumerate(shape)
    )
    return reduce(np.kron, parts, np.ones((1, 1)))


def read_design(
    data: Any, dv: Any, between: Any, within: Any, subject: Any, aggregate: str | None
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
        if aggregate is not None:
            design = _aggregated(design, subjects, aggregate)
    _check_cells(design)
    design = _sorted(design)
    _check_response(design)
    return design


def _aggregated(design: Design, subjects: np.ndarray, how: str) -> Design:
    trials = pd.DataFrame({"response": design.response, "row": design.rows})
    grouped = trials.groupby(subjects * MAX_CELLS + design.cell, sort=False)
    rows = grouped["row"].first().to_numpy()
    response = grouped["response"].agg(how).to_numpy()
    return replace(
        design, response=response, cell=design.cell[rows], subject=subjects[rows], rows=rows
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
