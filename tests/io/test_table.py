"""The table reader, on files as people save and type them."""

import csv
import gzip
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from fairkit import TableWarning
from fairkit._io import blocks
from fairkit._io.labels import TEXT, match_value, parse_booleans
from fairkit._io.table import TableReader
from fairkit._io.writing import write_file
from fairkit.datasets import read_table

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {
        "region": ["NA", "None", "Zürich, west", 'the "rest"'],
        "income": [1234.5, -20.25, np.nan, 0.125],
        "age": [31, 45, 2, 1200],
    }
).astype({"region": TEXT})
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def column(*cells, separator=";"):
    return "".join(f'{i}{separator}"{cell}"\n' for i, cell in zip("irstuvw", ["x", *cells]))  # noqa: B905


def assert_is_the_table(found):
    assert_frame_equal(found.reset_index(drop=True), TABLE)


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": TABLE.to_csv(index=False, sep=";"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "excel's hint": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "all quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "row numbers": TABLE.to_csv(),
    "title": "Survey\nspring wave\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title of two cells": "Exported,2024-01-31,\nWave,2,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n , ,\n\n"),
    "row of dashes": f"{HEADER}\n,-,---\n{BODY}",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace("NA,", " NA\u00a0, ").replace("income", " income "),
    "hidden characters": CLEAN.replace("None", "None\u200b\0").replace("age", "\u200bage"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "joined files": CLEAN.replace("None", f"\ufeff{HEADER}\nNone"),
    "qualtrics": f"{HEADER}\nWhere?,Income?,Age?\n"
    + ",".join(['"{""ImportId"":1}"'] * 3)
    + f"\n{BODY}",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("expect", [[], ["income"]])
def test_ways_to_save_a_csv(read, content, expect):
    assert_is_the_table(read(content, expect=expect))


def test_other_formats(read, tmp_path):
    assert_is_the_table(read(gzip.compress(CLEAN.encode()), "table.CSV.GZ"))
    for encoding in ("cp1252", "utf-16"):
        assert_is_the_table(read(CLEAN.encode(encoding), encoding=encoding))
    TABLE.to_excel(tmp_path / "table.xlsx", startrow=2, startcol=1, index=False)
    TABLE.set_axis([9, 3, 7, 1]).to_parquet(tmp_path / "table.parquet")
    for name in ("table.xlsx", "table.parquet"):
        assert_is_the_table(read_table(tmp_path / name))


def test_parquet_types_read_as_their_text_would(tmp_path):
    table = pd.DataFrame(
        {
            "code": [1, None, 2],
            "kind": pd.Categorical([" a", "b", None]),
            "flag": [True, False, True],
            "price": ["$1,200", "$3", None],
        }
    )
    table.to_parquet(tmp_path / "table.parquet")
    found = read_table(tmp_path / "table.parquet", text=["code"])
    assert found.astype(object).fillna("").to_numpy().tolist() == [
        ["1", "a", "True", 1200],
        ["", "b", "False", 3],
        ["2", "", "True", ""],
    ]


def test_index_is_the_spreadsheets_row_number(read, workbook):
    assert read('Title\n\na,b\n1,"two\nlines"\n\n3,x\n').index.tolist() == [4, 6]
    assert read_table(workbook(s=[[], ["a", "b"], [1, 2], [], [3, 4]])).index.tolist() == [3, 5]


def test_names_match_whatever_their_case_and_spacing(read):
    content = "Host  Race,ID,Notes,Bid\nx,007,hi,5\n"
    found = read(content, expect=["host_race"], text=["id"], drop=["notes"])
    assert found.to_dict("list") == {"host_race": ["x"], "id": ["007"], "Bid": [5]}
    assert list(read(content, numbers=["bid"], only_named=True)) == ["bid"]
    assert list(read("a,a,b\n1,2,3\n")) == ["a", "a (column 2)", "b"]


def test_wanted_names_settle_the_separator(read):
    content = "Study, wave 1\nBerlin, May\ngroup;score\na;1,5\nb;2,5\n"
    assert read(content, numbers=["score"])["score"].tolist() == [1.5, 2.5]


def test_the_sheet_is_the_one_with_the_table(workbook):
    data, other = [["a", "b"], [1, 2]], [["name", "meaning"], ["a", "an arm"], ["b", "a bid"]]
    path = workbook(empty=[], note=[["Read me"], ["See the next sheet"]], data=data)
    assert read_table(path)["b"].tolist() == [2]
    with pytest.raises(ValueError, match="is empty"):
        read_table(path, sheet="empty")
    with pytest.raises(ValueError, match="Did you mean 'data'"):
        read_table(path, sheet="Data ")
    assert read_table(workbook(codebook=other, data=data), expect=["a", "b"])["b"].tolist() == [2]
    path = workbook(raw=data, clean=[["a", "b"], [3, 4]])
    with pytest.raises(ValueError, match="several sheets: 'raw', 'clean'"):
        read_table(path, expect=["a"])
    assert read_table(path, sheet="clean")["b"].tolist() == [4]


def test_a_workbooks_true_numbers_need_no_decimal_mark(workbook):
    path = workbook(s=[["true", "typed", "dose"], [1.234, "1,234", 0.125], [2.5, "2,5", 0.5]])
    for decimal in (None, ","):
        found = read_table(path, decimal=decimal, text=["dose"])
        assert found.to_numpy().tolist() == [[1.234, 1.234, "0.125"], [2.5, 2.5, "0.5"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1.234", "0.5"], [1.234, 0.5]),
        (["1,234", "0,500"], [1.234, 0.5]),
        (["1 234,5", "1'234", "12\u202f345"], [1234.5, 1234, 12345]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["2,5", "3.5"], [2.5, 3.5]),
        (["$1,200.00", "-$3", "($4)", "5 USD"], [1200, -3, -4, 5]),
        (["12,50 €", "EUR 3"], [12.5, 3]),
        (["45%", "7.5 %", "0"], [0.45, 0.075, 0]),
        (["−2", "–3", "+4", "'5", "1.00E+05", ".5"], [-2, -3, 4, 5, 1e5, 0.5]),
        (["1", "NA", "?", "", "None", "-inf"], [1, *[np.nan] * 4, -np.inf]),
    ],
)
def test_numbers(read, cells, expected):
    assert_array_equal(read(column(*cells))["x"], expected)


def test_numbers_come_back_to_the_last_bit(read):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500), "y": 1})
    for style in ({}, {"sep": ";", "decimal": ","}):
        assert_array_equal(read(table.to_csv(index=False, **style))["x"], table["x"])


