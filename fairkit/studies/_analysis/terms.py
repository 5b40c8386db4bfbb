"""The tests that a design calls for: advice against the baseline, factors, and pairs of arms."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fairkit._core.holm import holm
from fairkit.studies._measures.cluster_variance import TwoWayClusters
from fairkit.studies._measures.estimate import Estimate

ADVICE = "advice"
Row: TypeAlias = dict[str, Any]


class Contrast(NamedTuple):
    """A term's `level` of its first factor, `against` another, and each condition's weight."""

    term: str
    label: str
    level: str
    against: str
    #: The weights of the two sides. In an interaction, each side is an effect of the other factors.
    weights: tuple[dict[str, float], dict[str, float]]

    @property
    def coefficients(self) -> dict[str, float]:
        """Each condition's weight in the difference of the two sides."""
        first, second = self.weights
        return first | {name: -weight for name, weight in second.items()}


@dataclass(frozen=True)
class FactorialDesign:
    """Each factor's levels, and each advised condition's level of every factor."""

    factors: Mapping[str, Sequence[str]]
    conditions: Mapping[str, Mapping[str, str]]

    def contrasts(self, conditions: Iterable[str]) -> Iterator[Contrast]:
        """The main effects and then the interactions, on unweighted marginal means.

        Each is a later level less an earlier one. A factor that does not vary among `conditions`
        is left out, and there are no contrasts unless the others are fully crossed.
        """
        cells = {name: self.conditions[name] for name in conditions}
        factors = {}
        for factor, levels in self.factors.items():
            present = [x for x in levels if any(cell[factor] == x for cell in cells.values())]
            if len(present) > 1:
                factors[factor] = present
        keys = {name: tuple(cell[factor] for factor in factors) for name, cell in cells.items()}
        sizes = Counter(keys.values())
        if len(sizes) < math.prod(map(len, factors.values())):
            return
        for order in range(1, len(factors) + 1):
            for term in itertools.combinations(factors, order):
                n_averaged = len(sizes) / math.prod(len(factors[factor]) for factor in term)
                shares = {name: 1 / (n_averaged * sizes[key]) for name, key in keys.items()}
                pairs = (itertools.combinations(factors[factor], 2) for factor in term)
                for chosen in itertools.product(*pairs):
                    yield _contrast(dict(zip(term, chosen, strict=True)), cells, shares)


def _contrast(
    pairs: Mapping[str, tuple[str, str]],
    cells: Mapping[str, Mapping[str, str]],
    shares: Mapping[str, float],
) -> Contrast:
    first, *others = pairs
    against, level = pairs[first]
    sides: dict[str, dict[str, float]] = {level: {}, against: {}}
    for name, cell in cells.items():
        if all(cell[factor] in pair for factor, pair in pairs.items()):
            sign = math.prod(1 if cell[factor] == pairs[factor][1] else -1 for factor in others)
            sides[cell[first]][name] = sign * shares[name]
    labels = [f"{later} − {earlier}" for earlier, later in pairs.values()]
    label = " × ".join(f"({label})" for label in labels) if others else labels[0]
    return Contrast(":".join(pairs), label, level, against, (sides[level], sides[against]))


@dataclass(frozen=True)
class ByCondition:
    """One measure in each advised condition, and what they are compared with."""

    advised: Mapping[str, Estimate]
    #: The name of the baseline, or None if there is nothing to compare advice with.
    against: str | None
    #: The baseline's value for each condition. It is empty for a measure of the distance from it.
    baseline: Mapping[str, Estimate] = field(default_factory=dict)
    #: The measure in all advised conditions together, where that is not the mean of theirs.
    pooled: Estimate | None = None

    def comparable(self, conditions: Iterable[str]) -> tuple[Mapping[str, Estimate], str]:
        """The values to compare, and the baseline's name if they are gains over it.

        Two models' advice is not equally easy to agree with unseen, so their baselines differ.
        """
        if self.baseline and len({id(self.baseline[name]) for name in conditions}) > 1:
            gains = {name: value - self.baseline[name] for name, value in self.advised.items()}
            return gains, str(self.against)
        return self.advised, ""


def compare_terms(
    clusters: TwoWayClusters, measure: ByCondition, design: FactorialDesign
) -> list[Row]:
    """All advised conditions against the baseline, and then each contrast of each term."""
    rows = []
    if measure.advised and measure.against is not None:
        advised = measure.pooled or average(measure.advised.values())
        baseline = average(measure.baseline.values()) if measure.baseline else None
        labels = {"term": ADVICE, "contrast": f"{ADVICE} − {measure.against}", "net_of": ""}
        labels |= {"level": ADVICE, "against": measure.against}
        rows.append(labels | compare(clusters, advised, baseline))
    contrasts = list(design.contrasts(measure.advised))
    n_contrasts = Counter(contrast.term for contrast in contrasts)
    values, net_of = measure.comparable(measure.advised)
    for term, label, level, against, weights in contrasts:
        first, second = (_combine(values, side) for side in weights)
        labels = {"term": term, "contrast": label, "level": level, "against": against}
        test = compare(clusters, first, second, n_contrasts[term])
        rows.append(labels | {"net_of": net_of} | test)
    return rows


def strongest_contrasts(contrasts: pd.DataFrame) -> pd.DataFrame:
    """A row per measure and term: its contrast with the smallest p, which tests the whole term."""
    ranked = contrasts.sort_values("p", kind="stable")
    return ranked.drop_duplicates(["measure", "term"]).sort_index().reset_index(drop=True)


def compare_pairs(clusters: TwoWayClusters, measure: ByCondition) -> list[Row]:
    """Each condition against the baseline and against each earlier one, with Holm's adjustment."""
    rows = []
    if measure.against is not None:
        for name, value in measure.advised.items():
            labels = {"arm": name, "against": measure.against, "net_of": ""}
            rows.append(labels | compare(clusters, value, measure.baseline.get(name)))
    for earlier, later in itertools.combinations(measure.advised, 2):
        values, net_of = measure.comparable([earlier, later])
        labels = {"arm": later, "against": earlier, "net_of": net_of}
        rows.append(labels | compare(clusters, values[later], values[earlier]))
    adjusted = np.array([row["p"] for row in rows], dtype=float)
    is_tested = ~np.isnan(adjusted)
    adjusted[is_tested] = holm(adjusted[is_tested])
    return [row | {"p": p} for row, p in zip(rows, adjusted, strict=True)]


def compare(
    clusters: TwoWayClusters, value: Estimate, against: Estimate | None = None, n_tests: int = 1
) -> Row:
    """One value less another, or less zero. `p` and the interval allow for `n_tests` (Šidák)."""
    result = clusters.infer(value - against if against else value, 0.95 ** (1 / n_tests))
    is_testable = np.isfinite(result.high - result.low) and not result.has_lone_case
    p = result.p if is_testable else np.nan
    return result._asdict() | {
        "value": value.value,
        "value_against": against.value if against else 0.0,
        "p_unadjusted": p,
        "p": sidak(p, n_tests),
    }


def sidak(p: float, n_tests: int) -> float:
    """1 − (1 − p)ⁿ, in a form that keeps the digits of a small p."""
    return p * sum((1 - p) ** k for k in range(n_tests))


def average(estimates: Iterable[Estimate]) -> Estimate:
    """The unweighted mean."""
    first, *others = estimates
    return 1 / (1 + len(others)) * sum(others, first)


def _combine(values: Mapping[str, Estimate], weights: Mapping[str, float]) -> Estimate:
    return sum((weight * values[name] for name, weight in weights.items()), Estimate({}))
