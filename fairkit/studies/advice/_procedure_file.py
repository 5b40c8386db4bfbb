"""Reading the presentation, arms, phases and conditions in ``study.toml``."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from fairkit._core.checks import listing, show, suggest
from fairkit.studies.advice import _design_checks as checks
from fairkit.studies.advice import _settings as settings
from fairkit.studies.advice._parts import Answer
from fairkit.studies.advice._procedure import Cell, Phase, Presentation, resolve_cells
from fairkit.studies.advice._sections import Section

MAX_CASES_EACH = 500
# The one arm of a study whose conditions are all within people.
_ONLY_ARM = "all"


@dataclass
class Procedure:
    """The parts as read. `levels` has each table that sets a presentation, with its settings."""

    arms: dict[str, Presentation]
    phases: tuple[Phase, ...]
    conditions: dict[str, dict[str, Any]]
    cells: list[Cell]
    levels: list[tuple[Section, dict[str, Any]]]
    phase_sections: list[Section]


def read_procedure(root: Section, answer: Answer, has_truth: bool) -> Procedure:
    """Read the parts, and check the design that they make."""
    levels: list[tuple[Section, dict[str, Any]]] = []

    def read_level(section: Section, model: type[settings.PresentationSettings]) -> dict[str, Any]:
        given = {k: value for k, value in vars(section.read(model)).items() if value is not None}
        if given.get("advice") is True:  # a phase's way of saying that nothing changes
            del given["advice"]
            if model is settings.TreatmentSettings:
                section.refuse("advice", "must be a column's name in quotes, or false; got true.")
        levels.append((section, given))
        return given

    def read_treatments(role: str, required: bool) -> dict[str, dict[str, Any]]:
        parent, found = root.section(f"{role}s", required=required), {}
        if root.values.get(f"{role}s") == {}:
            root.refuse(f"{role}s", f"is empty. Add one, such as [{role}s.control].")
        for name in parent.values:
            if not settings.NAME.fullmatch(name):
                parent.refuse(name, "a name takes only letters, digits, _ and -.")
            found[name] = read_level(parent.section(name), settings.TreatmentSettings)
        return found

    common = read_level(root.section("presentation"), settings.PresentationSettings)
    base = Presentation(initial=answer.initial).updated(common)
    conditions = read_treatments("condition", required=False)
    arm_settings = read_treatments("arm", required=not conditions) or {_ONLY_ARM: {}}
    arms = {name: base.updated(given) for name, given in arm_settings.items()}
    sections = root.sections("phases")
    phases = tuple(
        _phase(section, read_level(section, settings.PresentationSettings), conditions)
        for section in sections
    )
    cells = list(resolve_cells(arms, phases, conditions))
    analysed = [cell for cell in cells if not phases[cell.phase - 1].practice]
    _check_phases(root, phases, conditions)
    names_advice = any(given.get("advice") for _, given in levels)
    if names_advice and analysed and not any(cell.presentation.advice for cell in analysed):
        root.refuse("phases", "none has advice, so the arms would not differ. Give one advice.")
    if phases and not root.findings.mistakes:  # a mistake in a setting would show again as these
        _check_factor_names(root, arm_settings, conditions)
        checks.check_factors(root, analysed)
    treatments = {("arm", name): given for name, given in arm_settings.items()}
    treatments |= {("condition", name): given for name, given in conditions.items()}
    checks.check_levels_are_shown(root, cells, treatments)
    checks.check_presentations(root, cells, answer, has_truth)
    checks.note_weak_design(root, analysed, phases)
    return Procedure(arms, phases, conditions, cells, levels, sections)


def _phase(section: Section, presentation: dict[str, Any], known: dict[str, Any]) -> Phase:
    given = section.read(settings.PhaseSettings)
    fixed = tuple(map(str, given.cases)) if isinstance(given.cases, list) else ()
    n_cases = len(fixed) if isinstance(given.cases, list) else given.cases or 0
    conditions = tuple(given.conditions or ())
    if given.cases == []:
        section.refuse("cases", "is empty. List the cases' ids, or give a number.")
    if fixed and given.pairs:
        section.refuse("pairs", "cannot go with a fixed list. List both cases of each pair.")
    elif given.cases and 2 * given.pairs > n_cases:
        section.refuse("pairs", f"must be at most {n_cases // 2}; got {given.pairs}.")
    for name, count in Counter(conditions).items():
        if name not in known:
            hint = suggest(name, known) if known else f"Add [conditions.{name}]."
            section.refuse("conditions", f"there is no condition {show(name)}. {hint}")
        elif count > 1:
            section.refuse("conditions", f"has {show(name)} twice. List each once.")
    if len(conditions) == 1 and not given.practice:
        section.refuse("conditions", "needs two or more, so that their order can be balanced.")
    for key, total in {"cases": n_cases, "pairs": given.pairs}.items():
        if conditions and total % len(conditions):
            problem = f"{total} cannot be shared equally among {len(conditions)} conditions."
            section.refuse(key, f"{problem} Give a multiple of {len(conditions)}.")
    return Phase(
        n_cases, given.pairs, given.practice, conditions, fixed, given.shuffle, presentation
    )


def _check_phases(root: Section, phases: tuple[Phase, ...], conditions: dict[str, Any]) -> None:
    if root.values.get("phases") in (None, [], {}):
        root.refuse("phases", "is missing. Add a [[phases]] table.")
    if phases and all(phase.practice for phase in phases):
        root.refuse("phases", "are all practice, so there is nothing to analyse. Add another.")
    if (total := sum(phase.cases for phase in phases)) > MAX_CASES_EACH:
        root.refuse("phases", f"give each person {total:,} cases; the most is {MAX_CASES_EACH}.")
    used = {name for phase in phases for name in phase.conditions}
    if unused := [name for name in conditions if name not in used]:
        root.refuse("conditions", f"no phase lists {listing(unused)}. Add it to one's conditions.")


def _check_factor_names(root: Section, arms: dict[str, Any], conditions: dict[str, Any]) -> None:
    between, within = (
        {factor for given in level.values() for factor in given.get("factors", ())}
        for level in (arms, conditions)
    )
    if both := sorted(between & within):
        problem = f"{listing(both)} is set by arms and by conditions."
        root.refuse("factors", f"{problem} A factor varies either between people or within them.")
