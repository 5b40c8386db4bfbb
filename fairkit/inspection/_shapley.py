"""SHAP values of any model, for a table's own columns.

shap's explainers for trees and linear models take no Pipeline, and its general ones take only
numbers and call the model once for each row. This is their permutation method on row numbers, so
the model gets the user's kind of table, and one call serves many rows.
"""

import inspect
from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import listing
from fairkit._core.columns import column_names, drop_columns, take_rows
from fairkit._core.labels import label_position
from fairkit._core.parallel import progress

_CELLS_PER_CALL = 2_000_000


class MixedRows:
    """Scores rows that take each player's columns from another row of X.

    A player is a feature that is not sensitive. The last player is the group: its columns move
    together, with the index and `sensitive_features`, so that no unseen combination arises.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        features: list[int],
        sensitive_features: Any,
        pos_label: Any,
    ) -> None:
        self._X = X
        self._player_of = np.full(X.shape[1], len(features))
        self._player_of[features] = np.arange(len(features))
        if getattr(estimator, "n_features_in_", None) == len(features):  # it was fitted blind
            self._X = drop_columns(X, np.flatnonzero(self._player_of == len(features)).tolist())
            self._player_of = np.arange(len(features))
        self._method, self._to_scores = _scoring(estimator, pos_label)
        wants_groups = "sensitive_features" in inspect.signature(self._method).parameters
        finds_groups = getattr(estimator, "sensitive_columns", None) is not None
        self._groups = sensitive_features if wants_groups and not finds_groups else None
        self.n_players = len(features) + 1

    def __call__(self, sources: np.ndarray) -> np.ndarray:
        """`sources` has a row number for each mixed row (rows) and player (columns)."""
        given = {}
        if self._groups is not None:
            given["sensitive_features"] = take_rows(self._groups, sources[:, -1])
        scores = self._to_scores(np.asarray(self._method(self._mix(sources), **given), dtype=float))
        if not np.isfinite(scores).all():
            raise ValueError("The model gave NaN or infinite scores; check it and its input.")
        return scores

    def _mix(self, sources: np.ndarray) -> Any:
        X, rows = self._X, sources[:, self._player_of]
        if isinstance(X, pd.DataFrame):
            index = X.index[sources[:, -1]] if any(X.index.names) else pd.RangeIndex(len(rows))
            columns = [X.iloc[own, i].reset_index(drop=True) for i, own in enumerate(rows.T)]
            return pd.concat(columns, axis=1).set_axis(index).set_axis(X.columns, axis=1)
        if column_names(X) is not None:
            frame = nw.from_native(X, eager_only=True)
            parts = [
                frame.select(name)[own] for name, own in zip(frame.columns, rows.T, strict=True)
            ]
            return nw.concat(parts, how="horizontal").to_native()
        cells = X[rows, np.arange(X.shape[1])[None, :]]
        return cells.tocsr() if sparse.issparse(cells) else cells


def contributions(
    score: MixedRows,
    rows: np.ndarray,
    baselines: np.ndarray,
    rng: np.random.Generator,
    verbose: bool,
) -> np.ndarray:
    """What each player (columns) adds to the score on the way from a baseline to its row (rows).

    Each pair walks one random order of players, forwards and backwards. The result adds up to the
    difference of the two scores, and its mean over baselines estimates the SHAP values.
    """
    n_players = score.n_players
    ranks = np.argsort(rng.random((len(rows), n_players)), axis=1)
    ranks = np.vstack([ranks, n_players - 1 - ranks])
    rows, baselines = np.tile(rows, 2), np.tile(baselines, 2)
    scores = np.empty(len(rows) * (n_players + 1))
    size = max(1, _CELLS_PER_CALL // n_players)
    starts = range(0, len(scores), size)
    for start in progress(starts, total=len(starts), description="SHAP values", verbose=verbose):
        walk, step = np.divmod(np.arange(start, min(start + size, len(scores))), n_players + 1)
        arrived = ranks[walk] < step[:, None]
        sources = np.where(arrived, rows[walk, None], baselines[walk, None])
        scores[start : start + size] = score(sources)
    gains = np.take_along_axis(np.diff(scores.reshape(len(rows), -1), axis=1), ranks, axis=1)
    return gains.reshape(2, -1, n_players).mean(axis=0)


def _scoring(estimator: Any, pos_label: Any) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
    """The model's most graded output, and how to get the positive label's score from it."""
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return estimator.predict, np.ravel
    if len(classes) > 2 and pos_label is None:
        raise ValueError(f"The model has the labels {listing(classes)}; choose one as pos_label.")
    column = label_position("pos_label", pos_label, np.asarray(classes))

    def pick(scores: np.ndarray) -> np.ndarray:
        return scores[:, column] if scores.ndim == 2 else scores * (1 if column else -1)

    for method in ("predict_proba", "decision_function"):
        if hasattr(estimator, method):
            return getattr(estimator, method), pick
    raise ValueError(
        f"estimator ({type(estimator).__name__}) has neither predict_proba nor "
        "decision_function; use a classifier that gives scores."
    )
