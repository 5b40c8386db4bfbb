"""Shapley values of any function of a table's rows, in the table's own columns.

shap's general explainers take only numbers, and call the model once for each row. These are the
same methods on row numbers, so the model gets the user's kind of table, and one call serves many
rows. A *player* is a column, or several that move together.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse, special

from fairkit._core.columns import column_at, column_names
from fairkit._core.parallel import progress
from fairkit._core.typing import Array, Features

#: Scores mixed rows. It gets each one's source row for every player, and the pair that it is for.
Game: TypeAlias = Callable[[Array, Array], Array]

_CELLS_PER_CALL = 2_000_000
_MOST_ENUMERATED = 10
_ORDERS_PER_BASELINE = 10


class MixedTable:
    """Builds rows that take each player's columns from another row of a table.

    The columns at `together` are the last player, with the table's named index. Each other column
    is a player. `codes` has a number for each row and player, equal where the values are.
    """

    def __init__(self, table: Features, together: Sequence[int] = ()) -> None:
        self.table = table
        self.alone = [position for position in range(table.shape[1]) if position not in together]
        self.n_players = len(self.alone) + 1
        self.player_of = np.full(table.shape[1], len(self.alone))
        self.player_of[self.alone] = np.arange(len(self.alone))
        self.codes = np.zeros((table.shape[0], self.n_players), dtype=np.intp)
        for position, player in enumerate(self.player_of):
            self.tell_apart(column_at(table, position), player)

    def tell_apart(self, values: Features, player: int = -1) -> None:
        """Count a further value for each row as part of a player."""
        codes, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
        self.codes[:, player] = self.codes[:, player] * len(distinct) + codes

    def mix(self, sources: Array) -> Features:
        """The table in which each row's (rows) players (columns) come from these rows."""
        X, rows = self.table, sources[:, self.player_of]
        if isinstance(X, pd.DataFrame):
            index = X.index[sources[:, -1]] if any(X.index.names) else pd.RangeIndex(len(rows))
            cells = {
                position: pd.Series(column.array.take(rows[:, position]), dtype=column.dtype)
                for position, (_, column) in enumerate(X.items())
            }
            return pd.DataFrame(cells, copy=False).set_axis(index).set_axis(X.columns, axis=1)
        if column_names(X) is not None:
            frame = nw.from_native(X, eager_only=True)
            parts = [frame.select(n)[own] for n, own in zip(frame.columns, rows.T, strict=True)]
            return nw.concat(parts, how="horizontal").to_native()
        mixed = X[rows, np.arange(X.shape[1])[None, :]]
        return mixed.tocsr() if sparse.issparse(mixed) else mixed


def stack_rows(X: Features, background: Features) -> Features:
    """One table of the rows of both, which have the same columns."""
    if isinstance(X, pd.DataFrame):
        stacked = pd.concat([X, background])
        lost = [name for name in X.select_dtypes("category") if stacked[name].dtype != "category"]
        return stacked.astype(dict.fromkeys(lost, "category"))
    if column_names(X) is not None:
        return nw.concat([nw.from_native(own) for own in (X, background)]).to_native()
    if sparse.issparse(X):
        return sparse.vstack([X, background], "csr")
    return np.vstack([X, background])


def antithetic_orders(n: int, n_players: int, rng: np.random.Generator) -> Array:
    """Each player's rank in `n` random orders, of which every second is the one before reversed."""
    ranks = np.argsort(rng.random((n, n_players)), axis=1)
    ranks[1::2] = n_players - 1 - ranks[: n - 1 : 2]
    return ranks


def marginal_contributions(
    game: Game, rows: Array, baselines: Array, ranks: Array, differs: Array
) -> Array:
    """The change in score as each player, in the order of `ranks`, goes from baseline to row.

    The result has a row for each pair and a column for each player, and then the scores' own axes.
    It adds up to the difference of the two scores, and its mean over random orders is the Shapley
    value. A player that is the same in both rows changes nothing, so that step is not scored.
    """
    n_pairs, n_players = ranks.shape
    is_new = np.ones((n_pairs, n_players + 1), dtype=bool)
    np.put_along_axis(is_new, ranks + 1, differs, axis=1)
    pairs, steps = np.nonzero(is_new)
    size, scores = max(1, _CELLS_PER_CALL // n_players), []
    for start in range(0, len(pairs), size):
        own, step = pairs[start : start + size], steps[start : start + size]
        is_ahead = (ranks[own] >= step[:, None]) & differs[own]
        scores.append(game(np.where(is_ahead, baselines[own, None], rows[own, None]), own))
    path = np.concatenate(scores)[np.cumsum(is_new).reshape(is_new.shape) - 1]
    return np.diff(path, axis=1)[np.arange(n_pairs)[:, None], ranks]


def shapley_values(
    score: Callable[[pd.DataFrame], Array],
    cases: pd.DataFrame,
    background: pd.DataFrame,
    rng: np.random.Generator,
    verbose: bool = False,
) -> tuple[Array, Array]:
    """Each case's SHAP values by column, and the base from which they add up to its score.

    They are exact for up to ten columns, and sampled for more. A case keeps its own index.
    """
    mixed, width = MixedTable(stack_rows(cases, background)), cases.shape[1]
    baselines, values = len(cases) + np.arange(len(background)), []

    def game(sources: Array, _: Array | None = None) -> Array:
        return score(mixed.mix(sources))

    for case in progress(range(len(cases)), total=len(cases), description="Cases", verbose=verbose):
        if width <= _MOST_ENUMERATED:
            values.append(_enumerated(game, case, baselines, width))
            continue
        starts = baselines.repeat(_ORDERS_PER_BASELINE)
        ranks, ends = antithetic_orders(len(starts), width + 1, rng), np.full(len(starts), case)
        differs = mixed.codes[ends] != mixed.codes[starts]
        values.append(marginal_contributions(game, ends, starts, ranks, differs).mean(axis=0)[:-1])
    return np.array(values), score(cases) - np.sum(values, axis=1)


def _enumerated(game: Callable[[Array], Array], row: int, baselines: Array, width: int) -> Array:
    """Shapley's formula, over every subset of the columns."""
    subsets = np.array(list(itertools.product([False, True], repeat=width)))
    with_index = np.column_stack([subsets, np.ones(len(subsets), dtype=bool)])
    sources = np.where(with_index[:, None], row, baselines[None, :, None])
    worth = game(sources.reshape(-1, width + 1)).reshape(len(subsets), -1).mean(axis=1)
    n_others = subsets.sum(axis=1, keepdims=True) - subsets
    return worth @ (np.where(subsets, 1, -1) / (width * special.comb(width - 1, n_others)))
