"""Arriving, coming back, and everything that a browser can do twice."""

import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from fairkit.studies.bidding import StudyDesign, export_study

PROLIFIC = "/?PROLIFIC_PID=abc123&STUDY_ID=s&SESSION_ID=0123456789abcdef"
FIRST_TASK, SECOND_TASK = "Part 1: listing 1 of 10", "Part 1: listing 2 of 10"
BIDS = "SELECT CAST(value AS REAL) FROM responses"


def at_once(work, inputs):
    with ThreadPoolExecutor(len(inputs)) as pool:
        return list(pool.map(work, inputs))


def copies(site, tab, n):
    """The same page and cookie in `n` clients, as in requests that are all sent before a reply."""
    name = site.app.config["SESSION_COOKIE_NAME"]
    tabs = [site.visit("/nowhere") for _ in range(n)]
    for other in tabs:
        other.client.set_cookie(name, tab.client.get_cookie(name).value)
        other.html, other.url = tab.html, tab.url
    return tabs


def test_nothing_is_stored_without_consent(site):
    assert site.visit(PROLIFIC).submit(consent="no").title == "Thank you for considering it"
    preview = site.visit("/?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE&hitId=H")
    assert "Accept the task" in preview.html and "<form" not in preview.html
    assert site.visit("/study").status == 403
    assert site.column("SELECT * FROM participants") == []


def test_an_id_enters_once_and_only_its_owner_resumes(site):
    tab = site.visit(PROLIFIC).go_to(SECOND_TASK)
    assert tab.open("/?prolific_pid=ABC123").title == SECOND_TASK
    assert site.visit(PROLIFIC).title == SECOND_TASK
    for link in ("/?PROLIFIC_PID=abc123", "/?PROLIFIC_PID=abc123&SESSION_ID=ffffffffffffffff"):
        stranger = site.visit(link)
        assert stranger.status == 409 and stranger.open("/study").status == 403
    site.visit("/?workerId=A1B2&assignmentId=3XYZ&hitId=H").submit()
    assert site.column("SELECT platform || ' ' || platform_id FROM participants") == [
        "prolific abc123",
        "mturk A1B2",
    ]


def test_each_tab_of_a_shared_browser_answers_for_its_own_person(site, either_db):
    one = site.visit("/?id=one")
    two = one.twin().open("/?id=two")
    for tab in (one, two):
        tab.go_to(FIRST_TASK)
    one.submit(bid="11").submit(bid="12")
    two.submit(bid="21")
    one.open(one.url).submit(bid="13")
    export = export_study(site.db)
    bids = export.responses.merge(export.bonuses, on="participant").groupby("platform_id")["bid"]
    assert bids.agg(list).to_dict() == {"one": [11, 12, 13], "two": [21]}
    assert site.visit("/?id=three").submit().open(one.url).status == 403


def test_back_and_an_old_form_say_what_happened(site):
    tab = site.visit().go_to("Check your understanding")
    quiz = tab.twin()
    first = tab.go_to(FIRST_TASK).url
    assert "left off" not in tab.submit().html
    assert tab.open(first).title == SECOND_TASK and "already answered that page" in tab.html
    assert quiz.submit().title == SECOND_TASK and "already answered that page" in quiz.html
    assert tab.open("/").submit(person="same").title == SECOND_TASK
    assert "already started" in tab.html


def test_a_second_click_on_the_results_does_not_skip_the_debriefing(site):
    tab = site.visit().go_to("Your results")
    titles = {twin.submit().title for twin in copies(site, tab, 2)}
    assert titles == {"What this study was about"}


def test_refusals_are_counted_once_and_end_the_study(site, either_db):
    never = site.visit("/?id=never")
    for twin in (never.twin(), never):
        twin.submit(consent="no")
    second_tab = site.visit("/?id=a")
    unnamed = second_tab.twin().open("/")
    tab = second_tab.twin().go_to(SECOND_TASK)
    assert unnamed.submit(consent="no").title == "Thank you for considering it"
    assert tab.open(tab.url).title == SECOND_TASK
    ended = "The study has ended for you"
    assert second_tab.submit(consent="no").submit(leave="yes").title == tab.submit().title == ended
    assert tab.open("/?id=a").title == ended and site.column(BIDS) == [150]
    export = export_study(site.db)
    assert export.n_declined == 3 and export.responses.empty
    assert export.background["declined"].all() and export.background["age"].isna().all()
    assert "3 declined" in site.visit(site.researcher).html


def test_drop_outs_free_their_places_and_finishers_balance(open_site, either_db):
    site = open_site(max_participants=5, idle_minutes=10)
    tabs = [site.visit(f"/?id={n}").submit() for n in range(5)]
    tabs[0].go_to("Your results")
    assert "The study is full</strong> for now" in site.visit(site.researcher).html
    site.let_pass(590)
    assert site.visit("/?id=early").title == "This study is full"
    site.let_pass(20)
    newcomers = [site.visit(f"/?id=new{n}").submit() for n in range(3)]
    # One arm is still open, so of the four who left exactly one can come back, in time.
    titles = [tab.submit().title for tab in tabs[1:]]
    assert Counter(titles) == {"A quick question": 1, "Your place has gone to someone else": 3}
    assert site.visit("/?id=late").title == "This study is full"
    holders = site.column("SELECT treatment FROM participants WHERE status = 'active'")
    assert len(holders) == len(set(holders)) == 5 and len(newcomers) == 3


def test_someone_whom_a_platform_sends_to_a_full_study_is_told_to_return_the_task(open_site):
    site = open_site(max_participants=1)
    site.visit("/?PROLIFIC_PID=returned").submit()
    assert "return the task" in site.visit(PROLIFIC).html
    assert "return the task" not in site.visit().html


