"""Remakes the pictures of the audit and of the other methods: python docs/figures/audit.py."""

from pathlib import Path

from xgboost import XGBClassifier

from fairkit import BlindedClassifier
from fairkit.datasets import make_clickstream, read_table
from fairkit.plotting import GroupRatesDisplay, ProxyDisplay

ROOT = Path(__file__).resolve().parents[2]
IMAGES = ROOT / "docs" / "images"


def group_rates():
    log = read_table(ROOT / "datasets" / "hiring_log.csv")
    display = GroupRatesDisplay.from_predictions(
        log["high_skill"], log["hired"], sensitive_features=log[["group", "experience"]]
    )
    display.figure_.savefig(IMAGES / "group-rates.png", dpi=90)


def proxies():
    X, y = make_clickstream(10_000, random_state=0, return_X_y=True)
    trees = XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.1)
    blind = BlindedClassifier(trees, sensitive_columns="gender").fit(X[:5000], y[:5000])
    ProxyDisplay.from_estimator(blind, X[5000:]).figure_.savefig(IMAGES / "proxies.png", dpi=90)


if __name__ == "__main__":
    group_rates()
    proxies()
