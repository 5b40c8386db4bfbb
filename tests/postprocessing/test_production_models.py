import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier, XGBRegressor

from fairkit import (
    BarycenterRegressor,
    BlindedClassifier,
    GroupFreeClassifier,
    GroupThresholdClassifier,
    ReweighingClassifier,
)

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")


def table(n, seed=0, n_groups=2):
    rng = np.random.default_rng(seed)
    g = rng.integers(n_groups, size=n)
    X = pd.DataFrame(
        {"g": g, "a": rng.normal(size=n) + 0.5 * g, "the proxy": rng.normal(size=n) + g}
    )
    X["job"] = pd.Categorical.from_codes(rng.integers(3, size=n), ["x", "y", "z"])
    return X, (X["a"] + (X["job"] == "y") + rng.normal(size=n) > 1) * 1


def booster(**settings):
    return XGBClassifier(
        **{"enable_categorical": True, "n_estimators": 15, "max_depth": 3} | settings
    )


@pytest.mark.parametrize(
    ("wrapper", "settings"),
    [
        (GroupThresholdClassifier, {"drop_sensitive": True, "cv": 2}),
        (GroupFreeClassifier, {"cv": 2}),
        (ReweighingClassifier, {"drop_sensitive": True}),
        (BlindedClassifier, {}),
        (BarycenterRegressor, {"drop_sensitive": True, "cv": 2}),
    ],
)
def test_early_stopping_sees_the_columns_that_training_sees(wrapper, settings):
    stopping = {"n_estimators": 5000, "early_stopping_rounds": 3, "enable_categorical": True}
    learner = booster(objective="binary:logistic", eval_metric="auc", **stopping)
    if wrapper is BarycenterRegressor:
        learner = XGBRegressor(**stopping)
    model = wrapper(learner, sensitive_columns="g", **settings)
    model.fit(*table(2000, n_groups=3), eval_set=[table(500, 1, 3)], verbose=False)
    assert model.estimator_.best_iteration < 100 and model.hidden_columns_ == ["g"]
    if wrapper is GroupFreeClassifier:
        assert model.group_estimator_.get_booster().num_boosted_rounds() < 100


def test_validation_rows_by_another_name():
    (X, y), (X_val, y_val) = table(2000), table(500, 1)
    learner = HistGradientBoostingClassifier(early_stopping=True, max_iter=10)
    model = GroupFreeClassifier(learner, sensitive_columns="g", cv=2)
    assert model.fit(X, y, X_val=X_val, y_val=y_val).constraint_met_


def calibrated(X, y):
    trained = FrozenEstimator(booster().fit(X[:1000], y[:1000]))
    return CalibratedClassifierCV(trained).fit(X[1000:], y[1000:])


TRAINED = {
    "calibrated": calibrated,
    "stopped early": lambda X, y: booster(early_stopping_rounds=3).fit(
        X[:1500], y[:1500], eval_set=[(X[1500:], y[1500:])], verbose=False
    ),
    "searched": lambda X, y: GridSearchCV(booster(), {"max_depth": [3]}, cv=2).fit(X, y),
    "in another order": lambda X, y: booster().fit(X.iloc[:, ::-1], y),
}


@pytest.mark.parametrize("kind", TRAINED)
def test_the_group_model_learns_whatever_the_frozen_model_is(kind):
    (X, y), (new, labels) = table(2000), table(3000, 1)
    frozen = FrozenEstimator(TRAINED[kind](X.drop(columns="g"), y))
    model = GroupFreeClassifier(frozen, sensitive_columns="g", cv=2).fit(new, labels)
    assert roc_auc_score(X["g"], model.joint_proba(X)[:, 1].sum(axis=1)) > 0.72
    assert model.constraint_met_ and np.mean(model.predict(X) != y) < 0.27
