"""Over time or place: each group's gap for each value of `by`, and whether the gaps differ."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from fairkit._core.constraints import SELECTION, Constraint
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import InputError, Parameter
from fairkit.auditing._impact import FAVORABLE, Impact, Rate

_MOST_CELLS = 1_000_000
# With fewer rows on either side, a segment's gap is too far from normal to be tested.
_FEWEST_TO_TEST = 5


def compare_segments(
    impact: Impact, by_kind: ConfusionCounts, codes: np.ndarray, names: list[Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each group's gap to the reference in each segment, and a row of tests for each group."""
    settings, n_groups, n = impact.settings, len(impact.labels), len(names)
    if n_groups * n > _MOST_CELLS:
        text = f" makes {n_groups * n:,} cells with the groups, and the limit is {_MOST_CELLS:,}."
        raise InputError(Parameter("by"), text, " Merge some values.")
    tally = by_kind.merge(impact.attribute.codes * n + codes, list(range(n_groups * n)))
    rows = tally.rows.sum(axis=1)
    groups = np.delete(np.arange(n_groups - 1), impact.reference)
    own = groups[:, None] * n + np.arange(n)
    other = np.broadcast_to(impact.reference * n + np.arange(n), own.shape)
    gaps, tests = [], []
    for name in Constraint(settings.constraint).rates:
        name = FAVORABLE if name == SELECTION else name
        rate, overall = impact.rate(name, tally), impact.rate(name)
        about = {"reference": str(impact.labels[impact.reference]), "rate": name}
        mine, theirs = own.ravel(), other.ravel()
        table = {
            "group": mine // n,
            **about,
            "segment": [names[i] for i in mine % n],
            "n": rows[mine],
            "reference_n": rows[theirs],
            "group_rate": rate.value[mine],
            "reference_rate": rate.value[theirs],
            **rate.gap(mine, theirs),
            "is_small": np.minimum(rate.n[mine], rate.n[theirs]) < max(settings.min_group_size, 1),
        }
        gaps.append(impact.labelled(pd.DataFrame(table)))
        large = impact.large_enough(overall)
        table = {
            "group": groups,
            **about,
            **overall.gap(groups, impact.reference),
            **_common_gap(rate, own, other, settings.tail),
            "is_small": ~np.isin(groups, large) | (impact.reference not in large),
        }
        tests.append(impact.labelled(pd.DataFrame(table)))
    return pd.concat(gaps), pd.concat(tests)


@np.errstate(all="ignore")
def _common_gap(rate: Rate, own: np.ndarray, other: np.ndarray, tail: float) -> dict[str, Any]:
    """Mantel and Haenszel's gap within segments, and Cochran's test that all segments share it."""
    n, m = rate.n[own], rate.n[other]
    p, q = np.nan_to_num(rate.value[own]), np.nan_to_num(rate.value[other])
    weight = np.nan_to_num(n * m / (n + m))
    total = weight.sum(axis=1)
    common = (weight * (p - q)).sum(axis=1) / total

    # Variances as they would be if the segments shared one gap. A rate of 0 or 1 has some too.
    pooled = (n * p + m * q + 1) / (n + m + 2)
    shift = common[:, None] / (n + m)
    variance = sum(
        np.maximum(expected * (1 - expected), 1 / (size + 4)) / size
        for expected, size in ((pooled + shift * m, n), (pooled - shift * n, m))
    )
    error = np.sqrt(np.nansum(weight**2 * variance, axis=1)) / total
    precision = np.where(np.minimum(n, m) >= _FEWEST_TO_TEST, 1 / variance, 0)
    mean = (precision * (p - q)).sum(axis=1) / precision.sum(axis=1)
    chi_sq = (precision * (p - q - mean[:, None]) ** 2).sum(axis=1)
    df = np.maximum((precision > 0).sum(axis=1) - 1, 0)
    return {
        "within_gap": common,
        "within_gap_low": np.maximum(common + ndtri(tail) * error, -1),
        "within_gap_high": np.minimum(common - ndtri(tail) * error, 1),
        "within_p": 2 * ndtr(-np.abs(common / error)),
        "chi_sq": np.where(df > 0, chi_sq, np.nan),
        "df": df,
        "p": np.where(df > 0, chdtrc(df, chi_sq), np.nan),
    }
