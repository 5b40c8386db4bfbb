"""What the transformers that remove the sensitive columns share."""

from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import listing
from fairkit._meta.base import GroupEstimator


class ColumnRemover(TransformerMixin, GroupEstimator):
    """A transformer whose output has the columns of X, but for those at `_removed`."""

    _removed: list[int]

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
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
