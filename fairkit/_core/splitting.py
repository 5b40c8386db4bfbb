"""Splitting rows in two at random, with every stratum on both sides."""

import numpy as np

from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array


def stratified_split(strata: Array, share: float, random_state: RandomState) -> tuple[Array, Array]:
    """Split row positions in two, with `share` of each stratum in the second part.

    Unlike scikit-learn's splitters it takes strata of one row, which go to the first part;
    any other stratum is on both sides.
    """
    shuffled = make_rng(random_state).permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.unique(strata, return_counts=True)[1]
    # Rounding the running total keeps the overall share exact.
    quotas = np.diff(np.round(np.cumsum(sizes) * share), prepend=0)
    quotas = np.minimum(np.maximum(quotas, 1), sizes - 1)
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    second = rank < np.repeat(quotas, sizes)
    return np.sort(order[~second]), np.sort(order[second])
