"""A study: its cases, arms and questions, and the table of its responses."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from fairkit._core.parallel import RandomState, make_rng
from fairkit.studies._site.questions import Question
from fairkit.studies._site.texts import Text
from fairkit.studies._site.wording import Wording, round_half_up
from fairkit.studies.advice._drawing import CasePool
from fairkit.studies.advice._parts import Answer, Arm, Bonus, Phase, Shown
from fairkit.studies.advice._study_file import read_study

_COLUMNS = [
    *("participant", "arm", "phase", "trial", "case", "group", "pair", "truth", "advice"),
    *("explained", "initial", "answer", "confidence", "seconds_initial", "seconds"),
    *("attention_passed", "finished"),
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study:
    """An experiment on advice, as its ``study.toml`` describes it. Make one with :meth:`load`.

    Read more in the :doc:`guide </guides/own-study>`.

    Attributes
    ----------
    title, locale, currency : str
        As the file gives them.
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
        For each arm, its ``advice``, ``explanation``, ``probability`` and ``reason``, or None.
    phases : tuple
        For each phase, its number of ``cases`` and ``pairs``, and whether it has ``advice``.
    quiz, attention, before, after : tuple
        The questions of each kind.
    bonus : object or None
        The bonus rule.
    texts, phrases : dict
        The rendered Markdown texts, and the phrases that replace built-in ones.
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
    arms: dict[str, Arm]
    phases: tuple[Phase, ...]
    title: str = ""
    locale: str = "en_US"
    currency: str = "USD"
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

    def draw_cases(self, *, random_state: RandomState = None) -> list[list[str]]:
        """One participant's cases for each phase, in the order shown, as the site draws them."""
        return self._pool.draw(self.phases, make_rng(random_state))

    def response_table(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add each case's group, pair and truth, and the advice shown, to a table of answers.

        `rows` needs ``participant``, ``arm``, ``phase``, ``case`` and ``answer``. The result has
        the columns of an exported ``responses.csv``, blank where `rows` lacks one.
        """
        table = rows.reset_index(drop=True).reindex(columns=_COLUMNS)
        cases = self.cases.reindex(table["case"]).reset_index(drop=True)
        for role in ("group", "pair", "truth"):
            table[role] = cases.get(getattr(self, role), np.nan)
        advised = table["phase"].isin([n for n, p in enumerate(self.phases, 1) if p.advice])
        advice = pd.Series(np.nan, table.index, object if self.answer.type == "choice" else float)
        for name, arm in self.arms.items():
            if arm.advice:
                advice = advice.mask(advised & (table["arm"] == name), cases[arm.advice])
        explaining = [name for name, arm in self.arms.items() if arm.explanation or arm.reason]
        return table.assign(advice=advice, explained=advised & table["arm"].isin(explaining))

    def summary(self) -> str:
        """What participants will do, in a few lines, and the `notes`."""
        phases = ", then ".join(
            f"{phase.cases} {'with' if phase.advice else 'without'} advice" for phase in self.phases
        )
        lines = [
            f"{self.title}: {len(self.cases):,} cases, answered by a {self.answer.type}.",
            f"Arms: {', '.join(self.arms)}.",
            f"Each person's cases: {phases}"
            + (f", balanced on {' and '.join(self.balance)}." if self.balance else "."),
        ]
        if self.bonus:
            most = self.bonus.base + self.bonus.per_case * sum(p.cases for p in self.phases)
            paid = round_half_up(most, Wording(currency=self.currency).currency_decimals)
            lines.append(f"The largest bonus is {paid:,} {self.currency}.")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def __repr__(self) -> str:
        return f"<Study {self.title!r}: {len(self.cases):,} cases, {len(self.arms)} arms>"

    @cached_property
    def _pool(self) -> CasePool:
        return CasePool(self.cases, self.balance, self.pair)
