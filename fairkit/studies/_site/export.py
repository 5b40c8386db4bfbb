"""The tables of an export, and the folder that they are saved in."""

from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.table import read_table
from fairkit._io.writing import unescape, write_file, write_folder

RESPONSES_FILE = "responses.csv"
_PARTICIPATION_FILE = "participation.csv"
# Prolific reads a bonus list in the account's currency, which is one of these.
_PROLIFIC_CURRENCIES = ("GBP", "USD")


@dataclass(frozen=True, eq=False)
class StudyExport:
    """Everything in a study's database. Platform ids are only in `bonuses`.

    Read more in the :doc:`guide </guides/recruiting>`.

    Attributes
    ----------
    responses : DataFrame
        A row per case answered, as the study's ``analyze`` reads it. Someone who left before
        their first case has one row with no answer, so that they are counted.
    background : DataFrame
        A row per participant: arm, progress, times, questionnaires and attention checks.
    bonuses : DataFrame
        A row per participant: ``platform_id``, ``bonus`` (0 until they have answered every case),
        ``platform``, ``submission_id``, ``completion_code``, ``finished``, ``attention_passed``,
        ``participant``.
    design : StudyDesign or Study
        What was served last. A ``Study`` comes without its Markdown texts.
    n_declined : int
        How many refused consent. Those who had agreed before are marked ``declined`` in
        `background`. They have no answers and no bonus.
    withdrawn : tuple of str
        The labels of those who were deleted from the database.
    amendments : DataFrame
        A row per change to the running study: the ``version`` that it began, ``amended_at``, its
        ``place``, the text ``before`` and ``after``, and whether it had to be ``confirmed``.

    Examples
    --------
    >>> from fairkit.studies import export_study
    >>> export_study("study.sqlite").save("export")  # doctest: +SKIP
    """

    responses: pd.DataFrame
    background: pd.DataFrame
    bonuses: pd.DataFrame
    design: Any
    n_declined: int = 0
    withdrawn: tuple[str, ...] = ()
    amendments: pd.DataFrame = field(default_factory=pd.DataFrame)
    _design_file: tuple[str, Any] = field(default=("design.json", None), repr=False)

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the tables as CSV and the design as JSON, all or none, and return the files.

        People from Prolific add ``bonuses-prolific.csv``, if the currency is GBP or USD.
        Another database's export is replaced only with `overwrite`.
        """
        decimals = getattr(self.design, "currency_decimals", 2)
        payable = self.bonuses.assign(bonus=[f"{x:.{decimals}f}" for x in self.bonuses["bonus"]])
        owed = payable[self._is_owed_on_prolific() & (self._currency in _PROLIFIC_CURRENCIES)]
        lines = "".join(f"{row.platform_id},{row.bonus}\n" for row in owed.itertuples())
        files = {
            RESPONSES_FILE: self.responses,
            "background.csv": self.background,
            _PARTICIPATION_FILE: pd.DataFrame([self._participation()]),
            "amendments.csv": self.amendments if len(self.amendments) else None,
            "bonuses.csv": partial(_write_private, payable),
            "bonuses-prolific.csv": partial(_write_private, lines) if lines else None,
            **dict([self._design_file]),
        }
        if not overwrite and (clash := self._clash(Path(folder))):
            fix = (" Choose another ", Parameter("folder"), ", or pass ")
            raise InputError(clash, *fix, Parameter("overwrite", True), ".")
        return write_folder(folder, files, kind="export")

    def summary(self) -> str:
        """How many took part, and what they are owed."""
        counts, decimals = self._participation(), getattr(self.design, "currency_decimals", 2)
        text = f"{counts['started']:,} started and {counts['finished']:,} finished"
        left = {"declined": counts["declined"], "withdrew": counts["withdrawn"]}
        if others := " and ".join(f"{n:,} {what}" for what, n in left.items() if n):
            text += f"; {others}"
        total = self.bonuses["bonus"].sum()
        text += f". The bonuses come to {total:,.{decimals}f} {self._currency}."
        if self._is_owed_on_prolific().any() and self._currency not in _PROLIFIC_CURRENCIES:
            text += (
                " There is no list for Prolific, which would pay these figures as pounds or "
                "dollars. Convert the amounts in bonuses.csv."
            )
        return text

    @property
    def _currency(self) -> str:
        return getattr(self.design, "currency", "USD")

    def _is_owed_on_prolific(self) -> pd.Series:
        return (self.bonuses["platform"] == "prolific") & (self.bonuses["bonus"] > 0)

    def _participation(self) -> dict[str, int]:
        return {
            "started": len(self.bonuses) + len(self.withdrawn),
            "finished": int(self.bonuses["finished"].sum()),
            "declined": self.n_declined,
            "withdrawn": len(self.withdrawn),
        }

    def _clash(self, folder: Path) -> str | None:
        """What would be lost: a design, or someone to pay."""
        design, bonuses = folder / "design.json", folder / "bonuses.csv"
        has_design = design.name == self._design_file[0] and design.exists()
        if has_design and self.design.load(design) != self.design:
            return f"{design} is another study's design."
        if not bonuses.is_file():
            return None
        keys = ["participant", "platform_id", "submission_id", "completion_code"]
        try:
            old = pd.read_csv(bonuses, dtype=str, keep_default_na=False)
            old = old[~old["participant"].isin(self.withdrawn)].set_index("participant", drop=False)
            was, paid = old[keys].map(unescape), old["bonus"].astype(float)
        except (ValueError, KeyError):
            return f"{bonuses} is not a bonus list as fairkit wrote it."
        new = self.bonuses.set_index("participant", drop=False).reindex(old.index)
        same = new[keys].astype("string").fillna("").astype(object) == was.astype(object)
        declined = old.index.isin(self.background["participant"][self.background["declined"]])
        # Until someone finishes, a restart of the site can give them another code.
        same["completion_code"] |= was["platform_id"] != ""
        if same.all(axis=None) and ((paid == 0) | (paid == new["bonus"]) | declined).all():
            return None
        return f"{bonuses} lists people of another database, or of a later state of this one."


def _write_private(content: Any, path: Path) -> None:
    path.touch(0o600)
    write_file(path, content)


def read_participation(responses: str | PathLike[str]) -> dict[str, int]:
    """How many started, finished, declined and were withdrawn, if the file is an export's."""
    counts = Path(responses).with_name(_PARTICIPATION_FILE)
    if Path(responses).name != RESPONSES_FILE or not counts.is_file():
        return {}
    return {stage: int(column.iloc[0]) for stage, column in read_table(counts).items()}
