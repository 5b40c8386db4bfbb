import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairkit import GroupThresholdClassifier
from fairkit.cli import _study_analysis
from fairkit.studies import report_power
from fairkit.studies.advice import (
    Study,
    analyze,
    power_analysis,
    prepare_cases,
    simulate_responses,
)
from fairkit.studies.advice._simulation import Behavior
from fairkit.studies.advice._wording import Wording

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

ANSWERS = {
    "choice": 'options = { yes = "Approve", no = "Reject" }\npositive = "yes"',
    "number": "min = 0\nmax = 200",
    "rating": "min = 1\nmax = 7",
}
CONTROL, ADVISED = "[arms.control]\n", '[arms.ai]\nadvice = "ai"\n'
EXPLAINED = '[arms.why]\nadvice = "ai"\nreason = "why"\n'


def make_study(folder, kind, *, initial=False, arms=CONTROL + ADVISED, more="", answer=None):
    rng = np.random.default_rng(0)
    merit, group = rng.standard_normal(60), np.array(["a", "b"] * 30)
    score = 0.7 * merit + 0.7 * rng.standard_normal(60)
    scale = {
        "choice": lambda x: np.where(x > 0, "yes", "no"),
        "number": lambda x: (100 + 20 * x).round(),
        "rating": lambda x: (4 + 1.2 * x).round().clip(1, 7),
    }[kind]
    cases = {"id": [f"{i:03}" for i in range(60)], "g": group, "why": "It looks so."}
    cases |= {"truth": scale(merit), "ai": scale(score)}
    pd.DataFrame(cases).to_csv(folder / "cases.csv", index=False)
    (folder / "consent.md").write_text("Take part?")
    (folder / "study.toml").write_text(
        f"""title = "<b>A study</b>"
[cases]
id = "id"
group = "g"
protected_group = "b"
truth = "truth"
show = {{ g = "Group" }}
[texts]
consent = "consent.md"
[answer]
type = "{kind}"
question = "Well?"
initial = {str(initial).lower()}
{answer or ANSWERS[kind]}
{arms}
[[phases]]
cases = 20
{more}
[[attention]]
question = "Choose A."
options = ["A", "B"]
right = "A"
"""
    )
    return Study.load(folder)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return make_study(tmp_path_factory.mktemp("study"), "choice")


@pytest.fixture(scope="module")
def responses(study):
    return simulate_responses(study, n_participants=60, advice_weight=0.6, random_state=0)


def effects_of(responses, study, **options):
    effects = analyze(responses, study, models=False, **options).effects
    return effects.set_index(["measure", "arm", "against"]).sort_index()


@pytest.mark.parametrize("initial", [False, True])
@pytest.mark.parametrize("kind", ANSWERS)
def test_planted_effects_come_back(tmp_path, kind, initial):
    study = make_study(tmp_path, kind, initial=initial, arms=CONTROL + ADVISED + EXPLAINED)
    planted = {"advice_weight": 0.3, "explanation_effect": 0.25, "influence_gap": 0.3}
    rows = simulate_responses(study, n_participants=900, random_state=0, **planted)
    effects = effects_of(rows, study)
    assert ("weight" in effects.index) == initial
    measures = [("influence", "control"), ("weight", "before the advice")]
    for measure, against in measures[: 1 + initial]:
        for key, value in {
            (measure, "ai", against): 0.3 + 0.3 / 2,
            (measure, "why", "ai"): 0.25,
            (f"{measure}_gap", "ai", against): 0.3,
        }.items():
            found = effects.loc[key]
            assert abs(found["estimate"] - value) < 3 * found["se"] < 0.25, key
            assert found["verdict"] == "shown"


@pytest.mark.parametrize(("kind", "bias"), [("choice", 0.15), ("number", 10), ("rating", 0.5)])
def test_a_planted_bias_comes_back_as_the_controls_gap(tmp_path, kind, bias):
    study = make_study(tmp_path, kind)
    gaps = []
    for own_bias in (0, bias):
        rows = simulate_responses(study, own_bias=own_bias, random_state=0)
        gaps.append(effects_of(rows, study).loc[("disparity", "ai", "control"), "value_against"])
    assert gaps[0] - gaps[1] == pytest.approx(bias, rel=0.2)


