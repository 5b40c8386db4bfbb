import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from fairkit import FairnessWarning
from fairkit.studies import (
    advice_agreement,
    advice_influence,
    estimate_influence,
    influence_disparity,
    reliance,
    weight_of_advice,
)

PAPER = {"case": "case", "value": "answer", "advice": "advice", "is_control": "alone"}
COLUMNS = PAPER | {"participant": "who"}
SIDES = {"group": "group", "protected_group": "b"}
LABELS = {"participant": "who", "decision": "answer", "advice": "advice", "truth": "truth"}


def study(seed=0, *, weight=0.0, gap=0.0, offset=0.0, size=(250, 250, 1000, 20), distance=4.5):
    """By default five control decisions a case, whose mean errs as much as the advice differs."""
    rng = np.random.default_rng(seed)
    n_control, n_advised, n_cases, each = size
    who = np.repeat(np.arange(n_control + n_advised), each)
    case = np.concatenate([rng.permutation(n_cases)[:each] for _ in range(n_control + n_advised)])
    usual, in_b = rng.normal(50, 10, n_cases), case % 2
    advice = (usual + rng.normal(0, distance, n_cases))[case] + offset * in_b
    own = usual[case] + rng.normal(0, 10, len(who))
    answer = own + (weight + gap * in_b) * (who >= n_control) * (advice - own)
    columns = {"who": who, "case": case, "group": np.where(in_b, "b", "a"), "advice": advice}
    return pd.DataFrame(columns).assign(answer=answer, alone=who < n_control)


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
def test_a_placebo_measures_zero_where_the_papers_ratio_warns_of_one_half():
    studies = [study(seed, distance=5) for seed in range(16)]
    estimates = [
        estimate_influence(data, **COLUMNS).loc["overall", "influence"] for data in studies
    ]
    assert abs(np.mean(estimates)) < 3 * stats.sem(estimates) < 0.1
    with pytest.warns(FairnessWarning) as caught:
        ratios = advice_influence(studies[0], **PAPER)
    (bias,) = (w.message.bias for w in caught if "estimate_influence" in str(w.message))
    assert ratios.median() == pytest.approx(bias, abs=0.05) and bias > 0.4


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
def test_groups_whose_advice_differs_show_no_gap_under_a_placebo():
    data = study(offset=15, distance=7, size=(1000, 1000, 4000, 20))
    with pytest.warns(FairnessWarning, match="a gap of -0.2"):
        influence_disparity(data, **COLUMNS, **SIDES)
    assert abs(estimate_influence(data, **COLUMNS, **SIDES).loc["difference", "influence"]) < 0.08


def test_planted_influence_comes_back_by_group_and_arm():
    size = {"size": (100, 200, 40, 20), "distance": 20}
    data = study(weight=0.3, gap=0.2, **size).assign(arm="follows")
    deaf = study(**size).query("not alone").assign(arm="deaf", who=lambda rows: rows["who"] + 999)
    data = pd.concat([data.assign(arm=data["arm"].mask(data["alone"])), deaf])
    result = estimate_influence(data, **COLUMNS, **SIDES, by="arm")
    assert list(result) == ["influence", "se", "low", "high", "p"]
    assert list(result.loc["follows"].index) == ["overall", "a", "b", "difference"]
    assert result.loc["follows", "influence"][1:].tolist() == pytest.approx(
        [0.3, 0.5, 0.2], abs=0.06
    )
    assert result.loc["deaf", "influence"].abs().max() < 0.06
    assert ((result["p"] < 0.05) == (result["low"] * result["high"] > 0)).all()
    other_side = estimate_influence(data, **COLUMNS, group="group", protected_group="a", by="arm")
    ours, theirs = (table.loc["follows", "difference"] for table in (result, other_side))
    assert theirs[["influence", "low", "p"]].tolist() == pytest.approx(
        [-ours["influence"], -ours["high"], ours["p"]]
    )


