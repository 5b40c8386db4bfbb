"""Does a change that hardly matters change a decision, and how long does one row take?

python benchmarks/one_model.py [stability | latency]
"""

import sys
import warnings

from _harness import DATA, best_time, target

# isort: split
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fairkit import FairnessWarning, GroupFreeClassifier, GroupThresholdClassifier

warnings.simplefilter("ignore", FairnessWarning)
TABLE = pd.read_csv(DATA / "taiwan_credit_default.csv.gz").sample(frac=1, random_state=0)
DEFAULTED = TABLE.pop("default_payment_next_month")
TRAIN, LABELS, NEW = TABLE[:15_000], DEFAULTED[:15_000], TABLE[15_000:]
SETTINGS = {"sensitive_columns": "SEX", "fn_cost": 4}


def without_id(learner):
    columns = make_column_transformer(("drop", ["ID"]), remainder="passthrough")
    return make_pipeline(columns, learner)


def stability():
    rules = {
        "XGBoost": (GroupThresholdClassifier, XGBClassifier(), {}),
        "forest": (GroupThresholdClassifier, RandomForestClassifier(30, random_state=0), {}),
        "tree, ties split": (
            GroupThresholdClassifier,
            DecisionTreeClassifier(max_depth=3),
            {"randomize": True, "tolerance": 0.005},
        ),
        "XGBoost, equalized odds": (
            GroupThresholdClassifier,
            XGBClassifier(),
            {"constraint": "equalized_odds"},
        ),
        "XGBoost, group-free": (GroupFreeClassifier, XGBClassifier(), {}),
    }
    for name, (rule, learner, settings) in rules.items():
        fair = rule(without_id(learner), **SETTINGS, **settings).fit(TRAIN, LABELS)

        def bare(rows, fair=fair):
            return (
                fair.estimator_.predict_proba(rows.drop(columns=fair.hidden_columns_))[:, 1] > 0.2
            )

        decisions = fair.predict(NEW)
        changed = np.mean(fair.predict(NEW.assign(ID=NEW["ID"] + 1)) != decisions)
        print(f"{name}: a draw decides for {fair.drawn_share_:.1%}")
        target("  points changed by an unseen id", 100 * changed, at_most=0)
        for amount in (0.01, 1):
            rows = NEW.assign(BILL_AMT6=NEW["BILL_AMT6"] + amount)
            more = np.mean(fair.predict(rows) != decisions) - np.mean(bare(rows) != bare(NEW))
            target(f"  points changed by {amount}, beyond the bare model", 100 * more, at_most=0.5)


def latency():
    learners = {
        "XGBoost": XGBClassifier(),
        "XGBoost in a Pipeline": without_id(XGBClassifier()),
        "logistic in a Pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    }
    for name, learner in learners.items():
        for rule, most in ((GroupThresholdClassifier, 1.5), (GroupFreeClassifier, 2.5)):
            fair = rule(learner, cv=0.3, random_state=0, **SETTINGS).fit(TRAIN, LABELS)
            row, features = NEW[:1], NEW[:1].drop(columns=fair.hidden_columns_)
            works = (lambda: fair.predict(row), lambda: fair.estimator_.predict(features))  # noqa: B023
            ours, bare = np.min(
                [[best_time(work, 20) for work in works] for _ in range(10)], axis=0
            )
            line = f"{rule.__name__}, {name}: one row ({ours * 1e3:.2f} ms) / the bare model"
            target(line, ours / bare, at_most=most)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("stability", "latency"):
        {"stability": stability, "latency": latency}[part]()
