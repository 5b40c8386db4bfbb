"""Removing the features' linear dependence on the group."""

import warnings
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import check_number, check_weights, listing
from fairkit._core.column_values import as_numbers, feature_names, holds_numbers
from fairkit._core.columns import as_table, column_at, column_names, drop_columns
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import Groups, group_index
from fairkit._core.typing import ArrayLike, Features
from fairkit.preprocessing._base import ColumnRemover


class ProxyRemover(ColumnRemover):
    """Remove the sensitive columns, and shift the others so that all groups have the same mean.

    What remains is uncorrelated with the group. Spreads and shapes can still differ, so a tree
    or a network may find the group again: this suits linear models. Blanks stay blank. Text
    columns pass unchanged, with a warning; encode them first to adjust them too.

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    strength : float, default=1.0
        The share of each group's distance from the overall mean to remove, from 0 to 1.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. A callable removes no column. If None, pass
        ``sensitive_features=`` to `fit` and `transform`.

    Attributes
    ----------
    shifts_ : DataFrame
        What is subtracted in each group (rows) from each numeric feature (columns).
    groups_ : list
        The groups seen in `fit`.

    Notes
    -----
    Feature *x* of a row in group *g* becomes ``x - strength * (mean(x | g) - mean(x))``.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["f", "f", "m", "m"], "height": [160, 170, 170, 180]})
    >>> ProxyRemover(sensitive_columns="sex").fit_transform(X)
       height
    0   165.0
    1   175.0
    2   165.0
    3   175.0
    """

    def __init__(self, strength: float = 1.0, *, sensitive_columns: Any = None) -> None:
        self.strength = strength
        self.sensitive_columns = sensitive_columns

    def fit(
        self,
        X: Features,
        y: ArrayLike = None,
        *,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
    ) -> Self:
        """Learn each group's means. `sample_weight` weighs them."""
        strength = check_number("strength", self.strength, low=0, high=1)
        X = _dense_table(X)
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        weights = check_weights(sample_weight, X.shape[0])
        self._removed = self._sensitive_positions(X)
        names = feature_names(X)
        kept = [position for position in range(len(names)) if position not in self._removed]
        self._adjusted = [position for position in kept if holds_numbers(column_at(X, position))]
        if others := [names[position] for position in kept if position not in self._adjusted]:
            warnings.warn(
                f"ProxyRemover leaves {listing(others)} unchanged, as they are not numbers, so "
                "they can still stand in for the group. Encode them first to adjust them too.",
                FairnessWarning,
                stacklevel=2,
            )
        distances = np.zeros((len(groups), len(self._adjusted)))
        for i, position in enumerate(self._adjusted):
            numbers = as_numbers(column_at(X, position), names[position])
            distances[:, i] = _distances_from_mean(numbers, groups, weights)
        self.shifts_ = pd.DataFrame(
            strength * distances,
            index=group_index(groups.names, groups.columns),
            columns=[names[position] for position in self._adjusted],
        )
        return self

    def transform(self, X: Features, *, sensitive_features: ArrayLike = None) -> Any:
        """Return the shifted features, in the same kind of container as X."""
        X = _dense_table(X)
        self._check_features(X, reset=False)
        codes = self._predict_groups(X, [], sensitive_features).codes
        shifted = {
            position: as_numbers(column_at(X, position), name) - shifts.to_numpy()[codes]
            for position, (name, shifts) in zip(self._adjusted, self.shifts_.items(), strict=True)
        }
        return drop_columns(_with_columns(X, shifted), self._removed)

    def fit_transform(
        self,
        X: Features,
        y: ArrayLike = None,
        *,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
    ) -> Any:
        """Call `fit` and then `transform`, with the same groups."""
        self.fit(X, y, sample_weight=sample_weight, sensitive_features=sensitive_features)
        return self.transform(X, sensitive_features=sensitive_features)


def _dense_table(X: Features) -> Any:
    if sparse.issparse(X):
        raise ValueError(
            "ProxyRemover takes no sparse X, since shifting fills in its zeros. Pass X.toarray(), "
            "or set sparse_output=False on the encoder."
        )
    X = as_table(X)
    if len(X.shape) != 2:
        raise ValueError(f"X has shape {X.shape}. Reshape your data into rows and columns.")
    return X


def _distances_from_mean(
    numbers: np.ndarray, groups: Groups, weights: np.ndarray | None
) -> np.ndarray:
    """Each group's mean minus the overall mean; 0 for a group that has only blanks."""
    known = ~np.isnan(numbers) * (1.0 if weights is None else weights)
    sizes, totals = groups.sizes(known), groups.sizes(known * np.nan_to_num(numbers))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(totals / sizes - totals.sum() / sizes.sum())


def _with_columns(X: Features, columns: dict[int, np.ndarray]) -> Any:
    """A copy of X with new values at some positions."""
    names = column_names(X)
    if isinstance(X, pd.DataFrame):
        X = X.copy()
        for position, values in columns.items():
            X.isetitem(position, values)
        return X
    if names is not None:
        frame = nw.from_native(X, eager_only=True)
        backend = frame.implementation
        new = [nw.new_series(names[i], values, backend=backend) for i, values in columns.items()]
        return frame.with_columns(*(series.fill_nan(None) for series in new)).to_native()
    dtype = X.dtype if X.dtype.kind == "f" else float if X.dtype.kind in "iub" else object
    X = np.array(X, dtype=dtype)
    for position, values in columns.items():
        X[:, position] = values
    return X
