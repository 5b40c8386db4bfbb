"""How long reasons take, and how often a long run would give another first reason."""

import time
import warnings

from _harness import DATA, target

# isort: split
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

from fairkit import FairnessWarning, GroupFreeClassifier, GroupThresholdClassifier
from fairkit.datasets import read_table
from fairkit.inspection import reason_codes
from fairkit.model_selection import compare

REPEATED = 300


def adult():
    X = read_table(DATA / "adult.csv.gz", drop=["split"])
    y = (X.pop("income") == ">50K").astype(int)
    train, new = X.iloc[10_000:], X.iloc[:10_000]
    words = [name for name in X.select_dtypes(exclude="number") if name != "sex"]
    encode = make_column_transformer(
        ("passthrough", list(X.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype="float32"), words),
    )
    learner = make_pipeline(encode, XGBClassifier(max_depth=4, learning_rate=0.1, n_jobs=1))
    for kind in (GroupThresholdClassifier, GroupFreeClassifier):
        fair = kind(learner, sensitive_columns="sex", fn_cost=3, cv=0.3, random_state=0)
        fair.fit(train, y[train.index])
        start = time.process_time()
        found = reason_codes(fair, new, background=train).dropna(subset="reason_1")
        seconds = time.process_time() - start
        target(f"{kind.__name__}, seconds for {len(found):,} refusals", seconds, at_most=60)

        some = found[:REPEATED]
        long = reason_codes(fair, new.loc[some.index], background=train, n_samples=1000)
        first, second = ((some[name] == long[name]).mean() for name in ("reason_1", "reason_2"))
        target("  share with the long run's first reason", first, at_least=0.95)
        print(f"         and with its second: {second:.0%}")


def wide_lasso():
    rng = np.random.default_rng(0)
    for width in (30, 300):
        table = pd.DataFrame(rng.normal(size=(2000, width))).add_prefix("x")
        table["group"] = table["x0"] + rng.normal(size=2000) > 0
        table["y"] = table.iloc[:, :20].sum(axis=1) + rng.logistic(size=2000) > 0
        for method in ("group_threshold", "group_free"):
            settings = {"methods": method, "group_at_decision": method == "group_threshold"}
            roles = {"target": "y", "sensitive": "group"}
            model = compare(table, model="lasso", n_splits=2, **roles, **settings).model
            start = time.process_time()
            reason_codes(model, table[:40], background=model[0].background_)
            seconds = time.process_time() - start
            print(f"       lasso, {method}, 40 simulated rows of {width} features: {seconds:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore", FairnessWarning)
    adult()
    wide_lasso()
