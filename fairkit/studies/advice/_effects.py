"""The measures that fit a study's kind of answer, and their differences between arms."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.holm import holm
from fairkit.studies._measures.cluster_variance import Estimate, Panel
from fairkit.studies._measures.influence import Influence
from fairkit.studies.advice import _scales
from fairkit.studies.advice._study import Study

BEFORE, UNADVISED = "before the advice", "phases without advice"
SHARES = ("influence", "influence_gap", "weight", "weight_gap")
_LABELS = ["measure", "arm", "against", "net_of"]
_FIGURES = ["value", "value_against", "estimate", "se", "low", "high", "p_unadjusted", "p"]
# The baseline's value on these depends on whose advice is meant.
_OF_ADVICE = ("agreement", "weight", "weight_gap")

#: A measure's value in some rows. The arm says whose advice is meant.
Level = Callable[[np.ndarray, str], Estimate]


class Answers:
    """Retained participants' answers, each under a ``condition``: an arm or the `baseline`.

    The baseline is the control arm. Without one it is the answers before the advice, or else the
    phases without advice, or None.
    """

    def __init__(self, responses: pd.DataFrame, study: Study) -> None:
        self.study = study
        rows = responses[responses["answer"].notna()]
        advised = [number for number, phase in enumerate(study.phases, 1) if phase.advice]
        present = [name for name in study.arms if (rows["arm"] == name).any()]
        self.arms = [name for name in present if study.arms[name].advice and advised]
        controls = [name for name in present if name not in self.arms]
        self.baseline: str | None = " and ".join(controls) or None
        in_phase = rows["phase"].isin(advised) | (not advised)
        rows = rows.assign(
            condition=rows["arm"].where(rows["arm"].isin(self.arms), self.baseline),
            is_main=in_phase,
            is_later=~in_phase & (rows["phase"] > min(advised, default=0)),
        )
        if not controls and (firsts := rows[rows["initial"].notna() & in_phase]).size:
            self.baseline = BEFORE
            blank = dict.fromkeys(["initial", "advice", "confidence"], np.nan)
            firsts = firsts.assign(answer=firsts["initial"], condition=BEFORE, **blank)
            kind = object if study.answer.type == "choice" else float
            kinds = dict.fromkeys(["answer", "initial", "advice"], kind)
            rows = pd.concat([rows.astype(kinds), firsts.astype(kinds)])
        elif not controls and not in_phase.all():
            self.baseline = UNADVISED
            condition = rows["condition"].where(in_phase, UNADVISED)
            rows = rows.assign(condition=condition, is_main=True, is_later=False)
        self.rows = rows = rows.reset_index(drop=True)
        self.conditions = [*filter(None, [self.baseline]), *self.arms]
        self._codes = pd.Index(self.conditions).get_indexer(rows["condition"])
        self._cases = study.cases.index.get_indexer(rows["case"])
        units = _scales.units(study)[self._cases]
        self.panel = Panel(pd.factorize(rows["participant"])[0], units, self._codes)
        self.values = _scales.as_numbers(study, rows["answer"])
        self.protected = rows["group"].isin([_scales.protected_group(study) or ""]).to_numpy()

    def within(self, condition: str, measure: str = "") -> np.ndarray:
        """The rows of one condition that a measure is taken over."""
        phase = self.rows["is_later" if measure == "later_disparity" else "is_main"].to_numpy(bool)
        return phase & (self._codes == self.conditions.index(condition))

    @cached_property
    def performance(self) -> tuple[str, np.ndarray]:
        """The measure of how good an answer is, and its value in each row."""
        answer, truth = self.study.answer, self.rows["truth"]
        if answer.type == "choice":
            return "accuracy", (self.rows["answer"] == truth).to_numpy(dtype=float)
        if _scales.truth_is_event(self.study):
            chances = (self.values - answer.min) / (answer.max - answer.min)
            return "brier", (chances - truth.to_numpy(dtype=float)) ** 2
        return "error", np.abs(self.values - truth.to_numpy(dtype=float))

    def advice(self, arm: str) -> np.ndarray:
        """An arm's advice on each row's case, whether or not it was shown."""
        return self.study.cases[self.study.arms[arm].advice].to_numpy()[self._cases]

    def agrees(self, arm: str) -> np.ndarray:
        """Which answers equal that advice."""
        return self.rows["answer"].to_numpy() == self.advice(arm)

    @cached_property
    def influence(self) -> Influence:
        """The influence of the advice shown, against the baseline."""
        values, advice = (_scales.as_points(self.study, self.rows[n]) for n in ("answer", "advice"))
        return Influence(self.panel, values, advice, self.within(str(self.baseline)), self._cases)

    @cached_property
    def baseline_answers_twice(self) -> bool:
        """Whether there are second thoughts without advice to compare the weight with."""
        return bool(self.baseline and self.rows["initial"][self.within(self.baseline)].count())

    @cached_property
    def measures(self) -> dict[str, Level]:
        """The measures that this study and these answers allow, the main one first."""
        study, rows = self.study, self.rows
        has_sides = _scales.protected_group(study) is not None
        found: dict[str, Level] = {}
        if self.arms and self.baseline:
            found["influence"] = lambda chosen, _: self.influence.estimate(chosen)
        if rows["initial"][rows["advice"].notna()].count():
            found["weight"] = self._weight
        if self.arms and study.answer.type == "choice":
            found["agreement"] = lambda chosen, arm: self.panel.mean(self.agrees(arm), chosen)
        found["answer"] = self._mean(self.values)
        if has_sides:
            found["disparity"] = self._gap(found["answer"])
            if (in_pair := self._in_pair()).any():
                found["pair_disparity"] = self._gap(
                    self._mean(np.where(in_pair, self.values, np.nan))
                )
            if rows["is_later"].any():
                found["later_disparity"] = found["disparity"]
        for name in ("influence", "weight"):
            if name in found and has_sides:
                found[f"{name}_gap"] = self._gap(found[name])
        if study.truth:
            found[self.performance[0]] = self._mean(self.performance[1])
        if rows["confidence"].notna().any():
            found["confidence"] = self._mean(rows["confidence"].to_numpy(float, na_value=np.nan))
        return found

    def effects(self, measures: Iterable[str]) -> pd.DataFrame:
        """Each arm against the baseline and against each earlier arm, with Holm's adjustment."""
        rows = []
        for measure in measures:
            found = list(self._comparisons(measure))
            adjusted = np.array([row["p_unadjusted"] for row in found])
            is_tested = ~np.isnan(adjusted)
            adjusted[is_tested] = holm(adjusted[is_tested])
            rows += [row | {"p": p} for row, p in zip(found, adjusted, strict=True)]
        types = dict.fromkeys(_FIGURES, float) | {"has_lone_case": bool}
        return pd.DataFrame(rows, columns=[*_LABELS, *types]).astype(types)

    def _comparisons(self, measure: str) -> Iterator[dict[str, Any]]:
        level, base = self.measures[measure], self.baseline
        own = {arm: level(self.within(arm, measure), arm) for arm in self.arms}
        gains = {}
        for arm in self.arms:
            if measure.startswith("influence"):  # it is measured from the baseline
                yield self._row([measure, arm, base, ""], own[arm])
            elif measure.startswith("weight") and not self.baseline_answers_twice:
                yield self._row([measure, arm, BEFORE, ""], own[arm])
            elif base and (unaided := level(self.within(base, measure), arm)).used.any():
                yield self._row([measure, arm, base, ""], own[arm], unaided)
                gains[arm] = own[arm] - unaided
        for other, arm in itertools.combinations(self.arms, 2):
            # Two models' advice is not equally easy to agree with unseen.
            is_unlike = self.study.arms[arm].advice != self.study.arms[other].advice
            if is_unlike and measure in _OF_ADVICE and {arm, other} <= gains.keys():
                yield self._row([measure, arm, other, base], gains[arm], gains[other])
            else:
                yield self._row([measure, arm, other, ""], own[arm], own[other])

    def _row(self, labels: list, own: Estimate, other: Estimate | None = None) -> dict[str, Any]:
        """The test of one value less another, or less zero."""
        result = self.panel.infer(own - other if other else own)._asdict()
        is_told = np.isfinite(result["high"] - result["low"]) and not result["has_lone_case"]
        return result | {
            **dict(zip(_LABELS, labels, strict=True)),
            "value": own.value - own.bias,
            "value_against": other.value - other.bias if other else 0.0,
            "p_unadjusted": result["p"] if is_told else np.nan,
        }

    def _mean(self, values: np.ndarray) -> Level:
        return lambda chosen, _: self.panel.mean(values, chosen & ~np.isnan(values))

    def _gap(self, level: Level) -> Level:
        side = self.protected
        return lambda chosen, arm: level(chosen & side, arm) - level(chosen & ~side, arm)

    def _weight(self, chosen: np.ndarray, arm: str) -> Estimate:
        """The mean weight of advice, in which each answer counts by its squared distance."""
        first, advice, final = self.rows["initial"], self.advice(arm), self.rows["answer"]
        if self.study.answer.type == "choice":
            pull, move = (first != advice).to_numpy(float), (final == advice).to_numpy(float)
        else:
            pull, move = ((x - first).to_numpy(float) for x in (advice, final))
        chosen = chosen & first.notna().to_numpy() & (pull != 0)
        return self.panel.mean(move / np.where(chosen, pull, 1), chosen, pull**2)

    def _in_pair(self) -> np.ndarray:
        """The rows whose twin, on the other side of the gap, the person answered in that phase."""
        keys = ["participant", "condition", "phase", "pair"]
        sides = self.rows.assign(side=self.protected).groupby(keys)["side"]
        return (sides.transform("nunique") == 2).to_numpy()
