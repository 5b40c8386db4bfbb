"""Scorers for scikit-learn's searches and cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from fairkit._core.checks import check_choice, check_weights
from fairkit._core.constraints import CONSTRAINTS, Constraint
from fairkit._core.costs import resolve_cost
from fairkit._core.counts import Outcomes, mean_cost
from fairkit._core.distributions import distribution_gap
from fairkit._core.groups import protected_mask, resolve_groups
from fairkit._core.labels import numeric_target, positive_is_favorable, positive_masks
from fairkit._core.order import check_same_order
from fairkit._meta.predicting import predict_with_groups


def make_cost_scorer(
    *, fp_cost: Any, fn_cost: Any, sensitive_columns: Any = None, pos_label: Any = None
) -> "_Scorer":
    """A scorer that gives minus the :func:`financial_cost`, so that higher is better.

    Read more in the :doc:`guide </guides/tuning>`.

    Parameters
    ----------
    fp_cost, fn_cost : number, mapping from group to number, column name or callable on X
        The cost of a false positive and of a false negative.
    sensitive_columns : name, position, list of those, or callable, optional
        Where the groups are in X; needed for a mapping. If None, the scorer requests
        ``sensitive_features`` under metadata routing.
    pos_label : label, optional
        The positive label; by default the estimator's own `pos_label`, or else its ``classes_[1]``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [["f"], ["f"], ["m"], ["m"]], [1, 0, 0, 0]
    >>> refuses_all = DummyClassifier().fit(X, y)
    >>> make_cost_scorer(fp_cost=1, fn_cost=6)(refuses_all, X, y)
    -1.5
    """
    for name, cost in (("fp_cost", fp_cost), ("fn_cost", fn_cost)):
        if not isinstance(cost, str | Mapping) and not callable(cost):
            # Refuse now what would fail in every fold.
            resolve_cost(name, cost, 1, None, X=np.zeros((1, 1)))
    return _CostScorer(
        fp_cost=fp_cost, fn_cost=fn_cost, sensitive_columns=sensitive_columns, pos_label=pos_label
    )


def make_fairness_scorer(
    constraint: str = "demographic_parity",
    *,
    sensitive_columns: Any = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    protected_group: Any = None,
) -> "_Scorer":
    """A scorer that gives minus a constraint's gap, so that higher is fairer.

    Read more in the :doc:`guide </guides/tuning>`.

    Parameters
    ----------
    constraint : str, default="demographic_parity"
        One of the six constraints, or ``"regression_parity"``.
    sensitive_columns : name, position, list of those, or callable, optional
        Where the groups are in X. If None, the scorer requests ``sensitive_features`` under
        metadata routing.
    pos_label : label, optional
        The positive label; by default the estimator's own `pos_label`, or else its ``classes_[1]``.
    favorable_label : label, optional
        The outcome that people want, for ``"disparate_impact"``; by default the estimator's own
        `favorable_label`, or else `pos_label`.
    protected_group : group or list of groups, optional
        Gives the signed gap instead: these groups minus the rest. Zero is then best, so use it
        in reports and with :func:`~fairkit.model_selection.cheapest_within`, not to maximise.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [["f"], ["f"], ["m"], ["m"]], [1, 0, 0, 0]
    >>> refuses_all = DummyClassifier().fit(X, y)
    >>> make_fairness_scorer(sensitive_columns=0, protected_group="f")(refuses_all, X, y)
    0.0
    """
    check_choice("constraint", constraint, [*CONSTRAINTS, "regression_parity"])
    if constraint == "regression_parity" and protected_group is not None:
        raise ValueError("regression_parity has no sign; leave protected_group out.")
    return _FairnessScorer(
        constraint=constraint,
        sensitive_columns=sensitive_columns,
        pos_label=pos_label,
        favorable_label=favorable_label,
        protected_group=protected_group,
    )


class _Scorer:
    """Called as ``scorer(estimator, X, y)``. Holds only its settings, so it pickles."""

    _factory: str

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._requests: dict[str, Any] = {"sample_weight": True}
        if settings["sensitive_columns"] is None:
            self._requests["sensitive_features"] = True

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        sensitive_features: Any = None,
    ) -> float:
        check_same_order(
            X=X, y=y, sample_weight=sample_weight, sensitive_features=sensitive_features
        )
        predicted = predict_with_groups(estimator, X, sensitive_features)
        settings = dict(self._settings)
        for name in ("pos_label", "favorable_label"):
            if settings.get(name) is None:
                settings[name] = _own_label(estimator, name)
        if settings["pos_label"] is None and len(getattr(estimator, "classes_", ())) == 2:
            settings["pos_label"] = estimator.classes_[1]
        weights = check_weights(sample_weight, len(predicted))
        return self._score(X, y, predicted, weights, sensitive_features, settings)

    def _score(
        self, X: Any, y: Any, predicted: Any, weights: Any, sensitive_features: Any, settings: dict
    ) -> float:
        raise NotImplementedError

    # TunedThresholdClassifierCV takes a scorer apart into these three, and never shows it X.
    _sign = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self._settings["pos_label"]}

    def _score_func(
        self, y: Any, predicted: Any, *, pos_label: Any, sample_weight: Any = None, **groups: Any
    ) -> float:
        settings = self._settings | {"pos_label": pos_label}
        costs = [settings.get(name, 0) for name in ("fp_cost", "fn_cost")]
        needs_groups = "constraint" in settings or any(isinstance(cost, Mapping) for cost in costs)
        if any(isinstance(cost, str) or callable(cost) for cost in costs) or (
            needs_groups and not groups
        ):
            raise ValueError(
                f"{self!r} needs X, which TunedThresholdClassifierCV does not give its scorer. Use "
                "GroupThresholdClassifier with tolerance=1, which tunes thresholds on any costs."
            )
        settings["sensitive_columns"], weights = None, check_weights(sample_weight, len(predicted))
        return self._score(
            predicted, y, predicted, weights, groups.get("sensitive_features"), settings
        )

    def set_score_request(self, **requests: Any) -> "_Scorer":
        """Change what is requested under metadata routing, as on scikit-learn's scorers."""
        for name in requests:
            check_choice("The metadata", name, ("sample_weight", "sensitive_features"))
        self._requests.update(requests)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Request the weights, and the groups where they are not in X."""
        routing = MetadataRequest(owner=self._factory)
        for name, alias in self._requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    # TunedThresholdClassifierCV asks by this name in scikit-learn 1.8.
    _get_metadata_request = get_metadata_routing

    def _accept_sample_weight(self) -> bool:
        # scikit-learn asks this of each scorer while metadata routing is off.
        return True

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._settings.items() if value is not None)
        return f"{self._factory}({', '.join(given)})"


class _CostScorer(_Scorer):
    _factory = "make_cost_scorer"

    def _score(
        self, X: Any, y: Any, predicted: Any, weights: Any, sensitive_features: Any, settings: dict
    ) -> float:
        actual, positive = positive_masks(y, predicted, settings["pos_label"])
        costs = {name: settings[name] for name in ("fp_cost", "fn_cost")}
        groups = None
        if any(isinstance(cost, Mapping) for cost in costs.values()):
            columns = settings["sensitive_columns"]
            groups = resolve_groups(X, columns, sensitive_features, allow_single=True)
        fp, fn = (resolve_cost(name, cost, len(actual), groups, X) for name, cost in costs.items())
        return -mean_cost(actual, positive, fp, fn, weights)


class _FairnessScorer(_Scorer):
    _factory = "make_fairness_scorer"

    def _score(
        self, X: Any, y: Any, predicted: Any, weights: Any, sensitive_features: Any, settings: dict
    ) -> float:
        pos_label = settings["pos_label"]
        groups = resolve_groups(X, settings["sensitive_columns"], sensitive_features)
        if settings["constraint"] == "regression_parity":
            values = numeric_target(predicted, "y_pred")
            return -distribution_gap(values, groups.codes, len(groups), weights)
        favorable = positive_is_favorable(y, predicted, pos_label, settings["favorable_label"])
        constraint = Constraint(settings["constraint"], favorable)
        tally = Outcomes.of(*positive_masks(y, predicted, pos_label), groups, weights).tally()
        if settings["protected_group"] is None:
            return -constraint.gap(tally)
        return constraint.signed_gap(
            tally, protected_mask(settings["protected_group"], tally.names)
        )


def _own_label(estimator: Any, name: str) -> Any:
    """The label that an estimator was given, through any searches, Pipelines and wrappers."""
    while estimator is not None and getattr(estimator, name, None) is None:
        if isinstance(estimator, Pipeline):
            estimator = estimator.steps[-1][1]
        else:
            inner = (
                getattr(estimator, a, None) for a in ("best_estimator_", "estimator_", "estimator")
            )
            estimator = next((found for found in inner if found is not None), None)
    return getattr(estimator, name, None)
