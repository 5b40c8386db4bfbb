"""For each design, how often the default p rejects a true null at 5%, with all warnings ignored.

python benchmarks/error_rates.py [RUNS] [WORDS IN A DESIGN'S NAME ...]

All data are simulated. Power is from a fifth as many studies, with the effect that each states.
A study returns its p and, where R has one, R's.
"""

import _harness  # isort: skip

import sys
import warnings
import zlib
from functools import partial

import numpy as np
import pandas as pd
from _advice_designs import DESIGNS as ADVICE_DESIGNS

from fairkit.stats import art_analysis, mixed_formula, mixed_model

LIKERT_CUTS = [-2, -0.5, 0.5, 2]
CROSSED = "y ~ a + (1 | person) + (1 | item)"


def art(data, term="a", **design):
    row = art_analysis(data, dv="y", **design).tests.set_index("term").loc[term]
    return row["p"], row["p_art"]


def mixed(data, formula=None, family="gaussian", term="a", **design):
    """Without a formula, the model is the one that `fairkit mixed` builds."""
    formula = formula or mixed_formula(data, dv="y", **design)
    row = mixed_model(data, formula, family=family).tests.set_index("term").loc[term]
    return row["p"], row["p_wald"]


def table(y, **codes):
    labels = {name: pd.Categorical.from_codes(c, range(c.max() + 1)) for name, c in codes.items()}
    return pd.DataFrame({**labels, "y": y})


def answers(rng, latent, family):
    if family == "gaussian":
        return latent + rng.normal(size=len(latent))
    cuts = [0] if family == "binomial" else LIKERT_CUTS
    return np.digitize(latent + rng.logistic(size=len(latent)), cuts)


def sampled_items(rng, effect, family, n_items=12):
    """40 people (SD 1) answer items (SD 0.5), half of them in each condition. The effect is 1."""
    person, item = np.indices((40, n_items)).reshape(2, -1)
    a = item % 2
    latent = effect * (a - 0.5) + rng.normal(size=40)[person] + rng.normal(0, 0.5, n_items)[item]
    data = table(answers(rng, latent, family), person=person, item=item, a=a)
    return mixed(data, family=family, factors="a", subject="person", item="item")


def arms(rng, effect, formula=None):
    """Two arms of 30 people (SD 1) say yes or no to the same 12 items (SD 0.5), in which the arm's
    effect varies with SD 0.5. The effect is 1."""
    person, item = np.indices((60, 12)).reshape(2, -1)
    a = person % 2
    latent = (effect + rng.normal(0, 0.5, 12)[item]) * (a - 0.5)
    latent += rng.normal(size=60)[person] + rng.normal(0, 0.5, 12)[item]
    data = table(answers(rng, latent, "binomial"), person=person, item=item, a=a)
    return mixed(data, formula, "binomial", factors="a", subject="person", item="item")


def small_noisy_group(rng, effect, n_items):
    """10 people have three times the spread of 50 others, and so have their answers. The items have
    SD 0.5. The effect is 3."""
    person, item = np.indices((60, n_items)).reshape(2, -1)
    a = 1 * (person < 10)
    noise = rng.normal(size=len(a)) + (rng.normal(size=60)[person] if n_items > 1 else 0)
    y = 3 * effect * a + (1 + 2 * a) * noise + rng.normal(0, 0.5, n_items)[item]
    return mixed(table(y, person=person, item=item, a=a), CROSSED if n_items > 1 else "y ~ a")


def own_trends(rng, effect):
    """20 people have their own trends (SD 0.7) over 5 sessions. The effect is a trend of 0.5."""
    person, a = np.indices((20, 5)).reshape(2, -1)
    y = rng.normal(size=20)[person] + rng.normal(0.5 * effect, 0.7, 20)[person] * (a - 2)
    return mixed(table(rng.normal(y), person=person, a=a), "y ~ a + (1 | person)")


def missing_slopes(rng, effect):
    """24 people answer 12 items in both conditions, and the effect varies with SD 0.5 over each.
    The formula has no slopes. The effect is 0.5."""
    person, item, a = np.indices((24, 12, 2)).reshape(3, -1)
    slope = 0.5 * effect + rng.normal(0, 0.5, 24)[person] + rng.normal(0, 0.5, 12)[item]
    y = rng.normal(size=24)[person] + rng.normal(0, 0.5, 12)[item] + slope * (a - 0.5)
    return mixed(table(rng.normal(y), person=person, item=item, a=a), CROSSED)


def counts(rng, effect, family):
    """30 people (SD 0.5) give 3 counts in each condition, with a mean near 5 and a negative
    binomial's θ of 2. The effect is 0.35 on the log scale."""
    person, a, _ = np.indices((30, 2, 3)).reshape(3, -1)
    mean = np.exp(1.5 + 0.35 * effect * a + rng.normal(0, 0.5, 30)[person])
    y = rng.poisson(mean * rng.gamma(2, 0.5, len(a)))
    return mixed(table(y, person=person, a=a), "y ~ a + (1 | person)", family)


