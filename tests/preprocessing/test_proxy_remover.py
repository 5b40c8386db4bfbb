import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.preprocessing import CorrelationRemover
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from fairkit import FairnessWarning, ProxyRemover


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    groups = rng.integers(4, size=200)
    columns = {"a": rng.normal(groups), "group": groups, "b": rng.poisson(1 + groups % 2)}
    return pd.DataFrame(columns, index=rng.permutation(200))


@pytest.mark.parametrize("strength", [0, 0.4, 1])
def test_it_equals_fairlearn_on_indicators_of_the_groups(X, strength):
    coded = pd.get_dummies(X, columns=["group"], drop_first=True, dtype=float)
    theirs = CorrelationRemover(sensitive_feature_ids=list(coded)[2:], alpha=strength)
    ours = ProxyRemover(strength, sensitive_columns="group").fit(X[:150])
    expected = theirs.fit(coded[:150]).transform(coded[150:])
    np.testing.assert_allclose(ours.transform(X[150:]), expected, atol=1e-12)


def test_weighted_means_are_equal_and_blanks_stay(X):
    X.loc[::7, "a"] = np.nan
    before, weights = X.copy(), np.random.default_rng(1).random(200)
    result = ProxyRemover(sensitive_columns="group").fit_transform(X, sample_weight=weights)
    pd.testing.assert_frame_equal(X, before)
    pd.testing.assert_series_equal(result["a"].isna(), X["a"].isna())
    known = X["a"].notna()
    for group in range(4):
        rows = known & (X["group"] == group)
        assert np.average(result["a"][rows], weights=weights[rows]) == pytest.approx(
            np.average(X["a"][known], weights=weights[known])
        )


def test_containers_names_and_set_output(X):
    remover = ProxyRemover(sensitive_columns=1)
    expected = remover.fit_transform(X)
    assert list(remover.get_feature_names_out()) == list(expected) == ["a", "b"]
    assert remover.fit_transform(pl.from_pandas(X)).equals(pl.from_pandas(expected))
    np.testing.assert_allclose(remover.fit_transform(X.to_numpy()), expected)
    assert list(remover.set_output(transform="pandas").fit_transform(X.to_numpy())) == ["x0", "x2"]
    assert remover.set_output(transform="polars").fit_transform(X).columns == ["a", "b"]


def test_groups_beside_x_are_routed_through_a_pipeline(X):
    pipeline = make_pipeline(ProxyRemover(), LinearRegression())
    features, groups = X[["a"]], X["group"]
    with config_context(enable_metadata_routing=True):
        pipeline.fit(features, X["a"], sensitive_features=groups)
        predicted = pipeline.predict(features, sensitive_features=groups)
    assert np.ptp(pd.Series(predicted).groupby(groups.to_numpy()).mean()) < 1e-12


def test_text_passes_with_a_warning(X):
    with pytest.warns(FairnessWarning, match="leaves 'town' unchanged"):
        result = ProxyRemover(sensitive_columns="group").fit_transform(X.assign(town="p"))
    assert set(result["town"]) == {"p"}


def test_bad_input_is_named(X):
    with pytest.raises(ValueError, match="strength must be a number from 0 to 1; got 2"):
        ProxyRemover(2, sensitive_columns="group").fit(X)
    remover = ProxyRemover(sensitive_columns=1)
    with pytest.raises(ValueError, match="sparse_output=False"):
        remover.fit(sparse.csr_array(X.to_numpy()))
    with pytest.raises(ValueError, match="not seen in fit: 9"):
        remover.fit(X).transform(X.assign(group=9))
    with pytest.raises(ValueError, match="'a' held numbers in fit"):
        remover.transform(X.assign(a="tall"))
