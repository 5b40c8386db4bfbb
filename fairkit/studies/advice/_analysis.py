"""From a study's responses to exclusions, effects and models."""

import warnings
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._io.writing import write_folder
from fairkit.studies._analysis.notes import on_attrition, on_simulated_rows
from fairkit.studies._measures.reliance import reliance
from fairkit.studies.advice import _report, _scales
from fairkit.studies.advice._effects import BEFORE, UNADVISED, Answers
from fairkit.studies.advice._models import COLUMNS, fit_models
from fairkit.studies.advice._pairs import confounds
from fairkit.studies.advice._responses import read_responses, screen
from fairkit.studies.advice._results import ALPHA, DISAGREE, NOT_SHOWN, SHOWN, UNTESTED, Results
from fairkit.studies.advice._study import Study

_FEW_PEOPLE = 10
_WITHOUT_CONTROL = {
    BEFORE: "Answers are compared with those given before the advice, so second thoughts count as "
    "its effect.",
    UNADVISED: "Answers are compared with the phases without advice, so practice and fatigue count "
    "as its effect.",
    None: "Nobody answered without advice, so its effect cannot be measured.",
}


class AdviceAnalysis(Results):
    """What :func:`analyze` found. Read more in the :doc:`guide </guides/study-analysis>`.

    Attributes
    ----------
    effects : DataFrame
        A row per ``measure`` and comparison of an ``arm`` ``against`` the baseline or another arm:
        their ``value`` and ``value_against``, the ``estimate`` of the effect, its ``se``, its 95%
        interval ``low`` to ``high``, ``p_unadjusted``, ``p`` by Holm's method within the measure,
        the mixed model's ``p_model``, and a ``verdict``: "shown", "not shown", "tests disagree"
        or "cannot be told". The guide lists the measures. Where ``net_of`` names the baseline,
        the arms show different advice, and each value is that arm's gain over the baseline.
    models : DataFrame
        For each ``measure`` that a mixed model tests: ``family``, ``formula``, ``term`` and ``p``.
    summary : DataFrame
        For each condition and group: the numbers of participants and answers, and the mean answer,
        performance and confidence and the median seconds, as far as the study has them.
    reliance : DataFrame or None
        For a choice with a truth, the table of :func:`~fairkit.studies.reliance` by arm and group.
    participants : DataFrame
        A row per participant: ``arm``, ``n_answers`` and the ``reason`` for exclusion, or "".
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

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write the tables as CSV, the plot as PNG, and ``report.html``, whose path it returns."""
        write_folder(folder, _report.files(self), source=self.source)
        return Path(folder, "report.html")

    def describe(self) -> str:
        """The tables, notes and findings that ``fairkit study analyze`` prints."""
        return _report.text(self)

    def __repr__(self) -> str:
        kind = "simulated participants" if self.simulated else "participants"
        n = (self.participants["reason"] == "").sum()
        return f"<AdviceAnalysis: {n:,} {kind} retained, {len(self.notes)} note(s)>"


def analyze(
    responses: Any,
    study: Study | str | PathLike[str],
    *,
    keep_all: bool = False,
    models: bool = True,
    verbose: bool = False,
    **reading: Any,
) -> AdviceAnalysis:
    """Measure what the advice did to a study's answers, to their accuracy and to the groups' gap.

    The measures and the mixed models are those that fit the study's kind of answer. Every interval
    and test allows for having sampled both the people and the cases.
    Read more in the :doc:`guide </guides/study-analysis>`.

    Parameters
    ----------
    responses : DataFrame or path
        The site's export, or the result of :func:`simulate_responses`. A table of your own needs
        ``participant``, ``arm``, ``case``, ``answer`` and, with several phases, ``phase``.
    study : Study or path
        The study as it was run, or its folder.
    keep_all : bool, default=False
        Keep those who left early or failed an attention check.
    models : bool, default=True
        Fit mixed models as a second test. They take most of the time.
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

    Examples
    --------
    >>> from tempfile import mkdtemp
    >>> from fairkit.studies.advice import analyze, create_study, simulate_responses
    >>> study = create_study(mkdtemp())
    >>> analysis = analyze(simulate_responses(study, random_state=0), study, models=False)
    >>> analysis.effects.loc[0, ["measure", "arm", "against", "verdict"]].tolist()
    ['influence', 'advice', 'control', 'shown']
    """
    study = _scales.check_study(study)
    table = read_responses(responses, study, **reading)
    people = screen(table, study)
    if keep_all:
        people["reason"] = people["reason"].where(people["n_answers"] == 0, "")
    retained = people.index[people["reason"] == ""]
    if retained.empty:
        why = "; ".join(f"{reason}: {n:,}" for reason, n in people["reason"].value_counts().items())
        fix: list = [" To look at their answers, pass ", Parameter("keep_all", True), "."]
        fix = fix if people["n_answers"].any() else []
        raise InputError(f"No participant is left after the exclusions ({why}).", *fix)
    answers = Answers(table[table["participant"].isin(retained)], study)
    effects = answers.effects(answers.measures)
    simulated = table["simulated"].to_numpy(dtype=bool, na_value=False)
    notes = [*on_simulated_rows(simulated), *_notes(answers, people, effects)]
    fits, concerns = fit_models(answers, verbose) if models else (pd.DataFrame(columns=COLUMNS), [])
    effects["p_model"] = effects["measure"].map(fits.set_index("measure")["p"]).astype(float)
    is_found = effects["p"] < ALPHA
    effects["verdict"] = np.select(
        [
            effects.pop("has_lone_case") | effects["p"].isna(),
            is_found & (effects["p_model"] >= ALPHA),
            is_found,
        ],
        [UNTESTED, DISAGREE, SHOWN],
        NOT_SHOWN,
    )
    for note in (notes := [*notes, *concerns]):
        warnings.warn(FairnessWarning(note, kind="note"), stacklevel=2)
    return AdviceAnalysis(
        effects=effects,
        models=fits,
        summary=_summary(answers),
        reliance=_reliance(answers),
        participants=people,
        baseline=answers.baseline,
        notes=tuple(notes),
        simulated=bool(simulated.any()),
        study=study,
        source=Path(responses) if isinstance(responses, str | PathLike) else None,
    )


