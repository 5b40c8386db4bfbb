"""Presentation at each level, within-subject conditions, and designs that cannot be analysed."""

import html
import itertools
import re
from collections import Counter

import pandas as pd
import pytest

from fairkit.studies import export_study
from fairkit.studies.advice import Study, create_study
from fairkit.studies.advice._highlights import highlight
from fairkit.studies.advice._procedure import williams_orders

CASES = """id,fact,truth,ai,other,ai_fact,why,sure
a,1,x,x,y,0.5,**Big** <b>and</b> [a link](other),0.9
b,2,y,x,y,-0.5,- one,0.6
c,3,x,y,x,0.1,two,0.7
d,4,y,y,x,0.2,three,0.8
"""


@pytest.fixture
def study_with(tmp_path):
    def write(procedure):
        (tmp_path / "cases.csv").write_text(CASES)
        for name in ("consent", "arm", "phase"):
            (tmp_path / f"{name}.md").write_text(f"The {name} text.")
        (tmp_path / "study.toml").write_text(
            'title = "T"\ncases = { id = "id", truth = "truth", show.fact = "Fact" }\n'
            'answer = { question = "Q", options = ["x", "y"], positive = "x" }\n'
            f'texts.consent = "consent.md"\nbonus.per_case = 1\n{procedure}'
        )
        return tmp_path

    return write


def found(pattern, page):
    return [html.unescape(text) for text in re.findall(pattern, page)]


@pytest.mark.parametrize("n", range(2, 8))
def test_each_condition_has_each_place_and_each_predecessor_equally_often(n):
    orders = williams_orders(n)
    places = Counter(pair for order in orders for pair in enumerate(order))
    steps = Counter(pair for order in orders for pair in itertools.pairwise(order))
    assert (len(places), len(steps)) == (n * n, n * (n - 1))
    assert len(set(places.values())) == len(set(steps.values())) == 1


def test_a_phase_overrides_an_arm_which_overrides_the_study(study_with, open_site):
    folder = study_with("""
        presentation = { advice = "ai", adviser = "the panel", model_confidence = "sure" }
        arms.only = { adviser = "the model", instructions = "arm.md", reason = "why" }
        phases = [
          { cases = ["a"], markdown = true },
          { cases = ["b"], advice = "other", reason = false, instructions = "phase.md" },
          { cases = ["c"], advice = false },
        ]""")
    site = open_site(folder)
    pages = dict(site.visit().go_to("Thank you", answer="x").seen)
    assert "The arm text" in pages["Instructions"] and "The phase text" in pages["Part 2 of 3"]
    first, second, third = (pages[f"Case {n} of 3"] for n in (1, 2, 3))
    assert 'The model recommends <strong id="advice">x<' in first and "90% sure" in first
    assert "<strong>Big</strong> &lt;b&gt;and&lt;/b&gt; [a link](other)" in first
    assert 'id="advice">y<' in second and 'id="reason"' not in second
    assert "model" not in third and "without the model" in pages["Part 3 of 3"]
    rows = export_study(site.db).responses[["case", "advice", "explained"]].fillna("")
    assert rows.to_numpy().tolist() == [["a", "x", True], ["b", "y", False], ["c", "", False]]


def test_a_reason_is_plain_text_unless_the_study_says_markdown(study_with, open_site):
    folder = study_with(
        'arms.only = { advice = "ai", reason = "why" }\nphases = [{ cases = ["a"] }]'
    )
    assert "**Big**" in open_site(folder).visit().go_to("Case 1").html


def test_an_explanation_can_come_without_its_recommendation(study_with, open_site):
    arm = 'arms.only = { advice = "ai", explanation = "ai", recommendation = false }'
    page = (
        open_site(study_with(f'{arm}\nphases = [{{ cases = ["a"] }}]')).visit().go_to("Case").html
    )
    assert "feature up-6" in page and "recommends" not in page


def test_advice_on_request_is_sent_only_once_asked_for(study_with, open_site, either_db):
    arm = 'arms.only = { advice = "ai", explanation = "ai", reason = "why", on_request = true }'
    site = open_site(study_with(f'{arm}\nphases = [{{ cases = ["a", "b", "c"] }}]'))
    tab = site.visit().go_to("Case 1")
    assert not re.search('id="advice"|Big|up-6', tab.html)
    twin = tab.twin()
    for asking in (tab, twin):
        assert 'id="advice">x<' in asking.submit(request="advice").html
    assert 'id="advice"' in tab.submit(answer="").html
    assert 'id="advice"' not in tab.submit(answer="x").html
    assert 'id="advice"' not in twin.submit(request="advice").html  # an old page opens nothing
    tab.submit(answer="y")
    rows = export_study(site.db).responses
    assert rows[["advice", "opened"]].to_numpy().tolist() == [["x", True], ["x", False]]


def test_the_server_enforces_a_wait(study_with, open_site):
    site = open_site(
        study_with('arms.only = { advice = "ai", wait = 300 }\nphases = [{ cases = 2 }]')
    )
    tab = site.visit().go_to("The cases")
    form = tab.form(answer="x", page="P0001:2")
    assert 200 < int(tab.submit().response.headers["Refresh"]) <= 300
    assert 'id="advice"' not in tab.html and "<form" not in tab.html
    tab.client.post("/study", data=form)
    assert site.column("SELECT value FROM responses") == []
    site.let_pass(300)
    assert 'id="advice"' in tab.open(tab.url).html and "Refresh" not in tab.response.headers
    assert 'id="waiting"' in tab.submit(answer="x").html and tab.title == "Case 2 of 2"


