"""Do the rules work round XGBoost, LightGBM and CatBoost as they are run in production?

Each model has native categories and a name with a space. Adult's rows are in three groups.
"""

import warnings

from _harness import DATA, target

# isort: split
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from fairkit import FairnessWarning, GroupFreeClassifier, GroupThresholdClassifier

warnings.simplefilter("ignore", FairnessWarning)
warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
TEXT = ["workclass", "occupation", "relationship"]
rows = pd.read_csv(DATA / "adult.csv.gz").sample(9000, random_state=0, ignore_index=True)
X = rows[["age", "education-num", "capital-gain", "hours-per-week", *TEXT]].rename(
    columns={"age": "age in years"}
)
X = X.astype(dict.fromkeys(TEXT, "category"))
X.insert(0, "group", np.where(rows["sex"] == "Male", np.where(rows["age"] > 40, "a", "b"), "c"))
y = (rows["income"] == ">50K") * 1
FIRST, SECOND, CHECK, TEST = slice(2000), slice(2000, 5000), slice(5000, 6000), slice(6000, None)


def learners(stopping):
    """Each learner, with the keywords of its `fit`."""
    rounds = (
        {"early_stopping_rounds": 5, "n_estimators": 2000} if stopping else {"n_estimators": 30}
    )
    quiet = {
        "verbose": False,
        "allow_writing_files": False,
        "learning_rate": 0.3,
        "thread_count": 1,
    }
    yield "XGBoost", XGBClassifier(enable_categorical=True, **rounds), {"verbose": False}
    yield "LightGBM", LGBMClassifier(objective="binary", verbose=-1, n_jobs=1, **rounds), {}
    yield (
        "CatBoost",
        CatBoostClassifier(cat_features=TEXT, loss_function="Logloss", **quiet, **rounds),
        {},
    )
    yield "CatBoost, told in fit", CatBoostClassifier(**quiet, **rounds), {"cat_features": TEXT}


def cases():
    blind = X.drop(columns="group")
    for name, learner, keywords in learners(stopping=True):
        yield f"{name}, early stopping", learner, keywords | {"eval_set": [(X[CHECK], y[CHECK])]}
    for name, learner, keywords in learners(stopping=False):
        frozen = FrozenEstimator(learner.fit(blind[FIRST], y[FIRST], **keywords))
        yield f"{name}, frozen", frozen, {}
        calibrated = CalibratedClassifierCV(frozen).fit(blind[CHECK], y[CHECK])
        yield f"{name}, calibrated and frozen", FrozenEstimator(calibrated), {}


if __name__ == "__main__":
    failures = 0
    for name, learner, keywords in cases():
        for rule, settings in (
            (GroupThresholdClassifier, {"drop_sensitive": True}),
            (GroupFreeClassifier, {}),
        ):
            fair = rule(learner, sensitive_columns="group", cv=2, tolerance=0.05, **settings)
            try:
                predicted = fair.fit(X[SECOND], y[SECOND], **keywords).predict(X[TEST])
            except Exception as error:
                print(f"{name}, {rule.__name__}: {type(error).__name__}: {error}"[:300])
                failures += 1
                continue
            gap = np.ptp(pd.Series(predicted).groupby(X["group"][TEST].to_numpy()).mean())
            line = (
                f"{name}, {rule.__name__}: error {np.mean(predicted != y[TEST]):.3f}, gap {gap:.3f}"
            )
            if rule is GroupFreeClassifier:
                of_groups = fair.joint_proba(X[TEST]).sum(axis=2)
                auc = roc_auc_score(X["group"][TEST], of_groups, multi_class="ovr")
                line += f", groups' AUC {auc:.2f}"
            print(line)
    target("fits that failed", failures, at_most=0)
