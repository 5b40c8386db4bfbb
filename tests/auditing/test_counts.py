"""Tables of counts, weights, and what the labels mean."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from fairkit import FairnessWarning, InputError, TableWarning
from fairkit.auditing import audit
from fairkit.datasets import make_lending

HIRED = {"sensitive": "g", "decision": "d"}
PUBLISHED = pd.DataFrame({"g": list("aabb"), "d": ["yes", "no"] * 2, "n": [420, 580, 1680, 4320]})


def test_a_published_table_of_counts():
    row = audit(PUBLISHED, **HIRED, count="n").groups.iloc[1]
    assert_allclose(row[["n", "impact_ratio", "shortfall"]].tolist(), [6000, 2 / 3, 840])
    assert 1e-18 < row["p"] < 1e-17


def test_weights_that_look_like_counts_are_asked_about(simulated):
    by_job = pd.concat(PUBLISHED.assign(job=job) for job in range(40))
    for table in (PUBLISHED, by_job):
        with pytest.raises(InputError) as refusal:
            audit(table, **HIRED, weight="n")
        assert "count" in refusal.value.parameters
    with pytest.warns(FairnessWarning) as caught:
        audit(simulated(0).assign(w=lambda t: np.ceil(t["w"])), **HIRED, weight="w")
    assert caught[0].message.kind == "weights"


@pytest.mark.filterwarnings("ignore:Scores are tied")
@pytest.mark.parametrize(
    "options",
    [
        {"score": "s", "top": 0.3, "target": "y", "fp_cost": "x", "fn_cost": 2, "by": "job"},
        {"decision": "d", "controls": ["x", "job"], "weight": "w", "max_gap": 0.1},
        {"decision": "s", "controls": ["x"], "by": "job"},
    ],
)
def test_counts_give_the_audit_of_their_people(simulated, options):
    table = simulated(3, 400).query("g != 'd'").assign(x=lambda t: t["x"].abs())
    table["n"] = np.arange(len(table)) % 5
    table.loc[table.index[0], ["g", "s"]] = "nobody", 99
    people = table.loc[table.index.repeat(table["n"])]
    found = audit(table, sensitive=["g", "h"], count="n", **options)
    expected = audit(people, sensitive=["g", "h"], **options)
    for name in ("groups", "comparisons", "gaps", "variation", "thresholds"):
        if getattr(expected, name) is not None:
            assert_frame_equal(getattr(found, name), getattr(expected, name))
    assert (found.findings, found.median) == (expected.findings, expected.median)


@pytest.mark.parametrize("wrong", [-1, 2.5, np.inf])
def test_a_count_is_a_whole_number(wrong):
    with pytest.raises(InputError) as refusal:
        audit(PUBLISHED.assign(n=[420, 580, wrong, 4320]), **HIRED, count="n")
    assert (refusal.value.row, refusal.value.n_rows) == (2, 1)


def test_totals_among_the_counts_are_refused():
    totals = PUBLISHED.groupby("d", as_index=False)["n"].sum().assign(g="Total")
    with pytest.raises(InputError, match="counted twice"):
        audit(pd.concat([totals, PUBLISHED]), **HIRED, count="n")


@pytest.mark.parametrize("label", ["#N/A", "#REF!", "#DIV/0!", "Prefer not to say"])
def test_a_spreadsheets_error_is_an_unknown_group(selected, label):
    with pytest.warns(TableWarning):
        groups = audit(selected(a=(50, 100), b=(40, 100), **{label: (70, 80)}), **HIRED).groups
    assert groups["n"][groups["is_unknown"]].tolist() == [80]
    assert groups["is_reference"].tolist() == [True, False, False]


def test_the_frame_is_left_as_it_was(simulated):
    table = simulated(0).assign(s=lambda t: t["s"].map("{:.1f}".format))
    before = table.copy()
    with pytest.warns(TableWarning, match="Left out"):
        audit(table, sensitive="g", score="s", missing=["d", "h=2", 0], drop_missing=True)
    assert_frame_equal(table, before)


def test_the_direction_of_decisions_is_questioned_by_the_outcomes(counted):
    def loans(right):
        cells = [("yes", "no", right), ("no", "yes", right), ("yes", "yes", 50), ("no", "no", 50)]
        return counted("g y d", *((g, *cell) for g in "ab" for cell in cells))

    roles = {**HIRED, "target": "y", "favorable_label": "no"}
    with pytest.raises(InputError) as refusal:
        audit(loans(100), **roles)
    assert "positive_decision" in refusal.value.parameters
    with pytest.warns(FairnessWarning) as caught:
        audit(loans(50), **roles)
    assert caught[0].message.kind == "direction"
    assert audit(loans(100), positive_decision="no", **roles).positive_rule == "d is 'no'"
    assert not audit(loans(10), **roles).warnings


def test_a_columns_name_says_nothing_and_the_headline_says_what_was_taken_as_favourable(selected):
    table = selected(a=(60, 100), b=(30, 100))
    result = audit(table.rename(columns={"d": "denied"}), sensitive="g", decision="denied")
    assert_frame_equal(result.groups, audit(table, **HIRED).groups)
    assert "denied is 1" in result.findings[0]


def test_without_outcomes_the_selected_label_is_never_guessed_by_sorting(selected):
    table = selected(a=(60, 100), b=(30, 100))
    for words in (["rejected", "Hired"], ["N", "Y"], [False, True]):
        result = audit(table.assign(d=np.array(words)[table["d"]]), **HIRED)
        assert result.groups["selection_rate"].tolist() == [0.6, 0.3]
    with pytest.raises(InputError) as refusal:
        audit(table.assign(d=table["d"] + 1), **HIRED)
    assert "positive_decision" in refusal.value.parameters
    assert audit(table, favorable_label=0, **HIRED).groups["is_reference"].tolist() == [False, True]


@pytest.fixture
def loans():
    frame = make_lending(4_000, quality_mean={"protected": 0.6, "other": 0.8}, random_state=0).frame
    return frame.assign(approved=(frame["credit_score"] >= 640) * 1, default=1 - frame["repaid"])


def test_outcomes_that_only_the_approved_have_are_not_dropped(loans):
    known = loans.assign(repaid=loans["repaid"].where(loans["approved"] == 1))
    with pytest.raises(InputError) as refusal:
        audit(known, sensitive="protected", decision="approved", target="repaid", drop_missing=True)
    assert refusal.value.parameters == ["target"]


def test_a_score_that_points_the_other_way_is_questioned(loans):
    roles = {"sensitive": "protected", "score": "credit_score", "target": "default"}
    with pytest.raises(InputError) as refusal:
        audit(loans, threshold=640, favorable_label=0, **roles)
    assert "pos_label" in refusal.value.parameters
    with pytest.warns(FairnessWarning) as caught:
        audit(loans, decision="approved", positive_decision=0, **roles)
    assert caught[0].message.parameters == ["pos_label"]


@pytest.mark.parametrize(
    ("words", "low"),
    [
        ({"y": ["No default", "Default"]}, 0),
        ({"y": ["No", "Yes"]}, 1),
        ({"d": ["Low", "High"]}, 0),
        ({"y": ["No default", "Default"], "d": ["Low", "High"]}, 1),
    ],
)
def test_value_labels_give_the_audit_of_their_codes(words, low, tmp_path):
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.3
    d = y ^ (rng.random(300) < 0.2)
    table = pd.DataFrame({"g": rng.choice(["a", "b"], 300), "y": y + low, "d": d + low})
    labels = {name: dict(enumerate(own, low)) for name, own in words.items()}
    table.to_stata(tmp_path / "t.dta", value_labels=labels)
    for options in [
        {"target": "y"},
        {"target": "y", "pos_label": str(low + 1), "favorable_label": low},
        {"positive_decision": low + 1, "favorable_label": low} if low else {},
    ]:
        found, expected = (audit(t, **HIRED, **options) for t in (tmp_path / "t.dta", table))
        assert_frame_equal(found.groups, expected.groups)


def test_yes_is_positive_whatever_its_code_and_a_no_that_sorts_last_is_questioned(
    selected, tmp_path
):
    table = selected(a=(10, 40), b=(18, 40)).assign(d=lambda t: 2 - t["d"], y=lambda t: t["d"])
    table.to_stata(tmp_path / "t.dta", value_labels={"y": {1: "Yes", 2: "No"}})
    result = audit(tmp_path / "t.dta", **HIRED, target="y")
    assert result.pos_label == "Yes" and result.groups["selection_rate"].tolist() == [0.25, 0.45]
    words = table[["d", "y"]].replace({1: "ja", 2: "nein"}).assign(g=table["g"])
    with pytest.warns(TableWarning, match="'nein' comes last"):
        assert len(audit(words, **HIRED, target="y").warnings) == 1
