"""Groups, costs by group and tables of costs, as people type and read them."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.checks import show
from fairkit._core.cost_table import costs_by_decision
from fairkit._core.costs import cost_by_group
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import group_label
from fairkit._io.labels import as_text, find_value, match_value
from fairkit._io.numbers import parse_numbers
from fairkit._io.table import TableReader

_AMOUNT_START = r"(?:(?:US\$|USD|EUR|GBP|CHF) ?)?[-+−–(.,$€£¥₹0-9]"


def match_group(typed: Any, groups: Sequence[Any], *, what: Any) -> Any:
    """The group meant. With several columns: one column's value, or one of each joined by '/'."""
    typed = "/".join(map(str, typed)) if isinstance(typed, tuple) else str(typed)
    if not isinstance(groups[0], tuple):
        return match_value(typed, groups, what=what)
    joined = {"/".join(map(str, group)): group for group in groups}
    values = dict.fromkeys(value for group in groups for value in group)
    found = match_value(re.sub(r"\s*×\s*", "/", typed), [*values, *joined], what=what)
    return joined.get(found, found)


def match_groups(name: str, cost: Any, groups: Sequence[Any]) -> Any:
    """Key a cost by group by the table's own groups, each of which must have one."""
    if not isinstance(cost, Mapping):
        return cost
    what = Parameter(name)
    costs = {match_group(key, groups, what=what): amount for key, amount in cost.items()}
    if len(costs) < len(cost):
        raise InputError(what, " names one group twice; give each group one cost.")
    cost_by_group(name, costs, list(groups))
    return costs


def read_costs(path: str | PathLike[str], **reading: Any) -> dict[str, dict[str, Any]]:
    """A file with a row per decision, named in its first column, and a column per true label.

    A cell that does not start like an amount names a column of the data.
    """
    # Labels are often digits, so the header can look like any other row.
    reader = TableReader(path, is_header_first=True, **reading)
    cells = reader.cells().apply(as_text)
    if cells.shape[1] < 3:
        raise InputError(
            Parameter("costs"),
            f": {reader.path.name} needs a column of decisions and then one for each true label.",
        )
    decisions = cells.pop(cells.columns[0])
    for label, column in cells.items():
        for row in column.index[(column == "") | (decisions == "")]:
            text = f": row {row} lacks its decision, or its cost for the label {show(label)}."
            raise InputError(Parameter("costs"), text, " Write 0 if it costs nothing.")
    is_name = ~cells.apply(lambda column: column.str.match(_AMOUNT_START))
    amounts = cells.mask(is_name, "").apply(parse_numbers, decimal=reader.decimal)
    table = amounts.astype(object).mask(is_name, cells).set_axis(decisions)
    return costs_by_decision(table)


def match_costs(costs: Any, labels: Sequence[Any], codes: Mapping[str, Any]) -> dict[Any, Any]:
    """A table of costs, with its labels, and decisions that are labels, as the data has them."""
    what, table = Parameter("costs"), costs_by_decision(costs)
    as_labels = [find_value(str(decision), labels) for decision in table]
    matched = {}
    for decision, cost in zip(
        as_labels if set(as_labels) == set(labels) else table, table.values(), strict=True
    ):
        matched[decision] = cost
        if isinstance(cost, Mapping) and any(
            find_value(str(key), labels) is not None or codes for key in cost
        ):
            matched[decision] = {
                match_value(str(key), labels, what=what, codes=codes): own
                for key, own in cost.items()
            }
            if len(matched[decision]) < len(cost):
                raise InputError(what, " names one label twice; give each label one cost.")
    return matched


def cost_entries(costs: Any) -> list[Any]:
    """The numbers, column names and functions in a cost, a table of costs, or a list of those."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.to_numpy().tolist()
    if not isinstance(costs, Mapping | list):
        return [costs]
    parts = costs.values() if isinstance(costs, Mapping) else costs
    return [entry for part in parts for entry in cost_entries(part)]


def describe_cost(cost: Any) -> str:
    """A cost as the end of the sentence "A false positive costs …"."""
    if isinstance(cost, Mapping):
        entries = [f"{amount:g} for {group_label(name)}" for name, amount in cost.items()]
        return ", ".join(entries) if len(entries) <= 8 else "its group's amount"
    if callable(cost):
        return "the row's own amount"
    return f"the row's {cost}" if isinstance(cost, str) else f"{cost:g}"
