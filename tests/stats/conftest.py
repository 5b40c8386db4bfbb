import itertools

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def experiment():
    """Simulate a design. Gives the table, and the arguments that describe it."""

    def simulate(between=(), within=(), *, size=(4, 8), trials=1, subject_sd=1, keep=1.0, seed=0):
        rng = np.random.default_rng(seed)
        between_names, within_names = list("abc"[: len(between)]), list("uvw"[: len(within)])
        groups = [
            group
            for group in itertools.product(*map(range, between))
            for _ in range(rng.integers(size[0], size[1] + 1))
        ]
        conditions = list(itertools.product(*map(range, within))) * trials
        rows = [(s, *g, *c) for s, g in enumerate(groups) for c in conditions]
        data = pd.DataFrame(rows, columns=["s", *between_names, *within_names])
        data["y"] = (
            0.4 * data.iloc[:, 1:].sum(axis=1)
            + subject_sd * rng.normal(size=len(groups))[data["s"]]
            + rng.normal(size=len(data))
        )
        design = {"dv": "y", "between": between_names, "within": within_names, "subject": "s"}
        return data.sample(frac=keep, random_state=rng).reset_index(drop=True), design

    return simulate
