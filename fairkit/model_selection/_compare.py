"""From a table to a comparison of fair models, and the best of them ready to deploy."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from fairkit._core.checks import check_choice, listing, show
from fairkit._core.columns import as_keys
from fairkit._core.constraints import default_tolerance
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.fitting import is_share
from fairkit._core.groups import resolve_groups
from fairkit._core.parallel import RandomState
from fairkit._io.costs import (
    cost_entries,
    describe_cost,
    match_costs,
    match_group,
    match_groups,
    read_costs,
)
from fairkit._io.labels import default_positive, find_value, match_value, outcome_labels
from fairkit._io.text import join_words
from fairkit.model_selection._cost_result import CostOfFairness
from fairkit.model_selection._cost_study import cost_of_fairness
from fairkit.model_selection._deployment import deployable, use_of_groups
from fairkit.model_selection._learners import table_model
from fairkit.model_selection._regression_result import ErrorOfFairness
from fairkit.model_selection._regression_study import error_of_fairness
from fairkit.model_selection._table import Columns, StudyTable, study_table
from fairkit.model_selection._verdict import better_candidate

_LEAK = FairnessWarning(
    "The model is all but perfect. If a column gives the target away, leave it out with ",
    Parameter("drop"),
    ".",
)


@dataclass(frozen=True, repr=False)
class Comparison:
    """What :func:`compare` found. :func:`~fairkit.reports.save_report` writes it to a folder.

    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Attributes
    ----------
    study : CostOfFairness or ErrorOfFairness
        The methods' measures on test rows; ``study.results`` is the main table.
    model : Pipeline or None
        The fair model, fitted on all rows. It predicts from a data frame of new rows.
    title : str
        The table, its size and the learner.
    setup : list of str
        What was run on what, in sentences.
    warnings : list of str
        What the study warned of, and what its figures suggest about the table.
    source : Path or None
        The file that was read.
    use_of_groups : str
        Whether `model` reads the group when it decides, and how many decisions that changes.

    Examples
    --------
    >>> from fairkit.datasets import make_lending
    >>> from fairkit.model_selection import compare
    >>> loans = make_lending(quality_mean={"protected": 0.6, "other": 0.8}, random_state=0)
    >>> found = compare(loans, fp_cost=2, fn_cost=1, model="lasso", n_splits=2)
    >>> found.study.summary.index[0]
    'default'
    """

    study: CostOfFairness | ErrorOfFairness
    model: Pipeline | None
    title: str
    setup: list[str]
    warnings: list[str]
    source: Path | None
    use_of_groups: str = ""
    #: Writes the call that repeats the comparison with some settings changed.
    rerun: Callable[[dict[str, Any]], str] | None = None

    @property
    def alternative(self) -> dict[str, Any] | None:
        """The settings that save a candidate which beats the current model, where `model` does not.

        Such a candidate is fairer and costs no more, but misses the tolerance.
        """
        if (name := better_candidate(self.study)) is None:
            return None
        assert isinstance(self.study, CostOfFairness) and self.study.alternatives is not None
        tolerance = 1.0 if name == "cost_tuned" else self.study.alternatives.at[name, "tolerance"]
        if pd.isna(tolerance):
            return {"methods": name}
        unsure = {"confidence": None} if self.study.confidence else {}
        return {"methods": "group_free", "tolerance": float(tolerance), **unsure}

    def __repr__(self) -> str:
        return f"{self.title}\n{self.study!r}"


def compare(
    data: Any,
    *,
    target: str | None = None,
    sensitive: str | Sequence[str] = (),
    task: str = "classification",
    fp_cost: Any = None,
    fn_cost: Any = None,
    costs: Any = None,
    pos_label: Any = None,
    favorable_label: Any = None,
    protected_group: Any = None,
    constraint: str = "demographic_parity",
    tolerance: float | None = None,
    confidence: float | None = None,
    capacity: float | Mapping[Any, float] | None = None,
    group_at_decision: bool = True,
    drop: str | Sequence[str] = (),
    drop_missing: bool = False,
    weight: str | None = None,
    model: str = "xgboost",
    methods: str | Sequence[str] | None = None,
    n_splits: int = 30,
    cv: Any = None,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
    **reading: Any,
) -> Comparison:
    """Find what fairness costs on a table, and fit the fair model: all of ``fairkit compare``.

    For a model of your own, use :func:`cost_of_fairness` or :func:`error_of_fairness`.
    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Parameters
    ----------
    data : path, DataFrame or Bunch
        The table. A Bunch from :mod:`fairkit.datasets` brings its own target, groups and costs.
    target : str
        The column to predict.
    sensitive : str or list of str
        The column of the groups; several give their combinations.
    task : {"classification", "regression"}, default="classification"
        Whether the target has labels or is an amount. Costs, labels, `protected_group`,
        `constraint`, `confidence` and `capacity` are for classification.
    fp_cost, fn_cost : number, mapping from group to number, or column name, optional
        The cost of a false positive and of a false negative; by default 1.
    costs : path, dict or DataFrame, optional
        In their place, a table with a row for each decision and a column for each true label. A
        cell is a number, negative for a gain, or a column name. A target with more than two labels
        needs one.
    pos_label : label, optional
        The label that counts as positive; by default the last when sorted or, of SPSS or Stata
        value labels, "Yes" or else that of the higher code.
    favorable_label : label, optional
        The label, or the decision, that people want; by default the positive label.
    protected_group : group or list of groups, optional
        The side that reject option favours; by default the disadvantaged groups.
    constraint : str, default="demographic_parity"
        Which gap to bound; see :doc:`/constraints`.
    tolerance : float, optional
        The largest gap allowed: by default 0.02, but 0.2 (the 80% rule) for
        ``"disparate_impact"`` and 0.05 for regression.
    confidence : float, optional
        Guarantee the tolerance on new data with this probability.
    capacity : float or dict, optional
        The largest share of rows that may be predicted positive, or get each decision.
    group_at_decision : bool, default=True
        If False, compare only models that never read the group when they decide. The fitted
        model then needs no sensitive column.
    drop : str or list of str
        Columns that the model must not see. They can still hold groups or costs.
    drop_missing : bool, default=False
        Leave out the rows that lack the target, the group, a cost or the weight.
    weight : str, optional
        A column of row weights.
    model : {"xgboost", "lasso", "mlp"}, default="xgboost"
        The learner.
    methods : str or list of str, optional
        The methods of :func:`cost_of_fairness` or :func:`error_of_fairness` to run, or ``"all"``.
    n_splits : int, default=30
        The number of random 80/20 splits.
    cv : float or int, optional
        The share of training rows that chooses a rule (0.2), or a number of folds (5, for
        regression).
    random_state : int, default=0
        One seed gives one result.
    n_jobs : int, optional
        The number of splits to run at once; -1 uses every core.
    verbose : bool, default=False
        Show progress.
    **reading
        Options of :func:`~fairkit.datasets.read_table`, such as `sheet` or `decimal`.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from fairkit.datasets import make_lending
    >>> loans = make_lending(quality_mean={"protected": 0.6, "other": 0.8}, random_state=0)
    >>> found = compare(loans, fp_cost=2, fn_cost=1, model="lasso", n_splits=3)
    >>> found.model.predict(loans.data).shape
    (10000,)
    """
    check_choice("task", task, ["classification", "regression"])
    if isinstance(costs, str | PathLike):
        shared = {name: reading[name] for name in ("decimal", "encoding") if name in reading}
        costs = read_costs(costs, **shared)
    classifying = {
        "fp_cost": fp_cost,
        "fn_cost": fn_cost,
        "costs": costs,
        "pos_label": pos_label,
        "favorable_label": favorable_label,
        "protected_group": protected_group,
        "confidence": confidence,
        "capacity": capacity,
        "constraint": None if constraint == "demographic_parity" else constraint,
    }
    given = {name: value for name, value in classifying.items() if value is not None}
    regression = task == "regression"
    if regression and given:
        text = " is for classification; leave it out of a regression."
        raise InputError(Parameter(next(iter(given))), text)
    entries = cost_entries([fp_cost, fn_cost, costs])
    in_table = list(dict.fromkeys(cost for cost in entries if isinstance(cost, str)))
    columns = Columns(target, as_keys(sensitive), as_keys(drop), weight, in_table)
    table = study_table(
        data, columns, numeric_target=regression, drop_missing=drop_missing, reading=reading
    )
    if not group_at_decision:
        table = replace(table, features=[c for c in table.features if c not in table.sensitive])
    if table.is_simulated and table.sensitive == data.sensitive_columns and costs is None:
        given = {name: data[name] for name in ("fp_cost", "fn_cost") if name in data} | given
    if tolerance is None:
        tolerance = 0.05 if regression else default_tolerance(constraint)

    learner = table_model(
        model, table.X, table.features, n_labels=None if regression else table.y.nunique()
    )
    settings = {
        "sensitive_columns": table.sensitive_columns,
        "tolerance": tolerance,
        "methods": methods,
        "group_at_decision": group_at_decision,
        "n_splits": n_splits,
        "cv": cv if cv is not None else 5 if regression else 0.2,
        "sample_weight": table.weights,
        "random_state": random_state,
        "n_jobs": n_jobs,
        "verbose": verbose,
    }
    settings = settings if regression else _as_in_table(settings | given, table)
    study, setup, findings = (_regress if regression else _classify)(learner, table, settings)
    setup.append(f"Features: {', '.join(table.features)}.")
    if table.n_dropped:
        setup[0] += f" {table.n_dropped:,} rows with a blank in a needed column were left out."
    if table.weights is not None:
        setup.append(f"Rows are weighted by {table.weights.name}.")
    if table.is_simulated:
        setup.append("The data is simulated, so it is no evidence about real people.")
    fitted, use = None, ""
    if study.fair_estimator is not None:
        fitted, of_fit = deployable(study, table, settings.get("favorable_label"), random_state)
        use = use_of_groups(fitted, table)
        findings += of_fit
        if hasattr(fitted[-1], "proxies_"):
            setup.append(
                f"The saved model leaves out: {listing(fitted[-1].proxies_) or 'nothing'}."
            )
    for finding in findings:
        warnings.warn(finding, stacklevel=2)
    title = f"{table.name}: {len(table.X):,} rows, {model}, {n_splits} splits"
    messages = [*study.warnings, *map(str, findings)]
    return Comparison(study, fitted, title, setup, messages, table.source, use)


def _as_in_table(settings: dict[str, Any], table: StudyTable) -> dict[str, Any]:
    """The settings, with labels and groups as the table spells them."""
    groups = resolve_groups(table.X, table.sensitive_columns, None).names
    labels = outcome_labels(table.y.unique().tolist(), table.codes)
    has_table = "costs" in settings
    if len(labels) < 2 or (len(labels) > 2 and not has_table):
        raise InputError(
            Parameter("target"),
            f" {show(table.y.name)} must have two values, but has {len(labels):,}: "
            f"{listing(labels)}. Merge them into two, give a table of ",
            Parameter("costs"),
            " or, for amounts, add ",
            Parameter("task", "regression"),
            ".",
        )
    if has_table:
        settings["costs"] = match_costs(settings["costs"], labels, table.codes)
    if "pos_label" not in settings and len(labels) == 2:
        settings["pos_label"] = default_positive(labels, table.y.name)
    if "favorable_label" not in settings and "pos_label" not in settings:
        text = (
            f"{show(table.y.name)} has {len(labels)} labels. Name the decision that people want as "
        )
        raise InputError(text, Parameter("favorable_label"), ".")
    settings.setdefault("favorable_label", settings.get("pos_label"))
    decisions = list(settings.get("costs", labels))
    for name in filter(settings.__contains__, ("pos_label", "favorable_label")):
        typed, what = str(settings[name]), Parameter(name)
        is_decision = name == "favorable_label" and find_value(typed, labels) is None
        choices = dict.fromkeys([*labels, *decisions]) if is_decision else labels
        settings[name] = match_value(typed, choices, what=what, codes=table.codes)
    if isinstance(capacity := settings.get("capacity"), Mapping):
        what = Parameter("capacity")
        settings["capacity"] = {
            match_value(str(name), decisions, what=what): share for name, share in capacity.items()
        }
    for name in ("fp_cost", "fn_cost"):
        settings[name] = match_groups(name, settings.get(name, 1.0), groups)
    if "protected_group" in settings:
        settings["protected_group"] = _protected(settings["protected_group"], groups)
    return settings


def _classify(
    learner: Any, table: StudyTable, settings: dict[str, Any]
) -> tuple[Any, list[str], list[FairnessWarning]]:
    study = cost_of_fairness(learner, table.X, table.y, **settings)
    guarantee = f", with {study.confidence:.1%} confidence" if study.confidence else ""
    setup = [
        _describe_costs(table, settings),
        f"The constraint is {study.constraint.replace('_', ' ')} within {study.tolerance:g}"
        f"{guarantee}, across the groups of {' × '.join(table.sensitive)}.",
        "Each split tests on 20% of the rows, stratified on label and group. Rules are chosen on "
        f"{_choosing_rows(settings['cv'])}.",
    ]
    is_perfect = "auroc" in study.summary and study.summary["auroc"].max() > 0.995
    return study, setup, [_LEAK] if is_perfect else []


def _describe_costs(table: StudyTable, settings: dict[str, Any]) -> str:
    capacity, favorable = settings.get("capacity"), settings["favorable_label"]
    if "costs" in settings:
        sentences = [f"The target is {table.y.name}, and the favourable outcome is {favorable}."]
        for decision, cost in settings["costs"].items():
            by_label = cost if isinstance(cost, Mapping) else {"any row": cost}
            parts = (f"{describe_cost(own)} for {label}" for label, own in by_label.items())
            sentences.append(f"“{decision}” costs {join_words(parts)}.")
    else:
        fp, fn = describe_cost(settings["fp_cost"]), describe_cost(settings["fn_cost"])
        sentences = [
            f"Positive means {table.y.name} = {settings['pos_label']}, and the favourable outcome "
            f"is {favorable}. A false positive costs {fp}; a false negative {fn}."
        ]
    if isinstance(capacity, Mapping):
        limits = (f"{share:.1%} of the rows may get “{name}”" for name, share in capacity.items())
        sentences.append(f"At most {join_words(limits)}.")
    elif capacity:
        sentences.append(
            f"At most {capacity:.1%} of the rows may be predicted positive; models that are not "
            "built for that are cut to it, highest scores first."
        )
    return " ".join(sentences)


def _protected(typed: Any, groups: list[Any]) -> list[Any]:
    what = Parameter("protected_group")
    named = [typed] if isinstance(typed, tuple) else as_keys(typed)
    meant = {match_group(name, groups, what=what) for name in named}
    for value in meant if isinstance(groups[0], tuple) else ():
        if sum(value in column for column in zip(*groups, strict=True)) > 1:
            raise InputError(
                what,
                f" {show(value)} is a value of more than one ",
                Parameter("sensitive"),
                f" column. Name whole groups, such as {'/'.join(map(str, groups[0]))}.",
            )
    return [g for g in groups if g in meant or (isinstance(g, tuple) and meant.intersection(g))]


def _regress(
    learner: Any, table: StudyTable, settings: dict[str, Any]
) -> tuple[Any, list[str], list[FairnessWarning]]:
    name, n_values = show(table.y.name), table.y.nunique()
    if n_values == 1:
        text = f" {name} is {show(table.y.iloc[0])} in every row, so there is nothing to predict."
        raise InputError(Parameter("target"), text, " Name another column.")
    hidden = not set(table.sensitive) & set(table.features)
    study = error_of_fairness(learner, table.X, table.y, drop_sensitive=hidden, **settings)

    findings = [_LEAK] if study.summary["r2"].iloc[0] > 0.99 else []
    if study.summary["r2"].iloc[0] <= 0:
        findings.append(
            FairnessWarning(
                "The model predicts no better than the mean, so its price of fairness says little. "
                "Look for extreme values of the target, which dominate squared error."
            )
        )
    if n_values == 2:
        text = f"{name} has only two values. For yes-or-no decisions, leave out "
        findings.append(FairnessWarning(text, Parameter("task"), "."))
    setup = [
        f"The target is {table.y.name}. The constraint is demographic parity within "
        f"{study.tolerance:g}, across the groups of {' × '.join(table.sensitive)}.",
        "Each split tests on 20% of the rows, stratified on the group.",
    ]
    if "barycenter" in study.summary.index:
        setup[1] += f" The barycenter is measured on {_choosing_rows(settings['cv'])}."
    return study, setup, findings


def _choosing_rows(cv: Any) -> str:
    share = f"a held-out {cv:.0%} of" if is_share(cv) else f"{cv}-fold out-of-fold scores of"
    return f"{share} the training rows"