def test_practice_earns_nothing_and_feedback_follows_the_answer(study_with, open_site):
    phases = 'phases = [{ cases = ["a", "b"], practice = true, feedback = true }, { cases = 2 }]'
    site = open_site(study_with(f"arms.only = {{}}\n{phases}"))
    seen = site.visit().go_to("Thank you", answer="x").seen[1:]
    titles = ["Practice", *(f"Practice {n} of 2" for n in (1, 1, 2, 2)), "The cases"]
    assert [title for title, _ in seen] == [*titles, "Case 1 of 2", "Case 2 of 2"]
    truths = [found('id="truth">([^<]+)', page) for _, page in seen]
    assert truths == [[], [], ["x"], [], ["y"], [], [], []]
    assert "was right" in seen[2][1] and "was wrong" in seen[4][1]
    export = export_study(site.db)
    assert export.responses["practice"].tolist() == [True, True, False, False]
    assert set(export.responses["case"][2:]) == {"c", "d"} and export.bonuses["bonus"].item() == 1


def test_conditions_are_counterbalanced_within_each_arm_and_exported(study_with, open_site):
    site = open_site(
        study_with("""
        presentation.advice = "ai"
        arms.plain.factors.reason = "no"
        arms.reasoned = { reason = "why", factors.reason = "yes" }
        conditions.model = { adviser = "the model", factors.adviser = "model" }
        conditions.expert = { adviser = "the expert", advice = "other", factors.adviser = "expert" }
        phases = [{ cases = ["a", "b", "c", "d"], conditions = ["model", "expert"] }]""")
    )
    pages = [page for _ in range(4) for _, page in site.visit().go_to("Thank", answer="x").seen]
    rows = export_study(site.db).responses
    shown = [m.groups() for p in pages if (m := re.search(r'The (\w+) recommends .*?">(.)<', p))]
    assert shown == list(zip(rows["factor_adviser"], rows["advice"], strict=True))
    assert (rows["condition"] == rows["factor_adviser"]).all()
    assert rows.groupby(["factor_reason", "condition", "case"]).size().tolist() == [1] * 16


def test_each_conditions_block_is_balanced_on_its_own(tmp_path):
    study = Study.load(create_study(tmp_path, example="advisers"))
    for seed in range(study.n_sequences):
        cases = list(itertools.chain(*study.draw_cases(random_state=seed)))
        assert cases[:2] == ["R01", "R02"] and len(set(cases)) == 26
        conditions = pd.Series(study.trial_conditions(seed), cases)
        assert pd.crosstab(conditions, study.cases["returned"]).to_numpy().tolist() == [[4, 4]] * 3


def test_markdown_keeps_its_lines(tmp_path, open_site):
    site = open_site(create_study(tmp_path, example="advisers"))
    page = site.visit(f"{site.researcher}preview/all/17").html
    assert len(re.findall("<li>", page)) == 2 and page.count("</mark>") == 2 + 5


def test_highlights_mark_whole_words_and_all_else_stays_text():
    terms = {"up": ["clean", "<b>", "very  good", "好"], "down": ["unclean"]}
    assert highlight("Clean, unclean & <b> cleaner; very good 很好吃", terms) == (
        '<mark class="up">Clean</mark>, <mark class="down">unclean</mark> &amp; '
        '<mark class="up">&lt;b&gt;</mark> cleaner; <mark class="up">very good</mark> '
        '很<mark class="up">好</mark>吃'
    )


@pytest.mark.parametrize(
    ("example", "old", "new", "message"),
    [
        (
            "factorial",
            '"high", explanation = "yes"',
            '"high", explanation = "no"',
            "'yes' is empty",
        ),
        ("factorial", 'bias = "high", explanation = "no"', 'bias = "high"', "no level of 'expl"),
        ("factorial", '"high"', '"low"', "'bias' is always 'low'"),
        ("factorial", "bias =", "advice =", "cannot be named 'advice'"),
        ("factorial", "[arms.control]", '[arms.control]\nfactors.bias = "no"', "control has none"),
        ("timing", "on_request = true", "on_request = true\nwait = 5", "cannot go with on_request"),
        ("timing", "on_request = true", "recommendation = false", "nothing is left to show"),
        ("timing", '"A18"', '"A81"', "there is no case 'A81'"),
        ("timing", '"A18"', '"A17"', "would be met twice"),
        ("timing", "cases = 14", "cases = 14\npractice = true", "are all practice"),
        ("advisers", "cases = 24", "cases = 25", "multiple of 3"),
        ("advisers", '"alone", "model"', '"model"', "no phase lists 'alone'"),
        ("advisers", ', format = "text"', "", "needs a text"),
        ("advisers", '= "words_for"', '= "reason"', "is not in 'review'"),
    ],
)
def test_a_design_that_cannot_be_run_or_analysed_is_listed(
    tmp_path, edit, example, old, new, message
):
    create_study(tmp_path, example=example)
    with pytest.raises(ValueError) as error:
        Study.load(edit(tmp_path, {old: new}))
    assert message in error.value.mistakes[0]
