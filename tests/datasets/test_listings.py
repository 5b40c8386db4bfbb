import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, skew
from sklearn.linear_model import LinearRegression

from fairkit.datasets import make_listings


def direct_gap(frame):
    """What a Black host adds to the log price when every other feature is held fixed."""
    X = pd.get_dummies(frame.drop(columns="price"), dtype=float).drop(columns="host_race_White")
    model = LinearRegression().fit(X, np.log(frame["price"]))
    return model.coef_[X.columns.get_loc("host_race_Black")]


def test_one_seed_gives_one_table_of_21_features_and_skewed_prices():
    listings = make_listings(random_state=3)
    X, y = make_listings(random_state=3, return_X_y=True)
    assert X.shape == (3884, 21) and listings.sensitive_columns == ["host_race"]
    assert X.equals(listings.data) and y.equals(listings.target)
    assert not y.equals(make_listings(random_state=4).target)
    assert listings.frame.notna().all(axis=None) and y.min() > 0 and skew(y) > 1
    assert (X["accommodates"] >= X["beds"]).all() and X["minimum_nights"].max() < 7
    assert X.filter(like="review_scores").stack().between(1, 5).all()


@pytest.mark.parametrize(("gap", "routed"), [(0.2, 0), (0, 0), (-0.1, 0), (0.2, 0.5), (0.15, 1)])
def test_the_gap_is_as_large_and_as_direct_as_asked(gap, routed):
    frame = make_listings(60_000, price_gap=gap, through_neighbourhood=routed, random_state=0).frame
    means = frame.groupby("host_race")["price"].mean()
    # About three standard errors each.
    assert means["Black"] / means["White"] == pytest.approx(1 - gap, abs=0.016)
    assert direct_gap(frame) == pytest.approx((1 - routed) * np.log(1 - gap), abs=0.008)
    p = chi2_contingency(pd.crosstab(frame["host_race"], frame["neighbourhood"])).pvalue
    assert (p < 0.001) == (routed > 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": 10**9}, "n_samples must be"),
        ({"price_gap": 20}, "price_gap must be .* got 20"),
        ({"black_share": 1}, "black_share must be"),
        ({"price_gap": 0.6, "through_neighbourhood": 1}, "a gap of 60%.*Lower one"),
    ],
)
def test_impossible_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        make_listings(**options)
