"""Files, folders and lazy frames give the audit of the data frame."""

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

from fairkit import InputError
from fairkit.auditing import _batches, _engines, _scores, audit

ENGINES = {
    "dask": lambda path: dd.read_parquet(path),
    "duckdb": lambda path: duckdb.read_parquet(f"{path}/*.parquet"),
    "polars": lambda path: pl.scan_parquet(f"{path}/*.parquet"),
    "folder": lambda path: path,
}
OPTIONS = {
    "decisions": {"sensitive": ["g", "h"], "decision": "d", "by": "day", "period": "month"},
    "scores": {
        "sensitive": ["g", "x"],
        "cuts": {"x": [0.7]},
        "score": "s",
        "top": 0.3,
        "target": "y",
        "weight": "w",
        "fp_cost": "w",
        "fn_cost": 2,
        "missing": ["d", "s=0.7"],
        "drop_missing": True,
    },
    "amounts": {"sensitive": "g", "decision": "x", "count": "h"},
    "probabilities": {"group_probabilities": ["p", "q"], "decision": "d"},
}


@pytest.fixture(scope="module")
def table(simulated):
    table = simulated(2, 1000).astype({"s": np.float32, "x": np.float32})
    table.loc[:19, "g"] = None
    table.loc[20:29, ["s", "x"]] = np.float32(0.7)
    table["day"] = pd.date_range("2024-01-01", periods=len(table), freq="2h")
    table["p"] = (table["w"] / 5).clip(0, 1).where(table["g"].notna())
    return table.assign(q=1 - table["p"])


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    table[:400].to_parquet(folder / "part-0.parquet", index=False)
    table[400:].to_parquet(folder / "part-1.parquet", index=False)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.filterwarnings("ignore:Left out", "ignore:Scores are tied")
@pytest.mark.parametrize("case", OPTIONS)
def test_each_engine_gives_the_frames_audit(table, folder, monkeypatch, case):
    monkeypatch.setattr(_scores, "_MAX_EXACT", 0)
    expected = audit(table, **OPTIONS[case])
    for engine, scan in ENGINES.items():
        found = audit(scan(folder), **OPTIONS[case])
        # An engine sums a single-precision number as stored, and not as its shortest decimal.
        assert_frame_equal(found.groups, expected.groups, rtol=1e-4, atol=1e-6, obj=engine)
        for name in ("findings", "warnings", "median", "threshold"):
            assert getattr(found, name) == getattr(expected, name), engine


def test_single_precision_reaches_its_threshold_in_an_engine():
    frame = pl.LazyFrame({"g": ["a", "b"] * 50, "s": np.float32([0.7, 0.7, 0.7, 0.1] * 25)})
    result = audit(frame, sensitive="g", score="s", threshold=0.7)
    assert (result.groups["selection_rate"].tolist(), result.median) == ([1, 0.5], 0.7)


def test_only_counts_leave_the_engine(folder, monkeypatch):
    sizes, collect = [], _engines.EngineSource._collect

    def measured(*arguments):
        sizes.append(len(counts := collect(*arguments)))
        return counts

    monkeypatch.setattr(_engines.EngineSource, "_collect", measured)
    audit(ENGINES["duckdb"](folder), sensitive="h", decision="d")
    audit(ENGINES["duckdb"](folder), sensitive="h", decision="x")
    assert sizes == [4, 2, 2]


@pytest.mark.parametrize("options", [{"controls": "x"}, {"weight": "text"}, {"by": "absent"}])
def test_what_an_engine_cannot_do_is_refused_before_any_work(options):
    query = "select 'a' g, 1 d, 1.0 x, '1' as text from range(9) where error('was run') is null"
    with pytest.raises(InputError):
        audit(duckdb.sql(query), sensitive="g", decision="d", **options)


def test_an_engines_bad_numbers_are_counted():
    frame = pl.LazyFrame({"g": list("abab"), "s": [1.0, np.inf, 2.0, np.nan]})
    with pytest.raises(InputError) as refusal:
        audit(frame, sensitive="g", score="s")
    assert (refusal.value.row, refusal.value.n_rows) == (None, 1)


def test_a_partitioned_folder_and_one_that_is_no_table(table, tmp_path):
    table.to_parquet(tmp_path / "log", partition_cols=["job"])
    options = {"sensitive": "job", "decision": "d", "controls": "x"}
    assert_frame_equal(audit(tmp_path / "log", **options).groups, audit(table, **options).groups)
    (tmp_path / "log" / "z.parquet").write_text("not Parquet")
    (tmp_path / "empty").mkdir()
    for name in ("log", "empty"):
        with pytest.raises(InputError, match=name):
            audit(tmp_path / name, **options)


@pytest.mark.filterwarnings("ignore:Scores are tied")
def test_a_frame_a_file_and_a_second_reading_agree(simulated, tmp_path, monkeypatch):
    table = simulated(2)
    table.loc[:19, "g"] = None
    table.to_csv(tmp_path / "t.csv", index=False)
    options = {"sensitive": ["job", "h"], "score": "s", "top": 0.3, "target": "y", "controls": "x"}
    expected = audit(table, **options).groups
    assert_frame_equal(audit(table.set_index("h"), **options).groups, expected)
    assert_frame_equal(audit(pl.read_csv(tmp_path / "t.csv"), **options).groups, expected)
    monkeypatch.setattr(_batches, "_BYTES_ON_DISK", 0)
    assert_frame_equal(audit(tmp_path / "t.csv", **options).groups, expected)


def test_a_folders_files_may_repeat_their_key_and_differ_in_their_types(tmp_path):
    rows = pd.DataFrame({"sex": ["f", "m"] * 200, "s": [1, 2, 2, 2] * 100, "month": [1, 10] * 200})
    pl.from_pandas(rows).write_parquet(tmp_path / "log", partition_by="month")
    (tmp_path / "log" / "month=0").mkdir()
    more = pd.DataFrame({"sex": None, "s": [0.5, 2.5] * 20})
    more.to_parquet(tmp_path / "log" / "month=0" / "first.parquet")
    options = {"sensitive": "sex", "score": "s", "threshold": 2, "by": "month"}
    expected = audit(pd.concat([more.assign(month=0), rows]), **options)
    assert_frame_equal(audit(tmp_path / "log", **options).groups, expected.groups)


def test_a_frame_of_arrow_types_gives_the_same_audit():
    days = pd.to_datetime(["2024-01-05", "2024-02-05"]).repeat(200)
    rows = pd.DataFrame(
        {"sex": ["f", "m", "m", None] * 100, "d": [0, 1, 1, 1, 1] * 80, "day": days}
    )
    typed = pl.from_pandas(rows).cast({"sex": pl.Categorical, "day": pl.Date})
    options = {"sensitive": "sex", "decision": "d", "by": "day", "period": "month"}
    found = audit(typed.to_arrow().to_pandas(types_mapper=pd.ArrowDtype), **options)
    assert_frame_equal(found.segments, audit(rows, **options).segments)
