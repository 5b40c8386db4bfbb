"""People: their hidden quality, and the features that a lender can observe."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from fairkit._core.checks import check_choice, check_number
from fairkit._core.exceptions import InputError
from fairkit._core.parallel import RandomState, make_rng
from fairkit.simulation.lending._by_group import GROUPS, ByGroup, numbers_by_group

QUALITY_MEAN = {"protected": 0.7, "other": 0.8}
GROUP_COLUMN = "protected"
COLUMNS = (
    "credit_score",
    "income",
    "debt_to_income",
    "years_employed",
    "late_payments",
    "loan_amount",
    "interest",
    GROUP_COLUMN,
)
N_FEATURE_DRAWS = len(COLUMNS) - 1


class Population:
    """The checked description of two groups of people."""

    def __init__(
        self,
        protected_share: float = 0.5,
        quality_mean: ByGroup | None = None,
        quality_sd: ByGroup = 0.15,
        quality_distribution: str = "normal",
        feature_noise: ByGroup = 1.0,
    ) -> None:
        self.share = check_number("protected_share", protected_share, low=0, high=1, exclusive=True)
        quality_mean = QUALITY_MEAN if quality_mean is None else quality_mean
        self.mean = numbers_by_group("quality_mean", quality_mean)
        self.sd = numbers_by_group("quality_sd", quality_sd)
        self.feature_noise = numbers_by_group("feature_noise", feature_noise, high=10)
        check_choice("quality_distribution", quality_distribution, ("normal", "beta"))
        self.is_beta = quality_distribution == "beta"
        for group, mean, sd in zip(GROUPS, self.mean, self.sd, strict=True):
            widest = np.sqrt(mean * (1 - mean))
            if self.is_beta and sd > 0 and sd >= widest:
                raise InputError(
                    f"No beta distribution has quality_mean={mean:g} and quality_sd={sd:g} "
                    f"(group {group!r}); use a quality_sd below {widest:.3g}."
                )

    def group_sizes(self, name: str, n_people: int) -> np.ndarray:
        """Split `n_people` between the groups."""
        n_protected = round(self.share * n_people)
        if not 0 < n_protected < n_people:
            raise InputError(
                f"protected_share={self.share:g} of {name}={n_people:,} leaves a group empty; "
                f"raise {name} or move the share towards 0.5."
            )
        return np.array([n_people - n_protected, n_protected])

    def draw_quality(self, rng: np.random.Generator, sizes: np.ndarray) -> np.ndarray:
        """Draw everyone's starting quality, the protected group last."""
        parts: list[Any] = []
        for mean, sd, size in zip(self.mean, self.sd, sizes, strict=True):
            if self.is_beta and sd > 0:
                total = mean * (1 - mean) / sd**2 - 1
                parts.append(rng.beta(mean * total, (1 - mean) * total, size))
            else:
                parts.append(rng.normal(mean, sd, size))
        quality = np.concatenate(parts)
        return quality.clip(0, 1, out=quality)

    def observe(
        self, quality: np.ndarray, protected: np.ndarray, draws: np.ndarray
    ) -> pd.DataFrame:
        """Fill in an application per person, from a row of standard normal `draws` each."""
        group = protected.astype(np.int64)
        noise = self.feature_noise[group]

        def noisy_quality(position: int, sd: float) -> np.ndarray:
            return quality + sd * noise * draws[:, position]

        income = 52_000 * np.exp(1.2 * (noisy_quality(1, 0.30) - 0.75))
        amount = np.maximum(500, (0.2 * income * np.exp(0.5 * draws[:, 5])).round(-2))
        values = (
            (300 + 500 * noisy_quality(0, 0.15)).clip(300, 850).round(),
            income.round(-2),
            expit(1.5 - 3 * noisy_quality(2, 0.25)).round(3),
            (12 * noisy_quality(3, 0.40) - 2).clip(0, 45).round(1),
            (6 * (0.9 - noisy_quality(4, 0.25))).clip(0, None).round().astype(np.int64),
            amount,
            (amount * (0.25 + 0.25 * ndtr(draws[:, 6]))).round(),
            group,
        )
        return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)), copy=False)


def draw_applicants(
    n_samples: int, random_state: RandomState = None, **settings: Any
) -> pd.DataFrame:
    """Draw a first cycle's applications, with each person's hidden ``quality`` and ``repaid``.

    :func:`~fairkit.datasets.make_lending` describes the columns and the people's `settings`,
    and splits this table into features and a target.

    Read more in the :doc:`guide </guides/lending>`.

    Examples
    --------
    >>> from fairkit.simulation.lending import draw_applicants
    >>> draw_applicants(4, 0, quality_mean=0.5, quality_sd=0)["quality"].tolist()
    [0.5, 0.5, 0.5, 0.5]
    """
    population = Population(**settings)
    sizes = population.group_sizes("n_samples", n_samples)
    rng = make_rng(random_state)
    people = rng.permutation(n_samples)
    quality = population.draw_quality(rng, sizes)[people]
    draws = rng.standard_normal((n_samples, N_FEATURE_DRAWS))
    frame = population.observe(quality, people >= sizes[0], draws)
    frame["repaid"] = (rng.random(n_samples) < quality).astype(np.int64)
    return frame.assign(quality=quality)