def test_ambiguous_numbers_are_never_guessed(read):
    for content, point, comma in [
        (column("1.234", "7"), 1.234, 1234),
        (column("1,234", "7"), 1234, 1.234),
        (column("1,234", "7", separator=","), 1234, 1.234),
    ]:
        with pytest.raises(ValueError, match=r"Row 2, column 'x': '1.234' could .* decimal="):
            read(content)
        assert [read(content, decimal=mark)["x"].iloc[0] for mark in ".,"] == [point, comma]
    with pytest.raises(ValueError, match="could have a decimal mark"):
        read('x,ticked\n1.234,"1,2"\n7,3\n')
    assert read("x,y\n1.234,7\n")["x"].iloc[0] == 1.234
    assert read("x;y\n1.234;7,5\n")["x"].iloc[0] == 1234


def test_codes_keep_their_digits(read):
    long = ["912345678901234567", "912345678901234568"]
    assert read(column(*long))["x"].tolist() == [int(code) for code in long]
    assert read(column(*long, ""))["x"].dropna().tolist() == long
    assert read(column("02134", "2134"))["x"].tolist() == ["02134", "2134"]
    assert read(column("08", "10"), numbers=["x"])["x"].tolist() == [8, 10]
    assert read(column("1", "2", "3+"))["x"].tolist() == ["1", "2", "3+"]
    assert read(column("None", "1", "NA"), text=["x"])["x"].tolist() == ["None", "1", "NA"]


