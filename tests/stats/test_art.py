import itertools

import numpy as np
import pandas as pd
import pingouin
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

from fairkit.stats import (
    ARTWarning,
    art_align,
    art_anova,
    art_contrasts,
    art_sentences,
    art_sphericity,
    describe_cells,
)
from fairkit.stats._pvalues import adjust, f_tail

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.stats.ARTWarning")

BETWEEN = {"dv": "y", "between": ["a", "b"]}
FIGURES = ["df", "df_res", "F", "p"]


@pytest.fixture(params=["between", "mixed", "pooled", "strata"])
def ratings(request, experiment):
    """Heavy ties, on which the handling of rounding shows."""
    data, design = experiment((3,), (2,), size=(10, 10))
    data["y"] = data["y"].round()
    if request.param == "between":
        return data, {"dv": "y", "between": ["a", "u"]}
    return data, {**design, "model": request.param}


@pytest.mark.parametrize(
    ("scale", "offset"),
    [(1e9, 0), (1e-9, 0), (0.1, 1e9), (5 / 9, -17.7), (-0.3, 0), (1e-200, 0), (1e200, 0)],
)
def test_units_do_not_matter(ratings, scale, offset):
    data, design = ratings
    converted = data.assign(y=data["y"] * scale + offset)
    assert_allclose(art_anova(converted, **design)[FIGURES], art_anova(data, **design)[FIGURES])
    ours, theirs = (art_contrasts(d, term=["a", "u"], **design) for d in (converted, data))
    assert_allclose(ours["p"], theirs["p"])


def test_row_order_level_names_and_container_do_not_matter(ratings):
    data, design = ratings
    other = data.sample(frac=1, random_state=0).assign(
        a=lambda d: d["a"].map({0: "z", 1: "NA", 2: "10"}),
        u=lambda d: pd.Categorical(d["u"] / 2, categories=[0.5, 7.0, 0.0]),
        s=lambda d: "id" + (-d["s"]).astype(str),
        y=lambda d: (d["y"] / 10).astype("float32"),
    )
    expected = art_anova(data, **design)
    for table in (other, other.set_index(["s", "a"]), pl.from_pandas(data)):
        assert_frame_equal(art_anova(table, **design), expected, rtol=1e-9)


def test_dense_values_on_a_large_offset_are_not_merged():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": np.arange(20_000) % 2, "y": 1e12 + rng.normal(size=20_000)})
    ranks = art_align(data, dv="y", between="a").ranks["a"]
    assert np.abs(ranks - data["y"].rank()).max() < 40


@pytest.mark.parametrize("names", [("my score", "a-b", "C(x): y", "class"), (0, 1, ("x", 2), 3)])
def test_any_column_name(experiment, names):
    data, design = experiment((2,), (3,))
    dv, between, within, subject = names
    renamed = data[["y", "a", "u", "s"]].set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    named = {"dv": dv, "between": between, "within": within, "subject": subject}
    result = art_anova(renamed, **named)
    assert result["term"].tolist() == [str(between), str(within), f"{between}:{within}"]
    assert_allclose(result["F"], art_anova(data, **design)["F"])
    pairs = art_contrasts(renamed, term=within, **named)
    assert_allclose(pairs["t"], art_contrasts(data, term="u", **design)["t"])
    assert len(art_contrasts(renamed, term=result["term"][2], **named)) == 15


def test_result_names_its_model(experiment):
    data, design = experiment((2,), (2, 3))
    results = {m: art_anova(data, model=m, **design) for m in ("mixed", "pooled", "strata")}
    assert all(set(result["model"]) == {name} for name, result in results.items())
    assert "pooled" in results["pooled"].attrs["model"]
    assert results["pooled"]["df_res"][1] > results["strata"]["df_res"][1]


