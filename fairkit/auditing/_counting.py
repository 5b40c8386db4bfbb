"""The final counts: each cell with its outcome, its decision and its costs or amounts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from fairkit._core.counts import ConfusionCounts
from fairkit._core.typing import Array
from fairkit.auditing._contingency import Cells, ContingencyTable
from fairkit.auditing._labels import Labels
from fairkit.auditing._sources import Expressions

MOMENTS = ("", "_by_weight", "_squared")


@dataclass(frozen=True)
class Counts:
    """Cells, and which of them have a positive outcome and a positive decision.

    Amounts are summed as distances from `centre`. `costs` holds the three moments of what each
    cell's decisions cost.
    """

    cells: Cells
    actual: Array
    decided: Array
    centre: float = 0.0
    costs: tuple[Array, ...] = ()

    def subset(self, kept: Array) -> "Counts":
        """Some of the cells."""
        costs = tuple(cost[kept] for cost in self.costs)
        return Counts(
            self.cells.subset(kept), self.actual[kept], self.decided[kept], self.centre, costs
        )

    def total(self, name: str, codes: Array, size: int) -> Array:
        """One of the sums, added up by each cell's code."""
        return np.bincount(codes, self.cells.sums[name].to_numpy(float), size)

    def confusion(self, codes: Array, size: int) -> ConfusionCounts:
        """The confusion matrix for each code."""
        places = 4 * codes + 2 * self.actual + self.decided
        rows, *weights = (
            self.total(name, places, 4 * size).reshape(-1, 4)
            for name in ("rows", "weight", "weight_squared")
        )
        costs = (np.bincount(places, cost, 4 * size).reshape(-1, 4) for cost in self.costs)
        return ConfusionCounts(
            list(range(size)), ["group"], rows.astype(np.int64), *weights, *costs
        )

    def with_costs(self, costs: Mapping[str, Any]) -> "Counts":
        """With `fp_cost` and `fn_cost`: each a column's name, a number, or one for each cell."""
        sums, paid = self.cells.sums, np.zeros((3, len(self.cells)))
        errors = {"fp_cost": self.decided & ~self.actual, "fn_cost": self.actual & ~self.decided}
        for name, cost in costs.items():
            if isinstance(cost, str):
                moments = [sums[name + suffix] for suffix in MOMENTS]
            else:
                squares = sums["weight_squared"]
                moments = [cost * sums["weight"], cost * squares, cost**2 * squares]
            paid += np.array(moments) * errors[name]
        return replace(self, costs=tuple(paid))


class Counter:
    """Counts the audited rows once the decisions are known. `keys` say where a score is cut."""

    def __init__(self, table: ContingencyTable, labels: Labels, keys: Expressions) -> None:
        self.table, self._labels, self._keys = table, labels, keys
        settings = table.settings
        self.centre = table.centre if settings.is_amount else 0.0
        self.amount: nw.Expr | None = None
        if settings.is_amount:
            self.amount = table.source.number(settings.decision) - self.centre

    def count(self, keys: Expressions | None = None, sums: Expressions | None = None) -> Counts:
        """The counts, perhaps by further `keys` and with further `sums`."""
        table, keys, sums = self.table, {**self._keys, **(keys or {})}, dict(sums or {})
        if self.amount is not None:
            sums |= table.moments("amount", self.amount)
        cells = table.cells
        if keys or sums:
            cells = table.count(table.settings.labels, keys, sums | table.cost_sums())
        return Counts(cells, self._labels.actual(cells), self._labels.decided(cells), self.centre)
