"""A study: its cases, arms and questions, and the table of its responses."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.parallel import RandomState, make_rng
from fairkit.studies._site.questions import Question
from fairkit.studies._site.texts import Text
from fairkit.studies._site.wording import round_half_up
from fairkit.studies.advice._drawing import CasePool
from fairkit.studies.advice._parts import Answer, Bonus, Shown
from fairkit.studies.advice._procedure import (
    Cell,
    Phase,
    Presentation,
    factor_levels,
    resolve_cells,
    williams_orders,
)
from fairkit.studies.advice._study_file import read_study

RESPONSE_COLUMNS = [
    *("participant", "arm", "phase", "trial", "case", "group", "pair", "truth", "advice"),
    *("explained", "initial", "answer", "confidence", "seconds_initial", "seconds"),
    *("attention_passed", "finished", "condition", "practice", "opened"),
    *("version_initial", "version"),
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """An experiment on advice, as its ``study.toml`` describes it. Make one with :meth:`load`.

    Read more in the :doc:`guide </guides/own-study>`.

    Attributes
    ----------
    title, locale, currency : str
        As the file gives them.
    currency_decimals : int
        The decimals of an amount, to which bonuses are rounded.
    cases : DataFrame
        The columns that the study uses, indexed by ``case``, a text id. With a choice, truth and
        advice hold the options' values.
    shown : dict
        For each column that participants see, its ``label`` and ``format``.
    group, truth, pair, image : str or None
        The columns of `cases` with these roles.
    protected_group : str or None
        The group that others are compared with.
    balance : tuple of str
        The columns on which each person's cases are balanced.
    answer : object
        The question on each case: ``type``, ``options`` (value to label), ``positive``, ``min``,
        ``max``, ``decimals``, and whether ``initial`` and ``confidence`` are asked.
    arms : dict
        For each arm, its ``advice``, ``explanation``, ``factors`` and other settings, before a
        phase or a condition changes them. :meth:`presentation` gives what is shown in the end.
    phases : tuple
        For each phase, its number of ``cases`` and ``pairs``, its ``conditions``, whether it is
        ``practice``, and whether it has ``advice``.
    conditions : dict
        For each condition within people, the settings that it changes.
    quiz, attention, before, after : tuple
        The questions of each kind.
    bonus : object or None
        The bonus rule.
    texts, phrases : dict
        The rendered Markdown texts, and the phrases that replace built-in ones.
    row_numbers : tuple of int
        Each case's row in the table's file.
    picture_digests : dict
        A hash of each case's picture, by the file's name.
    folder : Path
        Where the study's files are.
    notes : tuple of str
        What is allowed, but may not be meant.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import Study, create_study
    >>> study = Study.load(create_study(mkdtemp()))
    >>> list(study.arms)
    ['control', 'advice', 'explained']
    >>> [len(cases) for cases in study.draw_cases(random_state=0)]
    [12, 4]
    """

    cases: pd.DataFrame
    shown: dict[str, Shown]
    answer: Answer
    arms: dict[str, Presentation]
    phases: tuple[Phase, ...]
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)
    title: str = ""
    locale: str = "en_US"
    currency: str = "USD"
    currency_decimals: int = 2
    group: str | None = None
    protected_group: str | None = None
    truth: str | None = None
    pair: str | None = None
    image: str | None = None
    balance: tuple[str, ...] = ()
    quiz: tuple[Question, ...] = ()
    attention: tuple[Question, ...] = ()
    before: tuple[Question, ...] = ()
    after: tuple[Question, ...] = ()
    bonus: Bonus | None = None
    texts: dict[str, Text] = field(default_factory=dict)
    phrases: dict[str, str] = field(default_factory=dict)
    row_numbers: tuple[int, ...] = ()
    picture_digests: dict[str, str] = field(default_factory=dict)
    folder: Path = Path()
    notes: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Study":
        """Read and check a study, given its folder or its ``study.toml``.

        Raises
        ------
        ValueError
            If anything is wrong. Its ``mistakes`` lists every mistake, each with its place.
        """
        return cls(**read_study(Path(path)))

    def presentation(self, arm: str, phase: int, condition: str | None = None) -> Presentation:
        """The settings that hold for an arm in a phase, counted from 1, and in a condition."""
        return self._presentations[arm, phase, condition]

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """Each ``arm``, ``phase`` and ``condition`` that is analysed, with its ``presentation``."""
        cells = (Cell(*key, shown) for key, shown in self._presentations.items())
        return tuple(cell for cell in cells if not self.phases[cell.phase - 1].practice)

    @cached_property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """Each factor's levels. They are fully crossed over the `cells` with advice."""
        return factor_levels(self.cells)

    @property
    def n_sequences(self) -> int:
        """The number of orders of conditions, which each arm's participants get in turn."""
        counts = (len(phase.conditions) for phase in self.phases)
        return math.lcm(*(len(williams_orders(n)) for n in counts if n > 1))

    def trial_conditions(self, sequence: int) -> list[str | None]:
        """The condition of each of a participant's cases, for one of the `n_sequences`."""
        return [
            condition
            for phase in self.phases
            for condition in phase.order(sequence)
            for _ in range(phase.cases // phase.n_blocks)
        ]

    def draw_cases(self, *, random_state: RandomState = None) -> list[list[str]]:
        """One participant's cases for each phase, in the order shown, as the site draws them."""
        return self._pool.draw(make_rng(random_state))

    def response_table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add each case's group, pair and truth, and the advice shown, to a table of answers.

        `rows` needs ``participant``, ``arm``, ``phase``, ``case``, ``answer`` and, if the study has
        any, ``condition``. The result has the columns of an exported ``responses.csv``, blank
        where `rows` lacks one.
        """
        table = rows.reset_index(drop=True).reindex(columns=RESPONSE_COLUMNS)
        cases = self.cases.reindex(table["case"]).reset_index(drop=True)
        for role in ("group", "pair", "truth"):
            table[role] = cases.get(getattr(self, role), np.nan)
        # Rows that name no cell get the last place, where nothing is shown.
        shown = [*self._presentations.values(), Presentation()]
        keys = pd.MultiIndex.from_tuples([(a, p, c or "") for a, p, c in self._presentations])
        condition = table["condition"].astype(object).where(table["condition"].notna(), "")
        places = keys.get_indexer(
            pd.MultiIndex.from_arrays([table["arm"], table["phase"], condition])
        )
        advice = pd.Series(np.nan, table.index, object if self.answer.type == "choice" else float)
        for column in {cell.advice for cell in shown} - {None}:
            is_shown = np.array([cell.advice == column for cell in shown])[places]
            advice = advice.mask(is_shown, cases[column])
        levels = {
            f"factor_{name}": np.array([cell.factors.get(name) for cell in shown], object)[places]
            for name in self.factors
        }
        return table.assign(
            advice=advice,
            explained=np.array([cell.is_explained for cell in shown])[places],
            practice=table["phase"].isin([n for n, p in enumerate(self.phases, 1) if p.practice]),
            **levels,
        )

    def bonus_for(self, cases: Iterable[str], answers: Iterable[object]) -> float | None:
        """What the final answers on some cases earn, or None in a study without a bonus."""
        if self.bonus is None:
            return None
        truth = self.cases[self.truth].loc[list(cases)].to_numpy(object)
        earned = self.bonus.earned(self.answer, np.array(list(answers), dtype=object), truth)
        return float(round_half_up(earned, self.currency_decimals))

    def summary(self) -> str:
        """What participants will do, in a few lines, and the `notes`."""
        phases = ", then ".join(map(self._describe_phase, range(1, len(self.phases) + 1)))
        lines = [
            f"{self.title}: {len(self.cases):,} cases, answered by a {self.answer.type}.",
            f"Arms: {', '.join(self.arms)}.",
            f"Each person's cases: {phases}"
            + (f", balanced on {' and '.join(self.balance)}." if self.balance else "."),
        ]
        if self.factors:
            crossed = (f"{name} ({', '.join(levels)})" for name, levels in self.factors.items())
            lines.append(f"Factors: {' × '.join(crossed)}.")
        if self.bonus:
            n_paid = sum(phase.cases for phase in self.phases if not phase.practice)
            most = self.bonus.base + self.bonus.per_case * n_paid
            paid = round_half_up(most, self.currency_decimals)
            lines.append(f"The largest bonus is {paid:,} {self.currency}.")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return f"<Study {self.title!r}: {len(self.cases):,} cases, {len(self.arms)} arms>"

    def _describe_phase(self, number: int) -> str:
        phase = self.phases[number - 1]
        if phase.practice:
            return f"{phase.cases} for practice"
        if phase.conditions:
            size = phase.cases // phase.n_blocks
            return f"{size} in each of {phase.n_blocks} conditions ({', '.join(phase.conditions)})"
        is_advised = any(cell.presentation.advice for cell in self.cells if cell.phase == number)
        return f"{phase.cases} {'with' if is_advised else 'without'} advice"

    @cached_property
    def _presentations(self) -> dict[tuple[str, int, str | None], Presentation]:
        cells = resolve_cells(self.arms, self.phases, self.conditions)
        return {(cell.arm, cell.phase, cell.condition): cell.presentation for cell in cells}

    @cached_property
    def _pool(self) -> CasePool:
        return CasePool(self.cases, self.balance, self.pair, self.phases)
