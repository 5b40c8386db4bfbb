"""The first step of every rule: fit a model, and score rows that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from fairkit._core.checks import show
from fairkit._core.columns import take_rows
from fairkit._core.groups import Groups
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.scored import ScoredRows, ScoredValues
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.draws import DrawKey
from fairkit._meta.feature_mask import FeatureMask
from fairkit._meta.fitting import Split, fit_on_rows, is_frozen, is_share, plan_splits
from fairkit._meta.group_model import group_trainer
from fairkit._meta.scores import FittedModel, ScoreReader

# Fits the outcome's model, and perhaps the groups', on some rows or with None on all.
Trainer = Callable[[Array | None], list[FittedModel]]
# A threshold cannot be placed on a score that this share of the rows have and no fold gave.
_LARGEST_NEW_TIE = 0.01
# Fewer rows than this share a score by chance, and cannot stand in for unseen rows.
_FEWEST_TIED = 10


@dataclass(frozen=True)
class Training:
    """A learner, its table, and how to cross-fit it."""

    estimator: Estimator
    X: Features
    y: ArrayLike
    #: The positions of the columns that no model sees, and of those that only hold costs.
    hidden: list[int]
    cv: Any
    key_column: Any = None
    random_state: RandomState = None
    cost_columns: list[int] = field(default_factory=list)
    cv_groups: ArrayLike = None
    fit_parameters: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def mask(self) -> FeatureMask:
        """The columns that the model gets."""
        return FeatureMask.fit(self.estimator, self.X, self.hidden, self.cost_columns)

    def trainer(self, reader: ScoreReader, weights: Array | None) -> Trainer:
        """Fits the model alone."""
        if is_frozen(self.estimator):
            return lambda _: [FittedModel(self.estimator, reader)]
        parameters = self.mask.fit_parameters(self.X, self.fit_parameters)
        table = self.mask.features(self.X), self.y, weights, parameters
        return lambda rows: [FittedModel(fit_on_rows(self.estimator, *table, rows), reader)]

    def splits(self, strata: Array, *, classifier: bool = True) -> list[Split]:
        """The training and test rows that `cv` asks for."""
        settings = self.random_state, self.cv_groups, classifier
        return plan_splits(self.cv, self.X, self.y, strata, *settings)


@dataclass(frozen=True)
class CrossFittedModel:
    """The model that predicts, the one of the groups if the rule needs it, and the rows' draws."""

    training: Training
    outcome: FittedModel
    group: FittedModel | None = None

    @cached_property
    def draw_key(self) -> DrawKey:
        """Most rules draw nothing, so this waits until it is needed."""
        training = self.training
        # Without a random_state the draws are still the same in every fit, as the folds are.
        seed = draw_seeds(0 if training.random_state is None else training.random_state, 1)[0]
        return DrawKey.fit(self.outcome.model, training.mask, training.X, seed, training.key_column)

    def draws_of(self, X: Features) -> Callable[[Array], Array]:
        """Gives the draws of rows of X, by position."""
        return lambda positions: self.draw_key.by_position(X)(positions)

    def scored(self, X: Features, rows: ScoredRows) -> ScoredRows:
        """New rows with their scores and draws."""
        of_groups = None if self.group is None else self.group.scores(X)
        scores, draws = self.outcome.scores(X), self.draws_of(X)
        return replace(rows, scores=scores, draws=draws, group_scores=of_groups)


def score_rows(
    training: Training,
    rows: ScoredRows,
    labels: list[Any],
    *,
    probabilities: bool = False,
    learn_groups: bool = False,
    group_estimator: Estimator | None = None,
    refit: bool = True,
) -> tuple[CrossFittedModel, ScoredRows]:
    """Fit a classifier of `labels`, which are in the order of their codes, and score unseen rows.

    Without `refit`, the model that was scored is the one that predicts.
    """
    X, mask = training.X, training.mask
    if len(labels) == 2:
        reader = ScoreReader(mask, labels[1], probabilities)
    else:
        reader = ScoreReader(mask, classes=labels)
    train = training.trainer(reader, rows.weights)
    if learn_groups:
        train = _with_groups(train, training, rows, group_estimator)
    if not refit and isinstance(training.cv, Integral):
        training = replace(training, cv=0.5)  # one fold's rows would be too few

    splits = []
    if not is_frozen(training.estimator) or (learn_groups and not is_frozen(group_estimator)):
        splits = training.splits(rows.groups.codes * len(labels) + rows.actual)
    models, positions, scores = _cross_fit(train, X, splits, refit and not is_share(training.cv))
    fitted = CrossFittedModel(training, *models)

    rows = replace(rows, draws=fitted.draws_of(X))
    rows = rows if positions is None else rows.take(positions)
    rows = replace(rows, scores=scores[0], group_scores=scores[1] if learn_groups else None)
    weights = rows.weights
    if weights is not None and weights.min() == weights.max() > 0:
        rows = replace(rows, weights=None)
    if weights is not None and not weights.all():  # such rows must not place a threshold
        rows = rows.take(np.flatnonzero(weights))
    return fitted, rows


