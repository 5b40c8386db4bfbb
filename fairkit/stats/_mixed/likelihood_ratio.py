"""Likelihood-ratio tests between models of the same answers."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError
from fairkit._core.typing import Array
from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._pvalues import f_tail


class Candidate(NamedTuple):
    """A model with its maximum-likelihood fit."""

    family: str
    matrices: Matrices
    fit: Fit


def information_criteria(fit: Fit, n_rows: int) -> tuple[float, float]:
    """AIC and BIC."""
    deviance = -2 * float(fit.log_likelihood)
    return deviance + 2 * fit.n_parameters, deviance + float(np.log(n_rows)) * fit.n_parameters


def compare_models(candidates: list[Candidate]) -> pd.DataFrame:
    """A row for each, from the smallest. Each is tested against the one before, if it holds it."""
    for other in candidates[1:]:
        _check_comparable(candidates[0], other)
    candidates = sorted(candidates, key=lambda candidate: candidate.fit.n_parameters)
    table = pd.DataFrame(
        [
            (
                str(m.formula),
                family,
                fit.n_parameters,
                fit.log_likelihood,
                *information_criteria(fit, m.n_rows),
            )
            for family, m, fit in candidates
        ],
        columns=["model", "family", "n_parameters", "log_likelihood", "aic", "bic"],
    )
    is_nested = [False, *itertools.starmap(_is_special_case, itertools.pairwise(candidates))]
    is_tested = (table["n_parameters"].diff() > 0) & np.array(is_nested)
    table["chi_sq"] = (2 * table["log_likelihood"].diff()).clip(lower=0).where(is_tested)
    table["df"] = table["n_parameters"].diff().where(is_tested)
    table["p"] = f_tail(table["chi_sq"] / table["df"], table["df"], np.inf)
    return table


def _check_comparable(first: Candidate, second: Candidate) -> None:
    families = {first.family, second.family}
    if len(families) > 1 and families != {"poisson", "negative_binomial"}:
        raise InputError(
            f"The likelihoods of the families {show(first.family)} and {show(second.family)} "
            "cannot be compared. Fit both models with one family."
        )
    one, other = first.matrices.response, second.matrices.response
    has_trials = one.trials is not None and other.trials is not None
    if not np.array_equal(one.values, other.values) or (
        has_trials and np.any(one.trials != other.trials)
    ):
        raise InputError(
            "The models were fitted to different responses or rows, so their likelihoods cannot be "
            "compared. Fit both to the same rows, in the same order."
        )


def _is_special_case(small: Candidate, large: Candidate) -> bool:
    """Whether the large model can give all the means and covariances that the small one can."""
    if (small.family, large.family) == ("negative_binomial", "poisson"):
        return False
    shift = small.matrices.offset - large.matrices.offset
    if not _spans(
        large.matrices.fixed.values, np.column_stack([small.matrices.fixed.values, shift])
    ):
        return False
    # Covariances are compared by what they do to one vector that has no pattern of its own.
    probe = np.random.default_rng(0).normal(size=small.matrices.n_rows)
    return _spans(
        _covariance_basis(large.matrices, probe), _covariance_basis(small.matrices, probe)
    )


def _covariance_basis(matrices: Matrices, probe: Array) -> Array:
    """`probe`, times the error's covariance and that of each variance or covariance parameter."""
    columns = [probe]
    for block in matrices.random:
        values = block.columns.values.T
        sums = [np.bincount(block.level, column * probe)[block.level] for column in values]
        for i, j in zip(*np.tril_indices(block.width), strict=True):
            columns.append(values[i] * sums[j] + values[j] * sums[i])
    return np.transpose(columns)


def _spans(basis: Array, columns: Array) -> bool:
    left = columns - basis @ np.linalg.lstsq(basis, columns)[0]
    return bool((np.linalg.norm(left, axis=0) <= 1e-6 * np.linalg.norm(columns, axis=0)).all())
