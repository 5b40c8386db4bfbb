"""Estimators pickled by earlier releases load, and answer as they did."""

import gzip
import inspect
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator

import fairkit

SERIES = ".".join(sklearn.__version__.split(".")[:2])
FILES = sorted((Path(__file__).parent / "estimators").glob(f"*-sklearn-{SERIES}.*"))
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
ROUTED = pytest.mark.filterwarnings("ignore:This stored model sends each row")


def load(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


def test_a_release_was_stored_under_this_scikit_learn():
    assert FILES, (
        f"Nothing is stored for scikit-learn {SERIES}. Check out the last release, install that "
        "scikit-learn, and run tests/compatibility/make_estimators.py."
    )


@ROUTED
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_stored_estimators_answer_as_they_did(path):
    stored = load(path)
    for model, method, expected in stored["models"]:
        found = np.ravel(getattr(model, method)(pd.DataFrame(stored["rows"]))).tolist()
        assert found == pytest.approx(expected), model
        saved_again = pickle.loads(pickle.dumps(model))
        assert (
            np.ravel(getattr(saved_again, method)(pd.DataFrame(stored["rows"]))).tolist() == found
        )
    for run, file, expected in stored.get("files", []):
        found = joblib.load(io.BytesIO(file)).predict(pd.DataFrame(stored["rows"])).tolist()
        assert found == pytest.approx(expected), run


@ROUTED
def test_every_estimator_is_stored():
    stored = {type(model) for path in FILES for model, _, _ in load(path)["models"]}
    public = (getattr(fairkit, name) for name in fairkit.__all__)
    estimators = {c for c in public if inspect.isclass(c) and issubclass(c, BaseEstimator)}
    assert estimators - stored == {fairkit.BarycenterClassifier}  # which no release has had
