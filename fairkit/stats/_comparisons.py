"""Which means to compare, and the p-values and intervals of their differences."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.frames import as_names
from fairkit._core.text import format_level
from fairkit._core.typing import Array
from fairkit._io.labels import match_value, normalize_label
from fairkit.stats._pvalues import ADJUSTMENTS, adjust, critical_t, f_tail

MAX_MEANS = 256
_FIGURES = ("estimate", "se", "df", "t", "z", "p", "p_unadjusted", "low", "high", "model")
_BY_METHOD = [
    f"{figure}_{method}"
    for figure in ("p", "low", "high", "se", "df")
    for method in ("art", "wald", "small_sample", "robust", "reported")
]
_LABELS = ("term", "level_1", "level_2", "contrast", "answer", "test")
_RESERVED = (*_FIGURES, *_BY_METHOD, *_LABELS, "difference")


def find_factors(factors: Sequence[Any], term: Any, parameter: str) -> list[Any]:
    """The factors that `term` names: one, a list of them, or "a:b", in any letter case."""
    spellings = {normalize_label(str(name)): name for name in factors} | {
        str(name): name for name in factors
    }

    def known(text: str) -> Any:
        return spellings.get(text, spellings.get(normalize_label(text.strip("` ")), text))

    def split(parts: list[str]) -> list[Any]:  # a factor's own name may hold a colon
        ends = (end for end in range(len(parts), 1, -1) if known(":".join(parts[:end])) in factors)
        end = next(ends, 1)
        return [known(":".join(parts[:end])), *split(parts[end:])] if parts else []

    names: list[Any] = []
    for name in [term] if isinstance(term, tuple) and term in factors else as_names(None, term):
        names += split(name.split(":")) if isinstance(name, str) else [name]
    for name in names:
        check_choice(parameter, name, factors)
    if len(set(names)) < len(names) or (parameter == "term" and not names):
        text = f" must name one or more factors, each once; got {show(term)}."
        raise InputError(Parameter(parameter), text)
    return names


def contrast_terms(contrasts: Any, by: Any, against: Any) -> list[Any]:
    """The terms to compare, which `by` and `against` cannot do without."""
    terms = as_names(None, contrasts)
    if not terms and (as_names(None, by) or against is not None):
        given = Parameter("by" if against is None else "against")
        raise InputError(given, " needs ", Parameter("contrasts"), ", the term to compare.")
    return terms


def level_table(levels: Mapping[Any, Sequence[Any]]) -> pd.DataFrame:
    """A row for each combination of levels, the last factor changing fastest."""
    names = [f"{name} (level)" if name in _RESERVED else name for name in levels]
    return pd.DataFrame(
        list(itertools.product(*levels.values())), columns=pd.Index(names, tupleize_cols=False)
    )


class Comparisons:
    """Pairs among the means of every combination of `factors`, the last changing fastest.

    The pairs within one level of `by` are a family, over which p-values and intervals are adjusted.
    """

    def __init__(
        self, levels: Mapping[Any, list[Any]], term: Any, by: Any, against: Any, padjust: str | None
    ) -> None:
        self.padjust = "none" if padjust is None else padjust
        check_choice("padjust", self.padjust, ADJUSTMENTS)
        compared, within = (
            find_factors(list(levels), term, "term"),
            find_factors(list(levels), by, "by"),
        )
        if set(compared) & set(within):
            text = f" must name other factors than those compared, {show(term)}; got {show(by)}."
            raise InputError(Parameter("by"), text)
        self.factors = within + compared
        n_means = math.prod(len(levels[name]) for name in self.factors)
        if n_means > MAX_MEANS:
            raise InputError(
                f"term {show(term)} has {n_means:,} levels, and the limit for all pairs is "
                f"{MAX_MEANS}. Compare fewer factors at a time."
            )
        labels: list[Any] = list(itertools.product(*(levels[name] for name in compared)))
        if len(compared) == 1 and (isinstance(term, str) or term in compared):
            labels = levels[compared[0]]
        self.n_levels = len(labels)
        first, second = np.triu_indices(self.n_levels, 1)
        if against is not None:
            control = find_level(against, labels, "against")
            first = np.delete(np.arange(self.n_levels), control)
            second = np.full(len(first), control)
            if self.padjust == "tukey":  # which is for all pairs; emmeans does the same
                self.padjust = "sidak"
        self.n_pairs = len(first)
        starts = np.arange(0, n_means, self.n_levels)[:, None]
        self.first, self.second = (starts + first).ravel(), (starts + second).ravel()
        families = level_table({name: levels[name] for name in within})
        self.labels = families.iloc[self.first // self.n_levels].reset_index(drop=True)
        self.labels["level_1"] = [labels[i] for i in self.first % self.n_levels]
        self.labels["level_2"] = [labels[i] for i in self.second % self.n_levels]

    def p_values(self, t: Array, df: Array) -> tuple[Array, Array]:
        """The plain and the adjusted p-values."""
        p = f_tail(t**2, 1, df)
        families = zip(*(values.reshape(-1, self.n_pairs) for values in (p, t, df)), strict=True)
        adjusted = [adjust(f[0], f[1], f[2], self.n_levels, self.padjust) for f in families]
        return p, np.concatenate(adjusted)

    def margin(self, se: Array, df: Array) -> Array:
        """Half the width of 95% intervals that hold for a whole family at once."""
        return se * critical_t(df, self.n_pairs, self.n_levels, self.padjust)


def find_level(typed: Any, labels: list[Any], parameter: str) -> int:
    """The position of a level as a user typed it."""
    typed = tuple(typed) if isinstance(typed, list) else typed
    if typed in labels:
        return labels.index(typed)
    texts = [format_level(label) for label in labels]
    spelled = ", ".join(part.strip() for part in format_level(typed).split(","))
    return texts.index(
        typed if typed in texts else match_value(spelled, texts, what=Parameter(parameter))
    )
