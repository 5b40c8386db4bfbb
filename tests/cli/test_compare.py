import joblib
import numpy as np
import pandas as pd
import pytest

from fairkit import TableWarning
from fairkit._io.costs import match_groups
from fairkit.cli._costs import parse_cost
from fairkit.datasets import read_table

pytestmark = pytest.mark.filterwarnings(
    "default::fairkit.FairnessWarning", "default::fairkit.TableWarning"
)

OPTIONS = ["--target", "income", "--sensitive", "sex", "--splits", 2, "--jobs", 1, "--quiet"]
COSTS = ["--fp-cost", "Female=2,Male=1", "--fn-cost", "Female=5,Male=3"]


@pytest.fixture
def people():
    """Simulated, with text columns and blanks."""
    rng = np.random.default_rng(0)
    male, skill = rng.random(500) < 0.6, rng.normal(size=500).round(2)
    return pd.DataFrame(
        {
            "skill": np.where(rng.random(500) < 0.1, np.nan, skill),
            "job": rng.choice(["clerk", "cook", None], 500),
            "sex": np.where(male, "Male", "Female"),
            "stake": rng.integers(1, 9, 500),
            "income": np.where(skill + male + rng.normal(size=500) > 1, ">50K", "<=50K"),
        }
    )


@pytest.fixture
def compare(cli, people, tmp_path):
    def run(*options, table=people, name="people.csv"):
        if table is not None:
            table.to_csv(tmp_path / name, index=False)
        return cli("compare", tmp_path / name, *OPTIONS, "--out", tmp_path / "out", *options)

    return run


@pytest.mark.parametrize("model", ["xgboost", "lasso", "mlp"])
def test_it_writes_results_a_report_and_a_model(model, compare, tmp_path):
    done = compare(*COSTS, "--positive", ">50k", "--model", model, "--tolerance", 0.05)
    assert done.status == 0 and "price of fairness" in " ".join(done.out.split())
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="method")
    assert results.notna().all(axis=None) and results.at["default", "auroc"] > 0.7
    assert f"{results.at['group_threshold', 'cost']:.3f}"[:-1] in done.out
    assert (tmp_path / "out/report.html").read_text().count("<img") == 2
    fair = joblib.load(tmp_path / "out/fair_model.joblib")
    predicted = fair.predict(read_table(tmp_path / "people.csv", drop=["income"]))
    assert set(predicted) == {"<=50K", ">50K"} and fair[-1].fn_cost == {"Female": 5, "Male": 3}


def test_a_file_as_people_save_it_gives_the_same_result(compare, people, tmp_path):
    def results(**given):
        assert compare(*COSTS, "--model", "lasso", **given).status == 0
        return (tmp_path / "out/results.csv").read_text()

    expected = results()
    untidy = people.rename(columns={"sex": " Sex"})
    untidy.loc[::7, " Sex"] = untidy[" Sex"].str.upper() + " "
    text = "Survey 2026\n\n" + untidy.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "untidy.csv").write_text(text, encoding="utf-8-sig")
    people.iloc[:, ::-1].to_excel(tmp_path / "people.xlsx", index=False)
    for name in ("untidy.csv", "people.xlsx"):
        assert results(table=None, name=name) == expected


def test_amounts_that_stay_text_are_not_passed_over(compare, people):
    done = compare(
        "--model", "lasso", table=people.assign(skill=people["skill"].map("{} kg".format))
    )
    assert done.status == 0 and "Column 'skill' is text with" in done.err
    done = compare(table=people.replace({"stake": {people["stake"][0]: np.inf}}))
    assert done.status == 2 and "Row 2, column 'stake': the value is infinite" in done.err


def test_a_dropped_column_can_still_hold_costs_or_groups(compare, tmp_path):
    done = compare("--fn-cost", "stake", "--drop", "stake,sex", "--methods", "all")
    assert done.status == 0 and "Adversarial" in done.out and "Reweighing" in done.out
    assert "Features: job, skill." in (tmp_path / "out/report.html").read_text()
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="method")
    assert results.loc["default"].equals(results.loc["blinded"])


