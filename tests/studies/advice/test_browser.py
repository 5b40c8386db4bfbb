"""Three studies from their folders, in Chromium; one behind an HTTPS proxy, from a recruiter."""

import shutil
import subprocess

import pandas as pd
import pytest
from werkzeug import Request, Response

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
    ("name", "typed", "stored"),
    [("loans", "no", "no"), ("risk", "7", 7), ("prices", "7.500,00", 7500)],
)
def test_a_study_runs_from_consent_to_report(
    name, typed, stored, request, open_site, listen, browser, by_keyboard, loan_answers, cli
):
    folder = request.getfixturevalue(name)
    site, problems = open_site(folder), []
    address = f"http://127.0.0.1:{listen(site.app)}"
    page = browser.new_page(viewport={"width": 340, "height": 700})
    page.on("console", lambda message: problems.append(message.text))
    answers = loan_answers | {"answer": typed}
    # Someone agrees for each arm. The browser goes on in the arm that shows most.
    for n in range(3 if name == "loans" else 2):
        page.goto(f"{address}/?id={n}")
        by_keyboard(page, answers)
    arms = site.column("SELECT treatment FROM participants ORDER BY number")
    (chosen,) = (n for n, arm in enumerate(arms) if arm in ("explained", "compas", "erklärt"))
    page.goto(f"{address}/?id={chosen}")
    take_part(page, by_keyboard, answers)
    for _ in arms:
        site.visit().go_to(("Thank you", "Vielen Dank"), **answers)
    assert problems == []
    assert cli("study", "export", "--db", site.db, "--out", folder / "export").status == 0
    responses = folder / "export" / "responses.csv"
    assert set(pd.read_csv(responses)["answer"].dropna()) == {stored}
