import numpy as np
import pandas as pd
import pytest

from fairkit._meta.shift import describe_shift, profile_of

COLUMNS = {
    "rate": lambda rng, n: rng.uniform(0.05, 0.3, n),
    "income": lambda rng, n: rng.lognormal(10.5, 0.8, n).round(),
    "balance": lambda rng, n: rng.lognormal(8, 1.8, n) * (rng.random(n) < 0.3),
    "age": lambda rng, n: rng.integers(18, 80, n),
    "score": lambda rng, n: rng.normal(size=n),
    "year": lambda rng, n: rng.integers(2019, 2022, n),
    "sex": lambda rng, n: rng.choice([1, 2], n),
    "rare": lambda rng, n: rng.choice([1, 2], n, p=[0.03, 0.97]),
    "grade": lambda rng, n: rng.choice(6, n, p=[0.001, 0.35, 0.47, 0.16, 0.015, 0.004]),
    "town": lambda rng, n: rng.choice(["Ys", "Mu", "Oz"], n),
}


def shifts(name, change, n):
    """In how many of five tables the change is refused."""
    found = 0
    for rng in map(np.random.default_rng, range(5)):
        training, batch = (pd.Series(COLUMNS[name](rng, size)) for size in (3000, n))
        found += describe_shift(change(batch), profile_of(training)) is not None
    return found


@pytest.mark.parametrize(
    ("name", "change", "n"),
    [
        ("rate", lambda x: x * 100, 1),
        ("rate", lambda x: x / 100, 1),
        ("income", lambda x: x / 1000, 10),
        ("income", lambda x: x / 12, 200),
        ("income", lambda x: -x, 10),
        ("balance", lambda x: x * 100, 500),
        ("balance", lambda x: x / 100, 500),
        ("age", lambda x: x * 12, 5),
        ("age", lambda x: 2026 - x, 1),
        ("sex", lambda x: x - 1, 30),
        ("sex", lambda x: 0 * x, 1),
        ("rare", lambda x: x - 1, 300),
        ("grade", lambda x: x - 1, 300),
        ("town", lambda x: x.replace("Oz", "Emerald"), 100),
    ],
)
def test_a_new_unit_or_coding_is_found(name, change, n):
    assert shifts(name, change, n) == 5


@pytest.mark.parametrize("n", [1, 30, 5000])
@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, lambda x: x) for name in COLUMNS),
        ("rate", lambda x: x + 0.08),
        ("income", lambda x: x * 1.5),
        ("income", lambda x: x[x >= x.quantile(0.95)]),
        ("balance", lambda x: x[x >= x.quantile(0.98)]),
        ("age", lambda x: x[x <= x.quantile(0.05)]),
        ("score", lambda x: x + 1.5),
        ("year", lambda x: x + 3),
        ("sex", lambda x: 0 * x + 2),
        ("sex", lambda x: x.mask(x.index % 20 == 19, 3)),
        ("grade", lambda x: x.mask(x.index % 4 == 3, 6)),
        ("town", lambda x: x.mask(x.index % 3 == 2, "Emerald")),
        ("town", lambda x: x.mask(x.index >= 0, "Ys").mask(x.index == 9, "Yz")),
    ],
)
def test_ordinary_drift_passes(name, change, n):
    assert shifts(name, change, n) == 0


def test_a_counter_may_run_on():
    assert describe_shift(pd.Series(range(9000, 9500)), profile_of(pd.Series(range(500)))) is None
