"""The balance of covariates before and after matching."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.frames import Names, level_codes, numbers
from fairkit._core.typing import Array, Features
from fairkit.stats._matching.coarsened import is_numeric, read_matching


def matching_balance(
    data: Features,
    matches: pd.DataFrame,
    *,
    treatment: Hashable = None,
    covariates: Names = None,
    treated: Any = None,
) -> pd.DataFrame:
    r"""Compare treated and control rows on each covariate, before and after matching.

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

    Notes
    -----
    The standardised mean difference is :math:`(\bar x_T - \bar x_C) / s_T`, with the same
    :math:`s_T` before and after matching.

    References
    ----------
    Stuart (2010). Matching methods for causal inference: a review and a look forward. Statistical
    Science 25.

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


def _summaries(
    table: pd.DataFrame, name: Hashable, samples: Array, is_treated: Array
) -> Iterator[tuple[Any, Array, float]]:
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
