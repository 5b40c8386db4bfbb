import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.special import expit, log_softmax

from fairkit import AdversarialDebiasingClassifier
from fairkit.inprocessing._adversarial_training import debiased_gradient
from fairkit.inprocessing._network import Adversary, Predictor
from fairkit.metrics import demographic_parity_difference, equalized_odds_difference


def quick(**options):
    return AdversarialDebiasingClassifier(**{"max_iter": 40, "random_state": 0} | options)


def population(n, n_groups, seed):
    """Groups whose base rates differ widely. The last column is the group."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=n)
    signal = rng.normal(size=n) + np.linspace(-0.7, 0.7, n_groups)[groups]
    X = pd.DataFrame({"signal": signal, "noise": rng.normal(size=n), "group": groups.astype(str)})
    return X, (rng.random(n) < expit(2.5 * signal)).astype(int)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_strata", [1, 2])
def test_gradients_match_finite_differences(container, n_strata):
    rng = np.random.default_rng(0)
    X, y, weights = container(rng.normal(size=(30, 4))), rng.integers(2, size=30), rng.random(30)
    codes, strata = rng.integers(3, size=30), y * (n_strata - 1)
    priors = rng.dirichlet(np.ones(3 * n_strata)).reshape(n_strata, 3)
    predictor, adversary = Predictor.random(4, 5, rng), Adversary(priors, 30)
    predictor.parameters += rng.normal(0, 0.1, predictor.parameters.shape)
    adversary.parameters += rng.normal(size=adversary.parameters.shape)
    both = np.concatenate([predictor.parameters, adversary.parameters.ravel()])
    split = len(predictor.parameters)

    logits, hidden = predictor.forward(X)
    p = expit(logits)
    by_own, by_decision = adversary.gradients(p, strata, codes, weights)
    of_predictor = predictor.backward(X, hidden, weights * (p - y))
    of_adversary = [*predictor.backward(X, hidden, by_decision * p * (1 - p)), *by_own.ravel()]

    def losses(parameters):
        predictor.parameters = parameters[:split]
        slopes, intercepts = parameters[split:].reshape(2, n_strata, 3)
        p = expit(predictor.forward(X)[0])
        guesses = slopes[strata] * (p[:, None] - 0.5) + (intercepts + np.log(priors))[strata]
        guessed = log_softmax(guesses, axis=1)[np.arange(30), codes]
        return -np.array([np.log(np.where(y, p, 1 - p)), guessed]) @ weights

    numeric = approx_fprime(both, losses, 1e-7)
    np.testing.assert_allclose(of_predictor, numeric[0, :split], atol=1e-5)
    np.testing.assert_allclose(of_adversary, numeric[1], atol=1e-5)


def test_the_projection_keeps_a_step_from_helping_the_adversary():
    own, adversary = np.array([3.0, 4.0]), np.array([2.0, 0.0])
    np.testing.assert_allclose(debiased_gradient(own, adversary, 0.5), [-1, 4])
    np.testing.assert_array_equal(debiased_gradient(own, np.zeros(2), 0.5), own)


def test_on_adult_the_gap_halves_for_at_most_three_points(shared):
    adult = pd.read_csv(shared / "data" / "adult.csv.gz", na_values="?")
    X, y = adult.drop(columns=["income", "split", "fnlwgt"]), adult["income"]
    train = adult["split"] == "train"

    def measure(**options):
        model = AdversarialDebiasingClassifier(sensitive_columns="sex", random_state=0, **options)
        predicted = model.fit(X[train], y[train]).predict(X[~train])
        gap = demographic_parity_difference(
            y[~train], predicted, sensitive_features=X["sex"][~train]
        )
        return np.mean(predicted == y[~train]), gap

    (plain_accuracy, plain_gap), (accuracy, gap) = measure(adversary_weight=0), measure()
    assert plain_accuracy > 0.85
    assert gap <= plain_gap / 2
    assert accuracy >= plain_accuracy - 0.03


@pytest.mark.parametrize("n_groups", [2, 5])
@pytest.mark.parametrize(
    ("constraint", "metric"),
    [
        ("demographic_parity", demographic_parity_difference),
        ("equalized_odds", equalized_odds_difference),
    ],
)
def test_the_gap_on_new_rows_narrows(constraint, metric, n_groups):
    X, y = population(8000, n_groups, 0)
    new, truth = population(30_000, n_groups, 1)
    gaps = []
    for weight in (0, 2):
        model = quick(constraint=constraint, adversary_weight=weight, max_iter=300)
        predicted = model.set_params(sensitive_columns="group").fit(X, y).predict(new)
        gaps.append(metric(truth, predicted, sensitive_features=new["group"]))
    assert gaps[1] < gaps[0] / 2
    assert np.mean(predicted == truth) > 0.72


def test_a_weight_is_a_repeated_row_and_order_does_not_matter():
    X, y = population(1000, 3, 0)
    counts = np.random.default_rng(0).integers(4, size=1000)
    weighted = quick(sensitive_columns="group").fit(X, y, sample_weight=counts)
    rows = X.index.repeat(counts)[::-1]
    repeated = quick(sensitive_columns="group").fit(X.loc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))


def test_weights_steer_the_batches_whatever_their_scale():
    X, y = population(2000, 2, 0)
    flipped = np.arange(2000) % 3 > 0
    weights = np.where(flipped, 1e-8, 1e-6)
    model = quick(sensitive_columns="group", max_iter=100)
    on_clean_rows = model.fit(X[~flipped], y[~flipped]).score(X, y)
    assert model.fit(X, y ^ flipped).score(X, y) < 0.5
    weighted = model.fit(X, y ^ flipped, sample_weight=weights).score(X, y)
    assert weighted == pytest.approx(on_clean_rows, abs=0.02)


def test_a_raw_table_is_read_alike_in_any_container_and_batch():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "town": rng.choice(np.array(["p", "q", None]), 200),
            "age": np.where(rng.random(200) < 0.2, np.nan, rng.normal(40, 9, 200)),
            "id": [f"secret{i}" for i in range(200)],
            "since": pd.date_range("2020", periods=200),
            "empty": np.nan,
            "sex": rng.choice(["f", "m"], 200),
        }
    )
    y = np.where(table["town"].isna() | table["age"].isna(), "leave", "stay")
    model = quick(sensitive_columns="sex", max_iter=150, adversary_weight=0).fit(table, y)
    assert model.score(table, y) > 0.98
    assert b"secret" not in pickle.dumps(model)
    scores = model.decision_function(table)
    np.testing.assert_allclose(model.decision_function(pl.from_pandas(table)), scores)
    blank = table["town"].isna().argmax()
    np.testing.assert_allclose(model.decision_function(table.iloc[[blank]]), scores[blank])
    assert np.isfinite(model.decision_function(table.assign(town="new", age=None))).all()


def test_hidden_groups_are_not_needed_to_predict():
    X, y = population(200, 2, 0)
    features = X.drop(columns="group")
    dropped = quick(sensitive_columns="group", drop_sensitive=True).fit(X, y)
    beside = quick().fit(features, y, sensitive_features=X["group"])
    np.testing.assert_array_equal(
        dropped.predict_proba(X.assign(group=None)), beside.predict_proba(features)
    )


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ({"constraint": "equal_opportunity"}, {}, "constraint cannot be 'equal_opportunity'"),
        ({"adversary_weight": -1}, {}, "adversary_weight must be a number of at least 0"),
        ({"max_iter": 0}, {}, "max_iter must be a whole number"),
        ({}, {"noise": np.inf}, "'noise' contains infinity"),
        ({}, {"group": ["a", None] * 10}, "'group' has a missing group value"),
    ],
)
def test_bad_input_is_named(options, changes, message):
    X, y = population(20, 2, 0)
    with pytest.raises(ValueError, match=message):
        quick(sensitive_columns="group", **options).fit(X.assign(**changes), y)


def test_an_unseen_group_is_refused():
    X, y = population(20, 2, 0)
    with pytest.raises(ValueError, match="not seen in fit: 'new'"):
        quick(sensitive_columns="group").fit(X, y).predict(X.assign(group="new"))
