"""The usual metrics of scikit-learn and fairlearn, for many sets of row weights at once.

Each formula takes the true values, the predictions, a matrix with a row for each set of weights,
and the metric's own options.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fairkit._core.typing import Array

Formula = Callable[..., Array]


def _sums(codes: Array, size: int, weights: Array) -> Array:
    """Each set's total weight for each code."""
    rows = np.arange(len(codes))
    return weights @ sparse.csr_array((np.ones(len(codes)), (rows, codes)), (len(codes), size))


def _mean(values: Array, weights: Array) -> Array:
    return weights @ values.astype(float) / weights.sum(axis=1)


def _by_label(true: Array, predicted: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
    """The labels, and for each the weight that is right, that has it, and that is given it."""
    labels, codes = np.unique(np.concatenate([true, predicted]), return_inverse=True)
    actual, given = np.split(codes, 2)
    right = _sums(actual, len(labels), weights * (actual == given))
    return labels, right, _sums(actual, len(labels), weights), _sums(given, len(labels), weights)


def _averaged(
    parts: Callable[[Array, Array, Array], tuple[Array, Array]],
    true: Array,
    predicted: Array,
    weights: Array,
    *,
    average: str | None = "binary",
    pos_label: Any = 1,
    zero_division: Any = "warn",
) -> Array:
    """A ratio of `parts` for each label, averaged as scikit-learn does."""
    if average not in ("binary", "micro", "macro", "weighted"):
        raise NotImplementedError
    labels, *sums = _by_label(true, predicted, weights)
    if average in ("binary", "micro"):
        kept = np.array([average == "micro" or label == pos_label for label in labels.tolist()])
        sums = [own[:, kept].sum(axis=1, keepdims=True) for own in sums]
    above, below = parts(*sums)
    ratios = np.where(below > 0, above / below, 0 if zero_division == "warn" else zero_division)
    if ratios.shape[1] == 1:
        return ratios[:, 0]
    shares = sums[1] if average == "weighted" else sums[1] + sums[2] > 0
    return np.nansum(ratios * shares, axis=1) / (shares * ~np.isnan(ratios)).sum(axis=1)


def _f_score(*rows: Array, beta: float = 1, **options: Any) -> Array:
    def parts(right: Array, actual: Array, given: Array) -> tuple[Array, Array]:
        return (1 + beta**2) * right, beta**2 * actual + given

    return _averaged(parts, *rows, **options)


def _balanced_accuracy(true: Array, predicted: Array, weights: Array) -> Array:
    _, right, actual, _ = _by_label(true, predicted, weights)
    return np.nanmean(right / actual, axis=1)


def _matthews(true: Array, predicted: Array, weights: Array) -> Array:
    total = weights.sum(axis=1, keepdims=True)
    right, actual, given = (own / total for own in _by_label(true, predicted, weights)[1:])
    spread = (1 - (actual**2).sum(axis=1)) * (1 - (given**2).sum(axis=1))
    return np.where(spread > 1e-14, (right - actual * given).sum(axis=1) / np.sqrt(spread), 0)


def _rate(
    outcome: bool, decision: bool, true: Array, predicted: Array, weights: Array, pos_label: Any = 1
) -> Array:
    """The share with one decision, among those with one outcome."""
    among = weights * ((true == pos_label) == outcome)
    return np.nan_to_num(_mean((predicted == pos_label) == decision, among))


def _by_score(is_positive: Array, scores: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of the positives and of the negatives at each score, from the highest."""
    values, codes = np.unique(-scores.astype(float), return_inverse=True)
    positives = _sums(codes, len(values), weights * is_positive)
    return positives, _sums(codes, len(values), weights * ~is_positive)


def _roc_auc(true: Array, scores: Array, weights: Array) -> Array:
    positives, negatives = _by_score(true == np.unique(true)[-1], scores, weights)
    wins = (negatives * (positives.cumsum(axis=1) - positives / 2)).sum(axis=1)
    return wins / (positives.sum(axis=1) * negatives.sum(axis=1))


def _average_precision(true: Array, scores: Array, weights: Array, pos_label: Any = 1) -> Array:
    positives, negatives = _by_score(true == pos_label, scores, weights)
    precision = positives.cumsum(axis=1) / (positives + negatives).cumsum(axis=1)
    return np.nan_to_num(np.nansum(positives * precision, axis=1) / positives.sum(axis=1))


def _log_loss(true: Array, chances: Array, weights: Array) -> Array:
    right = np.where(true == np.unique(true)[-1], chances, 1 - chances)
    return _mean(-np.log(np.maximum(right, np.finfo(float).eps)), weights)


def _errors(true: Array, predicted: Array) -> Array:
    return true.astype(float) - predicted.astype(float)


def _r2(true: Array, predicted: Array, weights: Array) -> Array:
    centred = true - true.mean()
    variance = _mean(centred**2, weights) - _mean(centred, weights) ** 2
    error = _mean(_errors(true, predicted) ** 2, weights)
    return np.where(variance > 1e-12 * centred.var(), 1 - error / variance, error == 0)


FORMULAS: dict[str, Formula] = {
    "sklearn.accuracy_score": lambda t, p, w: _mean(t == p, w),
    "sklearn.zero_one_loss": lambda t, p, w: _mean(t != p, w),
    "sklearn.balanced_accuracy_score": _balanced_accuracy,
    "sklearn.matthews_corrcoef": _matthews,
    "sklearn.precision_score": partial(_averaged, lambda right, actual, given: (right, given)),
    "sklearn.recall_score": partial(_averaged, lambda right, actual, given: (right, actual)),
    "sklearn.f1_score": _f_score,
    "sklearn.fbeta_score": _f_score,
    "sklearn.roc_auc_score": _roc_auc,
    "sklearn.average_precision_score": _average_precision,
    "sklearn.brier_score_loss": lambda t, p, w, pos_label=1: _mean(((t == pos_label) - p) ** 2, w),
    "sklearn.log_loss": _log_loss,
    "sklearn.mean_absolute_error": lambda t, p, w: _mean(np.abs(_errors(t, p)), w),
    "sklearn.mean_squared_error": lambda t, p, w: _mean(_errors(t, p) ** 2, w),
    "sklearn.root_mean_squared_error": lambda t, p, w: np.sqrt(_mean(_errors(t, p) ** 2, w)),
    "sklearn.r2_score": _r2,
    "fairlearn.selection_rate": lambda t, p, w, pos_label=1: _mean(p == pos_label, w),
    "fairlearn.true_positive_rate": partial(_rate, True, True),
    "fairlearn.false_negative_rate": partial(_rate, True, False),
    "fairlearn.false_positive_rate": partial(_rate, False, True),
    "fairlearn.true_negative_rate": partial(_rate, False, False),
}
