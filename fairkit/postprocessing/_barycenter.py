"""One distribution of predictions in every group, where the group is known when predicting."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from fairkit._core.checks import check_integer, check_number, check_weights
from fairkit._core.columns import n_rows
from fairkit._core.constraints import FINE_STEP
from fairkit._core.distributions import large_groups
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import two_or_all
from fairkit._core.labels import Labels
from fairkit._core.parallel import RandomState
from fairkit._core.scored import no_draws
from fairkit._core.targets import check_group_rows, check_regressor, varying_target
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.base import GroupClassifier, GroupEstimator, GroupRegressor, warn_all
from fairkit._meta.cross_fitting import Training, score_values
from fairkit._meta.fitting import is_frozen
from fairkit._rules.barycenter import choose_transport
from fairkit._rules.quantile_transport import blend


class _Barycenter(GroupEstimator):
    """Carries each group's scores to the groups' Wasserstein barycenter."""

    def __init__(
        self,
        estimator: Estimator,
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
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        sensitive_features: ArrayLike = None,
        groups: ArrayLike = None,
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
        warn_all(self._fit(X, y, sample_weight, sensitive_features, groups, fit_params))
        return self

    def _fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
        cv_groups: ArrayLike = None,
        fit_parameters: dict[str, Any] | None = None,
    ) -> list[FairnessWarning]:
        check_number("strength", self.strength, low=0, high=1)
        check_integer("n_quantiles", self.n_quantiles, low=2, high=1_000_000)
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        weights = check_weights(sample_weight, n_rows(X))
        y, pos_label = self._resolve_target(y, n_rows(X), weights)
        check_group_rows(groups, weights, least=1)
        training = Training(
            self.estimator,
            X,
            y,
            self._hidden_positions(X),
            self.cv,
            key_column=self.key_column,
            random_state=self.random_state,
            cv_groups=cv_groups,
            fit_parameters=fit_parameters or {},
        )
        fitted, rows = score_values(training, groups, weights, pos_label)
        result = choose_transport(rows, self.n_quantiles)

        self.estimator_, self._reader = fitted.outcome.model, fitted.outcome.reader
        self._transport = result.transport
        has_ties = any((table.high > table.low).any() for table in result.transport.tables)
        self._draw_key = fitted.draw_key if has_ties else None
        self._keep_mask(training.mask, self._sensitive_positions(X) + self._key_positions(X))
        is_large = large_groups(rows.groups, rows.weights, FINE_STEP)
        self.small_groups_ = [groups.names[group] for group in np.flatnonzero(~is_large)]
        self.gap_ = result.gap(self.strength, two_or_all(is_large))
        self.drawn_share_ = result.drawn_share
        if y is not None:
            self.cost_ = result.error(self.strength)
        return list(result.warnings(self.strength))

    def _resolve_target(
        self, y: ArrayLike, n_rows: int, weights: Array | None
    ) -> tuple[ArrayLike, Any]:
        """The checked y and, for a classifier, the label whose probability is adjusted."""
        raise NotImplementedError

    def _adjusted(self, X: Features, sensitive_features: ArrayLike) -> Array:
        X, absent = self._align(X)
        codes = self._predict_groups(X, absent, sensitive_features).codes
        scores = self._reader(self.estimator_, X)
        draws = no_draws if self._draw_key is None else self._draw_key.by_position(X)
        return blend(scores, self._transport(scores, codes, draws), self.strength)


class BarycenterRegressor(_Barycenter, GroupRegressor):
    r"""Give every group the same distribution of predictions, at the least squared error.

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
        The one fitted model, whose predictions are adjusted.
    gap_ : float
        The parity gap after adjustment, on the predictions that the quantiles were taken from.
    cost_ : float
        The mean squared error of those adjusted predictions. Absent if y was None.
    drawn_share_ : float
        The share of those rows whose predictions tie, so that a draw sets their order.
    groups_, small_groups_ : list
        The groups seen in `fit`, and those of under 50 rows, which `gap_` leaves out.

    See Also
    --------
    fairkit.inprocessing.DemographicParityRegressor : Needs no group at prediction time.

    Notes
    -----
    With :math:`F_g` the distribution of the model's predictions in group *g*, whose share of the
    rows is :math:`\pi_g`, a prediction *s* in group *h* becomes
    :math:`\sum_g \pi_g F_g^{-1}(F_h(s))`.

    References
    ----------
    Chzhen, Denis, Hebiri, Oneto and Pontil (2020), "Fair Regression with Wasserstein Barycenters".

    Examples
    --------
    Group 1 is paid 10 more at every rank, and the two groups meet halfway:

    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.linear_model import LinearRegression
    >>> from fairkit import BarycenterRegressor
    >>> X = [[group, years] for group in (0, 1) for years in range(100)]
    >>> y = [10 * group + years for group, years in X]
    >>> model = FrozenEstimator(LinearRegression().fit(X, y))
    >>> fair = BarycenterRegressor(model, sensitive_columns=0).fit(X, y)
    >>> fair.predict([[0, 20], [1, 20]]).round(6)
    array([25., 25.])
    """

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """Predict. A row's answer does not depend on the call, the batch or the row order."""
        return self._adjusted(X, sensitive_features)

    def _resolve_target(
        self, y: ArrayLike, n_rows: int, weights: Array | None
    ) -> tuple[ArrayLike, Any]:
        check_regressor(self.estimator)
        is_needless = y is None and is_frozen(self.estimator)
        return None if is_needless else varying_target(y, n_rows, weights), None


