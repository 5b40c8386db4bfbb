"""Participants' places and answers. Each answer is one transaction, safe when the call returns."""

import json
import secrets
import time
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sql
from sqlalchemy import bindparam, func

from fairkit.studies._site import database as tables
from fairkit.studies._site.database import Database
from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import (
    CASE_PAGES,
    CLOSING_PAGES,
    Participant,
    Protocol,
    Step,
)

# No 0 and O, or 1 and I: people copy the code by hand.
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

# Statements that run on every page are built once.
_people, _responses = tables.participants, tables.responses
_FIND = {
    name: _people.select().where(column == bindparam("key"))
    for name, column in (
        ("label", _people.c.participant),
        ("token", _people.c.token),
        ("platform_id", func.lower(_people.c.platform_id)),
    )
}
_RESPONSES = _responses.select().where(_responses.c.participant == bindparam("key"))
_ACTIVE = _people.c.status == "active"
_UPDATE_ON_PAGE = _people.update().where(
    _people.c.participant == bindparam("label"), _people.c.position == bindparam("at"), _ACTIVE
)
_ADD_RESPONSE, _ADD_ANSWERS = _responses.insert(), tables.answers.insert()


class Recruit(NamedTuple):
    """Who a recruiting platform says that a visitor is."""

    platform: str | None = None
    platform_id: str | None = None
    submission_id: str | None = None


