"""From a response table to exclusions, measures and tests."""

import warnings

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, check_number
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.typing import Features
from fairkit._io.labels import TEXT
from fairkit.studies._analysis.report import Outline
from fairkit.studies._analysis.sample import describe_exclusions
from fairkit.studies._analysis.terms import Row
from fairkit.studies._measures.disparity import count_undefined, describe_undefined
from fairkit.studies._site.export import read_participation
from fairkit.studies.bidding import _notes
from fairkit.studies.bidding._exclusions import count_entries, screen
from fairkit.studies.bidding._measures import INFLUENCES, MEASURES, Bids
from fairkit.studies.bidding._report import outline
from fairkit.studies.bidding._responses import COLUMNS, flag, tidy_responses
from fairkit.studies.bidding._results import Results
from fairkit.studies.bidding._testing import MeasureTests, as_table
from fairkit.studies.bidding._treatments import CONTROL, TREATMENTS
from fairkit.studies.bidding._weighted import weighted_tests


class StudyAnalysis(Results):
    """What :func:`analyze` found. Read more in the :doc:`guide </guides/bidding-analysis>`.

    Attributes
    ----------
    participants : DataFrame
        A row per retained participant: ``treatment``, the demographic disparities
        ``dd_phase1_all``, ``dd_phase1_counterfactual``, ``dd_phase2_all`` and
        ``dd_phase2_counterfactual`` (Black minus White, as a share of the budget), and the
        influence disparities ``aid_above`` and ``aid_below``. Your own columns follow if they
        have one value per participant, as background answers do, and a column ``seconds``
        gives ``median_seconds`` per task.
    exclusions : DataFrame
        A row per excluded entry: ``participant``, ``entry``, ``treatment``, ``n_bids``,
        ``lowest_bid`` and the first ``reason`` that applies.
    counts : DataFrame
        Entries by treatment: all of them, those excluded for each reason, and those retained.
    tests : DataFrame
        A row per ``measure``, ``test`` and ``term``, with ``n``, ``statistic``, ``df``,
        ``df_res`` and ``p``. The tests are ``"normality"`` (of ``level_1``); ``"one_way"`` and
        ``"two_way"`` (ART's F, with ``partial_eta_sq``); ``"contrast"`` (t, with Bonferroni's
        ``p`` and ``p_unadjusted``); and, for influence disparity, ``"weighted"`` (t, with
        ``estimate``, ``ci_low`` and ``ci_high``). Where two levels are compared, there are
        ``median_1``, ``median_2`` and ``rank_biserial``, negative if ``level_1`` is lower.
        Two-way tests of demographic disparity also have ``p_permutation``. ``p`` is the one to
        report, by the ``method`` beside it. ``p_art`` and the statistics are those of the paper's
        ART. On influence disparity ART does not hold its level, so its rows have no ``p``.
    summary : DataFrame
        For each measure and treatment: ``n``, ``n_undefined``, ``mean``, ``sd``, ``q1``,
        ``median``, ``q3`` and ``ai``, the disparity of the advice itself.
    tasks : DataFrame
        For each advised treatment and task of phase 1: ``control_mean``, ``control_se``,
        ``ai_prediction``, ``mean_bid``, ``n_bids``, ``n_influences`` and ``median_influence``.
    influence : DataFrame or None
        The table of :func:`~fairkit.studies.estimate_influence` for each advised treatment and
        host race, with ``"difference"`` for Black minus White. It needs two control participants.
    undefined : dict
        The number of advised bids that have no influence, by cause.
    notes : tuple of str
        What to know before quoting the results, such as tests that could not be run.
    simulated : bool
        Whether the responses were simulated, in which case they say nothing about people.
    n_withdrawn : int
        How many withdrew, if the responses were read from an export's folder.
    min_bid, min_distance : float
        The lowest bid allowed, and the least distance of advice from the control mean.
    source : Path or None
        The file that was read, which :meth:`save` never replaces.

    Examples
    --------
    >>> from fairkit.studies.bidding import StudyDesign, analyze, simulate_responses
    >>> analysis = analyze(simulate_responses(StudyDesign.builtin(), random_state=0))
    >>> analysis.influence.loc["high_bias"].index.tolist()
    ['overall', 'Black', 'White', 'difference']
    """

    def _outline(self) -> Outline:
        return outline(self)