def test_without_a_cap_nobody_loses_their_place(site):
    tab = site.visit().go_to(FIRST_TASK)
    site.let_pass(10_000)
    site.visit().submit()
    assert tab.submit().title == SECOND_TASK
    assert export_study(site.db).responses["seconds"].max() > 9_999


@pytest.mark.parametrize("headers", [{}, {"Referer": "https://public.example/"}])
def test_consent_works_over_https_whatever_a_proxy_does_to_host_and_referer(site, headers):
    tab = site.visit()
    sent = tab.client.post("https://localhost/", data=tab.form(), headers=headers)
    assert (sent.status_code, sent.location) == (303, "/study?page=P0001:1")
    without_cookie = site.app.test_client().post("/", data=tab.form())
    assert "did not send this study’s cookie" in without_cookie.text


def test_links_without_a_real_id_and_late_arrivals_are_turned_away(open_site):
    site = open_site(require_id=True, max_participants=1)
    for link in ("/", "/?PROLIFIC_PID={{%PROLIFIC_PID%}}", "/?workerId==1+1", "/?id="):
        assert site.visit(link).title == "This link is incomplete"
    early, late = site.visit("/?id=a"), site.visit("/?id=b")
    assert early.submit().title == early.open("/?id=a").title == "About you"
    assert late.submit().title == site.visit("/?id=c").title == "This study is full"


def test_simultaneous_arrivals_stay_balanced_even_across_two_servers(open_site, either_db):
    sites = at_once(lambda _: open_site(max_participants=30), range(2))
    at_once(lambda tab: tab.submit(), [sites[n % 2].visit(f"/?id={n}") for n in range(36)])
    arms = sites[0].column("SELECT treatment FROM participants ORDER BY number")
    assert [len(set(arms[start : start + 5])) for start in range(0, 30, 5)] == [5] * 6
    assert len(arms) == 30


@pytest.mark.parametrize("link", ["/", "/?id=a"])
def test_a_double_click_on_consent_makes_one_entry(site, link, either_db):
    tabs = at_once(lambda tab: tab.submit(), copies(site, site.visit(link), 4))
    assert {tab.title for tab in tabs} == {"About you"}
    assert site.column("SELECT participant FROM participants") == ["P0001"]


def test_of_simultaneous_bids_one_is_kept_and_the_others_are_told(site, either_db):
    tabs = copies(site, site.visit().go_to(FIRST_TASK), 6)
    at_once(lambda n: tabs[n].submit(bid=str(n)), range(6))
    assert Counter(tab.title for tab in tabs) == {SECOND_TASK: 6}
    assert site.column(BIDS) == [n for n in range(6) if "first bid stands" not in tabs[n].html]


def test_the_server_decides_the_page_whatever_a_form_says(site):
    tab = site.visit().go_to(FIRST_TASK)
    old, repeat = tab.twin(), tab.twin()
    assert tab.submit(bid="100").open("/study").title == SECOND_TASK
    assert "first bid stands" not in repeat.submit(bid="$100").html
    assert "first bid stands" in old.submit(bid="50").html
    assert tab.submit(page="P0001:30").title == SECOND_TASK
    assert site.column(BIDS) == [100] and tab.response.headers["Cache-Control"] == "no-store"


def test_a_bid_is_in_the_main_file_when_the_reply_is_sent(site, tmp_path):
    tab = site.visit().go_to(FIRST_TASK)
    assert tab.client.post("/study", data=tab.form(bid="101")).status_code == 303
    with closing(sqlite3.connect(f"{site.db.as_uri()}?immutable=1", uri=True)) as without_log:
        assert without_log.execute(BIDS).fetchall() == [(101,)]


def test_a_bid_that_cannot_be_saved_is_not_acknowledged(site):
    tab = site.visit().go_to(FIRST_TASK)
    with site.store.connect() as connection:
        connection.exec_driver_sql("PRAGMA query_only = ON")
    assert tab.submit().status == 503 and "may not have been saved" in tab.html
    with site.store.connect() as connection:
        connection.exec_driver_sql("PRAGMA query_only = OFF")
    assert tab.open("/study").title == FIRST_TASK and tab.submit().title == SECOND_TASK


def test_posts_from_elsewhere_and_oversized_ones_change_nothing(site):
    tab, other = site.visit().go_to(FIRST_TASK), site.visit()
    for token in ("", other.form()["csrf_token"]):
        assert tab.twin().submit(csrf_token=token).status == 400
    assert tab.twin().submit(padding="x" * 40_000).status == 413
    assert site.column(BIDS) == []
    assert len(site.column("SELECT token FROM participants")[0]) >= 43


def test_the_cookie_is_kept_from_scripts_other_sites_and_plain_http(open_site):
    headers = open_site(https=True).visit().response.headers
    assert all(flag in headers["Set-Cookie"] for flag in ("HttpOnly", "Secure", "SameSite=Lax"))
    assert "default-src 'none'" in headers["Content-Security-Policy"]


def test_the_database_refuses_another_design_and_a_later_schema(site, open_site):
    assert site.db.stat().st_mode & 0o077 == 0
    with pytest.raises(ValueError, match="belongs to a different design"):
        open_site(replace(StudyDesign.builtin(), bonus_ratio=100))
    site.change("UPDATE study SET schema_version = 4")
    with pytest.raises(ValueError, match=r"schema version 4.*Upgrade"):
        open_site()


@pytest.mark.parametrize(
    "options", [{"secret": "short"}, {"redirect": "recruiting.example"}, {"consent": " "}]
)
def test_a_bad_option_is_named_and_leaves_no_database(open_site, tmp_path, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        open_site(**options)
    assert not list(tmp_path.iterdir())
