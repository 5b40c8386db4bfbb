"""Reading ``study.toml``, and the texts that it names."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_precision, get_territory_currencies, is_currency

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._io.validation import read_toml
from fairkit.studies._site.texts import Text, read_markdown
from fairkit.studies._site.wording import PLACEHOLDER, built_in_phrases
from fairkit.studies.advice import _settings as settings
from fairkit.studies.advice._cases_file import CasesFile
from fairkit.studies.advice._parts import Answer, Bonus
from fairkit.studies.advice._procedure_file import Procedure, read_procedure
from fairkit.studies.advice._questions_file import read_answer, read_questionnaires
from fairkit.studies.advice._sections import Findings, Section

VERSION = 1


def read_study(path: Path) -> dict[str, Any]:
    """The fields of a `Study`, or an error whose `mistakes` lists all that is wrong."""
    path = path / "study.toml" if path.is_dir() else path
    root = _open(path)
    top = root.read(settings.StudySettings)
    if top.version > VERSION:
        newer = f"has version {top.version}, and this fairkit reads {VERSION}. Upgrade fairkit."
        raise _refusal([f"{path.name} {newer}"])
    language = _language(root, top)
    decimals = language["currency_decimals"]
    cases = CasesFile(root.section("cases", required=True), path.parent)
    answer = read_answer(root.section("answer", required=True), decimals)
    has_truth = cases.settings.truth is not None
    procedure = read_procedure(root, answer, has_truth)
    texts = _texts(root, procedure, path.parent)
    questionnaires = read_questionnaires(root, decimals)
    bonus = _bonus(root, answer, has_truth)
    table = cases.read(answer, procedure, bonus, language["locale"], language["currency"])
    root.refuse_unknown()
    if mistakes := list(dict.fromkeys(root.findings.mistakes)):
        raise _refusal(mistakes)
    if answer.type == "choice" and not answer.positive:
        answer = replace(answer, positive=next(iter(answer.options)))
    return {
        "title": top.title,
        **language,
        **table,
        **questionnaires,
        "answer": answer,
        "arms": procedure.arms,
        "phases": procedure.phases,
        "conditions": procedure.conditions,
        "bonus": bonus,
        "texts": texts,
        "folder": path.parent.resolve(),
        "notes": tuple(dict.fromkeys(root.findings.notes)),
    }


def _refusal(mistakes: list[str]) -> InputError:
    count = "a mistake" if len(mistakes) == 1 else f"{len(mistakes)} mistakes"
    return InputError("\n".join([f"The study has {count}.", *mistakes]), mistakes=mistakes)


def _open(path: Path) -> Section:
    try:
        return Section(read_toml(path), path.name, "", Findings())
    except InputError as error:
        not_unicode = f"{path.name} is not UTF-8 text. Save it in UTF-8."
        raise _refusal([not_unicode if "encoding" in error.parameters else str(error)]) from None


def _language(root: Section, top: settings.StudySettings) -> dict[str, Any]:
    try:
        locale = Locale.parse(top.locale.replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        root.refuse("locale", f"{show(top.locale)} is unknown. Write it like en_GB or de_DE.")
        locale = Locale("en")
    local, *_ = *get_territory_currencies(locale.territory or ""), "USD"
    currency = (top.currency or local).upper()
    if not is_currency(currency):
        root.refuse("currency", f"{show(currency)} is unknown. Give a code such as USD or EUR.")
    section, english, phrases = root.section("phrases"), built_in_phrases("en"), {}
    for key, usual in english.items():
        if (phrase := section.get(key, settings.Text)) is not None:
            phrases[key], allowed = phrase, PLACEHOLDER.findall(usual)
            for extra in sorted(set(PLACEHOLDER.findall(phrase)) - set(allowed)):
                problem = f"has no {{{extra}}} to fill in. The built-in one is {usual!r}."
                section.refuse(key, problem)
    translated = built_in_phrases(locale.language) | phrases
    if left := [key for key in english if key not in translated]:
        root.note(
            f"fairkit has no phrases in {locale.get_language_name('en')}, so these stay English "
            f"unless you give them under [phrases]: {listing(left)}."
        )
    return {
        "locale": str(locale),
        "currency": currency,
        "currency_decimals": get_currency_precision(currency),
        "phrases": phrases,
    }


def _texts(root: Section, procedure: Procedure, folder: Path) -> dict[str, Text]:
    """By page. A presentation's instructions are under "instructions" and their file's name."""
    section = root.section("texts")
    if "texts" not in root.values:
        root.refuse("texts", 'is missing. A study needs [texts] with consent = "consent.md".')
    files = vars(section.read(settings.TextsSettings))
    wanted = [(page, section, page, file) for page, file in files.items()]
    for number, phase in enumerate(procedure.phase_sections, 1):
        wanted.append((f"phase {number}", phase, "text", phase.get("text", settings.Text)))
    for level, given in procedure.levels:
        file = given.get("instructions")
        wanted.append((f"instructions {file}", level, "instructions", file))
    texts = {}
    for page, owner, key, file in wanted:
        try:
            if file:
                texts[page] = read_markdown(folder / file)
        except OSError as error:
            owner.refuse(key, f"cannot read the file {show(file)}: {error.strerror}.")
        except InputError as error:
            root.findings.mistakes += getattr(error, "mistakes", [str(error)])
    return texts


def _bonus(root: Section, answer: Answer, has_truth: bool) -> Bonus | None:
    section = root.section("bonus")
    if "bonus" not in root.values:
        return None
    if not has_truth:
        section.refuse("", "needs the right answers. Name their column in [cases] truth.")
    given, is_choice = section.read(settings.BonusSettings), answer.type == "choice"
    rule = section.get("rule", Literal["correct"] if is_choice else Literal["correct", "brier"])
    bonus = Bonus(per_case=given.per_case or 0.0, rule=rule or "correct", base=given.base)
    if is_choice or bonus.rule == "brier":
        return bonus
    within = section.get("within", settings.Amount | str) or 0.0
    if not isinstance(within, str):
        return replace(bonus, within=within)
    if not (share := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", within)):
        section.refuse("within", f'must be a number, or a share such as "10%"; got {show(within)}.')
    return replace(bonus, within=float(share[1]) / 100 if share else 0, is_relative=True)
