"""Do a few small groups make the rule worse for everyone else?"""

import warnings

from _harness import DATA, target

# isort: split
import numpy as np
import pandas as pd
from _tables import TABLES
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.linear_model import LogisticRegression

from fairkit import (
    FairnessWarning,
    GroupFreeClassifier,
    GroupThresholdClassifier,
    RejectOptionClassifier,
)
from fairkit.metrics import financial_cost

warnings.simplefilter("ignore", FairnessWarning)
LOGISTIC = LogisticRegression(solver="newton-cholesky")
COSTS, SIZES, N_SPLITS = {"fp_cost": 1, "fn_cost": 3}, (5, 11, 20), 5
RULES = {
    "thresholds": (GroupThresholdClassifier, {"drop_sensitive": True}),
    "band": (RejectOptionClassifier, {"drop_sensitive": True, "threshold": "auto"}),
    "group-free": (GroupFreeClassifier, {}),
}


def added_groups(name, table):
    """The same training rows, with and without further rows in groups of their own."""
    for rule_name, (rule, settings) in RULES.items():
        ratios = {}
        for constraint in ("demographic_parity", "equal_opportunity", "equalized_odds"):
            model = rule(
                LOGISTIC, sensitive_columns="group", constraint=constraint, **COSTS, **settings
            )
            costs = np.zeros(2)
            for seed in range(N_SPLITS):
                train, test = table.split(seed, 12_000)
                strays, test = np.split(test, [sum(SIZES)])
                more = table.X.iloc[strays].assign(
                    group=np.repeat(2 + np.arange(len(SIZES)), SIZES)
                )
                for i, X in enumerate(
                    [table.X.iloc[train], pd.concat([table.X.iloc[train], more])]
                ):
                    predicted = model.fit(X, table.y[X.index]).predict(table.X.iloc[test])
                    costs[i] += financial_cost(table.y[test], predicted, **COSTS)
            ratios[constraint] = costs[1] / costs[0]
        worst = max(ratios, key=ratios.get)
        target(
            f"{name}, {rule_name}: the others' cost, with / without ({worst})",
            ratios[worst],
            at_most=1.02,
        )


def six_races():
    rows = pd.read_csv(DATA / "compas_two_year.csv.gz")
    counts = ["age", "priors_count", "juv_fel_count", "juv_misd_count", "juv_other_count"]
    X = pd.get_dummies(rows[["sex", "c_charge_degree", *counts]], drop_first=True, dtype=float)
    y, race, errors = rows["two_year_recid"], rows["race"], []
    for seed in range(20):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [2 * len(y) // 3])
        tools = [
            GroupThresholdClassifier(LOGISTIC, constraint="equal_opportunity"),
            ThresholdOptimizer(
                estimator=LOGISTIC,
                constraints="true_positive_rate_parity",
                predict_method="predict_proba",
                tol=0.02,
            ),
        ]
        for tool in tools:
            tool.fit(X.iloc[train], y.iloc[train], sensitive_features=race.iloc[train])
        new = {"X": X.iloc[test], "sensitive_features": race.iloc[test]}
        predicted = tools[0].predict(**new), tools[1].predict(**new, random_state=seed)
        errors.append([np.mean(each != y.iloc[test]) for each in predicted])
    ours, theirs = np.mean(errors, axis=0)
    line = f"COMPAS, six races: error ({ours:.4f}, worst {np.max(errors, 0)[0]:.4f}) / fairlearn's"
    target(line, ours / theirs, at_most=1.02)


if __name__ == "__main__":
    six_races()
    for table_name, load in TABLES.items():
        added_groups(table_name, load())
