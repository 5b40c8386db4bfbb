"""A study's responses, from a file or a data frame: checked against the study, and screened."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError
from fairkit._core.frames import as_frame, named_column
from fairkit._core.typing import Array, Features
from fairkit._io.labels import MISSING, as_text, normalize_label, parse_booleans, tidy_labels
from fairkit._io.numbers import parse_numbers
from fairkit._io.table import TableReader
from fairkit.studies.advice._parts import option_finder
from fairkit.studies.advice._simulation import MAX_ANSWERS
from fairkit.studies.advice._study import Study

_REQUIRED = ("participant", "arm", "case", "answer")
_FLAGS = ("attention_passed", "finished", "simulated", "opened")
_TIMES = ("seconds", "seconds_initial")
_FACTS = ("group", "truth", "pair")
_OPTIONAL = ("phase", "condition", "advice", "initial", "confidence", *_TIMES, *_FACTS, *_FLAGS)
_ANSWERS = ("answer", "initial", "advice")
REASONS = ("unfinished", "failed attention check")
_AS_RUN = "Use the study as it was run."


def read_responses(
    responses: Features | str | PathLike[str], study: Study, **reading: Any
) -> pd.DataFrame:
    """The table of `Study.response_table`, with its cases' facts taken from the study."""
    is_choice = study.answer.type == "choice"
    numeric = ["phase", "confidence", *_TIMES, *(() if is_choice else _ANSWERS)]
    if isinstance(responses, str | PathLike):
        reader = TableReader(responses, expect=_REQUIRED, optional=_OPTIONAL, **reading)
        names = [name for name in (*_REQUIRED, *_OPTIONAL) if name in reader.columns]
        table = reader.cells(names, max_rows=MAX_ANSWERS)
        if not is_choice and study.truth and "truth" in table:
            numeric.append("truth")
        numeric = [name for name in numeric if name in table]
        table[numeric] = reader.convert(table[numeric], numbers=numeric)
    else:
        data = as_frame(responses)
        names = [*_REQUIRED, *(name for name in _OPTIONAL if name in data)]
        table = pd.DataFrame(
            {n: named_column(data, n, "responses").array for n in names}, data.index
        )
        for name in table.columns.intersection(numeric):
            table[name] = parse_numbers(table[name], hints=".").astype(float)
    phases = {cell.phase for cell in study.cells}
    for name, is_needed in (("phase", len(phases) > 1), ("condition", study.conditions)):
        if is_needed and name not in table:
            raise InputError(f"The responses need a column {name!r}, as the study has several.")
    table["phase"] = table.get("phase", min(phases))
    if study.conditions:
        table["condition"] = _matched(table["condition"], {name: name for name in study.conditions})
    else:
        table["condition"] = None
    keep_case = reading.get("keep_case", False)
    table["participant"] = tidy_labels(table["participant"], keep_case=keep_case)
    table["arm"] = _matched(table["arm"], {arm: arm for arm in study.arms})
    table["case"] = _matched(table["case"], {case: case for case in study.cases.index})
    if is_choice:
        for name in table.columns.intersection(_ANSWERS):
            table[name] = _matched(table[name], study.answer.options)
    for name in table.columns.intersection(_FLAGS):
        table[name] = parse_booleans(table[name])
    _check_rows(table, study)
    result = study.response_table(table).set_axis(table.index)
    if "advice" in table:
        given, planned = table["advice"], result["advice"]
        differs = _differs(given, planned, study) & given.notna() & planned.notna()
        _refuse(given, differs, f"is not the study's advice for that arm and case. {_AS_RUN}")
    for name in _FACTS:
        if name in table and getattr(study, name):
            _check_fact(table[name], result[name], table["case"], study)
    return result.assign(simulated=table.get("simulated", False)).reset_index(drop=True)


def screen(responses: pd.DataFrame, study: Study) -> pd.DataFrame:
    """A row per participant, with the first ``reason`` to exclude them, if any."""
    codes, names = pd.factorize(responses["participant"], sort=True)

    def count(flags: Array) -> Array:
        return np.bincount(codes[flags], minlength=len(names))

    def count_marked(name: str, value: bool) -> Array:
        return count((responses[name].astype("boolean") == value).to_numpy(bool, na_value=False))

    n_answers = count((responses["answer"].notna() & ~responses["practice"]).to_numpy(bool))
    # Where a table does not say who finished, those did who answered every case.
    is_complete = n_answers >= sum(phase.cases for phase in study.phases if not phase.practice)
    finished = (is_complete | (count_marked("finished", True) > 0)) & (n_answers > 0)
    unfinished = ~finished | (count_marked("finished", False) > 0)
    reasons = np.select([unfinished, count_marked("attention_passed", False) > 0], REASONS, "")
    arms = responses["arm"].to_numpy()[np.unique(codes, return_index=True)[1]]
    people = {"arm": arms, "n_answers": n_answers, "reason": reasons}
    return pd.DataFrame(people, names.rename("participant"))


