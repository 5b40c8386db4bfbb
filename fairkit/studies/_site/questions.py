"""What participants are asked, and the checks of what they send."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fairkit.studies._site.wording import Wording

MAX_TYPED = 1000
_ROW_CHARACTERS = 23  # as in 0, 10, ... 100


@dataclass(frozen=True)
class Question:
    """A "choice" among `options` (value to label), a "rating", a "number", or free "text"."""

    name: str
    text: str
    type: str = "choice"
    options: Mapping[str, str] = field(default_factory=dict)
    right: str | None = None
    optional: bool = False
    min: float = 0
    max: float = 0
    decimals: int = 0
    format: str = "number"
    unit: str = ""
    min_label: str = ""
    max_label: str = ""
    #: Whether `decimals` are the currency's, which a later Babel may give differently.
    follows_currency: bool = False

    @property
    def fits_one_row(self) -> bool:
        """Whether a rating's points fit side by side on a phone."""
        return sum(max(len(label), 2) for label in self.options.values()) <= _ROW_CHARACTERS

    def written(self, value: float, wording: Wording) -> str:
        """A number on this question's scale."""
        # Two places are the usual most, and a finer scale must not lose its others.
        places = len(f"{value:.{self.decimals}f}".partition(".")[2].rstrip("0"))
        return wording.number(value, self.format, places if places > 2 else None, self.unit)

    def limits(self, wording: Wording) -> dict[str, str]:
        """The ends of the scale, to fill a phrase."""
        return {"min": self.written(self.min, wording), "max": self.written(self.max, wording)}


@dataclass
class Submission:
    """A checked form. Nothing is saved while there are `errors`; `typed` fills the form again."""

    answers: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    typed: dict[str, str] = field(default_factory=dict)
    #: Whether a quiz was answered wrongly, and not just left blank.
    has_mistake: bool = False


def read_form(
    questions: Iterable[Question], form: Mapping[str, str], wording: Wording
) -> Submission:
    """The answers in a form, and a message for each question that needs another."""
    sent = Submission()
    for question in questions:
        name, error = question.name, None
        answer = sent.typed[name] = form.get(name, "")
        if question.optional and not answer.strip():
            answer = ""
        elif question.type == "number":
            answer, sent.typed[name], error = _read_number(question, answer, wording)
        elif question.type == "text":
            answer = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", " ", "\n".join(answer.splitlines()))
            if len(answer := answer.strip()) > MAX_TYPED:
                error = wording.say("too_long", max=wording.number(MAX_TYPED))
        elif answer not in question.options:
            error = wording.say("choose_one")
        sent.answers[name] = answer
        if error:
            sent.errors[name] = error
    return sent


def _read_number(question: Question, typed: str, wording: Wording) -> tuple[str, str, str | None]:
    """The value to store, the text to show in the field, and what is wrong."""
    read = wording.read_number(typed, question.unit)
    # No message has an example, which would anchor the answer.
    if read is None:
        return "", typed, wording.say("not_a_number", **question.limits(wording))
    number, is_certain = read
    value, places = float(number) + 0.0, -int(number.as_tuple().exponent)
    # Too many decimals for the question, but just right for thousands in another locale.
    is_grouped = places == 3 > question.decimals and 1 <= abs(value) < 1000
    if is_grouped and question.min <= (thousands := float(1000 * number)) <= question.max:
        error = wording.say("confirm_number", value=question.written(thousands, wording))
        return "", wording.number(thousands, "plain", 0), error
    if not question.min <= value <= question.max:
        problem = "too_low" if value < question.min else "too_high"
        return "", typed, wording.say(problem, **question.limits(wording))
    # 12.0 is whole, but the zeros of 1.200 may be thousands.
    if places > max(question.decimals, 2) or value != round(value, question.decimals):
        problem = "too_precise" if question.decimals else "not_whole"
        return "", typed, wording.say(problem, decimals=question.decimals)
    if not is_certain:
        meant = wording.number(value, question.format, places, question.unit)
        error = wording.say("confirm_number", value=meant)
        return "", wording.number(value, "plain", places), error
    return repr(value).removesuffix(".0"), typed, None
