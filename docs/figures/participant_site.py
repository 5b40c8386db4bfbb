"""Remake the picture of the participant site's guide. Needs chromium on PATH.

python docs/figures/participant_site.py
"""

import itertools
import shutil
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright
from werkzeug.serving import make_server

from fairkit.studies.bidding import create_app

IMAGES = Path(__file__).resolve().parents[1] / "images"


def photograph_the_pair(preview):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1140, "height": 700})
        for position in itertools.count():
            if not page.goto(f"{preview}/{position}").ok:
                raise RuntimeError("The preview has no pair.")
            if page.locator("#earlier").count():
                page.screenshot(path=IMAGES / "participant-site.png", full_page=True)
                return


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        app = create_app(db=Path(folder, "study.sqlite"))
        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        researcher = f"http://127.0.0.1:{server.port}{app.config['RESEARCHER_PATH']}"
        photograph_the_pair(f"{researcher}preview/high_bias_explained")
