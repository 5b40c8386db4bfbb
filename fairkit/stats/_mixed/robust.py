"""Cluster-robust (sandwich) tests, and the checks that say when a model's own test will not do.

The variance comes from the residuals of each subject or item, corrected for leverage (Bell and
McCaffrey, 2002). Crossed groups add theirs, less that of their intersection (Cameron, Gelbach and
Miller, 2011). The degrees of freedom are Box's (1954). So two groups get Welch's test, and a factor
within subjects gets Greenhouse and Geisser's, but covariates, drop-outs and items are allowed.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from fairkit._core.typing import Array
from fairkit.stats._diagnostics.heteroscedasticity import equal_variance_p
from fairkit.stats._diagnostics.sphericity import sphericity
from fairkit.stats._mixed.coding import (
    combine,
    is_nested,
    level_sums,
    one_per_level,
    varies_within,
)
from fairkit.stats._mixed.fit import WorkingModel
from fairkit.stats._mixed.formula import Term
from fairkit.stats._mixed.functions import Factor
from fairkit.stats._mixed.matrices import Matrices

FEW_LEVELS = 5  # fewer say too little about their own variance
_SMALLEST_CELL = 3  # with two, Welch's test is itself far off its level
_UNEQUAL_SIZES = 1.5  # the usual bound on the ratio of sizes, up to which an F test is robust


class RobustTest(NamedTuple):
    """Each field has a value for each hypothesis."""

    ratio: Array  # the robust variance over the model's
    df: Array
    df_res: Array
    dispersion_p: Array


class _Variance(NamedTuple):
    observed: Array  # hypotheses × rows × rows
    expected: Array  # the same, by the model
    noise: Array  # half the sampling variance of the observed trace


class _Clusters:
    """The rows in clusters, which are independent once the crossed effects are taken out."""

    def __init__(self, matrices: Matrices, working: WorkingModel, level: Array) -> None:
        self._working, self._level, self._sums = working, level, level_sums(level)
        self._values = matrices.predictors.values
        self.within = {
            v for v, values in self._values.items() if varies_within(values, level).any()
        }
        own, self._absorbed = working.columns, np.zeros(len(level))
        by_column = [block.level for block in matrices.random for _ in range(block.width)]
        for i, other in enumerate(by_column):
            if not is_nested(other, level):
                sums = level_sums(other, working.entries[i])
                own = own - sums.T @ (sums @ working.weighted)
                self._absorbed += working.leverages[i]
        self._own, self._residuals, weighted = own[:, :-1], own[:, -1], working.weighted[:, :-1]
        self._scores = self._sums @ (weighted * self._residuals[:, None])
        self._expected = working.variance * weighted.T @ self._own

        fixed = matrices.fixed
        between = [fixed.columns_of(t) for t in fixed.coding.slices if not self.within & set(t)]
        basis = np.linalg.qr(fixed.scale[:, np.concatenate([np.empty(0, dtype=int), *between])])[0]
        columns, weighted = fixed.values @ basis, weighted @ basis
        hat = np.einsum("ij,ij->i", weighted @ np.linalg.inv(weighted.T @ columns), columns)
        self._leverage = self._sums @ hat
        self._df = len(self._leverage) - basis.shape[1]
        self._cells: dict[frozenset, Array] = {}
        self._equal_variance: dict[frozenset, float] = {}

    def cells(self, variables: frozenset) -> Array:
        """For each cluster, its combination of those factors that are constant within it."""
        between = variables - self.within
        if between not in self._cells:
            factors = [x for v, x in self._values.items() if v in between and isinstance(x, Factor)]
            codes = [one_per_level(factor.codes, self._level) for factor in factors]
            self._cells[between] = combine(codes, len(self._leverage))
        return self._cells[between]

    def variance(self, rows: Array, variables: frozenset | None) -> _Variance:
        """Clusters in one cell of `variables` count as alike, for the degrees of freedom."""
        basis = rows @ self._working.covariance
        scores, shares, kept = self._corrected_scores(basis)
        # A cell's only cluster has no residual, so its variance stays the model's.
        unseen = np.where(kept > 0, 0, shares).sum(axis=1) / rows.shape[1]
        observed = scores @ scores.mT + unseen[:, None, None] * np.eye(rows.shape[1])
        noise = np.zeros(len(rows))
        for members in () if variables is None else _members(self.cells(variables)):
            own, share = scores[:, :, members], shares[:, members]
            squares = (share**2 / np.maximum(kept[:, members], 1e-6)).sum(axis=1)
            per_df = np.divide(squares, share.sum(axis=1) ** 2, out=0 * noise, where=squares > 0)
            noise += ((own @ own.mT) ** 2).sum(axis=(1, 2)) * np.minimum(per_df, 1)
        return _Variance(observed, basis @ self._expected @ basis.mT, noise)

    def equal_variance_p(self, variables: frozenset) -> float:
        between = variables - self.within
        if between not in self._equal_variance:
            cells = self.cells(between)
            means = self._sums @ self._residuals / np.bincount(self._level)
            self._equal_variance[between] = (
                equal_variance_p(means, cells) if cells.any() else np.nan
            )
        return self._equal_variance[between]

    def sphericity_p(self, rows: Array) -> float:
        """Mauchly's test that the clusters' own contrasts vary in the model's proportions."""
        basis = rows @ self._working.covariance
        variances, directions = np.linalg.eigh(basis @ self._expected @ basis.T)
        if variances[0] <= 1e-9 * variances[-1]:
            return np.nan
        basis = (directions / np.sqrt(variances)).T @ basis
        scores, shares, _ = (each[0] for each in self._corrected_scores(basis[None]))
        is_seen = shares > 1e-9 * shares.max()
        standardized = (scores[:, is_seen] / np.sqrt(shares[is_seen])).T
        return sphericity(standardized, self._df - (~is_seen).sum()).p

    def _corrected_scores(self, basis: Array) -> tuple[Array, Array, Array]:
        """By hypothesis and cluster: errors, their expected squares, and the part left to see."""
        n_hypotheses, n_rows, n_columns = basis.shape
        flat, working = basis.reshape(-1, n_columns).T, self._working

        def by_cluster(products: Array) -> Array:
            sums = (self._sums @ products).T.reshape(n_hypotheses, n_rows, -1)
            return working.variance * sums.sum(axis=1)

        influence = working.weighted[:, :-1] @ flat
        shares = np.maximum(by_cluster(influence * (self._own @ flat)), 1e-300)
        # The fit takes up at least as much of a cluster's error as any one part of it does.
        leverage = np.maximum(self._leverage, shares / shares.sum(axis=1, keepdims=True))
        if self._absorbed.any():
            absorbed = by_cluster(influence**2 * self._absorbed[:, None])
            leverage = np.maximum(leverage, np.minimum(absorbed, shares) / shares)
        kept = np.where(leverage < 1 - 1e-6, 1 - leverage, 0)
        scores = (self._scores @ flat).T.reshape(n_hypotheses, n_rows, -1)
        return scores / np.sqrt(np.where(kept > 0, kept, np.inf))[:, None], shares, kept


