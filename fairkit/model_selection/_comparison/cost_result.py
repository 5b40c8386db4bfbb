"""The result of the cost study, and how the splits' trials add up to it."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairkit._core.constraints import SELECTION, is_within
from fairkit._core.counts import FN, FP, TN, TP, ConfusionCounts
from fairkit._core.groups import group_index
from fairkit._core.typing import Array
from fairkit._meta.base import warn_all
from fairkit.model_selection._comparison.problem import ClassificationProblem
from fairkit.model_selection._comparison.result import StudyResult
from fairkit.model_selection._comparison.runner import Runs
from fairkit.model_selection._comparison.splits import paired_with, summarize

_ERRORS = ["false_positives", "false_negatives"]
_MEASURES = ["cost", "gap", "signed_gap", "auroc", "auprc", "balanced_accuracy", "f1"]
_MEASURES += ["impact_ratio", "selection_rate"]


@dataclass(frozen=True, repr=False, kw_only=True)
class CostOfFairness(StudyResult):
    """What :func:`cost_of_fairness` found. All measures are on test rows; costs are per row.

    Intervals are at 95% and, like the p-values, allow for the overlap of the splits.
    Read more in the :doc:`guide </guides/price-of-fairness>`.

    Attributes
    ----------
    summary : DataFrame
        A row per method: the means of ``cost``, ``price`` (cost above ``cost_tuned``), ``gap``,
        ``signed_gap``, ``auroc``, ``auprc``, ``balanced_accuracy``, ``f1``, ``impact_ratio`` (the
        lowest group's share of favourable decisions over the highest's; NaN if a split favoured
        nobody) and ``selection_rate``, each with ``_low`` and ``_high``; and
        ``within_tolerance``, the share of splits whose test gap was.
    comparison : DataFrame
        Each method minus ``default``, indexed by method and measure: ``difference``, ``low``,
        ``high`` and ``p``.
    breakdown : DataFrame
        That change in cost by method and group: ``false_positives``, ``false_negatives`` and
        their ``total``. A method's rows add up to its change.
    favorable_rates : DataFrame
        The share of each group (rows) to which each method (columns) gives the favourable label.
    frontier : DataFrame
        ``gap``, ``cost`` and ``price`` of the cheapest group thresholds, without `confidence`, at
        each ``tolerance``. For :class:`~fairkit.plotting.FrontierDisplay`.
    splits : DataFrame
        The measures, indexed by method and split.
    fair_method : str or None
        The cheapest method that met the tolerance, or else the fairest. A rule must meet it on
        the rows that chose it, in every split; any other method on test rows, on average. With
        `confidence` or `capacity` it is ``group_threshold`` or ``group_free``.
    fair_estimator : estimator or None
        That method, ready to be fitted on all rows.
    constraint, tolerance, confidence, protected_group
        What was asked for, and the groups on the protected side.
    warnings : list of str
        What the rules warned of, once for all splits.
    methods : DataFrame
        Each method's ``label``, its ``description``, and whether its rule ``uses_groups``.
    small_groups : list
        The groups that are too small to be held to the tolerance. No gap counts them.
    has_small_group : bool
        Whether another group is too small to tell a gap of the tolerance's size from noise.
    meets_tolerance : bool
        Whether `fair_method` met the tolerance, or only came closest.
    group_at_decision : bool
        If False, no method reads the group, and ``blinded`` takes the place of ``default``.
    capacity : float, dict or None
        The largest share that may be predicted positive, or get each decision.
    group_rates : DataFrame
        By method and group: the ``selection_rate``, the ``accuracy``, and the shares of the
        group's rows that are ``false_positives`` and ``false_negatives``.
    decision_rates : DataFrame or None
        With a table of costs or several labels: by method and group, the share that gets each
        decision. The other tables then take the favourable decision and label as the positive ones.
    alternatives : DataFrame or None
        Without the group at decision: each method, and the group-free rule at each ``tolerance``,
        with its ``cost``, ``gap`` and ``impact_ratio``; whether it was shown to be ``fairer`` than
        the current model; and whether it ``beats_current``: fairer, at no higher mean cost.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from fairkit.datasets import make_lending
    >>> from fairkit.model_selection import cost_of_fairness
    >>> X, y = make_lending(random_state=0, return_X_y=True)
    >>> settings = {"sensitive_columns": "protected", "fp_cost": 3, "fn_cost": 1, "n_splits": 2}
    >>> result = cost_of_fairness(GaussianNB(), X, y, **settings)
    >>> float(result.summary.at["cost_tuned", "price"])
    0.0
    """

    loss, price_column = "cost", "price"

    favorable_rates: pd.DataFrame
    group_rates: pd.DataFrame
    decision_rates: pd.DataFrame | None
    alternatives: pd.DataFrame | None
    constraint: Any
    confidence: float | None
    capacity: Any
    protected_group: Any

    def _tested(self) -> pd.DataFrame:
        change = self.comparison.xs("cost", level="measure").add_prefix("cost_change_")
        change = change.rename(columns={"cost_change_difference": "cost_change"})
        return self.summary.join(change).fillna(dict.fromkeys(change, 0.0) | {"cost_change_p": 1})


def assemble(
    runs: Runs, problem: ClassificationProblem, protected: Array | None, rule: str | None
) -> CostOfFairness:
    """Put the splits together. `rule` is the fair method, if only one can be."""
    groups, settings, tolerance = problem.rows.groups, problem.settings, problem.rule.tolerance
    totals = {name: _mean_shares([t.outcome for t in own]) for name, own in runs.trials.items()}
    sides = _sign_gaps(runs, problem, totals[runs.baseline], protected)
    measures = [name for name in _MEASURES if name in runs.trials[runs.baseline][0].measures]
    tables = runs.tables(measures, {"price": "cost"}, "cost_tuned")
    summary, gaps = tables["summary"], tables["splits"]["gap"]
    summary["within_tolerance"] = is_within(gaps, tolerance).groupby("method").mean()

    candidates = runs.fair_methods if rule is None else [rule]
    meeting = [name for name in candidates if _meets(runs, name, summary, tolerance)]
    # To favour nobody leaves no gap, and is the last resort.
    meeting = [name for name in meeting if pd.notna(summary.at[name, "impact_ratio"])] or meeting
    ranking = summary.loc[meeting, "cost"] if meeting else summary.loc[candidates, "gap"]
    fair_method = ranking.idxmin() if candidates else None
    fair_estimator = None if fair_method is None else clone(runs.estimators[fair_method])
    if fair_method == "reject_option" and len(groups) > 2:
        fair_estimator.set_params(protected_group=sides)  # type: ignore[union-attr]

    index = group_index(groups.names, groups.columns)
    rates = _group_rates(totals, index)
    selected = pd.DataFrame({name: rates.loc[name, SELECTION] for name in totals})
    is_favorable = problem.constraint.positive_is_favorable or not problem.decisions.is_binary
    findings = runs.warnings()
    warn_all(findings.values())
    return CostOfFairness(
        **tables,
        breakdown=_breakdown(totals, index),
        favorable_rates=selected if is_favorable else 1 - selected,
        fair_method=fair_method,
        fair_estimator=fair_estimator,
        constraint=problem.constraint.name,
        tolerance=tolerance,
        **problem.keywords("confidence", "capacity", "group_at_decision"),
        protected_group=sides[0] if len(sides) == 1 else sides,
        warnings=list(map(str, findings.values())),
        small_groups=problem.small_groups,
        has_small_group="too_few_rows" in findings,
        meets_tolerance=bool(meeting),
        group_rates=rates,
        decision_rates=_decision_rates(runs, problem, index) if problem.has_cost_table else None,
        alternatives=None if settings["group_at_decision"] else _alternatives(runs),
    )


def _sign_gaps(
    runs: Runs, problem: ClassificationProblem, baseline: ConfusionCounts, protected: Array | None
) -> list[Any]:
    """Add the signed gap to each trial, where there is one. Return the protected groups."""
    constraint, names = problem.constraint, problem.rows.groups.names
    if not problem.decisions.is_binary:
        return []
    protected = problem.disadvantaged(baseline) if protected is None else protected
    for trial in chain(*runs.trials.values()):
        trial.measures["signed_gap"] = constraint.signed_gap(trial.outcome, protected)
    return [name for name, flag in zip(names, protected, strict=True) if flag]


def _decision_rates(runs: Runs, problem: ClassificationProblem, index: pd.Index) -> pd.DataFrame:
    tables = {}
    for name, trials in runs.trials.items():
        if "decision_shares" in trials[0].fitted:
            shares = sum(trial.fitted["decision_shares"] for trial in trials)
            table = pd.DataFrame(shares, index, problem.decisions.names)
            tables[name] = table.div(table.sum(axis=1), axis=0)
    return pd.concat(tables, names=["method", *index.names])


def _mean_shares(counts: list[ConfusionCounts]) -> ConfusionCounts:
    """The cells' weights and costs per test row, averaged over the splits."""
    shares: dict[str, Any] = {
        name: np.mean([own.sums()[name] / own.weight.sum() for own in counts], axis=0)
        for name in ("weight", "cost")
    }
    return replace(counts[0], **shares)


