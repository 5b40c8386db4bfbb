import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from fairkit import GroupFreeClassifier, GroupThresholdClassifier, InputError
from fairkit.metrics import financial_cost, make_cost_scorer, make_fairness_scorer
from fairkit.model_selection import cheapest_within

pytestmark = pytest.mark.filterwarnings("ignore:.*(rows cannot show a gap|group is expensive)")

RULES = [GroupThresholdClassifier, GroupFreeClassifier]
TIERS = {
    "approve": {"repaid": -1, "defaulted": "amount"},
    "review": {"repaid": -0.7, "defaulted": 0.8},
    "decline": 0,
}


def population(n, n_labels=2, n_groups=2, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    p = softmax(
        np.outer(a, 1.5 * np.arange(n_labels))
        - np.arange(n_labels) ** 2 / n_labels
        + 0.5 * np.arange(n_labels),
        1,
    )
    q = softmax(np.outer(a + 1.5 * b, np.linspace(0, 1.2, n_groups)), axis=1)
    y, g = ((rng.random(n)[:, None] > chances.cumsum(axis=1)).sum(axis=1) for chances in (p, q))
    X = pd.DataFrame({"a": a, "b": b, "amount": rng.uniform(1, 4, n), "g": g})
    return X, np.array(["defaulted", "repaid"])[y] if n_labels == 2 else y


def fair(rule, **settings):
    return rule(LogisticRegression(), **{"sensitive_columns": "g"} | settings)


def widest_gap(predicted, groups):
    return pd.crosstab(np.asarray(groups), predicted, normalize="index").apply(np.ptp).max()


def least_cost(costs, members, tolerances, capacities):
    """The linear programme over each row's decision, with a limit for each pair of groups."""
    (n, n_decisions), shares = costs.shape, members / members.sum(axis=0)
    pairs = np.array([one - other for one in shares.T for other in shares.T])
    each = sparse.eye_array(n_decisions)
    limits = sparse.vstack([sparse.kron(pairs, each), sparse.kron(np.ones((1, n)) / n, each)])
    bounds = np.append(np.tile(tolerances, len(pairs)), capacities)
    one_each = sparse.kron(sparse.eye_array(n), np.ones((1, n_decisions)))
    return linprog(costs.ravel() / n, limits, bounds, one_each, np.ones(n)).fun


@pytest.mark.parametrize("rule", RULES)
def test_three_tiers_are_near_the_linear_programme(rule):
    X, y = population(4000)
    model = fair(rule, costs=TIERS, capacity={"review": 0.1}).fit(X, y)
    assert model.decisions_.tolist() == list(TIERS) and model.favorable_decision_ == "approve"
    predicted, joint = model.predict(X), model.joint_proba(X)
    assert model.constraint_met_ and widest_gap(predicted, X["g"]) < 0.03
    assert np.mean(predicted == "review") == pytest.approx(0.1, abs=0.005)
    np.testing.assert_array_equal(model.decisions_[model.decision_function(X).argmax(1)], predicted)

    (bad, good), members = joint.sum(axis=1).T, joint.sum(axis=2)
    costs = np.column_stack([bad * X["amount"] - good, 0.8 * bad - 0.7 * good, 0 * bad])
    taken = predicted[:, None] == model.decisions_
    gaps = np.ptp(members.T @ taken / members.sum(axis=0)[:, None], axis=0)
    best = least_cost(costs, members, gaps, [1, taken[:, 1].mean(), 1])
    assert best - 1e-9 <= costs[taken].mean() <= best + 0.005 * abs(best)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    "constraint", ["demographic_parity", "equal_opportunity", "equalized_odds"]
)
def test_several_labels_hold_on_new_rows(rule, constraint):
    (X, y), (new, labels) = population(12_000, 3, 3), population(60_000, 3, 3, seed=1)
    model = fair(rule, constraint=constraint, tolerance=0.05, cv=2).fit(X, y)
    predicted, plain = (
        model.predict(new),
        model.estimator_.predict(new.drop(columns=model.hidden_columns_)),
    )

    def gap(predicted):
        if constraint == "demographic_parity":
            return widest_gap(predicted, new["g"])
        answers = predicted == labels if constraint == "equal_opportunity" else predicted
        return max(widest_gap(answers[labels == k], new["g"][labels == k]) for k in range(3))

    assert model.constraint_met_ and gap(predicted) < 0.09 < gap(plain)
    assert make_fairness_scorer()(model, new, labels) == pytest.approx(-gap(predicted))
    assert np.mean(predicted == labels) > 1.15 * np.bincount(labels).max() / len(labels)


def test_a_payoff_table_for_two_decisions_is_its_two_costs():
    X, y = population(3000)
    payoffs = pd.DataFrame({"repaid": [-3, 1], "defaulted": [5, 1]}, ["lend", "refuse"])
    by_table = fair(GroupThresholdClassifier, costs=payoffs).fit(X, y)
    by_errors = fair(GroupThresholdClassifier, fp_cost=4, fn_cost=4).fit(X, y)
    pd.testing.assert_series_equal(by_table.thresholds_, by_errors.thresholds_)
    np.testing.assert_array_equal(by_table.predict(X) == "lend", by_errors.predict(X) == "repaid")
    np.testing.assert_array_equal(
        by_table.decision_function(X) > 0, by_table.predict(X) == "refuse"
    )
    assert by_table.cost_ == pytest.approx(by_errors.cost_ + np.where(y == "repaid", -3, 1).mean())
    for settings in ({}, {"constraint": "equal_opportunity", "protected_group": 0}):
        scorer = make_fairness_scorer(**settings)
        assert scorer(by_table, X, y) == scorer(by_errors, X, y)


