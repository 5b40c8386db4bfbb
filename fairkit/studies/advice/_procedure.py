"""How a case is presented, and how arms, phases and conditions combine to set that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, NamedTuple

#: The settings that name a column of the cases.
COLUMN_SETTINGS = (
    "advice",
    "probability",
    "model_confidence",
    "reason",
    "highlights",
    "highlights_against",
)


@dataclass(frozen=True)
class Presentation:
    """How a case is presented. The guide describes each setting.

    `is_withheld` is True once some level has set ``advice = false``.
    """

    advice: str | None = None
    explanation: str | None = None
    probability: str | None = None
    reason: str | None = None
    model_confidence: str | None = None
    highlights: str | None = None
    highlights_against: str | None = None
    markdown: bool = False
    recommendation: bool = True
    adviser: str | None = None
    instructions: str | None = None
    initial: bool = False
    on_request: bool = False
    wait: float = 0
    feedback: bool = False
    factors: dict[str, str] = field(default_factory=dict)
    is_withheld: bool = False

    @property
    def is_explained(self) -> bool:
        """Whether the advice comes with an explanation of any kind."""
        return bool(self.explanation or self.reason or self.highlights or self.highlights_against)

    def updated(self, settings: Mapping[str, Any]) -> "Presentation":
        """With a narrower level's settings, in which false also takes away a column or a text."""
        texts = {part.name for part in fields(self) if part.default is None}
        changes: dict[str, Any] = {
            key: value or None if key in texts else value for key, value in settings.items()
        }
        changes["factors"] = self.factors | settings.get("factors", {})
        if self.is_withheld or settings.get("advice") is False:
            changes |= {"advice": None, "is_withheld": True}
        return replace(self, **changes)

    def without_advice(self) -> "Presentation":
        """What is left where no advice is shown."""
        return Presentation(instructions=self.instructions, feedback=self.feedback)


@dataclass(frozen=True)
class Phase:
    """A run of `cases`, in one block of equal size for each of its within-subject `conditions`.

    The cases are the `fixed` ones, or else drawn, with both halves of some `pairs`.
    """

    cases: int
    pairs: int = 0
    practice: bool = False
    conditions: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    shuffle: bool = False
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def advice(self) -> bool:
        """Whether advice may be shown."""
        return self.settings.get("advice") is not False

    @property
    def n_blocks(self) -> int:
        """One for each condition."""
        return len(self.conditions) or 1

    def order(self, sequence: int) -> Sequence[str | None]:
        """The blocks' conditions, for the participants of one counterbalancing sequence."""
        if not self.conditions:
            return [None]
        orders = williams_orders(len(self.conditions))
        return [self.conditions[place] for place in orders[sequence % len(orders)]]


class Cell(NamedTuple):
    """One arm in one phase, counted from 1, and in one of its conditions if it has any."""

    arm: str
    phase: int
    condition: str | None
    presentation: Presentation


def resolve_cells(
    arms: Mapping[str, Presentation],
    phases: Sequence[Phase],
    conditions: Mapping[str, Mapping[str, Any]],
) -> Iterator[Cell]:
    """Every cell. A phase overrides an arm, and a condition overrides both."""
    for arm, base in arms.items():
        for number, phase in enumerate(phases, 1):
            for condition in phase.conditions or [None]:
                shown = base.updated(phase.settings).updated(conditions.get(condition or "", {}))
                yield Cell(
                    arm, number, condition, shown if shown.advice else shown.without_advice()
                )


def factor_levels(cells: Sequence[Cell]) -> dict[str, tuple[str, ...]]:
    """Each factor's levels, in the order in which they first occur."""
    levels: dict[str, dict[str, None]] = {}
    for cell in cells:
        for factor, level in cell.presentation.factors.items():
            levels.setdefault(factor, {})[level] = None
    return {factor: tuple(found) for factor, found in levels.items()}


@cache
def williams_orders(n: int) -> list[list[int]]:
    """Orders in which each condition has each place, and follows each other, equally often.

    This is the balanced Latin square of Williams (1949). An odd number needs its mirror image too.
    """
    first = [(place + 1) // 2 if place % 2 else -(place // 2) for place in range(n)]
    square = [[(condition + shift) % n for condition in first] for shift in range(n)]
    return square + [order[::-1] for order in square] if n % 2 else square
