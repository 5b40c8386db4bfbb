"""Removing the sensitive columns."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from fairkit._core.columns import as_table, drop_columns
from fairkit._core.typing import ArrayLike, Features
from fairkit._meta.feature_mask import positions_of
from fairkit.preprocessing._base import ColumnRemover


class Blinder(ColumnRemover):
    """Remove the sensitive columns, and leave everything else as it is.

    Other columns can stand in for them: see :func:`~fairkit.inspection.proxy_report`.

    Read more in the :doc:`guide </guides/other-methods>`.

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

    def fit(self, X: Features, y: ArrayLike = None) -> "Blinder":
        """Find the sensitive columns in X."""
        if self.sensitive_columns is None:
            raise ValueError(
                "sensitive_columns is None; name the columns to remove. "
                "If the group is not in X, the model is already blind."
            )
        self._check_features(X, reset=True)
        if isinstance(X, np.ndarray) and X.dtype.kind == "c":
            raise ValueError("Complex data not supported in X.")
        self._removed = positions_of(X, self.sensitive_columns, "sensitive_columns")
        return self

    def transform(self, X: Features) -> Any:
        """Return X without the sensitive columns, in the same kind of container."""
        self._check_features(X, reset=False)
        return drop_columns(as_table(X), self._removed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
