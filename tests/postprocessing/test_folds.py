import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.tree import DecisionTreeClassifier

from fairkit import FairnessWarning, GroupThresholdClassifier, RejectOptionClassifier
from fairkit.metrics import demographic_parity_difference


def table(n, seed=0):
    rng = np.random.default_rng(seed)
    g = rng.integers(2, size=n)
    X = pd.DataFrame({"a": rng.normal(size=n) + 0.8 * g, "g": g})
    return X, X["a"] + rng.normal(size=n) > 0.5


def fit_and_warnings(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        return model.fit(X, y), " ".join(str(warning.message) for warning in caught)


def test_a_refitted_model_that_breaks_the_rule_comes_with_a_warning():
    broken = warned = 0
    for seed in range(10):
        X, y = table(20_000, seed)
        tree = DecisionTreeClassifier(max_depth=2)
        model, said = fit_and_warnings(GroupThresholdClassifier(tree, sensitive_columns="g"), X, y)
        if demographic_parity_difference(y, model.predict(X), sensitive_features=X["g"]) > 0.08:
            broken, warned = broken + 1, warned + ("with the refitted model" in said)
    assert warned == broken > 0


@pytest.mark.parametrize("rule", [GroupThresholdClassifier, RejectOptionClassifier])
def test_a_refitted_model_that_keeps_the_rule_raises_no_warning(rule):
    for seed in range(10):
        model = rule(LogisticRegression(), sensitive_columns="g")
        assert fit_and_warnings(model, *table(4000, seed))[1] == ""


def test_a_forest_is_not_judged_on_the_rows_that_it_knows_by_heart():
    forest = RandomForestClassifier(20, random_state=0)
    X, y = table(4000)
    X[["b", "c", "d"]] = np.random.default_rng(1).normal(size=(4000, 3))  # noise to learn by heart
    model, said = fit_and_warnings(GroupThresholdClassifier(forest, sensitive_columns="g"), X, y)
    assert demographic_parity_difference(y, model.predict(X), sensitive_features=X["g"]) > 0.08
    assert said == ""


def test_a_row_that_is_tested_again_counts_once():
    X, y = table(400)
    once, repeated = (
        fit_and_warnings(
            GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", cv=cv), X, y
        )[0]
        for cv in (KFold(shuffle=True, random_state=0), RepeatedKFold(random_state=0))
    )
    assert repeated.favorable_decisions_["rows"].sum() == 400
    assert repeated.gap_interval_ == once.gap_interval_


def test_prefit_points_to_a_frozen_model():
    model = GroupThresholdClassifier(LogisticRegression(), sensitive_columns="g", cv="prefit")
    with pytest.raises(ValueError, match="FrozenEstimator"):
        model.fit(*table(100))
