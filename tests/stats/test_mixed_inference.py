"""Which test a mixed model reports, against the classical tests that it generalises."""

import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats

from fairkit.stats import mixed_model
from fairkit.stats._mixed import fit_model


def normal_scores(n):
    return stats.norm.ppf((np.arange(n) + 0.5) / n)


def test_a_small_group_with_a_large_spread_gets_welchs_test_in_every_table():
    small, large = 3 * normal_scores(12) + 1.2, normal_scores(60)
    data = pd.DataFrame({"arm": np.arange(72) < 12, "y": [*small, *large]})
    welch, student = (stats.ttest_ind(small, large, equal_var=same) for same in (False, True))
    assert student.pvalue < 0.05 < welch.pvalue
    trials = data.assign(person=range(72)).merge(pd.Series([-0.5, 0.5], name="e"), how="cross")
    of_rows = mixed_model(data, "y ~ arm")
    of_people = mixed_model(trials.eval("y = y + e"), "y ~ arm + (1 | person)")
    for model in (of_rows, of_people):
        for table in (model.tests, model.coefficients, model.contrasts("arm", against=False)):
            row = table.iloc[-1]
            expected = [welch.pvalue, welch.pvalue, *welch.confidence_interval(), student.pvalue]
            found = row[["p", "p_robust", "low", "high", "p_wald"]].astype(float)
            assert_allclose(found, expected, rtol=1e-3)
            assert row["test"] == "robust"
        assert model.tests["reason"][0] == "unequal_spread"
    means = of_rows.marginal_means("arm")
    assert_allclose(means["se_reported"], [stats.sem(large), stats.sem(small)])


def test_unequal_sizes_need_no_check_and_equal_ones_keep_rs_test():
    def row(n):
        y = [*normal_scores(n) + 0.5, *normal_scores(30)]
        data = pd.DataFrame({"arm": np.arange(n + 30) < n, "y": y})
        return mixed_model(data, "y ~ arm").tests.iloc[0]

    assert row(10)[["test", "reason"]].tolist() == ["robust", "unequal_sizes"]
    assert row(30)[["test", "reason"]].tolist() == ["wald", ""]
    assert row(30)["p"] == row(30)["p_wald"]


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # pingouin's own
def test_own_trends_get_greenhouse_and_geissers_test():
    rng, (person, session) = np.random.default_rng(0), np.indices((30, 6)).reshape(2, -1)
    y = rng.normal(0.2, 1, 30)[person] * (session - 2.5) + rng.normal(0, 2, 30)[person]
    data = pd.DataFrame({"person": person, "session": session, "y": rng.normal(y)})
    row = mixed_model(data, "y ~ factor(session) + (1 | person)").tests.iloc[0]
    design = {"dv": "y", "within": "session", "subject": "person"}
    peer = pingouin.rm_anova(data, correction=True, **design)
    assert row[["test", "reason"]].tolist() == ["robust", "sphericity"]
    assert row["p"] == pytest.approx(peer.filter(like="GG").iloc[0, 0], rel=1e-3)
    assert row["df_reported"] == pytest.approx(5 * peer["eps"][0], rel=1e-3)


def test_a_missing_slope_gets_the_paired_test_of_the_means():
    rng, (person, advice, _) = np.random.default_rng(0), np.indices((15, 2, 8)).reshape(3, -1)
    y = rng.normal(size=15)[person] + rng.normal(0.3, 1, 15)[person] * (advice - 0.5)
    data = pd.DataFrame({"person": person, "advice": advice == 1, "y": rng.normal(y)})
    row = mixed_model(data, "y ~ advice + (1 | person)").tests.iloc[0]
    paired = stats.ttest_rel(*data.pivot_table("y", "advice", "person").to_numpy())
    assert row[["test", "reason"]].tolist() == ["robust", "dispersion"]
    assert row["p"] == pytest.approx(paired.pvalue, rel=1e-3)


def test_missing_slopes_for_people_and_items_get_clarks_quasi_f():
    rng, (person, item, advice) = np.random.default_rng(0), np.indices((20, 10, 2)).reshape(3, -1)
    slope = rng.normal(0.3, 0.7, 20)[person] + rng.normal(0, 0.7, 10)[item]
    y = rng.normal(size=20)[person] + rng.normal(size=10)[item] + slope * (advice - 0.5)
    data = pd.DataFrame({"person": person, "item": item, "advice": advice == 1, "y": rng.normal(y)})
    row = mixed_model(data, "y ~ advice + (1 | person) + (1 | item)").tests.iloc[0]
    gains = np.diff(data["y"].to_numpy().reshape(20, 10, 2))[..., 0]
    by_person, by_item = gains.mean(axis=1), gains.mean(axis=0)
    error = ((gains - by_person[:, None] - by_item + gains.mean()) ** 2).sum() / (19 * 9)
    variance = by_person.var(ddof=1) / 20 + by_item.var(ddof=1) / 10 - error / 200
    # Not exactly: the intersection's residuals still hold a little of both slopes.
    assert row["F_reported"] == pytest.approx(gains.mean() ** 2 / variance, rel=0.1)
    assert row["test"] == "robust" and 9 < row["df_res_reported"] < 28


