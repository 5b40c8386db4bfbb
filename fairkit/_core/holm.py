"""Holm's adjustment of p-values for the number of tests."""

import numpy as np

from fairkit._core.typing import Array


def holm(p: Array) -> Array:
    """The adjusted p-values, in the order given."""
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
