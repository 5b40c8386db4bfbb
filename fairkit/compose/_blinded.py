"""Models that never see the sensitive columns."""

from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, get_tags

from fairkit._core.checks import check_weights
from fairkit._core.columns import n_rows
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.compose._delegating import DelegatingClassifier, DelegatingEstimator


class _Blinded(DelegatingEstimator):
    drop_sensitive = True

    def __init__(self, estimator: Estimator, *, sensitive_columns: Any = None) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns

    def fit(
        self, X: Features, y: ArrayLike, *, sample_weight: ArrayLike = None, **fit_params: Any
    ) -> Self:
        """Fit a clone of the model on X without the sensitive columns."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        if self.sensitive_columns is None:
            raise ValueError(
                "sensitive_columns is None; name the columns to remove. "
                "If the group is not in X, the model is already blind."
            )
        self._check_features(X, reset=True)
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        if "sensitive_features" in fit_params:
            raise ValueError(
                "Both sensitive_columns and sensitive_features were given; give only one."
            )
        self._fit_model(X, y, check_weights(sample_weight, n_rows(X)), fit_params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags


class BlindedClassifier(_Blinded, DelegatingClassifier):
    """A classifier that never sees the sensitive columns.

    X may keep them, so that fairness scorers can read them, and new rows may lack them. Blinding is
    rarely enough, since other columns stand in for the group.

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    estimator : classifier
        Any classifier or Pipeline. It must not ask for the removed columns by name.
    sensitive_columns : name, position, index level, or list of those
        The columns to hide.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X = pd.DataFrame({"sex": ["f", "m", "f", "m"], "income": [1, 2, 3, 4]})
    >>> blind = BlindedClassifier(DecisionTreeClassifier(), sensitive_columns="sex")
    >>> blind.fit(X, [0, 0, 1, 1]).predict(X[["income"]])
    array([0, 0, 1, 1])
    """


class BlindedRegressor(RegressorMixin, _Blinded):
    """A regressor that never sees the sensitive columns.

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    estimator : regressor
        Any regressor or Pipeline. It must not ask for the removed columns by name.
    sensitive_columns : name, position, index level, or list of those
        The columns to hide.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> X = pd.DataFrame({"sex": ["f", "m", "f", "m"], "income": [1, 2, 3, 4]})
    >>> blind = BlindedRegressor(DecisionTreeRegressor(), sensitive_columns="sex")
    >>> blind.fit(X, [10, 20, 30, 40]).predict(X[["income"]])
    array([10., 20., 30., 40.])
    """
