from collections import Counter

import pandas as pd
import pytest

from fairkit.studies.advice import Study, analyze


def mistakes_of(folder):
    with pytest.raises(ValueError) as error:
        Study.load(folder)
    return error.value.mistakes


def test_init_writes_a_study_without_mistakes_and_replaces_nothing(cli, tmp_path):
    assert cli("study", "init", tmp_path).status == 0
    result = cli("study", "check", tmp_path)
    assert result.status == 0 and "No mistakes" in result.out and "Note" not in result.out
    (tmp_path / "consent.md").write_text("Mine")
    assert "exists already" in cli("study", "init", tmp_path).err
    assert (tmp_path / "consent.md").read_text() == "Mine"


def test_check_lists_every_mistake_once_with_its_place(loans, edit, cli):
    changes = {
        'locale = "en_US"': 'locale = "german"',
        'group = "gender"': 'group = "gendre"',
        "confidence = true": "confidance = true",
        "cases = 4": 'cases = "four"',
        'right = "Rarely"': 'right = "Seldom"',
        'name = "comments"': 'name = "age"',
        "{total}": "{all}",
        "debriefing.md": "absent.md",
    }
    edit(loans, changes)
    edit(loans, {"## Payment": "![Logo](logo.png)"}, "consent.md")
    cases = pd.read_csv(loans / "cases.csv", dtype=str)
    cases.loc[[3, 5], "advice"] = "maybe"
    cases.loc[30, ["case", "income", "repaid", "pair"]] = ["A01", "lots", None, "1"]
    cases.to_csv(loans / "cases.csv", index=False)
    places = [
        "study.toml, locale: 'german'",
        "study.toml, [cases] group: cases.csv has no column 'gendre'. Did you mean 'gender'?",
        "study.toml, [answer] confidance: is not a setting here. Did you mean 'confidence'?",
        "study.toml, [[phases]] no. 2 cases: must be a whole number",
        "study.toml, [[attention]] no. 1 right: 'Seldom'",
        "study.toml, [[after]] no. 2 name: 'age'",
        "study.toml, [phrases] case_title: has no {all}",
        "study.toml, [texts] debriefing: cannot read",
        "consent.md, line 10: there is no picture",
        "cases.csv, column 'advice', rows 5, 7: 'maybe'",
        "cases.csv, column 'case', row 32: 'A01'",
        "cases.csv, column 'repaid', row 32: the cell is blank",
        "cases.csv, column 'pair', rows 2, 3, 32",
        "cases.csv: Row 32, column 'income'",
    ]
    result = cli("study", "check", loans)
    lines = result.err.splitlines()[1:]
    assert result.status == 2 and len(lines) == len(places), result.err
    assert [place for place in places if not any(line.startswith(place) for line in lines)] == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "Upgrade fairkit"),
        ("per_case = 0.05", "per_case = 0,05", "not valid TOML"),
        ('type = "choice"', 'type = "chioce"', "Did you mean 'choice'"),
        ('positive = "yes"', "", "Name it in [answer] positive"),
        ('explanation = "advice"', 'explanation = "shap"', "such as 'shap_gender'"),
        ("cases = 12", "cases = 70", "there are only 73 to give"),
        ("cases = 12\npairs = 1", "cases = 20\npairs = 9", "need 9 pairs, and the cases have 8"),
        ("advice = true", "advice = false", "none has advice"),
        ('"Woman"', '"Female"', "no case is 'Female'"),
        ('truth = "repaid"', "", "needs the right answers"),
        ('file = "cases.csv"', 'file = "gone.csv"', "cannot read gone.csv"),
        ('id = "case"', 'image = "case"', "there is no picture A01"),
        ("max = 5", "max = 100", "at most 21 points"),
    ],
)
def test_a_mistake_is_named(loans, edit, old, new, message):
    assert message in mistakes_of(edit(loans, {old: new}))[0]


def test_no_line_can_be_dropped_or_mistyped_into_a_crash(loans):
    path = loans / "study.toml"
    lines = [line for line in path.read_text("utf-8").splitlines() if line[:1] not in ("", "#")]
    # A few rows keep this quick.
    pd.read_csv(loans / "cases.csv", dtype=str).head(30).to_csv(loans / "cases.csv", index=False)
    refused = 0
    for position, line in enumerate(lines):
        wrong = ("", "[]", "0", "{}", '"x"')[position % 5]
        changed = f"{line.partition('=')[0]}= {wrong}" if wrong and "=" in line else ""
        path.write_text("\n".join([*lines[:position], changed, *lines[position + 1 :]]), "utf-8")
        try:
            Study.load(path).draw_cases()
        except ValueError as error:
            refused += bool(error.mistakes)
    assert refused > len(lines) / 2


