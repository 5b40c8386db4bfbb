import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def counted():
    """Makes a table from rows that end in their number of copies."""

    def make(columns, *rows):
        table = pd.DataFrame([row[:-1] for row in rows], columns=columns.split())
        return table.loc[table.index.repeat([row[-1] for row in rows])].reset_index(drop=True)

    return make


@pytest.fixture(scope="session")
def selected(counted):
    """Makes a table from each group's number of selected people, and its size."""

    def make(**groups):
        rows = [row for g, (k, n) in groups.items() for row in ((g, 1, k), (g, 0, n - k))]
        return counted("g d", *rows)

    return make


@pytest.fixture(scope="session")
def simulated():
    """Makes a table with a column for every role."""

    def make(seed, n=1500):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {
                "g": rng.choice(list("abcd"), n, p=[0.5, 0.3, 0.19, 0.01]),
                "h": rng.choice([1, 2], n),
                "x": rng.normal(size=n),
                "job": rng.choice(["clerk", "cook", "driver"], n),
                "w": rng.gamma(3, size=n),
            }
        )
        shift = (table["g"] == "b") * rng.normal(size=3)[pd.factorize(table["job"])[0]]
        table["s"] = (table["x"] + shift + rng.normal(size=n)).round(seed % 4)
        table["y"] = (table["x"] + rng.normal(size=n) > 0).astype(int)
        return table.assign(d=(table["s"] > 0).astype(int))

    return make