@pytest.mark.parametrize(
    ("kind", "families"),
    [("choice", {"binomial"}), ("number", {"gaussian"}), ("rating", {"ordinal", "gaussian"})],
)
def test_the_models_fit_the_kind_of_answer_and_decide_no_verdict(tmp_path, kind, families):
    study = make_study(tmp_path, kind)
    analysis = analyze(simulate_responses(study, n_participants=24, random_state=0), study)
    assert set(analysis.models["family"]) == families
    assert analysis.models["formula"].str.contains(r"\| participant\).*\| case\)").all()
    tested = analysis.effects.dropna(subset="p_model")
    is_claimed = tested["p"] < 0.05
    assert len(tested) >= 3 and ((tested["verdict"] == "shown") == is_claimed).all()


@pytest.mark.parametrize(
    ("options", "baseline"),
    [
        ({"initial": True}, "before the advice"),
        ({"more": "[[phases]]\ncases = 20\nadvice = false"}, "phases without advice"),
    ],
)
def test_without_a_control_arm_other_unaided_answers_serve(tmp_path, options, baseline):
    study = make_study(tmp_path, "number", arms=ADVISED, **options)
    analysis = analyze(simulate_responses(study, random_state=0), study, models=False)
    found = analysis.effects.iloc[0]
    assert (found["measure"], found["against"]) == ("influence", baseline)
    assert abs(found["estimate"] - 0.35) < 3 * found["se"] < 0.12
    assert any("no control arm" in note for note in analysis.notes)


def test_the_planted_weight_comes_back_from_three_options_in_a_file(tmp_path):
    study = make_study(tmp_path, "choice", answer='options = ["yes", "no", "None"]')
    path = tmp_path / "responses.csv"
    simulate_responses(study, random_state=0).to_csv(path, index=False)
    analysis = analyze(path, study, models=False)
    found = analysis.effects.query("measure == 'agreement'").iloc[0]
    assert found["estimate"] / (1 - found["value_against"]) == pytest.approx(0.35, abs=0.08)
    assert analysis.summary["n_answers"].xs("overall", level="group").sum() % 20 == 0


@pytest.mark.parametrize("arm", ["ai", "control"])
def test_one_participant_gets_a_report_that_says_what_cannot_be_measured(study, responses, arm):
    usable = responses.query("finished and attention_passed and arm == @arm")
    text = analyze(usable[:20], study).describe()
    assert "cannot be measured from the 1 participant" in text and "moved" not in text


def test_a_file_as_people_type_it_equals_the_frame(study, responses, tmp_path):
    typed = responses.assign(
        arm=responses["arm"].str.upper(),
        answer=responses["answer"].map({"yes": " approve", "no": "Reject"}),
        case=responses["case"].astype(int),
        finished=responses["finished"].map({True: "yes", False: "no"}),
    ).sample(frac=1, random_state=0)
    path = tmp_path / "typed.csv"
    path.write_text("Pilot\n\n" + typed.rename(columns=str.title).to_csv(sep=";", index=False))
    pd.testing.assert_frame_equal(effects_of(path, study), effects_of(responses, study))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(answer="maybe"), "Row 0, column 'answer': 'maybe' is not in the study"),
        (lambda t: t.assign(participant="P1"), "second arm"),
        (lambda t: pd.concat([t, t]), "second answer"),
        (lambda t: t.assign(phase=2), "not a phase"),
        (lambda t: t.assign(advice=t["advice"].replace("no", "yes")), "not the study's advice"),
        (lambda t: t.assign(finished=False), r"left after the exclusions \(unfinished: 60"),
        (lambda t: t.drop(columns="case"), "'case', which is not a column"),
    ],
)
def test_responses_that_do_not_fit_the_study_are_refused(study, responses, change, message):
    with pytest.raises(ValueError, match=message):
        analyze(change(responses), study, models=False)


def test_power_is_high_for_a_planted_effect_and_low_for_none(study):
    options = {"sample_sizes": [100], "n_studies": 12, "measures": ["influence"], "random_state": 0}
    assert power_analysis(study, advice_weight=0.6, **options)["power"].min() == 1
    assert power_analysis(study, advice_weight=0, **options)["power"].max() <= 0.25


def test_the_commands_run_from_the_folder_to_a_report(cli, study, tmp_path):
    pilot, out = tmp_path / "pilot.csv", tmp_path / "out"
    options = ["--participants", 80, "--advice-weight", 0.7, "--out", pilot]
    assert cli("study", "simulate", study.folder, *options).status == 0
    result = cli("study", "analyze", pilot, "--study", study.folder, "--out", out, "--no-models")
    assert "SIMULATED" in result.out
    assert result.out.splitlines()[-2].startswith("Answers moved toward the advice")
    assert all(pd.read_csv(path)["simulated"].all() for path in out.glob("*.csv"))
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;b&gt;A study" in page and "Sides with wrong advice" in page
    options = ["--sizes", 40, "--studies", 2, "--out", out]
    assert "80% of studies" in cli("study", "power", study.folder, *options).out
    assert "--own-bias must be" in cli("study", "simulate", study.folder, "--own-bias", 3).err


