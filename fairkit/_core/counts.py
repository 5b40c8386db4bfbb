"""The one counting pass: each group's true and false positives and negatives."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fairkit._core.checks import check_weights, listing
from fairkit._core.costs import optional_costs
from fairkit._core.groups import Groups, encode_groups
from fairkit._core.labels import positive_masks
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike

TN, FP, FN, TP = range(4)
ALL = [TN, FP, FN, TP]
# Each rate is the weight of some cells over that of others. The words say what its absence means.
RATES = {
    "base_rate": ([FN, TP], ALL, "no rows of any weight"),
    "selection_rate": ([FP, TP], ALL, "no rows of any weight"),
    "true_positive_rate": ([TP], [FN, TP], "no positive labels"),
    "false_positive_rate": ([FP], [TN, FP], "no negative labels"),
    "false_negative_rate": ([FN], [FN, TP], "no positive labels"),
    "precision": ([TP], [FP, TP], "no positive predictions"),
    "accuracy": ([TN, TP], ALL, "no rows of any weight"),
}


@dataclass(frozen=True)
class ConfusionCounts:
    """Sums over rows, as arrays with a row per group and the columns TN, FP, FN and TP.

    The squares are there for intervals. All of them add up across chunks.
    """

    names: list[Any]
    columns: list[Any]
    rows: np.ndarray
    weight: np.ndarray
    weight_squared: np.ndarray
    # Sums of w·c, w²·c and w²·c², for weight w and cost c; None where no costs were given.
    cost: np.ndarray | None = None
    cost_by_weight: np.ndarray | None = None
    cost_squared: np.ndarray | None = None

    def rate(self, name: str) -> np.ndarray:
        """One of `RATES` for each group; NaN where it is undefined."""
        return rate_of(self.weight, name)

    def defined_rate(self, name: str) -> np.ndarray:
        """One of `RATES` for each group, or an error that names the groups that have none."""
        rates = self.rate(name)
        if np.isnan(rates).any():
            raise ValueError(
                f"{undefined_message(name, self.names, np.isnan(rates))} "
                "Use more rows, merge small groups, or choose another measure."
            )
        return rates

    def effective_size(self, name: str) -> np.ndarray:
        """How many equally weighted rows would give a rate as precisely (Kish's formula)."""
        cells = RATES[name][1]
        with np.errstate(invalid="ignore"):
            return self.weight[:, cells].sum(1) ** 2 / self.weight_squared[:, cells].sum(1)

    def with_costs(self, fp: np.ndarray, fn: np.ndarray) -> "ConfusionCounts":
        """With the costs of errors that cost the same throughout each group."""
        each = np.zeros(self.weight.shape)
        each[:, FP], each[:, FN] = fp, fn
        by_weight = self.weight_squared * each
        return replace(
            self, cost=self.weight * each, cost_by_weight=by_weight, cost_squared=by_weight * each
        )

    def mean_cost(self) -> float:
        """The cost per row, over all groups."""
        assert self.cost is not None
        return float(self.cost.sum() / self.weight.sum())

    def merge(self, positions: np.ndarray, names: list[Any]) -> "ConfusionCounts":
        """Add each group into the one of `names` at its entry in `positions`."""
        merged: dict[str, Any] = {}
        for field, sums in self.sums().items():
            merged[field] = np.zeros((len(names), 4), dtype=sums.dtype)
            np.add.at(merged[field], positions, sums)
        return replace(self, names=names, **merged)

    def sides(self, protected: np.ndarray) -> "ConfusionCounts":
        """Pool into two groups: the protected, then the rest."""
        names = [
            [name for name, flag in zip(self.names, protected, strict=True) if flag == side]
            for side in (True, False)
        ]
        labels = [side[0] if len(side) == 1 else tuple(side) for side in names]
        return self.merge((~protected).astype(np.intp), labels)

    def pooled(self) -> "ConfusionCounts":
        """All rows as one group."""
        return self.merge(np.zeros(len(self.names), dtype=np.intp), ["all"])

    def sums(self) -> dict[str, np.ndarray]:
        """The arrays, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Outcomes:
    """Each row's cell (4 × group + TN, FP, FN or TP), weight and cost."""

    groups: Groups
    cells: np.ndarray
    weights: np.ndarray | None
    costs: np.ndarray | None

    @classmethod
    def of(
        cls,
        actual: np.ndarray,
        predicted: np.ndarray,
        groups: Groups,
        weights: np.ndarray | None = None,
        costs: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> "Outcomes":
        """From resolved input: two boolean arrays, and each row's cost for both errors."""
        cells = groups.codes * 4
        cells += actual.view(np.uint8) * np.uint8(2) + predicted.view(np.uint8)
        paid = None if costs is None else paid_costs(actual, predicted, *costs)
        return cls(groups, cells, weights, paid)

    @classmethod
    def resolve(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sensitive_features: ArrayLike,
        sample_weight: ArrayLike,
        pos_label: Any,
        fp_cost: Any = None,
        fn_cost: Any = None,
    ) -> "Outcomes":
        """From a user's input."""
        beside = {"sample_weight": sample_weight, "fp_cost": fp_cost, "fn_cost": fn_cost}
        check_same_order(
            y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features, **beside
        )
        actual, predicted = positive_masks(y_true, y_pred, pos_label)
        n = len(actual)
        groups = encode_groups(sensitive_features, n=n)
        costs = optional_costs(fp_cost, fn_cost, groups)
        return cls.of(actual, predicted, groups, check_weights(sample_weight, n), costs)

    def confusion(self) -> ConfusionCounts:
        """Count the rows."""

        def total(values: np.ndarray | None) -> np.ndarray:
            return np.bincount(self.cells, values, minlength=4 * len(self.groups)).reshape(-1, 4)

        names, columns = self.groups.names, self.groups.columns
        rows, weights, costs = total(None), self.weights, self.costs
        if weights is None:
            counted = ConfusionCounts(names, columns, rows, rows.astype(float), rows.astype(float))
        else:
            counted = ConfusionCounts(names, columns, rows, total(weights), total(weights**2))
        if costs is None:
            return counted
        weighted = costs if weights is None else weights * costs
        cost = total(weighted)
        by_weight = cost if weights is None else total(weights * weighted)
        return replace(
            counted, cost=cost, cost_by_weight=by_weight, cost_squared=total(weighted**2)
        )


def paid_costs(
    actual: np.ndarray, predicted: np.ndarray, fp_costs: np.ndarray, fn_costs: np.ndarray
) -> np.ndarray:
    """What each row's decision costs."""
    paid = fp_costs * (predicted & ~actual)
    paid += fn_costs * (actual & ~predicted)
    return paid


def rate_of(weight: np.ndarray, name: str) -> np.ndarray:
    """One of `RATES` from cell weights, whose last axis is TN, FP, FN and TP."""
    above, below, _ = RATES[name]
    with np.errstate(invalid="ignore"):
        return weight[..., above].sum(-1) / weight[..., below].sum(-1)


def undefined_message(rate: str, names: list[Any], undefined: np.ndarray) -> str:
    """Name the groups that have no such rate, and say why."""
    groups = listing(name for name, flag in zip(names, undefined, strict=True) if flag)
    return f"The {rate.replace('_', ' ')} is undefined for group {groups}: {RATES[rate][2]}."
