"""An advice study's findings, the meanings of its measures and its methods, in sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.measures import measure_title
from fairkit._core.text import join_words
from fairkit.studies._analysis.terms import ADVICE
from fairkit.studies._analysis.wording import SHARE, Unit, capitalized
from fairkit.studies._measures.estimate import ROUNDING
from fairkit.studies.advice import _scales
from fairkit.studies.advice._pairs import differing
from fairkit.studies.advice._results import SHOWN, UNTESTED, Results
from fairkit.studies.advice._trials import BEFORE

DISPARITIES = ("disparity", "pair_disparity", "later_disparity")
_GAPS = (*DISPARITIES, "influence_gap", "weight_gap")
# The weight is last, as it alone may hold second thoughts though there is a control arm.
_MOVEMENTS = ("influence", "agreement", "weight")
_PERFORMANCE = ("accuracy", "error", "brier")
_UNITS = {"brier": Unit(3), "confidence": Unit(2), "seconds": Unit(1, suffix=" s")}
_FAMILIES = {"gaussian": "linear", "binomial": "logistic", "ordinal": "cumulative logit"}


class Wording:
    """Puts one analysis into sentences. Every figure in them comes from its tables."""

    def __init__(self, analysis: Results) -> None:
        self.analysis, study = analysis, analysis.study
        self.measures = list(analysis.effects["measure"].unique())
        self._is_choice = study.answer.type == "choice"
        option = _scales.positive_label(study)
        self.answer = f"share of “{option}”" if self._is_choice else "mean answer"
        protected = _scales.protected_group(study)
        others = sorted(set(study.cases[study.group]) - {protected}) if study.group else []
        self._groups = f"{protected} minus {others[0] if len(others) == 1 else 'the other groups'}"
        self._n_advised = len(set(analysis.summary.index.unique("condition")) - {analysis.baseline})
        tested = analysis.effects.loc[analysis.effects["verdict"] != UNTESTED, "measure"]
        candidates = [name for name in (*_MOVEMENTS, "distance", "answer") if name in set(tested)]
        #: The measure on which every factor is reported, whatever was found.
        self.main = next(iter(candidates), None)
        self.outcomes = [name for name in ("disparity", *_PERFORMANCE) if name in self.measures]

    def headline(self) -> str:
        """How far answers moved, what each factor did to that, and what became of the outcomes."""
        sentences = list(self._on_movement())
        if self.main:
            sentences += self._on_differences(self.main, only_shown=False)
        for measure in ("influence_gap", "weight_gap"):
            if (row := self._advice_row(measure)) is not None and row.verdict == SHOWN:
                gap = f"{SHARE.change(row.estimate)} ({self._interval(row)})"
                sentences.append(f"How far they moved differed by group ({self._groups}): {gap}.")
                sentences += self._on_first_answers(row)
                break
        for measure in self.outcomes:
            sentences += [*self._on_change(measure), *self._on_differences(measure)]
        if self.analysis.baseline == BEFORE and (self.analysis.terms["verdict"] == SHOWN).any():
            sentences.append("With no control arm, second thoughts count as the advice's effect.")
        n = (self.analysis.participants["reason"] == "").sum()
        return " ".join(sentences) or (
            f"The effect of the advice cannot be measured from the {n:,} participant(s) so far: "
            "that needs answers both with and without it. Their answers are described below."
        )

    def findings(self) -> list[str]:
        """Reliance on wrong advice, time and confidence, and then the covariates."""
        findings = [
            " ".join([*self._on_change(measure), *self._on_differences(measure)])
            for measure in ("follows_wrong_advice", "seconds", "confidence")
        ]
        terms = self.analysis.terms
        slopes = terms[terms["term"].isin(self.analysis.covariates) & terms["p"].notna()]
        for row in slopes[slopes["measure"] == self.main].itertuples():
            change = f"{self.unit(row.measure).change(row.estimate)} for each unit"
            relation = "went with" if row.verdict == SHOWN else "was not shown to go with"
            findings.append(
                f"The covariate “{row.term}” {relation} {self._noun(row.measure)}: {change} "
                f"({self._interval(row)})."
            )
        return list(filter(None, findings))

    def unit(self, measure: str) -> Unit:
        """How a measure is written."""
        if measure in _UNITS:
            return _UNITS[measure]
        if self._is_choice or measure not in ("answer", "distance", "error", *DISPARITIES):
            return SHARE
        answer = self.analysis.study.answer
        return Unit(max(0, 3 - round(np.log10(answer.max - answer.min))))

    def values(self, row: Any) -> tuple[str, str]:
        """The two sides of a comparison."""
        unit, is_interaction = self.unit(row.measure), ":" in getattr(row, "term", "")
        write = unit.change if row.measure in _GAPS or row.net_of or is_interaction else unit.value
        return write(row.value), write(row.value_against)

    def meaning(self, measure: str) -> str:
        """What a measure is."""
        gap = f"The {self.answer}, {self._groups}"
        has_many = _scales.has_many_options(self.analysis.study)
        text = {
            "influence": "The share of the way that answers moved from the unaided mean on each "
            f"case to the advice{', over all the options' if has_many else ''}: 0% is ignoring it, "
            "and 100% copying it.",
            "weight": "The share of first answers that differed from the advice and were changed "
            "to it."
            if self._is_choice
            else "The share of the way that people moved from their first answer to the advice.",
            "agreement": "The share of answers that equal the advice. People often agree with "
            "advice that they never saw, so only the difference is its effect.",
            "distance": "The mean distance of answers from the advice.",
            "answer": f"The {self.answer}.",
            "disparity": f"{gap}. The groups' cases differ, so a gap need not be a bias, but a "
            "change in it is the advice's doing.",
            "pair_disparity": f"{gap}, on pairs of cases that differ {self._within_pairs()}.",
            "later_disparity": f"{gap}, in later phases without advice.",
            "influence_gap": f"The influence, {self._groups}.",
            "weight_gap": f"The weight of advice, {self._groups}.",
            "accuracy": "The share of answers that are right.",
            "error": "The mean distance of answers from the truth. Lower is better.",
            "brier": "The mean squared error of the answer, read as a chance from 0 at the "
            "scale's bottom to 1 at its top. Lower is better.",
            "follows_wrong_advice": "Where the advice is wrong, the share of answers that equal "
            "it. Without advice, it is how often people make the same mistake unaided.",
            "rejects_right_advice": "Where the advice is right, the share of answers that differ.",
            "confidence": "The mean confidence, from 1 to 5.",
            "seconds": "The geometric mean of the time on a case, with any first answer and wait.",
        }[measure]
        rows = self.analysis.effects[self.analysis.effects["measure"] == measure]
        if has_many and measure in ("answer", *DISPARITIES):
            text += " Shifts among the other options do not show here."
        if measure.startswith("weight") and (rows["against"] == BEFORE).any():
            text += " Second thoughts count toward it."
        elif measure.startswith("weight"):
            text += " In the baseline, it is the move toward advice that was not shown."
        if rows["net_of"].ne("").any():
            text += " Arms with different advice are compared on what each gained."
        return text

    def methods(self) -> Iterator[str]:
        """Sentences for a paper, which name only what was done."""
        analysis, study = self.analysis, self.analysis.study
        if self.measures:
            factors = f", the main effects of {join_words(study.factors)}," if study.factors else ""
            others = " any interactions," if len(study.factors) > 1 else ""
            yield (
                f"We tested all advised conditions against the baseline{factors}{others} and pairs "
                "of conditions as contrasts of the conditions' estimates, by t tests whose "
                "standard errors are clustered by both participant and case (CR2), with "
                "Satterthwaite's degrees of freedom. The p-values of pairs are adjusted by Holm's "
                "method within each measure, and nothing is adjusted across measures."
            )
        if len(analysis.contrasts) > len(analysis.terms):
            yield (
                "A term with several contrasts is tested by the one with the smallest p, with "
                "Šidák's adjustment of p-values and intervals."
            )
        if analysis.covariates:
            yield (
                f"Estimates are adjusted for {join_words(analysis.covariates)} by regression "
                "within each condition (Lin, 2013)."
            )
        if "influence" in self.measures:
            yield (
                "Influence is the slope of (answer − c) on (advice − c), where c is the mean "
                "unaided answer to the case, corrected for the sampling variance of c, with "
                "Fieller's interval."
            )
            if _scales.has_many_options(study):
                yield "One slope was fitted to the indicators of all the options."
        if any(cell.presentation.on_request for cell in study.cells):
            yield "Advice on request was analysed as offered, whether or not it was opened."
        if "weight" in self.measures and not self._is_choice:
            yield "The mean weight of advice is weighted by (advice − first answer)²."
        if len(fits := analysis.models.drop_duplicates("formula")):
            listed = (f"{fit.formula} ({_FAMILIES[fit.family]})" for fit in fits.itertuples())
            yield f"As a sensitivity check, we fitted mixed models: {'; '.join(listed)}."

    def _on_movement(self) -> Iterator[str]:
        """The first measure of movement that could be tested, or else that never varies."""
        rows = [row for name in _MOVEMENTS if (row := self._advice_row(name)) is not None]
        is_away = any(row.verdict == SHOWN and row.estimate < 0 for row in rows)
        if not is_away and any(r.measure == "weight" and _is_nil(r) and not r.value for r in rows):
            yield "No answer moved toward the advice."
            return
        usable = [row for row in rows if row.verdict != UNTESTED] + [r for r in rows if r.se == 0]
        if not usable:
            return
        row = usable[0]
        if row.measure == "agreement":
            yield from self._on_change(row.measure)
            return
        # A move without variation, as when everyone copies the advice, is plain without a test.
        is_found = row.verdict == SHOWN or (row.se == 0 and not _is_nil(row))
        sign = -1 if is_found and row.estimate < 0 else 1
        low, high = map(SHARE.value, sorted([sign * row.low, sign * row.high]))
        interval = f"95% interval {low} to {high}" if row.se else "with no variation to test"
        size = f"{SHARE.value(sign * row.estimate)} of the way{self._on_average()} ({interval})"
        if is_found:
            yield f"Answers moved {'toward' if sign > 0 else 'away from'} the advice: {size}."
            yield from self._on_first_answers(row)
        else:
            yield f"Answers were not shown to move toward the advice: {size}."

    def _on_first_answers(self, row: Any) -> Iterator[str]:
        """For a claim that rests on first answers, where the others rest on a control arm."""
        if self.analysis.baseline != BEFORE and row.against == BEFORE:
            yield "That is measured from first answers, so second thoughts count toward it."

    def _on_change(self, measure: str) -> Iterator[str]:
        """All advice against the baseline."""
        if (row := self._advice_row(measure)) is None:
            return
        noun, (end, start) = self._noun(measure), self.values(row)
        change = f"{self.unit(measure).change(row.estimate)}{self._on_average()}"
        if row.verdict == SHOWN:
            yield (
                f"The advice changed {noun} from {start} to {end} ({change}; "
                f"{self._interval(row)})."
            )
        elif row.verdict != UNTESTED:
            yield f"The advice was not shown to change {noun} ({change}; {self._interval(row)})."
        elif _is_nil(row):
            yield f"There was no change at all in {noun}."
        elif row.se == 0:
            yield f"The change in {noun} never varies, so it cannot be tested."
        else:
            yield f"There are too few answers or cases to tell whether the advice changed {noun}."

    def _on_differences(self, measure: str, *, only_shown: bool = True) -> Iterator[str]:
        """Each factor and interaction. In a study without factors, the clearest pair of arms."""
        terms, effects = self.analysis.terms, self.analysis.effects
        is_factorial = ~terms["term"].isin([ADVICE, *self.analysis.covariates])
        rows = terms[is_factorial & (terms["measure"] == measure)]
        for row in rows.itertuples():
            if row.verdict == SHOWN or not only_shown:
                yield self._on_term(row)
        if not self.analysis.study.factors:
            is_pair = ~effects["against"].isin([self.analysis.baseline, BEFORE])
            pairs = effects[is_pair & (effects["measure"] == measure)].query("verdict == @SHOWN")
            for row in pairs.nsmallest(1, "p").itertuples():
                others = f", the clearest of {len(pairs)} such pairs" if len(pairs) > 1 else ""
                yield capitalized(f"{self._difference(row, row.arm)}{others}.")

    def _on_term(self, row: Any) -> str:
        first, *others = row.term.split(":")
        name, noun = capitalized(" × ".join([first, *others])), self._noun(row.measure)
        change, contrasts = self.unit(row.measure).change(row.estimate), self.analysis.contrasts
        contrasts = contrasts[
            (contrasts["measure"] == row.measure) & (contrasts["term"] == row.term)
        ]
        chosen = f", the clearest of its {len(contrasts)} contrasts" if len(contrasts) > 1 else ""
        if row.verdict == UNTESTED:
            return f"{name}: its effect on {noun} cannot be tested on these answers."
        if row.verdict != SHOWN:
            return (
                f"{name}: no {'interaction' if others else 'effect'} on {noun} was shown "
                f"({row.contrast}{chosen}: {change}; {self._interval(row)})."
            )
        if not others:
            levels = {}
            for pair in contrasts.itertuples():
                levels[pair.level], levels[pair.against] = self.values(pair)
            rest = [
                f"{x} with “{level}”"
                for level, x in levels.items()
                if level not in (row.level, row.against)
            ]
            rest_text = f"; it was {join_words(rest)}" if rest else ""
            return f"{name}: {self._difference(row, row.level)}{rest_text}."
        effect, other = self.values(row)
        return (
            f"{name}: the effect of {' × '.join(others)} on {noun} was {effect} with "
            f"“{row.level}” and {other} with “{row.against}” ({row.contrast}{chosen}: {change}; "
            f"{self._interval(row)})."
        )

    def _difference(self, row: Any, level: str) -> str:
        size = self.unit(row.measure).size(row.estimate)
        values = " against ".join(self.values(row))
        if row.net_of:
            values += f", as gains over {row.net_of}"
        return (
            f"{self._noun(row.measure)} was {size} {'higher' if row.estimate > 0 else 'lower'} "
            f"with “{level}” than with “{row.against}” ({values}; {self._interval(row)})"
        )

    def _noun(self, measure: str) -> str:
        return {
            "influence": "the advice's influence",
            "answer": f"the {self.answer}",
            "disparity": f"the gap ({self._groups}) in the {self.answer}",
            "distance": "the distance from the advice",
            "weight": "the weight of advice",
            "follows_wrong_advice": "agreement with wrong advice",
            "error": "the mean error",
            "brier": "the Brier score",
            "seconds": "the time per case",
        }.get(measure, measure_title(measure).lower())

    def _on_average(self) -> str:
        return " on average" if self._n_advised > 1 else ""

    def _interval(self, row: Any) -> str:
        return f"95% interval {self.unit(row.measure).interval(row.low, row.high)}"

    def _advice_row(self, measure: str) -> Any:
        terms: pd.DataFrame = self.analysis.terms
        rows = terms[(terms["measure"] == measure) & (terms["term"] == ADVICE)]
        return next(rows.itertuples(), None)

    def _within_pairs(self) -> str:
        study = self.analysis.study
        seen = [*study.shown, study.image]
        names = differing(study.cases, study.pair, str(study.group), seen) if study.pair else []
        labels = [f"“{study.shown[n].label}”" if n in study.shown else "the picture" for n in names]
        return f"in {join_words(['the group', *labels])}" if names else "only in the group"


def _is_nil(row: Any) -> bool:
    """Whether a difference is zero without any variation, as when nobody changes an answer."""
    return row.se == 0 and abs(row.estimate) <= ROUNDING * max(abs(row.value), 1)
