"""The main reasons for each adverse decision."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from fairkit._core.checks import check_integer, listing
from fairkit._core.column_values import feature_names
from fairkit._core.columns import as_keys, as_table, column_at, column_names, n_rows, take_rows
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import group_label, resolve_groups
from fairkit._core.parallel import progress
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._io.labels import TEXT
from fairkit._meta.input_schema import InputSchema
from fairkit._meta.predicting import call, predict_with_groups, split_pipeline
from fairkit._meta.shapley import MixedTable, antithetic_orders, stack_rows
from fairkit.inspection._attribution import Attribution, is_rule
from fairkit.inspection._explainers import LinearExplainer
from fairkit.inspection._margin import Margin
from fairkit.inspection._proxy import MAX_FEATURES
from fairkit.inspection._sampling import herding_order, settled_means

_MOST_SAMPLES = 1_000
_VALUES_PER_BLOCK = 20_000_000
# A contribution below this share of the row's largest is rounding, not a reason.
_NEGLIGIBLE = 1e-6
_DRAW = "A random draw decided: another draw could have given the favourable decision."
_GROUP = "The group decided: in another group, the same row gets the favourable decision."
_AGAINST_SCORE = "The decision goes against the model's own score, and reasons explain the score."
_NO_REASON = "No column counts against this row, compared with the background."


def reason_codes(
    model: Estimator,
    X: Features,
    *,
    background: Features,
    n_reasons: int = 4,
    favorable_label: Any = None,
    sensitive_features: ArrayLike = None,
    n_samples: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    r"""Give the main reasons for each adverse decision, in the table's own columns.

    Reasons are SHAP values of the decision's *margin*: how far the row is on the adverse side of
    its threshold. So they cover a fair rule, with its groups and costs, as well as the model. A
    row's reasons do not depend on the other rows of X.
    Read more in the :doc:`guide </guides/decisions>`.

    Parameters
    ----------
    model : classifier
        Any fitted classifier, a Pipeline, or the model that
        :func:`~fairkit.model_selection.compare` saves.
    X : array-like, data frame or sparse matrix
        The rows to decide, as the model takes them, with up to 1,000 columns.
    background : array-like, data frame or sparse matrix
        The rows to compare with, such as the training table, of which up to 1,000 are used. A row
        that is no worse than they are in any column is compared with those of them that get the
        favourable decision.
    n_reasons : int, default=4
        The most reasons to give for a row.
    favorable_label : label, optional
        The decision that needs no reasons. By default the model's own `favorable_label` or
        `pos_label`, or else ``classes_[1]``. With more than two decisions, the reasons say why
        a row did not get this one.
    sensitive_features : array-like, optional
        Each row's group, for a rule that does not find it in X.
    n_samples : int, optional
        Compare every row with this many background rows, up to 1,000, in place of as many as it
        takes to settle its first reason.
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
            What all other columns add, the background's margin, and the row's own:
            ``baseline`` + the contributions + ``other`` = ``margin``. For a classifier that is not
            one of fairkit's rules, the margin is the adverse probability minus its threshold, or
            the decision function's where that decides, as in an SVC.
        ``note``
            Says so where a random draw or the row's group decided, or where the model's decision,
            even a favourable one, goes against its score.

    Notes
    -----
    Column :math:`j` adds :math:`\sum_k m_k \phi_{jk}` to the margin. :math:`\phi_{jk}` is its
    interventional SHAP value for the model's score :math:`k`, and :math:`m_k` is the margin's slope
    in that score, from the background to the row [3]_. The group and a row's own costs also add
    what they do to the rule.

    :math:`\phi` is exact for linear models [1]_ and trees [2]_, in the units in which they add,
    such as log-odds, if each encoded column comes from one of the table's. For other models it is
    sampled along random orders of the columns. Background rows are added until a row's first reason
    clearly leads every other. A linear model of one score takes them all at once.

    References
    ----------
    .. [1] Lundberg and Lee (2017), "A unified approach to interpreting model predictions", NeurIPS.
    .. [2] Lundberg and others (2020), "From local explanations to global understanding with
       explainable AI for trees", Nature Machine Intelligence 2.
    .. [3] Chen, Lundberg and Lee (2022), "Explaining a series of models by propagating Shapley
       values", Nature Communications 13.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X = pd.DataFrame({"income": [1, 2, 5, 6, 6, 5], "arrears": [0, 0, 0, 0, 9, 8]})
    >>> model = LogisticRegression().fit(X, ["no", "no", "yes", "yes", "no", "no"])
    >>> list(reason_codes(model, X, background=X)["reason_1"].fillna(""))
    ['income', 'income', '', '', 'arrears', 'arrears']
    """
    check_integer("n_reasons", n_reasons, high=MAX_FEATURES)
    if n_samples is not None:
        check_integer("n_samples", n_samples, high=_MOST_SAMPLES)
    check_is_fitted(model)
    X, background = as_table(X), as_table(background)
    if len(X.shape) != 2 or X.shape[1] > MAX_FEATURES:
        raise InputError(f"X has shape {X.shape}; give rows and at most {MAX_FEATURES:,} columns.")
    steps, last = split_pipeline(model)
    if len(steps) == 1 and isinstance(schema := steps[0], InputSchema):
        model, X, background = last, schema.transform(X), schema.prepare(background)
        favorable_label = schema.favorable_label if favorable_label is None else favorable_label
    margin = Margin(model, favorable_label)
    decisions = np.ravel(predict_with_groups(model, X, sensitive_features))
    background = _thinned(_like(X, background))
    n, others = n_rows(X), n_rows(X) + np.arange(n_rows(background))
    groups = sensitive_features
    if groups is not None:  # the background's groups are unknown, and never matter
        groups = pd.DataFrame(groups).iloc[np.append(np.arange(n), 0 * others)]
    mixed, players = _players(model, stack_rows(X, background))
    attribution = Attribution(model, margin.method, margin, mixed, groups, others)
    margins, usual = np.split(attribution.outputs, [n])

    is_adverse = decisions != margin.favorable
    adverse = unexplained = np.flatnonzero(is_adverse)
    gains, notes = np.zeros((n, len(players))), np.full(n, "", dtype=object)
    for among in (np.arange(len(others)), np.flatnonzero(usual < 0)):
        if len(unexplained) and len(among):
            baselines = others[among[herding_order(take_rows(background, among), usual[among])]]
            gains[unexplained] = _gains(
                attribution, unexplained, baselines, len(players), n_samples, verbose
            )
            unexplained = unexplained[~_counts_against(gains[unexplained]).any(axis=1)]
    if len(adverse):
        rows = take_rows(X, adverse)
        notes[adverse[_is_drawn(model, rows, take_rows(groups, adverse))]] += f" {_DRAW}"
        by_group = _is_owed_to_column(attribution, mixed, adverse, split_pipeline(model)[1])
        notes[adverse[by_group | _is_owed_to_rule(model, rows, margin)]] += f" {_GROUP}"
        notes[unexplained] += f" {_NO_REASON}"
    notes[np.where(is_adverse, -margins, margins) > _NEGLIGIBLE] += f" {_AGAINST_SCORE}"

    reasons, contributions = _strongest(gains, players, n_reasons)
    total = np.where(is_adverse, gains.sum(axis=1), np.nan)
    columns: dict[str, Any] = {"decision": decisions}
    columns |= {f"reason_{i}": own for i, own in enumerate(reasons, start=1)}
    columns |= {f"contribution_{i}": own for i, own in enumerate(contributions, start=1)}
    columns |= {"other": total - np.nansum(contributions, axis=0), "baseline": margins - total}
    columns |= {
        "margin": margins,
        "note": pd.array([note[1:] or None for note in notes], dtype=TEXT),
    }
    return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)


def _players(model: Estimator, table: Features) -> tuple[MixedTable, list[Any]]:
    """The players and their names. The group's columns are one, so no unseen group arises."""
    (steps, last), names = split_pipeline(model), feature_names(table)
    keys = getattr(last, "sensitive_columns", None)
    keys = [] if keys is None or callable(keys) else as_keys(keys)
    together = [
        names.index(key) if key in names else key % len(names)
        for key in keys
        if key in names or (isinstance(key, int) and not steps)
    ]
    mixed = MixedTable(table, together)
    for key in keys:
        if isinstance(table, pd.DataFrame) and key in table.index.names:
            mixed.tell_apart(table.index.get_level_values(key))
    group = [names[position] for position in together] or keys
    group_name = group[0] if len(group) == 1 else group_label(tuple(group))
    return mixed, [*(names[position] for position in mixed.alone), group_name]


