"""Save a fitted model of each estimator, which every later version must load.

    python tests/compatibility/make_estimators.py

Run it at a release, under each supported scikit-learn. It never replaces a file. The rows are
simulated, and their predictions are stored beside the models as plain lists.
"""

import gzip
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import fairkit
from fairkit.datasets._as_trained import AsTrained
from fairkit.metrics import make_cost_scorer, make_fairness_scorer
from fairkit.model_selection import cheapest_within
from fairkit.model_selection._learners import table_model


def fitted_models(X, amounts):
    labels = np.where(amounts > 0.5, "yes", "no")
    hidden = {"sensitive_columns": "group", "drop_sensitive": True}
    seeded = hidden | {"random_state": 0}
    classifier, regressor = LogisticRegression(), LinearRegression()
    search = GridSearchCV(
        fairkit.GroupThresholdClassifier(
            table_model("mlp", X, list(X)), cv=0.3, sensitive_columns="group"
        ),
        {"tolerance": [0.1]},
        scoring={
            "cost": make_cost_scorer(fp_cost=1, fn_cost=2),
            "fairness": make_fairness_scorer(sensitive_columns="group"),
        },
        refit=cheapest_within(0.5),
        cv=2,
    )
    on_labels = [
        fairkit.Blinder("group"),
        fairkit.ProxyRemover(sensitive_columns="group"),
        fairkit.BlindedClassifier(classifier, sensitive_columns="group"),
        fairkit.ReweighingClassifier(classifier, **hidden),
        fairkit.AdversarialDebiasingClassifier(**seeded),
        fairkit.RejectOptionClassifier(classifier, **seeded),
        fairkit.GroupThresholdClassifier(classifier, **seeded),
        fairkit.GroupThresholdClassifier(classifier, constraint="equalized_odds", **seeded),
        search,
        make_pipeline(
            AsTrained(["a", "b"], ["group"]), fairkit.GroupThresholdClassifier(classifier, **seeded)
        ),
    ]
    on_amounts = [
        fairkit.BlindedRegressor(regressor, sensitive_columns="group"),
        fairkit.DemographicParityRegressor(**seeded),
        fairkit.DemographicParityRegressor(prediction="mean", **seeded),
        fairkit.BarycenterRegressor(regressor, **seeded),
    ]
    return [m.fit(X, labels) for m in on_labels] + [m.fit(X, amounts) for m in on_amounts]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    second = rng.random(400) < 0.5
    X = pd.DataFrame(rng.normal(size=(400, 2)).round(3) + second[:, None], columns=["a", "b"])
    amounts = X.sum(axis=1).to_numpy() + rng.normal(size=400)
    X["group"] = np.where(second, "y", "x")
    rows = X.head(60)
    stored = {"rows": rows.to_dict("list"), "models": []}
    for model in fitted_models(X, amounts):
        method = "predict" if hasattr(model, "predict") else "transform"
        stored["models"].append((model, method, np.ravel(getattr(model, method)(rows)).tolist()))
    name = f"fairkit-{fairkit.__version__}-sklearn-{sklearn.__version__}.pickle.gz"
    path = Path(__file__).parent / "estimators" / name
    path.parent.mkdir(exist_ok=True)
    with gzip.open(path, "xb") as file:
        pickle.dump(stored, file)
