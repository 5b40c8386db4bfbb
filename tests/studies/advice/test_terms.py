"""The terms of factorial and within-person designs, covariates, and their power."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from fairkit import FairnessWarning, InputError
from fairkit.reports import summarize
from fairkit.studies import report_power
from fairkit.studies.advice import Study, analyze, create_study, power_analysis, simulate_responses

STUDY = """
title = "Ratings"
cases = { truth = "truth", show.truth = "Fact" }
answer = { type = "number", question = "How much?", min = 0, max = 200 }
texts.consent = "consent.md"
phases = [{ cases = 10 }]
before = [
    { name = "trust", question = "Trust?", type = "number", min = -9, max = 9, decimals = 2 },
    { name = "region", question = "Where?", options = ["north", "south", "west"] },
]
arms.control = {}
"""
CELLS = {f"{a}{b}": {"a": a, "b": b} for a in "xyz" for b in "uv"}
WHOLE = {"inattention": 0, "dropout": 0}


def crossed_study(folder, cells):
    """Everyone rates the same ten cases, on which the advice is 30 above or below the truth."""
    truth = np.arange(80, 130, 5)
    cases = pd.DataFrame({"truth": truth, "ai": truth + np.resize([30, -30], 10)})
    cases.to_csv(folder / "cases.csv", index=False)
    (folder / "consent.md").write_text("Take part?")
    arms = "".join(
        f'arms.{name}.advice = "ai"\n'
        + "".join(f'arms.{name}.factors.{factor} = "{level}"\n' for factor, level in cell.items())
        for name, cell in cells.items()
    )
    (folder / "study.toml").write_text(STUDY + arms)
    return Study.load(folder)


def rows_of(table, measure):
    return table[table["measure"] == measure].set_index("term")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return crossed_study(tmp_path_factory.mktemp("crossed"), CELLS)


@pytest.fixture(scope="module")
def responses(study):
    effects = {"xv": 0.3, "yv": 0.3, "zv": 0.3}
    return simulate_responses(study, n_participants=140, effects=effects, random_state=0, **WHOLE)


@pytest.fixture(scope="module")
def analysis(responses, study):
    return analyze(responses, study, models=False)


def test_terms_come_in_the_designs_order_and_a_planted_factor_is_found(analysis):
    terms = rows_of(analysis.terms, "influence")
    assert list(analysis.terms)[:6] == ["measure", "term", "estimate", "low", "high", "p"]
    assert list(terms.index) == ["advice", "a", "b", "a:b"]
    assert terms.loc["b", ["level", "against", "verdict"]].tolist() == ["v", "u", "shown"]
    for term, planted in {"advice": 0.5, "b": 0.3}.items():
        assert terms.at[term, "low"] < planted < terms.at[term, "high"]
    for table in (analysis.terms, analysis.contrasts):
        assert ((table["p"] < 0.05) == (table["low"] * table["high"] > 0)).all()
        np.testing.assert_allclose(table["estimate"], table["value"] - table["value_against"])


def test_a_contrast_equals_the_quasi_f_test_on_unweighted_cell_means(responses, study):
    # Unequal cells, so that weighted and unweighted means differ.
    dropped = responses.query("arm == 'xu'")["participant"].unique()[:8]
    rows = responses[~responses["participant"].isin(dropped)]
    contrasts = analyze(rows, study, models=False).contrasts.query("measure == 'answer'")
    arms = {
        arm: own.pivot(index="participant", columns="case", values="answer").to_numpy()
        for arm, own in rows.groupby("arm")
    }
    expected = {
        "advice − control": dict.fromkeys(CELLS, 1 / 6) | {"control": -1},
        "v − u": {name: (1 if "v" in name else -1) / 3 for name in CELLS},
        "z − x": {"zu": 0.5, "zv": 0.5, "xu": -0.5, "xv": -0.5},
        "(y − x) × (v − u)": {"yv": 1, "yu": -1, "xv": -1, "xu": 1},
    }
    for label, weights in expected.items():
        found = contrasts.set_index("contrast").loc[label]
        by_case = sum(c * arms[arm].mean(axis=0) for arm, c in weights.items())
        by_person = by_both = 0
        for arm, c in weights.items():
            y = arms[arm] - arms[arm].mean(axis=0)
            by_person += c**2 * stats.sem(y.mean(axis=1)) ** 2
            by_both += c**2 * y.var(axis=1, ddof=1).sum() / (len(y) - 1) / y.size
        assert found["estimate"] == pytest.approx(by_case.mean())
        assert found["se"] ** 2 == pytest.approx(stats.sem(by_case) ** 2 + by_person - by_both)


def test_a_factor_of_three_levels_is_tested_by_its_clearest_contrast(analysis):
    contrasts = rows_of(analysis.contrasts, "influence").loc["a"]
    assert contrasts["contrast"].tolist() == ["y − x", "z − x", "z − y"]
    np.testing.assert_allclose(contrasts["p"], 1 - (1 - contrasts["p_unadjusted"]) ** 3)
    assert rows_of(analysis.terms, "influence").at["a", "p"] == contrasts["p"].min()


def test_time_is_compared_by_geometric_means(analysis, responses):
    means = responses.groupby("arm")["seconds"].agg(stats.gmean)
    found = rows_of(analysis.terms, "seconds").loc["advice", ["value", "value_against"]]
    assert found.tolist() == pytest.approx([means.drop("control").mean(), means["control"]])


def test_an_arm_that_nobody_is_left_in_stops_the_factors_only(responses, study):
    with pytest.warns(FairnessWarning) as caught:
        terms = analyze(responses.query("arm != 'xu'"), study, models=False).terms
    assert set(terms["term"]) == {"advice"}
    assert any("combination of the factors" in str(warning.message) for warning in caught)


def test_one_test_of_all_advice_finds_what_holm_over_ten_pairs_misses(tmp_path):
    study = crossed_study(tmp_path, {name: {} for name in "abcd"})
    options = {"sample_sizes": [25], "n_studies": 15, "random_state": 0, **WHOLE}
    power = power_analysis(study, advice_weight=0.2, **options).set_index("term")["power"]
    assert power["advice"] > power.filter(like="vs control").max() + 0.2


@pytest.fixture(scope="module")
def background(responses):
    rng = np.random.default_rng(0)
    people = responses["participant"].unique()
    trust, region = rng.normal(size=140).round(2), rng.choice(["north", "south", "west"], 140)
    return pd.DataFrame({"participant": people, "trust": trust, "region": region})


def test_covariates_equal_least_squares_with_a_slope_for_each_arm(responses, study, background):
    rows = responses.merge(background)
    rows["answer"] += 6 * rows["trust"] + 5 * (rows["region"] == "west")
    plain = rows_of(analyze(rows, study, models=False).terms, "answer")
    adjusted = analyze(rows, study, covariates=["trust", "region"], models=False)
    terms = rows_of(adjusted.terms, "answer")
    fit = smf.ols("answer ~ arm * (trust + region)", rows).fit()
    means = pd.Series({arm: fit.predict(background.assign(arm=arm)).mean() for arm in study.arms})
    assert terms.at["advice", "value_against"] == pytest.approx(means["control"])
    assert terms.at["b", "value"] == pytest.approx(means[["xv", "yv", "zv"]].mean())
    slopes = [fit.params["trust"] + fit.params.get(f"arm[T.{arm}]:trust", 0) for arm in CELLS]
    assert terms.at["trust", "estimate"] == pytest.approx(np.mean(slopes))
    assert terms.at["trust", "low"] < 6 < terms.at["trust", "high"]
    assert terms.at["a", "se"] < 0.7 * plain.at["a", "se"]


def test_covariates_are_found_beside_an_export_and_blanks_lose_nobody(
    responses, study, background, tmp_path, cli
):
    background = background.assign(trust=background["trust"].mask(background.index < 20))
    responses.to_csv(tmp_path / "responses.csv", index=False)
    background[::-1].to_csv(tmp_path / "background.csv", index=False)
    options = ["--study", study.folder, "--covariate", "trust", "--no-models"]
    result = cli(
        "study", "analyze", tmp_path / "responses.csv", *options, "--out", tmp_path / "out"
    )
    assert result.status == 0
    with pytest.warns(FairnessWarning, match="20 participant"):
        direct = analyze(responses, study, covariates="trust", background=background, models=False)
    saved = pd.read_csv(tmp_path / "out" / "terms.csv")
    np.testing.assert_allclose(saved["p"], direct.terms["p"])
    assert direct.counts.at["retained", "total"] == 140


@pytest.mark.parametrize("name", ["trusst", "a", "answer", "constant", "id", "endless"])
def test_what_cannot_be_a_covariate_is_refused(responses, study, name):
    rows = responses.assign(constant=1, endless=np.inf, id=responses["participant"])
    with pytest.raises(InputError) as caught:
        analyze(rows, study, covariates=[name], models=False)
    assert "covariates" in caught.value.parameters


@pytest.fixture(scope="module")
def advisers(tmp_path_factory):
    return Study.load(create_study(tmp_path_factory.mktemp("advisers"), example="advisers"))


def test_conditions_within_people_are_compared_without_the_practice(advisers):
    rows = simulate_responses(advisers, n_participants=120, effects={"expert": 0.3}, random_state=0)
    first = rows.query("trial == 3")["condition"].value_counts()
    assert first.max() - first.min() <= 6  # but for those who left
    analysis = analyze(rows, advisers, models=False)
    found = rows_of(analysis.terms, "influence").loc["adviser"]
    assert analysis.baseline == "alone" and abs(found["estimate"] - 0.3) < 3 * found["se"] < 0.2

    kept = rows.query("finished and attention_passed and not practice")
    advice = kept["case"].map(advisers.cases["advice"])
    misled = (kept["answer"] == advice)[advice != kept["truth"]].groupby(kept["condition"]).mean()
    terms = rows_of(analysis.terms, "follows_wrong_advice")
    assert terms.at["adviser", "estimate"] == pytest.approx(misled["expert"] - misled["model"])
    assert terms.at["advice", "value_against"] == pytest.approx(misled["alone"])
    # People's own levels cancel within them.
    split = rows.assign(participant=rows["participant"] + rows["condition"].fillna(""))
    apart = rows_of(analyze(split.query("not practice"), advisers, models=False).terms, "seconds")
    assert rows_of(analysis.terms, "seconds").at["adviser", "se"] < apart.at["adviser", "se"] / 2


@pytest.mark.parametrize("condition", ["robot", None])
def test_a_condition_that_the_phase_lacks_is_refused(advisers, condition):
    rows = simulate_responses(advisers, n_participants=3, random_state=0)
    with pytest.raises(InputError) as caught:
        analyze(rows.assign(condition=condition), advisers)
    assert caught.value.column == "condition"


def test_advice_on_request_sways_only_when_opened_and_a_first_answer_takes_time(tmp_path):
    study = Study.load(create_study(tmp_path, example="timing"))
    rows = simulate_responses(study, n_participants=400, advice_weight=0.5, random_state=0)
    with pytest.warns(FairnessWarning, match="second thoughts"):
        analysis = analyze(rows, study, models=False)
    offered = rows.query("arm == 'on_request' and finished and attention_passed and not practice")
    summary = analysis.summary.xs("overall", level="group")
    assert summary["opened"].dropna().to_dict() == {"on_request": offered["opened"].mean()}
    agrees = (offered["answer"] == offered["advice"]).groupby(offered["opened"]).mean()
    assert agrees[True] > agrees[False] + 0.1
    pairs = analysis.effects.set_index(["measure", "arm", "against"]).sort_index()
    found = pairs.loc["influence", "on_request", "control"]
    assert found["low"] < 0.5 < found["high"]
    assert rows_of(analysis.terms, "seconds").at["timing", "level"] == "after own answer"


def test_factors_with_different_advice_are_compared_on_gains_and_reported_first(tmp_path):
    study = Study.load(create_study(tmp_path, example="factorial"))
    rows = simulate_responses(study, explanation_effect=0.4, random_state=0)
    analysis = analyze(rows, study, models=False)
    gains = analysis.effects.query("measure == 'agreement' and against == 'control'")
    gains = gains.set_index("arm")["estimate"]
    found = rows_of(analysis.terms, "agreement").loc["bias"]
    assert found["net_of"] == "control"
    assert found["estimate"] == pytest.approx(gains.filter(like="biased").mean() - gains[:2].mean())
    size = rows_of(analysis.terms, "influence").at["explanation", "estimate"]
    assert f"{100 * size:.1f} points higher with “yes”" in summarize(analysis).splitlines()[-1]


@pytest.mark.parametrize(("column", "value"), [("gender", "Man"), ("repaid", "no"), ("pair", "1")])
def test_cases_that_were_edited_after_the_study_are_refused(loans, column, value):
    study = Study.load(loans)
    rows = simulate_responses(study, n_participants=9, random_state=0)
    with pytest.raises(InputError) as caught:
        analyze(rows, replace(study, cases=study.cases.assign(**{column: value})))
    assert caught.value.column == {"gender": "group", "repaid": "truth", "pair": "pair"}[column]


def test_power_plans_the_terms_from_each_arms_effect(study, tmp_path):
    effects = {"xv": 0.4, "yv": 0.4, "zv": 0.4}
    power = power_analysis(study, sample_sizes=[70], effects=effects, n_studies=6, random_state=0)
    shares = power.set_index("term")["power"]
    assert list(shares.index) == ["advice", "a", "b", "a:b"]
    assert shares["b"] > 0.8 and shares["a"] <= 0.5
    assert [term for *_, term in power.attrs["null_tests"]] == ["a", "a:b"]
    assert power.attrs["assumed"]["weight[xv]"] == pytest.approx(0.75)
    assert "70 for “b”" in report_power(power, tmp_path)
    for wrong in ({"control": 0.1}, {"xw": 0.1}, {"xv": 2}, [0.1]):
        with pytest.raises(InputError) as caught:
            power_analysis(study, effects=wrong)
        assert caught.value.parameters == ["effects"]


def test_a_mixed_model_checks_the_same_contrasts(responses, study):
    rows = responses[responses["arm"].isin(["control", "xu", "xv"])]
    rows = rows.assign(answer=(rows["answer"] + 3 * (rows["arm"] == "xv")).clip(upper=200))
    with pytest.warns(FairnessWarning, match="Fewer than 10"):
        terms = rows_of(analyze(rows, study).terms, "answer")
    # The design is balanced, so the two tests nearly agree.
    assert list(terms.index) == ["advice", "b"]
    np.testing.assert_allclose(terms["p_model"], terms["p"], atol=0.03)


def test_without_unaided_answers_the_arms_are_compared_on_their_distance(responses, study):
    rows = responses.query("arm != 'control'")
    with pytest.warns(FairnessWarning):
        terms = analyze(rows, study, models=False).terms
    distances = (rows["answer"] - rows["advice"]).abs().groupby(rows["factor_b"]).mean()
    found = rows_of(terms, terms["measure"].iloc[0]).loc["b"]
    assert found["estimate"] == pytest.approx(distances["v"] - distances["u"])
    assert found["verdict"] == "shown" and "advice" not in set(terms["term"])
