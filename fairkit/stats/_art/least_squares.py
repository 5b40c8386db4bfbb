"""Least-squares models of the cell means: between subjects, and with error strata."""

from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit.stats._art.design import Design, Term, all_terms, term_basis

NEGLIGIBLE = 1e-20
"""An error sum of squares below this share of the total is rounding."""

Pairs: TypeAlias = tuple[Array, Array]
"""The positions of the first and of the second mean in each comparison."""


class FTest(NamedTuple):
    """F is NaN where the values leave no error to test against."""

    df: float
    df_res: float
    F: float


class Differences(NamedTuple):
    """An entry for each pair of marginal means."""

    estimate: Array
    variance: Array
    df: Array


class Model(Protocol):
    """A full factorial model, set up once for a design and fitted to one column at a time."""

    name: str
    description: str

    def test(self, values: Array, terms: list[Term]) -> list[FTest]:
        """Test each of `terms`."""

    def compare(self, values: Array, margins: Array, pairs: Pairs) -> Differences:
        """Compare the means that the rows of `margins` make of the cell means."""


def pair_differences(means: Array, pairs: Pairs) -> Array:
    return means[pairs[0]] - means[pairs[1]]


def pair_variances(covariance: Array, pairs: Pairs) -> Array:
    first, second = pairs
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]


def sum_of_squares(values: Array) -> float:
    return float(np.vdot(values, values))


def _mean_square(error: float, df: float, values: Array) -> float:
    return error / df if error > NEGLIGIBLE * sum_of_squares(values) else np.nan


class BetweenModel:
    """Independent rows; type III sums of squares."""

    name = "between"
    description = "between subjects, type III"

    def __init__(self, design: Design) -> None:
        self.design = design
        self.df_res = len(design.cell) - len(design.counts)

    def whitened_basis(self, term: Term) -> Array:
        """Columns that turn cell means into scores whose squares add up to the term's sum."""
        root = np.sqrt(self.design.counts)[:, None]
        return np.linalg.qr(term_basis(self.design.shape, term).T / root)[0] * root

    def test(self, values: Array, terms: list[Term]) -> list[FTest]:
        means, error = self._fit(values)
        scores = (means @ self.whitened_basis(term) for term in terms)
        return [FTest(len(s), self.df_res, sum_of_squares(s) / len(s) / error) for s in scores]

    def compare(self, values: Array, margins: Array, pairs: Pairs) -> Differences:
        means, error = self._fit(values)
        variance = error * pair_variances(margins / self.design.counts @ margins.T, pairs)
        df = np.full(len(variance), float(self.df_res))
        return Differences(pair_differences(margins @ means, pairs), variance, df)

    def _fit(self, values: Array) -> tuple[Array, float]:
        values = values - values.mean()
        means = self.design.cell_means(values)
        error = sum_of_squares(values - means[self.design.cell])
        return means, _mean_square(error, self.df_res, values)


class StrataModel:
    """Complete subjects; sequential sums of squares within each error stratum, as R's aov.

    Each within-subject term spans its own directions in a subject's condition means, and the
    between-subject terms are fitted to the subjects' scores on those directions.
    """

    def __init__(self, design: Design, *, pooled: bool) -> None:
        self.design, self.pooled = design, pooled
        self.name = "pooled" if pooled else "strata"
        self.description = "repeated measures, type I, " + (
            "one pooled within-subject error" if pooled else "an error for each within-subject term"
        )
        n_subjects = len(design.subject_ids)
        self.n_trials = _count_trials(design, self.name)
        self.group_rows = np.bincount(design.subject_group) * self.n_trials
        self.df_subjects = n_subjects - design.n_groups

        between, within = design.shape[: design.n_between], design.shape[design.n_between :]
        self.within_bases = {term: term_basis(within, term) for term in all_terms(len(within))}
        bases = {term: term_basis(between, term) for term in all_terms(len(between))}
        root = np.sqrt(self.group_rows)[:, None]
        sequential = np.linalg.qr(np.vstack(list(bases.values())).T * root)[0] * root
        ends = np.cumsum([len(basis) for basis in bases.values()])
        self.between_bases = dict(zip(bases, np.split(sequential.T, ends[:-1]), strict=True))

    def test(self, values: Array, terms: list[Term]) -> list[FTest]:
        means, errors = self._fit(values)
        tests = []
        for between, within in map(self.design.split, terms):
            scores = self.between_bases[between] @ means @ self.within_bases[within].T
            error, df_res = errors[self._stratum(within)]
            tests.append(FTest(scores.size, df_res, sum_of_squares(scores) / scores.size / error))
        return tests

    def compare(self, values: Array, margins: Array, pairs: Pairs) -> Differences:
        means, errors = self._fit(values)
        scaled = margins.reshape(len(margins), *means.shape) / np.sqrt(self.group_rows)[:, None]
        shares: dict[Term, Array] = {}
        for within, basis in self.within_bases.items():
            scores = (scaled @ basis.T).reshape(len(margins), -1)
            stratum = self._stratum(within)
            shares[stratum] = shares.get(stratum, 0) + pair_variances(scores @ scores.T, pairs)
        total = sum(shares.values())
        parts = np.array(
            [
                np.where(share > 1e-10 * total, share * errors[s][0], 0)
                for s, share in shares.items()
            ]
        )
        variance = parts.sum(axis=0)
        # Satterthwaite's degrees of freedom, which are the stratum's where only one takes part.
        df = 1 / (np.array([1 / errors[s][1] for s in shares]) @ (parts / variance) ** 2)
        return Differences(pair_differences(margins @ means.ravel(), pairs), variance, df)

    def _stratum(self, within: Term) -> Term:
        return (0,) if self.pooled and within else within

    def _fit(self, values: Array) -> tuple[Array, dict[Term, tuple[float, int]]]:
        """Cell means (groups × conditions), and each stratum's mean square and its df."""
        design = self.design
        values = values - values.mean()
        means = design.cell_means(values)
        residuals = values - means[design.cell]
        profiles = design.subject_sums(residuals) / self.n_trials
        errors = {}
        for within, basis in self.within_bases.items():
            if self.pooled and within:
                error = sum_of_squares(residuals - profiles.mean(axis=1)[design.unit])
                df = len(values) - len(means) - self.df_subjects
                errors[self._stratum(within)] = _mean_square(error, df, values), df
                break
            error = self.n_trials * sum_of_squares(profiles @ basis.T)
            df = self.df_subjects * len(basis)
            errors[within] = _mean_square(error, df, values), df
        return means.reshape(design.n_groups, -1), errors


def _count_trials(design: Design, model: str) -> int:
    """The number of rows that every subject has in every condition."""
    slots, trials = np.unique(design.slot, return_counts=True)
    usual = int(np.bincount(trials).argmax())
    owner = slots // design.n_conditions
    incomplete = np.flatnonzero(np.bincount(owner, trials == usual) < design.n_conditions)
    if len(incomplete):
        fix: list = [
            "Use ",
            Parameter("model", "mixed"),
            ", which takes them, or drop those subjects",
        ]
        if len(slots) == len(design.subject_ids) * design.n_conditions:
            fix += [", or average the trials with ", Parameter("aggregate", "mean")]
        text = (
            f" needs every subject to have the same number of rows ({usual}) in "
            f"every within-subject condition. Incomplete or uneven subjects: "
            f"{listing((design.subject_ids[s] for s in incomplete), 20)}. "
        )
        raise InputError(Parameter("model", model), text, *fix, ".")
    return usual
