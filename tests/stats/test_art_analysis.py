"""The reported test: which one is chosen, and that it is the published one of that name."""

import warnings

import numpy as np
import pandas as pd
import pingouin
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

from fairkit.stats import ARTWarning, art_analysis, art_anova, art_sphericity

BETWEEN = {"dv": "y", "between": ["a", "b"]}


def two_way(response, n=20):
    """The errors are the normal quantiles in every cell, so that no check fails by chance."""
    n = np.broadcast_to(n, 6)
    a, b = np.divmod(np.repeat(np.arange(6), n), 3)
    errors = np.concatenate([stats.norm.ppf((np.arange(size) + 0.5) / size) for size in n])
    errors += np.random.default_rng(0).normal(0, 0.05, len(a))
    return pd.DataFrame({"a": a, "b": b, "y": response(a, b, errors)})


def own_trends(n_groups, n_subjects=16):
    rng = np.random.default_rng(0)
    s, u = np.indices((n_subjects, 4)).reshape(2, -1)
    y = rng.normal(0.4, 1, n_subjects)[s] * (u - 1.5) + rng.normal(0, 0.7, len(s))
    data = pd.DataFrame({"s": s, "a": s % n_groups, "u": u, "y": y})
    return data, {"dv": "y", "between": ["a"][: n_groups - 1], "within": "u", "subject": "s"}


@pytest.mark.parametrize(
    ("response", "n", "test", "column"),
    [
        (lambda a, b, e: a + b + e, 20, "ART", "p_art"),
        (lambda a, b, e: a + b + e, [30, 20, 10, 10, 20, 30], "ART, Welch", "p_robust"),
        (lambda a, b, e: a + e * (1 + b), 20, "means, Welch", "p_robust"),
        (lambda a, b, e: np.exp(a + b + e), 20, "logs, Welch", "p_robust"),
        (lambda a, b, e: -np.exp(a + b + e), 20, "inverse normal", "p_inverse_normal"),
        (lambda a, b, e: np.where(abs(e) < 0.4, 0, e), 20, "inverse normal", "p_inverse_normal"),
    ],
)
def test_the_checks_choose_the_test(response, n, test, column):
    tests = art_analysis(two_way(response, n), **BETWEEN).tests
    assert set(tests["test"]) == {test}
    assert_allclose(tests["p"], tests[column])
    assert_allclose(tests["p"], stats.f.sf(tests["F"], tests["df"], tests["df_res"]), atol=1e-300)


def test_the_size_of_an_effect_does_not_choose_the_test():
    for size in (0, 0.2, 0.4, 3):
        data = two_way(lambda a, b, e, size=size: size * a + e * (1 + b))
        assert set(art_analysis(data, **BETWEEN).tests["test"]) == {"means, Welch"}


@pytest.mark.filterwarnings("ignore::fairkit.stats.ARTWarning")
@pytest.mark.parametrize("model", ["auto", "mixed", "pooled", "strata"])
def test_artools_p_stays_beside_it(experiment, model):
    data, design = experiment((2,), (2, 3), trials=2)
    tests = art_analysis(data, model=model, **design).tests
    assert_allclose(tests["p_art"], art_anova(data, model=model, **design)["p"])


def test_unequal_spreads_get_welchs_anova_and_games_and_howells_contrasts():
    a = np.repeat([0, 1, 2], [15, 30, 45])
    data = pd.DataFrame({"a": a, "y": np.random.default_rng(0).normal(a / 2, 3 - a)})
    result = art_analysis(data, dv="y", between="a", contrasts="a")
    peer = pingouin.welch_anova(data, dv="y", between="a")
    assert_allclose(result.tests[["df", "df_res", "F", "p"]], peer.iloc[:, 1:5])
    pairs = pingouin.pairwise_gameshowell(data, dv="y", between="a")
    ours = result.contrasts["a"][["difference", "se", "df", "p"]]
    assert_allclose(ours, pairs[["diff", "se", "df", "pval"]], rtol=1e-5)


