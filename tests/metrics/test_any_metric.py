"""`group_report(metrics=, control_features=)`, against fairlearn and the metrics themselves."""

from functools import partial

import fairlearn.metrics as fairlearn
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import metrics as sk

from fairkit import InputError
from fairkit.metrics import group_report
from fairkit.metrics._by_group import GroupRows

rng, N = np.random.default_rng(0), 360
GROUPS = pd.DataFrame({"sex": rng.choice(["f", "m"], N), "band": rng.integers(2, size=N)})
REGION, WEIGHTS = pd.Series(rng.choice(["north", "south"], N), name="region"), rng.gamma(2, size=N)
BINARY, NUMBERS = rng.integers(2, size=(2, N)), rng.normal(size=(2, N))
CLASSES = rng.choice(["low", "middle", "high", "rare"], (2, N), p=[0.4, 0.3, 0.25, 0.05])
RATES = ("selection", "true_positive", "false_positive", "true_negative", "false_negative")
# For each kind of target, the metrics that have a formula for all samples at once.
KINDS = {
    "two labels": (
        *BINARY,
        [
            *(sk.accuracy_score, sk.zero_one_loss, sk.precision_score, sk.f1_score),
            partial(sk.recall_score, pos_label=0),
            partial(sk.fbeta_score, beta=2),
            *(getattr(fairlearn, f"{name}_rate") for name in RATES),
        ],
    ),
    "several labels": (
        *CLASSES,
        [
            *(sk.balanced_accuracy_score, sk.matthews_corrcoef),
            partial(sk.f1_score, average="macro"),
            partial(sk.precision_score, average="weighted", zero_division=np.nan),
            partial(sk.recall_score, average="micro"),
        ],
    ),
    "scores": (
        BINARY[0],
        rng.uniform(0.1, 0.9, N).round(1),
        [sk.roc_auc_score, sk.average_precision_score, sk.brier_score_loss, sk.log_loss],
    ),
    "numbers": (
        *NUMBERS,
        [sk.mean_absolute_error, sk.mean_squared_error, sk.root_mean_squared_error, sk.r2_score],
    ),
}


def named(functions):
    return {getattr(function, "func", function).__name__: function for function in functions}


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("kind", KINDS)
def test_any_metric_equals_a_metric_frames(kind):
    y_true, y_pred, functions = KINDS[kind]
    metrics = named(functions[:4])
    given = {"metrics": metrics, "sensitive_features": GROUPS["sex"], "control_features": REGION}
    weights = {name: {"sample_weight": WEIGHTS} for name in metrics}
    theirs = fairlearn.MetricFrame(y_true=y_true, y_pred=y_pred, sample_params=weights, **given)
    ours = group_report(y_true, y_pred, sample_weight=WEIGHTS, n_boot=0, **given)
    assert_frame_equal(ours.drop(columns="count"), theirs.by_group, check_index_type=False)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("weights", [None, WEIGHTS[:30]])
@pytest.mark.parametrize("kind", KINDS)
def test_a_formula_gives_what_its_metric_gives_in_each_sample(monkeypatch, kind, weights):
    y_true, y_pred, functions = KINDS[kind]
    rows, metrics = GroupRows(y_true[:30], y_pred[:30], weights), named(functions)
    values = {name: rows.evaluate(metric) for name, metric in metrics.items()}
    hidden = {name: partial(lambda f, *y, **w: f(*y, **w), f) for name, f in metrics.items()}
    expected = rows.bootstrap(hidden, values, 6, np.random.default_rng(0))
    monkeypatch.delattr(GroupRows, "evaluate")
    found = rows.bootstrap(metrics, values, 6, np.random.default_rng(0))
    assert_frame_equal(pd.DataFrame(found), pd.DataFrame(expected), rtol=1e-9)


def test_intervals_cover_the_population():
    # Each group is one more sample from the same population.
    errors, groups = np.random.default_rng(1).normal(size=40_000), np.arange(40_000) % 200
    metrics = {"error": lambda t, p: np.abs(t - p).mean()}
    report = group_report(
        0 * errors, errors, sensitive_features=groups, metrics=metrics, n_boot=100, random_state=0
    )
    truth = np.sqrt(2 / np.pi)
    covered = (report["error_low"] <= truth) & (truth <= report["error_high"])
    assert covered.mean() == pytest.approx(0.95, abs=0.04)


def test_a_matrix_of_predictions_a_matrix_as_a_metric_and_an_option_without_a_formula():
    chances = np.random.default_rng(0).dirichlet([1, 1, 1], N)
    y, is_f = np.arange(N) % 3, (GROUPS["sex"] == "f").to_numpy()
    options = {"sensitive_features": GROUPS["sex"], "n_boot": 5}
    report = group_report(y, chances, metrics=sk.log_loss, **options)
    assert report.loc["f", "log_loss"] == sk.log_loss(y[is_f], chances[is_f])
    metrics = {"matrix": sk.confusion_matrix, "right": partial(sk.accuracy_score, normalize=False)}
    report = group_report(*BINARY, metrics=metrics, **options)
    assert list(report) == ["count", "matrix", "right", "right_low", "right_high"]
    assert report.loc["f", "matrix"].trace() == report.loc["f", "right"]
    assert (report["right_low"] > 1).all()


def test_control_features_split_the_built_in_rates():
    options = {"fp_cost": {"f": 2, "m": 1}, "fn_cost": 3}
    report = group_report(*BINARY, sensitive_features=GROUPS, control_features=REGION, **options)
    north = (REGION == "north").to_numpy()
    alone = group_report(*BINARY[:, north], sensitive_features=GROUPS[north], **options)
    assert report.index.names == ["region", "sex", "band"]
    assert_allclose(report.loc["north"], alone)


@pytest.mark.parametrize(
    ("options", "parameter"),
    [
        ({"metrics": ["accuracy"]}, "metrics"),
        ({"metrics": sk.max_error, "sample_weight": WEIGHTS}, "sample_weight"),
        ({"metrics": sk.f1_score, "pos_label": 0}, "pos_label"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, parameter):
    with pytest.raises(InputError) as refusal:
        group_report(*BINARY, sensitive_features=GROUPS, **options)
    assert parameter in refusal.value.parameters


def test_a_metrics_own_error_names_the_group():
    with pytest.raises(ValueError, match="'f1_score' in group 'f'"):
        group_report(*CLASSES, sensitive_features=GROUPS["sex"], metrics=sk.f1_score)
