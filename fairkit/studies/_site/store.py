"""Participants' places and answers. Each answer is one transaction, safe when the call returns."""

import json
import re
import secrets
import time
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sql
from sqlalchemy import bindparam, func

from fairkit.studies._site import schema
from fairkit.studies._site.database import Database
from fairkit.studies._site.options import SiteOptions
from fairkit.studies._site.protocol import (
    CASE_PAGES,
    CLOSING_PAGES,
    REQUEST,
    Participant,
    Protocol,
    Step,
)
from fairkit.studies._site.versions import History, record_version

Key = TypeVar("Key")
# No 0 and O, or 1 and I: people copy the code by hand.
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"

# Statements that run on every page are built once.
_people, _responses = schema.participants, schema.responses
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
_ADD_RESPONSE, _ADD_ANSWERS = _responses.insert(), schema.answers.insert()


class Recruit(NamedTuple):
    """Who a recruiting platform says that a visitor is."""

    platform: str | None = None
    platform_id: str | None = None
    submission_id: str | None = None


class Store(Database):
    """The database of a running site. It is created, migrated or amended, as need be."""

    def __init__(self, db: str | PathLike[str], protocol: Protocol, options: SiteOptions) -> None:
        super().__init__(db, create=True)
        self._options = options
        with self.opening():
            with self.transaction("alone") as connection:
                self.prepare(connection)
                self.protocol, _ = record_version(connection, protocol, self.name)
                self.history = History(connection)
                self.secrets = connection.execute(schema.study.select()).one()
            if self.path:
                with self.connect() as connection:  # readers and writers work side by side
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self.close()  # a server may fork next, and no connection must cross that

    def version_of(self, form: Mapping[str, str]) -> int:
        """The version under which a form was shown, which may be another process's."""
        typed, latest = form.get("page_version", ""), self.history.latest
        if not re.fullmatch("[1-9][0-9]{0,8}", typed):
            # Forms had no version before schema 3.
            return 1 if self.history.versions[0].created_at is None else latest
        if int(typed) > latest:
            with self.connect() as connection:
                latest = connection.execute(func.max(schema.versions.c.version)).scalar_one()
        return min(int(typed), latest)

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

    def enrol(self, token: str, recruit: Recruit, version: int) -> None:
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
            arm = _least_used(taken, rng)
            sequence = _least_used(self._sequences_taken(connection, arm), rng)
            number = connection.execute(sql.select(schema.study.c.last_number)).scalar_one() + 1
            connection.execute(schema.study.update(), {"last_number": number})
            row = {
                **recruit._asdict(),
                **dict.fromkeys(["started_at", "updated_at", "seen_at"], time.time()),
                "number": number,
                "participant": f"P{number:04}",
                "token": token,
                "treatment": arm,
                "plan": json.dumps(self.protocol.draw_plan(arm, rng, sequence)),
                "sequence": sequence,
                "version": version,
                "position": 1,
                "quiz_mistakes": 0,
                "completion_code": self._options.completion_code or code,
                "status": "active",
            }
            connection.execute(_people.insert(), row)
            connection.execute(schema.refusals.delete().where(schema.refusals.c.token == token))

    def readmit(self, participant: Participant) -> bool:
        """Give a lapsed participant a place again, if their own arm has one."""
        person = _people.c.participant == participant.label
        with self.transaction("alone") as connection:
            if connection.scalar(sql.select(_people.c.status).where(person)) != "lapsed":
                return True  # another request has settled it
            taken = self._places_taken(connection)
            taken[participant.arm] += 1
            # Every other arm must still be able to get its share.
            share = self._options.max_participants // len(taken)
            needed = sum(max(count, share) for count in taken.values())
            if needed > self._options.max_participants or taken[participant.arm] > share + 1:
                return False
            connection.execute(
                _people.update().where(person), {"status": "active", "seen_at": time.time()}
            )
        return True

    def decline(self, token: str) -> None:
        """Count a refusal, once. For someone who had agreed, it ends the study."""
        with self.transaction("alone") as connection:
            ended = _people.update().where(_people.c.token == token)
            if not connection.execute(ended, {"status": "declined", "draft": None}).rowcount:
                connection.execute(schema.refusals.delete().where(schema.refusals.c.token == token))
                connection.execute(schema.refusals.insert(), {"token": token})

    def advance(self, participant: Participant, answers: Mapping[str, str], version: int) -> bool:
        """Save the current page's answers and move on. False if it is current no longer."""
        now, step = time.time(), participant.step
        owner = {"participant": participant.label, "version": version}
        changes = {"position": participant.position + 1, "updated_at": now, "seen_at": now}
        has_case_left = any(s.page == "task" for s in participant.plan[participant.position + 1 :])
        if not has_case_left and step.page not in CLOSING_PAGES:
            changes["finished_at"] = now
        update = _on(participant) | changes
        update |= {"draft": None, "completion_code": self._code(participant)}
        picture = self.protocol.picture(participant)
        with self.transaction("write") as connection:
            if not connection.execute(_UPDATE_ON_PAGE, update).rowcount:
                return False
            if step.page in CASE_PAGES:
                value, *confidence = answers.values()
                response = {
                    "value": value,
                    "confidence": int(confidence[0]) if confidence else None,
                    "seconds": now - participant.answered_at,
                    "photo": picture and picture[1],
                }
                connection.execute(_ADD_RESPONSE, owner | step._asdict() | response)
            elif answers:
                rows = [owner | {"question": name, "answer": answers[name]} for name in answers]
                connection.execute(_ADD_ANSWERS, rows)
        return True

    def record_request(self, participant: Participant, version: int) -> None:
        """Store, once, that the advice on the current case was asked for."""
        now, step = time.time(), Step(REQUEST, participant.step.subject)
        row = {"participant": participant.label, "version": version, **step._asdict()}
        with self.transaction("write") as connection:
            if connection.execute(_UPDATE_ON_PAGE, _on(participant) | {"seen_at": now}).rowcount:
                stored = connection.execute(_RESPONSES, {"key": participant.label}).all()
                if step not in [Step(response.page, response.subject) for response in stored]:
                    row |= {"value": "opened", "seconds": now - participant.answered_at}
                    connection.execute(_ADD_RESPONSE, row)

    def keep_draft(
        self, participant: Participant, typed: Mapping[str, str], is_mistake: bool
    ) -> None:
        """Keep a refused form. A mistake in the quiz is counted, unless it is the same again."""
        draft, mistakes = json.dumps(typed), _people.c.quiz_mistakes + int(is_mistake)
        change = _UPDATE_ON_PAGE.where(_people.c.draft.is_distinct_from(draft)).values(
            draft=draft, seen_at=time.time(), quiz_mistakes=mistakes
        )
        with self.transaction("write") as connection:
            connection.execute(change, _on(participant))

    def progress(self) -> tuple[dict[str, dict[str, int]], int]:
        """How many of each arm are at each stage, and how many declined without starting."""
        finished = _people.c.finished_at.is_not(None)
        stages = {
            "started": sql.true(),
            "active": _ACTIVE & ~finished & ~self._is_idle(),
            "finished": _ACTIVE & finished,
            "declined": _people.c.status == "declined",
        }
        counts = (func.count(sql.case((applies, 1))) for applies in stages.values())
        query = sql.select(_people.c.treatment, *counts).group_by(_people.c.treatment)
        checks = sql.select(schema.answers, _people.c.treatment).join(_people)
        checks = checks.where(
            stages["finished"], schema.answers.c.question.in_(list(self.protocol.answer_key))
        )
        by_arm = {arm: dict.fromkeys(stages, 0) for arm in self.protocol.arms}
        with self.transaction() as connection:
            history = History(connection)
            for arm, *numbers in connection.execute(query):
                by_arm[arm] = dict(zip(stages, numbers, strict=True))
            failed = {
                row.participant: row.treatment
                for row in connection.execute(checks)
                if not history.passed(row.version, row.question, row.answer)
            }
            declined = connection.execute(func.count(schema.refusals.c.token)).scalar_one()
        n_failed = Counter(failed.values())
        for arm, stage in by_arm.items():
            stage["attentive"] = stage["finished"] - n_failed[arm]
        return by_arm, declined

    def _code(self, participant: Participant) -> str:
        return self._options.completion_code or participant.completion_code

    def _responses(self, label: str) -> dict[Step, str]:
        with self.connect() as connection:
            rows = connection.execute(_RESPONSES, {"key": label})
            return {
                Step(row.page, row.subject): self.history.respell(row.version, "answer", row.value)
                for row in rows
            }

    def _sequences_taken(self, connection: sql.Connection, arm: str) -> dict[int, int]:
        taken = dict.fromkeys(range(self.protocol.n_sequences), 0)
        if len(taken) == 1:
            return taken
        query = sql.select(_people.c.sequence, func.count()).group_by(_people.c.sequence)
        counts = connection.execute(query.where(_ACTIVE, _people.c.treatment == arm))
        return taken | dict(counts.all())

    def _is_idle(self) -> sql.ColumnElement[bool]:
        since = time.time() - 60 * self._options.idle_minutes
        return _people.c.finished_at.is_(None) & (_people.c.seen_at < since)

    def _places_taken(self, connection: sql.Connection) -> dict[str, int]:
        """Free the places of the idle, and count the rest by arm.

        They are marked, and not just left out, so that no answer can slip in past the cap.
        """
        connection.execute(_people.update().where(_ACTIVE, self._is_idle()), {"status": "lapsed"})
        query = sql.select(_people.c.treatment, func.count()).where(_ACTIVE)
        counts = connection.execute(query.group_by(_people.c.treatment))
        return dict.fromkeys(self.protocol.arms, 0) | dict(counts.all())


@lru_cache(maxsize=2000)
def read_plan(text: str) -> list[Step]:
    """The pages in a row of the participants' table."""
    return list(map(Step._make, json.loads(text)))


def _least_used(counts: Mapping[Key, int], rng: np.random.Generator) -> Key:
    fewest = [key for key, count in counts.items() if count == min(counts.values())]
    return fewest[rng.integers(len(fewest))]


def _on(participant: Participant) -> dict[str, Any]:
    return {"label": participant.label, "at": participant.position}
