"""Mixed models away from R's references: closed forms, a peer, and data that break them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special, stats

from fairkit.plotting import InteractionDisplay
from fairkit.stats import MixedModelWarning, mixed_analysis, mixed_formula, mixed_model
from fairkit.stats._mixed import fit_model

CROSSED = "y ~ arm * advice + (1 | person) + (1 | item)"


@pytest.fixture
def answers():
    rng = np.random.default_rng(0)
    person, item = np.indices((36, 12)).reshape(2, -1)
    arm, advice = person % 3, (person // 3 + item) % 2
    latent = 0.5 * arm + 0.6 * advice + rng.normal(size=36)[person] + rng.normal(size=12)[item]
    return pd.DataFrame(
        {
            "person": person,
            "item": item,
            "arm": np.array(["control", "plain", "shap"])[arm],
            "advice": np.array(["fair", "biased"])[advice],
            "age": rng.normal(40, 10, 36)[person],
            "y": latent + rng.normal(size=len(item)),
            "yes": latent + rng.logistic(size=len(item)) > 1,
            "rating": np.digitize(latent + rng.logistic(size=len(item)), [-1, 0.5, 2]) + 1,
        }
    )


def kinds(data, formula, **options):
    return {w.kind: w for w in fit_model(data, formula, **options).warnings}


def test_two_conditions_are_the_paired_t_test(answers):
    means = answers.groupby(["person", "advice"], as_index=False)["y"].mean()
    pair = mixed_model(means, "y ~ advice + (1 | person)").contrasts("advice").iloc[0]
    paired = stats.ttest_rel(*means.pivot(index="person", columns="advice").to_numpy().T)
    expected = [paired.statistic, paired.df, paired.pvalue, *paired.confidence_interval()]
    assert_allclose(pair[["t", "df", "p", "low", "high"]].astype(float), expected, rtol=1e-3)


def test_without_random_parts_it_is_logistic_regression(answers):
    data = answers.assign(yes=answers["yes"].astype(int))
    model = mixed_model(data, "yes ~ arm + age", family="binomial")
    peer = smf.logit("yes ~ arm + age", data).fit(disp=0)
    assert_allclose(model.coefficients["estimate"], peer.params, rtol=1e-3)
    assert_allclose(model.coefficients["se"], peer.bse, rtol=1e-2)


def test_probabilities_follow_from_the_logits(answers):
    model = mixed_model(answers, CROSSED.replace("y ~", "yes ~"), family="binomial")
    logits = model.marginal_means("arm")[["estimate", "low", "high"]]
    shares = model.marginal_means("arm", scale="probability")[["estimate", "low", "high"]]
    assert_allclose(shares, special.expit(logits))
    ordinal = mixed_model(answers, "rating ~ arm", family="ordinal")
    by_answer = ordinal.marginal_means("arm", scale="probability")
    assert_allclose(by_answer.groupby("arm")["estimate"].sum(), 1)
    seen = pd.crosstab(answers["arm"], answers["rating"], normalize="index")
    shares = by_answer.pivot(index="arm", columns="answer")["estimate"]
    assert_allclose(shares, seen, atol=0.07)
    assert_allclose(ordinal.predict(pd.DataFrame({"arm": shares.index})), shares)


def test_contrasts_within_levels_and_against_a_control(answers):
    model = mixed_model(answers, CROSSED)
    pairs = model.contrasts("arm", by="advice", against="Control", padjust="bonferroni")
    cells = answers.groupby(["advice", "arm"])["y"].mean().unstack()
    assert_allclose(pairs["estimate"], cells.sub(cells["control"], axis=0).iloc[:, 1:].stack())
    assert_allclose(pairs["p"], np.minimum(2 * pairs["p_unadjusted"], 1))
    assert list((pairs["low"] > 0) | (pairs["high"] < 0)) == list(pairs["p"] < 0.05)
    assert model.sentences(pairs).index[0] == "plain vs control, advice biased"


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("rating", "ordinal")])
def test_row_order_units_and_names_do_not_matter(answers, response, family):
    model = mixed_model(answers, f"{response} ~ arm + age + (1 | person)", family=family)
    odd = answers.sample(frac=1, random_state=0).assign(age=lambda d: d["age"] * 1e6 + 1e9)
    odd = odd.rename(columns={"arm": "arm (a+b)", "age": "class", "person": "Teilnehmer Nr."})
    formula = f"{response} ~ `arm (a+b)` + class + (1 | Teilnehmer Nr.)"
    assert_allclose(mixed_model(odd, formula, family=family).tests["p"], model.tests["p"], 1e-2)


def test_a_singular_fit_names_a_formula_that_is_not(answers):
    flat = answers.assign(y=answers["y"] - answers.groupby("item")["y"].transform("mean"))
    simpler = kinds(flat, CROSSED)["singular"].formula
    assert simpler == "y ~ arm * advice + (1 | person)"
    assert not kinds(flat, simpler)


def test_separation_is_named_and_not_tested(answers):
    data = answers.assign(yes=answers["yes"] | (answers["arm"] == "shap"))
    with pytest.warns(MixedModelWarning, match="all 144 answers with arm='shap' are True"):
        model = mixed_model(data, "yes ~ arm + advice + (1 | item)", family="binomial")
    assert model.tests["p"].isna().tolist() == [True, False]
    pairs = model.contrasts("arm")
    assert pairs["test"].eq("none").tolist() == pairs["p"].isna().tolist() == [False, True, True]


def test_under_separation_the_other_arms_are_compared_as_without_that_one(answers):
    data = answers.assign(yes=answers["yes"] | (answers["arm"] == "shap"))
    found, expected = (
        fit_model(rows, "yes ~ arm + (1 | person)", family="binomial").contrasts("arm").iloc[0]
        for rows in (data, data.query("arm != 'shap'"))
    )
    columns = ["estimate", "se", "low", "high", "p"]
    assert_allclose(found[columns].astype(float), expected[columns].astype(float), rtol=0.01)


def test_a_term_that_another_determines_has_no_p(answers):
    data = answers.assign(site=answers["person"] % 6)
    with pytest.warns(MixedModelWarning) as caught:
        tests = mixed_model(data, "y ~ arm + factor(site) + (1 | person)").tests
    assert [w.message.kind for w in caught] == ["collinear"]
    assert tests["p"].isna().tolist() == [True, False]


def test_r_squared_and_icc_follow_from_the_mean_squares(answers):
    model = mixed_model(answers, "y ~ advice + (1 | person)")
    fixed = answers.groupby("advice")["y"].transform("mean")
    errors = (answers["y"] - fixed).to_numpy().reshape(36, 12)
    residual = errors.var(axis=1, ddof=1).sum() * 11 / (36 * 11 - 1)
    random = errors.mean(axis=1).var(ddof=1) - residual / 12
    assert model.icc == pytest.approx(random / (random + residual), rel=1e-4)
    expected = np.array([fixed.var(), fixed.var() + random]) / (fixed.var() + random + residual)
    assert_allclose(model.r_squared[["marginal", "conditional"]], expected, rtol=1e-4)
    logit = mixed_model(answers, "yes ~ advice + (1 | person)", family="binomial")
    variance = logit.random_effects["sd"][0] ** 2
    assert logit.icc == pytest.approx(variance / (variance + np.pi**2 / 3))


def test_only_nested_models_of_the_same_rows_get_a_likelihood_ratio(answers):
    def p(first, second, rows=answers):
        return fit_model(answers, f"y ~ {first}").compare(fit_model(rows, f"y ~ {second}"))["p"][1]

    assert p("advice + (1 | person/advice)", "advice + (advice | person)") > 0
    assert p("advice + (1 | item)", "advice") < 0.001
    assert np.isnan(p("advice + (1 | person)", "arm + (1 | person)"))
    assert np.isnan(p("advice + (1 | item)", "advice + age + (1 | person)"))
    with pytest.raises(ValueError, match="different responses or rows"):
        p("advice", "advice + arm", answers[1:])


def test_slopes_by_a_covariate_are_at_its_mean_and_one_sd_to_each_side(answers):
    model = fit_model(answers, "y ~ age * item")
    b, item = model.coefficients.set_index("term")["estimate"], answers["item"]
    slopes = model.slopes("age", by="item")
    assert_allclose(slopes["item"], item.mean() + item.std() * np.array([-1, 0, 1]))
    assert_allclose(slopes["estimate"], b["age"] + b["age:item"] * slopes["item"], rtol=1e-6)
    curve = mixed_model(answers, "y ~ log(age)")
    b = curve.coefficients["estimate"][1]
    assert_allclose(curve.slopes("age", at={"age": [20, 50]})["estimate"], [b / 20, b / 50])
    assert_allclose(curve.slopes("log(age)")["estimate"], b)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.contrasts("age"), "has slopes but no levels"),
        (lambda m: m.contrasts("arm", weights=[1, -1]), "needs 3 numbers"),
        (lambda m: m.contrasts("arm", weights={"shop": 1, "plain": -1}), "names 'shop'"),
        (lambda m: m.contrasts("arm", at={"age": "old"}), "values as numbers"),
        (lambda m: m.contrasts("arm", at={"ages": 30}), "Did you mean 'age'"),
        (lambda m: m.slopes("arm"), "is a factor"),
    ],
)
def test_follow_ups_name_what_is_wrong(answers, call, message):
    with pytest.raises(ValueError, match=message):
        call(mixed_model(answers, "y ~ arm + age"))


def test_a_typo_and_the_wrong_family_are_noticed(answers):
    answers.loc[17, "y"] = 999
    assert "row 17" in str(kinds(answers, CROSSED)["outlier"])
    assert "family" in kinds(answers.assign(y=answers["yes"] * 1), CROSSED)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ arm + (1 + arm | person)", {}, "never varies within"),
        ("y ~ armm", {}, "Did you mean 'arm'"),
        ("y ~ arm + factor(person) + (1 | person)", {}, "its own coefficient"),
        ("age ~ advice + (1 | person)", {}, "explains 'age' exactly"),
        ("y ~ arm", {"family": "poisson"}, "must hold counts"),
        ("arm ~ advice", {"family": "ordinal"}, "order is unknown"),
        ("rating ~ arm", {"family": "binomial"}, "takes two answers"),
        ("y ~ factor(person) * factor(item)", {}, "432 coefficients"),
    ],
)
def test_errors_name_the_cause(answers, formula, options, message):
    with pytest.raises(ValueError, match=message):
        mixed_model(answers, formula, **options)


def test_past_the_size_limit_it_refuses(answers):
    with pytest.raises(ValueError, match="limit for a mixed model is 500,000"):
        mixed_model(answers.sample(500_001, replace=True, random_state=0), CROSSED)


def test_the_design_gives_the_slopes(answers):
    roles = {"dv": "y", "covariates": "age", "subject": "person", "item": "item"}
    assert mixed_formula(answers, factors="advice", **roles) == (
        "y ~ advice + age + (1 + advice | person) + (1 + advice + age | item)"
    )


def test_the_plot_shows_the_marginal_means(answers):
    model = mixed_model(answers, CROSSED)
    cells = InteractionDisplay.from_model(model).cells
    assert_allclose(cells["centre"], answers.groupby(["advice", "arm"])["y"].mean())


def test_a_covariate_that_varies_within_people_keeps_its_error_rate():
    rng, person = np.random.default_rng(0), np.repeat(range(20), 10)
    p = []
    for _ in range(40):
        x = rng.normal(50, 10, 200)
        y = rng.normal(size=20)[person] + rng.normal(0, 0.1, 20)[person] * (x - 50)
        data = pd.DataFrame({"person": person, "x": x, "y": y + rng.normal(size=200)})
        formula = mixed_formula(data, dv="y", covariates="x", subject="person")
        p.append(fit_model(data, formula).tests["p"][0])
    assert stats.kstest(p, "uniform").pvalue > 0.01


@pytest.mark.filterwarnings("ignore::fairkit.stats.MixedModelWarning")
def test_people_or_items_that_the_model_leaves_out_are_named(answers):
    def left_out(**roles):
        result = mixed_analysis(answers.drop(columns="age"), dv="y", between="arm", **roles)
        return [w.formula for w in result.warnings if w.kind == "missing_group"]

    assert left_out() == ["y ~ arm + (1 | person)", "y ~ arm + (1 | item)"]
    assert left_out(subject="person") == ["y ~ arm + (1 | person) + (1 | item)"]
    assert left_out(subject="person", item="item") == []
    with pytest.raises(ValueError, match="numbers its subjects afresh"):
        mixed_analysis(
            answers.eval("person = person // 3"), dv="y", between="arm", subject="person"
        )


def test_ratings_that_merely_begin_with_numbers_need_their_order(answers):
    def labelled(*labels):
        return answers.assign(rating=np.array(labels)[answers["rating"] - 1])

    coded = labelled("1 - never", "2", "3", "4 - always")
    assert mixed_model(coded, "rating ~ arm", family="ordinal").levels[0] == "1 - never"
    with pytest.raises(ValueError, match="order is unknown"):
        mixed_model(labelled("500", "900+", "1,500+", "10,000+"), "rating ~ arm", family="ordinal")
    assert "holds -99" in str(
        kinds(labelled(-99, 1, 2, 3), "rating ~ arm", family="ordinal")["outlier"]
    )


def test_under_separation_probabilities_are_not_tested_either():
    data = pd.DataFrame({"arm": list("aaaabbbb"), "y": [1, 1, 1, 1, 1, 0, 0, 1]})
    pair = fit_model(data, "y ~ arm", family="binomial").contrasts("arm", scale="probability")
    assert pair["estimate"][0] == pytest.approx(0.5, abs=0.01) and pair["p"].isna().all()


def test_items_with_few_rows_get_a_model_that_can_be_fitted():
    rng, person = np.random.default_rng(0), np.repeat(range(36), 5)
    case = np.concatenate([rng.choice(80, 5, replace=False) for _ in range(36)])
    y = rng.normal(size=36)[person] + rng.normal(size=80)[case] + rng.normal(size=180)
    data = pd.DataFrame({"person": person, "case": case, "y": y})
    data["arm"] = np.array(list("abc"))[person % 3]
    built = mixed_formula(data, dv="y", factors="arm", subject="person", item="case")
    assert fit_model(data, built).tests["p"].notna().all()
    assert built == "y ~ arm + (1 | person) + (1 | case) + (1 | case:arm)"


def test_slopes_past_the_size_limit_are_left_out_with_a_warning():
    person = np.repeat(range(7_000), 4)
    case = np.random.default_rng(0).integers(4_000, size=len(person))
    data = pd.DataFrame({"person": person, "case": case, "arm": person % 2 == 0, "y": case})
    with pytest.warns(MixedModelWarning, match="'arm' has the same effect for every 'case'"):
        built = mixed_formula(data, dv="y", factors="arm", subject="person", item="case")
    assert built == "y ~ arm + (1 | person) + (1 | case)"
