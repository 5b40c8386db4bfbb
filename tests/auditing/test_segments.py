"""Gaps over time and place."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.stats.proportion import confint_proportions_2indep

from fairkit import InputError
from fairkit.auditing import audit
from fairkit.auditing._periods import order_segments

HIRED = {"sensitive": "g", "decision": "d"}


def test_gaps_by_period_and_the_latest(selected):
    rates = {"Nov 2023": 100, "Dec 2023": 98, "Jan 2024": 50}
    table = pd.concat(selected(a=(100, 200), b=(k, 200)).assign(m=m) for m, k in rates.items())
    result = audit(table, **HIRED, by="m", max_gap=0.1, latest=True)
    assert result.segments["segment"].tolist() == list(rates)
    ends = confint_proportions_2indep(50, 200, 100, 200, method="newcomb")
    assert_allclose(result.segments[["gap", "gap_low", "gap_high"]].iloc[-1], [-0.25, *ends])
    [row] = result.variation.itertuples()
    assert (row.varies, row.has_changed, row.change_at) == (True, True, "Jan 2024")
    assert_allclose([row.gap_before, row.gap_after], [-0.005, -0.25])
    assert (result.check["passed"], result.check["period"]) == (False, "Jan 2024")
    assert audit(table, **HIRED, by="m", max_gap=0.1).check["passed"]
    assert not audit(table[table["m"] != "Jan 2024"], **HIRED, by="m").variation["varies"].item()


@pytest.mark.parametrize("reference_group", [None, "thin"])
def test_a_fall_at_mid_year_is_found_whatever_the_reference(reference_group):
    rng = np.random.default_rng(0)
    sizes = {"white": 4300, "hispanic": 1800, "black": 1400, "asian": 1461, "thin": 39}
    g, month = np.repeat(list(sizes), list(sizes.values())), rng.integers(1, 13, 9000)
    chance = np.select([g == "thin", (g == "black") & (month > 6)], [0.4, 0.06], 0.27)
    table = pd.DataFrame({"g": g, "month": month, "d": rng.random(9000) < chance})
    result = audit(table, **HIRED, by="month", reference_group=reference_group)
    headline = result.comparisons.iloc[0]
    row = result.variation.set_index(["group", "reference"]).loc["black", headline["other_group"]]
    assert headline["group"] == "black"
    assert row[["is_leading", "varies", "has_changed"]].all()
    assert abs(row["change_at"] - 7) <= 1


def test_amounts_are_followed_too(simulated):
    table = simulated(2).assign(d=lambda t: t["x"] + (t["g"] == "b") * (t["job"] == "cook"))
    result = audit(table, **HIRED, by="job")
    means = table.pivot_table("d", "job", "g")
    assert_allclose(result.segments.query("group == 'b'")["gap"], means["b"] - means["a"])
    assert result.variation.query("varies")["group"].tolist() == ["b"]
    assert result.variation["change_at"].isna().all()


@pytest.mark.parametrize(
    "names",
    [
        ["12/2023", "1/2024", "10/2024"],
        ["2024.2", "2024.10"],
        ["Q4 2023", "Q1 2024"],
        ["2023Q4", "2024-Q1"],
        ["31.12.2023", "01.02.2024"],
        ["12/31/23", "1/2/24"],
        ["31-Dec-23", "01-Jan-24"],
        ["December 2023", "Jan 2024"],
        ["2023-12-31", "2024-01-02"],
        ["Nov-23", "Dec-23", "Jan-24"],
        ["2023-W52", "2024-W01"],
        ["FY2023 H2", "FY2024 H1"],
        [202312, 202401],
        [202352, 202401],
        [20231231, 20240102],
        [2019, 2024],
        ["week 9", "week 10"],
        ["March", "April"],
    ],
    ids=str,
)
def test_the_latest_period_is_found(names):
    assert order_segments(pd.Series(names[::-1]), None, latest=True).names == names


@pytest.mark.parametrize(
    "names",
    [
        ["01/02/2024", "02/01/2024"],
        ["Dec", "Jan"],
        ["north", "south"],
        ["W51", "W52", "W01"],
        ["Q2", "Q3", "Q4", "Q1"],
        ["H2", "H1"],
        [11, 12, 1],
        list(range(1, 13)),
        [112023, 122023, 12024],
        ["112011", "122011", "012012"],
        [20122023, 20012024],
        [202312, 20241],
        [2023.9, 2023.10],
        ["Dec 30", "Dec 31", "Jan 01"],
        ["23-12-01", "24-01-01"],
        pd.Categorical(["Nov", "Dec", "Jan"], ["Jan", "Nov", "Dec"], ordered=True),
    ],
    ids=str,
)
def test_a_latest_period_that_is_in_doubt_is_asked_for(names):
    with pytest.raises(InputError) as refusal:
        order_segments(pd.Series(names), None, latest=True)
    assert refusal.value.parameters == ["latest"]


def test_a_declared_order_says_where_the_year_turns():
    months = pd.Categorical(["Jan", "Nov", "Dec"], ["Nov", "Dec", "Jan"], ordered=True)
    assert order_segments(pd.Series(months), None, latest=True).names[-1] == "Jan"


def test_dates_are_gathered_unless_day_and_month_could_be_swapped():
    days = pd.Series(["01/02/2024", "13/02/2024", "01/03/2024"])
    assert order_segments(days, "month", latest=False).codes.tolist() == [0, 0, 1]
    with pytest.raises(InputError) as refusal:
        order_segments(days.drop(1), "month", latest=False)
    assert refusal.value.parameters == ["period"]