class BarycenterClassifier(_Barycenter, GroupClassifier):
    """A score for two labels that has one distribution in every group, so any cut-off is fair.

    It is for those who set their tiers later. It gives up calibration within groups: the same
    score means a higher risk in one group than in another. Read more in the
    :doc:`guide </guides/several-decisions>`.

    The parameters and the method are those of :class:`BarycenterRegressor`, applied to the
    model's probability of ``classes_[1]``.

    Attributes
    ----------
    estimator_ : classifier
        The one fitted model, whose probabilities are adjusted.
    classes_, groups_ : array, list
        The labels and the groups, sorted.
    small_groups_ : list
        The groups of under 50 rows, which `gap_` leaves out.
    gap_ : float
        The widest gap, over all cut-offs, between a group's selection rate and that of all rows.
    cost_ : float
        The Brier score of the adjusted probabilities. Absent if y was None.
    drawn_share_ : float
        The share of the rows whose probabilities tie, so that a draw sets their order.

    References
    ----------
    Jiang, Pacchiano, Stepleton, Jiang and Chiappa (2019), "Wasserstein Fair Classification".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_lending
    >>> X, y = make_lending(5_000, random_state=0, return_X_y=True)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> scores = BarycenterClassifier(model, sensitive_columns="protected").fit(X, y)
    >>> above = scores.predict_proba(X)[:, 1] > 0.7
    >>> bool(abs(above[X["protected"] == 1].mean() - above[X["protected"] == 0].mean()) < 0.02)
    True
    """

    def predict_proba(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The adjusted probability of each label."""
        second = self._adjusted(X, sensitive_features).clip(0, 1)
        return np.column_stack([1 - second, second])

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The label whose adjusted probability is above one half."""
        probabilities = self.predict_proba(X, sensitive_features=sensitive_features)
        return self.classes_[probabilities.argmax(axis=1)]

    def _resolve_target(
        self, y: ArrayLike, n_rows: int, weights: Array | None
    ) -> tuple[ArrayLike, Any]:
        is_needless = y is None and is_frozen(self.estimator)
        labels = Labels.resolve(self.estimator.classes_ if is_needless else y, None, None)
        labels.check_frozen(self.estimator)
        if not is_needless and len(actual := labels.actual(y)) != n_rows:
            raise ValueError(f"X has {n_rows:,} rows but y has {len(actual):,}.")
        self.classes_ = labels.classes
        return y, labels.pos_label

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # parity can cost any accuracy
        return tags
