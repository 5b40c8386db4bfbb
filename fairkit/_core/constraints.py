"""The constraints: which rates each one compares, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, listing
from fairkit._core.counts import FN, FP, TN, TP, ConfusionCounts, rate_of
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array

SELECTION, TPR, FPR = "selection_rate", "true_positive_rate", "false_positive_rate"
# These are linear in the decisions, so that every rule can meet them. No other rate may be used.
CONSTRAINTS = {
    "demographic_parity": (SELECTION,),
    "equal_opportunity": (TPR,),
    "predictive_equality": (FPR,),
    "equalized_odds": (TPR, FPR),
    "average_odds": (TPR, FPR),
    "disparate_impact": (SELECTION,),
}
_SHARE = "the largest difference between groups in the share"
#: Each gap in words, for reports.
GAP_MEANINGS = {
    "demographic_parity": f"{_SHARE} predicted positive",
    "equal_opportunity": f"{_SHARE} of truly positive rows that are predicted positive",
    "predictive_equality": f"{_SHARE} of truly negative rows that are predicted positive",
    "equalized_odds": "the largest difference between groups in the rate of either kind of error",
    "average_odds": "the mean difference between the groups in true and false positive rates",
    "disparate_impact": "how far one group's share of favourable decisions falls short of "
    "another's, as a part of it",
    "predictive_parity": f"{_SHARE} of predicted positives that are truly positive",
    "regression": f"{_SHARE} predicted above some cut-off, counted from the share of all rows",
}
# A gap that equals the tolerance meets it, whatever the rounding of its sums.
ROUNDING = 1e-11
# Where no two groups can meet the tolerance, those that could meet the default one set the rule.
FINE_STEP = 0.02


def default_tolerance(constraint: Any, tolerance: float | None = None) -> float:
    """The tolerance that was given or else, for disparate impact, the 80% rule's."""
    if tolerance is not None:
        return tolerance
    return 0.2 if constraint == "disparate_impact" else 0.02


@dataclass(frozen=True)
class Constraint:
    """A constraint by name, or as a function of a group's (tp, fp, fn, tn).

    Only the 80% rule cares whether the positive label is favourable.
    """

    name: str | Callable[..., Any]
    positive_is_favorable: bool = True

    def __post_init__(self) -> None:
        if not callable(self.name):
            check_choice("constraint", self.name, [*CONSTRAINTS, "predictive_parity"])

    def __str__(self) -> str:
        return str(getattr(self.name, "__name__", self.name))

    @property
    def is_linear(self) -> bool:
        """Whether each selected row adds a fixed amount to its group's measures."""
        return isinstance(self.name, str) and self.name in CONSTRAINTS

    @property
    def rates(self) -> tuple[str, ...]:
        """The rates that it needs. Any other function is taken over all of a group's rows."""
        return CONSTRAINTS[str(self)] if self.is_linear else (SELECTION,)

    @property
    def no_limit(self) -> float:
        """A tolerance that every rule meets."""
        return np.inf if callable(self.name) else 1.0

    @property
    def measures(self) -> list[dict[str, float]]:
        """What must be alike across groups, each as a weighted sum of rates."""
        if self.name == "average_odds":
            return [{TPR: 0.5, FPR: 0.5}]
        if self.name == "predictive_parity":
            return [{"precision": 1.0}]
        return [{rate: 1.0} for rate in self.rates]

    def check_groups(self, names: list[Any]) -> None:
        """Refuse groups for which the constraint has no meaning."""
        if self.name == "average_odds" and len(names) != 2:
            raise ValueError(
                f"average_odds compares two groups; got {len(names)}: {listing(names)}. "
                "Use equalized_odds, or merge the groups into two."
            )

    def check_linear(self, purpose: str) -> None:
        """Refuse a constraint that only the exact search for thresholds can meet."""
        if not self.is_linear:
            raise InputError(
                Parameter("constraint", str(self)),
                f" cannot be used {purpose}. It needs GroupThresholdClassifier with two labels "
                f"and two decisions. Choose from: {listing(CONSTRAINTS)}.",
            )

    def values(self, counts: ConfusionCounts) -> Array:
        """Each measure (rows) of each group (columns), or an error where one is undefined."""
        if self.is_linear:
            return np.array(
                [
                    sum(share * counts.defined_rate(rate) for rate, share in measure.items())
                    for measure in self.measures
                ]
            )
        values = self.nonlinear_values(counts.weight)
        if (undefined := np.isnan(values)).any():
            groups = listing(counts.names[group] for group in np.flatnonzero(undefined))
            raise InputError(Parameter("constraint", str(self)), f" is undefined for {groups}.")
        return values[None]

    def nonlinear_values(self, cells: Array) -> Array:
        """The measure for each row of TN, FP, FN and TP; NaN where it is undefined."""
        if not callable(self.name):
            return rate_of(cells, "precision")
        arguments = cells.T[[TP, FP, FN, TN]]
        with np.errstate(divide="ignore", invalid="ignore"):
            try:
                values = np.broadcast_to(self.name(*arguments), len(cells))
            except (TypeError, ValueError):  # written for single numbers
                values = np.array([self.name(*row) for row in arguments.T])
        return np.where(np.isfinite(values), values, np.nan)

    def spread(self, low: Any, high: Any) -> Any:
        """The gap between the smallest and the largest value of a measure."""
        if self.name != "disparate_impact":
            return high - low
        most_favored = high if self.positive_is_favorable else 1 - low
        # Where nobody is favoured, all are treated alike.
        return (high - low) / np.maximum(most_favored, 1e-300)

    def window(self, tolerance: float) -> tuple[float, float]:
        """Slope and offset such that the gap is in tolerance if high ≤ slope · low + offset."""
        if tolerance >= self.no_limit:
            return 1.0, self.no_limit + ROUNDING
        if self.name != "disparate_impact":
            return 1.0, tolerance + ROUNDING
        if self.positive_is_favorable:
            return 1 / (1 - tolerance), ROUNDING
        return 1 - tolerance, tolerance + ROUNDING

    def gap(self, counts: ConfusionCounts) -> float:
        """The unsigned gap over all groups."""
        self.check_groups(counts.names)
        values = self.values(counts)
        return float(self.spread(values.min(axis=1), values.max(axis=1)).max())

    def signed_gap(self, counts: ConfusionCounts, protected: Array) -> float:
        """The protected groups, pooled, minus the rest; of two measures, the one further apart."""
        values = self.values(counts.sides(protected))
        signs = np.sign(values[:, 0] - values[:, 1])
        if self.name == "disparate_impact" and not self.positive_is_favorable:
            signs = -signs
        gaps = self.spread(values.min(axis=1), values.max(axis=1))
        return float((signs * gaps)[gaps.argmax()])

    def disadvantaged(self, counts: ConfusionCounts) -> Array:
        """Which groups get the favourable label less than all do, on the measure that differs most.

        If all are alike, none is marked.
        """
        values = self.values(counts)
        widest = np.ptp(values, axis=1).argmax()
        ahead = values[widest] - np.average(values[widest], weights=counts.weight.sum(axis=1))
        return (ahead if self.positive_is_favorable else -ahead) < -ROUNDING


def is_within(gap: Any, tolerance: float) -> Any:
    """Whether a gap meets a tolerance, allowing for the rounding of a search or a solver."""
    return gap <= tolerance + 1e-8
