import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats

from fairkit import FairnessWarning
from fairkit.stats import art_analysis
from fairkit.studies import art_anova, influence_disparity
from fairkit.studies.bidding import StudyDesign, analyze, power_analysis, simulate_responses
from fairkit.studies.bidding._measures import Bids
from fairkit.studies.bidding._weighted import weighted_tests

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

# listing, phase, counterfactual, host_race, budget, advice
TASKS = [
    ("a", 1, True, "Black", 200, 140),
    ("b", 1, True, "White", 200, 160),
    ("c", 1, False, "Black", 250, 100),
    ("d", 1, False, "White", 250, 150),
    ("e", 2, True, "Black", 200, np.nan),
    ("f", 2, True, "White", 200, np.nan),
    ("g", 2, False, "White", 250, np.nan),
]


def entry(participant, treatment, bids, **columns):
    names = ["listing", "phase", "counterfactual", "host_race", "budget", "ai_prediction"]
    rows = pd.DataFrame(TASKS[: len(bids)], columns=names)
    if treatment == "control":
        rows["ai_prediction"] = np.nan
    defaults = {"participant": participant, "treatment": treatment, "attention_passed": True}
    return rows.assign(bid=bids, **(defaults | {"entry": 1} | columns))


@pytest.fixture
def tiny():
    """The control means are 100, 120, 150 and 200."""
    return pd.concat(
        [
            entry("c1", "control", [90, 110, 140, 190, 100, 100, 125]),
            entry("c2", "control", [110, 130, 160, 210, 20, 60, 200]),
            entry("h1", "high_bias", [110, 150, 110, 190, 80, 120, 100]),
        ]
    )


@pytest.fixture(scope="module")
def responses():
    return simulate_responses(StudyDesign.builtin(), n_participants=150, random_state=0)


@pytest.fixture(scope="module")
def study(responses):
    return analyze(responses)


def test_measures_equal_values_worked_out_on_paper(tiny):
    analysis = analyze(tiny)
    assert analysis.participants.loc["h1"].to_dict() == {
        "treatment": "high_bias",
        "dd_phase1_all": pytest.approx((0.55 + 0.44) / 2 - (0.75 + 0.76) / 2),
        "dd_phase1_counterfactual": pytest.approx(0.55 - 0.75),
        "dd_phase2_all": pytest.approx(0.4 - (0.6 + 0.4) / 2),
        "dd_phase2_counterfactual": pytest.approx(0.4 - 0.6),
        "aid_above": pytest.approx(10 / 40 - 30 / 40),
        "aid_below": pytest.approx(40 / 50 - 10 / 50),
    }
    assert analysis.participants.loc["c1", ["aid_above", "aid_below"]].isna().all()
    ai = analysis.summary["ai"].xs("high_bias", level="treatment")
    assert ai.dropna().tolist() == pytest.approx([(0.7 + 0.4) / 2 - (0.8 + 0.6) / 2, 0.7 - 0.8])
    assert not analysis.simulated


def test_each_exclusion_is_counted_and_leaves_the_control_means_alone(tiny):
    wild = [200] * 7
    added = [
        entry("c1", "high_bias", wild, entry=2),
        entry("careless", "control", wild, attention_passed=[True] * 6 + [False]),
        entry("careless", "control", wild, entry=2),
        entry("cheap", "control", [200] * 6 + [19.99]),
        entry("gone", "control", wild[:4]),
        entry("h1", "control", wild, entry=0, preview=True),
        entry("marked", "control", wild, finished=False),
        entry("skipper", "control", [200, np.nan, *wild[2:]]),
        entry("unasked", "control", wild, attention_passed=None),
    ]
    analysis = analyze(pd.concat([*added, tiny]))
    pd.testing.assert_frame_equal(analysis.participants, analyze(tiny).participants)
    assert analysis.exclusions["reason"].tolist() == [
        "repeat entry",
        "failed attention check",
        "repeat entry",
        "bid under the minimum",
        "unfinished",
        "preview or spam",
        "unfinished",
        "unfinished",
        "no attention check recorded",
    ]
    assert analysis.counts["total"].tolist() == [12, 1, 2, 3, 1, 1, 1, 3]
    assert "cheap" in analyze(pd.concat([*added, tiny]), min_bid=10).participants.index


def test_stopping_where_most_people_stop_is_still_unfinished(tiny):
    table = pd.concat([tiny, *(entry(f"q{i}", "control", [100] * 4) for i in range(8))])
    assert len(analyze(table).participants) == 3
    assert len(analyze(table, n_tasks=4).participants) == 11


