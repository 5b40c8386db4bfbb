"""The steps of an audit, from a source of rows to its result."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number
from fairkit._core.constraints import Constraint
from fairkit._core.costs import cost_by_group
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.rate_tables import rate_columns
from fairkit._io.costs import match_groups
from fairkit.auditing._attributes import (
    FAVORABLE,
    MEAN,
    Attribute,
    find_attributes,
    mean_amounts,
    named_references,
)
from fairkit.auditing._batches import BatchSource
from fairkit.auditing._comparisons import POSITIONS, compare_groups, judge_four_fifths
from fairkit.auditing._contingency import ContingencyTable
from fairkit.auditing._controls import Controls
from fairkit.auditing._counting import Counter, Counts
from fairkit.auditing._estimates import columns
from fairkit.auditing._gaps import check_gap, gap_table
from fairkit.auditing._groups import NOT_MET, Bonferroni, GroupEstimates, group_table
from fairkit.auditing._labels import Labels, are_amounts
from fairkit.auditing._periods import SegmentOrder, order_segments
from fairkit.auditing._probabilities import ProbabilityAttribute
from fairkit.auditing._result import AuditResult
from fairkit.auditing._scores import Scores
from fairkit.auditing._segments import compare_segments
from fairkit.auditing._settings import Settings
from fairkit.auditing._setup import decision_rule, describe_setup
from fairkit.auditing._sources import Source, TooManyValues


def analyze(source: Source, notes: list[Warning]) -> AuditResult:
    """Count the rows, and compute the tables. What the user should know is added to `notes`."""
    settings = source.settings
    table = _first_pass(source, notes)
    labels = Labels(table, notes)
    is_reversed = labels.positive_is_favorable is False
    attributes: list[Attribute] = [ProbabilityAttribute(settings, is_reversed)]
    if settings.sensitive:
        attributes = find_attributes(table.cells, settings, is_reversed, notes)
    named = named_references(settings.reference_group, attributes)
    _check_constraint(settings, attributes[-1])

    scores = None if settings.score is None else Scores(table, labels, notes)
    counter = Counter(table, labels, scores.keys if scores else {})
    first = attributes[0]
    counts = first.count(counter) if isinstance(first, ProbabilityAttribute) else counter.count()
    costs: dict[str, Any] = {}
    if settings.fp_cost is not None:
        costs, counts = _add_costs(counts, attributes[-1])
    overall = _overall(counts, labels, settings)
    order = None
    if settings.by is not None:
        order = order_segments(counts.cells.labels[settings.by], settings.period, settings.latest)
    controls = None
    if settings.controls:
        assert isinstance(source, BatchSource)
        by_row = counter.count({"row": source.row})
        controls = Controls(source.controls(), by_row, attributes, notes)

    estimates = [GroupEstimates(a, counts, named, labels.positive_is_favorable) for a in attributes]
    n_pairs = sum(groups.n_pairs(groups.main) for groups in estimates)
    n_comparisons = sum(groups.n_pairs(name) for groups in estimates for name in groups.compared)
    tests = Bonferroni(n_comparisons * settings.n_families, settings.level)
    verdicts = judge_four_fifths(estimates, tests)
    comparisons = compare_groups(estimates, verdicts, tests)
    result = AuditResult(
        **_group_tables(estimates, scores, controls, tests, n_pairs),
        comparisons=comparisons.drop(columns=POSITIONS),
        four_fifths=None if settings.is_amount else verdicts.drop(columns=POSITIONS),
        gaps=gap_table(estimates, tests),
        n_comparisons=n_comparisons,
        n_pairs=n_pairs,
        overall=overall,
        pos_label=labels.classes[1],
        favorable_label={True: labels.classes[1], False: labels.classes[0], None: None}[
            labels.positive_is_favorable
        ],
        positive_rule="" if settings.is_amount else decision_rule(settings, labels, scores),
        setup=describe_setup(
            settings, labels, scores, costs, controls.is_number if controls else {}
        ),
        source=source.path,
        settings=settings,
        median=scores.median if scores else None,
        threshold=scores.threshold if scores else None,
    )
    labels.check_score(result.groups)
    _note_groups(estimates, n_pairs, notes)
    if order is not None:
        leading = _leading_pairs(comparisons, verdicts)
        result.segments, result.variation = compare_segments(estimates, leading, order, n_pairs)
    if settings.max_gap is not None:
        result.check = _check(estimates, tests, order)
    return result


def _first_pass(source: Source, notes: list[Warning]) -> ContingencyTable:
    """Count by the decisions' values and, if those turn out to be amounts, again without them."""
    settings, n_notes = source.settings, len(notes)
    if not settings.may_be_amount:
        return ContingencyTable(source, notes)
    try:
        table = ContingencyTable(source, notes)
        if not are_amounts(
            table.cells.labels[settings.decision].unique(), settings.favorable_label
        ):
            return table
    except TooManyValues as error:
        if error.column != settings.decision or not are_amounts(error.values):
            raise
    del notes[n_notes:]
    settings.is_amount = True
    source.reset()
    return ContingencyTable(source, notes)


