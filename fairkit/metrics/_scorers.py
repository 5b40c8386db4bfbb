"""Scorers for scikit-learn's searches and cross-validation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.metadata_routing import MetadataRequest

from fairkit._core.checks import check_choice, check_weights
from fairkit._core.constraints import CONSTRAINTS, Constraint
from fairkit._core.cost_table import CostTable, costs_by_decision
from fairkit._core.costs import resolve_cost
from fairkit._core.decisions import Decisions
from fairkit._core.distributions import distribution_gap
from fairkit._core.groups import Groups, protected_mask, resolve_groups, two_or_all
from fairkit._core.labels import (
    numeric_target,
    positions_among,
    positive_is_favorable,
    positive_masks,
)
from fairkit._core.order import check_same_order
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.predicting import decisions_of, predict_with_groups, split_pipeline
from fairkit._rules.criterion import Criterion
from fairkit.metrics._costs import check_one_kind, mean_cost_of

Settings = dict[str, Any]


def make_cost_scorer(
    *,
    fp_cost: Any = None,
    fn_cost: Any = None,
    costs: Any = None,
    sensitive_columns: Any = None,
    pos_label: Any = None,
) -> "_Scorer":
    """A scorer that gives minus the :func:`financial_cost`, so that higher is better.

    Read more in the :doc:`guide </guides/tuning>`.

    Parameters
    ----------
    fp_cost, fn_cost : number, mapping from group to number, column name or callable on X
        The cost of a false positive and of a false negative.
    costs : mapping or DataFrame, optional
        In place of those two, a cost for each decision and true label, as the estimators take it.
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
    check_one_kind(fp_cost, fn_cost, costs)
    for name, cost in (("fp_cost", fp_cost), ("fn_cost", fn_cost)):
        if not isinstance(cost, str | Mapping | None) and not callable(cost):
            # Refuse now what would fail in every fold.
            resolve_cost(name, cost, 1, None, X=np.zeros((1, 1)))
    return _CostScorer(
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        costs=costs,
        sensitive_columns=sensitive_columns,
        pos_label=pos_label,
    )


def make_fairness_scorer(
    constraint: Any = None,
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
    constraint : str or callable, optional
        A :doc:`constraint </constraints>`, or ``"regression_parity"``. By default the estimator's
        own, or else parity. With several decisions the gap is the widest of theirs.
    sensitive_columns : name, position, list of those, or callable, optional
        Where the groups are in X. If None, the scorer requests ``sensitive_features`` under
        metadata routing, or else takes the estimator's own `sensitive_columns`.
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
    if constraint is not None and not callable(constraint):
        check_choice(
            "constraint", constraint, [*CONSTRAINTS, "predictive_parity", "regression_parity"]
        )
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
        estimator: Estimator,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
    ) -> float:
        check_same_order(
            X=X, y=y, sample_weight=sample_weight, sensitive_features=sensitive_features
        )
        predicted = predict_with_groups(estimator, X, sensitive_features)
        settings = self._settings | {"estimator": estimator}
        for name in ("pos_label", "favorable_label"):
            if settings.get(name) is None:
                settings[name] = _parameter_of(estimator, name)
        is_untold = settings["sensitive_columns"] is None and sensitive_features is None
        if is_untold and not split_pipeline(estimator)[0]:  # earlier steps could move the columns
            settings["sensitive_columns"] = _parameter_of(estimator, "sensitive_columns")
        if settings["pos_label"] is None and len(getattr(estimator, "classes_", ())) == 2:
            settings["pos_label"] = estimator.classes_[1]
        weights = check_weights(sample_weight, len(predicted))
        return self._score(X, y, predicted, weights, sensitive_features, settings)

    def _score(
        self,
        X: Features,
        y: ArrayLike,
        predicted: ArrayLike,
        weights: Array | None,
        sensitive_features: ArrayLike,
        settings: Settings,
    ) -> float:
        raise NotImplementedError

    # TunedThresholdClassifierCV takes a scorer apart into these three, and never shows it X.
    _sign = 1

    @property
    def _kwargs(self) -> dict[str, Any]:
        return {"pos_label": self._settings["pos_label"]}

    def _score_func(
        self,
        y: ArrayLike,
        predicted: Any,
        *,
        pos_label: Any,
        sample_weight: ArrayLike = None,
        **groups: Any,
    ) -> float:
        settings = self._settings | {"pos_label": pos_label, "estimator": None}
        costs = _each_cost(settings)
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
        self,
        X: Features,
        y: ArrayLike,
        predicted: ArrayLike,
        weights: Array | None,
        sensitive_features: ArrayLike,
        settings: Settings,
    ) -> float:
        groups, columns = None, settings["sensitive_columns"]
        by_group = any(isinstance(cost, Mapping) for cost in _each_cost(settings))
        may_be_by_group = settings.get("costs") is not None and (
            columns is not None or sensitive_features is not None
        )
        if by_group or may_be_by_group:
            groups = resolve_groups(X, columns, sensitive_features, allow_single=True)
        return -mean_cost_of(y, predicted, weights, groups, X, settings)


