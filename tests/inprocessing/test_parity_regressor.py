import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.optimize import linprog
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from fairkit import DemographicParityRegressor, FairnessWarning, InputError
from fairkit.inprocessing._parity_reduction import best_response
from fairkit.metrics import regression_parity_difference

pytestmark = pytest.mark.filterwarnings("ignore:A random draw")


def table(n=2000, n_groups=2, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.integers(n_groups, size=n)
    X = pd.DataFrame(
        {"group": group, "proxy": rng.normal(1.5 * group / (n_groups - 1)), "x": rng.normal(size=n)}
    )
    return X, (X["proxy"] + 0.5 * X["x"] + rng.normal(0, 0.5, n)).to_numpy()


def fair(estimator=None, **settings):
    settings = {"sensitive_columns": "group", "random_state": 0} | settings
    return DemographicParityRegressor(estimator, **settings)


def gap(values, groups, weights=None):
    return regression_parity_difference(
        None, values, sensitive_features=groups, sample_weight=weights
    )


def mixture(model, X):
    """Every model's prediction for every row, with the chance of each."""
    values = np.array([part.predict(X) for part in model.estimators_])
    return values, np.broadcast_to(model.weights_[:, None], values.shape)


def expected_error(model, X, y):
    values, chances = mixture(model, X)
    return np.average((values - y) ** 2, weights=chances)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_response_picks_the_cell_with_the_least_loss_plus_multipliers(seed):
    rng = np.random.default_rng(seed)
    grid = np.arange(12.0)
    thresholds, prices, values = grid[1:] - 0.5, rng.normal(0, 2, 11), rng.uniform(-3, 14, 500)
    costs = (values[:, None] - grid) ** 2 + np.append(0, np.cumsum(2 * prices))
    cells = np.searchsorted(thresholds, best_response(values, thresholds, prices))
    assert (cells == costs.argmin(axis=1)).all()


@pytest.mark.parametrize("tolerance", [0.05, 0.1])
def test_it_beats_the_least_shift_that_meets_the_tolerance_for_normal_groups(tolerance):
    x = np.tile(stats.norm.ppf((np.arange(1000) + 0.5) / 1000), 2)
    X = pd.DataFrame({"group": np.repeat([0, 1], 1000), "x": x})
    y = x + 2 * X["group"].to_numpy()
    # Equal groups whose means are d apart have a gap of Φ(d / 2) − ½.
    error_of_shift = (2 - 2 * stats.norm.ppf(0.5 + tolerance)) ** 2 / 4
    assert expected_error(fair(tolerance=tolerance).fit(X, y), X, y) <= 1.005 * error_of_shift


@pytest.mark.parametrize("tolerance", [0.02, 0.1])
def test_a_model_that_can_fit_anything_comes_near_the_exact_optimum(tolerance):
    groups = np.repeat([0, 1], 30)
    y = np.random.default_rng(0).normal(1.5 * groups, 1 + groups)
    grid = np.linspace(y.min(), y.max(), 60)
    # The chance that each row gets each grid value, by linear programme.
    excess = np.kron((groups == 0) / 30 - 1 / 60, np.triu(np.ones((60, 60))))
    optimum = linprog(
        ((y[:, None] - grid) ** 2).ravel() / 60,
        A_ub=np.vstack([excess, -excess]),
        b_ub=np.full(120, tolerance),
        A_eq=np.kron(np.eye(60), np.ones(60)),
        b_eq=np.ones(60),
    ).fun
    model = fair(sensitive_columns=None, tolerance=tolerance)
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):  # of 60 rows
        model.fit(np.eye(60), y, sensitive_features=groups)
    assert 0.9 * optimum <= expected_error(model, np.eye(60), y) <= 1.2 * optimum


@pytest.mark.parametrize(
    ("estimator", "n_groups", "n_thresholds"),
    [(None, 2, 40), (None, 2, 2), (None, 5, 40), (DecisionTreeRegressor(max_depth=3), 2, 40)],
    ids=["linear", "coarse grid", "five groups", "tied predictions"],
)
def test_the_mixture_is_fair_at_every_cutoff(estimator, n_groups, n_thresholds):
    X, y = table(2500, n_groups)
    model = fair(estimator, n_thresholds=n_thresholds).fit(X, y)
    values, chances = mixture(model, X)
    exact = gap(values.ravel(), np.tile(X["group"], len(values)), chances.ravel())
    assert exact <= 0.05 + 0.005 + 0.002
    assert model.expected_gap_ == pytest.approx(exact, abs=0.002)
    assert model.gap_ == gap(model.predict(X), X["group"])
    assert model.cost_ == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    assert model.cost_ < 0.6 * y.var()


