"""From an advice study's responses to exclusions, terms, pairs and models."""

import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing
from fairkit._core.columns import as_keys
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.typing import Features
from fairkit.studies._analysis import sample
from fairkit.studies._analysis.report import Outline
from fairkit.studies._analysis.terms import strongest_contrasts
from fairkit.studies._analysis.wording import ALPHA
from fairkit.studies._site.export import read_participation
from fairkit.studies.advice import _scales
from fairkit.studies.advice._covariates import Covariates, read_covariates
from fairkit.studies.advice._descriptives import reliance_by_condition, summary_table
from fairkit.studies.advice._measures import Measures
from fairkit.studies.advice._models import MixedModels
from fairkit.studies.advice._pairs import confounds
from fairkit.studies.advice._report import outline
from fairkit.studies.advice._responses import REASONS, read_responses, screen
from fairkit.studies.advice._results import NOT_SHOWN, SHOWN, UNTESTED, Results
from fairkit.studies.advice._stored import study_as_run
from fairkit.studies.advice._study import Study
from fairkit.studies.advice._trials import BEFORE, UNADVISED, Trials

_FEW_PEOPLE = 10
_WITHOUT_CONTROL = {
    BEFORE: "Answers are compared with those given before the advice, so second thoughts count as "
    "its effect.",
    UNADVISED: "Answers are compared with the phases without advice, so practice and fatigue count "
    "as its effect.",
    None: "Nobody answered without advice, so only kinds of advice can be compared.",
}


class AdviceAnalysis(Results):
    """What :func:`analyze` found. Read more in the :doc:`guide </guides/study-analysis>`.

    Attributes
    ----------
    terms : DataFrame
        A row per ``measure`` and ``term``, with its ``estimate``, 95% interval ``low`` to ``high``
        and ``p``. The terms are ``"advice"`` (all conditions with advice against the baseline),
        each factor, their interactions as ``"bias:explanation"``, and each numeric covariate.
        ``contrast`` says what was subtracted from what: a ``level`` with its ``value``, and the one
        ``against`` it with its ``value_against``. There are also ``se``, ``p_unadjusted``, the
        mixed model's ``p_model``, and a ``verdict``: "shown", "not shown" or "cannot be told".
        Where ``net_of`` names the baseline, the advice differs between conditions, and the values
        are gains over it. The guide lists the measures.
    contrasts : DataFrame
        The same, with a row for every pair of a factor's levels. With three levels or more, ``p``
        and the interval allow for their number, and `terms` has the one with the smallest ``p``.
    effects : DataFrame
        A row per ``measure`` and pair of conditions, an ``arm`` and the one ``against`` it, with
        the same figures. ``p`` is adjusted by Holm's method within the measure, and the interval is
        not. ``p_model`` is the mixed model's test of any difference between the conditions.
    models : DataFrame
        For each ``measure`` that a mixed model tests: ``family``, ``formula``, ``term`` and ``p``.
    summary : DataFrame
        For each condition and group: the numbers of participants and answers, the mean answer,
        performance and confidence, the share of advice on request that was ``opened``, and the
        median seconds, as far as the study has them.
    reliance : DataFrame or None
        For a choice with a truth, :func:`~fairkit.studies.reliance` by condition and group.
    participants : DataFrame
        A row per participant: ``arm``, ``n_answers`` and the ``reason`` for exclusion, or "".
    counts : DataFrame
        Participants by arm: all of them, those excluded for each reason, and those retained.
    n_withdrawn : int
        How many withdrew, if the responses were read from an export's folder.
    covariates : tuple of str
        What `terms`, `contrasts` and `effects` are adjusted for.
    baseline : str or None
        What the advised arms are compared with.
    notes : tuple of str
        What to know before quoting the results.
    simulated : bool
        Whether the responses were simulated, in which case they say nothing about people.
    study : Study
        The study that was analysed.
    source : Path or None
        The file that was read, which :meth:`save` never replaces.

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import analyze, create_study, simulate_responses
    >>> study = create_study(mkdtemp())
    >>> analysis = analyze(simulate_responses(study, random_state=0), study, models=False)
    >>> analysis.baseline
    'control'
    """

    def _outline(self) -> Outline:
        return outline(self)


