"""What a comparison ran on what, in sentences, and what its figures suggest about the table."""

from collections.abc import Mapping
from typing import Any

from fairkit._core.checks import show
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.text import join_words
from fairkit._io.costs import (
    describe_cost,
)
from fairkit._meta.fitting import is_share
from fairkit.model_selection._comparison.cost_result import CostOfFairness
from fairkit.model_selection._comparison.result import StudyResult
from fairkit.model_selection._comparison.table import StudyTable

_LEAK = FairnessWarning(
    "The model is all but perfect. If a column gives the target away, leave it out with ",
    Parameter("drop"),
    ".",
)


def describe_setup(study: StudyResult, table: StudyTable, settings: dict[str, Any]) -> list[str]:
    """The first sentences say what was predicted, and at what cost."""
    groups, cv = " × ".join(table.sensitive), settings["cv"]
    rows = f"a held-out {cv:.0%} of" if is_share(cv) else f"{cv}-fold out-of-fold scores of"
    if isinstance(study, CostOfFairness):
        guarantee = f", with {study.confidence:.1%} confidence" if study.confidence else ""
        setup = [
            _describe_costs(table, settings),
            f"The constraint is {study.constraint.replace('_', ' ')} within {study.tolerance:g}"
            f"{guarantee}, across the groups of {groups}.",
            "Each split tests on 20% of the rows, stratified on label and group. Rules are chosen "
            f"on {rows} the training rows.",
        ]
    else:
        setup = [
            f"The target is {table.y.name}. The constraint is demographic parity within "
            f"{study.tolerance:g}, across the groups of {groups}.",
            "Each split tests on 20% of the rows, stratified on the group.",
        ]
        if "barycenter" in study.summary.index:
            setup[1] += f" The barycenter is measured on {rows} the training rows."
    if table.n_dropped:
        setup[0] += f" {table.n_dropped:,} rows with a blank in a needed column were left out."
    setup.append(f"Features: {', '.join(table.features)}.")
    if table.weights is not None:
        setup.append(f"Rows are weighted by {table.weights.name}.")
    if table.is_simulated:
        setup.append("The data is simulated, so it is no evidence about real people.")
    return setup


def doubts_about(study: StudyResult, table: StudyTable) -> list[FairnessWarning]:
    """Signs of a column that gives the target away, or of the wrong target."""
    if isinstance(study, CostOfFairness):
        return [_LEAK] if "auroc" in study.summary and study.summary["auroc"].max() > 0.995 else []
    explained = study.summary["r2"].iloc[0]
    doubts = [_LEAK] if explained > 0.99 else []
    if explained <= 0:
        doubts.append(
            FairnessWarning(
                "The model predicts no better than the mean, so its price of fairness says little. "
                "Look for extreme values of the target, which dominate squared error."
            )
        )
    if table.y.nunique() == 2:
        text = f"{show(table.y.name)} has only two values. For yes-or-no decisions, leave out "
        doubts.append(FairnessWarning(text, Parameter("task"), "."))
    return doubts


def _describe_costs(table: StudyTable, settings: dict[str, Any]) -> str:
    capacity, favorable = settings.get("capacity"), settings["favorable_label"]
    if "costs" in settings:
        sentences = [f"The target is {table.y.name}, and the favourable outcome is {favorable}."]
        for decision, cost in settings["costs"].items():
            by_label = cost if isinstance(cost, Mapping) else {"any row": cost}
            parts = (f"{describe_cost(own)} for {label}" for label, own in by_label.items())
            sentences.append(f"“{decision}” costs {join_words(parts)}.")
    else:
        fp, fn = describe_cost(settings["fp_cost"]), describe_cost(settings["fn_cost"])
        sentences = [
            f"Positive means {table.y.name} = {settings['pos_label']}, and the favourable outcome "
            f"is {favorable}. A false positive costs {fp}; a false negative {fn}."
        ]
    if isinstance(capacity, Mapping):
        limits = (f"{share:.1%} of the rows may get “{name}”" for name, share in capacity.items())
        sentences.append(f"At most {join_words(limits)}.")
    elif capacity:
        sentences.append(
            f"At most {capacity:.1%} of the rows may be predicted positive; models that are not "
            "built for that are cut to it, highest scores first."
        )
    return " ".join(sentences)
