"""Adversarial debiasing (Zhang, Lemoine and Mitchell, 2018)."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import Tags

from fairkit._core.checks import check_choice, check_integer, check_number, check_weights
from fairkit._core.columns import as_keys, as_table, locate
from fairkit._core.labels import binary_target
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.table_encoding import TableEncoder
from fairkit._core.typing import Array, ArrayLike, Features
from fairkit._meta.base import GroupClassifier
from fairkit._meta.feature_mask import FeatureMask
from fairkit.inprocessing._adversarial_training import Rows, train
from fairkit.inprocessing._network import Predictor


class AdversarialDebiasingClassifier(GroupClassifier):
    """A small neural network, trained so that an adversary cannot tell groups by its decisions.

    It narrows the gap but does not bound it, and knows no costs: for those, see
    :class:`~fairkit.postprocessing.GroupThresholdClassifier`. It takes a table as it is. Numbers
    are scaled, blanks are filled and flagged, and a text column's 100 commonest values become
    indicators (all values, for a sensitive column).

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    constraint : {"demographic_parity", "equalized_odds"}, default="demographic_parity"
        For equalized odds the adversary also knows the true label.
    adversary_weight : float, default=2.0
        How hard the network works against the adversary. 0 trains an ordinary network. Any
        weight above 0 brings in the paper's projection term, which does much of the work.
    n_hidden : int, default=32
        The units in the one hidden layer.
    alpha : float, default=1.0
        The L2 penalty, against the loss summed over rows.
    learning_rate : float, default=0.01
        Adam's first step size. It falls to zero over the training.
    batch_size : int, default=512
        The rows in each step.
    max_iter : int, default=1000
        The number of steps. All are taken.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit`.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the network.
    features : list of names or positions, optional
        The only columns that the network sees. By default it sees all.
    random_state : int, optional
        Seeds the first weights and the batches.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels.
    groups_ : list
        The groups seen in `fit`.
    n_iter_ : int
        The steps taken.

    Notes
    -----
    With p and a the gradients of the predictor's and the adversary's loss by the predictor's
    parameters, each step descends ``p - (p·a / a·a) a - adversary_weight * a``.

    References
    ----------
    Zhang, Lemoine and Mitchell (2018), "Mitigating Unwanted Biases with Adversarial Learning".

    Examples
    --------
    >>> from fairkit.datasets import make_clickstream
    >>> from fairkit.metrics import demographic_parity_difference
    >>> X, y = make_clickstream(2000, random_state=0, return_X_y=True)
    >>> model = AdversarialDebiasingClassifier(sensitive_columns="gender", random_state=0)
    >>> predicted = model.fit(X, y).predict(X)
    >>> demographic_parity_difference(y, predicted, sensitive_features=X["gender"]) < 0.03
    True
    """

    def __init__(
        self,
        *,
        constraint: str = "demographic_parity",
        adversary_weight: float = 2.0,
        n_hidden: int = 32,
        alpha: float = 1.0,
        learning_rate: float = 0.01,
        batch_size: int = 512,
        max_iter: int = 1000,
        sensitive_columns: Any = None,
        drop_sensitive: bool = False,
        features: Any = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.constraint = constraint
        self.adversary_weight = adversary_weight
        self.n_hidden = n_hidden
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.sensitive_columns = sensitive_columns
        self.drop_sensitive = drop_sensitive
        self.features = features
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            Numbers, text, categories and dates, with or without blanks.
        y : array-like of shape (n_rows,)
            Any two labels.
        sample_weight : array-like of shape (n_rows,), optional
            Weighs the rows for the network and the adversary.
        sensitive_features : array-like, optional
            Each row's group, if `sensitive_columns` is None.

        Returns
        -------
        self
        """
        check_choice("constraint", self.constraint, ("demographic_parity", "equalized_odds"))
        settings = self._training_settings()
        classes, labels = binary_target(y)
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        n = len(groups.codes)
        if len(labels) != n:
            raise ValueError(f"X has {n:,} rows but y has {len(labels):,}.")
        weights = check_weights(sample_weight, n)
        weights = np.ones(n) if weights is None else weights
        hidden, sensitive = self._hidden_positions(X), self._sensitive_positions(X)
        mask = FeatureMask.fit(None, X, hidden)
        features = _as_features(mask.features(X))
        seen = [p - sum(other < p for other in hidden) for p in sensitive if p not in hidden]
        self._encoder = TableEncoder(features, weights, whole=seen)
        strata = labels.astype(np.intp) * (self.constraint == "equalized_odds")
        rows = Rows(self._encoder.encode(features), labels, strata, groups.codes, weights)
        network = train(rows.take(np.flatnonzero(weights)), **settings)
        self._network: dict[str, Any] = {"shape": network.shape, "parameters": network.parameters}
        self.classes_, self.n_iter_ = classes, settings["n_steps"]
        self._keep_mask(mask)
        return self

    def decision_function(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The log odds of ``classes_[1]``. `sensitive_features` is not needed after `fit`."""
        X, absent = self._align(X)
        keys = self._column_keys()
        is_seen = any(keys[p] not in self.hidden_columns_ for p in self._sensitive_positions(X))
        if (
            is_seen or sensitive_features is not None
        ):  # an unknown group must not pass as a rare one
            self._predict_groups(X, absent, sensitive_features)
        encoded = self._encoder.encode(_as_features(self._mask.features(X)))
        return Predictor(**self._network).forward(encoded)[0]

    def predict_proba(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The network's output for each label. Debiasing leaves it uncalibrated."""
        logits = self.decision_function(X, sensitive_features=sensitive_features)
        return expit(np.column_stack([-logits, logits]))

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """Predict labels."""
        logits = self.decision_function(X, sensitive_features=sensitive_features)
        return self.classes_[(logits > 0).astype(np.intp)]

    def _hidden_positions(self, X: Features) -> list[int]:
        hidden = set(super()._hidden_positions(X))
        if self.features is not None:
            shown = {locate(X, key, parameter="features") for key in as_keys(self.features)}
            hidden.update(p for p in range(as_table(X).shape[1]) if p not in shown)
        return sorted(hidden)

    def _training_settings(self) -> dict[str, Any]:
        return {
            "adversary_weight": check_number("adversary_weight", self.adversary_weight, low=0),
            "n_hidden": check_integer("n_hidden", self.n_hidden),
            "alpha": check_number("alpha", self.alpha, low=0),
            "learning_rate": check_number(
                "learning_rate", self.learning_rate, low=0, exclusive=True
            ),
            "batch_size": check_integer("batch_size", self.batch_size),
            "n_steps": check_integer("max_iter", self.max_iter),
            "rng": make_rng(self.random_state),
            "verbose": self.verbose,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


def _as_features(X: Features) -> Features:
    features = as_table(X)
    if len(features.shape) != 2 or not features.shape[1]:
        raise ValueError(
            f"The network's input has shape {features.shape}; it needs rows, and a column "
            "besides those that drop_sensitive hides. Reshape your data."
        )
    return features
