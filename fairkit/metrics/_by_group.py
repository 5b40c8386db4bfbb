"""Any metric by group, with bootstrap intervals.

A sample is how often it holds each distinct row. The usual metrics are weighted sums, so they are
computed for all samples at once. Any other function is called on each sample.
"""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context

from fairkit._core.checks import show
from fairkit._core.exceptions import InputError, Parameter
from fairkit._core.groups import Groups, group_index
from fairkit._core.typing import Array
from fairkit.metrics._weighted_sums import FORMULAS

Metric = Callable[..., Any]
_DRAWN_AT_ONCE = 2_000_000


def metric_table(
    rows: "GroupRows",
    groups: Groups,
    metrics: Mapping[str, Metric] | Metric,
    n_boot: int,
    confidence: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A row for each group: its count, its metrics, and then their intervals."""
    metrics, table = _checked(metrics, rows.is_weighted), []
    parts = np.split(np.argsort(groups.codes, kind="stable"), groups.sizes().cumsum()[:-1])
    for group, positions in zip(groups.names, parts, strict=True):
        own = rows.take(positions)
        values: dict[str, Any] = {"count": len(positions)}
        for name, metric in metrics.items():
            try:
                values[name] = own.evaluate(metric)
            except Exception as error:
                error.add_note(
                    f"This was raised by the metric {show(name)} in group {show(group)}."
                )
                raise
        if n_boot:
            numbers = {name: m for name, m in metrics.items() if isinstance(values[name], Real)}
            for name, draws in own.bootstrap(numbers, values, n_boot, rng).items():
                values[f"{name}_low"], values[f"{name}_high"] = percentiles(draws, confidence)
        table.append(values)
    return pd.DataFrame(table, group_index(groups.names, groups.columns))


def percentiles(draws: Array, confidence: float) -> Array:
    """The central interval of bootstrap samples, which are on the first axis."""
    tails = [(1 - confidence) / 2, (1 + confidence) / 2]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all may be NaN
        # With few samples, the default quantiles would lie too far in.
        return np.nanquantile(draws, tails, axis=0, method="weibull")


def _checked(metrics: Mapping[str, Metric] | Metric, is_weighted: bool) -> Mapping[str, Metric]:
    if callable(metrics):
        metrics = {getattr(getattr(metrics, "func", metrics), "__name__", "metric"): metrics}
    if not (isinstance(metrics, Mapping) and metrics and all(map(callable, metrics.values()))):
        wanted = " must map names to functions, as in {'accuracy': accuracy_score}"
        raise InputError(Parameter("metrics"), f"{wanted}; got {show(metrics)}.")
    for name, metric in metrics.items() if is_weighted else ():
        try:
            inspect.signature(metric).bind_partial(sample_weight=None)
        except TypeError:
            raise InputError(
                *(Parameter("metrics"), f": {show(name)} takes no ", Parameter("sample_weight")),
                ". Give it that parameter, or report it without weights.",
            ) from None
    return metrics


class GroupRows:
    """True values, predictions and, perhaps, weights."""

    def __init__(self, y_true: Array, y_pred: Array, weights: Array | None) -> None:
        if len(y_true) != len(y_pred):
            raise InputError(f"y_true has {len(y_true):,} rows but y_pred has {len(y_pred):,}.")
        self._y_true, self._y_pred, self._weights = y_true, y_pred, weights
        self.is_weighted = weights is not None

    def take(self, rows: Array) -> "GroupRows":
        """Some of the rows."""
        weights = None if self._weights is None else self._weights[rows]
        return GroupRows(self._y_true[rows], self._y_pred[rows], weights)

    def evaluate(self, metric: Metric) -> Any:
        """A metric of these rows."""
        weights = {"sample_weight": self._weights} if self.is_weighted else {}
        return metric(self._y_true, self._y_pred, **weights)

    def bootstrap(
        self,
        metrics: Mapping[str, Metric],
        values: Mapping[str, float],
        n_boot: int,
        rng: np.random.Generator,
    ) -> dict[str, Array]:
        """Each metric in each sample; NaN where it is undefined. `values` are those of all rows."""
        rows, counts = self._distinct_rows()
        weights = 1.0 if self._weights is None else self._weights[rows]
        found: dict[str, list[Any]] = {name: [] for name in metrics}
        # A sample can lack a label. The rows themselves have already had their warnings.
        with (
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
            config_context(skip_parameter_validation=True),
        ):
            formulas = {
                name: self._formula(metric, rows, counts * weights, values[name])
                for name, metric in metrics.items()
            }
            for samples in _draw(counts, n_boot, rng):
                for name, metric in metrics.items():
                    if (formula := formulas[name]) is not None:
                        found[name] += list(formula(samples * weights))
                    else:
                        found[name] += [self._or_nan(metric, rows.repeat(own)) for own in samples]
        return {name: np.array(draws, dtype=float) for name, draws in found.items()}

    def _distinct_rows(self) -> tuple[Array, Array]:
        """The first of each set of equal rows, and the size of that set."""
        columns = [self._y_true, self._y_pred, *([] if self._weights is None else [self._weights])]
        if any(column.ndim > 1 for column in columns):
            return np.arange(len(self._y_true)), np.ones(len(self._y_true), dtype=int)
        keys = np.zeros(len(self._y_true), dtype=np.int64)
        for column in columns:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
            keys = pd.factorize(keys * len(distinct) + codes)[0]
        return np.unique(keys, return_index=True, return_counts=True)[1:]

    def _formula(
        self, metric: Metric, rows: Array, weights: Array, value: float
    ) -> Callable[[Array], Array] | None:
        """The metric as a function of the rows' weights, if it is one of the usual ones."""
        function, options = metric, {}
        if isinstance(metric, functools.partial) and not metric.args:
            function, options = metric.func, metric.keywords
        package = str(getattr(function, "__module__", "")).partition(".")[0]
        formula = FORMULAS.get(f"{package}.{getattr(function, '__name__', '')}")
        if formula is None or self._y_true.ndim > 1 or self._y_pred.ndim > 1:
            return None
        bound = functools.partial(formula, self._y_true[rows], self._y_pred[rows], **options)
        try:
            # This also holds the formula to the library's version of the metric.
            agrees = np.isclose(bound(weights[None])[0], value, rtol=1e-6, atol=1e-12)
        except (TypeError, NotImplementedError):  # an option that the formula lacks
            return None
        return bound if agrees else None

    def _or_nan(self, metric: Metric, rows: Array) -> float:
        try:
            return self.take(rows).evaluate(metric)
        except (ValueError, ZeroDivisionError):
            return np.nan


def _draw(counts: Array, n_boot: int, rng: np.random.Generator) -> Iterator[Array]:
    """Batches of bootstrap samples, each a row that counts the distinct rows."""
    n_rows, step = counts.sum(), max(1, _DRAWN_AT_ONCE // len(counts))
    for start in range(0, n_boot, step):
        size = min(step, n_boot - start)
        if len(counts) < n_rows:
            yield rng.multinomial(n_rows, counts / n_rows, size)
        else:  # the same distribution, several times faster
            drawn = rng.integers(n_rows, size=(size, n_rows))
            yield np.array([np.bincount(own, minlength=n_rows) for own in drawn])