@pytest.mark.parametrize(
    ("usual", "other"), [("Female", "FEMALE"), ("yes", "yes."), ("no", "ｎｏ"), ("2", "2.0")]
)
def test_spellings_of_a_label_are_merged_with_a_warning(read, usual, other):
    content = column(other, usual, usual)
    with pytest.warns(TableWarning, match=f"'{other}' read as '{usual}'"):
        assert read(content, text=["x"])["x"].tolist() == [usual] * 3
    assert read(content, text=["x"], keep_case=True)["x"].tolist() == [other, usual, usual]


def test_different_labels_stay_apart(read):
    labels = ["1.1", "1.10", "10", "1.", "A+", "A-"]
    assert read(column(*labels), text=["x"])["x"].tolist() == labels


def test_short_rows(read):
    with pytest.warns(TableWarning, match="row 3: 2 cells, where other rows have 3") as caught:
        found = read("a,b,c\n1,2,3\n4,5\n6\n")
    assert len(caught) == 1
    assert found["c"].isna().tolist() == [False, True, True]
    assert read("a,b,c\n1,2\n4,5\n")["c"].isna().all()


def test_a_last_row_of_totals_is_left_out(read):
    with pytest.warns(TableWarning, match="row 6: the last row starts with 'Total:'"):
        assert_is_the_table(read(CLEAN + "Total:,1214.375,1278\n"))
    assert len(read("kind,n\ntotal,1\npartial,2\ntotal,3\n")) == 3


