"""The mixed command, and the wide tables and the report that it shares with anova."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_allclose

from fairkit.reports import save_report
from fairkit.stats import mixed_analysis

REFERENCES = Path(__file__).resolve().parents[1] / "stats" / "reference" / "mixed"
LOANS = Path(__file__).resolve().parents[2] / "datasets" / "loan_advice.csv"
ROLES = ["--dv", "trust", "--between", "arm", "--within", "time,advice", "--subject", "id"]
COLUMNS = ["trust_pre_fair", "trust_pre_biased", "trust_post_fair", "trust_post_biased"]
WORDS = ["never", "rarely", "often", "always"]


@pytest.fixture
def long():
    rng = np.random.default_rng(0)
    person, time, advice = np.indices((24, 2, 2)).reshape(3, -1)
    trust = 50 + 8 * time + rng.normal(0, 5, 24)[person] + rng.normal(0, 5, 96)
    return pd.DataFrame(
        {
            "id": [f"P{i}" for i in person],
            "arm": np.array(["plain", "<b>shap</b>"])[person % 2],
            "time": np.array(["pre", "post"])[time],
            "advice": np.array(["fair", "biased"])[advice],
            "trust": trust.round(2),
        }
    )


@pytest.fixture
def wide(long):
    answers = pd.DataFrame(long["trust"].to_numpy().reshape(-1, 4), columns=COLUMNS)
    return pd.concat([long[["id", "arm"]][::4].reset_index(drop=True), answers], axis=1)


@pytest.fixture
def run(cli, tmp_path):
    def run_on(command, table, *options):
        table.to_csv(tmp_path / "table.csv", index=False)
        return cli(command, tmp_path / "table.csv", *options)

    return run_on


def results(done):
    assert done.status == 0, done.err
    return [line for line in done.out.splitlines() if ", p " in line]


def test_a_formula_gives_rs_answer_and_the_librarys_files(cli, tmp_path):
    r = json.loads((REFERENCES / "binary_slopes.json").read_text())
    options = ["--formula", r["formula"], "--family", "binomial", "--contrasts", "advice"]
    done = cli("mixed", REFERENCES / r["data"], *options, "--out", tmp_path / "command")
    assert (done.status, done.err) == (0, "")
    assert "The data show an effect on followed of explanation" in done.out
    tests = pd.read_csv(tmp_path / "command" / "tests.csv")
    assert_allclose(tests["chi_sq"], pd.DataFrame(r["tests"])["chi_sq"], rtol=0.06)
    result = mixed_analysis(
        REFERENCES / r["data"], r["formula"], family="binomial", contrasts="advice"
    )
    for path in save_report(result, tmp_path / "library"):
        assert path.read_bytes() == (tmp_path / "command" / path.name).read_bytes()


@pytest.mark.parametrize("command", ["anova", "mixed"])
def test_the_page_answers_first_and_keeps_text_as_text(run, long, tmp_path, command):
    done = run(command, long, *ROLES, "--contrasts", "arm", "--by", "time", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert done.status == 0 and "<b>shap" not in page and "&lt;b&gt;shap" in page
    assert page.index("The data show an effect on trust of time") < page.index("<table>")
    assert "We used fairkit" in page


@pytest.mark.parametrize("command", ["anova", "mixed"])
def test_a_wide_table_gives_the_long_ones_result(run, long, wide, command):
    expected = results(run(command, long, *ROLES))
    assert results(run(command, wide, *ROLES, "--wide", ",".join(COLUMNS))) == expected
    numbered = wide.set_axis(["id", "arm", "Q1", "Q2", "Q3", "Q4"], axis=1)
    levels = "Q1=pre:fair,Q2=pre:biased,Q3=post:fair,Q4=post:biased"
    assert results(run(command, numbered, *ROLES[:-2], "--wide", levels)) == expected
    assert "--wide" in run(command, wide, *ROLES).err
    unclear = run(command, numbered, *ROLES, "--wide", "Q1,Q2,Q3,Q4")
    assert unclear.status == 2 and "Q1=<time>:<advice>" in unclear.err


def test_a_blank_in_a_wide_table_loses_one_answer(run, long, wide):
    wide.loc[1, COLUMNS[2]] = -99
    options = [*ROLES, "--wide", ",".join(COLUMNS), "--missing", "-99"]
    assert "'trust_post_fair' has no value in 1 of 24 rows" in run("mixed", wide, *options).err
    done = run("mixed", wide, *options, "--drop-missing")
    assert results(done) == results(run("mixed", long.drop(index=6), *ROLES))
    assert "Left out 1 of 96" in done.out


def test_ratings_take_their_order_from_numbers_a_flag_or_spss(run, cli, long, tmp_path):
    codes = long.assign(trust=pd.qcut(long["trust"], 4, labels=False) + 1)
    words = codes.assign(trust=np.array(WORDS)[codes["trust"] - 1])
    options = ["--formula", "trust ~ time + (1 | id)", "--family", "ordinal"]
    expected = results(run("mixed", codes, *options))
    assert "--levels" in run("mixed", words, *options).err
    assert results(run("mixed", words, *options, "--levels", ",".join(WORDS))) == expected
    labels = {"trust": dict(enumerate(WORDS, start=1))}
    pyreadstat.write_sav(codes, tmp_path / "table.sav", variable_value_labels=labels)
    assert results(cli("mixed", tmp_path / "table.sav", *options)) == expected


def test_a_spreadsheets_file_gives_the_same_result(run, cli, long, tmp_path):
    text = long.rename(columns=str.title).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "saved.csv").write_text(f"Study\n\n{text}", encoding="utf-8-sig")
    options = ["--formula", "trust ~ time * arm + (1 | id)"]
    assert cli("mixed", tmp_path / "saved.csv", *options).out == run("mixed", long, *options).out


@pytest.mark.filterwarnings("default::fairkit.stats.ARTWarning")
def test_anova_sees_the_items_in_a_column_that_it_was_not_given(run):
    rng = np.random.default_rng(0)
    person, item = np.indices((40, 12)).reshape(2, -1)
    y = rng.normal(size=12)[item] + rng.normal(size=480)
    table = pd.DataFrame({"id": person, "case": item, "a": item % 2, "y": y})
    options = ["--dv", "y", "--within", "a", "--subject", "id", "--aggregate", "mean"]
    done = run("anova", table.sample(frac=1, random_state=0), *options)
    assert "column 'case'" in done.err and not results(done)


def test_many_contrasts_go_to_the_file(run, tmp_path):
    table = pd.DataFrame({"a": np.arange(120) % 40, "y": np.random.default_rng(0).normal(size=120)})
    done = run("anova", table, "--dv", "y", "--between", "a", "--contrasts", "a", "--out", tmp_path)
    assert done.out.count("\n") < 70 and len(pd.read_csv(tmp_path / "contrasts.csv")) == 780


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--formula"),
        (["--formula", "trust ~ time", "--subject", "id"], "either it or --subject"),
        (["--dv", "trust", "--within", "time"], "--within needs --subject"),
        ([*ROLES, "--against", "pre"], "--against needs --contrasts"),
        (["--formula", "time ~ arm"], "--family binomial"),
        (["--formula", "trust ~ tiem"], "Did you mean 'time'?"),
    ],
)
def test_errors_take_one_line(run, long, options, message):
    done = run("mixed", long, *options)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


@pytest.mark.filterwarnings("default::fairkit.stats.MixedModelWarning")
def test_wide_columns_can_be_items_within_conditions(run, long, wide):
    roles = ["--dv", "trust", "--within", "time", "--subject", "id", "--item", "question"]
    expected = results(run("mixed", long.assign(question=np.tile(COLUMNS, 24)), *roles))
    levels = ",".join(f"{name}={name.split('_')[1]}" for name in COLUMNS)
    assert results(run("mixed", wide, *roles, "--wide", levels)) == expected


@pytest.mark.filterwarnings("default::fairkit.stats.MixedModelWarning")
def test_two_labelled_answers_follow_their_codes(run, cli, long, tmp_path):
    codes = long.assign(trust=1 + (long["trust"] > 54))
    labels = {"trust": {1: "Reject", 2: "Approve"}}
    pyreadstat.write_sav(codes, tmp_path / "table.sav", variable_value_labels=labels)
    options = ["--formula", "trust ~ time", "--family", "binomial", "--contrasts", "time"]
    expected = results(run("mixed", codes, *options))[-1].replace("of 2 ", "of 'Approve' ")
    assert results(cli("mixed", tmp_path / "table.sav", *options))[-1] == expected


@pytest.mark.parametrize("command", ["anova", "mixed"])
@pytest.mark.filterwarnings("default::fairkit.TableWarning")
def test_a_code_for_missing_spares_the_ids_unless_it_names_them(run, long, wide, command):
    long["id"] = long.index // 4
    expected = results(run(command, long.drop(index=6), *ROLES))
    long.loc[6, "trust"] = wide.loc[1, COLUMNS[2]] = 9
    options = [*ROLES, "--drop-missing", "--missing"]
    done = run(command, long, *options, "9")
    assert results(done) == expected and "--missing id=9" in done.err
    assert "Left out 1 of 96 rows with a blank: 1 in 'trust'." in done.out
    done = run(command, long, *options, "9", "--missing", "id=9")
    assert "Left out 5 of 96 rows with a blank: 1 in 'trust', 4 in 'id'." in done.out
    assert results(run(command, wide, *options, "trust=9", "--wide", ",".join(COLUMNS))) == expected


def test_the_answer_has_direction_and_size_and_agrees_with_the_contrasts(cli, tmp_path):
    roles = ["--dv", "decision", "--between", "arm", "--subject", "participant", "--item", "loan"]
    options = ["--family", "binomial", "--contrasts", "arm", "--against", "alone"]
    done = cli("mixed", LOANS, *roles, *options, "--out", tmp_path)
    answer = " ".join(done.out.split("\n\n")[-1].split())
    paper = (tmp_path / "report.html").read_text(encoding="utf-8").partition("For your paper")[2]
    pairs = pd.read_csv(tmp_path / "contrasts.csv")
    assert (pairs["p"] < 0.05).any() and "No effect" not in answer
    for pair in pairs.itertuples():
        direction = "higher" if pair.estimate > 0 else "lower"
        assert (f"{direction} for {pair.level_1} than for alone" in answer) == (pair.p < 0.05)
        assert f"{pair.level_1} vs alone" in paper


@pytest.mark.filterwarnings("default::fairkit.stats.MixedModelWarning")
@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts(run, long, tmp_path, family):
    rng = np.random.default_rng(0)
    long["clicks"] = rng.poisson(np.where(long["time"] == "post", 12, 4) * rng.gamma(9, 1 / 9, 96))
    options = ["--formula", "clicks ~ time", "--family", family, "--contrasts", "time"]
    done = run("mixed", long, *options, "--scale", "response", "--out", tmp_path / "out")
    means = long.groupby("time", sort=False)["clicks"].mean()
    assert_allclose(pd.read_csv(tmp_path / "out" / "means.csv")["estimate"], means, rtol=1e-4)
    pairs = pd.read_csv(tmp_path / "out" / "contrasts.csv")
    assert_allclose(pairs["estimate"], means["pre"] - means["post"], rtol=1e-4)
    assert "higher for time = post than for pre" in " ".join(done.out.split())


def test_the_first_level_is_the_files_or_the_users(long, tmp_path):
    long.to_csv(tmp_path / "table.csv", index=False)
    for order, expected in [(None, "time[post]"), ({"time": ["post"]}, "time[pre]")]:
        model = mixed_analysis(tmp_path / "table.csv", "trust ~ time + (1 | id)", order=order).model
        assert model.coefficients["term"][1] == expected


@pytest.fixture
def crossing():
    """Balanced, so that least squares on a part of the rows gives the model's figures."""
    rng = np.random.default_rng(0)
    ai, hard, age = np.indices((2, 2, 40)).reshape(3, -1)
    table = pd.DataFrame({"ai": ai, "arm": np.array(["ctl", "ai"])[ai], "age": age + 20})
    noise = 5 + rng.normal(0, 0.5, len(table))
    return table.assign(
        task=np.array(["easy", "hard"])[hard],
        null=noise,
        main=noise + hard,
        step=noise + 2 * (age > 10) * (1 + ai),
        cross=noise + ai * (0.1 * age - 1),
        curve=noise - 0.02 * (age - 5) ** 2,
    )


