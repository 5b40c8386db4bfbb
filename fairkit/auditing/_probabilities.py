"""Groups that are known only as probabilities, such as race from surname and address (BISG).

With a row's probabilities p, weight w and decision y, the regression estimator solves
(Σ w p p') β = Σ w p y. A second pass sums the squared residuals for its sandwich covariance.
"""

import itertools

import narwhals as nw
import numpy as np
from scipy.special import ndtri

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.typing import Array
from fairkit.auditing._attributes import FAVORABLE, MEAN, Attribute, Segments
from fairkit.auditing._contingency import Cells
from fairkit.auditing._counting import Counter, Counts
from fairkit.auditing._estimates import RegressionMeans, columns
from fairkit.auditing._settings import Settings

NAME = "estimated group"


class ProbabilityAttribute(Attribute):
    """A group for each column of probabilities. Rows that have none are of unknown group."""

    def __init__(self, settings: Settings, is_reversed: bool) -> None:
        super().__init__([NAME], list(settings.group_probabilities), settings, is_reversed)
        self._pairs = list(itertools.combinations_with_replacement(range(len(self.groups)), 2))

    def count(self, counter: Counter) -> Counts:
        """The counts, with the sums that the estimators need."""
        table, amount, source = counter.table, counter.amount, counter.table.source
        given = [source.number(name).fill_null(0.0) for name in self.groups]
        # Rounded probabilities are scaled to add up to one. Blank ones stay zero.
        [total] = source.define(total=nw.sum_horizontal(given).clip(0.5))
        p = source.define(**{f"p{i}": column / total for i, column in enumerate(given)})

        def products(name: str, factor: nw.Expr | None, power: int) -> dict[str, nw.Expr]:
            terms = {f"{name}{i}_{j}": p[i] * p[j] for i, j in self._pairs}
            return {
                key: table.weighted(term if factor is None else term * factor, power)
                for key, term in terms.items()
            }

        sums = products("gram", None, 1)
        for i, probability in enumerate(p):
            sums[f"people{i}"] = table.weighted(probability, 0)
            if amount is not None:
                sums[f"amount{i}"] = table.weighted(probability * amount)
        counts = counter.count(sums=sums)
        gram, moment = self._normal_equations(counts, counts.decided, self._whole(counts))
        if (aliased := (gram[0].diagonal() > 0) & ~_is_estimable(gram)[0]).any():
            names = listing(itertools.compress(self.groups, aliased))
            raise InputError(
                Parameter("group_probabilities"),
                f": those of {names} keep the same proportions in every row, so these groups "
                "cannot be told apart. Add them into one column.",
            )
        coefficients = np.linalg.pinv(gram[0], hermitian=True) @ moment[0]
        fitted = nw.sum_horizontal(own * float(c) for own, c in zip(p, coefficients, strict=True))
        [fitted] = source.define(fitted=fitted if amount is None else fitted - amount)
        # The residual is the cell's decision, 0 or 1, less `fitted`. Its square has three terms.
        for order, factor in enumerate([None, fitted, fitted * fitted]):
            sums |= products(f"fitted{order}_", factor, 2)
        return counter.count(sums=sums)

    def codes(self, cells: Cells) -> Array:
        """The position of the unknown group for its cells, and zero for all others."""
        return cells.sums["unknown"].to_numpy(int) * len(self.groups)

    def sizes(self, counts: Counts, segments: Segments | None = None) -> Array:
        """The expected number of people in each group."""
        sizes, own = super().sizes(counts, segments), segments or self._whole(counts)
        for i in range(len(self.groups)):
            sizes[i] = counts.total(f"people{i}", *own).round().reshape(sizes[i].shape)
        return sizes

    @np.errstate(all="ignore")
    def estimate(
        self, counts: Counts, name: str, segments: Segments | None = None
    ) -> RegressionMeans:
        """The regression estimates, perhaps in each segment."""
        own, y, k = segments or self._whole(counts), counts.decided.astype(float), len(self.groups)
        gram, moment = self._normal_equations(counts, y, own)
        inverse = np.linalg.pinv(gram, hermitian=True)
        value = np.einsum("sgh,sh->sg", inverse, moment) + counts.centre
        if name == FAVORABLE and self._is_reversed:
            value = 1 - value

        # Residuals are from the fit to all rows, less their mean in the segment.
        plain, first, second = (self._matrices(counts, f"fitted{order}_") for order in range(3))
        weight = _add_up(plain, own).sum(axis=(1, 2))
        shift = _add_up(y[:, None, None] * plain - first, own).sum(axis=(1, 2)) / weight
        y = (y - np.nan_to_num(shift)[own[0]])[:, None, None]
        meat = _add_up(y**2 * plain - 2 * y * first + second, own)
        design = inverse @ _add_up(plain, own) @ inverse
        pooled = design * (meat.sum(axis=(1, 2)) / weight)[:, None, None]
        is_estimable = _is_estimable(gram)
        n = np.where(is_estimable, 1 / np.einsum("sgg->sg", design), 0)
        # As n / (n − 1) does for the variance of a mean.
        inflation = np.where(n > 1 + 1e-9, np.sqrt(n / (n - 1)), np.nan)
        robust = inverse @ meat @ inverse * inflation[:, :, None] * inflation[:, None, :]

        known = super().estimate(counts, name, own)
        value = np.vstack([np.where(is_estimable, value, np.nan).T, known.value[k]])
        n = np.vstack([n.T, known.n[k]])
        padding = ((0, 1), (0, 1), (0, 0))
        robust, pooled = (
            np.pad(matrix.transpose(1, 2, 0), padding, constant_values=np.nan)
            for matrix in (robust, pooled)
        )
        if segments is None:
            value, robust, pooled, n = (array[..., 0] for array in (value, robust, pooled, n))
        return RegressionMeans(value, robust, pooled, n, self.settings.tail, is_rate=name != MEAN)

    @np.errstate(all="ignore")
    def weighted_estimates(self, counts: Counts, reference: int) -> dict[str, Array]:
        """The columns of the weighted estimator, Σ w p y / Σ w p."""
        y = counts.decided != (self._is_reversed and not self.settings.is_amount)
        gram, moment = self._normal_equations(counts, y, self._whole(counts))
        weight = gram[0].sum(axis=1)
        value = moment[0] / weight + counts.centre
        if self.settings.is_amount:
            table = {"weighted_mean": value, "weighted_mean_gap": value - value[reference]}
        else:
            # Each row's influence on the log ratio gives the delta method's variance.
            influence = (y[:, None] - value) / (weight * value)
            outer = influence[:, :, None] * influence[:, None, :]
            covariance = (outer * self._matrices(counts, "fitted0_")).sum(axis=0)
            own = covariance.diagonal()
            variance = np.maximum(own + own[reference] - 2 * covariance[reference], 0)
            factor = np.exp(-ndtri(self.settings.tail) * np.sqrt(variance))
            ratio = value / (value[reference] or np.nan)
            table = {"weighted_favorable_rate": value}
            table |= columns("weighted_impact_ratio", (ratio, ratio / factor, ratio * factor))
        return {name: np.append(values, np.nan) for name, values in table.items()}

    def _whole(self, counts: Counts) -> Segments:
        return np.zeros(len(counts.cells), dtype=int), 1

    def _matrices(self, counts: Counts, name: str) -> Array:
        """A symmetric matrix of sums for each cell."""
        k = len(self.groups)
        matrices = np.empty((len(counts.cells), k, k))
        for i, j in self._pairs:
            matrices[:, i, j] = matrices[:, j, i] = counts.cells.sums[f"{name}{i}_{j}"]
        return matrices

    def _normal_equations(
        self, counts: Counts, y: Array, segments: Segments
    ) -> tuple[Array, Array]:
        gram = self._matrices(counts, "gram")
        if self.settings.is_amount:
            moment = counts.cells.sums[[f"amount{i}" for i in range(len(self.groups))]].to_numpy()
        else:
            moment = y[:, None] * gram.sum(axis=2)  # since the probabilities add up to one
        return _add_up(gram, segments), _add_up(moment, segments)


def _add_up(values: Array, segments: Segments) -> Array:
    totals = np.zeros((segments[1], *values.shape[1:]))
    np.add.at(totals, segments[0], values)
    return totals


def _is_estimable(gram: Array) -> Array:
    """Which coefficients the normal equations of each segment determine."""
    projection = np.linalg.pinv(gram, 1e-12, hermitian=True) @ gram
    return np.einsum("sgg->sg", projection) > 1 - 1e-3
