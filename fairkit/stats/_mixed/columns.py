"""The columns that a formula names, as a response, predictors and groups."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import complete_column, level_codes, numbers
from fairkit._io.labels import find_value
from fairkit.stats._mixed.formula import Term, Variable
from fairkit.stats._reading import reading_order

MAX_ANSWERS = 30


class Column(NamedTuple):
    """Numbers or, where there are `levels`, their codes."""

    values: np.ndarray
    levels: list[Any] | None = None


def read_predictor(table: pd.DataFrame, variable: Variable) -> Column:
    """A covariate if the column is numeric, and else a factor."""
    label = _label(table, variable)
    is_numeric = complete_column(table, label, "formula").dtype.kind in "iufm"
    if variable.function == "factor" or not (is_numeric or variable.function):
        return _varying(variable, Column(*level_codes(table, label, "formula")))
    return _quantity(table, variable)


def read_group(table: pd.DataFrame, group: Term) -> np.ndarray:
    """Number the combinations of the group's variables that occur."""
    codes = np.zeros(len(table), dtype=int)
    for variable in group:
        own, levels = level_codes(table, _label(table, variable), "formula", are_ids=True)
        codes = np.unique(codes * len(levels) + own, return_inverse=True)[1]
    return codes


def read_response(
    table: pd.DataFrame, variable: Variable, family: str, order: Sequence[Any] | None
) -> Column:
    """Numbers for a linear model, and else the answers' codes, from the lowest."""
    label, name = _label(table, variable), show(variable.name)
    column = complete_column(table, label, "formula")
    if family == "gaussian":
        if order is not None:
            raise InputError(Parameter("levels"), " is for a binomial or an ordinal response.")
        if pd.to_numeric(column, errors="coerce").isna().all():
            raise InputError(
                f"The response {name} holds words: {listing(column.unique(), 5)}. Use ",
                Parameter("family", "binomial" if column.nunique() == 2 else "ordinal"),
                ", or recode them as numbers.",
            )
        return _quantity(table, variable)

    codes, answers = _varying(variable, Column(*level_codes(table, label, "formula")))
    assert answers is not None
    if len(answers) > (2 if family == "binomial" else MAX_ANSWERS):
        most = "two" if family == "binomial" else f"at most {MAX_ANSWERS}"
        other = Parameter("family", "ordinal" if len(answers) <= MAX_ANSWERS else "gaussian")
        found = f" takes {most} answers, but {name} has {len(answers):,}: {listing(answers)}. "
        raise InputError(Parameter("family", family), found, "Correct them, or use ", other, ".")
    ordered = _own_order(column, answers) if order is None else _given_order(order, answers, name)
    return Column(np.array([ordered.index(answer) for answer in answers])[codes], ordered)


def _label(table: pd.DataFrame, variable: Variable) -> Any:
    """A formula is text, but a column may be called by a number."""
    if variable.column in table.columns:
        return variable.column
    return next((name for name in table if str(name) == variable.column), variable.column)


def _quantity(table: pd.DataFrame, variable: Variable) -> Column:
    values = _varying(variable, Column(numbers(table, _label(table, variable), "formula"))).values
    if variable.function == "scale":
        return Column((values - values.mean()) / values.std(ddof=1))
    if variable.function in ("log", "sqrt"):
        if values.min() < 0 or (values.min() == 0 and variable.function == "log"):
            raise InputError(
                f"{variable.name} is undefined, since the column holds {values.min():g} (row "
                f"{show(table.index[values.argmin()])}). Correct it, or leave the function out."
            )
        return Column(np.log(values) if variable.function == "log" else np.sqrt(values))
    return Column(values)


def _varying(variable: Variable, column: Column) -> Column:
    if np.ptp(column.values) == 0:
        value = column.values[0] if column.levels is None else column.levels[0]
        raise InputError(
            f"Column {show(variable.column)} is constant: every value is {show(value)}. A model "
            "needs columns that vary."
        )
    return column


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