def test_costs_by_group_and_the_metric():
    y, groups, predicted = [1, 0, 1, 0], list("ffmm"), ["yes", "yes", "look", "no"]
    costs = {"yes": {1: -5, 0: [9, 8, 7, 6]}, "look": {"f": 1, "m": 2}, "no": 0}
    assert financial_cost(y, predicted, costs=costs, sensitive_features=groups) == (-5 + 8 + 2) / 4


@pytest.mark.parametrize("costs", [None, TIERS])
def test_each_column_is_bounded_on_its_own_with_the_group(costs):
    X, y = population(8000)
    X["h"] = X["a"] * (3 * X["g"] - 1) + np.random.default_rng(1).normal(size=len(X)) > 0
    model = fair(
        GroupThresholdClassifier, sensitive_columns=["g", "h"], costs=costs, intersect=False
    )
    predicted = model.fit(X, y).predict(X)
    assert max(widest_gap(predicted, X[name]) for name in "gh") < 0.03
    assert model.constraint_met_ and widest_gap(predicted, 2 * X["g"] + X["h"]) > 0.04


def test_a_draw_splits_a_leaf_between_tiers(findings):
    X, y = population(10_000)
    model = GroupThresholdClassifier(
        DecisionTreeClassifier(max_depth=2),
        sensitive_columns="g",
        costs=TIERS | {"approve": {"repaid": -1, "defaulted": 2}},
        capacity={"review": 0.1},
    )
    assert findings(model, X, y)["drawn"].share == model.drawn_share_ > 0
    predicted = model.predict(X)
    assert model.constraint_met_ and widest_gap(predicted, X["g"]) < 0.06
    assert 0.07 < np.mean(predicted == "review") < 0.12


def test_it_is_tuned_with_the_scorers():
    X, y = population(6000)
    search = GridSearchCV(
        fair(GroupThresholdClassifier, costs=TIERS, capacity={"review": 0.1}, cv=2),
        {"tolerance": [0.02, 0.08, 0.5]},
        scoring={"cost": make_cost_scorer(costs=TIERS), "fairness": make_fairness_scorer()},
        refit=cheapest_within(0.14),
        cv=2,
        error_score="raise",
    ).fit(X, y)
    assert search.best_params_ == {"tolerance": 0.08}
    assert (search.cv_results_["mean_test_cost"] > 0).all()  # a gain
    assert search.best_estimator_.score(X, y) == search.scorer_["cost"](search, X, y)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("settings", "parameter", "named"),
    [
        ({"costs": {"yes": {"repaid": -1}, "no": 0}}, "costs", "'defaulted'"),
        ({"costs": {"yes": {"repaid": -1, "default": 2}, "no": 0}}, "costs", "'default'"),
        ({"costs": {"yes": 0}}, "costs", "two decisions"),
        ({"costs": TIERS, "fp_cost": 2}, "costs", "fp_cost"),
        ({"costs": TIERS, "confidence": 0.9, "cv": 0.3}, "confidence", "two decisions"),
        ({"costs": TIERS, "capacity": 0.1}, "capacity", "'review'"),
        ({"costs": TIERS, "capacity": {"reveiw": 0.1}}, "capacity", "'reveiw'"),
        ({"costs": TIERS, "capacity": dict.fromkeys(TIERS, 0.2)}, "capacity", "60%"),
        ({"costs": TIERS, "constraint": "predictive_parity"}, "constraint", "two decisions"),
    ],
)
def test_refusals_name_their_cause(rule, settings, parameter, named):
    with pytest.raises(InputError, match=named) as refusal:
        fair(rule, **settings).fit(*population(200))
    assert refusal.value.parameters[0] == parameter


@pytest.mark.parametrize("rule", RULES)
def test_a_draw_shares_out_a_decision_that_saves_the_same_for_all(rule, findings):
    X, y = population(6000)
    model = fair(rule, costs=TIERS | {"review": -0.2}, capacity={"review": 0.1})
    assert "drawn" in findings(model, X, y) and model.constraint_met_
    assert np.mean(model.predict(X) == "review") == pytest.approx(0.1, abs=0.015)


def test_the_80_percent_rule_asks_which_of_several_labels_people_want():
    X, y = population(3000, 3)
    with pytest.raises(InputError, match="favorable_label"):
        fair(GroupThresholdClassifier, constraint="disparate_impact").fit(X, y)
    model = fair(GroupThresholdClassifier, constraint="disparate_impact", favorable_label=0)
    low, high = sorted(pd.Series(model.fit(X, y).predict(X) == 0).groupby(X["g"]).mean())
    assert low / high == pytest.approx(0.8, abs=0.03)


def test_what_could_be_read_two_ways_is_refused():
    X, y = population(500, n_labels=3)
    calls = {"call": {0: 1, 1: -1, 2: -2}, "skip": 0}
    with pytest.raises(InputError) as refusal:
        fair(GroupThresholdClassifier, costs=calls, capacity=0.1).fit(X, y)
    assert refusal.value.parameters == ["capacity"]
    denied_is_one = {1: 0, 0: {1: -300, 0: 1000}}
    with pytest.raises(InputError) as refusal:
        fair(GroupThresholdClassifier, costs=denied_is_one).fit(X, (y > 0) * 1)
    assert refusal.value.parameters == ["costs"]


def test_a_score_may_speak_for_another_decision_in_each_group():
    X, y = population(8000)
    acts = {"repaid": {0: -1, 1: 1}, "defaulted": {0: 1, 1: -1}}
    model = fair(GroupThresholdClassifier, costs={"act": acts, "wait": 0}, tolerance=1).fit(X, y)
    is_likely = model.estimator_.predict(X.drop(columns=model.hidden_columns_)) == "repaid"
    assert np.mean((model.predict(X) == "act") == (is_likely == (X["g"] == 0))) > 0.97
