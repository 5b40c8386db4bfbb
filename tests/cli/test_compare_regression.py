import joblib
import numpy as np
import pandas as pd
import pytest

from fairkit.metrics import regression_parity_difference

pytestmark = pytest.mark.filterwarnings("default::fairkit.FairnessWarning")


@pytest.fixture
def pay():
    rng = np.random.default_rng(0)
    sex = rng.choice(["<b>women</b>", "men"], 500)
    years = rng.normal(10 + 4 * (sex == "men"), 3).round(2)
    wage = 30_000 + 1500 * years + 4000 * (sex == "men") + rng.normal(0, 4000, 500)
    return pd.DataFrame({"sex": sex, "years": years, "wage": wage.round(2)})


@pytest.fixture
def compare(cli, tmp_path):
    def run(table, *options, **saving):
        table.to_csv(tmp_path / "pay.csv", index=False, **saving)
        return cli(
            *("compare", tmp_path / "pay.csv", "--task", "regression", "--target", "wage"),
            *("--sensitive", "sex", "--model", "lasso", "--splits", 2, "--jobs", 1),
            *("--out", tmp_path / "out", *options),
        )

    return run


def test_a_table_gives_results_a_report_and_a_fair_model(compare, pay, tmp_path):
    done = compare(pay, sep=";", decimal=",")
    assert done.status == 0 and "The price of fairness" in " ".join(done.out.split())
    results = pd.read_csv(tmp_path / "out" / "results.csv", index_col="method")
    assert results.index.tolist() == ["default", "blinded", "reduction", "barycenter"]
    assert results.at["default", "rmse"] == pytest.approx(4000, rel=0.15)
    assert results["gap"][2:].max() < 0.7 * results["gap"][:2].min()
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3 and "&lt;b&gt;women" in page and "<b>" not in page
    predicted = joblib.load(tmp_path / "out" / "fair_model.joblib").predict(pay[["sex", "years"]])
    assert regression_parity_difference(None, predicted, sensitive_features=pay["sex"]) < 0.08


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"wage": 7}, [], "--target 'wage' is 7"),
        ({"wage": [1, np.inf] * 250}, [], "Row 3, column 'wage'"),
        ({"wage": "high"}, [], "'wage'"),
        ({"sex": ["x"] + ["men"] * 499}, [], "only one row in the group(s) 'x'"),
        ({}, ["--tolerance", 5], "--tolerance must be a number from 0 to 1"),
    ],
)
def test_bad_input_ends_in_one_line(compare, pay, change, options, message):
    done = compare(pay.assign(**change), *options)
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1
