"""The study of von Zahn, Feuerriegel and Kuehl: what fairness costs, over repeated splits."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.model_selection import GridSearchCV

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import protected_mask
from fairkit._core.parallel import RandomState
from fairkit._core.typing import ArrayLike, Estimator, Features
from fairkit.model_selection._comparison.classifier_methods import cost_methods
from fairkit.model_selection._comparison.cost_result import CostOfFairness, assemble
from fairkit.model_selection._comparison.problem import ClassificationProblem
from fairkit.model_selection._comparison.runner import Method, choose_methods, run_methods


def cost_of_fairness(
    estimator: Estimator,
    X: Features,
    y: ArrayLike,
    *,
    sensitive_columns: Any,
    fp_cost: Any = 1.0,
    fn_cost: Any = 1.0,
    costs: Any = None,
    constraint: str = "demographic_parity",
    tolerance: float | None = None,
    confidence: float | None = None,
    methods: Sequence[str] | None = None,
    estimators: Mapping[str, Any] | None = None,
    param_grid: Any = None,
    n_splits: int = 30,
    test_size: float = 0.2,
    cv: Any = 0.2,
    protected_group: Any = None,
    sample_weight: ArrayLike = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    drop_sensitive: bool = False,
    capacity: float | Mapping[Any, float] | None = None,
    group_at_decision: bool = True,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> CostOfFairness:
    r"""Compare default, blinded and fair models on the test rows of repeated stratified splits.

    Each split fits three models: the default, the blinded one, and one that all the rules share.
    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    estimator : classifier
        The base model: any classifier, Pipeline or ``FrozenEstimator``.
    X, y, sample_weight
        The table, its labels and optional weights.
    sensitive_columns : name, position, index level, list of those, or callable
        Where the groups are in X.
    fp_cost, fn_cost : number, mapping from group to number, column name or callable, default=1.0
        The cost of a false positive and of a false negative.
    costs : dict or DataFrame, optional
        In their place, a cost for each decision and true label, as for
        :class:`~fairkit.postprocessing.GroupThresholdClassifier`. With these, or with more than two
        labels, the methods are ``"cost_tuned"``, which is the baseline, and the cheapest fair rule.
    constraint : str, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`.
    tolerance : float, optional
        The largest gap allowed: by default 0.02, but 0.2 (the 80% rule) for ``"disparate_impact"``.
    confidence : float, optional
        Asks the cheapest fair rule for its guarantee on new data.
    methods : list of str, optional
        Any of ``"blinded"``, ``"reject_option"`` (the paper's fair model), ``"group_threshold"``,
        ``"reweighing"`` and ``"adversarial"``, or ``"all"``; by default the first three.
        ``"default"`` and ``"cost_tuned"`` (a threshold per group, with no constraint) always run.
        The adversarial network sees all of X, or what a ColumnTransformer at the start of
        `estimator` picks.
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
    pos_label, favorable_label : label, optional
        The label that defines false positives (by default the later one), and the label that
        people want (by default the same).
    drop_sensitive : bool, default=False
        Hide the sensitive columns from the cost-tuned and the fair methods' models.
    capacity : float or dict, optional
        The largest share of rows that may be predicted positive, or get each decision. The rules
        are chosen within it; the other methods are cut to it, highest scores first.
    group_at_decision : bool, default=True
        If False, compare only models that never read the group when they decide. The baseline is
        then ``"blinded"``, and `methods` are ``"without_proxies"``, ``"reweighing"``,
        ``"adversarial"`` and ``"group_free"``, a ``GroupFreeClassifier``.
    random_state : int, optional
        One seed gives one result, for any `n_jobs`. It also seeds models that have no seed.
    n_jobs : int, optional
        Splits run through joblib, so on a Dask cluster too.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    CostOfFairness

    Notes
    -----
    A method's price is its mean cost per test row, less that of ``"cost_tuned"`` on the same split.
    Over :math:`J` splits with a test share :math:`t`, a mean's variance is taken to be
    :math:`(1/J + t/(1-t))\, s^2`, which allows for the splits' overlap.

    References
    ----------
    von Zahn, Feuerriegel and Kuehl (2022), "The cost of fairness in AI: evidence from e-commerce",
    Business & Information Systems Engineering 64.

    Nadeau and Bengio (2003), "Inference for the generalization error", Machine Learning 52.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairkit.datasets import make_lending
    >>> quality = {"protected": 0.6, "other": 0.8}
    >>> X, y = make_lending(20_000, quality_mean=quality, random_state=0, return_X_y=True)
    >>> model = LogisticRegression(solver="newton-cholesky")
    >>> costs = {"fp_cost": 3, "fn_cost": 1}
    >>> result = cost_of_fairness(
    ...     model, X, y, sensitive_columns="protected", n_splits=3, random_state=0, **costs
    ... )
    >>> result.fair_method
    'group_threshold'
    """
    problem = ClassificationProblem.resolve(
        X,
        y,
        sample_weight,
        sensitive_columns=sensitive_columns,
        constraint=constraint,
        tolerance=tolerance,
        confidence=confidence,
        fp_cost=fp_cost,
        fn_cost=fn_cost,
        costs=costs,
        cv=cv,
        test_size=test_size,
        protected_group=protected_group,
        pos_label=pos_label,
        favorable_label=favorable_label,
        drop_sensitive=drop_sensitive or not group_at_decision,
        capacity=capacity,
        group_at_decision=group_at_decision,
        key_column=None,
    )
    names = problem.rows.groups.names
    protected = None if protected_group is None else protected_mask(protected_group, names)
    table = cost_methods(problem)
    chosen = choose_methods(table, methods, estimator, sensitive_columns)
    rule = "group_threshold" if group_at_decision else "group_free"
    limits = [name for name in ("confidence", "capacity") if problem.settings[name] is not None]
    if limits and rule not in chosen:
        text = f" applies to {rule!r}; add that to "
        raise InputError(Parameter(limits[0]), text, Parameter("methods"), ".")
    if estimators is not None and not isinstance(estimators, Mapping):
        raise InputError(f"estimators must map names to classifiers; got {show(estimators)}.")
    for name, further in (estimators or {}).items():
        if name in chosen or (name in table and table[name].runs != "request"):
            raise InputError(f"estimators: {show(name)} names a built-in method; use another name.")
        chosen[name] = Method(str(name), build=lambda *_, model=further: model)
    if param_grid is not None:
        estimator = GridSearchCV(estimator, param_grid, scoring="roc_auc", error_score="raise")
    runs = run_methods(
        chosen,
        estimator,
        problem,
        n_splits=n_splits,
        test_size=test_size,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return assemble(runs, problem, protected, rule if limits else None)
