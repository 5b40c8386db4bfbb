"""How an audit read its table, in sentences."""

from collections.abc import Hashable, Mapping
from typing import Any

from fairkit._core.checks import listing, show
from fairkit._io.costs import describe_cost
from fairkit.auditing._labels import Labels
from fairkit.auditing._scores import Scores
from fairkit.auditing._settings import Settings


def describe_setup(
    settings: Settings,
    labels: Labels,
    scores: Scores | None,
    costs: Mapping[str, Any],
    is_number: Mapping[Hashable, bool],
) -> list[str]:
    """The direction of the decisions first. `is_number` says how each control enters."""
    if settings.is_amount:
        lines = [f"The decisions in {settings.decision} are amounts, so their means are compared."]
        if labels.positive_is_favorable is not None:
            lines.append(
                f"A {labels.classes[labels.positive_is_favorable]} one counts as favourable."
            )
    else:
        lines = [f"A decision is positive if {decision_rule(settings, labels, scores)}."]
        if settings.target is not None:
            outcome = f"{settings.target} is {show(labels.classes[1])}"
            lines.append(f"It is read as predicting the positive outcome, that {outcome}.")
        side = "positive" if labels.positive_is_favorable else "negative"
        lines.append(f"A {side} decision counts as favourable.")
        if settings.favorable_label is None and labels.classes[0] is not None:
            other = show(labels.classes[0])
            lines[-1] += f" If people would rather avoid it, name {other} as the favourable label."
    if settings.count is not None:
        lines.append(f"Each row stands for as many people as {settings.count} says.")
    if settings.weight is not None:
        lines.append(f"Rates and means are weighted by {settings.weight}; counts are not.")
    if settings.group_probabilities:
        lines += [
            "Groups are estimated by a regression on their probabilities. That assumes that the "
            "probabilities are calibrated, and say nothing more about the decision once the group "
            "is known.",
            "The weighted estimate assumes instead that the group says nothing more once the "
            "probabilities are known, and so understates a gap that the group itself causes.",
        ]
    if costs:
        false_positive, false_negative = map(describe_cost, costs.values())
        lines.append(f"A false positive costs {false_positive}, a false negative {false_negative}.")
    if is_number:
        held = (f"{n} (as {'a number' if flag else 'categories'})" for n, flag in is_number.items())
        lines.append(f"The adjusted comparisons hold constant {', '.join(held)}.")
    return lines


def decision_rule(settings: Settings, labels: Labels, scores: Scores | None) -> str:
    """What makes a decision positive, as in "hired is 1"."""
    if scores is None or settings.decision is not None:
        return f"{settings.decision} is {listing(labels.selected or [labels.classes[1] or 'yes'])}"
    if scores.threshold is None:
        return f"{settings.score} is above the median of all rows, {scores.median:.6g}"
    rule = f"{settings.score} is {scores.threshold:.15g} or more"
    if (top := settings.top) is not None:
        rule += f", which selects the top {top:,}" if top >= 1 else f", the top {100 * top:g}%"
    return rule
