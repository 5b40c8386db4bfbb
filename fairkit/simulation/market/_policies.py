"""Matching policies: the interface, the paper's two, and ranked matching."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fairkit._core.checks import check_choice, check_number, listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit.simulation.market._behavior import EMPLOYERS
from fairkit.simulation.market._platform import Platform

_NO_PAIRS = np.array([], dtype=np.intp)


class MatchingPolicy(ABC):
    """Decides who meets whom. Subclass it and write :meth:`match`.

    Each run works on its own deep copy, so a policy may keep state on ``self``. A policy without
    state can also be a plain function ``match(platform, rng)``.

    Read more in the :doc:`guide </guides/review-market>`.

    Attributes
    ----------
    name : str
        The policy's label in results; by default its class's name.
    threshold_discriminating, threshold_non_discriminating : float, default=1.5
        The paper's θD and θN. :meth:`identify` calls an employer discriminating when her log
        ratio is above θD, and non-discriminating when it is below −θN.

    Examples
    --------
    Give minority workers the least suspect employers, in no particular order:

    >>> import numpy as np
    >>> from fairkit.simulation.market import MatchingPolicy, ReviewMarket
    >>> class Shield(MatchingPolicy):
    ...     def match(self, platform, rng):
    ...         workers = rng.permutation(np.flatnonzero(platform.minority))
    ...         employers = np.argsort(platform.log_ratio)[: len(workers)]
    ...         return platform.complete(workers, employers, rng)
    >>> ReviewMarket(lifetime=10).run(Shield(), n_periods=60, random_state=0).policy
    'Shield'
    """

    name: str
    threshold_discriminating: float = 1.5
    threshold_non_discriminating: float = 1.5

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def start(self, platform: Platform) -> None:  # noqa: B027
        """Set up any state. Called once, before the first :meth:`match`."""

    @abstractmethod
    def match(self, platform: Platform, rng: np.random.Generator) -> np.ndarray:
        """Pair workers with employers for one period.

        Parameters
        ----------
        platform : Platform
            What the platform sees.
        rng : numpy.random.Generator
            Use it for all chance, so that one seed gives one result.

        Returns
        -------
        ndarray of int, shape (n_workers,)
            The position of each worker's employer, or -1 for none. No employer may appear
            twice. :meth:`Platform.complete` builds it from the pairs that you care about.
        """

    def identify(self, platform: Platform) -> np.ndarray:
        """Label each employer: 1 discriminating, -1 non-discriminating, 0 not identified.

        Called after each period's decisions. An employer's last label is the one reported.
        """
        suspect = platform.log_ratio > self.threshold_discriminating
        cleared = platform.log_ratio < -self.threshold_non_discriminating
        return suspect.astype(np.int8) - cleared


class UniformPolicy(MatchingPolicy):
    """Match uniformly at random: the paper's benchmark, ``policy="uniform"``.

    Read more in the :doc:`guide </guides/review-market>`.

    Examples
    --------
    >>> from fairkit.simulation.market import ReviewMarket, UniformPolicy
    >>> ReviewMarket(lifetime=10).run(UniformPolicy(), n_periods=60, random_state=0).policy
    'uniform'
    """

    name = "uniform"

    def match(self, platform: Platform, rng: np.random.Generator) -> np.ndarray:
        """Pair everyone at random."""
        return platform.complete(_NO_PAIRS, _NO_PAIRS, rng, among=platform.draw_workers(rng))


class DirectedPolicy(MatchingPolicy):
    """The paper's directed matching (section 4.2), ``policy="directed"``.

    Employers are tested on minority workers in a learning pool until their log ratio passes a
    threshold. From then on those identified as discriminating meet majority workers, and those
    identified as non-discriminating meet minority workers. A label is final.

    Read more in the :doc:`guide </guides/review-market>`.

    Parameters
    ----------
    threshold_discriminating : float, default=1.5
        θD: a log ratio above it identifies an employer as discriminating.
    threshold_non_discriminating : float, default=1.5
        θN: a log ratio below −θN identifies her as non-discriminating.

    Notes
    -----
    This is a sequential probability ratio test. An employer's log ratio starts at the prior log
    odds that she discriminates. Each decision d on a minority worker adds
    ``log P(d | discriminating) − log P(d | not discriminating)``.

    References
    ----------
    Monachou and Ashlagi (2019), "Discrimination in Online Markets: Effects of Social Bias on
    Learning from Reviews and Policy Design", NeurIPS.

    Examples
    --------
    >>> from fairkit.simulation.market import DirectedPolicy, ReviewMarket
    >>> policy = DirectedPolicy(threshold_discriminating=0.5, threshold_non_discriminating=2)
    >>> result = ReviewMarket(lifetime=10).run(policy, n_periods=60, random_state=0)
    >>> list(result.identification.columns)
    ['correct', 'wrong', 'unidentified']
    """

    name = "directed"

    def __init__(
        self, *, threshold_discriminating: float = 1.5, threshold_non_discriminating: float = 1.5
    ) -> None:
        set_thresholds(self, threshold_discriminating, threshold_non_discriminating)

    def start(self, platform: Platform) -> None:
        """Begin with no labels and an empty learning pool."""
        self._labels = np.zeros(platform.n_employers, dtype=np.int8)
        self._in_pool = np.zeros(platform.n_employers, dtype=bool)
        self._has_met_cleared = np.zeros(platform.n_workers, dtype=bool)

    def identify(self, platform: Platform) -> np.ndarray:
        """Keep the labels already given, and add those whose log ratio has passed a threshold."""
        return np.where(self._labels != 0, self._labels, super().identify(platform))

    def match(self, platform: Platform, rng: np.random.Generator) -> np.ndarray:
        """Take the paper's learning step, then its five matching steps."""
        present = platform.draw_workers(rng)
        newcomer = platform.employer_age == 1
        self._labels[newcomer] = 0
        self._has_met_cleared[platform.worker_age == 1] = False
        self._labels = self.identify(platform)
        unknown = self._labels == 0
        self._in_pool &= unknown & ~newcomer

        # 1. Employers identified as discriminating meet majority workers.
        majority, flagged = _pair(
            _shuffled_classes(rng, present & ~platform.minority),
            _shuffled_classes(rng, self._labels > 0),
        )
        # 2. The cleared meet minority workers, first those who have met a cleared one before.
        minority = present & platform.minority
        line = _shuffled_classes(
            rng, minority & self._has_met_cleared, minority & ~self._has_met_cleared
        )
        cleared_matches, cleared = _pair(line, _shuffled_classes(rng, self._labels < 0))
        self._has_met_cleared[cleared_matches] = True
        # 3. The other minority workers form the pool. Its vacancies go first to new employers.
        pool_workers = line[len(cleared_matches) :]
        outside = unknown & ~self._in_pool
        candidates = _shuffled_classes(rng, self._in_pool, outside & newcomer, outside & ~newcomer)
        tested = candidates[: len(pool_workers)]
        self._in_pool[:] = False
        self._in_pool[tested] = True
        # 4. The pool is matched at random. 5. So is everyone who is left.
        pool_partners = rng.permutation(pool_workers)[: len(tested)]
        return platform.complete(
            np.concatenate([majority, cleared_matches, pool_partners]),
            np.concatenate([flagged, cleared, tested]),
            rng,
            among=present,
        )


