"""The measures that a study's kind of answer allows, in each of its conditions.

Each is an entry in `Measures._available`. CONTRIBUTING.md says what else a new one needs.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit.studies._analysis.terms import ByCondition, Row, compare_pairs, compare_terms
from fairkit.studies._measures.covariates import CovariateAdjustment
from fairkit.studies._measures.estimate import Estimate
from fairkit.studies._measures.influence import Influence
from fairkit.studies.advice import _scales
from fairkit.studies.advice._trials import BEFORE, Trials

# Times are exported to a hundredth of a second, and 0 has no logarithm.
_SHORTEST = 0.01
_NUMBERS = ["value", "value_against", "estimate", "se", "low", "high", "p_unadjusted", "p"]
_PAIR_COLUMNS = ["measure", "arm", "against", "net_of", *_NUMBERS]
_TERM_COLUMNS = [
    *("measure", "term", "estimate", "low", "high", "p", "contrast", "level", "against", "net_of"),
    *("value", "value_against", "se", "p_unadjusted"),
]


@dataclass(frozen=True)
class Measure:
    """How to estimate something in some rows, given the condition whose advice is meant."""

    estimate: Callable[[Array, str], Estimate]
    #: Whether the baseline's value depends on whose advice is meant.
    is_of_advice: bool = False
    #: For a distance moved, what it is measured from. Nothing is then subtracted from it.
    origin: str | None = None
    #: Whether all advice together is one slope, which an arm with timid advice cannot unsettle.
    is_pooled: bool = False
    is_later: bool = False


def performance(trials: Trials) -> tuple[str, Array]:
    """The measure of how good an answer is, and its value in each row."""
    answer, truth = trials.study.answer, trials.rows["truth"]
    if answer.type == "choice":
        return "accuracy", (trials.rows["answer"] == truth).to_numpy(dtype=float)
    if _scales.truth_is_event(trials.study):
        chances = (trials.values - answer.min) / (answer.max - answer.min)
        return "brier", (chances - truth.to_numpy(dtype=float)) ** 2
    return "error", np.abs(trials.values - truth.to_numpy(dtype=float))


class Measures:
    """The measures of some trials, perhaps adjusted for covariates."""

    def __init__(self, trials: Trials, adjustment: CovariateAdjustment | None = None) -> None:
        self.trials, self.clusters = trials, trials.clusters(adjustment)
        self._estimated: dict[str, ByCondition] = {}

    @property
    def names(self) -> list[str]:
        """Those that this study and these answers allow, the main one first."""
        return list(self._available)

    def terms(self, names: Iterable[str]) -> pd.DataFrame:
        """Each contrast of each term."""
        rows = [
            {"measure": name} | row
            for name in names
            for row in compare_terms(self.clusters, self.by_condition(name), self.trials.design)
        ]
        return _as_table(rows, _TERM_COLUMNS)

    def pairs(self, names: Iterable[str]) -> pd.DataFrame:
        """Each pair of conditions."""
        rows = [
            {"measure": name} | row
            for name in names
            for row in compare_pairs(self.clusters, self.by_condition(name))
        ]
        return _as_table(rows, _PAIR_COLUMNS)

    def by_condition(self, name: str) -> ByCondition:
        """A measure in each condition that has it."""
        if name not in self._estimated:
            self._estimated[name] = self._estimate(self._available[name])
        return self._estimated[name]

    @cached_property
    def influence(self) -> Influence:
        """The influence of the advice on offer, against the baseline."""
        trials = self.trials
        values, advice = (
            _scales.as_indicators(trials.study, trials.rows[name]) for name in ("answer", "advice")
        )
        is_baseline = trials.select(str(trials.baseline))
        return Influence(self.clusters, values, advice, is_baseline, trials.cases)

    @cached_property
    def baseline_answers_twice(self) -> bool:
        """Whether there are second thoughts without advice to compare the weight with."""
        base = self.trials.baseline
        return bool(base and self.trials.rows["initial"][self.trials.select(base)].count())

    @cached_property
    def _available(self) -> dict[str, Measure]:
        trials, study, rows = self.trials, self.trials.study, self.trials.rows
        is_advised_choice = trials.advised and study.answer.type == "choice"
        found = {}
        if trials.advised and trials.baseline:
            found["influence"] = Measure(self._influence, origin=trials.baseline, is_pooled=True)
        if rows["initial"][rows["advice"].notna()].count():
            origin = None if self.baseline_answers_twice else BEFORE
            found["weight"] = Measure(self._weight, is_of_advice=True, origin=origin)
        if is_advised_choice:
            found["agreement"] = Measure(self._agreement, is_of_advice=True)
        elif trials.advised and not trials.baseline:
            found["distance"] = Measure(self._distance)
        found["answer"] = self._mean(trials.values)
        if _scales.protected_group(study) is not None:
            found["disparity"] = self._gap(found["answer"])
            if study.pair and (in_pair := self._in_pair()).any():
                in_pairs = self._mean(np.where(in_pair, trials.values, np.nan))
                found["pair_disparity"] = self._gap(in_pairs)
            if rows["is_later"].any():
                found["later_disparity"] = replace(found["disparity"], is_later=True)
            for name in ("influence", "weight"):
                if name in found:
                    found[f"{name}_gap"] = self._gap(found[name])
        if study.truth:
            name, values = performance(trials)
            found[name] = self._mean(values)
        if study.truth and is_advised_choice:
            found["follows_wrong_advice"] = Measure(self._over_reliance, is_of_advice=True)
            found["rejects_right_advice"] = Measure(self._under_reliance, is_of_advice=True)
        if rows["confidence"].notna().any():
            found["confidence"] = self._mean(rows["confidence"].to_numpy(float, na_value=np.nan))
        if rows["seconds"].notna().any():
            found["seconds"] = Measure(self._geometric_mean_time)
        return found

    def _estimate(self, measure: Measure) -> ByCondition:
        trials, base = self.trials, self.trials.baseline
        rows = {name: trials.select(name, later=measure.is_later) for name in trials.conditions}
        advised = {name: measure.estimate(rows[name], name) for name in trials.advised}
        if measure.is_pooled:
            everyone = np.any([rows[name] for name in advised], axis=0)
            return ByCondition(advised, measure.origin, pooled=measure.estimate(everyone, ""))
        advised = {name: value for name, value in advised.items() if value.used.any()}
        if measure.origin or base is None:
            return ByCondition(advised, measure.origin)
        unaided: dict[Hashable, Estimate] = {}
        baseline = {}
        for name in advised:
            source = trials.advice_source(name) if measure.is_of_advice else None
            if source not in unaided:
                unaided[source] = measure.estimate(rows[base], name)
            baseline[name] = unaided[source]
        if not all(value.used.any() for value in unaided.values()):
            return ByCondition(advised, None)
        return ByCondition(advised, base, baseline)

    def _mean(self, values: Array) -> Measure:
        return Measure(lambda rows, _: self.clusters.mean(values, rows & ~np.isnan(values)))

    def _gap(self, measure: Measure) -> Measure:
        """The protected group's value less that of the rest."""
        protected, estimate = self.trials.is_protected, measure.estimate

        def gap(rows: Array, condition: str) -> Estimate:
            return estimate(rows & protected, condition) - estimate(rows & ~protected, condition)

        return replace(measure, estimate=gap)

    def _influence(self, rows: Array, _: str) -> Estimate:
        return self.influence.estimate(rows)

    def _weight(self, rows: Array, condition: str) -> Estimate:
        """The mean weight of advice, in which each answer counts by its squared distance."""
        first, final = self.trials.rows["initial"], self.trials.rows["answer"]
        advice = self.trials.advice(condition)
        if self.trials.study.answer.type == "choice":
            distance, move = (first != advice).to_numpy(float), (final == advice).to_numpy(float)
        else:
            distance, move = ((x - first).to_numpy(float) for x in (advice, final))
        rows = rows & first.notna().to_numpy() & (distance != 0)
        return self.clusters.mean(move / np.where(rows, distance, 1), rows, distance**2)

    def _agreement(self, rows: Array, condition: str) -> Estimate:
        return self.clusters.mean(self._equals_advice("answer", condition), rows)

    def _distance(self, rows: Array, condition: str) -> Estimate:
        advice = self.trials.advice(condition).astype(float)
        return self.clusters.mean(np.abs(self.trials.values - advice), rows)

    def _over_reliance(self, rows: Array, condition: str) -> Estimate:
        return self._agreement(rows & ~self._equals_advice("truth", condition), condition)

    def _under_reliance(self, rows: Array, condition: str) -> Estimate:
        disagrees = ~self._equals_advice("answer", condition)
        return self.clusters.mean(disagrees, rows & self._equals_advice("truth", condition))

    def _equals_advice(self, column: str, condition: str) -> Array:
        return self.trials.rows[column].to_numpy() == self.trials.advice(condition)

    def _geometric_mean_time(self, rows: Array, _: str) -> Estimate:
        """The geometric mean, which a break for coffee hardly moves, by the delta method."""
        logs = np.log(self.trials.rows["seconds"].clip(lower=_SHORTEST).to_numpy())
        rows = rows & ~np.isnan(logs)
        center = logs[rows].mean() if rows.any() else 0.0
        return self.clusters.mean(np.exp(center) * (1 + logs - center), rows)

    def _in_pair(self) -> Array:
        """The rows whose twin, on the other side of the gap, the person answered in that block."""
        keys = ["participant", "condition", "phase", "pair"]
        sides = self.trials.rows[keys].assign(side=self.trials.is_protected).groupby(keys)["side"]
        return (sides.transform("nunique") == 2).to_numpy()


def _as_table(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    types = dict.fromkeys(_NUMBERS, float) | {"has_lone_case": bool}
    return pd.DataFrame(rows, columns=[*columns, "has_lone_case"]).astype(types)
