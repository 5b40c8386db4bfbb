import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairkit import (
    BarycenterClassifier,
    DemographicParityRegressor,
    GroupFreeClassifier,
    GroupThresholdClassifier,
    InputError,
    RejectOptionClassifier,
)
from fairkit.metrics import financial_cost, make_fairness_scorer

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

CONSTRAINTS = [
    "demographic_parity",
    "equal_opportunity",
    "predictive_equality",
    "equalized_odds",
    "average_odds",
    "disparate_impact",
]


def table(sizes, seed=0):
    """Each group has rows of its own, whatever the other groups are."""
    parts = []
    for group, size in enumerate(sizes):
        rng = np.random.default_rng([seed, group])
        a, b = rng.normal(size=(2, size)) + np.array([[0.6], [1]]) * (group % 2)
        part = {"s": expit(1.5 * a - 1.5), "a": a, "b": b, "g": group}
        parts.append(pd.DataFrame(part).assign(y=rng.random(size) < part["s"]))
    X = pd.concat(parts, ignore_index=True)
    return X, X.pop("y") * 1


@pytest.mark.parametrize("rule", [GroupThresholdClassifier, RejectOptionClassifier])
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_they_do_not_change_the_others_thresholds(rule, constraint, given_scores, findings):
    for seed in range(3):
        plain, model = (
            rule(given_scores(), sensitive_columns="g", constraint=constraint) for _ in "ab"
        )
        plain.fit(*table([2000, 3000], seed))
        found = findings(model, *table([2000, 3000, 1, 6, 11], seed))
        assert model.small_groups_ == found["small_groups"].groups == [2, 3, 4]
        pd.testing.assert_series_equal(model.thresholds_[:2], plain.thresholds_)
        assert model.constraint_met_ == (
            model.gap_ <= (0.2 if "impact" in constraint else 0.02) + 1e-8
        )
        assert model.gap_ == pytest.approx(plain.gap_, abs=0.01 if model.drawn_share_ else 0)


@pytest.mark.parametrize("constraint", ["demographic_parity", "equal_opportunity"])
def test_their_rates_come_as_near_as_their_rows_allow(constraint, given_scores):
    for seed in range(10):
        X, y = table([1000, 1000, 7, 19, 30], seed)
        model = GroupThresholdClassifier(
            given_scores(), sensitive_columns="g", constraint=constraint
        )
        counted = (y == 1) | ("parity" in constraint)
        selected = pd.Series(model.fit(X, y).predict(X))[counted].groupby(X["g"])
        low, high = np.sort(selected.mean()[:2])
        for rate, n in zip(selected.mean()[2:], selected.size()[2:], strict=True):
            possible = np.arange(n + 1) / n
            assert max(low - rate, rate - high, 0) == pytest.approx(
                np.maximum(low - possible, possible - high).clip(0).min()
            )
        assert np.isfinite(model.thresholds_).all()  # no new member is judged by the group alone


def test_one_large_group_keeps_its_cheapest_threshold(given_scores):
    X, y = table([3000, 6])
    model = GroupThresholdClassifier(given_scores(), sensitive_columns="g").fit(X, y)
    free = GroupThresholdClassifier(given_scores(), sensitive_columns="g", tolerance=1).fit(X, y)
    assert model.thresholds_[0] == free.thresholds_[0]
    assert model.gap_ == pytest.approx(np.ptp(pd.Series(model.predict(X)).groupby(X["g"]).mean()))


def test_large_groups_equal_brute_force_beside_small_ones(given_scores):
    for seed in range(5):
        X, y = table([60, 70, 80, 5], seed)
        model = GroupThresholdClassifier(given_scores(), sensitive_columns="g").fit(X, y)
        ranked = [y[X[X["g"] == group]["s"].sort_values().index[::-1]] for group in range(3)]
        errors = [labels.sum() + np.append(0, np.cumsum(1 - 2 * labels)) for labels in ranked]
        rates = np.meshgrid(*(np.linspace(0, 1, len(each)) for each in errors))
        least = sum(np.meshgrid(*errors))[np.ptp(rates, axis=0) <= 0.02 + 1e-11].min()
        assert np.sum((model.predict(X) != y)[X["g"] < 3]) == least


