"""Controls and amounts, against statsmodels on the rows themselves, and SciPy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import ttest_ind
from statsmodels.genmod.families import Binomial

from fairkit import FairnessWarning, InputError
from fairkit.auditing import audit

HIRED = {"sensitive": "g", "decision": "d"}
GAP = ["mean_gap", "mean_gap_low", "mean_gap_high"]


@pytest.mark.parametrize("weight", [None, "w"])
def test_odds_ratios_agree_with_a_fit_to_the_rows(simulated, weight):
    table = simulated(2).assign(x=lambda t: t["x"].round(), copy=lambda t: 1000 * t["x"])
    table.loc[:9, "x"] = np.nan
    options = {"controls": ["x", "job", "h", "copy"], "reference_group": "a", "weight": weight}
    with pytest.warns(FairnessWarning, match="leaves out 10 of"):
        groups = audit(table, **HIRED, **options).groups.iloc[1:]
    known = table.dropna()
    model = smf.glm("d ~ g + x + job + h", known, family=Binomial(), var_weights=known.get(weight))
    fit = model.fit(cov_type="HC0" if weight else "nonrobust")
    assert_allclose(groups["adjusted_coefficient"], fit.params.filter(like="g["), rtol=1e-5)
    assert_allclose(groups["adjusted_se"], fit.bse.filter(like="g["), rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "message", "undefined"),
    [
        (lambda t: t.assign(x=t["s"]), r"foretell the decision in 1,500 .*\(separation\)", "bcd"),
        (lambda t: t.assign(x=t["g"] == "b"), "the controls give away the group", "b"),
        (lambda t: t.assign(d=t["d"] * (t["g"] != "c")), "got the same decision", "c"),
        (lambda t: t.assign(d=t["d"] * (t["job"] != "cook")), "rest on the other rows", ""),
    ],
)
def test_separation_gets_a_message(simulated, change, message, undefined):
    with pytest.warns(FairnessWarning, match=message):
        result = audit(change(simulated(3)), **HIRED, controls=["x", "job"], reference_group="a")
    assert "".join(result.groups["group"][result.groups["adjusted_odds_ratio"].isna()]) == undefined


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("seed", range(6))
def test_a_skewed_control_gives_the_maximum_likelihood_or_nothing(seed):
    rng = np.random.default_rng(seed)
    is_b, x, noise = rng.random(400) < 0.4, rng.lognormal(size=400) ** 3, rng.logistic(size=400)
    table = pd.DataFrame({"g": np.where(is_b, "b", "a"), "x": x, "d": 2 * np.log(x) + noise > 3})
    X, sign = np.c_[np.ones(400), is_b, x / np.median(x)], np.where(table["d"], -1, 1)
    best = minimize(lambda b: np.logaddexp(0, sign * (X @ b)).sum(), np.zeros(3))
    options = {**HIRED, "controls": "x", "reference_group": "a"}
    found = audit(table, **options).groups["adjusted_coefficient"]
    assert found[1] == pytest.approx(best.x[1], abs=1e-3)
    assert np.isnan(audit(table.assign(d=x > 1), **options).groups["adjusted_coefficient"][1])


def test_501_terms_are_refused(simulated):
    table = simulated(0).assign(office=[f"office {i % 497}" for i in range(1500)])
    with pytest.raises(InputError) as refusal:
        audit(table, **HIRED, controls=["office", "x"])
    assert refusal.value.n_terms == 501


def test_simpsons_paradox_is_found():
    rng = np.random.default_rng(0)
    is_f = rng.random(4000) < 0.5
    is_hard = rng.random(4000) < np.where(is_f, 0.8, 0.2)
    chance = np.where(is_hard, 0.15, 0.65) + 0.1 * is_f
    table = pd.DataFrame(
        {"g": np.where(is_f, "f", "m"), "hard": is_hard, "d": rng.random(4000) < chance}
    )
    result = audit(table, **HIRED, controls="hard", by="hard")
    assert result.groups.loc[0, ["is_reversed", "adjusted_is_clear"]].all()
    assert result.variation["is_reversed"].item()
    assert all("Simpson" in finding for finding in result.findings[1:3])
    unrelated = audit(table.assign(hard=rng.random(4000)), **HIRED, controls="hard")
    assert not unrelated.groups["is_reversed"].any()


def test_a_gap_that_shows_only_like_for_like_leads(selected):
    # Equal rates in all, although group b applies mostly where more are selected.
    sites = selected(a=(280, 800), b=(30, 200)), selected(a=(170, 200), b=(420, 800))
    table = pd.concat(site.assign(site=i) for i, site in enumerate(sites))
    result = audit(table, **HIRED, controls="site")
    assert not result.comparisons["is_clear"].any()
    [ratio] = result.groups.query("adjusted_is_clear")["adjusted_odds_ratio"]
    assert f"{ratio:.2f} times" in result.findings[0]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_amounts_get_welchs_interval_and_a_robust_regression(simulated, offset):
    table = simulated(3).assign(x=lambda t: t["x"].round())
    result = audit(table.assign(d=table["s"] + offset), **HIRED, controls=["x", "job"])
    groups, parts = result.groups.set_index("group"), dict(iter(table.groupby("g")["s"]))
    assert groups["is_reference"].idxmax() == "a"
    assert_allclose(groups["mean"] - offset, table.groupby("g")["s"].mean(), atol=1e-6)
    for name in "bcd":
        welch = ttest_ind(parts[name], parts["a"], equal_var=False)
        assert_allclose(groups.loc[name, GAP[1:]].tolist(), welch.confidence_interval(), atol=1e-6)
        assert groups.loc[name, "p"] >= welch.pvalue * (1 - 1e-4)
    fit = smf.ols("s ~ g + x + job", table).fit(cov_type="HC2")
    assert_allclose(groups["adjusted_mean_gap"][1:], fit.params.filter(like="g["), atol=1e-6)
    assert_allclose(groups["adjusted_se"][1:], fit.bse.filter(like="g["), atol=1e-6)
    assert result.four_fifths is None and "impact_ratio" not in groups


def test_an_amounts_direction_chooses_the_reference_and_its_gap_can_fail_a_build(simulated):
    table = simulated(0).assign(d=lambda t: 500 * (1 + t["y"] + 2 * (t["g"] == "b")))
    means = table.groupby("g")["d"].mean()
    result = audit(table, **HIRED, favorable_label="high", max_gap=200)
    assert result.groups.query("is_reference")["group"].item() == "b"
    assert result.check["gap"] == pytest.approx(np.ptp(means[:3]))
    assert not result.check["passed"]


def test_a_few_small_numbers_are_codes_unless_told(simulated):
    table = simulated(0).assign(d=np.arange(1500) % 5 + 1)
    with pytest.raises(InputError) as refusal:
        audit(table, **HIRED)
    assert {"positive_decision", "favorable_label"} == set(refusal.value.parameters)
    assert audit(table, **HIRED, favorable_label="low").overall["mean"] == pytest.approx(3)
