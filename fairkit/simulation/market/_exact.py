"""Uniform matching without sampling: a recursion over a worker's counts of reviews."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from fairkit.simulation.market._behavior import Behavior

# In a long life nearly all pairs of counts are out of reach. So every _PRUNING_INTERVAL periods the
# recursion drops the outer counts whose probability is below _NEGLIGIBLE.
_PRUNING_INTERVAL = 64
_NEGLIGIBLE = 1e-17


class PeriodState(NamedTuple):
    """One period of a worker's life. The tables are indexed by [good, bad]."""

    good: np.ndarray
    bad: np.ndarray
    mass: np.ndarray  # the chance that he starts the period with these counts
    hire: np.ndarray  # the chance that an employer who then meets him hires him


def period_states(behavior: Behavior, high: bool, minority: bool) -> Iterator[PeriodState]:
    """Follow one kind of worker through his life."""
    market = behavior.market
    reviewed = market.review_probability * meeting_probability(behavior)
    mass, first_good, first_bad = np.ones((1, 1)), 0, 0
    for start in range(0, market.lifetime, _PRUNING_INTERVAL):
        length = min(_PRUNING_INTERVAL, market.lifetime - start)
        rows, columns = _span(mass.sum(axis=1)), _span(mass.sum(axis=0))
        first_good, first_bad = first_good + rows.start, first_bad + columns.start
        mass = np.pad(mass[rows, columns], (0, length))
        good, bad = first_good + np.arange(mass.shape[0]), first_bad + np.arange(mass.shape[1])

        hire, good_hire = np.zeros((2, *mass.shape))
        for biased, share in behavior.employer_mix(minority):
            if share:
                belief = behavior.belief(good[:, None], bad, biased)
                hire += share * behavior.hire(belief, biased)
                good_hire += share * behavior.good_hire(belief, biased, high)
        stay, up = 1 - reviewed * hire, reviewed * good_hire
        down = reviewed * np.maximum(hire - good_hire, 0)

        for _ in range(length):
            yield PeriodState(good, bad, mass, hire)
            before, mass = mass, mass * stay
            mass[1:] += before[:-1] * up[:-1]
            mass[:, 1:] += before[:, :-1] * down[:, :-1]


def meeting_probability(behavior: Behavior) -> float:
    """The chance that a worker meets an employer in a period."""
    return min(1.0, behavior.market.employers_per_worker)


def hiring_by_period(
    behavior: Behavior, high: bool, minority: bool, n_periods: int | None = None
) -> np.ndarray:
    """The chance of being hired in each period of life, or in the first `n_periods`."""
    life = islice(period_states(behavior, high, minority), n_periods)
    return meeting_probability(behavior) * np.array(
        [np.vdot(state.mass, state.hire) for state in life]
    )


def welfare(behavior: Behavior, high: bool, minority: bool) -> float:
    """Equation 3."""
    weights = behavior.market.discount ** np.arange(1, behavior.market.lifetime + 1)
    weights = weights[weights >= weights[0] * _NEGLIGIBLE]
    return float(weights @ hiring_by_period(behavior, high, minority, len(weights)))


def hiring_by_reviews(behavior: Behavior, high: bool, minority: bool) -> np.ndarray:
    """The share of meetings that end in a hire, by number of reviews; NaN if out of reach."""
    size = behavior.market.lifetime
    meetings, hires = np.zeros((2, size))
    for state in period_states(behavior, high, minority):
        n_reviews = (state.good[:, None] + state.bad).ravel()
        meetings += np.bincount(n_reviews, state.mass.ravel(), size)[:size]
        hires += np.bincount(n_reviews, (state.mass * state.hire).ravel(), size)[:size]
    # Where counts were dropped, the rarest that remain are no fair sample of their total.
    floor = 0.0 if size <= _PRUNING_INTERVAL else 1e6 * _NEGLIGIBLE
    return np.divide(hires, meetings, out=np.full(size, np.nan), where=meetings > floor)


def limit_belief(behavior: Behavior, high: bool, minority: bool) -> float:
    """Solve equation 8. NaN where hiring stops before the belief can settle."""
    mix = behavior.employer_mix(minority)

    def hire(belief: float) -> float:
        return sum(share * float(behavior.hire(belief, biased)) for biased, share in mix)

    def drift(belief: float) -> float:
        hired = hire(belief)
        if hired == 0:
            return 1.0  # steers the search to the beliefs at which someone is hired
        good = sum(share * float(behavior.good_hire(belief, biased, high)) for biased, share in mix)
        return min(good / hired, 1.0) - belief

    if hire(1.0) == 0:
        return np.nan
    root = brentq(drift, 0.0, 1.0, xtol=1e-13, maxiter=500)
    at_the_edge = root > 0 and hire(root - 1e-9) == 0
    return np.nan if at_the_edge and drift(root + 1e-9) < -1e-6 else root


def _span(masses: np.ndarray) -> slice:
    kept = np.flatnonzero(masses > _NEGLIGIBLE)
    return slice(kept[0], kept[-1] + 1)
