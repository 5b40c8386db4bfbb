"""Studies from their folders, in Chromium; one behind an HTTPS proxy, from a recruiter."""

import shutil
import subprocess

import pandas as pd
import pytest
from werkzeug import Request, Response

from fairkit.studies import advice, export_study, withdraw

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/certificate; ssl_certificate_key {folder}/key;
    # nginx rewrites Host by default. Without a Referer too, the site learns nothing of its address.
    location / {{ proxy_pass {site}; proxy_redirect off; proxy_set_header Referer ""; }}
  }}
}}
"""


@pytest.fixture
def https_proxy(tmp_path, servers):
    nginx, proxies = shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), []
    if not (nginx and shutil.which("openssl")):
        pytest.skip("needs nginx and openssl on PATH")

    def start(site):
        folder, port = tmp_path / "proxy", servers.free_port()
        folder.mkdir()
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=study -keyout key -out certificate"
        subprocess.run(["openssl", *request.split()], cwd=folder, check=True, capture_output=True)
        (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, site=site))
        proxies.append(subprocess.Popen([nginx, "-e", "stderr", "-c", folder / "nginx.conf"]))
        servers.wait_for(port, proxies[-1])
        return f"https://127.0.0.1:{port}"

    yield start
    for proxy in proxies:
        proxy.kill()
        proxy.wait()


def enter(site, n):
    """Scripted people agree. Gives the tab of one in each arm; `site.tabs` has them all."""
    site.tabs = [site.visit().submit() for _ in range(n)]
    arms = site.column("SELECT treatment FROM participants ORDER BY number")
    return dict(zip(arms, site.tabs, strict=True))


def take_part(page, by_keyboard, answers):
    for _ in range(40):
        if page.locator("#code").count():
            return
        by_keyboard(page, answers)
    pytest.fail(f"Stuck on {page.title()}")


def test_from_a_recruiter_through_an_https_proxy_and_back(
    loans, edit, loan_answers, browser, by_keyboard, listen, run_command, https_proxy, cli, db
):
    returned = []

    @Request.application
    def recruiter(request):
        if request.path == "/complete":
            returned.append((request.args["cc"], request.referrer))
        link = f"{public}/?PROLIFIC_PID=5f3c9a1e&STUDY_ID=1&SESSION_ID=0123456789abcdef"
        return Response(f'<a href="{link}">Open the study</a>', mimetype="text/html")

    home = f"http://localhost:{listen(recruiter)}"
    flags = ["--https", "--require-id", "--completion-code", "C0DE", "--port", 0, "--db", db]
    study = edit(loans, {"cases = 12": "cases = 4", "cases = 4\nadvice": "cases = 2\nadvice"})
    back = f"{home}/complete?cc={{code}}"
    public = https_proxy(run_command("study", "serve", study, *flags, "--redirect", back)[1])
    page = browser.new_page(ignore_https_errors=True, viewport={"width": 340, "height": 700})
    page.goto(home)
    page.click("text=Open the study")
    page.wait_for_selector("text=I agree to take part")
    take_part(page, by_keyboard, loan_answers)
    assert page.url.startswith(public) and page.context.cookies(public)[0]["secure"]
    page.click("text=Go back now")
    page.wait_for_url(f"{home}/complete?cc=C0DE")
    assert returned[0] == ("C0DE", None)
    assert cli("study", "export", "--db", db, "--out", loans / "export").status == 0
    assert (loans / "export" / "bonuses-prolific.csv").read_text() == "5f3c9a1e,0.15\n"


@pytest.mark.parametrize(
    ("name", "arm", "typed", "stored"),
    [("risk", "compas", "7", 7), ("prices", "erklärt", "7.500,00", 7500)],
)
def test_a_number_is_given_by_keyboard_on_a_phone(
    name, arm, typed, stored, request, open_site, open_browser, by_keyboard
):
    site = open_site(request.getfixturevalue(name))
    page = open_browser(site, enter(site, 2)[arm])
    take_part(page, by_keyboard, {"answer": typed})
    assert set(export_study(site.db).responses["answer"].dropna()) == {stored}


@pytest.mark.parametrize(
    ("example", "fewer", "arm", "seen"),
    [
        ("factorial", {"cases = 16\npairs = 2": "cases = 4"}, "biased_explained", ".effect"),
        ("timing", {"cases = 14": "cases = 2"}, "on_request", "#truth"),
        ("advisers", {"cases = 24": "cases = 6"}, "all", "dd mark"),
    ],
)
def test_an_example_runs_from_consent_to_report(
    example,
    fewer,
    arm,
    seen,
    open_site,
    open_browser,
    by_keyboard,
    loan_answers,
    edit,
    cli,
    tmp_path,
):
    from playwright.sync_api import expect

    folder, out = tmp_path / example, tmp_path / "export"
    assert cli("study", "init", folder, "--example", example).status == 0
    site, problems, n_seen = open_site(edit(folder, fewer)), [], 0
    answers = loan_answers | {"trust_in_ai": "4"}
    page = open_browser(site)
    page.on("console", lambda message: problems.append(message.text))
    # The others take every place but the one that the browser is to get.
    others = enter(site, 10 if example == "factorial" else 8)
    withdraw(site.db, others[arm].form()["page"].partition(":")[0])
    while not page.locator("#code").count():
        n_seen += page.locator(seen).count()
        if page.locator("[name=request]").count() and " 1 of" in page.title():
            with page.expect_navigation():
                page.press("[name=request]", "Enter")
            expect(page.locator("#advice")).to_be_in_viewport()
        by_keyboard(page, answers)
    assert n_seen and problems == []
    for number, tab in enumerate(site.tabs):
        if tab is not others[arm]:
            tab.go_to("Thank you", **answers | {"answer": "no" if number % 3 else "yes"})
    assert cli("study", "export", "--db", site.db, "--out", out).status == 0
    rows = pd.read_csv(out / "responses.csv")
    rows = rows[rows["participant"] == rows["participant"].max()]
    assert set(rows["arm"]) == {arm} and set(rows["answer"]) == {"yes"}
    assert rows["opened"].dropna().tolist() == ([True, False] * 2 if example == "timing" else [])
    with pytest.warns(UserWarning):  # so few people show little
        analysis = advice.analyze(out / "responses.csv", folder, models=False)
    assert analysis.save(tmp_path / "results").is_file()
