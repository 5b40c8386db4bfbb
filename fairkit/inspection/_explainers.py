"""SHAP values of a model's scores: exact for linear models and trees, and otherwise sampled."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from fairkit._core.typing import Array, Estimator, Features
from fairkit._meta.shapley import MixedTable, marginal_contributions
from fairkit.inspection._encoded import MixesColumns, learner_input

_LINKS = (np.asarray, special.expit, partial(special.softmax, axis=1))
_TREE_MODULES = ("xgboost", "lightgbm", "catboost", "sklearn.tree", "sklearn.ensemble")
# shap's explainer takes dense rows, and numbers the nodes of a tree with 16 bits.
_WIDEST, _MOST_NODES = 5_000, 2**15
_CHECKED_BASELINES = 10


class Explainer:
    """Splits the difference between two rows' `scores` among the players.

    `scores` has a row for each row of the table, and a column for each free output of the model:
    one for two labels. They are on the scale on which the model adds, such as log-odds.
    """

    scores: Array
    is_exact = True
    #: From scores to the model's probabilities or decision function.
    link: Callable[[Array], Array] = staticmethod(np.asarray)

    def values(self, rows: Array, baselines: Array, ranks: Array) -> Array:
        """By pair of row and baseline, player and score. `ranks` orders the players of each."""
        raise NotImplementedError


class PermutationExplainer(Explainer):
    """For any model. Each pair gives an unbiased estimate."""

    is_exact = False

    def __init__(self, game: Callable[[Array], Array], mixed: MixedTable, outputs: Array) -> None:
        self._game, self._codes, self.scores = game, mixed.codes, outputs

    def values(self, rows: Array, baselines: Array, ranks: Array) -> Array:
        """The players' marginal contributions along one order."""
        differs = self._codes[rows] != self._codes[baselines]
        return marginal_contributions(lambda s, _: self._game(s), rows, baselines, ranks, differs)


class LinearExplainer(Explainer):
    """Coefficient times difference: what shap's explainer gives, without loading shap."""

    def __init__(self, learner: Estimator, encoded: Features, to_players: Any) -> None:
        encoded = encoded if sparse.issparse(encoded) else np.asarray(encoded, dtype=float)
        terms = [
            encoded @ to_players.multiply(own[:, None]) for own in np.atleast_2d(learner.coef_)
        ]
        #: What each player adds to each row's scores.
        self.terms = np.stack([t.toarray() if sparse.issparse(t) else t for t in terms], axis=-1)
        self.scores = self.terms.sum(axis=1) + learner.intercept_

    def values(self, rows: Array, baselines: Array, ranks: Array) -> Array:
        """The difference of the terms."""
        return self.terms[rows] - self.terms[baselines]


class TreeExplainer(Explainer):
    """shap's interventional Tree SHAP. A text column gets the sum of its one-hot columns."""

    def __init__(self, learner: Estimator, encoded: Features, to_players: Any, first: int) -> None:
        # Loading shap sets up its plots' colours, in ways that matplotlib is retiring.
        with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
            import shap

        if sparse.issparse(encoded):
            cells = sparse.coo_array(encoded)
            # XGBoost takes a cell that is not stored for a blank.
            encoded = np.full(cells.shape, np.nan if hasattr(learner, "get_booster") else 0.0)
            encoded[cells.row, cells.col] = cells.data
        encoded = np.asarray(encoded, dtype=float)
        self._shap = shap.TreeExplainer(learner, encoded[[first]])
        if self._shap.model.children_left.shape[1] >= _MOST_NODES:
            raise ValueError("The trees are too large for shap.")
        self._encoded = encoded.astype(self._shap.model.input_dtype)
        self._to_players = to_players.toarray()
        self.scores = free_outputs(self._shap.model.predict(self._encoded))

    def values(self, rows: Array, baselines: Array, ranks: Array) -> Array:
        """Exact values, against one baseline at a time."""
        values = np.empty((len(rows), self._to_players.shape[1], self.scores.shape[1]))
        for baseline, pairs in pd.Series(baselines).groupby(baselines).indices.items():
            # A new explainer would parse the trees again, which takes longer than explaining.
            self._shap.data = self._encoded[[baseline]].astype(float)
            self._shap.data_missing = np.isnan(self._shap.data)
            found = self._shap.shap_values(self._encoded[rows[pairs]], check_additivity=False)
            for score, own in enumerate(np.atleast_3d(found).T[-values.shape[2] :]):
                values[pairs, :, score] = own.T @ self._to_players
        return values


def free_outputs(outputs: Any) -> Array:
    """A model's outputs as columns. Of two probabilities, the second says it all."""
    columns = np.asarray(outputs, dtype=float).reshape(len(outputs), -1)
    if not np.isfinite(columns).all():
        raise ValueError("The model gave NaN or infinite scores; check it and its input.")
    return columns[:, 1:] if columns.shape[1] == 2 else columns


def exact_explainer(
    model: Estimator, X: Features, players: Array, n_players: int, outputs: Array, rows: Array
) -> Explainer | None:
    """An exact explainer, if one reproduces the model's `outputs` on these `rows` of X."""
    try:
        learner, encoded, players = learner_input(model, X, players)
    except MixesColumns:
        return None
    has_categories = isinstance(encoded, pd.DataFrame) and (encoded.dtypes == "category").any()
    if has_categories or len(players) != encoded.shape[1]:
        return None
    to_players = sparse.eye_array(n_players, format="csr")[players]
    explainer: Explainer
    try:
        if type(learner).__module__.startswith(_TREE_MODULES) and len(players) <= _WIDEST:
            explainer = TreeExplainer(learner, encoded, to_players, rows[0])
        else:
            explainer = LinearExplainer(learner, encoded, to_players)
        starts = np.resize(rows[-_CHECKED_BASELINES:], len(rows))
        sums = explainer.values(rows, starts, np.empty(0)).sum(axis=1)
    except Exception:  # it has no coefficients, or shap refuses it, which it does in many ways
        return None
    scores = explainer.scores
    if scores.shape != outputs.shape or not _close(sums, scores[rows] - scores[starts]):
        return None
    for link in _LINKS:
        if _close(link(scores[rows]), outputs[rows]):
            explainer.link = link
            return explainer
    return None


def _close(found: Array, expected: Array) -> bool:
    """Equal but for the rounding of single precision, in which boosters add their trees."""
    return np.allclose(found, expected, rtol=1e-4, atol=1e-4 * (np.ptp(expected) or 1))
