"""What fairness costs a regression in error, over repeated splits."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.linear_model import LinearRegression

from fairkit._core.checks import check_choice, check_number, show
from fairkit._core.columns import as_keys, take_rows
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.fitting import fit_clone, is_frozen
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.selections import check_not_moved
from fairkit._core.targets import check_regressor, predict_numbers
from fairkit.model_selection._blinding import blinded_table
from fairkit.model_selection._regression_frontier import TOLERANCES
from fairkit.model_selection._regression_result import ErrorOfFairness, SplitOutcome, assemble
from fairkit.model_selection._regression_trials import (
    FAIR_METHODS,
    RegressionProblem,
    RegressionTrial,
    fair_template,
    fair_trials,
)
from fairkit.model_selection._splits import Split, run_splits, seeded

METHODS = ("default", "blinded", *FAIR_METHODS)
_CHANCE_DRAWS = 5


def error_of_fairness(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_columns: Any,
    tolerance: float = 0.05,
    methods: Sequence[str] | None = None,
    n_splits: int = 30,
    test_size: float = 0.2,
    prediction: str = "draw",
    cv: Any = 5,
    sample_weight: Any = None,
    drop_sensitive: bool = False,
    key_column: Any = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ErrorOfFairness:
    """Compare default, blinded and fair regressors on the test rows of repeated splits.

    This is :func:`cost_of_fairness` for a numeric target, with squared error as the cost.

    Parameters
    ----------
    estimator : regressor or None
        The base model: any regressor, Pipeline or ``FrozenEstimator``. None means least squares.
    X, y, sample_weight
        The table, its numeric target and optional weights.
    sensitive_columns, tolerance, prediction, key_column
        As in :class:`~fairkit.inprocessing.DemographicParityRegressor`.
    methods : list of str, optional
        Any of ``"blinded"``, ``"reduction"`` (``DemographicParityRegressor``, which fits the model
        40 times or more in each split) and ``"barycenter"`` (``BarycenterRegressor``, at the
        `strength` that meets the tolerance). By default all that the model allows. ``"default"``
        always runs.
    n_splits : int, default=30
        The number of splits, which are stratified on the group.
    test_size : float, default=0.2
        The share of test rows in each.
    cv : int, float or splitter, default=5
        Where among the training rows the barycenter's tables are taken.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the fair methods' models.
    random_state : int, optional
        One seed gives one result, for any `n_jobs`. It also seeds models that have no seed.
    n_jobs : int, optional
        Splits run through joblib, so on a Dask cluster too.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ErrorOfFairness
    """
    check_number("tolerance", tolerance, low=0, high=1)
    estimator = LinearRegression() if estimator is None else estimator
    check_regressor(estimator)
    problem = RegressionProblem.resolve(X, y, sample_weight, sensitive_columns)
    chosen = _chosen_methods(methods, estimator, sensitive_columns)
    keys = [] if key_column is None else [key_column]
    tables = {"default": blinded_table(problem.X, keys, estimator) if keys else problem.X}
    if "blinded" in chosen:
        hidden = [*as_keys(sensitive_columns), *keys]
        tables["blinded"] = blinded_table(problem.X, hidden, estimator)
    templates = {
        name: fair_template(
            name,
            estimator,
            prediction=prediction,
            cv=cv,
            sensitive_columns=sensitive_columns,
            drop_sensitive=drop_sensitive,
            key_column=key_column,
        )
        for name in chosen
        if name in FAIR_METHODS
    }
    for template in templates.values():
        check_not_moved(estimator, problem.X, template._withheld_positions(problem.X))
    outcomes = run_splits(
        _Contest(problem, estimator, tables, templates, tolerance),
        problem.groups.codes,
        n_splits=n_splits,
        test_size=test_size,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    result = assemble(problem, outcomes, templates, tolerance, test_size)
    for caveat in result.warnings:
        warnings.warn(caveat, FairnessWarning, stacklevel=2)
    return result


@dataclass(frozen=True)
class _Contest:
    """The plain model with each table that it is tried on, and the fair methods, unfitted."""

    problem: RegressionProblem
    estimator: Any
    tables: dict[str, Any]
    templates: dict[str, Any]
    tolerance: float

    def __call__(self, split: Split) -> SplitOutcome:
        problem, test = self.problem, self.problem.take(split.test)
        y, weights = problem.y[split.train], take_rows(problem.weights, split.train)
        trials, frontier = {}, {}
        for name, X in self.tables.items():
            model = seeded(self.estimator, split.seed)
            model = fit_clone(model, take_rows(X, split.train), y, weights)
            trials[name] = RegressionTrial(predict_numbers(model, take_rows(X, split.test)))
        for name, template in self.templates.items():
            # Further tolerances cost the barycenter no fits, so it traces the frontier.
            further = sorted({*TOLERANCES, self.tolerance}) if name == "barycenter" else []
            found = fair_trials(template, problem, split, [self.tolerance, *further])
            trials[name] = next(found)
            for tolerance, trial in zip(further, found, strict=True):
                error = test.error(trial.predicted)
                frontier[tolerance] = {
                    "gap": test.gap(trial.predicted),
                    "error": error,
                    "price": error - test.error(trials["default"].predicted),
                }
        unrelated = make_rng(split.seed).random((_CHANCE_DRAWS, len(split.test)))
        return SplitOutcome(
            split.test, trials, frontier, float(np.mean([test.gap(row) for row in unrelated]))
        )


def _chosen_methods(methods: Any, estimator: Any, sensitive_columns: Any) -> list[str]:
    impossible = {}
    if callable(sensitive_columns):
        impossible["blinded"] = "a callable sensitive_columns does not say what to remove"
    if is_frozen(estimator):
        impossible |= dict.fromkeys(["blinded", "reduction"], "a frozen model is never retrained")
    asked = [m for m in METHODS if m not in impossible] if methods is None else as_keys(methods)
    for name in asked:
        check_choice("methods", name, METHODS)
        if name in impossible:
            raise ValueError(f"methods cannot hold {show(name)}: {impossible[name]}.")
    return [name for name in METHODS if name in ("default", *asked)]
