"""Models that are particular about their columns' types and names."""

import numpy as np
import pandas as pd
import pytest

from fairkit.studies.advice import prepare_cases


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_booster_gets_its_categories_from_cases_that_have_text(library):
    module, rng = pytest.importorskip(library), np.random.default_rng(0)
    home = pd.Categorical(rng.choice(["own", "rent", "other"], 200), ["rent", "own", "other"])
    X = pd.DataFrame({"home": home, "loan amount": rng.normal(size=200)})
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=5, enable_categorical=True)
    else:
        model = module.LGBMClassifier(n_estimators=5, verbose=-1)
    model.fit(X, (home == "own") | (X["loan amount"] > 1))
    cases = prepare_cases(model, X[:6].astype({"home": str}), background=X)
    expected = model.predict_proba(X[:6])
    parts = cases[["advice_base", "advice_home", "advice_loan amount"]]
    assert parts.sum(axis=1).tolist() == pytest.approx(expected[:, 1], abs=1e-6)
    assert cases["advice_confidence"].tolist() == pytest.approx(expected.max(axis=1))


def test_dates_that_were_read_as_text_reach_the_model_as_dates():
    class ByMonth:
        def predict(self, X):
            return X["opened"].dt.month + X["size"]

    X = pd.DataFrame({"opened": pd.to_datetime(["2020-01-05", "2020-03-05"]), "size": [0, 0]})
    cases = prepare_cases(ByMonth(), X.astype({"opened": str}), background=X)
    assert cases["advice_opened"].tolist() == pytest.approx([-1, 1])
