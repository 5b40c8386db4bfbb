"""What the classifiers that put a rule on a model's scores have in common."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number
from fairkit._core.constraints import Constraint
from fairkit._core.counts import FN, FP, TN, TP
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.groups import Groups, group_index, resolve_groups
from fairkit._core.intervals import gap_interval
from fairkit._core.labels import Labels
from fairkit._core.scored import ScoredRows
from fairkit._meta.base import GroupClassifier
from fairkit._meta.scoring import PositiveScores, Scorer, score_rows
from fairkit._meta.view import positions_read
from fairkit._rules.choice import Choice, ThresholdRule


class RuleClassifier(GroupClassifier):
    """Gets honest scores, lets a subclass choose thresholds on them, and measures the result."""

    estimator: Any
    constraint: str
    tolerance: float
    fp_cost: Any
    fn_cost: Any
    cv: Any
    pos_label: Any
    favorable_label: Any
    random_state: Any

    # Whether a decision_function must be squeezed into (0, 1).
    _needs_probabilities = False

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        groups: Any = None,
        **fit_params: Any,
    ) -> Any:
        """Fit the model, and choose the rule on scores of rows that it has not seen.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            Whatever the wrapped model takes.
        y : array-like of shape (n_rows,)
            Any two labels.
        sample_weight : array-like of shape (n_rows,), optional
            Weighs the model's training, the rates and the costs.
        sensitive_features : array-like, optional
            Each row's group, if `sensitive_columns` is None.
        groups : array-like of shape (n_rows,), optional
            For a `cv` such as ``GroupKFold``. These are not the sensitive groups.
        **fit_params
            Passed to the wrapped model's `fit`.

        Returns
        -------
        self
        """
        self._check_limits()
        labels = Labels.resolve(y, self.pos_label, self.favorable_label)
        constraint = Constraint(self.constraint, labels.positive_is_favorable)
        sensitive = self._fit_groups(X, y, sample_weight, sensitive_features)
        costs = self.fp_cost, self.fn_cost
        rows = ScoredRows.resolve(X, labels.actual(y), sensitive, sample_weight, *costs)
        self._check_parameters(X, rows)

        scorer, rows = score_rows(
            self.estimator,
            X,
            y,
            rows,
            labels,
            cv=self.cv,
            drop=self._dropped_columns(X),
            key_column=getattr(self, "key_column", None),
            random_state=self.random_state,
            cv_groups=groups,
            params=fit_params,
            costs=() if rows.costs.by_group else costs,
            **self._scoring(),
        )
        self.classes_, self._positive = labels.classes, labels.positive
        self.estimator_, self._scorers = scorer.model, [scorer, *filter(None, [scorer.for_groups])]
        choice = self._choose(rows, constraint)
        self._rule = choice.rule
        if not choice.rule.uses_costs:
            read = self._sensitive_positions_read(X)
            self._optional = [position for position in scorer.view.unkeyed if position not in read]
        self._describe(choice, rows, constraint)
        for caveat in choice.caveats:
            warnings.warn(caveat, stacklevel=2)
        return self

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """Predict labels. A row's answer does not depend on the call, the batch or the order."""
        margins = self.decision_function(X, sensitive_features=sensitive_features)
        return self.classes_[(margins > 0).astype(np.intp)]

    def decision_function(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """How far each score is from its row's threshold; above zero means ``classes_[1]``."""
        X = self._checked(X)
        scores = [scorer.scores(X) for scorer in self._scorers]
        return self._margins(X, scores, sensitive_features) * (1 if self._positive else -1)

    def _check_limits(self) -> None:
        check_number("tolerance", self.tolerance, low=0, high=1)
        if (confidence := getattr(self, "confidence", None)) is not None:
            check_number("confidence", confidence, low=0.5, high=1, exclusive=True)
        if (capacity := getattr(self, "capacity", None)) not in (None, 1):
            check_number("capacity", capacity, low=0, high=1, exclusive=True)
        if self.constraint == "disparate_impact" and self.tolerance == 0.02:
            text = (
                "For disparate_impact, the default tolerance=0.02 is a 98% rule. The 80% rule is "
            )
            caveat = FairnessWarning(text, Parameter("tolerance", 0.2), ".", kind="strict_ratio")
            warnings.warn(caveat, stacklevel=3)

    def _check_parameters(self, X: Any, rows: ScoredRows) -> None:
        raise NotImplementedError

    def _scoring(self) -> dict[str, Any]:
        """What this kind of rule asks of `score_rows`."""
        return {"probabilities": self._needs_probabilities}

    def _optional_positions(self, X: Any) -> list[int]:
        return []

    def _sensitive_positions_read(self, X: Any) -> list[int]:
        """The columns that the groups come from. A cost may come from one of them too."""
        if not callable(self.sensitive_columns):
            return self._sensitive_positions(X)
        return positions_read(X, self.sensitive_columns, self._scorers[0].view.unkeyed)

    def _choose(self, rows: ScoredRows, constraint: Constraint) -> Choice:
        """Choose the rule, and set the attributes that only this kind of rule has."""
        raise NotImplementedError

    def _margins(
        self,
        X: Any,
        scores: list[np.ndarray],
        sensitive_features: Any = None,
        draws: Any = None,
        as_group: int | None = None,
    ) -> np.ndarray:
        """How far each row is on the positive side, given what each of `_scorers` says of it."""
        rows = self._new_rows(X, scores, sensitive_features)
        if as_group is not None:
            codes = np.full_like(rows.groups.codes, as_group)
            rows = replace(rows, groups=replace(rows.groups, codes=codes))
        return self._rule.margins(rows if draws is None else replace(rows, draws=draws.take))

    def _drawn(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Which rows' decisions depend on their draws."""
        scores = [scorer.scores(X) for scorer in self._scorers]
        return self._rule.drawn(self._new_rows(X, scores, sensitive_features))

    def _new_rows(self, X: Any, scores: list[np.ndarray], sensitive_features: Any) -> ScoredRows:
        groups, costs = self._new_groups(X, sensitive_features), (self.fp_cost, self.fn_cost)
        unknown = np.zeros(len(groups.codes), dtype=bool)
        rows = ScoredRows.resolve(
            X, unknown, groups, None, *(costs if self._rule.uses_costs else (0, 0))
        )
        draws, group_scores = self._scorers[0].draws_of(X), scores[1] if len(scores) > 1 else None
        return replace(rows, scores=scores[0], draws=draws, group_scores=group_scores)

    def _new_groups(self, X: Any, sensitive_features: Any) -> Groups:
        return resolve_groups(X, self.sensitive_columns, sensitive_features, known=self.groups_)

    def _own_threshold(self) -> float:
        """Where the model decides when left to itself."""
        return 0.5 if self._needs_probabilities or hasattr(self.estimator_, "predict_proba") else 0

    def _describe(self, choice: Choice, rows: ScoredRows, constraint: Constraint) -> None:
        self.gap_, self.constraint_met_ = choice.gap, choice.met
        self.gap_interval_ = gap_interval(constraint, choice.compared, 0.95)
        self.cost_ = choice.tally.mean_cost()

        cells = [FP, TP] if constraint.positive_is_favorable else [TN, FN]
        unadjusted = rows.counts(rows.scores > self._own_threshold())
        before, after = (counts[:, cells].sum(axis=1) for counts in (unadjusted, choice.tally.rows))
        self.favorable_decisions_ = pd.DataFrame(
            {"rows": unadjusted.sum(1), "before": before, "after": after, "change": after - before},
            index=group_index(rows.groups.names, rows.groups.columns),
        )
        losses = zip(rows.groups.names, (before - after).tolist(), strict=True)
        self.worse_off_ = {name: loss for name, loss in losses if loss > 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_score_limits" in state:  # pickled before models had scorers
            old, labels = self.__dict__, self.classes_.tolist()
            read = PositiveScores(labels[self._positive], labels, self._needs_probabilities)
            self._scorers = [Scorer(self.estimator_, read, self._view(None), old.pop("_seed", 0))]
            rule = old.get("_rule") or ThresholdRule.single(old.pop("_thresholds"), (0, 1))
            self._rule = replace(rule, limits=old.pop("_score_limits"))