@pytest.mark.parametrize("command", [_study_analysis.simulate, _study_analysis.power])
def test_the_commands_assume_what_the_library_does(command):
    parameters = inspect.signature(command).parameters
    defaults = {name: value for name, value in vars(Behavior()).items() if name != "effects"}
    assert {name: parameters[name].default for name in defaults} == defaults


@pytest.fixture(scope="module")
def applicants():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sex": rng.choice(["f", "m"], 400), "income": rng.normal(0, 1, 400)})
    return X, X["income"] + (X["sex"] == "m") + rng.normal(0, 1, 400)


def encoded(model):
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["sex"]), remainder="passthrough"
    )
    return make_pipeline(encoder, model)


def test_a_linear_pipelines_explanation_equals_the_closed_form(applicants):
    X, y = applicants
    model, background = encoded(LinearRegression()).fit(X, y), X[:50]
    cases = prepare_cases(
        model, X[50:55].assign(id=list("abcde")), background=background, name="ai"
    )
    male, income = model[-1].coef_
    usual = (background["sex"] == "m").mean(), background["income"].mean()
    np.testing.assert_allclose(cases["ai_sex"], male * ((cases["sex"] == "m") - usual[0]))
    np.testing.assert_allclose(cases["ai_income"], income * (cases["income"] - usual[1]))
    np.testing.assert_allclose(cases.filter(like="ai_").sum(axis=1), cases["ai"])
    with pytest.raises(ValueError, match="'id', which the model was not fitted on"):
        prepare_cases(model, cases, background=background.assign(id=1))


def test_a_fair_classifier_is_explained_toward_either_label(applicants):
    X, y = applicants[0], np.where(applicants[1] > 0.5, "yes", "no")
    plain = encoded(LogisticRegression())
    model = GroupThresholdClassifier(plain, sensitive_columns="sex", random_state=0).fit(X, y)
    cases = prepare_cases(model, X[:8], background=X)
    assert cases["advice"].tolist() == model.predict(X[:8]).tolist()
    assert ((cases.filter(like="advice_").sum(axis=1) > 0) == (cases["advice"] == "yes")).all()
    against = prepare_cases(plain.fit(X, y), X[:8], background=X, positive="no")
    parts = against[["advice_sex", "advice_income", "advice_base"]].sum(axis=1)
    np.testing.assert_allclose(parts, plain.predict_proba(X[:8])[:, 0])
    np.testing.assert_allclose(parts, against["advice_probability"])


def test_whole_first_answers_on_a_coarse_scale_serve_as_the_baseline(tmp_path):
    scale = "min = 1\nmax = 7\nstep = 2"
    study = make_study(tmp_path, "rating", initial=True, arms=ADVISED, answer=scale)
    unmoved = {"advice_weight": 0, "second_thoughts": 0, "dropout": 0}
    rows = simulate_responses(study, n_participants=30, random_state=0, **unmoved)
    assert set(rows["answer"]) == {1, 3, 5, 7}
    rows.astype({"initial": int, "answer": int}).to_csv(tmp_path / "responses.csv", index=False)
    effects = effects_of(tmp_path / "responses.csv", study)
    assert effects.loc["answer", "estimate"].item() == pytest.approx(0)
    assert effects.loc["answer", "p"].isna().all()  # nobody changed an answer


def test_the_answer_names_an_influence_that_differs_by_group(tmp_path):
    study = make_study(tmp_path, "number")
    rows = simulate_responses(study, n_participants=200, influence_gap=0.5, random_state=0)
    assert "differed by group (b minus a): +" in analyze(rows, study, models=False).describe()


