import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from fairkit import FairnessWarning, GroupThresholdClassifier
from fairkit.metrics import demographic_parity_difference, equalized_odds_difference

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

ONE_RATE = ["demographic_parity", "equal_opportunity", "predictive_equality", "disparate_impact"]


def fit(given_scores, case, constraint, **settings):
    model = GroupThresholdClassifier(
        given_scores(),
        constraint=constraint,
        **case.settings,
        **{"rank_by": "score", "randomize": False} | settings,
    )
    return model.fit(case.X, case.y, sample_weight=case.w)


@pytest.mark.parametrize("constraint", ONE_RATE)
@pytest.mark.usefixtures("no_small_groups")
def test_thresholds_equal_brute_force(constraint, oracle, given_scores):
    for seed in range(60):
        n_groups, most = [(2, 14), (3, 12), (5, 7), (2, 150)][seed % 4]
        case, favorable = oracle.case(seed, n_groups, most), int(seed % 5 > 0)
        costs, values, _ = zip(*oracle.options(case, constraint, favorable), strict=True)
        totals = sum(np.meshgrid(*costs))
        rates = np.array(np.meshgrid(*(own[:, 0] for own in values)))
        low, high = rates.min(axis=0), rates.max(axis=0)
        allowed = case.tolerance * (high if constraint == "disparate_impact" else 1)

        model = fit(given_scores, case, constraint, favorable_label=favorable)
        predicted = model.predict(case.X)
        assert model.cost_ == pytest.approx(totals[high - low <= allowed + 1e-11].min())
        assert model.cost_ == pytest.approx(oracle.cost(case, predicted))
        assert oracle.gap(constraint, case, predicted, favorable) <= case.tolerance + 1e-9
        np.testing.assert_array_equal(predicted, case.s > model.thresholds_.to_numpy()[case.g])


@pytest.mark.parametrize(("n_groups", "most"), [(3, 600), (40, 60)])
@pytest.mark.usefixtures("no_small_groups")
def test_larger_cases_equal_a_scan_of_every_window(n_groups, most, oracle, given_scores):
    for seed in range(6):
        case = oracle.case(seed, n_groups, most)
        groups = [own[:2] for own in oracle.options(case, "demographic_parity")]
        starts = np.concatenate([values[:, 0] for _, values in groups])[:, None]
        totals = sum(
            np.where(
                (values[:, 0] >= starts) & (values[:, 0] <= starts + case.tolerance + 1e-11),
                costs,
                np.inf,
            ).min(axis=1)
            for costs, values in groups
        )
        assert fit(given_scores, case, "demographic_parity").cost_ == pytest.approx(totals.min())


@pytest.mark.parametrize("constraint", ["equalized_odds", "average_odds"])
@pytest.mark.usefixtures("no_small_groups")
def test_mixtures_equal_the_programme_over_all_thresholds(constraint, oracle, given_scores):
    for seed in range(24):
        n_groups = 2 if constraint == "average_odds" else 2 + seed % 3
        case = oracle.case(seed, n_groups, most=[10, 120][seed % 2])
        costs, values, _ = zip(*oracle.options(case, constraint), strict=True)
        owner = np.repeat(np.arange(n_groups), [len(own) for own in costs])
        member = (owner == np.arange(n_groups)[:, None]) * 1.0
        pairs = [
            (member[a] - member[b]) * measure
            for a, b in itertools.permutations(range(n_groups), 2)
            for measure in np.vstack(values).T
        ]
        limits = np.full(len(pairs), case.tolerance)
        optimum = linprog(np.concatenate(costs), pairs, limits, member, np.ones(n_groups))

        model = fit(given_scores, case, constraint, random_state=0)
        chances = sum(
            share * ((case.g == group) & (case.s > threshold))
            for group, threshold, share in model.mixture_.itertuples()
        )
        assert oracle.cost(case, chances) == pytest.approx(optimum.fun, abs=1e-7)
        assert model.expected_cost_ == pytest.approx(optimum.fun, abs=1e-7)
        assert oracle.gap(constraint, case, chances) == pytest.approx(model.expected_gap_, abs=1e-9)
        assert model.expected_gap_ <= case.tolerance + 1e-8
        assert model.gap_ == pytest.approx(oracle.gap(constraint, case, model.predict(case.X)))


def test_a_thousand_intersecting_groups(given_scores):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"s": rng.random(100_000), "a": rng.integers(0, 40, 100_000)})
    X["b"] = rng.integers(0, 25, len(X))
    X["s"] **= 1 + X.a / 40
    y = (rng.random(len(X)) < X.s).astype(int)
    model = GroupThresholdClassifier(given_scores(), sensitive_columns=["a", "b"], tolerance=0.05)
    predicted = model.fit(X, y).predict(X)
    assert len(model.thresholds_) == 1000
    assert demographic_parity_difference(y, predicted, sensitive_features=X[["a", "b"]]) <= 0.05001
    assert 0.2 < predicted.mean() < 0.6


@pytest.mark.usefixtures("no_small_groups")
def test_one_row_one_answer(oracle, given_scores):
    case = oracle.case(3, 3, most=400)
    case.X["score"] += np.random.default_rng(0).random(len(case.X)) * 1e-3
    case.settings["tolerance"] = 0
    model = fit(given_scores, case, "equalized_odds", random_state=1)
    assert len(model.mixture_) > 3
    whole = model.predict(case.X)
    order = np.random.default_rng(0).permutation(len(whole))
    np.testing.assert_array_equal(model.predict(case.X.iloc[order]), whole[order])
    np.testing.assert_array_equal(
        [model.predict(case.X.iloc[[i]])[0] for i in range(30)], whole[:30]
    )
    np.testing.assert_array_equal(model.decision_function(case.X) > 0, whole)