class RankedPolicy(MatchingPolicy):
    """Give the least suspect employers to the most exposed minority workers, ``policy="ranked"``.

    Employers are sorted by their log ratio, the newest first among equals. There are no
    thresholds and no learning pool: an employer who hires moves up to workers with more to lose,
    and one who rejects makes way for an untested one. Majority workers meet the other employers
    at random.

    Read more in the :doc:`guide </guides/review-market>`.

    Parameters
    ----------
    by : {"reviews", "stake"}, default="reviews"
        The order of minority workers. "reviews" puts those with the fewest reviews first, and the
        newest among equals. "stake" puts first those who would lose the most welfare in this
        period by meeting a discriminating employer: the fall in their chance of being hired,
        discounted by their age. ``policy="ranked-stake"`` is short for it.

    Examples
    --------
    >>> from fairkit.simulation.market import RankedPolicy, ReviewMarket
    >>> ReviewMarket(lifetime=10).run(RankedPolicy(by="stake"), n_periods=60, random_state=0).policy
    'ranked-stake'
    """

    name = "ranked"

    def __init__(self, *, by: str = "reviews") -> None:
        check_choice("by", by, ("reviews", "stake"))
        self.by = by
        if by == "stake":
            self.name += "-stake"

    def start(self, platform: Platform) -> None:
        """Tabulate what a discriminating employer costs a worker, by his good and bad reviews."""
        if self.by == "stake":
            counts = np.arange(platform.market.lifetime)
            fair, biased = (
                platform.market.hiring_probability(
                    counts[:, None], counts, group="minority", employer=employer
                )
                for employer in EMPLOYERS
            )
            self._loss = fair - biased

    def match(self, platform: Platform, rng: np.random.Generator) -> np.ndarray:
        """Pair the two rankings from the top."""
        present = platform.draw_workers(rng)
        workers = np.flatnonzero(present & platform.minority)
        good, bad = platform.good_reviews[workers], platform.bad_reviews[workers]
        age = platform.worker_age[workers]
        if self.by == "reviews":
            order = _rank(good + bad, age, rng)
        else:
            # In logs, so that the stakes of old workers stay apart in a long life.
            loss = np.log(np.maximum(self._loss[good, bad], 1e-12))
            order = _rank(-loss - age * np.log(platform.market.discount), age, rng)
        employers = _rank(platform.log_ratio, platform.employer_age, rng)[: len(workers)]
        return platform.complete(workers[order], employers, rng, among=present)


