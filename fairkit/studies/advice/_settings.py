"""The settings of ``study.toml``: a model for each kind of table. The guide says what they mean."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from fairkit._core.checks import show
from fairkit._io.validation import Settings

NAME = re.compile(r"\w[\w-]*")
MAX_WAIT_SECONDS = 600
_LARGEST = 1e15


def _not_blank(text: Any) -> Any:
    if isinstance(text, str) and not text.strip():
        raise ValueError("is empty. Fill it in, or remove it.")
    return text


def _not_true(setting: Any) -> Any:
    if setting is True:
        raise ValueError("must be a name in quotes, or false; got true.")
    return setting


def _as_levels(factors: dict[str, Any]) -> dict[str, str]:
    for name, level in factors.items():
        if name == "advice" or not NAME.fullmatch(name):
            raise ValueError(
                f"a factor cannot be named {show(name)}. Use letters, digits, _ and -, and leave "
                "'advice' to the comparison with the control."
            )
        if not isinstance(level, str | int | float) or not str(level).strip():
            raise ValueError(f"the level of {name} must be a word or a number; got {show(level)}.")
    return {
        name: str(level).lower() if isinstance(level, bool) else str(level).strip()
        for name, level in factors.items()
    }


Text = Annotated[str, AfterValidator(_not_blank)]
Code = Annotated[str | int | bool, AfterValidator(_not_blank)]
TextOrOff = Annotated[str | bool, AfterValidator(_not_blank), AfterValidator(_not_true)]
Number = Annotated[float, Field(gt=-_LARGEST, lt=_LARGEST)]
Whole = Annotated[int, Field(gt=-int(_LARGEST), lt=int(_LARGEST))]
Amount = Annotated[float, Field(ge=0, lt=_LARGEST)]
Count = Annotated[int, Field(ge=1)]
Decimals = Annotated[int, Field(ge=0, le=6)]


class StudySettings(Settings):
    """The top of the file."""

    version: Count = 1
    title: Text
    locale: Text = "en_US"
    currency: Text | None = None


class ReadingSettings(Settings):
    """The options of `read_table`, under ``[cases]``."""

    sheet: Text | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Text = "utf-8-sig"
    missing: list = []  # noqa: RUF012 (pydantic copies it)
    keep_case: bool = False


class CasesSettings(Settings):
    """``[cases]``."""

    file: Text = "cases.csv"
    id: Text | None = None
    group: Text | None = None
    protected_group: Code | None = None
    truth: Text | None = None
    pair: Text | None = None
    image: Text | None = None
    balance: list | None = None
    allow_contradictions: bool = False


class ShownSettings(Settings):
    """A column under ``[cases.show]``."""

    label: Text | None = None
    format: Literal["number", "money", "percent", "plain", "text"] | None = None
    decimals: Decimals | None = None
    unit: Text = ""
    values: dict | None = None


class PresentationSettings(Settings):
    """What ``[presentation]``, an arm, a phase and a condition can each set."""

    advice: Annotated[str | bool, AfterValidator(_not_blank)] | None = None
    explanation: TextOrOff | None = None
    probability: TextOrOff | None = None
    model_confidence: TextOrOff | None = None
    reason: TextOrOff | None = None
    markdown: bool | None = None
    highlights: TextOrOff | None = None
    highlights_against: TextOrOff | None = None
    recommendation: bool | None = None
    adviser: TextOrOff | None = None
    instructions: TextOrOff | None = None
    initial: bool | None = None
    on_request: bool | None = None
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] | None = None
    feedback: bool | None = None

    model_config = Settings.model_config | {"protected_namespaces": ()}


class TreatmentSettings(PresentationSettings):
    """An arm or a condition."""

    factors: Annotated[dict, AfterValidator(_as_levels)] | None = None


class PhaseSettings(Settings):
    """``[[phases]]``, beside how it presents its cases."""

    cases: Count | list[str | int]
    pairs: Annotated[int, Field(ge=0)] = 0
    practice: bool = False
    conditions: list[Text] | None = None
    shuffle: bool = False
    text: Text | None = None


class TextsSettings(Settings):
    """``[texts]``."""

    consent: Text
    instructions: Text | None = None
    debriefing: Text | None = None


class ChoiceSettings(Settings):
    """A question of the type "choice"."""

    options: list | dict


class NumberSettings(Settings):
    """A question of the type "number"."""

    min: Number
    max: Number
    unit: Text = ""
    format: Literal["number", "money", "plain"] | None = None
    decimals: Decimals | None = None


class RatingSettings(Settings):
    """A question of the type "rating"."""

    min: Whole
    max: Whole
    unit: Text = ""
    step: Count = 1
    min_label: Text = ""
    max_label: Text = ""


class QuestionSettings(Settings):
    """Any question."""

    question: Text


class AnswerSettings(Settings):
    """``[answer]``, beside its question."""

    initial: bool = False
    confidence: bool = False


class QuestionnaireSettings(Settings):
    """``[[before]]`` and ``[[after]]``, beside the question."""

    name: Text
    optional: bool = False


class CheckSettings(Settings):
    """``[[quiz]]`` and ``[[attention]]``, beside the question."""

    right: Code


class BonusSettings(Settings):
    """``[bonus]``, beside what depends on the answer's type."""

    per_case: Amount
    base: Amount = 0.0
