"""How firms decide and refit during a batch of runs. Arrays are runs by applicants."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairkit.simulation.lending._by_group import numbers_by_group
from fairkit.simulation.lending._classifier import ClassifierAdapter
from fairkit.simulation.lending._firm import Firm
from fairkit.simulation.lending._population import N_FEATURE_DRAWS, Population
from fairkit.simulation.lending._random_streams import RandomStreams


@dataclass
class Applicants:
    """The people who apply in one cycle."""

    quality: np.ndarray
    protected: np.ndarray
    population: Population
    feature_stream: RandomStreams

    @cached_property
    def features(self) -> pd.DataFrame:
        """Their applications, run after run. Every firm reads the same ones."""
        draws = self.feature_stream.normal(self.quality.shape[1], N_FEATURE_DRAWS)
        return self.population.observe(
            self.quality.ravel(), self.protected.ravel(), draws.reshape(-1, N_FEATURE_DRAWS)
        )

    def per_applicant(self, by_group: np.ndarray) -> np.ndarray:
        """Give each applicant their group's value."""
        other, protected = by_group
        return other if other == protected else by_group.take(self.protected.view(np.int8))


class ThresholdLender:
    """The paper's firm: quality plus noise, against a threshold."""

    def __init__(self, firm: Firm, stream: RandomStreams, noise: str) -> None:
        self.stream = stream
        self.threshold = numbers_by_group("threshold", firm.threshold)
        error = 1 - numbers_by_group("sophistication", firm.sophistication)
        self.sd = np.sqrt(error) if noise == "variance" else error

    def approve(self, applicants: Applicants, applied: np.ndarray) -> np.ndarray:
        """Decide on those who `applied` here."""
        estimate = self.stream.normal(applied.shape[1])
        estimate *= applicants.per_applicant(self.sd)
        estimate += applicants.quality
        return (estimate > applicants.per_applicant(self.threshold)) & applied


class ClassifierLender:
    """A firm that asks a classifier. One that refits serves a single run."""

    def __init__(self, firm: Firm, stream: RandomStreams) -> None:
        self.rng = stream.generators[0]
        self.adapter = ClassifierAdapter(
            firm.estimator, firm.threshold, firm.favorable_label, firm.training_data
        )
        self.model = self.adapter.start(self._next_seed())
        self.refit_every = firm.refit_every
        window = None if firm.refit_window is None else int(firm.refit_window)
        self.loans: deque[tuple[pd.DataFrame, np.ndarray]] = deque(maxlen=window)
        self.failed_refits: list[str] = []

    def approve(self, applicants: Applicants, applied: np.ndarray) -> np.ndarray:
        """Decide on those who `applied` here."""
        approved = np.zeros_like(applied)
        rows = applicants.features if applied.all() else applicants.features[applied.ravel()]
        if len(rows):
            approved[applied] = self.adapter.approve(self.model, rows, self._next_seed())
        return approved

    def learn(
        self, cycle: int, applicants: Applicants, lent: np.ndarray, repaid: np.ndarray
    ) -> None:
        """Book the loans of `cycle`, and refit if it is time."""
        if self.refit_every is None:
            return
        self.loans.append((applicants.features[lent.ravel()], repaid[lent]))
        if cycle % self.refit_every == 0:
            try:
                self.model = self.adapter.refit(list(self.loans), self._next_seed())
            except ValueError as error:
                # A thin loan book is an outcome of the market, and must not end the other runs.
                self.failed_refits.append(str(error))

    def _next_seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))
