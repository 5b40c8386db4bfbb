import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fairkit.studies.bidding import TREATMENTS, StudyDesign, export_study
from fairkit.studies.bidding.site._protocol import Bidding

# Asking prices that no page could show by chance.
BUILTIN = StudyDesign.builtin()
DESIGN = replace(BUILTIN, tasks=BUILTIN.tasks.assign(asking_price=77.77))


def amounts(pattern, page):
    return [float(text.replace("−", "-").replace("$", "")) for text in re.findall(pattern, page)]


def test_each_treatment_sees_its_own_advice_and_nothing_before_its_time(open_site):
    site = open_site(DESIGN)
    tabs = [site.visit().go_to("Your results", bid="123.45") for _ in TREATMENTS]
    responses = export_study(site.db).responses
    assert set(responses["treatment"]) == set(TREATMENTS)
    for tab, (_, rows) in zip(tabs, responses.groupby("participant"), strict=True):
        treatment, titles = rows["treatment"].iloc[0], [title for title, _ in tab.seen]
        assert titles.count("A quick question") == 3
        assert ("Part 2 of 2: your free trial has ended" in titles) == (treatment != "control")
        assert tab.html.count("$77.77") == 20
        for _, page in tab.seen:
            assert "77.77" not in page and "_bias" not in page
            assert treatment != "control" or "AI " not in page.replace("with AI and", "")
        tasks = [page for title, page in tab.seen if ": listing" in title]
        listings = rows["listing"].tolist()
        for page, listing, before in zip(tasks, listings, [None, *listings], strict=False):
            check_task(page, treatment, listing, before)


def check_task(page, treatment, listing, before):
    task, model = DESIGN.tasks.loc[listing], treatment.removesuffix("_explained")
    advised = treatment != "control" and task["phase"] == 1
    assert page.count("<dt>") == 21 and f"<dd>{task['host_race']}</dd>" in page
    assert amounts(r'id="budget">([^<]+)', page) == [task["budget"]]
    assert amounts(r'id="prediction">([^<]+)', page) == ([task[model]] if advised else [])
    effects = amounts(r'class="effect">(?:[▲▼] )?([^<]+)', page)
    if advised and treatment != model:
        assert effects == DESIGN.explanations[model].loc[listing].tolist()
        assert sum(effects + amounts(r'id="base">([^<]+)', page)) == pytest.approx(task[model])
        shades = re.findall(r'"feature (up|down)-(\d)"', page)
        assert [side == "down" for side, _ in shades] == [effect < 0 for effect in effects]
        darkness = np.array([int(shade) for _, shade in shades])[np.argsort(np.abs(effects))]
        assert (np.diff(darkness) >= 0).all() and darkness[-1] > darkness[0]
    else:
        assert not effects and not re.search("(up|down)-[0-9]", page)
        # The only other amounts in cents are the earlier bid and prediction.
        assert len(re.findall(r"\$\d+\.\d\d", page)) <= 1 + 2 * advised

    is_second = bool(before and task["pair"] and task["pair"] == DESIGN.tasks.at[before, "pair"])
    assert ("no longer available" in page) == ("you bid <strong>$123.45" in page) == is_second
    earlier = [DESIGN.tasks.at[before, model]] if is_second and advised else []
    assert amounts(r"AI predicted <strong>([^<]+)", page) == earlier


def test_no_attention_check_comes_between_the_listings_of_a_pair():
    rng, pair = np.random.default_rng(0), DESIGN.tasks["pair"].to_dict()
    protocol = Bidding(DESIGN, None, {})
    for _ in range(100):
        plan = protocol.draw_plan("control", rng)
        places = np.flatnonzero([pair.get(step.subject, 0) for step in plan])
        assert (places[1::2] - places[::2]).tolist() == [1, 1]


def test_the_tutorial_shows_the_training_prices_and_plays_a_practice_bid(site):
    tab = site.visit().go_to("How bidding works")
    assert tab.html.count("<rect") == len(DESIGN.training_prices["counts"])
    assert f"Among {DESIGN.training_prices['n']:,} listings" in tab.html
    assert "your reward is $25." in tab.open("/study?practice=$150").html
    assert "No deal" in tab.open("/study?practice=5").html
    assert "<b>" not in tab.open("/study?practice=<b>").html and "in digits" in tab.html


def test_only_right_answers_pass_the_qualification(site):
    tab = site.visit().go_to("Check your understanding")
    blank = dict.fromkeys(["success", "failure", "aim", "typical"], "")
    assert tab.submit(**blank).status == 422 and site.column(
        "SELECT quiz_mistakes FROM participants"
    ) == [0]
    assert tab.submit(failure="The whole bid").status == 422
    assert tab.html.count("That is not right") == 1 and tab.html.count(" checked") == 4
    assert tab.open(tab.url).submit(failure="The whole bid").title == "Check your understanding"
    assert tab.submit().title.startswith("Part 1 of 2")
    assert export_study(site.db).background["quiz_mistakes"].tolist() == [1]


