"""A participant's pages, in order, and how far they have come."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fairkit.studies.bidding.design import StudyDesign


class Step(NamedTuple):
    """One page. Its `subject` is a task's listing, an attention check's name or a phase."""

    page: str
    subject: str = ""


@dataclass
class Participant:
    """Someone on their way through the study. The first page, consent, is at position 0."""

    label: str
    treatment: str
    plan: list[Step]
    position: int
    completion_code: str
    bids: dict[str, float] = field(default_factory=dict)

    @property
    def step(self) -> Step:
        """The current page."""
        return self.plan[self.position]

    @property
    def listings(self) -> list[str]:
        """The tasks' listings, in the order shown."""
        return [step.subject for step in self.plan if step.page == "task"]

    @property
    def page_key(self) -> str:
        """Names the current page in its form, so that a form from any other page is ignored."""
        return f"{self.label}:{self.position}"


def draw_plan(design: StudyDesign, rng: np.random.Generator) -> list[Step]:
    """The pages of a new participant. They are stored, so an upgrade moves nobody."""
    listings = design.draw_tasks(random_state=rng)
    pair = design.tasks["pair"].to_dict()
    plan = [Step("consent"), Step("background"), Step("attention", "attention_1")]
    plan += [Step("tutorial"), Step("quiz")]
    half = len(listings) // 2
    for phase, own in ((1, listings[:half]), (2, listings[half:])):
        tasks = [Step("task", listing) for listing in own]
        middle = half // 2
        splits_pair = pair[own[middle]] and pair[own[middle - 1]]
        tasks.insert(middle + bool(splits_pair), Step("attention", f"attention_{phase + 1}"))
        plan += [Step("phase", str(phase)), *tasks]
    return [*plan, Step("outcomes"), Step("debriefing"), Step("done")]