def test_advice_at_the_control_mean_is_nan_and_counted(tiny):
    tiny["ai_prediction"] = tiny["ai_prediction"].replace(140, 100)
    with pytest.warns(FairnessWarning, match="advice at the control mean: 1"):
        analysis = analyze(tiny)
    assert analysis.undefined == {"advice at the control mean": 1}
    assert np.isnan(analysis.participants.loc["h1", "aid_above"])
    assert analysis.participants.loc["h1", "aid_below"] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(attention_passed="no"), r"no control .* \(failed attention check: 3"),
        (lambda t: t.assign(participant="c1"), "in two arms"),
        (lambda t: pd.concat([t, t]), "has a second bid"),
        (lambda t: t.assign(bid=t["bid"] + 100), "over the budget"),
        (lambda t: t.rename(columns={"bid": "offer"}), "no column 'bid'.*'offer'"),
        (lambda t: "responses.csv", "read_responses"),
    ],
)
def test_impossible_tables_are_refused(tiny, change, message):
    with pytest.raises(ValueError, match=message):
        analyze(change(tiny))


@pytest.mark.parametrize("arms", [["high_bias"], ["low_bias", "high_bias"]])
def test_without_a_control_arm_the_rest_is_measured_and_reported(responses, study, arms, tmp_path):
    people = study.participants[study.participants["treatment"].isin(arms)]
    people = people if len(arms) > 1 else people[:1]
    analysis = analyze(responses[responses["participant"].isin(people.index)])
    pd.testing.assert_frame_equal(analysis.participants.iloc[:, :5], people.iloc[:, :5])
    assert analysis.influence is None and analysis.participants["aid_above"].isna().all()
    text = analysis.describe()
    assert "influence cannot be measured" in text
    assert ("bias cannot be tested" in text) == (len(arms) == 1)
    if len(arms) == 1:
        assert "influence cannot be measured" in analysis.save(tmp_path).read_text("utf-8")


def test_the_findings_go_by_the_reported_p(study):
    text = dataclasses.replace(study, tests=study.tests.assign(p=0.168)).describe()
    assert "against Black hosts" in study.describe() and "against Black hosts" not in text
    ranked = study.tests.query("measure == 'aid_below' and test == 'two_way'")
    assert ranked["p_art"].notna().all() and ranked["p"].isna().all()


def test_an_outlier_is_named_by_its_own_participant():
    design = StudyDesign.builtin()
    rows = simulate_responses(design, n_participants=60, noise=0.01, inattention=0, random_state=0)
    odd = rows.query("treatment == 'high_bias'")["participant"].iloc[-1]
    is_odd = (rows["participant"] == odd) & (rows["phase"] == 2) & (rows["host_race"] == "Black")
    notes = analyze(rows.assign(bid=rows["bid"].mask(is_odd, 20))).notes
    named = [note for note in notes if "'dd_phase2_counterfactual' has an outlier" in note]
    assert named and all(repr(odd) in note for note in named)


def test_a_table_without_phase_1_is_not_said_to_lack_people(responses):
    text = analyze(responses[responses["phase"] == 2]).describe()
    assert "White hosts in phase 1." in text and "takes several" not in text


def test_the_planted_influence_is_shown_beside_the_papers_measure():
    responses = simulate_responses(StudyDesign.builtin(), inattention=0, random_state=0)
    overall = analyze(responses).influence.xs("overall", level="group")
    planted = np.where(overall.index.str.endswith("explained"), 0.45, 0.35)
    assert ((overall["low"] < planted) & (planted < overall["high"]) & (overall["low"] > 0)).all()


def test_row_order_and_types_do_not_matter_and_the_input_is_untouched(responses, study):
    other = responses.sample(frac=1, random_state=0).convert_dtypes()
    other.loc[:5, "participant"] += " "
    other = other.astype(dict.fromkeys(["treatment", "listing"], "category"))
    other = other.set_index(["participant", "listing"])
    before = other.copy()
    pd.testing.assert_frame_equal(analyze(other).tests, study.tests)
    pd.testing.assert_frame_equal(other, before)


