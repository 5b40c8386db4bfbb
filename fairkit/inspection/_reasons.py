"""The main reasons for each adverse decision."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import check_integer, listing
from fairkit._core.columns import as_table, column_names, n_rows, take_rows
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import progress
from fairkit._core.table_encoding import TableEncoder
from fairkit._meta.draws import row_uniforms
from fairkit._meta.predicting import predict_with_groups
from fairkit.inspection._decider import Decider, Model
from fairkit.inspection._proxy import MAX_FEATURES
from fairkit.inspection._shapley import walk

_MOST_BACKGROUND = 1_000
_CELLS_PER_BLOCK = 400_000
# A contribution below this share of the row's largest is rounding, not a reason.
_NEGLIGIBLE = 1e-6
_DRAW = "A random draw decided: another draw would have given the favourable decision."
_GROUP = "The group decided: in another group, the same row gets the favourable decision."
_AGAINST_SCORE = "The decision goes against the model's own score, and reasons explain the score."
_NO_REASON = "No column counts against this row, compared with the background."


def reason_codes(
    model: Any,
    X: Any,
    *,
    background: Any,
    n_reasons: int = 4,
    favorable_label: Any = None,
    sensitive_features: Any = None,
    n_samples: int = 40,
    verbose: bool = False,
) -> pd.DataFrame:
    """Give the main reasons for each adverse decision, in the table's own columns.

    Reasons are SHAP values of the decision's *margin*: how far the row is on the adverse side of
    its threshold. So they cover a fair rule, with its groups and costs, as well as the model. A
    row's reasons do not depend on the other rows of X.
    Read more in the :doc:`guide </guides/decisions>`.

    Parameters
    ----------
    model : classifier
        Any fitted classifier of two labels, a Pipeline, or the model that
        :func:`~fairkit.model_selection.compare` saves.
    X : array-like, data frame or sparse matrix
        The rows to decide, as the model takes them, with up to 1,000 columns.
    background : array-like, data frame or sparse matrix
        The rows to compare with, such as the training table. A row that is no worse than they are
        in any column is compared with those of them that get the favourable decision.
    n_reasons : int, default=4
        The most reasons to give for a row.
    favorable_label : label, optional
        The decision that needs no reasons. By default the model's own `favorable_label` or
        `pos_label`, or else ``classes_[1]``.
    sensitive_features : array-like, optional
        Each row's group, for a rule that does not find it in X.
    n_samples : int, default=40
        How many background rows, chosen to be like the whole, each row is compared with. More
        order close reasons more exactly, and take longer in proportion.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DataFrame
        A row per row of X. For a favourable decision, all but ``decision`` and ``margin`` is empty.

        ``decision``
            What ``model.predict`` gives.
        ``reason_1``, ``reason_2``, ...
            The columns that count most against the row. There may be fewer than `n_reasons`.
        ``contribution_1``, ``contribution_2``, ...
            What each adds to the margin.
        ``other``, ``baseline``, ``margin``
            What all other columns add, the background's mean margin, and the row's own:
            ``baseline`` + the contributions + ``other`` = ``margin``. For a classifier that is not
            one of fairkit's rules, the margin is the adverse probability minus its threshold, or
            the decision function's where that decides, as in an SVC.
        ``note``
            Says so where a random draw or the row's group decided, or where the model's decision,
            even a favourable one, goes against its score.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pd.DataFrame({"income": [1, 2, 5, 6, 6, 5], "arrears": [0, 0, 0, 0, 9, 8]})
    >>> model = LogisticRegression().fit(X, ["no", "no", "yes", "yes", "no", "no"])
    >>> list(reason_codes(model, X, background=X)["reason_1"].fillna(""))
    ['income', 'income', '', '', 'arrears', 'arrears']
    """
    check_integer("n_reasons", n_reasons, high=MAX_FEATURES)
    check_integer("n_samples", n_samples, high=_MOST_BACKGROUND)
    X, unwrapped = as_table(X), Model(model, favorable_label)
    if len(X.shape) != 2 or X.shape[1] > MAX_FEATURES:
        raise InputError(f"X has shape {X.shape}; give rows and at most {MAX_FEATURES:,} columns.")
    decisions = np.asarray(predict_with_groups(model, X, sensitive_features))
    background = _thinned(_like(X, as_table(background)))
    n, others = n_rows(X), n_rows(X) + np.arange(n_rows(background))
    if sensitive_features is not None:  # the background's groups are unknown, and never matter
        values = pd.DataFrame(sensitive_features)
        sensitive_features = values.iloc[np.append(np.arange(n), 0 * others)]
    decider = Decider(unwrapped, _stacked(X, background), sensitive_features)
    margins, usual = decider.margins(np.arange(n)), decider.margins(others)

    adverse = np.flatnonzero(decisions != unwrapped.classes[unwrapped.favorable])
    gains, notes = np.zeros((n, len(decider.players))), np.full(n, "", dtype=object)
    unexplained = adverse
    for among in (np.arange(len(others)), np.flatnonzero(usual < 0)):
        if len(unexplained) and len(among):
            chosen = _typical(take_rows(background, among), usual[among], n_samples)
            gains[unexplained] = _gains(decider, unexplained, others[among[chosen]], verbose)
            unexplained = unexplained[~_counts_against(gains[unexplained]).any(axis=1)]
    if len(adverse):
        notes[adverse[decider.owed_to_draw(adverse)]] += f" {_DRAW}"
        notes[adverse[decider.owed_to_group(adverse, others)]] += f" {_GROUP}"
        notes[unexplained] += f" {_NO_REASON}"
    if not unwrapped.scorers:
        is_adverse = np.isin(np.arange(n), adverse)
        notes[np.where(is_adverse, -margins, margins) > _NEGLIGIBLE] += f" {_AGAINST_SCORE}"

    reasons, contributions = _strongest(gains, decider.players, n_reasons)
    total = np.full(n, np.nan)
    total[adverse] = gains[adverse].sum(axis=1)
    columns = {"decision": decisions}
    columns |= {f"reason_{i}": own for i, own in enumerate(reasons, start=1)}
    columns |= {f"contribution_{i}": own for i, own in enumerate(contributions, start=1)}
    columns |= {"other": total - np.nansum(contributions, axis=0), "baseline": margins - total}
    columns |= {"margin": margins, "note": np.array([note[1:] or None for note in notes])}
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)


def _gains(decider: Decider, rows: np.ndarray, baselines: np.ndarray, verbose: bool) -> np.ndarray:
    """Each row's SHAP values. All rows take the same walks, so that no batch can matter."""
    n_walks, n_players = len(baselines), len(decider.players)
    ranks = np.argsort(np.random.default_rng(0).random((n_walks, n_players)), axis=1)
    ranks[1::2] = n_players - 1 - ranks[: n_walks - 1 : 2]
    n_blocks = -(-len(rows) * n_walks * n_players // _CELLS_PER_BLOCK)
    blocks, gains = np.array_split(rows, min(n_blocks, len(rows))), []
    for block in progress(blocks, total=len(blocks), description="Reasons", verbose=verbose):
        ends, starts = np.repeat(block, n_walks), np.tile(baselines, len(block))
        differs = decider.codes[ends] != decider.codes[starts]
        found = walk(decider, ends, starts, np.tile(ranks, (len(block), 1)), differs)
        gains.append(found.reshape(len(block), n_walks, n_players).mean(axis=1))
    return np.vstack(gains)


def _counts_against(gains: np.ndarray) -> np.ndarray:
    return gains > _NEGLIGIBLE * np.abs(gains).max(axis=1, keepdims=True)


def _strongest(gains: np.ndarray, names: list[Any], n: int) -> tuple[np.ndarray, np.ndarray]:
    """The names and sizes of each row's (columns) `n` largest contributions against it."""
    order = np.argsort(-gains, axis=1, kind="stable")[:, :n]
    sizes = np.take_along_axis(np.where(_counts_against(gains), gains, np.nan), order, axis=1)
    lacking = [(0, n - order.shape[1]), (0, 0)]
    padded = np.pad(sizes.T, lacking, constant_values=np.nan)
    named = pd.Series(names, dtype=object).to_numpy()[np.pad(order.T, lacking)]
    named[np.isnan(padded)] = None
    return named, padded


def _typical(background: Any, margins: np.ndarray, n: int) -> np.ndarray:
    """The positions of `n` rows whose columns and margins average out as all the rows' do."""
    n_all = len(margins)
    if n_all <= n:
        return np.repeat(np.arange(n_all), 2 * -(-n // (2 * n_all)))
    encoded = TableEncoder(background, np.ones(n_all)).encode(background)
    encoded = encoded.toarray() if sparse.issparse(encoded) else encoded
    points = np.column_stack([encoded, margins / (margins.std() or 1)])
    points -= points.mean(axis=0)
    products = points @ points.T
    # Each next row is the one that brings the sum of those chosen closest to zero.
    lengths, chosen = products.diagonal().copy(), []
    for _ in range(n):
        chosen.append(lengths.argmin())
        lengths += 2 * products[chosen[-1]]
        lengths[chosen[-1]] = np.inf
    return np.array(chosen)


def _thinned(background: Any) -> Any:
    """At most so many rows, which depend on the background's content but not on its order."""
    return take_rows(background, np.argsort(row_uniforms(background, 0))[:_MOST_BACKGROUND])


def _like(X: Any, background: Any) -> Any:
    """The background with just the columns of X, in their order."""
    what, names, own = Parameter("background"), column_names(X), column_names(background)
    if len(background.shape) != 2 or not background.shape[0]:
        raise InputError(what, f" has shape {background.shape}; give some rows like those of X.")
    if names is None or own is None:
        if names != own or background.shape[1] != X.shape[1]:
            raise InputError(
                what, f" must be the same kind of table as X, with its {X.shape[1]} columns."
            )
        return background
    if lacking := [name for name in names if name not in own]:
        text = f" lacks the column {listing(lacking)} of X. Add it, or leave it out of X."
        raise InputError(what, text)
    return background[names]


def _stacked(X: Any, background: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        categories = dict.fromkeys(X.select_dtypes("category"), "category")
        return pd.concat([X, background]).astype(categories)
    if column_names(X) is not None:
        return nw.concat([nw.from_native(own) for own in (X, background)]).to_native()
    return (
        sparse.vstack([X, background], "csr") if sparse.issparse(X) else np.vstack([X, background])
    )
