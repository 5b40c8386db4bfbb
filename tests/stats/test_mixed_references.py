"""R's answers on simulated data, at the tolerances in reference/README.md."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fairkit.stats import mixed_model
from fairkit.stats._mixed import fit_model

FOLDER = Path(__file__).parent / "reference" / "mixed"
SUM_CODED = [
    *("linear_intercept", "linear_by_cell", "linear_crossed_slopes", "linear_three_levels"),
    *("binary_crossed", "binary_slopes", "ordinal_fixed", "ordinal_crossed", "ordinal_slopes"),
]
TRIALS = pd.read_csv(FOLDER / "trials.csv")
R = json.loads((FOLDER / "trials.json").read_text())


def assert_same_estimates(found, expected, family="gaussian"):
    expected = pd.DataFrame({name: expected[name] for name in ("estimate", "se")}, dtype=float)
    assert list(found["estimate"].isna()) == list(expected["estimate"].isna())
    gaps = (found["estimate"] - expected["estimate"]) / expected["se"]
    assert_allclose(gaps.dropna(), 0, atol=0.01)
    assert_allclose(found["se"], expected["se"], rtol=0.001 if family == "gaussian" else 0.03)


def assert_same_tests(found, expected, family="gaussian"):
    expected = pd.DataFrame(expected)
    assert found[["term", "df"]].values.tolist() == expected[["term", "df"]].values.tolist()
    for column in ("F", "df_res") if family == "gaussian" else ("chi_sq",):
        assert_allclose(found[column], expected[column], rtol=0.06 if column == "chi_sq" else 0.01)
    assert_allclose(np.log(found["p_wald"]), np.log(expected["p"]), rtol=0.06)


def from_sum_coding(data, labels):
    """The matrix that turns R's sum-coded coefficients, such as arm1, into those of `labels`."""
    treatment, summed = np.ones((2, len(labels), len(data)))
    for i, label in enumerate(labels):
        for part in label.split(":") if label != "(Intercept)" else ():
            name, _, level = part.rstrip("]").partition("[")
            column = data[name].to_numpy()
            if level:
                levels = sorted(set(column))
                treatment[i] *= column == level
                summed[i] *= 1 * (column == levels[levels.index(level) - 1]) - (
                    column == levels[-1]
                )
            else:
                treatment[i] *= column
                summed[i] *= column
    return np.linalg.lstsq(treatment.T, summed.T)[0]


@pytest.mark.parametrize("name", SUM_CODED)
def test_equals_r_under_sum_coding(name):
    r = json.loads((FOLDER / f"{name}.json").read_text())
    family, data = r["family"], pd.read_csv(FOLDER / r["data"])
    model = mixed_model(data, r["formula"], family=family)
    assert model.formula == r["formula"]
    assert_same_tests(model.tests, r["tests"], family)

    labels, n_cuts = list(model.coefficients["term"]), len(model.levels or "1") - 1
    expected = pd.DataFrame(r["coefficients"])["estimate"].to_numpy()
    if family == "ordinal":  # the cut points hold the intercept
        conversion = from_sum_coding(data, ["(Intercept)", *labels[n_cuts:]])
        intercept, *slopes = conversion[:, 1:] @ expected[n_cuts:]
        expected = np.append(expected[:n_cuts] - intercept, slopes)
    else:
        conversion = from_sum_coding(data, labels)
        expected = conversion @ expected
    gaps = (model.coefficients["estimate"] - expected) / model.coefficients["se"]
    assert_allclose(gaps, 0, atol=0.01)
    # The restricted likelihood depends on the coding, through a determinant.
    shift = np.linalg.slogdet(conversion)[1] if family == "gaussian" else 0
    assert model.log_likelihood == pytest.approx(r["log_likelihood"] + shift, abs=0.01)

    pairs, expected = model.contrasts("advice"), pd.DataFrame(r["advice_contrasts"])
    assert list(pairs["level_1"] + " - " + pairs["level_2"]) == list(expected["contrast"])
    assert_same_estimates(pairs, expected, family)
    assert_allclose(pairs["df"], expected["df"].astype(float).fillna(np.inf), rtol=0.01)
    assert_allclose(np.log(pairs["p_wald"]), np.log(expected["p_holm"]), rtol=0.06)

    assert set(model.random_effects["group"]) == set(r.get("random_sd") or ())
    for group, effects in model.random_effects.groupby("group"):
        covariance = np.diag(effects["sd"] ** 2)
        correlations = model.random_correlations.query("group == @group")["correlation"]
        for i, j, correlation in zip(*np.tril_indices(len(effects), -1), correlations, strict=True):
            covariance[i, j] = covariance[j, i] = correlation * effects["sd"].iloc[[i, j]].prod()
        back = np.linalg.inv(from_sum_coding(data, list(effects["term"])))
        sds = np.sqrt(np.diag(back @ covariance @ back.T))
        assert_allclose(sds, r["random_sd"][group], rtol=0.01)
    assert_allclose(model.residual_sd or 0, r.get("residual_sd") or 0, rtol=0.01)