def analyze(
    responses: Features | str | PathLike[str],
    study: Study | str | PathLike[str] | None = None,
    *,
    covariates: Sequence[str] = (),
    background: Features | str | PathLike[str] | None = None,
    keep_all: bool = False,
    models: bool = True,
    verbose: bool = False,
    **reading: Any,
) -> AdviceAnalysis:
    r"""Test what the advice and each factor did to a study's answers, accuracy and fairness.

    The measures are those that fit the study's kind of answer, and the terms those of its design.
    Every interval and test allows for having sampled both the people and the cases.
    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    responses : DataFrame or path
        The site's export, or the result of :func:`simulate_responses`. A table of your own needs
        ``participant``, ``arm``, ``case``, ``answer`` and, where the study has several of them,
        ``phase`` and ``condition``.
    study : Study or path, optional
        The study as it was run, or its folder. An export's ``responses.csv`` has its own, and one
        that differs from what participants saw is refused.
    covariates : list of str
        Questions to adjust for, by their ``name``, or columns with one value per participant.
    background : DataFrame or path, optional
        A table with ``participant`` and the covariates. By default they are looked for in the
        export's ``background.csv``, which comes first for a question, and in the responses.
    keep_all : bool, default=False
        Keep those who left early or failed an attention check.
    models : bool, default=True
        Fit mixed models as a sensitivity check. They take most of the time.
    verbose : bool, default=False
        Show progress.
    **reading
        For a file, the options of :func:`fairkit.datasets.read_table`, such as `sheet`.

    Returns
    -------
    AdviceAnalysis

    Warns
    -----
    FairnessWarning
        For each of the result's ``notes``.

    Notes
    -----
    A term is a contrast :math:`\sum_k c_k \hat\theta_k` of a measure in the conditions :math:`k`,
    on unweighted marginal means. It is tested as in :func:`~fairkit.studies.estimate_influence`.
    Covariates :math:`x` turn each :math:`\hat\theta_k` into
    :math:`\hat\theta_k - b_k'(\bar x_k - \bar x)`, with that condition's own slopes :math:`b_k`.

    References
    ----------
    Lin (2013). Agnostic notes on regression adjustments to experimental data: reexamining
    Freedman's critique. Annals of Applied Statistics 7(1).

    Šidák (1967). Rectangular confidence regions for the means of multivariate normal
    distributions. Journal of the American Statistical Association 62(318).

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import analyze, create_study, simulate_responses
    >>> study = create_study(mkdtemp())
    >>> analysis = analyze(simulate_responses(study, random_state=0), study, models=False)
    >>> analysis.terms.loc[0, ["measure", "term", "verdict"]].tolist()
    ['influence', 'advice', 'shown']
    """
    study = study_as_run(responses, study)
    table = read_responses(responses, study, **reading)
    people = screen(table, study)
    if keep_all:
        people["reason"] = people["reason"].where(people["n_answers"] == 0, "")
    counts = sample.count_exclusions(
        people["arm"], people["reason"], arm_order=list(study.arms), reason_order=REASONS
    )
    retained = people.index[people["reason"] == ""]
    if retained.empty:
        text = (
            f"No participant is left after the exclusions ({sample.describe_exclusions(counts)})."
        )
        fix: list = [" To look at their answers, pass ", Parameter("keep_all", True), "."]
        raise InputError(text, *(fix if people["n_answers"].any() else []))
    trials = Trials(table[table["participant"].isin(retained)], study)
    simulated = table["simulated"].to_numpy(dtype=bool, na_value=False)
    notes = list(sample.describe_simulated_rows(simulated))

    if names := list(dict.fromkeys(as_keys(covariates or []))):
        known = Covariates(read_covariates(names, responses, background, study, **reading), trials)
        measures = Measures(trials, known.adjustment)
        contrasts = pd.concat([measures.terms(measures.names), *known.slopes(measures.names)])
        order = contrasts["measure"].map(measures.names.index).argsort(kind="stable")
        contrasts = contrasts.iloc[order].reset_index(drop=True)
        notes += known.notes()
    else:
        measures = Measures(trials)
        contrasts = measures.terms(measures.names)
    effects = measures.pairs(measures.names)
    notes += _notes(measures, counts, effects)

    fitted = MixedModels(trials, measures.names if models else [], verbose=verbose)
    contrasts = _with_verdicts(contrasts, fitted.p_values(contrasts))
    effects = _with_verdicts(
        effects, effects["measure"].map(fitted.table.set_index("measure")["p"])
    )
    notes += fitted.notes
    for note in notes:
        warnings.warn(FairnessWarning(note, kind="note"), stacklevel=2)
    source = Path(responses) if isinstance(responses, str | PathLike) else None
    return AdviceAnalysis(
        terms=strongest_contrasts(contrasts),
        contrasts=contrasts,
        effects=effects,
        models=fitted.table,
        summary=summary_table(trials),
        reliance=reliance_by_condition(trials),
        participants=people,
        counts=counts,
        n_withdrawn=read_participation(source).get("withdrawn", 0) if source else 0,
        baseline=trials.baseline,
        covariates=tuple(names),
        notes=tuple(notes),
        simulated=bool(simulated.any()),
        study=study,
        source=source,
    )