def test_small_groups_get_the_test_of_brunner_dette_and_munk():
    data = two_way(lambda a, b, e: a * b + e * (1 + 4 * b), n=[5, 6, 5, 6, 5, 6])
    row = art_analysis(data, **BETWEEN).tests.iloc[2]
    cells = data.groupby(["a", "b"])["y"]
    m, V = cells.mean().to_numpy(), np.diag(cells.var() / cells.size())
    M = np.kron(np.eye(2) - 1 / 2, np.eye(3) - 1 / 3)
    total, df = np.trace(M @ V), cells.size().to_numpy() - 1
    expected = [
        m @ M @ m / total,
        total**2 / np.trace(M @ V @ M @ V),
        np.trace(V) ** 2 / np.trace(V @ V / df),
    ]
    assert row["test"] == "means, Box"
    assert_allclose(row[["F", "df", "df_res"]].astype(float), expected)


def test_without_sphericity_p_is_the_corrected_one_and_pairs_have_their_own_error():
    data, design = own_trends(n_groups=1)
    result = art_analysis(data, contrasts="u", against=0, padjust="none", **design)
    assert result.tests["test"].tolist() == ["ART, Greenhouse-Geisser"]
    assert_allclose(result.tests["p"], art_sphericity(data, **design)["p_corrected"])
    ranks = data["y"].rank().to_numpy().reshape(-1, 4)
    assert_allclose(result.contrasts["u"]["p"], stats.ttest_rel(ranks[:, 1:], ranks[:, :1]).pvalue)


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # in pingouin
def test_boxs_test_of_one_group_is_huynh_and_feldts(experiment):
    data, design = experiment((), (2, 4), size=(16, 16))
    data["y"] += 3 * np.random.default_rng(1).normal(size=16)[data["s"]] * data["v"]
    row = art_analysis(data, **design).tests.iloc[1]
    wide = data.pivot_table(index="s", columns="v", values="y")
    assert row["test"] == "means, Box"
    assert_allclose(row["df"], 3 * pingouin.epsilon(wide, correction="hf"))
    assert_allclose(row["df_res"], 15 * row["df"])
    assert_allclose(row["F"], pingouin.rm_anova(wide)["F"][0])


@pytest.mark.parametrize("keep", [1.0, 0.85])
def test_a_term_of_two_levels_agrees_with_its_contrast(experiment, keep):
    data, design = experiment((2,), (2,), size=(10, 14), keep=keep, seed=2)
    result = art_analysis(data, contrasts=["a", "u"], **design)
    figures = ["estimate", "low", "high", "p"]
    assert_allclose(result.tests[figures][:2], pd.concat(result.contrasts.values())[figures])


def test_row_order_and_the_order_of_factors_do_not_matter(experiment):
    data, design = experiment((2, 3), (3,), keep=0.9)
    tests = art_analysis(data, **design).tests
    assert_frame_equal(art_analysis(data[::-1], **design).tests, tests)
    swapped = art_analysis(data, **design | {"between": ["b", "a"]}).tests
    assert_allclose(np.sort(swapped["p"]), np.sort(tests["p"]))


@pytest.mark.parametrize("factor", [1e-150, 1e150])
def test_units_do_not_matter(factor):
    data = two_way(lambda a, b, e: a + e * (1 + b))
    tests = art_analysis(data.assign(y=data["y"] * factor), **BETWEEN).tests
    assert_allclose(tests["p"], art_analysis(data, **BETWEEN).tests["p"], rtol=1e-6)


def test_a_constant_or_single_cell_is_not_taken_for_exact():
    data = pd.DataFrame({"a": [0] * 5 + [1] * 50, "y": [0] * 40 + [1] * 15})
    assert art_analysis(data, dv="y", between="a").tests["p"][0] > 0.05  # Fisher's is 0.3
    assert art_analysis(data[4:], dv="y", between="a").tests["p"][0] > 0.05