class Sandwich:
    """Robust tests over a model's outermost groups, or over its rows if it has none."""

    def __init__(self, matrices: Matrices, working: WorkingModel, *, is_linear: bool) -> None:
        levels: list[Array] = []
        for block in sorted(matrices.random, key=lambda block: block.n_levels):
            if block.n_levels >= FEW_LEVELS and not any(is_nested(block.level, o) for o in levels):
                levels.append(block.level)
        self._is_linear, self._n_fixed = is_linear, matrices.fixed.width
        self._groups = [
            _Clusters(matrices, working, level) for level in levels or [np.arange(matrices.n_rows)]
        ]
        self._intersection = None
        if len(levels) > 1:
            self._intersection = _Clusters(matrices, working, combine(levels, matrices.n_rows))

    def test(self, rows: Array, df_model: Array, variables: frozenset) -> RobustTest:
        """`rows` are hypotheses × rows × estimates, whose covariance by the model is the identity.

        Clusters may differ in variance between the cells of `variables`.
        """
        q, rows = rows.shape[1], rows[:, :, : self._n_fixed]
        parts = [group.variance(rows, variables) for group in self._groups]
        covariance = np.eye(q) + sum(part.observed - part.expected for part in parts)
        if self._intersection is not None:
            shared = self._intersection.variance(rows, None)
            covariance -= (len(parts) - 1) * (shared.observed - shared.expected)
            for part in parts:  # a difference can fall below one of its parts, or below zero
                is_less = _trace(covariance) < _trace(part.observed)
                covariance[is_less] = part.observed[is_less]
        total = np.maximum(_trace(covariance), 1e-12)
        df = np.clip(total**2 / np.maximum((covariance**2).sum(axis=(1, 2)), 1e-300), 1, q)
        with np.errstate(divide="ignore", invalid="ignore"):
            df_res = np.minimum(total**2 / sum(part.noise for part in parts), df_model)
            dispersion_p = np.fmin.reduce([_dispersion_p(part) for part in parts])
        # In the other families, the mean sets a floor under the variance.
        ratio = total / q if self._is_linear else np.maximum(total / q, 1)
        return RobustTest(ratio, df, df_res, dispersion_p)

    def equal_variance_p(self, variables: frozenset) -> float:
        """Brown and Forsythe's p for the cells of `variables`; the least of the groups'."""
        return np.fmin.reduce([group.equal_variance_p(variables) for group in self._groups])

    def has_unequal_sizes(self, variables: frozenset) -> bool:
        sizes = (np.bincount(group.cells(variables)) for group in self._groups)
        return any(n.min() >= _SMALLEST_CELL and n.max() >= _UNEQUAL_SIZES * n.min() for n in sizes)

    def sphericity_ps(self, term: Term, hypotheses: dict[Term, Array]) -> Iterator[float]:
        """Mauchly's p for each group within which the term has several degrees of freedom."""
        for group in self._groups:
            within = tuple(variable for variable in term if variable in group.within)
            rows = hypotheses.get(within, hypotheses[term])
            if within and len(rows) > 1:
                yield group.sphericity_p(rows)


def _dispersion_p(part: _Variance) -> Array:
    """The chance of so large a variance among the clusters, if the model's is right."""
    observed = _trace(part.observed)
    df = observed**2 / part.noise
    return special.chdtrc(df, df * observed / _trace(part.expected))


def _trace(matrices: Array) -> Array:
    return np.einsum("ijj->i", matrices)


def _members(cells: Array) -> list[Array]:
    return np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