def _gains(
    attribution: Attribution,
    rows: Array,
    background: Array,
    n_players: int,
    n_samples: int | None,
    verbose: bool,
) -> Array:
    """What each player adds to each row's margin."""
    has_one_score = attribution.scores.shape[1] == 1
    most = n_samples or _MOST_SAMPLES
    if has_one_score and isinstance(attribution.explainers[0], LinearExplainer):
        most = 1
    elif attribution.is_exact:
        most = min(most, len(background))
    baselines = np.resize(background, most)
    ranks = antithetic_orders(most, n_players, np.random.default_rng(0))
    if len(background) < most:  # each baseline then takes an order and its reverse
        baselines = np.resize(background.repeat(2), most)

    def of_block(block: Array) -> Array:
        against_mean = attribution.against_mean(block, background) if has_one_score else None

        def sample(at: Array, numbers: Array) -> Array:
            ends, own = at.repeat(len(numbers)), np.tile(numbers, len(at))
            if against_mean is None:
                found = attribution.against_each(block[ends], baselines[own], ranks[own])
            else:
                found = against_mean(ends, baselines[own], ranks[own])
            return found.reshape(len(at), len(numbers), n_players)

        if n_samples is None:
            return settled_means(sample, np.arange(len(block)), most)
        return sample(np.arange(len(block)), np.arange(most)).mean(axis=1)

    values_per_row = max(most, len(background)) * n_players * attribution.scores.shape[1]
    blocks = np.array_split(
        rows, min(len(rows), 1 + len(rows) * values_per_row // _VALUES_PER_BLOCK)
    )
    steps = progress(blocks, total=len(blocks), description="Reasons", verbose=verbose)
    return np.vstack([of_block(block) for block in steps])


def _is_drawn(model: Estimator, X: Features, groups: ArrayLike) -> Array:
    if not is_rule(split_pipeline(model)[1]):
        return np.zeros(n_rows(X), dtype=bool)
    return ~np.isnan(call(model, "draws", X, groups))


def _is_owed_to_column(
    attribution: Attribution, mixed: MixedTable, rows: Array, last: Estimator
) -> Array:
    """Which rows would be favourable with the group columns of some other row of the table."""
    owed = np.zeros(len(rows), dtype=bool)
    sources = np.repeat(rows[:, None], mixed.n_players, axis=1)
    others = np.unique(mixed.codes[:, -1], return_index=True)[1]
    if len(others) < 2:
        return owed
    if small := getattr(last, "small_groups_", []):  # a stray code is no group to compare with
        groups = resolve_groups(take_rows(mixed.table, others), last.sensitive_columns, None)
        others = others[[groups.names[code] not in small for code in groups.codes]]
    for other in others:
        sources[:, -1] = other
        owed |= attribution.mixed_outputs(sources) < 0
    return owed


def _is_owed_to_rule(model: Estimator, X: Features, margin: Margin) -> Array:
    """The same for a rule whose groups come beside X, or from a function of it."""
    owed, (steps, last) = np.zeros(n_rows(X), dtype=bool), split_pipeline(model)
    if not is_rule(last) or not (
        last.sensitive_columns is None or callable(last.sensitive_columns)
    ):
        return owed
    for step in steps:
        X = step.transform(X)
    told = copy.copy(last)
    told.sensitive_columns = None
    for group in (group for group in last.groups_ if group not in last.small_groups_):
        everyone = pd.DataFrame([group] * len(owed)).to_numpy()
        owed |= margin(told.decision_function(X, sensitive_features=everyone)) < 0
    return owed


def _counts_against(gains: Array) -> Array:
    return gains > _NEGLIGIBLE * np.abs(gains).max(axis=1, keepdims=True)


def _strongest(gains: Array, names: list[Any], n: int) -> tuple[Array, Array]:
    """The names and sizes of each row's (columns) `n` largest contributions against it."""
    order = np.argsort(-gains, axis=1, kind="stable")[:, :n]
    sizes = np.take_along_axis(np.where(_counts_against(gains), gains, np.nan), order, axis=1)
    lacking = [(0, n - order.shape[1]), (0, 0)]
    padded = np.pad(sizes.T, lacking, constant_values=np.nan)
    named = pd.Series(names, dtype=object).to_numpy()[np.pad(order.T, lacking)]
    named[np.isnan(padded)] = None
    return named, padded


def _thinned(background: Features) -> Features:
    """At most so many rows, which depend on the background's content but not on its order."""
    columns = (pd.Series(column_at(background, i)) for i in range(background.shape[1]))
    cells = pd.DataFrame({i: column.reset_index(drop=True) for i, column in enumerate(columns)})
    order = np.argsort(pd.util.hash_pandas_object(cells, index=False).to_numpy(), kind="stable")
    # Even steps, so that rows which are repeated keep their share.
    size = min(len(order), _MOST_SAMPLES)
    return take_rows(background, order[np.arange(size) * len(order) // size])


def _like(X: Features, background: Features) -> Features:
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
