"""Coarsened exact matching: strata of rows with the same bins, and their weights."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer, listing, show
from fairkit._core.frames import Names, as_frame, as_names, check_roles, level_codes, numbers
from fairkit._core.typing import Array, Features

MAX_BINS = 100_000


def coarsened_exact_matching(
    data: Features,
    *,
    treatment: Hashable,
    bins: Mapping[Any, int | str | Sequence[float]] | None = None,
    exact: Names = None,
    treated: Any = None,
) -> pd.DataFrame:
    r"""Match treated and control rows that agree on coarsened covariates, as R's MatchIt does.

    Rows with the same bins and the same exact values form a stratum, which is kept if it has
    both treated and control rows.

    Read more in the :doc:`guide </guides/matching>`.

    Parameters
    ----------
    data : DataFrame
        A row per unit. Missing values in the columns used are refused, never dropped.
    treatment : column name
        A column with two values.
    bins : dict, optional
        For each numeric covariate, a number of equal-width bins over its range, "sturges" for
        MatchIt's default number, "q4" for quartiles (or any other number of quantiles), or a list
        of cut points. A value on a cut point goes to the upper bin, and the outer bins are
        unbounded.
    exact : column name or list of names, optional
        Covariates that must agree as they are.
    treated : optional
        The value of `treatment` that marks treated rows, where that is not 1 or True.

    Returns
    -------
    DataFrame
        On the index of `data`: ``matched``; ``subclass``, the stratum's number from 1, missing
        where unmatched; and ``weight``, for the average effect on the treated (ATT). Unmatched
        rows weigh 0 and matched treated rows 1; controls are weighted to mirror them.

    See Also
    --------
    matching_balance, closest_pairs

    Notes
    -----
    A control in stratum :math:`s` weighs :math:`(T_s / C_s)(C / T)`, where :math:`T_s` and
    :math:`C_s` count its treated and control rows, and :math:`T` and :math:`C` all matched ones.

    References
    ----------
    Iacus, King and Porro (2012). Causal inference without balance checking: coarsened exact
    matching. Political Analysis 20.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import coarsened_exact_matching
    >>> homes = pd.DataFrame({"treated": [1, 0, 0, 1, 0, 1], "beds": [1, 1, 2, 3, 4, 6]})
    >>> coarsened_exact_matching(homes, treatment="treated", bins={"beds": [3, 5]})
       matched  subclass  weight
    0     True         1    1.00
    1     True         1    0.75
    2     True         1    0.75
    3     True         2    1.00
    4     True         2    1.50
    5    False      <NA>    0.00
    """
    table = as_frame(data)
    is_treated = _treated_rows(table, treatment, treated)
    bins, exact = {} if bins is None else bins, as_names(table, exact)
    _check_covariates(treatment, bins, exact)
    codes = [_coarsen(numbers(table, name, "bins"), name, rule) for name, rule in bins.items()]
    codes += [level_codes(table, name, "exact")[0] for name in exact]
    stratum = pd.DataFrame(dict(enumerate(codes))).groupby(list(range(len(codes)))).ngroup()
    stratum = stratum.to_numpy()

    n_treated, n_controls = np.bincount(stratum, is_treated), np.bincount(stratum, ~is_treated)
    kept = (n_treated > 0) & (n_controls > 0)
    if not kept.any():
        raise ValueError(
            f"No rows match: none of the {len(kept):,} strata has both treated and control rows. "
            "Use fewer bins, or fewer columns in exact."
        )
    control_weight = n_treated / np.maximum(n_controls, 1)
    control_weight *= n_controls[kept].sum() / n_treated[kept].sum()
    matched = kept[stratum]
    matches = pd.DataFrame(
        {
            "matched": matched,
            "subclass": pd.arrays.IntegerArray(np.cumsum(kept)[stratum], ~matched),
            "weight": matched * np.where(is_treated, 1.0, control_weight[stratum]),
        },
        index=table.index,
    )
    matches.attrs.update(covariates=[*bins, *exact], treatment=treatment, treated=treated)
    return matches


def read_matching(
    data: Features, matches: pd.DataFrame, treatment: Hashable, covariates: Names, treated: Any
) -> tuple[pd.DataFrame, Array, list[Any]]:
    """The table, its treated rows and the covariates, by default as `matches` remembers them."""
    table = as_frame(data)
    if not {"subclass", "weight"} <= set(getattr(matches, "columns", ())):
        raise ValueError("matches must be the result of coarsened_exact_matching.")
    if not matches.index.equals(table.index):
        raise ValueError(
            f"matches ({len(matches):,} rows) is not on the index of data ({len(table):,} rows). "
            "Give the table that was matched, in the same order."
        )
    treatment = matches.attrs.get("treatment") if treatment is None else treatment
    treated = matches.attrs.get("treated") if treated is None else treated
    names = as_names(table, matches.attrs.get("covariates") if covariates is None else covariates)
    if treatment is None or not names:
        raise ValueError("matches does not say what was matched; give treatment and covariates.")
    return table, _treated_rows(table, treatment, treated), names


def is_numeric(table: pd.DataFrame, name: Hashable) -> bool:
    """Whether a covariate is a quantity, as opposed to a set of levels."""
    return name in table.columns and pd.api.types.is_numeric_dtype(table[name])


def _treated_rows(table: pd.DataFrame, treatment: Hashable, treated: Any) -> Array:
    codes, levels = level_codes(table, treatment, "treatment")
    if len(levels) != 2:
        raise ValueError(
            f"treatment column {show(treatment)} must have two values, treated and control; "
            f"got {listing(levels)}."
        )
    if treated is None and set(levels) != {0, 1}:
        raise ValueError(
            f"treatment column {show(treatment)} holds {listing(levels)}, not 0 and 1. Say which "
            f"is treated, as in treated={show(levels[1])}."
        )
    treated = 1 if treated is None else treated
    check_choice("treated", treated, levels)
    return codes == levels.index(treated)


def _check_covariates(treatment: Hashable, bins: Any, exact: list[Any]) -> None:
    if not isinstance(bins, Mapping):
        raise ValueError(
            f"bins must map columns to bins, as in {{'age': 4, 'beds': [2, 4]}}; got {show(bins)}."
        )
    if not bins and not exact:
        raise ValueError("There is nothing to match on; name covariates in bins or exact.")
    check_roles([treatment, *bins, *dict.fromkeys(exact)])


def _coarsen(values: Array, name: Hashable, rule: Any) -> Array:
    parameter = f"bins[{show(name)}]"
    if isinstance(rule, str) and rule == "sturges":
        rule = math.ceil(math.log2(len(values)) + 1)
    if isinstance(rule, Real):
        n_bins = check_integer(f"{parameter}, a number of bins,", rule, high=MAX_BINS)
        cuts = np.linspace(values.min(), values.max(), n_bins + 1)[1:-1]
    elif isinstance(rule, str) and re.fullmatch("q[0-9]+", rule):
        n_bins = check_integer(f"{parameter}, a number of quantiles,", int(rule[1:]), high=MAX_BINS)
        cuts = np.quantile(values, np.linspace(0, 1, n_bins + 1)[1:-1])
    else:
        points = list(rule) if pd.api.types.is_list_like(rule) else []
        if not points or not all(isinstance(p, Real) and not math.isnan(p) for p in points):
            raise ValueError(
                f'{parameter} must be a number of bins, "sturges", "q4" or a list of cut points; '
                f"got {show(rule)}."
            )
        cuts = np.sort(np.array(points, dtype=float))
    return np.searchsorted(cuts, values, side="right")
