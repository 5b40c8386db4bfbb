"""From the counts of many runs to rates with standard errors, in constant memory."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import add

import numpy as np
import pandas as pd
from sklearn.exceptions import UndefinedMetricWarning

from fairkit._core.checks import listing
from fairkit._core.exceptions import Message, Parameter

ECOSYSTEM = "ecosystem"
# Each measure, with the name of its gap if it has one.
MEASURES = {
    "tpr": "tpr_gap",
    "approval": "parity_gap",
    "fpr": "fpr_gap",
    "quality": "quality_gap",
    "loans": None,
    "defaults": None,
}


@dataclass(frozen=True)
class LendingResult:
    """What :meth:`LendingEcosystem.run <fairkit.simulation.LendingEcosystem.run>` measured.

    The tables share these columns. A gap is the other group's value minus the protected
    group's, so it is positive when the protected group is worse off. A firm's rates are among
    its own applicants; the ecosystem approves whoever any firm approves.

    ``tpr_protected``, ``tpr_other``, ``tpr_gap``
        The share approved among applicants who would repay.
    ``approval_protected``, ``approval_other``, ``parity_gap``
        The share approved among all applicants.
    ``fpr_protected``, ``fpr_other``, ``fpr_gap``
        The share approved among applicants who would default.
    ``quality_protected``, ``quality_other``, ``quality_gap``
        Mean quality in the whole population as the cycle begins; the same for every firm.
    ``loans_protected``, ``loans_other``, ``defaults_protected``, ``defaults_other``
        Loans made, and those not repaid, per cycle.

    Read more in the :doc:`guide </guides/lending>`.

    Attributes
    ----------
    summary : DataFrame
        A row per ``cycle`` (from 1) and ``firm`` (``"ecosystem"`` for the system). Rates pool
        the applicants of all runs. Each column has its standard error over runs beside it, such
        as ``tpr_gap_se``.
    overall : DataFrame
        The same over all cycles together, indexed by firm.
    runs : DataFrame or None
        With ``keep_runs=True``, a row per ``run``, ``cycle`` and ``firm``. A rate is NaN where
        that run and cycle had nobody to measure it on.
    n_runs : int
        The number of runs.

    Notes
    -----
    Over R runs with numerators ``x[r]`` and denominators ``n[r]``, a rate is the ratio estimator
    ``p = Σ x[r] / Σ n[r]``. By the delta method its variance is
    ``R / (R − 1) × Σ (x[r] − p n[r])² / (Σ n[r])²``. A gap's variance also takes in the covariance
    of the two groups' rates.

    References
    ----------
    Cochran (1977), Sampling Techniques, 3rd edition, chapter 6.

    Examples
    --------
    >>> from fairkit.simulation import Firm, LendingEcosystem
    >>> result = LendingEcosystem([Firm(0.7, 0.9)]).run(n_runs=10, random_state=0)
    >>> print(f"{result.overall.loc['ecosystem', 'tpr_gap']:.1f}")
    0.2
    """

    summary: pd.DataFrame = field(repr=False)
    overall: pd.DataFrame
    runs: pd.DataFrame | None = field(repr=False)
    n_runs: int

    def __repr__(self) -> str:
        shown = ["tpr_protected", "tpr_other", "tpr_gap", "tpr_gap_se", "parity_gap"]
        heading = f"LendingResult of {self.n_runs} runs, over {self.summary['cycle'].max()} cycles"
        return f"{heading}\n{self.overall[shown].round(4)}"


@dataclass
class Moments:
    """Sums over runs of the counts and of their products: all that standard errors need."""

    n_runs: int
    n_defined: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray) -> "Moments":
        """Sum over the first axis."""
        flat = counts.reshape(*counts.shape[:-2], 4)
        return cls(
            n_runs=len(counts),
            n_defined=(counts[..., 1] > 0).sum(axis=0),
            sums=counts.sum(axis=0),
            products=np.einsum("r...i,r...j->...ij", flat, flat),
        )

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*map(add, vars(self).values(), vars(other).values()))

    def columns(self) -> dict[str, np.ndarray]:
        """Give each ratio of sums, and its standard error by the delta method."""
        rates = _divide(self.sums)
        # A run's influence on a rate is (numerator - rate × denominator) / all denominators.
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = np.stack([np.ones_like(rates), -rates], axis=-1) / self.sums[..., 1:]
        weights[self.n_defined < 2] = np.nan
        products = self.products.reshape(*self.sums.shape, 2, 2)
        covariance = np.einsum("...gi,...gihj,...hj->...gh", weights, products, weights)
        covariance *= self.n_runs / max(1, self.n_runs - 1)
        variances = np.diagonal(covariance, axis1=-2, axis2=-1)
        gap_variance = variances.sum(axis=-1) - 2 * covariance[..., 0, 1]
        errors = _name(np.sqrt(variances.clip(0)), np.sqrt(gap_variance.clip(0)))
        columns = {}
        for name, values in _name_rates(rates).items():
            columns[name], columns[f"{name}_se"] = values, errors[name]
        return columns


@dataclass
class BatchTotals:
    """What a worker sends back. `counts` is empty unless the runs are kept."""

    by_cycle: Moments
    overall: Moments
    counts: list[np.ndarray]
    failures: Counter[tuple[str, str]]  # of refits, by firm and reason

    def merge(self, later: "BatchTotals") -> "BatchTotals":
        """Add the next batch of runs."""
        self.by_cycle += later.by_cycle
        self.overall += later.overall
        self.counts += later.counts
        self.failures += later.failures
        return self

    def result(self, firms: Sequence[str]) -> LendingResult:
        """Lay the figures out as tables."""
        names, n_runs = [*firms, ECOSYSTEM], self.overall.n_runs
        cycles = range(1, len(self.by_cycle.sums) + 1)
        summary = _table(self.by_cycle.columns(), cycle=cycles, firm=names)
        _warn_of_undefined(summary, n_runs)
        runs = None
        if self.counts:
            rates = _name_rates(np.concatenate([_divide(batch) for batch in self.counts]))
            runs = _table(rates, run=range(1, n_runs + 1), cycle=cycles, firm=names)
        by_firm = _table(self.overall.columns(), firm=names).set_index("firm")
        return LendingResult(summary, by_firm, runs, n_runs)


def _divide(counts: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return counts[..., 0] / counts[..., 1]


def _name_rates(rates: np.ndarray) -> dict[str, np.ndarray]:
    return _name(rates, rates[..., 0] - rates[..., 1])


def _name(by_group: np.ndarray, gaps: np.ndarray) -> dict[str, np.ndarray]:
    columns = {}
    for position, (measure, gap) in enumerate(MEASURES.items()):
        columns[f"{measure}_protected"] = by_group[..., position, 1].ravel()
        columns[f"{measure}_other"] = by_group[..., position, 0].ravel()
        if gap:
            columns[gap] = gaps[..., position].ravel()
    return columns


def _table(columns: dict[str, np.ndarray], **keys: Sequence[object]) -> pd.DataFrame:
    index = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    return pd.DataFrame(columns, index=index).reset_index()


class _UndefinedRate(Message, UndefinedMetricWarning):
    """A rate or its standard error had too few applicants."""


def _warn_of_undefined(summary: pd.DataFrame, n_runs: int) -> None:
    def warn(*parts: str | Parameter) -> None:
        warnings.warn(_UndefinedRate(*parts), stacklevel=5)

    def describe(missing: pd.DataFrame) -> str:
        firms = summary["firm"][missing.any(axis=1)].unique()
        return f"{listing(missing.columns[missing.any()])} are NaN for {listing(firms, most=3)}"

    errors = summary.filter(regex="_se$")
    undefined = summary[errors.columns.str.removesuffix("_se")].isna()
    lacks_error = errors.isna() & ~undefined.to_numpy()
    if undefined.any(axis=None):
        warn(
            f"{describe(undefined)} in cycles when no applicant of that kind came in any run. "
            "If apply_to does not keep them away, raise n_applicants or ",
            Parameter("n_runs"),
            ".",
        )
    if n_runs == 1:
        warn(
            "Standard errors are NaN with ",
            Parameter("n_runs", 1),
            "; use at least 2 runs to get them.",
        )
    elif lacks_error.any(axis=None):
        warn(
            f"{describe(lacks_error)} in cycles when only one run had an applicant of that kind; "
            "raise n_applicants or ",
            Parameter("n_runs"),
            ".",
        )
