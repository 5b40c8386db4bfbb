"""Which features stand in for the group."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairkit._core.association import deal_folds, group_auc
from fairkit._core.checks import check_integer, check_weights, listing, show
from fairkit._core.column_values import feature_names
from fairkit._core.columns import as_keys, as_table, column_at, drop_columns, locate, take_rows
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.labels import label_position
from fairkit._core.parallel import RandomState, make_rng, progress
from fairkit._core.typing import Array, ArrayLike, Estimator, Features
from fairkit._meta.fitting import fit_clone
from fairkit._meta.predicting import call, decisions_of, unwrap
from fairkit._meta.shapley import MixedTable, antithetic_orders
from fairkit.inspection._attribution import Attribution

MAX_FEATURES = 1_000
_BASELINES_PER_ROW = 16
_MOST_ROWS_SCORED = 200_000
_CHECKED_ROWS = 200
_PAIRS_PER_BLOCK = 2_000


def proxy_report(
    estimator: Estimator,
    X: Features,
    y: ArrayLike = None,
    *,
    sensitive_columns: Any = None,
    sensitive_features: ArrayLike = None,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    n_samples: int = 300,
    random_state: RandomState = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    r"""For each feature, how much it tells about the group and how much the model leans on it.

    A feature that is high on both carries the group into a model that never sees the group,
    which is why blinding falls short. Read more in the :doc:`guide </guides/other-methods>`.

    Parameters
    ----------
    estimator : classifier or regressor
        Any model or Pipeline. Its score is `predict_proba`, or else `decision_function`, or for
        a regressor `predict`. One fitted without the sensitive columns is not shown them.
    X : array-like, data frame or sparse matrix
        The rows to explain, as the model takes them, with up to 1,000 columns.
    y : array-like of shape (n_rows,), optional
        Needed only if the model is not fitted yet. A clone is then fitted on X and y.
    sensitive_columns : name, position, index level, list of those, or callable, optional
        Where the groups are in X. By default, the model's own `sensitive_columns`.
    sensitive_features : array-like, optional
        Each row's group, where it is not in X.
    sample_weight : array-like of shape (n_rows,), optional
        Weights of the rows.
    pos_label : label, optional
        The label whose score is explained; by default ``classes_[1]``.
    n_samples : int, default=300
        The rows drawn to estimate SHAP values. Each is compared with 16 others.
    random_state : int, default=0
        Seeds the draws.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    DataFrame
        A row per feature, those that tell most about the group first. The sensitive columns come
        last, as one row.

        ``group_auc``
            Cross-validated AUROC of guessing the group from this feature alone. 0.5 is chance.
            With many groups, the mean for each against the rest, weighted by size.
        ``association``
            The same from 0 (chance) to 1: ``2 * group_auc - 1``, but not below 0.
        ``importance``
            The mean absolute SHAP value, in the units of the score.
        ``gap_contribution``
            The feature's part of the gap in mean score between the highest and the lowest
            group. ``attrs`` holds that ``score_gap``, ``highest_group`` and ``lowest_group``.
        ``is_sensitive``
            Whether the row is the group itself.

    Notes
    -----
    With :math:`\phi_j(x, b)` the SHAP value of feature :math:`j` for row :math:`x` against the
    baseline :math:`b`, the importance is :math:`E_x |E_b \phi_j(x, b)|`. The gap's part is the mean
    of :math:`\phi_j` with :math:`x` from the highest group and :math:`b` from the lowest.
    :func:`reason_codes` says how :math:`\phi` is found.

    References
    ----------
    Lundberg and Lee (2017), "A unified approach to interpreting model predictions", NeurIPS.

    Examples
    --------
    >>> from sklearn.ensemble import HistGradientBoostingClassifier
    >>> from fairkit import BlindedClassifier
    >>> from fairkit.datasets import make_clickstream
    >>> X, y = make_clickstream(random_state=0, return_X_y=True)
    >>> model = HistGradientBoostingClassifier(max_iter=20)
    >>> blind = BlindedClassifier(model, sensitive_columns="gender").fit(X, y)
    >>> proxy_report(blind, X, n_samples=50).index[0]
    'visit_depth'
    """
    if not hasattr(estimator, "predict") or isinstance(estimator, type):
        raise ValueError(f"estimator must be a model, and X comes second; got {show(estimator)}.")
    check_integer("n_samples", n_samples, high=100_000)
    rng = make_rng(random_state)
    X = as_table(X)
    if len(X.shape) != 2 or X.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"X has shape {X.shape}; give rows and at most {MAX_FEATURES:,} columns. For an "
            "encoded table, pass the Pipeline and the table as it was before encoding."
        )
    if sensitive_columns is None and sensitive_features is None:
        sensitive_columns = getattr(unwrap(estimator), "sensitive_columns", None)
    groups = resolve_groups(X, sensitive_columns, sensitive_features)
    given_weights = check_weights(sample_weight, X.shape[0])
    weights = np.ones(X.shape[0]) if given_weights is None else given_weights
    hidden = _sensitive_positions(X, sensitive_columns)
    features = [position for position in range(X.shape[1]) if position not in hidden]
    names = feature_names(X)

    folds = deal_folds(groups.codes, rng)
    aucs = [group_auc(column_at(X, i), names[i], groups.codes, weights, folds) for i in features]
    model = _fitted(estimator, X, y, given_weights, sensitive_features)
    method, read = _score_of(model, pos_label)
    is_blind = bool(hidden) and getattr(model, "n_features_in_", None) == len(features)
    seen = drop_columns(X, hidden) if is_blind else X

    # Rows of small groups are all kept; large groups are thinned.
    kept = np.flatnonzero(
        rng.random(len(weights)) < _MOST_ROWS_SCORED / groups.sizes()[groups.codes]
    )
    own = groups.take(kept)
    scores = read(call(model, method, take_rows(seen, kept), take_rows(sensitive_features, kept)))
    with np.errstate(invalid="ignore"):
        means = own.sizes(weights[kept] * scores) / own.sizes(weights[kept])
    lowest, highest = int(np.nanargmin(means)), int(np.nanargmax(means))
    gap, n_pairs = float(means[highest] - means[lowest]), n_samples * _BASELINES_PER_ROW

    rows = np.repeat(_draw(weights, n_samples, rng), _BASELINES_PER_ROW)
    # Ordered by score, each row's baselines can span the scores, which steadies their mean.
    shares = weights[kept] * (groups.sizes() / own.sizes())[own.codes]
    pool = _draw(shares, min(_MOST_ROWS_SCORED, 10 * n_pairs), rng)
    pool = kept[pool[np.argsort(scores[pool], kind="stable")]]
    steps = (np.arange(n_pairs) % _BASELINES_PER_ROW + rng.random(n_pairs)) / _BASELINES_PER_ROW
    high, low = (_draw(weights * (groups.codes == g), n_pairs, rng) for g in (highest, lowest))
    pairs = np.block([[rows, high], [pool[(steps * len(pool)).astype(int)], low]])

    used, pairs = np.unique(pairs, return_inverse=True)
    mixed = MixedTable(take_rows(seen, used), [] if is_blind else hidden)
    mixed.tell_apart(groups.codes[used])
    checked = np.arange(min(len(used), _CHECKED_ROWS))
    beside = take_rows(sensitive_features, used)
    attribution = Attribution(model, method, read, mixed, beside, checked)
    gains = _pair_values(attribution, pairs.reshape(2, -1), mixed.n_players, rng, verbose)
    by_row = gains[:n_pairs].reshape(n_samples, _BASELINES_PER_ROW, -1).mean(axis=1)
    importance = np.abs(by_row).mean(axis=0)
    report = pd.DataFrame(
        {"group_auc": [*aucs, 1.0]},
        index=pd.Index(
            [*(names[i] for i in features), _group_name(groups, [names[i] for i in hidden])],
            name="feature",
            tupleize_cols=False,
        ),
    )
    is_sensitive = np.arange(len(report)) == len(features)
    report["association"] = np.maximum(2 * report["group_auc"] - 1, 0)
    report["importance"] = importance
    report["gap_contribution"] = gains[n_pairs:].mean(axis=0)
    report["is_sensitive"] = is_sensitive
    if not hidden and not importance[-1]:
        report = report.iloc[:-1]
    report = report.sort_values(
        ["is_sensitive", "group_auc", "importance"], ascending=[True, False, False]
    )
    report.attrs.update(
        score_gap=gap, highest_group=groups.names[highest], lowest_group=groups.names[lowest]
    )
    return report


def _sensitive_positions(X: Features, sensitive_columns: Any) -> list[int]:
    if sensitive_columns is None or callable(sensitive_columns):
        return []
    found = (locate(X, key, parameter="sensitive_columns") for key in as_keys(sensitive_columns))
    return [position for position in found if position is not None]


def _group_name(groups: Groups, columns: list[Any]) -> Any:
    names = columns if len(columns) == len(groups.columns) else groups.columns
    return names[0] if len(names) == 1 else " × ".join(map(str, names))


def _fitted(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    weights: ArrayLike,
    sensitive_features: ArrayLike,
) -> Any:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        if y is None:
            raise NotFittedError("estimator is not fitted. Fit it first, or pass y.") from None
        wants_groups = getattr(estimator, "sensitive_columns", False) is None
        given = {"sensitive_features": sensitive_features} if wants_groups else {}
        return fit_clone(estimator, X, y, weights, **given)
    return unwrap(estimator)


def _draw(weights: Array, n: int, rng: np.random.Generator) -> Array:
    """Draw rows by weight, in random order. Even spacing leaves less to chance than n draws."""
    order = rng.permutation(np.flatnonzero(weights))
    bounds = np.cumsum(weights[order]) / weights.sum()
    return rng.permutation(order[np.searchsorted(bounds[:-1], (np.arange(n) + rng.random()) / n)])


def _score_of(model: Estimator, pos_label: Any) -> tuple[str, Callable[[Array], Array]]:
    """The model's most graded method, and how to get the positive label's score from its output."""
    classes = decisions_of(model)
    if not classes:
        return "predict", np.ravel
    if len(classes) > 2 and pos_label is None:
        raise ValueError(f"The model has the labels {listing(classes)}; choose one as pos_label.")
    column = label_position("pos_label", pos_label, np.asarray(classes))

    def read(scores: Array) -> Array:
        return scores[:, column] if scores.ndim == 2 else scores * (1 if column else -1)

    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return method, read
    raise ValueError(
        f"estimator ({type(model).__name__}) has neither predict_proba nor decision_function; use "
        "a classifier that gives scores."
    )


def _pair_values(
    attribution: Attribution, pairs: Array, n_players: int, rng: np.random.Generator, verbose: bool
) -> Array:
    """Each pair's values. Where they are sampled, it takes one random order and its reverse."""
    n_orders, values = 1 if attribution.is_exact else 2, []
    starts = range(0, pairs.shape[1], _PAIRS_PER_BLOCK)
    for start in progress(starts, total=len(starts), description="SHAP values", verbose=verbose):
        rows, baselines = pairs[:, start : start + _PAIRS_PER_BLOCK].repeat(n_orders, axis=1)
        found = attribution.against_each(
            rows, baselines, antithetic_orders(len(rows), n_players, rng)
        )
        values.append(found.reshape(-1, n_orders, n_players).mean(axis=1))
    return np.vstack(values)
