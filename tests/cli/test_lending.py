from pathlib import Path

import pandas as pd
import pytest

from fairkit.reports import summarize
from fairkit.simulation import Firm, LendingEcosystem
from fairkit.simulation.lending import compare_scenarios

SAMPLE = Path(__file__).parents[2] / "datasets" / "lending_firms.toml"
FIRM = "[[firms]]\nthreshold = 0.7\nsophistication = 0.9\n"


@pytest.fixture
def simulate(cli, tmp_path):
    def run(*args):
        return cli("simulate", "lending", *args, "--runs", 3, "--cycles", 2, "--out", tmp_path)

    return run


def test_a_file_and_a_named_scenario_give_the_figures_of_the_library(simulate, tmp_path):
    done = simulate(SAMPLE, "Two_Firms", "--seed", 4)
    assert done.status == 0
    assert "credit union" in done.out
    assert "1/1" in done.err
    table = pd.read_csv(tmp_path / "lending.csv").set_index("scenario")
    assert table.index.unique().tolist() == ["lending_firms", "Two_Firms"]
    expected = LendingEcosystem([Firm(0.8, 0.9), Firm(0.7, 0.7)]).run(2, 3, 4).summary
    pd.testing.assert_frame_equal(table.loc["Two_Firms"].reset_index(drop=True), expected)
    assert (tmp_path / "lending.png").read_bytes().startswith(b"\x89PNG")


def test_every_listed_scenario_exists(cli):
    names = [line.split()[0] for line in cli("simulate", "lending", "--list").out.splitlines()[2:]]
    assert len({repr(LendingEcosystem.from_scenario(name)) for name in names}) == 10


def test_names_stay_text(simulate, tmp_path):
    (tmp_path / "a.toml").write_text(FIRM + 'name = "=1+1 [red]"')
    done = simulate(tmp_path / "a.toml", "--quiet")
    assert ("=1+1 [red]" in done.out, done.err) == (True, "")
    assert pd.read_csv(tmp_path / "lending.csv")["firm"][0] == "'=1+1 [red]"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text(SAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert LendingEcosystem.from_toml(path) == LendingEcosystem.from_toml(SAMPLE)
    path.write_text(SAMPLE.read_text(), encoding="utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        LendingEcosystem.from_toml(path)
    assert LendingEcosystem.from_toml(path, encoding="utf-16") == LendingEcosystem.from_toml(SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "firms is missing"),
        (FIRM.replace("[[firms]]", "[firms]"), "double brackets"),
        (FIRM.replace("firms", "firm"), "Did you mean 'firms'"),
        (FIRM.replace("threshold", "Threshold"), "Did you mean 'threshold'"),
        (FIRM.replace("0.7", "0,7"), "line 2"),
        (FIRM + FIRM.replace("0.7", "70"), "firms[2]: threshold must be a number from 0 to 1"),
        (FIRM + "[[firms]]\nthreshold = 0.5", "firms[2].sophistication is missing"),
        (FIRM + "n_individuals = 500", "move it above"),
        ("n_runs = 5\n" + FIRM, "--runs"),
        ("n_individuals = 1.000\n" + FIRM, "whole number"),
    ],
)
def test_a_faulty_file_gets_one_line(simulate, tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    done = simulate(tmp_path / "a.toml")
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "a.toml" in done.err
    assert message in done.err


def test_an_unknown_scenario_or_file(simulate):
    assert "Did you mean 'two-firms'" in simulate("two-firm").err
    assert "absent.toml: No such file" in simulate("absent.toml").err


def starting_at(protected, other):
    means = {"protected": protected, "other": other}
    return LendingEcosystem([Firm(0.7, 0.9)], quality_mean=means, quality_sd=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("starts", "n_runs", "opening"),
    [
        ([(0.6, 0.8)], 9, "The protected group is approved less often"),
        ([(0.8, 0.6)], 9, "The other group is approved less often"),
        ([(0.8, 0.8)], 9, "Neither group is shown"),
        ([(0.6, 0.8)], 1, "There are too few runs"),
        ([(0, 0.8)], 9, "There is no gap to report"),
        ([(0.5, 0.8), (0.8, 0.8)], 9, "Of these simulated markets, B treats the two groups most"),
        ([(0.8, 0.8), (0.5, 0.8), (0.8, 0.8)], 9, "Of these simulated markets, A has a smaller"),
        ([(0.6, 0.8), (0.6, 0.8)], 9, "None of these"),
        ([(0.6, 0.8), (0.6, 0.8), (0, 0.8)], 9, "None of these"),
    ],
)
def test_the_answer_comes_first_and_claims_only_what_is_shown(starts, n_runs, opening):
    markets = {"ABC"[i]: starting_at(*start) for i, start in enumerate(starts)}
    text = summarize(compare_scenarios(markets, n_cycles=1, n_runs=n_runs, random_state=0))
    assert text.startswith(opening)
    assert "nan" not in text
    assert ("That leaves out C" in text) == ((0, 0.8) in starts[2:])