def test_overdispersed_counts_get_a_sandwich_error():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"arm": np.arange(100) % 2 == 0, "y": rng.negative_binomial(1, 0.1, 100)})
    row = mixed_model(data, "y ~ arm", family="poisson").coefficients.iloc[1]
    peer = smf.poisson("y ~ arm", data)
    assert row["se"] == pytest.approx(peer.fit(disp=0).bse.iloc[1], rel=1e-4)
    sandwich = peer.fit(disp=0, cov_type="HC0").bse.iloc[1] * (50 / 49) ** 0.5
    assert row["test"] == "robust" and row["se_reported"] == pytest.approx(sandwich, rel=1e-4)


def test_many_answers_on_few_items_get_the_t_test_of_the_items_logits():
    rng, item = np.random.default_rng(0), np.arange(8)
    yes = rng.binomial(20_000, special.expit(rng.normal(0.5 * (item % 2), 0.5)))
    data = pd.DataFrame({"item": item, "hard": item % 2 == 1, "yes": yes, "no": 20_000 - yes})
    row = mixed_model(data, "cbind(yes, no) ~ hard + (1 | item)", family="binomial").tests.iloc[0]
    logits = special.logit(yes / 20_000)
    peer = stats.ttest_ind(logits[1::2], logits[::2])
    found = row[["df_res_reported", "p", "low", "high"]].astype(float)
    assert_allclose(found, [6, peer.pvalue, *peer.confidence_interval()], rtol=0.02)
    assert row["test"] == "small_sample" and row["p_wald"] < row["p"]


@pytest.mark.parametrize("seed", range(4))
def test_the_small_sample_error_stays_bounded_when_most_items_are_unanimous(seed):
    rng, (person, item) = np.random.default_rng(seed), np.indices((8, 10)).reshape(2, -1)
    y = rng.normal(0, 3, 10)[item] + rng.logistic(size=80) > 0
    data = pd.DataFrame({"item": item, "arm": person % 4, "hard": item % 2 == 0, "y": y})
    table = fit_model(data, "y ~ arm * hard + (1 | item)", family="binomial").coefficients
    assert (table["se_reported"] / table["se"]).between(1 - 1e-9, 2).all()


def test_a_maximum_likelihood_fit_reports_the_restricted_test():
    rng, person = np.random.default_rng(0), np.repeat(range(8), 5)
    y = rng.normal(rng.normal(size=8)[person])
    data = pd.DataFrame({"person": person, "arm": person % 2 == 0, "y": y})
    plain, restricted = (
        mixed_model(data, "y ~ arm + (1 | person)", reml=reml).tests.iloc[0] for reml in (0, 1)
    )
    assert plain["p_wald"] < plain["p"] == pytest.approx(restricted["p"])


@pytest.mark.parametrize("family", ["gaussian", "binomial", "ordinal", "negative_binomial"])
def test_p_and_interval_agree_with_the_named_method(family):
    rng, (person, item) = np.random.default_rng(1), np.indices((24, 8)).reshape(2, -1)
    x, a = rng.normal(size=192), item % 2 == 0
    latent = rng.normal(size=24)[person] * (0.6 + x) + 0.5 * a + rng.logistic(size=192)
    y = {"gaussian": latent, "binomial": latent > 0}.get(family, np.digitize(latent, [-1, 1, 3]))
    data = pd.DataFrame({"person": person, "item": item, "a": a, "x": x, "y": y})
    model = fit_model(data, "y ~ a + x + (1 | person) + (1 | item)", family=family)
    for table in (model.tests, model.coefficients, model.contrasts("a"), model.slopes("x")):
        assert list(table["p"]) == [row[f"p_{row['test']}"] for _, row in table.iterrows()]
        df = table.get("df_res_reported", table["df_reported"]).clip(upper=1e9)
        se = (table["high"] - table["low"]) / 2 / stats.t.isf(0.025, df)
        assert_allclose(2 * stats.t.sf(abs(table["estimate"] / se), df), table["p"], rtol=1e-4)
    assert_allclose(
        [model.contrasts("a")["p"][0], model.slopes("x")["p"][0]], model.tests["p"], 1e-5
    )
