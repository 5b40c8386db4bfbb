"""Random draws that are keyed on a row: one row, one answer.

Stored models depend on these values, so the hash must never change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.column_values import holds_numbers
from fairkit._core.columns import (
    as_table,
    as_vector,
    column_at,
    get_column,
    take_columns,
    take_rows,
)
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.predicting import split_pipeline

_MISSING = np.uint64(0x7FF8000000000001)
# A draw goes round this often, and up to twice as often, over one standard deviation of a column.
# Far fewer turns would tie it to the label; far more would let a cent redraw it.
_TURNS = 40


@dataclass(frozen=True)
class DrawKey:
    """Gives each row a number in [0, 1), from its id or else from what a model sees of it.

    Numbers enter through a random projection, modulo one, so that a tiny change in a row moves its
    draw only a little (a locality-sensitive hash: Datar and others, 2004). Other cells are hashed.
    """

    seed: int
    key_column: Any
    mask: FeatureMask
    #: The fitted transformers that come before the model.
    steps: list[Estimator]
    #: For each column after those, the turns per unit, or NaN to hash it. None hashes all.
    frequencies: Array | None = None

    @classmethod
    def fit(
        cls,
        model: Estimator,
        mask: FeatureMask,
        X: Features,
        seed: int,
        key_column: Any = None,
        weights: Array | None = None,
    ) -> "DrawKey":
        """The key for a fitted model and its training rows."""
        if key_column is not None:
            return cls(seed, key_column, mask, [])
        steps = split_pipeline(model)[0]
        mask = mask if steps else FeatureMask(mask.read)
        seen = cls(seed, None, mask, steps)._seen(X)
        if len(seen.shape) != 2:
            return cls(seed, None, mask, steps)
        # A power of two, so that neither the rows' order nor their type changes it.
        scales = 2.0 ** np.round(np.log2(_standard_deviations(seen, weights)))
        turns = _TURNS * (1 + np.random.default_rng(seed).random(len(scales)))
        return cls(seed, None, mask, steps, turns / scales)

    def __call__(self, X: Features) -> Array:
        """The draws of the rows of X."""
        if self.key_column is not None:
            return row_uniforms(X, self.seed, self.key_column)
        seen = self._seen(X)
        if self.frequencies is None:
            return row_uniforms(seen, self.seed)
        is_hashed = np.isnan(self.frequencies)
        hashed = take_columns(seen, np.flatnonzero(is_hashed).tolist()) if is_hashed.any() else None
        draws = row_uniforms(np.zeros(seen.shape[0]) if hashed is None else hashed, self.seed)
        if sparse.issparse(seen):
            cells = sparse.csr_array(seen, dtype=float, copy=True)
            cells.data = _phases(cells.data, self.frequencies[cells.indices])
            draws += cells.sum(axis=1)
        else:
            for position in np.flatnonzero(~is_hashed).tolist():
                draws += _phases(_as_floats(column_at(seen, position)), self.frequencies[position])
        return draws % 1

    def by_position(self, X: Features) -> Callable[[Array], Array]:
        """Gives the draws of some rows of X. Few rows need one, so none is made beforehand."""
        return lambda positions: self(take_rows(X, positions))

    def _seen(self, X: Features) -> Features:
        X = self.mask.features(X)
        for step in self.steps:
            X = step.transform(X)
        return as_table(X)


def _phases(numbers: Array, frequencies: Any) -> Array:
    # A blank counts as a number that no column is likely to hold.
    return np.where(np.isfinite(numbers), numbers, -np.pi) * frequencies % 1


def _as_floats(column: Any) -> Array:
    return pd.Series(column).to_numpy(dtype=float, na_value=np.nan)


def _standard_deviations(table: Features, weights: Array | None) -> Array:
    """For each column; 1 if it is constant, and NaN if it does not hold numbers."""
    shares = (
        np.full(table.shape[0], 1 / table.shape[0]) if weights is None else weights / weights.sum()
    )
    if sparse.issparse(table):
        cells = sparse.csr_array(table, dtype=float, copy=True)
        cells.data[~np.isfinite(cells.data)] = 0
        variances = shares @ cells.power(2) - (shares @ cells) ** 2
    else:
        variances = np.full(table.shape[1], np.nan)
        for position in range(table.shape[1]):
            if holds_numbers(column := column_at(table, position)):
                numbers = _as_floats(column)
                counted = np.isfinite(numbers) & (shares > 0)
                # From the first value, so that a constant column's variance is exactly zero.
                offsets, weight = numbers[counted] - numbers[counted.argmax()], shares[counted]
                mean = weight @ offsets / (weight.sum() or 1)
                variances[position] = weight @ (offsets - mean) ** 2
    return np.sqrt(np.where(variances <= 0, 1, variances))


def row_uniforms(X: Features, seed: int, key_column: Any = None) -> Array:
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


def _in_column(bits: Array, position: Any) -> Array:
    # Zeros add nothing, so that a sparse row equals its dense twin.
    salt = _scramble(np.atleast_1d(position))
    return np.where(bits == 0, np.uint64(0), _scramble(bits ^ salt))


def _cell_bits(values: Any) -> Array:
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


def _number_bits(values: Array) -> Array:
    numbers = values.astype(float) + 0.0  # turns -0.0 into 0.0
    if values.dtype.kind == "f":
        # Single precision forgives the last digits that a file or a matrix product changes.
        with np.errstate(over="ignore"):
            numbers = np.where(numbers == np.floor(numbers), numbers, numbers.astype(np.float32))
        return np.where(np.isnan(numbers), _MISSING, numbers.view(np.uint64))
    # Ids too long for a float keep all their digits.
    return np.where(np.abs(numbers) < 2**53, numbers.view(np.uint64), values.astype(np.uint64))


def _scramble(bits: Array) -> Array:
    """The SplitMix64 step: each input bit changes about half of the output bits."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
