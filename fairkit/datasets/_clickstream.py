"""Simulated visits to an online shop, after von Zahn, Feuerriegel and Kuehl."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairkit._core.checks import check_integer, check_number
from fairkit._core.parallel import RandomState, make_rng
from fairkit.datasets._bunch import as_dataset

MAX_VISITS = 5_000_000
_N_CATEGORIES = 12
# In US dollars. Only a man's false negative is the paper's; the others are assumptions.
_FP_COST = {"female": 2.0, "male": 2.0}
_FN_COST = {"female": 3.0, "male": 4.24}


def make_clickstream(
    n_samples: int = 5000,
    *,
    female_share: float = 0.2,
    proxy_strength: float = 1.0,
    random_state: RandomState = None,
    return_X_y: bool = False,
) -> Any:
    """Simulate visits to an online shop. The target, ``exit``, is 1 if nothing was bought.

    A predicted exit earns a coupon, so 1 is also the favourable label. Men exit more often.
    Women open more pages, which makes ``pages``, ``visit_depth`` and ``duration`` proxies
    for gender. Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    n_samples : int, default=5000
        The number of visits. The paper had 400.
    female_share : float, default=0.2
        The expected share of women.
    proxy_strength : float, default=1.0
        How differently women browse, from 0 to 3. At 0 no feature depends on gender.
    random_state : int, optional
        One seed gives one table.
    return_X_y : bool, default=False
        Return only the features and the target.

    Returns
    -------
    Bunch or tuple
        ``frame``, ``data``, ``target``, ``sensitive_columns``, and ``fp_cost`` and ``fn_cost``
        by gender in US dollars. Of those costs, only a man's false negative is the paper's.

    Notes
    -----
    A hidden, standard normal intent z shapes the visit. It ends in a purchase with probability
    ``expit(−2.1 + 1.4 z + 0.55 female + 0.008 (age − 38))``. These coefficients are assumptions.

    References
    ----------
    von Zahn, Feuerriegel and Kuehl (2022), "The Cost of Fairness in AI: Evidence from
    E-Commerce", Business & Information Systems Engineering 64.

    Examples
    --------
    >>> list(make_clickstream(random_state=0).data.columns)
    ['visit_depth', 'time_on_page', 'category_revisits', 'pages', 'duration', 'age', 'gender']
    """
    n = check_integer("n_samples", n_samples, high=MAX_VISITS)
    check_number("female_share", female_share, low=0, high=1, exclusive=True)
    check_number("proxy_strength", proxy_strength, low=0, high=3)
    rng = make_rng(random_state)
    female = rng.random(n) < female_share
    gender_effect = female * proxy_strength
    # The hidden wish to buy, which shapes both the visit and its end.
    intent = rng.normal(size=n)
    age = np.clip(
        np.round(18 + rng.gamma(4 - 1.5 * np.minimum(gender_effect, 1), 5 + 3.2 * gender_effect)),
        18,
        90,
    )

    pages = 2 + rng.poisson(
        np.exp(1.4 + 0.35 * intent + 0.55 * gender_effect + rng.normal(0, 0.25, n))
    )
    visit = np.repeat(np.arange(n), pages)
    depth = np.arange(len(visit)) - np.repeat(np.cumsum(pages) - pages, pages)
    seconds = rng.lognormal((3.0 + 0.3 * intent + 0.1 * gender_effect)[visit], 0.7)
    stays = (rng.random(len(visit)) < expit(0.7 * intent + 0.2 * gender_effect)[visit]) & (
        depth > 0
    )
    jumps_to = rng.integers(_N_CATEGORIES, size=len(visit))
    category = jumps_to[np.maximum.accumulate(np.where(stays, 0, np.arange(len(visit))))]
    key = visit * _N_CATEGORIES + category
    revisits = pd.Series(key).groupby(key).cumcount().to_numpy()

    def per_page(values: np.ndarray) -> np.ndarray:
        return (np.bincount(visit, values) / pages).round(2)

    buys = rng.random(n) < expit(-2.1 + 1.4 * intent + 0.55 * female + 0.008 * (age - 38))
    frame = pd.DataFrame(
        {
            "visit_depth": per_page(depth),
            "time_on_page": per_page(seconds),
            "category_revisits": per_page(revisits),
            "pages": pages,
            "duration": np.bincount(visit, seconds).round(1),
            "age": age.astype(int),
            "gender": np.where(female, "female", "male"),
            "exit": (~buys).astype(int),
        }
    )
    return as_dataset(
        frame,
        target="exit",
        sensitive_columns=["gender"],
        return_X_y=return_X_y,
        fp_cost=dict(_FP_COST),
        fn_cost=dict(_FN_COST),
    )
