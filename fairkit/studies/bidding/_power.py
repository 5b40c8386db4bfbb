"""Power against sample size, by running the whole analysis on many simulated studies."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_number
from fairkit._core.parallel import RandomState
from fairkit.studies._analysis.power import Test, check_measures, check_sizes, simulate_power
from fairkit.studies.bidding._analysis import main_tests
from fairkit.studies.bidding._exclusions import screen
from fairkit.studies.bidding._measures import INFLUENCES, MEASURES, Bids
from fairkit.studies.bidding._simulation import Behavior, check_design, draw_orders, simulate
from fairkit.studies.bidding._testing import FACTORS, MeasureTests
from fairkit.studies.bidding._treatments import CONTROL
from fairkit.studies.bidding._wording import INFLUENCE_CAVEAT
from fairkit.studies.bidding.design import StudyDesign

_EFFECTS = ("advice_weight", "explanation_effect", "influence_gap", "carry_over")
_TERMS = (*FACTORS, ":".join(FACTORS))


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

    Every simulated study goes through the exclusions and measures of :func:`analyze`, and the
    paper's tests and the weighted one.
    For an effect that `behavior` leaves at zero, the result is the rate of false positives.
    Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    design : StudyDesign
        The tasks and the advice.
    sample_sizes : list of int
        Numbers recruited, before exclusions, from 10 to 100,000.
    measures : list of str
        Columns of :attr:`StudyAnalysis.participants` to test, or ``"all"``; by default the two
        demographic disparities of phase 1.
    n_studies : int, default=200
        Studies per size, up to 100,000. With 200, power is known to about ±7 points.
    alpha : float, default=0.05
        The level of the tests.
    min_bid, min_distance : float
        The lowest bid allowed, and the least distance of advice from the control mean.
    random_state : int, Generator or None
        One seed gives one result, for any `n_jobs`.
    n_jobs : int, optional
        Parallel workers; -1 uses every core.
    verbose : bool, default=False
        Show progress.
    **behavior
        What to assume about people: the parameters of :func:`simulate_responses`.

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
    for name in behavior:
        check_choice("A parameter of behavior", name, asdict(Behavior()))
    people, measures = Behavior(**behavior), check_measures(measures, MEASURES)
    simulator = partial(
        _simulate_and_test,
        design=design,
        behavior=people,
        measures=measures,
        min_bid=check_number("min_bid", min_bid, low=0),
        min_distance=check_number("min_distance", min_distance, low=0),
    )
    return simulate_power(
        simulator,
        [test for measure in measures for test in _planned_tests(measure)],
        check_sizes(sample_sizes),
        n_studies=n_studies,
        alpha=alpha,
        random_state=random_state,
        n_jobs=n_jobs,
        verbose=verbose,
        assumed=asdict(people),
        is_null=not any(getattr(people, name) for name in _EFFECTS),
        notes=[INFLUENCE_CAVEAT] if set(measures) & set(INFLUENCES) else [],
    )


def _planned_tests(measure: str) -> list[Test]:
    two_way = [(measure, "two_way", term) for term in _TERMS]
    if measure in INFLUENCES:
        return two_way + [(measure, "weighted", term) for term in _TERMS]
    return [(measure, "one_way", "treatment"), *two_way]


def _simulate_and_test(
    size: int,
    rng: np.random.Generator,
    *,
    design: StudyDesign,
    behavior: Behavior,
    measures: list[str],
    min_bid: float,
    min_distance: float,
) -> tuple[int, dict[Test, float]]:
    responses = simulate(design, behavior, draw_orders(design, size, rng), rng)
    entries, is_retained = screen(responses, min_bid, None)
    arms = entries.loc[entries["reason"].isna(), "treatment"]
    p_values = {}
    if (arms == CONTROL).any():
        bids = Bids(responses[is_retained], min_distance)
        participants = bids.participants()
        for measure in measures:
            tests = MeasureTests(participants, measure, in_full=False)
            for row in main_tests(tests, bids, participants):
                p_values[measure, row["test"], row["term"]] = row[
                    "p_art" if "p_art" in row else "p"
                ]
    return len(arms), p_values
