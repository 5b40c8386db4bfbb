"""Checks of a table of cases against what its study asks of it."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.typing import Array
from fairkit.studies._site.texts import picture_fault
from fairkit.studies.advice._highlights import find_spans, split_terms
from fairkit.studies.advice._pairs import confounds
from fairkit.studies.advice._parts import Answer, Bonus, Shown
from fairkit.studies.advice._procedure import Presentation
from fairkit.studies.advice._procedure_file import Procedure
from fairkit.studies.advice._sections import Section
from fairkit.studies.advice._settings import CasesSettings

_MOST_STRATA = 100


@dataclass
class CaseTable:
    """The columns that could be read, indexed by row, with the ``[cases]`` that describe them."""

    table: pd.DataFrame
    settings: CasesSettings
    section: Section
    shown: Mapping[str, Shown]

    def refuse(self, place: str, problem: str) -> None:
        """Record a mistake at a place in the table's file."""
        self.section.findings.mistakes.append(f"{self.settings.file}, {place}: {problem}")

    def refuse_rows(self, column: pd.Series, bad: pd.Series, problem: str) -> None:
        """Record one mistake for all the `bad` cells. The `problem` follows the first of them."""
        if bad.any():
            rows, first = column.index[bad.to_numpy(bool)], column[bad].iloc[0]
            place = f"column {show(column.name)}, {'rows' if len(rows) > 1 else 'row'}"
            value = "the cell" if pd.isna(first) else show(first)
            self.refuse(f"{place} {listing(rows, 5)}", f"{value} {problem}")


def check_numbers(cases: CaseTable, needed: list[str]) -> None:
    """Refuse what cannot be shown as a number, and drop the `needed` columns that hold none."""
    numeric = cases.table.select_dtypes(["number", "bool"])
    for name, column in numeric.items():
        cases.refuse_rows(column, column.isin([np.inf, -np.inf]), "is infinite. Correct it.")
        if name in cases.shown and cases.shown[name].format == "percent" and column.min() > 1:
            cases.section.note(
                f"{show(name)} is shown as {100 * column.min():,.0f}% or more. If it holds "
                'percentages already, give unit = "%" in place of its format.'
            )
    for name in cases.table.columns.intersection(needed).difference(numeric.columns):
        problem = "must hold numbers, but another setting uses it as text. Copy the column."
        cases.refuse(f"column {show(name)}", problem)
        del cases.table[name]


def check_blanks(cases: CaseTable, needed: list[str]) -> None:
    """Refuse blanks in the `needed` columns and in those with a role, and note shown ones."""
    given = cases.settings
    filled = {*needed, given.id, given.group, given.truth, given.image}
    filled |= set(map(str, given.balance or ()))
    for name, blank in cases.table.isna().items():
        if name in filled:
            cases.refuse_rows(cases.table[name], blank, "is blank. Fill it in, or remove the row.")
        elif name in cases.shown and blank.any():
            cases.section.note(f"Blanks in {show(name)} are shown as not known: {blank.sum()}.")
    if given.truth in cases.shown:
        cases.section.note(f"Participants see {show(given.truth)}, which is the right answer.")


def check_scale(cases: CaseTable, column: pd.Series, answer: Answer, bonus: Bonus | None) -> None:
    """Refuse advice or a truth that lies off the answer's scale."""
    outside = (column < answer.min) | (column > answer.max)
    problem = f"is outside the answer's scale, {answer.min:g} to {answer.max:g}."
    is_truth = column.name == cases.settings.truth
    is_event = is_truth and column.dropna().isin([0, 1]).all()
    largest = column.abs().max()
    if not is_event and answer.max >= 5 and largest <= max(1, answer.max / 100):
        cases.section.note(
            f"{show(column.name)} is at most {largest:g}, on a scale to {answer.max:g}. "
            "Check that it is in the answer's units."
        )
    if not is_truth:
        cases.refuse_rows(column, outside, f"{problem} Clip the advice, or widen the scale.")
    elif bonus and bonus.rule == "brier":
        other = column.notna() & ~column.isin([0, 1])
        cases.refuse_rows(column, other, "is neither 0 nor 1, as the brier rule needs.")
    elif not is_event:
        cases.refuse_rows(column, outside, f"{problem} Remove the row, or widen the scale.")
    elif bonus and answer.max - answer.min > 1:
        problem = 'holds only 0 and 1, so set rule = "brier" in [bonus].'
        cases.section.refuse("truth", f"{show(column.name)} {problem}")
    if is_truth and bonus and bonus.rule == "correct":
        _note_unreachable(cases, column.dropna().to_numpy(float).clip(-1e15, 1e15), answer, bonus)


