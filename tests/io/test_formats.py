"""SPSS, Stata and zip files, codes for missing, surveys' question rows, and chunks."""

import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from fairkit import TableWarning
from fairkit._io import blocks
from fairkit._io.labels import label_finder, normalize_label
from fairkit._io.table import TableReader
from fairkit.datasets import read_table

pytestmark = pytest.mark.filterwarnings("error")

CSV = "sex,mood,age,id,town\nFemale,good,31,1,Zürich\nMale,bad,,2,\n,good,45,3,NA\n"
CODED = pd.DataFrame(
    {
        "sex": [1, 2, 9],
        "mood": [5, 1, 5],
        "age": [31, -99, 45],
        "id": [1.0, 2.0, 3.0],
        "town": ["Zürich", "", "NA"],
    }
)
LABELS = {"sex": {1: "Female", 2: "Male", 9: "Refused"}, "mood": {1: "bad", 5: "good"}}


@pytest.fixture
def save(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def assert_same(found, expected):
    assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))


def test_spss_and_stata_give_the_csvs_table(save, tmp_path):
    declared = {"sex": [9], "age": [{"lo": -100, "hi": -1}]}
    pyreadstat.write_sav(
        CODED, tmp_path / "t.sav", variable_value_labels=LABELS, missing_ranges=declared
    )
    pyreadstat.write_dta(
        CODED.assign(sex=[1, 2, "a"], age=[31, "b", 45]),
        tmp_path / "t.dta",
        variable_value_labels={**LABELS, "sex": {1: "Female", 2: "Male", "a": "Refused"}},
        missing_user_values={"sex": ["a"], "age": ["b"]},
    )
    for name in ("t.sav", "t.dta"):
        assert_same(read_table(tmp_path / name), read_table(save(CSV)))
        assert read_table(tmp_path / name, numbers=["mood"])["mood"].tolist() == [5, 1, 5]
        [chunk] = TableReader(tmp_path / name).chunks(["mood", "id"], numbers=["mood"])
        assert chunk.to_dict("list") == {"mood": [5, 1, 5], "id": ["1", "2", "3"]}


def test_labelled_codes_that_were_not_declared_missing(save, tmp_path):
    labels = {**LABELS, "age": {-99: "No answer"}}
    pyreadstat.write_sav(CODED, tmp_path / "t.sav", variable_value_labels=labels)
    with pytest.warns(TableWarning, match="'age' keeps its codes.*is 'No answer'"):
        assert read_table(tmp_path / "t.sav")["sex"].tolist() == ["Female", "Male", "Refused"]
    for codes in (["sex=9", -99], ["refused", "-99"], ["sex=Refused", "no answer"]):
        assert_same(read_table(tmp_path / "t.sav", missing=codes), read_table(save(CSV)))


def test_a_zip_with_one_table(save, tmp_path):
    def pack(**members):
        with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return tmp_path / "t.zip"

    expected, book = read_table(save(CSV)), io.BytesIO()
    expected.to_excel(book, index=False)
    clutter = {"__MACOSX/data/._a.csv": "x", "README.txt": "Notes", "data/": ""}
    tables = {
        "data/A.CSV": CSV,
        "a.xlsx": book.getvalue(),
        "a.parquet": expected.to_parquet(index=False),
    }
    for name, content in tables.items():
        assert_same(read_table(pack(**clutter, **{name: content})), expected)
    with pytest.raises(ValueError, match=r"holds 2 tables, 'a\.csv', 'b\.csv'"):
        read_table(pack(**{"a.csv": CSV, "b.csv": CSV}))
    with pytest.raises(ValueError, match="holds no table"):
        read_table(pack(**{"a.pdf": "x"}))


def test_own_codes_for_missing(save):
    path = save("g;x;n\n.;-99,00;99\nDK;-990;99.000\nf;2,5;-99\ndk.x;99;1\n")
    table = read_table(path, missing=[".", -99, "dk", "N=99"])
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "g": [None, None, "f", "dk.x"],
        "x": [None, -990, 2.5, 99],
        "n": [None, 99_000, None, 1],
    }
    assert read_table(path, missing={"x": [99, -990]})["x"].dropna().tolist() == [-99, 2.5]
    with pytest.warns(TableWarning, match="there is no column 'z'"):
        read_table(path, missing=["z=1"])