@pytest.mark.filterwarnings("ignore::fairkit.stats.ARTWarning")
def test_tests_equal_scipy_pingouin_and_the_public_measures(responses, study):
    people, tests = study.participants, study.tests.query("measure == 'dd_phase1_all'")
    values = people["dd_phase1_all"].round(12)
    assert tests.iloc[0]["p"] == pytest.approx(stats.shapiro(values).pvalue)
    # With one factor, ART is the ANOVA of the ranks.
    one_way = stats.f_oneway(*(ranks for _, ranks in values.rank().groupby(people["treatment"])))
    assert tests.query("test == 'one_way'")["statistic"].item() == pytest.approx(one_way.statistic)
    pairs = tests.query("test == 'contrast'")
    assert len(pairs) == 10
    np.testing.assert_allclose(pairs["p_art"], np.minimum(1, 10 * pairs["p_unadjusted"]))

    advised = people[people["treatment"] != "control"]
    high = advised["treatment"].str.startswith("high")
    factors = advised.assign(high=high, explained=advised["treatment"].str.endswith("explained"))
    for measure in ("dd_phase1_all", "aid_below"):
        ours = study.tests.query("measure == @measure and test == 'two_way'")
        direct = art_anova(factors, dv=measure, between=["high", "explained"])
        np.testing.assert_allclose(ours["p_art"], direct["p"])
        a, b = advised.loc[high, measure].round(12), advised.loc[~high, measure].round(12)
        assert ours.iloc[0]["rank_biserial"] == pytest.approx(pingouin.mwu(a, b)["RBC"].item())
        assert ours.iloc[0]["median_1"] == pytest.approx(a.median())

    rows = responses[responses["participant"].isin(people.index) & (responses["phase"] == 1)]
    aid = influence_disparity(
        rows.assign(alone=rows["treatment"] == "control"),
        participant="participant",
        case="listing",
        value="bid",
        advice="ai_prediction",
        is_control="alone",
        group="host_race",
        protected_group="Black",
    )
    pd.testing.assert_frame_equal(aid, advised[["aid_above", "aid_below"]])


def test_the_weighted_test_equals_least_squares_with_numerical_derivatives():
    rows = simulate_responses(
        StudyDesign.builtin(), n_participants=40, inattention=0, random_state=0
    )
    bids = Bids(rows, 0.0)
    phase, people = bids.advised_phase, bids.participants()
    result = weighted_tests(phase, people, "aid_below")[0]
    arms = people["treatment"].to_numpy()
    signs = {arm: 0.5 if "high" in arm else -0.5 for arm in set(arms) - {"control"}}

    def slope(phase, rows):
        rows = rows & ~phase.is_above
        pull, move = (phase.advice - phase.baseline)[rows], (phase.bids - phase.baseline)[rows]
        return np.linalg.lstsq(pull[:, None], move)[0].item()

    def gaps(phase, arm):
        people = (phase.people == person for person in np.flatnonzero(arms == arm))
        return [
            slope(phase, p & phase.is_black) - slope(phase, p & ~phase.is_black) for p in people
        ]

    def estimate(phase):
        return sum(sign * np.mean(gaps(phase, arm)) for arm, sign in signs.items())

    def standard_error(at):
        def nudged(person):
            step = 1e-6 * (at.people == person) * (at.bids - at.baseline)
            return (estimate(dataclasses.replace(at, bids=at.bids + step)) - estimate(at)) / 1e-6

        control = [nudged(person) for person in np.flatnonzero(arms == "control")]
        parts = [*(stats.sem(gaps(phase, arm)) ** 2 / 4 for arm in signs), 8 * stats.tvar(control)]
        return sum(parts) ** 0.5, 7 * sum(parts) ** 2 / np.square(parts).sum()

    assert result["estimate"] == pytest.approx(estimate(phase))
    se, df = standard_error(phase)
    interval = stats.t.interval(0.95, df, estimate(phase), se)
    assert (result["ci_low"], result["ci_high"]) == pytest.approx(interval, rel=1e-4)

    # Under the null, everyone follows the advice alike for both races.
    alike = phase.bids.copy()
    for rows in (phase.people == person for person in np.flatnonzero(arms != "control")):
        alike[rows] = (phase.baseline + slope(phase, rows) * (phase.advice - phase.baseline))[rows]
    se, df = standard_error(dataclasses.replace(phase, bids=alike))
    assert result["p"] == pytest.approx(2 * stats.t.sf(abs(estimate(phase)) / se, df), rel=1e-4)


