"""Checks that a study's arms, phases and conditions can be run and analysed."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from fairkit._core.checks import listing, show
from fairkit.studies.advice._parts import Answer
from fairkit.studies.advice._procedure import Cell, Phase, Presentation, factor_levels
from fairkit.studies.advice._sections import Section

NO_ADVICE = (
    "No arm or condition has advice, so the analysis pools them all as the control and can test "
    "nothing. Give one advice, or plan to analyse the export yourself."
)
_MOST_EMPTY_CELLS_LISTED = 5


def check_presentations(root: Section, cells: Sequence[Cell], answer: Answer, truth: bool) -> None:
    """Refuse settings that cannot be shown together."""
    for cell in cells:
        shown, place = cell.presentation, _place(cell)
        refers_to_option = shown.explanation or shown.probability or shown.highlights_against
        if answer.type == "choice" and refers_to_option and not answer.positive:
            root.refuse(place, "its figures refer to one option. Name it in [answer] positive.")
        if answer.type in ("number", "rating") and shown.probability:
            root.refuse(f"{place} probability", "goes only with a choice. Remove it.")
        if not (shown.recommendation or shown.is_explained or shown.probability):
            problem = "is false, so nothing is left to show. Add an explanation or a reason."
            root.refuse(f"{place} recommendation", problem)
        if shown.wait and shown.on_request:
            root.refuse(f"{place} wait", "cannot go with on_request. Choose one of the two.")
        if shown.feedback and not truth:
            root.refuse("feedback", "needs the right answers. Name their column in [cases] truth.")


def check_factors(root: Section, cells: Sequence[Cell]) -> None:
    """Refuse factors that are not fully crossed over the cells with advice."""
    advised = [cell for cell in cells if cell.presentation.advice]
    levels = factor_levels(advised)
    for factor, found in levels.items():
        if len(found) == 1:
            problem = f"{show(factor)} is always {show(found[0])}, so it has no effect to estimate."
            root.refuse("factors", f"{problem} Add an arm with another level, or remove it.")
    is_complete = True
    for cell in advised:
        if lacking := [factor for factor in levels if factor not in cell.presentation.factors]:
            is_complete = False
            problem = f"has no level of {listing(lacking)}. Only the control goes without factors."
            root.refuse(f"{_place(cell)} factors", problem)
    if not (levels and is_complete):
        return
    filled = {tuple(cell.presentation.factors[factor] for factor in levels) for cell in advised}
    empty = (cell for cell in itertools.product(*levels.values()) if cell not in filled)
    for combination in itertools.islice(empty, _MOST_EMPTY_CELLS_LISTED):
        cell_name = ", ".join(f"{f} = {show(x)}" for f, x in zip(levels, combination, strict=True))
        root.refuse(
            "factors",
            f"the cell {cell_name} is empty, so the factors' effects cannot be told apart. Add an "
            "arm or a condition for it, or make the combinations the levels of one factor.",
        )


def note_weak_design(root: Section, cells: Sequence[Cell], phases: Sequence[Phase]) -> None:
    """Note arms or conditions that do not differ, and a design with nothing to compare."""
    for role in ("arm", "condition"):
        seen: dict[str, list[tuple[int, Presentation]]] = {}
        for cell in cells:
            if name := getattr(cell, role):
                unlabelled = replace(cell.presentation, factors={})
                seen.setdefault(name, []).append((cell.phase, unlabelled))
        for first, second in itertools.combinations(seen, 2):
            if seen[first] == seen[second]:
                root.note(f"The {role}s {first} and {second} show the same.")
    if cells and not any(cell.presentation.advice for cell in cells):
        root.note(NO_ADVICE)
    compared = [cell.presentation for cell in cells if phases[cell.phase - 1].advice]
    if compared and all(shown.advice and not shown.initial for shown in compared):
        root.note(
            "Every arm has advice and no answer comes before it, so the advice's influence cannot "
            "be measured. Add [arms.control], or set initial = true."
        )


def check_levels_are_shown(
    root: Section, cells: Sequence[Cell], levels: Mapping[tuple[str, str], Mapping[str, object]]
) -> None:
    """Refuse an arm or a condition whose settings or factors need advice that it never shows.

    `levels` has the settings of each, by its role and name.
    """
    for (role, name), settings in levels.items():
        own = [cell for cell in cells if getattr(cell, role) == name]
        if not own or any(cell.presentation.advice for cell in own):
            continue
        needing = [key for key in settings if key not in ("advice", "instructions", "feedback")]
        if needing == ["factors"]:
            problem = "belong to those with advice. The control has none, so remove them."
            root.refuse(f"[{role}s.{name}] factors", problem)
        elif "advice" not in settings and any(settings[key] for key in needing):
            problem = "is missing. Name the column with the advice. To show only its explanation,"
            root.refuse(f"[{role}s.{name}] advice", f"{problem} add recommendation = false.")


def _place(cell: Cell) -> str:
    return f"[conditions.{cell.condition}]" if cell.condition else f"[arms.{cell.arm}]"
