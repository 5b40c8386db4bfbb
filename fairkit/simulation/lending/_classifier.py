"""Calling a user's classifier with the columns and labels that it was fitted with."""

import copy
import inspect
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.labels import label_position
from fairkit._core.typing import Estimator, Features
from fairkit.simulation.lending._by_group import ByGroup, numbers_by_group
from fairkit.simulation.lending._population import COLUMNS, GROUP_COLUMN


class ClassifierAdapter:
    """Checks a firm's estimator once, then predicts with it and refits it."""

    def __init__(
        self,
        estimator: Estimator,
        threshold: ByGroup | None,
        favorable_label: Any,
        training_data: Any,
    ) -> None:
        self.estimator = estimator
        _check_fitted(estimator)
        self.columns = _find_columns(estimator)
        self.takes_array = hasattr(estimator, "n_features_in_") and not hasattr(
            estimator, "feature_names_in_"
        )
        self.labels = _find_labels(estimator, favorable_label)
        self.threshold = None
        if threshold is not None:
            self.threshold = numbers_by_group("threshold", threshold)
            if not hasattr(estimator, "predict_proba"):
                raise InputError(
                    f"threshold={show(threshold)} needs predict_proba, which "
                    f"{type(estimator).__name__} lacks; remove it, and predict decides."
                )
        self.training_rows = [] if training_data is None else [self._read(training_data)]

    def start(self, seed: int) -> Estimator:
        """A copy of the fitted model whose random decisions follow from `seed`."""
        return _seeded(copy.deepcopy(self.estimator), seed)

    def approve(self, model: Estimator, applicants: pd.DataFrame, seed: int) -> np.ndarray:
        """Decide on each row."""
        X = self._inputs(applicants)
        if self.threshold is None:
            extra = _group_argument(model, "predict", applicants)
            if _accepts(model, "predict", "random_state"):
                extra["random_state"] = seed
            return np.asarray(model.predict(X, **extra)) == self.labels[1]
        probabilities = model.predict_proba(
            X, **_group_argument(model, "predict_proba", applicants)
        )
        repays = np.asarray(probabilities)[:, list(model.classes_).index(self.labels[1])]
        return repays > self.threshold[applicants[GROUP_COLUMN].to_numpy()]

    def refit(self, loans: list[tuple[pd.DataFrame, np.ndarray]], seed: int) -> Estimator:
        """Fit a clone on the training rows and `loans`: pairs of applications and repayments."""
        tables, outcomes = zip(*self.training_rows, *loans, strict=True)
        rows, repaid = pd.concat(tables, ignore_index=True), np.concatenate(outcomes)
        if repaid.all() or not repaid.any():
            raise InputError("its loans did not include both a repayment and a default.")
        model = _seeded(clone(self.estimator), seed)
        y = self.labels[repaid.astype(np.intp)]
        model.fit(self._inputs(rows), y, **_group_argument(model, "fit", rows))
        return model

    def _inputs(self, rows: pd.DataFrame) -> Features:
        X = rows[self.columns]
        return X.to_numpy() if self.takes_array else X

    def _read(self, training_data: Any) -> tuple[pd.DataFrame, np.ndarray]:
        if not isinstance(training_data, tuple | list) or len(training_data) != 2:
            raise InputError(
                Parameter("training_data"),
                f" must be a pair (X, y); got a {type(training_data).__name__}.",
            )
        X, y = training_data[0], np.asarray(training_data[1])
        if isinstance(X, np.ndarray) and X.shape[1:] == (len(COLUMNS),):
            X = pd.DataFrame(X, columns=COLUMNS)
        needed = list(self.columns)
        if _needs_groups(self.estimator, "fit") and GROUP_COLUMN not in needed:
            needed.append(GROUP_COLUMN)
        missing = [name for name in needed if name not in getattr(X, "columns", ())]
        if missing:
            raise InputError(
                f"training_data's X lacks the columns {listing(missing)}; give a table like "
                "make_lending's."
            )
        if y.shape != (len(X),):
            raise InputError(
                f"training_data's y has shape {y.shape}; give one label for each of {len(X)} rows."
            )
        unknown = set(y.tolist()) - set(self.labels.tolist())
        if unknown:
            raise InputError(
                f"training_data's y holds {listing(unknown)}; use the estimator's labels, "
                f"{listing(self.labels)}."
            )
        return pd.DataFrame({name: np.asarray(X[name]) for name in needed}), y == self.labels[1]


def _check_fitted(estimator: Estimator) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            Parameter("estimator"),
            f" must be a fitted scikit-learn classifier; got {show(estimator)}.",
        )
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise NotFittedError(
            f"estimator, a {type(estimator).__name__}, is not fitted; fit it first, "
            "on fairkit.datasets.make_lending(return_X_y=True)."
        ) from None


def _find_columns(estimator: Estimator) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        columns = [str(name) for name in estimator.feature_names_in_]
        unknown = [name for name in columns if name not in COLUMNS]
        if unknown:
            raise InputError(
                Parameter("estimator"),
                f" was fitted on {listing(unknown)}, which applicants do not have. "
                f"Fit it on make_lending's columns ({listing(COLUMNS)}), and derive others "
                "inside a Pipeline.",
            )
        return columns
    if getattr(estimator, "n_features_in_", len(COLUMNS)) != len(COLUMNS):
        raise InputError(
            Parameter("estimator"),
            f" was fitted on {estimator.n_features_in_} unnamed columns, and applicants "
            f"have {len(COLUMNS)}; fit it on a DataFrame, so that its columns are known.",
        )
    return list(COLUMNS)


def _find_labels(estimator: Estimator, favorable: Any) -> np.ndarray:
    """The labels for default and for repayment, in that order."""
    # Some wrappers, such as fairlearn's, keep their classes only on the inner model.
    holder = estimator if hasattr(estimator, "classes_") else getattr(estimator, "estimator_", None)
    classes = np.asarray(getattr(holder, "classes_", ()))
    if classes.shape != (2,):
        raise InputError(
            Parameter("estimator"),
            f" must be a classifier with two classes; {type(estimator).__name__} has "
            f"{listing(classes) or 'none'}. Fit one on whether the loan was repaid.",
        )
    if favorable is None:
        favorable = getattr(estimator, "favorable_label", None)
    if favorable is None:
        if classes.tolist() not in ([0, 1], [-1, 1]):
            raise InputError(
                f"Which of the estimator's labels, {listing(classes)}, means repaid? "
                "Give it as favorable_label."
            )
        favorable = 1
    return classes if label_position("favorable_label", favorable, classes) else classes[::-1]


def _seeded(model: Estimator, seed: int) -> Estimator:
    """Fill every random_state that was left open."""
    open_seeds = {
        name: seed
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    if open_seeds:
        model.set_params(**open_seeds)
    return model


def _accepts(model: Estimator, method: str, parameter: str) -> bool:
    return parameter in inspect.signature(getattr(model, method)).parameters


def _needs_groups(model: Estimator, method: str) -> bool:
    has_own_columns = getattr(model, "sensitive_columns", None) is not None
    return not has_own_columns and _accepts(model, method, "sensitive_features")


def _group_argument(model: Estimator, method: str, rows: pd.DataFrame) -> dict[str, Any]:
    if _needs_groups(model, method):
        return {"sensitive_features": rows[GROUP_COLUMN].to_numpy()}
    return {}