def test_influence_is_one_slope_over_all_the_options_in_any_order(tmp_path):
    study = make_study(tmp_path, "choice", answer='options = ["None", "yes", "no"]')
    rows = simulate_responses(study, n_participants=90, advice_weight=0.6, random_state=0)
    other = make_study(tmp_path, "choice", answer='options = ["no", "None", "yes"]')
    assert "only 'no', the first option" in other.summary()
    found, reordered = (effects_of(rows, s).loc["influence"] for s in (study, other))
    pd.testing.assert_frame_equal(found, reordered)

    # Products over two different control participants are unbiased, with no correction.
    kept = rows.query("finished and attention_passed")
    top = bottom = 0
    for _, case in kept.groupby("case"):
        answers, advice = (
            case[[name]].to_numpy() == ["None", "yes", "no"] for name in ("answer", "advice")
        )
        unaided = answers[case["arm"] == "control"].astype(int)
        others = (1 - np.eye(len(unaided))) / (len(unaided) * (len(unaided) - 1))
        for y, a in zip(*(x[case["arm"] == "ai"] for x in (answers, advice)), strict=True):
            top += ((y - unaided) @ (a - unaided).T * others).sum()
            bottom += ((a - unaided) @ (a - unaided).T * others).sum()
    assert found["estimate"].item() == pytest.approx(top / bottom, abs=0.005)
    assert abs(found["estimate"].item() - 0.6) < 3 * found["se"].item() < 0.25
    assert "count only “None”" in analyze(rows, study, models=False).describe()


def test_an_option_that_nobody_takes_changes_no_influence(study, responses, tmp_path):
    wider = make_study(tmp_path, "choice", answer='options = ["None", "yes", "no"]')
    two, three = (
        effects_of(responses, s).loc[["influence", "influence_gap"]] for s in (study, wider)
    )
    pd.testing.assert_frame_equal(two, three)


@pytest.mark.parametrize("kind", ["choice", "number"])
def test_second_thoughts_are_not_passed_off_as_the_advices_effect(tmp_path, kind):
    study = make_study(tmp_path, kind, initial=True)
    placebo = {"advice_weight": 0, "second_thoughts": 1, "random_state": 0}
    rows = simulate_responses(study, n_participants=100, **placebo)
    # With each case answered once in the control arm, there is no influence to lead with.
    unaided = rows[rows["arm"] == "control"].drop_duplicates("case")
    sparse = pd.concat([unaided, rows[rows["arm"] == "ai"]])
    analysis = analyze(sparse, study, models=False)
    assert analysis.effects.query("measure == 'weight'")["verdict"].item() == "shown"
    assert any("second thoughts" in note for note in analysis.notes)
    answer = Wording(analysis).headline()
    assert ("agreement" if kind == "choice" else "second thoughts count") in answer
    assert ("moved toward" in answer) == (kind == "number")

    # A control arm that answers twice shows how large they are.
    both = make_study(
        tmp_path, kind, initial=True, arms=ADVISED.replace("arms.ai", "arms.control") + ADVISED
    )
    rows = simulate_responses(both, n_participants=100, **placebo).drop(columns="advice")
    found = effects_of(rows, study).loc[("weight", "ai", "control")]
    assert abs(found["estimate"]) < 3 * found["se"] < found["value_against"]
    own = rows.query("arm == 'control' and finished and attention_passed")
    advice = own["case"].map(study.cases["ai"])
    if kind == "choice":
        expected = (own["answer"] == advice)[own["initial"] != advice].mean()
    else:
        pull = advice - own["initial"]
        expected = (own["answer"] - own["initial"]) @ pull / (pull @ pull)
    assert found["value_against"] == pytest.approx(expected)


@pytest.mark.parametrize("control", [CONTROL, ""])
def test_every_difference_is_that_of_its_values(tmp_path, control):
    arms = control + ADVISED + EXPLAINED + '[arms.oracle]\nadvice = "truth"\n'
    study = make_study(tmp_path, "choice", initial=True, arms=arms)
    rows = simulate_responses(study, n_participants=60, random_state=0)
    for table in (rows, rows.assign(initial=rows["initial"].fillna("no"))):
        analysis = analyze(table, study, models=False)
        effects = analysis.effects
        np.testing.assert_allclose(
            effects["estimate"], effects["value"] - effects["value_against"], atol=1e-12
        )
        pair = effects.query("measure == 'agreement' and arm == 'oracle' and against == 'ai'")
        assert pair["net_of"].item() == analysis.baseline


@pytest.mark.parametrize(
    ("share", "start"),
    [
        (-0.25, "Answers moved away from the advice: 25% of the way"),
        (0, "No answer moved toward the advice. There was no change at all in the gap"),
        (1, "Answers moved toward the advice: 100% of the way (with no variation"),
    ],
)
def test_the_answer_says_which_way_people_moved(tmp_path, share, start):
    study = make_study(tmp_path, "number", initial=True, arms=ADVISED)
    rows = simulate_responses(study, n_participants=60, inattention=0, random_state=0)
    rows["answer"] = rows["initial"] + share * (rows["advice"] - rows["initial"])
    answer = Wording(analyze(rows, study, models=False)).headline()
    assert answer.startswith(start) and "too few" not in answer


