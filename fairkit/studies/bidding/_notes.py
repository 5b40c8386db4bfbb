"""What a researcher should know before quoting an analysis."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairkit._core.checks import listing
from fairkit._core.typing import Array
from fairkit.studies._analysis import sample
from fairkit.studies.bidding._exclusions import REASONS, UNASSIGNED
from fairkit.studies.bidding._measures import INFLUENCES
from fairkit.studies.bidding._responses import flag
from fairkit.studies.bidding._treatments import CONTROL

NO_CONTROL = (
    "No participant of a control arm is retained, so the advice's influence cannot be measured, "
    "nor can any bids be compared with unaided ones."
)


def describe_rows(table: pd.DataFrame, is_retained: Array) -> Iterator[str]:
    """Rows that are not used, or not as they may have been meant."""
    yield from sample.describe_simulated_rows(flag(table, "simulated", False))
    retained = table[is_retained]
    is_blank = retained["bid"].isna()
    if is_blank.any():
        yield f"{is_blank.sum():,} row(s) of retained participants have no bid and are not used."
    is_unaided = (retained["treatment"] == CONTROL) | (retained["phase"] == 2)
    if n_ignored := (is_unaided & retained["ai_prediction"].notna()).sum():
        yield (
            f"{n_ignored:,} bid(s) in the control or in phase 2 have an ai_prediction. It is "
            "taken not to have been shown."
        )
    races = retained.groupby(["phase", "listing"])["host_race"].nunique()
    if (races > 1).any():
        both = races.index[races > 1].unique("listing")
        yield (
            f"Listing {listing(both, 3)} appears with both a Black and a White host. Each version "
            "is taken as a task of its own; check that this was meant."
        )
    advised = retained[~is_unaided]
    for name, rows, task in (
        ("budget", retained, ["listing", "phase"]),
        ("ai_prediction", advised, ["listing", "host_race", "treatment"]),
    ):
        amounts = rows.groupby(task)[name]
        # A dollar is allowed for, since some rows may have been rounded.
        varies = amounts.max() - amounts.min() > 1
        if varies.any():
            yield (
                f"Listing {listing(varies.index[varies].unique('listing'), 3)} has more than one "
                f"{name} for the same task. Each row's own is used; check that this was meant."
            )


def describe_attrition(counts: pd.DataFrame) -> Iterator[str]:
    """Exclusions that depend on the treatment, which undo the randomisation."""
    arms = counts.drop(columns=["total", UNASSIGNED], errors="ignore")
    lost = arms.loc[list(REASONS[2:])].sum()
    return sample.describe_attrition(arms.loc["retained"], lost, "; try min_bid=0 too")


def describe_tasks(tasks: pd.DataFrame) -> Iterator[str]:
    """Advice that cannot be told from the control mean."""
    distance = (tasks["ai_prediction"] - tasks["control_mean"]).abs()
    close = (distance < 2 * tasks["control_se"]) & (tasks["n_influences"] > 0)
    if close.any():
        yield (
            f"For listing {listing(tasks.loc[close, 'listing'].unique(), 3)}, some advice is "
            "within two standard errors of the control mean, so its influence is mostly noise. "
            f"min_distance={np.ceil(distance[close].max()):g} leaves it out."
        )


def describe_measures(summary: pd.DataFrame) -> Iterator[str]:
    """Participants for whom a measure is undefined."""
    totals = summary.groupby("measure", sort=False)[["n", "n_undefined"]].sum()
    for measure, row in totals.iterrows():
        if row["n_undefined"]:
            side = str(measure).removeprefix("aid_")
            needed = f"advice {side} the control mean" if measure in INFLUENCES else "such a task"
            yield (
                f"{measure} is undefined for {row['n_undefined']:,} of {row.sum():,} participants, "
                f"who lack {needed} for a Black or for a White host."
            )
