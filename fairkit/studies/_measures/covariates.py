"""Regression adjustment for what is known about people, with a slope for each arm (Lin, 2013)."""

import numpy as np

from fairkit._core.typing import Array
from fairkit.studies._measures.estimate import ROUNDING


class CovariateAdjustment:
    """Moves a statistic to where its people's `covariates` would equal everybody's mean.

    `covariates` has a row per person. With `slope`, it gives that column's coefficient instead.
    """

    def __init__(self, covariates: Array, slope: int | None = None) -> None:
        self.slope = slope
        self._scales = np.where(np.ptp(covariates, axis=0) > 0, covariates.std(axis=0), 1)
        self._standardized = (covariates - covariates.mean(axis=0)) / self._scales

    def apply(
        self, value: float, scores: Array, shares: Array, people: Array
    ) -> tuple[float, Array]:
        """The adjusted value and its rows' scores, from a regression weighted by their `shares`."""
        weights, sums = (np.bincount(people, x, len(self._standardized)) for x in (shares, scores))
        center = weights @ self._standardized
        design = self._standardized - center
        covariance = design.T @ (weights[:, None] * design)
        # A covariate that does not vary among these people has no slope, and is left out.
        eigenvalues, vectors = np.linalg.eigh(covariance)
        varies = eigenvalues > ROUNDING
        inverse = vectors[:, varies] / eigenvalues[varies] @ vectors[:, varies].T
        slopes = inverse @ (sums @ design)
        if varies.sum() + 1 >= np.count_nonzero(weights):
            return np.nan, scores  # the covariates fit these people exactly
        if self.slope is None:
            value, calibration = value - center @ slopes, 1 - design @ inverse @ center
        elif np.isclose((inverse @ covariance)[self.slope, self.slope], 1):
            scale = self._scales[self.slope]
            value, calibration = slopes[self.slope] / scale, design @ inverse[self.slope] / scale
        else:
            return np.nan, scores
        # Fitting the slopes shrinks each person's residual by their leverage, which HC3 undoes.
        left = 1 - weights - weights * (design @ inverse * design).sum(axis=1)
        inflation = np.divide(1 - weights, left, out=np.zeros_like(left), where=left > ROUNDING)
        residuals = scores - shares * (design @ slopes)[people]
        return value, (calibration * inflation)[people] * residuals
