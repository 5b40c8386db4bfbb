"""How much one feature tells about the group."""

from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.column_values import as_measurement, as_words, is_measurement
from fairkit._core.typing import Array

N_FOLDS = 5
_MOST_CATEGORIES = 1_000
_ROWS_PER_BIN = 100


def deal_folds(codes: Array, rng: np.random.Generator) -> Array:
    """A fold for each row, with every group spread evenly."""
    folds = np.empty(len(codes), dtype=np.intp)
    folds[np.lexsort((rng.random(len(codes)), codes))] = np.arange(len(codes)) % N_FOLDS
    return folds


def group_auc(column: Any, name: Any, codes: Array, weights: Array, folds: Array) -> float:
    """The cross-validated AUROC of guessing the group from a column's bins or categories.

    Each group is told from the rest, and counts by its size. Rows never score themselves, so an
    id or a noise column gets 0.5.
    """
    bins = _bins(column, name)
    shape = N_FOLDS, bins.max() + 1, codes.max() + 1
    cells = np.ravel_multi_index((folds, bins, codes), shape)
    counts = np.bincount(cells, weights / weights.mean(), np.prod(shape)).reshape(shape)
    total = counts.sum(axis=0)
    shares = total.sum(axis=0) / total.sum()
    summed = counted = 0.0
    for held_out in counts:
        known = total - held_out
        # One row's worth of the overall shares ranks a bin that the other folds lack.
        guesses = (known + shares) / (known.sum(axis=1, keepdims=True) + 1)
        order = np.argsort(guesses, axis=0, kind="stable")
        inside = np.take_along_axis(held_out, order, axis=0)
        outside = held_out.sum(axis=1)[order] - inside
        wins = (inside * (np.cumsum(outside, axis=0) - outside / 2)).sum(axis=0)
        has_rest = outside.sum(axis=0) > 0
        summed += (wins[has_rest] / outside.sum(axis=0)[has_rest]).sum()
        counted += inside.sum(axis=0)[has_rest].sum()
    if not counted:
        raise ValueError(f"{len(codes)} rows are too few to tell groups apart. Use more rows.")
    return float(summed / counted)


def _bins(column: Any, name: Any) -> Array:
    """Number a column's quantile bins or commonest categories. Blanks are one of them."""
    if not is_measurement(column):
        words = as_words(column)
        return words.value_counts().index[:_MOST_CATEGORIES].get_indexer(words) + 1
    numbers = as_measurement(column, name)
    blank = np.isnan(numbers)
    distinct = pd.unique(numbers[~blank])
    n_bins = int(np.clip(len(numbers) // _ROWS_PER_BIN, 4, 50))
    if len(distinct) <= n_bins:
        edges = np.sort(distinct)
    else:
        edges = np.unique(np.quantile(numbers[~blank], np.arange(1, n_bins) / n_bins))
    # Searching from both sides gives a frequent value, such as 0, a bin of its own.
    bins = np.searchsorted(edges, numbers, "left") + np.searchsorted(edges, numbers, "right")
    return np.where(blank, 0, bins + 1)
