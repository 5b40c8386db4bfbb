"""The cost of each decision for each true label: from `costs`, or from `fp_cost` and `fn_cost`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.costs import resolve_cost
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.typing import Array, Features

# For each decision and label, the name to give in a message and the cost as the user gave it.
CostSpecification = list[list[tuple[str, Any]]]


def error_costs(fp_cost: Any, fn_cost: Any) -> CostSpecification:
    """Two decisions and two labels, the negative first, where only errors cost anything."""
    return [[("", 0.0), ("fn_cost", fn_cost)], [("fp_cost", fp_cost), ("", 0.0)]]


def costs_by_decision(costs: Any) -> dict[Any, Any]:
    """The parameter `costs` as a mapping from decision to its cost or costs."""
    if isinstance(costs, pd.DataFrame):
        if costs.index.has_duplicates:
            repeated = listing(costs.index[costs.index.duplicated()])
            raise InputError(Parameter("costs"), f" has several rows for {repeated}; keep one.")
        costs = costs.to_dict("index")
    if not isinstance(costs, Mapping) or len(costs) < 2:
        raise InputError(
            Parameter("costs"),
            " must map at least two decisions to their costs, or be a frame with a row for each; "
            f"got {show(costs)}.",
        )
    return dict(costs)


def specify_costs(
    costs: Any, decisions: list[Any], labels: list[Any], groups: list[Any], *, strict: bool = True
) -> CostSpecification:
    """The parameter `costs` in the order of `decisions` and `labels`.

    Unless `strict`, it may hold further labels, as it does for rows that lack some.
    """
    by_decision, specification = costs_by_decision(costs), []
    for decision in decisions:
        name, cost = f"costs[{show(decision)}]", by_decision[decision]
        cost = cost.to_dict() if isinstance(cost, pd.Series) else cost
        if not isinstance(cost, Mapping) or _is_by_group(cost, labels, groups):
            specification.append([(name, cost)] * len(labels))
            continue
        # The header of a CSV file spells the label 1 as "1".
        by_text = {str(key): key for key in cost}
        keys = [label if label in cost else by_text.get(str(label)) for label in labels]
        unknown = [key for key in cost if key not in keys]
        if unknown and (strict or None in keys):
            text = f" has a cost of {show(decision)} for {show(unknown[0])}, which is not a label. "
            raise InputError(Parameter("costs"), text, suggest(unknown[0], labels))
        if None in keys:
            text = f" has no cost of {show(decision)} for the label "
            raise InputError(
                Parameter("costs"), f"{text}{show(labels[keys.index(None)])}; add one."
            )
        specification.append([(f"{name}[{show(key)}]", cost[key]) for key in keys])
    return specification


def _is_by_group(cost: Mapping[Any, Any], labels: list[Any], groups: list[Any]) -> bool:
    names_labels = set(map(str, cost)) & set(map(str, labels))
    return not names_labels and any(group in cost for group in groups)


@dataclass(frozen=True)
class CostTable:
    """``cells[decision][label]`` broadcasts over groups by rows: it varies by at most one."""

    cells: list[list[Array]]

    @classmethod
    def resolve(
        cls, specification: CostSpecification, groups: Groups | None, X: Features, n_rows: int
    ) -> "CostTable":
        """Read the costs of some rows. Only `costs` may hold gains."""

        def cell(name: str, cost: Any) -> Array:
            low = -np.inf if name.startswith("costs") else 0
            if isinstance(cost, Real):
                return resolve_cost(name, cost, 1, groups, X, low=low)[None]
            if isinstance(cost, Mapping) and groups is not None:
                one_each = replace(groups, codes=np.arange(len(groups)))
                return resolve_cost(name, cost, len(groups), one_each, X, low=low)[:, None]
            return resolve_cost(name, cost, n_rows, groups, X, low=low)[None]

        return cls([[cell(*entry) for entry in by_label] for by_label in specification])

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of decisions and of labels."""
        return len(self.cells), len(self.cells[0])

    @property
    def by_group(self) -> bool:
        """Whether no cost differs within a group."""
        return all(cell.shape[1] == 1 for by_label in self.cells for cell in by_label)

    def take(self, rows: Any) -> "CostTable":
        """The costs of some rows."""
        return CostTable(
            [[c[:, rows] if c.shape[1] > 1 else c for c in by_label] for by_label in self.cells]
        )

    def of_groups(self, kept: Array) -> "CostTable":
        """The costs of some groups."""
        return CostTable([[c[kept] if len(c) > 1 else c for c in row] for row in self.cells])

    def on_rows(self, decision: int, label: int, codes: Array, rows: Any = slice(None)) -> Array:
        """One cell's cost on each of `rows`, given the groups of all. Treat it as read-only."""
        cell = self.cells[decision][label]
        if len(cell) > 1:
            return cell[:, 0][codes[rows]]
        if cell.shape[1] > 1:
            return cell[0][rows]
        return np.broadcast_to(cell[0, 0], np.shape(codes[rows]))

    def paid(self, decisions: Array, labels: Array, codes: Array) -> Array:
        """What each row's decision costs."""
        paid = np.zeros(len(codes))
        for decision, label in np.ndindex(self.shape):
            if self.cells[decision][label].any():
                is_in_cell = (decisions == decision) & (labels == label)
                paid += self.on_rows(decision, label, codes) * is_in_cell
        return paid

    def as_errors(self, codes: Array) -> "CostTable":
        """A 2 × 2 table as each error's cost beyond the right decision's. It ranks rules alike."""

        def excess(wrong: int, label: int) -> Array:
            one, other = self.cells[wrong][label], self.cells[label][label]
            if min(np.broadcast_shapes(one.shape, other.shape)) == 1:
                return one - other
            return (self.on_rows(wrong, label, codes) - self.on_rows(label, label, codes))[None]

        zero = np.zeros((1, 1))
        return CostTable([[zero, excess(0, 1)], [excess(1, 0), zero]])
