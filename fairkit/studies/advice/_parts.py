"""A study's shown columns, its answer and its bonus rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fairkit._core.typing import Array
from fairkit._io.labels import find_value, label_finder
from fairkit.studies._site.questions import Question


def option_finder(options: Mapping[str, str]) -> Callable[[object], str | None]:
    """A function from a cell or a setting to the option that it names, by value or by label.

    Other words for yes and no come last, and only where they are clear: surveys code No as 1.
    """
    values, value_of = list(options), {label: value for value, label in options.items()}
    by_value, by_label = label_finder(values), label_finder(list(value_of))
    is_numbered = any(value.isdigit() for value in values)

    def find(typed: object) -> str | None:
        text = str(typed)
        if found := by_value(text) or value_of.get(by_label(text)):
            return found
        if is_numbered and text[:1].isdigit():
            return None
        meant = {find_value(text, values), value_of.get(find_value(text, list(value_of)))} - {None}
        return meant.pop() if len(meant) == 1 else None

    return find


@dataclass(frozen=True)
class Shown:
    """A column that participants see. `values` gives labels for its codes."""

    label: str
    format: str | None = None
    decimals: int | None = None
    unit: str = ""
    values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer(Question):
    """The question on each case, perhaps asked before the advice too, and with a confidence."""

    positive: str | None = None
    initial: bool = False
    confidence: bool = False


@dataclass(frozen=True)
class Bonus:
    """What a finisher earns: `base`, and up to `per_case` for each final answer."""

    per_case: float
    rule: str = "correct"
    within: float = 0.0
    is_relative: bool = False
    base: float = 0.0

    def earned(self, answer: Answer, given: Array, truth: Array) -> float:
        """The bonus for one person's answers, before it is rounded."""
        if answer.type == "choice":
            return self.base + self.per_case * float((given == truth).sum())
        given, truth = given.astype(float), truth.astype(float)
        if self.rule == "brier":
            scores = 1 - ((given - answer.min) / (answer.max - answer.min) - truth) ** 2
        else:
            scores = self.is_right(given, truth)
        return self.base + self.per_case * float(scores.sum())

    def is_right(self, given: Array, truth: Array) -> Array:
        """Which numbers are near enough to the truth."""
        allowed = self.within * np.abs(truth) if self.is_relative else self.within
        return np.round(np.abs(given - truth) - allowed, 9) <= 0
