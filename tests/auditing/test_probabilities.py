"""Groups as probabilities, against statsmodels and against groups that are known."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from fairkit import InputError
from fairkit.auditing import audit

RACES = ["white", "black", "hispanic"]
BISG = {"group_probabilities": RACES, "decision": "d"}


@pytest.fixture
def loans():
    rng, n = np.random.default_rng(0), 6000
    p = rng.dirichlet([1.2, 0.4, 0.4], n)
    race = (rng.random((n, 1)) > p.cumsum(axis=1)).sum(axis=1)
    table = pd.DataFrame(p, columns=RACES).assign(w=rng.gamma(3, size=n), m=rng.integers(2, size=n))
    approved = rng.random(n) < np.array([0.8, 0.5, 0.75])[race]
    return table.assign(d=approved, apr=5 + (race == 1) + rng.normal(size=n), race=race)


@pytest.mark.parametrize(("decision", "weight"), [("d", None), ("d", "w"), ("apr", "w")])
def test_both_estimators_equal_their_formulas(loans, decision, weight):
    groups = audit(loans, group_probabilities=RACES, decision=decision, weight=weight).groups
    y, w = loans[decision].astype(float), loans["w"] if weight else 1.0 + 0 * loans["w"]
    fit = sm.WLS(y, loans[RACES], w).fit(cov_type="HC0")
    name, weighted = ("selection_rate", "favorable_rate") if decision == "d" else ("mean", "mean")
    assert_allclose(groups[name], fit.params)
    # The audit's intervals allow for a finite number of rows, so they are a little wider.
    widening = (groups[f"{name}_high"] - groups[name]) / (1.959964 * fit.bse.to_numpy())
    assert widening.between(1, 1.01).all()
    expected = [np.average(y, weights=w * loans[race]) for race in RACES]
    assert_allclose(groups[f"weighted_{weighted}"], expected)
    assert_allclose(groups["n"], loans[RACES].sum().round())


def test_the_regression_finds_a_breach_that_weighting_hides(loans):
    result = audit(loans, **BISG, by="m")
    black = result.groups.iloc[1]
    assert black["impact_ratio_low"] < 0.5 / 0.8 < black["impact_ratio_high"]
    assert black["four_fifths"] == "not met" and black["weighted_impact_ratio_low"] > 0.8
    # Fieller's ends are the ratios at which the test of black = ratio × white just rejects.
    fit = sm.OLS(loans["d"].astype(float), loans[RACES]).fit(cov_type="HC0")
    for end in ("impact_ratio_low", "impact_ratio_high"):
        assert fit.t_test([-black[end], 1, 0]).pvalue == pytest.approx(0.05, abs=0.001)
    late = loans[loans["m"] == 1]
    rates = np.linalg.lstsq(late[RACES], late["d"].astype(float))[0]
    assert result.segments["gap"].iloc[1] == pytest.approx(rates[1] - rates[0])
    assert not result.variation["varies"].any()


def test_certain_probabilities_give_the_audit_of_known_groups(loans):
    loans[RACES] = np.eye(3)[loans["race"]]
    loans.loc[:49, [*RACES, "race"]] = np.nan
    found = audit(loans, **BISG, favorable_label=False).groups
    expected = audit(loans, sensitive="race", decision="d", favorable_label=False).groups
    exact = ["n", "favorable_rate", "impact_ratio", "shortfall", "is_reference", "is_unknown"]
    assert_allclose(found[exact].astype(float), expected[exact].astype(float))
    for name in ("impact_ratio", "impact_ratio_low", "impact_ratio_high"):
        assert_allclose(found[name], expected[name], atol=0.005)
        assert_allclose(found[f"weighted_{name}"], expected[name], atol=0.005)


@pytest.mark.parametrize("row", [[0.5, 0.3, 0.1], [0.5, np.nan, 0.1], [1.2, -0.2, 0], [60, 30, 10]])
def test_probabilities_that_do_not_add_up_are_refused_by_row(loans, row):
    loans.loc[5, RACES] = 0.33, 0.33, 0.33
    loans.loc[17, RACES] = row
    with pytest.raises(InputError) as refusal:
        audit(loans, **BISG)
    assert (refusal.value.row, refusal.value.n_rows) == (17, 1)


@pytest.mark.parametrize("more", [{"sensitive": "race"}, {"target": "m"}, {"controls": "m"}])
def test_what_probabilities_cannot_give_is_refused(loans, more):
    with pytest.raises(InputError) as refusal:
        audit(loans, **BISG, **more)
    assert set(refusal.value.parameters) == {"group_probabilities", *more}


def test_groups_that_the_probabilities_cannot_tell_apart(loans):
    loans[["black", "hispanic"]] = np.outer(1 - loans["white"], [0.25, 0.75])
    with pytest.raises(InputError, match="'black', 'hispanic' keep the same proportions"):
        audit(loans, **BISG)
    groups = audit(loans.assign(black=1 - loans["white"], hispanic=0.0), **BISG).groups
    assert groups["is_small"].tolist() == [False, False, True]
