"""The result of the regression study, and how the splits' trials add up to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairkit._core.groups import group_index, group_label
from fairkit.model_selection._cost_result import merge_caveats
from fairkit.model_selection._regression_trials import RegressionProblem, RegressionTrial
from fairkit.model_selection._splits import mean_over_splits, paired_with, summarize
from fairkit.model_selection._verdict import decimals


@dataclass(frozen=True)
class SplitOutcome:
    """A split's test rows, each method's trial, the frontier's points and the gap of pure noise."""

    test: np.ndarray
    trials: dict[str, RegressionTrial]
    frontier: dict[float, dict[str, float]]
    chance_gap: float


@dataclass(frozen=True, repr=False)
class ErrorOfFairness:
    """What :func:`error_of_fairness` found. All measures are on test rows.

    Intervals are at 95% and, like the p-values, allow for the overlap of the splits.

    Attributes
    ----------
    summary : DataFrame
        A row per method: the means of ``error`` (mean squared), ``price`` (error above
        ``default``), ``gap``, ``rmse``, ``mae`` and ``r2``, each with ``_low`` and ``_high``.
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
        The fair method with less error, unless its gap is clearly the wider.
    fair_estimator : estimator or None
        That method, ready to be fitted on all rows. A barycenter has the splits' mean `strength`.
    tolerance : float
        What was asked for.
    warnings : list of str
        What the fits warned of, once for all splits, and whether fairness fails on new rows.
    """

    summary: pd.DataFrame
    comparison: pd.DataFrame
    breakdown: pd.DataFrame
    frontier: pd.DataFrame | None
    splits: pd.DataFrame
    predictions: pd.DataFrame
    chance_gap: float
    fair_method: str | None
    fair_estimator: Any
    tolerance: float
    warnings: list[str]

    @property
    def verdict(self) -> str:
        """The finding in plain sentences."""
        default = self.summary.loc["default"]
        style = f",.{decimals(self.summary['rmse'].max())}f"
        sentences = [
            f"The default model has a root mean squared error (RMSE) of {default['rmse']:{style}} "
            f"and a parity gap of {default['gap']:.3f}."
        ]
        if "blinded" in self.summary.index:
            rmse, gap = self.summary.loc["blinded", ["rmse", "gap"]]
            sentences.append(f"Blinded, it has an RMSE of {rmse:{style}} and a gap of {gap:.3f}.")
        if self.fair_method is not None:
            sentences += self._fair_sentences(self.fair_method, style)
        return " ".join(sentences)

    def _fair_sentences(self, method: str, style: str) -> list[str]:
        fair, base = self.summary.loc[method], self.summary.at["default", "error"]
        sentences = [
            f"The fair model ({method}) has an RMSE of {fair['rmse']:{style}} and a gap of "
            f"{fair['gap']:.3f}; on test rows this few, chance alone would show about "
            f"{self.chance_gap:.3f}."
        ]
        # A share of an error that is all but zero says nothing.
        if self.summary.at["default", "r2"] < 1 - 1e-6:
            mean, low, high = fair[["price", "price_low", "price_high"]] / base
            sentences.append(
                f"The price of fairness is {mean:+z,.1%} in squared error (95% interval "
                f"{low:+z,.1%} to {high:+z,.1%})"
                + (", which is too uncertain to tell from zero." if low < 0 < high else ".")
            )
        blinded_gap = self.summary["gap"].get("blinded", np.inf)
        if blinded_gap <= fair["gap"] < self.summary.at["default", "gap"]:
            sentences.append("On this table, blinding alone is at least as fair.")
        means = self.breakdown["mean_prediction"]
        shifts = means.xs(method) - means.xs("default")
        if round(shifts.abs().max(), decimals(self.summary["rmse"].max())):
            group = shifts.abs().idxmax()
            sentences.append(
                f"Predictions move most for group {group_label(group)}: by "
                f"{shifts[group]:+{style}} on average."
            )
        return sentences

    def __repr__(self) -> str:
        return f"{self.summary[['error', 'price', 'gap', 'rmse', 'r2']].round(4)}\n\n{self.verdict}"


