"""The study of von Zahn, Feuerriegel and Kuehl: what fairness costs, over repeated splits."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.model_selection import GridSearchCV

from fairkit._core.checks import check_choice, check_number, show
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.fitting import is_frozen
from fairkit._core.groups import protected_mask
from fairkit._core.parallel import RandomState
from fairkit._core.selections import check_not_moved, picked_positions
from fairkit.model_selection._blinding import blinded_table
from fairkit.model_selection._contest import Contest
from fairkit.model_selection._cost_result import CostOfFairness, assemble
from fairkit.model_selection._problem import Problem
from fairkit.model_selection._splits import run_splits
from fairkit.postprocessing import GroupThresholdClassifier, RejectOptionClassifier

METHODS = (
    "default",
    "blinded",
    "cost_tuned",
    "reject_option",
    "group_threshold",
    "reweighing",
    "adversarial",
)
_FRONTIER = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)


def cost_of_fairness(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    sensitive_columns: Any,
    fp_cost: Any,
    fn_cost: Any,
    constraint: str = "demographic_parity",
    tolerance: float = 0.02,
    confidence: float | None = None,
    methods: Sequence[str] | None = None,
    estimators: Mapping[str, Any] | None = None,
    param_grid: Any = None,
    n_splits: int = 30,
    test_size: float = 0.2,
    cv: Any = 0.2,
    protected_group: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    drop_sensitive: bool = False,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> CostOfFairness:
    """Compare default, blinded and fair models on the test rows of repeated stratified splits.

    Each split fits three models: the default, the blinded one, and one that all the rules share.

    Parameters
    ----------
    estimator : classifier
        The base model: any classifier, Pipeline or ``FrozenEstimator``.
    X, y, sample_weight
        The table, its two labels and optional weights.
    sensitive_columns, fp_cost, fn_cost, constraint, tolerance
        As in :class:`~fairkit.postprocessing.GroupThresholdClassifier`.
    confidence : float, optional
        Asks ``group_threshold`` for its guarantee on new data.
    methods : list of str, optional
        Any of ``"blinded"``, ``"reject_option"`` (the paper's fair model), ``"group_threshold"``,
        ``"reweighing"`` and ``"adversarial"``; by default the first three. ``"default"`` and
        ``"cost_tuned"`` (a threshold per group, with no constraint) always run. The adversarial
        network sees all of X, or what a ColumnTransformer at the start of `estimator` picks.
    estimators : dict, optional
        Further classifiers, by name, to fit on the same splits.
    param_grid : dict or list of dict, optional
        Tunes `estimator` wherever it is fitted, by 5-fold grid search on AUROC.
    n_splits : int, default=30
        The number of splits, which are stratified on label and group.
    test_size : float, default=0.2
        The share of test rows in each.
    cv : float, int or splitter, default=0.2
        Where among the training rows the rules are chosen. Folds suit small tables.
    protected_group : group or list of groups, optional
        The side that reject option favours and that ``signed_gap`` subtracts from. By default
        the groups that the unadjusted model disadvantages.
    pos_label, favorable_label
        As in :class:`~fairkit.postprocessing.GroupThresholdClassifier`.
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the cost-tuned and the fair methods' models.
    random_state : int, optional
        One seed gives one result, for any `n_jobs`. It also seeds models that have no seed.
    n_jobs : int, optional
        Splits run through joblib, so on a Dask cluster too.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    CostOfFairness
    """
    check_number("tolerance", tolerance, low=0, high=1)
    problem = Problem.resolve(
        X,
        y,
        sample_weight,
        sensitive_columns=sensitive_columns,
        constraint=constraint,
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        cv=cv,
        pos_label=pos_label,
        favorable_label=favorable_label,
        drop_sensitive=drop_sensitive,
    )
    names = problem.rows.groups.names
    protected = None if protected_group is None else protected_mask(protected_group, names)
    chosen = _chosen_methods(methods, estimator, sensitive_columns)
    if confidence is not None and "group_threshold" not in chosen:
        raise ValueError("confidence applies to 'group_threshold'; add that to methods.")
    if param_grid is not None:
        estimator = GridSearchCV(estimator, param_grid, scoring="roc_auc", error_score="raise")
    templates = {
        name: _template(name, estimator, problem, tolerance, confidence, protected_group)
        for name in chosen
    }
    check_not_moved(estimator, problem.X, templates["cost_tuned"]._withheld_positions(problem.X))
    if estimators is not None and not isinstance(estimators, Mapping):
        raise ValueError(f"estimators must map names to classifiers; got {show(estimators)}.")
    for name, further in (estimators or {}).items():
        if name in templates or name in METHODS[:5]:
            raise ValueError(f"estimators: {show(name)} names a built-in method; use another name.")
        templates[name] = further

    blinded_X = None
    if "blinded" in chosen:
        blinded_X = blinded_table(problem.X, sensitive_columns, estimator)
    contest = Contest(problem, templates, blinded_X, sorted({*_FRONTIER, tolerance}))
    outcomes = run_splits(
        contest,
        problem.strata,
        n_splits=n_splits,
        test_size=test_size,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    result = assemble(contest, outcomes, tolerance, confidence, test_size, protected)
    for caveat in result.warnings:
        warnings.warn(caveat, FairnessWarning, stacklevel=2)
    return result


def _chosen_methods(methods: Any, estimator: Any, sensitive_columns: Any) -> list[str]:
    impossible = {}
    if is_frozen(estimator):
        impossible = dict.fromkeys(["blinded", "reweighing"], "a frozen model is never retrained")
    elif callable(sensitive_columns):
        impossible = {"blinded": "a callable sensitive_columns does not say what to remove"}
    if methods is None:
        return [name for name in METHODS[:5] if name not in impossible]
    for name in as_keys(methods):
        check_choice("methods", name, METHODS)
        if name in impossible:
            raise ValueError(f"methods cannot hold {show(name)}: {impossible[name]}.")
    return [name for name in METHODS if name in (*as_keys(methods), "default", "cost_tuned")]


def _template(
    name: str,
    estimator: Any,
    problem: Problem,
    tolerance: float,
    confidence: float | None,
    protected_group: Any,
) -> Any:
    settings = problem.settings
    columns = {key: settings[key] for key in ("sensitive_columns", "drop_sensitive")}
    match name:
        case "cost_tuned":
            return GroupThresholdClassifier(estimator, tolerance=1.0, **settings)
        case "reject_option":
            return RejectOptionClassifier(
                estimator, tolerance=tolerance, protected_group=protected_group, **settings
            )
        case "group_threshold":
            return GroupThresholdClassifier(
                estimator, tolerance=tolerance, confidence=confidence, **settings
            )
        case "reweighing":
            from fairkit.compose import ReweighingClassifier

            return ReweighingClassifier(estimator, **columns)
        case "adversarial":
            from fairkit.inprocessing import AdversarialDebiasingClassifier

            on_selection = settings["constraint"] in ("demographic_parity", "disparate_impact")
            aim = "demographic_parity" if on_selection else "equalized_odds"
            # A column that the model leaves out may give the label away.
            features = picked_positions(estimator, problem.X)
            return AdversarialDebiasingClassifier(constraint=aim, features=features, **columns)
    return estimator
