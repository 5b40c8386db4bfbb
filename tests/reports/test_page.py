import base64
import re
import shutil
import warnings

import matplotlib
import pandas as pd
import pytest
from matplotlib.text import Text

from fairkit._io import fonts
from fairkit._io.writing import write_file
from fairkit.reports._narrow import narrowed
from fairkit.reports.page import Report, new_figure

NAMES = ["a rather long name that goes on and on, A", "a rather long name that goes on and on, B"]


def chart(names=NAMES):
    figure = new_figure(9, 3)
    first, second = figure.subplots(ncols=2, sharey=True)
    for ax in (first, second):
        ax.errorbar([100_000, 900_000], names, xerr=5_000, fmt="o", label="the mean and interval")
        ax.set_title("A title that is far too long to fit across a phone")
    second.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def test_on_a_phone_each_panel_has_its_names_and_no_text_is_cut():
    wide = chart()
    narrow = narrowed(wide)
    narrow.draw_without_rendering()
    top, bottom, strip = narrow.axes
    assert top.bbox.y0 > bottom.bbox.y1 > bottom.bbox.y0 > strip.get_legend().get_tightbbox().y1
    for ax in (top, bottom):
        assert [label.get_text()[-1] for label in ax.get_yticklabels()] == ["A", "B"]
        box = ax.get_tightbbox()
        assert 0 <= box.x0 < box.x1 <= narrow.bbox.x1
    assert (wide.get_figwidth(), len(wide.axes)) == (9, 2)


def test_an_installed_font_fills_in_what_the_default_lacks():
    figure = chart(["𝐀", "b"])  # in the STIX fonts that matplotlib ships, not in DejaVu Sans
    with matplotlib.rc_context(), pytest.warns(UserWarning, match="Glyph"):
        figure.draw_without_rendering()
    assert fonts.fit_fonts(figure) == set()
    with warnings.catch_warnings(action="error"):
        figure.draw_without_rendering()
    assert all(text.get_fontfamily()[0] == "sans-serif" for text in figure.findobj(Text))


def test_without_a_font_a_report_leaves_the_text_to_the_browser(monkeypatch, tmp_path):
    monkeypatch.setattr(fonts, "_family_with", lambda letter: None)
    report = Report("Rates")
    with warnings.catch_warnings(action="error"):
        report.figure(chart(["汉族", "<b>壮族"]), caption="Rates")
    images = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", report.html())
    assert len(images) == 2
    for image in images:
        assert ">&lt;b&gt;壮族</text>" in base64.b64decode(image).decode()
    with pytest.warns(UserWarning, match="No installed font has .*a.png") as caught:
        write_file(tmp_path / "a.png", chart(["汉族", "壮族"]))
    assert len(caught) == 1


def test_a_browser_shows_every_cell_and_a_legible_figure_at_any_width():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    report = Report("Costs")
    cells = {f"Measure {i}": "+0.0866 (+0.0712 to +0.1020)" for i in range(7)}
    report.table(pd.DataFrame({"Method": ["x" * 70, "Reject option"], **cells}))
    report.table(pd.DataFrame({"Group": ["a"], "Rows": [10]}))
    report.figure(chart(), caption="Costs")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        for width in (320, 390, 768, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            page.set_content(report.html())
            edges = (
                "cells => cells.map(cell => cell.getBoundingClientRect().left + cell.scrollWidth)"
            )
            assert max(page.eval_on_selector_all("td, img", edges)) <= width
            assert page.locator("th", has_text="Rows").is_visible()
            shown, tall = page.eval_on_selector("img", "i => [i.width, i.height > i.width]")
            assert 10 / 72 * shown / (4 if tall else 9) >= 10  # pixels, for 10-point text
