"""The lending ecosystem beside the time that NumPy takes to draw its noise. Needs no peers."""

import warnings
from functools import partial

from _harness import best_time, peak_megabytes, target

# isort: split
import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fairkit.simulation import Firm, LendingEcosystem

STUDY_3 = ["twenty-firms", "few-applications", "lenient-half", "costly-service"]
N_CYCLES, N_RUNS = 50, 4


def draw_noise(n_firms=20, n_applicants=10_000):
    rng, noise = np.random.default_rng(0), np.empty((n_firms, n_applicants))
    for _ in range(N_RUNS * N_CYCLES):
        rng.standard_normal(out=noise)


def run(ecosystem, n_runs=N_RUNS):
    ecosystem.run(N_CYCLES, n_runs, random_state=0)


def study_1():
    for sophistication in (0.7, 0.9):
        for rivals in ([], [Firm(0.7, 0.7)], [Firm(0.6, 0.9)]):
            for threshold in (0.5, 0.6, 0.7, 0.8):
                run(LendingEcosystem([Firm(threshold, sophistication), *rivals]), 100)


def main():
    # Firms that a group never applies to have no rates for it.
    warnings.simplefilter("ignore", UndefinedMetricWarning)
    target("Study 1, 24 scenarios of 100 runs, seconds", best_time(study_1, 2), at_most=10)

    for name in STUDY_3:
        noise = best_time(draw_noise, 3)
        ours = best_time(partial(run, LendingEcosystem.from_scenario(name)), 3)
        print(f"       {name}: {ours / N_RUNS:.3f} s a run, its noise {noise / N_RUNS:.3f} s")
        target(f"Study 3, {name}, time over its noise", ours / noise, at_most=3)

    small = LendingEcosystem.from_scenario("costly-service")
    few, many = (peak_megabytes(partial(run, small, n_runs)) for n_runs in (4, 40))
    print(f"       peak memory: {few:.1f} MB for 4 runs, {many:.1f} MB for 40")
    target("Memory for 10 times the runs, ratio", many / few, at_most=1.1)

    large = LendingEcosystem.from_scenario(
        "costly-service", n_individuals=1_000_000, n_applicants=100_000
    )
    base, tenfold = (best_time(partial(run, ecosystem), 2) for ecosystem in (small, large))
    print(f"       a million people: {tenfold / N_RUNS:.2f} s a run")
    target("Time for 10 times the people and applicants, ratio", tenfold / base, at_most=12)


if __name__ == "__main__":
    main()
