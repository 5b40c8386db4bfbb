"""The distributions of answers that are not normal, with the derivatives that a fit needs.

Each gives minus the log likelihood as a function of the linear predictor η, and of its own shape
parameters: the logs of the gaps between cut points, or the log of a dispersion.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fairkit._core.typing import Array
from fairkit.stats._mixed.response import Response

_MAX_LOG = 100.0  # keeps exponentials finite during a search
_LEAST_ALPHA = 1e-8  # nearer to Poisson, rounding swamps the gamma functions' differences


class Loss(NamedTuple):
    """Minus the log likelihood, less the family's constant, and each row's derivatives by η."""

    value: float
    score: Array  # minus the first
    curvature: Array  # the second
    weight: Array  # the second as R takes it in Laplace's determinant
    weight_slope: Array


class ShapeDerivatives(NamedTuple):
    """By the shape parameters."""

    gradient: Array
    score: Array  # rows × parameters
    weight: Array  # rows × parameters
    information: Array
    cross_information: Array  # with each row's η


class Family:
    """`start` is a rough η for each row, and `shape` the first guess at the shape parameters."""

    start: Array
    shape = np.empty(0)
    constant = 0.0

    def loss(self, eta: Array, shape: Array) -> Loss:
        raise NotImplementedError

    def shape_derivatives(self, eta: Array, shape: Array) -> ShapeDerivatives:
        none = np.empty((len(eta), 0))
        return ShapeDerivatives(np.empty(0), none, none, np.empty((0, 0)), none)


class Binomial(Family):
    """Successes out of trials, with the logit link."""

    def __init__(self, response: Response) -> None:
        assert response.trials is not None
        y, n = self._successes, self._trials = response.values.astype(float), response.trials
        self.start = special.logit((y + 0.25) / (n + 0.5))
        self.constant = (np.log1p(n) + special.betaln(y + 1, n - y + 1)).sum()

    def loss(self, eta: Array, shape: Array) -> Loss:
        softplus, share, density = _logistic(eta)
        weight = self._trials * density
        value = self._trials @ softplus - self._successes @ eta
        score = self._successes - self._trials * share
        return Loss(value, score, weight, weight, weight * (1 - 2 * share))


class Poisson(Family):
    """Counts, with the log link."""

    def __init__(self, response: Response) -> None:
        y = self._counts = response.values
        self.start = np.log(y + 0.5)
        self.constant = (special.gammaln(y + 1) + y - y * self.start).sum()

    def loss(self, eta: Array, shape: Array) -> Loss:
        y, mean = self._counts, np.exp(np.minimum(eta, _MAX_LOG))
        return Loss((mean - y - y * (eta - self.start)).sum(), y - mean, mean, mean, mean)


class NegativeBinomial(Family):
    """Counts with the variance μ + αμ², and the log link. The shape is log α."""

    def __init__(self, response: Response) -> None:
        y = self._counts = response.values
        self.start, self.shape = np.log(y + 0.5), np.array([-1.0])
        self._positive, self._n_each = np.unique(y[y > 0], return_counts=True)
        self.constant = self._n_each @ np.log(self._positive)

    def loss(self, eta: Array, shape: Array) -> Loss:
        y, (alpha, mean, ratio) = self._counts, self._moments(eta, shape)
        value = np.log1p(alpha * mean).sum() / alpha + y @ np.log1p(1 / (alpha * mean))
        value += self._n_each @ special.betaln(self._positive, 1 / alpha)
        weight = mean / ratio
        curvature = weight * (1 + alpha * y) / ratio
        return Loss(value, (y - mean) / ratio, curvature, weight, weight / ratio)

    def shape_derivatives(self, eta: Array, shape: Array) -> ShapeDerivatives:
        y, (alpha, mean, ratio) = self._counts, self._moments(eta, shape)
        excess = alpha * mean / ratio
        gradient = (excess - np.log1p(alpha * mean)).sum() / alpha - (y / ratio).sum()
        rises = special.digamma(self._positive + 1 / alpha) - special.digamma(1 / alpha)
        gradient += self._n_each @ rises / alpha
        return ShapeDerivatives(
            np.array([gradient if alpha > _LEAST_ALPHA else 0.0]),
            (-excess * (y - mean) / ratio)[:, None],
            (-excess * mean / ratio)[:, None],
            np.array([[excess @ excess / 2]]),
            np.zeros((len(y), 1)),  # its expectation
        )

    def _moments(self, eta: Array, shape: Array) -> tuple[float, Array, Array]:
        """α, the means, and the variances over the means."""
        alpha = max(np.exp(min(shape[0], _MAX_LOG)), _LEAST_ALPHA)
        mean = np.exp(eta.clip(-_MAX_LOG, _MAX_LOG))
        return alpha, mean, 1 + alpha * mean


class CumulativeLogit(Family):
    """An answer is given when η plus logistic noise falls between that answer's two cut points.

    The cut points sum to zero, so that η has an intercept as in the other families.
    """

    def __init__(self, response: Response) -> None:
        self._answer, counts = response.values, np.bincount(response.values)
        self._n_inner = counts[1:-1]
        cuts = special.logit(np.cumsum(counts)[:-1] / counts.sum())
        self.start, self.shape = np.full(counts.sum(), -cuts.mean()), np.log(np.diff(cuts))
        sums = np.tri(len(cuts), len(cuts) - 1, -1)
        self._from_gaps = sums - sums.mean(axis=0)

    def cut_jacobian(self, shape: Array) -> Array:
        """The cut points' derivatives by the shape. Each row sums to its cut point."""
        return self._from_gaps * self._gaps(shape)

    def loss(self, eta: Array, shape: Array) -> Loss:
        # An answer's probability is F(upper) (1 - F(lower)), times a term in the gap alone.
        softplus, beyond, density = _logistic(self._beyond_cuts(eta, shape))
        value = softplus.sum() - self._n_inner @ np.log(-np.expm1(-self._gaps(shape)))
        weight, slopes = density[0] + density[1], density * (1 - 2 * beyond)
        return Loss(value, beyond[0] - beyond[1], weight, weight, slopes[1] - slopes[0])

    def shape_derivatives(self, eta: Array, shape: Array) -> ShapeDerivatives:
        _, beyond, density = _logistic(self._beyond_cuts(eta, shape))
        slopes, gaps = density * (1 - 2 * beyond), self._gaps(shape)
        jacobian = np.zeros((len(shape) + 3, len(shape)))
        jacobian[1:-1] = self.cut_jacobian(shape)
        lower, upper = jacobian[self._answer], jacobian[self._answer + 1]
        by_lower, by_upper = density[0, :, None] * lower, density[1, :, None] * upper
        of_gaps = gaps / np.expm1(gaps)
        return ShapeDerivatives(
            beyond[0] @ lower - beyond[1] @ upper - self._n_inner * of_gaps,
            by_lower + by_upper,
            slopes[0, :, None] * lower - slopes[1, :, None] * upper,
            lower.T @ by_lower
            + upper.T @ by_upper
            + np.diag(self._n_inner * of_gaps * (of_gaps + gaps)),
            -by_lower - by_upper,
        )

    def _gaps(self, shape: Array) -> Array:
        return np.exp(shape.clip(-20, 6))

    def _beyond_cuts(self, eta: Array, shape: Array) -> Array:
        """How far η lies below its answer's lower cut point, and above the upper one."""
        cuts = np.concatenate([[-np.inf], self._from_gaps @ self._gaps(shape), [np.inf]])
        return np.array([cuts[self._answer] - eta, eta - cuts[self._answer + 1]])


GENERALIZED: dict[str, type] = {
    "binomial": Binomial,
    "ordinal": CumulativeLogit,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
}


def _logistic(x: Array) -> tuple[Array, Array, Array]:
    """log(1 + exp(x)) and its first two derivatives: the logistic distribution and density."""
    small = np.exp(-np.abs(x))
    larger = 1 / (1 + small)
    smaller = small * larger
    return np.maximum(x, 0) + np.log1p(small), np.where(x > 0, larger, smaller), smaller * larger
