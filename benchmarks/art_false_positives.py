"""How often art_analysis and art_anova reject a true null at 5%, with their default settings.

python benchmarks/art_false_positives.py [RUNS] [WORDS IN A DESIGN'S NAME]

All data are simulated. Power is from a fifth as many studies, with the effect that each states.
"""

import _harness  # isort: skip

import sys
import warnings
import zlib
from functools import partial

import numpy as np
import pandas as pd

from fairkit.stats import art_analysis


def main_effects(rng, effect, response):
    """4×3 with 20 rows a cell; each main effect spans 4 SD. The interaction is ±0.6 SD at most."""
    a, b, _ = np.indices((4, 3, 20)).reshape(3, -1)
    first, second = np.linspace(-1, 1, 4)[a], np.linspace(-1, 1, 3)[b]
    means = 2 * first + 2 * second + 0.6 * effect * first * second
    data = pd.DataFrame({"a": a, "b": b, "y": response(means, rng.normal(size=len(a)))})
    return data, "a:b", {"between": ["a", "b"]}


def random_cells(rng, effect, n_rows, response):
    """4×3 with rows assigned to cells at random. The test is of the second factor."""
    a, b = np.divmod(rng.integers(12, size=n_rows), 3)
    data = pd.DataFrame({"a": a, "b": b, "y": response(rng, effect * (b - 1))})
    return data, "b", {"between": ["a", "b"]}


def zeros(rng, step):
    """Heavy tails, of which 40% are replaced by zero. Each level adds 0.4 to the others."""
    return (0.4 * step + rng.standard_t(2, len(step))) * (rng.random(len(step)) > 0.4)


def rounded(rng, step):
    """Each level adds 0.04 SD."""
    return rng.normal(0.2 * step, 5).round()


def one_factor(rng, effect):
    """Three groups of 20 give equally common Likert ratings. Each group adds 0.5 SD."""
    a = np.arange(60) % 3
    y = np.digitize(rng.normal(0.5 * effect * (a - 1)), [-0.84, -0.25, 0.25, 0.84])
    return pd.DataFrame({"a": a, "y": y}), "a", {"between": "a"}


def unequal_cells(rng, effect, sd=(1, 1, 1, 1)):
    """2×2 with cells of 60, 30, 30 and 60 rows. One factor adds 1; the tested one adds 0.5."""
    cell = np.repeat(np.arange(4), [60, 30, 30, 60])
    a, b = np.divmod(cell, 2)
    data = pd.DataFrame({"a": a, "b": b, "y": rng.normal(a + 0.5 * effect * b, np.take(sd, cell))})
    return data, "b", {"between": ["a", "b"]}


def trials(rng, effect):
    """30 subjects, 2 conditions, 10 trials each. Their own effects have SD 0.7, and mean 0.5."""
    subject, a, _ = np.indices((30, 2, 10)).reshape(3, -1)
    y = rng.normal(size=30)[subject] + rng.normal(0.5 * effect, 0.7, 30)[subject] * (a - 0.5)
    data = pd.DataFrame({"s": subject, "a": a, "y": y + rng.normal(size=len(a))})
    return data, "a", {"within": "a", "subject": "s"}


def two_within(rng, effect, n_levels, lost=0.0):
    """24 subjects in 2 × n cells. Their own effects of the first have SD 1, and mean 0.7."""
    subject, a, b = np.indices((24, 2, n_levels)).reshape(3, -1)
    y = rng.normal(size=24)[subject] + rng.normal(0.7 * effect, 1, 24)[subject] * (a - 0.5)
    data = pd.DataFrame({"s": subject, "a": a, "b": b, "y": y + rng.normal(size=len(a))})
    return data[rng.random(len(a)) >= lost], "a", {"within": ["a", "b"], "subject": "s"}


def own_trends(rng, effect):
    """20 subjects over 5 sessions. Their own trends have SD 1 a session, and mean 0.7."""
    subject, a = np.indices((20, 5)).reshape(2, -1)
    y = rng.normal(size=20)[subject] + rng.normal(0.7 * effect, 1, 20)[subject] * (a - 2)
    data = pd.DataFrame({"s": subject, "a": a, "y": y + rng.normal(size=len(a))})
    return data, "a", {"within": "a", "subject": "s"}


