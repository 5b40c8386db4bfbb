"""A study's table, checked once for all its splits, and how a model is measured on its rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from fairkit._core.checks import check_number, check_weights, listing
from fairkit._core.columns import as_table, as_vector, n_rows, take_rows
from fairkit._core.constraints import FPR, ROUNDING, SELECTION, TPR, Constraint
from fairkit._core.counts import FN, FP, TN, TP, ConfusionCounts
from fairkit._core.distributions import distribution_gap
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.labels import Labels, positive_masks
from fairkit._core.order import check_same_order
from fairkit._core.parallel import make_rng
from fairkit._core.scored import ScoredRows
from fairkit._core.targets import check_group_rows, predict_numbers, varying_target

# One row each to train on, to choose a rule and to test it.
_FEWEST = 3
_COUNTED = {SELECTION: "rows of one label", TPR: "positive labels", FPR: "negative labels"}


@dataclass(frozen=True)
class Problem:
    """X as the user gave it, y, and the study's keywords, from which its methods are built."""

    X: Any
    y: Any
    settings: dict[str, Any]

    def keywords(self, *names: str) -> dict[str, Any]:
        """Some of the settings."""
        return {name: self.settings[name] for name in names}

    @property
    def scoring(self) -> dict[str, Any]:
        """The keywords that say how rows are scored for a rule."""
        hidden = self.settings["sensitive_columns"] if self.settings["drop_sensitive"] else None
        return {"drop": hidden, **self.keywords("cv", "key_column")}