def _note_unreachable(cases: CaseTable, truth: Array, answer: Answer, bonus: Bonus) -> None:
    nearest = truth.clip(answer.min, answer.max).round(answer.decimals)
    if answer.options:
        points = np.array(list(answer.options), dtype=float)
        nearest = points[np.abs(truth[:, None] - points).argmin(axis=1)]
    if n_missed := (~bonus.is_right(nearest, truth)).sum():
        cases.section.note(
            f"On {n_missed:,} of {len(truth):,} cases, no answer that can be given earns the "
            "bonus. Set a wider [bonus] within."
        )


def check_advice(
    cases: CaseTable, procedure: Procedure, answer: Answer, chances: list[str], columns: list[str]
) -> None:
    """Check what comes with the advice. `columns` are all that the file has, readable or not."""
    table = cases.table
    for name in table.columns.intersection(chances):
        cases.refuse_rows(table[name], (table[name] < 0) | (table[name] > 1), "is not 0 to 1.")
    for section, level in procedure.levels:
        if level.get("explanation"):
            _check_explanation(cases, section, level["explanation"], columns)
        for key in ("highlights", "highlights_against"):
            if level.get(key) and level[key] in table:
                _check_highlights(cases, section, key, table[level[key]])
    distinct = {repr(cell.presentation): cell.presentation for cell in procedure.cells}
    for shown in distinct.values():
        if {shown.advice, shown.probability} <= set(table) and len(answer.options) == 2:
            _check_probability(cases, shown, answer)
        has_reason = shown.reason in table and not shown.markdown
        if has_reason and table[shown.reason].astype(str).str.contains("**", regex=False).any():
            text = f"{show(shown.reason)} is shown with its asterisks."
            cases.section.note(f"{text} If it is Markdown, set markdown = true.")


def _check_explanation(cases: CaseTable, section: Section, prefix: str, columns: list[str]) -> None:
    wanted = [f"{prefix}_{name}" for name in cases.shown if name in columns]
    absent = [name for name in wanted if name not in columns]
    in_words = "For an explanation in words, name its column as reason."
    if not cases.shown:
        section.refuse("explanation", f"shades the facts, and [cases.show] has none. {in_words}")
    elif wanted and absent == wanted:
        problem = (
            f"{cases.settings.file} needs a column for each fact, such as {listing(wanted, 2)}"
        )
        section.refuse("explanation", f"{problem}. {in_words}")
    elif absent:
        section.note(f"There is no {listing(absent)}, so those facts show no effect.")


def _check_highlights(cases: CaseTable, section: Section, key: str, terms: pd.Series) -> None:
    names = [name for name, shown in cases.shown.items() if shown.format == "text"]
    if not names:
        problem = 'needs a text. Give a column in [cases.show] format = "text".'
        section.refuse(key, problem)
    elif set(names) <= set(cases.table):
        texts = cases.table[names].fillna("").agg("\n".join, axis=1)
        lost = [
            next((term for term in split_terms(cell) if not find_spans(text, term)), None)
            for text, cell in zip(texts, terms, strict=True)
        ]
        first_lost = pd.Series(lost, terms.index, name=terms.name)
        problem = f"is not in {listing(names)}. List the text's own words, with ; between them."
        cases.refuse_rows(first_lost, first_lost.notna(), problem)


def _check_probability(cases: CaseTable, shown: Presentation, answer: Answer) -> None:
    """Advice follows from its probability by a threshold, which may differ between groups."""
    table, group = cases.table, cases.settings.group
    if answer.positive not in answer.options or cases.settings.allow_contradictions:
        return
    chance, advice = table[shown.probability], table[shown.advice]
    is_for, is_against = advice == answer.positive, advice.notna() & (advice != answer.positive)
    keys = table[group].astype(str) if group in table else np.zeros(len(table))
    lowest_for = chance.where(is_for).groupby(keys).transform("min")
    highest_against = chance.where(is_against).groupby(keys).transform("max")
    looks_odd = (is_for & (chance < 0.5)) | (is_against & (chance > 0.5))
    is_inverted = (is_for & (chance < highest_against)) | (is_against & (chance > lowest_for))
    if (looks_odd & is_inverted).any():
        problem = (
            f"contradicts the advice in {show(shown.advice)}, at any threshold. The column must "
            f"hold the probability of {show(answer.positive)}. If this is meant, set "
            "[cases] allow_contradictions = true."
        )
        cases.refuse_rows(chance, looks_odd & is_inverted, problem)
    elif looks_odd.any():
        cases.section.note(
            f"In rows {listing(table.index[looks_odd], 5)}, {show(shown.advice)} recommends what "
            f"{show(shown.probability)} calls the less likely option, and participants see both."
        )


