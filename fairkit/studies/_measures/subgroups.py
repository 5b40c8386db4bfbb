"""The rows of a result: overall, each group and their difference, within each arm."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import Names
from fairkit._core.groups import group_label
from fairkit._core.typing import Array
from fairkit.studies._measures.cluster_variance import TwoWayClusters
from fairkit.studies._measures.estimate import Estimate
from fairkit.studies._measures.long_table import LongTable

OVERALL, DIFFERENCE = "overall", "difference"


class Subgroups:
    """Splits the chosen `rows` of a table by the columns `by`, and each part by `group`."""

    def __init__(
        self, table: LongTable, rows: Array, group: Names, protected_group: Any, by: Names
    ) -> None:
        self.arms, self.groups = np.zeros((2, len(rows)), dtype=np.intp)
        self._rows, self._by = rows, [] if by is None else as_keys(by)
        self._arm_names: list[tuple[Any, ...]] = [()]
        if self._by:
            self.arms[rows], names = LongTable(table.data[rows]).ids("by", by)
            self._arm_names = [name if len(self._by) > 1 else (name,) for name in names]
        self._group_names: list[Any] = []
        self._protected = None
        if group is not None:
            groups = table.groups(group)
            self.groups, self._group_names = groups.codes.astype(np.intp), group_names(groups.names)
            if protected_group is not None:
                self._protected = table.protected(group, protected_group)
            elif len(groups.names) == 2:
                self._protected = self.groups == 1
        elif protected_group is not None:
            raise InputError(Parameter("protected_group"), " also needs ", Parameter("group"), ".")

    def apply(self, estimate: Callable[[Array], Estimate]) -> dict[tuple[Any, ...], Estimate]:
        """The estimate for each arm and group, from a function of the rows."""
        results = {}
        for position, arm in enumerate(self._arm_names):
            rows = self._rows & (self.arms == position)
            results[*arm, OVERALL] = estimate(rows)
            for code, name in enumerate(self._group_names):
                results[*arm, name] = estimate(rows & (self.groups == code))
            if (side := self._protected) is not None:
                results[*arm, DIFFERENCE] = estimate(rows & side) - estimate(rows & ~side)
        return results

    def means(
        self, clusters: TwoWayClusters, values: Array, counted: Any = True
    ) -> Iterable[tuple[tuple[Any, ...], Estimate]]:
        """Each arm and group, with its mean of `values` in the `counted` rows."""
        return self.apply(lambda rows: clusters.mean(values, rows & counted)).items()

    def index(self, keys: Iterable[tuple[Any, ...]], *outer: str) -> pd.Index:
        """The index for keys of `apply`, before which the levels `outer` may have been put."""
        index = pd.MultiIndex.from_tuples(list(keys), names=[*outer, *self._by, "group"])
        return index if index.nlevels > 1 else index.get_level_values(0)


def group_names(names: Iterable[Any], taken: Iterable[str] = (OVERALL, DIFFERENCE)) -> list[Any]:
    """A label for each group, none of which can be taken for a summary row."""
    labels = [group_label(name) if isinstance(name, tuple) else name for name in names]
    for reserved in taken:
        if reserved in labels:
            text = f": a group is named {reserved!r}, like a row of the result; rename it."
            raise InputError(Parameter("group"), text)
    return labels
