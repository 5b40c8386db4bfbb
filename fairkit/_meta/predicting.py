"""Finding the model that predicts inside its wrappers, and asking it for predictions."""

import inspect
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from fairkit._core.typing import Array, ArrayLike, Estimator, Features


def unwrap(model: Estimator) -> Estimator:
    """The model to which a fitted search or a FrozenEstimator hands its calls."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    return unwrap(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def split_pipeline(model: Estimator) -> tuple[list[Estimator], Estimator]:
    """The transformers that X passes through, and the model after them, however deeply nested."""
    model = unwrap(model)
    if not isinstance(model, Pipeline):
        return [], model
    inner, last = split_pipeline(model.steps[-1][1])
    return [step for _, step in model.steps[:-1] if hasattr(step, "transform")] + inner, last


def decisions_of(model: Estimator) -> list[Any]:
    """What a classifier's `predict` can give: its labels, unless its costs name other decisions."""
    last = split_pipeline(model)[1]
    return np.asarray(getattr(last, "decisions_", getattr(last, "classes_", []))).tolist()


def takes_groups(estimator: Estimator, method: str = "predict") -> bool:
    """Whether a method must be given ``sensitive_features=``, as it does not find them in X."""
    parameters = inspect.signature(getattr(estimator, method)).parameters
    finds_groups = getattr(estimator, "sensitive_columns", None) is not None
    return "sensitive_features" in parameters and not finds_groups


def call(model: Estimator, method: str, X: Features, sensitive_features: ArrayLike = None) -> Array:
    """What a method of a model's last step gives, with the groups if it must be given them."""
    steps, last = split_pipeline(model)
    for step in steps:
        X = step.transform(X)
    if sensitive_features is None or not takes_groups(last, method):
        return np.asarray(getattr(last, method)(X))
    return np.asarray(getattr(last, method)(X, sensitive_features=np.asarray(sensitive_features)))


def predict_with_groups(
    estimator: Estimator, X: Features, sensitive_features: ArrayLike
) -> ArrayLike:
    """Predict, and hand on the groups if the estimator consumes them."""
    estimator = unwrap(estimator)  # a search cannot pass them on
    if sensitive_features is None or not hasattr(estimator, "get_metadata_routing"):
        return estimator.predict(X)
    if isinstance(estimator, Pipeline):
        if get_routing_for_object(estimator).consumes("predict", ["sensitive_features"]):
            with config_context(enable_metadata_routing=True):
                return estimator.predict(X, sensitive_features=sensitive_features)
    elif takes_groups(estimator):
        return estimator.predict(X, sensitive_features=sensitive_features)
    return estimator.predict(X)
