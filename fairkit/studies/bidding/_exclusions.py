"""Who is left out of the analysis, and why."""

import numpy as np
import pandas as pd

from fairkit._core.typing import Array
from fairkit._io.labels import TEXT
from fairkit.studies._analysis.sample import count_exclusions
from fairkit.studies.bidding._responses import entry_codes, flag
from fairkit.studies.bidding._treatments import TREATMENTS

#: An entry is counted under the first of these that applies.
REASONS = (
    "preview or spam",
    "repeat entry",
    "unfinished",
    "failed attention check",
    "no attention check recorded",
    "bid under the minimum",
)
UNASSIGNED = "unassigned"


def screen(
    responses: pd.DataFrame, min_bid: float, n_tasks: int | None
) -> tuple[pd.DataFrame, Array]:
    """A row per entry with the ``reason`` to exclude it, if any, and which rows remain."""
    codes = entry_codes(responses)
    rows = pd.DataFrame(
        {
            "participant": responses["participant"].array,
            "entry": responses["entry"].array if "entry" in responses else 1,
            "treatment": responses["treatment"].array,
            "bid": responses["bid"].array,
            "preview": flag(responses, "preview", False),
            "finished": flag(responses, "finished", True),
            "passed": flag(responses, "attention_passed", True),
            "checked": responses["attention_passed"].notna().array,
        }
    )
    by_entry = rows.groupby(codes)
    entries = by_entry[["participant", "entry", "treatment", "preview"]].first()
    entries["n_bids"], entries["lowest_bid"] = by_entry["bid"].count(), by_entry["bid"].min()
    is_preview, finished = entries.pop("preview"), by_entry["finished"].all()
    first = entries["entry"].mask(is_preview).groupby(entries["participant"]).transform("min")
    if n_tasks is None:
        n_tasks = _usual_length(entries["n_bids"][finished & ~is_preview])
    applies = [
        is_preview,
        entries["entry"] > first,
        ~finished | (entries["n_bids"] < n_tasks),
        ~by_entry["passed"].all(),
        ~by_entry["checked"].any(),
        entries["lowest_bid"] < min_bid,
    ]
    reasons = np.select(applies, range(len(REASONS)), -1)
    entries["reason"] = pd.array(REASONS, dtype=TEXT).take(reasons, allow_fill=True)
    return entries, (reasons < 0)[codes]


def count_entries(entries: pd.DataFrame) -> pd.DataFrame:
    """Entries by treatment: all of them, those excluded for each reason, and those retained."""
    arms = entries["treatment"].fillna(UNASSIGNED)
    present = [name for name in (*TREATMENTS, UNASSIGNED) if (arms == name).any()]
    return count_exclusions(arms, entries["reason"], arm_order=present, reason_order=REASONS)


def _usual_length(n_bids: pd.Series) -> int:
    """The most bids that a tenth of the entries reach.

    The maximum would let one stray row exclude everyone else, and the mode would accept a
    place where most people gave up.
    """
    started = n_bids[n_bids > 0]
    return int(started.quantile(0.9, interpolation="higher")) if len(started) else 1
