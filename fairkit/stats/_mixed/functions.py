"""The functions that a formula may call, with R's names, arguments and results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_integer, listing, show
from fairkit._core.typing import Array

_MAX_DEGREE = 30


@dataclass(frozen=True)
class Factor:
    """Each row's position in `levels`."""

    codes: Array
    levels: list[Any]

    @property
    def labels(self) -> Array:
        return pd.Series(self.levels, dtype=object).to_numpy()[self.codes]

    def with_levels(self, levels: list[Any]) -> "Factor":
        """The same values, coded by `levels`, which must hold every one that occurs."""
        position = {level: i for i, level in enumerate(levels)}
        codes = np.array([position.get(level, -1) for level in self.levels])[self.codes]
        if (codes < 0).any():
            unknown = pd.unique(self.labels[codes < 0])
            raise ValueError(f"{listing(unknown)} is not among the levels {listing(levels)}")
        return Factor(codes, levels)


def as_numbers(values: Any) -> Array:
    """Floats. Logical values count as 0 and 1."""
    if not isinstance(values, Factor):
        return np.asarray(values, dtype=float)
    try:
        return np.array(values.levels, dtype=float)[values.codes]
    except (TypeError, ValueError):
        raise ValueError(f"it needs numbers, and got {listing(values.levels, 3)}") from None


def as_labels(values: Any) -> Any:
    return values.labels if isinstance(values, Factor) else values


def factor(x: Any, levels: Any = None) -> Factor:
    if not isinstance(x, Factor):
        found, codes = np.unique(x, return_inverse=True)
        x = Factor(codes, found.tolist())
    if levels is None:
        return x
    own = dict(zip(x.levels, x.levels, strict=True))  # a formula's 1.0 is the column's 1
    return x.with_levels([own.get(level, level) for level in levels])


def _relevel(x: Any, ref: Any, *, _state: dict) -> Factor:
    x = factor(x)
    if "levels" not in _state:
        first = _find_level(x, ref)
        _state["levels"] = [first, *(level for level in x.levels if level != first)]
    return x.with_levels(_state["levels"])


def _dummy(f: Any, levelsToKeep: Any, *, _state: dict) -> Array:
    if "level" not in _state:
        _state["level"] = _find_level(factor(f), levelsToKeep)
    return as_numbers(as_labels(f) == _state["level"])


def _find_level(x: Factor, typed: Any) -> Any:
    for level in x.levels:
        if typed in (level, str(level)):
            return level
    raise ValueError(f"{show(typed)} is not among the levels {listing(x.levels)}")


def _interaction(*factors: Any) -> Factor:
    labels = (factor(x).labels.astype(str).astype(object) for x in factors)
    return factor(reduce(lambda left, right: left + "." + right, labels))


def _as_numeric(x: Any, *, _state: dict) -> Array:
    """A factor's numbers are the positions of its levels, from 1."""
    if isinstance(x, Factor) and not all(isinstance(level, bool) for level in x.levels):
        return x.with_levels(_state.setdefault("levels", x.levels)).codes + 1.0
    return as_numbers(x)


def _scale(x: Any, center: Any = True, scale: Any = True, *, _state: dict) -> Array:
    x = as_numbers(x)
    if isinstance(center, bool):
        center = _state.setdefault("center", x.mean(axis=0) if center else 0.0)
    if isinstance(scale, bool):
        size = np.sqrt(((x - center) ** 2).sum(axis=0) / (len(x) - 1))
        scale = _state.setdefault("scale", size if scale else 1.0)
    return (x - center) / scale


def _poly(x: Any, degree: float = 1, raw: bool = False, *, _state: dict) -> Array:
    from formulaic.transforms import poly

    x, degree = as_numbers(x), _whole("degree", degree)
    if not raw and not _state and degree >= len(np.unique(x)):
        raise ValueError("the degree must be less than the number of distinct values")
    return np.asarray(poly(x, degree=degree, raw=raw, _state=_state))


def _whole(name: str, value: Any) -> int:
    is_whole = isinstance(value, float) and value.is_integer()
    return check_integer(name, int(value) if is_whole else value, high=_MAX_DEGREE)


def _summary(function: Callable[[Array], Any]) -> Callable[..., float]:
    """A figure of the fitted rows, which new rows do not change."""

    def remembered(x: Any, na_rm: bool = False, *, _state: dict) -> float:
        if not _state:
            _state["value"] = float(function(as_numbers(x)))
        return _state["value"]

    return remembered


def _elementwise(function: Callable[[Array], Array]) -> Callable[[Any], Array]:
    return lambda x: function(as_numbers(x))


# A function with a `_state` parameter keeps there what it learns from the fitted rows.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda x: x,
    "factor": factor,
    "as.factor": factor,
    "C": factor,
    "ordered": factor,
    "relevel": _relevel,
    "interaction": _interaction,
    "dummy": _dummy,
    "as.numeric": _as_numeric,
    "scale": _scale,
    "poly": _poly,
    "offset": _elementwise(np.positive),
    "cbind": lambda yes, no: np.column_stack([as_numbers(yes), as_numbers(no)]),
    "c": lambda *values: list(values),
    "ifelse": lambda test, yes, no: np.where(as_numbers(test), as_labels(yes), as_labels(no)),
    "log": lambda x, base=np.e: np.log(as_numbers(x)) / np.log(base),
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "sqrt": _elementwise(np.sqrt),
    "inverse": _elementwise(np.reciprocal),
    "abs": _elementwise(np.abs),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "asin": _elementwise(np.arcsin),
    "pmin": lambda x, y: np.minimum(as_numbers(x), as_numbers(y)),
    "pmax": lambda x, y: np.maximum(as_numbers(x), as_numbers(y)),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(lambda x: x.std(ddof=1)),
    "min": _summary(np.min),
    "max": _summary(np.max),
}
# Their column counts as a factor, even if it holds numbers.
FACTOR_FUNCTIONS = ("factor", "as.factor", "C", "ordered", "relevel", "interaction")
