"""The first step of every rule: fit a model, and score rows that it has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from fairkit._core.checks import listing, show
from fairkit._core.columns import n_rows, take_rows
from fairkit._core.distributions import distribution_gap
from fairkit._core.fitting import cross_fit, is_frozen, is_share, plan_splits
from fairkit._core.groups import Groups
from fairkit._core.labels import Labels
from fairkit._core.parallel import RandomState, draw_seeds
from fairkit._core.scored import ScoredRows, ScoredValues
from fairkit._core.targets import predict_numbers, rows_by_group
from fairkit._meta.group_model import GroupModel, group_scores
from fairkit._meta.view import View

# A refit may shift the share of rows above any score by this much, or by two standard errors.
_HARMLESS_SHIFT = 0.01


@dataclass(frozen=True)
class Scorer:
    """Scores new rows as the rows that chose the rule were scored.

    `model` is fitted on all the training rows. Where it would score otherwise than the folds did,
    `models` holds the folds' models, and each row's draw sends it to one of them.
    """

    model: Any
    read: Callable[[Any, Any], np.ndarray]
    view: View
    seed: int
    folds: tuple[Any, ...] = ()
    shares: tuple[float, ...] = (1.0,)
    #: Scores the rows' groups, for a rule that is not told them.
    for_groups: "Scorer | None" = None

    @property
    def models(self) -> tuple[Any, ...]:
        """The models that predict."""
        return self.folds or (self.model,)

    def features(self, X: Any) -> Any:
        """X as the models see it."""
        return self.view.features(X)

    def draws(self, X: Any) -> np.ndarray:
        """Each row's keyed number in [0, 1)."""
        return self.view.draws(X, self.seed)

    def route(self, X: Any) -> np.ndarray:
        """Each row's position in `models`."""
        return _route(self.draws(X), self.shares)

    def scores(self, X: Any, route: np.ndarray | None = None) -> np.ndarray:
        """Each row's score, from its own model or from the one that `route` names."""
        features = self.features(X)
        if not self.folds:
            return self.read(self.model, features)
        route = self.route(X) if route is None else route % len(self.folds)
        return _read_routed(self.read, features, self.folds, route)

    def scored(self, X: Any, rows: ScoredRows) -> ScoredRows:
        """The rows of X with their scores and draws."""
        groups = self.for_groups and self.for_groups.scores(X)
        return replace(rows, scores=self.scores(X), draws=self.draws_of(X), group_scores=groups)

    def draws_of(self, X: Any) -> Callable[[np.ndarray], np.ndarray]:
        """The draws of rows of X by position. Hashing is slow, so it waits until it is needed."""
        return lambda positions: self.draws(take_rows(X, positions))


@dataclass(frozen=True)
class PositiveScores:
    """Reads a classifier's scores for one label. `squeeze` puts a decision function in (0, 1)."""

    pos_label: Any
    classes: list[Any]
    squeeze: bool

    def __call__(self, model: Any, X: Any) -> np.ndarray:
        """The probabilities, or else the decision function."""
        labels = np.asarray(getattr(model, "classes_", self.classes)).tolist()
        if len(labels) != 2:
            raise ValueError(
                f"A training fold holds only the label {listing(labels)}. Use a stratified cv."
            )
        column = labels.index(self.pos_label)
        if hasattr(model, "predict_proba"):
            scores = np.ascontiguousarray(np.asarray(model.predict_proba(X))[:, column], float)
        elif hasattr(model, "decision_function"):
            scores = np.ravel(model.decision_function(X)).astype(float) * (1 if column else -1)
            scores = expit(scores) if self.squeeze else scores
        else:
            raise ValueError(
                f"estimator={show(model)} has neither predict_proba nor decision_function; "
                "use a classifier that gives scores."
            )
        if not np.isfinite(scores).all():
            raise ValueError(
                "The model gave NaN or infinite scores; check the model and its input."
            )
        return scores


