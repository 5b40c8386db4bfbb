"""Arriving, coming back, and everything that a browser can do twice."""

import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from fairkit.studies.bidding import StudyDesign

PROLIFIC = "/?PROLIFIC_PID=abc123&STUDY_ID=s&SESSION_ID=0123456789abcdef"
FIRST_TASK, SECOND_TASK = "Part 1: listing 1 of 10", "Part 1: listing 2 of 10"
BIDS = "SELECT bid FROM bids"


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


def test_people_who_share_a_browser_keep_their_own_entries(site):
    first = site.visit("/?id=one").go_to(FIRST_TASK)
    first.twin().open("/?id=two").go_to(FIRST_TASK)
    first.submit(bid="11")
    assert site.column(BIDS) == []
    assert first.open("/?id=one").submit(bid="12").title == SECOND_TASK
    assert site.column("SELECT participant FROM bids") == ["P0001"]


def test_links_without_a_real_id_and_late_arrivals_are_turned_away(open_site):
    site = open_site(require_id=True, max_participants=1)
    for link in ("/", "/?PROLIFIC_PID={{%PROLIFIC_PID%}}", "/?workerId==1+1", "/?id="):
        assert site.visit(link).title == "This link is incomplete"
    early, late = site.visit("/?id=a"), site.visit("/?id=b")
    assert early.submit().title == early.open("/?id=a").title == "About you"
    assert late.submit().title == site.visit("/?id=c").title == "This study is full"


def test_simultaneous_arrivals_stay_balanced_even_across_two_servers(open_site):
    sites = open_site(), open_site()
    at_once(lambda tab: tab.submit(), [sites[n % 2].visit(f"/?id={n}") for n in range(30)])
    arms = sites[0].column("SELECT treatment FROM participants ORDER BY number")
    assert [len(set(arms[start : start + 5])) for start in range(0, 30, 5)] == [5] * 6


@pytest.mark.parametrize("link", ["/", "/?id=a"])
def test_a_double_click_on_consent_makes_one_entry(site, link):
    tabs = at_once(lambda tab: tab.submit(), copies(site, site.visit(link), 4))
    assert {tab.title for tab in tabs} == {"About you"}
    assert site.column("SELECT participant FROM participants") == ["P0001"]


def test_of_simultaneous_bids_one_is_kept_and_the_others_are_told(site):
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
    assert tab.submit(page="P0001:30").title == tab.open("/").title == SECOND_TASK
    assert site.column(BIDS) == [100] and tab.response.headers["Cache-Control"] == "no-store"


def test_a_bid_is_in_the_main_file_when_the_reply_is_sent(site, tmp_path):
    tab = site.visit().go_to(FIRST_TASK)
    assert tab.client.post("/study", data=tab.form(bid="101")).status_code == 303
    with closing(sqlite3.connect(f"{site.db.as_uri()}?immutable=1", uri=True)) as without_log:
        assert without_log.execute(BIDS).fetchall() == [(101,)]


def test_a_bid_that_cannot_be_saved_is_not_acknowledged(site):
    tab = site.visit().go_to(FIRST_TASK)
    site.store._db.execute("PRAGMA query_only = ON")
    assert tab.submit().status == 503 and "may not have been saved" in tab.html
    site.store._db.execute("PRAGMA query_only = OFF")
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
    with site.store.transaction(write=True) as db:
        db.execute("UPDATE study SET schema_version = 2")
    with pytest.raises(ValueError, match=r"schema version 2.*Upgrade"):
        open_site()


@pytest.mark.parametrize(
    "options", [{"secret": "short"}, {"redirect": "recruiting.example"}, {"consent": " "}]
)
def test_a_bad_option_is_named_and_leaves_no_database(open_site, tmp_path, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))} must be"):
        open_site(**options)
    assert not list(tmp_path.iterdir())
