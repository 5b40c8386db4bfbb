"""A study's table, checked once for all its splits, and how a model is measured on its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from fairkit._core.checks import check_weights, listing
from fairkit._core.columns import as_table, as_vector, n_rows, take_rows
from fairkit._core.constraints import FPR, ROUNDING, SELECTION, TPR, Constraint, default_tolerance
from fairkit._core.counts import FN, FP, TP, ConfusionCounts, Outcomes
from fairkit._core.decisions import Decisions, resolve_labels
from fairkit._core.distributions import distribution_gap, large_groups
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.labels import Labels, positions_among
from fairkit._core.order import check_same_order
from fairkit._core.parallel import make_rng
from fairkit._core.scored import ScoredRows
from fairkit._core.targets import check_group_rows, predict_numbers, varying_target
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.cross_fitting import Training
from fairkit._meta.feature_mask import cost_positions, positions_of
from fairkit._meta.fitting import is_share
from fairkit._meta.scores import positive_scores
from fairkit._rules.criterion import GroupSizes
from fairkit._rules.search import RuleSettings

# One row each to train on, to choose a rule and to test it.
_FEWEST = 3
_COUNTED = {SELECTION: "rows of one label", TPR: "positive labels", FPR: "negative labels"}
_USUAL_TOLERANCE = 0.05  # of regression


@dataclass(frozen=True)
class Problem:
    """X as the user gave it, y, and the study's keywords, from which its methods are built."""

    X: Features
    y: ArrayLike
    settings: dict[str, Any]

    def keywords(self, *names: str) -> dict[str, Any]:
        """Some of the settings."""
        return {name: self.settings.get(name) for name in names}

    @property
    def scoring(self) -> dict[str, Any]:
        """The keywords that say how rows are scored for a rule."""
        hidden = self.settings["sensitive_columns"] if self.settings["drop_sensitive"] else None
        return {"drop": hidden, **self.keywords("cv", "key_column")}

    def training(self, estimator: Estimator, seed: int) -> Training:
        """How a rule's model is fitted to these rows."""
        X, key_column = self.X, self.settings["key_column"]
        hidden = positions_of(X, self.scoring["drop"], "sensitive_columns")
        hidden += positions_of(X, key_column, "key_column")
        return Training(estimator, X, self.y, hidden, self.settings["cv"], key_column, seed)

    @staticmethod
    def choosing_share(settings: dict[str, Any]) -> float:
        """The share of the table on which a split chooses its rule."""
        cv = settings.get("cv")
        return (1 - settings.get("test_size", 0.3)) * (cv if is_share(cv) else 1)


