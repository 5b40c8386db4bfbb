"""The decisions open to a rule: their names, costs and capacities."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fairkit._core.checks import check_number, listing, show, suggest
from fairkit._core.cost_table import (
    CostSpecification,
    CostTable,
    costs_by_decision,
    error_costs,
    specify_costs,
)
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.labels import Labels, label_position
from fairkit._core.typing import Array, ArrayLike, Features

MAX_CELLS = 400


def resolve_labels(y: ArrayLike, settings: Mapping[str, Any], *, multiclass: bool = True) -> Labels:
    """The labels of a rule's training rows. Its `favorable_label` may name a decision instead."""
    costs, wanted = settings.get("costs"), settings["favorable_label"]
    labels = Labels.resolve(y, settings["pos_label"], None, multiclass=multiclass)
    if costs is not None and wanted in costs_by_decision(costs) and wanted not in labels.by_code:
        return labels
    favorable = label_position("favorable_label", wanted, labels.classes, default=labels.positive)
    return replace(labels, favorable=favorable)


@dataclass(frozen=True)
class Decisions:
    """The decisions and the labels, each in the order of their codes.

    Of two labels the positive one is second, and of two decisions for them, the one that suits it.
    """

    names: list[Any]
    labels: list[Any]
    #: The code of the decision that people want.
    favorable: int
    #: The code of the positive label; None if there are several labels and none was named.
    positive: int | None
    #: Whether a higher score speaks for the same one of two decisions in every group.
    is_monotone: bool = True

    @classmethod
    def resolve(
        cls, X: Features, labels: Labels, groups: Groups, settings: Mapping[str, Any]
    ) -> "Decisions":
        """From an estimator's parameters."""
        costs, wanted = settings.get("costs"), settings["favorable_label"]
        names = [] if costs is None else list(costs_by_decision(costs))
        by_code = labels.by_code
        _check_cost_parameters(settings, len(names) or len(by_code), len(by_code))
        is_named = len(by_code) == 2 or settings["pos_label"] is not None
        positive = by_code.index(labels.pos_label) if is_named else None
        if positive is None and wanted is None and settings["constraint"] == "disparate_impact":
            text = (
                f"disparate_impact needs to know which of {listing(names or by_code)} people want. "
            )
            raise InputError(text, "Name it as ", Parameter("favorable_label"), ".")
        favorable_label = labels.classes.tolist()[labels.favorable]
        are_labels = costs is None or set(names) == set(by_code)
        if are_labels:
            names, wanted = list(by_code), favorable_label if wanted is None else wanted
        if costs is None:
            return cls(names, by_code, names.index(wanted), positive)

        specification = specify_costs(costs, names, by_code, groups.names)
        table = CostTable.resolve(specification, groups, X, len(groups.codes))
        means = np.array([[cell.mean() for cell in by_label] for by_label in table.cells])
        if wanted not in names:
            wanted = names[means[:, by_code.index(favorable_label)].argmin()]
        if means.shape == (2, 2) and np.diff(means[0]) < np.diff(means[1]):
            if are_labels:  # metrics would read these decisions as predictions, and so backwards
                raise InputError(
                    Parameter("costs"),
                    f" names its decisions as the labels, but deciding {show(names[1])} suits the "
                    f"label {show(names[0])}. Give the decisions names of their own, such as "
                    "'approve' and 'decline'.",
                )
            names.reverse()
        is_monotone = True
        if means.shape == (2, 2) and table.by_group:
            first, second = (by_label[1] - by_label[0] for by_label in table.cells)
            slopes = second - first  # of the second decision's extra cost, by the score
            is_monotone = not slopes.min() < 0 < slopes.max()
        return cls(names, by_code, names.index(wanted), positive, is_monotone)

    @property
    def is_binary(self) -> bool:
        """Whether there are two decisions and two labels."""
        return len(self.names) == len(self.labels) == 2

    def cost_specification(
        self, settings: Mapping[str, Any], groups: list[Any]
    ) -> CostSpecification:
        """An estimator's costs, by code. Without any, each error costs 1."""
        if settings.get("costs") is not None:
            return specify_costs(settings["costs"], self.names, self.labels, groups)
        if self.is_binary:
            return error_costs(settings["fp_cost"], settings["fn_cost"])
        return [[("", float(name != label)) for label in self.labels] for name in self.names]

    def capacities(self, capacity: Any) -> Array:
        """The largest share of rows that may get each decision."""
        shares = np.ones(len(self.names))
        if capacity is None:
            return shares
        if not isinstance(capacity, Mapping):
            if not self.is_binary:
                raise InputError(
                    Parameter("capacity", capacity),
                    f" does not say which of {listing(self.names)} it limits. Give a share for "
                    "each limited decision.",
                )
            capacity = {self.names[1]: capacity}
        for name, share in capacity.items():
            if name not in self.names:
                text = f" names {show(name)}, which is not a decision. {suggest(name, self.names)}"
                raise InputError(Parameter("capacity"), text)
            if share != 1:
                check_number("capacity", share, low=0, high=1, exclusive=True)
            shares[self.names.index(name)] = share
        if shares.sum() < 1:
            text = f" has room for only {shares.sum():.0%} of the rows. Leave a decision unlimited."
            raise InputError(Parameter("capacity"), text)
        return shares


def _check_cost_parameters(settings: Mapping[str, Any], n_decisions: int, n_labels: int) -> None:
    if n_decisions * n_labels > MAX_CELLS:
        raise InputError(
            f"{n_decisions:,} decisions for {n_labels:,} labels pass the limit of {MAX_CELLS} "
            "combinations. Merge labels or, for a numeric target, use a regressor."
        )
    for name in ("fp_cost", "fn_cost"):
        if isinstance(settings[name], Real) and settings[name] == 1:
            continue
        if settings.get("costs") is not None:
            both = "Both ", Parameter("costs"), " and ", Parameter(name)
            raise InputError(*both, " were given; give only one.")
        if n_labels > 2:
            text = f" is for two labels, and y has {n_labels}. Give "
            raise InputError(Parameter(name), text, Parameter("costs"), " instead.")
