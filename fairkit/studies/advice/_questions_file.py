"""Reading the questions in ``study.toml``: the answer, the questionnaires and the checks."""

import re
from dataclasses import replace
from typing import Any

from fairkit._core.checks import show, suggest
from fairkit.studies._site.questions import Question
from fairkit.studies._site.wording import UNGROUPED_BELOW
from fairkit.studies.advice import _settings as settings
from fairkit.studies.advice._parts import Answer, option_finder
from fairkit.studies.advice._sections import Section

_MOST_POINTS = 21
# The fields of every form, and the other columns of background.csv.
_RESERVED = re.compile(
    r"page|page_version|csrf_token|participant|arm|finished|declined|n_answers|started_at|minutes"
    r"|quiz_mistakes|first_version|last_version|attention_.*"
)


def read_answer(section: Section, currency_decimals: int) -> Answer:
    """The question on each case. Its `positive` is None unless the file names one."""
    question = _question(section, "answer", ("choice", "number", "rating"), currency_decimals)
    positive = None
    if question.type == "choice" and "positive" in section.values:
        typed = section.get("positive", settings.Code)
        positive = _option(section, "positive", typed, question) or "?"
    elif question.type == "choice" and len(question.options) > 2:
        section.note(
            f"Gaps between groups will count only {show(next(iter(question.options)))}, the first "
            "option. To count another, name it in [answer] positive."
        )
    switches = section.read(settings.AnswerSettings)
    return Answer(**vars(question), positive=positive, **vars(switches))


def read_questionnaires(root: Section, currency_decimals: int) -> dict[str, tuple[Question, ...]]:
    """The questions of the kinds "quiz", "attention", "before" and "after"."""
    found: dict[str, list[Question]] = {"quiz": [], "attention": [], "before": [], "after": []}
    for kind in ("quiz", "attention"):
        for number, section in enumerate(root.sections(kind), 1):
            question = _question(section, f"{kind}_{number}", ("choice",))
            right = _option(section, "right", section.read(settings.CheckSettings).right, question)
            found[kind].append(replace(question, right=right))
    names = set()
    for kind in ("before", "after"):
        for section in root.sections(kind):
            given = section.read(settings.QuestionnaireSettings)
            name = given.name
            if name and (
                name in names or _RESERVED.fullmatch(name) or not settings.NAME.fullmatch(name)
            ):
                problem = "is taken, or has other signs than letters, digits, _ and -"
                section.refuse("name", f"{show(name)} {problem}. Choose another.")
            names.add(name)
            types = ("choice", "number", "rating", "text")
            question = _question(section, name, types, currency_decimals)
            found[kind].append(
                replace(question, optional=given.optional or question.type == "text")
            )
    return {kind: tuple(questions) for kind, questions in found.items()}


def _question(
    section: Section, name: str, types: tuple[str, ...], currency_decimals: int = 0
) -> Question:
    text, kind = (
        section.read(settings.QuestionSettings).question,
        section.get("type", settings.Text),
    )
    if "type" not in section.values and ("options" in section.values or len(types) == 1):
        kind = "choice"
    elif "type" not in section.values:
        section.refuse("type", f"is missing. {suggest('', types)}")
    elif kind is not None and kind not in types:
        section.refuse("type", f"cannot be {show(kind)}. {suggest(kind, types)}")
    question = Question(name, text, kind)
    if kind not in types:
        section.accept_all()
    elif kind == "choice":
        return replace(question, options=_options(section))
    elif kind == "number":
        return _number(section, question, currency_decimals)
    elif kind == "rating":
        return _rating(section, question)
    return question


def _number(section: Section, question: Question, currency_decimals: int) -> Question:
    given = section.read(settings.NumberSettings)
    low, high = _limits(section, given.min, given.max) or (-1e15, 1e15)
    usual_format = "plain" if max(-low, high) < UNGROUPED_BELOW else "number"
    follows_currency = given.format == "money" and given.decimals is None
    return replace(
        question,
        min=low,
        max=high,
        unit=given.unit,
        format=given.format or usual_format,
        decimals=currency_decimals if follows_currency else given.decimals or 0,
        follows_currency=follows_currency,
    )


def _rating(section: Section, question: Question) -> Question:
    given = section.read(settings.RatingSettings)
    low, high = _limits(section, given.min, given.max) or (0, 0)
    points = range(low, high + 1, given.step)
    if len(points) > _MOST_POINTS or points[-1] != high:
        section.refuse(
            "step",
            f"must lead from {low} to {high} in at most {_MOST_POINTS} points; got {given.step}. "
            'For a finer scale, use type = "number".',
        )
    return replace(
        question,
        min=low,
        max=high,
        unit=given.unit,
        options={str(point): str(point) for point in points[:_MOST_POINTS]},
        min_label=given.min_label,
        max_label=given.max_label,
    )


def _limits(section: Section, low: Any, high: Any) -> tuple[Any, Any] | None:
    if low is None or high is None:
        return None
    if low >= high:
        section.refuse("max", f"must be above min, which is {low:g}; got {high:g}.")
        return None
    return low, high


def _options(section: Section) -> dict[str, str]:
    given = section.read(settings.ChoiceSettings).options
    if given is None:
        return {}
    pairs = list(given.items()) if isinstance(given, dict) else [(item, item) for item in given]
    options = {str(value).strip(): str(label).strip() for value, label in pairs}
    is_plain = all(type(label) in (str, int, float) for _, label in pairs)
    if not (is_plain and all(options) and 2 <= len(set(options.values())) == len(pairs)):
        section.refuse("options", f"must be two or more different texts; got {show(given)}.")
        return {}
    return options


def _option(section: Section, key: str, typed: object, question: Question) -> str | None:
    """The value of the option that a setting names by its value or by its label."""
    if typed is None or not question.options:
        return None
    if (found := option_finder(question.options)(typed)) is None:
        section.refuse(key, f"{show(typed)} is not an option. {suggest(typed, question.options)}")
    return found
