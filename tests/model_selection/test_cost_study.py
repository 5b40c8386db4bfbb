from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from fairkit import FairnessWarning, GroupThresholdClassifier
from fairkit.metrics import make_cost_scorer
from fairkit.model_selection import cost_of_fairness, error_of_fairness
from fairkit.model_selection._comparison.splits import mean_over_splits

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

RNG = np.random.default_rng(0)
G = RNG.integers(2, size=2000)
X = pd.DataFrame({"a": RNG.normal(size=2000) + 0.5 * G, "b": RNG.normal(size=2000), "g": G})
Y = (X["a"] + X["b"] + G + RNG.normal(size=2000) > 1).to_numpy().astype(int)
COSTS = {"fp_cost": {0: 2, 1: 1}, "fn_cost": 4}


def study(model=None, X=X, y=Y, **settings):
    settings = {"sensitive_columns": "g", "n_splits": 3, "random_state": 0, **COSTS, **settings}
    return cost_of_fairness(model or LogisticRegression(), X, y, **settings)


@pytest.fixture(scope="module")
def result():
    return study(n_splits=5)


@pytest.fixture
def spy():
    class Spy(LogisticRegression):
        fits = []  # noqa: RUF012

        def fit(self, X, y):
            self.fits.append(X)
            return super().fit(X, y)

    return Spy()


def test_a_split_equals_the_protocol_done_by_hand(spy):
    found = study(spy, n_splits=2).splits
    default, blinded, held_in = spy.fits[:3]
    assert [table.shape for table in spy.fits] == [(1600, 3), (1600, 2), (1280, 3)] * 2
    assert default.index.equals(blinded.index) and held_in.index.isin(default.index).all()
    test, choosing = X.drop(default.index), default.drop(held_in.index)
    assert abs(Y[test.index].mean() - Y.mean()) < 0.003

    frozen = FrozenEstimator(LogisticRegression().fit(held_in, Y[held_in.index]))
    fair = GroupThresholdClassifier(frozen, sensitive_columns="g", **COSTS)
    models = {
        "default": LogisticRegression().fit(default, Y[default.index]),
        "group_threshold": fair.fit(choosing, Y[choosing.index]),
    }
    for name, model in models.items():
        y, p, g = Y[test.index], model.predict(test), G[test.index]
        expected = {
            "cost": np.mean((p > y) * np.where(g, 1, 2) + (p < y) * 4),
            "signed_gap": p[g == 0].mean() - p[g == 1].mean(),
            "gap": abs(p[g == 0].mean() - p[g == 1].mean()),
            "auroc": metrics.roc_auc_score(y, model.decision_function(test)),
            "auprc": metrics.average_precision_score(y, model.decision_function(test)),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, p),
            "f1": metrics.f1_score(y, p),
        }
        assert found.loc[(name, 0), list(expected)].to_dict() == pytest.approx(expected)


def test_savings_from_tuning_are_not_the_price_of_fairness(result):
    cost, price = result.summary["cost"], result.summary["price"]
    assert cost["cost_tuned"] < min(cost["default"], cost["group_threshold"])
    assert price.to_numpy() == pytest.approx(cost - cost["cost_tuned"])
    assert (result.fair_method, result.protected_group) == ("group_threshold", 0)
    assert result.fair_estimator.fit(X, Y).constraint_met_


def test_the_breakdown_and_the_frontier_agree_with_the_table(result):
    changes = result.comparison.xs("cost", level="measure")["difference"]
    totals = result.breakdown["total"].groupby("method").sum()
    assert totals.to_dict() == pytest.approx(changes.to_dict())
    frontier = result.frontier.set_index("tolerance")["cost"]
    assert frontier[0.02] == pytest.approx(result.summary.at["group_threshold", "cost"])
    assert frontier.iloc[-1] == pytest.approx(result.summary.at["cost_tuned", "cost"])


def test_intervals_allow_for_overlapping_splits():
    # The mean of each split's test rows estimates a population mean of zero.
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(100, 2000))
    means = pd.DataFrame([tables[rng.permutation(100)[:20]].mean(axis=0) for _ in range(30)])
    found = mean_over_splits(means, 0.2)
    assert 0.03 < (found["p"] < 0.05).mean() < 0.07
    assert ((found["p"] < 0.05) == (found["low"] * found["high"] > 0)).all()


