"""Changing a study while it runs."""

import html
import json
import re
import shutil
from pathlib import Path

import babel.numbers
import numpy as np
import pandas as pd
import pytest

from fairkit.studies import advice, export_study

SCHEMA_2 = Path(__file__).parents[2] / "compatibility" / "advice-f904198"
STUDY = """
title = "Flats"
[cases]
id = "id"
group = "host"
truth = "truth"
[cases.show]
id = "Number"
host = "Host"
area = { label = "Area", unit = "square metres" }
note = "Note"
[answer]
question = "Woud you book it?"
options = ["Acept", "Refuse"]
confidence = true
[arms.control]
[arms.advised]
advice = "advice"
[[phases]]
cases = 6
[texts]
consent = "consent.md"
[bonus]
per_case = 0.1
[[attention]]
question = "Choose the second option."
options = ["Never", "Rarely", "Often"]
right = "Often"
[[after]]
name = "ease"
question = "How was it?"
type = "rating"
min = 1
max = 5
min_label = "Hard"
max_label = "Easy"
"""
FORM = {"answer": "Acept", "confidence": "3", "attention_1": "Rarely", "ease": "2"}


@pytest.fixture
def flats(tmp_path):
    folder, rng = tmp_path / "flats", np.random.default_rng(0)
    folder.mkdir()
    cases = {
        "id": [f"F{n}" for n in range(1, 13)],
        "host": ["Wmoan", "Man"] * 6,
        "area": range(31, 43),
        "note": [f"A quiet flat with {n} balconys" for n in range(2, 14)],
        "truth": ["Acept", "Acept", "Refuse", "Refuse"] * 3,
        "advice": rng.choice(["Acept", "Refuse"], 12),
    }
    pd.DataFrame(cases).to_csv(folder / "cases.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    (folder / "consent.md").write_text("Agreed?")
    return folder


@pytest.fixture
def edit_both(edit):
    def edit_both(folder, changes):
        for old, new in changes.items():
            names = [n for n in ("study.toml", "cases.csv") if old in (folder / n).read_text()]
            assert names
            for name in names:
                edit(folder, {old: new}, name)
        return folder

    return edit_both


def test_people_take_part_across_two_amendments(flats, open_site, edit_both, either_db, tmp_path):
    """The log of what each person saw and sent is taken from the pages alone."""
    site, rng, log = open_site(flats), np.random.default_rng(0), []
    tabs, shown_under = [], {}

    def go_on(version, n_new, n_pages):
        tabs.extend(site.visit() for _ in range(n_new))
        for person, tab in enumerate(tabs):
            tab.client.application = site.app  # the page on show is still the old version's
            for _ in range(n_pages):
                if tab.title == "Thank you":
                    break
                values = re.findall(r'name="answer" value="([^"]+)"', tab.html)
                choice = rng.integers(2)
                if values:
                    case, *_, note = re.findall("<dd>([^<]+)", tab.html)
                    label = re.search('id="advice">([^<]+)', tab.html)
                    advised = values.index(html.unescape(label[1])) if label else -1
                    seen = shown_under.get(person, version)
                    assert note.endswith("balconys" if seen == 1 else "balconies")
                    log.append((f"P{person + 1:04}", case, advised, choice, seen))
                assert tab.submit(**FORM | {"answer": values and values[choice]}).status == 200
                shown_under[person] = version

    go_on(1, n_new=6, n_pages=4)
    edit_both(flats, {"Acept": "Accept", "Wmoan": "Woman", "Woud": "Would"})
    edit_both(flats, {"balconys": "balconies", 'right = "Often"': 'right = "Rarely"'})
    advice.amend(flats, site.db, confirm=True)
    site = open_site(flats)
    go_on(2, n_new=3, n_pages=3)
    advice.amend(edit_both(flats, {"Refuse": "Decline"}), site.db, confirm=True)
    site = open_site(flats)
    go_on(3, n_new=3, n_pages=11)

    options = {0: "Accept", 1: "Decline"}
    sent = pd.DataFrame(log, columns=["participant", "case", "advice", "answer", "version"])
    sent = sent.sort_values("participant", kind="stable", ignore_index=True)
    sent = sent.assign(advice=sent["advice"].map(options), answer=sent["answer"].map(options))
    export = export_study(site.db)
    pd.testing.assert_frame_equal(export.responses[list(sent)], sent, check_dtype=False)
    assert set(sent["version"]) == {1, 2, 3} and set(export.responses["group"]) == {"Woman", "Man"}
    assert export.background["first_version"].tolist() == [1] * 6 + [2] * 3 + [3] * 3
    assert export.responses["attention_passed"].all()
    truth = pd.read_csv(flats / "cases.csv", index_col="id")["truth"]
    is_right = sent["answer"] == sent["case"].map(truth)
    earned = 0.1 * is_right.groupby(sent["participant"]).sum()
    assert export.bonuses["bonus"].tolist() == pytest.approx(earned.tolist())
    for tab, bonus in zip(tabs, earned, strict=True):
        assert f"bonus is ${bonus:.2f}" in tab.html

    export.save(tmp_path / "export")
    with pytest.warns(UserWarning):  # twelve people are few
        analysis = advice.analyze(tmp_path / "export" / "responses.csv", flats, models=False)
    accuracy = is_right.groupby(sent["advice"].notna().map({True: "advised", False: "control"}))
    found = analysis.summary["accuracy"].xs("overall", level="group")
    assert found.to_dict() == pytest.approx(accuracy.mean().to_dict())


def test_mended_spellings_and_texts_are_served_unasked_and_recorded(flats, open_site, edit_both):
    tab = open_site(flats).visit().go_to("Case 2", **FORM)
    (flats / "consent.md").write_text("Do you agree?")
    site = open_site(edit_both(flats, {"Acept": "Accept", "Wmoan": "Woman", "Flats": "Homes"}))
    tab.client.application = site.app
    tab.submit(**FORM).submit(**FORM | {"answer": "Accept"})
    open_site(flats)  # nothing has changed since
    export = export_study(site.db)
    rows = export.responses[["participant", "answer", "version"]].to_numpy().tolist()
    assert rows == [["P0001", "Accept", version] for version in (1, 1, 2)]
    assert site.column("SELECT value FROM responses ORDER BY version") == ["Acept"] * 2 + ["Accept"]
    assert set(export.amendments["version"]) == {2} and not export.amendments["confirmed"].any()
    assert {"Homes", "Accept", "Woman"} < set(export.amendments["after"])


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({'["Acept", "Refuse"]': '{ Acept = "Refuse", Refuse = "Acept" }'}, "[answer] options"),
        ({'"Hard"': '"?"', '"Easy"': '"Hard"', '"?"': '"Easy"'}, "[[after]] ease min_label"),
        ({'"Acept", "Refuse"]': '"Refuse", "Defer"]', "Acept": "Defer"}, "[answer] options"),
        ({'"Never", "Rarely", "Often"': '"Rarely", "Often", "Always"'}, "no. 1 options"),
        (
            {'["Acept", "Refuse"]': '{ Refuse = "Refuse", Acept = "Defer" }\npositive = "Acept"'},
            "[answer] options Acept",
        ),
        ({",Man,": ",Firm,", "Wmoan": "Man"}, "column 'host'"),
        ({"square metres": "square feet"}, "[cases.show] area unit"),
        ({"[bonus]": '[phrases]\nconfidence_low = "Completely"\n[bonus]'}, "confidence_low"),
        ({'"Host"': '"Note "', 'note = "Note"': 'note = "Host"'}, "[cases.show] host"),
        ({"F3,Wmoan,33": "F3,Wmoan,34"}, "case 'F3' (row 4"),
        ({"F3,Wmoan": "F3,Man"}, "column 'host'"),
        ({"4 balconys,Refuse": "4 balconys,Acept"}, "column 'truth'"),
        ({'advice = "advice"': 'advice = "advice"\nfeedback = true'}, "[arms.advised] feedback"),
        ({"cases = 6": "cases = 4"}, "[[phases]] no. 1 cases"),
        ({"0.1": "0.2"}, "[bonus] per_case"),
    ],
)
def test_a_change_of_meaning_is_refused_with_its_place(flats, open_site, edit_both, changes, place):
    db = open_site(flats).db
    with pytest.raises(ValueError) as error:
        open_site(edit_both(flats, changes))
    assert place in error.value.changes[0].place and place in str(error.value)
    with pytest.raises(ValueError):
        advice.amend(flats, db, confirm=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Refuse", "Decline"),
        ("book it", "avoid it"),
        ("with 4", "with 5"),
        ("square metres", "sq m"),
    ],
)
def test_what_code_cannot_judge_is_shown_and_confirmed(flats, open_site, edit_both, cli, old, new):
    db = open_site(flats).db
    edit_both(flats, {old: new})
    refused = cli("study", "amend", flats, "--db", db)
    assert refused.status == 2 and old in refused.err and new in refused.err
    with pytest.raises(ValueError, match="--confirm"):
        open_site(flats)
    assert cli("study", "amend", flats, "--db", db, "--confirm").status == 0
    assert 'name="page_version" value="2"' in open_site(flats).visit().html


