"""Repeated train-test splits, and inference that allows for their overlap."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from fairkit._core.checks import check_number
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.splitting import stratified_split
from fairkit._core.typing import Array, Estimator
from fairkit._meta.fitting import is_frozen

# No interval reaches past what its measure can be. Those not listed, such as a cost
# that may be a gain, run from zero up unless some split is below zero.
_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["price", "rmse_price"], (-np.inf, np.inf)),
    "r2": (-np.inf, 1),
    "signed_gap": (-1, 1),
    **dict.fromkeys(["gap", "auroc", "auprc", "balanced_accuracy", "f1"], (0, 1)),
    **dict.fromkeys(["impact_ratio", "selection_rate"], (0, 1)),
}


@dataclass(frozen=True)
class Split:
    """A problem's training and test rows, and a seed for whatever else is random on them."""

    problem: Any
    train_rows: Array
    test_rows: Array
    seed: int
    #: Work that several methods need, done by the first of them.
    shared: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def draw(cls, problem: Any, test_size: float, random_state: RandomState) -> "Split":
        """Put `test_size` of each of the problem's strata among the test rows."""
        check_number("test_size", test_size, low=0, high=1, exclusive=True)
        for_rows, seed = draw_seeds(random_state, 2)
        return cls(problem, *stratified_split(problem.strata, test_size, for_rows), seed)

    @cached_property
    def train(self) -> Any:
        """The problem on the training rows."""
        return self.problem.take(self.train_rows)

    @cached_property
    def test(self) -> Any:
        """The problem on the test rows."""
        return self.problem.take(self.test_rows)


def seeded(estimator: Estimator, seed: int) -> Any:
    """A clone in which every `random_state` that was left unset is `seed`."""
    model = clone(estimator)
    parts = {"": model} | {f"{name}__": part for name, part in model.get_params().items()}
    for part in parts.values():
        if not is_frozen(part) and getattr(part, "random_state", 0) is None:
            part.random_state = seed
    return model


def mean_over_splits(values: pd.DataFrame, test_size: float) -> pd.DataFrame:
    """For each column (the rows are splits): ``mean``, 95% ``low`` and ``high``, and ``p`` for 0.

    Splits share rows, so their mean is far less certain than if they were independent. This is
    Nadeau and Bengio's (2003) corrected resampled t-test.
    """
    n, mean = len(values), values.mean()
    if "impact_ratio" in values:  # else it would be of other splits than the gap beside it
        mean["impact_ratio"] = values["impact_ratio"].mean(skipna=False)
    error = values.std() * np.sqrt(1 / n + test_size / (1 - test_size))
    half = stats.t.ppf(0.975, n - 1) * error
    t = (mean.abs() / error).where(mean != 0, 0.0)
    p = 2 * stats.t.sf(t, n - 1)
    return pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half, "p": p})


def summarize(splits: pd.DataFrame, test_size: float) -> pd.DataFrame:
    """From rows indexed (name, split) to a row per name: each mean, its ``_low`` and ``_high``."""
    rows = {}
    for name, own in splits.groupby(level=0, sort=False):
        means = mean_over_splits(own, test_size)
        floors, ceilings = np.transpose([_range(m, splits[m]) for m in means.index])
        means["low"], means["high"] = means["low"].clip(floors), means["high"].clip(None, ceilings)
        rows[name] = {
            f"{measure}{suffix}": means.at[measure, column]
            for measure in means.index
            for column, suffix in (("mean", ""), ("low", "_low"), ("high", "_high"))
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(splits.index.names[0])


def _range(measure: str, values: pd.Series) -> tuple[float, float]:
    return _RANGES.get(measure, (-np.inf if values.min() < 0 else 0, np.inf))


def paired_with(splits: pd.DataFrame, baseline: str, test_size: float) -> pd.DataFrame:
    """Each other method minus `baseline`, split by split. Indexed (method, measure)."""
    differences = {
        name: mean_over_splits(own.droplevel(0) - splits.loc[baseline], test_size)
        for name, own in splits.groupby(level=0, sort=False)
        if name != baseline
    }
    table = pd.concat(differences, names=["method", "measure"])
    return table.rename(columns={"mean": "difference"})
