"""The table of groups and the verdicts, against published figures and other libraries."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

from fairkit import FairnessWarning, InputError, TableWarning
from fairkit.auditing import audit
from fairkit.reports._audit_tables import comparison_table

HIRED = {"sensitive": "g", "decision": "d"}
RULE = {"constraint": "disparate_impact", "max_gap": 0.2}
RATIO = ["impact_ratio", "impact_ratio_low", "impact_ratio_high"]


@pytest.fixture
def compas(shared):
    table = pd.read_csv(shared / "data" / "compas_two_year.csv.gz")
    roles = {"score": "decile_score", "threshold": 5, "target": "two_year_recid"}
    return table, {**roles, "favorable_label": 0}


def test_compas_gives_propublicas_coefficient(compas):
    table, roles = compas
    table = table[table["days_b_screening_arrest"].between(-30, 30)]
    controls = ["sex", "age_cat", "priors_count", "c_charge_degree", "two_year_recid"]
    result = audit(table, sensitive="race", reference_group="Caucasian", controls=controls, **roles)
    black, white = (
        result.groups.set_index("group").loc[g] for g in ("African-American", "Caucasian")
    )
    assert result.overall["count"] == 6172
    assert_allclose(
        black[["adjusted_coefficient", "adjusted_se"]].tolist(), [0.4772, 0.0693], atol=5e-5
    )
    assert round(black["adjusted_odds_ratio"], 2) == 1.61
    assert_allclose([black["auc"], white["auc"]], [0.704, 0.693], atol=5e-4)


@pytest.mark.parametrize("sensitive", [["race"], ["sex", "race"]])
def test_compas_leads_with_its_famous_finding_and_lists_its_widest_gap(compas, sensitive):
    result = audit(compas[0], sensitive=sensitive, **compas[1])
    errors = result.comparisons.iloc[1]
    assert errors[["group", "other_group"]].tolist() == ["African-American", "Caucasian"]
    assert_allclose(errors[["group_rate", "other_rate"]].tolist(), [0.4485, 0.2345], atol=5e-5)
    assert all(figure in result.findings[0] for figure in ("44.8%", "23.5%"))
    widest = result.comparisons.query("attribute == 'race' and is_widest").set_index("rate")
    assert widest.loc["favorable_rate", "gap"] == pytest.approx(-0.379, abs=5e-4)
    assert comparison_table(result).cells["Gap, points"].str.startswith("37.9").any()


def test_decisions_alone(selected):
    table = selected(a=(60, 100), b=(30, 80), c=(0, 40), tiny=(5, 5))
    groups = audit(table, **HIRED).groups.set_index("group")
    assert groups["is_reference"].idxmax() == "a"
    assert_allclose(groups["impact_ratio"], [1, 0.625, 0, 1 / 0.6])
    assert_allclose(groups["shortfall"], [0, 18, 24, 0])
    p = fisher_exact([[30, 50], [60, 40]]).pvalue
    assert_allclose(groups.loc["b", ["p", "p_adjusted"]].tolist(), [p, 3 * p])
    ends = confint_proportions_2indep(30, 80, 60, 100, compare="ratio", method="score")
    assert_allclose(groups.loc["b", RATIO[1:]].tolist(), ends, atol=0.01)
    assert groups["four_fifths"].fillna("").tolist() == ["", "in doubt", "not met", ""]
    assert "true_positive_rate" not in groups
    named = audit(table, **HIRED, reference_group="B").groups.set_index("group")
    assert named.loc["a", "impact_ratio"] == pytest.approx(1.6)


def test_a_lucky_thin_group_is_not_the_reference_but_is_new_yorks(selected):
    table = selected(a=(3280, 4000), b=(2520, 4000), c=(33, 40), d=(3000, 4000))
    result = audit(table, **HIRED)
    groups, [verdict] = result.groups.set_index("group"), result.four_fifths.itertuples()
    assert groups["is_reference"].idxmax() == "a"
    assert (verdict.group, verdict.other_group, verdict.verdict) == ("b", "a", "not met")
    assert_allclose(groups.loc["b", RATIO].tolist(), [0.768, 0.747, 0.790], atol=5e-4)
    assert_allclose(groups["nyc_impact_ratio"], groups["selection_rate"] / (33 / 40))
    any_size = audit(table, **HIRED, min_group_size=1).groups
    assert_allclose(any_size["impact_ratio"], groups["nyc_impact_ratio"])


@pytest.mark.parametrize("reference_group", [None, "a"])
def test_a_breach_is_found_where_neither_group_is_the_reference(selected, reference_group):
    table = selected(a=(2750, 5000), b=(2350, 5000), c=(126, 180))
    result = audit(table, **HIRED, reference_group=reference_group)
    assert result.groups["four_fifths"].dropna().tolist() == ["met", "met"]
    [breach] = result.four_fifths[["group", "other_group", "verdict"]].to_numpy()
    assert breach.tolist() == ["b", "c", "not met"]


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [((630, 1000), "in doubt"), ((560, 1000), "not met"), ((720, 1000), "met")],
)
def test_the_words_follow_the_interval(selected, counts, verdict):
    result = audit(selected(a=(800, 1000), b=counts), **HIRED)
    assert result.four_fifths["verdict"].tolist() == [verdict]


def test_among_many_groups_one_unlucky_interval_is_no_breach(selected):
    groups = {f"g{i}": (600, 2000) for i in range(12)}
    alone = audit(selected(g0=(600, 2000), x=(4, 45)), **HIRED)
    among = audit(selected(**groups, x=(4, 45)), **HIRED)
    assert alone.four_fifths["verdict"].item() == "not met"
    assert among.four_fifths[["verdict", "ratio_high"]].iloc[0].tolist() == ["in doubt", 1]
    assert among.groups["impact_ratio_high"].iloc[-1] == 1


@pytest.mark.parametrize("seed", range(30))
def test_the_gate_the_findings_and_the_tables_agree(seed):
    rng = np.random.default_rng(seed)
    k = rng.integers(3, 8)
    sizes = np.r_[rng.integers(100, 5000, 2), rng.choice([5, 30, 45, 80, 300, 3000], k - 2)]
    rates = rng.uniform(0.1, 0.8) * (1 - rng.choice([0, 0.2, 0.6]) * rng.random(k))
    hits, names = rng.binomial(sizes, rates), [*(f"g{i}" for i in range(k - 1)), None]
    table = pd.DataFrame({"g": names * 2, "d": [1] * k + [0] * k, "n": np.r_[hits, sizes - hits]})
    result = audit(table, **HIRED, count="n", **RULE)
    groups, rows, check = result.groups, result.four_fifths, result.check
    verdict = rows["verdict"].iloc[0]

    def words(low, high):
        return np.select([high < 0.8, low >= 0.8], ["not met", "met"], "in doubt").tolist()

    assert rows["verdict"].tolist() == words(rows["ratio_low"], rows["ratio_high"])
    judged = groups.dropna(subset="four_fifths")
    assert judged["four_fifths"].tolist() == words(judged[RATIO[1]], judged[RATIO[2]])
    assert set(judged.query("four_fifths == 'not met'")["group"]) <= set(rows["group"])
    assert verdict != "met" or (judged["four_fifths"] == "met").all()
    [sentence] = [line for line in result.findings if line.startswith("The 80% rule")]
    figures = [f"{value:.1%}" for value in rows.iloc[0][["ratio", "ratio_low", "ratio_high"]]]
    assert f"is {verdict} for" in sentence
    assert re.findall(r"\d+\.\d%", sentence) == figures

    large = groups[~groups["is_small"] & ~groups["is_unknown"]].set_index("group")
    assert {*rows["group"], *rows["other_group"]} <= set(large.index)
    ends = large.loc[[check["lowest_group"], check["highest_group"]]]
    assert check["gap"] == pytest.approx(1 - np.divide(*ends["favorable_rate"]))
    assert check["gap"] == result.gaps.loc["disparate_impact", "gap"]
    assert check["passed"] == (check["gap"] <= 0.2)
    if verdict == "not met":
        assert not check["passed"] and result.comparisons["is_clear"].any()
    if verdict == "met":
        assert check["passed"]
    if not check["passed"] and ends["n"].min() < min(100, large["n"].max() / 4):
        assert result.comparisons["is_clear"].any()


def test_small_unknown_and_unlucky_thin_groups_do_not_fail_the_build(selected):
    groups = {"a": (2000, 4000), "b": (1960, 4000), "tiny": (0, 9), "Unknown": (10, 200)}
    with pytest.warns(TableWarning, match="'Unknown' read as unknown"):
        check = audit(selected(**groups, thin=(14, 40)), **HIRED, max_gap=0.05).check
    assert (check["passed"], check["small_groups"]) == (True, ["thin", "tiny"])
    del groups["Unknown"]
    check = audit(selected(**groups, thin=(4, 40)), **HIRED, max_gap=0.05).check
    assert (check["passed"], check["lowest_group"]) == (False, "thin")
    with pytest.raises(InputError) as refusal:
        audit(selected(a=(5, 9), b=(5, 9)), **HIRED, max_gap=0.05)
    assert refusal.value.parameters == ["min_group_size"]


def test_a_gap_in_one_attribute_fails_though_the_combinations_are_small(selected):
    table = selected(a=(80, 100), b=(30, 100)).assign(h=np.arange(200) % 5)
    check = audit(table, sensitive=["g", "h"], decision="d", max_gap=0.1).check
    assert (check["passed"], check["attribute"], check["gap"]) == (False, "g", 0.5)


def test_attributes_come_alone_and_then_combined(simulated):
    table = simulated(0).assign(age=lambda t: (40 + 15 * t["x"]).round())
    table.loc[:49, "age"] = np.nan
    options = {"cuts": {"age": [62, 40]}, "reference_group": {"g": "b", "age": "under 40"}}
    result = audit(table, sensitive=["g", "age"], decision="d", **options)
    groups = result.groups.set_index(["attribute", "group"])
    assert groups.index.unique("attribute").tolist() == ["g", "age", "g × age"]
    assert groups.groupby("attribute")["n"].sum().eq(len(table)).all()
    bands = table.groupby(pd.cut(table["age"], [-99, 40, 62, 999], right=False), observed=True)
    assert groups.loc["age", "n"].tolist() == [*bands.size(), 50]
    assert_allclose(groups.loc["age", "selection_rate"].iloc[:3], bands["d"].mean())
    references = result.groups["group"][result.groups["is_reference"]]
    assert references.tolist() == ["b", "under 40", "b × under 40"]
    assert groups["impact_ratio"][groups["is_unknown"]].isna().all()
    assert not groups.loc["g", "is_unknown"].any()


def test_each_rate_is_small_by_its_own_denominator(counted):
    rows = [("a", 1, 1, 880), ("a", 1, 0, 95), ("a", 0, 1, 20), ("a", 0, 0, 5)]
    for g, k in (("b", 550), ("c", 500)):
        rows += [(g, 1, 1, k - 100), (g, 1, 0, 100), (g, 0, 1, 100), (g, 0, 0, 900 - k)]
    result = audit(counted("g y d", *rows), target="y", **HIRED)
    assert result.four_fifths["ratio"].min() == pytest.approx(500 / 900)
    errors = result.comparisons.query("rate == 'false_positive_rate'")
    assert "a" not in {*errors["group"], *errors["other_group"]}
    assert result.gaps.loc["predictive_equality", "highest_group"] == "b"


def test_groups_that_are_all_small_are_listed_with_a_warning(selected):
    with pytest.warns(FairnessWarning) as caught:
        result = audit(selected(a=(5, 9), b=(1, 9)), **HIRED)
    assert [warning.message.kind for warning in caught] == ["small_group"]
    assert result.groups["is_small"].all() and result.comparisons.empty
    assert result.warnings == [str(caught[0].message)]
