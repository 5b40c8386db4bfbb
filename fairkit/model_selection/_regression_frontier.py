"""The error that each point of fairness adds to a regression."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from fairkit._core.checks import check_choice
from fairkit._core.distributions import gap_noise
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.parallel import RandomState, progress
from fairkit.model_selection._problem import RegressionProblem
from fairkit.model_selection._regression_methods import METHODS, TOLERANCES, at_any_tolerance
from fairkit.model_selection._splits import Split, mean_interval, seeded, sorted_tolerances


def regression_frontier(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_columns: Any,
    method: str = "reduction",
    tolerances: Sequence[float] | None = None,
    test_size: float = 0.3,
    prediction: str = "draw",
    cv: Any = 5,
    sample_weight: Any = None,
    drop_sensitive: bool = False,
    key_column: Any = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Squared error against the parity gap at each tolerance, on the test rows of one split.

    Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    estimator : regressor or None
        Any regressor or Pipeline. None means least squares.
    X, y, sample_weight
        The table, its numeric target and optional weights.
    sensitive_columns : name, position, index level, list of those, or callable
        Where the groups are in X.
    method : {"reduction", "barycenter"}, default="reduction"
        The first fits a :class:`~fairkit.inprocessing.DemographicParityRegressor` for each
        tolerance. The second fits one :class:`~fairkit.postprocessing.BarycenterRegressor`, and
        finds the `strength` that meets each.
    tolerances : list of float, optional
        By default steps from 0.01 up to the first that the plain regressor meets.
    test_size : float, default=0.3
        The share of test rows.
    prediction : {"draw", "mean"}, default="draw"
        Whether the reduction gives each row one of its models' predictions, or their mean.
    cv : int, float or splitter, default=5
        Where among the other rows the barycenter's tables are taken.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the model.
    key_column : name, position or index level, optional
        An id on which the draws are keyed, hidden from the model.
    random_state : int, optional
        One seed gives one result. It also seeds models that have no seed.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DataFrame
        A row per ``tolerance``, rising, for :class:`~fairkit.plotting.FrontierDisplay`. ``gap``,
        ``error`` (mean squared) and ``price`` (the error above that of the unconstrained model)
        are on the test rows. Each has a ``_low`` and a ``_high`` column: a 95% interval for the
        fitted model, which for the gap is on the wide side. ``train_gap`` and ``train_error``
        are on the rows that fitted the method. The barycenter adds ``strength``.

    Examples
    --------
    >>> from fairkit.model_selection import regression_frontier
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=4000)
    >>> X = np.column_stack([group, rng.normal(group, 1)])
    >>> y = X[:, 1] + rng.normal(size=4000)
    >>> frontier = regression_frontier(
    ...     None, X, y, sensitive_columns=0, tolerances=[0.02, 0.1, 1], random_state=0
    ... )
    >>> frontier["error"].is_monotonic_decreasing, frontier["gap"].is_monotonic_increasing
    (True, True)
    """
    check_choice("method", method, [name for name, own in METHODS.items() if own.is_fair])
    asked = sorted_tolerances(TOLERANCES if tolerances is None else tolerances)
    problem = RegressionProblem.resolve(
        X,
        y,
        sample_weight,
        sensitive_columns=sensitive_columns,
        tolerance=1.0,
        test_size=test_size,
        prediction=prediction,
        cv=cv,
        drop_sensitive=drop_sensitive,
        key_column=key_column,
    )
    model = METHODS[method].build(LinearRegression() if estimator is None else estimator, problem)
    split = Split.draw(problem, test_size, random_state)
    trial_at = at_any_tolerance(seeded(model, split.seed), split)
    free = trial_at(1.0)
    if tolerances is None:
        asked = asked[: np.searchsorted(asked, free.fitted["train_gap"]) + 1]

    rows, caveats = [], {}
    for tolerance in progress(asked, total=len(asked), description="Tolerances", verbose=verbose):
        trial = trial_at(tolerance)
        measured = _with_intervals(split.test, trial.outcome, free.outcome)
        rows.append({"tolerance": tolerance} | measured | trial.fitted)
        if trial.warnings:
            caveats[f"{tolerance:g}"] = trial.warnings
    if caveats:
        loosest = list(caveats)[-1]
        warnings.warn(
            f"The fit warned at tolerance {', '.join(caveats)}. At {loosest}: "
            + " ".join(map(str, caveats[loosest])),
            FairnessWarning,
            stacklevel=2,
        )
    return pd.DataFrame(rows)


def _with_intervals(
    test: RegressionProblem, predicted: np.ndarray, free: np.ndarray
) -> dict[str, float]:
    weights, gap = test.row_weights, test.gap(predicted)
    # Kolmogorov's bound on the largest deviation over all cut-offs, shared among the groups. With
    # two groups, one's deviation fixes the other's.
    n_free = len(test.groups) if len(test.groups) > 2 else 1
    half = gap_noise(test.groups, weights)[test.counted].max() * np.sqrt(
        2 * np.log(2 * n_free / 0.05)
    )
    row = {"gap": gap, "gap_low": max(gap - half, 0.0), "gap_high": min(gap + half, 1.0)}
    losses = (predicted - test.y) ** 2
    for name, values in (("error", losses), ("price", losses - (free - test.y) ** 2)):
        row |= mean_interval(name, values, weights)
    return row | {"error_low": max(row["error_low"], 0.0)}