def test_a_refused_bid_is_explained_beside_the_field_and_not_stored(site):
    tab = site.visit().go_to("Part 1: listing 1 ")
    refusals = {
        "in digits": ["", "abc", "nan", "inf", "1e2", "1_0", "1 2", "12.5.0", '"><script>'],
        "more than your client": ["250.01", "1,200", "9" * 400],
        "cannot be negative": ["-5", "-$5"],
        "two decimal places": ["120.505", "1.200"],
    }
    for reason, bids in refusals.items():
        for bid in bids:
            assert tab.submit(bid=bid).status == 422
            assert reason in re.search('id="bid-error"[^>]*>([^<]+)', tab.html)[1]
            assert "<script" not in tab.html
    assert 'value="1.200"' in tab.html and site.column("SELECT value FROM responses") == []


def test_a_bid_with_a_decimal_comma_is_shown_back_first(site):
    tab = site.visit().go_to("Part 1: listing 1 ").submit(bid="1,20")
    assert "Did you mean $1.20?" in tab.html and 'value="1.20"' in tab.html
    assert site.column("SELECT value FROM responses") == []
    assert tab.submit(bid="1.20").title == "Part 1: listing 2 of 10"


def test_rewards_of_half_a_cent_all_round_up(site):
    tab = site.visit().go_to("How bidding works")
    for bid, reward in {"150.01": "25", "150.03": "24.99", "150.05": "24.98"}.items():
        assert f"your reward is ${reward}." in tab.open(f"/study?practice={bid}").html
    assert "one night" not in tab.html


def test_a_consent_file_shows_tables_and_pictures_and_hides_comments(open_site, tmp_path):
    consent = tmp_path / "consent.md"
    consent.write_text(
        "<!-- ask\n\nthe board -->\n| Pay |\n|--:|\n| $3 |\n\n![Logo](our%20logo.png)"
    )
    with pytest.raises(ValueError, match=r"consent\.md, line 8: there is no picture our logo"):
        open_site(consent=consent)
    Image.new("RGB", (2, 2)).save(tmp_path / "our logo.png")
    tab = open_site(consent=consent).visit()
    assert "board" not in tab.html and '<td class="right">$3</td>' in tab.html
    with tab.client.get(re.search('<img src="([^"]+)"', tab.html)[1]) as picture:
        assert picture.data == (tmp_path / "our logo.png").read_bytes()


def test_the_researcher_words_consent_debriefing_and_the_way_back(open_site):
    site = open_site(
        consent="## Protocol 7\n<script>{{ 1 + 1 }}",
        debriefing="It was about *race*.",
        completion_code="C0 DE",
        redirect="https://recruiting.example/done?cc={code}",
    )
    tab = site.visit()
    assert "<h2>Protocol 7</h2>" in tab.html and "&lt;script&gt;{{ 1 + 1 }}" in tab.html
    tab.go_to("Thank you")
    assert "<em>race</em>" in tab.seen[-1][1]
    assert tab.response.headers["Refresh"].endswith(
        "url=https://recruiting.example/done?cc=C0%20DE"
    )
    assert 'class="code">C0 DE<' in tab.html
    assert not any("C0 DE" in page or "recruiting.example" in page for _, page in tab.seen)


@pytest.fixture
def photos(tmp_path):
    """Files that hold their own names, in place of pictures."""
    for name in (f"{r}/{g}/{n}.JPG" for r in ("Black", "white") for g in "fm" for n in range(6)):
        path = tmp_path / "photos" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name)
    return tmp_path / "photos"


def test_photos_fit_the_race_never_repeat_and_pairs_share_a_subfolder(open_site, photos):
    with pytest.warns(UserWarning, match="cannot be read as pictures"):
        site, shown = open_site(photos=photos), []
    tab = site.visit()
    while tab.title != "Your results":
        if link := re.search('<img src="([^"]+)"', tab.submit().html):
            with tab.client.get(link[1]) as first, tab.client.get(link[1]) as again:
                assert first.text == again.text and first.mimetype == "image/jpeg"
                shown.append(first.text)
            assert site.app.test_client().get(link[1]).status_code == 403
    rows = export_study(site.db).responses
    assert rows["photo"].tolist() == shown and len(set(shown)) == 20
    folders = rows["photo"].str.split("/", expand=True)
    assert folders[0].str.title().tolist() == rows["host_race"].tolist()
    assert (folders[1][rows["counterfactual"]].groupby(rows["phase"]).nunique() == 1).all()


def test_a_photo_folder_that_cannot_serve_both_races_is_refused(open_site, photos):
    (photos / "white" / "m" / "0.JPG").write_bytes(b"")
    with pytest.raises(ValueError, match=r"'white/m/0\.JPG' have 0 bytes"):
        open_site(photos=photos)
    (photos / "white" / "m").rename(photos / "white" / "men")
    with pytest.raises(ValueError, match="arranged alike"):
        open_site(photos=photos)
    with pytest.raises(ValueError, match=r"no photos in .*black"):
        open_site(photos=photos / "white")
