"""The left side of a formula, read as its family needs it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import named_column, numbers
from fairkit._core.typing import Array
from fairkit._io.labels import find_value
from fairkit.stats._mixed.coding import column_label, compute, read_columns
from fairkit.stats._mixed.functions import Factor, factor
from fairkit.stats._mixed.variables import Operation, Values, Variable
from fairkit.stats._reading import reading_order

MAX_ANSWERS = 30


@dataclass(frozen=True)
class Response:
    """Numbers, successes out of `trials`, or positions in the ordered answers, `levels`."""

    values: Array
    levels: list[Any] | None = None
    trials: Array | None = None


def read_response(
    table: pd.DataFrame, variable: Variable, family: str, order: Sequence[Any] | None
) -> Response:
    columns = read_columns(table, [variable])
    values = compute(variable, columns, {}, table.index)
    has_columns = not isinstance(values, Factor) and values.ndim == 2
    if has_columns and (family != "binomial" or variable.function != "cbind"):
        text = f"The response {variable} has several columns. Only cbind(yes, no) may, with "
        raise InputError(text, Parameter("family", "binomial"), ".")
    if family in ("binomial", "ordinal") and not has_columns:
        if variable.function is None:  # as the table has it, so that whole numbers stay whole
            values = columns[variable.name]
        return _answers(table, variable, factor(values), family, order)
    if order is not None:
        raise InputError(Parameter("levels"), " is for a binomial or an ordinal model's answers.")
    values = _as_numbers(table, variable, values)
    if family != "gaussian":
        _check_counts(table, variable, values, family)
    if has_columns:
        return Response(values[:, 0], trials=values.sum(axis=1))
    check_varies(variable, values)
    return Response(values)


def check_varies(variable: Variable, values: Values) -> None:
    if np.ptp(values.codes if isinstance(values, Factor) else values) == 0:
        value = values.levels[0] if isinstance(values, Factor) else values.flat[0]
        raise InputError(
            f"Column {show(variable.name)} is constant: every value is {show(value)}. A model "
            "needs columns that vary."
        )


def _as_numbers(table: pd.DataFrame, variable: Variable, values: Values) -> Array:
    if not isinstance(values, Factor):
        return values
    if pd.to_numeric(pd.Series(values.levels), errors="coerce").isna().all():
        raise InputError(
            f"The response {show(variable.name)} holds words: {listing(values.levels, 5)}. Use ",
            Parameter("family", "binomial" if len(values.levels) == 2 else "ordinal"),
            ", or recode them as numbers.",
        )
    column = pd.Series(values.labels, index=table.index, name=variable.name).infer_objects()
    return numbers(column.to_frame(), variable.name, "formula")


def _check_counts(table: pd.DataFrame, variable: Variable, values: Array, family: str) -> None:
    is_wrong = ((values < 0) | (np.abs(values - values.round()) > 1e-6)).reshape(len(table), -1)
    if is_wrong.any():
        fix = "Give the numbers of successes and of failures."
        if family != "binomial":
            fix = "For a rate, model the count with + offset(log(exposure))."
        raise InputError(
            f"The response {show(variable.name)} must hold counts, whole numbers from 0; got "
            f"{show(values.flat[is_wrong.argmax()])} in row "
            f"{show(table.index[is_wrong.any(axis=1)][0])}. {fix}"
        )


def _answers(
    table: pd.DataFrame, variable: Variable, given: Factor, family: str, order: Sequence[Any] | None
) -> Response:
    check_varies(variable, given)
    answers, name = given.levels, show(variable.name)
    if len(answers) > (2 if family == "binomial" else MAX_ANSWERS):
        most = "two" if family == "binomial" else f"at most {MAX_ANSWERS}"
        other = Parameter("family", "ordinal" if len(answers) <= MAX_ANSWERS else "gaussian")
        found = f" takes {most} answers, but {name} has {len(answers):,}: {listing(answers)}. "
        fix = "Correct them, or use "
        if family == "binomial":
            fix = "Correct them, write shares or counts as cbind(yes, n - yes), or use "
        raise InputError(Parameter("family", family), found, fix, other, ".")
    if order is not None:
        answers = _given_order(order, answers, name)
    elif not (isinstance(variable.tree, Operation) and variable.tree.keywords):  # levels = c(...)
        column = named_column(table, column_label(table, variable.columns[0]), "formula")
        answers = _own_order(column, answers)
    trials = np.ones(len(table)) if family == "binomial" else None
    return Response(given.with_levels(answers).codes, answers, trials)


def _own_order(column: pd.Series, answers: list[Any]) -> list[Any]:
    """The order that the column itself shows. The alphabet is no order for a rating scale."""
    if not all(isinstance(answer, str) for answer in answers):
        return answers
    by_reading = sorted(answers, key=reading_order)
    if isinstance(column.dtype, pd.CategoricalDtype) and (
        column.dtype.ordered or answers not in (sorted(answers), by_reading)
    ):
        return answers
    if len(answers) == 2 or _are_numbered(answers):
        return by_reading
    raise InputError(
        f"The answers in {show(column.name)} are words, so their order is unknown: "
        f"{listing(answers)}. List them from the lowest to the highest in ",
        Parameter("levels"),
        ".",
    )


def _are_numbered(answers: list[str]) -> bool:
    """Whether they are numbers, or begin with a scale's codes: "1 - never", but not "500+"."""
    if all(re.fullmatch(r"-?\d+(\.\d+)?", answer) for answer in answers):
        return True
    starts = [re.match(r"-?\d+(?![.,]?\d)", answer) for answer in answers]
    codes = {int(start[0]) for start in starts if start}
    return len(codes) == len(answers) and max(codes) - min(codes) <= len(codes) + 1


def _given_order(order: Sequence[Any], answers: list[Any], name: str) -> list[Any]:
    found = (find_value(level, answers) for level in order)
    ordered = [answer for answer in found if answer is not None]  # nobody need give them all
    if sorted(map(answers.index, ordered)) != list(range(len(answers))):
        wanted = f" must list each answer in {name} once: {listing(answers, MAX_ANSWERS)}"
        raise InputError(Parameter("levels"), f"{wanted}; got {listing(order, MAX_ANSWERS)}.")
    return ordered