@pytest.mark.parametrize(("keep", "expected"), [(1.0, "strata"), (0.5, "mixed")])
def test_the_default_averages_trials_and_fits_the_design(experiment, keep, expected):
    data, design = experiment((2,), (2, 3), trials=3, keep=keep)
    means = data.groupby(["s", "a", "u", "v"], as_index=False)["y"].mean()
    assert_frame_equal(art_anova(data, **design), art_anova(means, model=expected, **design))
    assert_frame_equal(
        art_contrasts(data, term="v", **design),
        art_contrasts(means, term="v", model=expected, **design),
    )
    assert len(art_align(data, **design).ranks) == len(data)


def test_one_row_per_subject_is_between_subjects(experiment):
    data, design = experiment((2, 3))
    expected = art_anova(data, dv="y", between=["a", "b"])
    assert set(expected["model"]) == {"between"}
    assert_frame_equal(art_anova(data, **design), expected)


@pytest.mark.parametrize("how", ["mean", "median"])
@pytest.mark.parametrize("within", [(), (3,)])
def test_aggregate(experiment, how, within):
    data, design = experiment((2,), within, trials=4, keep=0.8)
    reduced = data.groupby(["s", "a", *design["within"]], as_index=False)["y"].agg(how)
    assert_frame_equal(art_anova(data, aggregate=how, **design), art_anova(reduced, **design))
    assert len(art_align(data, aggregate=how, **design).ranks) == len(reduced)


def test_drop_outs_need_the_mixed_model(experiment):
    data, design = experiment((2,), (3,), size=(10, 10))
    complete = art_anova(data, **design)
    assert set(complete["model"]) == {"strata"}
    data = data[~(data["s"].isin([3, 14]) & (data["u"] == 2))]
    assert_allclose(art_anova(data, **design)["df_res"], complete["df_res"], rtol=0.06)
    for model in ("pooled", "strata"):
        with pytest.raises(ValueError, match=r"subjects: 3, 14\. Use model='mixed'"):
            art_anova(data, model=model, **design)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda d: d.query("not (a == 1 and u > 0)"), {}, "are empty: a=1, u=1; a=1, u=2"),
        (lambda d: d.query("a == 1"), {}, "'a' has only one level, 1"),
        (lambda d: d.assign(y=3), {}, "'y' is constant: every value is 3"),
        (lambda d: d.assign(y=d["a"] + d["u"]), {}, "constant within every cell"),
        (lambda d: d.assign(y=d["s"]), {}, "constant within every subject"),
        (lambda d: d.assign(y=d["y"].mask(d.index == 4, np.inf)), {}, r"infinite .*index 4"),
        (lambda d: d.assign(y=d["y"].mask(d.index == 4)), {}, r"'y' is missing in 1 .*index 4"),
        (lambda d: d.assign(s=d["s"].astype("Int64").mask(d.index < 2)), {}, "'s' is missing in 2"),
        (lambda d: d.assign(s=d["s"].astype(str).replace("1", " ")), {}, "'s' is missing in 3"),
        (lambda d: d.assign(a=d["a"].mask(d.index == 0)), {}, "'a' is missing"),
        (lambda d: d.assign(y="high"), {}, "must hold numbers; got 'high'"),
        (lambda d: d.assign(a=d["a"].mask(d["s"] == 2, d["u"] % 2)), {}, "2: 2 has 0, 1"),
        (lambda d: d.assign(s=d["a"]), {}, "only one subject in each group"),
        (lambda d: d.drop_duplicates(["a", "u"]), {}, "no residual degrees"),
        (lambda d: d.iloc[:0], {}, "no rows"),
        (lambda d: d.to_numpy(), {}, "must be a DataFrame"),
        (lambda d: pd.concat([d, d["y"]], axis=1), {}, "2 columns are called"),
        (lambda d: d, {"dv": "Y"}, "Did you mean 'y'"),
        (lambda d: d, {"within": ["u", "a"]}, "'a' is named more than once"),
        (lambda d: d, {"subject": None}, "needs subject"),
        (lambda d: d, {"between": None, "within": None}, "no factor"),
        (lambda d: d, {"model": "lmer"}, "model cannot be 'lmer'"),
        (lambda d: d, {"aggregate": "sum"}, "aggregate cannot be 'sum'"),
    ],
)
def test_errors_name_the_cause(experiment, change, arguments, message):
    data, design = experiment((2,), (3,))
    with pytest.raises(ValueError, match=message):
        art_anova(change(data), **{**design, **arguments})


