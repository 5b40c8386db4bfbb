"""A fitted classifier's decisions as margins, on rows whose columns come from several rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import listing
from fairkit._core.column_values import feature_names
from fairkit._core.columns import as_keys, column_at, take_rows
from fairkit._core.exceptions import InputError
from fairkit._core.groups import group_label
from fairkit._core.labels import label_position
from fairkit._io.labels import normalize_label
from fairkit._meta.base import GroupEstimator
from fairkit.inspection._shapley import mix_rows, scoring


class Model:
    """A classifier without its wrappers, and the steps of a Pipeline that come before it."""

    def __init__(self, model: Any, favorable_label: Any) -> None:
        check_is_fitted(model)
        self.steps: list[Any] = []
        while isinstance(model, Pipeline | FrozenEstimator) or hasattr(model, "best_estimator_"):
            if isinstance(model, Pipeline):
                self.steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
                model = model[-1]
            else:
                model = (
                    model.estimator if isinstance(model, FrozenEstimator) else model.best_estimator_
                )
        self.last, classes = model, np.asarray(getattr(model, "classes_", []))
        if len(classes) != 2:
            has = f"the labels {listing(classes)}" if len(classes) else "no labels"
            raise InputError(f"Reasons are for a decision between two labels; the model has {has}.")
        # A saved model's first step remembers the favourable label.
        stated = [getattr(part, "favorable_label", None) for part in (model, *self.steps[:1])]
        stated = [favorable_label, *stated, getattr(model, "pos_label", None)]
        label = next((label for label in stated if label is not None), None)
        self.favorable = label_position("favorable_label", label, classes)
        self.classes = classes
        #: What scores the rows for one of fairkit's rules; empty for any other classifier.
        self.scorers = getattr(model, "_scorers", [])
        self.by_probability = _decides_by_probability(model)

    def adverse_threshold(self) -> float:
        """The score for the adverse label above which a plain classifier gives that label."""
        last, middle = self.last, 0.5 if self.by_probability else 0.0
        if not isinstance(last, FixedThresholdClassifier | TunedThresholdClassifierCV):
            return middle
        own = last.threshold if hasattr(last, "threshold") else last.best_threshold_
        if own == "auto":
            return middle
        positive = label_position("pos_label", getattr(last, "pos_label", None), self.classes)
        return 2 * middle - own if positive == self.favorable else own

    def prepared(self, X: Any) -> Any:
        """X as the classifier gets it."""
        for step in self.steps:
            X = step.transform(X)
        return self.last._checked(X) if self.scorers else X


def _decides_by_probability(model: Any) -> bool:
    """Whether `predict` follows `predict_proba`. An SVC fits its probabilities afterwards."""
    if not hasattr(model, "predict_proba"):
        return False
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return bool(model.response_method != "decision_function")
    if isinstance(model, Pipeline):
        return _decides_by_probability(model[-1])
    if isinstance(model, FrozenEstimator):
        return _decides_by_probability(model.estimator)
    inner = getattr(
        model, "estimator_" if isinstance(model, GroupEstimator) else "best_estimator_", None
    )
    return not isinstance(model, SVC | NuSVC) if inner is None else _decides_by_probability(inner)


class Decider:
    """Gives the margin of rows mixed from a table, above zero where the decision is adverse.

    A player is a column. The last is the group: its columns move together, so that no unseen
    combination arises. A mixed row keeps the draws of the row that is being explained.
    """

    def __init__(self, model: Model, table: Any, sensitive_features: Any) -> None:
        self._model, self._table, self._groups = model, table, sensitive_features
        names = feature_names(table)
        keys = getattr(model.last, "sensitive_columns", None)
        keys = [] if keys is None or callable(keys) else as_keys(keys)
        folded = [normalize_label(name) for name in names]
        grouped = [
            folded.index(normalize_label(key))
            if normalize_label(key) in folded
            else key % len(names)
            for key in keys
            if normalize_label(key) in folded or (isinstance(key, int) and not model.steps)
        ]
        self._has_group_columns = bool(keys)
        others = [position for position in range(len(names)) if position not in grouped]
        self._player_of = np.full(len(names), len(others))
        self._player_of[others] = np.arange(len(others))
        group = [names[position] for position in grouped] or keys
        self.players = [names[position] for position in others]
        self.players.append(group[0] if len(group) == 1 else group_label(tuple(group)))

        #: A code for each row (rows) and player (columns), equal where the values are.
        self.codes = np.zeros((table.shape[0], len(self.players)), dtype=np.intp)
        cells = [(self._player_of[i], column_at(table, i)) for i in range(len(names))]
        if isinstance(table, pd.DataFrame):
            cells += [(-1, table.index.get_level_values(k)) for k in keys if k in table.index.names]
        for player, values in cells:
            codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
            self.codes[:, player] = self.codes[:, player] * len(distinct) + codes

        prepared = model.prepared(table)
        self._routes = [scorer.route(prepared) for scorer in model.scorers]
        self._draws = model.scorers[0].draws(prepared) if model.scorers else None

    def __call__(self, sources: np.ndarray, rows: np.ndarray, **changed: Any) -> np.ndarray:
        """The margins of mixed rows. `sources` has a row number for each of them, by player."""
        mixed = mix_rows(self._table, sources[:, self._player_of], sources[:, -1])
        return self._margins(self._model.prepared(mixed), rows, **changed)

    def margins(self, rows: np.ndarray) -> np.ndarray:
        """The margins of the table's own rows."""
        return self(self._unmixed(rows), rows)

    def owed_to_draw(self, rows: np.ndarray) -> np.ndarray:
        """Which of these adverse decisions another draw would have made favourable."""
        model = self._model
        if not model.scorers:
            return np.zeros(len(rows), dtype=bool)
        X = model.prepared(take_rows(self._table, rows))
        drawn = model.last._drawn(X, take_rows(self._groups, rows))
        n_models = max(len(scorer.models) for scorer in model.scorers)
        for position in range(n_models if n_models > 1 else 0):
            drawn = drawn | (self._margins(X, rows, route=position) < 0)
        return drawn

    def owed_to_group(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which would be favourable in another group: that of one of the rows `others`."""
        owed, sources = np.zeros(len(rows), dtype=bool), self._unmixed(rows)
        last = self._model.last
        if self._model.scorers and not self._has_group_columns:
            for code in range(len(last.groups_)):
                owed |= self(sources, rows, as_group=code) < 0
            return owed
        # The background comes first, and the rows of X supply any group that it lacks.
        others = np.append(others, np.arange(others[0]))
        firsts = others[np.unique(self.codes[others, -1], return_index=True)[1]]
        for other in firsts if np.ptp(self.codes[:, -1]) else ():
            sources[:, -1] = other
            owed |= self(sources, rows) < 0
        return owed

    def _unmixed(self, rows: np.ndarray) -> np.ndarray:
        return np.repeat(rows[:, None], len(self.players), axis=1)

    def _margins(
        self, X: Any, rows: np.ndarray, *, route: int | None = None, as_group: int | None = None
    ) -> np.ndarray:
        model, last = self._model, self._model.last
        if not model.scorers:
            method, pick = scoring(last, model.classes.tolist()[1 - model.favorable])
            method = method if model.by_probability else last.decision_function
            return pick(np.asarray(method(X), dtype=float)) - model.adverse_threshold()
        scores = [
            scorer.scores(X, routes[rows] if route is None else np.full(len(rows), route))
            for scorer, routes in zip(model.scorers, self._routes, strict=True)
        ]
        assert self._draws is not None
        groups = take_rows(self._groups, rows)
        margins = last._margins(X, scores, groups, draws=self._draws[rows], as_group=as_group)
        return -margins if last._positive == model.favorable else margins
