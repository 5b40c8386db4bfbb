"""Estimates that carry their own sampling error, so that any contrast of them can be tested."""

from dataclasses import dataclass

import numpy as np

from fairkit._core.typing import Array

#: Relative sizes below this are what rounding leaves of zero.
ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Statistic:
    """A weighted mean or a ratio, linearised: what each row and each case adds to its error."""

    value: float
    #: For each row: whether it is used, and its jackknife residual with the cases held fixed.
    used: Array
    residuals: Array
    #: For each case: its sum of scores, and its share of `total_weight`.
    case_scores: Array
    leverage: Array
    total_weight: float
    #: For a ratio: the derivative of each person's residuals by the true value, and the bias.
    derivative: Array | None = None
    bias: float = 0.0


@dataclass(frozen=True)
class Estimate:
    """A linear combination of statistics. Estimates can be added, subtracted and scaled."""

    coefficients: dict[Statistic, float]

    @property
    def value(self) -> float:
        """The estimate, corrected for the bias of its ratios."""
        return sum(c * (part.value - part.bias) for part, c in self.coefficients.items())

    @property
    def used(self) -> Array:
        """The rows that it rests on."""
        return np.any([part.used for part in self.coefficients], axis=0)

    def __add__(self, other: "Estimate") -> "Estimate":
        sums = dict(self.coefficients)
        for part, coefficient in other.coefficients.items():
            sums[part] = sums.get(part, 0.0) + coefficient
        return Estimate({part: c for part, c in sums.items() if abs(c) > ROUNDING})

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + -1.0 * other

    def __rmul__(self, factor: float) -> "Estimate":
        return Estimate({part: factor * c for part, c in self.coefficients.items()})
