"""The random effects' precision matrix, A = I + M'WM, and its sparse block factorisation.

M = ZΛ has a few entries in each row, and W holds the rows' weights. The effects of one group
(say, people) and of the groups nested in it form a small block for each of its levels. A strip,
sparse unless most people meet most items, joins them to the other effects. Eliminating the small
blocks leaves one dense Schur complement, so the work grows in line with the number of people.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from fairkit._core.typing import Array
from fairkit.stats._mixed.coding import is_nested, one_per_level

_SPARSE_FILL = 0.05  # about where SciPy's sparse products overtake BLAS
_SMALL = 50_000  # entries, up to which a dense matrix beats the overhead of a sparse one
_CHUNK = 250_000  # entries of the strip's inverse that are held at a time


class Partition(NamedTuple):
    """The effects, as a small block for each level of `leader` and one dense block."""

    leader: Array
    width: int  # of the small blocks, which are padded to one size
    n_dense: int
    positions: list[Array | None]  # of a nested group's levels, within their small blocks

    @property
    def n_blocks(self) -> int:
        return int(self.leader.max()) + 1

    @property
    def work(self) -> float:
        in_strip = min(self.n_blocks * self.n_dense, len(self.leader)) * self.width
        small = 10.0 * self.n_blocks * self.width**3  # many small products run slower
        return small + in_strip * (self.width + self.n_dense) + self.n_dense**3


def partition(levels: Sequence[Array], widths: Sequence[int], n_rows: int) -> Partition:
    """The cheapest partition for groups with these `levels`, and so many effects in each."""
    choices = [Partition(np.zeros(n_rows, dtype=int), 0, 0, [])] if not levels else []
    for leader in levels:
        positions: list[Array | None] = []
        width = n_dense = 0
        for level, n_effects in zip(levels, widths, strict=True):
            if is_nested(level, leader):
                parent = one_per_level(leader, level)
                order = np.argsort(parent, kind="stable")
                position = np.empty_like(order)
                position[order] = np.arange(len(order)) - parent[order].searchsorted(parent[order])
                positions.append(position)
                width += (int(position.max()) + 1) * n_effects
            else:
                positions.append(None)
                n_dense += (int(level.max()) + 1) * n_effects
        choices.append(Partition(leader, width, n_dense, positions))
    return min(choices, key=lambda choice: choice.work)


class Layout:
    """Which effect each entry of M multiplies, and where each product of two is stored.

    Arrays of entries have a row for each random column, and a column for each row of data.
    """

    def __init__(self, levels: Sequence[Array], widths: Sequence[int], n_rows: int) -> None:
        chosen = partition(levels, widths, n_rows)
        self.n_blocks, self.width, self.n_dense = chosen.n_blocks, chosen.width, chosen.n_dense
        self.n_sparse = self.n_blocks * self.width
        self.size = self.n_sparse + self.n_dense
        self.effects = self._number_effects(chosen, levels, widths)  # by group: levels × columns
        by_row = [effects[level].T for effects, level in zip(self.effects, levels, strict=True)]
        self.effect = np.vstack([np.empty((0, n_rows), dtype=int), *by_row])
        self._indices = self.effect.T.ravel().astype(np.int32)
        self._starts = np.arange(n_rows + 1, dtype=np.int32) * len(self.effect)
        self.pairs = np.tril_indices(len(self.effect))
        self.place = self._place_products(chosen.leader)

    def matrix(self, entries: Array) -> Array | sparse.csr_array:
        shape = (entries.shape[1], self.size)
        if shape[0] * shape[1] <= _SMALL:
            matrix = np.zeros(shape)
            matrix[np.arange(shape[0]), self.effect] = entries
            return matrix
        return sparse.csr_array((entries.T.ravel(), self._indices, self._starts), shape=shape)

    def strip(self, values: Array) -> Array | sparse.csr_array:
        shape = (self.n_sparse, self.n_dense)
        if self.strip_pattern is None:
            return values.reshape(shape)
        return sparse.csr_array((values, *self.strip_pattern), shape=shape)

    def _number_effects(
        self, chosen: Partition, levels: Sequence[Array], widths: Sequence[int]
    ) -> list[Array]:
        effects, in_block, in_dense = [], 0, self.n_sparse
        for level, width, position in zip(levels, widths, chosen.positions, strict=True):
            if position is None:
                first = in_dense + np.arange(level.max() + 1) * width
                in_dense = first[-1] + width
            else:
                block = one_per_level(chosen.leader, level)
                first = block * self.width + in_block + position * width
                in_block += (position.max() + 1) * width
            effects.append(first[:, None] + np.arange(width))
        return effects

    def _place_products(self, leader: Array) -> Array:
        """Stored are the small blocks' lower triangles, the strip, and the dense block's."""
        n_sparse, n_dense, width = self.n_sparse, self.n_dense, self.width
        is_dense = self.effect[:, 0] >= n_sparse
        self.strip_pattern = None
        n_strip = n_sparse * n_dense
        keys = None
        if n_strip > _SMALL:
            met = np.unique(leader * n_dense + self.effect[is_dense] - n_sparse)
            if len(met) * width < _SPARSE_FILL * n_strip:
                rows = (met // n_dense * width)[:, None] + np.arange(width)
                keys = np.sort((rows * n_dense + (met % n_dense)[:, None]).ravel())
                starts = keys.searchsorted(np.arange(n_sparse + 1) * n_dense)
                self.strip_pattern = (keys % n_dense).astype(np.int32), starts.astype(np.int32)
                n_strip = len(keys)
        self.ends = n_sparse * width, n_sparse * width + n_strip
        place = np.empty((len(self.pairs[0]), len(leader)), dtype=np.intp)
        for row, pair in enumerate(zip(*self.pairs, strict=True)):
            first, second = self.effect[list(pair)]
            low, high = np.minimum(first, second), np.maximum(first, second)
            if is_dense[list(pair)].all():
                place[row] = self.ends[1] + (high - n_sparse) * n_dense + low - n_sparse
            elif is_dense[list(pair)].any():
                key = low * n_dense + high - n_sparse
                place[row] = self.ends[0] + (key if keys is None else keys.searchsorted(key))
            else:
                place[row] = high * width + low % width
        return place


class ScaledDesign:
    """M, from its entries."""

    def __init__(self, layout: Layout, entries: Array) -> None:
        self.layout, self.entries = layout, entries
        self.matrix = layout.matrix(entries)
        self.transposed = self.matrix.T
        self.products = entries[layout.pairs[0]] * entries[layout.pairs[1]]


class Precision:
    """A at given weights, factorised."""

    def __init__(self, design: ScaledDesign, weights: Array) -> None:
        self.design, self.weights = design, weights
        layout = self.layout = design.layout
        width, n_dense, (end_of_small, end_of_strip) = layout.width, layout.n_dense, layout.ends
        sums = np.bincount(
            layout.place.ravel(), (design.products * weights).ravel(), end_of_strip + n_dense**2
        )
        small = sums[:end_of_small].reshape(layout.n_blocks, width, width)
        if width == 1:
            self._small_inverse = 1 / (small + 1)
            self.log_determinant = np.log1p(small).sum()
        else:
            small = small + small.mT * ~np.eye(width, dtype=bool) + np.eye(width)
            self._small_inverse = np.linalg.inv(small)
            self.log_determinant = np.linalg.slogdet(small)[1].sum()
        if not n_dense:
            return
        strip = layout.strip(sums[end_of_small:end_of_strip])
        schur = sums[end_of_strip:].reshape(n_dense, n_dense)
        schur.flat[:: n_dense + 1] += 1
        if sparse.issparse(strip):
            blocks = np.arange(layout.n_blocks + 1)
            inverse = sparse.bsr_array((self._small_inverse, blocks[:-1], blocks)).tocsr()
            self._solved = inverse @ strip
            schur -= (sparse.csr_array(strip.T) @ self._solved).toarray()
        else:
            self._solved = self._solve_small(strip)
            schur -= strip.T @ self._solved
        self._cholesky, failure = lapack.dpotrf(schur.T, overwrite_a=True)
        # Rounding spoils it only at absurd variances, from which a search must step back.
        self.log_determinant += np.inf if failure else 2 * np.log(self._cholesky.diagonal()).sum()

    def solve(self, values: Array) -> Array:
        """A⁻¹ values, for a vector or for columns."""
        n_sparse = self.layout.n_sparse
        small = self._solve_small(values[:n_sparse])
        if not self.layout.n_dense:
            return small
        dense = values[n_sparse:] - self._solved.T @ values[:n_sparse]
        dense = lapack.dpotrs(self._cholesky, dense)[0]
        return np.concatenate([small - self._solved @ dense, dense])

    def weigh(self, columns: Array) -> Array:
        """V⁻¹ columns, where V = W⁻¹ + MM' is the covariance of the rows."""
        weights = self.weights[:, None]
        effects = self.solve(self.design.transposed @ (weights * columns))
        weighted = self.design.matrix @ effects
        np.subtract(columns, weighted, out=weighted)
        weighted *= weights
        return weighted

    @cached_property
    def leverages(self) -> Array:
        """The entries of MA⁻¹ at the places of M's own."""
        inverse = self._selected_inverse()[self.layout.place]
        entries = self.design.entries
        leverages = np.zeros(entries.shape)
        for values, first, second in zip(inverse, *self.layout.pairs, strict=True):
            leverages[first] += values * entries[second]
            if first != second:
                leverages[second] += values * entries[first]
        return leverages

    def _solve_small(self, values: Array) -> Array:
        if not values.size:
            return values
        by_block = values.reshape(*self._small_inverse.shape[:2], -1)
        product = np.multiply if self.layout.width == 1 else np.matmul
        return product(self._small_inverse, by_block).reshape(values.shape)

    def _selected_inverse(self) -> Array:
        """A⁻¹ at the stored places of A."""
        layout, width, n_dense = self.layout, self.layout.width, self.layout.n_dense
        if not n_dense:
            return self._small_inverse.ravel()
        dense = lapack.dpotri(self._cholesky)[0].T
        dense += np.tril(dense, -1).T
        small, strip = self._small_inverse.copy(), []
        step = max(_CHUNK // (width * n_dense), 1)
        for block in range(0, layout.n_blocks, step):
            rows = slice(block * width, min(block + step, layout.n_blocks) * width)
            solved = self._solved[rows]
            inverse = solved @ dense
            if layout.strip_pattern is None:
                strip.append(-inverse.ravel())
            else:
                columns, starts = layout.strip_pattern
                starts = starts[rows.start : rows.stop + 1]
                row = np.repeat(np.arange(len(inverse)), np.diff(starts))
                strip.append(-inverse[row, columns[starts[0] : starts[-1]]])
                solved = solved.toarray()
            shape = (-1, width, n_dense)
            small[block : block + step] += inverse.reshape(shape) @ solved.reshape(shape).mT
        return np.concatenate([small.ravel(), *strip, dense.ravel()])
