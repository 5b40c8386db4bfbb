import joblib
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import recall_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import ExtraTreeClassifier

from fairkit.datasets import make_lending
from fairkit.simulation import Firm, LendingEcosystem

X, y = make_lending(2000, random_state=0, return_X_y=True)
MODEL = GaussianNB().fit(X, y)


def summary(*firms, n_jobs=None):
    return LendingEcosystem(firms).run(5, 3, random_state=0, n_jobs=n_jobs).summary


@pytest.fixture
def spy():
    """A classifier that approves scores above 650, and keeps the tables it is fitted on."""

    class Spy(ClassifierMixin, BaseEstimator):
        fits = []  # noqa: RUF012

        def fit(self, X, y):
            self.fits.append((X, y))
            self.classes_ = np.unique(y)
            return self

        def predict(self, X):
            return (X["credit_score"] > 650).astype(int)

    model = Spy().fit(X, y)
    model.fits.clear()
    return model


def test_first_cycle_matches_the_model_on_generated_rows():
    setting = {"protected_share": 0.3, "feature_noise": {"protected": 3, "other": 0.5}}
    rows, repaid = make_lending(200_000, random_state=1, return_X_y=True, **setting)
    market = LendingEcosystem([MODEL], n_individuals=10_000, n_applicants=10_000, **setting)
    measured = market.run(1, 20, random_state=0).overall.loc["firm_1"]
    for flag, column in enumerate(["tpr_other", "tpr_protected"]):
        members = rows["protected"] == flag
        expected = recall_score(repaid[members], MODEL.predict(rows[members]))
        assert measured[column] == pytest.approx(expected, abs=0.012)  # four standard errors


@pytest.mark.parametrize("refit_every", [None, 2])
def test_labels_and_containers_do_not_matter(refit_every):
    def run(rows, labels, **parameters):
        model = GaussianNB().fit(rows, labels)
        return summary(Firm(estimator=model, refit_every=refit_every, **parameters))

    expected = run(X, y)
    assert_frame_equal(run(X, y.astype(bool)), expected)
    assert_frame_equal(run(X, 1 - y, favorable_label=0), expected)
    assert_frame_equal(run(X, 1 - y, favorable_label=0, threshold=0.5), expected)
    assert_frame_equal(run(X, y.map({0: "unpaid", 1: "paid"}), favorable_label="paid"), expected)
    assert_frame_equal(run(X.to_numpy(), y), expected)
    assert_frame_equal(run(X[X.columns[::-1]], y), expected)


def test_a_model_may_be_frozen_or_use_some_columns():
    blind = GaussianNB().fit(X[["credit_score"]], y)
    assert_frame_equal(summary(FrozenEstimator(blind)), summary(blind))


def test_a_threshold_may_differ_by_group():
    rates = summary(Firm({"protected": 1, "other": 0}, estimator=MODEL))
    assert (rates["parity_gap"] == 1).all()


def test_a_model_decides_only_on_its_own_applicants():
    market = LendingEcosystem([MODEL, MODEL], n_applications=1)
    overall = market.run(5, 20, random_state=0).overall
    assert overall["tpr_other"].max() - overall["tpr_other"].min() < 0.04


@pytest.mark.parametrize(("window", "cycles"), [(None, [(1, 2), (1, 4)]), (1, [(2, 2), (4, 4)])])
def test_refits_see_exactly_the_loans_made(spy, window, cycles):
    firms = [Firm(estimator=spy, refit_every=2, refit_window=window), Firm(0.7, 0.9)]
    runs = LendingEcosystem(firms).run(6, 2, random_state=0, keep_runs=True).runs
    books = runs.query("firm == 'firm_1'").set_index(["run", "cycle"])
    periods = [books.loc[run].loc[first:last].sum() for run in (1, 2) for first, last in cycles]
    for (rows, repaid), period in zip(spy.fits, periods, strict=True):
        assert rows.dtypes.equals(X.dtypes)
        assert rows["credit_score"].min() > 650
        assert rows["protected"].sum() == period["loans_protected"]
        assert len(rows) == period["loans_protected"] + period["loans_other"]
        assert (repaid == 0).sum() == period["defaults_protected"] + period["defaults_other"]


def test_training_data_joins_the_loans(spy):
    summary(Firm(estimator=spy, refit_every=4, training_data=(X, y)))
    rows, repaid = spy.fits[0]
    assert len(rows) > len(X)
    assert_frame_equal(rows.head(len(X)), X)
    assert repaid[: len(X)].tolist() == y.tolist()


def test_a_refit_takes_effect_in_the_next_cycle_and_leaves_the_original():
    means = MODEL.theta_.copy()
    fixed, refitted = summary(MODEL), summary(Firm(estimator=MODEL, refit_every=3))
    changed = ~np.isclose(fixed["approval_other"], refitted["approval_other"])
    assert fixed["cycle"][changed].min() == 4
    np.testing.assert_array_equal(MODEL.theta_, means)


def test_a_firm_without_loans_keeps_its_model_and_says_so():
    never = DummyClassifier(strategy="constant", constant=0).fit(X, y)
    with pytest.warns(FitFailedWarning, match="'shy' kept .* 6 of 6 refits.* a default"):
        rates = summary(Firm(estimator=never, refit_every=2, name="shy"))
    assert (rates["approval_other"] == 0).all()


def test_unseeded_models_follow_the_seed_of_the_run():
    coin = DummyClassifier(strategy="uniform").fit(X, y)
    firms = [coin, Firm(estimator=ExtraTreeClassifier().fit(X, y), refit_every=2)]
    with joblib.parallel_config(backend="threading"):
        assert_frame_equal(summary(*firms, n_jobs=2), summary(*firms), check_exact=True)
    assert coin.random_state is None


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"estimator": GaussianNB()}, "not fitted; fit it first"),
        ({"estimator": GaussianNB}, "fitted scikit-learn classifier"),
        ({"estimator": LinearRegression().fit(X, y)}, "two classes"),
        ({"estimator": GaussianNB().fit(X.assign(age=1), y)}, "fitted on 'age'"),
        ({"estimator": GaussianNB().fit(X.to_numpy()[:, :3], y)}, "3 unnamed columns"),
        ({"estimator": GaussianNB().fit(X, y.map({0: "unpaid", 1: "paid"}))}, "means repaid"),
        ({"estimator": RidgeClassifier().fit(X.iloc[:, :1], y), "threshold": 0.5}, "predict_proba"),
        ({"estimator": FrozenEstimator(MODEL), "refit_every": 2}, "never refitted"),
        ({"threshold": MODEL}, r"write Firm\(estimator="),
        ({"favorable_label": 2}, "favorable_label=2"),
        ({"sophistication": 0.9}, "no effect"),
        ({"refit_every": 0}, "refit_every must be"),
        ({"training_data": (X, y)}, "training_data needs refit_every"),
        ({"refit_every": 2, "training_data": X}, "must be a pair"),
        ({"refit_every": 2, "training_data": (pd.DataFrame(), y)}, "lacks the columns"),
        ({"refit_every": 2, "training_data": (X, y[:5])}, "one label for each"),
        ({"refit_every": 2, "training_data": (X, y + 1)}, "holds 2"),
    ],
)
def test_unusable_models(parameters, message):
    with pytest.raises(ValueError, match=message):
        Firm(**{"estimator": MODEL} | parameters)


def test_the_lower_half_needs_thresholds():
    with pytest.raises(ValueError, match="'firm_1' has none"):
        LendingEcosystem([MODEL, Firm(0.7, 0.9)], apply_to="lower_threshold")
