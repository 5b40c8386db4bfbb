"""Limits on a sample's rates that keep the population's gap within the tolerance.

Two arguments are used, and neither cares that the rule is chosen on the same rows. Both hold for
any ranking that was fixed beforehand, and so for one that orders tied rows by their draws.

*Every threshold at once.* By the Dvoretzky-Kiefer-Wolfowitz inequality, the worst error of a
rate over all thresholds, and so over all mixtures, has at most a Rayleigh tail.

*Ranges fixed beforehand.* Pilot rows give each group a range of rates. Among the other rows,
a threshold whose sample rate is in a fixed range has its true rate between two order
statistics, whichever threshold is taken. Their errors are near normal, and much smaller.

The constants below only share out the rows and the risk. Any values keep the guarantee.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf, ndtr

from fairkit._core.checks import show
from fairkit._core.constraints import SELECTION, Constraint
from fairkit._core.counts import RATES, ConfusionCounts
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.parallel import RandomState
from fairkit._core.scored import ScoredRows
from fairkit._core.splitting import stratified_split
from fairkit._core.typing import Array

# The pilot takes this many rows, but from a tenth to a quarter of all.
_PILOT_ROWS = 1_000
# The part of the risk that is kept for the first argument, in case ties defeat the second.
_RESERVE = 0.04
# A group's allowance is this much wider on the side of the window that it does not press on, so
# that nearly all of the risk is spent where it buys something. Few rows leave room only for the
# later factors.
_FAR_SIDES = (2.0, 1.5, 1.0)
# Allowances may take this much of the tolerance. Past it, hardly any rule is left to choose from.
_MOST_OF_TOLERANCE = 0.95
_AMPLE = 0.75

Tail = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True)
class GapConfidenceBound:
    """That the population's gap is within the tolerance, with at least this confidence."""

    #: Of the rows that choose the rule, under any decisions.
    counts: ConfusionCounts
    constraint: Constraint
    tolerance: float
    confidence: float

    def __post_init__(self) -> None:
        if (self.counts.weight != self.counts.rows).any():
            raise ValueError(
                "confidence holds for rows drawn at random from the population, so it cannot "
                "take a sample_weight that varies. Leave out one of the two."
            )

    def split(self, rows: ScoredRows, random_state: RandomState) -> tuple[ScoredRows, ScoredRows]:
        """The pilot rows, and the others."""
        if self._sizes().min() < 2:
            self._check_enough_rows(2.0, self.tolerance)
        # Stratifying on labels would skew a selection rate, which is taken over both.
        by_label = SELECTION not in self.constraint.rates
        strata = rows.groups.codes * 2 + (rows.actual & by_label)
        share = np.clip(_PILOT_ROWS / self._sizes().sum(), 0.1, 0.25)
        main, pilot = stratified_split(strata, share, random_state)
        return rows.take(pilot), rows.take(main)

    def ranges(
        self, counts: ConfusionCounts, pilot_rates: Array, capacity: float | None
    ) -> tuple[Array, Array]:
        """Each group's lowest and highest rate on the rows behind `counts`.

        The window is centred on the pilot's rates.
        """
        slope, offset = self.constraint.window(self.tolerance)
        middle = (pilot_rates.min() + pilot_rates.max()) / 2
        sizes = _size(counts, self.constraint.rates[0])
        if capacity is not None and self.constraint.rates == (SELECTION,):
            # The bottom of the window must leave room for the top.
            middle = min(middle, capacity)
        start = (2 * middle - offset) / (1 + slope)
        end = slope * start + offset
        is_high = pilot_rates > (pilot_rates.min() + pilot_rates.max()) / 2
        risk, width = (1 - self.confidence) * (1 - _RESERVE), (slope - 1) * 0.5 + offset
        for far in _FAR_SIDES:
            sides = np.where([is_high, ~is_high], 1, far)
            units = _allowances(1 / np.sqrt(sizes), slope, risk, _normal_sum_tail, sides)
            # Enough rows are judged at a rate of one half, or a rule at 0 or 1 would always pass.
            if (noise := units.sum(axis=0).max() / 2) <= _AMPLE * width:
                break
        self._check_enough_rows(noise, width)
        noisiest = np.clip(0.5, start, end)
        # A threshold lies halfway between two rows, which adds half a row to the error.
        above, below = units * np.sqrt(max(noisiest * (1 - noisiest), 0)) + 0.5 / sizes
        # No true rate lies outside [0, 1], so an edge out there needs no allowance.
        lows = start + below if start > 0 else np.zeros_like(below)
        return lows, end - above if end < 1 else np.ones_like(above)

    def for_any_thresholds(self, counts: ConfusionCounts) -> Array:
        """Each group's allowance on one rate, wherever the window lies."""
        errors = 0.5 / np.sqrt(_size(counts, self.constraint.rates[0]))
        slope, risk = self.constraint.window(self.tolerance)[0], (1 - self.confidence) * _RESERVE
        return _allowances(errors, slope, risk, _rayleigh_sum_tail)[0]

    def for_mixtures(self, counts: ConfusionCounts) -> Array:
        """An allowance for each measure (rows) and group."""
        constraint = self.constraint
        risk = (1 - self.confidence) / len(constraint.rates)
        by_rate = {
            rate: _allowances(0.5 / np.sqrt(_size(counts, rate)), 1.0, risk, _rayleigh_sum_tail)[0]
            for rate in constraint.rates
        }
        found = np.array(
            [sum(share * by_rate[rate] for rate, share in m.items()) for m in constraint.measures]
        )
        self._check_enough_rows(2 * found.max(), self.tolerance)
        return found

    def for_multipliers(self) -> Array:
        """The same for a rule with a few multipliers, which bring the rates to their limits.

        As the rows grow the multipliers settle, and the error becomes that of a fixed rule: normal.
        A pair's measured gap is at most the window's width w less the allowance a. So its true gap
        passes the near edge if the error exceeds a, and the far edge only if it exceeds 2w − a.
        """
        constraint = self.constraint
        slope, offset = constraint.window(self.tolerance)
        width, risk = (slope - 1) * 0.5 + offset, (1 - self.confidence) / len(constraint.measures)

        def tail(a: Array, b: Array, bound: Array) -> Array:
            far = np.maximum(2 * width - bound, bound)
            # Each pair is counted in both orders.
            return (_normal_sum_tail(a, b, bound) + _normal_sum_tail(a, b, far)) / 2

        found = []
        for measure in constraint.measures:
            variances = sum(share**2 / _size(self.counts, rate) for rate, share in measure.items())
            found.append(_allowances(np.sqrt(variances) / 2, slope, risk, tail)[0])
        self._check_enough_rows(2 * np.max(found), width)
        return np.array(found)

    def _check_enough_rows(self, noise: float, width: float) -> None:
        """Refuse allowances of `noise` in all, if they leave no room in a window this wide."""
        if noise <= _MOST_OF_TOLERANCE * width:
            return
        if self.tolerance == 0:
            raise InputError(
                "No number of rows can guarantee ",
                Parameter("tolerance", 0),
                "; use a positive tolerance.",
            )
        n, sizes = int(self.counts.rows.sum()), self._sizes()
        # Noise falls with the root of the rows. This many leave a quarter of the tolerance to use.
        needed = float(f"{n * (noise / (_AMPLE * width)) ** 2:.2g}")
        raise InputError(
            f"{n:,} rows are too few to guarantee tolerance={self.tolerance} with "
            f"confidence={self.confidence}: about {needed:,.0f} are needed among the rows that "
            f"choose the rule. Group {show(self.counts.names[sizes.argmin()])} has only "
            f"{sizes.min():,.0f} that count. Add rows, merge small groups, or loosen the "
            "tolerance.",
            rows_needed=int(needed),
        )

    def _sizes(self) -> Array:
        return np.min([_size(self.counts, rate) for rate in self.constraint.rates], axis=0)


