"""Wrappers that change how a model is trained, and then let it answer."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fairkit._meta.base import GroupEstimator, wrapped_has


class DelegatingEstimator(GroupEstimator):
    """Predicts with `estimator_`. The groups are not needed for that.

    ``sensitive_features=`` is taken all the same, so that one loop can serve all fair estimators.
    """

    estimator: Any
    estimator_: Any

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Predict with the fitted model."""
        return self._ask("predict", X)

    def _ask(self, method: str, X: Any) -> np.ndarray:
        X = self._checked(X)
        return getattr(self.estimator_, method)(self._model_input(X))


class DelegatingClassifier(ClassifierMixin, DelegatingEstimator):
    """Has the scoring methods that its model has."""

    @property
    def classes_(self) -> np.ndarray:
        """The model's labels."""
        return self.estimator_.classes_

    @available_if(wrapped_has("predict_proba"))
    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The model's probability of each label."""
        return self._ask("predict_proba", X)

    @available_if(wrapped_has("decision_function"))
    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The model's decision function."""
        return self._ask("decision_function", X)
