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
