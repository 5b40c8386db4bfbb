import html
import re
import runpy
import shutil
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from werkzeug.serving import make_server

from fairkit.studies import advice, bidding

POSTGRESQL = runpy.run_path(str(Path(__file__).with_name("postgresql.py")))
DESIGN = bidding.StudyDesign.builtin()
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
        sent = self.client.post(self.url, data=self.form(**typed), follow_redirects=True)
        assert sent.history or sent.status_code >= 400, "a post must end in a redirect"
        return self._show(sent)

    def go_to(self, title, **typed):
        """Answer pages until one's title starts with `title`. `seen` keeps those on the way."""
        self.seen = []
        while not self.title.startswith(title):
            self.seen.append((self.title, self.html))
            assert self.submit(**typed).status == 200 and len(self.seen) < 80
        return self

    def _show(self, response):
        self.response, self.status, self.html = response, response.status_code, response.text
        self.url = response.request.full_path
        self.title = html.unescape(re.search("<h1>(.*?)</h1>", self.html)[1])
        return self


class Site:
    def __init__(self, db, design, options):
        kind = bidding if isinstance(design, bidding.StudyDesign) else advice
        self.db, self.app = db, kind.create_app(design, db, **options)
        self.researcher = self.app.config["RESEARCHER_PATH"]
        self.store = self.app.extensions["fairkit.store"]

    def visit(self, link="/"):
        """Open a link in a new browser."""
        return Tab(self.app.test_client(), link)

    def column(self, query):
        with self.store.transaction() as db:
            return [row[0] for row in db.exec_driver_sql(query)]

    def change(self, statement):
        with self.store.transaction("write") as db:
            db.exec_driver_sql(statement)

    def let_pass(self, seconds):
        self.change(
            f"UPDATE participants SET seen_at = seen_at - {seconds}, "
            f"updated_at = updated_at - {seconds}"
        )


@pytest.fixture(scope="session")
def postgresql():
    if POSTGRESQL["find_programs"]() is None:
        pytest.skip("needs a PostgreSQL server's programs (Debian's package postgresql)")
    with POSTGRESQL["running_postgresql"]() as server:
        yield server


@pytest.fixture
def db(request, tmp_path):
    """An empty database: an SQLite file, or in PostgreSQL where the test asks for `either_db`."""
    if "either_db" not in request.fixturenames or request.getfixturevalue("either_db") == "sqlite":
        return tmp_path / "study.sqlite"
    import psycopg

    # Emptying one database is much quicker than making, and later removing, one for each test.
    address = f"{request.getfixturevalue('postgresql')[0]}/postgres"
    with psycopg.connect(address, autocommit=True) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return address


@pytest.fixture
def new_database(postgresql):
    """Makes an empty PostgreSQL database, and gives its address."""
    import psycopg

    def create(options=""):
        name = f"study_{uuid.uuid4().hex}"
        with psycopg.connect(f"{postgresql[0]}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return f"{postgresql[0]}/{name}"

    return create


@pytest.fixture(params=["sqlite", "postgresql"])
def either_db(request):
    return request.param


@pytest.fixture
def servers():
    """The helpers in postgresql.py."""
    return SimpleNamespace(**POSTGRESQL)


@pytest.fixture
def open_site(db):
    sites = []

    def open_site(design=DESIGN, db=db, **options):
        sites.append(Site(db, design, options))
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


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_browser(browser, listen):
    """Gives a page on a site, of a phone's size, that goes on where a scripted `tab` is."""
    with ExitStack() as stack:

        def start(site, tab=None, size=(340, 640)):
            address = f"http://127.0.0.1:{listen(site.app)}"
            viewport = {"width": size[0], "height": size[1]}
            context = stack.enter_context(browser.new_context(base_url=address, viewport=viewport))
            if tab:
                cookie = tab.client.get_cookie(site.app.config["SESSION_COOKIE_NAME"])
                context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": address}])
            page = context.new_page()
            page.set_default_timeout(10_000)
            page.goto(tab.url if tab else "/")
            return page

        yield start


@pytest.fixture
def run_command():
    """Starts a command that serves a site; gives the process and its address."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "fairkit", *map(str, arguments)]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server, re.search(r"http\S+", server.stdout.readline())[0]

        yield start


@pytest.fixture
def listen():
    """Serves a WSGI application from a thread, which starts sooner; gives its port."""
    with ExitStack() as stack:

        def start(app):
            server = make_server("127.0.0.1", 0, app, threaded=True)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            stack.callback(server.shutdown)
            return server.port

        yield start


@pytest.fixture
def by_keyboard():
    """Fills in and sends the page on show with no mouse, and checks that it fits the window."""

    def answer(page, answers):
        def focused():
            return page.evaluate(
                "e = document.activeElement, [e.type, e.name, e.value, e.className]"
            )

        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.title()
        for _ in range(20):
            page.keyboard.press("Tab")
            kind, name, value, style = focused()
            if kind == "radio":
                for _ in range(12):
                    if value != answers[name]:
                        page.keyboard.press("ArrowDown")
                        value = focused()[2]
                page.keyboard.press("Space")
            elif kind == "text" and name in answers:
                page.keyboard.type(answers[name])
            elif kind == "submit" and style != "secondary":
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail("Tab never reached the button")

    return answer