@dataclass(frozen=True)
class ClassificationProblem(Problem):
    """With each row's truth, group, weight and costs."""

    rows: ScoredRows
    labels: Labels
    constraint: Constraint

    @classmethod
    def resolve(cls, X: Any, y: Any, sample_weight: Any, **settings: Any) -> Self:
        """Check all that can be checked before any model is fitted."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        X = as_table(X)
        groups = _groups(X, settings["sensitive_columns"])
        if settings.get("capacity") not in (None, 1):
            check_number("capacity", settings["capacity"], low=0, high=1, exclusive=True)
        if settings.get("confidence") is not None:
            check_number("confidence", settings["confidence"], low=0.5, high=1, exclusive=True)
        labels = Labels.resolve(y, settings["pos_label"], settings["favorable_label"])
        constraint = Constraint(settings["constraint"], labels.positive_is_favorable)
        constraint.check_groups(groups.names)
        costs = settings["fp_cost"], settings["fn_cost"]
        rows = ScoredRows.resolve(X, labels.actual(y), groups, sample_weight, *costs)
        _check_group_sizes(rows, constraint)
        return cls(X, as_vector(y), settings, rows, labels, constraint)

    @property
    def weights(self) -> np.ndarray | None:
        """The rows' weights, if they have any."""
        return self.rows.weights

    @property
    def strata(self) -> np.ndarray:
        """Group and label in one code, so that every split has some of each."""
        return self.rows.groups.codes * 2 + self.rows.actual

    def take(self, positions: np.ndarray) -> Self:
        """Some of the rows."""
        X, y = take_rows(self.X, positions), take_rows(self.y, positions)
        return replace(self, X=X, y=y, rows=self.rows.take(positions))

    def measure_model(self, model: Any, X: Any) -> tuple[ConfusionCounts, dict[str, float]]:
        """`measure` a fitted model, which sees these rows as X."""
        _, positive = positive_masks(self.y, model.predict(X), self.labels.pos_label)
        column = np.asarray(model.classes_).tolist().index(self.labels.pos_label)
        scores = positive
        if hasattr(model, "predict_proba"):
            scores = np.asarray(model.predict_proba(X))[:, column]
        elif hasattr(model, "decision_function"):
            scores = np.ravel(model.decision_function(X)) * (1 if column else -1)
        return self.measure(self.queued(positive, scores), scores)

    def queued(self, positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Decisions that ignore the capacity, cut to it: the highest scores go first."""
        capacity, shares = self.settings.get("capacity"), self.rows.shares()
        if capacity is None or shares @ positive <= capacity + ROUNDING:
            return positive
        queue = np.flatnonzero(positive)
        # Ties are split by lot, since a table may be sorted by group.
        queue = queue[np.lexsort((make_rng(0).random(len(queue)), -1.0 * scores[queue]))]
        kept = queue[np.cumsum(shares[queue]) <= capacity + ROUNDING]
        return np.isin(np.arange(len(positive)), kept)

    def measure_tally(self, tally: ConfusionCounts) -> dict[str, float]:
        """The measures that need only the decisions."""
        impact = Constraint("disparate_impact", self.labels.positive_is_favorable)
        selected = tally.pooled().rate(SELECTION)[0]
        favours_nobody = selected == (not self.labels.positive_is_favorable)
        return {
            "cost": tally.mean_cost(),
            "gap": self.constraint.gap(tally),
            "impact_ratio": np.nan if favours_nobody else 1 - impact.gap(tally),
            "selection_rate": selected,
        }

    def measure(
        self, positive: np.ndarray, scores: np.ndarray
    ) -> tuple[ConfusionCounts, dict[str, float]]:
        """The tally and the measures of these decisions, and of the scores behind them."""
        tally = self.rows.tally(positive, with_costs=True)
        pooled, actual = tally.pooled(), self.rows.actual
        cells = pooled.weight[0]
        return tally, self.measure_tally(tally) | {
            "auroc": roc_auc_score(actual, scores, sample_weight=self.weights),
            "auprc": average_precision_score(actual, scores, sample_weight=self.weights),
            "balanced_accuracy": (pooled.rate(TPR)[0] + 1 - pooled.rate(FPR)[0]) / 2,
            "f1": 2 * cells[TP] / (2 * cells[TP] + cells[FP] + cells[FN]),
        }


@dataclass(frozen=True)
class RegressionProblem(Problem):
    """With each row's group and weight, and the variance of the whole table's target."""

    groups: Groups
    weights: np.ndarray | None
    whole_variance: float

    @classmethod
    def resolve(cls, X: Any, y: Any, sample_weight: Any, **settings: Any) -> Self:
        """Check all that can be checked before any model is fitted."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        X = as_table(X)
        groups = _groups(X, settings["sensitive_columns"])
        weights = check_weights(sample_weight, n_rows(X))
        y = varying_target(y, n_rows(X), weights)
        check_group_rows(groups, weights, least=_FEWEST)
        problem = cls(X, y, settings, groups, weights, _variance(y, weights))
        # Rows without weight could leave a group with nothing on one side of a split.
        return problem if weights is None else problem.take(np.flatnonzero(weights))

    @property
    def row_weights(self) -> np.ndarray:
        """The weights, or ones."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def strata(self) -> np.ndarray:
        """The groups, so that every split has some of each."""
        return self.groups.codes

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        X, weights = take_rows(self.X, rows), take_rows(self.weights, rows)
        return replace(self, X=X, y=self.y[rows], groups=self.groups.take(rows), weights=weights)

    def gap(self, predicted: np.ndarray) -> float:
        """The parity gap of predictions for these rows."""
        return distribution_gap(predicted, self.groups.codes, len(self.groups), self.weights)

    def measure_model(self, model: Any, X: Any) -> tuple[np.ndarray, dict[str, float]]:
        """`measure` a fitted model, which sees these rows as X."""
        return self.measure(predict_numbers(model, X))

    def measure(self, predicted: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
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


def _variance(y: np.ndarray, weights: np.ndarray | None) -> float:
    return float(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))


def _groups(X: Any, sensitive_columns: Any) -> Groups:
    if sensitive_columns is None:
        text = " is None; name the column of X that has the groups."
        raise InputError(Parameter("sensitive_columns"), text)
    return resolve_groups(X, sensitive_columns, None)


def _check_group_sizes(rows: ScoredRows, constraint: Constraint) -> None:
    negatives, positives = rows.tally(rows.actual).rows[:, [TN, TP]].T
    counts = {SELECTION: np.maximum(negatives, positives), TPR: positives, FPR: negatives}
    for rate in constraint.rates:
        small = [rows.groups.names[group] for group in np.flatnonzero(counts[rate] < _FEWEST)]
        if small:
            raise InputError(
                f"{rows.groups.source}: group {listing(small)} has fewer than {_FEWEST} "
                f"{_COUNTED[rate]}, too few to train on, to choose a rule and to test it. Merge "
                "small groups, or drop their rows."
            )
