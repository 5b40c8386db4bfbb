"""From a simulation's periods to steady-state estimates with standard errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import correlate

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter
from fairkit.simulation.market._behavior import EMPLOYERS, GROUPS, SKILLS
from fairkit.simulation.market._results import MarketResult
from fairkit.simulation.market._simulation import Meetings, Simulation

_OUTCOMES = ("correct", "wrong", "unidentified")
_HISTORY = ("majority_hires", "minority_hires", "minority_meetings", "biased_meetings")


@dataclass(frozen=True)
class Estimate:
    """Means over agents, with each cohort's influence on them along the first axis.

    A sum or difference of means has the same sum or difference of influences, so that errors which
    two groups or two runs share cancel.
    """

    value: np.ndarray
    influence: np.ndarray
    bandwidth: int

    @classmethod
    def of_mean(cls, totals: np.ndarray, counts: np.ndarray, bandwidth: int) -> "Estimate":
        """The mean per agent, from each cohort's total and its number of agents."""
        value = totals.sum(axis=0) / counts.sum(axis=0)
        return cls(value, (totals - value * counts) / counts.sum(axis=0), bandwidth)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influence - other.influence, self.bandwidth)

    def __matmul__(self, weights: np.ndarray) -> "Estimate":
        return Estimate(self.value @ weights, self.influence @ weights, self.bandwidth)

    @property
    def se(self) -> np.ndarray:
        """Newey-West standard errors."""
        return np.apply_along_axis(_newey_west_se, 0, self.influence, self.bandwidth)

    @property
    def batch_means_se(self) -> np.ndarray:
        """Overlapping batch means, for figures on which one cohort's gain is the next one's loss.

        A policy tests only so many employers at a time, and their labels come in waves a lifetime
        long. Both cancel in batches of whole lifetimes, from which these errors come.
        """
        n = len(self.influence)
        width = self.bandwidth * min(2, n // (4 * self.bandwidth))
        if not width:  # too few batches to measure their spread
            return self.se
        batches = sliding_window_view(self.influence, width, axis=0).sum(axis=-1)
        return np.sqrt((batches**2).mean(axis=0) * n / width / (1 - width / n))


def _newey_west_se(influence: np.ndarray, bandwidth: int) -> float:
    """With Bartlett weights, since overlapping cohorts share employers. At least the iid error."""
    n = len(influence)
    width = max(1, min(bandwidth, n // 4))
    products = correlate(influence, influence)[n - 1 : n - 1 + width]
    weights = 1 - np.arange(width) / width
    # The divisors undo the shrinkage that comes from estimating the mean on the same cohorts.
    overlapping = (2 * weights @ products - products[0]) / (1 - width / n)
    return float(np.sqrt(max(overlapping, products[0] / (1 - 1 / n))))


class SteadyState:
    """Runs a simulation, and measures the cohorts who arrive after the warm-up and live it out.

    Workers' totals are indexed by [cohort, skill, group], and employers' by [cohort, type].
    """

    def __init__(
        self, simulation: Simulation, n_periods: int, warm_up: int, *, verbose: bool
    ) -> None:
        self._warm_up = warm_up
        self._lifetime = lifetime = simulation.market.lifetime
        self._n_cohorts = n_cohorts = n_periods - lifetime + 1 - warm_up
        self._weights = simulation.market.discount ** np.arange(lifetime + 1.0)

        self._n_workers, self._discounted_hires = np.zeros((2, n_cohorts, 2, 2))
        self._n_employers, self._utility = np.zeros((2, n_cohorts, 2))
        self._outcomes = np.zeros((n_cohorts, 2, len(_OUTCOMES)))
        self._hires_by_age = np.zeros((lifetime, 2, 2))
        self._history = np.zeros((n_periods, len(_HISTORY)), dtype=np.int64)

        # Each live employer's discounted utility so far; the last entry takes the unmatched.
        utility_so_far = np.zeros(len(simulation.log_ratio) + 1)
        for meetings in simulation.periods(n_periods, verbose=verbose):
            self._count_hires(simulation, meetings)
            weights = self._weights[simulation.employer_age[meetings.employer]]
            utility_so_far[meetings.employer] += meetings.utility * weights
            self._count_leaving_employers(simulation, utility_so_far)
        self._check_all_kinds_seen()

    def _count_hires(self, simulation: Simulation, meetings: Meetings) -> None:
        shape = (self._lifetime, simulation.n_new_workers)
        high, minority = simulation.high.reshape(shape), simulation.minority.reshape(shape)
        kinds = np.array([[skill & ~minority, skill & minority] for skill in (high, ~high)])
        hires = np.count_nonzero(kinds & meetings.hired.reshape(shape), axis=-1).transpose(2, 0, 1)
        self._history[simulation.period - 1] = (
            *hires.sum(axis=(0, 1)),
            np.count_nonzero(simulation.minority & (meetings.employer >= 0)),
            np.count_nonzero(simulation.minority & meetings.discriminating),
        )

        age = simulation.worker_age[:: simulation.n_new_workers]
        cohort = simulation.period - age - self._warm_up
        rows = np.flatnonzero((cohort >= 0) & (cohort < self._n_cohorts))
        self._discounted_hires[cohort[rows]] += hires[rows] * self._weights[age[rows], None, None]
        self._hires_by_age[age[rows] - 1] += hires[rows]
        for row in rows[age[rows] == 1]:
            self._n_workers[cohort[row]] = kinds[:, :, row].sum(axis=-1)

    def _count_leaving_employers(self, simulation: Simulation, utility_so_far: np.ndarray) -> None:
        arrival = simulation.period - self._lifetime + 1
        leaving = simulation.cohort(arrival, simulation.n_new_employers)
        labels = self._labels(simulation)[leaving]
        cohort = arrival - 1 - self._warm_up
        if cohort >= 0:
            types = simulation.discriminating[leaving].astype(np.intp)
            outcomes = np.select([labels == 0, (labels > 0) == types], [2, 0], 1)
            self._n_employers[cohort] = np.bincount(types, minlength=2)
            self._utility[cohort] = np.bincount(types, utility_so_far[leaving], minlength=2)
            self._outcomes[cohort].flat = np.bincount(3 * types + outcomes, minlength=6)
        utility_so_far[leaving] = 0

    def _labels(self, simulation: Simulation) -> np.ndarray:
        labels = np.asarray(simulation.policy.identify(simulation.platform()))
        if labels.shape != simulation.log_ratio.shape or labels.dtype.kind not in "if":
            raise InputError(
                f"identify() of policy {show(simulation.policy.name)} returned "
                f"{labels.dtype} values of shape {labels.shape}. It must return 1, -1 or 0 for "
                f"each of the {len(simulation.log_ratio):,} employers."
            )
        return labels

    def _check_all_kinds_seen(self) -> None:
        for (skill, group), count in np.ndenumerate(self._n_workers.sum(axis=0)):
            if count == 0:
                raise InputError(
                    f"No {SKILLS[skill]}-skilled {GROUPS[group]} worker lived a whole life after "
                    "the warm-up. Raise ",
                    *(Parameter("n_arrivals"), " or ", Parameter("n_periods"), "."),
                )

    @property
    def welfare(self) -> Estimate:
        """Workers' welfare, by [skill, group]."""
        return Estimate.of_mean(self._discounted_hires, self._n_workers, self._lifetime)

    def mean_welfare(self, high_skill_share: float) -> Estimate:
        """Workers' welfare by group, averaged over the skills."""
        by_skill, shares = self.welfare, np.array([high_skill_share, 1 - high_skill_share])
        return Estimate(shares @ by_skill.value, shares @ by_skill.influence, self._lifetime)

    def result(self, name: str) -> MarketResult:
        """The estimates as tables, for the policy called `name`."""
        welfare = self.welfare @ np.array([[1, 0, 1], [0, 1, -1]])
        by_skill: dict[str, Any] = {
            "index": pd.Index(SKILLS, name="skill"),
            "columns": [*GROUPS, "gap"],
        }
        seen = self._n_employers.any(axis=0)
        types = pd.Index(EMPLOYERS, name="employer")[seen]
        counts = self._n_employers[:, seen]
        utility = Estimate.of_mean(self._utility[:, seen], counts, self._lifetime)
        outcomes = Estimate.of_mean(self._outcomes[:, seen], counts[..., None], self._lifetime)
        rates = self._hires_by_age / self._n_workers.sum(axis=0)
        periods = pd.RangeIndex(1, len(self._history) + 1, name="period")
        return MarketResult(
            policy=name,
            welfare=pd.DataFrame(welfare.value, **by_skill),
            welfare_se=pd.DataFrame(welfare.se, **by_skill),
            employer_welfare=pd.Series(utility.value, types, name="welfare"),
            employer_welfare_se=pd.Series(utility.se, types, name="welfare_se"),
            identification=pd.DataFrame(outcomes.value, types, list(_OUTCOMES)),
            identification_se=pd.DataFrame(outcomes.batch_means_se, types, list(_OUTCOMES)),
            hiring_by_period=by_skill_and(rates.transpose(1, 2, 0), "period", first=1),
            history=pd.DataFrame(self._history, periods, list(_HISTORY)),
            warm_up=self._warm_up,
            n_workers=int(self._n_workers.sum()),
        )


def by_skill_and(values: np.ndarray, level: str, *, first: int) -> pd.DataFrame:
    """Lay out values[skill, group, step] with a row per skill and step, and the gap."""
    steps = range(first, first + values.shape[-1])
    table = pd.DataFrame(
        values.transpose(0, 2, 1).reshape(-1, 2),
        index=pd.MultiIndex.from_product([SKILLS, steps], names=["skill", level]),
        columns=list(GROUPS),
    )
    return table.assign(gap=table["majority"] - table["minority"])
