"""ART ANOVA beside pyartool, and its growth with the number of rows. The data are simulated.

pip install pyartool==0.1.0
python benchmarks/art_anova.py
"""

from _harness import best_time, capped, peak_megabytes, target  # isort: skip

import importlib.util
import os
import warnings
from functools import partial

import numpy as np
import pandas as pd

from fairkit.stats import art_anova

PEER_SECONDS = 120


def between_design(n_rows):
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(2, size=(3, n_rows))
    names = np.array(["low", "high"])
    y = 0.05 * a + 0.03 * b * c + rng.normal(size=n_rows)
    data = pd.DataFrame({"a": names[a], "b": names[b], "c": names[c], "y": y})
    return data, {"between": ["a", "b", "c"]}, "y ~ a * b * c"


def mixed_design(n_subjects):
    """Four groups (2×2), and ten trials in each of two conditions."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(n_subjects), 20)
    a, b = rng.integers(2, size=(2, n_subjects))[:, subject]
    c = np.tile([0, 1], 10 * n_subjects)
    names = np.array(["low", "high"])
    y = 0.2 * a + 0.1 * b * c + rng.normal(size=n_subjects)[subject] + rng.normal(size=len(c))
    data = pd.DataFrame({"s": subject, "a": names[a], "b": names[b], "c": names[c], "y": y})
    roles = {"between": ["a", "b"], "within": "c", "subject": "s", "model": "mixed"}
    return data, roles, "y ~ a * b * c + (1|s)"


def time_pyartool(data, formula):
    from pyartool import anova_art, art

    # It works row by row, and is twice as fast on Python's strings as on Arrow's.
    pd.options.future.infer_string = False
    data = data.astype(dict.fromkeys("abc", object))
    tables = []
    seconds = best_time(lambda: tables.append(anova_art(art(formula, data=data))), repeats=1)
    return seconds, tables[0]["F"].to_numpy(dtype=float)


def measure(name, make, size, speed_up):
    data, factors, formula = make(size)
    run = partial(art_anova, data, dv="y", **factors)
    run_larger = partial(art_anova, make(10 * size)[0], dv="y", **factors)
    # In turns, so that both sizes meet the same load on the machine.
    ours, larger = np.min([(best_time(run, 1), best_time(run_larger, 1)) for _ in range(7)], axis=0)
    print(f"{name}: {ours:.4f} s, {peak_megabytes(run):.0f} MB")
    print(f"  ten times the rows: {larger:.4f} s, {peak_megabytes(run_larger):.0f} MB")
    # Ranking is a sort, so proportion means n log n: about 12.5 times for ten times the rows.
    target(f"{name}, time at ten times the rows", larger / ours, at_most=12.5)
    if importlib.util.find_spec("pyartool") is None:
        print("  pyartool is not installed")
        return
    before = children_seconds()
    if peer := capped(partial(time_pyartool, data, formula), seconds=PEER_SECONDS):
        seconds, statistics = peer
        apart = np.abs(statistics / run()["F"] - 1).max()
        print(f"  pyartool: {seconds:.2f} s; its F differs by up to {apart:.1e} of ours")
        target(f"{name}, speed over pyartool", seconds / ours, at_least=speed_up)
    elif (seconds := children_seconds() - before) > 0.99 * PEER_SECONDS:
        target(f"{name}, speed over pyartool (a lower bound)", seconds / ours, at_least=speed_up)


def children_seconds():
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    small = partial(art_anova, between_design(459)[0], dv="y", between=["a", "b"])
    print(f"459 rows, 2×2: {best_time(small, repeats=50):.4f} s")
    measure("100,000 rows, 2×2×2", between_design, 100_000, speed_up=100)
    measure("459 subjects × 20 trials, mixed", mixed_design, 459, speed_up=10)
