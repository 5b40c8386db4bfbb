"""A model of each row's group, for rules that will not be told it."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone
from sklearn.multiclass import OneVsRestClassifier

from fairkit._core.checks import listing, show
from fairkit._core.columns import n_rows
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.fitting import fit_clone, is_frozen


class GroupModel(BaseEstimator):
    """Learns groups from their positions in `names`, even if its training rows lack some."""

    def __init__(self, estimator: Any, names: list[Any]) -> None:
        self.estimator = estimator
        self.names = names

    def __sklearn_clone__(self) -> "GroupModel":
        # `fit` clones the learner, which for XGBoost is too slow to do twice.
        return GroupModel(self.estimator, self.names)

    def fit(self, X: Any, codes: np.ndarray, sample_weight: Any = None) -> Self:
        """Fit `estimator_`, whose classes are the groups at `columns_`."""
        if is_frozen(self.estimator):
            self.estimator_, own = self.estimator, np.asarray(self.estimator.classes_).tolist()
            if set(own) != set(self.names):
                raise ValueError(
                    f"The frozen group_estimator's classes_ are {listing(own)} but the groups are "
                    f"{listing(self.names)}. Train it on the groups as they are written in X."
                )
            self.columns_ = np.array([self.names.index(name) for name in own])
            return self
        self.columns_, labels = np.unique(codes, return_inverse=True)
        try:
            self.estimator_ = self._learn(X, labels, sample_weight)
        except ValueError as error:
            raise InputError(
                f"{show(self.estimator)} could not learn the {len(self.columns_)} group(s) of its "
                f"training rows: {error} Pass a classifier that can as ",
                Parameter("group_estimator"),
                ".",
            ) from error
        return self

    def _learn(self, X: Any, labels: np.ndarray, sample_weight: Any) -> Any:
        try:
            return fit_clone(self.estimator, X, labels, sample_weight)
        except ValueError:  # some learners take only two labels; calibration minds the weights
            if len(self.columns_) <= 2:
                raise
            return OneVsRestClassifier(self.estimator).fit(X, labels)


def group_scores(model: GroupModel, X: Any) -> np.ndarray:
    """Each row's probability of each group, by the model's own account."""
    scores = np.zeros((n_rows(X), len(model.names)))
    if hasattr(model.estimator_, "predict_proba"):
        scores[:, model.columns_] = model.estimator_.predict_proba(X)
    else:
        margins = np.asarray(model.estimator_.decision_function(X), dtype=float)
        margins = np.column_stack([0 * margins, margins]) if margins.ndim == 1 else margins
        scores[:, model.columns_] = softmax(margins, axis=1)
    if not np.isfinite(scores).all():
        raise ValueError("The model of the groups gave NaN scores; check it and its input.")
    return scores


def like(estimator: Any) -> Any:
    """An unfitted copy of the outcome's learner, without the settings that name its labels."""
    learner = clone(estimator.estimator if is_frozen(estimator) else estimator)
    for name, value in learner.get_params().items():
        if name.endswith(("class_weight", "scale_pos_weight", "monotonic_cst", "_constraints")):
            learner.set_params(**{name: None} if value is not None else {})
    return learner
