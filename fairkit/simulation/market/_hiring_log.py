"""A simulation's meetings as a table."""

import numpy as np
import pandas as pd

from fairkit._core.exceptions import InputError
from fairkit._io.labels import TEXT
from fairkit.simulation.market._behavior import GROUPS
from fairkit.simulation.market._platform import UNMATCHED
from fairkit.simulation.market._simulation import Meetings, Simulation

MAX_ROWS = 20_000_000


def record_log(
    simulation: Simulation, n_periods: int, warm_up: int, *, verbose: bool
) -> pd.DataFrame:
    """A row for each meeting in the `n_periods` that follow the warm-up."""
    n_rows = n_periods * min(len(simulation.high), len(simulation.log_ratio))
    if n_rows > MAX_ROWS:
        raise InputError(
            f"n_periods={n_periods:,} with n_arrivals={simulation.n_new_workers:,} makes a log of "
            f"{n_rows:,} rows, and the limit is {MAX_ROWS:,}. Lower either."
        )
    log = pd.concat(
        [
            _rows(simulation, meetings, simulation.period - warm_up)
            for meetings in simulation.periods(warm_up + n_periods, verbose=verbose)
            if simulation.period > warm_up
        ],
        ignore_index=True,
    )
    log["group"] = pd.array(GROUPS, dtype=TEXT).take(log["group"])
    log["review"] = pd.array(["bad", "none", "good"], dtype=TEXT).take(log["review"] + 1)
    return log


def _rows(simulation: Simulation, meetings: Meetings, period: int) -> pd.DataFrame:
    def number(positions: np.ndarray, ages: np.ndarray, cohort_size: int) -> np.ndarray:
        """Count agents in order of arrival, from the oldest in the log's first period."""
        cohort = np.int64(period - 1 + simulation.market.lifetime) - ages[positions]
        return cohort * cohort_size + positions % cohort_size

    workers = np.flatnonzero(meetings.employer != UNMATCHED)
    employers = meetings.employer[workers]
    columns = {
        "period": period,
        "worker": number(workers, simulation.worker_age, simulation.n_new_workers),
        "employer": number(employers, simulation.employer_age, simulation.n_new_employers),
        "group": simulation.minority[workers],
        "tenure": simulation.worker_age[workers],
        "good_reviews": simulation.good[workers],
        "bad_reviews": simulation.bad[workers],
        "hired": meetings.hired[workers],
        "review": meetings.review[workers],
        "discriminating": meetings.discriminating[workers],
        "high_skill": simulation.high[workers],
    }
    return pd.DataFrame(columns, dtype=np.int64).sort_values("worker")