SLIP = "x,y\n" + "".join(f"{i},a\n" for i in range(20)) + "about 5,a\n"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "table.csv is empty"),
        ("a,b\n\n", {}, "a header but no rows"),
        ("a,b\n1,2\n3,4,5\n", {}, "row 3: 3 cells under a header of 2"),
        ('a,b\n1,2\n3,"open\n4,5\n', {}, "row 3: a quotation mark"),
        (SLIP, {}, "Row 22, column 'x': 'about 5' is not a number"),
        (column("1", "#DIV/0!"), {"numbers": ["x"]}, "Row 3, column 'x': '#DIV/0!'"),
        (column("45%", "50"), {}, "Row 3, column 'x': '50' has no % sign"),
        (column("$4", "5", "6 €"), {}, "Row 4, column 'x': '6 €' mixes currencies"),
        (column("1.5"), {"decimal": ","}, "not a number with the decimal mark ','"),
        (CLEAN, {"decimal": ";"}, "decimal cannot be ';'"),
        (CLEAN, {"expect": ["incom"]}, "no column 'incom'. Did you mean 'income'"),
        ("a,a\n1,2\n", {"expect": ["a"]}, "2 columns named 'a'"),
        (CLEAN, {"expect": ["age", "Age"]}, "are one column"),
        (CLEAN.encode("cp1252"), {}, "not utf-8 text.* with encoding"),
        (CLEAN.encode("utf-16"), {}, "not utf-8 text.*utf-16"),
        (CLEAN, {"encoding": "klingon"}, "encoding 'klingon' is unknown"),
        (CLEAN, {"name": "t.csv.gz"}, "not a whole gzip file"),
        (gzip.compress(CLEAN.encode())[:-20], {"name": "t.csv.gz"}, "not a whole gzip file"),
        (gzip.compress(b"")[:10] + b"\xff" * 20, {"name": "t.csv.gz"}, "not a whole gzip file"),
        (CLEAN, {"name": "t.xlsx"}, "cannot be opened as a workbook"),
        (CLEAN, {"name": "t.parquet"}, "not a Parquet file"),
        (CLEAN, {"name": "t.rds"}, r"is a \.rds file. Give the table as CSV"),
        (CLEAN, {"name": "t.sav"}, "cannot be read as SPSS data"),
        (CLEAN, {"name": "t.dta"}, "cannot be read as Stata data"),
        (CLEAN, {"name": "t.zip"}, "not a whole zip file"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_errors_name_the_cause(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_booleans_and_typed_values():
    assert parse_booleans(pd.Series(["TRUE", " no", "1", ""])).tolist() == [
        True,
        False,
        True,
        pd.NA,
    ]
    with pytest.raises(ValueError, match="Row 1, column 'ok': 'maybe' is neither"):
        parse_booleans(pd.Series(["t", "maybe"], name="ok"))
    assert match_value(" female", ["Male", "Female"], what="group") == "Female"
    assert match_value("1.0", [0, 1], what="group") == 1
    assert match_value("yes", ["FALSE", "TRUE"], what="group") == "TRUE"
    with pytest.raises(ValueError, match="group: there is no value 'f'"):
        match_value("f", ["no", "yes"], what="group")


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    texts = ["=1+1", "+", "-low", "@sum(a1)", " =1", "\t=1", "a\r=1", "-2.5", "it's", None]
    table = pd.DataFrame({"=x": texts, "kind": pd.Categorical(texts), "n": -1.5}, index=texts)
    before = table.copy()
    write_file(tmp_path / "out.csv", table.reset_index())
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    escaped = [f"'{text}" for text in texts[:6]] + ["a\n=1", "-2.5", "it's", ""]
    assert header == ["index", "'=x", "kind", "n"]
    assert rows == [[text, text, text, "-1.5"] for text in escaped]
    assert read_table(tmp_path / "out.csv")["=x"].tolist()[:4] == texts[:4]
    assert_frame_equal(table, before)


def numbered_rows(path, n_rows):
    path.write_text("id;x;group\n" + "".join(f"p{i};{i},5;g{i % 7}\n" for i in range(n_rows)))
    return path


def test_work_grows_in_proportion_to_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_CHARACTERS_PER_BLOCK", 4_000)

    def count_calls(n_rows):
        path, calls = numbered_rows(tmp_path / "rows.csv", n_rows), []
        before = sys.getprofile()
        sys.setprofile(lambda *_: calls.append(None))
        try:
            table = read_table(path)
        finally:
            sys.setprofile(before)
        assert_array_equal(table["x"], np.arange(n_rows) + 0.5)
        return len(calls)

    count_calls(10)  # imports and caches
    small, medium, large = map(count_calls, [1_000, 2_000, 5_000])
    assert large - medium < 3.1 * (medium - small)


def test_chunks_hold_little_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "_CHARACTERS_PER_BLOCK", 10_000)
    path = numbered_rows(tmp_path / "rows.csv", 20_000)
    tracemalloc.start()
    n_rows = sum(len(chunk) for chunk in TableReader(path).chunks(["x"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_rows == 20_000
    assert peak < 1e6  # all the cells at once take 4 MB


@pytest.mark.parametrize(
    "name",
    [
        "adult.csv.gz",
        "airbnb_boston_2021-12.csv.gz",
        "communities_crime.csv.gz",
        "compas_two_year.csv.gz",
        "german_credit.csv",
        "law_school.csv.gz",
        "layout_mturk_batch.csv",
        "layout_qualtrics.csv",
        "layout_qualtrics_german_numeric.csv",
        "online_shoppers.csv.gz",
        "psa_judge_experiment.csv",
        "taiwan_credit_default.csv.gz",
    ],
)
def test_real_files_agree_with_pandas(shared, name):
    path = shared / "data" / name
    ours = read_table(path, keep_case=True, text=["Answer.surveycode"] if "mturk" in name else [])
    skipped = [1, 2] if "qualtrics" in name else None
    theirs = pd.read_csv(path, skiprows=skipped, dtype="str", keep_default_na=False).fillna("")
    assert ours.shape == theirs.shape
    for label, cells in theirs.items():
        codes, texts = pd.factorize(cells)
        if pd.api.types.is_numeric_dtype(ours[label]):
            numbers = pd.to_numeric(texts.str.replace("[$,%]", "", regex=True), errors="coerce")
            expected = numbers / np.where(texts.str.endswith("%"), 100, 1)
            assert_allclose(ours[label], expected[codes], rtol=1e-14, err_msg=label)
        else:
            expected = texts.map(lambda text: " ".join(text.split()))
            assert ours[label].fillna("").tolist() == expected[codes].tolist(), label
            assert pd.to_numeric(texts[texts != ""], errors="coerce").isna().any() or not any(texts)


def test_a_trailing_minus_sign(read):
    table = read("balance;band\n1.234,50-;25-\n7,25;26+\n")
    assert table.to_dict("list") == {"balance": [-1234.5, 7.25], "band": ["25-", "26+"]}
