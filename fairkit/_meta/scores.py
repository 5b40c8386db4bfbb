"""The one way to read a fitted model's scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from fairkit._core.checks import listing, show
from fairkit._core.targets import predict_numbers
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.feature_mask import FeatureMask


@dataclass(frozen=True)
class ScoreReader:
    """Asks a model about the rows of X. With neither a label nor classes, it is a regressor."""

    mask: FeatureMask
    #: For one score a row: the positive one of two labels, and whether it must be a probability.
    pos_label: Any = None
    squeeze: bool = False
    #: For a probability of each of these.
    classes: list[Any] | None = None

    def __call__(self, model: Estimator, X: Features) -> Array:
        """The model's scores."""
        return self.read(model, self.mask.features(X))

    def read(self, model: Estimator, features: Features) -> Array:
        """The same, from the columns that the mask shows."""
        if self.classes is not None:
            return class_probabilities(model, features, self.classes)
        if self.pos_label is None:
            return predict_numbers(model, features)
        return positive_scores(model, features, self.pos_label, squeeze=self.squeeze)


@dataclass(frozen=True)
class FittedModel:
    """A fitted model, and how to ask it about the rows of X."""

    model: Estimator
    reader: ScoreReader

    def scores(self, X: Features) -> Array:
        """The model's scores."""
        return self.reader(self.model, X)


def positive_scores(
    model: Estimator, X: Features, pos_label: Any, *, squeeze: bool = False
) -> Array:
    """One label's probability or else the decision function, which `squeeze` puts in (0, 1)."""
    labels = np.asarray(model.classes_).tolist()
    if len(labels) != 2:
        raise ValueError(
            f"A training fold holds only the label {listing(labels)}. Use a stratified cv."
        )
    column = labels.index(pos_label)
    if hasattr(model, "predict_proba"):
        return _finite(np.ascontiguousarray(np.asarray(model.predict_proba(X))[:, column], float))
    margins = _decision_function(model, X).ravel() * (1 if column else -1)
    return expit(margins) if squeeze else margins


def class_probabilities(model: Estimator, X: Features, classes: list[Any]) -> Array:
    """A column for each of `classes`, with zeros for any that the model does not know."""
    if hasattr(model, "predict_proba"):
        known = _finite(np.asarray(model.predict_proba(X), dtype=float))
    else:
        margins = _decision_function(model, X)
        margins = np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins
        known = softmax(margins, axis=1)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, [classes.index(name) for name in np.asarray(model.classes_).tolist()]] = known
    return probabilities


def _decision_function(model: Estimator, X: Features) -> Array:
    if not hasattr(model, "decision_function"):
        raise ValueError(
            f"estimator={show(model)} has neither predict_proba nor decision_function; "
            "use a classifier that gives scores."
        )
    return _finite(np.asarray(model.decision_function(X), dtype=float))


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise ValueError("The model gave NaN or infinite scores; check the model and its input.")
    return scores