def score_rows(
    estimator: Any,
    X: Any,
    y: Any,
    rows: ScoredRows,
    labels: Labels,
    *,
    cv: Any,
    drop: Any = None,
    key_column: Any = None,
    random_state: RandomState = None,
    probabilities: bool = False,
    cv_groups: Any = None,
    params: dict[str, Any] | None = None,
    costs: Sequence[Any] = (),
    group_estimator: Any = None,
    trust_refit: bool = True,
) -> tuple[Scorer, ScoredRows]:
    """Fit a classifier without the columns `drop`, and score the rows that will choose a rule.

    With a `group_estimator`, the groups are learnt too, and no draw depends on `drop`. `costs` are
    the cost parameters, whose columns new rows may lack.
    """
    labels.check_frozen(estimator)
    view = View.of(drop, key_column).fitted_to(estimator, X, costs)
    strata = rows.groups.codes.astype(np.uint16) * np.uint16(2)
    strata += rows.actual if labels.positive else ~rows.actual
    read = PositiveScores(labels.pos_label, labels.classes.tolist(), probabilities)
    is_fitted = is_frozen(estimator) and (group_estimator is None or is_frozen(group_estimator))
    splits = (
        [] if is_fitted else plan_splits(cv, view.features(X), y, strata, random_state, cv_groups)
    )
    positions = np.sort(np.concatenate([test for _, test in splits])) if splits else None
    # Without a random_state the draws are still the same in every fit, as the folds are.
    seed = draw_seeds(0 if random_state is None else random_state, 1)[0]

    def score(untrained: Scorer, frozen: bool, target: Any, keywords: Any) -> tuple[Scorer, Any]:
        fitting = untrained.features(X), target, rows.weights, [] if frozen else splits
        final, parts = cross_fit(untrained.model, *fitting, not is_share(cv), keywords)
        trusted = strata if trust_refit else None
        scorer, scores = _score_unseen(replace(untrained, model=final), parts, X, trusted)
        return scorer, scores[positions] if frozen and splits else scores

    if group_estimator is not None:
        view = replace(view, unkeyed=[*view.unkeyed, *View.of(drop, None).hidden_positions(X)])
    scorer, scores = score(Scorer(estimator, read, view, seed), is_frozen(estimator), y, params)
    of_groups = None
    if group_estimator is not None:
        if frozen := is_frozen(group_estimator):
            own = View.of(drop, key_column).fitted_to(group_estimator, X)
            view = replace(own, unkeyed=view.unkeyed)
        untrained = Scorer(GroupModel(group_estimator, rows.groups.names), group_scores, view, seed)
        for_groups, of_groups = score(untrained, frozen, rows.groups.codes, None)
        scorer = replace(scorer, for_groups=for_groups)

    rows = replace(rows, draws=scorer.draws_of(X))
    rows = rows if positions is None else rows.take(positions)
    rows = replace(rows, scores=scores, group_scores=of_groups)
    weights = rows.weights
    if weights is not None and weights.min() == weights.max() > 0:
        rows = replace(rows, weights=None)
    if weights is not None and not weights.all():  # such rows must not place a threshold
        rows = rows.take(np.flatnonzero(weights))
    return scorer, rows


