import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

from fairkit import FairnessWarning
from fairkit.simulation import ReviewMarket

GROUPS = ["majority", "minority"]


def test_default_welfare_and_limits():
    market = ReviewMarket()
    welfare = market.welfare()
    assert list(welfare.index) == ["high", "low"]
    assert list(welfare.columns) == [*GROUPS, "gap"]
    expected = [[11.761432, 10.532295], [9.952888, 8.835188]]
    np.testing.assert_allclose(welfare[GROUPS], expected, rtol=0, atol=5e-7)
    np.testing.assert_allclose(welfare["gap"], welfare["majority"] - welfare["minority"])
    np.testing.assert_allclose(market.limit_beliefs(), [0.832250, 0.44], rtol=0, atol=5e-7)


def walk_every_life(market, high, minority, chances):
    """Welfare by backward induction. `chances(bar, worth)` gives P(hire) and P(hire and good)."""
    chances = cache(chances)
    share = market.discriminating_share * minority

    @cache
    def value(period, good, bad):
        if period > market.lifetime:
            return 0.0
        total = idle = value(period + 1, good, bad)
        for ratio, taste, weight in (
            (1, 0, 1 - share),
            (market.prior_ratio, market.taste_penalty, share),
        ):
            prior = ratio * market.high_skill_share * market.prior_weight
            belief = (good + prior) / (good + bad + market.prior_weight)
            hire, liked = chances(taste - belief - market.ex_post.mean(), high - taste)
            later = liked * (value(period + 1, good + 1, bad) - idle)
            later += (hire - liked) * (value(period + 1, good, bad + 1) - idle)
            gain = hire * market.discount**period + market.review_probability * later
            total += weight * min(1, market.employers_per_worker) * gain
        return total

    return value(1, 0, 0)


def assert_equals_the_walk(market, chances):
    expected = [
        [walk_every_life(market, high, minority, chances) for minority in (0, 1)] for high in (1, 0)
    ]
    np.testing.assert_allclose(market.welfare()[GROUPS], expected, rtol=0, atol=2e-7)


@pytest.mark.parametrize(
    "settings",
    [
        {"ex_ante": stats.beta(2, 5, loc=-1.2, scale=2), "ex_post": stats.triang(0.8, -1, 1.8)},
        {"ex_ante": stats.truncnorm(-200, 200, loc=-0.4, scale=0.1), "prior_weight": 1.5},
        {"ex_ante": stats.arcsine(-1, 1.5), "taste_penalty": 0.25, "employers_per_worker": 0.6},
    ],
)
def test_continuous_terms_against_quadrature(settings):
    market = ReviewMarket(lifetime=2, high_skill_share=0.4, review_probability=0.9, **settings)
    ante, post = market.ex_ante, market.ex_post

    def chances(bar, worth):
        def content(quantile):
            return post.sf(-ante.ppf(quantile) - worth)

        quantiles = np.linspace(ante.cdf(bar), 1, 20_001)
        middles = (quantiles[1:] + quantiles[:-1]) / 2
        return ante.sf(bar), content(middles).mean() * ante.sf(bar)

    assert_equals_the_walk(market, chances)


def test_discrete_terms_count_ties_as_hires_and_good_reviews():
    values, masses = np.array([-1, -0.5, -0.3, 0.2]), np.array([0.1, 0.4, 0.3, 0.2])
    market = ReviewMarket(
        lifetime=6,
        prior_weight=2,
        prior_ratio=0.6,
        ex_ante=stats.rv_discrete(values=(values, masses)),
        ex_post=stats.bernoulli(0.3, loc=-0.3),
    )

    def chances(bar, worth):
        hired = masses * (np.round(values - bar, 9) >= 0)
        liked = np.round(values[:, None] + worth + [-0.3, 0.7], 9) >= 0
        return hired.sum(), hired @ liked @ [0.7, 0.3]

    assert_equals_the_walk(market, chances)


def test_a_continuous_term_with_a_discrete_one():
    market = ReviewMarket(lifetime=5, ex_post=stats.randint(-1, 2))

    def chances(bar, worth):
        liked = [market.ex_ante.sf(max(bar, -worth - post)) for post in (-1, 0, 1)]
        return market.ex_ante.sf(bar), np.mean(liked)

    assert_equals_the_walk(market, chances)


