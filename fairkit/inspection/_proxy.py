"""Which features stand in for the group."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from fairkit._core.association import deal_folds, group_auc
from fairkit._core.checks import check_integer, check_weights, show
from fairkit._core.column_values import feature_names
from fairkit._core.columns import as_keys, as_table, column_at, locate
from fairkit._core.fitting import fit_clone
from fairkit._core.groups import Groups, resolve_groups
from fairkit._core.parallel import RandomState, make_rng
from fairkit.inspection._shapley import MixedRows, contributions

MAX_FEATURES = 1_000
_BASELINES_PER_ROW = 16
_MOST_ROWS_SCORED = 200_000


def proxy_report(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    sensitive_columns: Any = None,
    sensitive_features: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    n_samples: int = 300,
    random_state: RandomState = 0,
    verbose: bool = False,
) -> pd.DataFrame:
    """For each feature, how much it tells about the group and how much the model leans on it.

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
        The rows drawn to estimate SHAP values. Each costs 64 predictions per feature.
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
        model = getattr(estimator, "best_estimator_", estimator)
        sensitive_columns = getattr(model, "sensitive_columns", None)
    groups = resolve_groups(X, sensitive_columns, sensitive_features)
    given_weights = check_weights(sample_weight, X.shape[0])
    weights = np.ones(X.shape[0]) if given_weights is None else given_weights
    hidden = _sensitive_positions(X, sensitive_columns)
    features = [position for position in range(X.shape[1]) if position not in hidden]
    names = feature_names(X)

    folds = deal_folds(groups.codes, rng)
    aucs = [group_auc(column_at(X, i), names[i], groups.codes, weights, folds) for i in features]
    model = _fitted(estimator, X, y, given_weights, sensitive_features)
    score = MixedRows(model, X, features, sensitive_features, pos_label)
    n_pairs = n_samples * _BASELINES_PER_ROW
    rows = np.repeat(_draw(weights, n_samples, rng), _BASELINES_PER_ROW)
    # Ordered by score, each row's baselines can span the scores, which steadies their mean.
    scored = _draw(weights, min(_MOST_ROWS_SCORED, 10 * n_pairs), rng)
    baselines = scored[np.argsort(_own_scores(score, scored), kind="stable")]
    steps = (np.arange(n_pairs) % _BASELINES_PER_ROW + rng.random(n_pairs)) / _BASELINES_PER_ROW
    gains = contributions(score, rows, baselines[(steps * len(scored)).astype(int)], rng, verbose)
    importance = np.abs(gains.reshape(n_samples, _BASELINES_PER_ROW, -1).mean(axis=1)).mean(axis=0)

    lowest, highest, gap = _furthest_groups(score, groups, weights, rng)
    high, low = (_draw(weights * (groups.codes == g), n_pairs, rng) for g in (highest, lowest))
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
    report["gap_contribution"] = contributions(score, high, low, rng, verbose).mean(axis=0)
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


def _sensitive_positions(X: Any, sensitive_columns: Any) -> list[int]:
    if sensitive_columns is None or callable(sensitive_columns):
        return []
    found = (locate(X, key, parameter="sensitive_columns") for key in as_keys(sensitive_columns))
    return [position for position in found if position is not None]


def _group_name(groups: Groups, columns: list[Any]) -> Any:
    names = columns if len(columns) == len(groups.columns) else groups.columns
    return names[0] if len(names) == 1 else " × ".join(map(str, names))


def _fitted(estimator: Any, X: Any, y: Any, weights: Any, sensitive_features: Any) -> Any:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        if y is None:
            raise NotFittedError("estimator is not fitted. Fit it first, or pass y.") from None
        wants_groups = getattr(estimator, "sensitive_columns", False) is None
        given = {"sensitive_features": sensitive_features} if wants_groups else {}
        return fit_clone(estimator, X, y, weights, **given)
    return getattr(estimator, "best_estimator_", estimator)  # a search cannot pass groups on


def _draw(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw rows by weight, in random order. Even spacing leaves less to chance than n draws."""
    order = rng.permutation(np.flatnonzero(weights))
    bounds = np.cumsum(weights[order]) / weights.sum()
    return rng.permutation(order[np.searchsorted(bounds[:-1], (np.arange(n) + rng.random()) / n)])


def _own_scores(score: MixedRows, rows: np.ndarray) -> np.ndarray:
    distinct, positions = np.unique(rows, return_inverse=True)
    parts = np.array_split(distinct, 1 + len(distinct) * score.n_players // 2_000_000)
    scores = [score(np.repeat(part[:, None], score.n_players, axis=1)) for part in parts]
    return np.concatenate(scores)[positions]


def _furthest_groups(
    score: MixedRows, groups: Groups, weights: np.ndarray, rng: np.random.Generator
) -> tuple[int, int, float]:
    """The groups with the lowest and the highest mean score, and the gap between them."""
    # Rows of small groups are all kept; large groups are thinned.
    chances = _MOST_ROWS_SCORED / groups.sizes()[groups.codes]
    rows = np.flatnonzero(rng.random(len(weights)) < chances)
    kept = groups.take(rows)
    with np.errstate(invalid="ignore"):
        means = kept.sizes(weights[rows] * _own_scores(score, rows)) / kept.sizes(weights[rows])
    lowest, highest = int(np.nanargmin(means)), int(np.nanargmax(means))
    return lowest, highest, float(means[highest] - means[lowest])
