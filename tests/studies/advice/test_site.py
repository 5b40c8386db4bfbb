import html
import re
from copy import copy

import pandas as pd
import pytest
from PIL import Image

from fairkit.studies import export_study
from fairkit.studies.advice import Study


def found(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page)]


def test_each_arm_sees_what_its_export_says(open_site, loans, loan_answers, either_db):
    site, cases = open_site(loans), pd.read_csv(loans / "cases.csv", index_col="case")
    tabs = [site.visit().go_to("Thank you", **loan_answers) for _ in range(3)]
    export = export_study(site.db)
    assert set(export.background["arm"]) == {"control", "advice", "explained"}
    assert export.background[["age", "difficulty"]].to_numpy().tolist() == [["30 to 44", "2"]] * 3
    people = export.responses.groupby("participant")
    for tab, (_, rows), bonus in zip(tabs, people, export.bonuses["bonus"], strict=True):
        pages = [page for title, page in tab.seen if title.startswith("Application")]
        assert rows["phase"].tolist() == [1] * 12 + [2] * 4 and rows["attention_passed"].all()
        for page, row in zip(pages, rows.itertuples(), strict=True):
            case, advised = cases.loc[row.case], row.arm != "control" and row.phase == 1
            assert (row.group, row.truth) == (case["gender"], case["repaid"])
            assert (row.answer, row.confidence) == ("yes", 4)
            assert f"<dd>${case['income']:,}</dd>" in page and row.case not in page
            label = {"yes": "Approve", "no": "Reject"}[case["advice"]]
            assert found('id="advice">([^<]+)', page) == [label] * advised
            assert row.advice == case["advice"] if advised else pd.isna(row.advice)
            assert row.explained == (advised and row.arm == "explained")
            sides = found(r'"feature (up|down)-', page)
            assert sides[:1] == ["down" if row.group == "Woman" else "up"] * row.explained
            assert row.explained or ("probability" not in page and "▲" not in page)
        assert bonus == pytest.approx(0.05 * (cases.loc[rows["case"], "repaid"] == "yes").sum())
        assert f"your bonus is ${bonus:.2f}" in tab.html


def test_a_rating_comes_before_the_advice_and_after_it(open_site, risk):
    site = open_site(risk)
    for _ in range(2):
        tab = site.visit().go_to("Case 1")
        while tab.title != "Thank you":
            advised = 'id="advice"' in tab.html
            assert found('id="initial">([^<]+)', tab.html) == ["4"] * advised
            tab.submit(answer="10" if advised else "4")
    export = export_study(site.db)
    rows = export.responses.set_index("arm")
    assert rows.loc["compas", ["initial", "answer"]].to_numpy().tolist() == [[4, 10]] * 4
    assert rows.loc["control", "initial"].isna().all() and rows["seconds_initial"].count() == 4
    # Two of the four cases reoffend: a 10 earns 1 or 0, and a 4 earns 5/9 or 8/9.
    bonuses = export.bonuses.merge(export.background).set_index("arm")["bonus"]
    assert bonuses.to_dict() == {"compas": 0.2, "control": 0.29}


def test_prices_are_shown_and_read_in_german_and_euros(open_site, prices):
    site, cases = open_site(prices), Study.load(prices).cases
    for _ in range(2):
        tab = site.visit().go_to("Fall 1 von 4")
        assert 'lang="de-DE"' in tab.html and "Von 0\u00a0€ bis 50.000\u00a0€" in tab.html
        assert re.search(r"<dd>20\d\d</dd>.*<dd>\d+\.000\u00a0km</dd>", tab.html, re.S)
        assert "Meinten Sie 7,50\u00a0€?" in tab.submit(answer="7.50").html
        if 'id="advice"' in tab.html:
            assert re.search(r'id="advice">[\d.]+,50\u00a0€', tab.html) and "12.000,50" in tab.html
        tab.go_to("Vielen Dank", answer="11.500,00")
    export = export_study(site.db)
    assert set(export.responses["answer"]) == {11_500}
    truth = cases.loc[export.responses["case"], "Preis"].to_numpy().reshape(2, 4)
    hits = (abs(truth - 11_500) <= truth / 10).sum(axis=1)
    assert export.bonuses["bonus"].tolist() == [[0, 0.13, 0.25, 0.38, 0.5][n] for n in hits]