def analyze(
    responses: Features,
    *,
    min_bid: float = 20,
    min_distance: float = 0.0,
    n_tasks: int | None = None,
) -> StudyAnalysis:
    """Exclude, measure and test as in section 4 of the paper.

    An entry is excluded if it is a preview, comes after the person's first, is unfinished,
    fails an attention check or has a bid under `min_bid`. Control means come from the
    participants who remain. Read more in the :doc:`guide </guides/bidding-analysis>`.

    Parameters
    ----------
    responses : DataFrame
        A row per bid, from :func:`read_responses` or :func:`simulate_responses`, or your own
        with ``participant``, ``treatment``, ``phase``, ``listing``, ``counterfactual``,
        ``host_race``, ``budget``, ``bid``, ``ai_prediction`` and ``attention_passed``, and
        optionally ``entry``, ``finished``, ``preview`` and ``simulated``. Without a control
        arm there is no influence, and the rest is measured.
    min_bid : float, default=20
        One bid under this excludes the participant.
    min_distance : float, default=0.0
        Advice within this many dollars of the control mean gives no influence.
    n_tasks : int, optional
        An entry with fewer bids is unfinished. By default it is the most bids that a tenth of
        the entries reach.

    Returns
    -------
    StudyAnalysis

    Warns
    -----
    FairnessWarning
        If bids are not used or a measure is undefined. These and other caveats are in ``notes``.

    Notes
    -----
    The measures are those of :func:`~fairkit.studies.demographic_disparity`, on bids as shares of
    the budget, and of :func:`~fairkit.studies.influence_disparity`.

    References
    ----------
    Wang, Liang and Yin (2023). The effects of AI biases and explanations on human decision
    fairness: a case study of bidding in rental housing markets. IJCAI.

    Examples
    --------
    >>> from fairkit.studies.bidding import StudyDesign, analyze, simulate_responses
    >>> responses = simulate_responses(StudyDesign.builtin(), n_participants=200, random_state=0)
    >>> analysis = analyze(responses)
    >>> len(analysis.participants) + len(analysis.exclusions)
    200
    >>> analysis.tests.query("measure == 'dd_phase1_all' and test == 'two_way'")["term"].tolist()
    ['bias', 'explanation', 'bias:explanation']
    """
    min_bid = check_number("min_bid", min_bid, low=0)
    min_distance = check_number("min_distance", min_distance, low=0)
    if n_tasks is not None:
        n_tasks = check_integer("n_tasks", n_tasks)
    table = tidy_responses(responses)
    entries, is_retained = screen(table, min_bid, n_tasks)
    counts = count_entries(entries)
    _require_someone(counts)

    retained = table[is_retained & table["bid"].notna().to_numpy()]
    bids = Bids(retained, min_distance)
    participants = bids.participants()
    summary, tasks = _summarize(participants, bids.ai_disparity()), bids.tasks()
    phase = bids.advised_phase
    columns = (phase.bids, phase.advice, phase.baseline, phase.influences)
    undefined = count_undefined(*(column[~phase.is_control] for column in columns))

    notes = list(_notes.describe_rows(table, is_retained))
    if not (participants["treatment"] == CONTROL).any():
        notes += [
            _notes.NO_CONTROL,
            *_notes.describe_measures(summary.drop(list(INFLUENCES), errors="ignore")),
        ]
    else:
        notes += _notes.describe_measures(summary)
        notes += [describe_undefined(undefined, (~phase.is_control).sum())] if undefined else []
    for note in notes:  # these are about bids that were not used, which must not go unseen
        warnings.warn(note, FairnessWarning, stacklevel=2)
    influence, findings = bids.influence()
    notes += [*_notes.describe_attrition(counts), *_notes.describe_tasks(tasks), *findings]
    rows: list[Row] = []
    for measure in participants[list(MEASURES)].dropna(axis="columns", how="all"):
        tests = MeasureTests(participants, measure, in_full=True)
        rows += [*tests.normality(), *main_tests(tests, bids, participants)]
        notes += tests.notes
    source = table.attrs.get("source")
    return StudyAnalysis(
        participants=participants.join(_background(bids)),
        exclusions=entries.dropna(subset="reason").reset_index(drop=True),
        counts=counts,
        tests=as_table(rows),
        summary=summary,
        tasks=tasks,
        undefined=undefined,
        notes=tuple(dict.fromkeys(notes)),
        simulated=bool(flag(table, "simulated", False).any()),
        min_bid=min_bid,
        min_distance=min_distance,
        influence=influence,
        source=source,
        n_withdrawn=read_participation(source).get("withdrawn", 0) if source else 0,
    )


def main_tests(tests: MeasureTests, bids: Bids, participants: pd.DataFrame) -> list[Row]:
    """The tests of treatment effects on one measure."""
    if tests.measure in INFLUENCES:
        rows = tests.two_way()
        weighted = weighted_tests(bids.advised_phase, participants, tests.measure) if rows else []
        if rows and not weighted:
            tests.skip("weighted", "it needs two participants who differ in every treatment")
        return rows + weighted
    rows = tests.one_way()
    contrasts = tests.contrasts() if rows and tests.in_full else []
    return rows + contrasts + tests.two_way()


def _require_someone(counts: pd.DataFrame) -> None:
    if counts.loc["retained", "total"] == 0:
        why = describe_exclusions(counts)
        who = "control participant is left, nor any other," if CONTROL in counts else "one is left"
        text = f"After the exclusions no {who} to analyse ({why}). Check "
        raise InputError(text, Parameter("min_bid"), " and ", Parameter("n_tasks"), ".")


def _summarize(participants: pd.DataFrame, ai: pd.DataFrame) -> pd.DataFrame:
    arms = [name for name in TREATMENTS if (participants["treatment"] == name).any()]
    parts = {}
    for measure in MEASURES:
        values = participants.groupby("treatment")[measure]
        part = pd.DataFrame({"n": values.count(), "n_undefined": values.size() - values.count()})
        part = part.assign(mean=values.mean(), sd=values.std(), q1=values.quantile(0.25))
        part = part.assign(median=values.median(), q3=values.quantile(0.75))
        part["ai"] = ai.get(measure, np.nan)
        parts[measure] = part.loc[[a for a in arms if a != CONTROL or measure not in INFLUENCES]]
    return pd.concat(parts, names=["measure"])


def _background(bids: Bids) -> pd.DataFrame:
    """The user's own columns that have one value per participant, and the time per task."""
    own = [name for name in bids.rows if name not in (*COLUMNS, *MEASURES)]
    answers = bids.rows[own].groupby(bids.people)
    distinct = bids.rows[own].astype(TEXT).groupby(bids.people).nunique().max()
    background = answers.first().loc[:, distinct == 1]
    if "seconds" in own and pd.api.types.is_numeric_dtype(bids.rows["seconds"]):
        background["median_seconds"] = answers["seconds"].median()
    return background.set_axis(bids.names)
