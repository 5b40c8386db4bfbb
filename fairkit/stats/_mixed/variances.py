"""A fit's variance components, and the shares of the whole that they make."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fairkit.stats._mixed.fit import Fit
from fairkit.stats._mixed.formula import term_name
from fairkit.stats._mixed.matrices import Matrices


class VarianceParts(NamedTuple):
    """On the link's scale."""

    fixed: float
    random: float
    residual: float


def variance_parts(matrices: Matrices, fit: Fit, family: str) -> VarianceParts:
    """As Nakagawa, Johnson and Schielzeth (2017) have them."""
    n_rows, fixed = matrices.n_rows, matrices.fixed
    if fit.residual_sd is not None:
        residual = fit.residual_sd**2
        if not matrices.random:  # so that R² is that of least squares
            residual *= (n_rows - fixed.width) / (n_rows - 1)
    elif family in ("binomial", "ordinal"):
        residual = np.pi**2 / 3
    else:  # the log-normal approximation, at the mean count
        residual = np.log1p(1 / matrices.response.values.mean() + 1 / (fit.dispersion or np.inf))
    random = 0.0
    for block, factor in zip(matrices.random, fit.factors, strict=True):
        # The block's columns are orthogonal and of size one, so this is its mean over the rows.
        variance = (factor**2).sum() * (fit.residual_sd or 1) ** 2
        if block.n_levels == n_rows:  # an effect for each row is more error
            residual += variance
        else:
            random += variance
    explained = (fixed.values @ fit.estimates[: fixed.width]).var(ddof=1)
    return VarianceParts(float(explained), float(random), float(residual))


def random_tables(matrices: Matrices, fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The random effects' standard deviations, and their correlations."""
    effects, correlations = [], []
    for block, factor in zip(matrices.random, fit.factors, strict=True):
        root = block.columns.inverse_scale @ factor * (fit.residual_sd or 1)
        group, names = term_name(block.part.group), block.columns.names
        sds = np.linalg.norm(root, axis=1)
        effects += [(group, name, sd, block.n_levels) for name, sd in zip(names, sds, strict=True)]
        for j, i in zip(*np.tril_indices(block.width, -1), strict=True):
            correlations.append((group, names[i], names[j], root[i] @ root[j] / (sds[i] * sds[j])))
    return (
        pd.DataFrame(effects, columns=["group", "term", "sd", "n_levels"]),
        pd.DataFrame(correlations, columns=["group", "term_1", "term_2", "correlation"]),
    )
