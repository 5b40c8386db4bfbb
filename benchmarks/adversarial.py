"""Adversarial debiasing on Adult, beside the same network without its adversary. Needs no peers."""

import time

from _harness import DATA, target

# isort: split
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from fairkit import AdversarialDebiasingClassifier
from fairkit.metrics import gap_report

N_SEEDS = 10


def measure(split, seed, **options):
    X_train, X_test, y_train, y_test = split
    model = AdversarialDebiasingClassifier(sensitive_columns="sex", random_state=seed, **options)
    start = time.process_time()
    model.fit(X_train, y_train)
    seconds = time.process_time() - start
    predicted = model.predict(X_test)
    gaps = gap_report(y_test, predicted, sensitive_features=X_test["sex"])["gap"]
    return {
        "accuracy": np.mean(predicted == y_test),
        **gaps[["demographic_parity", "equalized_odds"]],
        "seconds": seconds,
    }


def main():
    adult = pd.read_csv(DATA / "adult.csv.gz", na_values="?")
    X, y = adult.drop(columns=["income", "split", "fnlwgt"]), adult["income"]
    settings = {
        "no adversary": {"adversary_weight": 0},
        "parity": {},
        "parity, sex hidden": {"drop_sensitive": True},
        "equalized odds": {"constraint": "equalized_odds"},
    }
    runs = {}
    for seed in range(N_SEEDS):
        split = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
        runs |= {
            (name, seed): measure(split, seed, **options) for name, options in settings.items()
        }
    runs = pd.DataFrame.from_dict(runs, orient="index")
    print(f"Means over {N_SEEDS} splits and seeds, on test rows:")
    print(runs.groupby(level=0, sort=False).mean().round(3))

    plain, fair = runs.loc["no adversary"], runs.loc["parity"]
    left = fair["demographic_parity"] / plain["demographic_parity"]
    target("Share of the parity gap that is left, worst seed", left.max(), at_most=0.5)
    lost = 100 * (plain["accuracy"] - fair["accuracy"])
    target("Points of accuracy lost, worst seed", lost.max(), at_most=3)


if __name__ == "__main__":
    main()