def test_cases_and_texts_stay_text_and_pictures_keep_their_names_secret(
    open_site, loans, edit, loan_answers
):
    markup = "<b>{{ 7 * 7 }}</b>"
    Image.new("RGB", (2, 2)).save(loans / "woman.png")
    cases = pd.read_csv(loans / "cases.csv").assign(age=markup, why=markup, photo="woman.png")
    cases.to_csv(loans / "cases.csv", index=False)
    texts = ("Loan decisions", "Gender", "What do you decide?", "Approve", "Very easy", "Never")
    changes = {text: f"{text} {markup}" for text in (*texts, "Application")}
    changes |= {"[arms.control]": "", "[arms.advice]": '[arms.advice]\nreason = "why"'}
    edit(loans, changes | {"[cases]": '[cases]\nimage = "photo"'})
    edit(loans, {"loan officer": markup}, "instructions.md")
    site = open_site(loans)
    for _ in range(2):
        tab = site.visit().go_to("Application", **loan_answers)
        with tab.client.get(found('<img src="([^"]+)"', tab.html)[0]) as picture:
            assert picture.mimetype == "image/png" and "woman" not in str(picture.headers)
        for _, page in tab.go_to("Thank you", **loan_answers).seen:
            assert "<b>" not in page and "&lt;b&gt;{{ 7 * 7 }}" in page and "woman.png" not in page


def test_every_arm_can_be_previewed_from_any_page(open_site, risk):
    site = open_site(risk)
    for link in found('href="([^"]+/preview/[^"]+)"', site.visit(site.researcher).html):
        site.visit(link).go_to("Thank you", answer="3")
    assert 'id="initial">1<' in site.visit(f"{site.researcher}preview/compas/3").html
    assert site.column("SELECT * FROM participants") == []


def test_an_export_before_any_case_counts_the_person(open_site, prices, cli, tmp_path):
    site = open_site(prices)
    site.visit().submit()
    result = cli("study", "export", "--db", site.db, "--out", tmp_path / "out")
    assert "1 started and 0 finished" in result.out and "study analyze" in result.out
    assert pd.read_csv(tmp_path / "out" / "responses.csv")["answer"].isna().tolist() == [True]


def test_whoever_answers_every_case_has_finished_and_is_paid(open_site, loans, loan_answers):
    site = open_site(loans)
    site.visit("/?PROLIFIC_PID=a").go_to("A few last questions", **loan_answers)
    export = export_study(site.db)
    assert export.bonuses[["finished", "bonus"]].to_numpy().tolist() == [[True, 0.4]]
    assert export.responses["finished"].all() and export.background["finished"].all()
    totals = re.search("<tfoot>.*</tfoot>", site.visit(site.researcher).html)[0]
    assert re.findall(r"<td>(\d+)", totals) == ["1", "0", "1", "1"]


def test_taking_back_consent_is_confirmed_and_shows_in_every_file(open_site, small, tmp_path):
    site = open_site(small("a,x,x b,x,y", 'options = ["x", "y"]', more="bonus.per_case = 1"))
    leftover = site.visit("/?PROLIFIC_PID=a")
    leftover.twin().go_to("Thank you", answer="x")
    assert copy(leftover).submit(consent="no").title != "The study has ended for you"
    assert copy(leftover).submit(consent="no").submit(leave="no").title == "Thank you"
    export_study(site.db).save(out := tmp_path / "out")
    assert (out / "bonuses-prolific.csv").read_text() == "a,2.00\n"
    leftover.submit(consent="no").submit(leave="yes")
    export_study(site.db).save(out)
    people = pd.read_csv(out / "background.csv").merge(pd.read_csv(out / "bonuses.csv"))
    row = people[["declined", "finished", "n_answers", "bonus"]].to_numpy().tolist()
    assert row == [[True, False, 0, 0]] and pd.read_csv(out / "responses.csv").empty
    assert not (out / "bonuses-prolific.csv").exists()


def test_yen_are_not_listed_for_prolific_to_pay_as_pounds(open_site, small, tmp_path):
    more = 'currency = "JPY"\nbonus.per_case = 40'
    site = open_site(small("a,x,x b,x,y", 'options = ["x", "y"]', more=more))
    site.visit("/?PROLIFIC_PID=a").go_to("Thank you", answer="x")
    export = export_study(site.db)
    assert "bonuses-prolific.csv" not in [path.name for path in export.save(tmp_path / "out")]
    assert pd.read_csv(tmp_path / "out" / "bonuses.csv", dtype=str)["bonus"].tolist() == ["80"]
    assert "Prolific" in export.summary()
