"""The cheapest fair rule there is on a model's scores."""

from typing import Any

import pandas as pd
from sklearn.utils import Tags

from fairkit._core.checks import show
from fairkit._core.cost_table import CostSpecification
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Estimator
from fairkit._meta.cross_fitting import Training
from fairkit._meta.fitting import is_frozen, is_share
from fairkit._rules.result import RuleResult
from fairkit._rules.search import RuleSettings
from fairkit._rules.threshold_rule import ThresholdRule
from fairkit.postprocessing._rule_classifier import RuleClassifier


class GroupThresholdClassifier(RuleClassifier):
    r"""The rule that minimises financial cost under a constraint, given each row's group.

    For two decisions it is a threshold for each group: the exact optimum over all thresholds or,
    for equalized and average odds, over their mixtures. Read more in the
    :doc:`guide </guides/fair-rules>`, and for more decisions or labels in
    :doc:`/guides/several-decisions`.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or ``FrozenEstimator``. Scores are its probabilities of
        `pos_label`, or else its ``decision_function``.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. If None, pass ``sensitive_features=`` to `fit` and `predict`.
    constraint : str or callable, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`. With two decisions and two labels it can also
        be ``"predictive_parity"``, or a function of a group's ``(tp, fp, fn, tn)``.
    tolerance : float, optional
        The largest gap allowed: by default 0.2 for ``"disparate_impact"``, which is the 80% rule,
        and otherwise 0.02.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative.
    confidence : float, optional
        With at least this probability the gap in the population, and not only on the rows that
        chose the rule, is within the tolerance. It needs a frozen model or a held-out share as
        `cv`, and unweighted, independent rows. Too few rows are an error that says how many are
        needed.
    cv : int, splitter or float, default=5
        Choose the rule on out-of-fold scores, or hold out this share and never refit.
        Unused with a frozen model, where all rows choose the rule.
    pos_label : label, optional
        Defines false positives and negatives; by default ``classes_[1]``.
    favorable_label : label or decision, optional
        The outcome that people want; by default `pos_label`. Among the decisions of `costs`, that
        is the one named or else the cheapest for this label.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the model. The rule still uses them.
    key_column : name, position or index level, optional
        An id on which draws are keyed, hidden from the model. Without it, rows that look the
        same to the model share a draw.
    random_state : int, optional
        Seeds the held-out share, the draws, and the pilot rows of `confidence`.
    rank_by : {"auto", "score", "expected_cost"}, default="auto"
        What the thresholds apply to where costs differ within a group: the score, or what
        selecting the row is expected to save. ``"auto"`` takes the cheaper on the choosing rows.
    randomize : "auto" or bool, default="auto"
        Whether a draw may split rows with tied scores. ``"auto"`` does so, with a warning, where
        that saves over 1%. Equalized and average odds always draw.
    capacity : float or mapping from decision to float, optional
        The largest share of the choosing rows that may be predicted positive, or get a decision.
    costs : mapping or DataFrame, optional
        In place of those two, for any decisions and labels: ``{decision: cost}`` or
        ``{decision: {true label: cost}}``, or a frame with a row per decision. Each cost is what
        `fp_cost` can be, and a negative one is a gain. With several labels, the default is a cost
        of 1 for each error.
    intersect : bool, default=True
        With several sensitive columns, bound the gap between their combinations. If False, bound
        each column's own gap.

    Attributes
    ----------
    estimator_ : classifier
        The one fitted model, whose scores decide.
    thresholds_ : Series
        Each group's threshold: a row whose `score_samples` is above it is positive. Infinite ones
        accept or refuse a whole group. Where there is a draw, this is the likeliest.
    rank_by_ : str
        Whether `score_samples` is the model's ``"score"``, or goes by ``"expected_cost"``.
    mixture_ : DataFrame
        All of each group's ``threshold`` values, with their ``probability``. A row takes the first
        at which these add up to more than its `draws`.
    expected_gap_, expected_cost_ : float
        `gap_` and `cost_` averaged over a mixture's draws.
    offsets_ : ndarray of shape (n_decisions, n_groups, n_labels)
        In place of those five where no thresholds can state the rule: with more than two decisions
        or labels, or ``intersect=False``. It is added to the costs; see `joint_proba`.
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
    For each group *g* it takes the threshold :math:`t_g` that minimises
    :math:`\sum_i w_i\, c_i(\hat y_i, y_i)` with :math:`\hat y_i = [s_i > t_{g_i}]`, subject to
    :math:`\max_g r_g - \min_g r_g \le` `tolerance` for the constraint's rates :math:`r_g`.

    References
    ----------
    Hardt, Price and Srebro (2016), "Equality of Opportunity in Supervised Learning".

    Xian and Zhao (2024), "A Unified Post-Processing Framework for Group Fairness in
    Classification".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_clickstream
    >>> X, y = make_clickstream(random_state=0, return_X_y=True)
    >>> fair = GroupThresholdClassifier(
    ...     LogisticRegression(max_iter=1000),
    ...     sensitive_columns="gender",
    ...     drop_sensitive=True,
    ...     fp_cost=12,
    ...     fn_cost={"female": 3.0, "male": 4.24},
    ... ).fit(X, y)
    >>> list(fair.thresholds_.index), fair.gap_ <= 0.02
    (['female', 'male'], True)
    """

    def __init__(
        self,
        estimator: Estimator,
        *,
        sensitive_columns: Any = None,
        constraint: Any = "demographic_parity",
        tolerance: float | None = None,
        confidence: float | None = None,
        fp_cost: Any = 1.0,
        fn_cost: Any = 1.0,
        cv: Any = 5,
        pos_label: Any = None,
        favorable_label: Any = None,
        drop_sensitive: bool = False,
        key_column: Any = None,
        random_state: RandomState = None,
        rank_by: str = "auto",
        randomize: bool | str = "auto",
        capacity: Any = None,
        costs: Any = None,
        intersect: bool = True,
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.fp_cost = fp_cost
        self.fn_cost = fn_cost
        self.cv = cv
        self.pos_label = pos_label
        self.favorable_label = favorable_label
        self.drop_sensitive = drop_sensitive
        self.key_column = key_column
        self.random_state = random_state
        self.rank_by = rank_by
        self.randomize = randomize
        self.capacity = capacity
        self.costs = costs
        self.intersect = intersect

    def _check_training(
        self, training: Training, rows: ScoredRows, costs: CostSpecification, settings: RuleSettings
    ) -> list[FairnessWarning]:
        if self.confidence is not None and not is_frozen(self.estimator) and not is_share(self.cv):
            raise InputError(
                Parameter("confidence"),
                f" needs the final model's own scores on unseen rows, but cv={show(self.cv)} "
                "refits it. Hold out a share, such as cv=0.3, or pass a fitted model in a "
                "FrozenEstimator.",
            )
        return []

    def _describe_rule(self, result: RuleResult) -> None:
        super()._describe_rule(result)
        rule = result.rule
        if not isinstance(rule, ThresholdRule):
            return
        used = rule.probabilities > 0
        self.mixture_ = pd.DataFrame(
            {"threshold": rule.thresholds[used], "probability": rule.probabilities[used]},
            index=self.thresholds_.index.repeat(used.sum(axis=1)),
        )
        self.expected_gap_, self.expected_cost_ = result.expected_gap, result.expected_cost

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = True
        return tags