def _breakdown(totals: dict[str, ConfusionCounts], index: pd.Index) -> pd.DataFrame:
    costs = {name: total.sums()["cost"] for name, total in totals.items()}
    before, changes = costs.pop(next(iter(costs))), {}
    for name, after in costs.items():
        by_error = pd.DataFrame((after - before)[:, [FP, FN]], index, _ERRORS)
        changes[name] = by_error.assign(total=(after - before).sum(axis=1))
    return pd.concat(changes, names=["method", *index.names])


def _group_rates(totals: dict[str, ConfusionCounts], index: pd.Index) -> pd.DataFrame:
    tables = {}
    for name, total in totals.items():
        cells = pd.DataFrame(total.weight, index)
        cells = cells.div(cells.sum(axis=1), axis=0)  # NaN for a group that is never tested
        rates = {SELECTION: cells[FP] + cells[TP], "accuracy": cells[TN] + cells[TP]}
        tables[name] = pd.DataFrame(rates | dict(zip(_ERRORS, (cells[FP], cells[FN]), strict=True)))
    return pd.concat(tables, names=["method", *index.names])


def _meets(runs: Runs, name: str, summary: pd.DataFrame, tolerance: float) -> bool:
    on_average = is_within(summary.at[name, "gap"], tolerance)
    return all(trial.fitted.get("met", on_average) for trial in runs.trials[name])


def _alternatives(runs: Runs) -> pd.DataFrame:
    methods, points = runs.by_split(), runs.frontier_by_split()
    assert points is not None
    names = {tolerance: f"group_free at {tolerance:g}" for tolerance in points.index.unique(0)}
    points = points.rename(names, level="tolerance")
    splits = pd.concat([methods, points])[["cost", "gap", "impact_ratio"]]
    means = summarize(splits, runs.test_size)[list(splits)].rename_axis("candidate")
    # The frontier ends in the cost-tuned rule, and passes through the fair one.
    means = means[~means.duplicated() | means.index.isin(runs.trials)]
    changes = paired_with(splits, runs.baseline, runs.test_size)
    fairer = (changes.xs("gap", level="measure")["high"] < 0).reindex(means.index, fill_value=False)
    fairer &= means["impact_ratio"].notna()  # to favour nobody is no alternative
    return means.assign(
        tolerance=pd.Series({name: tolerance for tolerance, name in names.items()}),
        fairer=fairer,
        beats_current=fairer & (means["cost"] <= means["cost"].iloc[0]),
    )
