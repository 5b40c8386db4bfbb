"""A comparison of fair models as files and as text."""

from functools import partial
from typing import Any

import joblib

from fairkit._core.exceptions import Parameter
from fairkit._core.text import paragraph, text_table
from fairkit.model_selection import Comparison, CostOfFairness
from fairkit.reports import _comparison_sections as sections
from fairkit.reports.page import Report

_HELD_OUT = "Figures are means over test rows, which the models were not trained on."


def files(result: Any) -> dict[str, Any]:
    """The report, its tables, and the fitted model if there is one."""
    found = _as_comparison(result)
    study, alternatives = found.study, getattr(found.study, "alternatives", None)
    rates = getattr(study, "decision_rates", None)
    return {
        "report.html": _report(found).html(),
        "results.csv": study.results.reset_index(),
        "fair_model.joblib": None if found.model is None else partial(joblib.dump, found.model),
        "splits.csv": study.splits.reset_index(),
        "breakdown.csv": study.breakdown.reset_index(),
        "decision_rates.csv": None if rates is None else rates.reset_index(),
        "frontier.csv": study.frontier,
        "alternatives.csv": None if alternatives is None else alternatives.reset_index(),
    }


def text(result: Any) -> str:
    """The answer, then the tables and how to read them."""
    found = _as_comparison(result)
    study = found.study
    measures, notes = _headline(study), [*found.setup[:1], *study.details, found.use_of_groups]
    cells = sections.cells(study, measures)
    if getattr(study, "alternatives", None) is not None:
        measures, cells = sections.OF_ALTERNATIVES, sections.alternative_cells(study)
        notes.insert(1, sections.beaten_by(study))
    points = "\n".join(paragraph(f"- {note}") for note in notes if note)
    terms, answer = (
        paragraph(f"{_HELD_OUT} {sections.terms(study, measures)}"),
        paragraph(study.answer),
    )
    table = text_table(cells, title=found.title)
    if getattr(study, "decision_rates", None) is not None and study.fair_method is not None:
        table += "\n\n" + text_table(sections.decision_cells(study), n_labels=2)
    return "\n\n".join(filter(None, [answer, _how_to_get_alternative(found), table, terms, points]))


def _how_to_get_alternative(found: Comparison) -> str:
    if (changes := found.alternative) is None:
        return ""
    if found.rerun is not None:
        return f"To save that one instead, run:\n{found.rerun(changes)}"
    settings = ", ".join(str(Parameter(name, value)) for name, value in changes.items())
    return f"To get that one instead, compare again with {settings}."


def _report(found: Comparison) -> Report:
    study, classifies = found.study, isinstance(found.study, CostOfFairness)
    report = Report("What does fairness cost?", found.title)
    saved = (
        ""
        if found.model is None
        else f" “{sections.chosen_label(study)}” is saved as fair_model.joblib."
    )
    report.verdict(study.answer + saved)
    for text in filter(None, [_how_to_get_alternative(found), found.use_of_groups]):
        report.paragraph(text)
    for warning in found.warnings:
        report.warning(warning)
    report.heading("The models side by side")
    first = _headline(study)[:3]  # as many as fit a phone
    report.table(
        sections.cells(study, first), caption=f"{_HELD_OUT} {sections.terms(study, first)}"
    )
    report.bullets([*found.setup[:1], *study.details])
    if getattr(study, "alternatives", None) is not None:
        report.heading("Less discriminatory alternatives")
        report.paragraph(sections.beaten_by(study))
        report.table(
            sections.alternative_cells(study),
            caption=sections.terms(study, sections.OF_ALTERNATIVES),
        )
    if study.fair_method is not None:
        add = sections.add_decisions_by_group if classifies else sections.add_predictions_by_group
        add(report, study)
    if study.frontier is not None:
        sections.add_frontier(report, study)

    report.heading("How sure this is")
    report.table(
        sections.cells(study, _headline(study), intervals=True),
        caption="Beside each figure is its 95% interval: the range that the true value is likely "
        "to be in. A test split is a sample, so even an exactly fair model shows some gap on it. "
        + sections.terms(study, _headline(study)[3:]),
    )
    sections.add_splits(report, study)
    if "auroc" in study.summary:
        sections.add_classifier_details(report, study)
    report.heading("How this was measured")
    report.bullets(found.setup[1:])
    described = study.methods.dropna()
    report.bullets(described["label"] + " — " + described["description"])
    report.paragraph(
        "The splits share rows, so intervals and p-values use the corrected resampled t-test of "
        "Nadeau and Bengio (2003). Errors count against the recorded outcomes; if those are "
        "themselves biased, so is the price."
    )
    return report


def _headline(study: Any) -> list[str]:
    if not isinstance(study, CostOfFairness):
        return ["gap", "rmse", "rmse_price", "r2"]
    shows_share = study.capacity and study.decision_rates is None
    return ["gap", "cost", "price", *(["selection_rate"] if shows_share else []), "impact_ratio"]


def _as_comparison(result: Any) -> Comparison:
    if isinstance(result, Comparison):
        return result
    return Comparison(result, None, "", [], result.warnings, None)
