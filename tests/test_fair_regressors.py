"""What both fair regressors must do, on public data too."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV
from xgboost import XGBRegressor

from fairkit import BarycenterRegressor, DemographicParityRegressor
from fairkit.metrics import make_fairness_scorer, regression_parity_difference
from fairkit.model_selection import cheapest_within

pytestmark = pytest.mark.filterwarnings("ignore:A random draw")

BOTH = pytest.mark.parametrize("fair", [DemographicParityRegressor, BarycenterRegressor])


@pytest.fixture(scope="module")
def crime(shared):
    table = pd.read_csv(shared / "data" / "communities_crime.csv.gz").fillna(0)
    shares = table[["racepctblack", "racePctWhite", "racePctAsian", "racePctHisp"]]
    white = (shares.idxmax(axis=1) == "racePctWhite").rename("white")
    X = pd.concat([table.drop(columns=[*shares, "ViolentCrimesPerPop"]), white], axis=1)
    return X.astype(float), table["ViolentCrimesPerPop"]


@pytest.fixture(scope="module")
def law_school(shared):
    table = pd.read_csv(shared / "data" / "law_school.csv.gz").dropna()
    X = table.drop(columns=["ugpa", "race"]).assign(white=table["race"] == 7)
    return pd.get_dummies(X, drop_first=True).astype(float), table["ugpa"] / 4


def fit_on_even_rows(fair, estimator, X, y, **settings):
    """The model, and its error and gap on the odd rows."""
    model = fair(estimator, sensitive_columns="white", random_state=0, **settings)
    predicted = model.fit(X[::2], y[::2]).predict(X[1::2]).clip(0, 1)
    gap = regression_parity_difference(None, predicted, sensitive_features=X["white"][1::2])
    return model, mean_squared_error(y[1::2], predicted), gap


def test_communities_and_crime_matches_the_authors_error(crime):
    model, error, _ = fit_on_even_rows(DemographicParityRegressor, None, *crime, tolerance=0.05)
    assert model.gap_ <= 0.08 and error <= 0.0367


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
def test_error_falls_as_the_tolerance_is_loosened(crime):
    fits = [
        fit_on_even_rows(DemographicParityRegressor, None, *crime, tolerance=tolerance)
        for tolerance in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 1)
    ]
    assert (np.diff([(model.cost_, error) for model, error, _ in fits], axis=0) < 0).all()
    assert fits[-1][1:] == pytest.approx((0.0200, 0.46), rel=0.005)


@BOTH
@pytest.mark.parametrize(
    "estimator",
    [LinearRegression(), XGBRegressor(n_estimators=15, max_depth=3, n_jobs=1)],
    ids=["linear", "xgboost"],
)
def test_law_school(law_school, fair, estimator):
    X, y = law_school
    _, error, gap = fit_on_even_rows(fair, estimator, X, y)
    assert gap < 0.08 and error < 0.92 * y[1::2].var()


@pytest.mark.parametrize(
    ("fair", "name", "values"),
    [
        (DemographicParityRegressor, "tolerance", [0.03, 0.07, 1]),
        (BarycenterRegressor, "strength", [1, 0.8, 0]),
    ],
)
def test_a_search_picks_the_most_accurate_fair_candidate(fair, name, values):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"group": rng.integers(2, size=6000), "x": rng.normal(size=6000)})
    y = X["x"] + 2 * X["group"] + rng.normal(size=6000)
    search = GridSearchCV(
        fair(LinearRegression(), sensitive_columns="group", random_state=0),
        {name: values},
        scoring={
            "cost": "neg_mean_squared_error",
            "fairness": make_fairness_scorer("regression_parity", sensitive_columns="group"),
        },
        refit=cheapest_within(0.12),
        cv=2,
        error_score="raise",
    ).fit(X, y)
    assert search.best_params_ == {name: values[1]}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


@BOTH
@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        ([5] * 6, "aaabbb", "y is constant: it is 5.0"),
        ([1, 2, np.nan, 4, 5, 6], "aaabbb", "NaN or infinity in 1 rows, first at position 2"),
        ([1, 2, 3, 4, 5, np.inf], "aaabbb", "NaN or infinity in 1 rows, first at position 5"),
        (range(5), "aaabbb", "X has 6 rows but y has 5"),
    ],
)
def test_bad_targets_and_groups(fair, y, groups, message):
    with pytest.raises(ValueError, match=message):
        fair(LinearRegression()).fit(np.eye(6), list(y), sensitive_features=list(groups))
