"""Monachou and Ashlagi, "Discrimination in Online Markets": each result, checked numerically.

Run: python studies/review_market.py (about two minutes). It then compares the matching policies
over a range of markets. The paper gives no parameter values, so all of them are ours, and every
figure is exact or simulated.
"""

import argparse
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from fairkit import FairnessWarning
from fairkit.simulation import ReviewMarket
from fairkit.simulation.market import DirectedPolicy

MARKET = ReviewMarket()
VARIANTS = {
    "lifetime": (5, 15, 100),
    "prior_ratio": (0.0, 0.8),
    "prior_weight": (2, 40),
    "review_probability": (0.1, 1.0),
    "discount": (0.8, 1.0),
    "minority_share": (0.1, 0.6, 0.9),
    "discriminating_share": (0.05, 0.7, 0.9),
    "taste_penalty": (0.3,),
    "employers_per_worker": (0.5, 2.0),
}


def report(claim, holds, *figures):
    print(f"{claim}: {'holds' if holds else 'DOES NOT HOLD'}")
    for figure in figures:
        print("\n".join(f"    {line}" for line in str(figure).splitlines()))
    print(flush=True)


def lemma_1(seed):
    log = MARKET.hiring_log(n_arrivals=20, n_periods=100, random_state=seed)
    log = log[log["group"] == "minority"]
    counts = log["good_reviews"], log["bad_reviews"]
    difference = pd.Series(MARKET.belief(*counts) - MARKET.belief(*counts, biased=True), log.index)
    steps = difference.groupby(log["worker"]).diff().dropna()
    by_period = difference.groupby(log["tenure"]).mean()
    report(
        "Lemma 1, the two types' beliefs about a minority worker differ, less with each period",
        difference.min() > 0 and steps.max() <= 1e-12,
        f"over {len(log):,} simulated meetings the least difference is {difference.min():.3f}, "
        f"and the largest rise between periods is {steps.max():.3f}",
        f"the mean falls from {by_period.iloc[0]:.3f} in the first period to "
        f"{by_period.iloc[-1]:.3f} in the last",
    )


def lemma_2(seed):
    good, bad = np.indices((MARKET.lifetime, MARKET.lifetime))
    majority, minority = (
        MARKET.hiring_probability(good, bad, group=group) for group in ("majority", "minority")
    )
    gaps = (majority - minority)[good + bad < MARKET.lifetime]
    log = MARKET.hiring_log(n_periods=50, random_state=seed)
    hired = log.query("group == 'minority' and good_reviews + bad_reviews == 0")["hired"]
    report(
        "Lemma 2, with the same reviews a minority worker is less likely to be hired",
        gaps.min() > 0 and abs(hired.mean() - minority[0, 0]) < 4 * hired.sem(),
        f"over all {len(gaps):,} pairs of counts the gap runs from {gaps.min():.4f} "
        f"to {gaps.max():.4f}",
        f"without reviews, equation 7 gives {minority[0, 0]:.4f} and the simulation "
        f"{hired.mean():.4f} ± {hired.sem():.4f}; a majority worker has {majority[0, 0]:.4f}",
    )


def random_market(rng):
    """A market that meets Assumption 1."""
    ante_low, ante_high, post = rng.uniform(-2, -1), rng.uniform(0, 1), rng.uniform(0.1, 1.5)
    return ReviewMarket(
        lifetime=int(rng.integers(2, 65)),
        high_skill_share=rng.uniform(0.05, 0.95),
        prior_weight=np.exp(rng.uniform(0, np.log(50))),
        prior_ratio=rng.uniform(0, 0.95),
        review_probability=rng.uniform(0.05, 1),
        discount=rng.uniform(0.5, 0.999),
        discriminating_share=rng.uniform(0.05, 0.95),
        ex_ante=stats.uniform(ante_low, ante_high - ante_low),
        ex_post=stats.uniform(-post, 2 * post),
    )


def theorem_1(seed, n_markets=300):
    rng = np.random.default_rng(seed)
    least = np.array([random_market(rng).welfare()["gap"].min() for _ in range(n_markets)])
    welfare = MARKET.welfare()
    report(
        "Theorem 1, minority workers have lower welfare at each skill",
        welfare["gap"].min() > 0 and least.min() > 0,
        welfare.round(6),
        f"both gaps are positive in {np.sum(least > 0)} of {n_markets} random markets that meet "
        f"Assumption 1; the least is {least.min():.2g}",
    )


def final_beliefs(market):
    """The exact distribution of a discriminating employer's belief, in a worker's last period."""
    table = market.review_distribution()
    counts = table["good_reviews"], table["bad_reviews"]
    biased = market.belief(*counts, biased=True)
    return table.assign(
        belief=np.where(table["group"] == "minority", biased, market.belief(*counts))
    )


def theorem_2(lifetimes=(50, 250, 1_000, 2_000)):
    limits = MARKET.limit_beliefs()
    distances = {}
    for lifetime in lifetimes:
        table = final_beliefs(replace(MARKET, lifetime=lifetime))
        squares = table["probability"] * (table["belief"] - table["skill"].map(limits)) ** 2
        distances[lifetime] = squares.groupby([table["skill"], table["group"]]).sum() ** 0.5
    distances = pd.DataFrame(distances).rename_axis(columns="lifetime")
    # A belief that converges comes closer about as fast as the root of the lifetime grows.
    pace = distances.iloc[:, -1] / distances.iloc[:, 0] * (lifetimes[-1] / lifetimes[0]) ** 0.5
    report(
        "Theorem 2, beliefs converge to a limit that depends on skill and not on group",
        limits["high"] > limits["low"] and pace.max() < 2,
        f"equation 8 gives {limits['high']:.6f} for high skill and {limits['low']:.6f} for low",
        "root mean square distance of a discriminating employer's belief from that limit:",
        distances.round(4),
    )


