"""Gaps between groups."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, check_weights, listing
from fairkit._core.constraints import SELECTION, Constraint
from fairkit._core.counts import Outcomes
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import encode_groups, protected_mask
from fairkit._core.labels import positive_is_favorable, positive_masks
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike
from fairkit.metrics._docstrings import with_shared_parameters


def _gap(name: str, protected_group: Any, *inputs: Any) -> float:
    confusion = Outcomes.resolve(*inputs).confusion()
    if protected_group is None:
        return Constraint(name).gap(confusion)
    return Constraint(name).signed_gap(confusion, protected_mask(protected_group, confusion.names))


@with_shared_parameters
def demographic_parity_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
) -> float:
    """The largest minus the smallest share of positive predictions. Zero is parity.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}

    Notes
    -----
    With r(g) = P(ŷ = 1 | g), it is max r − min r over the groups g.

    References
    ----------
    Calders, Kamiran and Pechenizkiy (2009), "Building Classifiers with Independency Constraints".

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> demographic_parity_difference(y, predicted, sensitive_features=sex)
    0.5
    >>> demographic_parity_difference(y, predicted, sensitive_features=sex, protected_group="f")
    -0.5
    """
    inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label
    return _gap("demographic_parity", protected_group, *inputs)


@with_shared_parameters
def equal_opportunity_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
) -> float:
    """The largest minus the smallest true positive rate. Each group needs a positive label.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}

    Notes
    -----
    With r(g) = P(ŷ = 1 | y = 1, g), it is max r − min r over the groups g.

    References
    ----------
    Hardt, Price and Srebro (2016), "Equality of Opportunity in Supervised Learning".

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> equal_opportunity_difference(y, predicted, sensitive_features=sex)
    0.0
    """
    inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label
    return _gap("equal_opportunity", protected_group, *inputs)


@with_shared_parameters
def predictive_equality_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
) -> float:
    """The largest minus the smallest false positive rate. Each group needs a negative label.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}

    Notes
    -----
    With r(g) = P(ŷ = 1 | y = 0, g), it is max r − min r over the groups g.

    References
    ----------
    Corbett-Davies, Pierson, Feller, Goel and Huq (2017), "Algorithmic Decision Making and the Cost
    of Fairness".

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> predictive_equality_difference(y, predicted, sensitive_features=sex)
    1.0
    """
    inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label
    return _gap("predictive_equality", protected_group, *inputs)


@with_shared_parameters
def equalized_odds_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
) -> float:
    """The larger of the gaps in true and in false positive rate; if signed, larger in size.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}

    Notes
    -----
    It is max(max TPR − min TPR, max FPR − min FPR) over the groups.

    References
    ----------
    Hardt, Price and Srebro (2016), "Equality of Opportunity in Supervised Learning".

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [1, 0, 1, 1], ["f", "f", "m", "m"]
    >>> equalized_odds_difference(y, predicted, sensitive_features=sex)
    1.0
    """
    inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label
    return _gap("equalized_odds", protected_group, *inputs)


@with_shared_parameters
def average_odds_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
) -> float:
    """The size of the mean of the signed gaps in true and false positive rate, for two groups.

    This is aif360's measure. Opposite gaps cancel, so zero does not show equalized odds.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}

    Notes
    -----
    It is ½(ΔTPR + ΔFPR) between the two sides, and unsigned its absolute value.

    References
    ----------
    Bellamy and others (2018), "AI Fairness 360".

    Examples
    --------
    >>> y, predicted, group = [1, 0, 1, 0], [1, 0, 0, 1], ["a", "a", "b", "b"]
    >>> average_odds_difference(y, predicted, sensitive_features=group)
    0.0
    >>> equalized_odds_difference(y, predicted, sensitive_features=group)
    1.0
    """
    inputs = y_true, y_pred, sensitive_features, sample_weight, pos_label
    return _gap("average_odds", protected_group, *inputs)


@with_shared_parameters
def demographic_parity_ratio(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
    favorable_label: Any = None,
) -> float:
    """The smallest over the largest share of favourable predictions. The 80% rule asks for 0.8.

    Where no group gets the favourable label the ratio is 1, with a warning.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    protected_group : group or list of groups, optional
        Gives the share of these groups, pooled, over that of the rest.
    favorable_label : label, optional
        The outcome that people want; by default `pos_label`.

    Notes
    -----
    With r(g) the share of group g that gets the favourable label, it is min r / max r.

    References
    ----------
    Feldman, Friedler, Moeller, Scheidegger and Venkatasubramanian (2015), "Certifying and Removing
    Disparate Impact".

    Examples
    --------
    >>> defaults, refused, sex = [1, 0, 1, 0], [1, 0, 0, 0], ["f", "f", "m", "m"]
    >>> demographic_parity_ratio(defaults, refused, sensitive_features=sex, favorable_label=0)
    0.5
    """
    confusion = Outcomes.resolve(
        y_true, y_pred, sensitive_features, sample_weight, pos_label
    ).confusion()
    if not positive_is_favorable(y_true, y_pred, pos_label, favorable_label):
        confusion = replace(confusion, weight=confusion.weight[:, ::-1])  # the labels change places
    if protected_group is None:
        rates = confusion.defined_rate(SELECTION)
        top, bottom = rates.min(), rates.max()
    else:
        sides = confusion.sides(protected_mask(protected_group, confusion.names))
        top, bottom = sides.defined_rate(SELECTION)
    if bottom == 0:
        ratio = np.inf if top else 1.0
        who = "Only protected_group has" if top else "No group has"
        what = "positive" if favorable_label is None else "favourable"
        warnings.warn(
            f"{who} {what} predictions, so the ratio is undefined; returning {ratio:g}.",
            FairnessWarning,
            stacklevel=2,
        )
        return ratio
    return float(top / bottom)


@with_shared_parameters
def conditional_parity_difference(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    strata: ArrayLike,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    protected_group: Any = None,
    agg: str = "worst_case",
) -> float:
    """The demographic parity difference among rows that are alike in a legitimate factor.

    Strata that hold a single group compare nobody; they are left out, with a warning.

    Read more in the :doc:`guide </constraints>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {protected}
    strata : array-like of shape (n_rows,) or (n_rows, n_columns)
        The legitimate factor, such as the department applied to.
    agg : {"worst_case", "mean"}, default="worst_case"
        The widest gap in any stratum, or the mean gap weighted by the strata's sizes.

    References
    ----------
    Corbett-Davies, Pierson, Feller, Goel and Huq (2017), "Algorithmic Decision Making and the Cost
    of Fairness".

    Examples
    --------
    >>> hired, sex, job = [1, 1, 1, 0, 0, 0], list("mmfmff"), list("aaabbb")
    >>> conditional_parity_difference(hired, hired, sensitive_features=sex, strata=job)
    0.0
    """
    check_choice("agg", agg, ("worst_case", "mean"))
    beside = {"strata": strata, "sample_weight": sample_weight}
    check_same_order(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features, **beside)
    _, predicted = positive_masks(y_true, y_pred, pos_label)
    n = len(predicted)
    groups = encode_groups(sensitive_features, n=n)
    layers = encode_groups(strata, n=n, parameter="strata", allow_single=True)
    weights = check_weights(sample_weight, n)
    weights = np.ones(n) if weights is None else weights
    codes = groups.codes
    if protected_group is not None:
        codes = protected_mask(protected_group, groups.names)[codes].astype(np.intp)

    counted = weights > 0
    pairs, cells = np.unique((layers.codes * len(groups) + codes)[counted], return_inverse=True)
    sizes = np.bincount(cells, weights[counted])
    rates = np.bincount(cells, (weights * predicted)[counted]) / sizes
    present, starts, n_groups = np.unique(
        pairs // len(groups), return_index=True, return_counts=True
    )
    if protected_group is None:
        gaps = np.maximum.reduceat(rates, starts) - np.minimum.reduceat(rates, starts)
    else:
        gaps = rates[starts + n_groups - 1] - rates[starts]

    mixed = n_groups > 1
    if not mixed.any():
        raise ValueError("No stratum holds more than one group; use coarser strata.")
    if not mixed.all():
        alone = listing(layers.names[position] for position in present[~mixed])
        warnings.warn(
            f"These strata hold a single group and are left out: {alone}.",
            FairnessWarning,
            stacklevel=2,
        )
    if agg == "mean":
        return float(np.average(gaps[mixed], weights=np.add.reduceat(sizes, starts)[mixed]))
    return float(gaps[np.abs(gaps).argmax()])
