"""Removing the sensitive columns."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairkit._core.base import GroupEstimator
from fairkit._core.checks import listing
from fairkit._core.columns import as_table, drop_columns


class Blinder(TransformerMixin, GroupEstimator):
    """Remove the sensitive columns, and leave everything else as it is.

    Other columns can stand in for them: see :func:`~fairkit.inspection.proxy_report`.

    Parameters
    ----------
    sensitive_columns : name, position, index level, or list of those
        The columns to remove. An index level stays, since models do not see it.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sex": ["f", "m"], "age": [31, 47]})
    >>> Blinder(sensitive_columns="sex").fit_transform(X)
       age
    0   31
    1   47
    """

    def __init__(self, sensitive_columns: Any = None) -> None:
        self.sensitive_columns = sensitive_columns

    def fit(self, X: Any, y: Any = None) -> "Blinder":
        """Find the sensitive columns in X."""
        if self.sensitive_columns is None:
            raise ValueError("sensitive_columns is None; name the columns to remove.")
        self._check_features(X, reset=True)
        self._removed = self._sensitive_positions(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return X without the sensitive columns, in the same kind of container."""
        self._check_features(X, reset=False)
        return drop_columns(as_table(X), self._removed)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that remain."""
        check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        names = known if input_features is None else np.asarray(input_features, dtype=object)
        if names is None:
            names = np.array([f"x{i}" for i in range(self.n_features_in_)], dtype=object)
        if known is not None and not np.array_equal(known, names):
            raise ValueError(f"input_features is not equal to feature_names_in_: {listing(known)}.")
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"input_features should have length equal to the {self.n_features_in_} features "
                f"seen in fit; got {len(names)}."
            )
        return np.delete(names, self._removed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
