"""The result of the regression study, and how the splits' trials add up to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.groups import group_index
from fairkit._core.parallel import make_rng
from fairkit._core.typing import Array
from fairkit._meta.base import warn_all
from fairkit.model_selection._comparison.problem import RegressionProblem
from fairkit.model_selection._comparison.result import StudyResult
from fairkit.model_selection._comparison.runner import Runs
from fairkit.model_selection._comparison.splits import mean_over_splits

_CHANCE_DRAWS = 5


@dataclass(frozen=True, repr=False, kw_only=True)
class ErrorOfFairness(StudyResult):
    """What :func:`error_of_fairness` found. All measures are on test rows.

    Intervals are at 95% and, like the p-values, allow for the overlap of the splits.
    Read more in the :doc:`guide </guides/regression>`.

    Attributes
    ----------
    summary : DataFrame
        A row per method: the means of ``error`` (mean squared), ``price`` (error above
        ``default``), ``gap``, ``rmse``, ``rmse_price`` (the price in the target's units, which
        reports show), ``mae`` and ``r2``, each with ``_low`` and ``_high``.
    comparison : DataFrame
        Each method minus ``default``, indexed by method and measure: ``difference``, ``low``,
        ``high`` and ``p``.
    breakdown : DataFrame
        By method and group: ``share`` of the rows, ``mean_target``, ``mean_prediction``, ``error``.
    frontier : DataFrame or None
        ``gap``, ``error`` and ``price`` of the barycenter at each ``tolerance``, if that method
        ran. For :class:`~fairkit.plotting.FrontierDisplay`.
    splits : DataFrame
        The measures, indexed by method and split.
    predictions : DataFrame
        The first split's test rows, indexed by group: ``weight``, and a column per method.
    chance_gap : float
        The mean gap that an exactly fair model would show on test rows this few.
    fair_method : str or None
        The fair method with less error, unless its gap is clearly the wider. One that predicts no
        better than the mean gives way to one that does and meets the tolerance but for chance.
    fair_estimator : estimator or None
        That method, ready to be fitted on all rows. A barycenter has the splits' mean `strength`.
    tolerance : float
        What was asked for.
    warnings : list of str
        What the fits warned of, once for all splits, and whether fairness fails on new rows.
    methods : DataFrame
        Each method's ``label``, its ``description``, and whether its rule ``uses_groups``.
    small_groups : list
        The groups that are too small to be held to the tolerance. No gap counts them.
    has_small_group : bool
        Whether another group is too small to tell a gap of the tolerance's size from noise.
    meets_tolerance : bool
        Whether `fair_method` met the tolerance, or only came closest.
    group_at_decision : bool
        If False, no method reads the group, and ``blinded`` takes the place of ``default``.

    Examples
    --------
    >>> import numpy as np
    >>> from fairkit.model_selection import error_of_fairness
    >>> X = np.column_stack([np.arange(1000) % 2, np.linspace(0, 1, 1000)])
    >>> y = X.sum(axis=1)
    >>> error_of_fairness(None, X, y, sensitive_columns=0, methods="barycenter").fair_method
    'barycenter'
    """

    loss, price_column = "rmse", "rmse_price"

    predictions: pd.DataFrame
    chance_gap: float

    def _tested(self) -> pd.DataFrame:
        p = self.comparison.xs("error", level="measure")["p"]
        return self.summary.assign(price_p=p).fillna({"price_p": 1.0})


def assemble(runs: Runs, problem: RegressionProblem) -> ErrorOfFairness:
    """Put the splits together."""
    tolerance = problem.settings["tolerance"]
    prices = {"price": "error", "rmse_price": "rmse"}
    tables = runs.tables(["error", "gap", "rmse", "mae", "r2"], prices, runs.baseline)
    summary, n_splits = tables["summary"], len(runs.trials[runs.baseline])
    by_group: dict[str, Any] = dict.fromkeys(runs.trials, 0)
    chance_gaps = []
    for number in range(n_splits):
        split = runs.split(number)
        unrelated = make_rng(split.seed).random((_CHANCE_DRAWS, len(split.test_rows)))
        chance_gaps += [split.test.gap(row) for row in unrelated]
        for name, own in runs.trials.items():
            by_group[name] += _by_group(split.test, own[number].outcome)
    chance_gap = float(np.mean(chance_gaps))

    fair_method = _fair_method(runs, tables["splits"], tolerance, chance_gap)
    fair_estimator = None if fair_method is None else clone(runs.estimators[fair_method])
    if fair_method == "barycenter":
        strength = np.mean([trial.fitted["strength"] for trial in runs.trials[fair_method]])
        fair_estimator.set_params(strength=float(strength))  # type: ignore[union-attr]
    findings = runs.warnings()
    for name in runs.fair_methods:
        if summary.at[name, "gap_low"] > tolerance + chance_gap:
            findings[name] = FairnessWarning(
                f"{name}: the gap on test rows, {summary.at[name, 'gap']:.3f}, is further above ",
                Parameter("tolerance", tolerance),
                " than chance explains. If the fit gave no warning, the model overfits: "
                "regularise it, or use more rows.",
            )
    warn_all(findings.values())

    index, first = group_index(problem.groups.names, problem.groups.columns), runs.split(0).test
    predictions = {name: own[0].outcome for name, own in runs.trials.items()}
    return ErrorOfFairness(
        **tables,
        breakdown=pd.concat(by_group, names=["method", *index.names]) / n_splits,
        predictions=pd.DataFrame(
            {"weight": first.row_weights} | predictions, index[first.groups.codes]
        ),
        chance_gap=chance_gap,
        fair_method=fair_method,
        fair_estimator=fair_estimator,
        tolerance=tolerance,
        warnings=list(map(str, findings.values())),
        small_groups=problem.small_groups,
        has_small_group="too_few_rows" in findings,
        meets_tolerance=fair_method is not None
        and bool(summary.at[fair_method, "gap"] <= tolerance + chance_gap),
        **problem.keywords("group_at_decision"),
    )


def _by_group(test: RegressionProblem, predicted: Array) -> Any:
    groups, weights = test.groups, test.row_weights
    values = {
        "mean_target": test.y,
        "mean_prediction": predicted,
        "error": (predicted - test.y) ** 2,
    }
    sizes = groups.sizes(weights)
    with np.errstate(invalid="ignore"):  # a group of one row is never tested
        means = {name: groups.sizes(weights * own) / sizes for name, own in values.items()}
    index = group_index(groups.names, groups.columns)
    return pd.DataFrame({"share": sizes / sizes.sum()} | means, index)


def _fair_method(runs: Runs, splits: pd.DataFrame, tolerance: float, chance: float) -> str | None:
    """Of the methods that are within the tolerance or about as fair as any, the most accurate."""
    names = runs.fair_methods
    if not names:
        return None
    means = splits.groupby("method").mean()
    useful = [name for name in names if means.at[name, "r2"] > 0]
    if (means.loc[useful, "gap"] <= tolerance + chance).any():
        names = useful  # a constant is fairer than any model, as even chance leaves it no gap
    gaps, errors = (splits[measure].unstack("method")[names] for measure in ("gap", "error"))
    excess = mean_over_splits(gaps.sub(gaps[gaps.mean().idxmin()], axis=0), runs.test_size)
    eligible = (excess["low"] <= 0) | (gaps.mean() <= tolerance)
    return errors.mean()[eligible].idxmin()
