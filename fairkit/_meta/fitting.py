"""Fitting a wrapped model: once, on a share of the rows, or on folds."""

import inspect
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fairkit._core.checks import check_integer, check_number, show
from fairkit._core.columns import n_rows, take_rows
from fairkit._core.parallel import RandomState
from fairkit._core.splitting import stratified_split
from fairkit._core.targets import rows_by_group
from fairkit._core.typing import Array, ArrayLike, Estimator, Features

Split = tuple[Array, Array]
_TOO_FEW = "Use more rows, a smaller cv, or a fitted model in a FrozenEstimator."


def is_frozen(estimator: Estimator) -> bool:
    """Whether the model is already fitted and must never be refitted."""
    return isinstance(estimator, FrozenEstimator)


def is_share(cv: Any) -> bool:
    """Whether `cv` asks for one held-out share of the rows."""
    return isinstance(cv, Real) and not isinstance(cv, Integral)


def clone_model(estimator: Estimator) -> Any:
    """An unfitted copy. CatBoost copies its list of `cat_features`, so that `clone` refuses it."""
    if type(estimator).__module__.startswith("catboost"):
        return type(estimator)(**estimator.get_params())
    return clone(estimator)


def fit_clone(
    estimator: Estimator, X: Features, y: ArrayLike, weights: ArrayLike = None, **params: Any
) -> Any:
    """Fit a clone. The weights reach a Pipeline's last step, with metadata routing on or off."""
    model = clone_model(estimator)
    if is_frozen(model):
        return model.fit(X, y)
    if weights is None:
        model.fit(X, y, **params)
    elif get_config()["enable_metadata_routing"] and get_routing_for_object(model).consumes(
        "fit", ["sample_weight"]
    ):
        model.fit(X, y, sample_weight=weights, **params)
    else:
        with config_context(enable_metadata_routing=False):
            model.fit(X, y, **{_weight_parameter(model): weights}, **params)
    return model


def plan_splits(
    cv: Any,
    X: Features,
    y: ArrayLike,
    strata: Array,
    random_state: RandomState,
    cv_groups: Any,
    classifier: bool = True,
) -> list[Split]:
    """The training and test rows that `cv` asks for. A share takes its part of each of `strata`."""
    if is_share(cv):
        share = check_number("cv", cv, low=0, high=1, exclusive=True)
        train, held_out = stratified_split(strata, share, random_state)
        if not len(train) or not len(held_out):
            raise ValueError(f"{len(strata)} sample(s) are too few to hold out cv={cv}. {_TOO_FEW}")
        return [(train, held_out)]
    folds = _folds(cv, X, y, cv_groups, classifier)
    if isinstance(cv, Integral) and (not classifier or _are_uneven(folds, strata)):
        # Plain folds of a table sorted by group would score a group with a model that never saw it.
        dealt = np.empty(len(strata), dtype=int)
        for rows in rows_by_group(strata, strata.max() + 1):
            order = rows if classifier else rows[np.argsort(y[rows], kind="stable")]
            dealt[order] = np.arange(len(rows)) % cv
        return list(PredefinedSplit(dealt).split())
    return folds


def fit_on_rows(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    weights: ArrayLike,
    params: dict[str, Any],
    rows: Array | None,
) -> Any:
    """Fit a clone on some of the rows, or with None on all."""
    if rows is None:
        return fit_clone(estimator, X, y, weights, **params)
    sliced = {
        name: take_rows(value, rows) if _is_per_row(value, n_rows(X)) else value
        for name, value in params.items()
    }
    return fit_clone(estimator, *(take_rows(part, rows) for part in (X, y, weights)), **sliced)


def _folds(cv: Any, X: Features, y: ArrayLike, cv_groups: Any, classifier: bool) -> list[Split]:
    if isinstance(cv, Integral):
        n_folds = check_integer("cv", cv, low=2)
        fewest = np.unique(np.asarray(y), return_counts=True)[1].min() if classifier else n_rows(X)
        if fewest < n_folds:
            of = " of the rarer label" if classifier else ""
            raise ValueError(f"{fewest} sample(s){of} are too few for cv={cv}. {_TOO_FEW}")
    if isinstance(cv, str):
        raise ValueError(
            f"cv must be a number or a splitter; got {show(cv)}. For a model that is already "
            "fitted, wrap it in sklearn.frozen.FrozenEstimator."
        )
    folds, unscored = [], np.ones(n_rows(X), dtype=bool)
    for train, test in check_cv(cv, y, classifier=classifier).split(X, y, cv_groups):
        # A row that several folds test is still one row, so only its first score counts.
        new = np.asarray(test)[unscored[test]]
        unscored[new] = False
        if len(new):
            folds.append((np.asarray(train), new))
    return folds


def _are_uneven(folds: list[Split], strata: Array) -> bool:
    """Whether the strata are spread over the folds far less evenly than a shuffle would."""
    counts = np.array([np.bincount(strata[test], minlength=strata.max() + 1) for _, test in folds])
    return bool(chi2_contingency(counts[:, counts.any(axis=0)]).pvalue < 1e-6)


def _is_per_row(value: Any, n: int) -> bool:
    return (isinstance(value, list) or len(getattr(value, "shape", ())) > 0) and n_rows(value) == n


def _weight_parameter(model: Estimator) -> str:
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    for name in ("estimator", "regressor"):  # a search or another wrapper hands its keywords on
        if getattr(model, name, None) is not None:
            return _weight_parameter(getattr(model, name))
    if any(p.kind is p.VAR_KEYWORD for p in inspect.signature(model.fit).parameters.values()):
        return "sample_weight"  # as ensembles that vote or stack take it
    raise ValueError(
        f"{type(model).__name__}.fit takes no sample_weight, which is needed here. "
        "Use a model that takes weights."
    )
