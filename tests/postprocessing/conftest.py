"""A brute-force oracle that shares no code with the searches."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fairkit import FairnessWarning
from fairkit._rules.criterion import Comparison


def measures(constraint, y, p, w, favorable=1):
    def rate(mask):
        return np.average(p[mask], weights=w[mask])

    if constraint == "demographic_parity":
        return [rate(y >= 0)]
    if constraint == "disparate_impact":
        return [rate(y >= 0) if favorable else 1 - rate(y >= 0)]
    tpr, fpr = rate(y == 1), rate(y == 0)
    return {
        "equal_opportunity": [tpr],
        "predictive_equality": [fpr],
        "equalized_odds": [tpr, fpr],
        "average_odds": [(tpr + fpr) / 2],
    }[constraint]


def gap(constraint, case, p, favorable=1):
    values = np.array(
        [
            measures(constraint, case.y[rows], p[rows], case.w[rows], favorable)
            for rows in (case.g == group for group in np.unique(case.g))
        ]
    )
    if constraint == "disparate_impact":
        return 1 - values.min() / values.max() if values.max() > 1e-12 else 0.0
    return np.ptp(values, axis=0).max()


def cost(case, p, weighted=True):
    paid = np.where(case.y == 1, (1 - p) * case.fn, p * case.fp)
    return np.average(paid, weights=case.w if weighted else None)


def options(case, constraint, favorable=1):
    """For each group, the total cost, the measures and the selection of each of its thresholds."""
    for group in np.unique(case.g):
        rows = case.g == group
        y, w, fp, fn = case.y[rows], case.w[rows], case.fp[rows], case.fn[rows]
        decisions = [(case.s[rows] > cut) * 1 for cut in [-1, *np.unique(case.s[rows])]]
        costs = [w @ np.where(y, (1 - p) * fn, p * fp) / case.w.sum() for p in decisions]
        values = [measures(constraint, y, p, w, favorable) for p in decisions]
        yield np.array(costs), np.array(values), np.array(decisions) @ w / case.w.sum()


def random_case(seed, n_groups=2, most=14):
    """Tiny groups; often heavy ties, weights and costs by row."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, most, n_groups)
    g = np.repeat(np.arange(n_groups), sizes)
    y = np.concatenate([[0, 1, *rng.integers(0, 2, size - 2)] for size in sizes]).astype(int)
    s = np.clip(rng.normal(0.3 + 0.2 * y + 0.2 * rng.random(n_groups)[g], 0.25), 0, 1)
    steps = rng.choice([4, 10, 16, 10**6])
    s = np.round(s * steps) / steps
    w = [np.ones(len(g)), rng.integers(1, 4, len(g)), rng.uniform(0.1, 3, len(g))][seed % 3]
    fp, fn = (
        rng.uniform(0, 5, len(g)) if rng.random() < 0.3 else rng.integers(1, 5, n_groups)[g]
        for _ in range(2)
    )
    X = pd.DataFrame({"score": s, "g": g, "fp": fp, "fn": fn})
    tolerance = rng.choice([0, 0.02, 0.1, 0.25, 0.5])
    settings = {"sensitive_columns": "g", "fp_cost": "fp", "fn_cost": "fn", "tolerance": tolerance}
    if all(len(set(zip(g, costs, strict=True))) == n_groups for costs in (fp, fn)):
        by_group = {
            "fp_cost": dict(zip(g, fp, strict=True)),
            "fn_cost": dict(zip(g, fn, strict=True)),
        }
        settings |= by_group
    return SimpleNamespace(
        X=X, y=y, s=s, g=g, w=w * 1.0, fp=fp, fn=fn, tolerance=tolerance, settings=settings
    )


@pytest.fixture
def oracle():
    return SimpleNamespace(gap=gap, cost=cost, measures=measures, options=options, case=random_case)


@pytest.fixture
def no_small_groups(monkeypatch):
    """Holds every group to the tolerance, so that the searches meet cases fit for brute force."""
    monkeypatch.setattr(Comparison, "steps", lambda self, rows: np.zeros(len(self.names)))


@pytest.fixture
def findings():
    """Fits a model, and gives its warnings by kind."""

    def fit(model, X, y, **keywords):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FairnessWarning)
            model.fit(X, y, **keywords)
        return {warning.message.kind: warning.message for warning in caught}

    return fit
