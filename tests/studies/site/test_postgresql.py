"""PostgreSQL as hosts sell it. The real programs run on loopback."""

import json
import re
import shutil
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from fairkit.studies import back_up, export_study, withdraw

psycopg = pytest.importorskip("psycopg")
SCHEMA_2 = Path(__file__).parents[2] / "compatibility" / "advice-f904198-postgresql"
SECOND_TASK = "Part 1: listing 2 "


def run(address, statement):
    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def on_disk(address, postgresql):
    run(address, "CHECKPOINT")
    ((number,),) = run(address, "SELECT oid FROM pg_database WHERE datname = current_database()")
    return b"".join(path.read_bytes() for path in (postgresql[1] / "base" / str(number)).iterdir())


def as_other_role(address):
    role = f"site_{uuid.uuid4().hex}"
    run(address, f"CREATE ROLE {role} LOGIN")
    run(address, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")
    return address.replace("//study@", f"//{role}@")


@pytest.fixture
def schema_2(new_database, servers):
    """The address of a database that release f904198 left in mid-study, and its people."""
    address = new_database()
    load = [servers.find_programs() / "psql", "-q", "-f", SCHEMA_2 / "responses.sql", address]
    subprocess.run(load, check=True, capture_output=True)
    run(address, "ANALYZE")  # as autovacuum does
    return address, json.loads((SCHEMA_2 / "expected.json").read_text())


def test_the_site_and_a_withdrawal_work_behind_pgbouncer(open_site, new_database, servers):
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if program is None:
        pytest.skip("needs pgbouncer")
    with servers.running_pgbouncer(program, new_database()) as address:
        sites = [open_site(db=address) for _ in range(2)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: sites[n % 2].visit(f"/?id={n}").go_to(SECOND_TASK), range(4)))
        withdraw(address, "3")
        assert export_study(address).responses["bid"].count() == 3
        for site in sites:
            site.store.close()


def test_workers_that_are_forked_from_one_application_share_no_connection(
    new_database, servers, answers
):
    pytest.importorskip("gunicorn")
    address, port = new_database(), servers.free_port()
    app = f"fairkit.studies.bidding:create_app(db={address!r})"
    command = [sys.executable, "-m", "gunicorn", "-w", "3", "--preload", "-b", f"127.0.0.1:{port}"]

    def take_part(number):
        client = build_opener(ProxyHandler({}), HTTPCookieProcessor(CookieJar()))
        url, form = f"http://127.0.0.1:{port}/?id={number}", None
        for _ in range(9):
            with client.open(url, form, timeout=10) as page:
                hidden = re.findall(r'"hidden" name="(\w+)" value="([^"]*)"', page.read().decode())
                url, form = page.url, urlencode(answers | dict(hidden)).encode()

    with subprocess.Popen([*command, app], stderr=subprocess.DEVNULL) as server:
        try:
            servers.wait_for(port, server)
            with ThreadPoolExecutor(12) as pool:
                list(pool.map(take_part, range(12)))
        finally:
            server.terminate()
    assert export_study(address).responses["bid"].count() == 12 * 2


def test_an_sql_ascii_database_keeps_any_text_and_latin1_is_refused(open_site, new_database):
    site = open_site(db=new_database("ENCODING SQL_ASCII TEMPLATE template0"))
    site.visit().submit().submit(occupation="Café 店")
    assert export_study(site.db).background["occupation"].tolist() == ["Café 店"]
    with pytest.raises(ValueError, match="LATIN1"):
        open_site(db=new_database("ENCODING LATIN1 TEMPLATE template0"))


def test_the_planners_statistics_never_quote_anyone(open_site, new_database, postgresql):
    site = open_site(db=new_database())
    for name in ("stays", "leaver-a", "leaver-b"):
        site.visit(f"/?id={name}").submit().submit(occupation=f"job of {name}")
    run(site.db, "ANALYZE")
    for name in ("leaver-a", "leaver-b"):
        withdraw(site.db, name)
    content = on_disk(site.db, postgresql)
    assert b"job of stays" in content and b"leaver-" not in content


