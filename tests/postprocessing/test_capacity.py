import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, milp

from fairkit import GroupThresholdClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

ONE_RATE = ["demographic_parity", "equal_opportunity", "predictive_equality", "disparate_impact"]


def fit(given_scores, case, constraint, capacity, **settings):
    settings = case.settings | {"rank_by": "score", "randomize": False} | settings
    model = GroupThresholdClassifier(
        given_scores(), constraint=constraint, capacity=capacity, **settings
    )
    return model.fit(case.X, case.y, sample_weight=case.w)


@pytest.mark.parametrize("constraint", ONE_RATE)
@pytest.mark.usefixtures("no_small_groups")
def test_it_equals_brute_force(constraint, oracle, given_scores):
    for seed in range(48):
        n_groups, most = [(2, 40), (3, 30), (4, 14), (5, 8)][seed % 4]
        case, favorable = oracle.case(seed, n_groups, most), int(seed % 5 > 0)
        capacity = np.random.default_rng(seed).choice([0.1, 0.2, 0.3, 0.5])
        costs, values, taken = zip(*oracle.options(case, constraint, favorable), strict=True)
        rates = np.array(np.meshgrid(*(own[:, 0] for own in values)))
        low, high = rates.min(axis=0), rates.max(axis=0)
        allowed = high - low <= case.tolerance * (high if "impact" in constraint else 1) + 1e-11
        allowed &= sum(np.meshgrid(*taken)) <= capacity + 1e-11

        model = fit(given_scores, case, constraint, capacity, favorable_label=favorable)
        assert model.cost_ == pytest.approx(sum(np.meshgrid(*costs))[allowed].min())
        assert np.average(model.predict(case.X), weights=case.w) <= capacity + 1e-9
        assert model.constraint_met_


@pytest.mark.parametrize("constraint", ["equal_opportunity", "equalized_odds"])
@pytest.mark.usefixtures("no_small_groups")
def test_larger_cases_equal_a_general_solver(constraint, oracle, given_scores):
    for seed in range(4):
        case = oracle.case(seed, 4, 60)
        case.settings["tolerance"] = 0.1
        costs, values, taken = zip(*oracle.options(case, constraint), strict=True)
        member = np.eye(4)[np.repeat(range(4), [len(own) for own in costs])].T
        pairs = [
            (member[a] - member[b]) * measure
            for a, b in itertools.combinations(range(4), 2)
            for measure in np.vstack(values).T
        ]
        limits = [
            LinearConstraint(pairs, -0.1, 0.1),
            LinearConstraint(member, 1, 1),
            LinearConstraint(np.concatenate(taken), 0, 0.25),
        ]
        whole = constraint == "equal_opportunity"
        best = milp(np.concatenate(costs), integrality=whole, constraints=limits).fun

        model = fit(given_scores, case, constraint, 0.25)
        assert np.average(model.predict(case.X), weights=case.w) <= 0.25 + 1e-9
        # A mixture leaves room for the luck of its draws.
        assert model.expected_cost_ == pytest.approx(best, rel=2e-4 if whole else 0.1)
        assert model.expected_cost_ >= best * (1 - 2e-4)


@pytest.mark.parametrize("settings", [{}, {"confidence": 0.9}, {"constraint": "equalized_odds"}])
def test_a_queue_is_filled_but_never_overfilled(settings, given_scores):
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=30_000)
    X = pd.DataFrame({"s": rng.beta(2 + g, 3), "g": g})
    model = GroupThresholdClassifier(
        given_scores(), sensitive_columns="g", tolerance=0.05, capacity=0.1, **settings
    )
    assert 0.095 < model.fit(X, rng.random(len(X)) < X["s"]).predict(X).mean() <= 0.1


@pytest.mark.parametrize("capacity", [0, 50, -0.1, "a tenth"])
def test_a_capacity_is_a_share(capacity, oracle, given_scores):
    with pytest.raises(ValueError, match="capacity must be a number above 0 and below 1"):
        fit(given_scores, oracle.case(0), "demographic_parity", capacity)
