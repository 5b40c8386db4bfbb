"""What the classifiers that put a rule on a model's scores have in common."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fairkit._core.columns import drop_columns
from fairkit._core.cost_table import CostSpecification, CostTable, costs_by_decision
from fairkit._core.decisions import Decisions, resolve_labels
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.groups import Groups, group_index
from fairkit._core.parallel import draw_seeds
from fairkit._core.scored import ScoredRows, no_draws
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.base import GroupClassifier, warn_all
from fairkit._meta.cross_fitting import CrossFittedModel, Training, score_rows
from fairkit._meta.feature_mask import cost_positions
from fairkit._rules.lagrangian.rule import LagrangianRule
from fairkit._rules.result import RuleResult
from fairkit._rules.search import RuleSettings
from fairkit._rules.threshold_rule import ThresholdRule
from fairkit.metrics import make_cost_scorer


def _has_rule(kind: type) -> Any:
    """A method exists once the fit has made the kind of rule that it belongs to."""
    return available_if(lambda self: isinstance(getattr(self, "_rule", None), kind))


class RuleClassifier(GroupClassifier):
    """Scores unseen rows, chooses a rule on them, and measures the result."""

    estimator: Estimator
    cv: Any
    random_state: Any

    # Whether the rule reads each row's group when it decides.
    _reads_group = True

    def fit(
        self,
        X: Features,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
        groups: ArrayLike = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the model, and choose the rule on scores of rows that it has not seen.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            Whatever the wrapped model takes.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,), optional
            Weighs the model's training, the rates and the costs.
        sensitive_features : array-like, optional
            Each row's group, if `sensitive_columns` is None.
        groups : array-like of shape (n_rows,), optional
            For a `cv` such as ``GroupKFold``. These are not the sensitive groups.
        **fit_params
            Passed to the wrapped model's `fit`. Hidden columns are taken out of an ``eval_set``.

        Returns
        -------
        self
        """
        warn_all(self._fit(X, y, sample_weight, sensitive_features, groups, fit_params))
        return self

    def predict(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """Decide. A row's answer does not depend on the call, the batch or the order."""
        rows = self._new_rows(X, sensitive_features)
        return self.decisions_[self._order[self._rule.decide(rows).astype(np.intp)]]

    def decision_function(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """How far each row is from another decision.

        Of two decisions, above zero means ``decisions_[1]``. With more there is a column for each,
        and only that of the decision taken is above zero.
        """
        rows = self._new_rows(X, sensitive_features)
        return self._rule.margins(rows) * (1 if self._order[0] == 0 else -1)

    def score(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        *,
        sensitive_features: ArrayLike = None,
    ) -> float:
        """Return the accuracy or, where decisions are not labels, minus the cost per row."""
        check_is_fitted(self)
        if set(self._decisions.names) == set(self._decisions.labels):
            return super().score(X, y, sample_weight, sensitive_features=sensitive_features)
        scorer = make_cost_scorer(costs=self.costs, sensitive_columns=self.sensitive_columns)
        return scorer(self, X, y, sample_weight, sensitive_features)

    def draws(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The number in [0, 1) that decides for each row, or NaN where no draw matters."""
        rows = self._new_rows(X, sensitive_features)
        return self._rule.draws(rows)

    @_has_rule(ThresholdRule)
    def score_samples(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """What `thresholds_` apply to: the score of `estimator_`, or the expected saving."""
        return self._rule.ranked(self._new_rows(X, sensitive_features)).scores

    @_has_rule(LagrangianRule)
    def joint_proba(self, X: Features, *, sensitive_features: ArrayLike = None) -> Array:
        """The calibrated probability of each group and label, as rows by groups by labels."""
        joint = self._rule.joint(self._new_rows(X, sensitive_features))
        joint = joint if isinstance(joint, np.ndarray) else joint.toarray()
        return self._by_group_and_class(joint.T)

    def _fit(
        self,
        X: Features,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        sensitive_features: ArrayLike = None,
        cv_groups: ArrayLike = None,
        fit_parameters: dict[str, Any] | None = None,
    ) -> list[FairnessWarning]:
        parameters = self.get_params(deep=False)
        labels = resolve_labels(y, parameters, multiclass="costs" in parameters)
        labels.check_frozen(self.estimator)
        groups = self._fit_groups(X, y, sample_weight, sensitive_features)
        decisions = Decisions.resolve(X, labels, groups, parameters)
        settings = RuleSettings.resolve(
            parameters, groups, decisions, reads_group=self._reads_group
        )
        costs = decisions.cost_specification(parameters, groups.names)
        rows = ScoredRows.resolve(X, labels.actual(y), groups, sample_weight, costs)
        is_by_group = not any(isinstance(c, str) or callable(c) for row in costs for _, c in row)
        training = Training(
            self.estimator,
            X,
            y,
            self._hidden_positions(X),
            self.cv,
            key_column=parameters.get("key_column"),
            random_state=self.random_state,
            cost_columns=cost_positions(X, costs),
            cv_groups=cv_groups,
            fit_parameters=fit_parameters or {},
        )
        findings = self._check_training(training, rows, costs, settings)

        fitted, rows = self._score_rows(training, rows, decisions.labels)
        result = self._choose(rows, settings)
        self.classes_, self._decisions = labels.classes, decisions
        self._keep_models(fitted, result.rule)
        self._group_costs: CostTable | None = rows.costs if is_by_group else CostTable([])
        if result.rule.uses_costs and not is_by_group:
            self._group_costs = None  # new rows bring their own
        self._describe_decisions(result)
        self._describe_rule(result)
        return findings + result.warnings(guaranteed=settings.confidence is not None)

    def _check_training(
        self, training: Training, rows: ScoredRows, costs: CostSpecification, settings: RuleSettings
    ) -> list[FairnessWarning]:
        """Refuse what this kind of rule cannot do, before any model is fitted."""
        raise NotImplementedError

    def _score_rows(
        self, training: Training, rows: ScoredRows, labels: list[Any]
    ) -> tuple[CrossFittedModel, ScoredRows]:
        return score_rows(training, rows, labels)

    def _choose(self, rows: ScoredRows, settings: RuleSettings) -> RuleResult:
        pilot_seed = draw_seeds(self.random_state, 2)[1]
        return settings.search(rows).choose(settings.tolerance, settings.confidence, pilot_seed)

    def _keep_models(self, fitted: CrossFittedModel, rule: Any) -> None:
        training = fitted.training
        self.estimator_, self._reader, self._rule = (
            fitted.outcome.model,
            fitted.outcome.reader,
            rule,
        )
        self._draw_key = fitted.draw_key if rule.is_random else None
        required = list(training.cost_columns) if rule.uses_costs else []
        if rule.is_random:
            required += self._key_positions(training.X)
        if fitted.group is None:
            required += self._sensitive_positions(training.X)
        else:
            self.group_estimator_, self._group_reader = fitted.group.model, fitted.group.reader
            read = fitted.group.reader.mask.read
            required += range(len(self._column_keys())) if read is None else read
        self._keep_mask(training.mask, required)

    def _describe_decisions(self, result: RuleResult) -> None:
        names, rows = self._decisions.names, result.rows
        self.decisions_ = self.classes_
        if set(names) != set(self.classes_.tolist()):
            given = list(costs_by_decision(self.costs))
            is_mixed = len(set(map(type, given))) > 1
            self.decisions_ = np.array(given, dtype=object if is_mixed else None)
        self._order = np.array([self.decisions_.tolist().index(name) for name in names])
        self.favorable_decision_ = names[self._decisions.favorable]
        if self._decisions.is_binary:
            self.positive_decision_ = names[1]

        self.gap_, self.constraint_met_ = result.gap, result.met
        self.gap_interval_ = result.sizes.measured.gap_interval(result.counts)
        self.cost_ = rows.mean_cost(result.decisions)
        self.small_groups_, self.drawn_share_ = result.sizes.small_groups, result.drawn_share
        before, after = (
            rows.count_by_group(given == self._decisions.favorable)
            for given in (result.unconstrained, result.decisions)
        )
        self.favorable_decisions_ = pd.DataFrame(
            {
                "rows": rows.groups.sizes(),
                "before": before,
                "after": after,
                "change": after - before,
            },
            index=group_index(rows.groups.names, rows.groups.columns),
        )
        losses = zip(rows.groups.names, (before - after).tolist(), strict=True)
        self.worse_off_ = {name: loss for name, loss in losses if loss > 0}

    def _describe_rule(self, result: RuleResult) -> None:
        rule, groups = result.rule, result.rows.groups
        if isinstance(rule, LagrangianRule):
            self.offsets_ = self._by_group_and_class(rule.offsets[np.argsort(self._order)])
        else:
            index = group_index(groups.names, groups.columns)
            self.thresholds_ = pd.Series(rule.likeliest, index=index, name="threshold")
            self.rank_by_ = "score" if rule.ranking is None else "expected_cost"

    def _by_group_and_class(self, by_cell: Array) -> Array:
        """With the last axis, of cells, as groups by labels in the order of `classes_`."""
        codes = [self._decisions.labels.index(label) for label in self.classes_.tolist()]
        return by_cell.reshape(len(by_cell), len(self.groups_), -1)[..., codes]

    def _new_rows(self, X: Features, sensitive_features: ArrayLike) -> ScoredRows:
        """The rows with all that the rule reads. Their labels are unknown."""
        X, absent = self._align(X)
        groups, costs = self._new_groups(X, absent, sensitive_features), self._group_costs
        if costs is None:
            specification = self._decisions.cost_specification(vars(self), self.groups_)
            has_callable = any(callable(cost) for row in specification for _, cost in row)
            table = self._for_callable_costs(X, absent) if has_callable else X
            costs = CostTable.resolve(specification, groups, table, len(groups.codes))
        scores, of_groups = self._scores(X)
        draws = no_draws if self._draw_key is None else self._draw_key.by_position(X)
        return ScoredRows(
            scores, np.zeros(len(scores), bool), groups, None, costs, draws, of_groups
        )

    def _scores(self, X: Features) -> tuple[Array, Array | None]:
        """What the model says of the outcome and, where the rule needs it, of the group."""
        return self._reader(self.estimator_, X), None

    def _new_groups(self, X: Features, absent: list[int], sensitive_features: ArrayLike) -> Groups:
        return self._predict_groups(X, absent, sensitive_features)

    def _for_callable_costs(self, X: Features, absent: list[int]) -> Features:
        return drop_columns(X, absent)
