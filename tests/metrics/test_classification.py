import fairlearn.metrics as fairlearn
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairkit import FairnessWarning, metrics
from fairkit.datasets import to_aif360

GAPS = [
    metrics.demographic_parity_difference,
    metrics.demographic_parity_ratio,
    metrics.equal_opportunity_difference,
    metrics.predictive_equality_difference,
    metrics.equalized_odds_difference,
    metrics.average_odds_difference,
]


def decisions(n_groups, weighted, n=500):
    rng = np.random.default_rng(n_groups)
    groups = pd.DataFrame({"a": rng.integers(n_groups, size=n), "b": rng.choice(["x", "y"], n)})
    y = rng.integers(2, size=n)
    predicted = (rng.random(n) < 0.2 + 0.4 * y + 0.3 * groups["a"] / n_groups).to_numpy(int)
    return y, predicted, groups, rng.gamma(2, size=n) if weighted else None


@pytest.mark.parametrize(
    ("n_groups", "columns", "weighted"), [(2, "a", False), (9, "a", True), (3, ["a", "b"], True)]
)
def test_unsigned_gaps_equal_fairlearns(n_groups, columns, weighted):
    y, predicted, groups, weights = decisions(n_groups, weighted)
    options = {"sensitive_features": groups[columns], "sample_weight": weights}
    for ours in GAPS[:5]:
        name = ours.__name__.replace("predictive_equality", "false_positive_rate")
        expected = getattr(fairlearn, name)(y, predicted, **options)
        assert ours(y, predicted, **options) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_signed_gaps_equal_aif360s(weighted, pos_label):
    aif360 = pytest.importorskip("aif360.metrics")
    y, predicted, groups, weights = decisions(4, weighted)
    options = {"sensitive_columns": "a", "sample_weight": weights, "favorable_label": pos_label}
    datasets = (to_aif360(groups, labels, **options) for labels in (y, predicted))
    theirs = aif360.ClassificationMetric(*datasets, [{"a": 0}, {"a": 2}], [{"a": 1}, {"a": 3}])
    tpr, fpr = theirs.equal_opportunity_difference(), theirs.false_positive_rate_difference()
    expected = [
        theirs.statistical_parity_difference(),
        theirs.disparate_impact(),
        tpr,
        fpr,
        max(tpr, fpr, key=abs),
        theirs.average_odds_difference(),
    ]
    options = {"sample_weight": weights, "pos_label": pos_label, "protected_group": [0, 2]}
    ours = [gap(y, predicted, sensitive_features=groups["a"], **options) for gap in GAPS]
    np.testing.assert_allclose(ours, expected)


@pytest.mark.parametrize("labels", [["stay", "leave"], [-1, 1], [7, 3], [False, True]])
@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pd.Categorical])
def test_labels_and_containers_do_not_matter(labels, container):
    y, predicted, groups, _ = decisions(2, False)
    named = [container([labels[i] for i in values]) for values in (y, predicted)]
    for gap in GAPS:
        assert gap(
            *named, sensitive_features=container(groups["b"].tolist()), pos_label=labels[1]
        ) == gap(y, predicted, sensitive_features=groups["b"])


def test_cost_is_the_weighted_mean_of_each_rows_price():
    y, predicted, groups, weights = decisions(3, True)
    losses = np.arange(len(y))
    paid = [
        {"x": 2, "y": 5}[b] if p > t else loss if p < t else 0
        for t, p, b, loss in zip(y, predicted, groups["b"], losses, strict=True)
    ]
    options = {"sensitive_features": groups, "sample_weight": weights}
    cost = metrics.financial_cost(y, predicted, fp_cost={"x": 2, "y": 5}, fn_cost=losses, **options)
    assert cost == pytest.approx(np.average(paid, weights=weights))


@pytest.mark.parametrize("protected", [None, 1])
def test_conditional_parity_is_parity_within_each_stratum(protected):
    y, predicted, groups, weights = decisions(3, True)
    strata = np.arange(len(y)) % 7 // 2

    def measure(metric, rows, **more):
        options = {"sample_weight": weights[rows], "protected_group": protected}
        return metric(
            y[rows], predicted[rows], sensitive_features=groups["a"][rows], **options, **more
        )

    gaps = [measure(metrics.demographic_parity_difference, strata == s) for s in range(4)]
    expected = {
        "worst_case": max(gaps, key=abs),
        "mean": np.average(gaps, weights=np.bincount(strata, weights)),
    }
    for agg, gap in expected.items():
        result = measure(metrics.conditional_parity_difference, strata >= 0, strata=strata, agg=agg)
        assert result == pytest.approx(gap)


def test_what_is_undefined_is_named():
    groups = {"sensitive_features": ["a", "a", "b", "b"]}
    with pytest.raises(ValueError, match="undefined for group 'b': no positive labels"):
        metrics.equal_opportunity_difference([1, 0, 0, 0], [1, 0, 1, 0], **groups)
    with pytest.warns(FairnessWarning, match="No group has positive predictions"):
        assert metrics.demographic_parity_ratio([1, 0, 1, 0], [0, 0, 0, 0], **groups) == 1
    with pytest.warns(FairnessWarning, match="single group and are left out: 1, 3"):
        gap = metrics.conditional_parity_difference(
            [0] * 4, [0, 1, 0, 0], strata=[1, 2, 2, 3], **groups
        )
    assert gap == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_pred": [0.1, 0.2, 0.7, 0.9]}, "y_pred is continuous"),
        ({"y_pred": ["0", "1", "0", "1"]}, "Use the same two labels"),
        ({"y_pred": [0, 1, 0]}, "y_true has 4 rows but y_pred has 3"),
        ({"y_true": [0, 1, None, 1]}, "missing label in 1 rows"),
        ({"pos_label": 2}, "pos_label=2 is not a label"),
        ({"sensitive_features": list("aaaa")}, "a single group, 'a'"),
        ({"sensitive_features": list("aab")}, "3 values for 4 rows"),
        ({"sensitive_features": ["a", pd.NA, "b", "b"]}, "missing group value"),
        ({"sensitive_features": [0.1, 0.2, 0.3, 0.4]}, "looks continuous"),
        ({"sample_weight": [1, -1, 1, 1]}, "not negative; got -1"),
        ({"sample_weight": [0, 0, 1, 1]}, "undefined for group 'a'"),
        ({"protected_group": "c"}, "protected_group 'c' is not a group"),
    ],
)
def test_bad_input_is_named_by_every_gap(changes, message):
    good = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1], "sensitive_features": list("aabb")}
    for gap in GAPS:
        with pytest.raises(ValueError, match=message):
            gap(**good | changes)
