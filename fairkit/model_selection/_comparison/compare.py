"""From a table to a comparison of fair models, and the best of them ready to deploy."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from fairkit._core.checks import check_choice, listing
from fairkit._core.columns import as_keys
from fairkit._core.constraints import default_tolerance
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState
from fairkit._io.costs import (
    cost_entries,
    read_costs,
)
from fairkit.model_selection._comparison.cost_result import CostOfFairness
from fairkit.model_selection._comparison.cost_study import cost_of_fairness
from fairkit.model_selection._comparison.deployment import deployable, use_of_groups
from fairkit.model_selection._comparison.regression_result import ErrorOfFairness
from fairkit.model_selection._comparison.regression_study import error_of_fairness
from fairkit.model_selection._comparison.setup_notes import describe_setup, doubts_about
from fairkit.model_selection._comparison.table import ColumnRoles, study_table
from fairkit.model_selection._comparison.typed_settings import match_settings
from fairkit.model_selection._comparison.verdict import better_candidate
from fairkit.model_selection._learners import table_model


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
    rerun : callable or None
        For a comparison that the command made: writes that command with some settings changed.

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
    columns = ColumnRoles(target, as_keys(sensitive), as_keys(drop), weight, in_table)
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
    study: CostOfFairness | ErrorOfFairness
    if regression:
        hidden = not set(table.sensitive) & set(table.features)
        study = error_of_fairness(learner, table.X, table.y, drop_sensitive=hidden, **settings)
    else:
        settings = match_settings(settings | given, table)
        study = cost_of_fairness(learner, table.X, table.y, **settings)
    setup, findings = describe_setup(study, table, settings), doubts_about(study, table)
    fitted, use = None, ""
    if study.fair_estimator is not None:
        fitted, of_fit = deployable(study, table, settings.get("favorable_label"), random_state)
        if "costs" in settings:
            wanted = fitted[-1].favorable_decision_
            setup[0] += (
                f" “{wanted}” counts as the decision that people want, in impact ratios and in "
                "reasons. If it is not, name another as the favourable label."
            )
        use = use_of_groups(fitted, table, study.small_groups)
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
