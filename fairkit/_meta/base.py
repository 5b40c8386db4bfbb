"""What every estimator with `sensitive_columns` shares."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, validate_data

from fairkit._core.checks import listing
from fairkit._core.columns import (
    as_table,
    column_names,
    drop_columns,
    with_blanks,
    with_names,
)
from fairkit._core.exceptions import InputError
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit._meta.feature_mask import FeatureMask, positions_of
from fairkit._meta.fitting import clone_model, fit_clone
from fairkit._meta.state import PlainState

_METHODS = ("fit", "predict", "predict_proba", "decision_function", "transform", "score")


class GroupEstimator(PlainState, BaseEstimator):
    """An estimator that finds groups in X, or takes them as ``sensitive_features=``.

    X is resolved here and nowhere further down. It honours the parameters `drop_sensitive`,
    `key_column` and `cv` where a subclass has them.
    """

    sensitive_columns: Any

    def _fit_groups(
        self, X: Features, y: ArrayLike, sample_weight: ArrayLike, sensitive_features: ArrayLike
    ) -> Groups:
        """Start a fit: record the columns and `groups_`, and return the rows' groups."""
        self._check_features(X, reset=True)
        check_same_order(
            X=X, y=y, sample_weight=sample_weight, sensitive_features=sensitive_features
        )
        groups = resolve_groups(X, self.sensitive_columns, sensitive_features)
        self.groups_ = groups.names
        return groups

    def _sensitive_positions(self, X: Features) -> list[int]:
        """The columns that hold the groups, as far as they are named."""
        named = None if callable(self.sensitive_columns) else self.sensitive_columns
        return positions_of(X, named, "sensitive_columns")

    def _key_positions(self, X: Features) -> list[int]:
        return positions_of(X, getattr(self, "key_column", None), "key_column")

    def _hidden_positions(self, X: Features) -> list[int]:
        """The columns that are kept from the model."""
        dropped = self.sensitive_columns if getattr(self, "drop_sensitive", False) else None
        return positions_of(X, dropped, "sensitive_columns") + self._key_positions(X)

    def _keep_mask(self, mask: FeatureMask, also_required: Iterable[int] = ()) -> None:
        """End a fit: record what the model gets, and what new rows cannot do without."""
        self._mask, keys = mask, self._column_keys()
        shown = set(range(len(keys)) if mask.shown is None else mask.shown)
        required = {*(range(len(keys)) if mask.read is None else mask.read), *also_required}
        self.hidden_columns_ = [key for position, key in enumerate(keys) if position not in shown]
        self.required_columns_ = [keys[position] for position in sorted(required)]

    def _column_keys(self) -> list[Any]:
        """The names of the columns in fit, or else their positions."""
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return list(range(getattr(self, "n_features_in_", 0)))

    def _align(self, X: Features) -> tuple[Features, list[int]]:
        """New rows with the columns of fit, in their order, and the positions of absent ones.

        Zeros stand in for those, as nothing needs them. But a user's callable may read any column,
        so it must not be shown them.
        """
        if not hasattr(self, "required_columns_"):
            check_is_fitted(self, "required_columns_")
        keys, names = self._column_keys(), column_names(X)
        if names is not None and hasattr(self, "feature_names_in_") and X.shape[0]:
            if names == keys:
                return X, []
            given = set(names)
            if missing := [key for key in self.required_columns_ if key not in given]:
                raise InputError(
                    f"X lacks {listing(missing)}, which the model needs; it has {listing(names)}.",
                    columns=missing,
                )
            absent = [position for position, key in enumerate(keys) if key not in given]
            return with_names(X, keys), absent
        optional = [keys.index(k) for k in self.hidden_columns_ if k not in self.required_columns_]
        if optional and as_table(X).shape[1:] == (len(keys) - len(optional),):
            X = with_blanks(X if names is None else np.asarray(X), optional)
        self._check_features(X, reset=False)
        return X, []

    def _model_features(self, X: Features) -> Features:
        X = self._align(X)[0]
        return self._mask.features(X)

    def _predict_groups(
        self, X: Features, absent: list[int], sensitive_features: ArrayLike
    ) -> Groups:
        """The groups of aligned rows, numbered as in fit."""
        table = drop_columns(X, absent) if callable(self.sensitive_columns) else X
        return resolve_groups(table, self.sensitive_columns, sensitive_features, known=self.groups_)

    def _check_features(self, X: Features, *, reset: bool) -> None:
        """Record the columns in fit, and hold X to them afterwards. X is not converted."""
        if not reset:
            check_is_fitted(self)
        table = as_table(X)
        shape = table.shape
        if len(shape) == 2 and 0 in shape:
            what = "sample(s)" if shape[0] == 0 else "feature(s)"
            raise ValueError(f"X has 0 {what} (shape={shape}) while a minimum of 1 is required.")
        if len(shape) == 1 and self.sensitive_columns is not None and table.dtype != object:
            raise ValueError(f"X has shape {shape}. Reshape your data into rows and columns.")
        if reset:  # nothing of an earlier fit may outlive this one
            for name in [name for name in vars(self) if name.endswith("_")]:
                delattr(self, name)
        if len(shape) == 2:
            validate_data(self, table, reset=reset, skip_check_array=True)

    def get_metadata_routing(self) -> Any:
        """Request the weights, and the groups where they are not in X, unless told otherwise."""
        routing = super().get_metadata_routing()
        wanted = ["sample_weight"]
        if self.sensitive_columns is None:
            wanted.append("sensitive_features")
        splitter = getattr(self, "cv", None)
        if hasattr(splitter, "split") and get_routing_for_object(splitter).consumes(
            "split", ["groups"]
        ):
            wanted.append("groups")
        for method in _METHODS:
            request = getattr(routing, method)
            for name in wanted:
                if request.requests.get(name, False) is None:
                    request.add_request(param=name, alias=True)
        return routing

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        wrapped = getattr(self, "estimator", None)
        if isinstance(wrapped, BaseEstimator):
            tags.input_tags = replace(get_tags(wrapped).input_tags)
        return tags


class GroupClassifier(ClassifierMixin, GroupEstimator):
    """A classifier, binary unless it says otherwise, whose `predict` takes the groups."""

    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        sensitive_features: ArrayLike = None,
    ) -> float:
        """Return the accuracy on X and y."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class GroupRegressor(RegressorMixin, GroupEstimator):
    """A regressor whose `predict` takes ``sensitive_features=``."""

    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        sensitive_features: ArrayLike = None,
    ) -> float:
        """Return R² on X and y."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        return float(r2_score(y, predicted, sample_weight=sample_weight))


def warn_all(found: Iterable[Warning]) -> None:
    """Raise what an estimator's `_fit` found, from its `fit`."""
    for warning in found:
        warnings.warn(warning, stacklevel=3)


def fit_quietly(
    model: Estimator, X: Features, y: ArrayLike, weights: ArrayLike
) -> tuple[Estimator, list[Any]]:
    """Fit a clone. One of fairkit's estimators returns its warnings in place of raising them."""
    if not isinstance(model, GroupEstimator) or not hasattr(model, "_fit"):
        return fit_clone(model, X, y, weights), []
    fitted = clone_model(model)
    return fitted, fitted._fit(X, y, weights)


def model_features(wrapper: GroupEstimator, X: Features) -> Features:
    """New rows as a fitted wrapper's `estimator_` gets them."""
    return wrapper._model_features(X)


def wrapped_has(method: str) -> Callable[[Any], bool]:
    """For `available_if`: a method exists only where the wrapped model has it."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)
