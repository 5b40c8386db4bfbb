import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from fairkit import FairnessWarning, GroupThresholdClassifier, RejectOptionClassifier

LEAVES = np.array([0.1, 0.4, 0.8])
SHARES = np.array([[0.7, 0.2, 0.1], [0.3, 0.3, 0.4]])


def table(n, seed=0):
    """What a tree of three leaves gives two groups. `other` tells the rows apart."""
    rng = np.random.default_rng(seed)
    g = rng.integers(2, size=n)
    s = LEAVES[(rng.random(n)[:, None] > SHARES.cumsum(axis=1)[g]).sum(axis=1)]
    return pd.DataFrame({"s": s, "g": g, "other": rng.random(n)}), (rng.random(n) < s) * 1


def fit(given_scores, X, y, rule=GroupThresholdClassifier, **settings):
    model = rule(given_scores(), sensitive_columns="g", **{"fn_cost": 3} | settings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        model.fit(X, y)
    return model, {warning.message.kind: warning.message for warning in caught}


@pytest.mark.parametrize("constraint", ["demographic_parity", "equal_opportunity"])
def test_split_ties_cost_what_the_best_mixture_costs(constraint, given_scores, oracle):
    X, y = table(20_000)
    cells = pd.DataFrame(
        {"cost": np.where(y, -3, 1) / len(y), "counted": y | ("parity" in constraint)}
    )
    cells = cells.groupby([X["g"], X["s"]]).sum()
    rates = cells["counted"] / cells.groupby("g")["counted"].transform("sum")
    signed = rates.to_numpy() * np.repeat([-1, 1], 3)
    best = linprog(cells["cost"], [signed, -signed], [0.02, 0.02], bounds=(0, 1)).fun + 3 * y.mean()

    model, found = fit(given_scores, X, y, constraint=constraint)
    assert model.expected_cost_ == pytest.approx(best, rel=1e-3)
    assert max(model.gap_, model.expected_gap_) <= 0.02 + 1e-9
    assert list(found) == ["drawn"]
    assert found["drawn"].share == model.drawn_share_ == pytest.approx(np.mean(model.draws(X) >= 0))

    new, labels = table(200_000, 1)
    counted = labels | ("parity" in constraint)
    rates = np.bincount(new["g"], model.predict(new) * counted) / np.bincount(new["g"], counted)
    assert np.ptp(rates) < 0.045
    assert (model.predict(new[::-50]) == model.predict(new)[::-50]).all()


def test_what_forbidding_draws_costs_is_found(given_scores):
    X, y = table(20_000)
    drawn, silence = fit(given_scores, X, y, randomize=True)
    kept, found = fit(given_scores, X, y, randomize=False)
    assert not silence and len(kept.mixture_) == 2
    assert f"{1 - drawn.expected_cost_ / kept.cost_:.0%} less" in str(found["ties_kept"])
    assert found["one_sided"].cause == "constraint"


def test_identical_rows_cannot_be_split_without_a_key(given_scores):
    X, y = table(20_000)
    model, found = fit(given_scores, X[["s", "g"]], y)
    assert "key_column" in str(found["ties_kept"]) and model.gap_ <= 0.02
    assert fit(given_scores, X, y, key_column="other")[0].cost_ < 0.9 * model.cost_


def test_ties_that_are_not_in_the_way_stay_whole(given_scores):
    model, found = fit(given_scores, *table(20_000), tolerance=0.5)
    assert not found and len(model.mixture_) == 2


def test_a_capacity_splits_a_block(given_scores):
    X, y = table(20_000)
    model, _ = fit(given_scores, X, y, tolerance=1, capacity=0.1)
    assert model.predict(X).mean() == pytest.approx(0.1, abs=1e-4)


@pytest.mark.parametrize("rule", [GroupThresholdClassifier, RejectOptionClassifier])
def test_a_one_sided_rule_that_the_scores_ask_for_says_so(rule, given_scores):
    X, y = table(5000)
    _, found = fit(given_scores, X.assign(s=X["s"] / 10), y, rule, fn_cost=0.01)
    assert found["one_sided"].share < 0.01 and found["one_sided"].cause == "costs"


def test_the_guarantee_covers_the_draws(given_scores):
    gaps = []
    for seed in range(40):
        settings = {"tolerance": 0.05, "confidence": 0.95, "random_state": seed}
        model, _ = fit(given_scores, *table(10_000, seed), **settings)
        rates = np.zeros(2)
        for group, threshold, chance in model.mixture_.itertuples():
            rates[group] += chance * SHARES[group] @ (threshold < LEAVES)
        gaps.append(np.ptp(rates))
    assert np.sum(np.array(gaps) > 0.05) <= 6 and np.mean(gaps) > 0.027
