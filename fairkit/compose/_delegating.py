"""Wrappers that change how a model is trained, and then let it answer."""

from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.base import GroupEstimator, wrapped_has
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.fitting import fit_clone


class DelegatingEstimator(GroupEstimator):
    """Predicts with `estimator_`. The groups are not needed for that.

    ``sensitive_features=`` is taken all the same, so that one loop can serve all fair estimators.
    """

    estimator: Estimator
    estimator_: Estimator

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """Predict with the fitted model."""
        return self._ask("predict", X)

    def _ask(self, method: str, X: Features) -> Array:
        features = self._model_features(X)
        return getattr(self.estimator_, method)(features)

    def _fit_model(
        self, X: Features, y: ArrayLike, weights: Array | None, fit_parameters: dict[str, Any]
    ) -> None:
        mask = FeatureMask.fit(self.estimator, X, self._hidden_positions(X))
        parameters = mask.fit_parameters(X, fit_parameters)
        self.estimator_ = fit_clone(self.estimator, mask.features(X), y, weights, **parameters)
        self._keep_mask(mask)


class DelegatingClassifier(ClassifierMixin, DelegatingEstimator):
    """Has the scoring methods that its model has."""

    @property
    def classes_(self) -> Array:
        """The model's labels."""
        return self.estimator_.classes_

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The model's probability of each label."""
        return self._ask("predict_proba", X)

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The model's decision function."""
        return self._ask("decision_function", X)
