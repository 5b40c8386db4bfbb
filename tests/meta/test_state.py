"""A fitted estimator is saved as its own class, the user's models, and plain values."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import fairkit

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

TWO = {"sensitive_columns": ["g", "h"]}
LOGISTIC = LogisticRegression()
MODELS = [
    fairkit.GroupThresholdClassifier(LOGISTIC, constraint="equalized_odds", fn_cost="b", **TWO),
    fairkit.GroupThresholdClassifier(
        LOGISTIC, costs={"a": {0: 1, 1: -1}, "b": -0.1, "c": 0}, **TWO
    ),
    fairkit.GroupFreeClassifier(DecisionTreeClassifier(max_depth=2), **TWO),
    fairkit.RejectOptionClassifier(LOGISTIC, sensitive_columns="g"),
    fairkit.BarycenterClassifier(LOGISTIC, **TWO),
    fairkit.BarycenterRegressor(LinearRegression(), **TWO),
    fairkit.DemographicParityRegressor(max_iter=20, tol=1e9, tolerance=0.5, **TWO),
    fairkit.ReweighingClassifier(LOGISTIC, **TWO),
    fairkit.BlindedClassifier(LOGISTIC, **TWO),
    fairkit.AdversarialDebiasingClassifier(max_iter=10, **TWO),
    fairkit.ProxyRemover(**TWO),
]


def table(n):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"g": rng.integers(2, size=n), "h": rng.integers(2, size=n)})
    X = X.assign(a=rng.normal(size=n) + X["g"], b=rng.lognormal(size=n))
    return X, (X["a"] + rng.normal(size=n) > 0.5) * 1


def answers(model, X):
    return np.asarray(getattr(model, "predict" if hasattr(model, "predict") else "transform")(X))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_it_is_plain_and_skops_can_save_it(model):
    skops = pytest.importorskip("skops.io")
    X, y = table(2000)
    saved = pickle.dumps(model.fit(X, y))
    assert set(re.findall(rb"fairkit\.[a-z_.]+|pandas", saved)) == {type(model).__module__.encode()}

    dumped = skops.dumps(model)
    for loaded in (
        pickle.loads(saved),
        skops.loads(dumped, trusted=skops.get_untrusted_types(data=dumped)),
    ):
        np.testing.assert_array_equal(answers(loaded, X), answers(model, X))
        for name, value in vars(model).items():
            if isinstance(value, pd.Series | pd.DataFrame):
                assert (
                    value.equals(getattr(loaded, name))
                    and value.index.names == getattr(loaded, name).index.names
                )


def test_it_holds_no_training_rows():
    small, large = (len(pickle.dumps(MODELS[0].fit(*table(n)))) for n in (1000, 20_000))
    assert large < small + 1000


def test_a_later_format_is_refused():
    state = MODELS[0].__getstate__() | {"_format": 99}
    with pytest.raises(fairkit.InputError, match="format 99"):
        fairkit.GroupThresholdClassifier(LOGISTIC).__setstate__(state)