def lemma_3(lifetime=500):
    with warnings.catch_warnings(action="ignore", category=FairnessWarning):
        market = replace(MARKET, lifetime=lifetime, ex_ante=stats.uniform(-1, 0.7))
    table = market.review_distribution()
    stopped = (
        market.hiring_probability(table["good_reviews"], table["bad_reviews"], group="majority")
        < 1e-12
    )
    chance = (table["probability"] * stopped).groupby([table["skill"], table["group"]]).sum()
    report(
        "Lemma 3, without condition 4 hiring can stop for good, short of the limit",
        chance.min() > 0,
        "with A on [-1, -0.3] nobody hires at a belief of 0.3 or less; the limits are "
        + " and ".join(f"{limit:.3f}" for limit in market.limit_beliefs()),
        f"the chance that hiring has stopped by period {lifetime}:",
        chance.unstack().map("{:.3g}".format),
    )


def lemma_4(seed, n_employers=4_000, horizon=1_000):
    log = MARKET.hiring_log(n_periods=1, random_state=seed).query("group == 'minority'")
    fair, biased = (
        MARKET.hiring_probability(
            log["good_reviews"], log["bad_reviews"], group="minority", employer=employer
        )
        for employer in ("non_discriminating", "discriminating")
    )
    rng = np.random.default_rng(seed)
    start = np.log(MARKET.discriminating_share / (1 - MARKET.discriminating_share))
    times, finite = {}, True
    for employer, chance, sign in (("non_discriminating", fair, -1), ("discriminating", biased, 1)):
        workers = rng.integers(len(log), size=(n_employers, horizon))
        hired = rng.random(workers.shape) < chance[workers]
        steps = np.log([(1 - biased) / (1 - fair), biased / fair])[hired.astype(int), workers]
        evidence = sign * (start + steps.cumsum(axis=1))
        for threshold in (1.5, 3.0, 6.0):
            passed = evidence >= threshold
            finite &= passed.any(axis=1).all()
            times[threshold, employer] = passed.argmax(axis=1).mean() + 1
    times = pd.Series(times).rename_axis(["threshold", None]).unstack()
    report(
        "Lemma 4, an employer is identified in a finite expected time, within a long enough life",
        finite and times.loc[1.5].max() < MARKET.lifetime,
        f"mean meetings until the right threshold is passed, for {n_employers:,} employers of each "
        "type who meet minority workers drawn from the steady state:",
        times.round(1),
        f"a lifetime of {MARKET.lifetime} is long enough only where both are below it",
    )


def theorem_3(seed, n_arrivals=400, settings=((50, 1.5), (50, 3.0), (150, 1.5), (150, 3.0))):
    rows = {}
    for lifetime, threshold in settings:
        policy = DirectedPolicy(
            threshold_discriminating=threshold, threshold_non_discriminating=threshold
        )
        comparison = replace(MARKET, lifetime=lifetime).compare(
            ["uniform", policy], n_arrivals * 50 // lifetime, 8 * lifetime, seed
        )
        change = comparison.results["directed"].welfare - comparison.results["uniform"].welfare
        rows[lifetime, threshold] = {
            "majority change": change["majority"].abs().max(),
            "minority high": change.loc["high", "minority"],
            "minority low": change.loc["low", "minority"],
            "gap closed": comparison.summary.loc["directed", "gap_closed"],
            "se": comparison.summary.loc["directed", "gap_closed_se"],
        }
    table = pd.DataFrame(rows).T.rename_axis(["lifetime", "threshold"])
    dominates = (
        (table["majority change"] < 1e-9)
        & (table[["minority high", "minority low"]] > 0).all(axis=1)
        & (table["gap closed"] > 3 * table["se"])
    )
    report(
        "Theorem 3, for some lifetime and thresholds directed matching Pareto-dominates uniform",
        dominates.any(),
        "change in welfare against uniform matching on the same draws:",
        table.round(3).assign(dominates=dominates).to_string(),
    )


def compare_policies(seed, variants=VARIANTS, n_arrivals=200):
    markets = {"defaults": MARKET} | {
        f"{name}={value:g}": replace(MARKET, **{name: value})
        for name, values in variants.items()
        for value in values
    }
    print("Share of the gap closed ± its standard error, and ranked matching's effect on welfare")
    policies = ["directed", "ranked", "ranked-stake"]
    sides = ["majority", "employer_non_discriminating", "employer_discriminating"]
    line = "{:<27}" + "{:>14}" * 3 + "{:>10}{:>13}{:>13}"
    print(line.format("market", *policies, "majority", "N employers", "D employers"))
    for label, market in markets.items():
        summary = market.compare(["uniform", *policies], n_arrivals, random_state=seed).summary
        closed = [
            f"{100 * row.gap_closed:.1f} ± {row.gap_closed_se:.1%}"
            for row in summary.loc[policies].itertuples()
        ]
        change = summary.loc["ranked", sides] / summary.loc["uniform", sides] - 1
        print(line.format(label, *closed, *map("{:+.1%}".format, change)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    lemma_1(seed)
    lemma_2(seed)
    theorem_1(seed)
    theorem_2()
    lemma_3()
    lemma_4(seed)
    theorem_3(seed)
    compare_policies(seed)


if __name__ == "__main__":
    main()