def _check_constraint(settings: Settings, combined: Attribute) -> None:
    if settings.is_amount and settings.constraint != "demographic_parity":
        raise InputError(
            Parameter("constraint", settings.constraint),
            f" needs decisions of yes or no, and {settings.decision} holds amounts. Leave it out.",
        )
    if settings.max_gap is not None and not settings.is_amount:
        check_number("max_gap", settings.max_gap, low=0, high=1)
        Constraint(settings.constraint).check_groups(combined.groups)


def _add_costs(counts: Counts, combined: Attribute) -> tuple[dict[str, Any], Counts]:
    """Each error's cost as it was meant, and the counts with what the errors cost."""
    meant, by_cell, codes = {}, {}, combined.codes(counts.cells)
    for name in ("fp_cost", "fn_cost"):
        cost = match_groups(name, getattr(combined.settings, name), combined.groups)
        meant[name] = by_cell[name] = cost
        if isinstance(cost, Mapping):
            if (codes == len(combined.groups)).any():
                text = " is given by group, but some rows have none. Leave them out with "
                raise InputError(Parameter(name), text, Parameter("drop_missing", True), ".")
            by_cell[name] = cost_by_group(name, cost, combined.groups)[codes]
    return meant, counts.with_costs(by_cell)


def _overall(counts: Counts, labels: Labels, settings: Settings) -> pd.Series:
    together = np.zeros(len(counts.cells), dtype=int)
    confusion = counts.confusion(together, 1)
    table = pd.DataFrame(rate_columns(confusion, settings.tail))
    if settings.is_amount:
        mean = mean_amounts(counts, together, (1,), settings.tail)
        table = table[["count"]].assign(**columns(MEAN, mean.interval))
    else:
        labels.check_direction(confusion)
    if settings.target is None:
        table = table.filter(regex="^(count|selection_rate|mean)")
    return table.astype(object).iloc[0].rename("all")


def _group_tables(
    estimates: list[GroupEstimates],
    scores: Scores | None,
    controls: Controls | None,
    tests: Bonferroni,
    n_pairs: int,
) -> dict[str, Any]:
    """The tables that have rows for each attribute's groups."""
    settings = estimates[0].settings
    tables: dict[str, list[pd.DataFrame]] = {"groups": [], "thresholds": [], "calibration": []}
    for groups in estimates:
        labelled = groups.attribute.labelled
        own = scores.of(groups.attribute) if scores and settings.sensitive else None
        table = group_table(groups, own, tests)
        if controls is not None:
            adjusted = Bonferroni(n_pairs * settings.n_families, settings.level)
            table = table.join(controls.adjust(groups, adjusted))
        tables["groups"].append(table[(table["n"] > 0) | ~table["is_unknown"]])
        if own is not None:
            is_favorable = bool(groups.positive_is_favorable)
            tables["thresholds"].append(labelled(own.thresholds(groups.candidates, is_favorable)))
            if settings.target is not None:
                tables["calibration"].append(labelled(own.calibration()))
    return {name: _stack(parts) for name, parts in tables.items() if parts}


def _note_groups(estimates: list[GroupEstimates], n_pairs: int, notes: list[Warning]) -> None:
    for groups in estimates:
        if groups.lacks_named_reference:
            text = f" has no rows by {groups.attribute.name}, so another group takes its place."
            notes.append(FairnessWarning(Parameter("reference_group"), text, kind="reference"))
    if not n_pairs:
        size = estimates[0].settings.min_size
        text = f"No two groups have {size} rows, so no gap is judged. Use more rows, or a lower "
        notes.append(FairnessWarning(text, Parameter("min_group_size"), ".", kind="small_group"))


def _leading_pairs(comparisons: pd.DataFrame, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The comparisons that the findings lead with, for each attribute."""
    clear = comparisons[comparisons["is_clear"]]
    if clear.empty:
        return comparisons.sort_values("z", ascending=False, kind="stable").head(1)
    breaches = verdicts[verdicts["verdict"] == NOT_MET].assign(rate=FAVORABLE)
    firsts = clear.drop_duplicates("position")[POSITIONS]
    pairs = clear.merge(firsts).groupby("position").head(2), breaches.drop_duplicates("position")
    return _stack(table[[*POSITIONS, "rate"]] for table in pairs)


def _check(
    estimates: list[GroupEstimates], tests: Bonferroni, order: SegmentOrder | None
) -> dict[str, Any]:
    if order is None or not estimates[0].settings.latest:
        return check_gap(estimates, tests)
    is_latest = order.codes == len(order.names) - 1
    return check_gap([groups.subset(is_latest) for groups in estimates], tests, order.names[-1])


def _stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    tables = list(tables)
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
