import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from fairkit.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and R's answers, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data sets and R's answers in ../shared")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run the fairkit command in this process; gives .status, .out and .err."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


class GivenScores(ClassifierMixin, BaseEstimator):
    """A classifier whose probability of the second label is the first column of X."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        scores = np.asarray(X.iloc[:, 0] if hasattr(X, "iloc") else X[:, 0], dtype=float)
        return np.column_stack([1 - scores, scores])

    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.5).astype(int)]


@pytest.fixture
def given_scores():
    """Makes a frozen model that reads its scores from the first column."""
    return lambda labels=(0, 1): FrozenEstimator(GivenScores().fit(None, labels))
