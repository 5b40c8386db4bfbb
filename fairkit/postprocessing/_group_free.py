"""Fair decisions where the group is known in training, but not when deciding."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from fairkit._core.checks import listing
from fairkit._core.columns import (
    as_table,
    blanked,
    column_at,
    drop_columns,
    n_rows,
    take_rows,
)
from fairkit._core.cost_table import CostSpecification, CostTable
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.groups import Groups
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.column_selection import check_not_moved
from fairkit._meta.cross_fitting import CrossFittedModel, Training, score_rows
from fairkit._meta.feature_mask import positions_of
from fairkit._meta.scores import ScoreReader
from fairkit._rules.search import RuleSettings
from fairkit.postprocessing._rule_classifier import RuleClassifier

_MOST_COLUMNS_CHECKED, _ROWS_CHECKED = 1_000, 5_000


class GroupFreeClassifier(RuleClassifier):
    r"""The cheapest fair rule that needs the group in `fit` only.

    It learns the outcome and the group from the other columns, and takes the decision with the
    least expected cost, plus offsets for the row's expected effect on the gap. The offsets are set
    so that the gap, as measured on rows that the models have not seen, meets the tolerance.
    Predictions are the same whether the sensitive columns are present, absent or wrong.

    The rule works through features that go with the group, and can reorder people within a
    group. Whether that is lawful is a question for counsel. Read more in the
    :doc:`guide </guides/without-the-group>`.

    Parameters
    ----------
    estimator : classifier
        Any classifier, Pipeline or ``FrozenEstimator``. It never sees the sensitive columns.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X: from 2 to 50. If None, pass ``sensitive_features=`` to `fit`. A
        callable does not say which columns to hide, so it needs `hidden_columns`.
    constraint : str, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`.
    tolerance : float, optional
        The largest gap allowed: by default 0.2 for ``"disparate_impact"``, which is the 80% rule,
        and otherwise 0.02.
    confidence : float, optional
        With about this probability the gap in the population is within the tolerance. It needs
        unweighted, independent rows; too few are an error that says how many are needed. The
        models are not refitted, so a number of folds as `cv` holds out half of the rows.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative. A cost by group counts through the
        row's probability of each group. A cost by row must also be there at prediction.
    capacity : float or mapping from decision to float, optional
        The largest share of rows that may be predicted positive, or get a decision.
    intersect : bool, default=True
        With several sensitive columns, bound the gap between their combinations. If False, bound
        each column's own gap.
    group_estimator : classifier, optional
        Learns the group from the other columns. By default an unfitted copy of `estimator`.
    cv : int, splitter or float, default=5
        Set the offsets on out-of-fold scores, or hold out this share of the rows.
    pos_label : label, optional
        Defines false positives and negatives; by default ``classes_[1]``.
    favorable_label : label or decision, optional
        The outcome that people want; by default `pos_label`. Among the decisions of `costs`, that
        is the one named or else the cheapest for this label.
    key_column : name, position or index level, optional
        An id on which draws are keyed, hidden from the models. Without it, identical rows share a
        draw.
    random_state : int, optional
        Seeds the held-out share and the draws.
    costs : mapping or DataFrame, optional
        In place of those two, for any decisions and labels: ``{decision: cost}`` or
        ``{decision: {true label: cost}}``, or a frame with a row per decision. Each cost is what
        `fp_cost` can be, and a negative one is a gain. With several labels, the default is a cost
        of 1 for each error.
    hidden_columns : name, position or list of those, optional
        Further columns to keep from both models, such as those that a callable makes groups from.

    Attributes
    ----------
    estimator_, group_estimator_ : classifier
        The fitted models of the outcome and of the group, whose scores decide.
    offsets_ : ndarray of shape (n_decisions, n_groups, n_labels)
        What the rule adds to the costs.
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
    A row gets the decision *d* that minimises
    :math:`\sum_{g,y} P(g, y \mid x)\,(c(d, g, y) + o_{d,g,y})`, where *P* is `joint_proba`, *c*
    the costs and *o* the `offsets_`: the Lagrange multipliers of the constraint and the capacity.

    References
    ----------
    Menon and Williamson (2018), "The Cost of Fairness in Binary Classification".

    Xian and Zhao (2024), "A Unified Post-Processing Framework for Group Fairness in
    Classification".

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_clickstream
    >>> X, y = make_clickstream(proxy_strength=2, random_state=0, return_X_y=True)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> fair = GroupFreeClassifier(model, sensitive_columns="gender", fp_cost=3).fit(X, y)
    >>> fair.gap_ <= 0.02
    True
    >>> bool((fair.predict(X.drop(columns="gender")) == fair.predict(X)).all())
    True
    """

    _reads_group = False

    def __init__(
        self,
        estimator: Estimator,
        *,
        sensitive_columns: Any = None,
        constraint: str = "demographic_parity",
        tolerance: float | None = None,
        confidence: float | None = None,
        fp_cost: Any = 1.0,
        fn_cost: Any = 1.0,
        capacity: Any = None,
        intersect: bool = True,
        group_estimator: Estimator = None,
        cv: Any = 5,
        pos_label: Any = None,
        favorable_label: Any = None,
        key_column: Any = None,
        random_state: RandomState = None,
        costs: Any = None,
        hidden_columns: Any = None,
    ) -> None:
        self.estimator = estimator
        self.sensitive_columns = sensitive_columns
        self.constraint = constraint
        self.tolerance = tolerance
        self.confidence = confidence
        self.fp_cost = fp_cost
        self.fn_cost = fn_cost
        self.capacity = capacity
        self.intersect = intersect
        self.group_estimator = group_estimator
        self.cv = cv
        self.pos_label = pos_label
        self.favorable_label = favorable_label
        self.key_column = key_column
        self.random_state = random_state
        self.costs = costs
        self.hidden_columns = hidden_columns

    def _hidden_positions(self, X: Features) -> list[int]:
        if callable(self.sensitive_columns) and self.hidden_columns is None:
            raise InputError(
                Parameter("sensitive_columns"),
                " is a callable, which does not say which columns the rule must not read. Name "
                "those in ",
                Parameter("hidden_columns"),
                ", or give the groups' column by name or position.",
            )
        named = positions_of(X, self.hidden_columns, "hidden_columns")
        self._unknown = sorted({*self._sensitive_positions(X), *named})
        return self._unknown + self._key_positions(X)

    def _check_training(
        self, training: Training, rows: ScoredRows, costs: CostSpecification, settings: RuleSettings
    ) -> list[FairnessWarning]:
        X = training.X
        check_not_moved(self.estimator, X, training.hidden)
        if self._unknown and not rows.costs.by_group:
            blind = CostTable.resolve(costs, rows.groups, blanked(X, self._unknown), len(rows))
            for decision, label in np.ndindex(blind.shape):
                if (blind.cells[decision][label] != rows.costs.cells[decision][label]).any():
                    raise InputError(
                        Parameter(costs[decision][label][0]),
                        " reads a sensitive column, which the rule will not have. Give a cost "
                        "that depends on the group as a mapping from group to number.",
                    )
        keys, read = self._column_keys(), training.mask.read
        copies = _copies_of_group(
            X, rows.groups.codes, list(range(len(keys))) if read is None else read
        )
        if not copies:
            return []
        text = (
            f"Column {listing(keys[position] for position in copies)} is the group under another "
            "name, and the rule reads it. Leave it out of the features, or name it in "
        )
        return [FairnessWarning(text, Parameter("hidden_columns"), ".", kind="reads_group")]

    def _score_rows(
        self, training: Training, rows: ScoredRows, labels: list[Any]
    ) -> tuple[CrossFittedModel, ScoredRows]:
        return score_rows(
            training,
            rows,
            labels,
            learn_groups=True,
            group_estimator=self.group_estimator,
            refit=self.confidence is None,
        )

    def _scores(self, X: Features) -> tuple[Array, Array | None]:
        outcome, group = self._reader, self._group_reader
        if (
            isinstance(outcome, ScoreReader)
            and isinstance(group, ScoreReader)
            and outcome.mask == group.mask
        ):
            features = outcome.mask.features(X)  # which takes as long as a small model does
            return outcome.read(self.estimator_, features), group.read(
                self.group_estimator_, features
            )
        return outcome(self.estimator_, X), group(self.group_estimator_, X)

    def _new_groups(self, X: Features, absent: list[int], sensitive_features: ArrayLike) -> Groups:
        return Groups(np.zeros(n_rows(X), dtype=np.intp), self.groups_, [])

    def _for_callable_costs(self, X: Features, absent: list[int]) -> Features:
        """Not even a cost may read the sensitive columns, where they are given."""
        others = [position for position in absent if position not in self._unknown]
        return drop_columns(blanked(X, self._unknown), others)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Where the features say nothing of the group, closing a gap can cost any accuracy.
        tags.classifier_tags.poor_score = True
        tags.classifier_tags.multi_class = True
        return tags


def _copies_of_group(X: Features, codes: Array, among: list[int]) -> list[int]:
    """The columns that are the group under another name: they vary, but never within a group."""
    # From all over the table, which may be sorted by group.
    rows = np.unique(np.linspace(0, len(codes) - 1, _ROWS_CHECKED).astype(int))
    if len(rows) < 10 * (codes.max() + 1) or not 0 < len(among) <= _MOST_COLUMNS_CHECKED:
        return []
    sample, found = as_table(take_rows(X, rows)), []
    for position in among:
        cells = pd.Series(column_at(sample, position))
        values = pd.factorize(cells.astype(str) if cells.dtype == object else cells)[0]
        usual = np.zeros(codes.max() + 1, dtype=values.dtype)
        usual[codes[rows]] = values
        if np.ptp(values) and (values == usual[codes[rows]]).all():
            found.append(position)
    return found