def test_the_tables_text_stays_text(compare, people, tmp_path):
    names = {"Male": "<script>alert(1)</script>", "Female": "=1+1 $x^$ [red]"}
    assert compare("--model", "lasso", table=people.replace(names)).status == 0
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert "'=1+1" in (tmp_path / "out/breakdown.csv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "incom"], "Did you mean 'income'"),
        (["--positive", ">50"], "Did you mean '>50K'"),
        (["--fp-cost", "Femal=2,Male=1"], "Did you mean 'Female'"),
        (["--fp-cost", "Male=1"], "no cost for the group 'Female'"),
        (["--fp-cost", "Male=one,Female=1"], "'one' is not a cost"),
        (["--fn-cost", "-1"], "at least 0"),
        (["--fn-cost", "stak"], "Did you mean 'stake'"),
        (["--target", "stake"], "must have two values"),
        (["--sensitive", "job"], "'job' has no value"),
        (["--drop", "income"], "is the --target"),
        (["--weight", "income"], "'income'"),
        (["--target", "stake", "--weight", "stake"], "--weight names 'stake'"),
        (["--tolerance", 5], "from 0 to 1"),
        (["--model", "xgb"], "Did you mean 'xgboost'"),
        (["--methods", "reweigh"], "Did you mean 'reweighing'"),
        (["--constraint", "equalised-odds"], "Did you mean 'equalized_odds'"),
        (["--confidence", 0.95, "--model", "lasso"], "are needed"),
        (["--task", "regression", "--fp-cost", 1], "is for classification"),
    ],
)
def test_a_mistake_gets_one_line(options, message, compare):
    done = compare(*options)
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("$2.5", 2.5),
        ("2,5", 2.5),
        ("loan amount", "loan amount"),
        ("a=1, b = 2.5,", {"a": 1, "b": 2.5}),
        ("1=2,2=3", {"1": 2, "2": 3}),
        ("a=1,5;b=2,5", {"a": 1.5, "b": 2.5}),
        ("<=25=1,Asian, other=2", {"<=25": 1, "Asian, other": 2}),
    ],
)
def test_costs_as_they_are_typed(typed, expected):
    assert parse_cost("--fp-cost", typed) == expected


def test_ambiguous_costs_are_refused():
    for typed in ("1,500", "a=1,a=2", "a=1,b"):
        with pytest.raises(ValueError, match="--fp-cost"):
            parse_cost("--fp-cost", typed)


def test_costs_for_combined_groups():
    names = [(1, "old"), (1, "young"), (2, "old")]
    assert match_groups("cost", {"1": 3, "2": 4}, names) == {1: 3, 2: 4}
    whole = {"1/old": 1, "1 × Young": 2, "2/old": 3}
    assert match_groups("cost", whole, names) == dict(zip(names, [1, 2, 3], strict=True))


def test_results_never_replace_the_table(compare, tmp_path):
    done = compare("--out", tmp_path, name="results.csv")
    assert done.status == 2 and "would overwrite" in done.err
    assert "income" in pd.read_csv(tmp_path / "results.csv")
    assert "must be a folder" in compare("--out", tmp_path / "report.html").err


def test_a_column_may_have_a_comma_in_its_name(compare, people, tmp_path):
    table = people.rename(columns={"job": "job, last"})
    assert compare("--drop", "job, last", "--model", "lasso", table=table).status == 0
    assert "job, last" not in joblib.load(tmp_path / "out/fair_model.joblib").feature_names_in_


def test_no_method_sees_a_dropped_column(compare, people, tmp_path):
    table = people.assign(loss=(people["income"] == ">50K") * people["stake"])
    options = ["--fn-cost", "loss", "--drop", "loss", "--methods", "all", "--model", "lasso"]
    assert compare(*options, table=table).status == 0
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="method")
    assert 0.6 < results.at["adversarial", "auroc"] < 0.9


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
def test_the_saved_model_takes_new_rows_as_people_save_them(compare, people, tmp_path):
    kids = np.where(people["income"] == ">50K", ["1", "3+"] * 250, ["0", "0", "0", "1"] * 125)
    table = people.assign(kids=kids)
    options = ["--fn-cost", "stake", "--drop", "stake", "--constraint", "equalized_odds"]
    assert compare(*options, "--model", "lasso", table=table).status == 0
    model = joblib.load(tmp_path / "out/fair_model.joblib")
    new = table[table["kids"] != "3+"]
    expected = model.predict(new)
    typed = new.drop(columns="income").assign(
        job=new["job"].str.upper(), sex=new["sex"].str.lower(), kids=new["kids"].astype(float)
    )
    typed = typed.rename(columns=str.title).iloc[:, ::-1]
    assert len(set(expected)) == 2 and (model.predict(typed) == expected).all()
    with pytest.warns(TableWarning, match="does not know 'pilot'"):
        model.predict(new.assign(job="pilot"))
    with pytest.raises(ValueError, match="'skill' held numbers"):
        model.predict(new.assign(skill="high"))
    with pytest.raises(ValueError, match="needs one column 'job'"):
        model.predict(new.drop(columns="job"))


def test_letter_case_does_not_choose_the_positive_label(compare, people):
    table = people.replace({">50K": "Yes", "<=50K": "no"})
    assert "income = Yes" in compare("--model", "lasso", table=table).out


def test_codes_that_two_sensitive_columns_share_are_not_guessed(compare, people):
    table = people.assign(sex=np.arange(500) % 2 + 1, wed=np.arange(500) // 2 % 4)
    both = ["--sensitive", "wed"]
    done = compare(*both, "--fp-cost", "1=10,2=20,3=500", table=table)
    assert "no cost for the group 0" in done.err
    assert "more than one --sensitive" in compare(*both, "--protected", 2, table=table).err