@pytest.mark.parametrize(
    ("before", "after", "is_slip"),
    [
        ("Aprove teh loan", "Approve the loan.", True),
        ("recieved", "Received", True),
        ("likely", "unlikely", False),
        ("hired", "fired", False),
        ("is now", "is not", False),
        ("Male", "Female", False),
        ("Grade A", "Grade A-", False),
        ("1.5", "1,5", False),
        ("-5", "5", False),
        ("< 5", "> 5", False),
        ("did repay", "did not repay", False),
    ],
)
def test_only_a_slip_within_a_word_passes_for_spelling(before, after, is_slip):
    from fairkit.studies.advice._spelling import is_respelling

    assert is_respelling(before, after) == is_respelling(after, before) == is_slip


def test_a_mended_key_scores_earlier_people_and_a_new_question_does_not(flats, open_site, edit):
    site = open_site(flats)
    site.visit().go_to("Case 5", **FORM)
    assert not export_study(site.db).responses["attention_passed"].any()
    site = open_site(edit(flats, {'right = "Often"': 'right = "Rarely"'}))
    assert export_study(site.db).responses["attention_passed"].all()
    edit(flats, {"second option": "first option", 'right = "Rarely"': 'right = "Never"'})
    advice.amend(flats, site.db, confirm=True)
    open_site(flats).visit().go_to("Case 5", **FORM)
    checks = export_study(site.db).background[["attention_1", "attention_1_choice"]]
    assert checks.to_numpy().tolist() == [["passed", "Rarely"], ["failed", "Rarely"]]


