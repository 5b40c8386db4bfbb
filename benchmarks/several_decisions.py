"""Rules for several decisions or labels, and for predictive parity.

python benchmarks/several_decisions.py [optimum | tables | precision | speed]
"""

import sys
import warnings
from functools import partial

from _harness import DATA, best_time, capped, target

# isort: split
import numpy as np
import pandas as pd
from _rules import MODEL, TOLERANCE, fit_ours, simulated_rows
from _tables import taiwan
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from fairkit import FairnessWarning, GroupFreeClassifier, GroupThresholdClassifier

warnings.simplefilter("ignore", FairnessWarning)
TIERS = {"approve": {0: 4, 1: -1}, "review": {0: 0.8, 1: -0.7}, "decline": 0}
PROBLEMS = {
    "three tiers": (2, 2, {"costs": TIERS, "capacity": {"review": 0.1}}),
    "five classes in five groups": (5, 5, {}),
}
LOGISTIC = LogisticRegression(C=0.1, max_iter=1000)


class KnownProbabilities(ClassifierMixin, BaseEstimator):
    """Log odds that are linear in the first two columns, as the simulated rows' are."""

    def __init__(self, n_classes, slopes):
        self.n_classes, self.slopes = n_classes, slopes

    def fit(self, X=None, y=None):
        self.classes_ = np.arange(self.n_classes)
        return self

    def predict_proba(self, X):
        return softmax(np.outer(X[:, :2] @ self.slopes, np.linspace(0, 1, self.n_classes)), axis=1)


