"""The predictor and the adversary, each with its gradients."""

import numpy as np

from fairkit._core.typing import Features

_ROWS_FOR_FULL_STEP = 20


class Predictor:
    """One hidden layer of rectified linear units, and a logit."""

    def __init__(self, shape: tuple[int, int], parameters: np.ndarray) -> None:
        self.shape, self.parameters = shape, parameters

    @classmethod
    def random(cls, n_features: int, n_hidden: int, rng: np.random.Generator) -> "Predictor":
        """An untrained network."""
        network = cls((n_features, n_hidden), np.zeros((n_features + 2) * n_hidden + 1))
        first, _, second, _ = network._layers(network.parameters)
        first[:] = rng.normal(0, 1 / np.sqrt(n_features), first.shape)
        second[:] = rng.normal(0, 1 / np.sqrt(n_hidden), second.shape)
        return network

    def forward(self, X: Features) -> tuple[np.ndarray, np.ndarray]:
        """Each row's logit, and its hidden units."""
        first, first_bias, second, second_bias = self._layers(self.parameters)
        hidden = X @ first
        hidden += first_bias
        np.maximum(hidden, 0, out=hidden)
        return hidden @ second + second_bias, hidden

    def backward(self, X: Features, hidden: np.ndarray, by_logit: np.ndarray) -> np.ndarray:
        """A loss's gradient by the parameters, from its gradient by each row's logit."""
        second = self._layers(self.parameters)[2]
        by_unit = (hidden > 0) * by_logit[:, None]
        parts = (X.T @ by_unit) * second, by_unit.sum(axis=0) * second, by_logit @ hidden
        return np.concatenate([*(part.ravel() for part in parts), [by_logit.sum()]])

    def is_weight(self) -> np.ndarray:
        """1 for the parameters that a penalty shrinks, 0 for the biases."""
        flags = np.zeros_like(self.parameters)
        first, _, second, _ = self._layers(flags)
        first[:] = second[:] = 1
        return flags

    def _layers(self, flat: np.ndarray) -> tuple[np.ndarray, ...]:
        n_features, n_hidden = self.shape
        rows = flat[:-1].reshape(n_features + 2, n_hidden)
        return rows[:-2], rows[-2], rows[-1], flat[-1:]


class Adversary:
    """Guesses the group from the predictor's decision: a softmax regression in each stratum.

    There is one stratum for demographic parity, and one for each label for equalized odds.
    `priors` (stratum, group) is the guess to beat. A group is never guessed where it has none.
    """

    def __init__(self, priors: np.ndarray, batch_size: int) -> None:
        # Where a batch has few rows of a group, shorter steps average over several batches.
        self._step = 0.5 * np.minimum(1, batch_size * priors / _ROWS_FOR_FULL_STEP)
        self._priors = priors
        with np.errstate(divide="ignore"):
            self._log_priors = np.log(priors)
        self._centers = np.full(len(priors), 0.5)
        self.parameters = np.zeros((2, *priors.shape))  # slopes and intercepts

    def learn(
        self, decisions: np.ndarray, strata: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> None:
        """Take part of a Newton step, with the curvature that the loss has at the priors.

        Under Adam the adversary lags behind the predictor, and the two circle each other.
        """
        n_strata = len(self._priors)
        totals = np.bincount(strata, weights, n_strata) + 1e-12
        self._centers = np.bincount(strata, weights * decisions, n_strata) / totals
        # The decisions' variance, kept off zero.
        variances = self._centers * (1 - self._centers) + 0.01
        curvature = np.array([variances[:, None] * self._priors, self._priors]) + 1e-12
        gradient = self.gradients(decisions, strata, codes, weights)[0]
        self.parameters -= np.clip(self._step * gradient / curvature, -1, 1)

    def gradients(
        self, decisions: np.ndarray, strata: np.ndarray, codes: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weighted cross-entropy's gradient by the parameters, and by each row's decision."""
        slopes, intercepts = self.parameters
        inputs, row_slopes = decisions - self._centers[strata], slopes[strata]
        guesses = row_slopes * inputs[:, None] + (intercepts + self._log_priors)[strata]
        errors = np.exp(guesses - guesses.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(codes)), codes] -= 1
        errors *= weights[:, None]
        in_stratum = np.arange(len(slopes))[:, None] == strata
        by_parameter = np.array([in_stratum * inputs, in_stratum]) @ errors
        return by_parameter, np.einsum("ij,ij->i", errors, row_slopes)
