"""What the platform sees, which is all that a matching policy is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.exceptions import InputError

UNMATCHED = -1


@dataclass(frozen=True, eq=False, repr=False)
class Platform:
    """The market at the start of a period, without workers' skill or employers' type.

    The simulation builds it and hands it to :meth:`MatchingPolicy.match`. Each array has one
    entry per live worker or per live employer. Agents keep their position for life, and then a
    newcomer, of age 1, takes it. The arrays are read-only views that change as the market runs:
    copy what you want to keep.

    Read more in the :doc:`guide </guides/review-market>`.

    Attributes
    ----------
    market : ReviewMarket
        The model's parameters, which the paper's platform knows.
    period : int
        1 in the policy's first period.
    minority : ndarray of bool
        Whether each worker belongs to the minority.
    worker_age : ndarray of int
        The period of life that each worker is in, from 1 to ``lifetime``.
    good_reviews, bad_reviews : ndarray of int
        Each worker's reviews so far.
    last_employer : ndarray of int
        The position of the employer whom each worker met in the period before; -1 if he met
        none, or if she has left.
    last_hired : ndarray of bool
        Whether each worker was hired in the period before.
    last_review : ndarray of int
        His review from that period: 1 good, -1 bad, 0 none.
    employer_age : ndarray of int
        The period of life that each employer is in.
    log_ratio : ndarray of float
        The log odds that each employer discriminates, given her decisions on minority workers
        since the policy began (the paper's equation 10).

    Examples
    --------
    >>> from fairkit.simulation import ReviewMarket
    >>> def shield(platform, rng):
    ...     workers = platform.minority.nonzero()[0]
    ...     return platform.complete(workers, platform.log_ratio.argsort()[: len(workers)], rng)
    >>> ReviewMarket(lifetime=10).run(shield, n_periods=60, random_state=0).policy
    'shield'
    """

    market: Any  # ReviewMarket, which is built on this module
    period: int
    minority: np.ndarray
    worker_age: np.ndarray
    good_reviews: np.ndarray
    bad_reviews: np.ndarray
    last_employer: np.ndarray
    last_hired: np.ndarray
    last_review: np.ndarray
    employer_age: np.ndarray
    log_ratio: np.ndarray

    @property
    def n_workers(self) -> int:
        """The number of live workers."""
        return len(self.minority)

    @property
    def n_employers(self) -> int:
        """The number of live employers."""
        return len(self.log_ratio)

    def draw_workers(self, rng: np.random.Generator) -> np.ndarray:
        """Mark the workers who get a meeting: all, or a lottery's winners if employers are few."""
        if self.n_employers >= self.n_workers:
            return np.ones(self.n_workers, dtype=bool)
        return rng.permutation(self.n_workers) < self.n_employers

    def complete(
        self,
        workers: np.ndarray,
        employers: np.ndarray,
        rng: np.random.Generator,
        *,
        among: np.ndarray | None = None,
    ) -> np.ndarray:
        """Make a whole matching from some chosen pairs, by pairing the others at random.

        Parameters
        ----------
        workers, employers : ndarray of int
            The positions of the chosen pairs, in step.
        rng : numpy.random.Generator
            The generator that the policy was given.
        among : ndarray of bool, optional
            The workers who may be among the others; by default all.

        Returns
        -------
        ndarray of int
            Each worker's employer, or -1: what :meth:`MatchingPolicy.match` returns.
        """
        if len(workers) != len(employers):
            raise InputError(
                f"workers has {len(workers):,} positions and employers has {len(employers):,}; "
                "give one employer for each chosen worker."
            )
        partner = np.full(self.n_workers, UNMATCHED)
        free = np.ones(self.n_employers, dtype=bool)
        if len(workers):
            partner[workers], free[employers] = employers, False
        waiting = partner == UNMATCHED
        others = np.flatnonzero(waiting if among is None else waiting & among)
        offers = np.flatnonzero(free)
        offers = np.append(offers, np.full(max(0, len(others) - len(offers)), UNMATCHED))
        rng.shuffle(offers)
        partner[others] = offers[: len(others)]
        return partner