def test_limits():
    data = pd.DataFrame({"id": range(6_000), "y": np.arange(6_000) % 7}).eval("a = id % 300")
    with pytest.raises(ValueError, match=r"limit is 2,048. 'id' has 6,000 levels: if it is an id"):
        art_anova(data, dv="y", between=["a", "id"])
    with pytest.raises(ValueError, match=r"300 levels.*256"):
        art_contrasts(data, dv="y", between="a", term="a")


@pytest.mark.parametrize("model", ["mixed", "pooled", "strata"])
def test_ranks_without_error_are_named(model):
    # Subjects lie far apart and all gain, so each one's two ranks are neighbours.
    data = pd.DataFrame({"s": [1, 1, 2, 2, 3, 3], "u": [0, 1] * 3, "y": [1, 2, 10, 13, 20, 22]})
    design = {"dv": "y", "within": "u", "subject": "s", "model": model}
    for analyse in (
        lambda: art_anova(data, **design),
        lambda: art_contrasts(data, term="u", **design),
    ):
        with pytest.warns(ARTWarning, match="'u' cannot be tested"):
            assert art_sentences(analyse()).tolist() == ["not testable"]


def test_tiny_p_values_stay_positive(experiment):
    data, design = experiment((3,), size=(100, 100))
    data["y"] += 50 * data["a"]
    row = art_anova(data, **design).iloc[0]
    assert_allclose(row["p"], (1 + 2 * row["F"] / 297) ** (-297 / 2), rtol=1e-10)  # exact at 2 df
    pairs = art_contrasts(data, term="a", **design)
    assert pairs["p"].between(1e-300, 1e-50).all()
    assert (pairs["p"] / pairs["p_unadjusted"]).between(1, 3).all()
    assert art_anova(pd.concat([data] * 10), dv="y", between="a")["p"][0] > 0


@pytest.mark.parametrize("n_means", [3, 12, 256])
def test_tukey_tail_is_scipys(n_means):
    t, df = (np.ravel(x) for x in np.meshgrid([0.0, 0.7, 3.0, 5.5], [1.0, 4.3, 30.0, 5_000.0]))
    ours = adjust(f_tail(t**2, 1, df), t, df, n_means, "tukey")
    assert_allclose(ours, stats.studentized_range.sf(2**0.5 * t, n_means, df), 1e-6, atol=1e-10)


def test_ways_to_name_a_term(experiment):
    data, design = experiment((2,), (3,))
    assert art_contrasts(data, term="u", **design)["level_2"].tolist() == [1, 2, 2]
    assert art_contrasts(data, term=["u"], **design)["level_2"].tolist() == [(1,), (2,), (2,)]
    pairs = art_contrasts(data, term=["u", "a"], padjust=None, **design)
    assert pairs["level_2"].tolist()[:3] == [(0, 1), (1, 0), (1, 1)]
    assert_array_equal(pairs["p"], pairs["p_unadjusted"])
    assert_frame_equal(art_contrasts(data, term="u:a", padjust="none", **design), pairs)
    for term, message in [("s", "term cannot be 's'"), ([], "one or more"), ("a:a", "each once")]:
        with pytest.raises(ValueError, match=message):
            art_contrasts(data, term=term, **design)


def test_alignment_checks(experiment):
    data, design = experiment((2,), (3,), size=(6, 6))
    assert art_align(data, **design).checks["passed"].all()
    unequal = data[data["s"] > 2]
    # Sequential sums of squares weight the groups as the alignment does; type III does not.
    assert art_align(unequal, model="strata", **design).checks["passed"].all()
    checks = art_align(unequal, **design).checks
    assert not checks["passed"].all()


