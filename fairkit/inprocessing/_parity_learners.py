"""Fitting one regressor to many targets on the same rows, with the shared work done once."""

from copy import copy
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, get_tags

from fairkit._core.columns import take_rows
from fairkit._core.targets import predict_numbers
from fairkit._core.typing import Estimator, Features
from fairkit._meta.fitting import fit_clone

# A model overfits if its error on its training rows is below this share of that on unseen ones.
_OVERFIT = 0.85
_N_FOLDS, _FEWEST_TO_CHECK = 4, 40
# The folds of a smaller table may be too small for the model.
_AMPLE_ROWS = 200


class Learner:
    """Any regressor, refitted for each target. `plain` is the one fitted to y itself."""

    def __init__(
        self, plain: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self.plain, self._X, self._y, self._weights = plain, X, y, weights
        last = plain[-1] if isinstance(plain, Pipeline) else plain
        may_take_log = isinstance(last, TransformedTargetRegressor) and last.func is not None
        self._needs_floor = may_take_log and y.min() >= 0

    def fit(self, target: np.ndarray) -> Any:
        """A model of `target`."""
        # Models of counts or of log prices refuse targets below those that they were meant for.
        # Few say so in their tags, and a floor would cost the others accuracy.
        if not self._needs_floor:
            try:
                return fit_clone(self.plain, self._X, target, self._weights)
            except ValueError:
                if target.min() >= self._y.min():
                    raise
                self._needs_floor = True
        return fit_clone(self.plain, self._X, np.maximum(target, self._y.min()), self._weights)

    def constant(self) -> Any:
        """A model that predicts the mean of y, which is perfectly fair."""
        return DummyRegressor().fit(np.empty((len(self._y), 0)), self._y, self._weights)

    def predict(self, model: Estimator) -> np.ndarray:
        """A model's predictions for the training rows."""
        return predict_numbers(model, self._X)

    def finish(self, model: Estimator) -> Any:
        """The model in a form that takes the user's X."""
        return model


class LeastSquares(Learner):
    """Least squares on a design that is factored once: a fit is two matrix-vector products."""

    def __init__(
        self, plain: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
    ) -> None:
        super().__init__(plain, check_array(X, dtype=np.float64), y, weights)
        self._root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        self._center = self._mean(self._X)
        design = np.subtract(self._X, self._center, order="F")
        design *= self._root[:, None]
        left, singular, right = linalg.svd(
            design, full_matrices=False, overwrite_a=True, check_finite=False
        )
        # The plain fit has already decided which directions are too weak to use.
        rank = min(plain.rank_, np.count_nonzero(singular))
        self._basis, self._to_coef = left[:, :rank], right[:rank].T / singular[:rank]

    def fit(self, target: np.ndarray) -> Any:
        """A model of `target`."""
        mean = self._mean(target)
        coef = self._to_coef @ (((target - mean) * self._root) @ self._basis)
        return self._model(coef, mean - self._center @ coef)

    def constant(self) -> Any:
        """A model that predicts the mean of y, which is perfectly fair."""
        return self._model(np.zeros(self._X.shape[1]), np.average(self._y, weights=self._weights))

    def predict(self, model: Estimator) -> np.ndarray:
        """A model's predictions for the training rows."""
        return self._X @ model.coef_ + model.intercept_

    def _mean(self, values: np.ndarray) -> np.ndarray:
        shares = self._root**2
        return shares @ values / shares.sum() * self.plain.fit_intercept

    def _model(self, coef: np.ndarray, intercept: Any) -> Any:
        model = copy(self.plain)
        model.coef_, model.intercept_ = coef, float(intercept)
        return model


class LastStep(Learner):
    """A Pipeline whose earlier steps never look at y, so that only the last needs refitting."""

    def __init__(
        self, plain: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self._earlier = plain.steps[:-1]
        self._name, last = plain.steps[-1]
        self._inner = make_learner(last, plain[:-1].transform(X), y, weights)
        self.plain = self._inner.plain

    def fit(self, target: np.ndarray) -> Any:
        """A last step fitted to `target`."""
        return self._inner.fit(target)

    def constant(self) -> Any:
        """A last step that predicts the mean of y."""
        return self._inner.constant()

    def predict(self, model: Estimator) -> np.ndarray:
        """A last step's predictions for the training rows."""
        return self._inner.predict(model)

    def finish(self, model: Estimator) -> Any:
        """The whole Pipeline. All models share its fitted earlier steps."""
        return Pipeline([*self._earlier, (self._name, self._inner.finish(model))])


class CrossFitted(Learner):
    """For a model that overfits: each row's prediction comes from a fit that has not seen it.

    A model is a pair: those predictions, and the target, which is fitted whole only if it is used.
    """

    def __init__(
        self, whole: Learner, X: Features, y: np.ndarray, weights: np.ndarray | None
    ) -> None:
        self._whole, self._X, self._y, self._weights = whole, X, y, weights
        folds = np.random.default_rng(0).permutation(len(y)) % _N_FOLDS
        self._folds = [
            (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(_N_FOLDS)
        ]
        self._learners = [
            Learner(whole.plain, take_rows(X, train), y[train], take_rows(weights, train))
            for train, _ in self._folds
        ]
        self.plain = self.fit(y)

    def fit(self, target: np.ndarray) -> Any:
        """The predictions of `target` for unseen rows, and `target`."""
        values = np.empty(len(target))
        for learner, (train, test) in zip(self._learners, self._folds, strict=True):
            values[test] = predict_numbers(learner.fit(target[train]), take_rows(self._X, test))
        return values, target

    def constant(self) -> Any:
        """The mean of y for each row, and no target."""
        return self._whole.predict(self._whole.constant()), None

    def predict(self, model: Estimator) -> np.ndarray:
        """The predictions for the training rows, each from a fit without it."""
        return model[0]

    def finish(self, model: Estimator) -> Any:
        """The model fitted on all rows."""
        if model is self.plain:
            return self._whole.plain
        return self._whole.constant() if model[1] is None else self._whole.fit(model[1])


def make_learner(
    plain: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
) -> Learner:
    """The fastest way to refit the fitted model `plain` that tells what it does on new rows."""
    if type(plain) is Pipeline and len(plain) > 1 and not _looks_at_target(plain[:-1]):
        return LastStep(plain, X, y, weights)
    if type(plain) is LinearRegression and not plain.positive and not sparse.issparse(X):
        return LeastSquares(plain, X, y, weights)
    whole = Learner(plain, X, y, weights)
    if len(y) < _FEWEST_TO_CHECK:
        return whole
    try:
        crossed = CrossFitted(whole, X, y, weights)
    except ValueError:
        if len(y) >= _AMPLE_ROWS:
            raise
        return whole
    seen, unseen = (
        np.average((each.predict(each.plain) - y) ** 2, weights=weights)
        for each in (whole, crossed)
    )
    return crossed if seen < _OVERFIT * unseen - 1e-9 * y.var() else whole


def average_linear_model(
    models: list[Any], weights: np.ndarray, X: Features, predicted: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The coefficients and intercept of the models' average, or None if it is not linear in X."""
    fitted = [model for model in models if not isinstance(model, DummyRegressor)]
    if not all(hasattr(model, "coef_") and hasattr(model, "intercept_") for model in fitted):
        return None
    try:
        X = check_array(X, accept_sparse=True, dtype=np.float64)
    except (TypeError, ValueError):  # text or NaN, which the model encodes in its own way
        return None
    coef, intercept = np.zeros(X.shape[1]), 0.0
    for model, weight in zip(models, weights, strict=True):
        if isinstance(model, DummyRegressor):
            intercept += weight * model.constant_.item()
        elif np.size(model.coef_) == len(coef):
            coef += weight * np.ravel(model.coef_)
            intercept += weight * np.asarray(model.intercept_).item()
    # A generalised linear model has coefficients too, but behind a link function.
    is_linear = np.allclose(X @ coef + intercept, predicted, rtol=1e-5, atol=1e-4 * predicted.std())
    return (coef, float(intercept)) if is_linear else None


def _looks_at_target(steps: Pipeline) -> bool:
    """Whether a step may use y. Only scikit-learn's own steps are trusted to say so."""
    parts = [part for part in steps.get_params().values() if hasattr(part, "fit")]
    return any(
        not isinstance(part, BaseEstimator)
        or not type(part).__module__.startswith("sklearn.")
        or get_tags(part).target_tags.required
        for part in parts
    )
