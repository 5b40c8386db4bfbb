"""From a user's table, with text and blanks, to numbers of like size."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.column_values import as_measurement, as_words, feature_names, is_measurement
from fairkit._core.columns import as_table, column_at
from fairkit._core.typing import ArrayLike, Features

_MOST_CATEGORIES = 100


class TableEncoder:
    """Learns each column's scale or categories. Sparse input stays sparse and is only scaled.

    The columns at the positions in `whole` keep all their categories, not just the commonest.
    """

    def __init__(self, X: Features, weights: np.ndarray, whole: Collection[int] = ()) -> None:
        X = as_table(X)
        self._columns: list[NumberEncoding | CategoryEncoding] = []
        self._largest = None
        if sparse.issparse(X):
            largest = abs(_filled(X)[weights > 0]).max(axis=0).toarray().ravel()
            self._largest = np.where(largest > 0, largest, 1.0)
            return
        for position, name in enumerate(feature_names(X)):
            column = column_at(X, position)
            if is_measurement(column):
                self._columns.append(NumberEncoding.learn(column, name, weights))
            else:
                most = len(column) if position in whole else _MOST_CATEGORIES
                self._columns.append(CategoryEncoding.learn(column, weights, most))

    def encode(self, X: Features) -> Any:
        """An array or, where there are categories, a sparse matrix with a row per row of X."""
        X = as_table(X)
        if self._largest is not None:
            return _filled(X) @ sparse.diags_array(1 / self._largest)
        blocks = [column.encode(column_at(X, i)) for i, column in enumerate(self._columns)]
        if any(sparse.issparse(block) for block in blocks):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        return np.hstack(blocks)


@dataclass(frozen=True)
class NumberEncoding:
    """Scales a column of numbers, and flags its blanks."""

    name: Any
    mean: float
    scale: float
    had_blanks: bool

    @classmethod
    def learn(cls, column: ArrayLike, name: Any, weights: np.ndarray) -> "NumberEncoding":
        """From the training rows."""
        numbers = as_measurement(column, name)
        blank, counted = np.isnan(numbers), weights > 0
        had_blanks = bool(blank[counted].any())
        numbers, weights = numbers[counted & ~blank], weights[counted & ~blank]
        if not len(numbers) or numbers.min() == numbers.max():
            return cls(name, 0.0, np.inf, had_blanks)  # nothing can be learnt from its values
        mean = np.average(numbers, weights=weights)
        scale = np.sqrt(np.average((numbers - mean) ** 2, weights=weights))
        return cls(name, float(mean), float(scale), had_blanks)

    def encode(self, column: ArrayLike) -> np.ndarray:
        """One column, or two."""
        numbers = as_measurement(column, self.name)
        # arcsinh is nearly linear in the bulk, and keeps an outlier from swamping the rest.
        scaled = np.arcsinh(np.nan_to_num((numbers - self.mean) / self.scale))
        scaled = scaled.astype(np.float32).astype(float)  # hides how the mean's sum was rounded
        return np.column_stack([scaled, np.isnan(numbers)] if self.had_blanks else [scaled])


@dataclass(frozen=True)
class CategoryEncoding:
    """An indicator for each common value of a column."""

    common: list[str]

    @classmethod
    def learn(cls, column: ArrayLike, weights: np.ndarray, most: int) -> "CategoryEncoding":
        """From the training rows, with at most `most` values."""
        counts = as_words(column)[weights > 0].value_counts().sort_index()
        return cls(sorted(counts[counts > 1].nlargest(most).index))

    def encode(self, column: ArrayLike) -> Any:
        """Sparse indicators. Rare and unseen values share the first."""
        codes = pd.Index(self.common, dtype="str").get_indexer(as_words(column)) + 1
        n = len(codes)
        shape = n, len(self.common) + 1
        return sparse.csr_array((np.ones(n), codes, np.arange(n + 1)), shape=shape)


def _filled(X: Features) -> Any:
    X = sparse.csr_array(X, dtype=float, copy=True)
    if np.isinf(X.data).any():
        raise ValueError("X contains infinity. Cap it, or leave it blank (NaN).")
    X.data[np.isnan(X.data)] = 0
    return X