@pytest.mark.parametrize(
    ("header", "questions"),
    [
        ("StartDate,Status,Q1", "Anfangsdatum,Antworttyp,Wie alt?"),
        ("ResponseId,Finished,Q1", "Response ID,Finished,Your age"),
        ("V1,V2,Q1", "ResponseID,ResponseSet,Your age"),
        ("arm,worker_id,Q1", "arm,worker_id,Your age"),
        ("Q2,Q3,Q1", "Who are you,Where?,How old are you?"),
    ],
)
def test_a_row_of_questions_alone_is_skipped(save, header, questions):
    part = f"{header}\n{questions}\n2024-01-02,b,31\n2024-01-03,d,45\n"
    assert read_table(save(part + part))["Q1"].tolist() == [31, 45] * 2


@pytest.mark.parametrize(
    "text",
    [
        "married,employed,age\nmarried,employed,31\nsingle,retired,45\n",
        "married,employed,age\nmarried,employed,NA\nsingle,retired,45\n",
        "married,employed\nmarried,employed.\nsingle,retired\n",
        "StartDate,Status,Q1\nNA,open,3\n2024-01-02,shut,4\n",
        "StartDate,Status,Q1\npending,open,3\n2024-01-02,shut,4\n",
    ],
)
def test_a_first_row_of_data_is_kept(save, text):
    assert len(read_table(save(text))) == 2


def test_two_columns_with_one_name_in_parquet(tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], names=["a", "b", "a"]), tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").iloc[0].to_dict() == {
        "a": 1,
        "b": 2,
        "a (column 3)": 3,
    }
    with pytest.raises(ValueError, match="2 columns named 'a'"):
        read_table(tmp_path / "t.parquet", expect=["a"])


def test_one_normaliser():
    assert (
        len({normalize_label(name) for name in ("Low-Bias", "low_bias.", "LowBias", " LOW  BIAS")})
        == 1
    )
    assert normalize_label(2.0) == normalize_label("2") == normalize_label("2,0")
    for one, other in [("-1", "1"), ("AI-", "AI"), ("Q1_1", "Q11"), ("1-2", "12"), ("1.10", "1.1")]:
        assert normalize_label(one) != normalize_label(other)
    find = label_finder(["T-1", "T1", "0.5"])
    assert [find(text) for text in ("t-1", "t1", "t 1", ",50")] == ["T-1", "T1", None, "0.5"]


@pytest.mark.parametrize("seed", range(8))
def test_any_cut_into_blocks_gives_the_cells_that_were_written(tmp_path, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    words = ["a", "b, c", 'say "hi"', "two\nlines", "é;", "5'11\"", "", "x\r\ny"]
    rows = [[f"r{i}", *rng.choice(words, 3)] for i in range(300)]
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=",;"[seed % 2], quoting=seed // 2 % 2)
        writer.writerows(
            [["id", "x", "y", "z"], *(row + [""] * (rng.random() < 0.02) for row in rows)]
        )
    monkeypatch.setattr(blocks, "_CHARACTERS_PER_BLOCK", int(rng.integers(20, 400)))
    monkeypatch.setattr(blocks, "_LINES_TO_JUDGE_BY", 30)
    cells = TableReader(tmp_path / "t.csv").cells()
    assert cells.to_numpy().tolist() == rows
    assert cells.index.tolist() == list(range(2, 302))


def test_a_stray_quote_far_down_swallows_no_rows(save):
    with pytest.raises(ValueError, match="row 502: a quotation mark"):
        read_table(save("a,b\n" + "1,x\n" * 500 + '2,"open\n3,x\n4,"y"\n'))


@pytest.mark.parametrize("last", ["2,5", "2.5", "1.234,5", "7", "45%", "x"])
@pytest.mark.parametrize("first", ["1.500", "1,500", "0.5", "$3"])
def test_chunks_give_the_numbers_or_the_refusal_of_the_whole(save, monkeypatch, first, last):
    path = save(f"g;x\na;{first}\n" + "b;2\n" * 9 + f"c;{last}\n")

    def outcome(read):
        try:
            return read(TableReader(path))["x"].tolist()
        except ValueError as error:
            return error.column

    whole = outcome(lambda table: table.read(numbers=["x"]))
    monkeypatch.setattr(blocks, "_CHARACTERS_PER_BLOCK", 12)
    monkeypatch.setattr(blocks, "_LINES_TO_JUDGE_BY", 3)
    assert outcome(lambda table: pd.concat(table.chunks(numbers=["x"]))) == whole
