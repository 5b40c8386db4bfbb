import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.stats import ks_2samp
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.tree import DecisionTreeRegressor

from fairkit import BarycenterClassifier, BarycenterRegressor, FairnessWarning
from fairkit.metrics import regression_parity_difference

pytestmark = pytest.mark.filterwarnings("ignore:A random draw")


class GivenValues(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return X["value"].to_numpy()


def adjust(**settings):
    frozen = FrozenEstimator(GivenValues().fit(None, None))
    return BarycenterRegressor(frozen, sensitive_columns="group", random_state=0, **settings)


def table(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    group = (rng.random(n) < 0.2).astype(int)
    return pd.DataFrame({"group": group, "value": rng.normal(3 * group, 1 + group)})


def gap(model, X):
    return regression_parity_difference(None, model.predict(X), sensitive_features=X["group"])


def test_normal_groups_meet_at_the_closed_form():
    X = table(50_000)
    model = adjust().fit(X, None)
    z = np.linspace(-2, 2, 9)
    new = pd.DataFrame({"group": np.repeat([0, 1], 9), "value": np.append(z, 3 + 2 * z)})
    np.testing.assert_allclose(model.predict(new), np.tile(0.6 + 1.2 * z, 2), atol=0.06)
    assert model.gap_ < 0.002 and gap(model, table(50_000, seed=1)) < 0.02


def test_no_other_way_to_exact_parity_has_less_error():
    a, b = np.random.default_rng(0).gamma([[1], [4]], size=(2, 50))
    X = pd.DataFrame({"group": np.repeat([0, 1], 50), "value": np.append(a, b)})
    model = adjust().fit(X, X["value"])
    costs = (a[:, None] - b) ** 2 / 4  # a pair of rows meets halfway
    assert model.cost_ == pytest.approx(costs[linear_sum_assignment(costs)].mean())
    assert model.gap_ < 1e-12


def test_strength_interpolates():
    X = table()
    none, some, full = (adjust(strength=s).fit(X, None).predict(X) for s in (0, 0.3, 1))
    np.testing.assert_array_equal(none, X["value"])
    np.testing.assert_allclose(some, 0.7 * none + 0.3 * full)


@pytest.mark.parametrize("n_quantiles", [5, 1000])
def test_the_order_within_a_group_is_kept_beyond_the_rows_seen(n_quantiles):
    model = adjust(n_quantiles=n_quantiles).fit(table(), None)
    for group in (0, 1):
        new = pd.DataFrame({"group": group, "value": np.linspace(-30, 30, 5000)})
        assert (np.diff(model.predict(new)) > 0).all()


def test_tied_predictions_are_spread_by_a_key():
    X = table(8000).round()
    with pytest.warns(FairnessWarning, match="Set key_column"):
        adjust().fit(X, None)
    X["id"] = np.arange(len(X))
    with pytest.warns(FairnessWarning, match="A random draw"):
        model = adjust(key_column="id").fit(X, None)
    assert model.drawn_share_ > 0.99
    assert model.gap_ == gap(model, X) < 0.02
    ranges = X.assign(fair=model.predict(X)).groupby(["group", "value"])["fair"].agg(["min", "max"])
    for group in (0, 1):
        assert (np.diff(ranges.loc[group].to_numpy().ravel()) >= 0).all()
    np.testing.assert_array_equal(model.predict(X[::-7]), model.predict(X)[::-7])


@pytest.mark.parametrize("cv", [5, 0.5])
@pytest.mark.parametrize("depth", [2, None], ids=["tied", "overfitted"])
def test_a_tree_is_fair_on_new_rows(depth, cv):
    X = table(8000)
    y = X["value"] + np.random.default_rng(1).normal(0, 3 - 3 * X["group"])
    tree = DecisionTreeRegressor(max_depth=depth, random_state=0)
    model = BarycenterRegressor(tree, sensitive_columns="group", cv=cv, random_state=0).fit(X, y)
    assert gap(model, table(20_000, seed=2)) < 0.05


def test_a_table_sorted_by_group_gives_the_same_model():
    X = table()
    y = X["value"] + 5 * X["group"] + np.random.default_rng(1).normal(size=len(X))
    order = np.argsort(X["group"], kind="stable")
    model = BarycenterRegressor(LinearRegression(), sensitive_columns="group")
    as_given = model.fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(X.iloc[order], y.iloc[order]).predict(X), as_given)
    assert gap(model, X) < 0.02


def test_a_weight_counts_as_repeated_rows():
    X = table(500)
    weights = np.random.default_rng(0).integers(4, size=500)
    repeated = adjust().fit(X.loc[X.index.repeat(weights)], None)
    with pytest.warns(FairnessWarning, match="76 rows are too few"):
        weighted = adjust().fit(X, None, weights)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X))


def test_the_tables_do_not_grow_with_the_rows():
    small, large = (len(pickle.dumps(adjust().fit(table(n), None))) for n in (50_000, 200_000))
    assert large < 1.1 * small < 100_000


def test_groups_beside_the_table_and_a_splitter_that_needs_groups_of_its_own():
    X = table()
    features, group = X[["value"]], X["group"]
    model = BarycenterRegressor(LinearRegression(), cv=GroupKFold(3))
    model.fit(features, X["value"], sensitive_features=group, groups=X.index % 10)
    predicted = model.predict(features, sensitive_features=group)
    assert regression_parity_difference(None, predicted, sensitive_features=group) < 0.01
    with pytest.raises(ValueError, match="groups are needed"):
        model.predict(features)
    with pytest.raises(ValueError, match="not seen in fit: 2"):
        model.predict(features, sensitive_features=group + 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strength": 2}, "strength must be a number from 0 to 1; got 2"),
        ({"cv": 1}, "cv must be a whole number of at least 2"),
        ({"cv": 500}, "too few for cv=500"),
        ({"cv": 0.01}, "holds out 1 row"),
    ],
)
def test_bad_settings(settings, message):
    X = table(100)
    model = BarycenterRegressor(LinearRegression(), sensitive_columns="group", **settings)
    with pytest.raises(ValueError, match=message):
        model.fit(X, X["value"])


def test_a_small_group_is_named():
    value = np.random.default_rng(0).normal(size=1000)
    X = pd.DataFrame({"group": np.where(np.arange(1000) < 12, "few", "many"), "value": value})
    with pytest.warns(FairnessWarning, match="'few', 12 rows are too few"):
        adjust().fit(X, None)
    adjust(strength=0).fit(X, None)


def test_a_fair_score_is_fair_at_every_cut_off_and_keeps_each_groups_order():
    X, new = table(8000), table(20_000, seed=2)
    y = np.where(
        X["value"] + np.random.default_rng(1).normal(size=len(X)) > X["value"].mean(), "y", "n"
    )
    model = BarycenterClassifier(LogisticRegression(), sensitive_columns="group").fit(X, y)
    plain, fair = (each.predict_proba(new)[:, 1] for each in (model.estimator_, model))
    first = (new["group"] == 0).to_numpy()
    assert (
        ks_2samp(fair[first], fair[~first]).statistic
        < 0.04
        < 0.2
        < ks_2samp(plain[first], plain[~first]).statistic
    )
    assert (np.diff(fair[first][np.argsort(plain[first])]) >= 0).all()
    np.testing.assert_array_equal(model.predict(new), np.where(fair > 0.5, "y", "n"))
