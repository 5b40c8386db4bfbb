"""Which way the decisions point: said in words, and questioned where the table casts doubt."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.constraints import FPR, SELECTION, TPR
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._io.costs import describe_cost
from fairkit._io.labels import normalize_label
from fairkit.auditing._counting import Counts
from fairkit.auditing._kinds import Kinds
from fairkit.auditing._settings import Settings

# Standard errors by which decisions must do worse than chance for a warning, and for an error.
_DOUBTFUL, _REVERSED = 2, 4
_UNWANTED = re.compile("den(y|ied|ial)|reject|declin|refus|flag|risk|fraud|default")


def question_direction(kinds: Kinds, overall: ConfusionCounts, settings: Settings) -> None:
    """Refuse, or warn of, decisions that may have been read the wrong way round."""
    if (rate := overall.rate(SELECTION)[0]) in (0, 1):
        _warn(
            f"Every decision is {'positive' if rate else 'negative'}, so there can be no gap. "
            "Check the decision column, or the threshold."
        )
        return
    source = settings.score if settings.decision is None else settings.decision
    if settings.target is None:
        if settings.favorable_label is None and _UNWANTED.search(normalize_label(source)):
            text = f"{_subject(kinds, settings)} counts as favourable, though the name suggests"
            other = Parameter("favorable_label", kinds.labels[0])
            _warn(text, " otherwise. If people would rather avoid it, add ", other, ".")
        return

    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = sum(1 / overall.effective_size(name)[0] for name in (TPR, FPR))
        worse = (overall.rate(FPR) - overall.rate(TPR))[0] / np.sqrt(rate * (1 - rate) * sizes)
    outcome = f"{settings.target} is {show(kinds.labels[1])}"
    reading = f"{_subject(kinds, settings)} was read as predicting that {outcome}"
    doubt = ", but then the decisions do worse than chance." if worse > _DOUBTFUL else "."
    if settings.decision is None or settings.positive_decision is not None:
        parts: list[Any] = [reading, doubt, " If it predicts the opposite, say "]
        parts += [Parameter("pos_label", kinds.labels[0]), "."]
        if worse > _REVERSED and settings.decision is None and settings.pos_label is None:
            raise InputError(
                *parts, " To confirm it, say ", Parameter("pos_label", kinds.labels[1]), "."
            )
        if worse > _DOUBTFUL:
            _warn(*parts)
        return
    values = kinds.values[settings.decision].unique().tolist()
    opposite = [value for value in values if value not in kinds.selected]
    question: list[Any] = [reading, doubt, " Which way does it point? Say "]
    question += [Parameter("positive_decision", opposite), " if it is the other way round, or "]
    question += [Parameter("positive_decision", kinds.selected), " to confirm."]
    if worse > _REVERSED:
        raise InputError(*question)
    # Where the positive outcome is the unwanted one, a "yes" under another name is often not.
    name = normalize_label(settings.decision)
    is_prediction = normalize_label(settings.target)[:5] in name or re.search(
        "pred|hat$|flag|risk", name
    )
    if worse > _DOUBTFUL or not (kinds.positive_is_favorable or is_prediction):
        _warn(*question)


def question_score(groups: pd.DataFrame, kinds: Kinds, settings: Settings) -> None:
    """Warn of a score that points the other way than the decisions beside it."""
    if settings.decision is None or "auc" not in groups:
        return
    largest = groups.loc[groups["n"].idxmax()]
    if largest["auc_high"] < 0.5:
        _warn(
            f"A high {settings.score} was read as predicting that {settings.target} is "
            f"{show(kinds.labels[1])}, but it goes with the opposite, so the AUCs are below 0.5. "
            "Subtract them from 1, or make the other outcome the positive one with ",
            Parameter("pos_label", kinds.labels[0]),
            ".",
        )


def describe_setup(
    kinds: Kinds, counts: Counts, controls: pd.DataFrame | None, settings: Settings
) -> list[str]:
    """How the table was read, in sentences."""
    lines = [f"A decision is positive if {_rule(kinds, settings, counts)}."]
    if settings.target is not None:
        outcome = f"{settings.target} is {show(kinds.labels[1])}"
        lines.append(f"It is read as predicting the positive outcome, that {outcome}.")
    if not kinds.positive_is_favorable:
        lines.append("A negative decision counts as favourable.")
    else:
        lines.append("A positive decision counts as favourable.")
        if settings.favorable_label is None and kinds.labels[0] is not None:
            other = show(kinds.labels[0])
            lines[-1] += f" If people would rather avoid it, name {other} as the favourable label."
    if settings.weight is not None:
        lines.append(f"Rates are weighted by {settings.weight}; counts are of rows.")
    if counts.costs:
        false_positive, false_negative = map(describe_cost, counts.costs)
        lines.append(f"A false positive costs {false_positive}, a false negative {false_negative}.")
    if controls is not None:
        kinds_of = {True: "a number", False: "categories"}
        held = (
            f"{n} (as {kinds_of[pd.api.types.is_numeric_dtype(c)]})" for n, c in controls.items()
        )
        lines.append(f"The adjusted odds ratios hold constant {', '.join(held)}.")
    return lines


def _subject(kinds: Kinds, settings: Settings) -> str:
    """A positive decision, as the start of a sentence."""
    if settings.decision is None:
        return f"A high {settings.score}"
    return f"The value {listing(kinds.selected)} of {settings.decision}"


def _rule(kinds: Kinds, settings: Settings, counts: Counts) -> str:
    if settings.decision is not None:
        return f"{settings.decision} is {listing(kinds.selected or [kinds.labels[1] or 'yes'])}"
    if counts.threshold is None:
        return f"{settings.score} is above the median of all rows, {counts.median:.6g}"
    rule = f"{settings.score} is {counts.threshold:.15g} or more"
    if (top := settings.top) is not None:
        rule += f", which selects the top {top:,}" if top >= 1 else f", the top {100 * top:g}%"
    return rule


def _warn(*parts: Any) -> None:
    warnings.warn(FairnessWarning(*parts, kind="direction"), stacklevel=3)
