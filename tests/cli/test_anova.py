import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fairkit.stats import art_analysis, art_sentences

SAMPLE = Path(__file__).resolve().parents[2] / "datasets" / "advice_trust.csv"
SUBJECT = ["--within", "session", "--subject", "participant"]
OPTIONS = ["--dv", "trust", "--between", "explanation,bias", *SUBJECT]


@pytest.fixture
def sample():
    return pd.read_csv(SAMPLE)


@pytest.fixture
def run_on(cli, tmp_path):
    def run(table, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        return cli("anova", tmp_path / "table.csv", *options)

    return run


def test_prints_and_writes_what_the_library_finds(cli, tmp_path):
    done = cli("anova", SAMPLE, *OPTIONS, "--contrasts", "session,bias:session", "--out", tmp_path)
    expected = art_analysis(
        SAMPLE, dv="trust", between=["explanation", "bias"], within="session", subject="participant"
    ).tests
    assert (done.status, done.err) == (0, "")
    written = (tmp_path / "sentences.txt").read_text(encoding="utf-8")
    for term, sentence in art_sentences(expected).items():
        assert f"{term}: {sentence}" in done.out
        assert f"{term}: {sentence}" in written
    assert_frame_equal(pd.read_csv(tmp_path / "anova.csv"), expected)
    pairs = pd.read_csv(tmp_path / "contrasts.csv")
    assert pairs["term"].tolist() == ["session"] * 3 + ["bias:session"] * 15
    assert pairs["level_2"].iloc[-1] == "high, 3"
    assert (tmp_path / "interaction.png").read_bytes().startswith(b"\x89PNG")


def test_a_rerun_removes_stale_results_and_keeps_the_users_files(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cli("anova", SAMPLE, *OPTIONS, "--contrasts", "session", "--out", tmp_path)
    assert (tmp_path / "contrasts.csv").exists()
    cli("anova", SAMPLE, *OPTIONS, "--out", tmp_path, "--format", "latex")
    names = {path.name for path in tmp_path.iterdir()}
    assert {"notes.txt", "anova.tex"} <= names and not {"contrasts.csv", "anova.csv"} & names


def test_a_spreadsheets_file_gives_the_same_result(cli, sample, tmp_path):
    text = sample.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "saved.csv").write_text(f"Trust study\n\n{text}\n;;;;\n", encoding="utf-8-sig")
    sample.to_excel(tmp_path / "saved.xlsx", index=False)
    expected = cli("anova", SAMPLE, *OPTIONS).out
    for name in ("saved.csv", "saved.xlsx"):
        assert cli("anova", tmp_path / name, *OPTIONS).out == expected


@pytest.mark.parametrize(
    ("table_format", "name", "row"),
    [
        ("markdown", "contrasts.md", r"| bias, in % | \<b>a\|b | =1+1 \& x\_y |"),
        ("latex", "contrasts.tex", r"bias, in \% & $<$b$>$a$|$b & =1+1 \& x\_y &"),
        ("csv", "contrasts.csv", '"bias, in %",<b>a|b,\'=1+1 & x_y,'),
    ],
)
def test_users_text_stays_text(run_on, sample, tmp_path, table_format, name, row):
    sample["bias, in %"] = sample["bias"].map({"low": "<b>a|b", "high": "=1+1 & x_y"})
    options = ["--dv", "trust", "--between", "bias, in %", "--contrasts", "bias, in %"]
    assert run_on(sample, *options, "--out", tmp_path, "--format", table_format).status == 0
    assert row in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("table_format", ["markdown", "latex"])
def test_escape_codes_are_shown_as_text(run_on, sample, tmp_path, table_format):
    sample["bias\x1b[1m"] = sample["bias"].replace("low", "\x1b[31mlow\x07")
    options = ["--dv", "trust", "--between", "bias\x1b[1m", "--contrasts", "bias\x1b[1m"]
    done = run_on(sample, *options, "--out", tmp_path / "out", "--format", table_format)
    files = (path for path in (tmp_path / "out").glob("[!.]*") if path.suffix != ".png")
    for text in (done.out, *(path.read_text(encoding="utf-8") for path in files)):
        assert "x1b" in text and not {"\x1b", "\x07"} & set(text)


def test_the_user_orders_the_levels(run_on, sample, tmp_path):
    order = ["--order", "session=3,1", "--order", "Bias=high", "--out", tmp_path / "out"]
    assert run_on(sample, *OPTIONS, *order).status == 0
    cells = pd.read_csv(tmp_path / "out" / "cells.csv")
    assert cells["session"].unique().tolist() == [3, 1, 2]
    assert cells["bias"].unique().tolist() == ["high", "low"]


@pytest.mark.filterwarnings("default::fairkit.TableWarning")
def test_levels_keep_their_names(run_on, sample):
    sample["session"] = sample["session"].map({1: "10", 2: "None", 3: "2"})
    sample["bias"] = sample["bias"].replace("low", "NA")
    done = run_on(sample, *OPTIONS)
    assert "session: '10', 'None', '2'" in done.out
    assert "'NA' in column 'bias' counts as a name" in done.err


def test_blanks_are_dropped_only_on_request(run_on, sample):
    expected = run_on(sample.drop(index=4), *OPTIONS).out.partition("We analysed")[0]
    sample.loc[4, "trust"] = None
    refused = run_on(sample, *OPTIONS)
    assert refused.status == 2
    assert "row 6" in refused.err and "--drop-missing" in refused.err
    done = run_on(sample, *OPTIONS, "--drop-missing")
    assert done.out.startswith(f"Left out 1 of 140 rows with a blank: 1 in 'trust'.\n{expected}")


def test_cross_check_shows_the_permutation_test(run_on, sample):
    options = ["--dv", "trust", "--between", "bias", "--subject", "participant"]
    averaged = run_on(sample, *options, "--aggregate", "mean", "--cross-check")
    assert "between subjects" in averaged.out and "p (permutation)" in averaged.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([*OPTIONS, "--model", "strata"], "'P17', 'P18', 'P40'. Use --model mixed"),
        ([*OPTIONS, "--contrasts", "sesion"], "Did you mean 'session'?"),
        ([*OPTIONS, "--format", "latex"], "needs --out"),
        ([*OPTIONS, "--out", "table.tex"], "must be a folder"),
        ([*OPTIONS, "--order", "low,high"], "--order needs a column"),
        ([*OPTIONS, "--order", "bias=lo"], "'low'"),
        (["--dv", "trust"], "--between or --within"),
        (["--dv", "trust", "--within", "session"], "--within needs --subject"),
        (["--dv", "trust", "--between", "participant,bias"], "if it is an id"),
        (["--dv", "trust", "--between", "trust"], "more than once"),
        (["--dv", "bias", "--between", "session"], "'bias'"),
    ],
)
def test_errors_take_one_line(cli, options, message):
    done = cli("anova", SAMPLE, *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert done.err.count("\n") == 1


@pytest.mark.filterwarnings("default::fairkit.TableWarning")
def test_a_numeric_factor_is_read_by_its_values(run_on):
    doses = ["0.5", "0.50", "0,5", "0.5", "1", "1", "1", "1"]
    table = pd.DataFrame({"dose": doses, "y": [1, 3, 2, 5, 4, 8, 6, 7]})
    options = ["--dv", "y", "--between", "dose"]
    done = run_on(table, *options, "--contrasts", "Dose")
    assert "F(1, 6)" in done.out and "'0.50' read as '0.5'" in done.err
    assert (
        "'?' in column 'dose' counts as a name" in run_on(table.replace("0,5", "?"), *options).err
    )


def test_output_can_be_redirected_under_a_windows_code_page():
    command = [sys.executable, "-m", "fairkit", "anova", SAMPLE, *OPTIONS]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "ηp²" in done.stdout.decode("utf-8")
