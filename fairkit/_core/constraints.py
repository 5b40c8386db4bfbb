"""The six constraints: which rates each one compares, and how."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, listing
from fairkit._core.counts import ConfusionCounts

SELECTION, TPR, FPR = "selection_rate", "true_positive_rate", "false_positive_rate"
CONSTRAINTS = {
    "demographic_parity": (SELECTION,),
    "equal_opportunity": (TPR,),
    "predictive_equality": (FPR,),
    "equalized_odds": (TPR, FPR),
    "average_odds": (TPR, FPR),
    "disparate_impact": (SELECTION,),
}
# A gap that equals the tolerance meets it, whatever the rounding of its sums.
ROUNDING = 1e-11


@dataclass(frozen=True)
class Constraint:
    """A constraint by name. Only the 80% rule cares whether the positive label is favourable."""

    name: str
    positive_is_favorable: bool = True

    def __post_init__(self) -> None:
        check_choice("constraint", self.name, CONSTRAINTS)

    @property
    def rates(self) -> tuple[str, ...]:
        """The rates that it needs."""
        return CONSTRAINTS[self.name]

    @property
    def measures(self) -> list[dict[str, float]]:
        """What must be alike across groups, each as a weighted sum of rates."""
        if self.name == "average_odds":
            return [{TPR: 0.5, FPR: 0.5}]
        return [{rate: 1.0} for rate in self.rates]

    def check_groups(self, names: list[Any]) -> None:
        """Refuse groups for which the constraint has no meaning."""
        if self.name == "average_odds" and len(names) != 2:
            raise ValueError(
                f"average_odds compares two groups; got {len(names)}: {listing(names)}. "
                "Use equalized_odds, or merge the groups into two."
            )

    def values(self, tally: ConfusionCounts) -> np.ndarray:
        """Each measure (rows) of each group (columns)."""
        return np.array(
            [
                sum(share * tally.defined_rate(rate) for rate, share in measure.items())
                for measure in self.measures
            ]
        )

    def spread(self, low: Any, high: Any) -> Any:
        """The gap between the smallest and the largest value of a measure."""
        if self.name != "disparate_impact":
            return high - low
        most_favored = high if self.positive_is_favorable else 1 - low
        # Where nobody is favoured, all are treated alike.
        return (high - low) / np.maximum(most_favored, 1e-300)

    def window(self, tolerance: float) -> tuple[float, float]:
        """Slope and offset such that the gap is in tolerance if high ≤ slope · low + offset."""
        if tolerance >= 1:
            return 1.0, 1.0 + ROUNDING
        if self.name != "disparate_impact":
            return 1.0, tolerance + ROUNDING
        if self.positive_is_favorable:
            return 1 / (1 - tolerance), ROUNDING
        return 1 - tolerance, tolerance + ROUNDING

    def gap(self, tally: ConfusionCounts) -> float:
        """The unsigned gap over all groups."""
        self.check_groups(tally.names)
        values = self.values(tally)
        return float(self.spread(values.min(axis=1), values.max(axis=1)).max())

    def signed_gap(self, tally: ConfusionCounts, protected: np.ndarray) -> float:
        """The protected groups, pooled, minus the rest; of two measures, the one further apart."""
        values = self.values(tally.sides(protected))
        signs = np.sign(values[:, 0] - values[:, 1])
        if self.name == "disparate_impact" and not self.positive_is_favorable:
            signs = -signs
        gaps = self.spread(values.min(axis=1), values.max(axis=1))
        return float((signs * gaps)[gaps.argmax()])

    def disadvantaged(self, tally: ConfusionCounts) -> np.ndarray:
        """Which groups get the favourable label less than all do, on the measure that differs most.

        If all are alike, none is marked.
        """
        values = self.values(tally)
        widest = np.ptp(values, axis=1).argmax()
        ahead = values[widest] - np.average(values[widest], weights=tally.weight.sum(axis=1))
        return (ahead if self.positive_is_favorable else -ahead) < -ROUNDING


def is_within(gap: Any, tolerance: float) -> Any:
    """Whether a gap meets a tolerance, allowing for the rounding of a search or a solver."""
    return gap <= tolerance + 1e-8
