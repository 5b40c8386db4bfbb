"""von Zahn, Feuerriegel and Kuehl's "The Cost of Fairness in AI", on simulated visits.

The paper's 400 visits are private, and our copy lacks its tuning ranges and all costs but one.
So its findings are compared, not its digits. Its signed "equalized odds" is read as average odds.
"""

import argparse
import warnings

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from fairkit.datasets import make_clickstream
from fairkit.model_selection import cost_of_fairness

if hasattr(LogisticRegression(), "alpha"):  # from scikit-learn 1.10
    LASSO = LogisticRegression(l1_ratio=1, solver="newton-cd-gram"), "alpha", [1 / 0.3, 1 / 3]
else:
    LASSO = LogisticRegression(l1_ratio=1, solver="liblinear"), "C", [0.3, 3]
SEARCHES = {
    "boosting": (XGBClassifier(n_estimators=50, learning_rate=0.1, n_jobs=1), "max_depth", [2, 4]),
    "lasso": LASSO,
    "neural network": (MLPClassifier((16, 8), solver="lbfgs", max_iter=50), "alpha", [1, 10]),
}
# For boosting: the signed gaps of the default, blinded and fair models, and two costs.
PAPER = {
    "demographic_parity": ((-0.077, -0.031, 0.001), (0.508, 0.551)),
    "average_odds": ((-0.127, -0.067, -0.028), (0.508, 0.554)),
}
MODELS = ["default", "blinded", "reject_option"]
OTHERS = ["reweighing", "adversarial"]


def run(learner, constraint, options):
    visits = make_clickstream(options.rows, random_state=options.seed)
    X = visits.data.assign(gender=(visits.data["gender"] == "female").astype(int))
    model, parameter, values = SEARCHES[learner]
    costs = {
        name: {1: visits[name]["female"], 0: visits[name]["male"]}
        for name in ("fp_cost", "fn_cost")
    }
    return cost_of_fairness(
        make_pipeline(
            StandardScaler(), GridSearchCV(model, {parameter: values}, scoring="roc_auc")
        ),
        X,
        visits.target,
        sensitive_columns="gender",
        constraint=constraint,
        protected_group=1,
        methods=[*MODELS, "group_threshold", *(OTHERS if learner == "boosting" else [])],
        n_splits=options.splits,
        random_state=options.seed,
        n_jobs=-1,
        verbose=True,
        **costs,
    )


def verdict(low, high):
    """For a claim that a quantity is above zero."""
    return "holds" if low > 0 else "fails" if high < 0 else "unclear"


def report(learner, constraint, result):
    summary, changes = result.summary, result.comparison
    print(f"\n{learner}, {constraint} (women minus men)")
    table = summary[["auroc", "auprc", "balanced_accuracy", "f1", "signed_gap", "cost"]].round(3)
    if learner == "boosting":
        gaps, costs = PAPER[constraint]
        table.loc[MODELS, "paper's gap"], table.loc[MODELS[::2], "paper's cost"] = gaps, costs
    print(table.to_string(na_rep=""))

    def claim(text, row, sign=1):
        low, high = sorted([sign * row["low"], sign * row["high"]])
        figures = f"{row['difference']:+.3f} ({row['low']:+.3f} to {row['high']:+.3f})"
        print(f"  {verdict(low, high):8}{text}: {figures}")

    def gap(name):
        row = summary.loc[name, ["signed_gap", "signed_gap_low", "signed_gap_high"]]
        return row.set_axis(["difference", "low", "high"])

    claim("the default model disadvantages women", gap("default"), -1)
    claim("blinding narrows the gap", changes.loc[("blinded", "signed_gap")])
    claim("reject option narrows the gap", changes.loc[("reject_option", "signed_gap")])
    claim("reject option costs more", changes.loc[("reject_option", "cost")])
    for name in summary.index.intersection(OTHERS):
        claim(f"{name} leaves a gap", gap(name), -1)
    by_group = result.breakdown.loc["reject_option", "total"]
    share = by_group.sum() / summary.at["default", "cost"]
    print(
        f"  cost changes by {share:+.1%} (paper: 8 to 10%); "
        f"men {by_group[0]:+.3f}, women {by_group[1]:+.3f} (paper: 76.7% from men)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--splits", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # The networks stop early on purpose, and the note below stands for fairkit's own warning.
    warnings.simplefilter("ignore")
    print(f"{options.rows:,} simulated visits, {options.splits} splits, 95% intervals.")
    print(f"Each rule is chosen on about {options.rows * 0.16 * 0.2:,.0f} women's visits.")
    for constraint in PAPER:
        for learner in SEARCHES:
            report(learner, constraint, run(learner, constraint, options))
