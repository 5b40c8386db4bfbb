import html
import re

import pytest

from fairkit.studies.bidding import StudyDesign, create_app

DESIGN = StudyDesign.builtin()
# A page ignores the fields of other pages, so one set of answers serves them all.
ANSWERS = {
    "consent": "yes",
    **dict.fromkeys(["age", "gender", "race", "education"], "Prefer not to say"),
    **dict.fromkeys(["airbnb_familiarity", "technical_literacy", "ai_expertise"], "Very"),
    "attention_1": "Disagree",
    "attention_2": "Strongly disagree",
    "attention_3": "Neutral",
    "success": "50% of the $50 that the client saves",
    "failure": "Nothing, because there is no deal",
    "aim": "As low as possible, but not below the host’s asking price",
    "typical": f"About ${DESIGN.training_prices['median']:.0f}",
    "bid": "150",
}


class Tab:
    """A browser tab: the page on show, and the cookies that it shares with its twins."""

    def __init__(self, client, link):
        self.client = client
        self.open(link)

    def open(self, link):
        return self._show(self.client.get(link, follow_redirects=True))

    def twin(self):
        return Tab(self.client, self.url)

    def form(self, **typed):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', self.html)
        return ANSWERS | dict(hidden) | typed

    def submit(self, **typed):
        return self._show(
            self.client.post(self.url, data=self.form(**typed), follow_redirects=True)
        )

    def go_to(self, title, **typed):
        """Answer pages until one's title starts with `title`. `seen` keeps those on the way."""
        self.seen = []
        while not self.title.startswith(title):
            self.seen.append((self.title, self.html))
            assert self.submit(**typed).status == 200 and len(self.seen) < 40
        return self

    def _show(self, response):
        self.response, self.status, self.html = response, response.status_code, response.text
        self.url = response.request.full_path
        self.title = html.unescape(re.search("<h1>(.*?)</h1>", self.html)[1])
        return self


class Site:
    def __init__(self, db, design, options):
        self.db, self.app = db, create_app(design, db, **options)
        self.researcher = self.app.config["RESEARCHER_PATH"]
        self.store = self.app.extensions["fairkit.store"]

    def visit(self, link="/"):
        """Open a link in a new browser."""
        return Tab(self.app.test_client(), link)

    def column(self, query):
        with self.store.transaction() as db:
            return [row[0] for row in db.execute(query)]


@pytest.fixture
def open_site(tmp_path):
    sites = []

    def open_site(design=DESIGN, **options):
        sites.append(Site(tmp_path / "study.sqlite", design, options))
        return sites[-1]

    yield open_site
    for site in sites:
        site.store.close()


@pytest.fixture
def site(open_site):
    return open_site()


@pytest.fixture
def answers():
    return ANSWERS
