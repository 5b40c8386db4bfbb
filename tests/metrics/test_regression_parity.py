import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import LinearRegression

from fairkit.metrics import (
    demographic_parity_difference,
    make_fairness_scorer,
    regression_parity_difference,
)


def gap(values, groups, **options):
    return regression_parity_difference(None, values, sensitive_features=groups, **options)


def test_continuous_predictions_have_their_own_metric():
    values, groups = [1.5, 2.5, 10.5, 20.5], list("aabb")
    with pytest.raises(ValueError, match="regression_parity_difference"):
        demographic_parity_difference(values, values, sensitive_features=groups)
    assert gap(values, groups) == 0.5
    assert gap(values, groups, method="between_groups") == 1


@pytest.mark.parametrize("seed", range(20))
def test_equals_a_search_over_all_cutoffs(seed):
    rng = np.random.default_rng(seed)
    groups = np.arange(40) % rng.integers(2, 6)
    values = rng.normal(groups / 3).round(seed % 3)
    weights = np.append(np.ones(5), rng.integers(4, size=35))
    above = values >= values[:, None]
    overall = np.average(above, axis=1, weights=weights)
    shares = [np.average(above, axis=1, weights=weights * (groups == a)) for a in set(groups)]
    assert gap(values, groups, sample_weight=weights) == pytest.approx(abs(shares - overall).max())
    between = gap(values, groups, sample_weight=weights, method="between_groups")
    assert between == pytest.approx(np.ptp(shares, axis=0).max())


def test_between_two_groups_it_is_the_kolmogorov_smirnov_distance():
    a, b = np.random.default_rng(0).normal([[0], [0.3]], size=(2, 300))
    found = gap(np.append(a, b), np.repeat([0, 1], 300), method="between_groups")
    assert found == pytest.approx(ks_2samp(a, b).statistic)


def test_the_scorer_is_minus_the_gap():
    X, y = np.array([[0, 1], [0, 2], [1, 3], [1, 4]]), [1, 2, 3, 4]
    scorer = make_fairness_scorer("regression_parity", sensitive_columns=0)
    model = LinearRegression().fit(X, y)
    assert scorer(model, X, y) == -0.5
    assert scorer(model, X, y, sample_weight=[3, 3, 1, 1]) == pytest.approx(-0.75)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, np.nan, 2, 3], {}, "y_pred contains NaN"),
        (["a", "b", "c", "d"], {}, "y_pred must hold numbers"),
        ([1, 2, 3], {}, "4 values for 3 rows"),
        ([1, 2, 3, 4], {"method": "between"}, "Did you mean 'between_groups'"),
        ([1, 2, 3, 4], {"sample_weight": [0, 0, 1, 1]}, "sample_weight above zero in the group"),
    ],
)
def test_bad_input(values, options, message):
    with pytest.raises(ValueError, match=message):
        gap(values, list("aabb"), **options)
