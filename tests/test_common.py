"""Every public estimator is found here, and held to scikit-learn's own checks."""

import importlib
import inspect
import pkgutil
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

import fairkit

PACKAGES = [
    importlib.import_module(f"fairkit.{module.name}")
    for module in pkgutil.iter_modules(fairkit.__path__)
    if not module.name.startswith("_")
]
PUBLIC = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
ESTIMATORS = {
    name: value
    for name, value in PUBLIC.items()
    if inspect.isclass(value) and issubclass(value, BaseEstimator)
}

FOLDS = "a repeated row is spread over the folds, while a weighted row stays in one"
EXPECTED_FAILURES = {
    name: {
        "check_sample_weight_equivalence_on_dense_data": FOLDS,
        "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    }
    for name in ("RejectOptionClassifier", "GroupThresholdClassifier", "GroupFreeClassifier")
}


def two_groups(X):
    """Split continuous rows in two by a late digit, which no check relies on."""
    first = X[:, [0]].toarray() if sparse.issparse(X) else np.asarray(X)[:, :1]
    return np.floor(np.nan_to_num(first.astype(float), posinf=0).ravel() * 37 + 0.3) % 2


def instance(estimator_class):
    parameters = inspect.signature(estimator_class).parameters
    # The checks need all their columns, and a callable names none to remove.
    is_blinding = estimator_class.__name__.startswith("Blind")
    settings = {"sensitive_columns": [] if is_blinding else two_groups}
    if "estimator" in parameters:
        is_regressor = issubclass(estimator_class, RegressorMixin)
        settings["estimator"] = LinearRegression() if is_regressor else LogisticRegression()
    if "hidden_columns" in parameters:
        settings["hidden_columns"] = []
    if "cv" in parameters:
        settings["cv"] = 2
    if "max_iter" in parameters:
        settings["max_iter"] = parameters["max_iter"].default // 6
    return estimator_class(**settings)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator(name):
    results = check_estimator(
        instance(ESTIMATORS[name]), expected_failed_checks=EXPECTED_FAILURES.get(name), on_fail=None
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 30 and not failed


def test_every_estimator_is_importable_from_the_top():
    assert len(ESTIMATORS) >= 10
    assert all(getattr(fairkit, name) is value for name, value in ESTIMATORS.items())


def test_every_public_name_has_a_docstring():
    callables = {name: value for name, value in PUBLIC.items() if callable(value)}
    assert not [name for name, value in callables.items() if not inspect.getdoc(value)]


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from fairkit import *", "xgboost shap pingouin aif360 matplotlib"),
        ("import fairkit.cli", "numpy pandas sklearn"),
    ],
)
def test_imports_are_light_and_silent(code, heavy):
    report = f"import sys; print([name for name in {heavy.split()} if name in sys.modules], end='')"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}\n{report}"], capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[]", "")
