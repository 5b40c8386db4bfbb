"""What only a real browser shows: which inputs are filled in, and what is in view."""

import pytest

from fairkit.studies import advice, export_study

LOAN_FORM = {
    "age": "30 to 44",
    "quiz_1": "When the applicant goes on to repay it",
    "attention_1": "Rarely",
    "answer": "yes",
    "confidence": "4",
}


def press(page, text):
    """By keyboard, since a page ignores the mouse until a double click is over."""
    with page.expect_navigation():
        page.get_by_role("button", name=text).press("Enter")


def is_in_view(locator):
    return locator.evaluate(
        "e => (box => box.top >= 0 && box.bottom <= innerHeight)(e.getBoundingClientRect())"
    )


@pytest.fixture
def loans(open_site, tmp_path):
    return open_site(advice.create_study(tmp_path / "loans"))


@pytest.mark.parametrize("size", [(340, 640), (1200, 800)])
def test_back_gives_an_empty_form_and_a_second_tab_changes_nothing(loans, open_browser, size):
    page = open_browser(loans, loans.visit().go_to("Application 1 ", **LOAN_FORM), size)
    second = page.context.new_page()
    second.goto(page.url)
    for tab, answer in ((page, "no"), (second, "yes")):
        for value in (answer, "5"):
            tab.locator(f"input[value='{value}'][type=radio]").press("Space")
        press(tab, "Submit answer")
    page.go_back()
    for tab in (page, second):
        tab.wait_for_timeout(100)  # a browser restores a form just after loading it
        assert "Application 2 " in tab.title() and tab.locator(":checked").count() == 0
        assert is_in_view(tab.locator("[role=status]"))
    press(page, "Submit answer")
    assert export_study(loans.db).responses["answer"].tolist() == ["no"]


def test_back_on_a_phone_shows_that_this_is_another_listing(site, open_browser):
    page = open_browser(site, site.visit().go_to("Part 1: listing 1 "))
    page.fill("#bid", "15")
    press(page, "Submit bid")
    page.go_back()
    page.wait_for_timeout(100)
    assert is_in_view(page.locator("h1")) and "listing 2 " in page.inner_text("h1")
    page.focus("#bid")
    assert is_in_view(page.locator("#bid")) and is_in_view(page.locator("[role=status]"))
    assert page.input_value("#bid") == ""


def test_each_person_at_a_shared_computer_gets_their_own_entry(site, open_browser):
    page = open_browser(site, site.visit().go_to("Thank you"))
    code = page.inner_text("#code")
    for _ in range(2):
        page.goto("/")
        assert code not in page.content() and page.locator("button[name=person]").count() == 2
        press(page, "No, I am someone else")
        press(page, "I agree to take part")
        assert page.title().startswith("About you")
    page.goto("/")
    press(page, "Yes, that was me")
    assert "P0003" in page.url
    while page.go_back() and page.url != "about:blank":  # into the first person's pages
        assert code not in page.content()
    assert export_study(site.db).background["n_bids"].tolist() == [20, 0, 0]


def test_free_text_keeps_its_lines_and_is_never_cut(site, open_browser):
    page = open_browser(site, site.visit().go_to("What this study was about"))
    assert "1,000" in page.inner_text("form")
    page.focus("textarea")
    page.keyboard.insert_text("x" * 1200)
    press(page, "Get my completion code")
    assert page.input_value("textarea") == "x" * 1200 and is_in_view(page.locator(".error"))
    page.fill("textarea", "One.\n\nTwo.")
    press(page, "Get my completion code")
    assert export_study(site.db).background["comments"].tolist() == ["One.\n\nTwo."]


@pytest.mark.parametrize("step", [10, 5])
def test_a_scales_labels_stand_at_its_ends_on_a_phone(open_site, open_browser, tmp_path, step):
    path = advice.create_study(tmp_path)
    ends = 'min_label = "Young"\nmax_label = "Old!"'
    scale = f'type = "rating"\nmin = 0\nmax = 100\nstep = {step}\n{ends}'
    text = path.read_text("utf-8")
    start = text.index('options = ["18 to 29"')
    path.write_text(text[:start] + scale + text[text.index("\n", start) :], "utf-8")
    site = open_site(path)
    page = open_browser(site, site.visit().submit(), (320, 640))
    points = [point.bounding_box() for point in page.locator("input[type=radio]").all()]
    for label, end in (("Young", 0), ("Old!", len(points) - 1)):
        box = page.get_by_text(label).last.bounding_box()
        edge = box["x"] + box["width"] * (end > 0)
        distances = [abs(p["x"] + p["width"] / 2 - edge) + abs(p["y"] - box["y"]) for p in points]
        assert distances.index(min(distances)) == end
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
