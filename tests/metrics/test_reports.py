import pickle

import fairlearn.metrics as fairlearn
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, precision_score
from statsmodels.stats.proportion import confint_proportions_2indep

from fairkit import FairnessWarning
from fairkit._core.constraints import Constraint
from fairkit._core.counts import ConfusionCounts
from fairkit._core.intervals import gap_interval
from fairkit.metrics import GroupCounts, gap_report, group_report

rng = np.random.default_rng(0)
Y, PREDICTED = rng.integers(2, size=(2, 600))
GROUPS = pd.DataFrame({"sex": rng.choice(["f", "m"], 600), "band": np.arange(600) // 200})
WEIGHTS, LOSSES = rng.gamma(2, size=(2, 600))


def test_rates_equal_a_metric_frames():
    measures = {
        "selection_rate": fairlearn.selection_rate,
        "true_positive_rate": fairlearn.true_positive_rate,
        "false_positive_rate": fairlearn.false_positive_rate,
        "false_negative_rate": fairlearn.false_negative_rate,
        "precision": precision_score,
        "accuracy": accuracy_score,
    }
    theirs = fairlearn.MetricFrame(
        metrics=measures,
        y_true=Y,
        y_pred=PREDICTED,
        sensitive_features=GROUPS,
        sample_params={name: {"sample_weight": WEIGHTS} for name in measures},
    ).by_group
    ours = group_report(Y, PREDICTED, sensitive_features=GROUPS, sample_weight=WEIGHTS)
    pd.testing.assert_frame_equal(ours[list(measures)], theirs, check_index_type=False)


def test_compas_gives_the_published_error_rates(shared):
    compas = pd.read_csv(shared / "data" / "compas_two_year.csv.gz")
    report = group_report(
        compas["two_year_recid"], compas["decile_score"] >= 5, sensitive_features=compas["race"]
    )
    rates = report.loc[["African-American", "Caucasian"]].round(4)
    assert rates["false_positive_rate"].tolist() == [0.4485, 0.2345]
    assert rates["false_negative_rate"].tolist() == [0.2799, 0.4772]


def test_intervals_equal_scipys_wilson_and_statsmodels_newcombe():
    predicted = np.repeat([1, 0, 1, 0], [56, 14, 48, 52])
    options = {"sensitive_features": np.repeat(["a", "b"], [70, 100]), "confidence": 0.9}
    rates = group_report(Y[:170], predicted, **options).loc["a"]
    wilson = stats.binomtest(56, 70).proportion_ci(0.9, "wilson")
    np.testing.assert_allclose(rates[["selection_rate_low", "selection_rate_high"]], wilson)
    gap = gap_report(Y[:170], predicted, **options).loc["demographic_parity"]
    newcombe = confint_proportions_2indep(56, 70, 48, 100, method="newcomb", alpha=0.1)
    np.testing.assert_allclose(gap[["gap_low", "gap_high"]], newcombe)


@pytest.mark.parametrize("n_boot", [0, 200])
def test_weighted_intervals_cover_the_population(n_boot):
    # Each group is one more sample from the same population.
    rng, n_groups, size = np.random.default_rng(1), 400, 300
    n = n_groups * size
    y = rng.random(n) < 0.4
    report = group_report(
        y,
        rng.random(n) < np.where(y, 0.7, 0.2),
        sensitive_features=np.arange(n) % n_groups,
        sample_weight=rng.choice([1, 5], n),
        fp_cost=2,
        fn_cost=rng.choice([1, 7], n),
        n_boot=n_boot,
        random_state=0,
    )
    truths = {"selection_rate": 0.4, "true_positive_rate": 0.7, "cost": 0.12 * 2 + 0.12 * 4}
    for name, truth in truths.items():
        covered = (report[f"{name}_low"] <= truth) & (truth <= report[f"{name}_high"])
        assert covered.mean() == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("spread", [0, 0.2])
@pytest.mark.parametrize(
    ("constraint", "n_groups"),
    [
        (Constraint("demographic_parity"), 6),
        (Constraint("equalized_odds"), 3),
        (Constraint("average_odds"), 2),
        (Constraint("disparate_impact"), 2),
        (Constraint("disparate_impact", positive_is_favorable=False), 4),
    ],
)
def test_gap_intervals_cover_the_population_even_when_it_is_fair(constraint, n_groups, spread):
    def confusion(cells):
        return ConfusionCounts(list(range(n_groups)), ["g"], cells, cells, cells)

    tpr = np.linspace(0.6, 0.6 + spread, n_groups)
    shares = np.column_stack([1.3 - tpr, tpr - 0.3, 1 - tpr, tpr]) / 2
    truth = constraint.gap(confusion(shares))
    samples = np.random.default_rng(0).multinomial(200, shares, (300, n_groups))
    low, high = np.array([gap_interval(constraint, confusion(cells), 0.95) for cells in samples]).T
    assert np.mean((low <= truth) & (truth <= high)) >= 0.92
    assert not spread or np.mean(low > 0) > 0.8


@pytest.mark.parametrize(("size", "rate"), [(3, 0.2), (10, 0.05)])
def test_tiny_groups_do_not_show_a_gap_that_is_not_there(size, rate):
    sizes = np.array([2000] + [size] * 10)
    alarms = 0
    for selected in np.random.default_rng(0).binomial(sizes, rate, (300, 11)):
        cells = np.column_stack([sizes - selected, selected, np.zeros((11, 2))])
        confusion = ConfusionCounts(list(range(11)), ["g"], cells, cells, cells)
        alarms += gap_interval(Constraint("demographic_parity"), confusion, 0.95)[0] > 0
    assert alarms / 300 <= 0.05


def test_undefined_rates_are_named():
    arguments = {"y_true": [1, 0, 0, 0], "y_pred": [1, 0, 1, 0], "sensitive_features": list("aabb")}
    with pytest.warns(FairnessWarning, match="undefined for group 'b': no positive labels"):
        assert np.isnan(group_report(**arguments, n_boot=20).loc["b", "true_positive_rate_low"])
    with pytest.warns(FairnessWarning, match="undefined for group 'b'"):
        gaps = gap_report(**arguments)["gap"]
    assert list(gaps.dropna().index) == [
        "demographic_parity",
        "predictive_equality",
        "disparate_impact",
    ]


@pytest.mark.parametrize("selected", [0, 1])
@pytest.mark.parametrize("favorable", [0, 1])
@pytest.mark.filterwarnings("error")
def test_one_decision_for_all_is_no_gap(selected, favorable):
    gaps = gap_report(
        Y, np.full(600, selected), sensitive_features=GROUPS["sex"], favorable_label=favorable
    )
    assert (gaps[["gap", "gap_low"]] == 0).all(axis=None)
    assert gaps["gap_high"].between(0, 1, inclusive="right").all()


def counts(rows, **changes):
    options = {"sensitive_features": GROUPS.iloc[rows], "sample_weight": WEIGHTS[rows]}
    options |= {"pos_label": 0, "fp_cost": {"f": 2, "m": 1}, "fn_cost": LOSSES[rows]}
    return GroupCounts(Y[rows], PREDICTED[rows], **options | changes)


def test_chunks_add_up_to_the_whole_in_any_order():
    chunks = np.split(np.arange(600), [1, 2, 150, 420])[::-1]
    total = sum(pickle.loads(pickle.dumps(counts(rows))) for rows in chunks)
    options = {"sensitive_features": GROUPS, "sample_weight": WEIGHTS, "pos_label": 0}
    whole = group_report(Y, PREDICTED, fp_cost={"f": 2, "m": 1}, fn_cost=LOSSES, **options)
    pd.testing.assert_frame_equal(total.group_report(), whole)
    pd.testing.assert_frame_equal(
        total.gap_report(favorable_label=1), gap_report(Y, PREDICTED, favorable_label=1, **options)
    )


def test_a_chunk_is_not_judged_as_if_it_were_the_whole():
    rng = np.random.default_rng(0)
    y, predicted = rng.integers(2, size=(2, 3000))
    groups, weights = rng.integers(100, 140, 3000), (np.arange(3000) >= 60) * 1.0
    total = sum(
        GroupCounts(
            y[r], predicted[r], sensitive_features=groups[r], sample_weight=weights[r], pos_label=1
        )
        for r in np.split(np.arange(3000), [40, 100])
    )
    whole = group_report(y, predicted, sensitive_features=groups, sample_weight=weights)
    pd.testing.assert_frame_equal(total.group_report(), whole)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pos_label": 1}, "make both with the same one"),
        ({"fp_cost": None, "fn_cost": None}, "same sensitive columns and costs"),
        ({"sensitive_features": GROUPS[["band", "sex"]][:9]}, "same sensitive columns"),
        ({"sensitive_features": GROUPS[:9].astype(str)}, "text in one chunk"),
        ({"pos_label": None}, "pos_label is required"),
    ],
)
def test_counts_that_do_not_match_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        counts(np.arange(9)) + counts(np.arange(9), **changes)


def test_labels_are_checked_over_all_chunks():
    def chunk(label, group):
        return GroupCounts([label], [label], sensitive_features=[group], pos_label="yes")

    with pytest.raises(ValueError, match="single group"):
        chunk("yes", "a").group_report()
    with pytest.raises(ValueError, match="the chunks have the labels 'Yes', 'no'"):
        chunk("Yes", "a") + chunk("no", "b")
    with pytest.raises(ValueError, match="favorable_label='Yes' is not a label"):
        (chunk("yes", "a") + chunk("no", "b")).gap_report(favorable_label="Yes")
