"""Files that cannot be read are refused with their cause, and text stays text."""

import gc
import gzip
import tracemalloc
import warnings
import zipfile

import openpyxl
import pandas as pd
import pytest

from fairkit import InputError
from fairkit._io.table import TableReader
from fairkit.datasets import read_table


def refusal(path, content=None, **options):
    if content is not None:
        path.write_text(content)
    with pytest.raises(InputError) as caught:
        read_table(path, **options)
    return caught.value


@pytest.mark.parametrize("expect", [[], ["sex"]])
@pytest.mark.parametrize(
    ("cause", "content"),
    [
        ("spaces", "sex hired\nf 1\nm 0\n"),
        ("spaces", "sex     score  hired\nfemale    0.5      1\nmale      0.7      0\n"),
        ("spaces", '"sex" "hired"\n"1" "f" 1\n"2" "m" 0\n'),
        ("no header", "f,1\nm,0\nf,0\n"),
        ("no header", "39, State-gov, 77516\n50, Private, 83311\n38, Private, 215646\n"),
        ("no header", "f;yes\nm;no\nf;no\nm;yes\n"),
        ("no header", "0.5,1\n0.7,0\n"),
    ],
)
def test_the_cause_is_named(tmp_path, cause, content, expect):
    assert refusal(tmp_path / "t.csv", content, expect=expect).cause == cause


@pytest.mark.parametrize(
    "content",
    [
        "full name\nAnn Lee\nBo Wu\n",
        "start time\n2024-01-02 10:00\n2024-01-03 11:00\n",
        "country,2019,2021\nChad,2020,5\nPeru,7,2022\n",
        "0,1,2\n0,1,1\n1,0,2\n",
        "id,0.5,1,2\ns1,1,2,1\ns2,2,1,0.5\n",
        "Q1,Q2\n1,2\n2,1\n",
    ],
)
def test_an_unusual_header_is_a_header(tmp_path, content):
    (tmp_path / "t.csv").write_text(content)
    assert list(read_table(tmp_path / "t.csv")) == content.split("\n")[0].split(",")


def test_a_word_among_numbers_points_to_missing(tmp_path):
    error = refusal(tmp_path / "t.csv", "rate,n\n5,1\nExempt,2\n", numbers=["rate"])
    assert (error.row, error.column, error.parameters) == (3, "rate", ["missing"])
    assert read_table(tmp_path / "t.csv", missing=["Exempt"])["rate"].isna().sum() == 1


@pytest.mark.parametrize("n_rows_before", [0, 300])
def test_an_endless_line_is_refused_before_it_is_read(tmp_path, n_rows_before):
    start = gzip.compress(b"a,b\n" + b"1,2\n" * n_rows_before)
    (tmp_path / "t.csv.gz").write_bytes(start + gzip.compress(b"1," * 500_000) * 200)
    tracemalloc.start()
    error = refusal(tmp_path / "t.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (error.limit, error.row) == (10_000_000, n_rows_before + 2)
    assert peak < 100e6


def test_a_long_cell_is_read_and_a_row_of_endless_cells_is_not(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,x\n" * 300 + '2,"' + "y" * 5_000_000 + '"')
    assert len(read_table(tmp_path / "t.csv")["b"].iloc[-1]) == 5_000_000
    assert refusal(tmp_path / "t.csv", "a,b\n1,2\n" + "," * 200_000).limit == 100_000


def test_a_stray_cell_far_from_the_table(tmp_path):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("formatted")):
        for row in (["a", "b"], [1, 2]):
            sheet.append(row)
        sheet["Z1048576"].number_format = "0.00"
    book.active["Z1048576"] = " "
    book.save(tmp_path / "t.xlsx")
    assert refusal(tmp_path / "t.xlsx", sheet="Sheet").limit == 20_000_000
    assert read_table(tmp_path / "t.xlsx", sheet="formatted").shape == (1, 2)


@pytest.mark.parametrize(
    "command",
    [
        ["audit", "--decision", "y", "--sensitive", "g"],
        ["anova", "--dv", "x", "--between", "g", "--format", "latex"],
    ],
    ids=lambda command: command[0],
)
def test_an_escape_code_in_a_label_is_shown_as_text(cli, tmp_path, command):
    groups = ["a\x1b]0;title\x07", "b\x9b2J", "c\u202e"] * 40
    table = pd.DataFrame({"g": groups, "y": [0, 1] * 60, "x": range(120)})
    table.assign(x=table["x"] + [0, 70, 140] * 40).to_csv(tmp_path / "t.csv", index=False)
    run = cli(command[0], tmp_path / "t.csv", *command[1:], "--out", tmp_path / "out")
    assert run.status == 0
    pages = [p for p in (tmp_path / "out").iterdir() if p.suffix in (".html", ".tex", ".txt")]
    for text in [run.out + run.err, *(page.read_text() for page in pages)]:
        assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert r"a\x1b]0;title\x07" in run.out
    assert r"a\x1b]0;title\x07" in (tmp_path / "out" / "report.html").read_text()


def test_a_stray_cell_in_an_open_document_sheet(tmp_path):
    def save(last_row):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        gap = '<table:table-cell table:number-columns-repeated="1000"/>'
        rows = [(1, cell.format("a")), (2, cell.format("x")), (1_000_000, gap)]
        rows.append((1, gap + cell.format("y") if last_row else gap))
        row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
        space = 'xmlns:{0}="urn:oasis:names:tc:opendocument:xmlns:{0}:1.0"'
        spaces = " ".join(map(space.format, ["office", "table", "text"]))
        table = "".join(row.format(*parts) for parts in rows)
        with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            content = f'<a {spaces}><table:table table:name="S">{table}</table:table></a>'
            archive.writestr("content.xml", content)
        return tmp_path / "t.ods"

    assert read_table(save(last_row=False))["a"].tolist() == ["x", "x"]
    assert refusal(save(last_row=True)).limit == 20_000_000


def test_a_file_that_is_left_half_read_is_closed(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 1000)
    usual = gc.get_threshold()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for threshold in (1, 2, 5, 10, 20):  # the order in which garbage goes depends on its age
            gc.set_threshold(threshold)
            cycle = [TableReader(tmp_path / "t.csv")]  # as an error's traceback holds it
            cycle.append(cycle)
            gc.set_threshold(*usual)
            del cycle
            gc.collect()
    assert not caught
