"""Ready-made models for a table with text columns and blanks.

Saved models hold `LabelledClassifier`, so it must stay importable from here.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairkit._core.checks import check_choice
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.fitting import fit_clone
from fairkit._meta.input_schema import common_labels


class LabelledClassifier(ClassifierMixin, BaseEstimator):
    """Gives a model that wants 0 and 1, as XGBoost does, any labels."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def fit(self, X: Features, y: ArrayLike, sample_weight: ArrayLike = None) -> Self:
        """Fit a clone on the labels' positions."""
        self.classes_, positions = np.unique(np.asarray(y), return_inverse=True)
        self.estimator_ = fit_clone(self.estimator, X, positions, sample_weight)
        return self

    def predict_proba(self, X: Features) -> Array:
        """The probability of each label."""
        return self.estimator_.predict_proba(X)

    def predict(self, X: Features) -> Array:
        """The likelier label."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def table_model(
    name: str, table: pd.DataFrame, features: Sequence[str], *, n_labels: int | None
) -> Pipeline:
    """A Pipeline that encodes `features` of a table like this one, and ignores other columns.

    Without `n_labels` it is a regressor.
    """
    check_choice("model", name, ("xgboost", "lasso", "mlp"))
    learner = _regressor(name) if n_labels is None else _classifier(name, n_labels)
    return Pipeline(
        [("encode", encoder(table, features, scale=name != "xgboost")), ("model", learner)]
    )


def encoder(table: pd.DataFrame, features: Sequence[str], *, scale: bool) -> ColumnTransformer:
    """One-hot text; numbers as they are, or filled in and scaled."""
    numbers = [name for name in features if pd.api.types.is_numeric_dtype(table[name])]
    categories = {name: common_labels(table[name]) for name in features if name not in numbers}
    text = [name for name, values in categories.items() if values]
    # Listing the categories is several times faster than letting each fit count them.
    one_hot = OneHotEncoder(
        categories=[categories[name] for name in text],
        handle_unknown="ignore",
        sparse_output=False,
        dtype=np.float32,
    )
    fill = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    prepare = make_pipeline(fill, StandardScaler()) if scale else "passthrough"
    return ColumnTransformer([("numbers", prepare, numbers), ("text", one_hot, text)])


def _classifier(name: str, n_labels: int) -> Any:
    if name == "lasso":
        model = LogisticRegression(l1_ratio=1, tol=1e-3, max_iter=1000)
        if n_labels > 2:
            return model.set_params(solver="saga")
        # scikit-learn 1.10 renamed C to alpha, and deprecated liblinear for a solver of its own.
        return model.set_params(solver="newton-cd-gram" if hasattr(model, "alpha") else "liblinear")
    if name == "mlp":
        return LabelledClassifier(MLPClassifier(**_NETWORK))
    from xgboost import XGBClassifier

    return LabelledClassifier(XGBClassifier(**_BOOSTING))


def _regressor(name: str) -> Any:
    if name == "lasso":
        return LassoCV(alphas=20, cv=3, tol=1e-3, max_iter=5000)
    if name == "mlp":
        return TransformedTargetRegressor(MLPRegressor(**_NETWORK), transformer=StandardScaler())
    from xgboost import XGBRegressor

    return XGBRegressor(**_BOOSTING)


# Shallower and slower than XGBoost's defaults, which overfit tables of a few thousand rows.
# One thread, since splits already run in parallel.
_BOOSTING: dict[str, Any] = {"n_estimators": 100, "max_depth": 4, "learning_rate": 0.1, "n_jobs": 1}
_NETWORK: dict[str, Any] = {
    "hidden_layer_sizes": (64, 32),
    "learning_rate_init": 0.003,
    "early_stopping": True,
    "max_iter": 500,
}