@dataclass(frozen=True)
class ClassificationProblem(Problem):
    """With each row's truth, group, weight and costs."""

    rows: ScoredRows
    labels: Labels
    decisions: Decisions
    rule: RuleSettings
    #: Which groups are large enough, in a split, to be held to the tolerance and to set the gap.
    sizes: GroupSizes

    @classmethod
    def resolve(cls, X: Features, y: ArrayLike, sample_weight: ArrayLike, **settings: Any) -> Self:
        """Check all that can be checked before any model is fitted."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        X = as_table(X)
        groups, labels = _groups(X, settings["sensitive_columns"]), resolve_labels(y, settings)
        decisions = Decisions.resolve(X, labels, groups, settings)
        reads_group = settings.get("group_at_decision", True)
        rule = RuleSettings.resolve(settings, groups, decisions, reads_group=reads_group)
        costs = decisions.cost_specification(settings, groups.names)
        rows = ScoredRows.resolve(X, labels.actual(y), groups, sample_weight, costs)

        # A loose tolerance is no reason to let a handful of rows set the reported gap.
        tolerance = min(rule.tolerance, default_tolerance(rule.constraint.name))
        is_favored = rows.actual == decisions.labels.index(
            labels.classes.tolist()[labels.favorable]
        )
        favored_share = min(rows.shares() @ is_favored, rule.capacities[decisions.favorable])
        share = cls.choosing_share(settings)
        sizes = rule.criterion.by_size(rows, tolerance * share, lambda: favored_share)
        _check_group_sizes(rows, sizes)
        return cls(X, as_vector(y), settings, rows, labels, decisions, rule, sizes)

    @property
    def constraint(self) -> Constraint:
        """The constraint."""
        return self.rule.constraint

    @property
    def has_cost_table(self) -> bool:
        """Whether there is more to decide than which of two labels, at a cost for each error."""
        return self.settings.get("costs") is not None or not self.decisions.is_binary

    @property
    def small_groups(self) -> list[Any]:
        """The groups that the reported gap leaves out."""
        compared = [name for each in self.sizes.measured.comparisons for name in each.names]
        return [name for name in self.sizes.small_groups if name not in compared]

    @property
    def weights(self) -> Array | None:
        """The rows' weights, if they have any."""
        return self.rows.weights

    @property
    def strata(self) -> Array:
        """Group and label in one code, so that every split has some of each."""
        return self.rows.groups.codes * len(self.decisions.labels) + self.rows.actual

    def take(self, positions: Array) -> Self:
        """Some of the rows."""
        X, y = take_rows(self.X, positions), take_rows(self.y, positions)
        return replace(self, X=X, y=y, rows=self.rows.take(positions))

    def training(self, estimator: Estimator, seed: int) -> Training:
        """How a rule's model is fitted to these rows."""
        costs = self.decisions.cost_specification(self.settings, self.rows.groups.names)
        return replace(
            super().training(estimator, seed), cost_columns=cost_positions(self.X, costs)
        )

    def measure_model(
        self, model: Estimator, X: Features
    ) -> tuple[ConfusionCounts, dict[str, float]]:
        """`measure` a fitted model, which sees these rows as X."""
        decisions = positions_among(model.predict(X), self.decisions.names, "The model's decisions")
        if not self.decisions.is_binary:
            return self.measure(decisions)
        scores = positive = decisions == 1
        if hasattr(model, "predict_proba") or hasattr(model, "decision_function"):
            is_label = self.decisions.names == self.decisions.labels
            scores = positive_scores(model, X, self.labels.pos_label) if is_label else positive
        return self.measure(self.queued(positive, scores), scores)

    def disadvantaged(self, counts: ConfusionCounts) -> Array:
        """A mask of the compared groups that are behind or, if none is, of the first."""
        (compared,) = self.sizes.measured.comparisons
        is_compared = compared.positions >= 0
        behind = np.zeros(len(is_compared), dtype=bool)
        behind[is_compared] = self.constraint.disadvantaged(compared.pool(counts))
        behind[is_compared.argmax()] |= not behind.any()
        return behind

    def decision_shares(self, decisions: Array) -> Array:
        """The share of all rows in each group (rows) with each decision (columns)."""
        shape = len(self.rows.groups), len(self.decisions.names)
        cells = np.ravel_multi_index((self.rows.groups.codes, decisions), shape)
        return np.bincount(cells, self.rows.shares(), np.prod(shape)).reshape(shape)

    def queued(self, positive: Array, scores: Array) -> Array:
        """Decisions that ignore the capacity, cut to it: the highest scores go first."""
        capacity, shares = self.rule.capacities[1], self.rows.shares()
        if shares @ positive <= capacity + ROUNDING:
            return positive
        queue = np.flatnonzero(positive)
        # Ties are split by lot, since a table may be sorted by group.
        queue = queue[np.lexsort((make_rng(0).random(len(queue)), -1.0 * scores[queue]))]
        kept = queue[np.cumsum(shares[queue]) <= capacity + ROUNDING]
        return np.isin(np.arange(len(positive)), kept)

    def measure(
        self, decisions: Array, scores: Array | None = None
    ) -> tuple[ConfusionCounts, dict[str, float]]:
        """The counts and the measures of decisions by code and, if given, of their scores.

        With several decisions or labels, the counts are of the favourable decision and label.
        """
        rows, names, measured = self.rows, self.decisions, self.sizes.measured
        if names.is_binary:
            positive, actual, is_favorable = decisions == 1, rows.actual, names.favorable == 1
        else:
            label = names.labels.index(self.labels.classes.tolist()[self.labels.favorable])
            positive, actual = decisions == names.favorable, rows.actual == label
            is_favorable = True
        outcomes = Outcomes.of(actual, positive, rows.groups, rows.weights)
        counts = replace(outcomes, costs=rows.paid(decisions)).confusion()
        pooled, impact = counts.pooled(), Constraint("disparate_impact", is_favorable)
        selected = pooled.rate(SELECTION)[0]
        impact_gap = max(impact.gap(each.pool(counts)) for each in measured.comparisons)
        measures = {
            "cost": counts.mean_cost(),
            "gap": measured.gap(measured.counts(rows, decisions)),
            "impact_ratio": np.nan if selected == (not is_favorable) else 1 - impact_gap,
            "selection_rate": selected,
        }
        if scores is None or not names.is_binary:
            return counts, measures
        cells = pooled.weight[0]
        return counts, measures | {
            "auroc": roc_auc_score(actual, scores, sample_weight=self.weights),
            "auprc": average_precision_score(actual, scores, sample_weight=self.weights),
            "balanced_accuracy": (pooled.rate(TPR)[0] + 1 - pooled.rate(FPR)[0]) / 2,
            "f1": 2 * cells[TP] / (2 * cells[TP] + cells[FP] + cells[FN]),
        }


