"""A simulated hiring log, from the review market."""

import math
from collections.abc import Callable
from typing import Any

from fairkit._core.checks import check_integer, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit.datasets._bunch import as_dataset
from fairkit.simulation.market import MatchingPolicy, ReviewMarket

MAX_SAMPLES = 4_000_000


def make_review_market(
    n_samples: int = 10_000,
    *,
    market: ReviewMarket | None = None,
    policy: str | MatchingPolicy | Callable[..., Any] = "uniform",
    n_periods: int = 1,
    return_X_y: bool = False,
    random_state: RandomState = None,
) -> Any:
    """Simulate a platform's hiring log, with each worker's hidden skill as the target.

    A row is one meeting of a worker and an employer in the steady state of a
    :class:`~fairkit.simulation.ReviewMarket`. ``data`` holds what is known before the employer
    decides: ``group``, ``tenure``, ``good_reviews`` and ``bad_reviews``. The target is
    ``high_skill``. ``frame`` adds her decision ``hired``, her ``review``, her hidden type
    ``discriminating``, and the ``period``, ``worker`` and ``employer``.

    Read more in the :doc:`guide </guides/review-market>`.

    Parameters
    ----------
    n_samples : int, default=10_000
        The number of rows, up to 4 million.
    market : ReviewMarket, optional
        By default ``ReviewMarket()``.
    policy : str, MatchingPolicy or function, default="uniform"
        Who meets whom: "uniform", "directed", "ranked", "ranked-stake" or your own.
    n_periods : int, default=1
        The periods from which the rows are drawn. With 1, no worker appears twice. With more,
        workers recur, so split by ``frame["worker"]`` when you cross-validate.
    return_X_y : bool, default=False
        Return ``(X, y)`` in place of a Bunch.
    random_state : int, Generator or RandomState, optional
        One seed gives one table.

    Returns
    -------
    Bunch or (DataFrame, Series)
        With ``frame``, ``data``, ``target`` and ``sensitive_columns``.

    References
    ----------
    Monachou and Ashlagi (2019), "Discrimination in Online Markets: Effects of Social Bias on
    Learning from Reviews and Policy Design", NeurIPS.

    Examples
    --------
    >>> from fairkit.datasets import make_review_market
    >>> log = make_review_market(random_state=0)
    >>> list(log.data.columns)
    ['group', 'tenure', 'good_reviews', 'bad_reviews']
    >>> log.frame.groupby("group")["hired"].mean().idxmin()
    'minority'
    """
    n_samples = check_integer("n_samples", n_samples, high=MAX_SAMPLES)
    n_periods = check_integer("n_periods", n_periods, high=n_samples)
    market = ReviewMarket() if market is None else market
    if not isinstance(market, ReviewMarket):
        raise InputError(
            Parameter("market"),
            f" must be a ReviewMarket, such as ReviewMarket(prior_ratio=0.5); got {show(market)}.",
        )
    rng = make_rng(random_state)
    pairs_per_cohort = math.ceil(n_samples / n_periods / market.lifetime)
    ratio = market.employers_per_worker
    if ratio != 1:  # enough employers that rounding their number leaves the ratio as it is
        pairs_per_cohort = max(pairs_per_cohort, math.ceil(50 / max(ratio, 1)))
    n_arrivals = math.ceil(pairs_per_cohort / min(ratio, 1))
    log = market.hiring_log(policy, n_arrivals, n_periods, rng)
    if len(log) < n_samples:
        raise InputError(
            f"The policy left so many workers unmatched that the log has {len(log):,} of the "
            f"{n_samples:,} rows. Use market.hiring_log(policy), which takes any number."
        )
    # The log lists old workers first, so cutting off its end would lose the new ones.
    frame = log.sample(n_samples, random_state=rng)
    frame = frame.sort_values("period", kind="stable", ignore_index=True)
    return as_dataset(
        frame,
        target="high_skill",
        sensitive_columns=["group"],
        return_X_y=return_X_y,
        not_features=("period", "worker", "employer", "hired", "review", "discriminating"),
    )
