"""Reading ``study.toml``, and the texts that it names."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_precision, get_territory_currencies, is_currency

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError
from fairkit.studies._site.questions import Question
from fairkit.studies._site.texts import Text, read_markdown
from fairkit.studies._site.wording import PLACEHOLDER, built_in_phrases
from fairkit.studies.advice._cases_file import CasesFile
from fairkit.studies.advice._parts import Answer, Arm, Bonus, Phase, option_finder
from fairkit.studies.advice._settings import REQUIRED, Section

VERSION = 1
MAX_CASES_EACH = 500
_MOST_POINTS = 21
_NAME = re.compile(r"\w[\w-]*")
# The fields of every form, and the other columns of background.csv.
_TAKEN = re.compile(
    r"page|csrf_token|participant|arm|finished|declined|n_answers|started_at|minutes"
    r"|quiz_mistakes|attention_.*"
)


def read_study(path: Path) -> dict[str, Any]:
    """The fields of a `Study`, or an error whose `mistakes` lists all that is wrong."""
    path = path / "study.toml" if path.is_dir() else path
    root, notes = _open(path), list[str]()
    fields = {"title": root.get("title", str, default=REQUIRED), **_language(root, notes)}
    cases = CasesFile(root.section("cases", REQUIRED), path.parent, notes)
    cents = get_currency_precision(fields["currency"])
    answer = _answer(root.section("answer", REQUIRED), cents)
    if answer.type == "choice" and len(answer.options) > 2 and not answer.positive:
        notes.append(
            f"Gaps between groups will count only {show(next(iter(answer.options)))}, the first "
            "option. To count another, name it in [answer] positive."
        )
    arms = _arms(root, answer, cases, notes)
    phase_sections = root.sections("phases", REQUIRED)
    phases = _phases(root, phase_sections, arms)
    texts = root.section("texts")
    if "texts" not in root.values:
        root.refuse("texts", 'is missing. A study needs [texts] with consent = "consent.md".')
    named = {"consent": _text(texts, "consent", path.parent, REQUIRED)}
    named |= {name: _text(texts, name, path.parent) for name in ("instructions", "debriefing")}
    for number, section in enumerate(phase_sections, 1):
        named[f"phase {number}"] = _text(section, "text", path.parent)
    fields |= _questionnaires(root, cents)
    bonus = _bonus(root, answer, cases)
    fields |= cases.read(answer, phases, bonus)
    root.refuse_unknown()
    if mistakes := list(dict.fromkeys(root.mistakes)):
        raise _refusal(mistakes)
    return fields | {
        "answer": replace(answer, positive=answer.positive or next(iter(answer.options), None))
        if answer.type == "choice"
        else answer,
        "arms": arms,
        "phases": phases,
        "bonus": bonus,
        "texts": {name: text for name, text in named.items() if text},
        "folder": path.parent.resolve(),
        "notes": tuple(dict.fromkeys(notes)),
    }


def _refusal(mistakes: list[str]) -> InputError:
    count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
    return InputError("\n".join([f"The study has {count}.", *mistakes]), mistakes=mistakes)


def _open(path: Path) -> Section:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeError as error:
        raise _refusal([f"{path.name} is not UTF-8 text. Save it in UTF-8."]) from error
    except tomllib.TOMLDecodeError as error:
        fix = 'Texts, and names with spaces or accents, need straight "quotes"; 0,5 is 0.5.'
        raise _refusal([f"{path.name} is not valid TOML: {error}. {fix}"]) from error
    root = Section(values, path.name, "", [])
    version = root.get("version", int, default=VERSION, low=1)
    if version > VERSION:
        newer = f"has version {version}, and this fairkit reads {VERSION}. Upgrade fairkit."
        raise _refusal([f"{path.name} {newer}"])
    return root


def _language(root: Section, notes: list[str]) -> dict[str, Any]:
    name = root.get("locale", str, default="en_US").replace("-", "_")
    try:
        locale = Locale.parse(name)
    except (ValueError, UnknownLocaleError):
        root.refuse("locale", f"{show(name)} is unknown. Write it like en_GB or de_DE.")
        locale = Locale("en")
    local, *_ = *get_territory_currencies(locale.territory or ""), "USD"
    currency = root.get("currency", str, default=local).upper()
    if not is_currency(currency):
        root.refuse("currency", f"{show(currency)} is unknown. Give a code such as USD or EUR.")
    section, english, phrases = root.section("phrases"), built_in_phrases("en"), {}
    for key, usual in english.items():
        if (phrase := section.get(key, str)) is not None:
            phrases[key], allowed = phrase, PLACEHOLDER.findall(usual)
            for extra in sorted(set(PLACEHOLDER.findall(phrase)) - set(allowed)):
                section.refuse(
                    key, f"has no {{{extra}}} to fill in. The built-in one is {usual!r}."
                )
    translated = built_in_phrases(locale.language) | phrases
    if left := [key for key in english if key not in translated]:
        notes.append(
            f"fairkit has no phrases in {locale.get_language_name('en')}, so these stay English "
            f"unless you give them under [phrases]: {listing(left)}."
        )
    return {"locale": str(locale), "currency": currency, "phrases": phrases}


def _text(section: Section, key: str, folder: Path, default: Any = None) -> Text | None:
    name = section.get(key, str, default=default)
    try:
        return None if name is None else read_markdown(folder / name)
    except OSError as error:
        section.refuse(key, f"cannot read the file {show(name)}: {error.strerror}.")
    except InputError as error:
        section.mistakes += getattr(error, "mistakes", [str(error)])
    return None


def _question(section: Section, name: str, types: tuple[str, ...], cents: int = 0) -> Question:
    """The settings that the question on a case and those of a questionnaire share."""
    text = section.get("question", str, default=REQUIRED)
    usual = "choice" if "options" in section.values or len(types) == 1 else REQUIRED
    kind = section.get("type", str, default=usual, choices=types)
    if kind is None:
        section.accept_all()
    if kind == "choice":
        return Question(name, text, options=_options(section))
    if kind not in ("number", "rating"):
        return Question(name, text, kind)
    number = float if kind == "number" else int
    low, high = (section.get(key, number, default=REQUIRED) for key in ("min", "max"))
    if None in (low, high) or low >= high:
        if None not in (low, high):
            section.refuse("max", f"must be above min, which is {low}; got {high}.")
        low, high = (-1e15, 1e15) if kind == "number" else (0, 0)
    question = Question(name, text, kind, min=low, max=high, unit=section.get("unit", str) or "")
    if kind == "number":
        format = section.get("format", str, default="number", choices=("number", "money", "plain"))
        decimals = section.get("decimals", int, default=cents * (format == "money"), low=0, high=6)
        return replace(question, format=format, decimals=decimals)
    step = section.get("step", int, default=1, low=1)
    points = range(low, high + 1, step)
    if len(points) > _MOST_POINTS or points[-1] != high:
        problem = f"must lead from {low} to {high} in at most {_MOST_POINTS} points; got {step}."
        section.refuse("step", f'{problem} For a finer scale, use type = "number".')
    labels = {key: section.get(key, str, default="") for key in ("min_label", "max_label")}
    options = {str(point): str(point) for point in points[:_MOST_POINTS]}
    return replace(question, options=options, **labels)


def _options(section: Section) -> dict[str, str]:
    given = section.get("options", list, dict, default=REQUIRED)
    if given is None:
        return {}
    pairs = list(given.items()) if isinstance(given, dict) else [(item, item) for item in given]
    options = {str(value).strip(): str(label).strip() for value, label in pairs}
    is_plain = all(type(label) in (str, int, float) for _, label in pairs)
    if not (is_plain and all(options) and 2 <= len(set(options.values())) == len(pairs)):
        section.refuse("options", f"must be two or more different texts; got {show(given)}.")
        return {}
    return options


def _option(section: Section, key: str, question: Question, default: Any = None) -> str | None:
    """The value of the option that a setting names by its value or by its label."""
    typed = section.get(key, str, int, bool, default=default)
    if typed is None or not question.options:
        return None
    if (found := option_finder(question.options)(typed)) is None:
        section.refuse(key, f"{show(typed)} is not an option. {suggest(typed, question.options)}")
    return found


def _answer(section: Section, cents: int) -> Answer:
    question = _question(section, "answer", ("choice", "number", "rating"), cents)
    positive = None
    if question.type == "choice" and "positive" in section.values:
        positive = _option(section, "positive", question) or "?"
    switches = {key: section.get(key, bool, default=False) for key in ("initial", "confidence")}
    return Answer(**vars(question), positive=positive, **switches)


def _arms(root: Section, answer: Answer, cases: CasesFile, notes: list[str]) -> dict[str, Arm]:
    parent, arms = root.section("arms", REQUIRED), dict[str, Arm]()
    if root.values.get("arms") == {}:
        root.refuse("arms", "is empty. Add an arm, such as [arms.control].")
    for name in parent.values:
        section = parent.section(name)
        if not _NAME.fullmatch(name):
            parent.refuse(name, "an arm's name takes only letters, digits, _ and -.")
        arm = Arm(*(section.get(key, str) for key in vars(Arm())))
        if arm != Arm() and "advice" not in section.values:
            section.refuse("advice", "is missing. Name the column with the advice to explain.")
        if answer.type == "choice" and not answer.positive and (arm.explanation or arm.probability):
            section.refuse("", "its figures refer to one option. Name it in [answer] positive.")
        if answer.type in ("number", "rating") and arm.probability:
            section.refuse("probability", "goes only with a choice. Remove it.")
        if twins := [other for other in arms if arms[other] == arm]:
            notes.append(f"The arms {twins[0]} and {name} show the same.")
        arms[name] = arm
        cases.use_arm(section, arm)
    if all(arm.advice for arm in arms.values()) and not answer.initial:
        notes.append(
            "Every arm has advice and no answer comes before it, so the advice's influence cannot "
            "be measured. Add [arms.control], or set initial = true."
        )
    return arms


def _phases(root: Section, sections: list[Section], arms: dict[str, Arm]) -> tuple[Phase, ...]:
    phases = []
    for section in sections:
        n_cases = section.get("cases", int, default=REQUIRED, low=1)
        n_pairs = section.get("pairs", int, default=0, low=0, high=(n_cases or 10**6) // 2)
        phases.append(Phase(n_cases or 0, n_pairs, section.get("advice", bool, default=True)))
    if root.values.get("phases") == []:
        root.refuse("phases", "is empty. Add a [[phases]] table.")
    if (total := sum(phase.cases for phase in phases)) > MAX_CASES_EACH:
        root.refuse("phases", f"give each person {total:,} cases; the most is {MAX_CASES_EACH}.")
    if phases and any(a.advice for a in arms.values()) and not any(p.advice for p in phases):
        root.refuse("phases", "none has advice, so the arms would not differ. Set advice = true.")
    return tuple(phases)


def _questionnaires(root: Section, cents: int) -> dict[str, tuple[Question, ...]]:
    found: dict[str, list[Question]] = {"quiz": [], "attention": [], "before": [], "after": []}
    for kind in ("quiz", "attention"):
        for number, section in enumerate(root.sections(kind), 1):
            question = _question(section, f"{kind}_{number}", ("choice",))
            found[kind].append(
                replace(question, right=_option(section, "right", question, REQUIRED))
            )
    names = set()
    for kind in ("before", "after"):
        for section in root.sections(kind):
            name = section.get("name", str, default=REQUIRED)
            if name and (name in names or _TAKEN.fullmatch(name) or not _NAME.fullmatch(name)):
                problem = "is taken, or has other signs than letters, digits, _ and -"
                section.refuse("name", f"{show(name)} {problem}. Choose another.")
            names.add(name)
            question = _question(section, name, ("choice", "number", "rating", "text"), cents)
            optional = question.type == "text" or section.get("optional", bool, default=False)
            found[kind].append(replace(question, optional=optional))
    return {kind: tuple(questions) for kind, questions in found.items()}


def _bonus(root: Section, answer: Answer, cases: CasesFile) -> Bonus | None:
    section = root.section("bonus")
    if "bonus" not in root.values:
        return None
    if not cases.truth:
        section.refuse("", "needs the right answers. Name their column in [cases] truth.")
    is_choice = answer.type == "choice"
    rules = ("correct",) if is_choice else ("correct", "brier")
    bonus = Bonus(
        per_case=float(section.get("per_case", float, default=REQUIRED, low=0) or 0),
        rule=section.get("rule", str, default="correct", choices=rules),
        base=float(section.get("base", float, default=0, low=0)),
    )
    if is_choice or bonus.rule == "brier":
        return bonus
    within = section.get("within", float, str, default=0, low=0)
    if not isinstance(within, str):
        return replace(bonus, within=float(within))
    if not (share := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", within)):
        section.refuse("within", f'must be a number, or a share such as "10%"; got {show(within)}.')
    return replace(bonus, within=float(share[1]) / 100 if share else 0, is_relative=True)
