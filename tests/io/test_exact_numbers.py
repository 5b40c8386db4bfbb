"""A number is the one in the file, whatever the format."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from fairkit import InputError
from fairkit._io import blocks, numbers
from fairkit.auditing import audit
from fairkit.datasets import read_table


def save_parquet(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def in_every_format(folder, table):
    """`table` has Decimal scores. Yields each file with the options that it is read with."""
    floats, singles = table.astype({"score": float}), table.astype({"score": "float32"})
    percents = table.assign(score=[f"{score.scaleb(2):f}%" for score in table["score"]])
    writers = {
        "plain.csv": lambda path: table.to_csv(path, index=False),
        "german.csv.gz": lambda path: floats.to_csv(path, index=False, sep=";", decimal=","),
        "percent.tsv": lambda path: percents.to_csv(path, index=False, sep="\t"),
        "book.xlsx": lambda path: floats.to_excel(path, index=False),
        "double.parquet": floats.to_parquet,
        "single.parquet": singles.to_parquet,
        "decimal.parquet": table.to_parquet,
        "double.dta": lambda path: floats.to_stata(path, write_index=False),
        "single.dta": lambda path: singles.to_stata(path, write_index=False),
        "spss.sav": lambda path: pyreadstat.write_sav(floats, path),
    }
    for name, write in writers.items():
        write(folder / name)
        # The decimal mark is about text, such as 244.267%, and must leave typed numbers alone.
        yield folder / name, {"decimal": "." if name.endswith("sv") else ","}


@pytest.mark.parametrize("seed", range(3))
def test_one_table_in_every_format_gives_one_audit(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = [Decimal(int(n)).scaleb(-3 - seed) for n in rng.integers(1, 3 * 10 ** (3 + seed), 9)]
    table = pd.DataFrame({"group": ["a", "b"] * 150, "score": rng.choice(values, 300)})
    threshold, reports = sorted(values)[4], []
    expected = (table["score"] >= threshold).groupby(table["group"]).mean().to_dict()
    for path, options in in_every_format(tmp_path, table):
        assert_array_equal(read_table(path, **options)["score"], table["score"].map(float))
        options |= {"sensitive": "group", "score": "score", "threshold": float(threshold)}
        reports.append(audit(path, **options).groups)
        assert reports[-1].set_index("group")["selection_rate"].to_dict() == expected
        assert_frame_equal(reports[-1], reports[0], check_exact=True)


def test_a_percentage_is_the_float_nearest_to_its_value(tmp_path):
    hundredths = range(1, 10_000, 3)
    cells = [f"{n // 100}.{n % 100:02}%" for n in hundredths]
    (tmp_path / "t.csv").write_text("\n".join(["rate", *cells, "1.212e1%"]))
    expected = [float(Fraction(n, 10_000)) for n in hundredths]
    assert read_table(tmp_path / "t.csv")["rate"].tolist() == [*expected, 0.1212]


def test_a_code_for_missing_matches_in_every_format(tmp_path):
    table = pd.DataFrame({"group": "a", "score": [Decimal("-99.9"), Decimal("0.7")]})
    for path, options in in_every_format(tmp_path, table):
        code = "-9990%" if "percent" in path.name else -99.9
        assert_array_equal(read_table(path, missing=[code], **options)["score"], [np.nan, 0.7])


def test_single_precision_is_what_was_entered(tmp_path):
    table = pd.DataFrame({"x": np.float32([0.7, -99.9, 123456792])})
    table.to_stata(tmp_path / "t.dta", write_index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for name in ("t.dta", "t.parquet"):
        found = read_table(tmp_path / name, missing=[-99.9])["x"]
        assert_array_equal(found, [0.7, np.nan, 123456792])
    assert numbers.parse_numbers(table["x"]).tolist() == [0.7, -99.9, 123456792]


def test_parquet_decimals_keep_their_values(tmp_path):
    amounts = pa.array([Decimal("1.234"), Decimal("2.5")], pa.decimal128(9, 3))
    flags = pa.array([Decimal(0), Decimal(1)], pa.decimal128(20, 10))
    path = save_parquet(tmp_path / "t.parquet", amount=amounts, flag=flags)
    table = read_table(path, decimal=",", text=["flag"])
    assert table.to_dict("list") == {"amount": [1.234, 2.5], "flag": ["0", "1"]}


@pytest.mark.parametrize("kind", [pa.int64(), pa.decimal128(38, 2)])
@pytest.mark.parametrize("cells_per_block", [2, 100])
def test_long_ids_stay_apart_beside_a_blank(tmp_path, monkeypatch, kind, cells_per_block):
    monkeypatch.setattr(blocks, "CELLS_PER_BLOCK", cells_per_block)
    ids = [7, None, 1234567890123456789, 1234567890123456790, -1234567890123456789]
    path = save_parquet(tmp_path / "t.parquet", id=pa.array(ids, kind))
    assert read_table(path)["id"].dropna().tolist() == [str(n) for n in ids if n]
    path = save_parquet(tmp_path / "t.parquet", id=pa.array([7, *ids[2:]], kind))
    assert read_table(path)["id"].tolist() == [7, *ids[2:]]
    assert read_table(path, missing=[7])["id"].nunique() == 3


def test_a_workbooks_number_is_the_same_label_as_in_a_csv(tmp_path):
    pd.DataFrame({"dose": [1.125, 2, None], "n": 1}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_table(tmp_path / "t.xlsx", text=["dose"])["dose"][:2].tolist() == ["1.125", "2"]


def test_a_date_out_of_range_stops_nothing(tmp_path):
    seconds = (np.datetime64("2024-02-29") - np.datetime64("1582-10-14")).astype(float) * 86_400
    table = pd.DataFrame({"day": [seconds, 9e15, None], "at": seconds + 3_723, "x": [1, 2, 3]})
    formats = {"day": "DATE11", "at": "DATETIME20"}
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_format=formats)
    assert read_table(tmp_path / "t.sav").fillna("").to_dict("list") == {
        "day": ["2024-02-29", "9000000000000000", ""],
        "at": ["2024-02-29 01:02:03"] * 3,
        "x": [1, 2, 3],
    }


def test_a_parameter_is_typed_as_a_cell_is():
    for typed in ("15%", " 15 %", "0,15", ".15", "1.5e-1", 0.15, np.float32(0.15)):
        assert numbers.parse_number("top", typed) == 0.15
    for typed in ("1,500", "inf", float("nan"), "many", "--1", "(1", True):
        with pytest.raises(InputError) as refusal:
            numbers.parse_number("top", typed)
        assert refusal.value.parameters == ["top"]


def test_stata_dates_stored_as_whole_numbers(tmp_path):
    table = pd.DataFrame({"day": pd.array([1, None, -1], "Int32"), "n": 1})
    writer = pd.io.stata.StataWriter(tmp_path / "t.dta", table, write_index=False)
    writer.fmtlist[0] = "%td"
    writer.write_file()
    assert read_table(tmp_path / "t.dta")["day"].dropna().tolist() == ["1960-01-02", "1959-12-31"]
