"""Save each estimator, and the compare command's models, which every later version must load.

    python tests/compatibility/make_estimators.py COMMIT

Run it at a release, under each supported scikit-learn. It never replaces a file. The rows are
simulated, and their predictions are stored beside the models as plain lists.
"""

import gzip
import operator
import pickle
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import sklearn
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fairkit
from fairkit.metrics import make_cost_scorer, make_fairness_scorer
from fairkit.model_selection import cheapest_within


def fitted_models(X, amounts):
    labels = np.where(amounts > 0.5, "yes", "no")
    hidden = {"sensitive_columns": "group", "drop_sensitive": True}
    seeded = hidden | {"random_state": 0}
    classifier, regressor = LogisticRegression(), LinearRegression()
    frozen = FrozenEstimator(LogisticRegression().fit(X[["a", "b"]], labels))
    forest = RandomForestClassifier(5, min_samples_leaf=3, random_state=0)
    search = GridSearchCV(
        fairkit.GroupThresholdClassifier(classifier, cv=0.3, **seeded),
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
        fairkit.GroupThresholdClassifier(LinearSVC(), pos_label="no", **seeded),
        fairkit.GroupThresholdClassifier(frozen, tolerance=0.4, confidence=0.9, **seeded),
        fairkit.GroupThresholdClassifier(DecisionTreeClassifier(max_depth=2), **seeded),
        fairkit.RejectOptionClassifier(LinearSVC(), favorable_label="no", **seeded),
        fairkit.GroupThresholdClassifier(frozen, fn_cost="b", rank_by="expected_cost", **seeded),
        fairkit.GroupFreeClassifier(
            classifier, sensitive_columns="group", fn_cost={"x": 2, "y": 3}
        ),
        fairkit.GroupFreeClassifier(DecisionTreeClassifier(max_depth=2), sensitive_columns="group"),
        fairkit.GroupFreeClassifier(forest, sensitive_columns="group", fp_cost="b", capacity=0.4),
        fairkit.GroupFreeClassifier(
            frozen, sensitive_columns=operator.itemgetter("group"), pos_label="no"
        ),
        fairkit.GroupThresholdClassifier(
            forest, constraint="equalized_odds", fn_cost="b", **seeded
        ),
        fairkit.GroupThresholdClassifier(forest, key_column="b", **seeded),
        fairkit.RejectOptionClassifier(forest, **seeded),
        make_pipeline(fairkit.Blinder("group"), classifier),
        search,
    ]
    on_amounts = [
        fairkit.BlindedRegressor(regressor, sensitive_columns="group"),
        fairkit.DemographicParityRegressor(**seeded),
        fairkit.DemographicParityRegressor(prediction="mean", **seeded),
        fairkit.BarycenterRegressor(regressor, **seeded),
        fairkit.BarycenterRegressor(regressor, cv=0.5, **seeded),
        fairkit.BarycenterRegressor(DecisionTreeRegressor(max_depth=3), **seeded),
    ]
    return [m.fit(X, labels) for m in on_labels] + [m.fit(X, amounts) for m in on_amounts]


def saved_by_compare(X, amounts):
    """The bytes of fair_model.joblib, and the model in it, for each learner and task."""
    table = X.assign(label=np.where(amounts > 0.5, "yes", "no"), amount=amounts)
    tasks = [
        "--target label --drop amount --fn-cost x=2,y=3 --tolerance 0.1",
        "--target amount --drop label --task regression --methods barycenter",
    ]
    runs = [f"{task} --model {model}" for task in tasks for model in ("xgboost", "lasso", "mlp")]
    runs.append("--target amount --drop label --task regression --methods reduction --model lasso")
    runs.append(f"{tasks[0]} --model lasso --no-group-at-decision --methods group_free")
    runs.append(f"{tasks[0]} --model lasso --no-group-at-decision --methods without_proxies")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False)
        for run in runs:
            command = f"-m fairkit compare table.csv --sensitive group --splits 2 --jobs 1 {run}"
            subprocess.run([sys.executable, *command.split()], cwd=folder, check=True)
            path = Path(folder) / "fairkit-compare" / "fair_model.joblib"
            if path.exists():
                yield run, path.read_bytes(), joblib.load(path)
                path.unlink()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    second = rng.random(400) < 0.5
    X = pd.DataFrame(rng.normal(size=(400, 2)).round(3) + second[:, None], columns=["a", "b"])
    X["b"] = X["b"].abs()  # it serves as a cost too
    amounts = X.sum(axis=1).to_numpy() + rng.normal(size=400)
    X["group"] = np.where(second, "y", "x")
    rows = X.head(60)
    stored = {"rows": rows.to_dict("list"), "models": []}
    for model in fitted_models(X, amounts):
        method = "predict" if hasattr(model, "predict") else "transform"
        stored["models"].append((model, method, np.ravel(getattr(model, method)(rows)).tolist()))
    stored["files"] = [
        (run, file, model.predict(rows).tolist())
        for run, file, model in saved_by_compare(X, amounts)
    ]
    name = f"fairkit-{sys.argv[1]}-sklearn-{sklearn.__version__}.pickle.gz"
    path = Path(__file__).parent / "estimators" / name
    path.parent.mkdir(exist_ok=True)
    with gzip.open(path, "xb") as file:
        pickle.dump(stored, file)
