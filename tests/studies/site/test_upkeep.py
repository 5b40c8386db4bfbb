"""Withdrawal, backup and the export's folder, on either database."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from fairkit.studies import back_up, export_study, withdraw

THIRD_TASK = "Part 1: listing 3 "


def files_of(site, request):
    """The database's files, with all that is in memory written out."""
    if isinstance(site.db, Path):
        return site.db.parent.glob("study.sqlite*")
    site.change("CHECKPOINT")
    (number,) = site.column("SELECT oid FROM pg_database WHERE datname = current_database()")
    return (request.getfixturevalue("postgresql")[1] / "base" / str(number)).iterdir()


def test_a_withdrawal_leaves_nothing_on_disk_while_the_site_runs(site, either_db, cli, request):
    stays = site.visit("/?id=remaining").go_to(THIRD_TASK)
    leaves = site.visit("/?PROLIFIC_PID=Leaver77").go_to(THIRD_TASK, occupation="beekeeper")
    result = cli("study", "withdraw", "--db", site.db, "leaver77")
    assert result.status == 0 and "Deleted P0002" in result.out
    assert leaves.submit().status == 403 and stays.submit().status == 200
    site.visit().submit()
    export = export_study(site.db)
    assert export.bonuses["participant"].tolist() == ["P0001", "P0003"]
    assert export.responses["bid"].count() == 3 and export.withdrawn == ("P0002",)
    content = b"".join(path.read_bytes() for path in files_of(site, request)).lower()
    assert b"remaining" in content and b"leaver77" not in content and b"beekeeper" not in content


def test_a_withdrawal_never_guesses(site):
    site.visit("/?id=P0002").submit()
    site.visit("/?id=other").submit()
    for name, message in (("p0002", "one person's label and another's"), ("x", "Nobody in")):
        with pytest.raises(ValueError, match=message):
            withdraw(site.db, name)
    assert withdraw(site.db, "p0001") == "P0001"


def test_a_backup_is_private_whole_and_can_be_served(site, open_site, either_db, tmp_path, cli):
    tab, copy = site.visit("/?id=a").go_to(THIRD_TASK), tmp_path / "new" / "backup.sqlite"
    assert cli("study", "backup", "--db", site.db, "--out", copy).status == 0
    assert copy.stat().st_mode & 0o077 == 0 and list(copy.parent.iterdir()) == [copy]
    pd.testing.assert_frame_equal(export_study(copy).responses, export_study(site.db).responses)
    tab.client.application = open_site(db=copy).app
    assert tab.submit().title.startswith("Part 1: listing 4 ")
    with pytest.raises(ValueError, match="exists already"):
        back_up(site.db, copy)


def test_prolific_gets_a_line_for_each_bonus_and_nothing_else(site, tmp_path):
    site.visit("/?PROLIFIC_PID=paid").go_to("Your results")
    site.visit("/?PROLIFIC_PID=nothing").go_to("Your results", bid="0")
    site.visit("/?PROLIFIC_PID=left").submit()
    export, listed = export_study(site.db), tmp_path / "out" / "bonuses-prolific.csv"
    export.save(listed.parent)
    assert listed.read_text() == f"paid,{export.bonuses['bonus'][0]:.2f}\n"
    assert all(path.stat().st_mode & 0o077 == 0 for path in listed.parent.glob("bonuses*"))
    withdraw(site.db, "paid")
    export_study(site.db).save(listed.parent)
    assert not listed.exists()


@pytest.mark.parametrize("links", [("/?id=a", "/?id=b"), ("/", "/")])
def test_another_databases_bonus_list_is_replaced_only_when_asked(open_site, tmp_path, cli, links):
    sites, out = (open_site(), open_site(db=tmp_path / "other.sqlite")), tmp_path / "out"
    tab, _ = (site.visit(link).submit() for site, link in zip(sites, links, strict=True))
    for _ in range(2):
        assert cli("bidding", "export", "--db", sites[0].db, "--out", out).status == 0
        tab.go_to("Your results")
    before = {path: path.read_bytes() for path in out.iterdir()}
    command = ["bidding", "export", "--db", sites[1].db, "--out", out]
    assert "another database" in (result := cli(*command)).err and "--force" in result.err
    assert {path: path.read_bytes() for path in out.iterdir()} == before
    assert cli(*command, "--force").status == 0
    assert (out / "bonuses.csv").read_bytes() != before[out / "bonuses.csv"]


def test_withdrawing_the_only_person_leaves_an_empty_export(site, either_db, tmp_path, cli):
    site.visit("/?PROLIFIC_PID=Leaver77").go_to("Thank you", comments="beekeeper")
    export = ["study", "export", "--db", site.db, "--out", tmp_path / "out"]
    assert cli(*export).status == 0
    withdraw(site.db, "Leaver77")
    assert cli(*export).status == 0
    content = "".join(path.read_text("utf-8") for path in (tmp_path / "out").iterdir())
    assert "Leaver77" not in content and "beekeeper" not in content
    assert pd.read_csv(tmp_path / "out" / "responses.csv").empty
    counts = pd.read_csv(tmp_path / "out" / "participation.csv").iloc[0].to_dict()
    assert counts == {"started": 1, "finished": 0, "declined": 0, "withdrawn": 1}


def test_a_reader_of_the_file_is_named_and_holds_nobody_up(site):
    tab = site.visit().submit()
    site.visit("/?id=leaver").submit()
    with closing(sqlite3.connect(site.db)) as reader, ThreadPoolExecutor() as pool:
        reader.executescript("BEGIN; SELECT * FROM participants")
        withdrawal = pool.submit(withdraw, site.db, "leaver")
        assert tab.go_to(THIRD_TASK).status == 200
        assert withdrawal.exception().traces
    assert withdraw(site.db, "P0002") == "P0002"
    assert all(b"leaver" not in path.read_bytes() for path in site.db.parent.glob("study.sqlite*"))