def test_one_seed_gives_one_result_on_any_workers():
    from dask.distributed import Client, LocalCluster

    model = DecisionTreeClassifier(max_depth=4, max_features=1)
    search = GridSearchCV(
        GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", cv=2, random_state=0),
        {"tolerance": [0.02, 0.1]},
        scoring=make_cost_scorer(sensitive_columns="g", **COSTS),
        cv=2,
    )
    serial, scores = study(model), search.fit(X, Y).cv_results_["mean_test_score"]
    assert_frame_equal(study(model, n_jobs=2).splits, serial.splits, check_exact=True)
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        spread = study(model, n_jobs=-1)
        search.set_params(n_jobs=-1).fit(X, Y)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert_frame_equal(spread.splits, serial.splits, check_exact=True)
    assert (search.cv_results_["mean_test_score"] == scores).all()


@pytest.mark.parametrize(
    ("table", "columns", "group"),
    [
        (X, ["g", "a", "b"], "g"),
        (pl.from_pandas(X), ["g", "a", "b"], "g"),
        (X.to_numpy(), [2, 0, 1], 2),
    ],
)
def test_a_pipeline_that_lists_its_columns_is_blinded_too(table, columns, group):
    listed = make_pipeline(make_column_transformer(("passthrough", columns)), LogisticRegression())
    found = study(listed, table, sensitive_columns=group).summary
    assert found.loc["blinded", "gap"] == pytest.approx(
        study().summary.loc["blinded", "gap"], abs=0.01
    )
    assert found.loc["blinded", "gap"] < found.loc["default", "gap"] - 0.1


def test_labels_only_change_the_names(result):
    # The positive label sorts first here, and people want it.
    words = study(y=np.where(Y, "grant", "refuse"), pos_label="grant", n_splits=5)
    assert_frame_equal(words.summary, result.summary, atol=1e-3)


def test_further_estimators_tuning_folds_and_more_groups(spy):
    found = study(
        X=X.assign(h=np.arange(2000) % 2),
        sensitive_columns=["g", "h"],
        fp_cost=1,
        methods=["reject_option", "reweighing"],
        estimators={"never": DummyClassifier(strategy="constant", constant=0)},
        param_grid={"fit_intercept": [True, False]},
        n_splits=2,
    )
    methods = ["default", "cost_tuned", "reject_option", "reweighing", "never"]
    assert list(found.summary.index) == methods
    assert found.summary.at["never", "cost"] == pytest.approx(4 * Y.mean(), abs=0.01)
    assert found.protected_group == [(0, 0), (0, 1)]
    study(spy, cv=3, methods=["group_threshold"], n_splits=2)
    assert len(spy.fits) == 2 * (3 + 1)


def test_a_frozen_model_is_never_fitted(spy):
    found = study(FrozenEstimator(spy.fit(X, Y)))
    assert len(spy.fits) == 1 and "blinded" not in found.summary.index


def test_each_kind_of_warning_comes_once():
    with pytest.warns(
        FairnessWarning,
    ) as caught:
        study(methods=["group_threshold"])
    assert [warning.message.kind for warning in caught] == ["too_few_rows"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_splits": 1}, "n_splits must be"),
        ({"methods": ["reweigh"]}, "Did you mean 'reweighing'"),
        ({"methods": ["blinded"], "confidence": 0.9}, "group_threshold"),
        ({"confidence": 0.95}, "are needed"),
        ({"estimators": {"default": DummyClassifier()}}, "built-in"),
        ({"X": X.assign(g=[0, 0] + [1] * 1998)}, "group 0 has fewer than 3"),
    ],
)
def test_errors(settings, message):
    with pytest.raises(ValueError, match=message):
        study(**settings)


def test_hiding_the_group_never_moves_a_models_columns():
    def picking(columns, model=LogisticRegression):
        return make_pipeline(make_column_transformer(("passthrough", columns)), model())

    first, hidden = X[["g", "a", "b"]], {"drop_sensitive": True, "n_splits": 2}
    for columns in ([1], slice(1, 2), [False, True, True]):
        with pytest.raises(ValueError, match="positions move"):
            study(picking(columns), X=first, **hidden)
    with pytest.raises(ValueError, match="positions move"):
        error_of_fairness(picking([1], LinearRegression), first, Y, sensitive_columns="g", **hidden)
    with pytest.raises(ValueError, match="lists 'g', which is hidden"):
        study(picking(["a", "g"]), **hidden)
    by_name, unmoved = study(picking(["a", "b"]), **hidden), study(picking([0, 1]), **hidden)
    assert_frame_equal(by_name.summary, unmoved.summary)