def test_worse_off_counts_from_the_same_costs_with_no_constraint(given_scores):
    rng = np.random.default_rng(0)
    g = rng.integers(2, size=6000)
    X = pd.DataFrame({"s": rng.beta(1 + g, 4), "g": g})
    y, settings = rng.random(6000) < X["s"], {"sensitive_columns": "g", "fn_cost": 5}
    fair = GroupThresholdClassifier(given_scores(), **settings).fit(X, y)
    free = GroupThresholdClassifier(given_scores(), tolerance=1, **settings).fit(X, y)
    before, after = (np.bincount(g, model.predict(X)) for model in (free, fair))
    assert fair.worse_off_ == {1: before[1] - after[1]} and after[1] > np.sum(X["s"] > 0.5)
    assert fair.favorable_decisions_["before"].tolist() == before.tolist()
    assert free.worse_off_ == {}


def test_disparate_impact_is_the_80_percent_rule(given_scores):
    rng = np.random.default_rng(0)
    g = rng.integers(2, size=6000)
    X = pd.DataFrame({"s": rng.beta(2 + 2 * g, 3), "g": g})
    model = GroupThresholdClassifier(
        given_scores(), sensitive_columns="g", constraint="disparate_impact"
    )
    low, high = np.bincount(g, model.fit(X, rng.random(6000) < X["s"]).predict(X)) / np.bincount(g)
    assert 0.8 - 1e-9 <= low / high < 0.83


def test_a_mixture_meets_the_tolerance_as_its_draws_fall(given_scores):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        g = rng.integers(4, size=4000)
        X = pd.DataFrame({"s": rng.beta(2 + g, 3), "g": g})
        y = rng.random(4000) < X["s"]
        model = GroupThresholdClassifier(
            given_scores(), sensitive_columns="g", constraint="equalized_odds"
        )
        gap = equalized_odds_difference(y, model.fit(X, y).predict(X), sensitive_features=g)
        assert model.constraint_met_ and gap == pytest.approx(model.gap_) and gap <= 0.02 + 1e-8

        # The public attributes reproduce the drawn decisions too.
        draws, thresholds = model.draws(X), model.thresholds_[g].to_numpy(copy=True)
        for row in np.flatnonzero(draws >= 0)[:50]:
            mixed = model.mixture_.loc[[g[row]]]
            picked = np.searchsorted(mixed["probability"].cumsum(), draws[row], "right")
            assert (X["s"][row] > mixed["threshold"].iloc[picked]) == model.predict(
                X[row : row + 1]
            )
        undrawn = np.isnan(draws)
        np.testing.assert_array_equal((X["s"] > thresholds)[undrawn], model.predict(X)[undrawn])


def test_compas_deciles_need_a_key(shared, given_scores):
    data = pd.read_csv(shared / "data/compas_two_year.csv.gz")
    data = data[data.race.isin(["African-American", "Caucasian"])]
    X, y = pd.DataFrame({"s": data.decile_score / 10, "race": data.race}), data.two_year_recid
    model = GroupThresholdClassifier(
        given_scores(), sensitive_columns="race", constraint="equalized_odds", tolerance=0.0
    )
    with pytest.warns(FairnessWarning, match="key_column"):
        for seed in range(3):
            model.set_params(random_state=seed).fit(X, y)

    X["id"] = np.arange(len(X))
    model.set_params(key_column="id").fit(X, y)
    realised = equalized_odds_difference(y, model.predict(X), sensitive_features=X.race)
    assert model.expected_gap_ < 1e-8
    assert realised == pytest.approx(model.gap_)
    assert 0 < realised < 0.03 and not model.constraint_met_


def test_a_mixture_is_measured_on_the_draws_of_the_rows_that_chose_it(given_scores):
    rng = np.random.default_rng(0)
    g = rng.integers(2, size=2000)
    s = np.round(rng.beta(2 + 2 * g, 3), 1)
    X, y = pd.DataFrame({"s": s, "g": g, "id": np.arange(2000)}), rng.random(2000) < s
    train, test = np.split(rng.permutation(2000), 2)
    model = GroupThresholdClassifier(
        given_scores().estimator,
        sensitive_columns="g",
        constraint="equalized_odds",
        tolerance=0,
        cv=[(train, test)],
        random_state=0,
    ).fit(X, y)
    predicted = model.predict(X.iloc[test])
    assert len(model.mixture_) > 2
    assert model.cost_ == pytest.approx(np.mean(predicted != y[test]))
    assert model.gap_ == pytest.approx(
        equalized_odds_difference(y[test], predicted, sensitive_features=g[test])
    )


def test_tiny_groups_do_not_excuse_the_shared_draws_of_large_ones(given_scores):
    rng = np.random.default_rng(0)
    g = np.repeat([0, 1, 2, 3], [4000, 4000, 12, 12])
    s = np.round(rng.beta(2 + 2 * (g % 2), 3) * 3) / 3
    y = np.where(g < 2, rng.random(len(g)) < 0.2 + 0.6 * s, s > 0.5)
    model = GroupThresholdClassifier(
        given_scores(), sensitive_columns="g", constraint="equalized_odds", random_state=0
    )
    with pytest.warns(FairnessWarning, match="key_column"):
        model.fit(pd.DataFrame({"s": s, "g": g}), y)
    assert model.gap_ > 0.1 and not model.constraint_met_
