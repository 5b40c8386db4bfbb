"""Simulated short-term rental listings with a known price gap by host race."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import softmax

from fairkit._core.checks import check_integer, check_number
from fairkit._core.exceptions import InputError
from fairkit._core.parallel import RandomState, make_rng
from fairkit._io.labels import TEXT
from fairkit.datasets._bunch import as_dataset

MAX_LISTINGS = 5_000_000
REVIEW_SCORES = tuple(
    f"review_scores_{name}"
    for name in (
        "rating",
        "accuracy",
        "cleanliness",
        "checkin",
        "communication",
        "location",
        "value",
    )
)

# Real places, with an assumed share of the listings and an assumed price level.
_NEIGHBOURHOODS = {
    "Astoria": (0.07, 0.88),
    "Bedford-Stuyvesant": (0.12, 0.86),
    "Bushwick": (0.08, 0.80),
    "Chelsea": (0.07, 1.42),
    "Crown Heights": (0.07, 0.85),
    "East Village": (0.09, 1.27),
    "Flatbush": (0.06, 0.76),
    "Flushing": (0.05, 0.72),
    "Harlem": (0.10, 0.93),
    "Midtown": (0.10, 1.48),
    "Upper West Side": (0.07, 1.25),
    "Williamsburg": (0.12, 1.15),
}
_SHARES, _LEVELS = np.array(list(_NEIGHBOURHOODS.values())).T


def make_listings(
    n_samples: int = 3884,
    *,
    price_gap: float = 0.2,
    through_neighbourhood: float = 0.0,
    black_share: float = 0.35,
    noise: float = 0.3,
    return_X_y: bool = False,
    random_state: RandomState = None,
) -> Any:
    """Simulate New York-like rental listings: 21 features, a skewed price and a racial price gap.

    Every figure in the generator is an assumption, so the table is no evidence about New York.

    Read more in the :doc:`guide </guides/bidding-design>`.

    Parameters
    ----------
    n_samples : int, default=3884
        Number of listings, at most 5,000,000. The default is the size of the sample of Wang,
        Liang and Yin (2023).
    price_gap : float, default=0.2
        How far the expected price of a Black host's listing is below a White host's, as a share
        of the latter. Negative values reverse the gap.
    through_neighbourhood : float, default=0.0
        The part of the gap (on the log scale) that arises because Black hosts are more often in
        cheaper neighbourhoods. At 0 the gap is direct and every other feature is independent of
        race. Above 0, a model under demographic parity offsets the neighbourhood with a
        *positive* weight on a host's being Black.
    black_share : float, default=0.35
        Expected share of Black hosts.
    noise : float, default=0.3
        Standard deviation of the part of the log price that no feature explains.
    return_X_y : bool, default=False
        Return ``(data, target)`` in place of a Bunch.
    random_state : int, RandomState or Generator, optional
        One seed gives one table.

    Returns
    -------
    Bunch or tuple
        ``frame`` (the features and ``price``), ``data``, ``target`` (dollars a night) and
        ``sensitive_columns``, which is ``["host_race"]``. The columns are those of
        :func:`read_inside_airbnb`.

    Notes
    -----
    The log price is a linear function of the features, plus the neighbourhood's log price level,
    plus ``(1 − through_neighbourhood) × log(1 − price_gap)`` for a Black host, plus normal noise.

    References
    ----------
    Wang, Liang and Yin (2023), "The Effects of AI Biases and Explanations on Human Decision
    Fairness: A Case Study of Bidding in Rental Housing Markets", IJCAI.

    Examples
    --------
    >>> from fairkit.datasets import make_listings
    >>> listings = make_listings(100_000, price_gap=0.2, random_state=0)
    >>> listings.data.shape
    (100000, 21)
    >>> means = listings.frame.groupby("host_race")["price"].mean()
    >>> print(f"{means['Black'] / means['White']:.1f}")
    0.8
    """
    n = check_integer("n_samples", n_samples, high=MAX_LISTINGS)
    log_gap = math.log1p(-check_number("price_gap", price_gap, low=-1, high=1, exclusive=True))
    indirect_share = check_number("through_neighbourhood", through_neighbourhood, low=0, high=1)
    check_number("black_share", black_share, low=0, high=1, exclusive=True)
    check_number("noise", noise, low=0, high=2)
    black_shares = _shares_at_price_ratio(math.exp(indirect_share * log_gap))
    rng = make_rng(random_state)

    black = rng.random(n) < black_share
    area = np.where(
        black, rng.choice(len(_SHARES), n, p=black_shares), rng.choice(len(_SHARES), n, p=_SHARES)
    )
    host_quality = rng.normal(size=n)  # unseen; it links reviews, amenities and superhost status
    frame = pd.DataFrame(
        {
            "host_race": _labels(["White", "Black"], black),
            **_host(host_quality, rng),
            "neighbourhood": _labels(list(_NEIGHBOURHOODS), area),
            **_home(host_quality, rng),
            **_reviews(host_quality, rng),
        }
    )
    log_price = (
        _log_value(frame)
        + np.log(_LEVELS[area])
        + (1 - indirect_share) * log_gap * black
        + noise * rng.normal(size=n)
    )
    frame["price"] = np.maximum(np.exp(log_price).round(), 1)
    frame.attrs.update(simulated=True, city="New York City")
    return as_dataset(frame, target="price", sensitive_columns=["host_race"], return_X_y=return_X_y)


def _shares_at_price_ratio(ratio: float) -> np.ndarray:
    """Tilt the neighbourhoods' shares until their mean price level is `ratio` times the usual."""
    usual = _SHARES @ _LEVELS
    lowest, highest = _LEVELS.min() / usual, _LEVELS.max() / usual
    if not lowest * 1.001 < ratio < highest / 1.001:
        raise InputError(
            f"price_gap and through_neighbourhood ask the neighbourhoods for a gap of "
            f"{1 - ratio:.0%}, but their prices allow only {1 - highest:.0%} to {1 - lowest:.0%}. "
            "Lower one of the two."
        )

    def shares(tilt: float) -> np.ndarray:
        return softmax(np.log(_SHARES) + tilt * _LEVELS)

    return shares(brentq(lambda tilt: shares(tilt) @ _LEVELS - ratio * usual, -1e3, 1e3))


