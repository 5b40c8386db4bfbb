"""Reading the columns that a study uses from its table of cases."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from babel import numbers

from fairkit._core.checks import listing, show, suggest
from fairkit._io.labels import as_text, find_value
from fairkit._io.table import TableReader
from fairkit._io.writing import unescape
from fairkit.studies.advice import _case_checks as checks
from fairkit.studies.advice import _settings as settings
from fairkit.studies.advice._case_checks import CaseTable
from fairkit.studies.advice._parts import Answer, Bonus, Shown, option_finder
from fairkit.studies.advice._procedure import COLUMN_SETTINGS
from fairkit.studies.advice._procedure_file import Procedure
from fairkit.studies.advice._sections import Section

MAX_CASES = 100_000
_ROLES = ("group", "truth", "pair", "image")
_NUMERIC = ("number", "money", "percent", "plain")
_PLAIN_TEXT_FILE = re.compile(r"\.(csv|tsv|txt)(\.gz|\.zip)?$", re.IGNORECASE)
_POINT_AS_GROUP = r"[^\d.,]*[1-9]\d{0,2}\.\d{3}[^\d.,]*"


class CasesFile:
    """The ``[cases]`` settings, and the table that they name."""

    def __init__(self, section: Section, folder: Path) -> None:
        self._section, self._folder = section, folder
        self.settings = section.read(settings.CasesSettings)
        self._reading = section.read(settings.ReadingSettings)
        self._asked_by: dict[str, list[tuple[Section, str]]] = defaultdict(list)
        for key in ("id", *_ROLES):
            self._ask(section, key, getattr(self.settings, key))
        for name in self.settings.balance or ():
            self._ask(section, "balance", str(name))
        self._show = section.section("show", required=not self.settings.image)
        self._shown = {name: self._shown_column(name) for name in self._show.values}
        if section.values.get("show") == {} and not self.settings.image:
            section.refuse("show", 'is empty. Name the columns to show, as in age = "Age".')

    def read(
        self, answer: Answer, procedure: Procedure, bonus: Bonus | None, locale: str, currency: str
    ) -> dict[str, Any]:
        """The fields of a `Study` that come from the table."""
        given, named = self.settings, defaultdict(list)
        for section, level in procedure.levels:
            for key in (*COLUMN_SETTINGS, "explanation"):
                if level.get(key):
                    named[key].append(level[key])
                    self._ask(section, key, None if key == "explanation" else level[key])
        effects = [f"{p}_{name}" for p in named["explanation"] for name in [*self._shown, "base"]]
        answers = list(dict.fromkeys(filter(None, [*named["advice"], given.truth])))
        chances = [*named["probability"], *named["model_confidence"]]
        scaled = answers if answer.type in ("number", "rating") else []
        numeric = [*effects, *chances, *scaled]
        text = [given.group, *named["reason"]]
        text += [name for name, s in self._shown.items() if s.format == "text" or s.values]
        text += [] if scaled else answers
        found = self._cells(effects)
        if found is None:
            return {}
        reader, cells = found
        formatted = [name for name, shown in self._shown.items() if shown.format in _NUMERIC]
        # Ids and file names that differ only in case are different.
        exact = [given.id, given.pair, given.image]
        exact += [*named["highlights"], *named["highlights_against"]]
        table = self._convert(reader, cells, [*numeric, *formatted], text, exact)
        cases = CaseTable(table, given, self._section, self._shown)
        self._keep_line_breaks(table, cells, procedure)
        # The reader takes 45% for 0.45, which suits a share and nothing else.
        shares = [*chances, *(n for n, s in self._shown.items() if s.format == "percent")]
        if answer.max <= 1 and answer.unit != "%":
            shares += [*answers, *effects]
        for name in table.select_dtypes("number"):
            typed = as_text(cells[name])
            if name not in shares:
                self._keep_percent_sign(table, name, typed)
            self._keep_currency_sign(cases, name, typed, locale, currency)
            self._question_decimal_point(cases, name, typed, locale)
        checks.check_numbers(cases, numeric)
        checks.check_blanks(cases, [*named["advice"], *chances, *effects, *named["reason"]])
        for name in table.columns.intersection(answers):
            if answer.type == "choice" and answer.options:
                table[name] = _as_options(cases, table[name], answer)
            elif answer.min < answer.max:
                checks.check_scale(cases, table[name], answer, bonus)
        checks.check_advice(cases, procedure, answer, chances, list(cells))
        balance = self._balance(table, answer)
        ids = checks.check_ids(cases)
        checks.check_supply(cases, procedure, ids, list(table.columns.intersection(balance)))
        checks.check_pairs(cases)
        fields = {
            "shown": {name: self._labelled(cases, name) for name in self._shown if name in table},
            "picture_digests": checks.check_pictures(cases, self._folder),
            "protected_group": self._protected_group(table),
            "balance": balance,
            "row_numbers": tuple(table.index.tolist()),
            **{role: getattr(given, role) for role in _ROLES},
        }
        if len(self._asked_by.get(given.id or "", ())) == 1:  # it is the index, and nothing else
            table = table.drop(columns=given.id, errors="ignore")
        return fields | {"cases": table.set_axis(ids)}

    def _ask(self, section: Section, key: str, column: str | None) -> None:
        if column is not None:
            self._asked_by[column].append((section, key))

    def _shown_column(self, name: str) -> Shown:
        self._ask(self._show, name, name)
        if not isinstance(self._show.values[name], dict):
            return Shown(self._show.get(name, settings.Text | dict) or name)
        given = self._show.section(name).read(settings.ShownSettings)
        labels = {code: str(label) for code, label in (given.values or {}).items()}
        return Shown(given.label or name, given.format, given.decimals, given.unit, labels)

    def _cells(self, effects: list[str]) -> tuple[TableReader, pd.DataFrame] | None:
        """The columns that exist, as they were typed; or None if there are none."""
        wanted, file = list(dict.fromkeys([*self._asked_by, *effects])), self.settings.file
        try:
            reader = TableReader(self._folder / file, optional=wanted, **vars(self._reading))
            found = [name for name in wanted if name in reader.columns]
            cells = reader.cells(found, max_rows=MAX_CASES) if found else None
        except OSError as error:
            self._section.refuse("file", f"cannot read {file}: {error.strerror}.")
            return None
        except ValueError as error:
            self._section.refuse("file", str(error))
            return None
        for name in self._asked_by:
            for section, key in () if name in found else self._asked_by[name]:
                hint = suggest(name, reader.columns)
                section.refuse(key, f"{file} has no column {show(name)}. {hint}")
        return None if cells is None else (reader, cells)

    def _convert(
        self,
        reader: TableReader,
        cells: pd.DataFrame,
        numeric: list[str],
        text: list[Any],
        exact: list[Any],
    ) -> pd.DataFrame:
        names = [name for name in cells if name not in exact]
        try:
            table = reader.convert(cells[names], numbers=numeric, text=text)
        except ValueError:
            table = cells[[]].copy()
            for name in names:  # one at a time, to find every column's mistake
                try:
                    table[name] = reader.convert(cells[[name]], numbers=numeric, text=text)[name]
                except ValueError as error:
                    self._section.findings.mistakes.append(f"{self.settings.file}: {error}")
        for name in cells.columns.intersection(exact):
            table[name] = as_text(cells[name]).mask(lambda column: column == "")
        return table

    def _keep_line_breaks(
        self, table: pd.DataFrame, cells: pd.DataFrame, procedure: Procedure
    ) -> None:
        """The reader puts a label on one line. Texts and Markdown need their lines."""
        names: set[str | None] = {
            name for name, shown in self._shown.items() if shown.format == "text"
        }
        names |= {
            cell.presentation.reason for cell in procedure.cells if cell.presentation.markdown
        }
        for name in table.columns.intersection(list(names - {self.settings.group, None})):
            typed = (
                as_text(cells[name]).str.replace("\r\n", "\n").str.normalize("NFC").map(unescape)
            )
            table[name] = table[name].mask(typed.str.contains("\n"), typed)

    def _keep_percent_sign(self, table: pd.DataFrame, name: str, typed: pd.Series) -> None:
        if typed.str.endswith("%").any():
            table[name] = (100 * table[name]).round(10)
            if name in self._shown and not self._shown[name].unit:
                self._shown[name] = replace(self._shown[name], unit="%")

    def _keep_currency_sign(
        self, cases: CaseTable, name: str, typed: pd.Series, locale: str, currency: str
    ) -> None:
        """Show ``$1200`` as money, unless the study's currency has another sign."""
        shown = self._shown.get(name)
        if shown is None or shown.unit or shown.format not in (None, "money"):
            return
        signs = _currency_signs("".join(typed))
        symbols = (numbers.get_currency_symbol(currency, where) for where in (locale, "en"))
        if foreign := signs - _currency_signs("".join(symbols)):
            cases.refuse_rows(
                typed.rename(name),
                typed.map(lambda cell: bool(_currency_signs(cell) & foreign)),
                f"is not in {currency}, the study's currency. Set currency, or give the column "
                'a unit and format = "number".',
            )
        elif signs:
            self._shown[name] = replace(shown, format="money")

    def _question_decimal_point(
        self, cases: CaseTable, name: str, typed: pd.Series, locale: str
    ) -> None:
        """In a study whose locale writes 7.500 for 7500, do not take that for 7.5 unasked."""
        is_typed = _PLAIN_TEXT_FILE.search(self.settings.file)
        if self._reading.decimal or not is_typed or numbers.get_group_symbol(locale) != ".":
            return
        is_grouped = typed.str.fullmatch(_POINT_AS_GROUP)
        if is_grouped.equals(typed.str.contains(".", regex=False)):
            cases.refuse_rows(
                typed.rename(name),
                is_grouped & (cases.table[name].abs() < 1000),
                'can be read in two ways. In [cases], set decimal = "," if the point separates '
                'thousands, or decimal = "." if it comes before the decimals.',
            )

    def _balance(self, table: pd.DataFrame, answer: Answer) -> tuple[str, ...]:
        given = self.settings
        is_categorical = given.truth in table and (
            answer.type == "choice" or bool(table[given.truth].isin([0, 1]).all())
        )
        usual = [given.group, given.truth if is_categorical else None]
        names = usual if given.balance is None else given.balance
        return tuple(dict.fromkeys(str(name) for name in names if name))

    def _labelled(self, cases: CaseTable, name: str) -> Shown:
        """Key a column's value labels by its cells as they are spelled."""
        shown, column = self._shown[name], as_text(cases.table[name])
        if not shown.values:
            return shown
        find = option_finder(shown.values)
        codes = {cell: find(cell) for cell in column.unique() if cell}
        unknown = column.isin([cell for cell, code in codes.items() if code is None])
        cases.refuse_rows(column, unknown, f"has no label in {self._show.place(name)}. Add one.")
        return replace(shown, values={c: shown.values[code] for c, code in codes.items() if code})

    def _protected_group(self, table: pd.DataFrame) -> str | None:
        column, protected = self.settings.group, self.settings.protected_group
        if protected is not None and column is None:
            self._section.refuse("protected_group", "needs a group. Name its column.")
        if column not in table:
            return None
        groups = list(table[column].dropna().unique())
        if len(groups) == 1:
            self._section.refuse("group", f"every case is {show(groups[0])}. Add another group's.")
        found = None if protected is None else find_value(protected, groups)
        if found is None and protected is not None:
            problem = f"no case is {show(protected)}. {suggest(protected, groups)}"
            self._section.refuse("protected_group", problem)
        return found


def _as_options(cases: CaseTable, column: pd.Series, answer: Answer) -> pd.Series:
    find = option_finder(answer.options)
    options = column.map({cell: find(cell) for cell in column.dropna().unique()})
    fix = 'Correct it, or give the options with their codes, as in { 1 = "Yes", 0 = "No" }.'
    problem = f"is none of the options {listing(answer.options)}. {fix}"
    cases.refuse_rows(column, options.isna() & column.notna(), problem)
    return options


def _currency_signs(text: str) -> set[str]:
    characters = set(unicodedata.normalize("NFKC", text))
    return {character for character in characters if unicodedata.category(character) == "Sc"}