@pytest.mark.parametrize("estimator", [LinearRegression(), Ridge(alpha=50)])
def test_tolerance_one_is_the_plain_regressor(estimator):
    X, y = table()
    model = fair(estimator, tolerance=1).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), estimator.fit(X, y).predict(X))
    assert model.n_iter_ == 1


def test_the_factored_design_gives_what_refitting_gives():
    class Refitted(LinearRegression):
        pass

    X, y = table()
    X["copy"] = X["x"]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    fast, slow = (fair(m).fit(X, y, weights).predict(X) for m in (None, Refitted()))
    np.testing.assert_allclose(fast, slow, atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 1e7)])
def test_the_targets_units_do_not_matter(scale, offset):
    X, y = table()
    rescaled = fair().fit(X, scale * y + offset).predict(X)
    np.testing.assert_allclose((rescaled - offset) / scale, fair().fit(X, y).predict(X), atol=1e-6)


def test_a_weight_counts_as_repeated_rows():
    X, y = table()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    rows = np.repeat(np.arange(len(y)), weights)
    weighted, repeated = fair().fit(X, y, weights), fair().fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)
    assert weighted.gap_ == pytest.approx(repeated.gap_)


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        PoissonRegressor(),
        TransformedTargetRegressor(LinearRegression(), func=np.log, inverse_func=np.exp),
    ],
)
def test_skewed_prices(estimator):
    X, y = table()
    prices = 100 * np.exp(0.7 * y)
    model = fair(estimator).fit(X, prices)
    assert model.gap_ < 0.07 and model.cost_ < 0.7 * prices.var()


def test_a_positive_target_does_not_hold_back_a_model_that_takes_any():
    X, y = table()
    y = np.maximum(y - 1, 0)
    assert fair(Ridge(1e-9)).fit(X, y).cost_ == pytest.approx(fair().fit(X, y).cost_, rel=1e-4)


def test_one_row_one_answer():
    X, y = table()
    model = fair(random_state=None).fit(X, y)
    whole, rows = model.predict(X), np.random.default_rng(0).permutation(len(y))[:300]
    assert len(model.estimators_) > 1
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(X.iloc[rows]), whole[rows])
    np.testing.assert_allclose(model.predict(X.iloc[[7]]), whole[7])
    assert len(pickle.dumps(model)) < 8 * len(y)


def test_identical_rows_need_a_key():
    X, y = table()
    X = X.assign(proxy=X["proxy"] > 0.75, x=X["x"] > 0).astype(int)
    with pytest.warns(FairnessWarning, match="set key_column"):
        assert not fair().fit(X, y).constraint_met_
    keyed = fair(key_column="id").fit(X.assign(id=np.arange(len(y))), y)
    assert keyed.gap_ < 0.08 and "id" not in keyed.estimators_[0].feature_names_in_


@pytest.mark.filterwarnings("ignore:The predictions for the training rows have a gap")
def test_the_mean_is_one_linear_model_that_shap_explains():
    shap = pytest.importorskip("shap")
    X, y = table()
    model = fair(prediction="mean").fit(X, y)
    values, chances = mixture(model, X)
    np.testing.assert_allclose(model.predict(X), (values * chances).sum(axis=0))
    explained = shap.LinearExplainer(model, X[:100])(X[:5])
    np.testing.assert_allclose(
        explained.values.sum(axis=1) + explained.base_values, model.predict(X[:5])
    )
    with pytest.raises(AttributeError, match="prediction='mean'"):
        _ = fair().fit(X, y).coef_


def test_an_unfair_mean_is_reported():
    X, y = table()
    X["proxy"] += 20 * X["group"]
    model = fair(prediction="mean", drop_sensitive=True)
    with pytest.warns(FairnessWarning, match="use prediction='draw'"):
        model.fit(X, y + 20 * X["group"])
    assert model.gap_ == gap(model.predict(X), X["group"]) > 0.1
    assert model.coef_[0] == 0


def test_the_group_is_not_needed_to_predict():
    X, y = table()
    features = X.drop(columns="group")
    dropped = fair(drop_sensitive=True).fit(X, y)
    beside = fair(sensitive_columns=None).fit(features, y, sensitive_features=X["group"])
    np.testing.assert_allclose(dropped.predict(features), beside.predict(features))
    np.testing.assert_allclose(dropped.predict(X.assign(group=9)), beside.predict(features))
    assert dropped.gap_ < 0.07


def test_text_blanks_and_any_index_reach_a_pipeline():
    X, y = table()
    X = X.assign(group=X["group"].map({0: "a", 1: "b"}), x=X["x"].mask(X.index % 9 == 0))
    encode = make_column_transformer((OneHotEncoder(), ["group"]), remainder=SimpleImputer())
    model = fair(make_pipeline(encode, LinearRegression())).fit(X[::-1], y[::-1], np.ones(len(y)))
    assert gap(model.predict(X), X["group"]) < 0.07


