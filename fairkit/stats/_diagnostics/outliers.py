"""Outliers: responses so far from all others that they are probably mistakes."""

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.typing import Array

GROSS = 15.0
"""So many SDs are reported whatever they do to a test. Skewed data seldom reach it."""

_FAR = 7.0
_GAP = 2.0
_MOST_SHARE = 0.05


def find_outliers(deviations: Array) -> tuple[Array, float]:
    """The few positions that a wide gap parts from the rest, and their distance in its SDs."""
    size = np.abs(deviations) / max(np.abs(deviations).max(), np.finfo(float).tiny)
    most = min(max(3, int(_MOST_SHARE * len(size))), len(size) // 4)
    top = np.argpartition(-size, most)[: most + 1]
    top = top[np.argsort(-size[top], kind="stable")]
    others = np.delete(size, top)
    squares = others @ others + np.cumsum(size[top][::-1] ** 2)[::-1][1:]
    sd = np.sqrt(squares / (len(size) - np.arange(1, most + 1)))
    last, following = size[top[:-1]], size[top[1:]]
    distances = np.where((last > _GAP * following) & (sd > 0), last / np.where(sd > 0, sd, 1), 0)
    for bound in (GROSS, _FAR):
        if len(found := np.flatnonzero(distances > bound)):
            return top[: found[-1] + 1], float(distances[found[-1]])
    return top[:0], 0.0


def describe_outliers(column: pd.Series, rows: Array, distance: float) -> str:
    """A sentence that names the rows by their labels."""
    values = listing((float(f"{v:.10g}") for v in pd.to_numeric(column.iloc[rows[:5]])), 5)
    name, labels = show(column.name), listing(column.index[rows], 5)
    far = f"{distance:,.0f} SDs from similar rows"
    if len(rows) == 1:
        return f"{name} has an outlier in row {labels}: {values}, {far}."
    return f"{name} has outliers in rows {labels}: {values}, at least {far}."
