"""How often intervals from group probabilities hold the true impact ratio, on simulated loans.

Takes the number of runs in which the assumptions hold. Each way in which they fail gets a tenth.
"""

import sys

from _harness import target

# isort: split
import numpy as np
import pandas as pd

from fairkit.auditing import audit

RACES, RATES = ["white", "black", "hispanic"], np.array([0.80, 0.62, 0.74])
N_LOANS = 5_000


def loans(rng, n, neighborhood=0.0, sharpness=1.0, by_group=True):
    """The table, and each loan's true race and chance of approval.

    `neighborhood` lowers everyone's chance where the probability of being Black is high, as
    redlining does. A `sharpness` other than 1 miscalibrates the probabilities.
    """
    p = rng.dirichlet([1.2, 0.3, 0.3], n)
    race = (rng.random((n, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
    chance = (RATES[race] if by_group else RATES[0]) - neighborhood * p[:, 1]
    stated = p**sharpness / (p**sharpness).sum(axis=1, keepdims=True)
    return pd.DataFrame(stated, columns=RACES).assign(approved=rng.random(n) < chance), race, chance


def simulate(name, n_runs, **world):
    rng = np.random.default_rng(0)
    _, race, chance = loans(rng, 2_000_000, **world)
    truth = chance[race == 1].mean() / chance[race == 0].mean()
    roles = {"group_probabilities": RACES, "decision": "approved", "reference_group": "white"}
    runs = pd.DataFrame(
        audit(loans(rng, N_LOANS, **world)[0], **roles).groups.iloc[1] for _ in range(n_runs)
    )
    covered = {}
    print(f"       {name}: the true ratio is {truth:.1%}")
    for estimator, column in (
        ("regression", "impact_ratio"),
        ("weighted", "weighted_impact_ratio"),
    ):
        covered[estimator] = (
            (runs[f"{column}_low"] <= truth) & (truth <= runs[f"{column}_high"])
        ).mean()
        print(
            f"         {estimator}: {runs[column].mean():.1%}, covered in {covered[estimator]:.1%}"
        )
    return covered["regression"]


def main(n_runs=1000):
    covered = simulate("The regression's assumptions hold", n_runs)
    target("Coverage", covered, at_least=0.93)
    target("Coverage", covered, at_most=0.97)
    simulate("The neighbourhood matters too", n_runs // 10, neighborhood=0.1)
    simulate("Only the neighbourhood matters", n_runs // 10, neighborhood=0.3, by_group=False)
    simulate("The probabilities are too sure", n_runs // 10, sharpness=2)
    simulate("The probabilities are too vague", n_runs // 10, sharpness=0.5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
