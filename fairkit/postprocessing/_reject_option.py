"""Reject option classification (Kamiran, Karim and Zhang, 2012), with an exact search."""

from typing import Any

import numpy as np

from fairkit._core.checks import check_choice, check_number
from fairkit._core.cost_table import CostSpecification
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import protected_mask
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Estimator
from fairkit._meta.cross_fitting import CrossFittedModel, Training, score_rows
from fairkit._rules.reject_option import choose_band
from fairkit._rules.result import RuleResult
from fairkit._rules.search import RuleSettings
from fairkit.postprocessing._rule_classifier import RuleClassifier


class RejectOptionClassifier(RuleClassifier):
    """Give the protected group the benefit of the doubt, at the least cost.

    For scores in the band ``threshold - margin < score <= threshold + margin``, the protected
    group gets the favourable label and the other group does not. Of all margins that meet the
    constraint, the cheapest is taken, exactly. If none does, the fairest is taken, with a
    :class:`~fairkit.FairnessWarning`. Read more in the :doc:`guide </guides/fair-rules>`.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or ``FrozenEstimator``. Scores are its probabilities of
        `pos_label`, or else the logistic function of its ``decision_function``.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit` and `predict`.
    constraint : str, default="demographic_parity"
        ``"demographic_parity"``, ``"equal_opportunity"``, ``"predictive_equality"``,
        ``"equalized_odds"``, ``"average_odds"`` or ``"disparate_impact"``. It holds across all
        groups, also those on one side; only ``"average_odds"`` compares the two sides.
    tolerance : float, optional
        The largest gap allowed: by default 0.2 for ``"disparate_impact"``, which is the 80% rule,
        and otherwise 0.02.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative.
    threshold : float or "auto", default=0.5
        The centre of the band. ``"auto"`` searches all centres too.
    margin : float, optional
        Half the band's width, applied as it is. By default it is searched.
    protected_group : group or list of groups, optional
        By default the one of two groups that the unadjusted model disadvantages, judged by the
        constraint's own rates. Required with more than two large groups.
    cv : int, splitter or float, default=5
        Choose the rule on out-of-fold scores, or hold out this share and never refit.
        Unused with a frozen model, where all rows choose the rule.
    pos_label : label, optional
        Defines false positives and negatives; by default ``classes_[1]``.
    favorable_label : label, optional
        The outcome that people want; by default `pos_label`.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the model. The rule still uses them.
    random_state : int, optional
        Seeds the held-out share.

    Attributes
    ----------
    estimator_ : classifier
        The one fitted model, whose scores decide.
    threshold_, margin_ : float
        The band.
    protected_group_ : group or list of groups
        Who gets the favourable label in the band.
    thresholds_ : Series
        Each group's edge of the band: a row whose `score_samples` is above it is positive. A small
        group has a threshold of its own.
    classes_, decisions_, groups_ : array, array, list
        The labels, the decisions that `predict` gives, and the groups.
    favorable_decision_, positive_decision_ : decision
        The one that people want and, of two decisions for two labels, the one for `pos_label`.
    hidden_columns_, required_columns_ : list
        The columns that `estimator_` does not get, and those that new rows must have.
    small_groups_ : list
        The groups in which one row moves a rate by more than the tolerance. They do not set the
        rule for the others.
    gap_, cost_ : float
        Measured on the rows that chose the rule. The gap leaves out `small_groups_`, unless fewer
        than two groups would be left.
    constraint_met_ : bool
        Whether `gap_` is within the tolerance.
    gap_interval_ : tuple of float
        A 95% interval for the gap, which does not allow for the choice of the rule.
    drawn_share_ : float
        The share of those rows for which a draw decides.
    favorable_decisions_ : DataFrame
        Each group's ``rows``, and its favourable decisions at the same costs with no constraint
        (``before``) and with it (``after``), and the ``change``.
    worse_off_ : dict
        The groups from which the constraint takes favourable decisions, and how many.

    Notes
    -----
    Where the positive label is favourable, a protected row is positive if its score is above
    ``threshold - margin``, and any other row if it is above ``threshold + margin``.

    References
    ----------
    Kamiran, Karim and Zhang (2012), "Decision Theory for Discrimination-Aware Classification".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_clickstream
    >>> X, y = make_clickstream(random_state=0, return_X_y=True)
    >>> fair = RejectOptionClassifier(
    ...     LogisticRegression(max_iter=1000), sensitive_columns="gender", drop_sensitive=True
    ... ).fit(X, y)
    >>> fair.protected_group_, fair.constraint_met_
    ('female', True)
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        sensitive_columns: Any = None,
        constraint: str = "demographic_parity",
        tolerance: float | None = None,
        fp_cost: Any = 1.0,
        fn_cost: Any = 1.0,
        threshold: float | str = 0.5,
        margin: float | None = None,
        protected_group: Any = None,
        cv: Any = 5,
        pos_label: Any = None,
        favorable_label: Any = None,
        drop_sensitive: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.constraint = constraint
        self.tolerance = tolerance
        self.fp_cost = fp_cost
        self.fn_cost = fn_cost
        self.threshold = threshold
        self.margin = margin
        self.protected_group = protected_group
        self.cv = cv
        self.pos_label = pos_label
        self.favorable_label = favorable_label
        self.drop_sensitive = drop_sensitive
        self.random_state = random_state

    def _check_training(
        self, training: Training, rows: ScoredRows, costs: CostSpecification, settings: RuleSettings
    ) -> list[FairnessWarning]:
        settings.constraint.check_linear("with a reject-option band")
        if isinstance(self.threshold, str):
            check_choice("threshold", self.threshold, ["auto"])
        else:
            check_number("threshold", self.threshold, low=0, high=1)
        if self.margin is not None:
            check_number("margin", self.margin, low=0, high=1)
        if self.protected_group is not None:
            protected_mask(self.protected_group, self.groups_)
        return []

    def _score_rows(
        self, training: Training, rows: ScoredRows, labels: list[Any]
    ) -> tuple[CrossFittedModel, ScoredRows]:
        return score_rows(training, rows, labels, probabilities=True)

    def _choose(self, rows: ScoredRows, settings: RuleSettings) -> RuleResult:
        named = self.protected_group
        result, band = choose_band(
            rows,
            settings.constraint,
            settings.tolerance,
            protected=None if named is None else protected_mask(named, self.groups_),
            threshold=self.threshold,
            margin=self.margin,
        )
        self.threshold_, self.margin_ = band.threshold, band.margin
        names = [self.groups_[group] for group in np.flatnonzero(band.protected)]
        self.protected_group_ = names[0] if len(names) == 1 else names
        return result