def score_targets(
    estimator: Any,
    X: Any,
    y: np.ndarray | None,
    groups: Groups,
    weights: np.ndarray | None,
    *,
    cv: Any,
    drop: Any = None,
    key_column: Any = None,
    random_state: RandomState = None,
    cv_groups: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[Scorer, ScoredValues]:
    """The same for a regressor. A frozen one needs no y."""
    view = View.of(drop, key_column).fitted_to(estimator, X)
    seed, split_seed = draw_seeds(random_state, 2)
    seed = 0 if random_state is None else seed
    features, splits, strata = view.features(X), [], None
    if y is not None and not is_frozen(estimator):
        splits = plan_splits(cv, features, y, groups.codes, split_seed, cv_groups, False)
        strata = groups.codes * 2 + (y > np.median(y))
    model, parts = cross_fit(estimator, features, y, weights, splits, not is_share(cv), params)
    scorer, scores = _score_unseen(Scorer(model, predict_numbers, view, seed), parts, X, strata)
    rows = np.sort(np.concatenate([test for _, test in splits] or [np.arange(len(scores))]))
    weights = np.ones(len(groups.codes)) if weights is None else weights
    scores, rows = scores[weights[rows] > 0], rows[weights[rows] > 0]
    sizes = groups.take(rows).sizes()
    if sizes.min() < 2:
        raise ValueError(
            f"cv={show(cv)} holds out {sizes.min()} row(s) of the group "
            f"{show(groups.names[sizes.argmin()])}, too few for a distribution. Use a whole "
            "number of folds as cv, or more rows."
        )
    targets = None if y is None else y[rows]
    draws = scorer.draws(X)[rows]
    return scorer, ScoredValues(scores, targets, groups.take(rows), weights[rows], draws)


def _score_unseen(
    scorer: Scorer, parts: list[tuple[Any, np.ndarray]], X: Any, strata: np.ndarray | None
) -> tuple[Scorer, np.ndarray]:
    """Score each part's rows with its model, and settle which models are to predict.

    The scores are in the order of the table. The refit predicts if it scores each of the `strata`
    (twice the group, plus the label) as the folds did; with no strata, never.
    """
    features = scorer.features(X)
    if not parts:
        return scorer, scorer.read(scorer.model, features)
    route = np.full(n_rows(X), -1)
    for position, (_, part) in enumerate(parts):
        route[part] = position
    models, rows = tuple(model for model, _ in parts), np.flatnonzero(route >= 0)
    if models[0] is scorer.model:
        return scorer, _read_routed(scorer.read, features, models, route)

    # Identical rows lie in several folds but will share one answer, so they get that answer now.
    shares, draws = tuple(len(part) / len(rows) for _, part in parts), scorer.draws(X)[rows]
    _, kinds, counts = np.unique(draws, return_inverse=True, return_counts=True)
    is_common = counts[kinds] >= max(10, len(rows) // 1000)
    route[rows[is_common]] = _route(draws[is_common], shares)
    scores = _read_routed(scorer.read, features, models, route)
    if strata is not None:
        refitted = scorer.read(scorer.model, features)[rows]
        settled = np.where(is_common, refitted.T, scores.T).T
        if _score_alike(settled, refitted, strata[rows]):
            return scorer, settled
    return replace(scorer, folds=models, shares=shares), scores


def _route(draws: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    # The draw's low bits, since its high ones split ties.
    return np.searchsorted(np.cumsum(shares)[:-1], draws * 2**26 % 1, "right")


def _read_routed(
    read: Callable[[Any, Any], np.ndarray], features: Any, models: Sequence[Any], route: np.ndarray
) -> np.ndarray:
    """The scores of the rows that `route` sends to one of `models`, in the order of the table."""
    parts = rows_by_group(route + 1, len(models) + 1)[1:]
    used = [(model, rows) for model, rows in zip(models, parts, strict=True) if len(rows)]
    scores = np.concatenate([read(model, take_rows(features, rows)) for model, rows in used])
    return scores[np.argsort(np.concatenate(parts), kind="stable")]


def _score_alike(by_folds: np.ndarray, by_refit: np.ndarray, strata: np.ndarray) -> bool:
    """Whether any threshold selects about the same share of each stratum under both scores.

    A tree fails by its leaves' values, and a model that overfits by knowing the rows' labels.
    """
    if by_folds.ndim == 2:  # scores for each group, of which the row's own tells most
        by_folds, by_refit = (s[np.arange(len(s)), strata // 2] for s in (by_folds, by_refit))
    for rows in rows_by_group(strata, strata.max() + 1):
        if len(rows):
            both = np.concatenate([by_folds[rows], by_refit[rows]])
            shift = distribution_gap(both, np.repeat([0, 1], len(rows)), 2, None, "between_groups")
            if shift > max(_HARMLESS_SHIFT, 1 / np.sqrt(len(rows))):
                return False
    return True