@pytest.fixture
def answer(run, crossing):
    def answer_for(formula, *options, table=crossing):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            done = run("mixed", table, "--formula", formula, *options)
        assert done.status == 0, done.err
        return " ".join(done.out.split("\n\n")[-1].split())

    return answer_for


def figures(answer, after):
    """The numbers in the bracket that follows some words."""
    bracket = answer.split(f"{after} (")[1].partition(")")[0]
    return [float(number) for number in re.findall(r"-?\d+\.\d+", bracket)]


def test_a_test_at_zero_is_worded_and_sized_at_zero(answer, crossing):
    lines = {arm: np.polyfit(own["age"], own["cross"], 1) for arm, own in crossing.groupby("arm")}
    high, low = lines["ctl"][1], lines["ai"][1]
    text = answer("cross ~ arm * age", "--contrasts", "arm")
    found = figures(text, "At age = 0, cross is higher for arm = ctl than for ai")
    assert_allclose(found[:3], [high, low, high - low], atol=0.05)
    assert "arm at age = 0 (p" in text and "cross is lower for ctl than for ai" in text
    means = crossing.groupby("arm")["cross"].mean()
    text = answer("cross ~ arm * scale(age)")
    found = figures(text, "On average cross is higher for arm = ai than for ctl")
    assert_allclose(found[:3], [*means, means["ai"] - means["ctl"]], atol=0.05)
    text = answer("cross ~ I(1 - ai) * age")
    found = figures(text, "At I(1 - ai) = 0, cross rises with age")
    assert found[0] == pytest.approx(lines["ai"][0], abs=0.001) and "On average" not in text


