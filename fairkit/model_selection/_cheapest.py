"""Picking the cheapest fair candidate of a search."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import check_number, show, suggest
from fairkit._core.columns import as_keys
from fairkit._core.constraints import is_within
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.typing import Array

# The size of a normal error has a mean of this many times its own standard deviation.
_MEAN_OVER_SPREAD = np.sqrt(2 / (np.pi - 2))


def cheapest_within(
    tolerance: float, *, cost: str = "cost", fairness: str | Sequence[str] = "fairness"
) -> "_CheapestWithin":
    """A ``refit=`` callable for ``GridSearchCV`` that picks the cheapest fair candidate.

    A candidate is fair if the size of its mean fold score is within the tolerance, so a signed
    scorer's noise cancels over the folds. If none is, the fairest is taken, with a
    :class:`~fairkit.FairnessWarning`. Read more in the :doc:`guide </guides/tuning>`.

    Parameters
    ----------
    tolerance : float
        The largest gap allowed.
    cost : str, default="cost"
        The key in ``scoring`` of the score to maximise, such as a cost scorer's.
    fairness : str or list of str, default="fairness"
        The key of a fairness scorer. With several keys, all must be within the tolerance.

    Examples
    --------
    >>> results = {"mean_test_cost": [-1, -3, -2], "mean_test_fairness": [-0.2, 0.0, -0.04]}
    >>> cheapest_within(0.05)(results)
    2
    """
    check_number("tolerance", tolerance, low=0)
    if not as_keys(fairness):
        raise ValueError("fairness is empty; give the key of a fairness scorer in scoring.")
    return _CheapestWithin(tolerance, cost, tuple(as_keys(fairness)))


@dataclass(frozen=True)
class _CheapestWithin:
    """A class, not a closure, so that a fitted search pickles."""

    tolerance: float
    cost: str
    fairness: tuple[str, ...]

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        scores = _mean_scores(cv_results, "cost", self.cost)
        sizes = np.abs([_mean_scores(cv_results, "fairness", key) for key in self.fairness])
        gaps = sizes.max(axis=0)
        scored = np.flatnonzero(np.isfinite(scores) & np.isfinite(gaps))
        if not len(scored):
            raise ValueError(
                "Every candidate has a NaN score, so none can be chosen. Set error_score='raise' "
                "to see why fitting or scoring failed."
            )
        fair = scored[is_within(gaps[scored], self.tolerance)]
        if len(fair):
            return int(fair[np.lexsort((gaps[fair], -scores[fair]))[0]])
        fairest = int(scored[np.lexsort((-scores[scored], gaps[scored]))[0]])
        widest = self.fairness[sizes[:, fairest].argmax()]
        warnings.warn(
            f"No candidate is within tolerance={self.tolerance}; the fairest was taken, with a "
            f"mean gap of {gaps[fairest]:.3f}. {_noise_floor(cv_results, widest, fairest)}",
            FairnessWarning,
            stacklevel=2,
        )
        return fairest

    def __repr__(self) -> str:
        fairness = self.fairness[0] if len(self.fairness) == 1 else list(self.fairness)
        return f"cheapest_within({self.tolerance}, cost={self.cost!r}, fairness={fairness!r})"


def _mean_scores(cv_results: Mapping[str, Any], parameter: str, key: str) -> Array:
    if f"mean_test_{key}" not in cv_results:
        keys = [name.removeprefix("mean_test_") for name in cv_results if "mean_test_" in name]
        raise ValueError(
            f"cheapest_within: {parameter}={show(key)} is not a key of scoring. "
            f"{suggest(key, keys)} Give scoring as a dict with a cost and a fairness scorer."
        )
    return np.asarray(cv_results[f"mean_test_{key}"], dtype=float)


def _noise_floor(cv_results: Mapping[str, Any], key: str, candidate: int) -> str:
    folds = [
        values[candidate]
        for name, values in cv_results.items()
        if name.startswith("split") and name.partition("_test_")[2] == key
    ]
    here = ""
    if len(folds) > 1 and max(folds) <= 0:
        here = f", and very roughly {_MEAN_OVER_SPREAD * np.std(folds, ddof=1):.3f} on these"
    return (
        "Unsigned gaps on small folds have a floor of noise: an exactly fair model scores about "
        f"0.03 on five folds of 5,000 rows{here}. The noise of a classifier's signed scorer, "
        "make_fairness_scorer(..., protected_group=...), cancels over the folds."
    )
