"""Power against sample size, by testing many simulated runs of a study."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState, make_rng
from fairkit._core.typing import Array
from fairkit.studies._analysis.power import Test, check_measures, check_sizes, simulate_power
from fairkit.studies._analysis.terms import ADVICE, strongest_contrasts
from fairkit.studies._measures.estimate import ROUNDING
from fairkit.studies.advice._design_checks import NO_ADVICE
from fairkit.studies.advice._measures import Measures
from fairkit.studies.advice._procedure import Cell
from fairkit.studies.advice._responses import screen
from fairkit.studies.advice._scales import check_study
from fairkit.studies.advice._simulation import Behavior, draw_orders, most_participants, simulate
from fairkit.studies.advice._study import Study
from fairkit.studies.advice._trials import BEFORE, Trials

# Drawing a person's cases is slow, so all the studies choose among this many draws.
_N_ORDERS = 400
# The measures that estimate the assumed weight itself.
_SHARES = ("influence", "weight")
_GAPS = ("influence_gap", "weight_gap")
_UNMOVED = ("confidence", "later_disparity")
_OF_ADVICE = ("agreement", "distance", "follows_wrong_advice", "rejects_right_advice")
_NULL_HINTS = {
    "seconds": "Simulated times differ only by a wait, or by an answer before the advice.",
    **dict.fromkeys(_GAPS, "To plan for a gap, assume an influence gap, which all advice shares."),
    **dict.fromkeys(_UNMOVED, "No assumption changes this measure."),
}
_USUAL_HINT = "To plan for it, assume an effect for each arm or condition."
_CASES_NOTE = (
    "The tests generalise to other cases, so where power levels off, more cases will help and more "
    "people will not."
)


def power_analysis(
    study: Study | str | PathLike[str],
    *,
    sample_sizes: Sequence[int] = (60, 150, 300, 600),
    measures: Sequence[str] | None = None,
    effects: Mapping[str, float] | None = None,
    n_studies: int = 200,
    alpha: float = 0.05,
    random_state: RandomState = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **behavior: float,
) -> pd.DataFrame:
    """How often each term of a study is significant, for each number of people recruited.

    Every simulated study goes through the exclusions and tests of :func:`analyze`, without the
    mixed models. A study without factors gets its pairs of arms too, with Holm's adjustment. For
    an effect that is left at zero, the result is the rate of false positives.
    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    study : Study or path
        The study, or its folder.
    sample_sizes : list of int
        Numbers recruited, before exclusions, from 10 to 100,000.
    measures : list of str, optional
        Measures of :attr:`AdviceAnalysis.terms`, or ``"all"``. The default is the first of them,
        usually ``"influence"``, and ``"disparity"`` if the study has groups.
    effects : dict, optional
        What each arm or condition is assumed to add to ``advice_weight``, as in
        ``{"expert": 0.15}``.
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
        What to assume about people: the other parameters of :func:`simulate_responses`.

    Returns
    -------
    DataFrame
        A row per ``measure``, ``test``, ``term`` and ``n_participants``, with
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
    >>> power.query("term == 'advice'")["power"].tolist()
    [1.0]
    """
    study, rng = check_study(study), make_rng(random_state)
    if not any(cell.presentation.advice for cell in study.cells):
        raise InputError(NO_ADVICE)
    for name in behavior:
        check_choice("A parameter of behavior", name, asdict(Behavior()))
    people = Behavior(effects=effects or {}, **behavior)
    people.check(study)
    sizes = check_sizes(sample_sizes, most_participants(study))
    orders = draw_orders(study, _N_ORDERS, rng)
    pilot = Measures(Trials(simulate(study, Behavior(dropout=0), orders, rng), study))
    usual = [*pilot.names[:1], *{"disparity"} & set(pilot.names)]
    chosen = check_measures(measures or usual, pilot.names)
    planned = list(_p_values(pilot, chosen))
    if not planned:
        raise InputError("The advice has nothing to be compared with. Add a control arm.")
    weights = {name: people.weight(study, cells[0]) for name, cells in pilot.trials.advised.items()}
    is_ignored = not any([*weights.values(), people.influence_gap])
    if is_ignored and pilot.trials.baseline == BEFORE and not people.second_thoughts:
        text = " above 0, or nobody changes an answer and there is nothing to test."
        raise InputError(
            "Set ", Parameter("advice_weight"), " or ", Parameter("second_thoughts"), text
        )
    null_terms = {name: _null_terms(pilot, people, name) for name in chosen}
    null_tests = [(name, kind, term) for name, kind, term in planned if term in null_terms[name]]
    notes = [] if null_tests == planned else [_CASES_NOTE]
    if people.second_thoughts and "weight" in chosen:
        notes.append("Second thoughts count toward the weight, even if the advice is ignored.")
    assumed = {name: value for name, value in asdict(people).items() if name != "effects"}
    is_explained = any(cell.presentation.is_explained for cell in study.cells)
    assumed["explanation_effect"] = people.explained if is_explained else 0.0
    return simulate_power(
        partial(_simulate_and_test, study=study, behavior=people, orders=orders, names=chosen),
        planned,
        sizes,
        n_studies=n_studies,
        alpha=alpha,
        random_state=rng,
        n_jobs=n_jobs,
        verbose=verbose,
        assumed=assumed | {f"weight[{name}]": weight for name, weight in weights.items()},
        is_null=is_ignored and null_tests == planned,
        null_tests=null_tests,
        null_hint=_NULL_HINTS.get(chosen[0], _USUAL_HINT),
        notes=notes,
    )


def _null_terms(pilot: Measures, people: Behavior, name: str) -> set[str]:
    """The terms, and the pairs of arms, in which the assumptions leave a measure no effect."""
    trials, measure = pilot.trials, pilot.by_condition(name)
    causes = {
        condition: pd.DataFrame(
            [_causes(pilot, people, name, c) for c in trials.advised[condition]]
        )
        .fillna(0)
        .mean()
        for condition in measure.advised
    }
    # The causes count from the baseline's, so that a comparison with it has one side.
    tests = [(ADVICE, dict.fromkeys(causes, 1.0))]
    tests += [(f"{arm} vs {measure.against}", {arm: 1}) for arm in causes]
    tests += [(f"{b} vs {a}", {a: -1, b: 1}) for a, b in itertools.combinations(causes, 2)]
    tests += [(test.term, test.coefficients) for test in trials.design.contrasts(causes)]
    table = pd.DataFrame(causes, dtype=float).fillna(0)
    real = {term for term, c in tests if (abs(table[list(c)] @ list(c.values())) > ROUNDING).any()}
    return {term for term, _ in tests} - real


def _causes(pilot: Measures, people: Behavior, name: str, cell: Cell) -> dict[str, float]:
    """How much of each thing that moves a simulated measure a cell has, beyond the baseline."""
    shown, gap = cell.presentation, people.influence_gap
    weight = round(people.weight(pilot.trials.study, cell), 12)
    if name in _UNMOVED:
        return {}
    if name == "seconds":
        return {"first answer": shown.initial, f"wait {shown.wait:g}": float(shown.wait > 0)}
    if name in _GAPS:
        return {"gap": gap}
    if name in _SHARES:
        return {"weight": weight, "gap": gap, "afresh": people.second_thoughts * (name == "weight")}
    # Other measures need not be linear in the weight, so only equal cells cancel. Without a
    # baseline, even ignored advice matters to a measure that is taken against it.
    matters = weight or gap or (name in _OF_ADVICE and not pilot.trials.baseline)
    return {f"{shown.advice} {weight}": 1} if matters else {}


def _simulate_and_test(
    size: int,
    rng: np.random.Generator,
    *,
    study: Study,
    behavior: Behavior,
    orders: Array,
    names: list[str],
) -> tuple[int, dict[Test, float]]:
    responses = simulate(study, behavior, rng.choice(orders, size, replace=size > len(orders)), rng)
    people = screen(responses, study)
    retained = people.index[people["reason"] == ""]
    if retained.empty:
        return 0, {}
    measures = Measures(Trials(responses[responses["participant"].isin(retained)], study))
    return len(retained), _p_values(measures, [name for name in names if name in measures.names])


def _p_values(measures: Measures, names: list[str]) -> dict[Test, float]:
    p_values = {}
    for name in names:
        for row in strongest_contrasts(measures.terms([name])).itertuples():
            p_values[name, "t", row.term] = row.p
        if not measures.trials.study.factors:
            for row in measures.pairs([name]).itertuples():
                p_values[name, "t", f"{row.arm} vs {row.against}"] = row.p
    return p_values