def test_sentences():
    table = pd.DataFrame(
        {"term": ["a", "b"], "df": [1, 2], "df_res": [455.0, 28.5814], "F": [0.0, 97.531]}
    ).assign(p=[0.99996, 1e-12], partial_eta_sq=[0.0, 0.8722])
    assert art_sentences(table).to_dict() == {
        "a": "F(1, 455) = 0.00, p > .999, ηp² < .001",
        "b": "F(2, 28.58) = 97.53, p < .001, ηp² = .872",
    }


def test_contrasts_by_level_and_against_a_control_are_among_all_pairs(experiment):
    data, design = experiment((2,), (3,), size=(10, 10))
    some = art_contrasts(data, term="u", by="a", against=0, padjust="none", **design)
    every = art_contrasts(data, term=["a", "u"], padjust="none", **design)
    every = every.set_index(every["level_1"] + every["level_2"])
    chosen = every.iloc[[list(every.index).index((a, 0, a, u)) for a in (0, 1) for u in (1, 2)]]
    assert_allclose(some["estimate"], -chosen["estimate"])
    assert_allclose(some["p"], chosen["p"])
    assert_allclose(some["high"] - some["estimate"], some["se"] * stats.t.ppf(0.975, some["df"]))


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # in pingouin
def test_sphericity_is_pingouins_on_the_ranks(experiment):
    data, design = experiment((), (4,), size=(14, 14))
    ranks = data.assign(y=art_align(data, **design).ranks["u"])
    peer = pingouin.rm_anova(ranks, dv="y", within="u", subject="s", correction=True)
    found = art_sphericity(data, **design)[["W", "p", "epsilon", "p_corrected"]]
    assert_allclose(found, peer[["W_spher", "p_spher", "eps", "p_GG_corr"]])


def test_a_subject_counts_once_in_a_cell(experiment):
    data, design = experiment((2,), (2,), trials=3)
    means = data.groupby(["a", "u", "s"])["y"].mean().groupby(["a", "u"])
    found = describe_cells(data, **design)[["n", "mean", "sd", "median"]]
    assert_allclose(found, means.agg(["size", "mean", "std", "median"]))


def test_inverse_normal_is_the_same_model_on_normal_scores(experiment):
    data, design = experiment(within=(2,), size=(12, 12))
    data["z"] = stats.norm.ppf((data["y"].rank() - 0.5) / len(data))
    scores = data.pivot(index="s", columns="u", values="z")
    result = art_anova(data, model="strata", cross_check=True, **design)
    assert_allclose(result["p_inverse_normal"], stats.ttest_rel(scores[0], scores[1]).pvalue)
    assert "p_permutation" not in result


def test_permutation_p_approaches_that_of_all_orders():
    a, b = np.array([-1, -1, -1, 1, 1, 1, 1]), np.array([-1, -1, 1, -1, -1, 1, 1])
    y = np.array([0.1, 1.3, 0.4, 2.0, 3.1, 9.0, 4.2])
    X = np.column_stack([np.ones(7), a, b, a * b])
    orders = np.array(list(itertools.permutations(range(7)))).T
    exact = []
    for column in (1, 2, 3):
        reduced = np.delete(X, column, axis=1)
        shuffled = (y - reduced @ np.linalg.lstsq(reduced, y)[0])[orders]
        ratio = np.linalg.lstsq(reduced, shuffled)[1] / np.linalg.lstsq(X, shuffled)[1]
        exact.append(np.mean(ratio >= ratio[0] * (1 - 1e-9)))
    data = pd.DataFrame({"a": a, "b": b, "y": y})
    result = art_anova(data, cross_check=True, n_permutations=40_000, **BETWEEN)
    assert_allclose(result["p_permutation"], exact, atol=0.01)  # four standard errors at most


def test_cross_check_ignores_row_order_and_level_names(experiment):
    data, _ = experiment((2, 3))
    other = data.iloc[::-1].assign(a=1 - data["a"], b=-data["b"])
    assert_frame_equal(*(art_anova(d, cross_check=True, **BETWEEN) for d in (data, other)))
