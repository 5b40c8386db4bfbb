"""Reading a study's table of cases, and checking it against what the study asks of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._io.labels import as_text, find_value
from fairkit._io.table import TableReader
from fairkit.studies._site.texts import picture_fault
from fairkit.studies.advice._pairs import confounds
from fairkit.studies.advice._parts import Answer, Arm, Bonus, Phase, Shown, option_finder
from fairkit.studies.advice._settings import REQUIRED, Section

MAX_CASES = 100_000
_MOST_STRATA = 100
_NUMERIC = ("number", "money", "percent", "plain")
_READING = {"sheet": str, "decimal": str, "encoding": str, "missing": list, "keep_case": bool}


class CasesFile:
    """The ``[cases]`` settings. `use_arm` adds the columns of an arm, and `read` reads them all."""

    def __init__(self, section: Section, folder: Path, notes: list[str]) -> None:
        self._section, self._folder, self._notes = section, folder, notes
        self._file = section.get("file", str, default="cases.csv")
        self._reading = {key: section.get(key, kind) for key, kind in _READING.items()}
        self._asked_by: dict[str, list[tuple[Section, str]]] = {}
        self._arms: list[tuple[Section, Arm]] = []
        self._id, self._group, self.truth, self._pair, self._image = (
            self._use(section, key, section.get(key, str))
            for key in ("id", "group", "truth", "pair", "image")
        )
        self._protected = section.get("protected_group", str, int, bool)
        self._balance = section.get("balance", list)
        for name in self._balance or ():
            self._use(section, "balance", str(name))
        self._show = section.section("show", None if self._image else REQUIRED)
        self._shown = {name: self._shown_column(name) for name in self._show.values}
        if section.values.get("show") == {} and not self._image:
            section.refuse("show", 'is empty. Name the columns to show, as in age = "Age".')

    def _use(self, section: Section, key: str, column: str | None) -> Any:
        if column is not None:
            self._asked_by.setdefault(column, []).append((section, key))
        return column

    def _shown_column(self, name: str) -> Shown:
        self._use(self._show, name, name)
        if not isinstance(self._show.values[name], dict):
            return Shown(self._show.get(name, str, dict, default=name))
        own = self._show.section(name)
        return Shown(
            label=own.get("label", str, default=name),
            format=own.get("format", str, choices=(*_NUMERIC, "text")),
            decimals=own.get("decimals", int, low=0, high=6),
            unit=own.get("unit", str, default=""),
            values={
                code: str(label) for code, label in own.get("values", dict, default={}).items()
            },
        )

    def use_arm(self, section: Section, arm: Arm) -> None:
        """Ask for the columns that an arm shows."""
        self._arms.append((section, arm))
        for key in ("advice", "probability", "reason"):
            self._use(section, key, getattr(arm, key))

    def read(self, answer: Answer, phases: Sequence[Phase], bonus: Bonus | None) -> dict[str, Any]:
        """The fields of a `Study` that come from the table."""
        arms = [arm for _, arm in self._arms]
        prefixes = [arm.explanation for arm in arms if arm.explanation]
        effects = [f"{prefix}_{name}" for prefix in prefixes for name in [*self._shown, "base"]]
        advice = list(dict.fromkeys(arm.advice for arm in arms if arm.advice))
        chances = [arm.probability for arm in arms if arm.probability]
        answers = [*advice, self.truth] if self.truth else advice
        numbers = [*effects, *chances, *(n for n, s in self._shown.items() if s.format in _NUMERIC)]
        text = [self._group, *(arm.reason for arm in arms)]
        text += [name for name, s in self._shown.items() if s.format == "text" or s.values]
        (numbers if answer.type in ("number", "rating") else text).extend(answers)
        # The reader takes 45% for 0.45, which suits a share and nothing else.
        shares = [*chances, *(n for n, s in self._shown.items() if s.format == "percent")]
        if answer.max <= 1 and answer.unit != "%":
            shares += [*answers, *effects]
        table = self._table(effects, numbers, text, shares)
        if table is None:
            return {}
        scaled = answers if answer.type in ("number", "rating") else []
        table = self._check_numbers(table, [*effects, *chances, *scaled])
        self._check_blanks(table, [*advice, *chances, *effects, *(arm.reason for arm in arms)])
        for name in table.columns.intersection(answers):
            if answer.type == "choice" and answer.options:
                table[name] = self._as_options(table[name], answer)
            elif answer.min < answer.max:
                self._check_scale(table[name], answer, bonus)
        for name in table.columns.intersection(chances):
            self._refuse_rows(table[name], (table[name] < 0) | (table[name] > 1), "is not 0 to 1.")
        self._check_explanations(table)
        if self._id in table:
            repeated = table[self._id].duplicated() & table[self._id].notna()
            self._refuse_rows(table[self._id], repeated, "is an earlier row's id too. Change it.")
        if self._image in table:
            for row, name in table[self._image].dropna().drop_duplicates().items():
                if fault := picture_fault(self._folder, name):
                    self._section.mistakes.append(f"{self._file}, row {row}: {fault}")
        usual = [self._group, self.truth if self._is_categorical(table, answer) else None]
        balance = [str(n) for n in (usual if self._balance is None else self._balance) if n]
        self._check_supply(table, phases, list(table.columns.intersection(balance)))
        if self._pair in table and self._group in table:
            self._check_pairs(table)
        ids = table[self._id] if self._id in table else range(1, len(table) + 1)
        if len(self._asked_by.get(self._id, ())) == 1:  # it is the index, and has no other use
            table = table.drop(columns=self._id, errors="ignore")
        return {
            "cases": table.set_axis(pd.Index([str(case) for case in ids], name="case")),
            "shown": {name: self._labelled(table, name) for name in self._shown if name in table},
            "protected_group": self._protected_group(table),
            "balance": tuple(dict.fromkeys(balance)),
            **{"group": self._group, "truth": self.truth, "pair": self._pair, "image": self._image},
        }

    def _table(self, effects: list[str], numbers: list[str], text: list, shares: list) -> Any:
        """The columns that exist and can be read, or None if the file cannot."""
        wanted = list(dict.fromkeys([*self._asked_by, *effects]))
        reading = {key: value for key, value in self._reading.items() if value is not None}
        try:
            reader = TableReader(self._folder / self._file, optional=wanted, **reading)
            found = [name for name in wanted if name in reader.columns]
            cells = reader.cells(found, max_rows=MAX_CASES) if found else pd.DataFrame()
        except OSError as error:
            return self._section.refuse("file", f"cannot read {self._file}: {error.strerror}.")
        except ValueError as error:
            return self._section.refuse("file", str(error))
        for name in self._asked_by:
            for section, key in () if name in found else self._asked_by[name]:
                hint = suggest(name, reader.columns)
                section.refuse(key, f"{self._file} has no column {show(name)}. {hint}")
        # Ids and file names that differ only in case are different.
        exact = list(cells.columns.intersection([self._id, self._pair, self._image]))
        names = [name for name in found if name not in exact]
        try:
            table = reader.convert(cells[names], numbers=numbers, text=text)
        except ValueError:
            table = cells[[]].copy()
            for name in names:  # one at a time, to find every column's mistake
                try:
                    table[name] = reader.convert(cells[[name]], numbers=numbers, text=text)[name]
                except ValueError as error:
                    self._section.mistakes.append(f"{self._file}: {error}")
        for name in exact:
            table[name] = as_text(cells[name]).mask(lambda column: column == "")
        for name in table.select_dtypes("number").columns.difference(shares):
            if as_text(cells[name]).str.endswith("%").any():
                table[name] = (100 * table[name]).round(10)
                if name in self._shown and not self._shown[name].unit:
                    self._shown[name] = replace(self._shown[name], unit="%")
        self._columns = found
        return table if found else None

    def _check_numbers(self, table: pd.DataFrame, needed: list[str]) -> pd.DataFrame:
        """Refuse what cannot be shown as a number, and drop the columns that hold none."""
        numeric = table.select_dtypes(["number", "bool"])
        for name, column in numeric.items():
            self._refuse_rows(column, column.isin([np.inf, -np.inf]), "is infinite. Correct it.")
            if name in self._shown and self._shown[name].format == "percent" and column.min() > 1:
                self._notes.append(
                    f"{show(name)} is shown as {100 * column.min():,.0f}% or more. If it holds "
                    'percentages already, give unit = "%" in place of its format.'
                )
        as_words = table.columns.intersection(needed).difference(numeric.columns)
        for name in as_words:
            problem = "must hold numbers, but another setting uses it as text. Copy the column."
            self._section.mistakes.append(f"{self._file}, column {show(name)}: {problem}")
        return table.drop(columns=as_words)

    def _refuse_rows(self, column: pd.Series, bad: pd.Series, problem: str) -> None:
        if bad.any():
            rows, first = column.index[bad.to_numpy(bool)], column[bad].iloc[0]
            place = f"{self._file}, column {show(column.name)}, row{'s' * (len(rows) > 1)}"
            value = "the cell" if pd.isna(first) else show(first)
            self._section.mistakes.append(f"{place} {listing(rows, 5)}: {value} {problem}")

    def _check_blanks(self, table: pd.DataFrame, needed: list[Any]) -> None:
        needed = [*needed, self._id, self._group, self.truth, self._image, *(self._balance or ())]
        for name, blank in table.isna().items():
            if name in needed:
                self._refuse_rows(table[name], blank, "is blank. Fill it in, or remove the row.")
            elif name in self._shown and blank.any():
                self._notes.append(f"Blanks in {show(name)} are shown as not known: {blank.sum()}.")

    def _as_options(self, column: pd.Series, answer: Answer) -> pd.Series:
        find = option_finder(answer.options)
        options = column.map({cell: find(cell) for cell in column.dropna().unique()})
        fix = 'Correct it, or give the options with their codes, as in { 1 = "Yes", 0 = "No" }.'
        problem = f"is none of the options {listing(answer.options)}. {fix}"
        self._refuse_rows(column, options.isna() & column.notna(), problem)
        return options

    def _check_scale(self, column: pd.Series, answer: Answer, bonus: Bonus | None) -> None:
        outside = (column < answer.min) | (column > answer.max)
        problem = f"is outside the answer's scale, {answer.min:g} to {answer.max:g}."
        is_event = column.name == self.truth and column.dropna().isin([0, 1]).all()
        largest = column.abs().max()
        if not is_event and answer.max >= 5 and largest <= max(1, answer.max / 100):
            self._notes.append(
                f"{show(column.name)} is at most {largest:g}, on a scale to {answer.max:g}. "
                "Check that it is in the answer's units."
            )
        if column.name != self.truth:
            self._refuse_rows(column, outside, f"{problem} Clip the advice, or widen the scale.")
        elif bonus and bonus.rule == "brier":
            other = column.notna() & ~column.isin([0, 1])
            self._refuse_rows(column, other, "is neither 0 nor 1, as the brier rule needs.")
        elif not is_event:
            self._refuse_rows(column, outside, f"{problem} Remove the row, or widen the scale.")
        elif bonus and answer.max - answer.min > 1:
            problem = 'holds only 0 and 1, so set rule = "brier" in [bonus].'
            self._section.refuse("truth", f"{show(self.truth)} {problem}")
        if column.name == self.truth and bonus and bonus.rule == "correct":
            self._check_reach(column.dropna().to_numpy(float).clip(-1e15, 1e15), answer, bonus)

    def _check_reach(self, truth: np.ndarray, answer: Answer, bonus: Bonus) -> None:
        nearest = truth.clip(answer.min, answer.max).round(answer.decimals)
        if answer.options:
            points = np.array(list(answer.options), dtype=float)
            nearest = points[np.abs(truth[:, None] - points).argmin(axis=1)]
        if n_missed := (~bonus.is_right(nearest, truth)).sum():
            self._notes.append(
                f"On {n_missed:,} of {len(truth):,} cases, no answer that can be given earns the "
                "bonus. Set a wider [bonus] within."
            )

    def _check_explanations(self, table: pd.DataFrame) -> None:
        if self.truth in self._shown:
            self._notes.append(f"Participants see {show(self.truth)}, which is the right answer.")
        shown = table.columns.intersection(list(self._shown))
        for section, arm in self._arms:
            wanted = [f"{arm.explanation}_{name}" for name in shown if arm.explanation]
            absent = [name for name in wanted if name not in self._columns]
            if arm.explanation and absent == wanted:
                section.refuse(
                    "explanation",
                    f"{self._file} needs a column for each fact, such as {listing(wanted, 2)}. "
                    "For an explanation in words, name its column as reason.",
                )
            elif absent:
                self._notes.append(f"There is no {listing(absent)}, so those facts show no effect.")

    def _is_categorical(self, table: pd.DataFrame, answer: Answer) -> bool:
        return self.truth in table and (
            answer.type == "choice" or bool(table[self.truth].isin([0, 1]).all())
        )

    def _check_supply(self, table: pd.DataFrame, phases: Sequence[Phase], by: list[str]) -> None:
        """Whether each person's cases can be drawn."""
        n_cases, n_pairs = sum(p.cases for p in phases), sum(p.pairs for p in phases)
        available = 0
        if self._pair in table:
            pairs = table[self._pair]
            odd = pairs.notna() & (pairs.map(pairs.value_counts()) != 2)
            self._refuse_rows(pairs, odd, "is not in exactly two rows. Leave single cases blank.")
            available = pairs[~odd].nunique()
        if n_pairs > available and (self._pair is None or self._pair in table):
            self._section.refuse(
                "pair", f"the phases need {n_pairs} pairs, and the cases have {available}."
            )
        elif n_cases > (most := len(table) - max(available - n_pairs, 0)):
            self._section.refuse(
                "file",
                f"the phases give each person {n_cases} cases, and there are only {most} to give"
                f"{', since a pair counts once unless a phase asks for it' * (most < len(table))}.",
            )
        sizes = table.groupby(by).size() if by else pd.Series([n_cases])
        if len(sizes) > _MOST_STRATA:
            problem = f"{listing(by)} make {len(sizes):,} combinations; the most is {_MOST_STRATA}."
            self._section.refuse("balance", f"{problem} Balance on columns with few values.")
        elif sizes.min() < n_cases // max(len(sizes), 1):
            self._notes.append(
                f"The cases cannot be fully balanced: {show(sizes.idxmin())} has {sizes.min()}, "
                f"where each person should meet {n_cases // len(sizes)}."
            )

    def _check_pairs(self, table: pd.DataFrame) -> None:
        pairs = table[self._pair]
        is_whole = pairs.map(pairs.value_counts()) == 2  # the others are refused already
        whole = table[is_whole & table[self._group].notna()]
        is_alike = whole.duplicated([self._pair, self._group], keep=False)
        problem = f"pairs two cases with the same {show(self._group)}. Pair cases of two groups."
        self._refuse_rows(whole[self._pair], is_alike, problem)
        for name in confounds(whole, self._pair, self._group, self._shown):
            unlike = whole.groupby(self._pair, sort=False)[name].nunique(dropna=False) > 1
            self._notes.append(
                f"Participants see {show(name)}, which differs within the pair"
                f"{'s' * int(unlike.sum() > 1)} {listing(unlike.index[unlike], 3)}, so a gap there "
                "need not be due to the group."
            )

    def _labelled(self, table: pd.DataFrame, name: str) -> Shown:
        """Key a column's value labels by its cells as they are spelled."""
        shown, column = self._shown[name], as_text(table[name])
        if not shown.values:
            return shown
        find = option_finder(shown.values)
        codes = {cell: find(cell) for cell in column.unique() if cell}
        unknown = column.isin([cell for cell, code in codes.items() if code is None])
        self._refuse_rows(column, unknown, f"has no label in {self._show.place(name)}. Add one.")
        return replace(shown, values={c: shown.values[code] for c, code in codes.items() if code})

    def _protected_group(self, table: pd.DataFrame) -> str | None:
        if self._protected is not None and self._group is None:
            self._section.refuse("protected_group", "needs a group. Name its column.")
        if self._group not in table:
            return None
        groups = list(table[self._group].dropna().unique())
        if len(groups) == 1:
            self._section.refuse("group", f"every case is {show(groups[0])}. Add another group's.")
        found = None if self._protected is None else find_value(self._protected, groups)
        if found is None and self._protected is not None:
            problem = f"no case is {show(self._protected)}. {suggest(self._protected, groups)}"
            self._section.refuse("protected_group", problem)
        return found