TWINS = [(stats.rv_histogram(([1, 1], [-1, 0, 1])), stats.uniform(-1, 2))]
UNUSABLE = []
if hasattr(stats, "Binomial"):  # SciPy's newer interface, whole from 1.16
    TWINS += [
        (stats.Uniform(a=-1, b=0.2), stats.uniform(-1, 1.2)),
        (stats.truncate(stats.Normal(), -1, 1), stats.truncnorm(-1, 1)),
        (stats.Mixture([stats.Uniform(a=-1, b=0), stats.Uniform(a=0, b=1)]), stats.uniform(-1, 2)),
        (stats.Binomial(n=2, p=0.1), stats.binom(2, 0.1)),
    ]
    UNUSABLE += [("ex_ante", stats.Normal()), ("ex_ante", stats.Uniform)]


@pytest.mark.filterwarnings("ignore:Assumption 1")
@pytest.mark.parametrize(("other", "classic"), TWINS)
def test_every_scipy_interface(other, classic):
    markets = [ReviewMarket(lifetime=4, ex_ante=term) for term in (other, classic)]
    np.testing.assert_allclose(markets[0].welfare(), markets[1].welfare(), atol=1e-7)
    result = markets[0].run(n_periods=30, random_state=0)
    assert (abs(result.welfare - markets[1].welfare()) <= 4 * result.welfare_se + 1e-9).all(
        axis=None
    )


def test_without_reviews_welfare_is_an_annuity():
    market = ReviewMarket(review_probability=0)
    annuity = 0.95 * (1 - 0.95**50) / 0.05
    chances = np.array([0.7, 0.7 * 0.7 + 0.3 * 0.35]) / 1.2
    np.testing.assert_allclose(market.welfare()[GROUPS], [annuity * chances] * 2)
    assert market.hiring_by_reviews().index.tolist() == [("high", 0), ("low", 0)]
    with pytest.warns(FairnessWarning, match="review_probability is 0"):
        assert market.limit_beliefs().isna().all()


@pytest.mark.parametrize("settings", [{"prior_ratio": 1}, {"discriminating_share": 0}])
def test_no_bias_no_gap(settings):
    np.testing.assert_allclose(ReviewMarket(**settings).welfare()["gap"], 0, atol=1e-12)


def test_dropping_rare_counts_changes_nothing(monkeypatch):
    market = ReviewMarket(lifetime=200, discount=1, review_probability=1)
    welfare, by_reviews = market.welfare(), market.hiring_by_reviews()
    monkeypatch.setattr("fairkit.simulation.market._exact._PRUNING_INTERVAL", 200)
    np.testing.assert_allclose(welfare, market.welfare(), rtol=1e-11)
    whole = market.hiring_by_reviews().loc[by_reviews.index]
    np.testing.assert_allclose(by_reviews, whole, atol=1e-6)


def test_the_exact_tables_agree():
    market = ReviewMarket(lifetime=12, employers_per_worker=0.5)
    by_period = market.hiring_by_period()
    weights = 0.95 ** by_period.index.get_level_values("period").to_numpy()
    np.testing.assert_allclose(
        by_period.mul(weights, axis=0).groupby("skill").sum(), market.welfare()
    )
    table = market.review_distribution(7).query("skill == 'low' and group == 'minority'")
    assert table["probability"].sum() == pytest.approx(1)
    hire = market.hiring_probability(table["good_reviews"], table["bad_reviews"], group="minority")
    assert 0.5 * hire @ table["probability"] == pytest.approx(by_period.loc[("low", 7), "minority"])


def test_limit_beliefs_solve_equation_8():
    ante, post = stats.beta(2, 2, loc=-1.3, scale=1.6), stats.triang(0.3, -1, 2.2)
    limits = ReviewMarket(ex_ante=ante, ex_post=post).limit_beliefs()
    for worth, limit in zip((1, 0), limits, strict=True):
        bar = -limit - post.mean()
        liked = integrate.quad(lambda a, w=worth: ante.pdf(a) * post.sf(-a - w), bar, 0.3)[0]
        assert liked / ante.sf(bar) == pytest.approx(limit, abs=1e-7)


