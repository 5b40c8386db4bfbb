"""What decisions cost."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairkit._core.checks import check_weights
from fairkit._core.columns import n_rows
from fairkit._core.cost_table import CostTable, costs_by_decision, error_costs, specify_costs
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, encode_groups
from fairkit._core.labels import encode_labels, positions_among, positive_masks
from fairkit._core.order import check_same_order
from fairkit._core.typing import Array, ArrayLike, Features
from fairkit.metrics._docstrings import with_shared_parameters


@with_shared_parameters
def financial_cost(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    fp_cost: Any = None,
    fn_cost: Any = None,
    costs: Any = None,
    sensitive_features: ArrayLike = None,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
) -> float:
    """The mean cost of the decisions per row, in the currency of the costs.

    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    {rows}
    {pos_label}
    {costs}
        Only a mapping needs `sensitive_features`.
    costs : mapping or DataFrame, optional
        In place of those two, for any decisions and labels: ``{decision: cost}`` or
        ``{decision: {true label: cost}}``. Each cost is as above, and a negative one is a gain.

    Notes
    -----
    It is Σ wᵢ cᵢ(ŷᵢ, yᵢ) / Σ wᵢ, where cᵢ is row i's cost of that decision under that label.

    References
    ----------
    von Zahn, Feuerriegel and Kuehl, "The Cost of Fairness in AI: Evidence from E-Commerce".

    Examples
    --------
    >>> y, predicted, sex = [1, 0, 1, 0], [0, 0, 1, 1], ["f", "f", "m", "m"]
    >>> financial_cost(y, predicted, fp_cost=1, fn_cost={"f": 5, "m": 3}, sensitive_features=sex)
    1.5
    >>> costs = {"approve": {1: -300, 0: 900}, "review": 40, "decline": 0}
    >>> financial_cost(y, ["approve", "review", "approve", "decline"], costs=costs)
    -140.0
    """
    beside = {"sample_weight": sample_weight, "fp_cost": fp_cost, "fn_cost": fn_cost}
    check_same_order(y_true=y_true, y_pred=y_pred, sensitive_features=sensitive_features, **beside)
    check_one_kind(fp_cost, fn_cost, costs)
    n, groups = n_rows(y_true), None
    if sensitive_features is not None:
        groups = encode_groups(sensitive_features, n=n, allow_single=True)
    settings = beside | {"costs": costs, "pos_label": pos_label}
    return mean_cost_of(y_true, y_pred, check_weights(sample_weight, n), groups, None, settings)


def check_one_kind(fp_cost: Any, fn_cost: Any, costs: Any) -> None:
    """Refuse anything but both costs of errors, or a table of costs."""
    if (fp_cost is None, fn_cost is None) != (costs is not None,) * 2:
        errors = Parameter("fp_cost"), " and ", Parameter("fn_cost")
        raise InputError("Give both ", *errors, ", or else ", Parameter("costs"), ".")


def mean_cost_of(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    weights: Array | None,
    groups: Groups | None,
    X: Features,
    settings: Mapping[str, Any],
) -> float:
    """The cost per row, at the costs among `settings`. Without an X, costs by row are arrays."""
    if settings.get("costs") is None:
        labels, decisions = positive_masks(y_true, y_pred, settings["pos_label"])
        specification = error_costs(settings["fp_cost"], settings["fn_cost"])
    else:
        names = list(costs_by_decision(settings["costs"]))
        (labels, known), decisions = (
            encode_labels(y_true, "y_true"),
            positions_among(y_pred, names, "y_pred"),
        )
        if len(labels) != len(decisions):
            raise ValueError(f"y_true has {len(labels):,} rows but y_pred has {len(decisions):,}.")
        by_group = [] if groups is None else groups.names
        specification = specify_costs(settings["costs"], names, known, by_group, strict=False)
    table = CostTable.resolve(specification, groups, X, len(labels))
    codes = np.zeros(len(labels), dtype=np.intp) if groups is None else groups.codes
    return float(np.average(table.paid(decisions, labels, codes), weights=weights))
