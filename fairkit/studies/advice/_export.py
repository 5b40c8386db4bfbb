"""The tables of an advice study."""

from os import PathLike

import numpy as np
import pandas as pd

from fairkit.studies._site.export import StudyExport
from fairkit.studies._site.records import Records
from fairkit.studies.advice._stored import STUDY_FILE, restore_study

_NAMES = {"treatment": "arm", "subject": "case", "value": "answer", "value_initial": "initial"}


def export_study(db: str | PathLike[str]) -> StudyExport:
    """Read the database of a `Study`, which may be in use, as it stands at one moment.

    Read more in the :doc:`guide </guides/recruiting>`.

    Parameters
    ----------
    db : path or str
        The SQLite file, or the ``postgresql://`` address.

    Returns
    -------
    StudyExport

    Examples
    --------
    >>> from fairkit.studies.advice import export_study
    >>> export_study("study.sqlite").save("export")  # doctest: +SKIP
    """
    records = Records(db)
    study = restore_study(records.definition, records.name)
    rows = records.trials.rename(columns=_NAMES)
    on_request = [
        study.presentation(arm, phase, None if pd.isna(condition) else condition).on_request
        for arm, phase, condition in rows[["arm", "phase", "condition"]].itertuples(index=False)
    ]
    opened = rows["value_request"].notna().astype("boolean")
    rows["opened"] = opened.where(rows["answer"].notna() & np.array(on_request, dtype=bool))
    if study.answer.type != "choice":
        rows = rows.astype({"answer": float, "initial": float})
    table = study.response_table(rows)
    paid = table[table["finished"] & ~table["practice"]].groupby("participant")
    bonuses = {label: study.bonus_for(cases["case"], cases["answer"]) for label, cases in paid}
    return records.export(
        study,
        table,
        pd.Series(bonuses, dtype=float),
        questions=[question.name for question in (*study.before, *study.after, *study.attention)],
        names=("arm", "n_answers"),
        design_file=(STUDY_FILE, records.definition),
    )
