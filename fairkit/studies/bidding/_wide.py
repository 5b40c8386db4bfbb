"""From a row per entry and a column per task to a row per bid."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._io.labels import TEXT
from fairkit.studies.bidding.design import StudyDesign


def check_task_columns(found: Mapping[str, str], design: StudyDesign, file: str) -> None:
    """Every task of a phase needs its column. Phase 2 may be left out as a whole."""
    phase = design.tasks["phase"]
    absent = ~phase.index.isin(list(found))
    if absent[phase == 2].all() and not absent[phase == 1].any():
        warnings.warn(
            f"{file} has no column for any task of phase 2, so only phase 1 is read.",
            TableWarning,
            stacklevel=4,
        )
    elif absent[phase == 1].any():
        first = phase.index[absent][0]
        raise InputError(
            f"{file} has no column 'bid', and none for the design's tasks "
            f"{listing(phase.index[absent])}. Name a task's column {first!r} or 'bid_{first}', "
            "or map it with ",
            Parameter("columns", {first: "YOURS"}),
            ".",
        )
    elif absent.any():
        text = (
            f"{file} has no column for {listing(phase.index[absent])} of phase 2. Anyone who was "
            "shown one of these counts as unfinished; map them with "
        )
        warnings.warn(TableWarning(text, Parameter("columns"), "."), stacklevel=4)


def lengthen(entries: pd.DataFrame, bids: pd.DataFrame, design: StudyDesign) -> pd.DataFrame:
    """A row for each bid. An entry without any keeps one row, so that it is still counted.

    `bids` has a column per listing, blank where the task was not shown or not answered.
    """
    amounts = np.column_stack([bids.to_numpy(dtype=float), np.full(len(bids), np.nan)])
    given = ~np.isnan(amounts)
    given[:, -1] = ~given.any(axis=1)
    rows, tasks = np.nonzero(given)
    shown = design.tasks.loc[design.draw_tasks(random_state=0), "phase"].value_counts()
    phases = design.tasks.loc[bids.columns, "phase"].to_numpy()
    is_complete = np.all(
        [given[:, :-1][:, phases == phase].sum(axis=1) >= shown[phase] for phase in set(phases)],
        axis=0,
    )
    finished = entries["finished"].fillna(True) if "finished" in entries else True
    return (
        entries.assign(finished=finished & is_complete)
        .iloc[rows]
        .assign(
            listing=pd.array([*bids.columns, None], dtype=TEXT).take(tasks),
            bid=amounts[rows, tasks],
        )
    )
