"""Type III hypotheses as SAS and lmerTest define them, which do not depend on the coding."""

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._mixed.coding import combine, level_sums, row_products
from fairkit.stats._mixed.formula import Term
from fairkit.stats._mixed.functions import Factor
from fairkit.stats._mixed.matrices import ModelMatrix


class Hypotheses:
    """For each term, `rows` that weigh the coefficients and are all zero if it has no effect.

    Write the coefficients in terms of a parameter for every cell of every term. A term's rows
    are then those that involve only itself and the terms that contain it, and are orthogonal to
    the rows of the latter (Goodnight, 1980). With all cells filled, they compare equally weighted
    means. A term that cannot be told from the others is `confounded`: its rows mean nothing.
    """

    def __init__(self, fixed: ModelMatrix) -> None:
        self._fixed, terms = fixed, list(fixed.coding.slices)
        self._columns = {term: fixed.columns_of(term) for term in terms}
        on_cells = {term: self._on_cells(term) for term in terms}
        self._basis = np.eye(fixed.width)
        self.rows: dict[Term, Array] = {}
        self.confounded: list[Term] = []
        for term, own in self._columns.items():
            containing = [other for other in terms if self._contains(other, term)]
            if containing and len(own):
                above = np.concatenate([self._columns[other] for other in containing])
                cells = np.hstack([on_cells[other] for other in (term, *containing)])
                overlap = np.linalg.lstsq(cells[above].T, cells[own].T)[0]
                self._basis[np.ix_(own, above)] = -overlap.T
            self.rows[term] = self._basis[own] @ fixed.inverse_scale
            if term and not fixed.is_kept.all():
                others = (on_cells[other] for other in terms if other not in (term, *containing))
                if not len(own) or any(self._involves(term, cells) for cells in others):
                    self.confounded.append(term)

    def involved(self, rows: Array) -> list[list[Term]]:
        """For each of `rows`, the terms whose hypotheses it is made of."""
        basis = self._basis @ self._fixed.inverse_scale
        basis /= np.linalg.norm(basis, axis=1, keepdims=True)
        weights = np.abs(np.linalg.solve(basis.T, np.nan_to_num(rows).T).T)
        is_used = weights > 1e-7 * weights.max(axis=1, keepdims=True)
        by_term = np.array([is_used[:, own].any(axis=1) for own in self._columns.values()])
        return [
            [term for term, used in zip(self.rows, row, strict=True) if used] for row in by_term.T
        ]

    def _contains(self, outer: Term, inner: Term) -> bool:
        """Whether `outer` is `inner` crossed with more factors."""
        factors = self._fixed.coding.predictors.levels
        return set(inner) < set(outer) and all(v in factors for v in set(outer) - set(inner))

    def _on_cells(self, term: Term) -> Array:
        """The coefficients that give each of the term's columns, with one for every cell."""
        fixed, n_rows = self._fixed, len(self._fixed.values)
        values = [fixed.coding.predictors.values[variable] for variable in term]
        cell = combine([each.codes for each in values if isinstance(each, Factor)], n_rows)
        covariates = np.ones((n_rows, 1))
        for each in values:
            if not isinstance(each, Factor):
                covariates = row_products(each.reshape(n_rows, -1), covariates)
        sums = [level_sums(cell, column) @ fixed.values for column in covariates.T]
        return fixed.inverse_scale @ np.vstack(sums).T / n_rows

    def _involves(self, term: Term, cells: Array) -> bool:
        """Whether the term's rows depend on the parameters of another term's `cells`."""
        rows, cells = self.rows[term], self._fixed.scale @ cells
        sizes = np.outer(np.linalg.norm(rows, axis=1), np.linalg.norm(cells, axis=0))
        return bool((np.abs(rows @ cells) > 1e-7 * sizes).any())
