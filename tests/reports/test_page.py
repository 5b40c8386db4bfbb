import base64
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from fairkit._io.writing import write_file
from fairkit.plotting import fonts
from fairkit.reports.page import Report, new_figure


def chart(names=("a", "b")):
    figure = new_figure(9, 3)
    for ax in figure.subplots(ncols=2, sharey=True):
        ax.errorbar([100_000, 900_000], list(names), xerr=5_000, fmt="o")
    return figure


def wide_table(n_rows):
    cells = {f"Measure {i}": "+0.0866 (+0.0712 to +0.1020)" for i in range(11)}
    return pd.DataFrame({"Method": [f"method{i}" for i in range(n_rows)], **cells, "Last": "end"})


@pytest.fixture(scope="module")
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page()


def test_a_fallback_font_fills_in_what_the_default_lacks():
    figure = chart(["𝐀", "b"])  # in the STIX fonts that matplotlib ships, not in DejaVu Sans
    with pytest.warns(UserWarning, match="Glyph"):
        figure.draw_without_rendering()
    fonts.set_fonts(figure)
    figure.draw_without_rendering()  # a warning would fail the test
    assert figure.axes[0].get_yticklabels()[0].get_fontfamily()[0] == "sans-serif"


def test_without_a_font_a_page_leaves_the_text_to_the_browser(monkeypatch, tmp_path):
    monkeypatch.setattr(fonts, "FALLBACK_FAMILIES", ())
    report = Report("Rates")
    report.figure(chart(["汉族", "<b>壮族\x1b"]), caption="Rates")
    [image] = re.findall(r"data:image/svg\+xml;base64,([^\"]+)", report.html())
    assert r"<b>壮族\x1b" in ElementTree.fromstring(base64.b64decode(image)).itertext()
    with pytest.warns(UserWarning, match="No font was found") as caught:
        write_file(tmp_path / "a.png", chart(["汉族", "壮族"]))
    assert len(caught) == 1


def test_a_browser_shows_every_cell_and_a_legible_figure_at_any_width(page):
    report = Report("Costs")
    report.table(wide_table(2).replace("method0", "x" * 70))
    report.table(pd.DataFrame({"Group": ["a"], "Rows": [10]}))
    report.figure(chart(), caption="Costs")
    for width in (320, 390, 768, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.set_content(report.html())
        edges = "cells => cells.map(cell => cell.getBoundingClientRect().left + cell.scrollWidth)"
        assert max(page.eval_on_selector_all("td, html", edges)) <= width
        assert page.locator("th", has_text="Rows").is_visible()
        shown = page.eval_on_selector("img", "image => image.width")
        assert shown >= 9 * 72  # so that 10-point text is 10 pixels high
        assert page.locator(".hint").is_visible() == (shown > width)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_on_paper_no_heading_is_stranded_and_no_table_is_cut(page, tmp_path):
    report, lengths = Report("Costs"), [3, 9, 14, 60, 5, 12, 7, 13]
    for n_rows in lengths:
        report.heading("A heading")
        report.table(wide_table(n_rows), caption="A caption")
    page.set_content(report.html())
    page.pdf(path=tmp_path / "a.pdf", format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", tmp_path / "a.pdf", "-"], text=True)
    assert len(re.findall(r"\bend\b", text)) == sum(lengths)
    for sheet in text.split("\f")[:-1]:
        assert not sheet.rstrip().endswith(("A heading", "A caption", "Last"))
        assert "Last" in sheet or "method" not in sheet  # the header is repeated
