"""Power against sample size, by testing many simulated runs of a study."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit.studies._analysis.power import Test, simulate_power
from fairkit.studies.advice._effects import BEFORE, Answers
from fairkit.studies.advice._responses import screen
from fairkit.studies.advice._scales import check_study
from fairkit.studies.advice._simulation import Behavior, draw_orders, most_participants, simulate
from fairkit.studies.advice._study import Study

# Drawing a person's cases is slow, so all the studies choose among this many draws.
_N_ORDERS = 400
_CASES_NOTE = (
    "The tests generalise to other cases, so where power levels off, more cases will help and more "
    "people will not."
)


def power_analysis(
    study: Study | str | PathLike[str],
    *,
    sample_sizes: Sequence[int] = (60, 150, 300, 600),
    measures: Sequence[str] | None = None,
    n_studies: int = 200,
    alpha: float = 0.05,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **behavior: float,
) -> pd.DataFrame:
    """How often each comparison of a study is significant, for each number of people recruited.

    Every simulated study goes through the exclusions and tests of :func:`analyze`, with Holm's
    adjustment and without the mixed models. For an effect that `behavior` leaves at zero, the
    result is the rate of false positives. Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    study : Study or path
        The study, or its folder.
    sample_sizes : list of int
        Numbers recruited, before exclusions, from 10 to 100,000.
    measures : list of str, optional
        Measures of :attr:`AdviceAnalysis.effects`, or ``"all"``. The default is the main measure of
        the advice's pull, and ``"disparity"`` if the study has groups.
    n_studies : int, default=200
        Studies per size. With 200, power is known to about ±7 points.
    alpha : float, default=0.05
        The level of the tests.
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
        A row per ``measure``, ``test``, ``term`` (the comparison) and ``n_participants``, with
        ``power``, its 95% interval ``ci_low`` to ``ci_high``, the mean ``n_retained``,
        ``n_studies``, and ``n_untestable``: studies without a test, which count as misses.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import create_study, power_analysis
    >>> power = power_analysis(
    ...     create_study(mkdtemp()), sample_sizes=[300], measures=["agreement"], n_studies=3,
    ...     advice_weight=0.8, random_state=0,
    ... )
    >>> power.query("term == 'advice vs control'")["power"].tolist()
    [1.0]
    """
    study, rng = check_study(study), make_rng(random_state)
    for name in behavior:
        check_choice("A parameter of behavior", name, asdict(Behavior()))
    people = Behavior(**behavior)
    people.check(study)
    for size in sample_sizes if isinstance(sample_sizes, range) else as_keys(sample_sizes):
        check_integer("sample_sizes", size, low=10, high=most_participants(study))
    orders = draw_orders(study, _N_ORDERS, rng)
    pilot = Answers(simulate(study, Behavior(dropout=0), orders, rng), study)
    known = list(pilot.measures)
    chosen = as_keys(measures) if measures else [*known[:1], *{"disparity"} & set(known)]
    chosen = known if chosen == ["all"] else list(dict.fromkeys(chosen))
    for measure in chosen:
        check_choice("measures", measure, known)
    planned = list(_p_values(pilot, chosen))
    if not planned:
        raise InputError("The study has nothing to compare. Add a control arm, or one with advice.")
    explains = any(arm.explanation or arm.reason for arm in study.arms.values())
    effects = (people.advice_weight, people.influence_gap, people.explanation_effect * explains)
    is_null = not any(effects)
    if is_null and pilot.baseline == BEFORE and not people.second_thoughts:
        text = " above 0, or nobody changes an answer and there is nothing to test."
        raise InputError(
            "Set ", Parameter("advice_weight"), " or ", Parameter("second_thoughts"), text
        )
    job = partial(_run_study, study=study, behavior=people, orders=orders, planned=planned)
    power = simulate_power(
        job, planned, sample_sizes, n_studies, alpha, rng, n_jobs=n_jobs, verbose=verbose
    )
    notes = [] if is_null else [_CASES_NOTE]
    if people.second_thoughts and "weight" in chosen:
        notes.append("Second thoughts count toward the weight, even if the advice is ignored.")
    power.attrs.update(assumed=asdict(people), notes=notes, is_null=is_null)
    return power


def _run_study(
    run: tuple[int, int],
    *,
    study: Study,
    behavior: Behavior,
    orders: np.ndarray,
    planned: list[Test],
) -> list[float]:
    """The number retained, then the p-value of each planned test."""
    size, rng = run[0], make_rng(run[1])
    responses = simulate(study, behavior, rng.choice(orders, size, replace=size > len(orders)), rng)
    retained = screen(responses, study).query("reason == ''").index
    p: dict[Test, float] = {}
    if len(retained):
        answers = Answers(responses[responses["participant"].isin(retained)], study)
        p = _p_values(answers, [m for m in answers.measures if any(m == t[0] for t in planned)])
    return [len(retained), *(p.get(test, np.nan) for test in planned)]


def _p_values(answers: Answers, measures: list[str]) -> dict[Test, float]:
    rows = answers.effects(measures).itertuples()
    return {(row.measure, "t", f"{row.arm} vs {row.against}"): row.p for row in rows}
