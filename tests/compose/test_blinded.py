import numpy as np
import pytest
from sklearn import config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from fairkit import BlindedClassifier, BlindedRegressor
from fairkit.datasets import make_clickstream
from fairkit.metrics import make_fairness_scorer

X, y = make_clickstream(300, random_state=0, return_X_y=True)
BLIND = X.drop(columns="gender")
WEIGHTS = np.random.default_rng(0).random(300)


@pytest.mark.parametrize("routing", [False, True])
def test_it_is_the_model_fitted_without_the_column(routing):
    labels = y.map({0: "buy", 1: "exit"})
    plain = make_pipeline(MinMaxScaler(), LogisticRegression())
    with config_context(enable_metadata_routing=routing):
        model = BlindedClassifier(plain, sensitive_columns="gender")
        model.fit(X, labels, sample_weight=WEIGHTS)
    plain.fit(BLIND, labels, logisticregression__sample_weight=WEIGHTS)
    for method in ("predict", "predict_proba", "decision_function"):
        answer = getattr(model, method)(X.assign(gender="other"))
        np.testing.assert_array_equal(answer, getattr(plain, method)(BLIND))


def test_the_regressor_takes_a_frozen_model_and_global_output_settings():
    plain = LinearRegression().fit(BLIND, y)
    with config_context(transform_output="polars"):
        model = BlindedRegressor(FrozenEstimator(plain), sensitive_columns="gender").fit(X, -y)
        np.testing.assert_array_equal(model.predict(X), plain.predict(BLIND))


def test_methods_exist_only_where_the_model_has_them():
    assert not hasattr(BlindedClassifier(RidgeClassifier()), "predict_proba")
    assert not hasattr(BlindedClassifier(DecisionTreeClassifier()), "decision_function")


def test_scorers_still_see_the_group():
    model = BlindedClassifier(DecisionTreeClassifier(random_state=0), sensitive_columns="gender")
    scorer = make_fairness_scorer(sensitive_columns="gender")
    search = GridSearchCV(model, {"estimator__max_depth": [1, 9]}, scoring=scorer, cv=2).fit(X, y)
    assert search.cv_results_["mean_test_score"].min() < 0
    assert "gender" not in search.best_estimator_.estimator_.feature_names_in_


def test_groups_beside_x_are_refused_with_the_reason():
    with pytest.raises(ValueError, match="already blind"):
        BlindedClassifier(LogisticRegression()).fit(BLIND, y, sensitive_features=X["gender"])
    with pytest.raises(ValueError, match="give only one"):
        BlindedClassifier(LogisticRegression(), sensitive_columns="gender").fit(
            X, y, sensitive_features=X["gender"]
        )
