"""What an employer believes, whom she hires and what she writes (equations 1, 2, 6 and 7)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from fairkit._core.checks import check_integer, check_number
from fairkit._core.typing import ArrayLike
from fairkit.simulation.market._shocks import Curve, as_shock

SKILLS = ("high", "low")
GROUPS = ("majority", "minority")
EMPLOYERS = ("non_discriminating", "discriminating")
MAX_LIFETIME = 2_000

_DEFAULT_TERMS = {"ex_ante": stats.uniform(-1, 1.2), "ex_post": stats.uniform(-1, 2)}
# Keeps a decision that one type never takes from giving an infinite log-likelihood ratio.
MIN_PROBABILITY = 1e-12


@dataclass(frozen=True, kw_only=True)
class MarketParameters:
    """A market's checked parameters. ReviewMarket describes them, and adds the methods."""

    lifetime: int = 50
    high_skill_share: float = 0.5
    prior_weight: float = 10
    prior_ratio: float = 0.3
    review_probability: float = 0.5
    discount: float = 0.95
    minority_share: float = 0.3
    discriminating_share: float = 0.3
    ex_ante: Any = field(default=None, repr=False)
    ex_post: Any = field(default=None, repr=False)
    taste_penalty: float = 0.0
    employers_per_worker: float = 1.0

    def __post_init__(self) -> None:
        def check(name: str, checker: Callable[..., Any] = check_number, **bounds: Any) -> None:
            object.__setattr__(self, name, checker(name, getattr(self, name), **bounds))

        check("lifetime", check_integer, high=MAX_LIFETIME)
        for name in ("high_skill_share", "minority_share"):
            check(name, low=0, high=1, exclusive=True)
        for name in ("prior_ratio", "review_probability", "discriminating_share"):
            check(name, low=0, high=1)
        for name in ("prior_weight", "employers_per_worker", "discount"):
            check(name, low=0, exclusive=True)
        check("discount", high=1)
        check("taste_penalty", low=0)
        for name, default in _DEFAULT_TERMS.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, default)


class Behavior:
    """The employers' side of a market.

    `biased` marks a discriminating employer who faces a minority worker. In every other meeting
    the two types act alike.
    """

    def __init__(self, market: MarketParameters) -> None:
        self.market = market
        self.ex_ante = as_shock("ex_ante", market.ex_ante)
        self.ex_post = as_shock("ex_post", market.ex_post)
        self._good_hires: dict[float, Curve] = {}

    def belief(self, good: ArrayLike, bad: ArrayLike, biased: ArrayLike) -> np.ndarray:
        """The share of good reviews, counting the prior's fictitious ones."""
        market = self.market
        prior = market.prior_weight * market.high_skill_share
        prior_good = np.where(biased, prior * market.prior_ratio, prior)
        return (good + prior_good) / (good + bad + market.prior_weight)

    def threshold(self, belief: ArrayLike, biased: ArrayLike) -> np.ndarray:
        """The least ex ante term at which she hires."""
        return self.market.taste_penalty * biased - belief - self.ex_post.mean

    def hire(self, belief: ArrayLike, biased: bool) -> np.ndarray:
        """P(she hires)."""
        return self.ex_ante.survival(self.threshold(belief, biased))

    def good_hire(self, belief: ArrayLike, biased: bool, high: bool) -> np.ndarray:
        """P(she hires, and her utility makes a good review)."""
        match_value = high - self.market.taste_penalty * biased
        if match_value not in self._good_hires:
            self._good_hires[match_value] = self.ex_ante.partial_expectation(
                partial(self._good_review_probability, match_value)
            )
        return self._good_hires[match_value](self.threshold(belief, biased))

    def _good_review_probability(self, match_value: float, ex_ante: np.ndarray) -> np.ndarray:
        return self.ex_post.survival(-(ex_ante + match_value))

    def employer_mix(self, minority: bool) -> list[tuple[bool, float]]:
        """Each value of `biased` that a worker meets under uniform matching, with its chance."""
        share = self.market.discriminating_share if minority else 0.0
        return [(False, 1 - share), (True, share)]

    @cached_property
    def log_likelihood_ratios(self) -> np.ndarray:
        """What a decision on a minority worker adds to the log ratio, by [hired, good, bad]."""
        counts = np.arange(self.market.lifetime)
        logs = []
        for biased in (False, True):
            hire = self.hire(self.belief(counts[:, None], counts, biased), biased)
            logs.append(np.log(np.maximum([1 - hire, hire], MIN_PROBABILITY)))
        return logs[1] - logs[0]

    def broken_assumptions(self) -> list[str]:
        """Each part of the paper's Assumption 1 that fails, with what follows from it."""
        ante, post = self.ex_ante, self.ex_post
        # Rounded, so that a sum that is zero on paper is judged as zero.
        best_expected, worst_expected, best, worst = np.round(
            [
                ante.high + post.mean,
                ante.low + post.mean + self.market.high_skill_share,
                ante.high + post.high,
                ante.low + 1 + post.low,
            ],
            12,
        )
        parts = {
            f"max ex_ante + mean ex_post is {best_expected:g}, below 0, so a worker with poor "
            "reviews may never be hired again": best_expected >= 0,
            f"min ex_ante + mean ex_post + high_skill_share is {worst_expected:g}, above 0, so a "
            "new majority worker is always hired": worst_expected <= 0,
            f"max ex_ante + max ex_post is {best:g}, not above 0, so a low-skilled worker has "
            "next to no chance of a good review": best > 0,
            f"min ex_ante + 1 + min ex_post is {worst:g}, not below 0, so a high-skilled worker "
            "has next to no chance of a bad review": worst < 0,
        }
        return [text for text, holds in parts.items() if not holds]
