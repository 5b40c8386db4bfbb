"""Keeping columns from a model, whatever way that model picks its columns."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.compose import ColumnTransformer
from sklearn.utils.metaestimators import available_if

from fairkit._core.association import deal_folds, group_auc
from fairkit._core.column_values import feature_names
from fairkit._core.columns import as_keys, as_table, column_at, column_names, drop_columns
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.base import GroupEstimator, wrapped_has
from fairkit._meta.column_selection import picked_positions
from fairkit._meta.feature_mask import FeatureMask, positions_of
from fairkit._meta.fitting import fit_clone

_MOST_PROXIES = 3
# A feature that tells the groups apart no better than this AUROC is no proxy.
_WEAKEST_PROXY = 0.55


class WithoutProxies(ClassifierMixin, GroupEstimator):
    """A classifier that sees neither the groups nor `proxies_`, which tell most about them.

    Saved models hold it, so it must stay importable from here.
    """

    drop_sensitive = True

    def __init__(self, estimator: Estimator, *, sensitive_columns: Any) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns

    def fit(self, X: Features, y: ArrayLike, sample_weight: ArrayLike = None) -> Self:
        """Drop the strongest proxies, at most half of the features, and fit the model."""
        X = as_table(X)
        codes, names = self._fit_groups(X, y, sample_weight, None).codes, feature_names(X)
        seen = picked_positions(self.estimator, X) or range(len(names))
        features = [position for position in seen if position not in self._sensitive_positions(X)]
        weights = np.ones(len(codes)) if sample_weight is None else np.asarray(sample_weight, float)
        folds = deal_folds(codes, np.random.default_rng(0))
        aucs = {i: group_auc(column_at(X, i), names[i], codes, weights, folds) for i in features}
        ranked = sorted((i for i in features if aucs[i] > _WEAKEST_PROXY), key=lambda i: -aucs[i])
        self._constants = _commonest_cells(X, ranked[: min(_MOST_PROXIES, len(features) // 2)])
        self.proxies_ = [names[position] for position in self._constants]
        self._keep_mask(FeatureMask.fit(self.estimator, X, self._hidden_positions(X)))
        self.estimator_ = fit_clone(self.estimator, self._model_features(X), y, sample_weight)
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Features) -> Array:
        """Predict with the fitted model."""
        return self.estimator_.predict(self._model_features(X))

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Features) -> Array:
        """The model's probability of each label."""
        return self.estimator_.predict_proba(self._model_features(X))

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Features) -> Array:
        """The model's decision function."""
        return self.estimator_.decision_function(self._model_features(X))

    def _model_features(self, X: Features) -> Any:
        return self._mask.features(_held_constant(as_table(self._align(X)[0]), self._constants))


def blinded_table(X: Features, sensitive_columns: Any, estimator: Estimator) -> Any:
    """X without the sensitive columns or, if the model lists its columns, with them constant.

    A listed name would be missed, and a listed position would silently move to another column.
    """
    positions = positions_of(X, as_keys(sensitive_columns), "sensitive_columns")
    if not _lists_columns(estimator):
        return drop_columns(X, positions)
    return _held_constant(X, _commonest_cells(X, positions))


def _commonest_cells(X: Features, positions: list[int]) -> dict[int, Any]:
    counts = {p: pd.Series(column_at(X, p)).value_counts(dropna=False) for p in positions}
    return {position: found.index.tolist()[0] for position, found in counts.items()}


def _held_constant(X: Features, cells: dict[int, Any]) -> Any:
    names = column_names(X)
    if names is not None and not isinstance(X, pd.DataFrame):
        constants = [nw.lit(cell).alias(names[i]) for i, cell in cells.items()]
        return nw.from_native(X, eager_only=True).with_columns(constants).to_native()
    held = X.copy()
    for position, cell in cells.items():
        if isinstance(X, pd.DataFrame):
            dtype = X.dtypes.iloc[position]
            is_category = isinstance(dtype, pd.CategoricalDtype)
            held.isetitem(position, pd.Series(cell, X.index, dtype if is_category else None))
        else:
            held[:, position] = cell
    return held


def _lists_columns(estimator: Estimator) -> bool:
    return any(
        not callable(columns)
        for part in estimator.get_params().values()
        if isinstance(part, ColumnTransformer)
        for _, _, columns in part.transformers
    )