def _size(counts: ConfusionCounts, rate: str) -> Array:
    """How many rows of each group a rate is taken over."""
    return counts.weight[:, RATES[rate][1]].sum(axis=1)


def _allowances(
    errors: Array, slope: float, risk: float, tail: Tail, sides: Array | float = 1.0
) -> Array:
    """Allowances above and below each group's rate that no pair's errors exceed, but for `risk`.

    `tail` gives the chance that two errors of given scales add up to more than a bound. `sides`
    widens some allowances against the others.
    """
    shape = errors.copy()
    # Only sums over two groups count, so the two noisiest can share alike.
    noisiest = np.argsort(errors)[-2:]
    shape[noisiest] = errors[noisiest].mean()
    shapes = np.array([shape, shape]) * sides
    kinds, counts = np.unique(np.column_stack([errors, *shapes]), axis=0, return_counts=True)
    n_pairs = np.outer(counts, counts) - np.diag(counts)
    higher, lower = kinds[:, None, :], slope * kinds[None, :, :]

    def excess_risk(factor: float) -> float:
        bound = factor * (higher[..., 1] + lower[..., 2])
        return float((n_pairs * tail(higher[..., 0], lower[..., 0], bound)).sum() - risk)

    return shapes * brentq(excess_risk, 0, 100)


def _normal_sum_tail(a: Array, b: Array, bound: Array) -> Array:
    """P(X + Y > bound) for independent normal variables of scales `a` and `b`."""
    return ndtr(-bound / np.hypot(a, b))


def _rayleigh_sum_tail(a: Array, b: Array, bound: Array) -> Array:
    """P(X + Y > bound) for independent Rayleigh variables of scales `a` and `b`."""
    both = np.hypot(a, b)
    z = bound / both
    alone = a**2 * np.exp(-((bound / a) ** 2) / 2) + b**2 * np.exp(-((bound / b) ** 2) / 2)
    split = erf(z * b / a / np.sqrt(2)) + erf(z * a / b / np.sqrt(2))
    return (alone + np.sqrt(np.pi / 2) * a * b * z * np.exp(-(z**2) / 2) * split) / both**2
