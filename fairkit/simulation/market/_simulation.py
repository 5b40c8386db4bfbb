"""The agent simulation: every live agent is an entry in an array, and a period is one pass."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fairkit._core.checks import check_integer, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import progress
from fairkit.simulation.market._behavior import MIN_PROBABILITY, Behavior
from fairkit.simulation.market._platform import UNMATCHED, Platform
from fairkit.simulation.market._policies import MatchingPolicy, UniformPolicy

MAX_AGENTS = 10_000_000
MAX_PERIODS = 1_000_000


class Meetings(NamedTuple):
    """What happened to each worker in a period."""

    employer: np.ndarray  # her position, or UNMATCHED
    discriminating: np.ndarray
    hired: np.ndarray
    utility: np.ndarray  # hers; 0 without a hire
    review: np.ndarray  # 1 good, -1 bad, 0 none


def count_employers(behavior: Behavior, n_arrivals: int) -> int:
    """The employers who arrive in a period. Refuses a market that is too large to hold."""
    market = behavior.market
    arrivals = Parameter("n_arrivals", check_integer("n_arrivals", n_arrivals))
    ratio = Parameter("employers_per_worker", market.employers_per_worker)
    n_agents = int(n_arrivals) * (1 + market.employers_per_worker) * market.lifetime
    if n_agents > MAX_AGENTS:
        most = int(MAX_AGENTS / (1 + market.employers_per_worker) / market.lifetime)
        text = f" makes {n_agents:,.0f} live agents, and the limit is {MAX_AGENTS:,}. Use "
        raise InputError(arrivals, text, Parameter("n_arrivals"), f" of at most {most:,}.")
    n_employers = round(n_arrivals * market.employers_per_worker)
    if n_employers == 0:
        raise InputError(arrivals, " with ", ratio, " brings no employer. Raise either.")
    if abs(n_employers / n_arrivals / market.employers_per_worker - 1) > 0.01:
        text = f" is {n_employers / n_arrivals:g} in the simulation, unlike in the exact answers."
        parts = ("Employers come whole: with only ", arrivals, ", ", Parameter(ratio.name), text)
        warnings.warn(FairnessWarning(*parts), stacklevel=4)
    return n_employers


class Simulation:
    """One market under one policy.

    The arrays hold `lifetime` cohorts side by side, and each period's newcomers overwrite the
    cohort that left. The market's draws belong to the worker and never depend on the policy,
    so runs with one seed differ only by their matchings.
    """

    def __init__(
        self, behavior: Behavior, policy: MatchingPolicy, n_arrivals: int, seed: int
    ) -> None:
        self.behavior, self.market, self.policy = behavior, behavior.market, policy
        self.n_new_employers = count_employers(behavior, n_arrivals)
        self.n_new_workers = int(n_arrivals)
        self._seed = seed
        self._rng = np.random.default_rng([seed, 0])

        n_workers = self.n_new_workers * self.market.lifetime
        self.high = np.zeros(n_workers, dtype=bool)
        self.minority, self._last_hired = np.zeros((2, n_workers), dtype=bool)
        self.good, self.bad, self.worker_age = np.zeros((3, n_workers), dtype=np.int32)
        self._last_employer = np.full(n_workers, UNMATCHED)
        self._last_review = np.zeros(n_workers, dtype=np.int8)
        n_employers = self.n_new_employers * self.market.lifetime
        self.discriminating = np.zeros(n_employers, dtype=bool)
        self.employer_age = np.zeros(n_employers, dtype=np.int32)
        self.log_ratio = np.zeros(n_employers)
        self.period = 0

    def periods(self, n_periods: int, *, verbose: bool) -> Iterator[Meetings]:
        """Yield each of the policy's periods, before its reviews are counted.

        As in the paper, the policy takes over a market in the steady state of uniform matching,
        which a lifetime of unrecorded periods brings about.
        """
        lifetime, burn_in_policy = self.market.lifetime, UniformPolicy()
        for period in range(2 - 2 * lifetime, 2 - lifetime):
            self._admit(period)
        clock = range(2 - lifetime, n_periods + 1)
        description = f"{self.policy.name} ({lifetime - 1} opening + {n_periods} periods)"
        for period in progress(clock, total=len(clock), description=description, verbose=verbose):
            self._admit(period)
            if period == 1:
                self.policy.start(self.platform())
            meetings = self._meet(self._match(self.policy if period >= 1 else burn_in_policy))
            if period >= 1:
                self._update_log_ratios(meetings)
                yield meetings
            self._record(meetings)

    def cohort(self, arrival: int, size: int) -> slice:
        """The positions of the `size` agents who arrived in the period `arrival`."""
        start = arrival % self.market.lifetime * size
        return slice(start, start + size)

    def platform(self) -> Platform:
        """The policy's view."""
        arrays = (
            self.minority,
            self.worker_age,
            self.good,
            self.bad,
            self._last_employer,
            self._last_hired,
            self._last_review,
            self.employer_age,
            self.log_ratio,
        )
        return Platform(self.market, self.period, *map(_read_only, arrays))

    def _admit(self, period: int) -> None:
        self.period, market = period, self.market
        new = self.cohort(self.period, self.n_new_workers)
        groups = [1 - market.minority_share, market.minority_share]
        skills = [1 - market.high_skill_share, market.high_skill_share]
        kinds = self._systematic_sample(self.n_new_workers, np.outer(groups, skills).ravel())
        self.minority[new], self.high[new] = np.divmod(kinds, 2)
        for record in (self.good, self.bad, self.worker_age, self._last_hired, self._last_review):
            record[new] = 0
        self._last_employer[new] = UNMATCHED
        self.worker_age += 1

        new = self.cohort(self.period, self.n_new_employers)
        types = np.array([1 - market.discriminating_share, market.discriminating_share])
        self.discriminating[new] = self._systematic_sample(self.n_new_employers, types)
        self.log_ratio[new] = np.log(
            max(types[1], MIN_PROBABILITY) / max(types[0], MIN_PROBABILITY)
        )
        self.employer_age[new] = 0
        self.employer_age += 1
        has_left = (self._last_employer >= new.start) & (self._last_employer < new.stop)
        self._last_employer[has_left] = UNMATCHED

    def _systematic_sample(self, size: int, shares: np.ndarray) -> np.ndarray:
        """Categories in random order, each count within one of its share, as in a continuum."""
        points = (np.arange(size) + self._rng.random()) / size
        return self._rng.permutation(np.searchsorted(np.cumsum(shares)[:-1], points, side="right"))

    def _match(self, policy: MatchingPolicy) -> np.ndarray:
        # A new generator each period gives all policies the same lottery for scarce employers.
        rng = np.random.default_rng([self._seed, 1, self.period + self.market.lifetime])
        platform = self.platform()
        return _check_matching(policy.match(platform, rng), platform, policy.name)

    def _meet(self, employer: np.ndarray) -> Meetings:
        behavior, size = self.behavior, len(employer)
        ex_ante = behavior.ex_ante.draw(size, self._rng)
        ex_post = behavior.ex_post.draw(size, self._rng)
        is_reviewed = self._rng.random(size) < self.market.review_probability

        met = employer != UNMATCHED
        discriminating = self.discriminating[employer] & met
        biased = discriminating & self.minority
        hired = met & (
            ex_ante >= behavior.threshold(behavior.belief(self.good, self.bad, biased), biased)
        )
        utility = ex_ante + ex_post + self.high - self.market.taste_penalty * biased
        review = (2 * (utility >= 0).astype(np.int8) - 1) * (hired & is_reviewed)
        return Meetings(employer, discriminating, hired, utility * hired, review)

    def _update_log_ratios(self, meetings: Meetings) -> None:
        seen = np.flatnonzero(self.minority & (meetings.employer != UNMATCHED))
        self.log_ratio[meetings.employer[seen]] += self.behavior.log_likelihood_ratios[
            meetings.hired[seen].astype(np.intp), self.good[seen], self.bad[seen]
        ]

    def _record(self, meetings: Meetings) -> None:
        self.good += meetings.review > 0
        self.bad += meetings.review < 0
        self._last_employer[:] = meetings.employer
        self._last_hired[:] = meetings.hired
        self._last_review[:] = meetings.review


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def _check_matching(answer: Any, platform: Platform, name: str) -> np.ndarray:
    fix = (
        f"It must return, for each of the {platform.n_workers:,} workers, the position of an "
        f"employer of his own (0 to {platform.n_employers - 1:,}) or -1."
    )
    place = f"In period {platform.period}, policy {show(name)}"
    if not isinstance(answer, np.ndarray | list):
        raise InputError(f"{place} returned a {type(answer).__name__}, not an array. {fix}")
    employer = np.asarray(answer)
    if employer.shape != (platform.n_workers,) or employer.dtype.kind not in "iu":
        raise InputError(
            f"{place} returned {employer.dtype} values of shape {employer.shape}. {fix}"
        )
    for extreme in (int(employer.min()), int(employer.max())):
        if not UNMATCHED <= extreme < platform.n_employers:
            raise InputError(f"{place} returned the position {extreme}. {fix}")
    employer = employer.astype(np.intp)
    taken = np.zeros(platform.n_employers + 1, dtype=bool)
    taken[employer] = True
    if np.count_nonzero(taken[:-1]) < np.count_nonzero(employer != UNMATCHED):
        repeated = np.bincount(employer[employer != UNMATCHED]).argmax()
        raise InputError(f"{place} gave employer {repeated} to several workers. {fix}")
    return employer
