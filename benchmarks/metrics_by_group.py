"""`group_report(metrics=)` beside fairlearn's MetricFrame, with 100 bootstrap samples.

Takes the number of rows.
"""

import sys
from functools import partial

from _harness import best_time, target

# isort: split
import fairlearn.metrics as fairlearn
import numpy as np
from sklearn import metrics as sk

from fairkit.metrics import group_report


def cases(rng, n):
    """The true values, the predictions and the metrics of each case."""
    scores, numbers = rng.random(n), rng.normal(size=n)
    outcomes, classes = (rng.random(n) < scores).astype(int), rng.integers(5, size=n)
    guesses = np.where(rng.random(n) < 0.6, classes, rng.integers(5, size=n))
    estimates = numbers + rng.normal(size=n)
    two_labels = [sk.accuracy_score, sk.precision_score, sk.recall_score, fairlearn.selection_rate]
    return {
        "two labels": (outcomes, (scores > 0.5).astype(int), two_labels),
        "five labels": (
            classes,
            guesses,
            [sk.accuracy_score, partial(sk.f1_score, average="macro")],
        ),
        "scores": (outcomes, scores, [sk.roc_auc_score, sk.brier_score_loss]),
        "numbers": (numbers, estimates, [sk.mean_absolute_error, sk.r2_score]),
        "a function in NumPy": (numbers, estimates, [lambda t, p: np.median(np.abs(t - p))]),
        "a function that calls scikit-learn": (
            classes,
            guesses,
            [lambda t, p: sk.f1_score(t, p, average="macro")],
        ),
    }


def compare(name, y_true, y_pred, functions, groups):
    metrics = {f"metric {i}": function for i, function in enumerate(functions)}
    given = {"metrics": metrics, "sensitive_features": groups, "n_boot": 100, "random_state": 0}
    reports, frames = [], []

    def peer():
        frame = fairlearn.MetricFrame(
            y_true=y_true, y_pred=y_pred, ci_quantiles=[0.025, 0.975], **given
        )
        frames.append((frame.by_group, *frame.by_group_ci))

    ours = best_time(lambda: reports.append(group_report(y_true, y_pred, **given)), 2)
    theirs = best_time(peer, 1)
    (values, low, high), report = frames[0], reports[0]
    np.testing.assert_allclose(report[list(metrics)], values, rtol=1e-12)
    widths = [(report[f"{m}_high"] - report[f"{m}_low"]) / (high[m] - low[m]) for m in metrics]
    print(f"       {name}: equal values; intervals {np.mean(widths):.2f} times as wide")
    target(f"MetricFrame ({theirs:.1f} s) ÷ group_report, {name}", theirs / ours, at_least=5)


def main(n=10_000):
    rng = np.random.default_rng(0)
    groups = rng.choice(list("abcdefgh"), n)
    for name, case in cases(rng, n).items():
        compare(name, *case, groups)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