@dataclass(frozen=True)
class RegressionProblem(Problem):
    """With each row's group and weight, and the variance of the whole table's target."""

    groups: Groups
    weights: Array | None
    whole_variance: float
    #: A mask of the groups that are large enough, in a split, to set the gap.
    counted: Array

    @classmethod
    def resolve(cls, X: Features, y: ArrayLike, sample_weight: ArrayLike, **settings: Any) -> Self:
        """Check all that can be checked before any model is fitted."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        X = as_table(X)
        groups = _groups(X, settings["sensitive_columns"])
        weights = check_weights(sample_weight, n_rows(X))
        y = varying_target(y, n_rows(X), weights)
        tolerance = min(settings["tolerance"], _USUAL_TOLERANCE) * cls.choosing_share(settings)
        counted = large_groups(groups, weights, tolerance)
        if counted.sum() < 2:
            check_group_rows(groups, weights, least=_FEWEST)
            counted[:] = True
        problem = cls(X, y, settings, groups, weights, _variance(y, weights), counted)
        # Rows without weight could leave a group with nothing on one side of a split.
        return problem if weights is None else problem.take(np.flatnonzero(weights))

    @property
    def small_groups(self) -> list[Any]:
        """The groups that the reported gap leaves out."""
        return [self.groups.names[group] for group in np.flatnonzero(~self.counted)]

    @property
    def row_weights(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def strata(self) -> Array:
        """The groups, so that every split has some of each."""
        return self.groups.codes

    def take(self, rows: Array) -> Self:
        """Some of the rows."""
        X, weights = take_rows(self.X, rows), take_rows(self.weights, rows)
        return replace(self, X=X, y=self.y[rows], groups=self.groups.take(rows), weights=weights)

    def gap(self, predicted: Array) -> float:
        """The parity gap of predictions for these rows."""
        return distribution_gap(
            predicted, self.groups.codes, len(self.groups), self.weights, counted=self.counted
        )

    def measure_model(self, model: Estimator, X: Features) -> tuple[Array, dict[str, float]]:
        """`measure` a fitted model, which sees these rows as X."""
        return self.measure(predict_numbers(model, X))

    def measure(self, predicted: Array) -> tuple[Array, dict[str, float]]:
        """The predictions for these rows, and their measures."""
        error = np.average((predicted - self.y) ** 2, weights=self.weights)
        # A small test split can have one value throughout; the table's variance then stands in.
        variance = _variance(self.y, self.weights) if np.ptp(self.y) else self.whole_variance
        return predicted, {
            "error": error,
            "gap": self.gap(predicted),
            "rmse": np.sqrt(error),
            "mae": np.average(np.abs(predicted - self.y), weights=self.weights),
            "r2": 1 - error / variance,
        }


def _variance(y: Array, weights: Array | None) -> float:
    return float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))


def _groups(X: Features, sensitive_columns: Any) -> Groups:
    if sensitive_columns is None:
        text = " is None; name the column of X that has the groups."
        raise InputError(Parameter("sensitive_columns"), text)
    return resolve_groups(X, sensitive_columns, None)


def _check_group_sizes(rows: ScoredRows, sizes: GroupSizes) -> None:
    """Refuse a table in which a compared group cannot be on both sides of a split."""
    for comparison in sizes.measured.comparisons:
        binary = rows.one_vs_rest(comparison.label)
        negatives, positives = comparison.pool(binary.confusion(binary.actual)).rows[:, [0, -1]].T
        counts = {SELECTION: np.maximum(negatives, positives), TPR: positives, FPR: negatives}
        for rate in comparison.constraint.rates:
            if small := [comparison.names[i] for i in np.flatnonzero(counts[rate] < _FEWEST)]:
                raise InputError(
                    f"{rows.groups.source}: group {listing(small)} has fewer than {_FEWEST} "
                    f"{_COUNTED[rate]}, too few to train on, to choose a rule and to test it. "
                    "Merge small groups, or drop their rows."
                )
