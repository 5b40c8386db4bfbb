"""Reweighing (Kamiran and Calders, 2012)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fairkit._core.checks import check_weights, listing
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import group_index
from fairkit._core.labels import binary_target
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit._meta.base import warn_all
from fairkit._meta.fitting import is_frozen
from fairkit.compose._delegating import DelegatingClassifier


class ReweighingClassifier(DelegatingClassifier):
    """Train a classifier on rows weighted so that label and group are independent.

    This narrows the parity gap but does not bound it. The group is not needed to predict.

    Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    estimator : classifier
        A classifier that takes ``sample_weight``, or a Pipeline that ends in one.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit`.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the model.

    Attributes
    ----------
    estimator_ : classifier
        The fitted model.
    weights_ : DataFrame
        The factor for each group (rows) and label (columns); 1 where there are no such rows.

    Notes
    -----
    A row's weight is multiplied by P(group) P(label) / P(group, label), as in aif360.

    References
    ----------
    Kamiran and Calders (2012), "Data Preprocessing Techniques for Classification without
    Discrimination".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1]
    >>> ReweighingClassifier(LogisticRegression(), sensitive_columns=0).fit(X, y).weights_.values
    array([[0.75, 1.5 ],
           [1.5 , 0.75]])
    """

    def __init__(
        self, estimator: Estimator, *, sensitive_columns: Any = None, drop_sensitive: bool = False
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.drop_sensitive = drop_sensitive

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
        **fit_params: Any,
    ) -> Self:
        """Work out the weights, and fit a clone of the model with them."""
        warn_all(self._fit(X, y, sample_weight, sensitive_features, fit_params))
        return self

    def _fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
        fit_parameters: dict[str, Any] | None = None,
    ) -> list[FairnessWarning]:
        if is_frozen(self.estimator):
            raise ValueError("Reweighing trains the model, so estimator must not be frozen.")
        classes, is_second = binary_target(y)
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        if len(is_second) != len(groups.codes):
            raise ValueError(f"X has {len(groups.codes):,} rows but y has {len(is_second):,}.")
        given = check_weights(sample_weight, len(is_second))
        cells = groups.codes * 2 + is_second
        observed = np.bincount(cells, given, minlength=2 * len(groups)).reshape(-1, 2)
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
        factors = np.divide(expected, observed, out=np.ones(observed.shape), where=observed > 0)
        index = group_index(groups.names, groups.columns)
        self.weights_ = pd.DataFrame(factors, index=index, columns=classes)
        weights = factors.ravel()[cells] * (1.0 if given is None else given)
        self._fit_model(X, y, weights, fit_parameters or {})
        if observed.all():
            return []
        lacking = listing(groups.names[g] for g in np.flatnonzero(~observed.all(axis=1)))
        text = f"Group {lacking} has only one of the labels, so no weights can balance it."
        return [FairnessWarning(text, kind="one_label")]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
