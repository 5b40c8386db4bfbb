"""Time per agent-period of the review market's simulation, from 10⁴ to 10⁶ live agents.

Run: python benchmarks/review_market.py. No peer simulates this market, so the yardstick is the
same code on a small market. Every period is counted, the opening ones under uniform matching too.
"""

from functools import partial

from _harness import best_time, peak_megabytes, target

from fairkit.simulation import ReviewMarket

MARKET = ReviewMarket()
N_PERIODS = 160
REPEATS = {10**4: 5, 10**5: 2, 10**6: 1}


def run(policy, n_agents, n_periods=N_PERIODS):
    n_arrivals = n_agents // (2 * MARKET.lifetime)
    return MARKET.run(policy, n_arrivals, n_periods, random_state=0, warm_up=0)


def main():
    n_periods = N_PERIODS + MARKET.lifetime - 1
    for policy in ("uniform", "directed", "ranked", "ranked-stake"):
        nanoseconds = {
            n_agents: best_time(partial(run, policy, n_agents), repeats)
            / (n_agents * n_periods)
            * 1e9
            for n_agents, repeats in REPEATS.items()
        }
        print(f"{policy}: " + ", ".join(f"{t:.0f} ns at {n:,}" for n, t in nanoseconds.items()))
        spread = max(nanoseconds.values()) / min(nanoseconds.values())
        target(f"{policy}, slowest / fastest time per agent-period", spread, at_most=3)

    megabytes = peak_megabytes(partial(run, "ranked", 10**6, MARKET.lifetime + 1))
    print(f"peak memory at 1,000,000 live agents: {megabytes:.0f} MB")
    for lifetime in (50, 500, 2_000):
        seconds = best_time(lambda k=lifetime: ReviewMarket(lifetime=k, discount=1).welfare(), 1)
        print(f"exact welfare, lifetime {lifetime:,}, no discounting: {seconds:.2f} s")


if __name__ == "__main__":
    main()