@pytest.mark.parametrize("container", ["sparse", "polars"])
def test_other_containers(container):
    X, y = table()
    make = sparse.csr_array if container == "sparse" else pytest.importorskip("polars").from_pandas
    predicted = fair(sensitive_columns=0).fit(make(X), y).predict(make(X))
    np.testing.assert_allclose(predicted, fair().fit(X, y).predict(X), atol=1e-3)


def test_convergence_and_progress(capsys):
    X, y = table()
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        stopped = fair(max_iter=5).fit(X, y)
    assert stopped.n_iter_ == 5 and stopped.expected_gap_ <= 0.055
    assert capsys.readouterr() == ("", "")
    model = fair(verbose=True).fit(X, y)
    assert f"to {model.n_iter_} of at most 300, error so far" in capsys.readouterr().err


def test_too_few_rows_for_the_tolerance():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fair(tolerance=0.02).fit(*table(200))
    assert any("rows cannot show tolerance=0.02" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerance": 5}, "tolerance must be a number from 0 to 1; got 5"),
        ({"n_thresholds": 1}, "n_thresholds must be"),
        ({"prediction": "average"}, "prediction cannot be 'average'"),
        ({"estimator": LogisticRegression()}, "must be a regressor"),
        ({"estimator": FrozenEstimator(Ridge())}, "use BarycenterRegressor"),
        ({"n_thresholds": 1000, "sensitive_columns": lambda X: np.arange(400) % 101}, "limit"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        fair(**settings).fit(*table(400))


def test_the_draws_meet_the_tolerance_on_a_skewed_count():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        group = rng.random(3000) < 0.12
        X = pd.DataFrame({"group": group * 1, "x": rng.normal(0.8 * group)})
        y = rng.poisson(np.exp(0.7 * X["x"] + 0.5 * group - 1)) * (rng.random(3000) < 0.5)
        assert gap(fair().fit(X, y).predict(X), X["group"]) <= 0.05


def test_a_model_that_overfits_is_judged_on_rows_that_it_has_not_seen():
    (X, y), (new, truth) = table(1500), table(20_000)
    tree = DecisionTreeRegressor(min_samples_leaf=3, random_state=0)
    model = fair(tree, drop_sensitive=True, max_iter=40).fit(X, y)
    predicted = model.predict(new)
    assert gap(predicted, new["group"]) == pytest.approx(model.gap_, abs=0.04)
    assert np.mean((predicted - truth) ** 2) == pytest.approx(model.cost_, rel=0.15)


def test_overfitting_is_seen_in_a_small_table_too():
    (X, y), (new, truth) = table(160), table(5000, seed=1)
    model = fair(DecisionTreeRegressor(random_state=0), tolerance=1).fit(X, y)
    assert model.cost_ == pytest.approx(np.mean((model.predict(new) - truth) ** 2), rel=0.4)
    # A model that cannot be fitted to the folds is judged on its own rows.
    assert fair(KNeighborsRegressor(45), tolerance=1).fit(X[:50], y[:50]).constraint_met_


def test_it_says_when_it_predicts_one_number():
    X, y = table(500)
    noise = np.random.default_rng(1).normal(0, 10, len(y))
    with pytest.warns(FairnessWarning, match="nearly all one number"):
        model = fair(DecisionTreeRegressor(random_state=0), tolerance=0.03, max_iter=40)
        model.fit(X, y + 5 * X["group"] + noise)
    assert np.mean(np.isclose(model.predict(X), np.mean(y + 5 * X["group"] + noise))) > 0.85


def test_it_says_once_that_a_draw_picks_the_model():
    X, y = table()
    with pytest.warns(FairnessWarning) as caught:
        model = fair().fit(X, y)
    values, chances = mixture(model, X)
    spread = np.sqrt(
        np.mean((chances * (values - (chances * values).sum(axis=0)) ** 2).sum(axis=0))
    )
    assert [warning.message.kind for warning in caught] == ["drawn"] and model.drawn_share_ == 1
    assert caught[0].message.spread == pytest.approx(spread)
    assert model.constraint_met_ == (model.gap_ <= 0.05)


@pytest.mark.parametrize(
    "learner",
    [
        QuantileRegressor(quantile=0.9),
        make_pipeline(
            SimpleImputer(), HistGradientBoostingRegressor(loss="quantile", quantile=0.9)
        ),
    ],
)
def test_a_quantile_model_is_refused(learner):
    with pytest.raises(InputError, match="BarycenterRegressor"):
        fair(learner).fit(*table())
