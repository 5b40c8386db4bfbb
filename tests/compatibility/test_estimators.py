"""Estimators pickled by earlier releases load, and answer as they did."""

import gzip
import inspect
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator

import fairkit

SERIES = ".".join(sklearn.__version__.split(".")[:2])
FILES = sorted((Path(__file__).parent / "estimators").glob(f"*-sklearn-{SERIES}.*"))
pytestmark = [
    pytest.mark.skipif(not FILES, reason=f"no estimators were stored under scikit-learn {SERIES}"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


def load(path):
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_stored_estimators_answer_as_they_did(path):
    stored = load(path)
    for model, method, expected in stored["models"]:
        found = np.ravel(getattr(model, method)(pd.DataFrame(stored["rows"]))).tolist()
        assert found == pytest.approx(expected), model


def test_every_estimator_is_stored():
    stored = {type(model) for path in FILES for model, _, _ in load(path)["models"]}
    public = (getattr(fairkit, name) for name in fairkit.__all__)
    assert {c for c in public if inspect.isclass(c) and issubclass(c, BaseEstimator)} <= stored
