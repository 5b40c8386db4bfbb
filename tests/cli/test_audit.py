import json
import re

import numpy as np
import pandas as pd
import pytest

from fairkit._io import blocks
from fairkit.datasets import make_review_market
from fairkit.metrics import financial_cost, gap_report, group_report
from fairkit.reports.page import Report

# The command prints these, and the tests read them from its standard error.
pytestmark = pytest.mark.filterwarnings(
    "always::fairkit.FairnessWarning", "always::fairkit.TableWarning"
)
ROLES = ["--target", "y", "--sensitive", "sex"]
DECIDED = [*ROLES, "--decision", "p"]
SMALL = "y,p,sex\n1,1,f\n0,0,f\n1,0,f\n0,0,f\n1,1,m\n0,1,m\n1,1,m\n0,0,m\n"


def cut_into_chunks(monkeypatch, cells):
    monkeypatch.setattr(blocks, "CELLS_PER_BLOCK", cells)
    monkeypatch.setattr(blocks, "_CHARACTERS_PER_BLOCK", 4 * cells - 11)
    monkeypatch.setattr(blocks, "_LINES_TO_JUDGE_BY", 2)


@pytest.fixture
def audit(cli, tmp_path, monkeypatch):
    """Audits a path or a CSV's text. Drawing is slow, so only the test of the report does it."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options, draw=False):
        if isinstance(table, str):
            (tmp_path / "table.csv").write_text(table, encoding="utf-8")
            table = "table.csv"
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr("fairkit.reports._audit._page", lambda *_, **__: Report(""))
            result = cli("audit", table, *options)
        if "--json" in options and result.status < 2:
            result.json = json.loads(result.out)
            result.groups = pd.DataFrame(result.json["groups"]).set_index("group")
        return result

    return run


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    score = rng.random(600).round(2)
    frame = pd.DataFrame(
        {
            "y": np.where(rng.random(600) < score, "yes", "no"),
            "p": np.where(score >= 0.4, "yes", "no"),
            "score": score,
            "sex": rng.choice(["Female", "Male"], 600),
            "band": rng.choice([2, 10, 30], 600),
            "w": rng.gamma(2, size=600).round(3),
            "loss": rng.gamma(2, 500, 600).round(2),
        }
    )
    return frame.sort_values(["sex", "y"])  # so that early chunks lack a group and a label


@pytest.mark.parametrize(
    ("suffix", "cells"), [("csv", 10**6), ("csv.gz", 700), ("parquet", 500), ("xlsx", 2000)]
)
def test_any_format_and_chunking_give_the_librarys_tables(
    audit, table, tmp_path, monkeypatch, suffix, cells
):
    path = tmp_path / f"t.{suffix}"
    write = {"parquet": table.to_parquet, "xlsx": table.to_excel}.get(suffix, table.to_csv)
    write(path, index=False)
    cut_into_chunks(monkeypatch, cells)
    result = audit(
        path,
        *["--target", "y", "--sensitive", "sex,band", "--score", "score", "--threshold", 0.4],
        *["--weight", "w", "--fp-cost", "female=2,Male=1", "--fn-cost", "loss", "--json"],
        *["--favorable", "no", "--confidence", 0.9, "--min-group-size", 1],
    )
    rows = {"sensitive_features": table[["sex", "band"]], "sample_weight": table["w"]}
    costs = {"fp_cost": {"Female": 2, "Male": 1}, "fn_cost": table["loss"]}
    groups = group_report(table["y"], table["p"], confidence=0.9, **rows, **costs)
    gaps = gap_report(table["y"], table["p"], favorable_label="no", confidence=0.9, **rows)
    combined = result.groups.query("attribute == 'sex × band'")
    assert list(combined.index) == [f"{sex} × {band}" for sex, band in groups.index]
    np.testing.assert_allclose(combined[groups.columns], groups)
    np.testing.assert_allclose([gap["gap"] for gap in result.json["gaps"].values()], gaps["gap"])
    assert result.json["overall"]["cost"] == pytest.approx(
        financial_cost(table["y"], table["p"], **rows, **costs)
    )
    written = pd.read_csv("fairkit-audit/groups.csv").drop(columns="group")
    pd.testing.assert_frame_equal(written, result.groups.reset_index(drop=True))


@pytest.mark.parametrize(
    "decision",
    [
        ["--score", "decile_score", "--threshold", 5],
        [
            "--decision",
            "score_text",
            "--positive-decision",
            "High",
            "--positive-decision",
            "medium",
        ],
    ],
)
def test_compas_gives_the_published_error_rates(audit, shared, decision):
    roles = ["--target", "two_year_recid", "--sensitive", "race", "--favorable", 0]
    result = audit(shared / "data" / "compas_two_year.csv.gz", *roles, *decision, "--json")
    rates = result.groups.loc[["African-American", "Caucasian"]].round(4)
    assert rates["false_positive_rate"].tolist() == [0.4485, 0.2345]
    assert rates["false_negative_rate"].tolist() == [0.2799, 0.4772]
    rule = result.json["eighty_percent_rule"]
    assert (rule["met"], rule["groups_below"]) == (False, ["African-American"])


def test_a_table_of_counts_and_a_folder(audit, tmp_path):
    counts = "sex;hired;n\nf;yes;1.680\nf;no;4.320\nm;yes;420\nm;no;580\n"
    roles = ["--decision", "hired", "--count", "n", "--decimal", ",", "--json"]
    result = audit(counts, "--sensitive", "sex", *roles)
    assert result.groups.loc["f", "shortfall"] == pytest.approx(840)
    frame = pd.read_csv("table.csv", sep=";", thousands=".").assign(f=[1, 1, 0, 0], m=[0, 0, 1, 1])
    frame.to_parquet("log", partition_cols=["hired"])
    result = audit(tmp_path / "log", "--group-probabilities", "f,m", *roles)
    assert result.groups.loc["f", "shortfall"] == pytest.approx(840)


def test_a_threshold_in_percent(audit):
    table = "sex,s\n" + "f,15%\nf,14.9%\nm,15%\n" * 30
    result = audit(table, "--sensitive", "sex", "--score", "s", "--threshold", "15%", "--json")
    assert result.groups["selection_rate"].tolist() == [0.5, 1]


def test_the_review_markets_log_shows_its_gap(audit):
    log = make_review_market(3000, random_state=0).frame
    roles = ["--target", "high_skill", "--decision", "hired", "--sensitive", "group"]
    parity = audit(log.to_csv(), *roles, "--json").json["gaps"]["demographic_parity"]
    assert parity["gap"] == pytest.approx(np.ptp(log.groupby("group")["hired"].mean()))
    assert parity["lowest_group"] == "minority"


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--max-gap", 0.5], 0),
        (["--max-gap", 0.49], 1),
        (["--max-gap", 0.6, "--constraint", "disparate-impact"], 1),
        (["--max-gap", 0.7, "--constraint", "disparate_impact"], 0),
    ],
)
def test_max_gap_sets_the_status(audit, options, status):
    result = audit(SMALL, *DECIDED, *options, "--min-group-size", 1, "--json")
    assert (result.status, result.json["check"]["passed"]) == (status, not status)
    assert ("Failed" if status else "Passed") in result.err


def test_an_undefined_gap_is_null_and_never_passes(audit):
    result = audit(SMALL, *DECIDED, "--json")
    assert result.json["gaps"]["equal_opportunity"]["gap"] is None
    result = audit(SMALL, *DECIDED, "--max-gap", 1, "--constraint", "equal_opportunity")
    assert (result.status, "--min-group-size" in result.err) == (2, True)


def test_exactly_four_fifths_is_in_doubt_and_passes(audit):
    rows = [f"{int(i < n)},{sex}" for sex, n in (("f", 12), ("m", 15)) for i in range(70)]
    options = [*DECIDED[2:], "--constraint", "disparate_impact", "--max-gap", 0.2, "--json"]
    result = audit("\n".join(["p,sex", *rows]), *options)
    rule = result.json["eighty_percent_rule"]
    assert (result.status, rule["verdict"], rule["met"]) == (0, "in doubt", None)


def test_spellings_are_merged_across_chunks(audit, monkeypatch):
    clean = audit(SMALL, *DECIDED, "--json").groups
    cut_into_chunks(monkeypatch, 3)
    messy = "Y;P;Sex\n1,0;TRUE;F\n0;no;f \n1;FALSE;f\n0;no;f\n1;yes;m\n0;1;m\n1;yes;M\n0;0;m\n"
    pd.testing.assert_frame_equal(audit(messy, *DECIDED, "--json").groups, clean)


@pytest.mark.parametrize("cells", [4, 1000])
@pytest.mark.parametrize(
    ("separator", "last", "cost"),
    [(";", "2,5", 1500), (";", "2.5", 1.5), (",", '"2,5"', 1500), (";", "2", None)],
)
def test_a_late_row_settles_the_decimal_mark(audit, monkeypatch, cells, separator, last, cost):
    cut_into_chunks(monkeypatch, cells)
    text = "y;p;sex;c\n0;1;f;1.500\n1;1;m;3\n0;0;m;".replace(";", separator) + last
    result = audit(text, *DECIDED, "--fp-cost", "c", "--fn-cost", 1, "--json")
    if cost is None:
        assert "Row 2, column 'c'" in result.err
    else:
        assert result.groups.loc["f", "cost"] == cost


def test_currencies_cannot_mix_across_chunks(audit, monkeypatch):
    cut_into_chunks(monkeypatch, 4)
    text = "y,p,sex,c\n0,1,f,$4\n1,1,m,€3\n"
    assert "mixes currencies" in audit(text, *DECIDED, "--fp-cost", "c", "--fn-cost", 1).err


def test_rows_with_blanks_can_be_left_out(audit, tmp_path, monkeypatch):
    frame = pd.DataFrame({"y": [0, 1, 1, None, 0, 1], "sex": [1, 2, 1, 2, 2, None]})
    frame.assign(s=np.float32([0.7, 0.7, np.nan, 0.1, 0.1, 0.1])).convert_dtypes().to_parquet(
        "t.pq"
    )
    cut_into_chunks(monkeypatch, 6)
    options = [*ROLES, "--score", "s", "--threshold", 0.7, "--json", "--drop-missing"]
    result = audit(tmp_path / "t.pq", *options)
    assert result.groups["selection_rate"].to_dict() == {1: 1, 2: 0.5}
    assert "Left out 3 of 6 rows" in result.json["warnings"][0]


@pytest.mark.parametrize(
    ("more_rows", "options", "message"),
    [
        ("", ROLES, "Give either --decision"),
        ("", [*DECIDED, "--threshold", 1], "--decision, --threshold and --top each say"),
        ("", [*ROLES, "--decision", "y"], "both --decision and --target. No outcome is needed"),
        ("", [*DECIDED[2:], "--constraint", "equalized_odds"], "needs true outcomes"),
        ("", [*DECIDED, "--reference-group", "x"], "--reference-group: there is no group 'x'"),
        ("", [*DECIDED, "--cut", "age=40"], "--cut: 'age' is not a column of groups"),
        ("", [*DECIDED, "--cut", "sex=40,000"], "without thousands marks"),
        ("", [*DECIDED, "--latest", "--max-gap", 1], "--latest needs --by"),
        ("", [*ROLES, "--score", "p", "--top", "150%"], "below 100%"),
        ("", [*ROLES, "--decision", "pp"], "no column 'pp'. Did you mean 'p'?"),
        ("", [*DECIDED, "--positive", "maybe"], "--positive: there is no value 'maybe'"),
        ("", [*DECIDED, "--favorable", "2"], "--favorable: there is no value '2'"),
        ("", [*DECIDED, "--fp-cost", 1], "give both"),
        ("", [*DECIDED, "--fp-cost", "f=1", "--fn-cost", 1], "no cost for the group 'm'"),
        ("", [*DECIDED, "--max-gap", 5], "--max-gap must be a number from 0 to 1"),
        ("", [*DECIDED, "--constraint", "predictive_parity", "--max-gap", 1], "cannot be 'pred"),
        ("", [*DECIDED, "--constraint", "parity"], "--constraint cannot be 'parity'"),
        ("", [*DECIDED, "--out", "report.html"], "--out must be a folder"),
        ("1,,m\n", DECIDED, "'p' has a missing value in 1 of 9 rows, first in row 10"),
        ("NA,1,m\n", DECIDED, "'y' has a missing value"),
        ("2,1,m\n", DECIDED, "column 'y' has 3: 1 (row 2), 0 (row 3), 2 (row 10)"),
        ("1,0.7,m\n", DECIDED, "Row 10, column 'p': 0.7 is not one of the target's labels"),
        ("1,high,m\n", [*ROLES, "--score", "p", "--threshold", 1], "Row 10, column 'p': 'high'"),
        ("1,-1,m\n", [*ROLES, "--score", "p", "--weight", "p"], "is negative"),
        ("".join(f"1,0.{i},m\n" for i in range(200)), DECIDED, "use --score with --threshold"),
        ("".join(f"1,1,id{i}\n" for i in range(200)), DECIDED, "like an id"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_writes_nothing(audit, tmp_path, more_rows, options, message):
    result = audit(SMALL + more_rows, *options)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1
    assert not (tmp_path / "fairkit-audit").exists()


def test_the_table_is_never_overwritten(audit, tmp_path):
    (tmp_path / "groups.csv").write_text(SMALL)
    assert "would overwrite" in audit(tmp_path / "groups.csv", *DECIDED, "--out", ".").err


def test_the_report_keeps_users_text_as_text(audit, tmp_path):
    table = SMALL.replace(",f", ",<script>$x^$[red]").replace(",m", ",=1+1")
    options = ["--fp-cost", 2, "--fn-cost", 6, "--score", "p", "--min-group-size", 1]
    result = audit(table, *DECIDED, *options, draw=True)
    page = (tmp_path / "fairkit-audit" / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "data:image/svg+xml" in page
    assert "Errors cost 1.00 per row" in page
    assert "<script>$x^$[red]" in result.out
    assert "'=1+1" in (tmp_path / "fairkit-audit" / "groups.csv").read_text(encoding="utf-8")


def test_a_code_for_a_missing_group(audit):
    sizes = (("f", 200, 120), ("m", 200, 124), (".", 60, 60))
    table = "\n".join(["sex,p", *(f"{g},{int(i < k)}" for g, n, k in sizes for i in range(n))])
    assert "may mean that the group is missing. If so, add --missing sex=." in (
        audit(table, *DECIDED[2:]).err
    )
    result = audit(table, *DECIDED[2:], "--missing", ".", "--json").json
    assert result["gaps"]["demographic_parity"]["gap"] == pytest.approx(0.02)
    assert (result["rows"], result["groups"][-1]["n"]) == (460, 60)


def test_selecting_nobody_never_meets_the_rule(audit):
    table = "y,p,sex\n" + "0,0,f\n1,0,f\n0,0,m\n1,0,m\n" * 40
    result = audit(table, *DECIDED, "--json")
    assert result.json["eighty_percent_rule"]["met"] is None
    assert not any("is met" in finding for finding in result.json["findings"])
    result = audit(table, *DECIDED, "--constraint", "disparate_impact", "--max-gap", 0.2)
    assert (result.status, "undefined" in result.err) == (2, True)


def test_amounts_are_reported_without_a_negative_zero(audit, table):
    twins = pd.concat([table.assign(sex="f"), table.assign(sex="m", loss=table["loss"] - 1e-6)])
    roles = ["--sensitive", "sex", "--decision", "loss", "--by", "band", "--controls", "w"]
    result = audit(twins.to_csv(), *roles, draw=True)
    assert result.status == 0 and "+0" in result.out
    assert not re.search(r"-0(\.0+)?(?![.\d])", result.out)


def test_a_qualtrics_export(audit):
    header, body = SMALL.split("\n", 1)
    export = f"{header}\nGood?,Hired?,Sex?\n" + ",".join(['"{""ImportId"":1}"'] * 3) + f"\n{body}"
    clean = audit(SMALL, *DECIDED, "--json").groups
    pd.testing.assert_frame_equal(audit(export, *DECIDED, "--json").groups, clean)


def test_every_option_at_once_and_stale_files_go(audit, table, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(600) % 90, "D")
    text = table.assign(day=days.strftime("%d.%m.%Y 09:30")).to_csv(index=False)
    result = audit(
        text,
        *["--target", "y", "--sensitive", "sex,band", "--cut", "band=10", "--score", "score"],
        *["--top", "25%", "--reference-group", "male", "--controls", "loss,w", "--by", "day"],
        *["--period", "month", "--max-gap", 1, "--latest"],
    )
    assert "Passed: the demographic_parity gap in 2024-03" in result.out
    groups = pd.read_csv("fairkit-audit/groups.csv")
    assert groups["group"][:4].tolist() == ["Female", "Male", "under 10", "10 and over"]
    assert (tmp_path / "fairkit-audit" / "segments.csv").exists()
    audit(SMALL, *DECIDED)
    assert not (tmp_path / "fairkit-audit" / "segments.csv").exists()
