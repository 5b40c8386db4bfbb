"""Henderson's mixed-model equations, and their derivatives by the variance parameters.

The parameters, θ, are the lower triangles of each random block's Cholesky factor Λ, row by row.
Their signs are free, so that a variance of zero is no boundary to the search.
"""

from functools import cached_property

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._mixed.matrices import Matrices
from fairkit.stats._mixed.precision import Layout, Precision, ScaledDesign

_TINY = 1e-8  # a diagonal entry of Λ is never nearer to zero, so that Λ has an inverse


class RandomDesign:
    """Z, the random blocks' columns."""

    def __init__(self, matrices: Matrices) -> None:
        blocks, self.n_rows = matrices.random, matrices.n_rows
        self.levels, widths = [b.level for b in blocks], [b.width for b in blocks]
        self.layout = Layout(self.levels, widths, self.n_rows)
        self.values = np.vstack([np.empty((0, self.n_rows)), *(b.columns.values.T for b in blocks)])
        self.transposed = self.layout.matrix(self.values).T
        ends = np.cumsum(widths, dtype=int)
        self.slices = [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]
        # The blocks' factors lie along the diagonal of one matrix, with a row per random column.
        self.block = np.repeat(np.arange(len(blocks)), widths)
        self.free = np.nonzero(np.tril(self.block[:, None] == self.block))

    def factor(self, theta: Array) -> Array:
        """Λ."""
        factor = np.zeros((len(self.block), len(self.block)))
        factor[self.free] = theta
        diagonal = factor.diagonal()
        np.fill_diagonal(factor, np.copysign(np.maximum(np.abs(diagonal), _TINY), diagonal))
        return factor

    def scaled(self, factor: Array) -> ScaledDesign:
        """M = ZΛ."""
        return ScaledDesign(self.layout, factor.T @ self.values)

    def units(self, factor: Array) -> Array:
        """The size of a large change in each parameter."""
        return np.maximum(np.linalg.norm(factor, axis=1), 1)[self.free[0]]

    def by_block(self, factor: Array, modes: Array) -> tuple[list[Array], list[Array]]:
        """Each block's own Λ, and its levels' effects, from `modes` in standard units."""
        factors = [factor[own, own] for own in self.slices]
        effects = zip(self.layout.effects, factors, strict=True)
        return factors, [modes[own] @ block_factor.T for own, block_factor in effects]

    def cross_products(self, left: Array, right: Array) -> Array:
        """For sums such as Z'y: by pair of a block's columns, their product over all levels."""
        products = np.zeros((len(self.block), len(self.block)))
        for own, effects in zip(self.slices, self.layout.effects, strict=True):
            first, second = (
                sums[effects.T].reshape(effects.shape[1], -1) for sums in (left, right)
            )
            products[own, own] = first @ second.T
        return products

    def derivatives(self, factor: Array, values: Array) -> Array:
        """(∂V/∂θ) values, with a column for each parameter."""
        sums = (self.transposed @ values)[self.layout.effect]
        rows, columns = self.free
        scaled_sums, scaled_values = factor.T @ sums, factor.T @ self.values
        return (self.values[rows] * scaled_sums[columns] + scaled_values[columns] * sums[rows]).T

    def curvature_of_squaring(self, factor: Array, by_factor: Array) -> Array:
        """The part of a Hessian that comes from ΛΛ' being quadratic. Near zero it is the whole.

        `by_factor` is the gradient by every entry of Λ, the upper ones too.
        """
        by_factor = by_factor * (self.block[:, None] == self.block)
        twice_by_covariance = np.linalg.solve(factor.T, by_factor.T)
        rows, columns = self.free
        # Of the two triangles, this one has been through fewer divisions by small numbers.
        later, earlier = np.maximum(rows[:, None], rows), np.minimum(rows[:, None], rows)
        return twice_by_covariance[later, earlier] * (columns[:, None] == columns)


class Equations:
    """Generalised least squares at a given Λ, with the error's variance as the unit.

    `columns` holds the fixed columns X, and then the response.
    """

    def __init__(self, design: RandomDesign, factor: Array, columns: Array, weights: Array) -> None:
        self.design, self.factor, self.columns = design, factor, columns
        self.precision = Precision(design.scaled(factor), weights)
        self.weighted = self.precision.weigh(columns)
        products = columns.T @ self.weighted
        self.information = products[:-1, :-1]
        self.covariance = np.linalg.inv(self.information)
        self.estimates = self.covariance @ products[:-1, -1]
        self._to_residuals = np.append(-self.estimates, 1)
        self.residuals = columns @ self._to_residuals
        self.weighted_residuals = self.weighted @ self._to_residuals
        self.sum_of_squares = self.residuals @ self.weighted_residuals

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """Z'V⁻¹X and Z'V⁻¹r."""
        sums = self.design.transposed @ self.weighted
        return sums[:, :-1], sums @ self._to_residuals

    def determinant_gradient(self) -> Array:
        """That of ½ log|V|, by the entries of Λ."""
        return (self.design.values * self.precision.weights) @ self.precision.leverages.T

    def information_gradient(self) -> Array:
        """That of ½ log|X'V⁻¹X|, the term that restricts a likelihood."""
        sums = self._sums[0]
        return -self.design.cross_products(sums @ self.covariance, sums) @ self.factor

    def squares_gradient(self) -> Array:
        """That of ½ r'V⁻¹r."""
        return -self.design.cross_products(self._sums[1], self._sums[1]) @ self.factor

    def covariance_jacobian(self) -> Array:
        """The derivative of `covariance` by each parameter."""
        design, sums = self.design, self._sums[0] @ self.covariance
        jacobian = np.empty((len(design.free[0]), *self.covariance.shape))
        for i, (row, column) in enumerate(zip(*design.free, strict=True)):
            own = design.slices[design.block[row]]
            by_level = sums[design.layout.effects[design.block[row]]]
            half = by_level[:, row - own.start].T @ (self.factor[own, column] @ by_level)
            jacobian[i] = half + half.T
        return jacobian
