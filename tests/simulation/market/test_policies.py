from dataclasses import fields

import numpy as np
import pytest

from fairkit.simulation.market import (
    DirectedPolicy,
    MatchingPolicy,
    RankedPolicy,
    ReviewMarket,
    UniformPolicy,
)

SMALL = ReviewMarket(lifetime=10)


def test_the_default_market_orders_the_policies():
    policies = ["uniform", "directed", "ranked", "ranked-stake"]
    summary = ReviewMarket().compare(policies, n_periods=350, random_state=0).summary
    closed = summary["gap_closed"]
    assert closed["uniform"] == 0
    assert 0.12 < closed["directed"] < 0.22
    assert 0.80 < closed["ranked"] < closed["ranked-stake"] < 0.90
    assert summary["majority"].nunique() == 1


@pytest.mark.parametrize(
    "settings",
    [{"employers_per_worker": 0.2}, {"employers_per_worker": 3}, {"minority_share": 0.9}],
)
def test_no_policy_takes_meetings_from_the_majority(settings):
    market = ReviewMarket(lifetime=10, prior_ratio=0, discriminating_share=0.6, **settings)
    comparison = market.compare(n_arrivals=100, n_periods=60, random_state=0)
    assert comparison.summary["majority"].nunique() == 1
    meetings = {result.history["minority_meetings"].sum() for result in comparison.results.values()}
    assert len(meetings) == 1
    assert comparison.summary.loc["ranked", "gap_closed"] > 0.2


def watch(policy, market, n_periods=40):
    """Run a policy; give each period's platform arrays, matching and labels."""
    periods = []

    class Watcher(MatchingPolicy):
        def start(self, platform):
            policy.start(platform)

        def match(self, platform, rng):
            partner = policy.match(platform, rng)
            seen = {
                field.name: np.copy(getattr(platform, field.name)) for field in fields(platform)
            }
            periods.append(seen | {"partner": partner, "labels": policy.identify(platform)})
            return partner

    market.run(Watcher(), 30, n_periods, random_state=0, warm_up=0)
    return periods


def test_the_platform_hides_skill_and_type_and_replays_equation_10():
    periods = watch(UniformPolicy(), SMALL)
    assert set(periods[0]) - {"partner", "labels"} == {
        *("market", "period", "minority", "worker_age", "good_reviews", "bad_reviews"),
        *("last_employer", "last_hired", "last_review", "employer_age", "log_ratio"),
    }
    np.testing.assert_allclose(periods[0]["log_ratio"], np.log(0.3 / 0.7))
    before, after = periods[20:22]
    checked = 0
    for worker in np.flatnonzero(after["last_employer"] >= 0):
        employer, step = before["partner"][worker], 0.0
        assert after["last_employer"][worker] == employer
        if before["minority"][worker]:
            good, bad = before["good_reviews"][worker], before["bad_reviews"][worker]
            hire = (0.2 + (good + np.array([1.5, 5])) / (good + bad + 10)) / 1.2
            biased, fair = hire if after["last_hired"][worker] else 1 - hire
            step, checked = np.log(biased / fair), checked + 1
        assert after["log_ratio"][employer] - before["log_ratio"][employer] == pytest.approx(step)
    assert checked > 50
    np.testing.assert_allclose(after["log_ratio"][after["employer_age"] == 1], np.log(0.3 / 0.7))


def test_directed_matching_follows_the_papers_order():
    policy = DirectedPolicy(threshold_discriminating=0.2, threshold_non_discriminating=1.8)
    periods = watch(policy, ReviewMarket(lifetime=20))
    labels, sheltered, pool = np.zeros(600), np.zeros(600, bool), np.zeros(600, bool)
    for now in periods:
        new, ratio, partner = now["employer_age"] == 1, now["log_ratio"], now["partner"]
        labels[new], sheltered[now["worker_age"] == 1] = 0, False
        labels = np.where(labels, labels, 1 * (ratio > 0.2) - (ratio < -1.8))
        np.testing.assert_array_equal(now["labels"], labels)

        minority, met = now["minority"], labels[partner]
        assert not (minority & (met > 0)).any()
        with_cleared = minority & (met < 0)
        assert with_cleared.sum() == min(minority.sum(), (labels < 0).sum())
        assert (with_cleared & sheltered).sum() == min(sheltered.sum(), with_cleared.sum())
        sheltered |= with_cleared

        stayers = pool & ~new & (labels == 0)
        pool = np.isin(np.arange(600), partner[minority & (met == 0)])
        assert (pool & stayers).sum() == min(pool.sum(), stayers.sum())
        assert (pool & new).sum() == min(new.sum(), (pool & ~stayers).sum())
    assert set(labels) == {-1, 0, 1}


def test_ranked_gives_the_least_suspect_to_the_least_reviewed():
    now = watch(RankedPolicy(), SMALL)[-1]
    minority, suspicion = now["minority"], now["log_ratio"][now["partner"]]
    assert suspicion[minority].max() <= suspicion[~minority].min() + 1e-6
    reviews = (now["good_reviews"] + now["bad_reviews"])[minority]
    for count in range(reviews.max()):
        fewer, more = suspicion[minority][reviews <= count], suspicion[minority][reviews > count]
        assert fewer.max() <= more.min() + 1e-6


def test_a_function_can_be_a_policy_and_leave_workers_unmatched():
    def majority_only(platform, rng):
        return platform.complete([], [], rng, among=~platform.minority)

    result = SMALL.run(majority_only, 20, 50, 0)
    assert result.policy == "majority_only"
    assert (result.welfare["minority"] == 0).all()
    assert (result.welfare["majority"] > 3).all()
    assert (result.identification["unidentified"] == 1).all()


def test_a_policys_state_stays_in_its_run():
    class Counting(UniformPolicy):
        def __init__(self):
            self.name, self.calls = "mine", []

        def match(self, platform, rng):
            self.calls.append(platform.period)
            assert self.calls == list(range(1, platform.period + 1))
            return super().match(platform, rng)

    policy = Counting()
    assert [SMALL.run(policy, 10, 50, 0).policy for _ in range(2)] == ["mine", "mine"]
    assert policy.calls == []


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        (lambda platform, rng: None, "returned a NoneType"),
        (lambda platform, rng: np.arange(3), r"shape \(3,\)"),
        (lambda platform, rng: np.arange(100.0), "float64"),
        (lambda platform, rng: np.arange(1, 101), "the position 100"),
        (lambda platform, rng: np.full(100, 7), "employer 7 to several workers"),
        (lambda platform, rng: platform.complete([1, 2], [1], rng), "one employer for each"),
        (lambda platform, rng: platform.log_ratio.sort(), "read-only"),
        (RankedPolicy, r"pass RankedPolicy\(\)"),
    ],
)
def test_a_faulty_policy_is_told_its_fault(policy, words):
    with pytest.raises(ValueError, match=words):
        SMALL.run(policy, 10, 50, 0)


def test_policies_need_sound_settings_and_distinct_names():
    with pytest.raises(ValueError, match="threshold_discriminating must be a number above 0"):
        DirectedPolicy(threshold_discriminating=-1)
    with pytest.raises(ValueError, match="by cannot be 'age'"):
        RankedPolicy(by="age")
    with pytest.raises(ValueError, match="Two policies are called 'directed'"):
        SMALL.compare(["directed", DirectedPolicy(threshold_discriminating=1)])
    with pytest.raises(ValueError, match="policies is empty"):
        SMALL.compare([])
    comparison = SMALL.compare({"a": "directed", "b": "ranked"}, 10, 50, 0)
    assert comparison.welfare.index.unique("policy").tolist() == ["a", "b"]