@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        (GroupThresholdClassifier, {"capacity": 0.1}),
        (
            GroupThresholdClassifier,
            {"constraint": "equalized_odds", "fn_cost": lambda X: 1 + X["b"] ** 2},
        ),
        (GroupThresholdClassifier, {"confidence": 0.9, "tolerance": 0.045, "cv": 0.6}),
        (GroupFreeClassifier, {}),
        (GroupFreeClassifier, {"constraint": "equal_opportunity"}),
    ],
)
def test_they_hardly_raise_the_others_cost(rule, settings):
    new, labels = table([20_000, 20_000], 9)
    costs = []
    for small in ([], [5, 12, 20]):
        X, y = table([4000, 4000, *small])
        model = rule(LogisticRegression(), sensitive_columns="g", random_state=0, **settings)
        predicted = model.fit(X.drop(columns="s"), y).predict(new)
        costs.append(financial_cost(labels, predicted, fp_cost=1, fn_cost=1))
    assert model.small_groups_ == [2, 3, 4] and model.constraint_met_
    assert costs[1] <= 1.02 * costs[0]


def test_they_follow_with_several_decisions(given_scores):
    costs = {"approve": {0: -1, 1: 3}, "review": {0: -0.7, 1: 0.8}, "decline": 0}
    settings = {"sensitive_columns": "g", "costs": costs, "capacity": {"review": 0.2}}
    (X, y), large = table([3000, 3000, 10, 20]), table([3000, 3000])
    model = GroupThresholdClassifier(given_scores(), **settings).fit(X, y)
    plain = GroupThresholdClassifier(given_scores(), **settings).fit(*large)
    assert np.mean(model.predict(large[0]) != plain.predict(large[0])) < 0.01
    shares = pd.crosstab(X["g"], model.predict(X), normalize="index")
    assert (shares.loc[[2, 3]] - shares[:2].mean()).abs().mul([10, 20], axis=0).max(axis=None) < 1.5


def test_they_do_not_make_a_regressor_constant():
    errors = []
    for small in ([], [1, 12]):
        X, _ = table([2000, 2000, *small])
        model = DemographicParityRegressor(
            sensitive_columns="g", drop_sensitive=True, random_state=0
        )
        errors.append(model.fit(X.drop(columns="s"), X["a"] + X["s"]).cost_)
    assert model.small_groups_ == [2, 3] and model.constraint_met_ and errors[1] < 1.05 * errors[0]


def test_one_row_is_ranked_among_all_by_the_barycenter():
    X, y = table([500, 500, 1])
    model = BarycenterClassifier(LogisticRegression(), sensitive_columns="g", drop_sensitive=True)
    scores = model.fit(X, y).predict_proba(X.assign(g=2))[:, 1]
    assert (
        np.corrcoef(scores, model.estimator_.predict_proba(X.drop(columns="g"))[:, 1])[0, 1] > 0.98
    )


@pytest.mark.parametrize("rule", [GroupThresholdClassifier, GroupFreeClassifier])
def test_a_guarantee_is_refused_where_only_one_group_is_large(rule):
    model = rule(LogisticRegression(), sensitive_columns="g", confidence=0.9, cv=0.5)
    with pytest.raises(InputError) as refusal:
        model.fit(*table([3000, 40]))
    assert refusal.value.rows_needed > 3000


def test_stray_rows_drown_neither_the_scorer_nor_the_barycenters_gap():
    X, y = table([2000, 2000, 3])
    model = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g").fit(X, y)
    rates = pd.Series(model.predict(X)).groupby(X["g"].to_numpy()).mean()
    assert make_fairness_scorer()(model, X, y) == pytest.approx(-abs(rates[0] - rates[1]))
    scores = BarycenterClassifier(LogisticRegression(), sensitive_columns="g").fit(X, y)
    assert scores.small_groups_ == [2] and scores.gap_ < 0.01
