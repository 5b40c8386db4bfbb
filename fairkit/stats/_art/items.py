"""The check that subjects share a sample of items, over which ART cannot generalise."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.typing import Array
from fairkit.stats._art.design import Design
from fairkit.stats._diagnostics.clusters import cluster_effect_p
from fairkit.stats._levels import level_means

_FEWEST_ITEMS = 4
_FEWEST_SUBJECTS_AN_ITEM = 3


class Items(NamedTuple):
    """A column, and the p of the test that its values' means in a cell do not differ."""

    column: Hashable
    p: float


def find_items(design: Design) -> Items:
    """Test each other column that is laid out as items are. p is NaN if there is none."""
    trials, found = design.trials, []
    if trials.subject is not None and len(trials.subject_ids) < len(trials.subject):
        used = [design.dv, *design.factors]
        slot = pd.factorize(trials.slot)[0]
        for name, column in design.table.items():
            if name not in used:
                labels = column.astype(str) if column.dtype == object else column
                item = pd.factorize(labels, use_na_sentinel=False)[0]
                found.append(Items(name, _item_effect_p(trials, slot, item)))
    found = [test for test in found if not np.isnan(test.p)]
    if not found:
        return Items(None, np.nan)
    best = min(found, key=lambda test: test.p)
    return Items(best.column, min(best.p * len(found), 1))


def _item_effect_p(trials: Design, slot: Array, item: Array) -> float:
    n_rows, n_items, n_cells = len(item), item.max() + 1, trials.cell.max() + 1
    if not _FEWEST_ITEMS <= n_items <= n_rows / _FEWEST_SUBJECTS_AN_ITEM:
        return np.nan
    # A subject meets an item once in a cell, or else meets every one of its items again.
    meetings = np.bincount(pd.factorize(slot * n_items + item)[0])
    is_regular = np.bincount(meetings).max() >= 0.9 * len(meetings)
    n_met = len(pd.unique(trials.unit * n_items + item))
    is_shared = n_met >= max(_FEWEST_SUBJECTS_AN_ITEM * n_items, 1.5 * len(trials.subject_ids))
    pair = pd.factorize(item * n_cells + trials.cell)[0]
    n_pairs = pair.max() + 1
    has_trials = len(meetings) > 1.1 * (slot.max() + 1)
    if not (is_regular and is_shared) or (not has_trials and n_pairs > n_items * n_cells / 2):
        return np.nan

    residuals, modelled = stats.rankdata(trials.response), slot if has_trials else trials.unit
    for level in (trials.cell, modelled):
        residuals = residuals - level_means(residuals, level)
    df_used, df = modelled.max() + 1, n_pairs - n_cells
    if n_pairs == n_items * n_cells:  # what an item adds to every cell alike cancels out
        residuals = residuals - level_means(residuals, item)
        df_used, df = df_used + n_items - 1, df - n_items + 1
    return cluster_effect_p(residuals, pair, df_used, df)
