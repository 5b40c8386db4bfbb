import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from fairkit import BarycenterRegressor
from fairkit.metrics import regression_parity_difference
from fairkit.plotting import DistributionDisplay

pytestmark = pytest.mark.filterwarnings("error")


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


@pytest.mark.parametrize("seed", range(10))
def test_the_marked_gap_is_the_metric(seed):
    rng = np.random.default_rng(seed)
    groups, weights = np.arange(60) % 3, rng.integers(4, size=60)
    values = rng.normal(groups * (-1) ** seed).round(seed % 3)
    settings = {"sensitive_features": groups, "sample_weight": weights}
    display = DistributionDisplay(None, values, **settings)
    assert display.gap_ == pytest.approx(regression_parity_difference(None, values, **settings))
    above = values >= display.cutoff_
    own = np.average(above, weights=weights * (groups == display.group_))
    assert abs(own - np.average(above, weights=weights)) == pytest.approx(display.gap_)


def test_curves_and_bins_hold_each_groups_shares():
    values, groups = np.array([1, 2, 2, 4, 3, 5]), ["$a$"] * 4 + ["_b"] * 2
    display = DistributionDisplay.from_predictions(None, values, sensitive_features=groups)
    cutoffs, shares = display.lines_["$a$"].get_data()
    np.testing.assert_allclose(shares, (values[:4] >= cutoffs[:, None]).mean(axis=1))
    assert legend(display) == [r"\$a\$", " _b", "All rows", "Gap: 0.500"]
    heights, edges, _ = display.plot(kind="histogram").lines_["$a$"].get_data()
    np.testing.assert_allclose(heights, np.histogram(values[:4], edges)[0] / 4)


def test_a_fair_estimator_brings_its_own_groups():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.integers(2, size=900), "b": rng.integers(2, size=900)})
    X["x"] = rng.normal(X["a"])
    model = BarycenterRegressor(LinearRegression(), sensitive_columns=["a", "b"]).fit(X, X["x"])
    display = DistributionDisplay.from_estimator(model, X)
    assert legend(display)[0] == "0 × 0" and display.gap_ < 0.02
    plain = DistributionDisplay.from_estimator(model.estimator_, X, sensitive_columns="a")
    assert plain.gap_ > 0.15
    with pytest.raises(ValueError, match="groups are needed"):
        DistributionDisplay.from_estimator(model.estimator_, X)


def test_many_groups_an_outlier_and_a_constant():
    groups = np.arange(20_000) % 20
    values = np.random.default_rng(0).normal(groups == 13)
    values[0] = 1e9
    display = DistributionDisplay.from_predictions(None, values, sensitive_features=groups)
    assert display.group_ == 13 and 13 in display.lines_ and display.ax_.get_xlim()[1] < 10
    assert display.ax_.get_legend().get_title().get_text() == "7 of 20 groups"
    assert DistributionDisplay.from_predictions(None, [0, 0], sensitive_features=[0, 1]).gap_ == 0
