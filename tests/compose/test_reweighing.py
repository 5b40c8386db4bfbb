import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from fairkit import FairnessWarning, ReweighingClassifier
from fairkit.datasets import make_clickstream, to_aif360
from fairkit.metrics import make_fairness_scorer

X, y = make_clickstream(400, random_state=0, return_X_y=True)
WEIGHTS = np.random.default_rng(0).random(400)


class KeepsWeights(DummyClassifier):
    def fit(self, X, y, sample_weight=None):
        self.weights_ = sample_weight
        return super().fit(X, y)


def weights_used(X, sensitive_columns, weights):
    model = ReweighingClassifier(KeepsWeights(), sensitive_columns=sensitive_columns)
    return model.fit(X, y, sample_weight=weights).estimator_.weights_


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_weights_equal_aif360s(weights):
    algorithms = pytest.importorskip("aif360.algorithms.preprocessing")
    dataset = to_aif360(X, y, sensitive_columns="gender", sample_weight=weights)
    theirs = algorithms.Reweighing([{"gender": 0}], [{"gender": 1}]).fit_transform(dataset)
    np.testing.assert_allclose(weights_used(X, "gender", weights), theirs.instance_weights)


def test_all_intersections_get_the_overall_base_rate():
    banded = X.assign(band=pd.qcut(X["age"], 3, labels=False))
    weights = pd.Series(weights_used(banded, ["gender", "band"], WEIGHTS))
    groups = [banded["gender"], banded["band"]]
    rates = (weights * y).groupby(groups).sum() / weights.groupby(groups).sum()
    np.testing.assert_allclose(rates, np.average(y, weights=WEIGHTS))


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_last_step_of_a_pipeline(routing):
    encode = make_column_transformer((OneHotEncoder(), ["gender"]), remainder=MinMaxScaler())
    pipeline = make_pipeline(encode, LogisticRegression())
    with config_context(enable_metadata_routing=routing):
        model = ReweighingClassifier(pipeline, sensitive_columns="gender").fit(X, y)
    pipeline.fit(X, y, logisticregression__sample_weight=weights_used(X, "gender", None))
    np.testing.assert_allclose(model.predict_proba(X), pipeline.predict_proba(X))


def test_groups_beside_x_give_the_same_model():
    features, groups = X[["pages", "age"]], X["gender"]
    beside = ReweighingClassifier(LogisticRegression())
    inside = ReweighingClassifier(
        LogisticRegression(), sensitive_columns="gender", drop_sensitive=True
    )
    table = features.assign(gender=groups)
    with config_context(enable_metadata_routing=True):
        params = {"sensitive_features": groups}
        routed = cross_validate(beside, features, y, scoring=make_fairness_scorer(), params=params)
    scorer = make_fairness_scorer(sensitive_columns="gender")
    plain = cross_validate(inside, table, y, scoring=scorer)
    np.testing.assert_array_equal(routed["test_score"], plain["test_score"])
    np.testing.assert_array_equal(
        beside.fit(features, y, **params).predict(features, **params),
        inside.fit(table, y).predict(table),
    )


def test_a_group_with_one_label_is_named():
    with pytest.warns(FairnessWarning, match="Group 'male' has only one of the labels"):
        ReweighingClassifier(KeepsWeights(), sensitive_columns="gender").fit(
            X, y.mask(X["gender"] == "male", 1)
        )


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier.fit takes no sample_weight"),
        (FrozenEstimator(DummyClassifier().fit(X, y)), "must not be frozen"),
    ],
)
def test_a_model_that_cannot_take_weights_is_refused(estimator, message):
    with pytest.raises(ValueError, match=message):
        ReweighingClassifier(estimator, sensitive_columns="gender").fit(X, y)