def _labels(labels: list[str], codes: np.ndarray) -> Any:
    return pd.array(labels, dtype=TEXT).take(codes.astype(int))


def _host(host_quality: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    n = len(host_quality)
    return {
        "host_is_superhost": host_quality + rng.normal(size=n) > 0.6,
        "host_identity_verified": rng.random(n) < 0.85,
        "host_listings_count": np.minimum(rng.zipf(2.3, n), 30),
    }


def _home(host_quality: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    n = len(host_quality)
    entire = rng.random(n) < 0.55
    bedrooms = 1 + entire * rng.binomial(3, 0.17, n)
    beds = bedrooms + rng.binomial(2, np.where(entire, 0.2, 0.1))
    return {
        "room_type": _labels(["Private room", "Entire home/apt"], entire),
        "accommodates": beds + rng.binomial(beds, 0.7) + entire * rng.binomial(1, 0.4, n),
        "bedrooms": bedrooms,
        "beds": beds,
        "bathrooms": 1 + rng.binomial(bedrooms, 0.22) / 2,
        "n_amenities": 5 + rng.poisson(np.exp(3 + 0.15 * host_quality + 0.25 * rng.normal(size=n))),
        "minimum_nights": rng.choice(np.arange(1, 7), n, p=[0.3, 0.32, 0.22, 0.07, 0.07, 0.02]),
        "instant_bookable": rng.random(n) < 0.3,
    }


def _reviews(host_quality: np.ndarray, rng: np.random.Generator) -> dict[str, Any]:
    n = len(host_quality)
    count = np.exp(3.2 + 0.25 * host_quality + 1.1 * rng.normal(size=n))
    # A score is 5 less a skewed shortfall, whose median is given here.
    shortfalls = zip(REVIEW_SCORES, (0.2, 0.15, 0.22, 0.1, 0.1, 0.2, 0.26), strict=True)
    return {
        "number_of_reviews": np.minimum(np.ceil(count), 700).astype(int),
        **{
            name: np.maximum(5 - median * np.exp(rng.normal(-0.65 * host_quality, 0.5)), 1).round(2)
            for name, median in shortfalls
        },
    }


def _log_value(frame: pd.DataFrame) -> np.ndarray:
    """The log price of each listing under a White host, in a neighbourhood of price level 1."""
    value = (
        math.log(82)
        + 0.5 * (frame["room_type"] != "Private room")
        + 0.07 * (frame["accommodates"] - 2)
        + 0.12 * (frame["bedrooms"] - 1)
        + 0.18 * (frame["bathrooms"] - 1)
        + 0.004 * (frame["n_amenities"] - 25)
        + 0.04 * frame["host_is_superhost"]
        + 0.15 * (frame["review_scores_rating"] - 4.75)
        + 0.10 * (frame["review_scores_cleanliness"] - 4.75)
        + 0.12 * (frame["review_scores_location"] - 4.75)
        - 0.015 * (frame["minimum_nights"] - 2)
        - 0.0003 * (frame["number_of_reviews"] - 40)
    )
    return value.to_numpy()
