import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from fairkit import BlindedClassifier, GroupThresholdClassifier
from fairkit.datasets import make_clickstream
from fairkit.inspection import proxy_report
from fairkit.plotting import ProxyDisplay

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

X, y = make_clickstream(3000, random_state=0, return_X_y=True)
BLIND = X.drop(columns="gender")
TREES = XGBClassifier(n_estimators=30, max_depth=3)
LINEAR = make_pipeline(StandardScaler(), LogisticRegression())


@pytest.mark.parametrize("learner", [TREES, LINEAR])
def test_it_finds_the_planted_proxies_and_explains_the_blind_models_gap(learner):
    model = BlindedClassifier(learner, sensitive_columns="gender").fit(X, y)
    report = proxy_report(model, X)
    assert set(report.index[:2]) == {"visit_depth", "pages"}
    assert report.iloc[-1][["importance", "is_sensitive"]].tolist() == [0, True]
    means = pd.Series(model.predict_proba(X)[:, 1]).groupby(X["gender"]).mean()
    assert report.attrs["score_gap"] == pytest.approx(means["male"] - means["female"])
    assert report["gap_contribution"].sum() == pytest.approx(report.attrs["score_gap"], abs=0.005)
    # The bare model, which was fitted without the column, gives the same.
    bare = proxy_report(model.estimator_, X, sensitive_columns="gender")
    pd.testing.assert_frame_equal(bare, report)


def test_without_proxies_ids_and_noise_tell_nothing():
    plain, target = make_clickstream(5000, proxy_strength=0, random_state=0, return_X_y=True)
    plain["id"] = plain.index.astype(str)
    model = make_pipeline(make_column_transformer((StandardScaler(), ["pages"])), RidgeClassifier())
    report = proxy_report(model, plain, target, sensitive_columns="gender", n_samples=10)
    # By chance alone, one feature's AUROC has a standard deviation of 0.013 here.
    aucs = report["group_auc"].drop("gender")
    assert aucs.mean() == pytest.approx(0.5, abs=0.02)
    assert aucs["id"] == pytest.approx(0.5, abs=0.04)


def test_a_linear_model_has_the_closed_forms():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=20_000)
    table = np.column_stack(
        [rng.normal(groups), rng.normal(size=20_000), rng.normal(0, 1 + groups)]
    )
    slopes = np.array([2.0, -1.0, 0.0])
    report = proxy_report(LinearRegression(), table, table @ slopes, sensitive_features=groups)
    report = report.sort_index()
    importance = np.abs((table - table.mean(axis=0)) * slopes).mean(axis=0)
    np.testing.assert_allclose(report["importance"], importance, rtol=0.15, atol=1e-9)
    np.testing.assert_allclose(report["gap_contribution"], [2, 0, 0], atol=0.08)
    # A difference in spread tells the group too, though it is no correlation.
    aucs = [stats.norm.cdf(2**-0.5), 0.5, 2 / np.pi * np.arctan(2)]
    np.testing.assert_allclose(report["group_auc"], aucs, atol=0.015)


def test_text_columns_keep_their_names_and_groups_move_together():
    rng = np.random.default_rng(0)
    old = np.where((X["gender"] == "male") & (X["age"] > 40), "old", "young")  # no old women
    shop = np.where(rng.random(3000) < 0.9, X["gender"].map({"male": "tools"}), "books")
    table = X[["pages", "gender"]].assign(old=old, shop=shop)
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), (StandardScaler(), ["pages"]))
    model = GroupThresholdClassifier(
        make_pipeline(encode, LogisticRegression()),
        sensitive_columns=["gender", "old"],
        tolerance=0.05,
        cv=2,
    ).fit(table, y)
    report = proxy_report(model, table, n_samples=30)
    assert list(report.index) == ["shop", "pages", "gender × old"]
    assert (report["importance"] > 0).all()
    in_polars = proxy_report(model, pl.from_pandas(table.fillna({"shop": "books"})), n_samples=30)
    in_pandas = proxy_report(model, table.fillna({"shop": "books"}), n_samples=30)
    pd.testing.assert_frame_equal(in_polars, in_pandas)


def test_groups_in_a_column_an_index_level_or_beside_x_agree():
    def report(table, **where):
        columns = where.get("sensitive_columns")
        model = GroupThresholdClassifier(
            LINEAR, sensitive_columns=columns, drop_sensitive=True, tolerance=0.05, cv=2
        )
        return proxy_report(model, table, y, n_samples=20, **where)

    expected = report(X, sensitive_columns="gender")
    assert expected.loc["gender", "importance"] > 0
    for result in (
        report(X.set_index("gender"), sensitive_columns="gender"),
        report(BLIND, sensitive_features=X["gender"]),
    ):
        pd.testing.assert_frame_equal(result, expected)


def test_sparse_input_pos_label_and_weights():
    table, groups = BLIND.to_numpy(), X["gender"]
    model = RidgeClassifier().fit(table, y)
    options = {"sensitive_features": groups, "n_samples": 20}
    dense = proxy_report(model, table, **options)
    pd.testing.assert_frame_equal(proxy_report(model, sparse.csr_array(table), **options), dense)
    assert dense.attrs["lowest_group"] == "female"
    assert proxy_report(model, table, pos_label=0, **options).attrs["lowest_group"] == "male"
    only_short = proxy_report(model, table, sample_weight=X["pages"] == 6, **options)
    assert only_short.loc["x3", ["group_auc", "importance"]].tolist() == pytest.approx([0.5, 0])


def test_bad_input_is_named():
    with pytest.raises(NotFittedError, match="Fit it first, or pass y"):
        proxy_report(LINEAR, X, sensitive_columns="gender")
    with pytest.raises(ValueError, match="The groups are needed"):
        proxy_report(LINEAR, X, y)
    with pytest.raises(ValueError, match="at most 1,000 columns"):
        proxy_report(LINEAR, np.zeros((4, 1001)), sensitive_columns=0)
    with pytest.raises(ValueError, match="estimator must be a model"):
        proxy_report(X, y, sensitive_columns="gender")


def test_the_display_draws_the_report():
    import matplotlib.pyplot as plt

    model = BlindedClassifier(LINEAR, sensitive_columns="gender")
    display = ProxyDisplay.from_estimator(model, X, y, n_samples=10, max_features=2)
    shown = display.report.iloc[[0, 1, -1]]
    assert [label.get_text() for label in display.axes_[0].get_yticklabels()] == list(shown.index)
    for name, bars in display.bars_.items():
        np.testing.assert_allclose([bar.get_width() for bar in bars], shown[name])
    assert len(display.plot(plt.subplots()[1]).bars_) == 2
    with pytest.raises(ValueError, match="give the table of proxy_report"):
        ProxyDisplay.from_result(X)