def test_the_answer_names_the_model_what_it_buys_and_what_it_costs(result):
    gaps, costs = result.summary["gap"], result.summary["cost"]
    assert result.answer.startswith("Use “group thresholds”") and result.answer.count(". ") == 2
    assert f"from {gaps['default']:.3f} to {gaps['group_threshold']:.3f}" in result.answer
    assert f"{costs['group_threshold'] / costs['cost_tuned'] - 1:.1%} more than" in result.answer


def test_where_groups_do_not_differ_no_model_is_called_fairer():
    found = study(X=X.assign(g=np.arange(2000) % 2), fp_cost=1, fn_cost=1, n_splits=10)
    assert found.answer.startswith("Use “") and "narrows" not in found.answer
    assert f"{found.summary.at[found.fair_method, 'gap']:.3f}" in found.answer


def test_a_tolerance_that_nothing_meets_is_said():
    found = study(methods=["reweighing"], n_splits=5, tolerance=0.001)
    assert found.fair_method == "reweighing" and not found.meets_tolerance


def test_disparate_impact_is_the_80_percent_rule():
    assert study(constraint="disparate_impact", methods=[], n_splits=2).tolerance == 0.2


@pytest.mark.parametrize("group_at_decision", [True, False])
def test_every_method_keeps_to_the_capacity(group_at_decision):
    rule = "group_threshold" if group_at_decision else "group_free"
    found = study(
        capacity=0.1, cv=3, methods=["blinded", rule], group_at_decision=group_at_decision
    )
    selected = found.summary["selection_rate"]
    assert selected["blinded"] == pytest.approx(0.1) and selected.between(0.07, 0.125).all()
    assert found.fair_method == rule
    assert found.fair_estimator.fit(X, Y).predict(X).mean() == pytest.approx(0.1, abs=0.015)


def test_costs_by_row_rank_by_the_expected_saving():
    def stake(X):
        return np.where(X["b"] * 1000 % 1 < 0.5, 10.0, 0.1)

    found = study(fp_cost=stake, fn_cost=1, cv=3, methods=[]).summary
    p = LogisticRegression().fit(X, Y).predict_proba(X)[:, 1]
    best = p > stake(X) / (1 + stake(X))
    least = np.mean((best > Y) * stake(X) + (best < Y))
    assert found.at["cost_tuned", "cost"] == pytest.approx(least, rel=0.2)


def test_alternatives_beat_the_current_model_only_if_fairer_and_no_dearer():
    settings = {"group_at_decision": False, "methods": [], "cv": 3, "n_splits": 6}
    found = study(X=X.assign(proxy=G + np.sin(np.arange(2000))), **settings).alternatives
    current, winners = found.loc["blinded"], found[found["beats_current"]]
    assert len(winners) and (winners[["gap", "cost"]] < current[["gap", "cost"]]).all(axis=None)
    same = study(group_at_decision=False, methods=[], estimators={"again": LogisticRegression()})
    assert not same.alternatives.at["again", "fairer"]


def test_the_multiprocessing_backend_gives_the_same():
    with joblib.parallel_config(backend="multiprocessing"):
        assert_frame_equal(study(n_jobs=2).splits, study().splits)


def test_a_rule_that_favours_nobody_is_not_called_fairer():
    # Only one group has the one feature, so the 80% rule leaves a single cheap answer.
    flag = (np.arange(2000) % 10 == 0) & (G == 1)
    table, y = pd.DataFrame({"flag": flag * 1, "g": G}), flag | (np.arange(2000) % 23 == 1)
    settings = {"constraint": "disparate_impact", "tolerance": 0.2, "fp_cost": 1, "fn_cost": 1}
    found = study(DecisionTreeClassifier(), table, y * 1, group_at_decision=False, **settings)
    assert found.summary.at["group_free", "selection_rate"] == 0
    assert found.fair_method != "group_free" or not found.answer.startswith("Use")
    assert not found.alternatives.at["group_free", "fairer"]


def test_the_mean_impact_ratio_leaves_out_no_split():
    splits = pd.DataFrame({"gap": [0, 0, 0.8], "impact_ratio": [np.nan, np.nan, 0.2]})
    assert mean_over_splits(splits, 0.2)["mean"].isna().tolist() == [False, True]


def test_no_model_is_called_cheapest_if_the_table_has_a_cheaper_one(result):
    assert "the cheapest model with no" in result.answer and "mean gap of" not in result.verdict
    summary = result.summary.copy()
    summary.loc["blinded", ["gap", "cost"]] = 0.01, summary.at["cost_tuned", "cost"] / 2
    found = replace(result, summary=summary, capacity=0.9)
    assert "cheapest model with no" not in found.answer
    assert "the mean gap of “blinded” is within the tolerance, at 0.010" in found.verdict
