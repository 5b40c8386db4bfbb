"""Fair decisions where the group is known in training, but not when deciding."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from fairkit._core.checks import check_choice, listing, show
from fairkit._core.columns import as_table, column_names, drop_columns, n_rows, with_blanks
from fairkit._core.constraints import Constraint
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.fitting import is_frozen
from fairkit._core.groups import Groups
from fairkit._core.scored import ErrorCosts, ScoredRows
from fairkit._meta.group_model import like
from fairkit._meta.selections import check_not_moved, picked_positions
from fairkit._meta.view import positions_of_groups, positions_read
from fairkit._rules.attributes import bounded_attributes
from fairkit._rules.choice import Choice
from fairkit._rules.group_free import PriceSearch
from fairkit.postprocessing._rule_classifier import RuleClassifier


class GroupFreeClassifier(RuleClassifier):
    """The cheapest fair rule that needs the group in `fit` only.

    It learns the outcome and the group from the other columns, and selects a row where the
    expected saving exceeds a price on the row's expected effect on the gap. The prices are set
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
        Where the groups are in X: from 2 to 50. If None, pass ``sensitive_features=`` to `fit`. The
        columns that a callable reads in a data frame are hidden too; those of an array cannot be.
    constraint : str, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`.
    tolerance : float, default=0.02
        The largest gap allowed. The 80% rule is ``"disparate_impact"`` at 0.2.
    confidence : float, optional
        With about this probability the gap in the population is within the tolerance. It needs
        unweighted, independent rows; too few are an error that says how many are needed.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative. A cost by group counts through the
        row's probability of each group. A cost by row must also be there at prediction.
    capacity : float, optional
        The largest share of rows that may be predicted positive.
    intersect : bool, default=True
        With several sensitive columns, bound the gap between their combinations. If False, bound
        each column's own gap.
    group_estimator : classifier, optional
        Learns the group from the other columns. By default an unfitted copy of `estimator`.
    cv : int, splitter or float, default=5
        Set the prices on out-of-fold scores, or hold out this share of the rows.
    pos_label : label, optional
        Defines false positives and negatives; by default ``classes_[1]``.
    favorable_label : label, optional
        The outcome that people want; by default `pos_label`.
    key_column : name, position or index level, optional
        An id on which draws are keyed, hidden from the models. Without it, identical rows share a
        draw.
    random_state : int, optional
        Seeds the held-out share and the draws.

    Attributes
    ----------
    estimator_, group_estimator_ : classifier
        The fitted models of the outcome and of the group.
    classes_, groups_ : array, list
        The labels and the groups, sorted.
    gap_, cost_, constraint_met_ : float, float, bool
        Measured on the rows that set the prices. With ``intersect=False``, the widest gap.
    gap_interval_ : tuple of float
        A 95% interval for the gap, which does not allow for that choice.
    favorable_decisions_ : DataFrame
        Each group's ``rows``, and favourable decisions ``before`` and ``after`` the rule, with
        the ``change``, on those rows.
    worse_off_ : dict
        The groups that get fewer favourable decisions than before, and how many fewer.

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

    def __init__(
        self,
        estimator: Any,
        *,
        sensitive_columns: Any = None,
        constraint: str = "demographic_parity",
        tolerance: float = 0.02,
        confidence: float | None = None,
        fp_cost: Any = 1.0,
        fn_cost: Any = 1.0,
        capacity: float | None = None,
        intersect: bool = True,
        group_estimator: Any = None,
        cv: Any = 5,
        pos_label: Any = None,
        favorable_label: Any = None,
        key_column: Any = None,
        random_state: Any = None,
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

    def _dropped_columns(self, X: Any) -> Any:
        if not callable(self.sensitive_columns):
            return self._without_index_levels(self.sensitive_columns)
        names = column_names(X) or []
        read = positions_read(X, self.sensitive_columns, range(len(names))) if names else []
        return [names[position] for position in read]

    def _check_parameters(self, X: Any, rows: ScoredRows) -> None:
        check_choice("intersect", self.intersect, (True, False))
        for attribute in bounded_attributes(rows.groups, self.intersect):
            Constraint(self.constraint).check_groups(attribute.names)
        hidden = self._dropped_columns(X) or []
        own = getattr(self.estimator, "feature_names_in_", []) if is_frozen(self.estimator) else []
        read = [name for name in hidden if name in list(own)]
        picked, positions = picked_positions(self.estimator, X), self._group_positions(X)
        if read and (picked is None or set(picked) & set(positions)):
            raise ValueError(
                f"The frozen model was trained on {show(read[0])}, so it cannot decide without "
                "it. Train it without that column, or use GroupThresholdClassifier."
            )
        check_not_moved(self.estimator, X, self._withheld_positions(X))
        self._warn_of_copies(X, rows)
        if not rows.costs.by_group and positions:
            blind = with_blanks(drop_columns(X, positions), positions, column_names(X))
            costs = ErrorCosts.resolve(self.fp_cost, self.fn_cost, rows.groups, blind)
            for name in ("fp", "fn"):
                if not np.array_equal(getattr(costs, name), getattr(rows.costs, name)):
                    raise InputError(
                        Parameter(f"{name}_cost"),
                        " reads a sensitive column, which the rule will not have. Give a cost "
                        "that depends on the group as a mapping from group to number.",
                    )

    def _warn_of_copies(self, X: Any, rows: ScoredRows) -> None:
        table = as_table(X)
        if len(table.shape) != 2:
            return
        view = self._view(X).fitted_to(self.estimator, table)
        seen = np.delete(np.arange(table.shape[1]), view.unseen_positions(self.estimator, table))
        if copies := positions_of_groups(table, rows.groups.codes, seen.tolist()):
            names = column_names(table) or range(table.shape[1])
            text = (
                f"Column {listing(names[position] for position in copies)} is the group under "
                "another name, and the rule reads it. Leave it out of the features, or name it in "
            )
            caveat = FairnessWarning(text, Parameter("sensitive_columns"), ".", kind="reads_group")
            warnings.warn(caveat, stacklevel=4)

    def _scoring(self) -> dict[str, Any]:
        learner = like(self.estimator) if self.group_estimator is None else self.group_estimator
        return {"group_estimator": learner, "trust_refit": self.confidence is None}

    def _choose(self, rows: ScoredRows, constraint: Constraint) -> Choice:
        self.group_estimator_ = self._scorers[1].model.estimator_
        search = PriceSearch(rows, constraint, capacity=self.capacity, intersect=self.intersect)
        return search.choose(self.tolerance, self.confidence)

    def _optional_positions(self, X: Any) -> list[int]:
        self._blanked = self._group_positions(X)
        return self._blanked

    def _group_positions(self, X: Any) -> list[int]:
        return replace(self._view(X), key_column=None).hidden_positions(X)

    def _checked(self, X: Any) -> Any:
        # Blanked even where they are given, so that not even a cost can read them.
        X = super()._checked(X)
        return with_blanks(drop_columns(X, self._blanked), self._blanked, column_names(X))

    def _new_groups(self, X: Any, sensitive_features: Any) -> Groups:
        return Groups(np.zeros(n_rows(X), dtype=np.intp), self.groups_, [])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Where the features say nothing of the group, closing a gap can cost any accuracy.
        tags.classifier_tags.poor_score = True
        return tags
