"""The one route to SHAP values of a model's output, for reasons and for proxies.

A fair rule is a function of its models' scores and of a few columns, such as the group and the
costs. Each model's SHAP values are passed through the rule by the chain rule of Chen, Lundberg and
Lee (2022). Any other model is the case of one model and no further columns.
"""

import copy
from collections.abc import Callable

import numpy as np

from fairkit._core.columns import column_names, take_rows
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._io.costs import cost_entries
from fairkit._meta.base import model_features
from fairkit._meta.predicting import call, unwrap
from fairkit._meta.shapley import MixedTable, marginal_contributions
from fairkit.inspection._encoded import visible_part
from fairkit.inspection._explainers import (
    Explainer,
    LinearExplainer,
    PermutationExplainer,
    exact_explainer,
    free_outputs,
)

# Between scores this close, a slope is taken over this distance.
_STEP = 1e-6
_CELLS_PER_CALL = 4_000_000


def is_rule(model: Estimator) -> bool:
    """Whether a model is one of fairkit's rules on a model's scores."""
    return hasattr(model, "draws") and hasattr(model, "decisions_")


class Attribution:
    """Splits the difference between two rows' `read(model.method(X))` among a table's players.

    `outputs` holds that figure for each row. An exact explainer is used if it reproduces the model
    on the rows `checked`. `groups` are given to a model that does not find them in the table.
    """

    def __init__(
        self,
        model: Estimator,
        method: str,
        read: Callable[[Array], Array],
        mixed: MixedTable,
        groups: ArrayLike,
        checked: Array,
    ) -> None:
        self._model, self._method, self._read = unwrap(model), method, read
        self._mixed, self._groups, self._checked = mixed, groups, checked
        table, everyone = mixed.table, np.arange(len(mixed.codes))
        own = self._call(self._model, table, everyone)
        self._is_probability = method == "predict_proba"
        self.outputs = read(own)
        self._parts: list[str] = []
        self._direct = np.zeros(0, dtype=np.intp)
        if is_rule(self._model) and not hasattr(self._model, "fold_estimators_"):
            names = ("estimator_", "group_estimator_")
            self._parts = [n for n in names if getattr(self._model, n, None) is not None]
            self._direct = self._players_read_by_rule()
            self.explainers = [self._explain_part(name) for name in self._parts]
        else:
            self.explainers = [
                self._explain(self._model, table, mixed.player_of, own, self._whole_model)
            ]
        self.scores = np.hstack([explainer.scores for explainer in self.explainers])

    @property
    def is_exact(self) -> bool:
        """Whether the order of the players makes no difference to the values."""
        return all(explainer.is_exact for explainer in self.explainers)

    def mixed_outputs(self, sources: Array) -> Array:
        """The figure for mixed rows."""
        return self._read(self._whole_model(sources))

    def against_each(self, rows: Array, baselines: Array, ranks: Array) -> Array:
        """By pair and player. They add up to the difference of the pair's outputs."""
        slopes, direct = self._through_rule(rows, baselines, self.scores[baselines])
        return self._chained(slopes, rows, baselines, ranks) + direct

    def against_mean(self, rows: Array, background: Array) -> Callable[..., Array]:
        """For a model of one score: `against_each`, with one slope for all of a row's baselines.

        The slope runs from the background's mean score, so the values keep the order and the
        proportions of the score's own. The function takes positions in `rows`.
        """
        codes = self._mixed.codes[background][:, self._direct]
        _, firsts, counts = np.unique(codes, axis=0, return_index=True, return_counts=True)
        ends, starts = rows.repeat(len(firsts)), np.tile(background[firsts], len(rows))
        mean = np.full((len(ends), 1), self.scores[background].mean())
        slopes, direct = (
            np.average(found.reshape(len(rows), len(firsts), -1), axis=1, weights=counts)
            for found in self._through_rule(ends, starts, mean)
        )
        (explainer,) = self.explainers

        def values(at: Array, baselines: Array, ranks: Array) -> Array:
            if isinstance(explainer, LinearExplainer):
                terms = explainer.terms[..., 0]
                return slopes[at] * (terms[rows[at]] - terms[background].mean(axis=0)) + direct[at]
            return self._chained(slopes[at], rows[at], baselines, ranks) + direct[at]

        return values

    def _chained(self, slopes: Array, rows: Array, baselines: Array, ranks: Array) -> Array:
        values = [explainer.values(rows, baselines, ranks) for explainer in self.explainers]
        return np.einsum("ijk,ik->ij", np.concatenate(values, axis=2), slopes)

    def _through_rule(self, rows: Array, baselines: Array, starts: Array) -> tuple[Array, Array]:
        """The output's slope in each score, and the values of the columns that the rule reads.

        The scores and those columns play a small game of their own, in one order and its reverse.
        """
        ends, n_scores = self.scores[rows], self.scores.shape[1]
        starts = np.where(np.abs(ends - starts) < _STEP, ends - _STEP, starts)
        codes = self._mixed.codes[:, self._direct]
        differs = np.hstack([np.ones(ends.shape, dtype=bool), codes[rows] != codes[baselines]])

        def game(from_row: Array, pairs: Array) -> Array:
            scores = np.where(from_row[:, :n_scores], ends[pairs], starts[pairs])
            direct = np.where(from_row[:, n_scores:], rows[pairs, None], baselines[pairs, None])
            size = _CELLS_PER_CALL // self._mixed.n_players
            blocks = (slice(start, start + size) for start in range(0, len(pairs), size))
            return np.concatenate(
                [self._given_scores(scores[at], rows[pairs[at]], direct[at]) for at in blocks]
            )

        order = np.broadcast_to(np.arange(differs.shape[1]), differs.shape)
        yes, no = np.ones(len(rows), dtype=bool), np.zeros(len(rows), dtype=bool)
        orders = [order, order[:, ::-1]][: differs.shape[1]]
        gains = np.mean([marginal_contributions(game, yes, no, r, differs) for r in orders], axis=0)
        direct = np.zeros((len(rows), self._mixed.n_players))
        direct[:, self._direct] = gains[:, n_scores:]
        return gains[:, :n_scores] / (ends - starts), direct

    def _given_scores(self, scores: Array, rows: Array, direct: Array) -> Array:
        """The output of rows that have these scores, and the rule's own columns from `direct`."""
        bounds = np.cumsum([explainer.scores.shape[1] for explainer in self.explainers])
        parts = zip(self.explainers, np.split(scores, bounds[:-1], axis=1), strict=True)
        outputs = [explainer.link(own) for explainer, own in parts]
        if not self._parts:
            return self._read(_as_output(outputs[0], self._is_probability))
        rule = copy.copy(self._model)
        for name, own in zip(self._parts, outputs, strict=True):
            setattr(rule, name, _GivenOutput(getattr(rule, name), own))
        sources = np.repeat(rows[:, None], self._mixed.n_players, axis=1)
        sources[:, self._direct] = direct
        return self._read(self._call(rule, self._mixed.mix(sources), sources[:, -1]))

    def _whole_model(self, sources: Array) -> Array:
        return self._call(self._model, self._mixed.mix(sources), sources[:, -1])

    def _call(self, model: Estimator, X: Features, rows: Array) -> Array:
        return call(model, self._method, X, take_rows(self._groups, rows)).astype(float)

    def _explain_part(self, name: str) -> Explainer:
        model = getattr(self._model, name)
        score = getattr(model, "predict_proba", None) or model.decision_function
        X, players = visible_part(self._model, self._mixed.table, self._mixed.player_of)

        def game(sources: Array) -> Array:
            return score(model_features(self._model, self._mixed.mix(sources)))

        return self._explain(model, X, players, score(X), game)

    def _explain(
        self, model: Estimator, X: Features, players: Array, outputs: Array, game: Callable
    ) -> Explainer:
        outputs = free_outputs(outputs)
        exact = exact_explainer(model, X, players, self._mixed.n_players, outputs, self._checked)
        return exact or PermutationExplainer(lambda s: free_outputs(game(s)), self._mixed, outputs)

    def _players_read_by_rule(self) -> Array:
        """The group and the costs' columns, or all where a function does not say what it reads."""
        rule, names = self._model, column_names(self._mixed.table) or []
        costs = [getattr(rule, name, None) for name in ("fp_cost", "fn_cost", "costs")]
        entries = cost_entries(costs)
        if any(map(callable, [rule.sensitive_columns, *entries])):
            return np.arange(self._mixed.n_players)
        named = [names.index(cost) for cost in entries if isinstance(cost, str) and cost in names]
        return np.union1d(self._mixed.player_of[named], [self._mixed.n_players - 1])


class _GivenOutput:
    """Stands in for a rule's model, and answers with outputs that are already known."""

    def __init__(self, model: Estimator, outputs: Array) -> None:
        self.classes_ = model.classes_
        is_probability = hasattr(model, "predict_proba")
        answer = _as_output(outputs, is_probability)
        setattr(self, "predict_proba" if is_probability else "decision_function", lambda _: answer)


def _as_output(outputs: Array, is_probability: bool) -> Array:
    """The reverse of `free_outputs`."""
    if outputs.shape[1] > 1:
        return outputs
    return np.hstack([1 - outputs, outputs]) if is_probability else outputs[:, 0]
