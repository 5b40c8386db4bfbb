"""A `Study` as pages."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairkit.studies._site.changes import Amendment
from fairkit.studies._site.protocol import (
    CASE_PAGES,
    REQUEST,
    Participant,
    Protocol,
    Step,
    block_name,
    read_block,
)
from fairkit.studies._site.questions import Question
from fairkit.studies._site.wording import Wording
from fairkit.studies.advice._amendments import compare_studies, with_stored_decimals
from fairkit.studies.advice._case_view import CaseView
from fairkit.studies.advice._procedure import Phase, Presentation
from fairkit.studies.advice._stored import restore_study, store_study
from fairkit.studies.advice._study import Study

CONFIDENCE_POINTS = 5


class Advice(Protocol):
    """Consent, questions, instructions and a quiz; the phases; questions and the debriefing."""

    templates = Path(__file__).with_name("templates")

    def __init__(self, study: Study) -> None:
        self.title, self.arms, self.texts = study.title, list(study.arms), study.texts
        self.wording = Wording(study.locale, study.currency, study.phrases, study.currency_decimals)
        self.definition, self.remarks = store_study(study), study.notes
        self.answer_key = {question.name: question.right for question in study.attention}
        self.n_sequences = study.n_sequences
        self._study, self._view = study, CaseView(study, self.wording)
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

    def continued(self, previous: str, database: str) -> tuple[Protocol, Amendment]:
        """The study keeps the decimals that it began with."""
        if previous == self.definition:
            return self, Amendment()
        old = restore_study(previous, database)
        protocol = Advice(with_stored_decimals(self._study, old))
        return protocol, compare_studies(old, restore_study(protocol.definition, database))

    def draw_plan(self, arm: str, rng: np.random.Generator, sequence: int = 0) -> list[Step]:
        """The attention checks are spread evenly among the cases that are not practice."""
        study = self._study
        has_instructions = "instructions" in self.texts or study.arms[arm].instructions
        opening = {"before": study.before, "instructions": has_instructions, "quiz": study.quiz}
        plan = [Step("consent"), *(Step(page) for page, has in opening.items() if has)]
        n_cases = sum(phase.cases for phase in study.phases if not phase.practice)
        due = [
            (n_cases * number // (len(study.attention) + 1), Step("attention", question.name))
            for number, question in enumerate(study.attention, 1)
        ]
        trial, drawn = 0, study.draw_cases(random_state=rng)
        for number, (phase, cases) in enumerate(zip(study.phases, drawn, strict=True), 1):
            size = phase.cases // phase.n_blocks
            for block, condition in enumerate(phase.order(sequence)):
                shown = study.presentation(arm, number, condition)
                pages = {"initial": shown.initial, "task": True, "feedback": shown.feedback}
                plan.append(Step("phase", block_name(number, condition)))
                for case in cases[block * size : (block + 1) * size]:
                    if not phase.practice:
                        plan += [check for place, check in due if place == trial]
                        trial += 1
                    plan += [Step(page, case) for page, has in pages.items() if has]
        closing = {"after": study.after, "debriefing": self.texts.get("debriefing"), "done": True}
        return plan + [Step(page) for page, has in closing.items() if has]

    def questions(self, step: Step) -> Sequence[Question]:
        """What a page asks."""
        if step.page == "attention":
            return [question for question in self._study.attention if question.name == step.subject]
        return self._questions.get(step.page, ())

    def context(self, participant: Participant, query: Mapping[str, str]) -> dict[str, Any]:
        """The details of the instructions, a block's opening, a case or the last page."""
        page = participant.step.page
        if page in ("instructions", "quiz"):
            file = self._study.arms[participant.arm].instructions
            return {"instructions": file and f"instructions {file}"}
        if page == "phase":
            return self._opening(participant)
        if page in (*CASE_PAGES, "feedback"):
            return self._case(participant)
        if page == "done":
            cases = self._cases(participant, practice=False)
            answers = [participant.responses[Step("task", case)] for case in cases]
            return {"bonus": self._study.bonus_for(cases, answers)}
        return {}

    def picture(self, participant: Participant) -> tuple[Path, str] | None:
        """The file that the case's row names."""
        if self._study.image is None or participant.step.page not in (*CASE_PAGES, "feedback"):
            return None
        return self._study.folder, self._view.rows[participant.step.subject][self._study.image]

    def stand_in(self, case: str) -> str:
        """The first option, or the lowest number."""
        return next(iter(self._study.answer.options), str(self._study.answer.min))

    def seconds_to_wait(self, participant: Participant) -> float:
        """The wait runs from the answer that led to the page."""
        if participant.step.page != "task":
            return 0
        wait = self._blocks(participant)[-1][1].wait
        return min(max(participant.answered_at + wait - time.time(), 0), wait)

    def takes_request(self, participant: Participant) -> bool:
        """Advice on request stays open once it has been asked for."""
        is_offered = self._blocks(participant)[-1][1].on_request
        return is_offered and Step(REQUEST, participant.step.subject) not in participant.responses

    def _blocks(self, participant: Participant) -> list[tuple[Phase, Presentation]]:
        """The blocks that have begun."""
        so_far = participant.plan[: participant.position + 1]
        keys = [read_block(step.subject) for step in so_far if step.page == "phase"]
        return [
            (self._study.phases[phase - 1], self._study.presentation(participant.arm, phase, name))
            for phase, name in keys
        ]

    def _cases(self, participant: Participant, *, practice: bool) -> list[str]:
        """The participant's practice cases, or their others."""
        kinds = (phase.practice for phase in self._study.phases for _ in range(phase.cases))
        return [c for c, kind in zip(participant.cases, kinds, strict=True) if kind == practice]

    def _opening(self, participant: Participant) -> dict[str, Any]:
        blocks, study = self._blocks(participant), self._study
        (phase, shown), earlier = blocks[-1], blocks[-2][1] if len(blocks) > 1 else Presentation()
        number, _ = read_block(participant.step.subject)
        is_first = sum(begun is phase for begun, _ in blocks) == 1
        has_own_instructions = shown.instructions != study.arms[participant.arm].instructions
        return {
            "phase": phase,
            "part": sum(not begun.practice for begun, _ in blocks),
            "parts": sum(other.n_blocks for other in study.phases if not other.practice),
            "phase_text": f"phase {number}" if is_first else None,
            "instructions": f"instructions {shown.instructions}" if has_own_instructions else None,
            "answer": study.answer,
            "shown": shown,
            "adviser": shown.adviser or self.wording.say("adviser"),
            "former_adviser": earlier.advice and (earlier.adviser or self.wording.say("adviser")),
        }

    def _case(self, participant: Participant) -> dict[str, Any]:
        (page, case), view = participant.step, self._view
        phase, offered = self._blocks(participant)[-1]
        is_closed = page != "initial" and self.takes_request(participant)
        is_hidden = page == "initial" or is_closed or self.seconds_to_wait(participant)
        shown = offered.without_advice() if is_hidden else offered
        cases = self._cases(participant, practice=phase.practice)
        has_initial = offered.initial and page == "task"
        return {
            "practice": phase.practice,
            "number": cases.index(case) + 1,
            "total": len(cases),
            "answer": self._study.answer,
            "lines": view.facts(case, shown),
            "shown": shown,
            "adviser": shown.adviser or self.wording.say("adviser"),
            "has_picture": bool(self._study.image),
            "initial": has_initial and view.answer(participant.responses[Step("initial", case)]),
            "advice": shown.advice and view.advice(case, shown),
            "takes_request": is_closed and page == "task",
            "feedback": page == "feedback" and self._feedback(participant),
        }

    def _feedback(self, participant: Participant) -> dict[str, Any]:
        study, case = self._study, participant.step.subject
        given, truth = participant.responses[Step("task", case)], self._view.rows[case][study.truth]
        is_choice = study.answer.type == "choice"
        if self._view.truth_is_event:
            outcome = self.wording.say("feedback_happened" if truth else "feedback_did_not_happen")
        else:
            outcome = self._view.answer(truth)
        return {
            "given": self._view.answer(given),
            "truth": outcome,
            "is_right": given == truth if is_choice else None,
        }
