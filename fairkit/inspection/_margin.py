"""A classifier's margin: how far a row is on the adverse side of its decision."""

from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.svm import SVC, NuSVC

from fairkit._core.checks import check_choice, listing
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.labels import label_position
from fairkit._core.typing import Array, Estimator
from fairkit._meta.base import GroupEstimator
from fairkit._meta.predicting import decisions_of, split_pipeline

_Thresholded = FixedThresholdClassifier | TunedThresholdClassifierCV


class Margin:
    """Turns what a classifier's `method` gives into margins, above zero where they are adverse.

    With several decisions, the margin is the best other decision's lead over the `favorable` one.
    """

    def __init__(self, model: Estimator, favorable_label: Any) -> None:
        last, decisions = split_pipeline(model)[1], decisions_of(model)
        if len(decisions) < 2:
            has = f"the one label {listing(decisions)}" if decisions else "no labels"
            raise InputError(f"Reasons are for a decision between labels; the model has {has}.")
        own = ("favorable_decision_", "favorable_label", "pos_label")
        stated = [favorable_label, *(getattr(last, name, None) for name in own)]
        label = next((label for label in stated if label is not None), None)
        if len(decisions) == 2:
            self._position = label_position("favorable_label", label, np.asarray(decisions))
        elif label is None:
            text = (
                f"The model decides among {listing(decisions)}. Name the one that people want as "
            )
            raise InputError(text, Parameter("favorable_label"), ".")
        else:
            check_choice("favorable_label", label, decisions)
            self._position = decisions.index(label)
        self.favorable = decisions[self._position]
        self.method = "predict_proba" if _decides_by_probability(last) else "decision_function"
        if not hasattr(last, self.method):
            raise InputError(
                f"The model, a {type(last).__name__}, has neither predict_proba nor "
                "decision_function; use a classifier that gives scores."
            )
        self._threshold = _threshold(last, 0.5 if self.method == "predict_proba" else 0.0)

    def __call__(self, outputs: Array) -> Array:
        """The margins of rows with these probabilities or values of the decision function."""
        if outputs.ndim == 2 and outputs.shape[1] > 2:
            others = np.delete(outputs, self._position, axis=1)
            return others.max(axis=1) - outputs[:, self._position]
        above = (outputs[:, 1] if outputs.ndim == 2 else outputs) - self._threshold
        return -above if self._position else above


def _threshold(model: Estimator, middle: float) -> float:
    """The score for the second label above which a classifier gives that label."""
    if not isinstance(model, _Thresholded):
        return middle
    own = model.threshold if hasattr(model, "threshold") else model.best_threshold_
    if own == "auto":
        return middle
    positive = label_position("pos_label", getattr(model, "pos_label", None), model.classes_)
    return own if positive else 2 * middle - own


def _decides_by_probability(model: Estimator) -> bool:
    """Whether `predict` follows `predict_proba`. An SVC fits its probabilities afterwards."""
    model = split_pipeline(model)[1]
    if not hasattr(model, "predict_proba"):
        return False
    if isinstance(model, _Thresholded):
        return bool(model.response_method != "decision_function")
    if isinstance(model, GroupEstimator) and hasattr(
        getattr(model, "estimator_", None), "classes_"
    ):
        return _decides_by_probability(model.estimator_)
    return not isinstance(model, SVC | NuSVC)
