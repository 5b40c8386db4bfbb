"""The tables of a bidding study."""

from os import PathLike

import pandas as pd

from fairkit.studies._site.export import StudyExport
from fairkit.studies._site.records import Records
from fairkit.studies.bidding._treatments import TREATMENTS
from fairkit.studies.bidding.site._protocol import stored_design
from fairkit.studies.bidding.site._questions import ATTENTION, BACKGROUND, COMMENTS

_TASK_FACTS = ["phase", "listing", "counterfactual", "host_race", "budget"]
_OUTCOME = ["bid", "ai_prediction", "attention_passed", "finished", "task", "seconds", "photo"]


def export_study(db: str | PathLike[str]) -> StudyExport:
    """Read a bidding study's database, which may be in use, as it stands at one moment.

    Read more in the :doc:`guide </guides/participant-site>`.

    Parameters
    ----------
    db : path or str
        The SQLite file, or the ``postgresql://`` address.

    Returns
    -------
    StudyExport
        Its ``responses`` are what :func:`~fairkit.studies.bidding.analyze` reads, with
        ``finished``, ``task`` (1 to 20, in the order shown), ``seconds``, ``photo`` and
        ``version``.

    Examples
    --------
    >>> from fairkit.studies.bidding import analyze, export_study
    >>> analyze(export_study("study.sqlite").responses).tests  # doctest: +SKIP
    """
    records = Records(db)
    design = stored_design(records.definition, records.name)
    advice = pd.concat({name: design.advice(name) for name in TREATMENTS}, names=["treatment"])
    rows = (
        records.trials.rename(columns={"subject": "listing", "trial": "task", "value": "bid"})
        .astype({"bid": float})
        .join(design.tasks[["counterfactual", "host_race", "budget"]], on="listing")
        .join(advice, on=["treatment", "listing"])
    )
    bids = rows.dropna(subset="bid")
    rewards = pd.Series(design.reward(bids["listing"], bids["bid"]), index=bids["participant"])
    return records.export(
        design,
        rows[["participant", "treatment", *_TASK_FACTS, *_OUTCOME, "version"]],
        design.bonus(rewards.groupby(level=0).sum()),
        questions=[*(question.name for question in (*BACKGROUND, COMMENTS)), *ATTENTION],
        names=("treatment", "n_bids"),
        design_file=("design.json", design.save),
    )
