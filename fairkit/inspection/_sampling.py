"""Averaging SHAP values over background rows until each row's first reason is settled."""

from collections.abc import Callable

import numpy as np
from scipy import sparse, stats

from fairkit._core.table_encoding import TableEncoder
from fairkit._core.typing import Array, Features

_FIRST_ROUND = 48
# A row is settled once its first reason leads every other with this one-sided confidence. It is
# tested in up to eight rounds, which together leave about 95%.
_CRITICAL = stats.norm.ppf(0.99)


def herding_order(background: Features, margins: Array) -> Array:
    """The rows in an order in which the first few, however many, average out as all of them do.

    This is herding (Welling, 2009), on the encoded columns and the margin.
    """
    encoded = TableEncoder(background, np.ones(len(margins))).encode(background)
    encoded = encoded.toarray() if sparse.issparse(encoded) else encoded
    points = np.column_stack([encoded, margins / (margins.std() or 1)])
    points -= points.mean(axis=0)
    products = points @ points.T
    # Each next row is the one that brings the sum of those chosen closest to zero.
    lengths, chosen = products.diagonal().copy(), []
    for _ in margins:
        chosen.append(lengths.argmin())
        lengths += 2 * products[chosen[-1]]
        lengths[chosen[-1]] = np.inf
    return np.array(chosen)


def settled_means(sample: Callable[[Array, Array], Array], rows: Array, n_samples: int) -> Array:
    """Each row's mean of `sample(rows, numbers)`, over as many of the samples as it needs.

    All rows take the same samples in the same order, so no row's result depends on another.
    """
    size = min(_FIRST_ROUND, n_samples)
    drawn = sample(rows, np.arange(size))
    means, unsettled = drawn.mean(axis=1), np.arange(len(rows))
    while size < n_samples and (is_close := _is_close(drawn, n_samples)).any():
        unsettled, more = unsettled[is_close], np.arange(size, min(size * 3 // 2, n_samples))
        drawn = np.concatenate([drawn[is_close], sample(rows[unsettled], more)], axis=1)
        means[unsettled], size = drawn.mean(axis=1), drawn.shape[1]
    return means


def _is_close(drawn: Array, n_samples: int) -> Array:
    """Whether the remaining samples could put another player first. A paired z-test."""
    size, first = drawn.shape[1], drawn.mean(axis=1).argmax(axis=1)
    leads = drawn[np.arange(len(drawn)), :, first][..., None] - drawn
    errors = leads.std(axis=1, ddof=1) * np.sqrt(1 / size - 1 / n_samples)
    return (leads.mean(axis=1) < _CRITICAL * errors).any(axis=1)