def test_the_estimate_equals_a_mean_over_pairs_of_other_peoples_control_decisions():
    data = study(weight=0.4, size=(6, 6, 8, 8), distance=300)
    before = data.query("not alone").assign(alone=True, answer=lambda rows: 50 + rows["who"])
    data = pd.concat([data, before])
    top = bottom = 0
    for row in data.query("not alone").itertuples():
        others = data.query(f"alone and case == {row.case} and who != {row.who}")["answer"]
        pairs = list(itertools.permutations(others, 2))
        top += np.mean([(row.answer - x) * (row.advice - y) for x, y in pairs])
        bottom += np.mean([(row.advice - x) * (row.advice - y) for x, y in pairs])
    result = estimate_influence(data, **COLUMNS)
    assert result["influence"].item() == pytest.approx(top / bottom, abs=5e-5)
    shuffled = pl.from_pandas(data.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(estimate_influence(shuffled, **COLUMNS), result)
    rescaled = data.assign(answer=1e6 * data["answer"] + 1e9, advice=1e6 * data["advice"] + 1e9)
    pd.testing.assert_frame_equal(estimate_influence(rescaled, **COLUMNS), result)


def test_influence_says_what_it_cannot_tell():
    data = study(weight=0.3, size=(30, 30, 6, 6), distance=20)
    means = data["case"].map(data.query("alone").groupby("case")["answer"].mean())
    with pytest.warns(FairnessWarning, match="cannot be told from the control means"):
        assert estimate_influence(data.assign(advice=means), **COLUMNS).isna().all(axis=None)
    with pytest.warns(FairnessWarning, match="'b', 'difference' rest on a single case"):
        estimate_influence(data.query("case in [0, 1, 2, 4]"), **COLUMNS, **SIDES)
    with pytest.warns(FairnessWarning, match="30 of 180 advised decisions are left out"):
        estimate_influence(data.query("case > 0 or who > 28"), **COLUMNS)
    with pytest.warns(FairnessWarning, match="one person decided"):
        assert estimate_influence(data.query("who <= 30"), **COLUMNS)["p"].isna().all()
    with pytest.raises(ValueError, match="two other people"):
        estimate_influence(data.query("who >= 29"), **COLUMNS)


def test_min_distance_counts_only_the_rows_that_it_leaves_out():
    data = study(size=(200, 20, 30, 30), distance=20)
    data["advice"] = data["advice"].mask(data["case"] < 10)
    pull = data["advice"] - data["case"].map(data.query("alone").groupby("case")["answer"].mean())
    n_near = (pull[~data["alone"]].abs() <= 8).sum()
    with pytest.warns(FairnessWarning) as caught:
        advice_influence(data, **PAPER, min_distance=8)
    (warning,) = (w.message for w in caught if "min_distance" in str(w.message))
    assert n_near and f"leaves out {n_near} advised" in str(warning)


def decisions(seed=0, n_cases=12):
    rng = np.random.default_rng(seed)
    who, case = np.divmod(np.arange(60 * n_cases), n_cases)
    advice, alone = rng.integers(2, size=n_cases)[case], who < 30
    agrees = rng.random(len(who)) < 0.5 + ~alone * rng.uniform(-0.4, 0.4, n_cases)[case]
    table = pd.DataFrame({"who": who, "case": case, "alone": alone, "advice": advice})
    return table.assign(
        answer=np.where(agrees, advice, 1 - advice),
        first=rng.integers(2, size=len(who)),
        truth=np.where(case % 3, advice, 1 - advice),
        agrees=agrees,
    )


def test_agreement_on_shared_cases_equals_the_quasi_f_test_of_a_crossed_anova():
    data = decisions()
    columns = {"decision": "answer", "advice": "advice", "is_control": "alone"}
    result = advice_agreement(data, **columns, participant="who", case="case").loc["overall"]
    y = data["agrees"].to_numpy(dtype=float).reshape(2, 30, 12)
    by_case = np.var(y[1].mean(axis=0) - y[0].mean(axis=0), ddof=1) / 12
    by_person = y.mean(axis=2).var(axis=1, ddof=1).sum() / 30
    rest = y - y.mean(axis=1, keepdims=True)
    rest = ((rest - rest.mean(axis=2, keepdims=True)) ** 2).sum() / (29 * 11) / (30 * 12)
    assert result["se"] ** 2 == pytest.approx(by_case + by_person - rest)
    assert result["se"] > 1.5 * advice_agreement(data, **columns, participant="who")["se"].item()


def test_reliance_equals_plain_counts_and_its_intervals_wilsons_where_rows_are_independent():
    data = decisions()
    result = reliance(data, **LABELS, initial="first", case="case", by="alone")
    rows = data.query("not alone")
    wrong, differs = rows.query("advice != truth"), rows.query("first != advice")
    expected = {
        "accuracy": rows.eval("answer == truth").mean(),
        "advice_accuracy": 2 / 3,
        "gain_over_advice": rows.eval("answer == truth").mean() - 2 / 3,
        "gain_over_initial": rows.eval("answer == truth").mean()
        - rows.eval("first == truth").mean(),
        "follows_wrong_advice": wrong["agrees"].mean(),
        "rejects_right_advice": 1 - rows.query("advice == truth")["agrees"].mean(),
        "switches": differs["agrees"].mean(),
        "switches_to_wrong_advice": differs.query("advice != truth")["agrees"].mean(),
    }
    found = result.xs(False, level="alone")["estimate"]
    assert found[list(expected)].to_dict() == pytest.approx(expected)

    alone = reliance(rows.assign(who=range(len(rows))), **LABELS).loc["agreement"]
    wilson = stats.binomtest(rows["agrees"].sum(), len(rows)).proportion_ci(method="wilson")
    assert alone[["low", "high"]].tolist() == pytest.approx(wilson, abs=1e-3)


def test_reliance_with_blank_control_advice_perfect_advice_and_other_labels():
    data = decisions()
    blank = reliance(data.assign(advice=data["advice"].mask(data["alone"])), **LABELS, by="alone")
    assert blank.xs(True, level="alone").index.tolist() == ["accuracy"]
    with pytest.warns(FairnessWarning, match="'follows_wrong_advice' needs"):
        perfect = reliance(data.assign(truth=data["advice"]), **LABELS, case="case")
    assert perfect.loc["advice_accuracy", ["estimate", "high"]].tolist() == [1, 1]
    assert perfect.loc["advice_accuracy", "low"] < 0.8  # twelve cases cannot show more
    with pytest.raises(ValueError, match="truth has the labels 'yes'"):
        reliance(data.assign(truth="yes"), **LABELS)


def test_weight_of_advice_counts_what_is_undefined_and_clips_only_if_asked():
    data = pd.DataFrame(
        {"a": [10, 10, 10, 10, 10], "ai": [20, 0, 10, 12, None], "b": [15, 12, 9, 16, 3]}
    )
    columns = {"initial": "a", "final": "b", "advice": "ai"}
    with pytest.warns(FairnessWarning, match="1 of 4 advised answers: the advice equals"):
        weights = weight_of_advice(data, **columns)
    assert weights.dropna().to_dict() == {0: 0.5, 1: -0.2, 3: 3.0}
    with pytest.warns(FairnessWarning, match="2 of 4"):
        assert weight_of_advice(data, **columns, min_distance=2, clip=True).sum() == 0.5


def test_intervals_cover_where_a_few_unlike_cases_carry_the_influence():
    rng, covered = np.random.default_rng(0), []
    who, case = np.divmod(np.arange(200), 10)
    table = pd.DataFrame({"who": who, "case": case, "alone": who < 10})
    for _ in range(200):
        advice, own = rng.normal(0, 15, 10)[case], rng.normal(0, 1, 200)
        answer = own + rng.normal(0.4, 0.15, 10)[case] * (who >= 10) * (advice - own)
        found = estimate_influence(table.assign(advice=advice, answer=answer), **COLUMNS).iloc[0]
        covered.append(found["low"] < 0.4 < found["high"])
    assert stats.binomtest(sum(covered), 200, 0.95).pvalue > 0.01
