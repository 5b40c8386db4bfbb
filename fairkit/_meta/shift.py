"""Telling a column whose unit or coding has changed from one that has merely drifted.

Drift moves values about within and near what training saw, and brings a new label now and then.
A new unit multiplies every value, and a new coding replaces labels. A column's *profile* is the
plain dict of training figures that these checks need.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.checks import listing
from fairkit._core.typing import Array

Profile: TypeAlias = dict[str, Any]

# The chance at which the rows of a batch count as more than bad luck.
_LEVEL = 1e-4
_TAIL = 0.005
_QUANTILES = (0, _TAIL, 0.1, 0.25, 0.5, 0.75, 0.9, 1 - _TAIL, 1)
# Most changes of unit are by ten or more: percent, cents, thousands, months.
_ORDER_OF_MAGNITUDE = 10
# Whole numbers are codes if they are few and small. Years are not.
_MOST_CODES, _LARGEST_CODE = 12, 100
# A change of coding touches at least this share of the rows.
_RECODED = 0.2
_FEWEST_ROWS = 10


def profile_of(column: pd.Series) -> Profile:
    """The figures of a training column."""
    values = column.dropna()
    profile: Profile = {}
    is_number = pd.api.types.is_numeric_dtype(values)
    if is_number:
        values = values.astype(float)
    shares = values.value_counts(normalize=True)
    if 1 < len(shares) <= _MOST_CODES and (not is_number or _are_codes(shares.index)):
        profile |= {"codes": shares.index.tolist(), "shares": shares.tolist()}
    # A counter, such as an id, runs on in every new table.
    if is_number and len(shares) > 1 and not len(shares) == len(values) == np.ptp(values) + 1:
        sizes = np.abs(values[values != 0])
        profile["quantiles"] = np.quantile(sizes, _QUANTILES).tolist()
        profile["sign"] = 1 if values.min() >= 0 else -1 if values.max() <= 0 else 0
    return profile


def profile_shown(labels: list[Any] | None, sizes: tuple[float, float] | None) -> Profile:
    """The little that a fitted step keeps of a column."""
    if sizes is not None:
        return {"sizes": [float(size) for size in sizes]}
    if not 1 < len(labels or ()) <= _MOST_CODES:
        return {}
    index = pd.Index(labels)
    return {"codes": labels} if index.dtype.kind not in "iuf" or _are_codes(index) else {}


def describe_shift(column: pd.Series, profile: Profile) -> str | None:
    """How a batch's column differs from training's, if its unit or coding must have changed."""
    values = column.dropna()
    if values.empty:
        return None
    if "codes" in profile and _is_recoded(values, profile):
        now = values.value_counts().loc[lambda counts: counts > 0].index[:_MOST_CODES]
        return f"held {_codes(profile['codes'])} in training, but now holds {_codes(now)}"
    if not pd.api.types.is_numeric_dtype(values):
        return None
    numbers = values.to_numpy(float)
    if "sizes" in profile and len(numbers) >= _FEWEST_ROWS:
        (low, high), size = profile["sizes"], np.median(np.abs(numbers))
        if size > _ORDER_OF_MAGNITUDE * high > 0 or size < low / _ORDER_OF_MAGNITUDE:
            side = f"about {high:,.4g} or less" if size > high else f"about {low:,.4g} or more"
            return f"was typically {side} in training, but is now typically {size:,.4g}"
    numbers = numbers[numbers != 0]
    if "quantiles" in profile and len(numbers) and _is_rescaled(numbers, profile):
        usual = (profile["sign"] or 1) * profile["quantiles"][_QUANTILES.index(0.5)]
        now = np.median(numbers if profile["sign"] else np.abs(numbers))
        return f"was typically {usual:,.6g} in training, but is now typically {now:,.6g}"
    return None


def _are_codes(values: pd.Index) -> bool:
    return bool(((values % 1 == 0) & (np.abs(values) <= _LARGEST_CODE)).all())


def _codes(values: Any) -> str:
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
    return listing(sorted(whole, key=lambda value: (isinstance(value, str), value)), _MOST_CODES)


def _is_recoded(values: pd.Series, profile: Profile) -> bool:
    is_number, codes = pd.api.types.is_numeric_dtype(values), profile["codes"]
    if len(values) < _FEWEST_ROWS and set(values) <= set(codes):
        return False  # the usual single row, at once
    now = values.astype(float if is_number else object).value_counts(normalize=True)
    unseen = now[~now.index.isin(codes)].sum()
    if is_number and len(codes) == 2 and unseen > 0.5:
        return True
    before = pd.Series(profile.get("shares", 1 / len(codes)), codes)
    is_due = (1 - before) ** len(values) < _LEVEL
    vanished = before[is_due & ~before.index.isin(now.index)].sum()
    touched = max(unseen, vanished) if "shares" in profile else unseen
    # A new coding has as many codes as the old one. A batch from one branch or month has fewer.
    if unseen and vanished and touched >= _RECODED and len(now) >= is_due.sum():
        return True
    if not is_number or "shares" not in profile or len(now) < 3 or len(values) < 100:
        return False
    # Counting from 0 in place of 1 need bring no new code where the outer codes are rare.
    moved = [before.sub(now.set_axis(now.index + step), fill_value=0) for step in (0, -1, 1)]
    as_is, *stepped = (differences.abs().sum() / 2 for differences in moved)
    return bool(as_is >= _RECODED and min(stepped) < as_is / 4)


def _is_rescaled(numbers: Array, profile: Profile) -> bool:
    least, lowest, low, quartile, median, upper_quartile, high, highest, most = profile["quantiles"]
    sizes = np.abs(numbers)
    size = np.median(sizes)
    ratio = max(size / median, median / size)

    def mostly(is_outside: Array, share: float) -> bool:
        """Whether most rows lie where this share of training's did, by more than chance."""
        n_outside, n = is_outside.sum(), len(sizes)
        return bool(n_outside > n / 2 and stats.binom.sf(n_outside - 1, n, share) < _LEVEL)

    # Even one row cannot be so far out, unless the column comes near zero anyway.
    stays_off_zero = least > median / (2 * _ORDER_OF_MAGNITUDE)
    if size > _ORDER_OF_MAGNITUDE * most or (stays_off_zero and size < least / _ORDER_OF_MAGNITUDE):
        return True
    if mostly(numbers * profile["sign"] < 0, _TAIL):
        return True
    if ratio >= 2 and (mostly(sizes > highest, _TAIL) or mostly(sizes < lowest, _TAIL)):
        return True
    # Long tails can hold a rescaled column. It keeps its shape, which a batch of only the largest
    # or the smallest cases does not.
    spread, before = np.ptp(np.log(np.quantile(sizes, [0.25, 0.75]))), upper_quartile / quartile
    keeps_shape = np.log(before) * 2 / 3 <= spread <= np.log(before) * 3 / 2
    is_far = mostly(sizes > high, 0.1) or mostly(sizes < low, 0.1)
    return bool(ratio >= 0.9 * _ORDER_OF_MAGNITUDE and keeps_shape and is_far)