class Store(Database):
    """The database of a running site. It is created if need be, and must hold this study."""

    def __init__(self, db: str | PathLike[str], protocol: Protocol, options: SiteOptions) -> None:
        super().__init__(db, protocol.definition)
        self._protocol, self._options = protocol, options
        try:
            if self.study.design != protocol.definition:
                protocol.check_definition(self.study.design, self.name)
            self.prepare_for_writing()
        except BaseException:
            self.close()
            raise

    def find(self, by: str, key: str | None) -> Participant | None:
        """The participant with a "label", a "token" or a "platform_id" in lower case."""
        with self.connect() as connection:
            row = connection.execute(_FIND[by], {"key": key}).first()
        if row is None:
            return None
        return Participant(
            label=row.participant,
            arm=row.treatment,
            plan=read_plan(row.plan),
            position=row.position,
            completion_code=row.completion_code,
            fetch_responses=lambda: self._responses(row.participant),
            token=row.token,
            platform_id=row.platform_id,
            submission_id=row.submission_id,
            status=row.status,
            answered_at=row.updated_at,
            draft=row.draft and json.loads(row.draft),
        )

    def is_full(self) -> bool:
        """Whether finishers and people at work hold every place."""
        query = sql.select(func.count()).where(_ACTIVE, ~self._is_idle())
        with self.connect() as connection:
            return connection.execute(query).scalar_one() >= self._options.max_participants

    def enrol(self, token: str, recruit: Recruit) -> None:
        """Give a place in an arm with the fewest, unless the person has one or none is free."""
        rng, known = np.random.default_rng(), _people.c.token == token
        if recruit.platform_id:
            known |= func.lower(_people.c.platform_id) == recruit.platform_id.lower()
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(8))
        with self.transaction("alone") as connection:
            if connection.execute(sql.select(_people.c.number).where(known)).first():
                return
            taken = self._places_taken(connection)
            if sum(taken.values()) >= self._options.max_participants:
                return
            arm = str(rng.choice([arm for arm in taken if taken[arm] == min(taken.values())]))
            number = connection.execute(sql.select(tables.study.c.last_number)).scalar_one() + 1
            connection.execute(tables.study.update(), {"last_number": number})
            row = {
                **recruit._asdict(),
                **dict.fromkeys(["started_at", "updated_at", "seen_at"], time.time()),
                "number": number,
                "participant": f"P{number:04}",
                "token": token,
                "treatment": arm,
                "plan": json.dumps(self._protocol.draw_plan(arm, rng)),
                "position": 1,
                "quiz_mistakes": 0,
                "completion_code": self._options.completion_code or code,
                "status": "active",
            }
            connection.execute(_people.insert(), row)
            connection.execute(tables.refusals.delete().where(tables.refusals.c.token == token))

    def readmit(self, participant: Participant) -> bool:
        """Give a lapsed participant a place again, if their own arm has one."""
        own = _people.c.participant == participant.label
        with self.transaction("alone") as connection:
            if connection.scalar(sql.select(_people.c.status).where(own)) != "lapsed":
                return True  # another request has settled it
            taken = self._places_taken(connection)
            taken[participant.arm] += 1
            # Every other arm must still be able to get its share.
            share = self._options.max_participants // len(taken)
            needed = sum(max(count, share) for count in taken.values())
            if needed > self._options.max_participants or taken[participant.arm] > share + 1:
                return False
            connection.execute(
                _people.update().where(own), {"status": "active", "seen_at": time.time()}
            )
        return True

    def decline(self, token: str) -> None:
        """Count a refusal, once. For someone who had agreed, it ends the study."""
        with self.transaction("alone") as connection:
            ended = _people.update().where(_people.c.token == token)
            if not connection.execute(ended, {"status": "declined", "draft": None}).rowcount:
                connection.execute(tables.refusals.delete().where(tables.refusals.c.token == token))
                connection.execute(tables.refusals.insert(), {"token": token})

    def advance(self, participant: Participant, answers: Mapping[str, str], photo: Any) -> bool:
        """Save the current page's answers and move on. False if it is current no longer."""
        now, step, owner = time.time(), participant.step, {"participant": participant.label}
        changes = {"position": participant.position + 1, "updated_at": now, "seen_at": now}
        next_page = participant.plan[participant.position + 1].page
        if next_page in CLOSING_PAGES and step.page not in CLOSING_PAGES:
            changes["finished_at"] = now
        others = {"draft": None, "completion_code": self._code(participant)}
        with self.transaction("write") as connection:
            if not connection.execute(
                _UPDATE_ON_PAGE, _on(participant) | changes | others
            ).rowcount:
                return False
            if step.page in CASE_PAGES:
                value, *confidence = answers.values()
                response = {
                    "value": value,
                    "confidence": int(confidence[0]) if confidence else None,
                    "seconds": now - participant.answered_at,
                    "photo": photo,
                }
                connection.execute(_ADD_RESPONSE, owner | step._asdict() | response)
            elif answers:
                rows = [owner | {"question": name, "answer": answers[name]} for name in answers]
                connection.execute(_ADD_ANSWERS, rows)
        return True

    def keep_draft(self, participant: Participant, typed: Mapping[str, str]) -> None:
        """Keep a refused form. On the quiz it is a mistake, unless it is the same one again."""
        draft, is_quiz = json.dumps(typed), participant.step.page == "quiz"
        change = _UPDATE_ON_PAGE.where(_people.c.draft.is_distinct_from(draft)).values(
            draft=draft, seen_at=time.time(), quiz_mistakes=_people.c.quiz_mistakes + int(is_quiz)
        )
        with self.transaction("write") as connection:
            connection.execute(change, _on(participant))

    def progress(self) -> tuple[dict[str, dict[str, int]], int]:
        """How many of each arm are at each stage, and how many declined without starting."""
        checks = tables.answers.c
        failed = sql.select(checks.participant).where(
            checks.question.startswith("attention_", autoescape=True), checks.answer == "failed"
        )
        finished = _people.c.finished_at.is_not(None)
        stages = {
            "started": sql.true(),
            "active": _ACTIVE & ~finished & ~self._is_idle(),
            "finished": _ACTIVE & finished,
            "attentive": _ACTIVE & finished & _people.c.participant.not_in(failed),
            "declined": _people.c.status == "declined",
        }
        counts = (func.count(sql.case((applies, 1))) for applies in stages.values())
        query = sql.select(_people.c.treatment, *counts).group_by(_people.c.treatment)
        by_arm = {arm: dict.fromkeys(stages, 0) for arm in self._protocol.arms}
        with self.transaction() as connection:
            for arm, *numbers in connection.execute(query):
                by_arm[arm] = dict(zip(stages, numbers, strict=True))
            declined = connection.execute(sql.select(func.count(tables.refusals.c.token)))
            return by_arm, declined.scalar_one()

    def _code(self, participant: Participant) -> str:
        return self._options.completion_code or participant.completion_code

    def _responses(self, label: str) -> dict[Step, str]:
        with self.connect() as connection:
            rows = connection.execute(_RESPONSES, {"key": label})
            return {Step(row.page, row.subject): row.value for row in rows}

    def _is_idle(self) -> Any:
        since = time.time() - 60 * self._options.idle_minutes
        return _people.c.finished_at.is_(None) & (_people.c.seen_at < since)

    def _places_taken(self, connection: sql.Connection) -> dict[str, int]:
        """Free the places of the idle, and count the rest by arm.

        They are marked, and not just left out, so that no answer can slip in past the cap.
        """
        connection.execute(_people.update().where(_ACTIVE, self._is_idle()), {"status": "lapsed"})
        query = sql.select(_people.c.treatment, func.count()).where(_ACTIVE)
        counts = connection.execute(query.group_by(_people.c.treatment))
        return dict.fromkeys(self._protocol.arms, 0) | dict(counts.all())


@lru_cache(maxsize=2000)
def read_plan(text: str) -> list[Step]:
    """The pages in a row of the participants' table."""
    return list(map(Step._make, json.loads(text)))


def _on(participant: Participant) -> dict[str, Any]:
    return {"label": participant.label, "at": participant.position}
