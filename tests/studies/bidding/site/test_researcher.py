"""Progress, previews and the export."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from fairkit.studies.bidding import TREATMENTS, StudyDesign, export_study, read_responses

DESIGN = StudyDesign.builtin()


def test_progress_needs_the_secret_and_counts_each_stage(site):
    site.visit().go_to("Your results")
    site.visit().go_to("Your results", attention_2="Agree")
    site.visit().submit()
    totals = re.search("<tfoot>.*</tfoot>", site.visit(site.researcher).html)[0]
    assert re.findall(r"<td>(\d+)", totals) == ["3", "1", "2", "1"]
    for link in ("/researcher/", "/researcher/guess/", "/researcher/é/preview/control/6"):
        assert site.visit(link).status == 404


def test_a_preview_runs_through_the_study_and_stores_nothing(site):
    before = site.db.read_bytes()
    links = re.findall(r'href="([^"]+/preview/[^"]+)"', site.visit(site.researcher).html)
    assert [link.split("/")[-2] for link in links] == list(TREATMENTS)
    tab = site.visit(links[-1]).go_to("Thank you", bid="123")
    pages = "".join(page for _, page in tab.seen)
    assert pages.count('id="base"') == 10 and pages.count("you bid <strong>$123<") == 2
    assert site.db.read_bytes() == before


def test_a_preview_refuses_and_declines_as_the_study_does(site):
    preview = f"{site.researcher}preview/control/"
    assert site.visit(preview + "0").submit(consent="no").title == "Thank you for considering it"
    tab = site.visit(preview + "6").submit(bid="lots")
    assert "in digits" in tab.html and 'value="lots"' in tab.html
    assert tab.submit().title == "Part 1: listing 2 of 10"


def test_someone_who_agrees_and_leaves_has_no_verdict_and_the_given_code(open_site):
    site = open_site(completion_code="C0DE")
    site.visit().submit()
    export = export_study(site.db)
    assert export.responses["attention_passed"].isna().all()
    assert export.bonuses["completion_code"].tolist() == ["C0DE"]


def test_the_export_holds_everything_and_ids_only_in_the_bonus_file(site, tmp_path):
    formula = '=HYPERLINK("x"), <b>\r\nnext'
    tab = site.visit("/?workerId=WORKER1&assignmentId=ASSIGNMENT1")
    tab.go_to("Thank you", bid="$120.50", occupation=formula, comments="@fine")
    site.visit("/?id=WORKER2").go_to("Part 1: listing 3 ", attention_1="Agree")
    site.visit("/?id=WORKER3").submit()
    out = tmp_path / "export"
    export_study(site.db).save(out)

    for path in out.iterdir():
        assert bool(re.search("WORKER|ASSIGNMENT", path.read_text("utf-8"))) == (
            "bonus" in path.name
        )
    responses = read_responses(out / "responses.csv", design=out / "design.json")
    people = responses.groupby("participant")
    assert people["bid"].count().tolist() == [20, 2, 0]
    assert people["finished"].all().tolist() == [True, False, False]
    assert people["attention_passed"].all().tolist()[:2] == [True, False]
    assert responses["seconds"].dropna().between(0, 60).sum() == 22

    background = pd.read_csv(out / "background.csv").iloc[0]
    assert background["occupation"] == '\'=HYPERLINK("x"), <b>\nnext'
    assert (background["comments"], background["ai_expertise"]) == ("'@fine", "Very")

    tasks = DESIGN.tasks.loc[people.get_group("P0001")["listing"]]
    earned = sum((t.budget - 120.5) / 2 for t in tasks.itertuples() if t.asking_price <= 120.5)
    bonuses = pd.read_csv(out / "bonuses.csv")
    assert bonuses["bonus"].tolist() == pytest.approx([earned / 200, 0, 0], abs=0.00501)
    assert f"bonus is ${bonuses['bonus'][0]:.2f}" in tab.html
    assert f">{bonuses['completion_code'][0]}<" in tab.html


def test_time_per_task_runs_from_the_last_answer_to_the_bid(site):
    tab = site.visit().go_to("Part 1: listing 1 ")
    site.let_pass(1000)
    tab.submit().submit()
    assert export_study(site.db).responses["seconds"].tolist() == pytest.approx([1000, 0], abs=60)


def test_an_early_export_works_and_overwrites_no_other_study(site, tmp_path):
    with pytest.raises(ValueError, match="Nobody has taken part"):
        export_study(site.db)
    site.visit().submit()
    export = export_study(site.db)
    assert export.responses["bid"].isna().tolist() == [True]
    replace(DESIGN, city="Elsewhere").save(tmp_path / "design.json")
    with pytest.raises(ValueError, match="another study's design"):
        export.save(tmp_path)
