"""Simulated advice experiments for the table of error rates, one function for each design.

Each takes a generator and whether to plant an effect, and returns the p-value.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import special

from fairkit.studies import (
    advice_agreement,
    estimate_influence,
    reliance,
)

INFLUENCE = {"case": "case", "value": "answer", "advice": "advice", "is_control": "alone"}
SIDES = {"participant": "person", "group": "group", "protected_group": "b"}


def trials(rng, n_control, n_advised, n_cases, each):
    n = n_control + n_advised
    cases = np.concatenate([rng.permutation(n_cases)[:each] for _ in range(n)])
    people = np.repeat(np.arange(n), each)
    group = np.array(["a", "b"])[cases % 2]
    table = {"person": people, "case": cases, "alone": people < n_control, "group": group}
    return pd.DataFrame(table), people, cases


def ratings(rng, weight=0.0, gap=0.0, *, offset=0.0, spread=0.0, size=(50, 100, 200, 20)):
    """By default, about five control decisions a case. `offset` raises group b's advice."""
    data, people, cases = trials(rng, *size)
    n_people, n_cases, in_b = people.max() + 1, size[2], cases % 2
    usual = rng.normal(50, 12, n_cases)
    advice = (usual + rng.normal(0, 7, n_cases))[cases] + offset * in_b
    own = usual[cases] + rng.normal(0, 4, n_people)[people] + rng.normal(0, 10, len(data))
    tastes = rng.normal(0, spread, n_people)[people] + rng.normal(0, spread, n_cases)[cases]
    weights = (weight + gap * in_b + tastes) * ~data["alone"]
    return data.assign(advice=advice, answer=own + weights * (advice - own))


def choices(rng, effect=0.0, gap=0.0, *, n_cases=12):
    """Sixty people see every case. The advice helps on some cases and puts people off on others."""
    data, people, cases = trials(rng, 30, 30, n_cases, n_cases)
    sway = rng.normal(0, 0.8, n_cases)[cases] + effect + gap * (cases % 2)
    leaning = rng.normal(0, 0.7, n_cases)[cases] + rng.normal(0, 0.5, 60)[people]
    agrees = rng.random(len(data)) < special.expit(leaning + sway * ~data["alone"])
    advice = rng.integers(2, size=n_cases)[cases]
    truth = np.where(cases // 2 % 2, advice, 1 - advice)
    return data.assign(advice=advice, truth=truth, answer=np.where(agrees, advice, 1 - advice))


def influence_p(data, row, **options):
    with warnings.catch_warnings(action="ignore"):
        result = estimate_influence(data, **INFLUENCE, **({"participant": "person"} | options))
    return result.loc[row, "p"]


def placebo(rng, effect):
    data = ratings(rng, 0.2 * effect)
    return influence_p(data, "overall")


def placebo_by_group(rng, effect):
    data = ratings(rng, gap=0.4 * effect, offset=12)
    return influence_p(data, "difference", **SIDES)


def followed_alike(rng, effect):
    data = ratings(rng, 0.4, 0.3 * effect, offset=12, spread=0.15, size=(60, 60, 24, 24))
    return influence_p(data, "difference", **SIDES)


def shared_cases(rng, effect):
    columns = {"decision": "answer", "advice": "advice", "is_control": "alone"}
    data = choices(rng, 1.0 * effect)
    result = advice_agreement(data, **columns, participant="person", case="case")
    return result["p"].iloc[0]


def wrong_advice(rng, effect):
    data = choices(rng, gap=1.5 * effect, n_cases=40).query("not alone")
    columns = {"decision": "answer", "advice": "advice", "truth": "truth", "case": "case"}
    with warnings.catch_warnings(action="ignore"):
        result = reliance(data, **columns, **SIDES)
    return result.loc[("follows_wrong_advice", "difference"), "p"]


DESIGNS = {
    "Advice that nobody follows, 5 control decisions a case": (placebo, "estimate_influence"),
    "The same, by group, where the groups' advice differs": (
        placebo_by_group,
        "estimate_influence",
    ),
    "Advice followed alike for two groups, 24 cases": (followed_alike, "estimate_influence"),
    "Agreement on 12 cases seen by all": (shared_cases, "advice_agreement(case=)"),
    "Following wrong advice, by group, 40 cases": (wrong_advice, "reliance(case=)"),
}
