"""A `Study` as pages."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit.studies._site.protocol import (
    CASE_PAGES,
    Fact,
    Participant,
    Protocol,
    Step,
    is_advice_study,
    shade,
)
from fairkit.studies._site.questions import Question
from fairkit.studies._site.wording import Wording, round_half_up
from fairkit.studies.advice._parts import Arm
from fairkit.studies.advice._stored import store_study
from fairkit.studies.advice._study import Study

CONFIDENCE_POINTS = 5


class Advice(Protocol):
    """Consent, questions, instructions and a quiz; the phases; questions and the debriefing."""

    templates = Path(__file__).with_name("templates")

    def __init__(self, study: Study) -> None:
        self.title, self.arms, self.texts = study.title, list(study.arms), study.texts
        self.wording = Wording(study.locale, study.currency, study.phrases)
        self.definition, self.remarks = json.dumps(store_study(study)), study.notes
        self._study, self._cases = study, study.cases.to_dict("index")
        self._facts = cache(self._describe)
        # One scale for all arms and cases, so that a shade always means the same amount.
        prefixes = {arm.explanation for arm in study.arms.values() if arm.explanation}
        effects = study.cases.filter([f"{p}_{name}" for p in prefixes for name in study.shown])
        self._largest = float(np.abs(effects.to_numpy(float)).max(initial=0))
        # Years and other small whole numbers read better with no separator.
        small = study.cases.select_dtypes("number").abs().max() < 10_000
        self._formats = {
            n: s.format or ("plain" if small.get(n) else "number") for n, s in study.shown.items()
        }
        confidence = Question(
            "confidence",
            self.wording.say("confidence"),
            "rating",
            options={str(point): str(point) for point in range(1, CONFIDENCE_POINTS + 1)},
            min=1,
            max=CONFIDENCE_POINTS,
            min_label=self.wording.say("confidence_low"),
            max_label=self.wording.say("confidence_high"),
        )
        self._questions: dict[str, Sequence[Question]] = {
            "initial": [study.answer],
            "task": [study.answer, confidence] if study.answer.confidence else [study.answer],
            **{page: getattr(study, page) for page in ("before", "quiz", "after")},
        }

    def check_definition(self, stored: str, database: str) -> None:
        """Only the wording may change once a database exists."""
        old, new = json.loads(stored), json.loads(self.definition)
        changed = [name for name in new if old.get(name) != new[name]]
        if changed:
            what = f"other settings for {', '.join(changed)}"
            raise InputError(
                f"{database} belongs to a different study, with "
                f"{what if is_advice_study(stored) else 'the bidding protocol'}. Only wording can "
                "change once a database exists. Serve the study as it was, or name a new ",
                *(Parameter("db"), "."),
            )

    def draw_plan(self, arm: str, rng: np.random.Generator) -> list[Step]:
        """The attention checks are spread evenly among the cases."""
        study, drawn = self._study, self._study.draw_cases(random_state=rng)
        opening = {"before": study.before, "instructions": self.texts.get("instructions")}
        plan = [
            Step(p) for p, has in {"consent": True, **opening, "quiz": study.quiz}.items() if has
        ]
        n_cases, n_checks, trial = sum(map(len, drawn)), len(study.attention), 0
        places = [n_cases * number // (n_checks + 1) for number in range(1, n_checks + 1)]
        for number, cases in enumerate(drawn, 1):
            plan.append(Step("phase", str(number)))
            asks_twice = study.answer.initial and self._advice(arm, number).advice
            for case in cases:
                due = (q for q, at in zip(study.attention, places, strict=True) if at == trial)
                plan += [Step("attention", question.name) for question in due]
                plan += [Step(page, case) for page in (CASE_PAGES if asks_twice else ["task"])]
                trial += 1
        closing = {"after": study.after, "debriefing": self.texts.get("debriefing"), "done": True}
        return plan + [Step(page) for page, has in closing.items() if has]

    def questions(self, step: Step) -> Sequence[Question]:
        """What a page asks."""
        if step.page == "attention":
            return [question for question in self._study.attention if question.name == step.subject]
        return self._questions.get(step.page, ())

    def context(self, participant: Participant, query: Mapping[str, str]) -> dict[str, Any]:
        """The details of a phase's opening, a case or the last page."""
        step, study = participant.step, self._study
        if step.page == "done":
            given = [participant.responses[Step("task", case)] for case in participant.cases]
            return {"bonus": bonus_of(study, participant.cases, given, self.wording)}
        so_far = participant.plan[: participant.position + 1]
        phase = sum(earlier.page == "phase" for earlier in so_far)
        if step.page == "phase":
            return {
                "phases": study.phases,
                "phase": phase,
                "answer": study.answer,
                "arm": self._advice(participant.arm, phase),
                "had_advice": phase > 1 and self._advice(participant.arm, phase - 1).advice,
            }
        if step.page not in CASE_PAGES:
            return {}
        arm = self._advice(participant.arm, phase) if step.page == "task" else Arm()
        initial = participant.responses[so_far[-2]] if so_far[-2].page == "initial" else None
        return {
            "number": participant.cases.index(step.subject) + 1,
            "total": len(participant.cases),
            "answer": study.answer,
            "lines": self._facts(step.subject, arm.explanation),
            "explained": bool(arm.explanation),
            "has_picture": bool(study.image),
            "initial": initial and self._written(initial),
            "advice": arm.advice and self._advice_on(step.subject, arm),
        }

    def picture(self, participant: Participant) -> tuple[Path, str] | None:
        """The file that the case's row names."""
        if self._study.image is None or participant.step.page not in CASE_PAGES:
            return None
        return self._study.folder, self._cases[participant.step.subject][self._study.image]

    def stand_in(self, case: str) -> str:
        """The first option, or the lowest number."""
        return next(iter(self._study.answer.options), str(self._study.answer.min))

    def _advice(self, arm: str, phase: int) -> Arm:
        return self._study.arms[arm] if self._study.phases[phase - 1].advice else Arm()

    def _written(self, value: Any) -> str:
        answer = self._study.answer
        if answer.type == "choice":
            return answer.options[value]
        return answer.written(float(value), self.wording)

    def _advice_on(self, case: str, arm: Arm) -> dict[str, str | None]:
        row, base = self._cases[case], None
        if self._study.answer.type == "number" and f"{arm.explanation}_base" in row:
            # The sum is claimed only where it holds, which it does not if the model saw more.
            parts = [
                row.get(f"{arm.explanation}_{name}", 0) for name in ["base", *self._study.shown]
            ]
            slack = len(parts) * 10**-self._study.answer.decimals
            base = self._written(parts[0]) if abs(sum(parts) - row[arm.advice]) <= slack else None
        return {
            "value": self._written(row[arm.advice]),
            "probability": arm.probability
            and self.wording.number(row[arm.probability], "percent", 0),
            "reason": arm.reason and str(row[arm.reason]),
            "base": base,
        }

    def _describe(self, case: str, explanation: str | None) -> tuple[Fact, ...]:
        row, lines = self._cases[case], []
        for name, shown in self._study.shown.items():
            effect = row.get(f"{explanation}_{name}") if explanation else None
            look = () if effect is None else self._look(effect)
            lines.append(Fact(name, shown.label, self._value(name, row[name]), *look))
        return tuple(lines)

    def _value(self, name: str, value: Any) -> str:
        shown = self._study.shown[name]
        if pd.isna(value):
            return self.wording.say("unknown_value")
        if isinstance(value, bool) or (
            not shown.values and str(value).lower() in ("true", "false")
        ):
            return self.wording.say("yes" if str(value).lower() == "true" else "no")
        if isinstance(value, int | float):
            return self.wording.number(value, self._formats[name], shown.decimals, shown.unit)
        return f"{shown.values.get(value, value)} {shown.unit}".strip()

    def _look(self, effect: float) -> tuple[str, str]:
        answer, style = self._study.answer, shade(effect, self._largest)
        arrow = "▲" if effect > 0 else "▼" * (effect < 0)
        if answer.type == "number":
            decimals = answer.decimals if self._largest >= 10 else None
            amount = self.wording.number(effect, answer.format, decimals, answer.unit)
            return f"{arrow} {'+' * (effect > 0)}{amount}".strip(), style
        # Log-odds mean nothing to most people, so the arrows repeat what the shade says.
        return arrow * ((int(style[-1]) + 1) // 2) or "–", style


def bonus_of(study: Study, cases: Sequence[str], given: Sequence[str], wording: Wording) -> Any:
    """What a finisher is paid, or None in a study without a bonus."""
    if study.bonus is None:
        return None
    truth = study.cases[study.truth].loc[list(cases)].to_numpy(object)
    earned = study.bonus.earned(study.answer, np.array(given, dtype=object), truth)
    return float(round_half_up(earned, wording.currency_decimals))
