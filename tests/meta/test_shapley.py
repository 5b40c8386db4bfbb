import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from fairkit._meta.shapley import (
    MixedTable,
    antithetic_orders,
    marginal_contributions,
    shapley_values,
)


def test_orders_average_to_shapleys_formula():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 4))
    model = DecisionTreeRegressor(max_depth=6, random_state=0).fit(table, table.prod(axis=1))
    row, baseline = model.predict(table).argmax(), model.predict(table).argmin()
    exact = np.zeros(4)
    for members in itertools.product([False, True], repeat=4):
        value = model.predict([np.where(members, table[row], table[baseline])])[0]
        for i in range(4):
            others = sum(members) - members[i]
            exact[i] += (1 if members[i] else -1) * value / (4 * math.comb(3, others))
    mixed, n = MixedTable(table, [3]), 20_000
    gains = marginal_contributions(
        lambda sources, _: model.predict(mixed.mix(sources)),
        np.full(n, row),
        np.full(n, baseline),
        antithetic_orders(n, 4, rng),
        np.ones((n, 4), dtype=bool),
    )
    np.testing.assert_allclose(gains.sum(axis=1), exact.sum())
    np.testing.assert_allclose(gains.mean(axis=0), exact, atol=0.01 * exact.sum())


@pytest.mark.parametrize("width", [3, 11])
def test_a_product_and_a_category_have_the_closed_forms(width):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(30, width)))
    table[2] = pd.Categorical(rng.choice(["a", "b"], 30), ["b", "a"])
    cases, background = table[:2], table[2:]

    def score(rows):
        return (rows[0] * rows[1] + rows[2].cat.codes).to_numpy()

    values, base = shapley_values(score, cases, background, rng)
    for own, (_, case) in zip(values, cases.iterrows(), strict=True):
        first = ((case[0] - background[0]) * (case[1] + background[1])).mean() / 2
        assert own[0] == pytest.approx(first)
        assert own[2] == pytest.approx((case[2] == "a") - (background[2] == "a").mean())
    assert not values[:, 3:].any() and base == pytest.approx(score(background).mean())
