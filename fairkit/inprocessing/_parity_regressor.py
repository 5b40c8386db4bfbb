"""The estimator for regression under demographic parity."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import check_choice, check_integer, check_number, check_weights, show
from fairkit._core.columns import n_rows, take_rows
from fairkit._core.constraints import is_within
from fairkit._core.distributions import distribution_gap, gap_noise, large_groups
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.groups import Groups, two_or_all
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.targets import (
    check_group_rows,
    check_regressor,
    predict_numbers,
    rows_by_group,
    varying_target,
)
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.base import GroupRegressor, warn_all
from fairkit._meta.draws import DrawKey
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.fitting import fit_clone, is_frozen
from fairkit._rules import warnings
from fairkit.inprocessing._parity_learners import Learner, average_linear_model, make_learner
from fairkit.inprocessing._parity_mixture import Sample, assign_models
from fairkit.inprocessing._parity_reduction import Mixture, fair_mixture

MAX_THRESHOLDS = 1_000
MAX_CONSTRAINTS = 100_000
_NEARLY_ALL = 0.9


class DemographicParityRegressor(GroupRegressor):
    """A regressor whose predictions have nearly the same distribution in every group.

    It minimises squared error subject to ``|P(f >= z | group) - P(f >= z)| <= tolerance`` for
    every group and cut-off z, by the reduction of Agarwal, Dudík and Wu (2019): `estimator` is
    fitted to a series of adjusted targets, and the fits are mixed. The group is not needed at
    prediction time unless it is a feature.

    An `estimator` that overfits is judged on rows that it has not seen, which takes four fits for
    each one. Read more in the :doc:`guide </guides/regression>`.

    Parameters
    ----------
    estimator : regressor, default=None
        Any regressor or Pipeline that predicts a mean, and so no quantile model. None means least
        squares, which is much the fastest because the design is factored once.
    sensitive_columns : str, int, list or callable, default=None
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit`.
    tolerance : float, default=0.05
        The largest gap allowed, from 0 to 1. With 1, or any value that the plain regressor already
        meets, the result is the plain regressor.
    n_thresholds : int, default=40
        The number of cut-offs with a multiplier, from 2 to 1,000. They stand at quantiles of the
        predictions. Between them the mixture's gap may pass `tolerance` by 0.005.
    prediction : {"draw", "mean"}, default="draw"
        "draw" gives each row to one model of the mixture, always the same one. "mean" averages
        the models: its error is lower and linear models give one linear model, but it can be
        less fair.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from `estimator`. A data frame given to `predict` may then
        leave them out.
    key_column : str or int, default=None
        An id column that decides each row's draw and is hidden from `estimator`. Without it the
        features decide, so identical rows share a draw.
    max_iter : int, default=300
        The most targets that `estimator` is fitted to.
    tol : float, default=0.005
        Stop when 20 more fits lower the mixture's error by less than this share of the variance
        that the plain regressor explains.
    verbose : bool, default=False
        Show progress.
    random_state : int, RandomState or Generator, default=None
        Seeds the draws. A random `estimator` needs a seed of its own.

    Attributes
    ----------
    estimators_ : list of regressors
        The models of the mixture. One of them may be constant.
    weights_ : ndarray of shape (n_models,)
        The chance of each model.
    gap_ : float
        The exact gap of what `predict` returns for the training rows, over all cut-offs. For a
        model that overfits, each row is predicted by a fit without it.
    expected_gap_ : float
        The mixture's gap on those rows without the luck of the draws, to within about 0.002.
    cost_ : float
        The mean squared error of the same predictions.
    constraint_met_ : bool
        Whether `gap_` is within the tolerance.
    small_groups_ : list
        The groups in which one row moves a share by more than the tolerance. They are not bounded,
        and `gap_` leaves them out, unless fewer than two groups would be left.
    drawn_share_ : float
        1 if a draw picks each row's model, and otherwise 0.
    n_iter_ : int
        The number of targets that `estimator` was fitted to.
    groups_ : list
        The groups seen in `fit`.

    See Also
    --------
    fairkit.postprocessing.BarycenterRegressor : Exact parity, if the group is known when
        predicting.

    Notes
    -----
    The weights w of the fits solve a linear programme: minimise Σ wₖ errorₖ, with Σ wₖ = 1 and
    w ≥ 0, such that Σ wₖ (P(fₖ ≥ z given the group) − P(fₖ ≥ z)) is within the tolerance of zero.

    References
    ----------
    Agarwal, Dudík and Wu (2019), "Fair Regression: Quantitative Definitions and Reduction-based
    Algorithms".

    Examples
    --------
    >>> import numpy as np
    >>> from fairkit import DemographicParityRegressor
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=2000)
    >>> X = np.column_stack([group, rng.normal(group, 1)])
    >>> y = 100 + 20 * X[:, 1] + rng.normal(0, 5, size=2000)
    >>> plain = DemographicParityRegressor(sensitive_columns=0, tolerance=1).fit(X, y)
    >>> round(plain.gap_, 1)
    0.2
    >>> fair = DemographicParityRegressor(sensitive_columns=0, random_state=0).fit(X, y)
    >>> fair.gap_ <= 0.05
    True
    """

    def __init__(
        self,
        estimator: Estimator = None,
        *,
        sensitive_columns: Any = None,
        tolerance: float = 0.05,
        n_thresholds: int = 40,
        prediction: str = "draw",
        drop_sensitive: bool = False,
        key_column: Any = None,
        max_iter: int = 300,
        tol: float = 0.005,
        verbose: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.tolerance = tolerance
        self.n_thresholds = n_thresholds
        self.prediction = prediction
        self.drop_sensitive = drop_sensitive
        self.key_column = key_column
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        sensitive_features: ArrayLike = None,
    ) -> Self:
        """Find the mixture.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Anything that `estimator` takes.
        y : array-like of shape (n_samples,)
            The target, in its own units.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the rows, in the error and in the gap.
        sensitive_features : array-like of shape (n_samples,), default=None
            Each row's group, where `sensitive_columns` is None.

        Returns
        -------
        self
        """
        warn_all(self._fit(X, y, sample_weight, sensitive_features))
        return self

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """Predict. A row's answer does not depend on the call, the batch or the row order.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The rows.
        sensitive_features : array-like, default=None
            Not needed, and ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        X = self._align(X)[0]
        return self._predict(X, self._mask.features(X))

    @property
    def coef_(self) -> Array:
        """With ``prediction="mean"`` and a linear model, the coefficients; 0 for hidden columns."""
        return self._linear_model()[0]

    @property
    def intercept_(self) -> float:
        """The intercept that goes with `coef_`."""
        return self._linear_model()[1]

    def _fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
    ) -> list[Warning]:
        self._check_parameters()
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        weights = check_weights(sample_weight, n_rows(X))
        y = varying_target(y, n_rows(X), weights)
        check_group_rows(groups, weights, least=1)
        self._check_size(groups)
        is_large = large_groups(groups, weights, self.tolerance)
        self.small_groups_ = [groups.names[group] for group in np.flatnonzero(~is_large)]

        estimator = LinearRegression() if self.estimator is None else self.estimator
        mask = FeatureMask.fit(estimator, X, self._hidden_positions(X))
        features = mask.features(X)
        plain = fit_clone(estimator, features, y, weights)
        seed = draw_seeds(self.random_state, 1)[0]
        self._draw_key = DrawKey.fit(plain, mask, X, seed, self.key_column, weights)
        draws = self._draw_key(X) if self.prediction == "draw" else None
        sample = Sample(y, groups.codes, is_large, weights)
        mixture = self._find_mixture(make_learner(plain, features, y, weights), sample, draws)
        self.estimators_, self.weights_ = mixture.models, mixture.weights
        self.expected_gap_, self.n_iter_ = mixture.gap, mixture.n_iter
        self._offset = mixture.offset
        self._keep_mask(mask, self._key_positions(X))

        # From the mixture's own values, which for a model that overfits are those of unseen rows.
        values = np.array(mixture.values)
        predicted = self.weights_ @ values
        if draws is not None:
            predicted = values[assign_models(self.weights_, draws, self._offset), np.arange(len(y))]
        counted = two_or_all(is_large)
        self.gap_ = distribution_gap(predicted, groups.codes, len(groups), weights, counted=counted)
        self.cost_ = sample.error(predicted)
        self.constraint_met_ = bool(is_within(self.gap_, self.tolerance))
        self.drawn_share_ = float(draws is not None and len(values) > 1)
        self._set_coefficients(X, features)
        return list(self._warnings(groups, sample, mixture, draws))

    def _check_parameters(self) -> None:
        check_number("tolerance", self.tolerance, low=0, high=1)
        check_integer("n_thresholds", self.n_thresholds, low=2, high=MAX_THRESHOLDS)
        check_choice("prediction", self.prediction, ("draw", "mean"))
        check_integer("max_iter", self.max_iter)
        check_number("tol", self.tol, low=0)
        if is_frozen(self.estimator):
            raise ValueError(
                "estimator is frozen, but this method must refit it. Pass the unfitted model, or "
                "use BarycenterRegressor, which adjusts a fitted one."
            )
        if self.estimator is not None:
            check_regressor(self.estimator)
            _check_predicts_mean(self.estimator)

    def _check_size(self, groups: Groups) -> None:
        if len(groups) * self.n_thresholds > MAX_CONSTRAINTS:
            raise ValueError(
                f"{groups.source} has {len(groups):,} groups, which with n_thresholds="
                f"{self.n_thresholds} makes more than the limit of {MAX_CONSTRAINTS:,} "
                "constraints. Merge groups, lower n_thresholds, or use BarycenterRegressor."
            )

    def _find_mixture(self, learner: Learner, sample: Sample, draws: Array | None) -> Mixture:
        values = learner.predict(learner.plain)
        gap = sample.gap(values)
        if gap <= self.tolerance:
            plain = learner.finish(learner.plain)
            return Mixture([plain], np.ones(1), gap, n_iter=1, converged=True, values=[values])
        return fair_mixture(
            learner,
            sample,
            tolerance=self.tolerance,
            n_thresholds=self.n_thresholds,
            max_iter=self.max_iter,
            tol=self.tol,
            verbose=self.verbose,
            draws=draws,
        )

    def _predict(self, X: Features, features: Features) -> Array:
        if len(self.estimators_) == 1:
            return predict_numbers(self.estimators_[0], features)
        predicted = np.zeros(n_rows(X))
        if self.prediction == "mean":
            for model, weight in zip(self.estimators_, self.weights_, strict=True):
                predicted += weight * predict_numbers(model, features)
            return predicted
        drawn = assign_models(self.weights_, self._draw_key(X), self._offset)
        for model, rows in zip(
            self.estimators_, rows_by_group(drawn, len(self.weights_)), strict=True
        ):
            if len(rows):
                predicted[rows] = predict_numbers(model, take_rows(features, rows))
        return predicted

    def _set_coefficients(self, X: Features, features: Features) -> None:
        """Collapse an average of linear models into one."""
        self._linear: tuple[Array, float] | None = None
        if self.prediction != "mean":
            return
        model = average_linear_model(
            self.estimators_, self.weights_, features, self._predict(X, features)
        )
        if model is not None:
            coef, shown = np.zeros(self.n_features_in_), self._mask.shown
            coef[slice(None) if shown is None else shown] = model[0]
            self._linear = coef, model[1]

    def _linear_model(self) -> tuple[Array, float]:
        check_is_fitted(self, "estimators_")
        if self._linear is None:
            raise AttributeError(
                "coef_ and intercept_ need prediction='mean' and an estimator that is linear in "
                f"the columns of X, not a Pipeline; got prediction={self.prediction!r} and "
                f"estimator={show(self.estimator)}."
            )
        return self._linear

    def _warnings(
        self, groups: Groups, sample: Sample, mixture: Mixture, draws: Array | None
    ) -> Iterator[Warning]:
        if not mixture.converged:
            yield ConvergenceWarning(
                f"The error had not settled after max_iter={self.max_iter} fits. The mixture is "
                "as fair as a converged one, but may be less accurate. Raise max_iter."
            )
        if self.small_groups_:
            yield warnings.small_groups(
                self.small_groups_, self.tolerance, sample.bounded.sum() > 1
            )
        if self.drawn_share_:
            values = np.array(mixture.values)
            spread = np.sqrt(np.mean(self.weights_ @ (values - self.weights_ @ values) ** 2))
            why = (
                f"it picks one of {len(values)} models, whose predictions for a row differ with a "
                f"standard deviation of {spread:.3g}."
            )
            advice = "prediction='mean' draws nothing, but can be less fair."
            yield warnings.drawn(1.0, why, advice, spread=spread)
        noise = gap_noise(groups, sample.weights) * sample.bounded
        if noise.max() > self.tolerance:
            smallest = noise.argmax()
            yield FairnessWarning(
                f"In the group {show(groups.names[smallest])}, {groups.sizes()[smallest]:,} rows "
                f"cannot show tolerance={self.tolerance:g}: chance alone makes gaps of "
                f"{noise.max():.2g} and more. Use more rows, merge small groups, or loosen the "
                "tolerance.",
                kind="too_few_rows",
            )
        constant = self.weights_ @ (np.ptp(mixture.values, axis=1) == 0)
        if constant >= _NEARLY_ALL and self.n_iter_ > 1:
            yield FairnessWarning(
                f"The predictions are nearly all one number: the mean of the target makes up "
                f"{constant:.0%} of the mixture, as no fit within tolerance={self.tolerance:g} "
                "did better. Loosen the tolerance, merge small groups or, if the model overfits, "
                "regularise it.",
                kind="one_sided",
                share=constant,
            )
        if not self.constraint_met_:
            yield FairnessWarning(
                f"The predictions for the training rows have a gap of {self.gap_:.3f}, above "
                f"tolerance={self.tolerance:g}; the mixture's expected gap is "
                f"{self.expected_gap_:.3f}. ",
                self._remedy(draws),
                kind="missed",
            )

    def _remedy(self, draws: Array | None) -> str:
        if len(self.groups_) - len(self.small_groups_) < 2:
            return "Only one group is large enough to be held to it."
        if draws is None:
            return "The average of a fair mixture need not be fair: use prediction='draw'."
        if len(np.unique(draws)) < len(draws) / 2:
            return "Identical rows share a draw: set key_column to an id that differs by row."
        return "The rest is the luck of the draws, which more rows per group would even out."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags = replace(get_tags(LinearRegression()).input_tags)
        return tags


def _check_predicts_mean(estimator: Estimator) -> None:
    """Refuse a quantile model. The mixture is chosen by squared error, and would undo it."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    losses = [
        str(value).lower()
        for name, value in parameters.items()
        if name.endswith(("loss", "objective", "loss_function"))
    ]
    is_linear = any(
        isinstance(part, QuantileRegressor) for part in (estimator, *parameters.values())
    )
    if is_linear or any("quantile" in loss or "expectile" in loss for loss in losses):
        raise InputError(
            Parameter("estimator"),
            " predicts a quantile, but this method minimises squared error, and would turn it into "
            "a mean. Use BarycenterRegressor, which keeps each group's order.",
        )
