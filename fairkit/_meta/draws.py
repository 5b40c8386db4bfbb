"""Random draws that are keyed on a row's content: one row, one answer.

Stored models depend on these values, so the hash must never change.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.columns import as_table, as_vector, column_at, get_column

_MISSING = np.uint64(0x7FF8000000000001)


def row_uniforms(X: Any, seed: int, key_column: Any = None) -> np.ndarray:
    """A number in [0, 1) for each row, from `seed` and the row's cells, or its key alone.

    It does not depend on the batch, the row order, the container or the numeric type.
    """
    X = as_table(X)
    if len(X.shape) > 2:  # images, or series
        X = X.reshape(X.shape[0], -1)
    if key_column is not None:
        keys = get_column(X, key_column, parameter="key_column")
        if pd.isna(keys).any():
            raise ValueError(f"key_column {key_column!r} has missing values; give each row an id.")
        total = _in_column(_cell_bits(keys), np.uint64(0))
    elif sparse.issparse(X):
        cells = X.tocoo(copy=True)
        cells.sum_duplicates()
        total = np.zeros(X.shape[0], dtype=np.uint64)
        np.add.at(total, cells.row, _in_column(_cell_bits(cells.data), cells.col.astype(np.uint64)))
    elif len(X.shape) == 1:
        total = _in_column(_cell_bits(as_vector(X)), np.uint64(0))
    else:
        total = np.zeros(X.shape[0], dtype=np.uint64)
        for position in range(X.shape[1]):
            total += _in_column(_cell_bits(column_at(X, position)), np.uint64(position))
    salt = _scramble(np.array([seed], dtype=np.uint64))
    return (_scramble(total ^ salt) >> np.uint64(11)) / 2.0**53


def _in_column(bits: np.ndarray, position: Any) -> np.ndarray:
    # Zeros add nothing, so that a sparse row equals its dense twin.
    salt = _scramble(np.atleast_1d(position))
    return np.where(bits == 0, np.uint64(0), _scramble(bits ^ salt))


def _cell_bits(values: Any) -> np.ndarray:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iubf":
        return _number_bits(np.asarray(values))
    try:
        codes, uniques = pd.factorize(values)
    except TypeError:  # cells that hold lists or dicts
        codes, uniques = pd.factorize(np.array([repr(cell) for cell in values], dtype=object))
    cells = np.asarray(uniques, dtype=object)
    is_whole = np.array(
        [isinstance(c, int | np.integer) and abs(int(c)) < 2**63 for c in cells], bool
    )
    is_real = np.array([isinstance(cell, float | np.floating | np.bool_) for cell in cells], bool)
    is_text = ~(is_whole | is_real)
    bits = np.full(len(cells) + 1, _MISSING)  # the code -1 picks the last
    bits[:-1][is_whole] = _number_bits(cells[is_whole].astype(np.int64))
    bits[:-1][is_real] = _number_bits(cells[is_real].astype(float))
    texts = np.array([str(cell) for cell in cells[is_text]], dtype=object)
    bits[:-1][is_text] = pd.util.hash_array(texts, categorize=False)
    return bits[codes]


def _number_bits(values: np.ndarray) -> np.ndarray:
    numbers = values.astype(float) + 0.0  # turns -0.0 into 0.0
    if values.dtype.kind == "f":
        # Single precision forgives the last digits that a file or a matrix product changes.
        with np.errstate(over="ignore"):
            numbers = np.where(numbers == np.floor(numbers), numbers, numbers.astype(np.float32))
        return np.where(np.isnan(numbers), _MISSING, numbers.view(np.uint64))
    # Ids too long for a float keep all their digits.
    return np.where(np.abs(numbers) < 2**53, numbers.view(np.uint64), values.astype(np.uint64))


def _scramble(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 step: each input bit changes about half of the output bits."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
