"""Counts that add up across chunks, for data that does not fit in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import show
from fairkit._core.groups import check_group_count
from fairkit.metrics._reports import gap_table, group_table
from fairkit.metrics._tally import Outcomes, Tally


class GroupCounts:
    """Each group's outcomes in some rows. Add those of separate chunks with ``+`` or ``sum``.

    Parameters
    ----------
    y_true, y_pred, sensitive_features, sample_weight, fp_cost, fn_cost
        As in :func:`group_report`. A chunk may lack some groups, or hold only one.
    pos_label : label
        The positive label. It is required, since a chunk may hold only the other.

    Examples
    --------
    >>> monday = GroupCounts([1, 0], [1, 0], sensitive_features=["f", "f"], pos_label=1)
    >>> tuesday = GroupCounts([1, 0], [1, 1], sensitive_features=["m", "m"], pos_label=1)
    >>> float((monday + tuesday).gap_report().loc["demographic_parity", "gap"])
    0.5
    """

    def __init__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        pos_label: Any,
        sample_weight: Any = None,
        fp_cost: Any = None,
        fn_cost: Any = None,
    ) -> None:
        inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label, fp_cost, fn_cost
        self._tally = Outcomes.resolve(*inputs, allow_single=True).tally()
        self._pos_label = pos_label

    def __add__(self, other: "GroupCounts") -> "GroupCounts":
        if not isinstance(other, GroupCounts):
            return NotImplemented
        ours, theirs = self._tally, other._tally
        if self._pos_label != other._pos_label:
            raise ValueError(
                f"The counts have pos_label={show(self._pos_label)} and "
                f"{show(other._pos_label)}; make both with the same one."
            )
        if ours.sums().keys() != theirs.sums().keys() or len(ours.columns) != len(theirs.columns):
            raise ValueError(
                "Counts add up only if made with the same sensitive columns and costs."
            )
        names = sorted({*ours.names, *theirs.names})
        check_group_count(len(names), "sensitive_features")
        positions = {name: position for position, name in enumerate(names)}
        stacked: dict[str, Any] = {
            field: np.vstack([sums, theirs.sums()[field]]) for field, sums in ours.sums().items()
        }
        total = object.__new__(GroupCounts)
        total._pos_label = self._pos_label
        total._tally = replace(ours, **stacked).merge(
            np.array([positions[name] for name in ours.names + theirs.names]), names
        )
        return total

    def __radd__(self, other: int) -> "GroupCounts":
        return self if other == 0 else NotImplemented  # sum() starts from 0

    def group_report(self, *, confidence: float = 0.95) -> pd.DataFrame:
        """The table of :func:`group_report` for all the rows counted."""
        return group_table(self._with_two_groups(), confidence)

    def gap_report(self, *, favorable_label: Any = None, confidence: float = 0.95) -> pd.DataFrame:
        """The table of :func:`gap_report` for all the rows counted."""
        favorable = favorable_label is None or favorable_label == self._pos_label
        return gap_table(self._with_two_groups(), favorable, confidence)

    def _with_two_groups(self) -> Tally:
        if len(self._tally.names) < 2:
            raise ValueError(
                f"The counts hold a single group, {show(self._tally.names[0])}; fairness "
                "compares at least two. Add the other chunks first."
            )
        return self._tally