@cache
def fitted(name):
    case = R[name]["model"]
    data = TRIALS if case["rows"] == "TRUE" else TRIALS.query(case["rows"])
    return fit_model(data, case["formula"], family=case["family"], reml=case["reml"])


@pytest.mark.parametrize("name", R)
def test_formulas_mean_what_they_do_in_r(name):
    model, r = fitted(name), R[name]
    labels = model.coefficients["term"].str.replace(r"[\[\]]", "", regex=True)
    assert list(labels.str.replace("True", "TRUE")) == list(r["coefficients"]["term"])
    assert_same_estimates(model.coefficients, r["coefficients"], model.family)
    assert model.log_likelihood == pytest.approx(r["log_likelihood"], abs=0.01)
    assert_allclose([model.aic, model.bic], [r["aic"], r["bic"]], atol=0.02)
    if "tests" in r:
        assert_same_tests(model.tests, r["tests"])
    if "means" in r:
        means = model.marginal_means(r["model"]["means"])
        assert_same_estimates(means, r["means"], model.family)
    if "fitted" in r:
        assert_allclose(model.predict(TRIALS.head(6)), r["fitted"], rtol=0.005)
    if "dispersion" in r:
        assert model.dispersion == pytest.approx(r["dispersion"], rel=0.005)


PLANNED = {"any": [-1, 0.5, 0.5], "explanation": {"explained": 1, "plain": -1}}


@pytest.mark.parametrize(
    ("name", "key", "call"),
    [
        ("nested", "arms", lambda m: m.marginal_means("arm")),
        ("empty_cell", "pairs", lambda m: m.contrasts("level", by="arm")),
        ("follow_ups", "slopes", lambda m: m.slopes("dose", by="arm")),
        ("follow_ups", "at", lambda m: m.contrasts("arm", at={"dose": [2, 9]})),
        ("follow_ups", "tukey", lambda m: m.contrasts("arm", padjust="tukey")),
        ("follow_ups", "planned", lambda m: m.contrasts("arm", by="advice", weights=PLANNED)),
        ("poisson", "rates", lambda m: m.marginal_means("arm", scale="response")),
        ("ordinal", "answers", lambda m: m.marginal_means("arm", scale="probability")),
    ],
)
def test_follow_ups_equal_emmeans(name, key, call):
    model, expected = fitted(name), R[name][key]
    table = call(model)
    assert_same_estimates(table, expected, model.family)
    if model.family == "gaussian":
        assert_allclose(table["df"], np.array(expected["df"], dtype=float), rtol=0.01)
    if expected["p"]:
        assert_allclose(table["p_wald"], np.array(expected["p"], dtype=float), rtol=0.01)


def test_a_difference_is_estimable_in_a_cell_whose_mean_is_not():
    pairs = fitted("empty_cell").contrasts("advice", by=["arm", "level"])
    assert_same_estimates(pairs, R["empty_cell"]["additive"])


def test_likelihood_ratio_equals_anova():
    smaller = mixed_model(TRIALS, "y ~ arm + dose + advice + (1 | person) + (1 | item)")
    table = fitted("follow_ups").compare(smaller)
    expected = pd.DataFrame(R["follow_ups"]["ratio"]).drop(columns="_row").astype(float)
    columns = ["n_parameters", "aic", "bic", "log_likelihood", "chi_sq", "df", "p"]
    assert_allclose(table[columns], expected, rtol=1e-4)


def test_variances_and_typical_predictions_equal_lme4():
    model, r = fitted("maximum_likelihood"), R["maximum_likelihood"]
    intercept, slope, item = model.random_effects["sd"]
    found = [intercept, slope, *model.random_correlations["correlation"], item, model.residual_sd]
    assert_allclose(found, r["sds"], rtol=0.005)
    rows = TRIALS.head(6)
    assert_allclose(model.predict(rows[["arm", "dose"]]), r["typical"], rtol=1e-3)
    assert_allclose(model.predict(rows.assign(person=-1, item=-1)), r["typical"], rtol=1e-3)


def test_r_squared_without_random_effects_is_that_of_least_squares():
    assert_allclose(fitted("least_squares").r_squared, R["least_squares"]["r_squared"])
