"""From the database to tables, and from those to a folder."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.writing import unescape, write_file, write_folder
from fairkit.studies._site import database as tables
from fairkit.studies._site.database import Database
from fairkit.studies._site.store import read_plan

_PROLIFIC_FILE = "bonuses-prolific.csv"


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
        A row per participant: ``platform_id``, ``bonus`` (0 until they finish), ``platform``,
        ``submission_id``, ``completion_code``, ``finished``, ``attention_passed``, ``participant``.
    design : StudyDesign or Study
        What was served. A ``Study`` comes without its wording.
    n_declined : int
        How many refused consent. Those who had agreed before are marked ``declined`` in
        `background`, and their answers are left out.
    withdrawn : tuple of str
        The labels of those who were deleted from the database.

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

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write the tables as CSV, all or none, and return the files.

        A bidding study adds ``design.json``, and people from Prolific ``bonuses-prolific.csv``.
        Another database's export is replaced only with `overwrite`.
        """
        amounts = self.bonuses["bonus"].map(lambda bonus: f"{bonus:.3f}".removesuffix("0"))
        payable = self.bonuses.assign(bonus=amounts)
        owed = payable[(payable["platform"] == "prolific") & (self.bonuses["bonus"] > 0)]
        lines = "".join(f"{row.platform_id},{row.bonus}\n" for row in owed.itertuples())
        files = {
            "responses.csv": self.responses,
            "background.csv": self.background,
            "bonuses.csv": partial(_write_private, payable),
            _PROLIFIC_FILE: partial(_write_private, lines) if lines else None,
        }
        if hasattr(self.design, "save"):
            files["design.json"] = self.design.save
        if not overwrite and (clash := self._clash(Path(folder), "design.json" in files)):
            fix = (" Choose another ", Parameter("folder"), ", or pass ")
            raise InputError(clash, *fix, Parameter("overwrite", True), ".")
        return write_folder(folder, files)

    def summary(self) -> str:
        """How many took part, and what they are owed."""
        people, currency = self.bonuses, getattr(self.design, "currency", "USD")
        counts = {"declined": self.n_declined, "withdrew": len(self.withdrawn)}
        others = " and ".join(f"{n:,} {what}" for what, n in counts.items() if n)
        return (
            f"{len(people):,} started and {people['finished'].sum():,} finished"
            f"{f'; {others}' * bool(others)}. "
            f"The bonuses come to {people['bonus'].sum():,.2f} {currency}."
        )

    def _clash(self, folder: Path, has_design: bool) -> str | None:
        """What would be lost: a design, or someone to pay."""
        design, bonuses = folder / "design.json", folder / "bonuses.csv"
        if has_design and design.exists() and self.design.load(design) != self.design:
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
        same = new[keys].fillna("") == was
        # Until someone finishes, a restart of the site can give them another code.
        same["completion_code"] |= was["platform_id"] != ""
        if same.all(axis=None) and ((paid == 0) | (paid == new["bonus"])).all():
            return None
        return f"{bonuses} lists people of another database, or of a later state of this one."


def _write_private(content: Any, path: Path) -> None:
    path.touch(0o600)
    write_file(path, content)


class Records:
    """A database's rows at one moment, from which a kind of study makes its `StudyExport`."""

    def __init__(self, db: str | PathLike[str]) -> None:
        with closing(Database(db)) as database, database.transaction() as connection:
            study, people, responses, answers, refusals = (
                pd.DataFrame(connection.execute(table.select()).all(), columns=table.c.keys())
                for table in (
                    *(tables.study, tables.participants, tables.responses),
                    *(tables.answers, tables.refusals),
                )
            )
        self.name, self.definition = database.name, database.study.design
        if people.empty:
            declined = f" ({len(refusals):,} declined)" * bool(len(refusals))
            raise InputError(f"Nobody has taken part in {self.name} yet{declined}.")
        people = people.sort_values("number", ignore_index=True)
        declined = people["status"] == "declined"
        answers = answers[~answers["participant"].isin(people["participant"][declined])]
        answers = answers.pivot(index="participant", columns="question", values="answer")
        self._answers = answers.reindex(people["participant"])
        checks = self._answers.filter(regex="^attention_")
        passed = pd.array(~checks.eq("failed").any(axis=1).to_numpy(bool), "boolean")
        passed[~checks.notna().any(axis=1).to_numpy(bool)] = pd.NA
        self.people = people.assign(
            finished=people["finished_at"].notna(), attention_passed=passed, declined=declined
        )
        self._n_declined = len(refusals) + int(declined.sum())
        gone = set(range(1, study.at[0, "last_number"] + 1)) - set(people["number"])
        self._withdrawn = tuple(f"P{number:04}" for number in sorted(gone))
        self.trials = self._trials(responses.astype({"seconds": float, "confidence": "Int64"}))

    def _trials(self, responses: pd.DataFrame) -> pd.DataFrame:
        """A row per case begun, and one for each person's first, with the answers as text."""
        planned = []
        for label, plan in zip(self.people["participant"], self.people["plan"], strict=True):
            phase, trial = 0, 0
            for page, subject in read_plan(plan):
                phase = int(subject) if page == "phase" else phase
                if page == "task":
                    planned.append((label, phase, trial := trial + 1, subject))
        rows = pd.DataFrame(planned, columns=["participant", "phase", "trial", "subject"])
        keys, responses = ["participant", "subject"], responses.round({"seconds": 2})
        final = responses[responses["page"] == "task"].drop(columns="page")
        initial = responses.loc[responses["page"] == "initial", [*keys, "value", "seconds"]]
        rows = rows.merge(final, "left", keys).merge(
            initial, "left", keys, suffixes=("", "_initial")
        )
        rows = rows[rows["value"].notna() | rows["value_initial"].notna() | (rows["trial"] == 1)]
        about = ["participant", "treatment", "attention_passed", "finished", "declined"]
        return rows.merge(self.people[about])

    def export(
        self,
        design: Any,
        responses: pd.DataFrame,
        bonuses: pd.Series,
        *,
        questions: Iterable[str],
        names: tuple[str, str],
    ) -> StudyExport:
        """Put the tables together.

        `responses` has the rows of `trials`, and `bonuses` is indexed by participant. `names` are
        what this kind of study calls an arm, and the number of cases answered.
        """
        people, labels = self.people, self.people["participant"]
        n_answered = self.trials.groupby("participant")["value"].count()
        background = pd.DataFrame(
            {
                "participant": labels,
                names[0]: people["treatment"],
                "finished": people["finished"],
                names[1]: labels.map(n_answered),
                "started_at": pd.to_datetime(people["started_at"], unit="s", utc=True).dt.floor(
                    "s"
                ),
                "minutes": (
                    (people["finished_at"].astype(float) - people["started_at"]) / 60
                ).round(2),
                "quiz_mistakes": people["quiz_mistakes"],
            }
        )
        answers = self._answers.reindex(columns=list(dict.fromkeys([*questions, *self._answers])))
        owed = people.assign(
            bonus=labels.map(bonuses).fillna(0.0).astype(float) * people["finished"]
        )
        ids = ["platform", "submission_id", "completion_code"]
        return StudyExport(
            responses=responses[~self.trials["declined"].to_numpy()].reset_index(drop=True),
            background=background.join(answers, on="participant").join(people["declined"]),
            bonuses=owed[
                ["platform_id", "bonus", *ids, "finished", "attention_passed", "participant"]
            ],
            design=design,
            n_declined=self._n_declined,
            withdrawn=self._withdrawn,
        )
