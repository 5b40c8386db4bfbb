"""The real command, driven by headless Chromium."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pandas as pd
import pytest

from fairkit.studies.bidding import analyze, export_study, read_responses

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def start_server(site):
    """Starts `fairkit bidding serve` on the site's database; gives the process and its address."""
    with ExitStack() as stack:

        def start(port):
            command = ["-m", "fairkit", "bidding", "serve", "--db", site.db, "--port", str(port)]
            server = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server, re.search(r"http\S+", server.stdout.readline())[0]

        yield start


def by_mouse(page, answers):
    for name in set(page.locator("[type=radio]").evaluate_all("all => all.map(e => e.name)")):
        page.locator(f"[name={name}][value='{answers[name]}']").check()
    if page.locator("#bid").count():
        page.fill("#bid", answers["bid"])
    page.locator("form[method=post] button").first.click()


def by_keyboard(page, answers):
    def focused():
        return page.evaluate("e = document.activeElement, [e.type, e.name, e.value, e.className]")

    for _ in range(20):
        page.keyboard.press("Tab")
        kind, name, value, style = focused()
        if kind == "radio":
            for _ in range(8):
                if value != answers[name]:
                    page.keyboard.press("ArrowDown")
                    value = focused()[2]
            page.keyboard.press("Space")
        elif name == "bid":
            page.keyboard.type(answers["bid"])
        elif kind == "submit" and style != "secondary":
            return page.keyboard.press("Enter")
    pytest.fail("Tab never reached the button")


def answer_until(page, title, answer, answers):
    """Gives the bids made on the way, which differ so that their order shows."""
    bids = []
    while (now := page.title().split(" · ")[0]) != title:
        assert not now.startswith("Please check")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), now
        if task := re.fullmatch(r"Part (\d): listing (\d+) of 10", now):
            bids.append(100 + 10 * int(task[1]) + int(task[2]) + 0.5)
        with page.expect_navigation():
            answer(page, answers | {"bid": f"${bids[-1]:.2f}" if task else ""})
    return bids


def test_the_whole_study_by_mouse_and_by_keyboard_on_a_phone(
    site, start_server, browser, answers, cli, tmp_path
):
    # Scripted participants, so that every treatment has enough for the tests.
    for n in range(10):
        tab = site.visit().go_to("Part 1: listing 4 ", bid=str(90 + n))
        tab.go_to("Part 2: listing 4 ", bid=str(150 - 2 * n)).go_to("Your results")
    server, address = start_server(0)
    assert address.startswith("http://127.0.0.1:")
    page, problems = browser.new_page(), []
    page.on("console", lambda message: problems.append(message.text))
    for n in range(5):
        page.goto(f"{address}?PROLIFIC_PID=browser{n}")
        answer_until(page, "About you", by_mouse, answers)
    export = export_study(site.db)
    arrivals = export.bonuses.merge(export.background).tail(5).set_index("treatment")

    page.goto(f"{address}?PROLIFIC_PID={arrivals.at['control', 'platform_id']}")
    control = answer_until(page, "Part 1: listing 3 of 10", by_mouse, answers)
    assert page.locator("#prediction").count() == 0
    server.kill()
    server.wait()
    start_server(urlsplit(address).port)
    # The form on show is from before the crash.
    control += answer_until(page, "Part 1: listing 5 of 10", by_mouse, answers)
    page.go_back()
    page.reload()
    control += answer_until(page, "Thank you", by_mouse, answers)
    assert page.inner_text("#code") == arrivals.at["control", "completion_code"]

    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{address}?PROLIFIC_PID={arrivals.at['high_bias_explained', 'platform_id']}")
    answer_until(page, "Part 1: listing 1 of 10", by_keyboard, answers)
    lines = page.locator(".feature").evaluate_all(
        "all => all.map(e => [e.innerText, getComputedStyle(e).backgroundColor])"
    )
    colours = [(text, *map(int, re.findall(r"\d+", rgb))) for text, rgb in lines if "a(" not in rgb]
    assert len(lines) == 21 and len(colours) > 5
    assert all(("▲" if red > blue else "▼") in text for text, red, _, blue in colours)
    explained = answer_until(page, "Thank you", by_keyboard, answers)
    assert problems == []

    assert cli("bidding", "export", "--db", site.db, "--out", tmp_path).status == 0
    bids = pd.read_csv(tmp_path / "responses.csv").groupby("participant")["bid"].agg(list)
    analysis = analyze(read_responses(tmp_path / "responses.csv"))
    assert len(analysis.participants) == 12
    for treatment, made in (("control", control), ("high_bias_explained", explained)):
        label = arrivals.at[treatment, "participant"]
        assert bids[label] == made and len(made) == 20
        assert analysis.participants.at[label, "treatment"] == treatment
