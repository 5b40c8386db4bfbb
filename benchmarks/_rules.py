"""Each tool's way from given scores to a fair rule, behind one interface.

A tool takes (rows, constraint, costs) and returns a function from rows to their chance of a
positive decision, which is 0 or 1 for a deterministic rule.
"""

import logging
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from fairkit import GroupThresholdClassifier

TOLERANCE = 0.02
logging.disable(logging.WARNING)
warnings.simplefilter("ignore")


class Rows(NamedTuple):
    scores: np.ndarray
    groups: np.ndarray
    labels: np.ndarray

    def take(self, positions):
        return Rows(*(column[positions] for column in self))

    @property
    def X(self):
        return self.scores[:, None]


class GivenScores(ClassifierMixin, BaseEstimator):
    def fit(self, X=None, y=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.array([1 - X[:, 0], X[:, 0]]).T

    def predict(self, X):
        return (X[:, 0] > 0.5).astype(int)


MODEL = GivenScores().fit()


def simulated_rows(n, n_groups=2, seed=0):
    rng = np.random.default_rng(seed)
    groups = rng.integers(n_groups, size=n)
    scores = rng.beta(2 + groups / (n_groups - 1), 3)
    return Rows(scores, groups, (rng.random(n) < scores).astype(int))


def fit_ours(estimator_class, rows, costs, weights=None, **settings):
    fp_cost, fn_cost = (dict(enumerate(by_group)) for by_group in costs)
    rule = estimator_class(
        FrozenEstimator(MODEL), fp_cost=fp_cost, fn_cost=fn_cost, random_state=0, **settings
    )
    return rule.fit(rows.X, rows.labels, sensitive_features=rows.groups, sample_weight=weights)


def fairkit(rows, constraint, costs):
    rule = fit_ours(
        GroupThresholdClassifier, rows, costs, constraint=constraint, tolerance=TOLERANCE
    )
    return lambda new: sum(
        chance * ((new.groups == group) & (new.scores > threshold))
        for group, threshold, chance in rule.mixture_.itertuples()
    )


def oxonfair(rows, constraint, costs):
    from oxonfair import DataDict, FairPredictor, group_metrics

    fp, fn = (np.array(by_group) / len(rows.labels) for by_group in costs)
    cost = group_metrics.GroupMetric(
        lambda _tp, false_pos, false_neg, _tn: false_pos * fp + false_neg * fn, "cost", False
    )
    gap = {
        "demographic_parity": group_metrics.pos_pred_rate.max_diff,
        "equal_opportunity": group_metrics.recall.max_diff,
        "equalized_odds": group_metrics.equalized_odds_max,
    }[constraint]
    rule = FairPredictor(MODEL, DataDict(rows.labels, rows.X, rows.groups))
    rule.fit(cost.average, gap, TOLERANCE)
    return lambda new: rule.predict(DataDict(new.labels, new.X, new.groups))


def error_parity(rows, constraint, costs):
    from error_parity import RelaxedThresholdOptimizer

    # It takes one pair of costs, so it gets the rows' means.
    fp, fn = (np.array(by_group)[rows.groups].mean() for by_group in costs)
    rule = RelaxedThresholdOptimizer(
        predictor=lambda X: X[:, 0],
        constraint=constraint.replace("equal_opportunity", "true_positive_rate_parity"),
        tolerance=TOLERANCE,
        false_pos_cost=fp,
        false_neg_cost=fn,
    ).fit(rows.X, rows.labels, group=rows.groups)

    def chances(new):
        if new is rows:  # it knows its expected rates on these
            return rule.groupwise_roc_points[rows.groups, rows.labels]
        return rule.predict(new.X, group=new.groups)

    return chances


def fairlearn(rows, constraint, _costs):
    from fairlearn.postprocessing import ThresholdOptimizer

    rule = ThresholdOptimizer(
        estimator=MODEL,
        constraints=constraint.replace("equal_opportunity", "true_positive_rate_parity"),
        prefit=True,
        predict_method="predict_proba",
        tol=None if constraint == "equalized_odds" else TOLERANCE,
    ).fit(rows.X, rows.labels, sensitive_features=rows.groups)
    return lambda new: rule._pmf_predict(new.X, sensitive_features=new.groups)[:, 1]


def aif360_reject_option(rows):
    """Gives a function that fits it, with its default grid of 100 centres by 50 margins."""
    from aif360.algorithms.postprocessing import RejectOptionClassification
    from aif360.datasets import BinaryLabelDataset

    frame = pd.DataFrame({"g": rows.groups, "y": rows.labels})
    truth = BinaryLabelDataset(df=frame, label_names=["y"], protected_attribute_names=["g"])
    scored = truth.copy(deepcopy=True)
    scored.scores = rows.X
    rule = RejectOptionClassification(
        [{"g": 0}], [{"g": 1}], metric_lb=-TOLERANCE, metric_ub=TOLERANCE
    )
    return lambda: rule.fit(truth, scored)


PEERS = {"OxonFair": oxonfair, "error-parity": error_parity, "fairlearn": fairlearn}


def cost_and_gap(rows, chances, constraint, costs):
    """Expected values, worked out here and not by any of the tools."""
    fp, fn = (np.array(by_group)[rows.groups] for by_group in costs)
    cost = np.where(rows.labels, (1 - chances) * fn, chances * fp).mean()
    counted = {
        "demographic_parity": [rows.labels >= 0],
        "equal_opportunity": [rows.labels == 1],
        "equalized_odds": [rows.labels == 1, rows.labels == 0],
    }[constraint]
    rates = [np.bincount(rows.groups, chances * c) / np.bincount(rows.groups, c) for c in counted]
    return cost, np.ptp(rates, axis=1).max()