def test_advice_off_the_scale_is_a_mistake(prices, edit):
    (mistake, *_) = mistakes_of(edit(prices, {"max = 50000": "max = 12000"}))
    assert "outside the answer's scale" in mistake


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_cases(loans, edit):
    clean = Study.load(loans).cases
    cases = pd.read_csv(loans / "cases.csv").rename(columns=str.title)
    cases = cases.assign(Repaid=cases["Repaid"] == "yes", Advice=cases["Advice"].str.upper())
    cases.to_excel(loans / "cases.xlsx", index=False, startrow=2)
    pd.testing.assert_frame_equal(
        Study.load(edit(loans, {"cases.csv": "cases.xlsx"})).cases, clean, check_dtype=False
    )


def test_draws_are_balanced_never_repeat_and_have_only_the_pairs_asked_for(loans, edit):
    study = Study.load(edit(loans, {"cases = 4": "cases = 6"}))
    facts, firsts = study.cases.to_dict("index"), Counter()
    for seed in range(200):
        phases = study.draw_cases(random_state=seed)
        firsts[facts[phases[0][0]]["gender"]] += 1
        assert len({*phases[0], *phases[1]}) == 18
        for cases in phases:
            for column in ("gender", "repaid"):
                assert set(Counter(facts[case][column] for case in cases).values()) == {
                    len(cases) / 2
                }
        pairs = Counter(study.cases["pair"][[*phases[0], *phases[1]]].dropna())
        (whole,) = (pair for pair in pairs if pairs[pair] == 2)
        assert sum(facts[case]["pair"] == whole for case in phases[0]) == 2
    assert 70 < firsts["Woman"] < 130


def test_a_draw_can_use_every_case_that_there_is(loans, edit):
    study = Study.load(edit(loans, {"cases = 12": "cases = 69"}))
    for seed in range(20):
        assert len({case for cases in study.draw_cases(random_state=seed) for case in cases}) == 73


def test_what_is_allowed_but_doubtful_is_noted(loans, edit):
    notes = Study.load(edit(loans, {"[arms.control]": "", "en_US": "fr_FR"})).notes
    assert len(notes) == 2 and "French" in notes[0] and "Every arm has advice" in notes[1]


def test_a_pair_needs_two_groups_and_other_differences_are_noted(loans, edit):
    edit(loans, {'gender = "Gender"': 'name = "Name"'})
    cases = pd.read_csv(loans / "cases.csv", dtype=str)
    cases = cases.assign(name=["Ann", "Bob", "Eve", "Tom"] * 20, advice_name=0)
    cases.loc[2, "income"] = "1234"
    cases.to_csv(loans / "cases.csv", index=False)
    (note,) = Study.load(loans).notes
    assert "'income', which differs within the pair '2'" in note
    cases.loc[5, "gender"] = "Woman"
    cases.to_csv(loans / "cases.csv", index=False)
    (mistake,) = mistakes_of(loans)
    assert mistake.startswith("cases.csv, column 'pair', rows 6, 7: '3' pairs two cases with the")


def test_yes_is_the_option_so_labelled_though_no_has_the_code_1(small):
    options = '{ 1 = "No", 2 = "Yes" }'
    answer = f'options = {options}, positive = "Yes"'
    check = f'attention = [{{ question = "Say yes", options = {options}, right = "Yes" }}]'
    study = Study.load(small("Yes,Yes,1 No,no,2", answer, f"{{ values = {options} }}", check))
    assert study.answer.positive == study.attention[0].right == "2"
    assert study.cases[["truth", "advice"]].to_numpy().tolist() == [["2", "1"], ["1", "2"]]
    assert study.shown["fact"].values == {"Yes": "Yes", "No": "No"}
    rows = pd.DataFrame({"participant": "a", "arm": "ai", "case": [1, 2], "answer": [1, 0]})
    with pytest.raises(ValueError, match="0 is not in the study"):
        analyze(rows, study)
    zero, true = sorted(mistakes_of(small("a,TRUE,1 b,2,0", answer)))
    assert "'0' is none of the options" in zero and "'TRUE' is none of the options" in true


