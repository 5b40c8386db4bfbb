"""The error that each point of fairness adds to a regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from fairkit._core.checks import check_choice
from fairkit._core.distributions import gap_noise
from fairkit._core.parallel import RandomState
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit.model_selection._comparison.problem import RegressionProblem
from fairkit.model_selection._comparison.regressor_methods import (
    METHODS,
    TOLERANCES,
    at_any_tolerance,
)
from fairkit.model_selection._comparison.splits import Split, seeded
from fairkit.model_selection._frontier_tracing import (
    FrontierPoint,
    sorted_tolerances,
    trace_frontier,
)


def regression_frontier(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    *,
    sensitive_columns: Any,
    method: str = "reduction",
    tolerances: Sequence[float] | None = None,
    test_size: float = 0.3,
    prediction: str = "draw",
    cv: Any = 5,
    sample_weight: ArrayLike = None,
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

    Notes
    -----
    The gap is that of :func:`error_of_fairness`. Its interval is Kolmogorov's bound on the largest
    deviation over all cut-offs, shared among the groups.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair regression: quantitative definitions and reduction-based
    algorithms", ICML.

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

    test = split.test

    def point_at(tolerance: float) -> FrontierPoint:
        trial = trial_at(tolerance)
        gap, losses = _gap_interval(test, trial.outcome), (trial.outcome - test.y) ** 2
        # That a draw decides matters for a model that is put to use, and none of these is.
        found = [warning for warning in trial.warnings if warning.kind != "drawn"]
        return FrontierPoint(gap, losses, trial.fitted, found)

    unconstrained = (free.outcome - test.y) ** 2
    return trace_frontier(point_at, asked, "error", unconstrained, test.weights, verbose)


def _gap_interval(test: RegressionProblem, predicted: Array) -> tuple[float, float, float]:
    # With two groups, one's deviation fixes the other's.
    n_free = test.counted.sum() if test.counted.sum() > 2 else 1
    noise = gap_noise(test.groups, test.row_weights)[test.counted].max()
    gap, half = test.gap(predicted), noise * np.sqrt(2 * np.log(2 * n_free / 0.05))
    return gap, max(gap - half, 0.0), min(gap + half, 1.0)
