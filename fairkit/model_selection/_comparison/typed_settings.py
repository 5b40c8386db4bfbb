"""A comparison's settings as people type them, matched to the table's labels and groups."""

from collections.abc import Mapping
from typing import Any

from fairkit._core.checks import listing, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import resolve_groups
from fairkit._io.costs import (
    match_costs,
    match_group,
    match_groups,
)
from fairkit._io.labels import default_positive, find_value, match_value, outcome_labels
from fairkit.model_selection._comparison.table import StudyTable


def match_settings(settings: dict[str, Any], table: StudyTable) -> dict[str, Any]:
    """The settings, with labels and groups as the table spells them."""
    groups = resolve_groups(table.X, table.sensitive_columns, None).names
    labels = outcome_labels(table.y.unique().tolist(), table.codes)
    has_table = "costs" in settings
    if len(labels) < 2 or (len(labels) > 2 and not has_table):
        raise InputError(
            Parameter("target"),
            f" {show(table.y.name)} must have two values, but has {len(labels):,}: "
            f"{listing(labels)}. Merge them into two, give a table of ",
            Parameter("costs"),
            " or, for amounts, add ",
            Parameter("task", "regression"),
            ".",
        )
    if has_table:
        settings["costs"] = match_costs(settings["costs"], labels, table.codes)
    if "pos_label" not in settings and len(labels) == 2:
        settings["pos_label"] = default_positive(labels, table.y.name)
    if "favorable_label" not in settings and "pos_label" not in settings:
        text = (
            f"{show(table.y.name)} has {len(labels)} labels. Name the decision that people want as "
        )
        raise InputError(text, Parameter("favorable_label"), ".")
    settings.setdefault("favorable_label", settings.get("pos_label"))
    decisions = list(settings.get("costs", labels))
    for name in filter(settings.__contains__, ("pos_label", "favorable_label")):
        typed, what = str(settings[name]), Parameter(name)
        is_decision = name == "favorable_label" and find_value(typed, labels) is None
        choices = dict.fromkeys([*labels, *decisions]) if is_decision else labels
        settings[name] = match_value(typed, choices, what=what, codes=table.codes)
    if isinstance(capacity := settings.get("capacity"), Mapping):
        what = Parameter("capacity")
        settings["capacity"] = {
            match_value(str(name), decisions, what=what): share for name, share in capacity.items()
        }
    for name in ("fp_cost", "fn_cost"):
        settings[name] = match_groups(name, settings.get(name, 1.0), groups)
    if "protected_group" in settings:
        settings["protected_group"] = _protected(settings["protected_group"], groups)
    return settings


def _protected(typed: Any, groups: list[Any]) -> list[Any]:
    what = Parameter("protected_group")
    named = [typed] if isinstance(typed, tuple) else as_keys(typed)
    meant = {match_group(name, groups, what=what) for name in named}
    for value in meant if isinstance(groups[0], tuple) else ():
        if sum(value in column for column in zip(*groups, strict=True)) > 1:
            raise InputError(
                what,
                f" {show(value)} is a value of more than one ",
                Parameter("sensitive"),
                f" column. Name whole groups, such as {'/'.join(map(str, groups[0]))}.",
            )
    return [g for g in groups if g in meant or (isinstance(g, tuple) and meant.intersection(g))]
