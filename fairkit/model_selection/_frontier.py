"""The price of each point of fairness."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.costs import resolve_cost
from fairkit._core.exceptions import FairnessWarning, InputError
from fairkit._core.groups import encode_groups
from fairkit._core.labels import numeric_target
from fairkit._core.order import check_same_order
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit._rules.result import RuleResult
from fairkit.model_selection._comparison.classifier_methods import shared_scores
from fairkit.model_selection._comparison.problem import ClassificationProblem
from fairkit.model_selection._comparison.splits import Split, seeded
from fairkit.model_selection._frontier_tracing import (
    FrontierPoint,
    sorted_tolerances,
    trace_frontier,
)
from fairkit.postprocessing import (
    GroupFreeClassifier,
    GroupThresholdClassifier,
    RejectOptionClassifier,
)

_N_TOLERANCES = 25


def fairness_frontier(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    *,
    sensitive_columns: Any = None,
    constraint: str = "demographic_parity",
    fp_cost: Any = 1.0,
    fn_cost: Any = 1.0,
    costs: Any = None,
    tolerances: Sequence[float] | None = None,
    test_size: float = 0.3,
    cv: Any = 0.3,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    drop_sensitive: bool = False,
    key_column: Any = None,
    capacity: Any = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> pd.DataFrame:
    r"""Cost against gap for the cheapest rule at each tolerance, from one set of scores.

    The rules are those of :class:`~fairkit.postprocessing.GroupThresholdClassifier`. They are
    measured on test rows that neither trained the model nor chose a rule.
    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or ``FrozenEstimator``. For a ``GroupThresholdClassifier`` or a
        :class:`~fairkit.postprocessing.GroupFreeClassifier`, the rules are its own: its parameters
        stand for those that are left at their defaults here.
    X, y, sample_weight
        The table, its labels and optional weights.
    sensitive_columns : name, position, index level, list of those, or callable
        Where the groups are in X.
    constraint : str, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative.
    costs : mapping or DataFrame, optional
        In place of those two, a cost for each decision and true label, as the estimators take it.
    tolerances : list of float, optional
        By default 25 even steps up to the gap of the unconstrained rule, less any that are too
        tight for the estimator's `confidence` on this many rows.
    test_size : float, default=0.3
        The share of test rows.
    cv : float, int or splitter, default=0.3
        Where among the other rows the rules are chosen. A share fits the model once; a frozen
        model is never fitted.
    pos_label, favorable_label : label, optional
        The label that defines false positives (by default the later one), and the label that
        people want (by default the same).
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the model. The rules still use them.
    key_column : name, position or index level, optional
        An id on which a mixture's draws are keyed, hidden from the model.
    capacity : float or mapping from decision to float, optional
        The largest share of rows that may be predicted positive, or get a decision.
    random_state : int, optional
        One seed gives one result.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DataFrame
        A row per ``tolerance``, rising. ``gap``, ``cost`` and ``price`` (the cost above that of
        unconstrained, cost-tuned thresholds) are on the test rows, and each has a ``_low`` and
        a ``_high`` column: a 95% interval for the fitted rule. ``train_gap`` and ``train_cost``
        are expected values on the rows that chose it. With ``intersect=False``, a gap is the
        widest of the columns' own. Gaps leave out groups too small to be held to the tolerance.

    Notes
    -----
    At the tolerance :math:`\epsilon`, the price is :math:`C(h_\epsilon) - C(h_1)`, where :math:`C`
    is the mean cost on the test rows, and :math:`h_\epsilon` the cheapest rule with a gap up to
    :math:`\epsilon` on the rows that choose it.

    References
    ----------
    Menon and Williamson (2018), "The cost of fairness in binary classification", FAT*.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_lending
    >>> X, y = make_lending(20_000, random_state=0, return_X_y=True)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> frontier = fairness_frontier(model, X, y, sensitive_columns="protected", random_state=0)
    >>> float(frontier["price"].iloc[-1])
    0.0
    """
    tolerances = None if tolerances is None else sorted_tolerances(tolerances)
    settings = {
        "sensitive_columns": sensitive_columns,
        "constraint": constraint,
        "fp_cost": fp_cost,
        "fn_cost": fn_cost,
        "costs": costs,
        "cv": cv,
        "pos_label": pos_label,
        "favorable_label": favorable_label,
        "drop_sensitive": drop_sensitive,
        "key_column": key_column,
        "capacity": capacity,
        "random_state": random_state,
    }
    is_group_free = isinstance(estimator, GroupFreeClassifier)
    if is_group_free or isinstance(estimator, GroupThresholdClassifier):
        given, defaults = estimator.get_params(deep=False), fairness_frontier.__kwdefaults__ or {}
        estimator = given.pop("estimator")
        settings |= {
            name: value
            for name, value in given.items()
            if name not in settings or np.array_equal(settings[name], defaults[name])
        }
    elif isinstance(estimator, RejectOptionClassifier):
        text = (
            "The frontier's thresholds are put on top of the band, so its prices leave out what "
            "the band costs. Pass the model that RejectOptionClassifier wraps."
        )
        warnings.warn(FairnessWarning(text, kind="already_fair"), stacklevel=2)
    settings["drop_sensitive"] |= is_group_free
    problem = ClassificationProblem.resolve(
        X, y, sample_weight, group_at_decision=not is_group_free, test_size=test_size, **settings
    )
    split = Split.draw(problem, test_size, settings["random_state"])
    scores = shared_scores(seeded(estimator, split.seed), split)
    choose = partial(scores.choose, confidence=settings.get("confidence"))
    return _rule_frontier(choose, scores.test, problem, tolerances, verbose)


def score_frontier(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    sensitive_features: ArrayLike,
    constraint: str = "demographic_parity",
    fp_cost: Any = 1.0,
    fn_cost: Any = 1.0,
    tolerances: Sequence[float] | None = None,
    test_size: float = 0.3,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    capacity: float | None = None,
    random_state: RandomState = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Give :func:`fairness_frontier`'s table for scores that are already made.

    Higher `y_score` means `pos_label`, `sensitive_features` holds each row's group, and costs by
    row are arrays. The rows outside `test_size` choose the rules.
    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=2000)
    >>> score = 0.8 * rng.random(2000) + 0.2 * group
    >>> y = rng.random(2000) < score
    >>> len(score_frontier(y, score, sensitive_features=group, tolerances=[0.02, 0.1]))
    2
    """
    tolerances = None if tolerances is None else sorted_tolerances(tolerances)
    check_same_order(
        y_true=y_true,
        y_score=y_score,
        sensitive_features=sensitive_features,
        sample_weight=sample_weight,
        fp_cost=fp_cost,
        fn_cost=fn_cost,
    )
    scores = numeric_target(y_score, "y_score")
    groups = encode_groups(sensitive_features, n=len(scores))
    columns, costs = {"score": scores}, {"fp_cost": fp_cost, "fn_cost": fn_cost}
    for name in [name for name, cost in costs.items() if np.ndim(cost)]:
        columns[name], costs[name] = resolve_cost(name, costs[name], len(scores), groups), name
    problem = ClassificationProblem.resolve(
        pd.DataFrame(columns),
        np.asarray(y_true),
        None if sample_weight is None else np.asarray(sample_weight),
        sensitive_columns=lambda _: groups.values(),
        constraint=constraint,
        pos_label=pos_label,
        favorable_label=favorable_label,
        capacity=capacity,
        test_size=test_size,
        **costs,
    )
    if not problem.decisions.is_binary:
        raise InputError("y_true must have two labels, of which y_score scores the positive one.")
    split = Split.draw(problem, test_size, random_state)
    uniforms = make_rng(split.seed).random(len(scores))
    rows = replace(problem.rows, scores=scores, draws=uniforms.take)
    search = problem.rule.search(rows.take(split.train_rows))
    return _rule_frontier(search.choose, rows.take(split.test_rows), problem, tolerances, verbose)