@pytest.mark.parametrize(("top", "truth"), [(100, [57, 30]), (1, [0.57, 0.3])])
def test_percent_signs_are_read_on_the_answers_scale(small, top, truth):
    answer = f'type = "number", min = 0, max = {top}, decimals = 2'
    study = Study.load(small("7%,57%,57% 12%,30%,30%", answer))
    assert study.cases["truth"].tolist() == pytest.approx(truth)
    assert study.cases["advice"].equals(study.cases["truth"]) and not study.notes
    assert (study.cases["fact"].tolist(), study.shown["fact"].unit) == ([7, 12], "%")


def test_numbers_in_other_units_and_a_bonus_out_of_reach_are_noted(small):
    answer = 'type = "rating", min = 0, max = 100, step = 10'
    study = Study.load(
        small("45,40,0.5 12,33,0.3", answer, '{ format = "percent" }', "bonus.per_case = 0.3125")
    )
    units, percent, bonus = sorted(study.notes)
    assert "1,200% or more" in percent and "'advice' is at most 0.5" in units
    assert "On 1 of 2 cases" in bonus and "largest bonus is 0.63 USD" in study.summary()


def test_numbers_that_no_page_could_show_are_refused(small):
    answer = 'type = "number", min = 0, max = 9'
    infinite, words = mistakes_of(small("inf,1,2 2,3,4", answer, more='arms.ai.reason = "advice"'))
    assert "'fact', row 2: inf is infinite" in infinite and "must hold numbers" in words


@pytest.mark.parametrize(("currency", "decimals"), [("JPY", 0), ("EUR", 2), ("KWD", 3)])
def test_an_amount_has_the_decimals_of_its_currency(small, currency, decimals):
    answer = 'type = "number", min = 0, max = 9, format = "money"'
    study = Study.load(small("1,2,3 4,5,6", answer, more=f'currency = "{currency}"'))
    assert study.answer.decimals == decimals


def test_a_point_that_the_locale_uses_for_thousands_is_asked_about(small):
    answer, german = 'type = "number", min = 0, max = 99', 'locale = "de_DE"'
    folder = small("7.500,1,2 12.250,3,4", answer, more=german)
    (mistake,) = mistakes_of(folder)
    assert "'fact', rows 2, 3: '7.500'" in mistake and "decimal" in mistake
    path = folder / "study.toml"
    path.write_text(path.read_text().replace("{ truth", '{ decimal = ",", truth'))
    assert Study.load(folder).cases["fact"].tolist() == [7500, 12250]
    clear = small("7.500,1,2 0.25,3,4", answer, more=german)
    assert Study.load(clear).cases["fact"].tolist() == [7.5, 0.25]


def test_a_currency_sign_is_shown_and_a_year_has_no_separator(small, open_site):
    answer = 'type = "number", min = 0, max = 9'
    year = (
        'before = [{ name = "born", question = "Born?", type = "number", min = 1920, max = 2010 }]'
    )
    tab = open_site(small("$1200,1,2 $1200,3,4", answer, more=year)).visit().submit()
    assert "From 1920 to 2010" in tab.html
    assert "<dd>$1,200</dd>" in tab.go_to("Case 1", born="1980").html
    (mistake,) = mistakes_of(small("€1200,1,2 €9,3,4", answer))
    assert "'€1200' is not in USD" in mistake


def test_an_explanation_of_facts_that_are_not_there_names_only_the_facts(small):
    folder = small(
        "a,1,2 b,3,4", 'type = "number", min = 0, max = 9', more='arms.ai.explanation = "x"'
    )
    (folder / "cases.csv").write_text("other,truth,advice\na,1,2\nb,3,4")
    (mistake,) = mistakes_of(folder)
    assert "has no column 'fact'" in mistake


def test_advice_that_its_probability_contradicts_is_refused(loans):
    cases = pd.read_csv(loans / "cases.csv")
    chance = cases["advice_probability"]
    cases.assign(advice_probability=1 - chance).to_csv(loans / "cases.csv", index=False)
    (mistake,) = mistakes_of(loans)
    assert mistake.startswith("cases.csv, column 'advice_probability', rows")
    # A fair model's thresholds differ between the groups, and need not be a half.
    is_for = chance > cases["gender"].map({"Woman": 0.3, "Man": 0.6})
    cases["advice"] = is_for.map({True: "yes", False: "no"})
    cases.to_csv(loans / "cases.csv", index=False)
    assert len(Study.load(loans).notes) == 1
