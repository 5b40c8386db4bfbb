"""Checks of parameters. Each error names the parameter, shows the value and states the fix."""

import difflib
import importlib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np

from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import ArrayLike


def check_number(
    name: str,
    value: Any,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    exclusive: bool = False,
) -> float:
    """Return a finite number from `low` to `high`, ends included unless `exclusive`."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        number = float(value)
        if low < number < high if exclusive else low <= number <= high:
            return number
    raise _refusal(name, f"a number{_range(low, high, exclusive)}", value)


def check_integer(name: str, value: Any, *, low: float = 1, high: float = math.inf) -> int:
    """Return a whole number from `low` to `high`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise _refusal(name, f"a whole number{_range(low, high, False)}", value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value that is not among `choices`."""
    if value not in list(choices):
        raise InputError(Parameter(name), f" cannot be {show(value)}. {suggest(value, choices)}")


def check_weights(sample_weight: ArrayLike, n_rows: int) -> np.ndarray | None:
    """Return one finite, non-negative weight per row, or None where none were given."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}; give one weight for each of {n_rows} rows."
        )
    invalid = ~np.isfinite(weights) | (weights < 0)
    if invalid.any():
        raise ValueError(
            f"sample_weight must be finite and not negative; got {show(weights[invalid][0])}."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for all rows; give some rows a positive weight.")
    return weights


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In a clone of fairkit, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error


def show(value: Any) -> str:
    """Write a value for a message: as Python would, without NumPy's wrappers, and short."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def listing(values: Iterable[Any], most: int = 8) -> str:
    """List the first few values for a message."""
    values = list(values)
    shown = ", ".join(show(value) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def suggest(value: Any, choices: Iterable[Any]) -> str:
    """Name the valid choices, the nearest to `value` first."""
    matcher = difflib.SequenceMatcher(b=str(value).casefold())

    def likeness(choice: Any) -> float:
        matcher.set_seq1(str(choice).casefold())
        return matcher.ratio()

    ranked = sorted(choices, key=likeness, reverse=True)
    if len(ranked) > 1 and likeness(ranked[0]) >= 0.6:
        return f"Did you mean {show(ranked[0])}? Other choices: {listing(ranked[1:])}."
    return f"Choose from: {listing(ranked)}." if ranked else "There is nothing to choose from."


def _refusal(name: str, wanted: str, value: Any) -> InputError:
    return InputError(Parameter(name), f" must be {wanted}; got {show(value)}.")


def _range(low: float, high: float, exclusive: bool) -> str:
    start, end = f"{low:,.15g}", f"{high:,.15g}"
    if math.isfinite(low) and math.isfinite(high):
        return f" above {start} and below {end}" if exclusive else f" from {start} to {end}"
    if math.isfinite(low):
        return f" above {start}" if exclusive else f" of at least {start}"
    if math.isfinite(high):
        return f" below {end}" if exclusive else f" of at most {end}"
    return ""