class _FunctionPolicy(MatchingPolicy):
    def __init__(self, function: Callable[[Platform, np.random.Generator], np.ndarray]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def match(self, platform: Platform, rng: np.random.Generator) -> np.ndarray:
        return self._function(platform, rng)


Policy: TypeAlias = str | MatchingPolicy | Callable[[Platform, np.random.Generator], np.ndarray]

POLICIES: dict[str, Callable[[], MatchingPolicy]] = {
    "uniform": UniformPolicy,
    "directed": DirectedPolicy,
    "ranked": RankedPolicy,
    "ranked-stake": partial(RankedPolicy, by="stake"),
}


def resolve_policy(policy: Policy) -> MatchingPolicy:
    """A policy object for one run, which shares no state with the caller's."""
    if isinstance(policy, str):
        check_choice("policy", policy, POLICIES)
        return POLICIES[policy]()
    if isinstance(policy, MatchingPolicy):
        return copy.deepcopy(policy)
    if isinstance(policy, type):
        raise InputError(
            Parameter("policy"), f" is the class {policy.__name__}; pass {policy.__name__}()."
        )
    if callable(policy):
        return _FunctionPolicy(copy.deepcopy(policy))
    raise InputError(
        Parameter("policy"),
        f" must be a name ({listing(POLICIES)}), a MatchingPolicy or a function "
        f"match(platform, rng); got {show(policy)}.",
    )


def set_thresholds(policy: MatchingPolicy, discriminating: Any, non_discriminating: Any) -> None:
    """Check and set those of the two thresholds that are given."""
    for kind, value in zip(EMPLOYERS, (non_discriminating, discriminating), strict=True):
        if value is not None:
            name = f"threshold_{kind}"
            setattr(policy, name, check_number(name, value, low=0, exclusive=True))


def _shuffled_classes(rng: np.random.Generator, *classes: np.ndarray) -> np.ndarray:
    """The positions that each mask marks, class after class, in random order within a class."""
    return np.concatenate([rng.permutation(np.flatnonzero(mask)) for mask in classes])


def _pair(workers: np.ndarray, employers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut two queues to the length of the shorter."""
    return workers[: len(employers)], employers[: len(workers)]


def _rank(score: np.ndarray, age: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions by rising score. Near ties go to the youngest, and then by lot."""
    # One sort on a nudged score takes a fraction of the time of a sort on three keys.
    # It must be stable, or the rare ties would fall differently on each kind of processor.
    return np.argsort(score + 1e-8 * (age + rng.random(len(score))), kind="stable")