def test_false_positives_can_be_counted_without_a_control_arm(tmp_path):
    study = make_study(tmp_path, "number", initial=True, arms=ADVISED)
    options = {"sample_sizes": [40], "n_studies": 5, "advice_weight": 0, "random_state": 0}
    power = power_analysis(study, **options)
    assert not power["n_untestable"].any()
    assert "rates of false positives" in report_power(power, tmp_path / "power")
    with pytest.raises(ValueError, match="nobody changes an answer"):
        power_analysis(study, second_thoughts=0, **options)


def test_the_gap_on_pairs_says_how_they_differ_and_needs_both_sides(loans):
    study = Study.load(loans)
    rows = simulate_responses(study, n_participants=60, random_state=0)
    analysis = analyze(rows, study, models=False)
    assert "differ only in the group" in Wording(analysis).meaning("pair_disparity")

    cases = study.cases.copy()
    cases.loc["A01", ["gender", "age"]] = ["Other", 99]  # its pair now has no woman
    analysis = analyze(rows.drop(columns="group"), replace(study, cases=cases), models=False)
    assert "differ in the group and “Age”" in Wording(analysis).meaning("pair_disparity")
    assert any("Pairs also differ in 'age'" in note for note in analysis.notes)
    kept = rows.query("arm == 'control' and finished and attention_passed and pair != '1'")
    kept = kept[kept["pair"].notna() & kept.duplicated(["participant", "pair"], keep=False)]
    rates = (kept["answer"] == "yes").groupby(kept["group"]).mean()
    found = analysis.effects.query("measure == 'pair_disparity'")["value_against"].iloc[0]
    assert found == pytest.approx(rates["Woman"] - rates["Man"])


@pytest.mark.parametrize(
    ("measure", "assumed", "real"),
    [
        ("seconds", {"advice_weight": 0}, {"advice", "slow vs control", "slow vs ai"}),
        ("influence_gap", {}, set()),
        ("influence_gap", {"influence_gap": 0.2}, {"advice", "ai vs control", "slow vs control"}),
        ("accuracy", {}, {"advice", "ai vs control", "slow vs control"}),
        (
            "influence",
            {"advice_weight": 0, "effects": {"slow": 0.3}},
            {"advice", "slow vs control", "slow vs ai"},
        ),
    ],
)
def test_power_knows_which_tests_have_no_effect(tmp_path, measure, assumed, real):
    slow = '[arms.slow]\nadvice = "ai"\nwait = 10\n'
    study = make_study(tmp_path, "choice", arms=CONTROL + ADVISED + slow)
    power = power_analysis(
        study, sample_sizes=[30], n_studies=1, measures=[measure], random_state=0, **assumed
    )
    assert set(power["term"]) - {term for *_, term in power.attrs["null_tests"]} == real
    assert not power.attrs["is_null"]
    assert ("80% of studies" in report_power(power, tmp_path / "power")) == bool(real)


@pytest.mark.parametrize("run", [simulate_responses, power_analysis])
def test_an_explanation_effect_needs_an_explanation(study, run):
    with pytest.raises(ValueError, match="explanation_effect needs"):
        run(study, explanation_effect=0.3)


def test_a_study_without_advice_loads_and_says_that_nothing_can_be_tested(tmp_path, cli):
    study = make_study(tmp_path, "choice", arms=CONTROL + "[arms.told]\nfeedback = true\n")
    assert "No arm or condition has advice" in cli("study", "check", study.folder).out
    with pytest.raises(ValueError, match="No arm or condition has advice"):
        power_analysis(study)


@pytest.mark.parametrize("name", ["group", "condition", "confidence", "explained"])
def test_a_question_named_like_a_column_of_the_responses_is_a_covariate(tmp_path, name):
    question = f'[[before]]\nname = "{name}"\nquestion = "?"\ntype = "rating"\nmin = 1\nmax = 5'
    study = make_study(tmp_path, "choice", more=question)
    rows = simulate_responses(study, n_participants=40, random_state=0)
    rows.to_csv(path := tmp_path / "responses.csv", index=False)
    with pytest.raises(ValueError, match="no answers to"):
        analyze(path, study, covariates=[name], models=False)
    people = pd.DataFrame({"participant": rows["participant"].unique(), name: [1, 2, 4, 5] * 10})
    people.to_csv(tmp_path / "background.csv", index=False)
    beside = analyze(path, study, covariates=[name], models=False)
    given = analyze(path, study, covariates=[name], background=people, models=False)
    pd.testing.assert_frame_equal(beside.terms, given.terms)