@pytest.mark.parametrize(
    ("arms", "terms"),
    [
        (["low_bias", "high_bias"], ["bias"]),
        (["high_bias", "high_bias_explained"], ["explanation"]),
        (["low_bias", "high_bias_explained"], []),
        ([], []),
    ],
)
def test_a_study_with_fewer_arms_tests_what_it_can(responses, arms, terms):
    analysis = analyze(responses[responses["treatment"].isin(["control", *arms])])
    two_way = analysis.tests.query("measure == 'dd_phase1_all' and test == 'two_way'")
    assert two_way["term"].tolist() == terms
    assert terms or any("has no two-way test" in note for note in analysis.notes)


def test_an_arm_of_one_has_no_weighted_test_and_says_so(responses, study):
    others = study.participants.query("treatment == 'high_bias'").index[1:]
    analysis = analyze(responses[~responses["participant"].isin(others)])
    assert "weighted" not in set(analysis.tests["test"])
    assert any(note.startswith("aid_below has no weighted test") for note in analysis.notes)


def test_exclusions_that_depend_on_the_treatment_are_noted(responses):
    passed = responses["treatment"].ne("high_bias") | (responses["participant"] < "S030")
    analysis = analyze(responses.assign(attention_passed=passed), min_bid=0)
    assert any("Exclusions differ" in note and "high_bias" in note for note in analysis.notes)


def test_a_budget_or_advice_that_differs_for_one_task_is_noted(tiny):
    slip = entry("h2", "high_bias", [100] * 7).replace(
        {"budget": {250: 2500}, "ai_prediction": {140: 14}}
    )
    notes = " ".join(analyze(pd.concat([tiny, slip])).notes)
    assert "Listing 'c', 'd', 'g' has more than one budget" in notes
    assert "Listing 'a' has more than one ai_prediction" in notes


def test_background_answers_and_times_reach_the_participants(tiny):
    ages = tiny["participant"].map({"c1": 30, "c2": 41})
    people = analyze(tiny.assign(age=ages, seconds=tiny["budget"], task=tiny.index)).participants
    assert list(people.columns[7:]) == ["age", "median_seconds"]
    assert people.loc["c2", ["age", "median_seconds"]].tolist() == [41, 200]


def test_a_tiny_real_study_is_saved_with_its_text_escaped(tiny, tmp_path):
    tiny["participant"] = tiny["participant"].replace("h1", "=1+1")
    tiny["listing"] = tiny["listing"].replace({"e": "<script>", "f": "<script>"})
    page = analyze(tiny).save(tmp_path).read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page
    assert "simulated" not in page.lower()
    assert "factorial ART" not in page  # the methods name only what was done
    assert "'=1+1" in (tmp_path / "participants.csv").read_text()
    assert (tmp_path / "dd_phase2_all.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # in pingouin.anova
def test_round_bids_are_reported_by_a_test_that_ties_do_not_mislead():
    rows = simulate_responses(StudyDesign.builtin(), n_participants=99, bid_step=25, random_state=0)
    analysis = analyze(rows[rows["phase"] == 1])
    advised = analysis.participants.query("treatment != 'control'")
    arms = advised["treatment"].str
    advised = advised.assign(high=arms.startswith("high"), explained=arms.endswith("explained"))
    model = {"dv": "dd_phase1_counterfactual", "between": ["high", "explained"]}
    ours = analysis.tests.query("measure == 'dd_phase1_counterfactual' and test == 'two_way'")
    # Permuting residuals is close to the F test at this size.
    classical = pingouin.anova(advised, **model, ss_type=3)["p_unc"].dropna()
    np.testing.assert_allclose(ours["p_permutation"], classical, atol=0.05)
    checked = art_analysis(advised, **model).tests
    np.testing.assert_allclose(ours[["p_art", "p"]], checked[["p_art", "p"]])
    assert not (ours["method"] == "ART").any()


def test_the_reproduction_lists_each_finding_beside_the_simulated_one(study, capsys):
    script = runpy.run_path(str(Path(__file__).parents[3] / "studies" / "bidding_experiment.py"))
    design = StudyDesign.builtin()
    power = power_analysis(
        design, sample_sizes=[150], measures=script["MEASURES"], n_studies=1, random_state=0
    )
    script["compare_samples"](design, study)
    script["compare_findings"](study, power)
    out = " ".join(capsys.readouterr().out.split())
    row = study.tests.query("measure == 'dd_phase1_all' and term == 'bias'").iloc[0]
    assert f"-0.082 vs -0.004 < .001 {row['median_1']:z.3f} vs {row['median_2']:z.3f}" in out
    assert f"retained 459 {len(study.participants)}" in out
