"""Power against sample size, by running the whole analysis on many simulated studies."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import check_choice, check_integer, check_number, show
from fairkit._core.columns import as_keys
from fairkit._core.parallel import RandomState, draw_seeds, make_rng, run_jobs
from fairkit.studies.bidding._analysis import main_tests
from fairkit.studies.bidding._exclusions import screen
from fairkit.studies.bidding._measures import INFLUENCES, MEASURES, Bids
from fairkit.studies.bidding._simulation import (
    MAX_PARTICIPANTS,
    Behavior,
    check_design,
    draw_orders,
    simulate,
)
from fairkit.studies.bidding._testing import FACTORS, MeasureTests
from fairkit.studies.bidding.design import CONTROL, StudyDesign

MAX_STUDIES = 100_000
_FEWEST_PARTICIPANTS = 10
_TERMS = (*FACTORS, ":".join(FACTORS))

# A test's measure, kind and term.
Test = tuple[str, str, str]


def power_analysis(
    design: StudyDesign,
    *,
    sample_sizes: Sequence[int] = (50, 100, 200, 400, 678),
    measures: Sequence[str] = ("dd_phase1_all", "dd_phase1_counterfactual"),
    n_studies: int = 200,
    alpha: float = 0.05,
    min_bid: float = 20,
    min_distance: float = 0.0,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **behavior: float,
) -> pd.DataFrame:
    """How often each test rejects, for each number of recruited participants.

    Every simulated study goes through the exclusions, measures and tests of :func:`analyze`.
    For an effect that `behavior` leaves at zero, the result is the rate of false positives.

    Parameters
    ----------
    design : StudyDesign
        The tasks and the advice.
    sample_sizes : list of int
        Numbers recruited, before exclusions, from 10 to 100,000.
    measures : list of str
        Columns of :attr:`StudyAnalysis.participants` to test; by default the two demographic
        disparities of phase 1.
    n_studies : int, default=200
        Studies per size, up to 100,000. With 200, power is known to about ±7 points.
    alpha : float, default=0.05
        The level of the tests.
    min_bid, min_distance
        As in :func:`analyze`.
    random_state : int, Generator or None
        One seed gives one result, for any `n_jobs`.
    n_jobs : int, optional
        Parallel workers; -1 uses every core.
    verbose : bool, default=False
        Show progress.
    **behavior
        What to assume about people, as in :func:`simulate_responses`.

    Returns
    -------
    DataFrame
        A row per ``measure``, ``test``, ``term`` and ``n_participants``, with ``power``, its 95%
        Wilson interval ``ci_low`` to ``ci_high``, the mean ``n_retained``, ``n_studies``, and
        ``n_untestable``: studies in which the test could not be run, which count as misses.

    Examples
    --------
    >>> from fairkit.studies.bidding import StudyDesign, power_analysis
    >>> power = power_analysis(
    ...     StudyDesign.builtin(), sample_sizes=[200], measures=["dd_phase1_all"], n_studies=5,
    ...     advice_weight=0.8, random_state=0,
    ... )
    >>> power.query("term == 'bias'")["power"].tolist()
    [1.0]
    """
    check_design(design)
    sizes = sorted(
        {
            check_integer("sample_sizes", size, low=_FEWEST_PARTICIPANTS, high=MAX_PARTICIPANTS)
            for size in (sample_sizes if isinstance(sample_sizes, range) else as_keys(sample_sizes))
        }
    )
    measures = list(dict.fromkeys(as_keys(measures)))
    for name, values in (("sample_sizes", sizes), ("measures", measures)):
        if not values:
            raise ValueError(f"{name} is {show(values)}; give at least one.")
    for measure in measures:
        check_choice("measures", measure, MEASURES)
    for name in behavior:
        check_choice("A parameter of behavior", name, [field.name for field in fields(Behavior)])
    n_studies = check_integer("n_studies", n_studies, high=MAX_STUDIES)
    alpha = check_number("alpha", alpha, low=0, high=1, exclusive=True)
    planned = [test for measure in measures for test in _planned_tests(measure)]
    job = partial(
        _run_study,
        design=design,
        behavior=Behavior(**behavior),
        planned=planned,
        min_bid=check_number("min_bid", min_bid, low=0),
        min_distance=check_number("min_distance", min_distance, low=0),
    )
    # Sizes take turns, so that the progress bar moves evenly.
    studies = [(size, seed) for seed in draw_seeds(random_state, n_studies) for size in sizes]
    results = run_jobs(job, studies, n_jobs=n_jobs, description="Studies", verbose=verbose)
    outcomes = np.array(list(results)).reshape(n_studies, len(sizes), -1)
    retained, p = outcomes[..., 0], outcomes[..., 1:]
    return pd.DataFrame(
        dict(zip(("measure", "test", "term"), test, strict=True))
        | {"n_participants": size, "n_retained": retained[:, i].mean()}
        | _rate(p[:, i, j], alpha)
        for j, test in enumerate(planned)
        for i, size in enumerate(sizes)
    )


def _planned_tests(measure: str) -> list[Test]:
    two_way = [(measure, "two_way", term) for term in _TERMS]
    if measure in INFLUENCES:
        return two_way + [(measure, "weighted", term) for term in _TERMS]
    return [(measure, "one_way", "treatment"), *two_way]


def _run_study(
    study: tuple[int, int],
    *,
    design: StudyDesign,
    behavior: Behavior,
    planned: list[Test],
    min_bid: float,
    min_distance: float,
) -> list[float]:
    """The number retained, then the p-value of each planned test."""
    size, seed = study
    rng = make_rng(seed)
    responses = simulate(design, behavior, draw_orders(design, size, rng), rng)
    entries, is_retained = screen(responses, min_bid, None)
    arms = entries.loc[entries["reason"].isna(), "treatment"]
    p: dict[Test, float] = {}
    if (arms == CONTROL).any():
        bids = Bids(responses[is_retained], min_distance)
        participants = bids.participants()
        for measure in dict.fromkeys(test[0] for test in planned):
            tests = MeasureTests(participants, measure)
            for row in main_tests(tests, bids, participants, in_full=False):
                p[measure, row["test"], row["term"]] = row["p"]
    return [len(arms), *(p.get(test, np.nan) for test in planned)]


def _rate(p: np.ndarray, alpha: float) -> dict[str, Any]:
    hits = int((p < alpha).sum())
    interval = stats.binomtest(hits, len(p)).proportion_ci(method="wilson")
    return {
        "power": hits / len(p),
        "ci_low": interval.low,
        "ci_high": interval.high,
        "n_studies": len(p),
        "n_untestable": int(np.isnan(p).sum()),
    }