def simulated(n, name, rule):
    """An unfitted rule round the true probabilities, and its rows."""
    n_labels, n_groups, settings = PROBLEMS[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    models = (
        KnownProbabilities(n_labels, [n_labels, 0]).fit(),
        KnownProbabilities(n_groups, [1, 2.5]).fit(),
    )
    y, g = ((rng.random(n)[:, None] > m.predict_proba(X).cumsum(1)[:, :-1]).sum(1) for m in models)
    if rule is GroupFreeClassifier:
        settings = settings | {"group_estimator": FrozenEstimator(models[1])}
    return (
        rule(FrozenEstimator(models[0]), sensitive_columns=2, **settings),
        np.column_stack([X, g]),
        y,
    )


def programme(fair, X):
    """The rule's expected cost, and a function that gives HiGHS's, on the same probabilities.

    HiGHS bounds the expected rates, after the correction from those to the measured rates that the
    rule made. With the group there is no difference between the two.
    """
    joint, taken = fair.joint_proba(X), fair.predict(X)[:, None] == fair.decisions_
    (n, n_groups, n_labels), n_decisions = joint.shape, len(fair.decisions_)
    table = 1 - np.eye(n_labels) if fair.costs is None else pd.DataFrame(fair.costs).T.to_numpy()
    costs, members = joint.sum(axis=1) @ table.T, joint.sum(axis=2)
    members, true = members / members.sum(axis=0), np.eye(n_groups)[X[:, 2].astype(int)]
    shifts = ((true / true.sum(axis=0) - members).T @ taken).ravel()

    each = sparse.eye_array(n_decisions)
    rates = sparse.hstack(
        [sparse.kron(members.T, each), -sparse.kron(np.ones((n_groups, 1)), each)]
    )
    shares = sparse.hstack([sparse.kron(np.ones((1, n)), each), 0 * each])
    capacities = [(fair.capacity or {}).get(name, 1) * n for name in fair.decisions_]
    limits = sparse.vstack([n * rates, -n * rates, shares])
    bounds = np.concatenate([n * (TOLERANCE - shifts), n * shifts, capacities])
    one_each = sparse.kron(sparse.eye_array(n), np.ones((1, n_decisions)))
    one_each = sparse.hstack([one_each, sparse.csr_array((n, n_decisions))])
    objective = np.append(costs, np.zeros(n_decisions))
    return costs[
        taken
    ].mean(), lambda: linprog(objective, limits, bounds, one_each, np.ones(n)).fun / n


def optimum():
    for name in PROBLEMS:
        for rule in (GroupThresholdClassifier, GroupFreeClassifier):
            fair, X, y = simulated(20_000, name, rule)
            ours, solve = programme(fair.fit(X, y), X)
            if best := capped(solve):
                line = f"{name}, {rule.__name__} (gap {fair.gap_:.4f}): % above HiGHS ({best:.4f})"
                target(line, 100 * (ours - best) / abs(best), at_most=0.5)


def speed():
    for name in PROBLEMS:
        for rule in (GroupThresholdClassifier, GroupFreeClassifier):
            fair, *table = simulated(10**6, name, rule)
            large = best_time(partial(fair.fit, *table), 1)
            fair, X, y = simulated(10**5, name, rule)
            small = best_time(partial(fair.fit, X, y), 2)
            line = f"{name}, {rule.__name__}"
            target(
                f"{line}: 10⁶ rows ({large:.1f} s) / 10⁵ ({small:.2f} s)", large / small, at_most=12
            )
            # HiGHS is stopped once it has taken long enough to settle the target.
            cap = int(10 * small) + 2
            theirs = capped(partial(best_time, programme(fair, X)[1], 1), seconds=cap)
            took = f"{theirs:.1f} s" if theirs else f"stopped at {cap} s"
            target(f"{line}: HiGHS ({took}) / ours", (theirs or cap) / small, at_least=5)


def in_bands(features, group, values):
    X = (features - features.mean()) / features.std()
    return X.assign(group=group * 1), pd.qcut(values, 5, labels=False).to_numpy(), {}


def public_tables():
    credit = taiwan()
    tiers = {"approve": {1: 4, 0: -1}, "review": {1: 0.8, 0: -0.7}, "decline": 0}
    yield "Taiwan", credit.X, credit.y, {"costs": tiers, "capacity": {"review": 0.1}}

    rows = pd.read_csv(DATA / "communities_crime.csv.gz").dropna(axis=1)
    shares = ["racePctWhite", "racepctblack", "racePctAsian", "racePctHisp"]
    is_white, crime = rows[shares].idxmax(axis=1) == shares[0], rows.pop("ViolentCrimesPerPop")
    yield "Communities and Crime", *in_bands(rows.drop(columns=shares), is_white, crime)

    rows = pd.read_csv(DATA / "law_school.csv.gz").dropna().reset_index(drop=True)
    features = pd.get_dummies(rows.drop(columns=["race", "ugpa"]), drop_first=True, dtype=float)
    yield "Law School", *in_bands(features, rows["race"] == 7, rows["ugpa"])


def tables():
    for name, X, y, settings in public_tables():
        for rule in (GroupThresholdClassifier, GroupFreeClassifier):
            gaps, n_missed = [], 0
            for seed in range(20):
                order = np.random.default_rng(seed).permutation(len(y))[:12_000]
                train, test = np.split(order, [2 * len(order) // 3])
                fair = rule(LOGISTIC, sensitive_columns="group", **settings).fit(
                    X.iloc[train], y[train]
                )
                taken = fair.predict(X.iloc[test])[:, None] == fair.decisions_
                second = X["group"].to_numpy()[test] == 1
                gaps.append(taken[second].mean(axis=0) - taken[~second].mean(axis=0))
                n_missed += not fair.constraint_met_
            means, errors = np.mean(gaps, axis=0), np.std(gaps, axis=0, ddof=1) / np.sqrt(len(gaps))
            print(f"{name}, {rule.__name__}: {n_missed} fits missed the tolerance")
            print(f"  mean signed gaps {means.round(3)}, standard errors {errors.round(3)}")
            target(
                "  widest gap less two standard errors",
                (np.abs(means) - 2 * errors).max(),
                at_most=TOLERANCE,
            )


def precision():
    from oxonfair import DataDict, FairPredictor, group_metrics

    def cost_and_gap(rows, chosen):
        hits, taken = (np.bincount(rows.groups, each) for each in (chosen * rows.labels, chosen))
        return np.mean(chosen != rows.labels), np.ptp(hits / taken)

    ratios = []
    for n_groups in (2, 3):
        for seed in range(10):
            rows = simulated_rows(10_000, n_groups, seed)
            ones = [np.ones(n_groups)] * 2
            ours = fit_ours(GroupThresholdClassifier, rows, ones, constraint="predictive_parity")
            data = DataDict(rows.labels, rows.X, rows.groups)
            peer = FairPredictor(MODEL, data)
            peer.fit(group_metrics.accuracy, group_metrics.precision.max_diff, TOLERANCE)
            cost, gap = cost_and_gap(rows, ours.predict(rows.X, sensitive_features=rows.groups))
            their_cost, their_gap = cost_and_gap(rows, peer.predict(data))
            assert gap <= TOLERANCE + 1e-9
            if their_gap <= TOLERANCE + 1e-9:
                ratios.append(cost / their_cost)
    line = (
        f"predictive parity: worst cost / OxonFair's, of {len(ratios)} (mean {np.mean(ratios):.4f})"
    )
    target(line, max(ratios), at_most=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (optimum, tables, precision, speed)}
    for part in sys.argv[1:] or parts:
        parts[part]()