def test_reviews_remove_a_prior_but_not_a_taste():
    belief, taste = ReviewMarket(), ReviewMarket(prior_ratio=1, taste_penalty=0.2)

    def gap(market):
        return np.subtract(*(market.hiring_probability(1e6, 1e6, group=g) for g in GROUPS))

    assert gap(belief) < 1e-6
    assert gap(taste) == pytest.approx(0.3 * 0.2 / 1.2)
    np.testing.assert_allclose(belief.limit_beliefs("minority"), belief.limit_beliefs())
    assert taste.limit_beliefs("minority")["high"] < taste.limit_beliefs()["high"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"ex_ante": stats.uniform(-1, 0.7)}, "may never be hired again"),
        ({"ex_ante": stats.uniform(-0.4, 1)}, "always hired"),
        ({"ex_ante": stats.uniform(-2, 1)}, "chance of a good review"),
        ({"ex_ante": stats.uniform(-0.6, 1), "ex_post": stats.uniform(-0.2, 0.4)}, "a bad review"),
    ],
)
def test_a_broken_assumption_warns_and_runs(settings, words):
    with pytest.warns(FairnessWarning, match=f"Assumption 1 fails.*{words}") as caught:
        market = ReviewMarket(lifetime=5, **settings)
    assert caught[0].filename == __file__
    result = market.run(n_periods=40, random_state=0)
    # Where nearly everyone is hired, a refusal too rare to occur leaves a standard error of 0.
    allowed = 4 * result.welfare_se + 1 / result.n_workers
    assert (abs(result.welfare - market.welfare()) <= allowed).all(axis=None)


@pytest.mark.filterwarnings("error")
def test_the_edge_of_the_assumption_is_inside_it():
    market = ReviewMarket(ex_ante=stats.uniform(-0.5, 0.5))
    assert market.limit_beliefs()["low"] == pytest.approx(0.4)


@pytest.mark.filterwarnings("ignore:Assumption 1")
def test_a_limit_that_hiring_never_reaches_is_named():
    market = ReviewMarket(ex_ante=stats.uniform(-1, 0.55))
    with pytest.warns(FairnessWarning, match="low-skilled majority workers is undefined"):
        limits = market.limit_beliefs()
    assert limits["high"] == pytest.approx(0.71)
    assert np.isnan(limits["low"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lifetime", 0),
        ("lifetime", 2.5),
        ("lifetime", 10**9),
        ("high_skill_share", 1),
        ("minority_share", 0),
        ("discriminating_share", 30),
        ("prior_weight", 0),
        ("prior_ratio", -0.1),
        ("prior_ratio", "0.3"),
        ("review_probability", np.nan),
        ("discount", 0),
        ("discount", 1.01),
        ("taste_penalty", -1),
        ("employers_per_worker", 0),
        ("ex_ante", stats.norm()),
        ("ex_ante", stats.beta),
        *UNUSABLE,
        ("ex_ante", (-1, 0.2)),
        ("ex_post", stats.uniform(1, -1)),
        ("ex_post", stats.uniform([0, 1], 1)),
        ("ex_post", stats.randint(0, 10**12)),
    ],
)
def test_impossible_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        ReviewMarket(**{name: value})


def test_bad_questions_are_named():
    market = ReviewMarket()
    with pytest.raises(ValueError, match="bad_reviews must be counts"):
        market.belief(1, [-1])
    with pytest.raises(ValueError, match="Did you mean 'minority'"):
        market.hiring_probability(0, 0, group="Minority")
    with pytest.raises(ValueError, match="period must be a whole number from 1 to 50"):
        market.review_distribution(51)


def test_a_used_market_pickles_and_its_variants_start_afresh():
    market = ReviewMarket(lifetime=5)
    welfare = market.welfare()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(market)).welfare(), welfare)
    assert (replace(market, prior_ratio=0).welfare()["gap"] > welfare["gap"]).all()
