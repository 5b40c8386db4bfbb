"""Counts that add up across chunks, for data that does not fit in memory."""

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_weights, listing, show
from fairkit._core.columns import as_table, as_vector, column_at
from fairkit._core.costs import optional_costs
from fairkit._core.counts import ConfusionCounts, Outcomes
from fairkit._core.groups import check_group_count, encode_groups
from fairkit._core.labels import label_position, positive_masks
from fairkit._core.order import check_same_order
from fairkit._core.rate_tables import gap_table, group_table
from fairkit.metrics._docstrings import with_shared_parameters


@with_shared_parameters
class GroupCounts:
    """Each group's outcomes in some rows. Add those of separate chunks with ``+`` or ``sum``.

    A chunk may lack some groups, or hold only one. So no column is refused for looking continuous,
    up to the limit of 10,000 groups.

    Read more in the :doc:`guide </guides/audit>`.

    Parameters
    ----------
    {rows}
    {costs}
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
        if pos_label is None:
            raise ValueError("pos_label is required, since a chunk may hold only the other label.")
        beside = {"sample_weight": sample_weight, "fp_cost": fp_cost, "fn_cost": fn_cost}
        check_same_order(
            y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features, **beside
        )
        actual, predicted = positive_masks(y_true, y_pred, pos_label)
        n = len(actual)
        groups = encode_groups(sensitive_features, n=n, known=_distinct(sensitive_features))
        check_group_count(len(groups), groups.source)
        # The other chunks may hold all the weight.
        is_weightless = np.shape(sample_weight) == (n,) and not np.asarray(sample_weight).any()
        weights = np.zeros(n) if is_weightless else check_weights(sample_weight, n)
        costs = optional_costs(fp_cost, fn_cost, groups)
        self._confusion = Outcomes.of(actual, predicted, groups, weights, costs).confusion()
        self._pos_label = pos_label
        self._other_labels = {
            np.ravel(as_vector(labels))[mask.argmin()]
            for labels, mask in ((y_true, actual), (y_pred, predicted))
            if not mask.all()
        }

    def __add__(self, other: "GroupCounts") -> "GroupCounts":
        if not isinstance(other, GroupCounts):
            return NotImplemented
        ours, theirs = self._confusion, other._confusion
        if self._pos_label != other._pos_label:
            raise ValueError(
                f"The counts have pos_label={show(self._pos_label)} and "
                f"{show(other._pos_label)}; make both with the same one."
            )
        other_labels = self._other_labels | other._other_labels
        if len(other_labels) > 1:
            raise ValueError(
                f"Beside pos_label={show(self._pos_label)}, the chunks have the labels "
                f"{listing(sorted(other_labels, key=str))}. Use the same two labels in all."
            )
        same_columns = len(ours.columns) == len(theirs.columns) and (
            ours.columns == theirs.columns or set(ours.columns).isdisjoint(theirs.columns)
        )
        if ours.sums().keys() != theirs.sums().keys() or not same_columns:
            raise ValueError(
                "Counts add up only if made with the same sensitive columns and costs."
            )
        try:
            names = sorted({*ours.names, *theirs.names})
        except TypeError:
            raise ValueError(
                f"The groups are text in one chunk and numbers in another ({show(ours.names[0])}, "
                f"{show(theirs.names[0])}). Read the sensitive columns with one dtype."
            ) from None
        check_group_count(len(names), "sensitive_features")
        positions = {name: position for position, name in enumerate(names)}
        stacked: dict[str, Any] = {
            field: np.vstack([sums, theirs.sums()[field]]) for field, sums in ours.sums().items()
        }
        total = object.__new__(GroupCounts)
        total._pos_label, total._other_labels = self._pos_label, other_labels
        total._confusion = replace(ours, **stacked).merge(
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
        if self._other_labels:
            labels = np.array([*self._other_labels, self._pos_label], dtype=object)
            label_position("favorable_label", favorable_label, labels)
        favorable = favorable_label is None or favorable_label == self._pos_label
        return gap_table(self._with_two_groups(), favorable, confidence)

    def _with_two_groups(self) -> ConfusionCounts:
        if len(self._confusion.names) < 2:
            raise ValueError(
                f"The counts hold a single group, {show(self._confusion.names[0])}; fairness "
                "compares at least two. Add the other chunks first."
            )
        return self._confusion


def _distinct(sensitive_features: Any) -> list[Any] | None:
    """A chunk's groups. Naming them spares it the checks that only all the rows can pass."""
    table = as_table(sensitive_features)
    if len(table.shape) == 1:
        columns = [as_vector(table)]
    elif len(table.shape) == 2 and table.shape[1]:
        columns = [column_at(table, position) for position in range(table.shape[1])]
    else:
        return None
    rows = pd.MultiIndex.from_arrays(columns).unique()
    with contextlib.suppress(TypeError):  # text beside numbers has no order
        rows = rows.sort_values()
    return (rows if len(columns) > 1 else rows.get_level_values(0)).tolist()
