"""The rule classifiers and the scorers among scikit-learn's own tools."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import fairkit
from fairkit import GroupThresholdClassifier, RejectOptionClassifier
from fairkit._core.parallel import run_jobs
from fairkit.metrics import (
    demographic_parity_difference,
    financial_cost,
    make_cost_scorer,
    make_fairness_scorer,
)
from fairkit.model_selection import cheapest_within

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

RNG = np.random.default_rng(0)
G = RNG.integers(2, size=600)
X = pd.DataFrame({"a": RNG.normal(size=600) + G, "b": RNG.normal(size=600), "g": G})
Y = (X["a"] + X["b"] + RNG.normal(size=600) > 0.5).to_numpy().astype(int)
W = RNG.uniform(0.5, 2, 600)
COSTS = {"fp_cost": {0: 1, 1: 2}, "fn_cost": 3}


@pytest.fixture(params=[RejectOptionClassifier, GroupThresholdClassifier])
def rule(request):
    return lambda model=None, **settings: request.param(
        model or LogisticRegression(), **{"cv": 2, "random_state": 0, **COSTS, **settings}
    )


def scorers(columns):
    return {
        "cost": make_cost_scorer(sensitive_columns=columns, **COSTS),
        "fairness": make_fairness_scorer(sensitive_columns=columns),
    }


def by_hand(model, weights=None):
    """Each fold's cost and gap, without any of scikit-learn's plumbing."""
    rows = []
    for train, test in KFold(2).split(X):
        w_train, w_test = (None if weights is None else weights[part] for part in (train, test))
        fitted = clone(model).fit(X.iloc[train], Y[train], sample_weight=w_train)
        given = {"sensitive_features": G[test], "sample_weight": w_test}
        predicted = fitted.predict(X.iloc[test])
        cost = financial_cost(Y[test], predicted, **COSTS, **given)
        rows.append([-cost, -demographic_parity_difference(Y[test], predicted, **given)])
    return np.array(rows)


@pytest.mark.parametrize("routing", [False, True])
def test_a_parallel_search_with_weights(rule, routing):
    model = rule(sensitive_columns="g")
    search = GridSearchCV(
        model,
        {"tolerance": [0.02, 0.5]},
        scoring=scorers("g"),
        refit=cheapest_within(0.15),
        cv=KFold(2),
        n_jobs=2,
    )
    with config_context(enable_metadata_routing=routing):
        results = search.fit(X, Y, sample_weight=W).cv_results_
    found = [results["mean_test_cost"][0], results["mean_test_fairness"][0]]
    assert found == pytest.approx(by_hand(model, W).mean(axis=0))
    assert search.best_params_ == {"tolerance": 0.02}


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_outside_x_are_routed_to_fit_predict_and_the_scorers(rule, in_pipeline):
    model = make_pipeline("passthrough", rule()) if in_pipeline else rule()
    with config_context(enable_metadata_routing=True):
        results = cross_validate(
            model,
            X[["a", "b"]],
            Y,
            cv=KFold(2),
            scoring=scorers(None),
            params={"sensitive_features": G},
        )
    expected = by_hand(rule(sensitive_columns="g", drop_sensitive=True))
    assert np.column_stack([results["test_cost"], results["test_fairness"]]) == pytest.approx(
        expected
    )


def test_stock_scorers_and_cross_val_predict(rule):
    model = rule(sensitive_columns="g")
    scores = cross_validate(model, X, Y, cv=2, scoring=["roc_auc", "f1"], error_score="raise")
    assert scores["test_roc_auc"].min() > 0.75
    predicted = cross_val_predict(model, X, Y, cv=2)
    assert demographic_parity_difference(Y, predicted, sensitive_features=G) < 0.1


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_every_container_gives_the_same_decisions(rule, constraint):
    def decide(table, column):
        model = rule(sensitive_columns=column, constraint=constraint, drop_sensitive=True)
        return model.fit(table, Y).predict(table).tolist()

    expected = decide(X, "g")
    assert decide(pl.from_pandas(X), "g") == expected
    assert decide(X.to_numpy(), 2) == expected
    assert decide(sparse.csr_array(X.to_numpy()), 2) == expected
    assert decide(X.to_numpy().tolist(), -1) == expected


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=10, max_depth=2),
        LinearSVC(),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["g"]), remainder=StandardScaler()),
            LogisticRegression(),
        ),
    ],
    ids=["xgboost", "no probabilities", "column transformer"],
)
def test_the_reported_gap_is_that_of_predict(rule, model):
    frozen = FrozenEstimator(clone(model).fit(X, Y))
    fair = rule(frozen, sensitive_columns="g").fit(X, Y)
    gap = demographic_parity_difference(Y, fair.predict(X), sensitive_features=G)
    assert gap == pytest.approx(fair.gap_) and gap <= 0.02
    assert ((fair.decision_function(X) > 0) == fair.predict(X)).all()
    assert rule(model, sensitive_columns="g").fit(X, Y, sample_weight=W).constraint_met_


def test_as_a_pipelines_last_step(rule):
    scaled = make_pipeline(
        StandardScaler().set_output(transform="pandas"), rule(sensitive_columns="g", fp_cost=1)
    )
    assert scaled.fit(X, Y)[-1].constraint_met_
    with pytest.raises(ValueError, match="wrap the whole Pipeline"):
        make_pipeline(StandardScaler(), rule(sensitive_columns="g")).fit(X, Y)


def test_a_splitter_gets_its_groups(rule):
    model = rule(sensitive_columns="g", cv=GroupKFold(3))
    assert model.fit(X, Y, groups=np.arange(600) // 10).constraint_met_
    with pytest.raises(ValueError, match="groups"):
        model.fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sensitive_columns": None}, "groups are needed"),
        ({"sensitive_columns": "gg"}, "Did you mean 'g'"),
        ({"sensitive_columns": "a"}, "continuous"),
        ({"constraint": "parity"}, "constraint cannot be 'parity'"),
        ({"tolerance": -1}, "tolerance must be"),
        ({"fp_cost": {0: 1}}, "no cost for the group 1"),
        ({"fn_cost": W}, "column of X"),
        ({"pos_label": 2}, "pos_label=2 is not a label"),
        ({"cv": 400}, "too few for cv=400"),
    ],
)
def test_bad_settings_name_their_cause(rule, settings, message):
    with pytest.raises(ValueError, match=message):
        rule(**{"sensitive_columns": "g", **settings}).fit(X, Y)


def test_groups_that_do_not_fit(rule):
    model = rule(sensitive_columns="g").fit(X, Y)
    with pytest.raises(ValueError, match="not seen in fit: 5"):
        model.predict(X.assign(g=5))
    with pytest.raises(ValueError, match="give only one"):
        model.predict(X, sensitive_features=G)
    with pytest.raises(ValueError, match="single group"):
        model.fit(X.assign(g=1), Y)
    frozen = FrozenEstimator(LogisticRegression().fit(X, Y))
    with pytest.raises(ValueError, match="frozen model's classes_"):
        rule(frozen, sensitive_columns="g").fit(X, Y + 1)


def test_scorers_with_costs_by_row_and_a_sign():
    model = LogisticRegression().fit(X.assign(w=W), Y)
    predicted = model.predict(X.assign(w=W))
    cost = make_cost_scorer(fp_cost="w", fn_cost=0)(model, X.assign(w=W), Y)
    assert cost == pytest.approx(-W[(predicted == 1) & (Y == 0)].sum() / 600)
    signed = make_fairness_scorer(sensitive_columns="g", protected_group=1)
    expected = predicted[G == 1].mean() - predicted[G == 0].mean()
    assert signed(model, X.assign(w=W), Y) == pytest.approx(expected)


def lending_table(n=2000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=n), "g": rng.integers(2, size=n)})
    return X, pd.Series(np.where(X["x"] + X["g"] + rng.normal(size=n) > 1, "bad", "good"))


@pytest.mark.parametrize(
    "wrap",
    [lambda m: m, make_pipeline, lambda m: GridSearchCV(m, {"tolerance": [0.1]}, cv=2)],
    ids=["alone", "pipeline", "search"],
)
def test_scorers_follow_the_estimators_labels(wrap):
    X, y = lending_table()
    labels = {"pos_label": "bad", "favorable_label": "good", "tolerance": 0.1}
    fair = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", cv=2, **labels)
    model = wrap(fair).fit(X, y)
    flagged, bad = model.predict(X) == "bad", y == "bad"
    false_alarms, misses = np.mean(flagged & ~bad), np.mean(~flagged & bad)
    cost = make_cost_scorer(fp_cost=1, fn_cost=lambda X: 4 + 0 * X["x"])
    assert -cost(model, X, y) == pytest.approx(false_alarms + 4 * misses)
    overruled = make_cost_scorer(fp_cost=1, fn_cost=4, pos_label="good")
    assert -overruled(model, X, y) == pytest.approx(4 * false_alarms + misses)
    favoured = pd.Series(~flagged).groupby(X["g"]).mean()
    impact = make_fairness_scorer("disparate_impact", sensitive_columns="g")
    assert -impact(model, X, y) == pytest.approx(1 - favoured.min() / favoured.max())


def test_a_cost_scorer_tunes_scikit_learns_threshold():
    X, y = lending_table()
    costs = {"fp_cost": 1, "fn_cost": 4, "pos_label": "bad"}
    ours, theirs = (
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2).fit(X, y)
        for scoring in (
            make_cost_scorer(**costs),
            make_scorer(financial_cost, greater_is_better=False, **costs),
        )
    )
    assert ours.best_threshold_ == theirs.best_threshold_ < 0.35
    with pytest.raises(ValueError, match=r"needs X.*GroupThresholdClassifier"):
        ours.set_params(scoring=make_cost_scorer(fp_cost=1, fn_cost="x")).fit(X, y)


def test_weights_reach_an_ensemble_that_takes_them_as_keywords():
    X, y = lending_table()
    voting = VotingClassifier([("only", LogisticRegression())], voting="soft")
    alone, voted = (
        fairkit.ReweighingClassifier(model, sensitive_columns="g").fit(X, y).predict_proba(X)
        for model in (LogisticRegression(), voting)
    )
    np.testing.assert_allclose(voted, alone)


def test_a_backend_without_generators_runs_the_jobs():
    with joblib.parallel_config(backend="multiprocessing"):
        found = run_jobs(abs, [-1, -2], n_jobs=2, description="", verbose=False)
        assert list(found) == [1, 2]


@pytest.mark.parametrize(
    "model",
    [
        fairkit.BlindedClassifier(LogisticRegression(), sensitive_columns="g"),
        fairkit.ReweighingClassifier(
            LogisticRegression(), sensitive_columns="g", drop_sensitive=True
        ),
        fairkit.ReweighingClassifier(
            make_pipeline(make_column_transformer(("passthrough", ["x"])), LogisticRegression()),
            sensitive_columns="g",
        ),
        fairkit.AdversarialDebiasingClassifier(
            sensitive_columns="g", drop_sensitive=True, max_iter=20
        ),
    ],
)
def test_a_group_that_is_not_used_is_not_asked_for(model):
    X, y = lending_table()
    np.testing.assert_array_equal(model.fit(X, y).predict(X[["x"]]), model.predict(X))
    with pytest.raises(ValueError, match="X lacks 'x'"):
        model.predict(X[["g"]])
