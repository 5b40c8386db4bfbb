"""Faults that users reported against other toolkits, each with its right answer."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import fairkit
from fairkit import FairnessWarning, GroupThresholdClassifier, RejectOptionClassifier, metrics
from fairkit.model_selection import cheapest_within
from fairkit.plotting import FrontierDisplay, GroupRatesDisplay

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
rules = pytest.mark.parametrize("rule", [RejectOptionClassifier, GroupThresholdClassifier])


@rules
@pytest.mark.parametrize(("fp_cost", "fn_cost", "label", "total"), [(1, 9, 1, 6), (9, 1, 0, 2)])
def test_unequal_error_costs(rule, fp_cost, fn_cost, label, total, given_scores):
    X, y = pd.DataFrame({"s": 0.3, "g": list("aaaabbbb")}), [1, 0, 0, 0] * 2
    auto = {"threshold": "auto"} if rule is RejectOptionClassifier else {}
    model = rule(given_scores(), sensitive_columns="g", fp_cost=fp_cost, fn_cost=fn_cost, **auto)
    assert model.fit(X, y).predict(X).tolist() == [label] * 8
    assert model.cost_ * 8 == pytest.approx(total)


@pytest.fixture
def search():
    X = pd.DataFrame({"x": np.linspace(0, 1, 12) + np.tile([0, 0, 1, 1], 3), "g": ["a", "b"] * 6})
    y = np.array([0, 0, 1, 1] * 3)
    fair = RejectOptionClassifier(
        LogisticRegression(), sensitive_columns="g", drop_sensitive=True, cv=2
    )
    scoring = {
        "cost": metrics.make_cost_scorer(
            fp_cost=1, fn_cost={"a": 2, "b": 3}, sensitive_columns="g"
        ),
        "fairness": metrics.make_fairness_scorer(sensitive_columns="g"),
    }
    folds = StratifiedKFold(2, shuffle=True, random_state=0)
    grid = {"tolerance": [0.1, 1.0]}
    return GridSearchCV(fair, grid, scoring=scoring, refit=cheapest_within(0.5), cv=folds), X, y


def test_fairness_metric_in_a_grid_search(search):
    search, X, y = search
    results = search.fit(X, y).cv_results_
    for fold, (train, test) in enumerate(search.cv.split(X, y)):
        model = search.estimator.set_params(tolerance=1.0).fit(X.iloc[train], y[train])
        rates = pd.Series(model.predict(X.iloc[test])).groupby(X["g"].to_numpy()[test]).mean()
        assert results[f"split{fold}_test_fairness"][1] == pytest.approx(-np.ptp(rates))
    assert np.isfinite([results["mean_test_cost"], results["mean_test_fairness"]]).all()
    assert search.predict(X).shape == (12,)


@rules
def test_opposite_gaps_do_not_pass_for_equalized_odds(rule, given_scores):
    g, y, p = list("aabb"), [1, 0, 1, 0], [1, 0, 0, 1]
    assert metrics.equalized_odds_difference(y, p, sensitive_features=g) == 1
    assert metrics.average_odds_difference(y, p, sensitive_features=g) == 0
    X = pd.DataFrame({"s": [0.9, 0.1, 0.1, 0.9], "g": g})
    model = rule(given_scores(), sensitive_columns="g", constraint="equalized_odds").fit(X, y)
    assert model.predict(X).tolist() != p or not model.constraint_met_


@pytest.mark.parametrize(
    "g",
    [
        ["x", None, "y", "y"],
        np.array(["x", None, "y", "y"], dtype=object),
        pd.Series(["x", None, "y", "y"]),
        pl.Series(["x", None, "y", "y"]),
        ["x", np.nan, "y", "y"],
        pd.Series(["x", pd.NA, "y", "y"], dtype="string"),
        [1.0, np.nan, 2.0, 2.0],
    ],
)
def test_missing_group_values_give_one_error(g):
    X, y, given = np.arange(4.0)[:, None], [0, 1, 0, 1], {"sensitive_features": g}
    estimators = [
        RejectOptionClassifier(LogisticRegression(), cv=2),
        GroupThresholdClassifier(LogisticRegression(), cv=2),
        fairkit.ReweighingClassifier(LogisticRegression()),
        fairkit.AdversarialDebiasingClassifier(),
        fairkit.DemographicParityRegressor(),
        fairkit.BarycenterRegressor(LinearRegression(), cv=2),
        fairkit.ProxyRemover(),
    ]
    calls = [(estimator.fit, X, y) for estimator in estimators] + [
        (function, y, y)
        for function in (
            metrics.demographic_parity_difference,
            metrics.regression_parity_difference,
            metrics.group_report,
            GroupRatesDisplay.from_predictions,
            FrontierDisplay.from_predictions,
        )
    ]
    messages = set()
    for function, *arguments in calls:
        with pytest.raises(ValueError, match="'sensitive_features' has a missing group") as error:
            function(*arguments, **given)
        messages.add(str(error.value))
    assert len(messages) == 1


def test_a_missing_group_value_names_its_column():
    X = pd.DataFrame({"x": [1, 2, 3, 4], "sex": ["x", None, "y", "y"]})
    with pytest.raises(ValueError, match="'sex' has a missing group value in 1 of 4 rows"):
        GroupThresholdClassifier(LogisticRegression(), sensitive_columns="sex").fit(X, [0, 1, 0, 1])


@rules
def test_the_wrapped_model_gets_x_unchanged(rule):
    X = pd.DataFrame({"town": list("pqpq"), "age": [30, np.nan, 41, 52]}, index=[9, 3, 7, 1])
    seen = []
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]), (SimpleImputer(), ["age"])
    )
    spy = FunctionTransformer(lambda rows: seen.append(rows) or rows)
    model = rule(make_pipeline(spy, encode, LogisticRegression()), sensitive_columns="town", cv=2)
    assert len(model.fit(X, [0, 1, 1, 0]).predict(X)) == 4
    assert seen[-1] is X
    for rows in seen:
        pd.testing.assert_frame_equal(rows, X.loc[rows.index])


@rules
@pytest.mark.parametrize("labels", [("stay", "leave"), (-1, 1), (3, 7)])
def test_labels_are_kept(rule, labels, given_scores):
    y = list(labels) * 2
    X = pd.DataFrame(
        {"s": [0.9 if label == max(labels) else 0.1 for label in y], "g": list("aabb")}
    )
    for pos_label in labels:
        model = rule(given_scores(labels), sensitive_columns="g", pos_label=pos_label).fit(X, y)
        assert model.predict(X).tolist() == y
        everyone = [pos_label] * 4
        assert metrics.financial_cost(y, everyone, fp_cost=2, fn_cost=9, pos_label=pos_label) == 1


def test_a_fitted_search_loads_in_a_new_process(search, tmp_path):
    search, X, y = search
    saved = pickle.dumps(search.fit(X, y))
    assert not [value for value in X["x"][1:-1] if np.float64(value).tobytes() in saved]
    (tmp_path / "saved").write_bytes(pickle.dumps((saved, X)))
    code = (
        "import pickle; s, X = pickle.load(open('saved', 'rb')); print(pickle.loads(s).predict(X))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == str(search.predict(X))


@rules
def test_an_overfitting_learner_does_not_look_fair(rule):
    rng = np.random.default_rng(0)
    g = np.repeat([0, 1], 100)
    X, y = np.column_stack([rng.normal(size=(200, 5)), g]), rng.random(200) < 0.2 + 0.4 * g
    model = rule(DecisionTreeClassifier(random_state=0), sensitive_columns=5)
    with pytest.warns(FairnessWarning, match=r"200 rows cannot show .*0\.02.*95% interval"):
        model.fit(X, y)
    low, high = model.gap_interval_
    assert low <= model.gap_ <= high
    # On its own training rows the tree is perfect, and a cheap rule would have been found.
    assert model.cost_ > 0.3


def test_continuous_predictions_are_not_classes():
    y, g = [1.5, 2.5, 10.5, 20.5], list("aabb")
    with pytest.raises(ValueError, match="regression_parity_difference"):
        metrics.demographic_parity_difference(y, y, sensitive_features=g)
