"""What every family's fit gives, and the Wald tests that follow from it."""

from dataclasses import dataclass

import numpy as np

from fairkit._core.typing import Array
from fairkit.stats._mixed.equations import Equations

CONVERGED = 0.05  # the most standard errors between the estimates and the optimum
_MANY_DF = 1_000  # beyond it, a family with no error df has its z test, which differs by 0.1%
HUGE_SD = 8.0  # in logits: half of all subjects then have odds beyond 200 to 1


@dataclass(frozen=True)
class Covariance:
    """The estimates' covariance, and how well it is itself known."""

    matrix: Array
    # Its changes over one standard error of each of some independent variance parameters.
    jacobian: Array | None = None
    df_residual: float = np.inf

    def variance(self, rows: Array) -> Array:
        """That of each row's weighted sum of the estimates."""
        return ((rows @ self.matrix) * rows).sum(axis=1)

    def df(self, rows: Array) -> Array:
        """Satterthwaite's degrees of freedom for each row, or infinity for a z test."""
        if self.jacobian is None or not len(self.jacobian):
            return np.full(len(rows), float(self.df_residual))
        noise = sum(((rows @ change) * rows).sum(axis=1) ** 2 for change in self.jacobian)
        with np.errstate(divide="ignore", invalid="ignore"):
            df = 2 / (noise / self.variance(rows) ** 2 + 2 / self.df_residual)
        return np.where((df > _MANY_DF) & np.isinf(self.df_residual), np.inf, df)

    def whiten(self, rows: Array) -> Array:
        """Rows for the same hypothesis whose estimates are independent, with variances of one."""
        rows = np.linalg.eigh(rows @ self.matrix @ rows.T)[1].T @ rows
        return rows / np.sqrt(self.variance(rows))[:, None]

    def joint_df(self, whitened: Array) -> float:
        """The error df of an F test (Fai and Cornelius, 1996)."""
        df = self.df(whitened)
        if np.isinf(df).all() or df.max() - df.min() < 1e-8:
            return df[0]
        if df.min() <= 2:
            return 2.0
        excess = (2 / (df - 2)).sum()
        return 2 * (len(df) + excess) / excess


@dataclass(frozen=True)
class WorkingModel:
    """The linear model, or another family's linear approximation, that robust errors come from."""

    columns: Array  # X, and then the residuals
    weighted: Array  # the same, times V⁻¹
    covariance: Array  # (X'V⁻¹X)⁻¹
    variance: float  # of the error, in which unit V is
    entries: Array  # of M
    leverages: Array  # each entry's part in its row's m'A⁻¹m

    @classmethod
    def of(cls, equations: Equations, variance: float) -> "WorkingModel":
        entries = equations.precision.design.entries
        return cls(
            np.column_stack([equations.columns[:, :-1], equations.residuals]),
            np.column_stack([equations.weighted[:, :-1], equations.weighted_residuals]),
            equations.covariance,
            variance,
            entries,
            entries * equations.precision.leverages,
        )


@dataclass(frozen=True)
class Fit:
    """Estimates for the orthogonal fixed columns, then an ordinal model's centred cut points."""

    estimates: Array
    wald: Covariance  # as R has it
    small_sample: Covariance  # from the restricted likelihood
    working: WorkingModel
    log_likelihood: float
    n_parameters: int
    factors: list[Array]  # each random block's Λ, in units of the error's SD if there is one
    effects: list[Array]  # each random block's conditional modes: levels × orthogonal columns
    converged: bool
    residual_sd: float | None = None
    dispersion: float | None = None
    separated_directions: Array | None = None  # columns along which the estimates have no bound

    @property
    def has_unbounded_variance(self) -> bool:
        """Whether the random effects alone predict the answers, which defeats Laplace's method."""
        return self.residual_sd is None and any(np.linalg.norm(f) > HUGE_SD for f in self.factors)

    def is_bounded(self, rows: Array) -> Array:
        """Whether each row's weighted sum of the estimates has a finite value."""
        if self.separated_directions is None:
            return np.isfinite(rows.sum(axis=1))
        along = np.abs(rows @ self.separated_directions).max(axis=1)
        return along <= 1e-4 * np.linalg.norm(rows, axis=1)
