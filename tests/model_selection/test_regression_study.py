from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from fairkit import DemographicParityRegressor, FairnessWarning
from fairkit.metrics import regression_parity_difference
from fairkit.model_selection import error_of_fairness, regression_frontier
from fairkit.model_selection._comparison.regression_result import _fair_method

pytestmark = pytest.mark.filterwarnings("ignore:.*random draw:fairkit.FairnessWarning")
SETTINGS = {"sensitive_columns": "group", "random_state": 0}


def table(n=6000):
    """The best prediction is x + 2 · group, with an error of 1 and a gap of Φ(1) − ½."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"group": np.arange(n) % 2, "x": rng.normal(size=n)})
    return X, X["x"] + 2 * X["group"] + rng.normal(size=n)


def price(tolerance):
    """The added error of moving the groups' means together until the gap is the tolerance."""
    return max(1 - stats.norm.ppf(0.5 + min(tolerance, 0.49)), 0) ** 2


@pytest.fixture(scope="module")
def study():
    return error_of_fairness(None, *table(), n_splits=4, **SETTINGS)


@pytest.mark.parametrize("method", ["reduction", "barycenter"])
def test_the_frontier_follows_the_closed_form(method):
    frontier = regression_frontier(
        None, *table(20_000), method=method, tolerances=[1, 0.2, 0.05], **SETTINGS
    )
    assert frontier["tolerance"].tolist() == [0.05, 0.2, 1]
    truth = {"price": [price(0.05), price(0.2), 0], "gap": [0.05, 0.2, stats.norm.cdf(1) - 0.5]}
    np.testing.assert_allclose(frontier["price"], truth["price"], atol=0.06)
    np.testing.assert_allclose(frontier["train_gap"], truth["gap"], atol=0.01)
    assert (frontier["gap_low"] < truth["gap"]).all() and (
        truth["gap"] < frontier["gap_high"]
    ).all()
    # The squared error of a standard normal has a variance of 2.
    half = frontier["error_high"].iloc[-1] - frontier["error"].iloc[-1]
    assert half == pytest.approx(1.96 * np.sqrt(2 / 6000), rel=0.1)


def test_default_tolerances_end_at_the_plain_model_and_warn_once():
    with pytest.warns(FairnessWarning, match="warned at tolerance 0.01.*cannot show") as caught:
        frontier = regression_frontier(None, *table(1500), **SETTINGS)
    assert len(caught) == 1
    assert frontier["tolerance"].iloc[-1] == 0.5
    assert frontier["price"].iloc[-1] == 0 < frontier["price"].iloc[-2]


def test_the_study_finds_the_known_prices(study):
    expected = {"default": 0, "blinded": 1, "reduction": price(0.05), "barycenter": price(0.05)}
    assert study.summary["price"].to_dict() == pytest.approx(expected, abs=0.08)
    assert study.summary["gap"].tolist() == pytest.approx([0.34, 0.025, 0.06, 0.06], abs=0.02)
    assert study.comparison.at[("reduction", "error"), "p"] < 0.01
    # The mean of Kolmogorov's distribution, for 600 of 1,200 test rows.
    assert study.chance_gap == pytest.approx(0.869 * np.sqrt(1 / 600 - 1 / 1200), rel=0.25)
    rmse = study.summary["rmse"]
    assert study.summary["rmse_price"].to_numpy() == pytest.approx(rmse - rmse["default"])
    assert f"{rmse[study.fair_method] / rmse['default'] - 1:.1%}" in study.answer


def test_the_tables_agree_with_each_other(study):
    shares = study.breakdown["share"] * study.breakdown["error"]
    np.testing.assert_allclose(shares.groupby("method", sort=False).sum(), study.summary["error"])
    rows = study.predictions
    gap = regression_parity_difference(None, rows["reduction"], sensitive_features=rows.index)
    assert gap == study.splits.at[("reduction", 0), "gap"]
    point = study.frontier.set_index("tolerance").loc[0.05]
    assert point["error"] == pytest.approx(study.summary.at["barycenter", "error"])


