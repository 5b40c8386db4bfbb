"""A study's results in words and formatted tables, for the report and the terminal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import fairkit
from fairkit._core.measures import measure_title
from fairkit._io.text import format_p_value, join_words
from fairkit.studies.advice import _scales
from fairkit.studies.advice._effects import BEFORE, SHARES, UNADVISED
from fairkit.studies.advice._pairs import differing
from fairkit.studies.advice._responses import REASONS
from fairkit.studies.advice._results import DISAGREE, SHOWN, UNTESTED, Results

GAPS = ("disparity", "pair_disparity", "later_disparity")
_PERFORMANCE = {"accuracy": "accuracy", "error": "the mean error", "brier": "the Brier score"}
_NIL = 1e-9  # what is left of zero after rounding
RELIANCE = {
    "accuracy": "Right decisions",
    "initial_accuracy": "Right before the advice",
    "advice_accuracy": "The advice is right",
    "follows_wrong_advice": "Sides with wrong advice",
    "rejects_right_advice": "Goes against right advice",
    "switches_to_right_advice": "Switches to right advice",
    "switches_to_wrong_advice": "Switches to wrong advice",
}


class Wording:
    """Puts one analysis into sentences and cells."""

    def __init__(self, analysis: Results) -> None:
        self.analysis, study = analysis, analysis.study
        self.effects = analysis.effects
        self.measures = list(self.effects["measure"].unique())
        self._is_choice = study.answer.type == "choice"
        option = _scales.positive_label(study)
        self._answer = f"the share of “{option}”" if self._is_choice else "the mean answer"
        protected = _scales.protected_group(study)
        others = sorted(set(study.cases[study.group]) - {protected}) if study.group else []
        self._sides = f"{protected} minus {others[0] if len(others) == 1 else 'the other groups'}"

    def answer(self) -> str:
        """The findings in two or three sentences."""
        sentences = [
            *self._on_pull(),
            *self._on_unequal_pull(),
            *self._on_change("disparity", f"the gap in {self._answer} ({self._sides})"),
        ]
        for measure, words in _PERFORMANCE.items():
            sentences += self._on_change(measure, words)
        if self.analysis.baseline == BEFORE and (self.effects["verdict"] == SHOWN).any():
            sentences.append("With no control arm, second thoughts count as the advice's effect.")
        n = (self.analysis.participants["reason"] == "").sum()
        return " ".join(sentences) or (
            f"The effect of the advice cannot be measured from the {n:,} participant(s) so far: "
            "that needs answers both with and without it. Their answers are described below."
        )

    def meaning(self, measure: str) -> str:
        """What a measure is."""
        answer = self._answer[0].upper() + self._answer[1:]
        gap = f"{answer}, {self._sides}"
        weight = (
            "The share of first answers that differed from the advice and were changed to it."
            if self._is_choice
            else "The share of the way that people moved from their first answer to the advice."
        )
        is_many = _scales.has_many_options(self.analysis.study)
        rows = self._rows(measure)
        text = {
            "influence": "The share of the way that answers moved from the unaided mean on each "
            f"case to the advice{', over all the options' * is_many}: 0% is ignoring it, and 100% "
            "copying it.",
            "weight": weight,
            "agreement": "The share of answers that equal the advice. People often agree with "
            "advice that they never saw, so only the difference is its effect.",
            "answer": f"{answer}.",
            "disparity": f"{gap}. The groups' cases differ, so a gap need not be a bias, but a "
            "change in it is the advice's doing.",
            "pair_disparity": f"{gap}, on pairs of cases that differ {self._within_pairs()}.",
            "later_disparity": f"{gap}, in later phases without advice.",
            "influence_gap": f"The influence, {self._sides}.",
            "weight_gap": f"The weight of advice, {self._sides}.",
            "accuracy": "The share of answers that are right.",
            "error": "The mean distance of answers from the truth. Lower is better.",
            "brier": "The mean squared error of the answer, read as a chance from 0 at the "
            "scale's bottom to 1 at its top. Lower is better.",
            "confidence": "The mean confidence, from 1 to 5.",
        }[measure]
        if is_many and measure in ("answer", *GAPS):
            text += " Shifts among the other options do not show here."
        if measure.startswith("weight"):
            text += (
                " Second thoughts count toward it."
                if (rows["against"] == BEFORE).any()
                else " In the baseline, it is the move toward advice that was not shown."
            )
        if rows["net_of"].ne("").any():
            text += " Arms with different advice are compared on what each gained."
        return text

    def is_percent(self, measure: str) -> bool:
        """Whether a measure is a share."""
        is_answer = measure in ("answer", *GAPS)
        return measure in (*SHARES, "agreement", "accuracy") or (is_answer and self._is_choice)

    def effect_cells(self, measure: str) -> pd.DataFrame:
        """One measure's comparisons."""
        cells = pd.DataFrame(
            {
                "Comparison": comparison(row),
                "Verdict": row.verdict,
                "Difference": self._number(measure, row.estimate, is_change=True),
                "95% interval": self._interval(row),
                "Values": " vs ".join(
                    self._number(measure, x, is_change=bool(row.net_of))
                    for x in (row.value, row.value_against)
                ),
                "p": "" if np.isnan(row.p) else format_p_value(row.p),
                "Model's p": "" if np.isnan(row.p_model) else format_p_value(row.p_model),
            }
            for row in self._rows(measure).itertuples()
        )
        return cells.loc[:, cells.ne("").any()]

    def count_cells(self) -> pd.DataFrame:
        """Those who started, were excluded and were retained, by arm."""
        people = self.analysis.participants
        counts = pd.crosstab(people["arm"], people["reason"].replace("", "retained"))
        counts = counts.reindex(
            list(self.analysis.study.arms), columns=[*REASONS, "retained"], fill_value=0
        )
        counts.insert(0, "started", counts.sum(axis=1))
        return (
            counts.map("{:,}".format)
            .rename_axis(index="arm")
            .reset_index()
            .rename(columns=str.capitalize)
        )

    def summary_cells(self) -> pd.DataFrame:
        """The means in each condition and group."""
        summary = self.analysis.summary.reset_index()
        cells = {"Condition": summary["condition"], "Group": summary["group"]}
        for name in summary.columns.intersection(["answer", *_PERFORMANCE, "confidence"]):
            title = self._answer[4:] if name == "answer" else measure_title(name)
            cells[title[0].upper() + title[1:]] = [self._number(name, x) for x in summary[name]]
        if "median_seconds" in summary:
            cells["Median seconds"] = summary["median_seconds"].map("{:.1f}".format)
        return pd.DataFrame(cells | {"Answers": summary["n_answers"].map("{:,}".format)})

    def reliance_cells(self, table: pd.DataFrame) -> pd.DataFrame:
        """The main rates of reliance in each condition, with their intervals."""
        table = table.xs("overall", level="group") if "group" in table.index.names else table
        texts = pd.Series(
            [
                f"{row.estimate:.0%}"
                + (f" ({row.low:.0%} to {row.high:.0%})" if row.low >= 0 else "")
                for row in table.itertuples()
            ],
            table.index,
        ).unstack(fill_value="")
        conditions = [c for c in self.analysis.summary.index.unique("condition") if c in texts]
        texts = texts.loc[[name for name in RELIANCE if name in texts.index], conditions]
        return texts.rename(RELIANCE).rename_axis(index="Rate").reset_index(allow_duplicates=True)

    def methods(self) -> str:
        """A paragraph for a paper, which names only what was done."""
        analysis, reasons = self.analysis, self.analysis.participants["reason"]
        excluded = [f"{why}: {n:,}" for why, n in reasons.value_counts().items() if why]
        sentences = [
            f"Of {len(reasons):,} {'simulated ' * analysis.simulated}participants, we excluded "
            + (f"{(reasons != '').sum():,} ({'; '.join(excluded)})." if excluded else "none.")
        ]
        if self.measures:
            sentences.append(
                "We compared conditions by t tests whose standard errors are clustered by both "
                "participant and case, with Satterthwaite's degrees of freedom. P-values are "
                "adjusted by Holm's method within each measure and not across measures; intervals "
                "are not adjusted."
            )
        if "influence" in self.measures:
            sentences.append(
                "Influence is the slope of (answer − c) on (advice − c), where c is the mean "
                "unaided answer to the case, corrected for the sampling variance of c, with "
                "Fieller's interval."
            )
            if _scales.has_many_options(analysis.study):
                sentences.append("One slope was fitted to the indicators of all the options.")
        if "weight" in self.measures and not self._is_choice:
            sentences.append("The mean weight of advice is weighted by (advice − first answer)².")
        if len(fits := analysis.models.drop_duplicates("formula")):
            families = {"gaussian": "linear", "binomial": "logistic", "ordinal": "cumulative logit"}
            listed = "; ".join(
                f"{fit.formula} ({families[fit.family]})" for fit in fits.itertuples()
            )
            sentences.append(
                f"As a second test of any difference, we fitted mixed models: {listed}."
            )
        return " ".join([*sentences, f"We used fairkit {fairkit.__version__}."])

    def _on_pull(self) -> Iterator[str]:
        """The first measure of the advice's pull that could be tested, or else never varies."""
        # The weight is last, as it alone may hold second thoughts though there is a control arm.
        found = [self._from_baseline(name) for name in ("influence", "agreement", "weight")]
        is_away = any(((r["verdict"] == SHOWN) & (r["estimate"] < 0)).any() for r in found)
        if _is_nil(found[-1]) and not found[-1]["value"].any() and not is_away:
            yield "No answer moved toward the advice."
            return
        usable = [rows for rows in found if (rows["verdict"] != UNTESTED).any()]
        usable += [rows for rows in found if (rows["se"] == 0).any()]
        if not usable:
            return
        rows, measure = usable[0], usable[0]["measure"].iloc[0]
        if measure == "agreement":
            yield from self._on_change(measure, "agreement with it")
            return
        # A move without variation, as when everyone copies the advice, is plain without a test.
        is_told = (rows["verdict"] == SHOWN) | ((rows["se"] == 0) & (rows["estimate"].abs() > _NIL))
        moves = [
            f"{direction} the advice: {self._moves(rows[is_told & side])}"
            for direction, side in (
                ("toward", rows["estimate"] > 0),
                ("away from", rows["estimate"] < 0),
            )
            if (is_told & side).any()
        ]
        if moves:
            yield f"Answers moved {'; and '.join(moves)}{self._unshown(rows[~is_told])}."
            yield from self._caveat(rows)
        elif len(tested := rows[rows["verdict"] != UNTESTED]):
            reach = self._range(measure, tested["low"].min(), tested["high"].max())
            rest = self._unshown(rows.drop(tested.index))
            yield f"Answers were not shown to move toward the advice ({reach} of the way){rest}."

    def _moves(self, rows: pd.DataFrame) -> str:
        """How far each arm moved, all in one direction."""
        if rows["estimate"].iloc[0] < 0:
            rows = rows.assign(estimate=-rows["estimate"], low=-rows["high"], high=-rows["low"])
        return join_words(
            f"{row.estimate:.0%}{' of the way' * (i == 0)} in “{row.arm}” "
            f"({self._interval(row, is_change=False) or 'with no variation to test'})"
            for i, row in enumerate(rows.itertuples())
        )

    def _on_unequal_pull(self) -> Iterator[str]:
        for measure in ("influence_gap", "weight_gap"):
            rows = self._from_baseline(measure)
            if len(shown := rows[rows["verdict"] == SHOWN]):
                gaps = join_words(
                    f"{self._number(measure, row.estimate)} in “{row.arm}”"
                    for row in shown.itertuples()
                )
                yield f"How far they moved differed by group ({self._sides}): {gaps}."
                yield from self._caveat(rows)
                return

    def _caveat(self, rows: pd.DataFrame) -> Iterator[str]:
        """For a claim that rests on first answers, where the others rest on a control arm."""
        if self.analysis.baseline != BEFORE and (rows["against"] == BEFORE).any():
            yield "That is measured from first answers, so second thoughts count toward it."

    def _on_change(self, measure: str, what: str) -> Iterator[str]:
        rows = self._from_baseline(measure)
        shown = rows[rows["verdict"] == SHOWN]
        if len(shown):
            starts = [self._number(measure, x) for x in shown["value_against"]]
            is_one = len(set(starts)) == 1
            ends = (
                f"from {start} " * (not is_one)
                + f"to {self._number(measure, row.value)} in “{row.arm}”"
                for start, row in zip(starts, shown.itertuples(), strict=True)
            )
            start = f"from {starts[0]} " * is_one
            yield f"The advice changed {what} {start}{join_words(ends)}{self._unshown(rows)}."
        elif (rows["verdict"] == DISAGREE).any():
            yield f"The tests disagree on whether the advice changed {what}."
        elif (rows["verdict"] != UNTESTED).any():
            yield f"The advice was not shown to change {what}."
        elif _is_nil(rows):
            yield f"There was no change at all in {what}."
        elif len(rows) and (rows["se"] == 0).all():
            yield f"The change in {what} never varies, so it cannot be tested."
        elif len(rows):
            yield f"There are too few answers or cases to tell whether the advice changed {what}."

    def _unshown(self, rows: pd.DataFrame) -> str:
        is_untested = rows["verdict"] == UNTESTED
        return "".join(
            f"; {words} in {join_words(f'“{arm}”' for arm in arms)}"
            for words, arms in (
                ("no change was shown", rows.loc[~is_untested & (rows["verdict"] != SHOWN), "arm"]),
                ("no test was possible", rows.loc[is_untested, "arm"]),
            )
            if len(arms)
        )

    def _within_pairs(self) -> str:
        study = self.analysis.study
        seen = [*study.shown, study.image]
        names = differing(study.cases, study.pair, str(study.group), seen) if study.pair else []
        labels = [f"“{study.shown[n].label}”" if n in study.shown else "the picture" for n in names]
        return f"in {join_words(['the group', *labels])}" if names else "only in the group"

    def _rows(self, measure: str) -> pd.DataFrame:
        return self.effects[self.effects["measure"] == measure]

    def _from_baseline(self, measure: str) -> pd.DataFrame:
        rows = self._rows(measure)
        return rows[rows["against"].isin([self.analysis.baseline, BEFORE])]

    def _range(self, measure: str, low: float, high: float) -> str:
        return f"{self._number(measure, low)} to {self._number(measure, high)}"

    def _interval(self, row: Any, is_change: bool = True) -> str:
        if not np.isfinite(row.high - row.low):
            return "" if np.isnan(row.low) else "unbounded"
        if not is_change:
            return f"95% interval {self._range(row.measure, row.low, row.high)}"
        low, high = (self._number(row.measure, x, is_change=True) for x in (row.low, row.high))
        return f"{low.removesuffix(' points')} to {high.removesuffix(' points')}"

    def _number(self, measure: str, value: float, *, is_change: bool = False) -> str:
        if np.isnan(value):
            return "n/a"
        sign = "+" if is_change or measure in (*GAPS, "influence_gap", "weight_gap") else ""
        if self.is_percent(measure):
            text = f"{100 * value:+z.1f} points" if sign else f"{value:z.0%}"
        elif measure in ("brier", "confidence"):
            text = f"{value:{sign}z.{3 if measure == 'brier' else 2}f}"
        else:
            answer = self.analysis.study.answer
            digits = max(0, 3 - int(np.floor(np.log10(answer.max - answer.min))) - 1)
            text = f"{value:{sign}z,.{digits}f}"
        return text.replace("-", "−")


def _is_nil(rows: pd.DataFrame) -> bool:
    """Whether the differences are zero without any variation, as when nobody changes an answer."""
    size = _NIL * np.maximum(rows["value"].abs(), 1)
    return len(rows) > 0 and bool(((rows["se"] == 0) & (rows["estimate"].abs() <= size)).all())


def comparison(row: Any) -> str:
    """The two sides of a row of effects."""
    against, base = ("no advice" if x == UNADVISED else x for x in (row.against, row.net_of))
    return f"{row.arm} vs {against}" + f" (gains over {base})" * bool(base)
