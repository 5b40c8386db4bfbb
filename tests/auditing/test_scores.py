"""Scores, against scikit-learn and brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

from fairkit import InputError
from fairkit.auditing import _batches, _scores, _sources, audit


@pytest.mark.parametrize(("seed", "weight"), [(0, None), (3, "w")])
def test_scores(simulated, seed, weight):
    table = simulated(seed)
    result = audit(table, sensitive="g", score="s", target="y", weight=weight, reference_group="a")
    table["w"] = table["w"] if weight else 1.0
    median = np.quantile(table["s"], 0.5, weights=table["w"], method="inverted_cdf")
    parts = dict(iter(table.groupby("g")))
    for row in result.groups.itertuples():
        s, y, w = (parts[row.group][name] for name in "syw")
        assert row.auc == pytest.approx(roc_auc_score(y, s, sample_weight=w))
        assert_allclose([row.scoring_rate, row.selection_rate], np.average(s > median, weights=w))
        assert row.mean_score == pytest.approx(np.average(s, weights=w))
    rates = result.groups["scoring_rate"]
    assert_allclose(result.groups["nyc_scoring_ratio"], rates / rates.max())
    for row in result.thresholds.query("group == 'b'").iloc[::7].itertuples():
        a, b = (np.average(parts[g]["s"] >= row.threshold, weights=parts[g]["w"]) for g in "ab")
        assert row.impact_ratio == pytest.approx(b / a if a else np.nan, nan_ok=True)
    bands = result.calibration.query("group == 'a'")
    by_band = parts["a"].groupby(np.digitize(parts["a"]["s"], bands["score_from"]))
    for (_, part), row in zip(by_band, bands.itertuples(), strict=True):
        expected = np.average(part[["s", "y"]], 0, part["w"])
        assert_allclose([row.mean_score, row.base_rate], expected, atol=1e-9)


def test_standardised_difference_and_delongs_interval(simulated):
    table = simulated(1)
    row = audit(table, sensitive="g", score="s", target="y", reference_group="a").groups.iloc[1]
    a, b = (table[table["g"] == g] for g in "ab")
    squares = sum(part["s"].var() * (len(part) - 1) for part in (a, b))
    assert row["smd"] == pytest.approx(
        (b["s"].mean() - a["s"].mean()) / np.sqrt(squares / (len(a) + len(b) - 2))
    )
    wins = (1 + np.sign(np.subtract.outer(*(b["s"][b["y"] == y].to_numpy() for y in (1, 0))))) / 2
    error = np.sqrt(sum(wins.mean(i).var(ddof=1) / wins.shape[1 - i] for i in (0, 1)))
    low, high = (np.log(row[end] / (1 - row[end])) for end in ("auc_low", "auc_high"))
    assert (high - low) * row["auc"] * (1 - row["auc"]) / 2 == pytest.approx(1.959964 * error)


@pytest.mark.filterwarnings("ignore:Scores are tied")
@pytest.mark.parametrize(("seed", "top"), [(0, 1), (0, 0.1), (3, 100), (3, 0.999)])
def test_the_top_and_the_median_are_exact_in_few_bins(simulated, monkeypatch, seed, top):
    monkeypatch.setattr(_scores, "_MAX_EXACT", 0)
    monkeypatch.setattr(_scores, "_BINS_PER_LOGIT", 4)
    monkeypatch.setattr(_batches, "_VALUES_AT_ONCE", 6_000)
    monkeypatch.setattr(_sources, "_ROWS_PER_MERGE", 1)
    table = simulated(seed).sort_values("s")
    result = audit(table, sensitive="g", score="s", top=top)
    k = top if top >= 1 else int(np.ceil(round(top * len(table), 6)))
    assert (result.threshold, result.median) == (table["s"].iloc[-k], table["s"].median())
    n_selected = (table["s"] >= result.threshold).sum()
    assert result.overall["selection_rate"] == pytest.approx(n_selected / len(table))
    assert bool(result.warnings) == (n_selected > k)


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: 1 / (1 + np.exp(-6 * x)),
        lambda x: np.exp(4 * x),
        lambda x: np.r_[-1e12, 1e12, x[2:]],
    ],
    ids=["near 0 and 1", "skewed", "outliers"],
)
def test_bins_keep_the_auc_of_any_shape_of_scores(simulated, monkeypatch, shape):
    monkeypatch.setattr(_scores, "_MAX_EXACT", 0)
    table = simulated(0, 4000).assign(s=lambda t: shape(t["x"].to_numpy()))
    found = audit(table, sensitive="h", score="s", target="y").groups["auc"]
    expected = [roc_auc_score(part["y"], part["s"]) for _, part in table.groupby("h")]
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore:Every decision is negative")
@pytest.mark.parametrize("scores", [[1.0], [1e9, 1e9 + 1, 1e9 + 1]])
def test_odd_scores(simulated, scores):
    table = simulated(0, 200).assign(s=np.resize(scores, 200))
    result = audit(table, sensitive="h", score="s", target="y")
    assert result.overall["selection_rate"] == (table["s"] > table["s"].median()).mean()
    assert json.loads(result.to_json())["findings"] == result.findings


def test_an_infinite_score_is_refused_by_row(simulated):
    table = simulated(0, 200)
    table.loc[[7, 9], "s"] = np.inf, -np.inf
    with pytest.raises(InputError) as refusal:
        audit(table, sensitive="g", score="s")
    assert (refusal.value.row, refusal.value.n_rows) == (7, 2)


def test_a_threshold_and_a_top_share_can_be_percentages():
    table = pd.DataFrame({"g": ["a", "b"] * 50, "s": [f"{i}.12%" for i in range(100)]})
    for option in ({"threshold": "90.12%"}, {"threshold": 0.9012}, {"top": "10%"}):
        result = audit(table, sensitive="g", score="s", **option)
        assert (result.threshold, result.overall["selection_rate"]) == (0.9012, 0.1)
