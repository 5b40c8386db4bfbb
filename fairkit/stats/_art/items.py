"""Signs that subjects answered a shared sample of items, over which ART cannot generalise."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairkit.stats._art.design import Design
from fairkit.stats._levels import level_means
from fairkit.stats._pvalues import f_tail

_FEWEST_ITEMS = 4
_FEWEST_SUBJECTS_AN_ITEM = 3


class Items(NamedTuple):
    """How far the items' means in each cell differ, as an F ratio."""

    column: Any  # None where only the order of the rows shows them
    ratio: float
    df: int
    p: float


def find_items(design: Design) -> Items | None:
    """Among the table's other columns, the likeliest to name items that differ."""
    trials = design.trials
    if trials.subject is None or len(trials.subject_ids) == len(trials.subject):
        return None
    slot = pd.factorize(trials.subject * len(design.counts) + trials.cell)[0]
    found = [
        test
        for column, item in _candidates(design, slot)
        if (test := _test_items(trials, slot, column, item))
    ]
    # The order of the rows stands in for a column only where the table has none.
    found = [test for test in found if test.column is not None] or found
    best = min(found, key=lambda test: test.p, default=None)
    return best and best._replace(p=best.p * len(found))


def _candidates(design: Design, slot: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    used = [design.dv, *design.factors]
    for name, column in design.table.items():
        if name not in used and (column.dtype != object or isinstance(column.iloc[0], str | int)):
            yield (
                name,
                pd.factorize(
                    column.astype(str) if column.dtype == object else column, use_na_sentinel=False
                )[0],
            )
    place = pd.Series(slot).groupby(slot).cumcount().to_numpy()
    if place.any() and design.n_conditions > 1:
        yield None, place


def _test_items(trials: Design, slot: np.ndarray, column: Any, item: np.ndarray) -> Items | None:
    assert trials.subject is not None
    n_rows, n_items, n_cells = len(item), item.max() + 1, trials.cell.max() + 1
    if not _FEWEST_ITEMS <= n_items <= n_rows / _FEWEST_SUBJECTS_AN_ITEM:
        return None
    # A subject meets an item once in a cell, or else meets every one of its items again.
    meetings = np.bincount(pd.factorize(slot * n_items + item)[0])
    is_regular = np.bincount(meetings).max() >= 0.9 * len(meetings)
    n_met = len(pd.unique(trials.subject * n_items + item))
    pair = pd.factorize(item * n_cells + trials.cell)[0]
    n_pairs = pair.max() + 1
    is_in_all_cells = n_pairs == n_items * n_cells
    has_trials = len(meetings) > 1.1 * (slot.max() + 1)
    is_shared = n_met >= max(_FEWEST_SUBJECTS_AN_ITEM * n_items, 1.5 * len(trials.subject_ids))
    if not (is_regular and is_shared) or (not has_trials and n_pairs > n_items * n_cells / 2):
        return None

    errors = pd.Series(trials.response).rank().to_numpy()
    for level in [slot] if has_trials else [trials.cell, trials.subject]:
        errors = errors - level_means(errors, level)
    df, df_res = n_pairs - n_cells, n_rows - (slot if has_trials else trials.subject).max() - 1
    effects = level_means(errors, pair)
    left, df_res = errors - effects, df_res - df
    if is_in_all_cells:  # what an item adds to every cell alike cancels out
        effects, df = effects - level_means(errors, item), df - n_items + 1
    if min(df, df_res) < 1 or not left.any():
        return None
    ratio = (effects @ effects / df) / (left @ left / df_res)
    return Items(column, ratio, df, float(f_tail(ratio, df, df_res)))
