"""Which weighted sums of marginal means to test, and the adjustment for their number."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.text import format_level
from fairkit._core.typing import Array
from fairkit.stats._comparisons import Comparisons, find_factors, level_table
from fairkit.stats._pvalues import adjust, critical_t, f_tail


@dataclass(frozen=True)
class Adjustment:
    """For families of `size` successive contrasts among `n_means`. Untestable ones don't count."""

    method: str
    size: int
    n_means: int

    def p_values(self, t: Array, df: Array) -> Array:
        p = f_tail(t**2, 1, df)
        for own in self._families(np.isfinite(p)):
            p[own] = adjust(p[own], t[own], df[own], self.n_means, self.method)
        return p

    def critical_t(self, df: Array, is_testable: Array) -> Array:
        """For 95% intervals that hold for a whole family at once."""
        critical = critical_t(df)
        for own in self._families(is_testable):
            critical[own] = critical_t(df[own], len(own), self.n_means, self.method)
        return critical

    def _families(self, is_testable: Array) -> list[Array]:
        if self.method == "none" or self.size == 1:
            return []
        families = np.arange(len(is_testable)).reshape(-1, self.size)
        return [own[is_testable[own]] for own in families if is_testable[own].any()]


@dataclass(frozen=True)
class Contrasts:
    """`weights` has a row for each contrast, and a column for each combination of `factors`."""

    factors: list[str]
    labels: pd.DataFrame
    weights: sparse.csr_array
    adjustment: Adjustment


def make_contrasts(
    levels: Mapping[str, list[Any]],
    term: Any,
    by: list[str],
    against: Any,
    weights: Any,
    padjust: str | None,
) -> Contrasts:
    """All pairs, each level `against` one, or planned `weights`; within each level of `by`."""
    pairs = Comparisons(levels, term, by, against, padjust)
    n_means = math.prod(len(levels[name]) for name in pairs.factors)
    if pairs.n_levels < 2:
        text = f" leaves {show(term)} one value, so there is nothing to compare. Give it several."
        raise InputError(Parameter("at"), text)
    if weights is None:
        identity = sparse.eye_array(n_means, format="csr")
        differences = identity[pairs.first] - identity[pairs.second]
        adjustment = Adjustment(pairs.padjust, pairs.n_pairs, pairs.n_levels)
        return Contrasts(pairs.factors, pairs.labels, differences, adjustment)
    if against is not None:
        raise InputError("Give either ", Parameter("weights"), " or ", Parameter("against"), ".")

    compared = {name: levels[name] for name in find_factors(list(levels), term, "term")}
    cells = list(level_table(compared).astype(object).itertuples(index=False, name=None))
    named = _by_name(weights)
    one_family = np.array([_read_weights(own, cells) for own in named.values()])
    n_families = n_means // len(cells)
    families = level_table({name: levels[name] for name in by})
    labels = families.iloc[np.repeat(np.arange(n_families), len(named))].reset_index(drop=True)
    labels["contrast"] = list(named) * n_families
    matrix = sparse.block_diag([sparse.csr_array(one_family)] * n_families, format="csr")
    # Tukey's method is for pairs, so emmeans turns to Šidák's.
    method = "sidak" if pairs.padjust == "tukey" else pairs.padjust
    return Contrasts(pairs.factors, labels, matrix, Adjustment(method, len(named), len(named) + 1))


def _by_name(weights: Any) -> Mapping[Any, Any]:
    values = weights.values() if isinstance(weights, Mapping) else np.ravel(weights)
    if all(isinstance(value, Real) for value in values) and np.ndim(weights) < 2:
        return {"planned": weights}
    if not isinstance(weights, Mapping):
        example = '{"advice": {"control": -1, "plain": 0.5, "explained": 0.5}}'
        text = f" must name each contrast, as in {example}; got {show(weights)}."
        raise InputError(Parameter("weights"), text)
    return weights


def _read_weights(weights: Any, cells: list[tuple]) -> Array:
    """A weight for each of `cells`, from a list of them or by level."""
    names = [format_level(cell if len(cell) > 1 else cell[0]) for cell in cells]
    if isinstance(weights, Mapping | pd.Series):
        given = {format_level(level): weight for level, weight in weights.items()}
        if unknown := [name for name in given if name not in names]:
            text = f" names {listing(unknown)}, but the levels are {listing(names)}."
            raise InputError(Parameter("weights"), text)
        weights = [given.get(name, 0) for name in names]
    values = pd.to_numeric(pd.Series(np.ravel(weights)), errors="coerce").to_numpy(dtype=float)
    if len(values) != len(cells) or not np.isfinite(values).all() or not values.any():
        raise InputError(
            Parameter("weights"),
            f" needs {len(cells)} numbers, not all zero, for {listing(names)}; got "
            f"{show(weights)}.",
        )
    return values
