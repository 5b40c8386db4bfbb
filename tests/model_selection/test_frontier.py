from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairkit import (
    FairnessWarning,
    GroupFreeClassifier,
    GroupThresholdClassifier,
    InputError,
    RejectOptionClassifier,
)
from fairkit.model_selection import fairness_frontier
from fairkit.model_selection._comparison.splits import Split
from fairkit.plotting import FrontierDisplay


def sample(n, seed):
    """Scores are the true chance of a positive label: uniform, and 0.2 higher in group 1."""
    rng = np.random.default_rng(seed)
    g = rng.integers(2, size=n)
    s = rng.uniform(0, 0.8, n) + 0.2 * g
    return pd.DataFrame({"s": s, "g": g}), (rng.random(n) < s).astype(int)


def test_the_price_follows_the_closed_form(given_scores):
    tolerances = np.array([0.01, 0.1, 0.2, 0.4])
    found = fairness_frontier(
        given_scores(),
        *sample(300_000, 0),
        sensitive_columns="g",
        tolerances=tolerances,
        random_state=0,
    )
    # Each threshold moves d from one half, which costs d² / 0.8 and closes 2 d / 0.8 of the gap.
    d = np.maximum(0.25 - tolerances, 0) * 0.4
    assert found["price"].to_numpy() == pytest.approx(d**2 / 0.8, abs=0.003)
    assert (found["train_gap"] <= tolerances + 1e-9).all()


def test_intervals_cover_the_truth(given_scores):
    covered = []
    for seed in range(100):
        X, y = sample(2000, seed)
        X["s"] = (X["s"] > 0.5) * 1.0  # leaves one sensible rule, whose cost and gap are known
        settings = {"sensitive_columns": "g", "tolerances": [1], "random_state": seed}
        row = fairness_frontier(given_scores(), X, y, **settings).iloc[0]
        cost = (0.5**2 / 2 + (0.5**2 - 0.2**2) / 2) / 0.8
        covered.append([row.cost_low < cost < row.cost_high, row.gap_low < 0.25 < row.gap_high])
    assert np.mean(covered, axis=0).min() >= 0.88


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds", "disparate_impact"])
def test_one_fit_gives_a_curve_that_falls_to_no_price(constraint):
    fits = []

    class Counted(LogisticRegression):
        def fit(self, X, y):
            fits.append(len(X))
            return super().fit(X, y)

    found = fairness_frontier(
        Counted(), *sample(2000, 0), sensitive_columns="g", constraint=constraint, random_state=0
    )
    assert fits == [980]
    assert (np.diff(found["train_cost"]) <= 1e-9).all() and found["price"].iloc[-1] == 0


def test_the_display_draws_given_scores():
    X, y = sample(2000, 0)
    settings = {"sensitive_features": X["g"], "fn_cost": {0: 2, 1: 1}, "random_state": 0}
    display = FrontierDisplay.from_predictions(y, X["s"], **settings)
    assert (display.line_.get_xydata() == display.frontier[["gap", "cost"]]).all(axis=None)
    words = np.where(y, "good", "poor")
    same = FrontierDisplay.from_predictions(words, X["s"], pos_label="good", **settings)
    pd.testing.assert_frame_equal(same.frontier, display.frontier)
    with pytest.raises(ValueError, match="'error'"):
        display.plot(y="error")


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("kind", [GroupThresholdClassifier, GroupFreeClassifier])
def test_the_frontier_follows_the_estimator(kind):
    X, y = sample(3000, 0)
    X["stake"] = np.random.default_rng(0).choice([1.0, 5.0], 3000)
    X["proxy"] = X["g"] + np.random.default_rng(1).normal(size=3000)
    settings = {"sensitive_columns": "g", "fn_cost": "stake", "capacity": 0.3, "cv": 3}
    fair = kind(LogisticRegression(), tolerance=0.05, **settings)
    point = fairness_frontier(fair, X, y, tolerances=[0.05], random_state=0).iloc[0]

    split = Split.draw(SimpleNamespace(strata=X["g"] * 2 + y), 0.3, 0)
    fair.set_params(random_state=split.seed).fit(X.iloc[split.train_rows], y[split.train_rows])
    test, actual = X.iloc[split.test_rows], y[split.test_rows]
    predicted = fair.predict(test)
    cost = np.mean((predicted > actual) + (predicted < actual) * test["stake"])
    assert (point["cost"], point["train_gap"]) == pytest.approx((cost, fair.gap_))


def test_columns_that_are_bounded_on_their_own_are_measured_on_their_own():
    # Half a unit of x for each column: their own gaps are 0.19, and the combinations' is 0.38.
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(8000, 2)), columns=["g", "h"])
    X["x"] = rng.normal((X["g"] + X["h"] - 1) / 2)
    fair = GroupFreeClassifier(
        LogisticRegression(), sensitive_columns=["g", "h"], intersect=False, cv=0.5
    )
    y = X["x"] + rng.normal(0, 0.5, len(X)) > 0
    found = fairness_frontier(fair, X, y, tolerances=[0.1, 1], random_state=0)
    assert found.at[0, "train_gap"] <= 0.1 + 1e-9
    assert found.at[1, "gap_low"] < 0.19 < found.at[1, "gap_high"] < 0.3


def test_default_tolerances_leave_out_those_that_cannot_be_guaranteed(given_scores):
    sure = GroupThresholdClassifier(given_scores(), sensitive_columns="g", confidence=0.9)
    found = fairness_frontier(sure, *sample(4000, 0), random_state=0)
    assert 5 < len(found) < 25 and (found["train_gap"] <= found["tolerance"]).all()
    for n, tolerances in ((4000, [0.01, 0.2]), (60, None)):
        with pytest.raises(InputError, match="too few to guarantee"):
            fairness_frontier(sure, *sample(n, 0), tolerances=tolerances, random_state=0)


def test_a_band_is_not_silently_taken_for_the_plain_model(given_scores):
    band = RejectOptionClassifier(given_scores(), sensitive_columns="g", tolerance=0.1)
    with pytest.warns(FairnessWarning, match="on top of the band"):
        fairness_frontier(band, *sample(1000, 0), sensitive_columns="g", tolerances=[1])
