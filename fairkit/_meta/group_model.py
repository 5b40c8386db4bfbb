"""A model of each row's group, for rules that will not be told it."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline

from fairkit._core.checks import listing, show
from fairkit._core.columns import take_rows
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, two_or_all
from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.fitting import clone_model, fit_clone, is_frozen
from fairkit._meta.predicting import unwrap
from fairkit._meta.scores import FittedModel, ScoreReader

# A smaller group teaches a model nothing, and would disturb what it learns of the others.
_FEWEST_ROWS = 25
# Settings that speak of the outcome's labels, or of validation rows that are labelled with them.
_ABOUT_THE_OUTCOME = {
    *("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance"),
    *("objective", "loss_function", "eval_metric", "metric", "base_score"),
    *("num_class", "classes_count", "class_names"),
    *("monotonic_cst", "monotone_constraints", "interaction_constraints"),
    *("early_stopping_rounds", "early_stopping_round", "use_best_model", "callbacks"),
}
# The keywords of `fit` that describe the columns.
_ABOUT_THE_COLUMNS = ("text_features", "categorical_feature", "verbose")


def group_trainer(
    learner: Estimator | None,
    mask: FeatureMask,
    X: Features,
    groups: Groups,
    weights: Array | None,
    fit_parameters: dict[str, Any],
) -> Callable[[Array | None, Estimator], FittedModel]:
    """Fits a model of the groups on some rows, or on all; by default one like the outcome's."""
    if is_frozen(learner):
        _check_frozen(learner, groups.names)
        return lambda *_: FittedModel(learner, ScoreReader(mask, classes=groups.names))
    is_learnt = groups.sizes() >= _FEWEST_ROWS
    is_usable = two_or_all(is_learnt)[groups.codes]
    keywords = {
        name: value
        for name, value in fit_parameters.items()
        if learner is None and name.endswith(_ABOUT_THE_COLUMNS)
    }
    features = mask.features(X)

    def train(rows: Array | None, outcome_model: Estimator) -> FittedModel:
        rows = np.flatnonzero(is_usable) if rows is None else rows[is_usable[rows]]
        present, labels = np.unique(groups.codes[rows], return_inverse=True)
        untrained = like(outcome_model) if learner is None else learner
        model = _learn(
            untrained, take_rows(features, rows), labels, take_rows(weights, rows), keywords
        )
        classes: list[Any] = [None] * len(groups)
        for label, group in enumerate(present):
            classes[group] = label
        return FittedModel(model, ScoreReader(mask, classes=classes))

    return train


def like(model: Estimator) -> Estimator:
    """An untrained learner like a fitted one, without what it was told about its own labels."""
    model = unwrap(model)
    if isinstance(model, CalibratedClassifierCV):  # the rule calibrates in any case
        return like(model.calibrated_classifiers_[0].estimator)
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return like(model.estimator_)
    if isinstance(model, Pipeline):
        learner, (name, last) = copy(model), model.steps[-1]
        learner.steps = [*model.steps[:-1], (name, like(last))]
        return learner
    learner = clone_model(model)
    for name, value in learner.get_params().items():
        *path, setting = name.split("__")
        owner = learner.get_params()["__".join(path)] if path else learner
        # In scikit-learn, `metric` is a distance.
        is_distance = setting == "metric" and not hasattr(owner, "objective")
        if is_frozen(value) and hasattr(value, "predict"):
            learner.set_params(**{name: like(value)})
        elif setting in _ABOUT_THE_OUTCOME and value is not None and not is_distance:
            declared = inspect.signature(type(owner)).parameters.get(setting)
            owner.set_params(**{setting: None if declared is None else declared.default})
    if hasattr(model, "get_cat_feature_indices"):  # which CatBoost may have been told in `fit`
        learner.set_params(cat_features=model.get_cat_feature_indices())
    if (rounds := _rounds_kept(model)) is not None:
        name = "iterations" if "iterations" in learner.get_params() else "n_estimators"
        learner.set_params(**{name: rounds})
    return learner


def _rounds_kept(model: Estimator) -> int | None:
    """Where a booster stopped early, in the words of XGBoost, and of LightGBM and CatBoost."""
    if (best := getattr(model, "best_iteration", None)) is not None:
        return best + 1
    return getattr(model, "best_iteration_", None) or None


def _learn(
    learner: Estimator, X: Features, labels: Array, weights: Array | None, keywords: dict[str, Any]
) -> Estimator:
    try:
        try:
            return fit_clone(learner, X, labels, weights, **keywords)
        except ValueError:  # some learners take only two labels; calibration minds the weights
            if labels.max() < 2:
                raise
            return OneVsRestClassifier(learner).fit(X, labels)
    except ValueError as error:
        raise InputError(
            f"{show(learner)} could not learn the {labels.max() + 1} group(s) of its training "
            f"rows: {error} Pass a classifier that can as ",
            Parameter("group_estimator"),
            ".",
        ) from error


def _check_frozen(model: Estimator, names: list[Any]) -> None:
    known = np.asarray(model.classes_).tolist()
    if set(known) != set(names):
        raise ValueError(
            f"The frozen group_estimator's classes_ are {listing(known)} but the groups are "
            f"{listing(names)}. Train it on the groups as they are written in X."
        )
