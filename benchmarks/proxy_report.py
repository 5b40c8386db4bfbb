"""proxy_report's SHAP values beside those of shap's exact explainer, on simulated visits."""

import time

from _harness import target

# isort: split
import numpy as np
import pandas as pd
import shap
from xgboost import XGBClassifier

from fairkit.datasets import make_clickstream
from fairkit.inspection import proxy_report


def main():
    X, y = make_clickstream(2000, random_state=0, return_X_y=True)
    X["gender"] = (X["gender"] == "male").astype(int)
    model = XGBClassifier(n_estimators=60, max_depth=3).fit(X, y)

    start = time.process_time()
    ours = proxy_report(model, X, sensitive_columns="gender")["importance"]
    middle = time.process_time()
    background = shap.maskers.Independent(X.sample(200, random_state=0), max_samples=200)
    explainer = shap.ExactExplainer(lambda rows: model.predict_proba(rows)[:, 1], background)
    theirs = pd.Series(np.abs(explainer(X[:600], silent=True).values).mean(axis=0), X.columns)
    end = time.process_time()

    print(pd.DataFrame({"proxy_report": ours, "shap": theirs}).round(4))
    print(f"       proxy_report {middle - start:.2f} s; shap {end - middle:.1f} s with compiling")
    difference = (ours / ours.sum() - theirs / theirs.sum()).abs().max()
    target("Largest difference in a feature's share of the importance", difference, at_most=0.03)


if __name__ == "__main__":
    main()