def _notes(answers: Answers, people: pd.DataFrame, effects: pd.DataFrame) -> Iterator[str]:
    study, is_kept = answers.study, people["reason"] == ""
    kept = is_kept.groupby(people["arm"]).sum()
    yield from on_attrition(kept, (~is_kept).groupby(people["arm"]).sum())
    sizes = kept.reindex(list(study.arms), fill_value=0)
    if (sizes < _FEW_PEOPLE).any():
        few = ", ".join(f"{arm} ({n})" for arm, n in sizes[sizes < _FEW_PEOPLE].items())
        yield f"Fewer than {_FEW_PEOPLE} participants are left in {few}, so little can be shown."
    if answers.baseline in _WITHOUT_CONTROL:
        yield f"There is no control arm. {_WITHOUT_CONTROL[answers.baseline]}"
    if "weight" in answers.measures and not (
        answers.baseline == BEFORE or answers.baseline_answers_twice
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
    if "pair_disparity" in answers.measures and (
        names := confounds(study.cases, str(study.pair), str(study.group), study.shown)
    ):
        yield f"Pairs also differ in {listing(names)}, so their gap need not be due to the group."
    if not answers.arms:
        yield "No participant saw advice, so its effect cannot be measured."
    if study.group and _scales.protected_group(study) is None:
        yield "To test gaps between the groups, name a protected_group in the study's [cases]."
    if "influence" in answers.measures and (unused := answers.influence.describe_unused()):
        yield unused
    if len(lone := effects.loc[effects["has_lone_case"], "measure"].unique()):
        yield f"A single case or pair carries {listing(lone)}, which says nothing about others."


def _summary(answers: Answers) -> pd.DataFrame:
    study = answers.study
    columns = {"answer": answers.values}
    columns |= dict([answers.performance] if study.truth else [])
    rows = answers.rows.assign(**columns).query("is_main")
    rows = rows.astype({"confidence": float, "seconds": float})
    rows = pd.concat([rows.assign(group="overall"), *([rows] if study.group else [])])
    summary = rows.groupby(["condition", "group"], sort=False).agg(
        n_participants=("participant", "nunique"),
        n_answers=("participant", "size"),
        **{name: (name, "mean") for name in [*columns, "confidence"]},
        median_seconds=("seconds", "median"),
    )
    groups = ["overall", *sorted(set(rows["group"]) - {"overall"})]
    order = [(c, g) for c in answers.conditions for g in groups if (c, g) in summary.index]
    return summary.loc[order].dropna(axis="columns", how="all")


def _reliance(answers: Answers) -> pd.DataFrame | None:
    study = answers.study
    if study.answer.type != "choice" or not study.truth or not answers.arms:
        return None
    rows = answers.rows.assign(unit=answers.panel.cases).query("is_main")
    if len(columns := {study.arms[arm].advice for arm in answers.arms}) == 1:
        # The baseline's rates show how often people side with advice that they never saw.
        rows = rows.assign(advice=rows["case"].map(study.cases[columns.pop()]))
    protected = _scales.protected_group(study)
    has_groups = rows["group"].nunique() > 1 and (
        protected is None or protected in set(rows["group"])
    )
    try:
        with warnings.catch_warnings(action="ignore", category=FairnessWarning):
            table = reliance(
                rows,
                participant="participant",
                case="unit",
                decision="answer",
                advice="advice",
                truth="truth",
                initial="initial" if rows["initial"].notna().any() else None,
                by="condition",
                group="group" if has_groups else None,
                protected_group=protected if has_groups else None,
            )
    except ValueError:  # a handful of answers, which share no label with the advice or the truth
        return None
    return table[table["n"] > 0]
