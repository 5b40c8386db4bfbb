import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from fairkit import (
    BarycenterRegressor,
    DemographicParityRegressor,
    GroupFreeClassifier,
    GroupThresholdClassifier,
    InputError,
    RejectOptionClassifier,
)
from fairkit.metrics import demographic_parity_difference


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    g = rng.integers(2, size=n)
    X = pd.DataFrame({"a": rng.normal(size=n) + 0.8 * g, "g": g})
    return X, X["a"] + rng.normal(size=n) > 0.5


LEARNERS = {
    "stump": DecisionTreeClassifier(max_depth=1),
    "small tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "forest": RandomForestClassifier(10, random_state=0),
    "neighbours": KNeighborsClassifier(3),
}


def gap_on(model, X):
    predicted = model.predict(X)
    return demographic_parity_difference(predicted, predicted, sensitive_features=X["g"])


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("rule", [GroupThresholdClassifier, RejectOptionClassifier])
@pytest.mark.parametrize("learner", LEARNERS)
def test_new_rows_have_the_gap_that_the_folds_had(learner, rule):
    new = table(30_000, 99)[0]
    for seed in range(2):
        model = rule(LEARNERS[learner], sensitive_columns="g", random_state=0)
        model.fit(*table(8000, seed))
        error = 1 / np.sqrt(model.favorable_decisions_["rows"].sum())  # of the gap, at most
        assert gap_on(model, new) == pytest.approx(model.gap_, abs=3.5 * error)
        undrawn = new[np.isnan(model.draws(new))]
        by_hand = model.estimator_.predict_proba(undrawn)[:, 1] > model.thresholds_[undrawn["g"]]
        np.testing.assert_array_equal(model.predict(undrawn), by_hand)
    assert (model.predict(new[::-7]) == model.predict(new)[::-7]).all()


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("learner", [LogisticRegression(), LEARNERS["small tree"]])
def test_rows_with_many_twins_choose_the_rule_with_the_answer_that_they_get(learner):
    for seed in range(5):
        X, y = table(4000, seed)
        X["a"] = X["a"].round().clip(-1, 2)
        model = GroupThresholdClassifier(learner, sensitive_columns="g", tolerance=0.1).fit(X, y)
        assert gap_on(model, X) == pytest.approx(model.gap_)


@pytest.mark.parametrize("rule", [GroupThresholdClassifier, RejectOptionClassifier])
def test_a_stable_model_predicts_with_its_single_refit(rule):
    for seed in range(10):
        X, y = table(4000, seed)
        model = rule(LogisticRegression(), sensitive_columns="g").fit(X, y)
        scores = pd.Series(LogisticRegression().fit(X, y).predict_proba(X)[:, 1])
        assert (scores - model.decision_function(X)).groupby(X["g"]).std().max() < 1e-12


def test_a_row_that_is_tested_again_counts_once():
    X, y = table(400)
    once, repeated = (
        GroupThresholdClassifier(
            LogisticRegression(), sensitive_columns="g", tolerance=0.05, cv=cv
        ).fit(X, y)
        for cv in (KFold(shuffle=True, random_state=0), RepeatedKFold(random_state=0))
    )
    assert repeated.favorable_decisions_["rows"].sum() == 400
    assert repeated.gap_interval_ == once.gap_interval_


def test_prefit_points_to_a_frozen_model():
    model = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", cv="prefit")
    with pytest.raises(ValueError, match="FrozenEstimator"):
        model.fit(*table(100))


def applicants(n, seed=0):
    rng = np.random.default_rng(seed)
    X, y = table(n, seed)
    return X.assign(bill=rng.lognormal(9, 1, n).round(), id=rng.permutation(n)), y


def without_id(learner):
    columns = make_column_transformer(("drop", ["id"]), remainder="passthrough")
    return make_pipeline(columns, learner)


BOOSTER, TREE = XGBClassifier(n_estimators=30), LEARNERS["small tree"]
WRAPPERS = {
    "thresholds": (GroupThresholdClassifier, BOOSTER, {}),
    "forest": (GroupThresholdClassifier, LEARNERS["forest"], {}),
    "split ties": (GroupThresholdClassifier, TREE, {"randomize": True}),
    "mixture": (GroupThresholdClassifier, BOOSTER, {"constraint": "equalized_odds"}),
    "band": (RejectOptionClassifier, BOOSTER, {}),
    "group-free": (GroupFreeClassifier, BOOSTER, {}),
    "group-free tree": (GroupFreeClassifier, TREE, {}),
    "barycenter": (BarycenterRegressor, XGBRegressor(n_estimators=30), {}),
    "reduction": (DemographicParityRegressor, LinearRegression(), {}),
}


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("name", WRAPPERS)
def test_only_what_the_model_sees_changes_an_answer(name):
    (X, y), (new, _), (wrapper, learner, settings) = (
        applicants(3000),
        applicants(4000, 1),
        WRAPPERS[name],
    )
    model = wrapper(without_id(learner), sensitive_columns="g", **settings).fit(X, y * 1)
    answers = model.predict(new)
    for same in (
        new.assign(id=new["id"] + 7),
        new.drop(columns="id"),
        new.iloc[:, ::-1].assign(more=1),
    ):
        np.testing.assert_array_equal(model.predict(same), answers)
    assert (
        np.mean(np.abs(model.predict(new.assign(bill=new["bill"] + 0.01)) - answers) > 1e-4) < 0.002
    )
    with pytest.raises(InputError) as refusal:
        model.predict(new.drop(columns="bill"))
    assert refusal.value.columns == ["bill"]


def test_columns_of_any_frame_are_matched_by_name():
    X, y = applicants(3000)
    model = GroupThresholdClassifier(without_id(BOOSTER), sensitive_columns=1)
    answers = model.fit(pl.from_pandas(X), y).predict(pl.from_pandas(X))
    np.testing.assert_array_equal(model.predict(pl.from_pandas(X[["bill", "a", "g"]])), answers)


def test_a_time_series_is_decided_by_the_model_of_all_rows():
    X, y = applicants(4000)
    model = GroupThresholdClassifier(BOOSTER, sensitive_columns="g", cv=TimeSeriesSplit(5)).fit(
        X, y
    )
    scores = XGBClassifier(n_estimators=30).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_array_equal(model.predict(X), scores > model.thresholds_[X["g"]])


@pytest.mark.filterwarnings("ignore:Closing the gap without the group is expensive")
def test_offsets_reproduce_a_group_free_rule():
    X, y = applicants(4000)
    X["proxy"] = X["g"] + np.random.default_rng(1).normal(size=len(X))
    model = GroupFreeClassifier(BOOSTER, sensitive_columns="g", fn_cost=3, pos_label=False).fit(
        X, y * 1
    )
    costs = np.array([[0, 1], [3, 0]])[:, None, :]  # decisions by labels, for any group
    expected = np.einsum("ngy,dgy->nd", model.joint_proba(X), costs + model.offsets_)
    np.testing.assert_array_equal(model.decisions_[expected.argmin(axis=1)], model.predict(X))


def test_thresholds_in_money_reproduce_the_decisions():
    X, y = table(8000)
    X["amount"] = np.random.default_rng(1).lognormal(size=len(X))
    model = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", fp_cost="amount")
    model.fit(X, y)
    assert model.rank_by_ == "expected_cost" and model.drawn_share_ == 0
    by_hand = model.score_samples(X) > model.thresholds_[X["g"]].to_numpy()
    np.testing.assert_array_equal(model.predict(X), by_hand)