def test_one_seed_gives_one_result_and_a_model_that_meets_the_tolerance(study):
    X, y = table()
    with parallel_config(backend="threading"):
        again = error_of_fairness(
            None, X, y, n_splits=4, methods="barycenter", n_jobs=2, **SETTINGS
        )
    pd.testing.assert_frame_equal(again.splits.loc["barycenter"], study.splits.loc["barycenter"])
    assert again.fair_estimator.fit(X, y).gap_ == pytest.approx(0.05, abs=0.01)


def test_a_method_that_is_fair_only_on_its_training_rows_is_not_chosen(monkeypatch):
    X, y = table(1500)
    # Whatever its fit found, on new rows the reduction goes by the group.
    monkeypatch.setattr(
        DemographicParityRegressor, "predict", lambda _, X: (X["x"] + 2 * X["group"]).to_numpy()
    )
    with pytest.warns(FairnessWarning, match="reduction: the gap on test rows.*overfits"):
        result = error_of_fairness(None, X, y, n_splits=3, **SETTINGS)
    assert result.summary.at["reduction", "error"] < result.summary.at["barycenter", "error"]
    assert result.fair_method == "barycenter"


def test_rows_without_weight_and_a_key_have_no_say():
    X, y = table(1000)
    settings = {"methods": "blinded", "n_splits": 2, **SETTINGS}
    plain = error_of_fairness(None, X[:900], y[:900], **settings)
    other = error_of_fairness(
        None, X.assign(id=y), y, sample_weight=X.index < 900, key_column="id", **settings
    )
    pd.testing.assert_frame_equal(plain.summary, other.summary)
    assert plain.fair_method is None and plain.frontier is None


def test_a_frozen_model_can_only_be_adjusted():
    X, y = table(1000)
    frozen = FrozenEstimator(LinearRegression().fit(X, y))
    result = error_of_fairness(frozen, X, y, n_splits=2, **SETTINGS)
    assert result.summary.index.tolist() == ["default", "barycenter"]
    with pytest.raises(ValueError, match="never retrained"):
        error_of_fairness(frozen, X, y, methods=["reduction"], **SETTINGS)


@pytest.mark.parametrize(
    ("analysis", "settings", "message"),
    [
        (regression_frontier, {"method": "barycentre"}, "Did you mean 'barycenter'"),
        (regression_frontier, {"tolerances": []}, "tolerances is empty"),
        (regression_frontier, {"tolerances": [5]}, "from 0 to 1; got 5"),
        (error_of_fairness, {"sensitive_columns": None}, "name the column"),
        (error_of_fairness, {"sensitive_columns": lambda X: X.index < 2}, "at least 3"),
        (error_of_fairness, {"methods": ["reject_option"]}, "methods cannot be"),
    ],
)
def test_bad_settings(analysis, settings, message):
    with pytest.raises(ValueError, match=message):
        analysis(None, *table(100), **SETTINGS | settings)


def test_a_constant_is_not_recommended():
    settings = {"tolerance": 0, "n_splits": 3, **SETTINGS}
    with pytest.warns(FairnessWarning):
        alone = error_of_fairness(None, *table(500), methods="reduction", **settings)
    assert "predicts no better than the mean" in alone.answer
    names = pd.Index(["reduction", "barycenter"], name="method")
    splits = pd.DataFrame({"gap": [0, 0.06], "error": [2, 1], "r2": [-0.01, 0.5]}, names)
    splits = pd.concat(dict.fromkeys(range(3), splits), names=["split"])
    runs = SimpleNamespace(fair_methods=list(names), test_size=0.2)
    assert _fair_method(runs, splits, 0.05, chance=0.03) == "barycenter"
    assert _fair_method(runs, splits, 0.02, chance=0.03) == "reduction"


def test_a_gap_that_is_all_noise_is_not_said_to_meet_the_tolerance(study):
    summary = study.summary.assign(gap=study.summary["gap"] + 0.6)
    assert study.answer.startswith("Use ")
    assert "cannot be checked" in replace(study, summary=summary, chance_gap=0.7).answer
