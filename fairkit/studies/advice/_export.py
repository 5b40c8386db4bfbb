"""The tables of an advice study."""

import json
from os import PathLike

import pandas as pd

from fairkit._core.exceptions import InputError
from fairkit.studies._site.export import Records, StudyExport
from fairkit.studies._site.protocol import is_advice_study
from fairkit.studies._site.wording import Wording
from fairkit.studies.advice._protocol import bonus_of
from fairkit.studies.advice._stored import restore_study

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
    if not is_advice_study(records.definition):
        raise InputError(f"{records.name} belongs to a bidding design, not to a study.toml.")
    study = restore_study(json.loads(records.definition), records.name)
    rows, wording = records.trials.rename(columns=_NAMES), Wording(currency=study.currency)
    finishers = rows[rows["finished"]].groupby("participant")
    bonuses = {
        label: bonus_of(study, own["case"], own["answer"], wording) for label, own in finishers
    }
    if study.answer.type != "choice":
        rows = rows.astype({"answer": float, "initial": float})
    return records.export(
        study,
        study.response_table(rows),
        pd.Series(bonuses, dtype=float),
        questions=[question.name for question in (*study.before, *study.after, *study.attention)],
        names=("arm", "n_answers"),
    )
