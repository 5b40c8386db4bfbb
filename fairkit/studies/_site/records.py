"""From a database's rows to the tables of an export, for either kind of study."""

from collections.abc import Iterable
from contextlib import closing
from os import PathLike
from typing import Any

import pandas as pd

from fairkit._core.exceptions import InputError
from fairkit.studies._site import schema
from fairkit.studies._site.database import Database
from fairkit.studies._site.export import StudyExport
from fairkit.studies._site.protocol import REQUEST, read_block
from fairkit.studies._site.store import read_plan
from fairkit.studies._site.versions import History

_CHECK = "attention_"


class Records:
    """A database's rows at one moment. Options are spelled, and checks scored, as they are now.

    Someone who has taken back their consent has no answers here, and has not finished.
    """

    def __init__(self, db: str | PathLike[str]) -> None:
        tables = (schema.study, schema.refusals, *schema.PERSONAL_TABLES)
        with closing(Database(db)) as database, database.snapshot() as connection:
            self._history = History(connection)
            study, refusals, answers, responses, people = (
                pd.DataFrame(connection.execute(table.select()).all(), columns=table.c.keys())
                for table in tables
            )
        self.name, self.definition = database.name, self._history.versions[-1].definition
        if not (n_started := study.at[0, "last_number"]):
            declined = f" ({len(refusals):,} declined)" if len(refusals) else ""
            raise InputError(f"Nobody has taken part in {self.name} yet{declined}.")
        people = people.sort_values("number", ignore_index=True)
        labels, declined = people["participant"], people["status"] == "declined"
        answers, responses = (
            rows[rows["participant"].isin(labels[~declined])] for rows in (answers, responses)
        )
        self._answers = self._by_question(answers).reindex(labels)
        checks = self._answers.filter(regex=f"^{_CHECK}")
        passed = pd.array(~checks.eq("failed").any(axis=1).to_numpy(bool), "boolean")
        passed[~checks.notna().any(axis=1).to_numpy(bool)] = pd.NA
        seen = pd.concat(rows[["participant", "version"]] for rows in (people, answers, responses))
        self.people = people.assign(
            finished=people["finished_at"].notna() & ~declined,
            attention_passed=passed,
            declined=declined,
            last_version=labels.map(
                seen.astype({"version": int}).groupby("participant")["version"].max()
            ),
        )
        self._n_declined = len(refusals) + int(declined.sum())
        gone = set(range(1, n_started + 1)) - set(people["number"])
        self._withdrawn = tuple(f"P{number:04}" for number in sorted(gone))
        self.trials = self._trials(responses)

    def export(
        self,
        design: Any,
        responses: pd.DataFrame,
        bonuses: pd.Series,
        *,
        questions: Iterable[str],
        names: tuple[str, str],
        design_file: tuple[str, Any],
    ) -> StudyExport:
        """Put the tables together.

        `bonuses` is indexed by participant. `names` are what this kind of study calls an arm, and
        the number of cases answered. `design_file` is the name and content of the design's file.
        """
        people, labels = self.people, self.people["participant"]
        n_answered = self.trials.groupby("participant")["value"].count()
        started, finished = (people[name].astype(float) for name in ("started_at", "finished_at"))
        background = pd.DataFrame(
            {
                "participant": labels,
                names[0]: people["treatment"],
                "finished": people["finished"],
                names[1]: labels.map(n_answered).fillna(0).astype(int),
                "started_at": pd.to_datetime(started // 1, unit="s", utc=True),
                "minutes": ((finished - started) / 60).round(2).where(people["finished"]),
                "quiz_mistakes": people["quiz_mistakes"],
            }
        )
        answers = self._answers.reindex(columns=list(dict.fromkeys([*questions, *self._answers])))
        ending = people[["declined", "version", "last_version"]]
        owed = people.assign(
            bonus=labels.map(bonuses).astype(float).fillna(0.0) * people["finished"]
        )
        ids = ["platform", "submission_id", "completion_code"]
        return StudyExport(
            responses=responses.reset_index(drop=True),
            background=background.join(answers, on="participant").join(
                ending.rename(columns={"version": "first_version"})
            ),
            bonuses=owed[
                ["platform_id", "bonus", *ids, "finished", "attention_passed", "participant"]
            ],
            design=design,
            n_declined=self._n_declined,
            withdrawn=self._withdrawn,
            amendments=self._amendments(),
            _design_file=design_file,
        )

    def _by_question(self, answers: pd.DataFrame) -> pd.DataFrame:
        """A column for each question. A check has its verdict, and beside it what was chosen."""
        cells: dict[str, dict[str, str]] = {}
        for row in answers.itertuples():
            found = {row.question: self._history.respell(row.version, row.question, row.answer)}
            if row.question.startswith(_CHECK):
                passed = self._history.passed(row.version, row.question, row.answer)
                verdict = "passed" if passed else "failed"
                choice = found[row.question]
                found = {row.question: verdict}
                if choice != verdict:
                    found[f"{row.question}_choice"] = choice
            cells.setdefault(row.participant, {}).update(found)
        return pd.DataFrame.from_dict(cells, orient="index").sort_index(axis="columns")

    def _trials(self, responses: pd.DataFrame) -> pd.DataFrame:
        """A row per case begun, and one for each person's first, with the answers as text."""
        people, planned = self.people[~self.people["declined"]], []
        for label, plan in zip(people["participant"], people["plan"], strict=True):
            block, trial = read_block("0"), 0
            for page, subject in read_plan(plan):
                block = read_block(subject) if page == "phase" else block
                if page == "task":
                    planned.append((label, *block, trial := trial + 1, subject))
        keys = ["participant", "subject"]
        rows = pd.DataFrame(planned, columns=[keys[0], "phase", "condition", "trial", keys[1]])
        sent = zip(responses["version"], responses["value"], strict=True)
        responses = responses.astype({"seconds": float, "confidence": "Int64", "version": "Int64"})
        responses = responses.round({"seconds": 2}).assign(
            value=[self._history.respell(version, "answer", value) for version, value in sent]
        )
        for page, suffix in (("task", ""), ("initial", "_initial"), (REQUEST, "_request")):
            on_page = responses[responses["page"] == page].drop(columns="page")
            rows = rows.merge(on_page, "left", keys, suffixes=("", suffix))
        rows = rows[rows["value"].notna() | rows["value_initial"].notna() | (rows["trial"] == 1)]
        return rows.merge(people[["participant", "treatment", "attention_passed", "finished"]])

    def _amendments(self) -> pd.DataFrame:
        rows = [
            (number, pd.Timestamp(int(version.created_at or 0), unit="s", tz="UTC"), *change)
            for number, version in enumerate(self._history.versions, 1)
            for change in version.amendment.changes
        ]
        columns = ["version", "amended_at", "place", "before", "after", "confirmed"]
        table = pd.DataFrame(rows, columns=columns)
        return table.assign(confirmed=table["confirmed"] == "doubtful")