def _with_verdicts(tests: pd.DataFrame, p_model: pd.Series) -> pd.DataFrame:
    verdicts = np.select([tests["p"].isna(), tests["p"] < ALPHA], [UNTESTED, SHOWN], NOT_SHOWN)
    return tests.drop(columns="has_lone_case").assign(
        p_model=p_model.astype(float), verdict=verdicts
    )


def _notes(measures: Measures, counts: pd.DataFrame, effects: pd.DataFrame) -> Iterator[str]:
    trials, study = measures.trials, measures.trials.study
    started, sizes = counts.iloc[0, :-1], counts.iloc[-1, :-1]
    yield from sample.describe_attrition(sizes[started > 0], (started - sizes)[started > 0])
    if (sizes < _FEW_PEOPLE).any():
        few = ", ".join(f"{arm} ({n})" for arm, n in sizes[sizes < _FEW_PEOPLE].items())
        yield f"Fewer than {_FEW_PEOPLE} participants are left in {few}, so little can be shown."
    if trials.baseline in _WITHOUT_CONTROL:
        yield f"There is no control arm. {_WITHOUT_CONTROL[trials.baseline]}"
    if "weight" in measures.names and not (
        trials.baseline == BEFORE or measures.baseline_answers_twice
    ):
        yield (
            "Nobody answered twice without advice, so second thoughts count toward the weight of "
            "advice. It can be shown even if the advice is ignored."
        )
    if _scales.has_many_options(study):
        yield (
            f"The measure “answer” and any disparity count only “{_scales.positive_label(study)}”, "
            "and miss shifts among the other options. [answer] positive chooses that option."
        )
    if "pair_disparity" in measures.names and (
        names := confounds(study.cases, str(study.pair), str(study.group), study.shown)
    ):
        yield f"Pairs also differ in {listing(names)}, so their gap need not be due to the group."
    if not trials.advised:
        yield "No participant saw advice, so its effect cannot be measured."
    elif study.factors and not any(trials.design.contrasts(trials.advised)):
        yield "Some combination of the factors has no participant left, so they cannot be tested."
    if study.group and _scales.protected_group(study) is None:
        yield "To test gaps between the groups, name a protected_group in the study's [cases]."
    if "influence" in measures.names and (unused := measures.influence.describe_unused()):
        yield unused
    if len(lone := effects.loc[effects["has_lone_case"], "measure"].unique()):
        yield f"A single case or pair carries {listing(lone)}, which says nothing about others."
