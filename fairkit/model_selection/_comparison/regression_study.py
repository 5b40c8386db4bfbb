"""What fairness costs a regression in error, over repeated splits."""

from collections.abc import Sequence
from typing import Any

from sklearn.linear_model import LinearRegression

from fairkit._core.checks import check_number
from fairkit._core.parallel import RandomState
from fairkit._core.targets import check_regressor
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.model_selection._comparison.problem import RegressionProblem
from fairkit.model_selection._comparison.regression_result import ErrorOfFairness, assemble
from fairkit.model_selection._comparison.regressor_methods import regression_methods
from fairkit.model_selection._comparison.runner import choose_methods, run_methods


def error_of_fairness(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    *,
    sensitive_columns: Any,
    tolerance: float = 0.05,
    methods: Sequence[str] | None = None,
    n_splits: int = 30,
    test_size: float = 0.2,
    prediction: str = "draw",
    cv: Any = 5,
    sample_weight: ArrayLike = None,
    drop_sensitive: bool = False,
    key_column: Any = None,
    group_at_decision: bool = True,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> ErrorOfFairness:
    r"""Compare default, blinded and fair regressors on the test rows of repeated splits.

    This is :func:`cost_of_fairness` for a numeric target, with squared error as the cost.
    Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    estimator : regressor or None
        The base model: any regressor, Pipeline or ``FrozenEstimator``. None means least squares.
    X, y, sample_weight
        The table, its numeric target and optional weights.
    sensitive_columns : name, position, index level, list of those, or callable
        Where the groups are in X.
    tolerance : float, default=0.05
        The largest parity gap allowed.
    methods : list of str, optional
        Any of ``"blinded"``, ``"reduction"`` (``DemographicParityRegressor``, which fits the model
        40 times or more in each split) and ``"barycenter"`` (``BarycenterRegressor``, at the
        `strength` that meets the tolerance). By default all that the model allows. ``"default"``
        always runs.
    n_splits : int, default=30
        The number of splits, which are stratified on the group.
    test_size : float, default=0.2
        The share of test rows in each.
    prediction : {"draw", "mean"}, default="draw"
        Whether the reduction gives each row one of its models' predictions, or their mean.
    cv : int, float or splitter, default=5
        Where among the training rows the barycenter's tables are taken.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the fair methods' models.
    key_column : name, position or index level, optional
        An id on which the fair methods' draws are keyed. No model sees it.
    group_at_decision : bool, default=True
        If False, compare only models that never read the group when they decide. They
        are ``"blinded"``, as the baseline, and ``"reduction"``.
    random_state : int, optional
        One seed gives one result, for any `n_jobs`. It also seeds models that have no seed.
    n_jobs : int, optional
        Splits run through joblib, so on a Dask cluster too.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ErrorOfFairness

    Notes
    -----
    The gap is :math:`\max_{g, z} |P(\hat y \ge z \mid g) - P(\hat y \ge z)|`. A method's price is
    its mean squared error on the test rows, less that of the first method on the same split.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair regression: quantitative definitions and reduction-based
    algorithms", ICML.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = np.column_stack([np.arange(2000) % 2, rng.normal(size=2000)])
    >>> y = X.sum(axis=1) + rng.normal(size=2000)
    >>> result = error_of_fairness(None, X, y, sensitive_columns=0, methods="barycenter")
    >>> list(result.summary.index)
    ['default', 'barycenter']
    """
    check_number("tolerance", tolerance, low=0, high=1)
    estimator = LinearRegression() if estimator is None else estimator
    check_regressor(estimator)
    problem = RegressionProblem.resolve(
        X,
        y,
        sample_weight,
        sensitive_columns=sensitive_columns,
        tolerance=tolerance,
        prediction=prediction,
        cv=cv,
        test_size=test_size,
        drop_sensitive=drop_sensitive or not group_at_decision,
        group_at_decision=group_at_decision,
        key_column=key_column,
    )
    runs = run_methods(
        choose_methods(
            regression_methods(group_at_decision), methods, estimator, sensitive_columns
        ),
        estimator,
        problem,
        n_splits=n_splits,
        test_size=test_size,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return assemble(runs, problem)
