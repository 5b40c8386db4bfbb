import inspect
import re
from pathlib import Path

import pandas as pd
import pytest

from fairkit.cli import _bidding
from fairkit.studies.bidding import StudyDesign, simulate_responses
from fairkit.studies.bidding._simulation import Behavior

DATASETS = Path(__file__).resolve().parents[2] / "datasets"


def test_simulate_then_analyze_marks_every_output_as_simulated(cli, tmp_path):
    design, responses, out = tmp_path / "design.json", tmp_path / "pilot.csv", tmp_path / "out"
    StudyDesign.builtin().save(design)
    options = ["--participants", 120, "--advice-weight", 0.8, "--dropout", 0.1]
    assert cli("bidding", "simulate", design, *options, "--out", responses).status == 0
    result = cli("bidding", "analyze", responses, "--design", design, "--out", out)
    assert result.status == 0
    assert "SIMULATED" in result.out and "unfinished" in result.out
    assert (
        "differ (p < .001); bids shift against Black hosts with the high-bias model" in result.out
    )

    tables = {path.stem: pd.read_csv(path) for path in out.glob("*.csv")}
    assert set(tables) == {"participants", "exclusions", "tests", "summary", "tasks", "influence"}
    assert all(table["simulated"].all() for table in tables.values())
    assert len(tables["participants"]) + len(tables["exclusions"]) == 120
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "not evidence about people" in page and "Of 120 simulated entries" in page
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/svg"] * 6


def test_power_writes_its_table_and_plot(cli, tmp_path):
    result = cli("bidding", "power", "--sizes", "40,80", "--studies", 2, "--out", tmp_path)
    assert result.status == 0 and "SIMULATED" in result.out
    assert set(pd.read_csv(tmp_path / "power.csv")["n_participants"]) == {40, 80}
    assert (tmp_path / "power.png").stat().st_size > 10_000


@pytest.mark.parametrize("function", [_bidding.simulate, _bidding.power, simulate_responses])
def test_the_commands_assume_what_the_library_does(function):
    parameters = inspect.signature(function).parameters
    assert {name: parameters[name].default for name in vars(Behavior())} == vars(Behavior())


def test_real_responses_are_never_overwritten(cli, tmp_path):
    real = tmp_path / "participants.csv"
    assert cli("bidding", "simulate", "--participants", 5, "--out", real).status == 0
    assert cli("bidding", "simulate", "--participants", 5, "--out", real).status == 0
    typed = pd.read_csv(DATASETS / "bidding_responses.csv").drop(columns="simulated").to_csv()
    real.write_text(typed)
    assert "--force" in cli("bidding", "simulate", "--out", real).err
    assert "would overwrite" in cli("bidding", "analyze", real, "--out", tmp_path).err
    assert real.read_text() == typed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "bid"], "two parts"),
        (["--column", "bid=Offer"], "has no column 'Offer'"),
        (["--treatment", "1=placebo"], "'placebo', which is not a treatment"),
        (["--min-bid", "1000"], "no control participant is left"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, tmp_path, options, message):
    out = tmp_path / "out"
    result = cli("bidding", "analyze", DATASETS / "bidding_responses.csv", *options, "--out", out)
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert not out.exists()
