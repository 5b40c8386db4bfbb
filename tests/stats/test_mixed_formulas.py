"""What a formula means, and what it may not do."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fairkit import InputError
from fairkit.stats import mixed_model
from fairkit.stats._mixed import fit_model, formula_columns


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    person = np.repeat(range(12), 9)
    columns = {"person": person, "x": rng.uniform(1, 5, 108), "n": rng.integers(1, 4, 108)}
    columns["arm"] = np.array(["a", "b", "c"])[np.arange(108) % 3]
    columns["y"] = columns["x"] + rng.normal(size=12)[person] + rng.normal(size=108)
    columns["y"] += rng.normal(size=(12, 3))[person, np.arange(108) % 3]
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(-x^2 + 2 * n/3)", lambda d: 2 * d.n / 3 - d.x**2),
        ("I(x > 2 & n < 3 | !(arm != 'a'))", lambda d: (d.x > 2) & (d.n < 3) | (d.arm == "a")),
        ('I(arm %in% c("a", "c"))', lambda d: d.arm != "b"),
        ("ifelse(n == 1, x, 0)", lambda d: d.x * (d.n == 1)),
        ("log(x + 1e-1, base = 2)", lambda d: np.log2(d.x + 0.1)),
        ("scale(x, center = 2, scale = F)", lambda d: d.x - 2),
        ("I((x - mean(x))/sd(x))", lambda d: (d.x - d.x.mean()) / d.x.std()),
        ("as.numeric(arm)", lambda d: d.arm.map({"a": 1, "b": 2, "c": 3})),
        ("factor(n, levels = c(3, 1, 2))", lambda d: pd.Categorical(d.n, [3, 1, 2])),
    ],
)
def test_an_expression_is_the_column_that_it_describes(data, term, column):
    model = mixed_model(data, f"y ~ {term}")
    plain = mixed_model(data.assign(z=column), "y ~ z")
    assert_allclose(model.coefficients["estimate"], plain.coefficients["estimate"])
    assert mixed_model(data, model.formula).formula == model.formula


def test_a_label_names_the_level_that_is_compared_with_the_first(data):
    data = data.assign(x=1 * (data["x"] > 3))
    row = mixed_model(data, "y ~ factor(x)").coefficients.iloc[1]
    assert row["term"] == "factor(x)[1]"
    assert row["estimate"] == pytest.approx(data.groupby("x")["y"].mean().diff()[1])


def test_the_double_bar_does_not_depend_on_the_names_of_levels(data):
    def F(names):
        renamed = data.assign(arm=data["arm"].map(dict(zip("abc", names, strict=True))))
        return fit_model(renamed, "y ~ arm + (arm || person)").tests["F"][0]

    assert_allclose([F("bca"), F("cab")], F("abc"), rtol=1e-3)


def test_new_rows_get_the_fitted_rows_centres_and_levels(data):
    model = mixed_model(data, "y ~ poly(x, 2) + scale(n) + relevel(arm, 'b') + (1 | person)")
    few = data.query("arm == 'c'").head(2)
    stored = pickle.loads(pickle.dumps(model))
    pd.testing.assert_series_equal(
        stored.predict(few.astype({"person": str})), model.predict(data)[few.index]
    )
    with pytest.raises(InputError, match="'d' is not among the levels"):
        model.predict(few.assign(arm="d"))


def test_a_formula_is_never_run(data, tmp_path):
    with pytest.raises(InputError, match="a formula is not code"):
        mixed_model(data, f"y ~ arm + I(open('{tmp_path / 'made'}', 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ {x}", "among its terms"),
        ("y ~ I(x[0])", "cannot be read"),
        ("y ~ log(x).real", "cannot be read"),
        ("y ~ arm * (1 | person)", "cannot be read"),
        ("y ~ 2 * x", "cannot be read"),
        ("y ~ x + x^2", r"Write I\(x\^2\)"),
        ("y ~ arm + (1 | person", "bracket without its partner"),
        ("y ~ arm + (| person)", "without an effect"),
        ("y ~ arm * offset(x)", "offset in an interaction"),
        ("y ~ log(n - 1)", "undefined where n is 1"),
        ("y ~ log(arm)", "needs numbers"),
        ("y ~ scale(x, centre = TRUE)", "argument is missing, unknown"),
        ("y ~ poly(n, 3)", "distinct values"),
        ("cbind(n, 3 - n) ~ x", "family='binomial'"),
        ("y ~ " + "*".join("abcdefghijklmnopqrstuvwx"), "more than 256 terms"),
        ("y ~ " + "(" * 2_000 + "x" + ")" * 2_000, "nests more than 20"),
    ],
    ids=lambda text: text[:30],
)
def test_what_it_cannot_mean_is_refused(data, formula, message):
    with pytest.raises(InputError, match=message):
        mixed_model(data, formula)


def test_the_roles_of_a_formulas_columns():
    roles = formula_columns("y ~ factor(a) + b + log(c + 1) + offset(d) + (1 | school/class)")
    assert roles == {
        **{"y": "response", "a": "factor", "b": "inferred", "c": "number", "d": "number"},
        **{"school": "id", "class": "id"},
    }