def score_values(
    training: Training, groups: Groups, weights: Array | None, pos_label: Any = None
) -> tuple[CrossFittedModel, ScoredValues]:
    """The same for a regressor, or for the probability of `pos_label`. A frozen one needs no y."""
    X, splits, targets = training.X, [], training.y
    if pos_label is not None and targets is not None:
        targets = (np.asarray(targets).ravel() == pos_label).astype(float)
    if not is_frozen(training.estimator):
        strata = groups.codes if pos_label is None else groups.codes * 2 + targets.astype(int)
        splits = training.splits(strata, classifier=pos_label is not None)
    train = training.trainer(ScoreReader(training.mask, pos_label, True), weights)
    models, positions, (scores,) = _cross_fit(train, X, splits, not is_share(training.cv))
    fitted = CrossFittedModel(training, *models)

    rows = np.arange(len(scores)) if positions is None else positions
    weights = np.ones(len(groups.codes)) if weights is None else weights
    scores, rows = scores[weights[rows] > 0], rows[weights[rows] > 0]
    sizes = groups.take(rows).sizes()
    if np.count_nonzero(sizes > 1) < 2:
        raise ValueError(
            f"cv={show(training.cv)} holds out {sizes.min()} row(s) of the group "
            f"{show(groups.names[sizes.argmin()])}, too few for a distribution. Use a whole "
            "number of folds as cv, or more rows."
        )
    return fitted, ScoredValues(
        scores,
        None if targets is None else targets[rows],
        groups.take(rows),
        weights[rows],
        lambda positions: fitted.draws_of(X)(rows[positions]),
    )


def _with_groups(
    train: Trainer, training: Training, rows: ScoredRows, learner: Estimator | None
) -> Trainer:
    X, mask = training.X, training.mask
    if learner is not None:
        mask = FeatureMask.fit(learner, X, training.hidden, training.cost_columns)
    of_groups = group_trainer(learner, mask, X, rows.groups, rows.weights, training.fit_parameters)

    def train_both(positions: Array | None) -> list[FittedModel]:
        (outcome,) = train(positions)
        return [outcome, of_groups(positions, outcome.model)]

    return train_both


def _cross_fit(
    train: Trainer, X: Features, splits: list[Split], refit: bool
) -> tuple[list[FittedModel], Array | None, list[Array]]:
    """The models that are to predict, the rows that choose the rule (None is all), and scores.

    The refit predicts if the folds' scores stand for its own. A tree's do not, since its refit has
    new leaves. Then the fold with the most training rows predicts, and its test rows choose.
    """
    if not splits:
        models = train(None)
        return models, None, [model.scores(X) for model in models]

    def fit_fold(fold: int) -> tuple[list[FittedModel], Array, list[Array]]:
        models, test = train(splits[fold][0]), np.sort(splits[fold][1])
        held_out = take_rows(X, test)
        return models, test, [model.scores(held_out) for model in models]

    largest = max(range(len(splits)), key=lambda fold: (len(splits[fold][0]), fold))
    kept = fit_fold(largest)
    if not refit:
        return kept
    folds = [kept[1:], *(fit_fold(fold)[1:] for fold in range(len(splits)) if fold != largest)]
    tested = np.concatenate([test for test, _ in folds])
    order = np.argsort(tested)
    models, held_out, settled = train(None), take_rows(X, tested[order]), []
    # One fold must have enough rows for two groups, or it is no better a guide than all of them.
    can_choose = len(kept[1]) >= 2 * _FEWEST_TIED
    for index, model in enumerate(models):
        by_folds = np.concatenate([scores[index] for _, scores in folds])[order]
        scores = _standing_for_refit(by_folds, model, held_out) if can_choose else by_folds
        if scores is None:
            return kept
        settled.append(scores)
    return models, tested[order], settled


def _standing_for_refit(by_folds: Array, refit: FittedModel, X: Features) -> Array | None:
    """The out-of-fold scores of X, or None if the refit ties many rows on a score of its own.

    Many identical rows tie under any model, which learns little from each. They take its score.
    """
    refitted, most = refit.scores(X), max(_LARGEST_NEW_TIE * len(by_folds), _FEWEST_TIED)
    values, ties, sizes = np.unique(_one_number(refitted), return_inverse=True, return_counts=True)
    is_new = sizes > most
    is_new[is_new] = ~np.isin(values[is_new], _one_number(by_folds))
    if not is_new.any():
        return by_folds
    tied = np.flatnonzero(is_new[ties])
    rows = take_rows(X, tied)
    keys = DrawKey.fit(refit.model, refit.reader.mask, rows, seed=0)(rows)
    _, kinds, repeats = np.unique(keys.round(12), return_inverse=True, return_counts=True)
    is_common = repeats[kinds] >= max(_FEWEST_TIED, len(by_folds) // 1000)
    if np.bincount(ties[tied[~is_common]], minlength=1).max() > most:
        return None
    by_folds[tied[is_common]] = refitted[tied[is_common]]
    return by_folds


def _one_number(scores: Array) -> Array:
    """Equal for rows whose scores are equal but for rounding."""
    if scores.ndim == 2:
        scores = scores @ np.sqrt(np.arange(2, scores.shape[1] + 2))
    mantissas, exponents = np.frexp(scores)
    return np.ldexp(mantissas.round(12), exponents)
