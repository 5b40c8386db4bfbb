"""How often ART and its cross-checks reject a true null at 5%, and how often fairkit warns.

python benchmarks/art_false_positives.py [RUNS]
"""

import _harness  # noqa: F401  # isort: skip

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

from fairkit.stats import ARTWarning, art_anova


def main_effects(rng, response):
    """4×3 with 20 rows per cell; each main effect spans 4 SD, and there is no interaction."""
    a, b, _ = np.indices((4, 3, 20)).reshape(3, -1)
    means = np.linspace(-2, 2, 4)[a] + np.linspace(-2, 2, 3)[b]
    data = pd.DataFrame({"a": a, "b": b, "y": response(means, rng.normal(size=len(a)))})
    return data, "a:b", {"between": ["a", "b"]}


def no_effects(rng, n_rows, draw):
    """4×3 with rows assigned to cells at random; the test is of the second factor."""
    a, b = np.divmod(rng.integers(12, size=n_rows), 3)
    return pd.DataFrame({"a": a, "b": b, "y": draw(rng, n_rows)}), "b", {"between": ["a", "b"]}


def one_factor(rng):
    """Three groups of 20 that give the same Likert ratings."""
    return (
        pd.DataFrame({"a": np.arange(60) % 3, "y": rng.integers(5, size=60)}),
        "a",
        {"between": "a"},
    )


def unequal_cells(rng):
    """2×2 with cells of 60, 30, 30 and 60 rows. One factor adds 1 SD; the test is of the other."""
    a, b = np.divmod(np.repeat(np.arange(4), [60, 30, 30, 60]), 2)
    data = pd.DataFrame({"a": a, "b": b, "y": a + rng.normal(size=len(a))})
    return data, "b", {"between": ["a", "b"]}


def trials(rng, aggregate):
    """30 subjects, 2 conditions, 10 trials each. Subjects' own effects average zero (SD 0.7)."""
    subject, a, _ = np.indices((30, 2, 10)).reshape(3, -1)
    y = rng.normal(size=30)[subject] + rng.normal(0, 0.7, 30)[subject] * (a - 0.5)
    data = pd.DataFrame({"s": subject, "a": a, "y": y + rng.normal(size=len(a))})
    return data, "a", {"within": "a", "subject": "s", "aggregate": aggregate}


def two_within(rng, n_levels, model):
    """24 subjects, a row in each of 2 × n cells. Their own effects of the first have SD 1."""
    subject, a, b = np.indices((24, 2, n_levels)).reshape(3, -1)
    y = rng.normal(size=24)[subject] + rng.normal(size=24)[subject] * (a - 0.5)
    data = pd.DataFrame({"s": subject, "a": a, "b": b, "y": y + rng.normal(size=len(a))})
    return data, "a", {"within": ["a", "b"], "subject": "s", "model": model}


def drop_outs(rng):
    """2 groups of 15 subjects, 3 conditions, a fifth of the rows lost, and no interaction."""
    subject, b = np.indices((30, 3)).reshape(2, -1)
    a = subject % 2
    y = 0.5 * a + 0.25 * b + rng.normal(size=30)[subject] + rng.normal(size=90)
    data = pd.DataFrame({"s": subject, "a": a, "b": b, "y": y}).sample(72, random_state=rng)
    return data, "a:b", {"between": "a", "within": "b", "subject": "s"}


SCENARIOS = {
    "Normal": partial(main_effects, response=lambda means, noise: means + noise),
    "Log-normal, null on the log scale": partial(
        main_effects, response=lambda means, noise: np.exp(means + noise)
    ),
    "Likert 1-5, null on the latent scale": partial(
        main_effects, response=lambda means, noise: np.digitize(means + noise, [-3, -1, 1, 3])
    ),
    "Additive log-normal errors": partial(
        main_effects, response=lambda means, noise: means + np.exp(noise) / 2.16
    ),
    "40% zeros, 459 rows": partial(
        no_effects, n_rows=459, draw=lambda rng, n: rng.standard_t(2, n) * (rng.random(n) > 0.4)
    ),
    "Rounded to 0.2 SD, 10,000 rows": partial(
        no_effects, n_rows=10_000, draw=lambda rng, n: rng.normal(0, 5, n).round()
    ),
    "Unequal cells": unequal_cells,
    "Mixed design with drop-outs": drop_outs,
    "10 trials per cell": partial(trials, aggregate=None),
    "10 trials per cell, averaged": partial(trials, aggregate="mean"),
    "Likert 1-5, one factor": one_factor,
    "2×2 within, own effects": partial(two_within, n_levels=2, model="mixed"),
    "2×6 within, own effects": partial(two_within, n_levels=6, model="mixed"),
    "2×6 within, own effects, strata": partial(two_within, n_levels=6, model="strata"),
}


def run(scenario, rng):
    data, term, design = scenario(rng)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ARTWarning)
        # With 19 or 99 shuffles, as with any 20k − 1, "p ≤ 0.05" is a test of size 5%.
        shuffles = 99 if len(data) < 1_000 else 19
        table = art_anova(
            data, dv="y", cross_check=True, n_permutations=shuffles, random_state=rng, **design
        )
    p = table.set_index("term").loc[term].filter(["p", "p_inverse_normal", "p_permutation"])
    return {**(p <= 0.05), "warned": bool(caught)}


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000
    print(
        f"{n_runs:,} runs each; a rate of 5% has a standard error of {(0.0475 / n_runs) ** 0.5:.1%}"
    )
    print(f"{'':48}{'ART':>8}{'normal':>8}{'permute':>8}{'warned':>8}")
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        rng = np.random.default_rng(seed)
        rates = pd.DataFrame(run(scenario, rng) for _ in range(n_runs)).mean()
        columns = ("p", "p_inverse_normal", "p_permutation", "warned")
        cells = (f"{rates[c]:8.1%}" if c in rates else f"{'-':>8}" for c in columns)
        print(f"{name:48}{''.join(cells)}", flush=True)
