"""Each check agrees with a peer, and art_anova warns when one clearly fails."""

import warnings

import numpy as np
import pandas as pd
import pingouin
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import helmert

from fairkit.stats import ARTWarning, art_anova, art_contrasts
from fairkit.stats._diagnostics.clusters import cluster_effect_p
from fairkit.stats._diagnostics.heteroscedasticity import equal_variance_p
from fairkit.stats._diagnostics.shape import skewness_p, tie_probability
from fairkit.stats._diagnostics.sphericity import sphericity

BETWEEN = {"dv": "y", "between": ["a", "b"]}


def kinds(data, analyse=art_anova, **design):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        analyse(data, **design)
    assert all(w.category is ARTWarning and w.filename == __file__ for w in caught)
    return {warning.message.kind for warning in caught}


def test_the_tests_of_spreads_and_of_clusters_are_scipys():
    rng = np.random.default_rng(0)
    cell = rng.permutation(np.repeat([0, 1, 2], [7, 10, 15]))
    values = rng.normal(cell, 1 + cell)
    groups = [values[cell == code] for code in range(3)]
    assert_allclose(equal_variance_p(values, cell), stats.levene(*groups).pvalue)
    assert_allclose(cluster_effect_p(values - values.mean(), cell, 1), stats.f_oneway(*groups)[1])
    assert np.isnan(equal_variance_p(values[:4], np.array([0, 0, 1, 1])))


def test_sphericity_is_pingouins():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 5)).cumsum(axis=1))
    ours = sphericity((wide - wide.mean()).to_numpy() @ helmert(5).T, 11)
    assert_allclose(ours[:4], pingouin.sphericity(wide)[1:])
    assert_allclose(ours.epsilon, pingouin.epsilon(wide))


def test_ties_are_counted_over_all_pairs():
    values = np.random.default_rng(0).integers(6, size=40)
    assert_allclose(tie_probability(values), (np.equal.outer(values, values).sum() - 40) / 1560)


def test_unequal_spreads_do_not_pass_for_skew():
    rng, cell = np.random.default_rng(0), np.repeat([0, 1, 2], [10, 30, 60])

    def rate(draw):
        samples = (draw(size=100) * np.array([5, 1, 1])[cell] for _ in range(1_000))
        centred = (y - (np.bincount(cell, y) / np.bincount(cell))[cell] for y in samples)
        return np.mean([skewness_p(y, cell, 100) < 0.05 for y in centred])

    assert 0.03 < rate(rng.normal) < 0.07
    assert rate(rng.exponential) > 0.95


@pytest.mark.parametrize(
    ("transform", "kind"),
    [
        (lambda y: y.round().clip(-1, 3), "ties"),
        (lambda y: y.mask(y.index % 5 < 2, 0), "ties"),
        (np.exp, "spread"),
        (lambda y: y.mask(y.index == 3, 999), "outlier"),
    ],
)
def test_responses_that_mislead(experiment, transform, kind):
    data, _ = experiment((4, 3), size=(20, 20), subject_sd=0)
    data["y"] = transform(data["y"])
    assert kind in kinds(data, **BETWEEN) & kinds(data, art_contrasts, term="a", **BETWEEN)


def test_ties_are_harmless_under_one_factor(experiment):
    data, _ = experiment((3,), size=(20, 20))
    assert not kinds(data.round(), dv="y", between="a")


def test_rounding_matters_only_in_large_samples(experiment):
    data, _ = experiment((4, 3), size=(800, 800), subject_sd=0)
    data["y"] = (8 * data["y"]).round()
    assert "ties" in kinds(data, **BETWEEN) - kinds(data.head(300), **BETWEEN)


def test_it_is_quiet_on_nine_in_ten_clean_studies(experiment):
    shapes = [((2, 2), ()), ((2,), (3,)), ((), (2, 2)), ((3,), ())]
    studies = (experiment(*shapes[seed % 4], size=(15, 15), seed=seed) for seed in range(80))
    assert np.mean([bool(kinds(data, **design)) for data, design in studies]) <= 0.1


def test_only_a_named_model_takes_trials_for_independent(experiment):
    data, design = experiment((2,), (2,), size=(8, 8), trials=3)
    found = {model: kinds(data, model=model, **design) for model in ("auto", "mixed", "strata")}
    assert found == {"auto": set(), "mixed": {"trials"}, "strata": set()}


def test_an_effect_that_leaks_through_unequal_cells():
    a, b = np.divmod(np.repeat(range(4), [60, 20, 20, 60]), 2)
    data = pd.DataFrame({"a": a, "b": b, "y": np.random.default_rng(0).normal(size=160)})
    data["y"] -= data.groupby(["a", "b"])["y"].transform("mean")
    assert not kinds(data, **BETWEEN)
    assert kinds(data.assign(y=data["y"] + 2 * a), **BETWEEN) == {"leak"}


def test_a_pooled_error_needs_sphericity_of_all_terms_together(experiment):
    data, design = experiment((), (2, 2), size=(40, 40))
    data["y"] += 3 * np.random.default_rng(1).normal(size=40)[data["s"]] * (data["u"] - 0.5)
    assert kinds(data, model="mixed", **design) == {"sphericity"}
    assert not kinds(data, **design)


def test_items_are_known_by_their_column_and_never_by_the_order_of_rows():
    rng = np.random.default_rng(0)
    s, item = np.indices((40, 12)).reshape(2, -1)
    y = rng.normal(size=40)[s] + rng.normal(0, 0.5, 12)[item] + rng.normal(size=480)
    data = pd.DataFrame({"s": s, "a": item % 2, "y": y, "item": item})
    design = {"dv": "y", "within": "a", "subject": "s"}
    assert kinds(data.sample(frac=1, random_state=0), **design) == {"items"}
    assert not kinds(data.drop(columns="item"), **design)