def drop_outs(rng, effect):
    """2 groups of 15 subjects, 3 conditions, a fifth of the rows lost. The trends differ by 1."""
    subject, b = np.indices((30, 3)).reshape(2, -1)
    a = subject % 2
    y = 0.5 * a + (0.25 + effect * a) * b + rng.normal(size=30)[subject] + rng.normal(size=90)
    data = pd.DataFrame({"s": subject, "a": a, "b": b, "y": y}).sample(72, random_state=rng)
    return data, "a:b", {"between": "a", "within": "b", "subject": "s"}


def shared_items(rng, effect):
    """40 subjects × 12 items (SD 0.5), six in each condition. ART has no valid test of these."""
    subject, item = np.indices((40, 12)).reshape(2, -1)
    y = effect * (item % 2) + rng.normal(size=40)[subject] + rng.normal(0, 0.5, 12)[item]
    data = pd.DataFrame({"s": subject, "item": item, "a": item % 2, "y": rng.normal(y)})
    return data, "a", {"within": "a", "subject": "s"}


DESIGNS = {
    "Normal": partial(main_effects, response=lambda means, noise: means + noise),
    "Additive log-normal errors": partial(
        main_effects, response=lambda means, noise: means + np.exp(noise) / 2.16
    ),
    "Log-normal, null on the log scale": partial(
        main_effects, response=lambda means, noise: np.exp(means + noise)
    ),
    "Likert 1-5, null on the latent scale": partial(
        main_effects, response=lambda means, noise: np.digitize(means + noise, [-3, -1, 1, 3])
    ),
    "Likert 1-5, one factor": one_factor,
    "40% zeros, 459 rows": partial(random_cells, n_rows=459, response=zeros),
    "Rounded to 0.2 SD, 10,000 rows": partial(random_cells, n_rows=10_000, response=rounded),
    "Unequal cells": unequal_cells,
    "Unequal cells, the small ones twice as spread": partial(
        unequal_cells, sd=(0.7, 1.4, 1.4, 0.7)
    ),
    "Mixed design with drop-outs": drop_outs,
    "10 trials per cell": trials,
    "2×2 within, own effects": partial(two_within, n_levels=2),
    "2×6 within, own effects": partial(two_within, n_levels=6),
    "2×6 within, own effects, a tenth lost": partial(two_within, n_levels=6, lost=0.1),
    "5 sessions, own trends": own_trends,
    "Shared items": shared_items,
}


def p_values(design, rng, effect):
    """The reported p, and that of art_anova."""
    data, term, roles = design(rng, effect)
    tests = art_analysis(data, dv="y", **roles).tests
    position = tests["term"].tolist().index(term)
    return tests["p"].iloc[position], tests["p_art"].iloc[position]


def main(n_runs=1_000, words=""):
    print(f"{n_runs:,} null studies; 5% has a standard error of {(0.0475 / n_runs) ** 0.5:.1%}")
    print(f"{'':48}{'Rejects':>8}{'Power':>8}{'No p':>8}{'art_anova':>11}{'Power':>8}")
    rates = []
    for name, design in DESIGNS.items():
        if words not in name:
            continue
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        null = np.array([p_values(design, rng, 0) for _ in range(n_runs)])
        real = np.array([p_values(design, rng, 1) for _ in range(n_runs // 5)])
        (rate, art_rate), (power, art_power) = (null < 0.05).mean(0), (real < 0.05).mean(0)
        no_p = np.isnan(null[:, 0]).mean()
        figures = f"{rate:8.1%}{power:8.0%}{no_p:8.0%}{art_rate:11.1%}{art_power:8.0%}"
        print(f"{name:48}{figures}", flush=True)
        rates.append((100 * rate, design is not shared_items))
    lowest = min((rate for rate, has_test in rates if has_test), default=np.nan)
    _harness.target("lowest rate where a test is valid, %", lowest, at_least=3)
    _harness.target("highest rate, %", max(rates)[0], at_most=7)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*map(int, sys.argv[1:2]), *sys.argv[2:])
