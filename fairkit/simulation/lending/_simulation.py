"""The cycle of applying, approving and repaying, for a batch of runs side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairkit.simulation.lending._firm import Firm
from fairkit.simulation.lending._lenders import Applicants, ClassifierLender, ThresholdLender
from fairkit.simulation.lending._matching import Matching
from fairkit.simulation.lending._population import Population
from fairkit.simulation.lending._random_streams import RandomStreams
from fairkit.simulation.lending._result import MEASURES

_PEOPLE, _APPLICATIONS, _FEATURES, _FIRST_FIRM = range(4)


@dataclass(frozen=True)
class Simulation:
    """An ecosystem whose parameters have been checked."""

    firms: dict[str, Firm]
    population: Population
    matching: Matching
    group_sizes: np.ndarray
    n_applicants: int
    reward: float
    penalty: float
    noise: str

    def batch_size(self, n_cycles: int) -> int:
        """How many runs go side by side: enough to spread NumPy's overhead, in little memory."""
        if any(firm.refit_every for firm in self.firms.values()):
            return 1
        largest = min(
            10_000 // self.n_applicants,
            1_000_000 // int(self.group_sizes.sum()),
            50_000 // (n_cycles * (len(self.firms) + 1)),
        )
        return max(1, min(25, largest))

    def simulate(self, seeds: Sequence[int], n_cycles: int) -> tuple[np.ndarray, Counter]:
        """Run once per seed. Gives the counts, and the failed refits by firm and reason.

        Counts are runs × cycles × firms (the ecosystem last) × measures × groups × 2, where the
        last axis holds a numerator and its denominator.
        """
        people, choices = RandomStreams(seeds, _PEOPLE), RandomStreams(seeds, _APPLICATIONS)
        features = RandomStreams(seeds, _FEATURES)
        lenders = [
            ThresholdLender(firm, RandomStreams(seeds, purpose), self.noise)
            if firm.estimator is None
            else ClassifierLender(firm, RandomStreams(seeds, purpose))
            for purpose, firm in enumerate(self.firms.values(), start=_FIRST_FIRM)
        ]
        models = {
            i: lender for i, lender in enumerate(lenders) if isinstance(lender, ClassifierLender)
        }
        quality = np.array(
            [self.population.draw_quality(rng, self.group_sizes) for rng in people.generators]
        )
        n_other, n_people = self.group_sizes.cumsum()
        # Updated from each cycle's changes, so that a cycle's time does not depend on n_people.
        total_quality = np.add.reduceat(quality, [0, n_other], axis=1)
        quality = quality.reshape(-1)
        run_starts = n_people * np.arange(len(seeds))[:, None]
        counts = np.ones((len(seeds), n_cycles, len(lenders) + 1, len(MEASURES), 2, 2))

        for cycle in range(1, n_cycles + 1):
            chosen = people.subset(n_people, self.n_applicants)
            protected = chosen >= n_other
            chosen += run_starts
            before = quality[chosen]
            applicants = Applicants(before, protected, self.population, features)
            repayment_draw, tie_break_draw = people.uniform(2, self.n_applicants).swapaxes(0, 1)

            applied = self.matching.apply(protected, choices)
            approved = np.array(
                [lender.approve(applicants, applied[i]) for i, lender in enumerate(lenders)]
            )
            lent, service_cost = self.matching.accept(approved, tie_break_draw)
            would_repay = repayment_draw < before
            repaid = repayment_draw < before - service_cost

            fractions = _count_by_group(applied, approved, lent, protected, would_repay, repaid)
            fractions["quality"] = (total_quality[:, None], self.group_sizes)
            for position, measure in enumerate(MEASURES):
                cell = counts[:, cycle - 1, :, position]
                cell[..., 0], cell[..., 1] = fractions[measure]

            step = np.where(repaid, self.reward, -self.penalty) * approved.any(axis=0)
            quality[chosen] = after = (before + step).clip(0, 1)
            for group, members in enumerate((~protected, protected)):
                total_quality[:, group] += ((after - before) * members).sum(axis=1)
            if cycle < n_cycles:
                for i, model in models.items():
                    model.learn(cycle, applicants, lent[i], repaid)

        names = list(self.firms)
        return counts, Counter(
            (names[i], reason) for i in models for reason in models[i].failed_refits
        )


def _count_by_group(
    applied: np.ndarray,
    approved: np.ndarray,
    lent: np.ndarray,
    protected: np.ndarray,
    would_repay: np.ndarray,
    repaid: np.ndarray,
) -> dict[str, tuple[np.ndarray, np.ndarray | int]]:
    """Count each measure's numerator and denominator, as runs × firms × groups."""
    groups = np.array([~protected, protected])

    def split(mask: np.ndarray, outcome: np.ndarray) -> np.ndarray:
        # Packed into bits, eight people are counted at once.
        by_firm = np.packbits(mask, axis=-1)
        by_firm = np.concatenate([by_firm, np.bitwise_or.reduce(by_firm, keepdims=True)])
        cells = np.packbits([groups & ~outcome, groups & outcome], axis=-1)
        counts = np.bitwise_count(by_firm[:, None, None] & cells).sum(axis=-1, dtype=np.uint32)
        return counts.transpose(1, 3, 0, 2)

    negatives, positives = split(applied, would_repay)
    false_positives, true_positives = split(approved, would_repay)
    defaults, repayments = split(lent, repaid)
    return {
        "tpr": (true_positives, positives),
        "fpr": (false_positives, negatives),
        "approval": (true_positives + false_positives, positives + negatives),
        "loans": (defaults + repayments, 1),
        "defaults": (defaults, 1),
    }