@pytest.mark.parametrize("terms", ["age + I(age^2)", "poly(age, 2)"])
def test_a_curve_has_the_direction_of_its_slope_at_the_mean(answer, crossing, terms):
    slope = np.polyfit(crossing["age"] - crossing["age"].mean(), crossing["curve"], 2)[1]
    text = answer(f"curve ~ {terms}")
    found = figures(text, "At the mean of age, curve falls with it")
    assert found[0] == pytest.approx(slope, abs=0.001) and "rises" not in text


@pytest.mark.parametrize("terms", ["0 + arm", "0 + arm:task", "arm * task - 1"])
def test_means_that_differ_from_zero_are_no_effect(answer, terms):
    text = answer(f"null ~ {terms}")
    assert "no intercept" in text and "show an effect" not in text and "higher" not in text


def test_a_main_effect_that_is_left_out_is_no_interaction(answer, crossing):
    cells = crossing.groupby(["arm", "task"])["main"].mean()
    text = answer("main ~ arm/task")
    assert "of task within arm (p" in text and "×" not in text
    assert f"{cells['ai', 'hard'] - cells['ai', 'easy']:.2f} at arm = ai" in text
    text = answer("main ~ arm:task")
    assert "of arm × task or its parts (p" in text
    assert f"means {cells.max():.2f} and {cells.min():.2f}" in text


@pytest.mark.parametrize("old", ["I(age > 30)", "factor(age > 30)", "ifelse(age > 30, 'o', 'y')"])
def test_a_computed_factor_has_its_own_means(answer, crossing, old):
    cells = crossing.groupby([crossing["age"] > 30, "arm"])["step"].mean().unstack()
    text = answer(f"step ~ arm * {old}")
    found = figures(text, "than for y" if "ifelse" in old else "than for False")
    assert_allclose(found[:2], cells.mean(axis=1)[::-1], atol=0.006)
    found = figures(text, "higher for arm = ai than for ctl")
    assert_allclose(found[:3], [*cells.mean(), np.ptp(cells.mean().to_numpy())], atol=0.006)


@pytest.mark.parametrize("n_rows", [160, 120])
def test_combined_factors_have_their_cells_means_even_if_one_is_empty(answer, crossing, n_rows):
    table = crossing.head(n_rows)
    cells = table.groupby(["arm", "task"])["main"].mean()
    text = answer("main ~ interaction(arm, task)", table=table)
    found = figures(text, f"lowest for {'.'.join(cells.idxmin())}")
    assert_allclose(found, [cells.max(), cells.min()], atol=0.006)
