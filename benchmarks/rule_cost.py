"""What each tool's fair rule costs, on the rows that chose it and on test rows of Adult.

XGBoost is fitted on Adult's training part. Each of 30 splits halves its test part: one half
chooses the rule and the other tests it.
"""

from functools import partial

from _harness import DATA, capped, target

# isort: split
import numpy as np
import pandas as pd
from _rules import PEERS, TOLERANCE, Rows, cost_and_gap, fairkit
from xgboost import XGBClassifier

# False positives, then false negatives, for women and men.
BY_GROUP, ALIKE = ([2.0, 1.0], [5.0, 3.0]), ([1.0, 1.0], [3.0, 3.0])
N_SPLITS = 30
SOLVER_SLACK = 1e-6


def adult_scores():
    table = pd.read_csv(DATA / "adult.csv.gz")
    y = (table.pop("income") == ">50K").to_numpy().astype(int)
    train = (table.pop("split") == "train").to_numpy()
    X = pd.get_dummies(table.drop(columns="fnlwgt")).to_numpy(dtype=float)
    scores = XGBClassifier().fit(X[train], y[train]).predict_proba(X)[:, 1].astype(float)
    return Rows(scores, (table["sex"] == "Male").to_numpy().astype(int), y).take(~train)


def run(tool, rows, constraint, costs, n_splits):
    results = []
    for seed in range(n_splits):
        order = np.random.default_rng(seed).permutation(len(rows.labels))
        choosing, test = (rows.take(half) for half in np.array_split(order, 2))
        rule = tool(choosing, constraint, costs)
        for_each = (cost_and_gap(part, rule(part), constraint, costs) for part in (choosing, test))
        results.append([*np.concatenate(list(for_each)), np.isin(rule(choosing), (0, 1)).all()])
    return pd.DataFrame(results, columns=["cost", "gap", "test_cost", "test_gap", "deterministic"])


def compare(rows, constraint, costs, n_splits):
    print(f"\n{constraint}, costs {costs}, {n_splits} splits")
    ours = run(fairkit, rows, constraint, costs, n_splits)
    peers = {
        name: capped(partial(run, tool, rows, constraint, costs, n_splits))
        for name, tool in PEERS.items()
    }
    peers = {name: found for name, found in peers.items() if found is not None}
    means = {name: found.mean() for name, found in {"fairkit": ours, **peers}.items()}
    print(pd.DataFrame(means).T.round(4).to_string())

    rivals = pd.concat(peers).assign(ours=np.tile(ours["cost"], len(peers)))
    comparable = rivals["gap"] <= TOLERANCE + SOLVER_SLACK
    if constraint != "equalized_odds":
        comparable &= rivals["deterministic"] == 1
    cheaper = comparable & (rivals["cost"] < rivals["ours"] - SOLVER_SLACK)
    target(f"cheaper peer rules, of {comparable.sum()} comparable", cheaper.sum(), at_most=0)
    best = min(found["test_cost"].mean() for found in peers.values())
    target("mean test cost / the best peer's", ours["test_cost"].mean() / best, at_most=1.01)


if __name__ == "__main__":
    scored = adult_scores()
    for name in ("demographic_parity", "equalized_odds"):
        compare(scored, name, BY_GROUP, N_SPLITS)
    # error-parity takes one pair of costs, so this is its best case.
    for name in ("equal_opportunity", "equalized_odds"):
        compare(scored, name, ALIKE, N_SPLITS)
