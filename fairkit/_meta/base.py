"""What every estimator with `sensitive_columns` shares."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, validate_data

from fairkit._core.columns import as_table, column_names, drop_columns, with_blanks
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.order import check_same_order
from fairkit._meta.selections import check_not_named
from fairkit._meta.view import View, positions_of, sensitive_keys

_METHODS = ("fit", "predict", "predict_proba", "decision_function", "transform", "score")


class GroupEstimator(BaseEstimator):
    """An estimator that finds groups in X, or takes them as ``sensitive_features=``.

    It honours the parameters `estimator`, `drop_sensitive`, `key_column` and `cv` where a
    subclass has them.
    """

    sensitive_columns: Any
    # The positions of the columns that new rows may lack.
    _optional: Sequence[int] = ()

    def _checked(self, X: Any) -> Any:
        """New rows, held to the columns of fit. Blanks stand in for those that are not needed."""
        check_is_fitted(self)
        optional, names = list(self._optional), column_names(X)
        if optional and names is not None and hasattr(self, "feature_names_in_"):
            expected = self.feature_names_in_.tolist()
            absent = [position for position in optional if expected[position] not in names]
            # If other columns are amiss, the blanks go last, and the error names those columns.
            is_rest = names == np.delete(self.feature_names_in_, absent).tolist()
            X = with_blanks(
                X, absent, expected if is_rest else names + [expected[p] for p in absent]
            )
        elif optional and as_table(X).shape[1:] == (self.n_features_in_ - len(optional),):
            X = with_blanks(X if names is None else np.asarray(X), optional, None)
        self._check_features(X, reset=False)
        return X

    def _check_features(self, X: Any, *, reset: bool) -> None:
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
        if reset:
            self.__dict__.pop("n_features_in_", None)
        if len(shape) == 2:
            validate_data(self, table, reset=reset, skip_check_array=True)

    def _fit_groups(self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any) -> Groups:
        """Start a fit: record the columns and `groups_`, and return the rows' groups."""
        self._check_features(X, reset=True)
        check_same_order(
            X=X, y=y, sample_weight=sample_weight, sensitive_features=sensitive_features
        )
        groups = resolve_groups(X, self.sensitive_columns, sensitive_features)
        self.groups_ = groups.names
        check_not_named(getattr(self, "estimator", None), X, self._withheld_positions(X))
        self._optional = self._optional_positions(X)
        return groups

    def _optional_positions(self, X: Any) -> list[int]:
        """The sensitive columns that the model does not see. Rules that read them have none."""
        if self.sensitive_columns is None or callable(self.sensitive_columns):
            return []
        unseen = self._view(X).unseen_positions(getattr(self, "estimator", None), X)
        unseen += self._withheld_positions(X)
        return [position for position in self._sensitive_positions(X) if position in unseen]

    def _predict_groups(self, X: Any, sensitive_features: Any) -> Groups:
        """Start a prediction: check X, and return the rows' groups numbered as in fit."""
        self._check_features(X, reset=False)
        return resolve_groups(X, self.sensitive_columns, sensitive_features, known=self.groups_)

    def _sensitive_positions(self, X: Any) -> list[int]:
        return positions_of(X, sensitive_keys(self.sensitive_columns), "sensitive_columns")

    def _model_input(self, X: Any) -> Any:
        """X as the wrapped model sees it: unchanged, but for the columns kept from it."""
        return drop_columns(X, self._withheld_positions(X))

    def _withheld_positions(self, X: Any) -> list[int]:
        return self._view(X).hidden_positions(X)

    def _view(self, X: Any) -> View:
        return View.of(self._dropped_columns(X), getattr(self, "key_column", None))

    def _dropped_columns(self, X: Any) -> Any:
        if not getattr(self, "drop_sensitive", False):
            return None
        return self._without_index_levels(self.sensitive_columns)

    def _without_index_levels(self, columns: Any) -> list[Any]:
        """Models never see an index level, so new rows need not have it."""
        keys, names = sensitive_keys(columns), getattr(self, "feature_names_in_", None)
        return [key for key in keys if names is None or not isinstance(key, str) or key in names]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An earlier release's pickle lacks the parameters that came later.
        parameters = inspect.signature(type(self)).parameters.values()
        super().__setstate__(
            {parameter.name: parameter.default for parameter in parameters} | state
        )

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
    """A binary classifier whose `predict` takes ``sensitive_features=``."""

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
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
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """Return R² on X and y."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        return float(r2_score(y, predicted, sample_weight=sample_weight))


def wrapped_has(method: str) -> Callable[[Any], bool]:
    """For `available_if`: a method exists only where the wrapped model has it."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)