def _matched(cells: pd.Series, known: Mapping[str, str]) -> pd.Series:
    """Each cell as the study spells it. `known` gives each value's label."""
    texts, find = as_text(cells).str.strip(), option_finder(known)
    values = texts.map({text: find(text) for text in texts.unique() if text}).astype(object)
    unknown = values.isna() & ~texts.str.lower().isin(MISSING)
    if unknown.any():
        hint = suggest(texts[unknown].iloc[0], known)
        _refuse(cells, unknown, f"is not in the study. {hint}")
    return values


def _check_rows(table: pd.DataFrame, study: Study) -> None:
    has_answer = table["answer"].notna()
    for name in ("participant", "arm", "case", "phase"):
        needed = has_answer | (name in ("participant", "arm"))
        _refuse(table[name], table[name].isna() & needed, "is blank. Fill it in.")
    phases = range(1, len(study.phases) + 1)
    is_odd = has_answer & ~table["phase"].isin(phases)
    _refuse(table["phase"], is_odd, f"is not a phase of the study: {listing(phases)}. {_AS_RUN}")
    for number, phase in enumerate(study.phases, 1):
        given = table["condition"]
        fits = given.isin(phase.conditions) if phase.conditions else given.isna()
        problem = f"does not fit phase {number}, whose conditions are "
        problem += f"{listing(phase.conditions) or 'none'}. {_AS_RUN}"
        _refuse(given, has_answer & (table["phase"] == number) & ~fits, problem)
    for name in table.columns.intersection(_TIMES):
        is_odd = (table[name] < 0) | np.isinf(table[name])
        _refuse(table[name], is_odd, "is not a time. Correct it or clear it.")
    scale = (study.answer.min, study.answer.max)
    limits = {} if study.answer.type == "choice" else {"answer": scale, "initial": scale}
    for name, (low, high) in (limits | {"confidence": (1, 5)}).items():
        if name in table:
            outside = (table[name] < low) | (table[name] > high)
            _refuse(
                table[name], outside, f"is outside {low:g} to {high:g}. Correct it or clear it."
            )
    first = table.groupby("participant")["arm"].transform("first")
    again = "If they took part twice, keep their first attempt."
    _refuse(table["arm"], table["arm"] != first, f"is a participant's second arm. {again}")
    repeated = table[["participant", "case"]].assign(answered=has_answer).duplicated() & has_answer
    _refuse(table["case"], repeated, f"has a second answer by one participant. {again}")


def _check_fact(given: pd.Series, planned: pd.Series, cases: pd.Series, study: Study) -> None:
    """Refuse a group, truth or pair that the study's cases no longer have."""
    texts = as_text(given).map(normalize_label)
    if texts.groupby(cases).nunique().max() > 1:
        return  # the column is not about the cases, as when "group" holds the arm
    if given.name != "truth":
        differs = texts != as_text(planned).map(normalize_label)
    elif study.answer.type == "choice":
        differs = _matched(given, study.answer.options) != planned
    else:
        differs = _differs(parse_numbers(given, hints=".").astype(float), planned, study)
    problem = f"is not what the study's cases say of that case. {_AS_RUN}"
    _refuse(given, differs & ~texts.isin(MISSING) & cases.notna(), problem)


def _differs(given: pd.Series, planned: pd.Series, study: Study) -> pd.Series:
    if study.answer.type == "choice":
        return given != planned
    # A spreadsheet may have rounded a number to the answer's decimals.
    return (given - planned).abs() > 0.51 * 10.0**-study.answer.decimals


def _refuse(cells: pd.Series, bad: pd.Series, problem: str) -> None:
    if bad.any():
        place = int(bad.to_numpy(dtype=bool).argmax())
        value = cells.iloc[place]
        raise InputError(
            f"Row {cells.index[place]}, column {show(cells.name)}: "
            f"{'the cell' if pd.isna(value) else show(value)} {problem}",
            column=cells.name,
        )
