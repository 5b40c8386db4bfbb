import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import linprog
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from fairkit import GroupThresholdClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")


def loans(n, seed=0):
    rng = np.random.default_rng(seed)
    g = rng.integers(2, size=n)
    x = rng.normal(size=n) + 0.8 * g
    p = expit(1.2 * x - 1.5)
    X = pd.DataFrame({"s": p, "g": g, "x": x, "amount": rng.lognormal(0.7, 1, n)})
    return X, (rng.random(n) < p) * 1


def true_cost(X, predicted):
    return np.where(predicted, 1 - X["s"], X["s"] * X["amount"]).mean()


def least_cost(X, constraint, capacity):
    """The linear programme over each row's decision, on its true probability."""
    p, side = X["s"].to_numpy(), np.array([X["g"] == 0, X["g"] == 1])
    counted = {"parity": [p * 0 + 1], "opportunity": [p], "equality": [1 - p], "odds": [p, 1 - p]}
    gaps = [[1, -1] @ (side * c / (side @ c)[:, None]) for c in counted[constraint.split("_")[1]]]
    limits = np.vstack([gaps, np.negative(gaps), np.ones(len(p)) / len(p)])
    bounds = [0.02] * (len(limits) - 1) + [capacity or 1]
    extra = (1 - p - p * X["amount"]) / len(p)
    return linprog(extra, limits, bounds, bounds=(0, 1)).fun + (p * X["amount"]).mean()


@pytest.mark.parametrize(
    ("constraint", "capacity"),
    [
        ("demographic_parity", None),
        ("equal_opportunity", None),
        ("predictive_equality", None),
        ("equalized_odds", None),
        ("equal_opportunity", 0.15),
    ],
)
@pytest.mark.parametrize("distort", [lambda p: p, lambda p: p**3], ids=["calibrated", "cubed"])
def test_the_rule_is_near_the_optimum(constraint, capacity, distort, given_scores):
    (X, y), (new, _) = loans(40_000), loans(10_000, 1)
    model = GroupThresholdClassifier(
        given_scores(),
        sensitive_columns="g",
        constraint=constraint,
        fn_cost="amount",
        capacity=capacity,
    ).fit(X.assign(s=distort(X["s"])), y)
    cost = true_cost(new, model.predict(new.assign(s=distort(new["s"]))))
    assert model.rank_by_ == "expected_cost" and model.expected_gap_ <= 0.02 + 1e-8
    assert cost == pytest.approx(least_cost(new, constraint, capacity), rel=0.02)


@pytest.mark.usefixtures("no_small_groups")
def test_auto_takes_the_cheaper_ranking(oracle, given_scores):
    taken = set()
    for seed in range(30):
        case = oracle.case(seed, most=60)
        auto, *fixed = (
            GroupThresholdClassifier(given_scores(), rank_by=name, randomize=False, **case.settings)
            for name in ("auto", "score", "expected_cost")
        )
        costs = [model.fit(case.X, case.y).cost_ for model in fixed]
        assert auto.fit(case.X, case.y).cost_ == pytest.approx(min(costs))
        assert auto.cost_ == pytest.approx(oracle.cost(case, auto.predict(case.X), weighted=False))
        taken.add(auto.rank_by_)
    assert taken == {"score", "expected_cost"}


MODELS = {
    "frozen": lambda X, y: FrozenEstimator(LinearSVC().fit(X[["x"]], y)),
    "pipeline": lambda X, y: make_pipeline(
        make_column_transformer(("passthrough", ["x"])), LogisticRegression()
    ),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("cost", ["amount", lambda X: X["amount"]], ids=["column", "callable"])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_a_cost_is_no_feature_and_is_asked_for_only_if_used(model, cost, frame):
    X, y = loans(4000)
    fair = GroupThresholdClassifier(MODELS[model](X, y), sensitive_columns="g", fn_cost=cost)
    whole, without = frame(X), frame(X.drop(columns="amount"))
    by_saving = true_cost(X, fair.fit(whole, y).predict(whole))
    with pytest.raises(Exception if callable(cost) else ValueError, match="amount"):
        fair.predict(without)

    fair.set_params(rank_by="score").fit(whole, y)
    assert by_saving < 0.9 * true_cost(X, fair.predict(whole))
    for constraint in ("demographic_parity", "equalized_odds"):  # the second one draws
        fair.set_params(constraint=constraint).fit(whole, y)
        np.testing.assert_array_equal(fair.predict(without), fair.predict(whole))


def test_the_guarantee_covers_the_ranking(given_scores):
    new, gaps = loans(300_000, 99)[0], []
    for seed in range(20):
        model = GroupThresholdClassifier(
            given_scores(), sensitive_columns="g", fn_cost="amount", tolerance=0.05, confidence=0.95
        )
        predicted = model.set_params(random_state=seed).fit(*loans(10_000, seed)).predict(new)
        gaps.append(np.ptp(np.bincount(new["g"], predicted) / np.bincount(new["g"])))
        assert model.rank_by_ == "expected_cost"
    assert np.sum(np.array(gaps) > 0.05) <= 4 and np.mean(gaps) > 0.025


def test_a_sample_settles_the_ranking_of_a_long_table(given_scores):
    X, y = loans(150_000)
    model = GroupThresholdClassifier(given_scores(), sensitive_columns="g", fn_cost="amount")
    assert model.fit(X, y).rank_by_ == "expected_cost"
    assert model.gap_ == pytest.approx(0.02, abs=1e-3)


@pytest.mark.parametrize("slope", [0, -1])
def test_a_link_between_cost_and_label_that_the_score_misses_is_learnt(given_scores, slope):
    X, _ = loans(20_000)
    true = X.assign(s=expit(1.2 * X["x"] - 1.5 + slope * (np.log(X["amount"]) - 0.7)))
    y = (np.random.default_rng(1).random(len(X)) < true["s"]) * 1
    fair = GroupThresholdClassifier(given_scores(), sensitive_columns="g", fn_cost="amount")
    cost = true_cost(true, fair.fit(X, y).predict(X))
    assert cost < 1.01 * least_cost(true, "demographic_parity", None)
