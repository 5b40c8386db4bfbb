"""Whether showing advice makes decisions agree with it."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairkit._core.checks import check_number, listing, show
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.frames import Names, complete_column
from fairkit._core.typing import Array, Features
from fairkit.studies._measures.cluster_variance import LONE_CASE, TwoWayClusters
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.subgroups import OVERALL, group_names


def advice_agreement(
    data: Features,
    *,
    decision: Hashable,
    advice: Hashable,
    is_control: Hashable,
    group: Names = None,
    participant: Names = None,
    case: Names = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    r"""The effect of showing advice on how often decisions agree with it.

    People agree with good advice even when they do not see it, so the share that agrees says
    little. The effect is the share among advised decisions minus the share in the control arm,
    for which the advice must be on record too.

    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision.
    decision, advice : str
        Columns with the same labels.
    is_control : str
        A column that is True where the advice was not shown.
    group : str or list of str, optional
        Also give the effect within each group.
    participant : str, optional
        Where people make several decisions each and were randomised as people, the column that
        names them. Standard errors are then clustered; without it they are too small.
    case : str, optional
        Where several people decide the same cases, the column that names them. Standard errors
        then allow for the cases too; without it they hold for these cases alone.
    confidence : float, default=0.95
        The level of the interval.

    Returns
    -------
    DataFrame
        The row ``"overall"``, then a row per group, with ``n_control``, ``n_advised``,
        ``agreement_control``, ``agreement_advised``, ``effect``, its unpooled standard error
        ``se``, ``ci_low``, ``ci_high`` and the two-sided ``p``, by the normal approximation
        or, with `case`, by a t test.

    Notes
    -----
    For decisions :math:`d` and advice :math:`a`, the effect is

    .. math:: P(d = a \mid \text{shown}) - P(d = a \mid \text{not shown})

    With `case`, its variance is clustered by participant and by case.

    References
    ----------
    Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering. Journal of
    Business & Economic Statistics 29(2).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import advice_agreement
    >>> data = pd.DataFrame(
    ...     {
    ...         "hidden": [True] * 4 + [False] * 4,
    ...         "advice": [0, 0, 1, 1] * 2,
    ...         "decision": [0, 1, 0, 1, 0, 1, 1, 1],
    ...     }
    ... )
    >>> result = advice_agreement(data, decision="decision", advice="advice", is_control="hidden")
    >>> result[["agreement_control", "agreement_advised", "effect"]]
             agreement_control  agreement_advised  effect
    group
    overall                0.5               0.75    0.25
    """
    confidence = check_number("confidence", confidence, low=0, high=1, exclusive=True)
    table = LongTable(data)
    control = table.control(is_control)
    agrees = _agrees(table, decision, advice)
    rows = np.arange(len(agrees))
    people = rows if participant is None else table.ids("participant", participant)[0]
    splits = [(np.zeros_like(rows), [OVERALL])]
    if group is not None:
        groups = table.groups(group)
        splits.append((groups.codes.astype(np.intp), group_names(groups.names, [OVERALL])))
    result = pd.concat(_effects(agrees, control, people, *split) for split in splits)
    if case is None:
        half_width = special.ndtri((1 + confidence) / 2) * result["se"]
        result["ci_low"] = result["effect"] - half_width
        result["ci_high"] = result["effect"] + half_width
        result["p"] = 2 * special.ndtr(-(result["effect"] / result["se"].replace(0, np.nan)).abs())
    else:
        clusters = TwoWayClusters(people, table.ids("case", case)[0], ~control)
        subsets = (codes == code for codes, names in splits for code in range(len(names)))
        effects = (
            clusters.mean(agrees, s & ~control) - clusters.mean(agrees, s & control)
            for s in subsets
        )
        tests = pd.DataFrame(
            (clusters.infer(effect, confidence) for effect in effects), result.index
        )
        result[["se", "ci_low", "ci_high", "p"]] = tests[["se", "low", "high", "p"]].to_numpy()
        if len(lone := result.index[tests["has_lone_case"]]):
            warnings.warn(LONE_CASE.format(listing(lone)), FairnessWarning, stacklevel=2)
    if result["p"].isna().any():
        warnings.warn(
            f"The effect cannot be tested for {listing(result.index[result['p'].isna()])}: an "
            "arm has fewer than two independent decisions, or agreement never varies.",
            FairnessWarning,
            stacklevel=2,
        )
    return result.rename_axis("group")


def _agrees(table: LongTable, decision: Hashable, advice: Hashable) -> Array:
    complete_column(table.data, decision, "decision")
    decided, advised = table.labels("decision", decision), table.labels("advice", advice)
    if advised.isna().any():
        raise ValueError(
            f"advice: column {show(advice)} has missing values. Record the advice for every "
            "row, also in the control arm where it was not shown, or drop those rows."
        )
    choices, labels = decided.unique(), advised.unique()
    known = set(labels)
    unadvised = [choice for choice in choices if choice not in known]
    if len(unadvised) == len(choices):
        raise ValueError(
            f"decision has the labels {listing(choices)} but advice has {listing(labels)}. "
            "Use the same labels in both."
        )
    if unadvised:
        warnings.warn(
            f"The decisions {listing(unadvised)} never occur as advice ({listing(labels)}), so "
            "they all count as disagreement. If the scales differ, recode one of them.",
            FairnessWarning,
            stacklevel=3,
        )
    return decided.to_numpy() == advised.to_numpy()


def _effects(
    agrees: Array, control: Array, people: Array, codes: Array, names: list[Any]
) -> pd.DataFrame:
    rows = pd.DataFrame({"cell": 2 * codes + ~control, "person": people, "agrees": agrees})
    cells = (
        rows.groupby("cell")
        .agg(n=("agrees", "size"), share=("agrees", "mean"), people=("person", "nunique"))
        .reindex(range(2 * len(names)))
    )
    n, share, n_people = (cells[name].to_numpy(dtype=float) for name in cells)
    # Each row's part in the error of the effect. Summed by person, it gives the clustered
    # variance, which for one row per person is the usual s²/n of each arm.
    cell = rows["cell"].to_numpy()
    correction = np.sqrt(n_people / np.where(n_people > 1, n_people - 1, np.nan))
    error = np.where(control, -1, 1) * (agrees - share[cell]) * (correction / n)[cell]
    by_person = pd.Series(error).groupby([codes, people]).sum()
    variance = (by_person**2).groupby(level=0).sum().to_numpy()
    testable = (n_people[::2] > 1) & (n_people[1::2] > 1)
    counts = np.nan_to_num(n).astype(int)
    return pd.DataFrame(
        {
            "n_control": counts[::2],
            "n_advised": counts[1::2],
            "agreement_control": share[::2],
            "agreement_advised": share[1::2],
            "effect": share[1::2] - share[::2],
            "se": np.where(testable, np.sqrt(variance), np.nan),
        },
        index=pd.Index(names, dtype=object),
    )
