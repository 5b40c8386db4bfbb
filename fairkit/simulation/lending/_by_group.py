"""Parameters that take one value for everyone or one for each group."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from fairkit._core.checks import check_number, listing
from fairkit._core.exceptions import InputError, Parameter

# In this order, a person's `protected` flag is the position of their group.
GROUPS = ("other", "protected")

ByGroup: TypeAlias = float | Mapping[str, float]


def split_by_group(name: str, value: Any) -> list[tuple[str, Any]]:
    """Give each group's value, with the name by which an error should call it."""
    if not isinstance(value, Mapping):
        return [(name, value)] * len(GROUPS)
    if set(value) != set(GROUPS):
        raise InputError(
            Parameter(name),
            f" by group needs exactly the keys 'protected' and 'other'; "
            f"got {listing(value) or 'none'}.",
        )
    return [(f"{name}[{group!r}]", value[group]) for group in GROUPS]


def numbers_by_group(name: str, value: Any, *, high: float = 1.0) -> np.ndarray:
    """Give each group's number, from 0 to `high`."""
    return np.array([check_number(*item, low=0, high=high) for item in split_by_group(name, value)])
