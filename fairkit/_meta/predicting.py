"""Asking a user's model for its predictions."""

import inspect
from typing import Any

from sklearn import config_context
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object


def predict_with_groups(estimator: Any, X: Any, sensitive_features: Any) -> Any:
    """Predict, and hand on the groups if the estimator consumes them."""
    estimator = getattr(estimator, "best_estimator_", estimator)  # a search cannot pass them on
    if sensitive_features is None or not hasattr(estimator, "get_metadata_routing"):
        return estimator.predict(X)
    if isinstance(estimator, Pipeline):
        if get_routing_for_object(estimator).consumes("predict", ["sensitive_features"]):
            with config_context(enable_metadata_routing=True):
                return estimator.predict(X, sensitive_features=sensitive_features)
    elif (
        "sensitive_features" in inspect.signature(estimator.predict).parameters
        and getattr(estimator, "sensitive_columns", None) is None
    ):
        return estimator.predict(X, sensitive_features=sensitive_features)
    return estimator.predict(X)
