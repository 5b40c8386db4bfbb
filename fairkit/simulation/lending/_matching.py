"""Which firms a person applies to, and whose offer they take.

Masks are firms by runs by applicants.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, check_integer, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit.simulation.lending._by_group import GROUPS, numbers_by_group, split_by_group
from fairkit.simulation.lending._firm import Firm
from fairkit.simulation.lending._random_streams import RandomStreams


class Matching:
    """The checked rules by which people and firms meet."""

    def __init__(self, firms: dict[str, Firm], n_applications: Any, apply_to: Any) -> None:
        self.n_firms = len(firms)
        self.pools = [
            _find_pool(name, value, firms, group)
            for group, (name, value) in enumerate(split_by_group("apply_to", apply_to))
        ]
        counts = split_by_group("n_applications", n_applications)
        self.counts = [
            _count_applications(name, value, len(pool), group)
            for (name, value), pool, group in zip(counts, self.pools, GROUPS, strict=True)
        ]
        costs = np.array([firm.service_cost for firm in firms.values()], dtype=float)
        self.cost_tiers = [(cost, np.flatnonzero(costs == cost)) for cost in np.unique(costs)]

    def apply(self, protected: np.ndarray, stream: RandomStreams) -> np.ndarray:
        """Mark the firms that each applicant applies to."""
        applied = np.zeros((self.n_firms, *protected.shape), dtype=bool)
        for members, pool, count in zip(
            (~protected, protected), self.pools, self.counts, strict=True
        ):
            applied[pool] |= members & _sample_without_replacement(
                len(pool), count, protected.shape, stream
            )
        return applied

    def accept(self, approved: np.ndarray, draw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Mark each borrower's one lender, and give its cost of service.

        People take the cheapest offer. Their uniform `draw` picks among equally cheap ones.
        """
        lent = np.zeros_like(approved)
        cost_paid = np.zeros(draw.shape)
        is_unserved = np.ones(draw.shape, dtype=bool)
        for cost, firms in self.cost_tiers:
            offers = approved[firms] & is_unserved
            n_offers = offers.sum(axis=0, dtype=np.int16)
            to_skip = (draw * n_offers).astype(np.int16)
            for firm, offer in zip(firms, offers, strict=True):
                np.logical_and(offer, to_skip == 0, out=lent[firm])
                to_skip -= offer
            is_unserved &= n_offers == 0
            cost_paid += cost * (n_offers > 0)
        return lent, cost_paid


def _sample_without_replacement(
    n: int, k: int, shape: tuple[int, ...], stream: RandomStreams
) -> np.ndarray:
    """Mark `k` of `n` for everyone at once, by Floyd's sampling: one draw per choice."""
    if k > n / 2:
        return ~_sample_without_replacement(n, n - k, shape, stream)
    chosen = np.zeros((n, *shape), dtype=bool)
    cells = chosen.reshape(-1)
    n_people = chosen[0].size
    people = np.arange(n_people).reshape(shape)
    for last in range(n - k, n):
        picked = (stream.uniform(shape[1]) * (last + 1)).astype(np.intp) * n_people + people
        chosen[last] = cells[picked]
        cells[picked] = True
    return chosen


def _find_pool(name: str, value: Any, firms: dict[str, Firm], group: int) -> np.ndarray:
    """The positions of the firms that a group considers."""
    if isinstance(value, str):
        check_choice(name, value, ("all", "lower_threshold"))
        return np.arange(len(firms)) if value == "all" else _lower_half(name, firms, group)
    if not isinstance(value, Sequence) or not value:
        raise InputError(
            Parameter(name),
            f" must be 'all', 'lower_threshold' or a list of firms' names; got {show(value)}.",
        )
    for firm in value:
        check_choice(f"A firm in {name}", firm, firms)
    return np.flatnonzero([firm in value for firm in firms])


def _lower_half(name: str, firms: dict[str, Firm], group: int) -> np.ndarray:
    for firm_name, firm in firms.items():
        if firm.threshold is None:
            raise InputError(
                f"{name}='lower_threshold' ranks firms by threshold, and {firm_name!r} has none; "
                f"give it one, or list the firms by name in {name}."
            )
    thresholds = [numbers_by_group("threshold", firm.threshold)[group] for firm in firms.values()]
    # Ties at the middle all belong, so that the order of the firms does not matter.
    return np.flatnonzero(thresholds <= np.median(thresholds))


def _count_applications(name: str, value: Any, n_considered: int, group: str) -> int:
    if isinstance(value, str):
        if value != "all":
            raise InputError(
                Parameter(name), f" must be 'all' or a whole number; got {show(value)}."
            )
        return n_considered
    count = check_integer(name, value)
    if count > n_considered:
        firms = "firms" if n_considered > 1 else "firm"
        raise InputError(
            Parameter(name),
            f" is {count}, but the {group} group has only {n_considered} "
            f"{firms} to choose from; lower it, or use 'all'.",
        )
    return count