def _rule_frontier(
    choose: Callable[[float], RuleResult],
    test: ScoredRows,
    problem: ClassificationProblem,
    asked: list[float] | None,
    verbose: bool,
) -> pd.DataFrame:
    free, usual = choose(problem.constraint.no_limit), problem.sizes
    widest = max(replace(free, sizes=usual).gap, 1e-3)
    tolerances = asked or np.linspace(0, widest, _N_TOLERANCES + 1)[1:].tolist()

    def point_at(tolerance: float) -> FrontierPoint | None:
        try:
            result = choose(tolerance)
        except InputError as error:
            if asked or tolerance == tolerances[-1] or not hasattr(error, "rows_needed"):
                raise
            return None  # a step of our own that is too tight to guarantee
        # A loose tolerance is no reason to let a handful of rows set the gap.
        if len(result.sizes.small_groups) < len(usual.small_groups):
            result = replace(result, sizes=usual)
        decisions, criterion = result.rule.decide(test), result.sizes.measured
        counts = criterion.counts(test, decisions)
        gap = criterion.gap(counts), *criterion.gap_interval(counts)
        fitted = {"train_gap": result.expected_gap, "train_cost": result.expected_cost}
        return FrontierPoint(gap, test.paid(decisions), fitted)

    unconstrained = test.paid(free.rule.decide(test))
    return trace_frontier(point_at, tolerances, "cost", unconstrained, test.weights, verbose)