def typo(rng, effect):
    """2 × 2, 48 rows, SD 10, one response typed as 999. The effect is 1 SD."""
    a, b, _ = np.indices((2, 2, 12)).reshape(3, -1)
    y = rng.normal(50 + 10 * effect * a, 10)
    y[rng.integers(48)] = 999
    return art(table(y, a=a, b=b), between=["a", "b"])


def own_effects(rng, effect, by_art):
    """2 × 2 within 30 people, whose own effects have SD 0.7 of the error's. The effect is 0.6."""
    person, a, b = np.indices((30, 2, 2)).reshape(3, -1)
    slope = 0.6 * effect + rng.normal(0, 0.7, 30)[person]
    y = rng.normal(rng.normal(size=30)[person] + slope * (a - 0.5))
    data = table(y, person=person, a=a, b=b)
    if by_art:
        return art(data, within=["a", "b"], subject="person")
    return mixed(data, factors=["a", "b"], subject="person")


def unequal_spreads(rng, effect, by_art):
    """One factor: groups of 15, 30 and 45 with SDs of 3, 2 and 1. The last is 1.5 higher."""
    a = np.repeat([0, 1, 2], [15, 30, 45])
    data = table(rng.normal(1.5 * effect * (a == 2), 3 - a), a=a)
    return art(data, between="a") if by_art else mixed(data, "y ~ a")


def likert(rng, effect, by_art):
    """2 × 2 between, 40 ratings a cell, main effects of 2 logits. The interaction is 1.5."""
    a, b, _ = np.indices((2, 2, 40)).reshape(3, -1)
    latent = 2 * (a + b) - 1 + 1.5 * effect * (a - 0.5) * (b - 0.5)
    data = table(answers(rng, latent, "ordinal"), a=a, b=b)
    if by_art:
        return art(data, "a:b", between=["a", "b"])
    return mixed(data, "y ~ a * b", "ordinal", "a:b")


def unequal_cells(rng, effect, by_art):
    """2 × 2 with cells of 60, 30, 30 and 60. The other factor adds 1 SD; the effect is 0.5."""
    a, b = np.divmod(np.repeat(np.arange(4), [60, 30, 30, 60]), 2)
    data = table(rng.normal(b + 0.5 * effect * a), a=a, b=b)
    return art(data, between=["a", "b"]) if by_art else mixed(data, "y ~ a * b")


MIXED = {
    "6 items a condition, numbers": partial(sampled_items, family="gaussian"),
    "6 items a condition, yes/no": partial(sampled_items, family="binomial"),
    "6 items a condition, Likert": partial(sampled_items, family="ordinal"),
    "4 items a condition, yes/no": partial(sampled_items, family="binomial", n_items=8),
    "two arms, 12 shared items, yes/no": arms,
    "the same, with no slope in the formula": partial(arms, formula=CROSSED),
    "slopes left out for people and items": missing_slopes,
    "a small group with 3 times the spread": partial(small_noisy_group, n_items=1),
    "the same, each person on 8 items": partial(small_noisy_group, n_items=8),
    "own trends over 5 sessions": own_trends,
    "overdispersed counts, as Poisson": partial(counts, family="poisson"),
    "the same, as negative binomial": partial(counts, family="negative_binomial"),
}
EITHER = {
    "Likert, 2 × 2 between": likert,
    "unequal cells": unequal_cells,
    "people differ in an effect": own_effects,
    "one factor, unequal spreads": unequal_spreads,
}
DESIGNS = {
    **{f"Mixed, {name}": (study, "mixed_model") for name, study in MIXED.items()},
    **{f"Mixed, {n}": (partial(study, by_art=False), "mixed_model") for n, study in EITHER.items()},
    **{f"ART, {n}": (partial(study, by_art=True), "art_analysis") for n, study in EITHER.items()},
    "ART, one response typed as 999": (typo, "art_analysis"),
    **ADVICE_DESIGNS,
}


def main(n_runs=1_000, *words):
    n_runs = int(n_runs)
    error = (0.05 * 0.95 / n_runs) ** 0.5
    print(f"{n_runs:,} null studies each; 5% has a standard error of {error:.1%}")
    print(f"{'':56}{'Test':26}{'Rejects':>8}{'Power':>8}{'No p':>8}{'R rejects':>11}")
    rates = []
    for name, (study, test) in DESIGNS.items():
        if words and not any(word in name for word in words):
            continue
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        p, *of_r = np.array([np.ravel(study(rng, False)) for _ in range(n_runs)], dtype=float).T
        power = np.mean([np.ravel(study(rng, True))[0] < 0.05 for _ in range(n_runs // 5)])
        rates.append(np.mean(p < 0.05))
        print(
            f"{name:56}{test:26}{rates[-1]:8.1%}{power:8.0%}{np.isnan(p).mean():8.1%}",
            f"{np.mean(of_r[0] < 0.05):10.1%}" if of_r else "",
            flush=True,
        )
    _harness.target("lowest rate of false findings, %", 100 * min(rates), at_least=3)
    _harness.target("highest rate of false findings, %", 100 * max(rates), at_most=7)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(*sys.argv[1:])
