"""Coarsened exact matching, and the balance that it achieves."""

import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_choice, check_integer, listing, show
from fairkit._core.frames import as_frame, as_names, check_roles, level_codes, numbers

MAX_BINS = 100_000


def coarsened_exact_matching(
    data: Any,
    *,
    treatment: Hashable,
    bins: Mapping[Any, int | str | Sequence[float]] | None = None,
    exact: Hashable | Sequence[Hashable] = None,
    treated: Any = None,
) -> pd.DataFrame:
    """Match treated and control rows that agree on coarsened covariates, as R's MatchIt does.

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


def matching_balance(
    data: Any,
    matches: pd.DataFrame,
    *,
    treatment: Hashable = None,
    covariates: Hashable | Sequence[Hashable] = None,
    treated: Any = None,
) -> pd.DataFrame:
    """Compare treated and control rows on each covariate, before and after matching.

    Read more in the :doc:`guide </guides/matching>`.

    Parameters
    ----------
    data : DataFrame
        The table that was matched.
    matches : DataFrame
        The result of :func:`coarsened_exact_matching`.
    treatment, treated : optional
        The column and value that mark treated rows. Needed if `matches` was read from a file.
    covariates : column name or list of names, optional
        By default, those that were matched on. Any other column can be checked too.

    Returns
    -------
    DataFrame
        A row per numeric covariate and per level of any other ("room=private"), indexed by
        ``covariate``: ``treated_before``, ``control_before``, ``smd_before``, ``treated_after``,
        ``control_after`` and ``smd_after``. Means after matching are weighted. The standardised
        mean difference is treated minus control, over the SD of all treated rows (of all rows,
        if the treated do not vary). A size below 0.1 is the usual aim.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.stats import coarsened_exact_matching, matching_balance
    >>> homes = pd.DataFrame({"treated": [1, 0, 0, 1, 0, 1], "beds": [1, 1, 2, 3, 4, 6]})
    >>> matches = coarsened_exact_matching(homes, treatment="treated", bins={"beds": [3, 5]})
    >>> matching_balance(homes, matches)[["smd_before", "smd_after"]].round(2)
               smd_before  smd_after
    covariate
    beds              0.4       -0.3
    """
    table, is_treated, names = read_matching(data, matches, treatment, covariates, treated)
    weight = matches["weight"].to_numpy(dtype=float)
    samples = np.array([is_treated, ~is_treated, weight * is_treated, weight * ~is_treated])
    samples /= samples.sum(axis=1, keepdims=True)
    labels, rows = [], []
    for name in names:
        for label, means, sd in _summaries(table, name, samples, is_treated):
            before, after = (means[::2] - means[1::2]) / sd
            labels.append(label)
            rows.append([*means[:2], before, *means[2:], after])
    columns = [f"{c}_{when}" for when in ("before", "after") for c in ("treated", "control", "smd")]
    index = pd.Index(labels, name="covariate", tupleize_cols=False)
    return pd.DataFrame(rows, index=index, columns=columns)


def read_matching(
    data: Any, matches: pd.DataFrame, treatment: Any, covariates: Any, treated: Any
) -> tuple[pd.DataFrame, np.ndarray, list[Any]]:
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


def is_numeric(table: pd.DataFrame, name: Any) -> bool:
    """Whether a covariate is a quantity, as opposed to a set of levels."""
    return name in table.columns and pd.api.types.is_numeric_dtype(table[name])


def _treated_rows(table: pd.DataFrame, treatment: Any, treated: Any) -> np.ndarray:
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


def _check_covariates(treatment: Any, bins: Any, exact: list[Any]) -> None:
    if not isinstance(bins, Mapping):
        raise ValueError(
            f"bins must map columns to bins, as in {{'age': 4, 'beds': [2, 4]}}; got {show(bins)}."
        )
    if not bins and not exact:
        raise ValueError("There is nothing to match on; name covariates in bins or exact.")
    check_roles([treatment, *bins, *dict.fromkeys(exact)])


def _coarsen(values: np.ndarray, name: Any, rule: Any) -> np.ndarray:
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


def _summaries(
    table: pd.DataFrame, name: Any, samples: np.ndarray, is_treated: np.ndarray
) -> Iterator[tuple[Any, np.ndarray, float]]:
    """A label, the mean in each sample and the standardising SD, for each row of a covariate."""
    if is_numeric(table, name):
        values = numbers(table, name, "covariates")
        ddof = 0 if np.isin(values, (0, 1)).all() else 1  # MatchIt's √(p(1 − p)) for a share
        varying = [part for part in (values[is_treated], values) if np.ptp(part) > 0]
        yield name, samples @ values, varying[0].std(ddof=ddof) if varying else math.inf
        return
    codes, levels = level_codes(table, name, "covariates")
    shares = np.array([np.bincount(codes, sample) for sample in samples])
    among_treated = np.bincount(codes, is_treated) / is_treated.sum()
    among_all = np.bincount(codes) / len(codes)
    for i, level in enumerate(levels):
        share = among_treated[i] if 0 < among_treated[i] < 1 else among_all[i]
        yield f"{name}={level}", shares[:, i], math.sqrt(share * (1 - share)) or math.inf
