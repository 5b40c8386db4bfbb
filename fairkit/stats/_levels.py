"""Rows that share a subject or an item."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._core.typing import Array


def level_means(values: Array, level: Array) -> Array:
    """For each row, the mean of its level."""
    return (np.bincount(level, values) / np.bincount(level))[level]


def check_constant_in_subject(
    name: Hashable, code: Array, levels: list[Any], subjects: Array, subject_ids: list[Any]
) -> None:
    one_level = np.empty(len(subject_ids), dtype=code.dtype)
    one_level[subjects] = code
    varying = np.unique(subjects[code != one_level[subjects]])
    if len(varying):
        seen = (levels[level] for level in np.unique(code[subjects == varying[0]]))
        raise InputError(
            f"between factor {show(name)} varies within subject "
            f"{listing(subject_ids[s] for s in varying)}: {show(subject_ids[varying[0]])} has "
            f"{listing(seen)}. Correct those rows, move the factor to within or, if each group "
            "numbers its subjects afresh, give every subject an id of their own."
        )
