"""Power against sample size, by running the whole analysis on many simulated studies."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_number
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit.studies._analysis.power import Test, simulate_power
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

    Every simulated study goes through the exclusions, measures and tests of :func:`analyze`.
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
    measures = list(MEASURES if as_keys(measures) == ["all"] else dict.fromkeys(as_keys(measures)))
    if not measures:
        raise InputError(Parameter("measures"), " is empty; give at least one.")
    for measure in measures:
        check_choice("measures", measure, MEASURES)
    for name in behavior:
        check_choice("A parameter of behavior", name, asdict(Behavior()))
    planned = [test for measure in measures for test in _planned_tests(measure)]
    job = partial(
        _run_study,
        design=design,
        behavior=Behavior(**behavior),
        planned=planned,
        min_bid=check_number("min_bid", min_bid, low=0),
        min_distance=check_number("min_distance", min_distance, low=0),
    )
    power = simulate_power(
        job, planned, sample_sizes, n_studies, alpha, random_state, n_jobs=n_jobs, verbose=verbose
    )
    notes = [INFLUENCE_CAVEAT] if set(measures) & set(INFLUENCES) else []
    assumed = asdict(Behavior(**behavior))
    is_null = not any(assumed[name] for name in _EFFECTS)
    power.attrs.update(assumed=assumed, notes=notes, is_null=is_null)
    return power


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