def check_ids(cases: CaseTable) -> pd.Index:
    """The cases' ids as text, which are their numbers if no column has them."""
    if cases.settings.id not in cases.table:
        return pd.Index([str(n) for n in range(1, len(cases.table) + 1)], name="case")
    ids = cases.table[cases.settings.id]
    cases.refuse_rows(ids, ids.duplicated() & ids.notna(), "is an earlier row's id too. Change it.")
    return pd.Index([str(case) for case in ids], name="case")


def check_pictures(cases: CaseTable, folder: Path) -> dict[str, str]:
    """A digest of each picture's content, by its name."""
    digests = {}
    if cases.settings.image in cases.table:
        for row, name in cases.table[cases.settings.image].dropna().drop_duplicates().items():
            if fault := picture_fault(folder, name):
                cases.refuse(f"row {row}", fault)
            else:
                digests[name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()[:16]
    return digests


def check_supply(cases: CaseTable, procedure: Procedure, ids: pd.Index, by: list[str]) -> None:
    """Whether each person's cases can be drawn, in strata of the columns `by`."""
    pair, section = cases.settings.pair, cases.section
    is_reserved = ids.isin(_fixed_cases(procedure, ids))
    drawn = [phase for phase in procedure.phases if not phase.fixed]
    n_cases, n_pairs = sum(p.cases for p in drawn), sum(p.pairs for p in drawn)
    available = 0
    if pair in cases.table:
        pairs = cases.table[pair]
        odd = pairs.notna() & (pairs.map(pairs.value_counts()) != 2)
        cases.refuse_rows(pairs, odd, "is not in exactly two rows. Leave single cases blank.")
        is_reserved |= pairs.isin(pairs[is_reserved].dropna()).to_numpy()
        available = pairs[~odd & ~is_reserved].nunique()
    table = cases.table[~is_reserved]
    most = len(table) - max(available - n_pairs, 0)
    if n_pairs > available and (pair is None or pair in table):
        section.refuse("pair", f"the phases need {n_pairs} pairs, and the cases have {available}.")
    elif n_cases > most:
        problem = (
            f"the phases draw {n_cases} cases for each person, and there are only {most} to give"
        )
        if most < len(table):
            problem += ", since a pair counts once unless a phase asks for it"
        section.refuse("file", f"{problem}.")
    if not (by and drawn):
        return
    sizes = table.groupby(by).size()
    if len(sizes) > _MOST_STRATA:
        problem = f"{listing(by)} make {len(sizes):,} combinations; the most is {_MOST_STRATA}."
        section.refuse("balance", f"{problem} Balance on columns with few values.")
    elif len(sizes) and sizes.min() < n_cases // len(sizes):
        section.note(
            f"The cases cannot be fully balanced: {show(sizes.idxmin())} has {sizes.min()}, "
            f"where each person should meet {n_cases // len(sizes)}."
        )


def _fixed_cases(procedure: Procedure, ids: pd.Index) -> Sequence[str]:
    listed: Counter[str] = Counter()
    for section, phase in zip(procedure.phase_sections, procedure.phases, strict=True):
        listed.update(phase.fixed)
        if unknown := [case for case in phase.fixed if case not in ids]:
            hint = suggest(unknown[0], ids[:1000])
            section.refuse("cases", f"there is no case {listing(unknown)}. {hint}")
        if repeated := [case for case in dict.fromkeys(phase.fixed) if listed[case] > 1]:
            section.refuse("cases", f"{listing(repeated)} would be met twice. List each case once.")
    return list(listed)


def check_pairs(cases: CaseTable) -> None:
    """A counterfactual pair has two groups, and differs in nothing else that is shown."""
    table, pair, group = cases.table, cases.settings.pair, cases.settings.group
    if pair is None or group is None or not {pair, group} <= set(table):
        return
    is_whole = table[pair].map(table[pair].value_counts()) == 2  # the others are refused already
    whole = table[is_whole & table[group].notna()]
    problem = f"pairs two cases with the same {show(group)}. Pair cases of two groups."
    cases.refuse_rows(whole[pair], whole.duplicated([pair, group], keep=False), problem)
    for name in confounds(whole, pair, group, cases.shown):
        unlike = whole.groupby(pair, sort=False)[name].nunique(dropna=False) > 1
        cases.section.note(
            f"Participants see {show(name)}, which differs within the "
            f"{'pairs' if unlike.sum() > 1 else 'pair'} {listing(unlike.index[unlike], 3)}, so a "
            "gap there need not be due to the group."
        )
