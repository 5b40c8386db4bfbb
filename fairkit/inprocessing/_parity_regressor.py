"""The estimator for regression under demographic parity."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import check_choice, check_integer, check_number, check_weights, show
from fairkit._core.columns import n_rows, take_rows
from fairkit._core.distributions import distribution_gap, gap_noise
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.fitting import fit_clone, is_frozen
from fairkit._core.groups import Groups
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.targets import (
    check_group_rows,
    check_regressor,
    predict_numbers,
    rows_by_group,
    varying_target,
)
from fairkit._meta.base import GroupRegressor
from fairkit._meta.draws import row_uniforms
from fairkit.inprocessing._parity_learners import average_linear_model, make_learner
from fairkit.inprocessing._parity_mixture import Sample, deal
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
        Any scikit-learn regressor or Pipeline. None means least squares, which is much the
        fastest because the design is factored once.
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
        False, with a `FairnessWarning`, if `gap_` is clearly above `tolerance`: by more than
        0.03, or by more than 0.01 and more than the tolerance itself.
    n_iter_ : int
        The number of targets that `estimator` was fitted to.
    groups_ : list
        The groups seen in `fit`.

    See Also
    --------
    fairkit.postprocessing.BarycenterRegressor : Exact parity, if the group is known when
        predicting.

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
    >>> fair.gap_ < 0.07
    True
    """

    _offset = 0.0  # as pickles of earlier releases have it

    def __init__(
        self,
        estimator: Any = None,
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
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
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
        self._check_parameters()
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        weights = check_weights(sample_weight, n_rows(X))
        y = varying_target(y, n_rows(X), weights)
        check_group_rows(groups, weights, least=2)
        self._check_size(groups)
        self._seed = draw_seeds(self.random_state, 1)[0]

        features = self._model_input(X)
        sample = Sample(y, groups.codes, len(groups), weights)
        mixture = self._find_mixture(X, features, sample, weights)
        self.estimators_, self.weights_ = mixture.models, mixture.weights
        self.expected_gap_, self.n_iter_ = mixture.gap, mixture.n_iter
        self._offset = mixture.offset

        # From the mixture's own values, which for a model that overfits are those of unseen rows.
        values = np.array(mixture.values)
        if self.prediction == "mean" or len(values) == 1:
            predicted = self.weights_ @ values
        else:
            dealt = deal(self.weights_, self._draws(X, features), self._offset)
            predicted = values[dealt, np.arange(len(y))]
        self.gap_ = distribution_gap(predicted, groups.codes, len(groups), weights)
        self.cost_ = sample.error(predicted)
        self.constraint_met_ = (
            self.gap_ <= self.tolerance + np.clip(self.tolerance, 0.01, 0.03).item()
        )
        self._set_coefficients(X, features)
        for caveat in self._caveats(X, features, groups, sample, mixture):
            warnings.warn(caveat, stacklevel=2)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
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
        check_is_fitted(self, "estimators_")
        X = self._checked(X)
        return self._predict(X, self._model_input(X))

    @property
    def coef_(self) -> np.ndarray:
        """With ``prediction="mean"`` and a linear model, the coefficients; 0 for hidden columns."""
        return self._linear_model()[0]

    @property
    def intercept_(self) -> float:
        """The intercept that goes with `coef_`."""
        return self._linear_model()[1]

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

    def _check_size(self, groups: Groups) -> None:
        if len(groups) * self.n_thresholds > MAX_CONSTRAINTS:
            raise ValueError(
                f"{groups.source} has {len(groups):,} groups, which with n_thresholds="
                f"{self.n_thresholds} makes more than the limit of {MAX_CONSTRAINTS:,} "
                "constraints. Merge groups, lower n_thresholds, or use BarycenterRegressor."
            )

    def _find_mixture(self, X: Any, features: Any, sample: Sample, weights: Any) -> Mixture:
        estimator = LinearRegression() if self.estimator is None else self.estimator
        plain = fit_clone(estimator, features, sample.y, weights)
        learner = make_learner(plain, features, sample.y, weights)
        values = learner.predict(learner.plain)
        gap = distribution_gap(values, sample.codes, sample.n_groups, weights)
        if gap <= self.tolerance:
            return Mixture([plain], np.ones(1), gap, n_iter=1, converged=True, values=[values])
        return fair_mixture(
            learner,
            sample,
            tolerance=self.tolerance,
            n_thresholds=self.n_thresholds,
            max_iter=self.max_iter,
            tol=self.tol,
            verbose=self.verbose,
            draws=self._draws(X, features) if self.prediction == "draw" else None,
        )

    def _predict(self, X: Any, features: Any) -> np.ndarray:
        if len(self.estimators_) == 1:
            return predict_numbers(self.estimators_[0], features)
        predicted = np.zeros(n_rows(X))
        if self.prediction == "mean":
            for model, weight in zip(self.estimators_, self.weights_, strict=True):
                predicted += weight * predict_numbers(model, features)
            return predicted
        drawn = deal(self.weights_, self._draws(X, features), self._offset)
        for model, rows in zip(
            self.estimators_, rows_by_group(drawn, len(self.weights_)), strict=True
        ):
            if len(rows):
                predicted[rows] = predict_numbers(model, take_rows(features, rows))
        return predicted

    def _draws(self, X: Any, features: Any) -> np.ndarray:
        # Keyed on what the model sees, so that a hidden group has no say in the answer.
        if self.key_column is None:
            return row_uniforms(features, self._seed)
        return row_uniforms(X, self._seed, self.key_column)

    def _set_coefficients(self, X: Any, features: Any) -> None:
        """Collapse an average of linear models into one."""
        self._linear: tuple[np.ndarray, float] | None = None
        if self.prediction != "mean":
            return
        model = average_linear_model(
            self.estimators_, self.weights_, features, self._predict(X, features)
        )
        if model is not None:
            columns = np.arange(self.n_features_in_)
            coef = np.zeros(self.n_features_in_)
            coef[np.delete(columns, self._withheld_positions(X))] = model[0]
            self._linear = coef, model[1]

    def _linear_model(self) -> tuple[np.ndarray, float]:
        check_is_fitted(self, "estimators_")
        if self._linear is None:
            raise AttributeError(
                "coef_ and intercept_ need prediction='mean' and an estimator that is linear in "
                f"the columns of X, not a Pipeline; got prediction={self.prediction!r} and "
                f"estimator={show(self.estimator)}."
            )
        return self._linear

    def _caveats(
        self, X: Any, features: Any, groups: Groups, sample: Sample, mixture: Mixture
    ) -> Iterator[Warning]:
        if not mixture.converged:
            yield ConvergenceWarning(
                f"The error had not settled after max_iter={self.max_iter} fits. The mixture is "
                "as fair as a converged one, but may be less accurate. Raise max_iter."
            )
        noise = gap_noise(groups, sample.weights)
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
                self._remedy(X, features),
                kind="missed",
            )

    def _remedy(self, X: Any, features: Any) -> str:
        if self.prediction == "mean":
            return "The average of a fair mixture need not be fair: use prediction='draw'."
        if len(np.unique(self._draws(X, features))) < n_rows(X) / 2:
            return "Identical rows share a draw: set key_column to an id that differs by row."
        return "The rest is the luck of the draws, which more rows per group would even out."

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_dropped" in state:  # its name in an earlier release
            state["_optional"] = state.pop("_dropped")
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is None:
            tags.input_tags = replace(get_tags(LinearRegression()).input_tags)
        return tags
