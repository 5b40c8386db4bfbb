import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from fairkit.studies.bidding import StudyDesign, read_listings

SAMPLE = Path(__file__).resolve().parents[2] / "datasets" / "listings.csv"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_races_from_a_second_file_are_joined_to_the_listings(cli):
    table = pd.read_csv(SAMPLE).rename_axis("host_id")
    table.pop("host_race").str[0].rename("Race")[::-1].to_excel("races.xlsx")
    table.to_csv("listings.csv", sep=";", decimal=",")
    races = ["--races", "races.xlsx", "--race-column", "race", "--black", "b", "--white", "w"]
    result = cli("bidding", "design", "listings.csv", "--simulated", *races, "--out", "new/d.json")
    assert result.status == 0 and "Mann-Whitney p" in result.out and "Test gap" in result.out
    design = StudyDesign.load("new/d.json")
    rows = pd.read_csv(SAMPLE).iloc[design.tasks["source"].astype(int) - 2]
    shown = design.features.join(design.tasks["asking_price"])
    assert design.simulated and shown.to_numpy().tolist() == rows.to_numpy().tolist()


@pytest.mark.filterwarnings("default:The design uses:fairkit.TableWarning")
@pytest.mark.filterwarnings("default:The (high|low)-bias model:fairkit.FairnessWarning")
def test_boston_with_a_stand_in_group(cli, shared):
    boston = shared / "data" / "airbnb_boston_2021-12.csv.gz"
    assert "does not infer race" in cli("bidding", "design", boston).err
    result = cli("bidding", "design", boston, "--race-column", "instant_bookable", "--black", "t")
    assert result.status == 0 and "of 1,306 listings" in result.err
    features = StudyDesign.load("design.json").features
    assert (features["host_race"] == "Black").tolist() == features["instant_bookable"].tolist()


@pytest.mark.parametrize(
    ("races", "message"),
    [
        ("host_id,host_race\n1,Black\n1,White", "rows 2 and 3: host_id '1' is both"),
        ("host_id,host_race\n9.1E+17,Black", "a spreadsheet has shortened"),
        ("host_id,host_race\n7,Black", "No host_id of races.csv is in"),
        ("host,host_race\n1,Black", "must share a column"),
        ("host_id,host_race\n1,B\n2,W", "Say which stand for that with black"),
    ],
)
def test_races_that_cannot_be_joined_are_explained(races, message):
    Path("listings.csv").write_text("host_id,price\n1,100\n2,120")
    Path("races.csv").write_text(races)
    with pytest.raises(ValueError, match=message):
        read_listings("listings.csv", races="races.csv", features=["host_race"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("design notes.txt --out notes.txt", "would overwrite"),
        ("design --black B", "need a file of listings"),
        ("serve notes.txt --port 0", "notes.txt is not a design file"),
        ("serve --db notes.txt --port 0", "cannot be opened as a study database"),
        ("serve --db other.db --port 0", "cannot be opened as a study database"),
        ("serve --db absent/study.sqlite --port 0", "there is no folder absent"),
        ("serve --consent notes.txt --port 0", "not UTF-8"),
        ("export", "study.sqlite: No such file"),
        ("export --db other.db", "cannot be opened as a study database"),
    ],
)
def test_a_wrong_file_gets_one_line_and_is_left_as_it_was(cli, arguments, message):
    Path("notes.txt").write_text("Café notes. " * 20, "cp1252")
    with closing(sqlite3.connect("other.db")) as other:
        other.execute("CREATE TABLE recipes (name)")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli("bidding", *arguments.split())
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_busy_port_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in cli("bidding", "serve", "--port", port).err


def test_a_design_is_never_replaced_unasked_and_features_may_be_in_any_case(cli):
    Path("notes.csv").write_text("mine")
    assert "is not a design" in cli("bidding", "design", "--out", "notes.csv").err
    assert Path("notes.csv").read_text() == "mine"
    StudyDesign.builtin().save("design.json")
    features = "Host Race,Host Is Superhost,Beds,N Amenities"
    options = [SAMPLE, "--features", features, "--covariates", "BEDS", "--keep-case"]
    assert "holds another design" in cli("bidding", "design", *options).err
    assert StudyDesign.load("design.json") == StudyDesign.builtin()
    assert cli("bidding", "design", *options, "--force").status == 0
    assert len(StudyDesign.load("design.json").features.columns) == 4