class _FairnessScorer(_Scorer):
    _factory = "make_fairness_scorer"

    def _score(
        self,
        X: Features,
        y: ArrayLike,
        predicted: ArrayLike,
        weights: Array | None,
        sensitive_features: ArrayLike,
        settings: Settings,
    ) -> float:
        estimator, name = settings["estimator"], settings["constraint"]
        groups = resolve_groups(X, settings["sensitive_columns"], sensitive_features)
        if name is None and estimator is not None:
            name = (
                "regression_parity"
                if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
                else None
            )
            name = name or _parameter_of(estimator, "constraint")
        # As in the estimator's own gap, a few stray rows must not drown the large groups.
        small = set(_parameter_of(estimator, "small_groups_") or ())
        if name == "regression_parity":
            if settings["protected_group"] is not None:
                raise ValueError("regression_parity has no sign; leave protected_group out.")
            values = numeric_target(predicted, "y_pred")
            counted = _counted(groups.names, small)
            return -distribution_gap(values, groups.codes, len(groups), weights, counted=counted)

        decisions, rows, codes = _outcomes(y, predicted, groups, weights, settings)
        constraint = Constraint(name or "demographic_parity", decisions.favorable == 1)
        if settings["protected_group"] is None:
            # A rule that bounds each column's own gap is judged by that.
            intersect = _parameter_of(estimator, "intersect") is not False
            criterion = Criterion.of(
                constraint, groups, decisions, intersect or bool(settings["constraint"])
            )
            criterion = Criterion(
                [c.among(_counted(c.names, small)) for c in criterion.comparisons]
            )
            return -criterion.gap(criterion.counts(rows, codes))
        protected = protected_mask(settings["protected_group"], groups.names)
        comparisons = Criterion.of(constraint, groups, decisions).comparisons
        # The sign must mean one thing in every fold, so it is the favourable decision's.
        favorable = [each for each in comparisons if each.decision == decisions.favorable]
        sign = 1 if favorable or decisions.is_binary else -1
        gaps = [
            sign * each.constraint.signed_gap(each.counts(rows, codes), protected)
            for each in favorable or comparisons
        ]
        return max(gaps, key=abs)


def _counted(names: list[Any], small: set[Any]) -> Array:
    return two_or_all(np.array([name not in small for name in names]))


def _outcomes(
    y: ArrayLike, predicted: ArrayLike, groups: Groups, weights: Array | None, settings: Settings
) -> tuple[Decisions, ScoredRows, Array]:
    """How the decisions and the labels are numbered, the rows, and their decisions."""
    estimator, pos_label = settings["estimator"], settings["pos_label"]
    names = [] if estimator is None else decisions_of(estimator)
    labels = np.asarray(getattr(estimator, "classes_", [])).tolist()
    if len(labels) <= 2 and set(names) == set(labels):
        actual, codes = positive_masks(y, predicted, pos_label)
        favorable = positive_is_favorable(y, predicted, pos_label, settings["favorable_label"])
        decisions = Decisions([False, True], [False, True], int(favorable), 1)
    else:
        decisions = _numbered(estimator, names, labels, settings)
        actual = positions_among(y, decisions.labels, "y_true")
        actual = actual == 1 if len(decisions.labels) == 2 else actual
        codes = positions_among(predicted, decisions.names, "y_pred")
    return decisions, ScoredRows(actual, actual, groups, weights, CostTable([])), codes


def _numbered(
    estimator: Estimator, names: list[Any], labels: list[Any], settings: Settings
) -> Decisions:
    """Several decisions or labels. They are numbered as the estimator numbers them."""
    pos_label, wanted = settings["pos_label"], settings["favorable_label"]
    if wanted not in names:
        wanted = _parameter_of(estimator, "favorable_decision_")
    wanted = names[-1] if wanted is None else wanted
    if len(labels) == 2:
        labels = sorted(labels, key=lambda label: label == pos_label)
    if len(names) == len(labels) == 2:
        names = sorted(
            names, key=lambda name: name == _parameter_of(estimator, "positive_decision_")
        )
    positive = None if pos_label is None else labels.index(pos_label)
    return Decisions(names, labels, names.index(wanted), positive)


def _each_cost(settings: Settings) -> list[Any]:
    """The costs that a scorer holds, without the level of labels."""
    if settings.get("costs") is None:
        return [settings.get("fp_cost"), settings.get("fn_cost")]
    by_decision = costs_by_decision(settings["costs"]).values()
    return [
        cost
        for entry in by_decision
        for cost in (entry.values() if isinstance(entry, Mapping) else [entry])
    ]


def _parameter_of(estimator: Estimator, name: str) -> Any:
    """What an estimator was given, through any searches, Pipelines and wrappers."""
    while estimator is not None:
        estimator = split_pipeline(estimator)[1]
        if (value := getattr(estimator, name, None)) is not None:
            return value
        estimator = getattr(estimator, "estimator_", getattr(estimator, "estimator", None))
    return None