def test_a_ceiling_is_not_taken_for_an_interaction():
    data = two_way(lambda a, b, e: np.digitize(1.2 * a + 0.6 * b + e, [-1, -0.3, 0.3, 1]), n=600)
    tests = art_analysis(data, **BETWEEN).tests
    assert tests["test"][2] == "ordinal" and tests["test"][0].startswith("inverse normal")
    assert tests["p_inverse_normal"][2] < 0.001 and tests["p"][2] > 0.05


def test_a_typo_is_named_and_hides_nothing():
    data = two_way(lambda a, b, e: 50 + 10 * (a + e))
    data.loc[7, "y"] = 9999
    with pytest.warns(ARTWarning, match="row 7: 9999"):
        result = art_analysis(data, **BETWEEN)
    assert (result.scale, result.statistic) == ("inverse normal", "median")
    assert result.tests["p"][0] < 0.001 and result.tests["estimate"][0] < 0


def test_no_p_is_claimed_over_a_sample_of_items():
    rng = np.random.default_rng(0)
    s, item = np.indices((40, 12)).reshape(2, -1)
    data = pd.DataFrame({"s": s, "a": item % 2, "case": item})
    data["y"] = rng.normal(size=12)[item] + rng.normal(size=480)
    with pytest.warns(ARTWarning, match="'case'"):
        result = art_analysis(data, dv="y", within="a", subject="s", contrasts="a")
    for table in (result.tests, result.contrasts["a"]):
        assert table[["p", "low", "high"]].isna().all(axis=None)
        assert table["test"].tolist() == ["none"]


@pytest.mark.parametrize(
    ("labels", "order", "expected"),
    [
        (["low", "medium", "high"], None, ["low", "medium", "high"]),
        (["day 10", "day 2", "Day 1"], None, ["Day 1", "day 2", "day 10"]),
        (["placebo", "10 mg", "20 mg"], None, ["placebo", "10 mg", "20 mg"]),
        (["high", "low", "medium"], {"A": ["Low", "medium"]}, ["low", "medium", "high"]),
    ],
)
def test_levels_are_in_the_files_or_the_users_order(tmp_path, labels, order, expected):
    pd.DataFrame({"a": labels * 4, "y": range(12)}).to_csv(tmp_path / "doses.csv", index=False)
    cells = art_analysis(tmp_path / "doses.csv", dv="y", between="a", order=order).cells
    assert cells.index.get_level_values("a").tolist() == expected
    assert cells["mean"].tolist() == [4.5 + labels.index(label) for label in expected]


@pytest.mark.parametrize("order", [{"y": [1]}, {"a": [7]}, {"a": [1, 1]}])
def test_an_order_must_name_a_factor_and_its_levels(order):
    with pytest.raises(ValueError, match="order"):
        art_analysis(two_way(lambda a, b, e: e), order=order, **BETWEEN)


def tiny(sizes, y):
    a, b = np.divmod(np.repeat(np.arange(4), sizes), 2)
    return pd.DataFrame({"a": a, "b": b, "y": y})


def test_lone_rows_take_the_error_of_the_other_cells():
    """With one cell to show the spread, F is the textbook's."""
    data = tiny([1, 1, 1, 4], [0.3, 1.1, 4.2, 5.0, 6.3, 5.6, 4.5])
    tests = art_analysis(data, **BETWEEN).tests
    cells = data.groupby(["a", "b"])["y"]
    contrasts = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) @ cells.mean().to_numpy()
    assert_allclose(tests["F"], contrasts**2 / (cells.var().max() * (1 / cells.size()).sum()))


def test_tiny_cells_hold_the_level_and_show_a_large_effect():
    rng, sizes = np.random.default_rng(0), [1, 2, 1, 3]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ARTWarning)
        p = [art_analysis(tiny(sizes, y), **BETWEEN).tests["p"] for y in rng.normal(size=(150, 7))]
    assert (np.less(p, 0.05).sum(axis=0) <= stats.binom.ppf(0.999, 150, 0.05)).all()
    clear = tiny(sizes, [0.1, -0.6, 0.7, 9.2, 8.3, 9.0, 9.9])
    assert art_analysis(clear, **BETWEEN).tests["p"][0] < 0.05