@pytest.mark.parametrize(
    "change", [{"second option": "first option"}, {'"Never", "Rarely"': '"Rarely", "Never"'}]
)
def test_a_key_scores_only_those_who_saw_its_question(flats, open_site, edit, change):
    site = open_site(edit(flats, {'right = "Often"': 'right = "Rarely"'}))
    site.visit().go_to("Case 5", **FORM)

    def verdicts(changes):
        advice.amend(edit(flats, changes), site.db, confirm=True)
        return export_study(site.db).background["attention_1"].tolist()

    assert verdicts(change) == ["passed"]
    open_site(flats).visit().go_to("Case 5", **FORM)
    assert verdicts({'right = "Rarely"': 'right = "Never"'}) == ["passed", "failed"]
    assert verdicts({new: old for old, new in change.items()}) == ["failed", "failed"]
    assert verdicts({'right = "Never"': 'right = "Rarely"'}) == ["passed", "failed"]


def test_an_export_is_not_analysed_by_a_folder_that_was_edited_since(
    flats, open_site, edit, tmp_path
):
    site = open_site(flats)
    site.visit().go_to("Thank you", **FORM | {"attention_1": "Often"})
    export_study(site.db).save(tmp_path / "export")
    edit(flats, {"4 balconys,Refuse": "4 balconys,Acept"}, "cases.csv")
    with pytest.raises(ValueError, match=r"F3.*truth"):
        advice.analyze(tmp_path / "export" / "responses.csv", flats, models=False)


def test_a_currency_keeps_its_decimals_when_babel_changes_them(small, open_site, monkeypatch):
    def set_decimals(n):
        fractions = babel.core.get_global("currency_fractions")
        monkeypatch.setitem(fractions, "HUF", (n, 0, 0, 0))

    answer = 'type = "number", min = 0, max = 9, format = "money"'
    folder = small("a,2,2 b,2,4", answer, more='currency = "HUF"\nbonus.per_case = 10.25')
    set_decimals(2)
    tab = open_site(folder).visit().go_to("Case 2", answer="2")
    set_decimals(0)
    tab.client.application = (site := open_site(folder)).app
    assert "10.25" in tab.submit(answer="2.50").html
    assert export_study(site.db).bonuses["bonus"].tolist() == [10.25]


def test_a_study_of_schema_2_is_amended_in_mid_study_or_left_as_it_was(open_site, edit, tmp_path):
    folder = shutil.copytree(SCHEMA_2, tmp_path / "copy")
    db, people = folder / "responses.db", json.loads((folder / "expected.json").read_text())
    before, stored = export_study(db), db.read_bytes()
    with pytest.raises(ValueError, match="'age'"):
        open_site(edit(folder, {"Woman,58": "Woman,59"}, "cases.csv"), db)
    assert db.read_bytes() == stored
    shutil.copy(SCHEMA_2 / "cases.csv", folder)
    open_site(edit(folder, {"30 to 44": "30 To 44"}), db)
    after = export_study(db)
    assert after.responses.equals(before.responses) and after.bonuses.equals(before.bonuses)
    assert after.background["age"].tolist() == ["30 To 44"] * len(people)
