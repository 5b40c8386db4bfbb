"""Exact demographic parity for a regressor, where the group is known at prediction time.

After Chzhen, Denis, Hebiri, Oneto and Pontil (2020), "Fair Regression with Wasserstein
Barycenters".
"""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import check_integer, check_number, check_weights
from fairkit._core.columns import n_rows
from fairkit._core.fitting import is_frozen
from fairkit._core.parallel import RandomState
from fairkit._core.targets import (
    check_group_rows,
    check_regressor,
    predict_numbers,
    varying_target,
)
from fairkit._meta.base import GroupRegressor
from fairkit._meta.scoring import Scorer, score_targets
from fairkit._rules.barycenter import choose_transport


class BarycenterRegressor(GroupRegressor):
    """Give every group the same distribution of predictions, at the least squared error.

    A row keeps its rank within its group, and gets the average of all groups' predictions at
    that rank: their Wasserstein barycenter (Chzhen and others, 2020). The group must be known at
    prediction time. Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    estimator : regressor
        Any scikit-learn regressor or Pipeline. One in a ``FrozenEstimator`` is not refitted.
    sensitive_columns : str, int, list or callable, default=None
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit` and `predict`.
    strength : float, default=1.0
        How far to go from the model's own predictions (0) to exact parity (1).
    cv : int, float or splitter, default=5
        Where the groups' distributions are measured: on out-of-fold predictions, or with a float on
        that held-out share of the rows. With a frozen model, on all rows. A number of folds
        spreads each group evenly over them.
    n_quantiles : int, default=1000
        The most quantiles stored for each group.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from `estimator`. The adjustment still uses them.
    key_column : str or int, default=None
        An id column that orders rows with tied predictions and is hidden from `estimator`.
        Without it the features decide, so identical rows stay tied.
    random_state : int, RandomState or Generator, default=None
        Seeds the order of tied predictions, and the held-out share.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model. Where it predicts otherwise than the folds did, their models predict.
    gap_ : float
        The parity gap after adjustment, on the predictions that the quantiles were taken from.
    cost_ : float
        The mean squared error of those adjusted predictions. Absent if y was None.
    groups_ : list
        The groups seen in `fit`.

    See Also
    --------
    fairkit.inprocessing.DemographicParityRegressor : Needs no group at prediction time.

    Examples
    --------
    Group 1 is paid 10 more at every rank, and the two groups meet halfway:

    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.linear_model import LinearRegression
    >>> from fairkit import BarycenterRegressor
    >>> X, y = [[0, 1], [0, 2], [1, 1], [1, 2]], [10, 20, 20, 30]
    >>> model = FrozenEstimator(LinearRegression().fit(X, y))
    >>> BarycenterRegressor(model, sensitive_columns=0).fit(X, y).predict(X).round(6)
    array([15., 25., 15., 25.])
    """

    def __init__(
        self,
        estimator: Any,
        *,
        sensitive_columns: Any = None,
        strength: float = 1.0,
        cv: Any = 5,
        n_quantiles: int = 1000,
        drop_sensitive: bool = False,
        key_column: Any = None,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.strength = strength
        self.cv = cv
        self.n_quantiles = n_quantiles
        self.drop_sensitive = drop_sensitive
        self.key_column = key_column
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sensitive_features: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the model, and tabulate each group's predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Anything that `estimator` takes.
        y : array-like of shape (n_samples,) or None
            The target. It may be None with a frozen model, since the adjustment needs no labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows, in the model and in the distributions.
        sensitive_features : array-like of shape (n_samples,), default=None
            Each row's group, where `sensitive_columns` is None.
        groups : array-like of shape (n_samples,), default=None
            For a `cv` splitter that needs them. These are not the sensitive groups.
        **fit_params : dict
            Passed to the `fit` of `estimator`.

        Returns
        -------
        self
        """
        check_regressor(self.estimator)
        check_number("strength", self.strength, low=0, high=1)
        check_integer("n_quantiles", self.n_quantiles, low=2, high=1_000_000)
        sensitive = self._fit_groups(X, y, sample_weight, sensitive_features)
        weights = check_weights(sample_weight, n_rows(X))
        if y is not None or not is_frozen(self.estimator):
            y = varying_target(y, n_rows(X), weights)
        check_group_rows(sensitive, weights, least=2)
        self._scorer, rows = score_targets(
            self.estimator,
            X,
            y,
            sensitive,
            weights,
            cv=self.cv,
            drop=self._dropped_columns(X),
            key_column=self.key_column,
            random_state=self.random_state,
            cv_groups=groups,
            params=fit_params,
        )
        choice = choose_transport(rows, self.n_quantiles)
        self.estimator_, self._transport = self._scorer.model, choice.transport
        self.gap_ = choice.gap(self.strength)
        if y is not None:
            self.cost_ = choice.error(self.strength)
        elif hasattr(self, "cost_"):
            del self.cost_
        for caveat in choice.caveats(self.strength):
            warnings.warn(caveat, stacklevel=2)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Predict. A row's answer does not depend on the call, the batch or the row order.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows.
        sensitive_features : array-like of shape (n_samples,), default=None
            Each row's group, where `sensitive_columns` is None.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        check_is_fitted(self, "gap_")
        codes = self._predict_groups(X, sensitive_features).codes
        scores, draws = self._scorer.scores(X), self._scorer.draws(X)
        return self._transport.blend(scores, codes, draws, self.strength)

    def _optional_positions(self, X: Any) -> list[int]:
        return []

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_seed" in state:  # pickled before models had scorers
            seed = self.__dict__.pop("_seed")
            self._scorer = Scorer(self.estimator_, predict_numbers, self._view(None), seed)
