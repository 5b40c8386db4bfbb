"""What a kind of study tells the engine, and what the engine tells it of a participant."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairkit.studies._site.changes import Amendment
from fairkit.studies._site.questions import Question
from fairkit.studies._site.texts import Text
from fairkit.studies._site.wording import Wording

#: On these pages the first question is about a case: before the advice, and in the end.
CASE_PAGES = ("initial", "task")
#: Stored beside a case's answers, when its advice was asked for.
REQUEST = "request"
#: These pages come after everything that is timed.
CLOSING_PAGES = ("outcomes", "debriefing", "done")
ADVICE_FORMAT = "fairkit advice study"
_SHADES = 6


class Step(NamedTuple):
    """One page. Its `subject` is a case, an attention check's name or a `block_name`."""

    page: str
    subject: str = ""


def block_name(phase: int, condition: str | None) -> str:
    """The subject of the "phase" page that opens a phase, or one condition of it."""
    return f"{phase}:{condition}" if condition else str(phase)


def read_block(name: str) -> tuple[int, str | None]:
    """The phase and the condition in a `block_name`."""
    phase, _, condition = name.partition(":")
    return int(phase), condition or None


@dataclass
class Participant:
    """Someone on their way through the study. The first page, consent, is at position 0."""

    label: str
    arm: str
    plan: list[Step]
    position: int
    completion_code: str
    fetch_responses: Callable[[], Mapping[Step, str]]
    token: str = ""
    platform_id: str | None = None
    submission_id: str | None = None
    status: str = "active"
    answered_at: float = 0.0
    draft: dict[str, str] | None = None

    @property
    def step(self) -> Step:
        """The current page."""
        return self.plan[self.position]

    @property
    def cases(self) -> list[str]:
        """The cases, in the order shown."""
        return [step.subject for step in self.plan if step.page == "task"]

    @property
    def page_key(self) -> str:
        """Names the person and the page in its address and form, so that none can be mixed up."""
        return f"{self.label}:{self.position}"

    @cached_property
    def responses(self) -> Mapping[Step, str]:
        """The answers on cases so far. Few pages need them."""
        return self.fetch_responses()


class Fact(NamedTuple):
    """A line of a case. `effect` and `shade` are empty where there is no explanation."""

    name: str
    label: str
    value: str  # or Markup
    effect: str = ""
    shade: str = ""


def shade(effect: float, largest: float) -> str:
    """The style of a fact: its direction, and its strength beside the `largest` effect."""
    # The square root keeps small effects visible.
    strength = round(_SHADES * math.sqrt(abs(effect) / largest)) if effect else 0
    return f"{'down' if effect < 0 else 'up'}-{strength}"


def is_advice_study(definition: str) -> bool:
    """Which of the two kinds of study a database's definition is."""
    return bool(json.loads(definition).get("format") == ADVICE_FORMAT)


class Protocol(ABC):
    """A kind of study. A page uses the template of its name, or else shows a text and questions."""

    title: str
    arms: Sequence[str]
    wording: Wording
    #: By page: "consent", "instructions", "debriefing" and so on.
    texts: Mapping[str, Text]
    #: A folder whose templates come before the engine's.
    templates: Path
    #: What gives the answers their meaning. The database keeps it.
    definition: str
    #: For the researcher's page.
    remarks: Sequence[str]
    #: The right option of each attention check.
    answer_key: Mapping[str, str | None]
    #: The number of orders of within-subject conditions, which each arm's people get in turn.
    n_sequences = 1

    @abstractmethod
    def continued(self, previous: str, database: str) -> tuple["Protocol", Amendment]:
        """The study as it goes on from a `previous` definition, and how it differs from that."""

    @abstractmethod
    def draw_plan(self, arm: str, rng: np.random.Generator, sequence: int = 0) -> list[Step]:
        """A new participant's pages. They are stored, so an upgrade moves nobody."""

    @abstractmethod
    def questions(self, step: Step) -> Sequence[Question]:
        """What a page asks."""

    @abstractmethod
    def context(self, participant: Participant, query: Mapping[str, str]) -> dict[str, Any]:
        """What the current page's template needs, and nothing that may not be seen yet."""

    @abstractmethod
    def picture(self, participant: Participant) -> tuple[Path, str] | None:
        """The current case's picture, if any: a folder, and the file's name within it."""

    @abstractmethod
    def stand_in(self, case: str) -> str:
        """The answer to assume for a case that a preview skipped."""

    def seconds_to_wait(self, participant: Participant) -> float:
        """How much longer the current page holds back its advice, and takes no answer."""
        return 0

    def takes_request(self, participant: Participant) -> bool:
        """Whether the current page has advice that has yet to be asked for."""
        return False
