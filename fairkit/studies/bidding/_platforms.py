"""What Qualtrics and MTurk add to an export: previews, worker ids and start times."""

import warnings

import pandas as pd

from fairkit._core.checks import show
from fairkit._core.exceptions import TableWarning
from fairkit._core.typing import Array
from fairkit._io.labels import TEXT

PERSON_IDS = ("WorkerId", "PROLIFIC_PID")
ROW_IDS = ("ResponseId", "AssignmentId")
START_TIMES = ("StartDate", "AcceptTime")
PLATFORM_COLUMNS = (
    *PERSON_IDS,
    *ROW_IDS,
    *START_TIMES,
    "Status",
    "DistributionChannel",
    "AssignmentStatus",
)
# Qualtrics' numeric Status is a sum of flags. These are preview, test, spam and synthetic.
_NOT_A_RESPONSE = 1 | 2 | 8 | 256
_PACIFIC = {" PST ": " -0800 ", " PDT ": " -0700 "}


def previews(cells: pd.DataFrame) -> Array | None:
    """Which rows Qualtrics marks as a preview, a test or spam; None for other files."""
    is_qualtrics = {"ResponseId", "StartDate", "DistributionChannel"} & set(cells)
    if not is_qualtrics or not {"Status", "DistributionChannel"} & set(cells):
        return None
    status, channel = (
        cells.get(name, pd.Series("", cells.index)).astype(TEXT).str.casefold()
        for name in ("Status", "DistributionChannel")
    )
    flags = pd.to_numeric(status, errors="coerce").fillna(0).astype(int) & _NOT_A_RESPONSE
    named = status.str.contains("preview|test|spam|synthetic") | channel.isin(["preview", "test"])
    return (named | (flags > 0)).to_numpy()


def warn_of_rejections(cells: pd.DataFrame) -> None:
    """Say that rejecting work on MTurk does not exclude it."""
    if "AssignmentStatus" in cells:
        rejected = cells.index[cells["AssignmentStatus"].str.casefold() == "rejected"]
        if len(rejected):
            warnings.warn(
                f"{len(rejected):,} assignment(s) were rejected on MTurk, first in row "
                f"{rejected[0]}. Only the study's own rules exclude a response, so they are read.",
                TableWarning,
                stacklevel=4,
            )


def number_entries(cells: pd.DataFrame, people: pd.Series, is_preview: Array) -> pd.Series:
    """Number each person's rows by when they began, or else by their order in the file.

    Qualtrics records an abandoned attempt days later, so it often stands below the next one.
    """
    entries = pd.Series(1, cells.index)
    repeated = people.duplicated(keep=False)
    if not repeated.any():
        return entries
    name = next((name for name in START_TIMES if name in cells), None)
    readings = [cells.index[repeated]] if name is None else _times(cells.loc[repeated, name])
    rows = pd.DataFrame({"person": people, "preview": is_preview})[repeated]
    orders = [
        rows.assign(start=start)
        .sort_values(["preview", "start", "row"])
        .groupby("person")
        .cumcount()
        .sort_index()
        for start in readings
    ]
    if not orders[0].equals(orders[-1]):
        row = (orders[0] != orders[-1]).idxmax()
        raise ValueError(
            f"Row {row}, column {show(name)}: {show(cells.loc[row, name])} could have the day or "
            f"the month first, which decides the first entry of {show(people[row])}. Write dates "
            "as 2024-01-31 09:00, or number the attempts in a column 'entry'."
        )
    entries[repeated] = orders[0] + 1
    return entries


def _times(cells: pd.Series) -> list[pd.Series]:
    """The times with the month first and with the day first, as far as each reading holds."""
    if cells.astype(TEXT).str.fullmatch(r"\d+\.?\d*").all():  # a spreadsheet's, or Unix time
        return [cells.astype(float)]
    text = cells.astype(TEXT).replace(_PACIFIC, regex=True)
    numbered = text.str.extract(r"^(\d{1,2})[./-](\d{1,2})[./-]\d").astype(float)
    orders = [first for first in (False, True) if not (numbered[int(first)] > 12).any()]
    readings = []
    for day_first in orders or [False]:
        times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
        if day_first:
            swapped = pd.to_datetime(text, format="mixed", errors="coerce", utc=True, dayfirst=True)
            times = times.mask(numbered[0].notna(), swapped)
        if times.isna().any():
            row = times.isna().idxmax()
            raise ValueError(
                f"Row {row}, column {show(cells.name)}: {show(cells[row])} is not a time, and one "
                "is needed to find this person's first entry. Write it as 2024-01-31 09:00, or "
                "number the attempts in a column 'entry'."
            )
        readings.append(times)
    return readings
