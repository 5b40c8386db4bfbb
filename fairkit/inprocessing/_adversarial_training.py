"""Training a predictor against an adversary (Zhang, Lemoine and Mitchell, 2018)."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from fairkit._core.parallel import progress
from fairkit._core.typing import Features
from fairkit._meta.draws import row_uniforms
from fairkit.inprocessing._network import Adversary, Predictor

# A group with this many rows counts half as much to the adversary as a large one.
_HALF_TRUSTED = 50
_STEEPNESS = 2


@dataclass(frozen=True)
class Rows:
    """Encoded training rows. The adversary compares groups within each of the `strata`."""

    X: Features
    labels: np.ndarray
    strata: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Rows":
        """Some of the rows."""
        return Rows(*(values[rows] for values in vars(self).values()))

    def distinct(self) -> "Rows":
        """Each distinct row once, with its total weight, in an order set by the rows' content.

        Training magnifies the rounding of sums, so row order would otherwise change the model.
        """
        keys = np.column_stack([row_uniforms(self.X, 0), self.labels, self.codes])
        _, firsts, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        return replace(self.take(firsts), weights=np.bincount(kinds.ravel(), self.weights))


def train(
    rows: Rows,
    *,
    adversary_weight: float,
    n_hidden: int,
    alpha: float,
    learning_rate: float,
    batch_size: int,
    n_steps: int,
    rng: np.random.Generator,
    verbose: bool,
) -> Predictor:
    """Let both players step in turn. The predictor's steps shrink to zero, so the game settles."""
    # Weights say how often a row counts, but shares that add up to 1 are no sign of few rows.
    unit, rows = min(rows.weights.mean(), 1), rows.distinct()
    counts = rows.weights / unit
    priors, for_adversary = _balance(rows, counts)
    predictor = Predictor.random(rows.X.shape[1], n_hidden, rng)
    adversary = Adversary(priors, batch_size)
    penalty = predictor.is_weight() * alpha / counts.sum()
    optimizer = _Adam(predictor.parameters)
    batches = _batches(rows, counts / counts.sum(), for_adversary, batch_size, rng)

    for done in progress(range(n_steps), total=n_steps, description="Training", verbose=verbose):
        batch, predictor_weights, adversary_weights = next(batches)
        rate = learning_rate * (1 - done / n_steps)
        logits, hidden = predictor.forward(batch.X)
        gradient = predictor.backward(
            batch.X, hidden, predictor_weights * (expit(logits) - batch.labels)
        )
        gradient += penalty * predictor.parameters
        if adversary_weight:
            # The adversary sees decisions, since equal mean scores are not equal rates.
            # Gradients pass through them as if they were a steep logistic curve.
            seen = (logits > 0).astype(float), batch.strata, batch.codes, adversary_weights
            soft = expit(_STEEPNESS * logits)
            by_logit = adversary.gradients(*seen)[1] * _STEEPNESS * soft * (1 - soft)
            adversary.learn(*seen)
            helpful = predictor.backward(batch.X, hidden, by_logit)
            gradient = debiased_gradient(gradient, helpful, adversary_weight)
        optimizer.descend(gradient, rate)
    return predictor


def debiased_gradient(predictor: np.ndarray, adversary: np.ndarray, weight: float) -> np.ndarray:
    """The paper's update, from the gradients of both losses by the predictor's parameters.

    The projection takes out the part of the step that would change the adversary's loss, and the
    last term raises that loss.
    """
    # The small term keeps a gradient that is only rounding from setting a direction.
    projection = (predictor @ adversary) / (adversary @ adversary + 1e-12) * adversary
    return predictor - projection - weight * adversary


def _balance(rows: Rows, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The adversary's weight for each (stratum, group), and for each row.

    A gap is as wide for a small group as for a large one, so groups count alike, except those so
    small that their rates are mostly chance.
    """
    sizes = np.zeros((rows.strata.max() + 1, rows.codes.max() + 1))
    np.add.at(sizes, (rows.strata, rows.codes), counts)
    per_row = 1 / (sizes + _HALF_TRUSTED)
    per_row /= (sizes * per_row).sum()
    return sizes * per_row, counts * per_row[rows.strata, rows.codes]


def _batches(
    rows: Rows, predictor: np.ndarray, adversary: np.ndarray, size: int, rng: np.random.Generator
) -> Iterator[tuple[Rows, np.ndarray, np.ndarray]]:
    """Batches without end, with the rows' weights in the predictor's and the adversary's loss."""
    if len(predictor) <= size:
        yield from itertools.repeat((rows, predictor, adversary))
    # Drawing by both weights puts small groups in every batch; dividing by them undoes the bias.
    chances = (predictor + adversary) / 2
    bounds = np.cumsum(chances)[:-1]
    while True:
        drawn = np.searchsorted(bounds, (np.arange(size) + rng.random(size)) / size)
        expected = size * chances[drawn]
        yield rows.take(drawn), predictor[drawn] / expected, adversary[drawn] / expected


class _Adam:
    """Kingma and Ba's optimiser. It changes `parameters` in place."""

    def __init__(self, parameters: np.ndarray) -> None:
        self._parameters = parameters
        self._mean, self._square = np.zeros((2, len(parameters)))
        self._n_steps = 0

    def descend(self, gradient: np.ndarray, rate: float) -> None:
        self._n_steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient**2 - self._square)
        size = np.sqrt(self._square / (1 - 0.999**self._n_steps)) + 1e-8
        self._parameters -= rate / (1 - 0.9**self._n_steps) * self._mean / size
