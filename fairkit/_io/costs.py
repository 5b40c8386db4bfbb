"""Groups, and costs by group, as people type and read them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fairkit._core.costs import cost_by_group
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import group_label
from fairkit._io.labels import match_value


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


def describe_cost(cost: Any) -> str:
    """A cost as the end of the sentence "A false positive costs …"."""
    if isinstance(cost, Mapping):
        entries = [f"{amount:g} for {group_label(name)}" for name, amount in cost.items()]
        return ", ".join(entries) if len(entries) <= 8 else "its group's amount"
    if callable(cost):
        return "the row's own amount"
    return f"the row's {cost}" if isinstance(cost, str) else f"{cost:g}"
