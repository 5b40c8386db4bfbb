"""The passes over the audited rows: where the scores are cut, and each kind's counts."""

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairkit._core.checks import show
from fairkit._core.costs import cost_by_group
from fairkit._core.counts import ConfusionCounts, paid_costs
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._io.costs import match_groups
from fairkit.auditing._kinds import Kinds
from fairkit.auditing._rows import Chunk, Rows
from fairkit.auditing._scores import ScoreBins, sample_scores
from fairkit.auditing._settings import Settings


@dataclass
class Counts:
    """Each kind's counts, and what the scores add.

    In `above_median`, a score above the median stands for a positive decision. `by_row` holds
    every row's kind, decision and weight, where controls need them.
    """

    tally: ConfusionCounts
    costs: list[Any]
    bins: ScoreBins | None = None
    median: float | None = None
    threshold: float | None = None
    above_median: ConfusionCounts | None = None
    by_row: tuple[np.ndarray, ...] = ()


def count(rows: Rows, kinds: Kinds, settings: Settings) -> Counts:
    """Count the rows, after finding any cut that hangs on all the scores."""
    costs = [] if settings.fp_cost is None else _costs(kinds, settings)
    counts = Counts(_empty(len(kinds), bool(costs)), [typed for typed, _ in costs])
    middle = math.nan
    if settings.score is not None:
        middle = _study_scores(rows, kinds, settings, counts)
        counts.above_median = _empty(len(kinds), False)
    by_row = []
    for kind, numbers in _audited(rows, kinds):
        weights, actual = numbers.get(settings.weight), kinds.actual[kind]
        if counts.above_median is not None:
            decided = numbers[settings.score] > middle
            _add(counts.above_median, 4 * kind + decided, weights, None)
        if counts.threshold is not None:
            decided = numbers[settings.score] >= counts.threshold
        elif settings.decision is not None:
            decided = kinds.decided[kind]
        each = [numbers[cost] if isinstance(cost, str) else cost[kind] for _, cost in costs]
        paid = paid_costs(actual, decided, *(c.astype(float) for c in each)) if each else None
        _add(counts.tally, 4 * kind + 2 * actual + decided, weights, paid)
        if settings.controls:
            by_row.append((kind, decided, np.ones(len(kind)) if weights is None else weights))
    _require_weight(counts.tally.weight.sum(), settings)
    counts.by_row = tuple(map(np.concatenate, zip(*by_row, strict=True)))
    return counts


def _audited(rows: Rows, kinds: Kinds) -> Iterator[Chunk]:
    for kind, numbers in rows:
        kind = kinds.position[kind]
        if len(kinds) < len(kinds.position):
            kind, numbers = kind[kind >= 0], {name: numbers[name][kind >= 0] for name in numbers}
        yield kind, numbers


def _require_weight(total: float, settings: Settings) -> None:
    if not total:
        raise InputError(f"Column {show(settings.weight)} is zero in all rows; give some weight.")


def _study_scores(rows: Rows, kinds: Kinds, settings: Settings, counts: Counts) -> float:
    """Fill in the bins, the median and the threshold. Gives the lower of the middle scores."""

    def scores() -> Iterator[tuple[np.ndarray, np.ndarray, Any]]:
        for kind, numbers in _audited(rows, kinds):
            yield kind, numbers[settings.score].astype(float), numbers.get(settings.weight)

    n_rows = int(kinds.counts.sum())
    sample = sample_scores((values for _, values, _ in scores()), n_rows)
    bins = counts.bins = ScoreBins(sample, n_rows, kinds, weighted=settings.weight is not None)
    for chunk in scores():
        bins.add(*chunk)
    _require_weight(total := bins.total_weight, settings)

    # Sums of weights are rounded, so "more than half" needs a margin.
    margin = 1e-12 * total
    places = [(total / 2 - margin, True), (total / 2 + margin, True)]
    if (top := settings.top) is not None:
        if top >= n_rows:
            raise InputError(Parameter("top", top), f" leaves nobody out of {n_rows:,} rows.")
        places.append((top * total - margin, True) if top < 1 else (top, False))
    (upper, _), (lower, _), *cut = bins.scores_at(places, (chunk[1:] for chunk in scores()))
    counts.median, counts.threshold = (upper + lower) / 2, settings.threshold
    if top is not None:
        counts.threshold, reached = cut[0]
        asked = math.ceil(places[-1][0])
        if reached > asked and (settings.weight is None or top >= 1):
            text = (
                f"Scores are tied at {counts.threshold:.15g}, so the top {asked:,} became "
                f"{reached:,.0f} rows: ties are never split."
            )
            warnings.warn(FairnessWarning(text, kind="ties"), stacklevel=2)
    return lower


def _costs(kinds: Kinds, settings: Settings) -> list[tuple[Any, Any]]:
    """Each error's cost as it was meant, and as a column's name or an amount for each kind."""
    costs, combined = [], kinds.attributes[-1]
    for name in ("fp_cost", "fn_cost"):
        cost = each = match_groups(name, getattr(settings, name), combined.groups)
        if isinstance(cost, Mapping):
            if (combined.codes == len(combined.groups)).any():
                text = " is given by group, but some rows have none. Leave them out with "
                raise InputError(Parameter(name), text, Parameter("drop_missing", True), ".")
            each = cost_by_group(name, cost, combined.groups)[combined.codes]
        elif not isinstance(cost, str):
            each = np.full(len(kinds), cost)
        costs.append((cost, each))
    return costs


def _empty(n_kinds: int, with_costs: bool) -> ConfusionCounts:
    sums = np.zeros((5 if with_costs else 2, n_kinds, 4))
    return ConfusionCounts(
        list(range(n_kinds)), ["kind"], np.zeros((n_kinds, 4), dtype=np.int64), *sums
    )


def _add(tally: ConfusionCounts, cells: np.ndarray, weights: Any, paid: np.ndarray | None) -> None:
    weights = None if weights is None else weights.astype(float)
    terms = {"rows": None, "weight": weights, "weight_squared": _times(weights, weights)}
    if paid is not None:
        cost = _times(paid, weights)
        terms |= {"cost": cost, "cost_by_weight": _times(cost, weights), "cost_squared": cost**2}
    rows = np.bincount(cells, minlength=tally.rows.size)
    for name, sums in tally.sums().items():
        added = rows if terms[name] is None else np.bincount(cells, terms[name], sums.size)
        sums += added.reshape(-1, 4)


def _times(values: Any, weights: np.ndarray | None) -> Any:
    return values if weights is None else values * weights