def assemble(
    problem: RegressionProblem,
    outcomes: list[SplitOutcome],
    templates: dict[str, Any],
    tolerance: float,
    test_size: float,
) -> ErrorOfFairness:
    """Put the splits together."""
    without_features = replace(problem, X=None)
    tests = [without_features.take(outcome.test) for outcome in outcomes]
    trials: dict[str, Any] = {
        name: [outcome.trials[name] for outcome in outcomes] for name in outcomes[0].trials
    }
    variance = problem.variance
    measures, by_group = {}, {}
    for name, own in trials.items():
        pairs = [(test, trial.predicted) for test, trial in zip(tests, own, strict=True)]
        measures[name] = pd.DataFrame([_measures(*pair, variance) for pair in pairs])
        by_group[name] = sum(_by_group(*pair) for pair in pairs) / len(pairs)
    splits = pd.concat(measures, names=["method", "split"])
    splits.insert(1, "price", splits["error"].sub(splits.loc["default", "error"], level="split"))
    summary = summarize(splits, test_size)

    chance_gap = float(np.mean([outcome.chance_gap for outcome in outcomes]))
    fair_method = _fair_method(list(templates), splits, tolerance, test_size)
    fair_estimator = None
    if fair_method == "reduction":
        fair_estimator = clone(templates[fair_method]).set_params(tolerance=tolerance)
    elif fair_method == "barycenter":
        strength = float(np.mean([trial.fitted["strength"] for trial in trials[fair_method]]))
        fair_estimator = clone(templates[fair_method]).set_params(strength=strength)
    unfair = [
        f"{name}: the gap on test rows, {summary.at[name, 'gap']:.3f}, is further above "
        f"tolerance={tolerance:g} than chance explains. If the fit gave no warning, the model "
        "overfits: regularise it, or use more rows."
        for name in templates
        if summary.at[name, "gap_low"] > tolerance + chance_gap
    ]

    index = group_index(problem.groups.names, problem.groups.columns)
    first = {name: trial.predicted for name, trial in outcomes[0].trials.items()}
    return ErrorOfFairness(
        summary=summary,
        comparison=paired_with(splits.drop(columns="price"), "default", test_size),
        breakdown=pd.concat(by_group, names=["method", *index.names]),
        frontier=_frontier(outcomes, test_size),
        splits=splits,
        predictions=pd.DataFrame(
            {"weight": tests[0].row_weights} | first, index[tests[0].groups.codes]
        ),
        chance_gap=chance_gap,
        fair_method=fair_method,
        fair_estimator=fair_estimator,
        tolerance=tolerance,
        warnings=merge_caveats(trials) + unfair,
    )


def _measures(test: RegressionProblem, predicted: np.ndarray, variance: float) -> dict[str, float]:
    error = test.error(predicted)
    return {
        "error": error,
        "gap": test.gap(predicted),
        "rmse": np.sqrt(error),
        "mae": test.mean(np.abs(predicted - test.y)),
        # A small test split can have one value throughout; the table's variance then stands in.
        "r2": 1 - error / (test.variance if np.ptp(test.y) else variance),
    }


def _by_group(test: RegressionProblem, predicted: np.ndarray) -> Any:
    groups, weights = test.groups, test.row_weights
    values = {
        "mean_target": test.y,
        "mean_prediction": predicted,
        "error": (predicted - test.y) ** 2,
    }
    sizes = groups.sizes(weights)
    means = {name: groups.sizes(weights * own) / sizes for name, own in values.items()}
    index = group_index(groups.names, groups.columns)
    return pd.DataFrame({"share": sizes / sizes.sum()} | means, index)


def _frontier(outcomes: list[SplitOutcome], test_size: float) -> pd.DataFrame | None:
    by_tolerance = {
        tolerance: pd.DataFrame([outcome.frontier[tolerance] for outcome in outcomes])
        for tolerance in outcomes[0].frontier
    }
    if not by_tolerance:
        return None
    table = summarize(pd.concat(by_tolerance, names=["tolerance", "split"]), test_size)
    return table.drop_duplicates().reset_index()  # loose tolerances all give the plain model


def _fair_method(
    names: list[str], splits: pd.DataFrame, tolerance: float, test_size: float
) -> str | None:
    """Of the methods that are within the tolerance or about as fair as any, the most accurate."""
    if not names:
        return None
    gaps, errors = (splits[measure].unstack("method")[names] for measure in ("gap", "error"))
    excess = mean_over_splits(gaps.sub(gaps[gaps.mean().idxmin()], axis=0), test_size)
    eligible = (excess["low"] <= 0) | (gaps.mean() <= tolerance)
    return errors.mean()[eligible].idxmin()