def test_a_role_that_is_not_the_owner_serves_and_says_what_it_cannot_erase(
    open_site, new_database, postgresql
):
    owner = open_site(db=new_database()).db
    site = open_site(db=as_other_role(owner))
    site.visit("/?id=leaver").go_to(SECOND_TASK)
    with pytest.raises(ValueError, match="owner") as error:
        withdraw(site.db, "leaver")
    assert error.value.traces and b"leaver" in on_disk(owner, postgresql)
    assert export_study(site.db).withdrawn == ("P0001",)
    assert withdraw(owner, "P0001") == "P0001" and b"leaver" not in on_disk(owner, postgresql)


@pytest.mark.parametrize("holding", ["a snapshot", "a lock"])
def test_an_open_transaction_is_named_and_holds_nobody_up(
    open_site, new_database, postgresql, holding
):
    site = open_site(db=new_database())
    tab, _ = (site.visit(f"/?id={name}").submit() for name in ("stays", "leaver"))
    with ThreadPoolExecutor() as pool, psycopg.connect(site.db) as other:
        other.execute("SET idle_in_transaction_session_timeout = '10s'")
        if holding == "a snapshot":
            other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        else:
            other.execute("LOCK participants IN ACCESS SHARE MODE")
        withdrawal = pool.submit(withdraw, site.db, "leaver")
        time.sleep(0.3)
        assert tab.go_to(SECOND_TASK).status == 200
        assert withdrawal.exception().traces
        other.execute("SELECT 1")  # it was not waited out
    assert b"leaver" in on_disk(site.db, postgresql)
    withdraw(site.db, "P0002")
    assert b"leaver" not in on_disk(site.db, postgresql)


def test_schema_2_is_read_as_it_is_and_goes_on_once_its_owner_has_served_it(
    schema_2, open_site, postgresql, tmp_path
):
    owner, people = schema_2
    other = as_other_role(owner)
    before = export_study(other)
    sent = before.responses.groupby("participant")[["initial", "answer"]].count().sum(axis=1)
    assert sent.tolist() == [len(person["answers"]) for person in people]
    back_up(other, tmp_path / "copy.sqlite")
    assert export_study(tmp_path / "copy.sqlite").responses.equals(before.responses)
    withdraw(owner, "scripted0")
    assert b"scripted0" not in on_disk(owner, postgresql)
    with pytest.raises(ValueError, match="owner's role"):
        open_site(SCHEMA_2, other)
    assert run(owner, "SELECT schema_version FROM study") == [(2,)]
    open_site(SCHEMA_2, owner)
    site = open_site(SCHEMA_2, other)
    site.app.permanent_session_lifetime = timedelta(days=36_500)  # the saved cookies grow old
    tab = site.visit("/nowhere")
    tab.client.set_cookie(*people[3]["cookie"])
    assert tab.open("/study").title == people[3]["page"]
    tab.submit(answer="no", confidence="1")
    after = export_study(other)
    assert after.bonuses.equals(before.bonuses[1:].reset_index(drop=True))
    assert after.responses["version"].eq(2).sum() == 1


@pytest.mark.parametrize(
    "address",
    [
        "postgres://me:hunter2@127.0.0.1:{port}/x",
        " postgresql://me:hunter2@127.0.0.1:{port}/x",
        "postgresql://me:a@hunter2@127.0.0.1:{port}/x",
        "postgresql://me:hunter2",
        "postgresql://127.0.0.1:{port}/x?password=hunter2",
        "host=127.0.0.1 port={port} password=hunter2",
        "'postgresql://me:hunter2@127.0.0.1:{port}/x'",
        "postgresql://127.0.0.1:{port}/x password=hunter2",
        "me:hunter2@127.0.0.1",
        "mysql://me:hunter2@127.0.0.1/x",
    ],
)
def test_no_address_is_printed_or_made_into_a_file(
    address, open_site, servers, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError) as error:
        open_site(db=address.format(port=servers.free_port()))
    assert error.value.parameters == ["db"] and "hunter2" not in str(error.value)
    assert not list(tmp_path.iterdir())
