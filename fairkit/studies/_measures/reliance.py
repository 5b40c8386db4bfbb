"""Whether people follow advice when it is right, and resist it when it is wrong."""

import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fairkit._core.checks import check_number, listing
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.frames import Names
from fairkit._core.intervals import wilson_bounds
from fairkit._core.typing import Array, Features
from fairkit.studies._measures.cluster_variance import LONE_CASE, TwoWayClusters
from fairkit.studies._measures.estimate import Estimate
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.subgroups import DIFFERENCE, OVERALL, Subgroups

_GAINS = ("gain_over_advice", "gain_over_initial")


def reliance(
    data: Features,
    *,
    participant: Names,
    decision: Hashable,
    advice: Hashable,
    truth: Hashable,
    initial: Hashable = None,
    case: Names = None,
    group: Names = None,
    protected_group: Any = None,
    by: Names = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    r"""How often people follow wrong advice, reject right advice, switch, and end up right.

    People make the advice's mistakes without seeing it too, so compare each rate with a control
    arm's, or go by the switches. Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision.
    participant : str or list of str
        The column that says who decided.
    decision, advice, truth : str
        Columns with the same labels. A row counts in each measure whose columns it has, so a
        control arm with blank advice has only an accuracy.
    initial : str, optional
        The column of decisions made before the advice was seen.
    case : str or list of str, optional
        The column that says what was decided on. Give it whenever people share cases, or the
        intervals hold for those cases alone.
    group : str or list of str, optional
        Also measure within each group.
    protected_group : value or list of values, optional
        The row ``"difference"`` is this group minus all the others. By default it is the second
        of two groups minus the first, and is left out if there are more.
    by : str or list of str, optional
        Measure apart for each value, such as each arm.
    confidence : float, default=0.95
        The level of the intervals.

    Returns
    -------
    DataFrame
        Indexed by ``measure``, then by `by` and ``group`` if they are given, with ``n``
        decisions, ``estimate``, ``se``, ``low``, ``high`` and, for gains and differences, ``p``.
        The measures are ``accuracy``, ``advice_accuracy``, ``gain_over_advice``, ``agreement``,
        ``follows_wrong_advice`` and ``rejects_right_advice``. `initial` adds
        ``initial_accuracy``, ``gain_over_initial`` and, among first decisions that differ from
        the advice, the share that ``switches`` to it, ``switches_to_right_advice`` and
        ``switches_to_wrong_advice``.

    Warns
    -----
    FairnessWarning
        If a measure has no decisions, as when the advice is never wrong, or has no interval.

    Notes
    -----
    For decisions :math:`d`, advice :math:`a` and the truth :math:`t`, over-reliance
    (``follows_wrong_advice``) and under-reliance (``rejects_right_advice``) are

    .. math:: P(d = a \mid a \ne t) \qquad P(d \ne a \mid a = t)

    Variances are clustered by participant and by case. A rate has Wilson's interval at the
    effective sample size that its clustered variance implies.

    References
    ----------
    Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering. Journal of
    Business & Economic Statistics 29(2).

    Korn and Graubard (1998). Confidence intervals for proportions with small expected number of
    positive counts estimated from survey data. Survey Methodology 24(2).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import reliance
    >>> data = pd.DataFrame(
    ...     {
    ...         "who": [1, 1, 1, 1, 2, 2, 2, 2],
    ...         "repaid": [1, 1, 0, 0] * 2,
    ...         "ai": [1, 0, 0, 1] * 2,
    ...         "approved": [1, 0, 0, 1, 1, 1, 0, 1],
    ...     }
    ... )
    >>> rates = reliance(data, participant="who", decision="approved", advice="ai", truth="repaid")
    >>> rates.loc[["follows_wrong_advice", "rejects_right_advice"], "estimate"].tolist()
    [0.75, 0.0]
    """
    confidence = check_number("confidence", confidence, low=0, high=1, exclusive=True)
    table = LongTable(data)
    subgroups = Subgroups(table, np.ones(len(table.data), dtype=bool), group, protected_group, by)
    cases = None if case is None else table.ids("case", case)[0]
    clusters = TwoWayClusters(table.ids("participant", participant)[0], cases, subgroups.arms)
    columns = {"decision": decision, "advice": advice, "truth": truth, "initial": initial}
    labels = {key: table.labels(key, name) for key, name in columns.items() if name is not None}
    findings = _check_labels(labels)
    result = reliance_table(clusters, subgroups, labels, confidence)
    result = result.droplevel("group") if group is None else result
    is_undefined = result["estimate"].isna()
    for rows, text in (
        (is_undefined, "No decision is of the kind that {} needs, so it is NaN."),
        (~is_undefined & result["low"].isna(), _NO_INTERVAL),
        (result.pop("has_lone_case"), LONE_CASE),
    ):
        if rows.any():
            findings.append(text.format(listing(result.index[rows], 3)))
    for finding in findings:
        warnings.warn(finding, FairnessWarning, stacklevel=2)
    return result


def reliance_table(
    clusters: TwoWayClusters, subgroups: Subgroups, labels: dict[str, pd.Series], confidence: float
) -> pd.DataFrame:
    """Each measure in each subgroup, from the columns of `labels` under their parameters' names."""
    numbered = pd.factorize(np.concatenate([x.to_numpy(object) for x in labels.values()]))[0]
    codes = dict(zip(labels, numbered.reshape(len(labels), -1), strict=True))
    has_advice = subgroups.means(clusters, codes["advice"] >= 0)
    unadvised = {key[:-1] for key, share in has_advice if key[-1] == OVERALL and not share.value}
    rows = {}
    for measure, values, counted in _measures(**codes):
        for key, estimate in subgroups.means(clusters, values, counted):
            if measure == "accuracy" or key[:-1] not in unadvised or estimate.used.any():
                is_rate = measure not in _GAINS and key[-1] != DIFFERENCE
                rows[measure, *key] = _describe(clusters, estimate, confidence, is_rate=is_rate)
    return pd.DataFrame(rows.values(), subgroups.index(rows, "measure"))


_NO_INTERVAL = "There is no interval for {}: one person decided, or the decisions never vary."


def _describe(
    clusters: TwoWayClusters, estimate: Estimate, confidence: float, *, is_rate: bool
) -> dict[str, Any]:
    """A mean's size, interval and test. A rate has Wilson's interval instead, and no test."""
    rows, rate = estimate.used, estimate.value
    result = {"n": int(rows.sum())} | clusters.infer(estimate, confidence)._asdict()
    if not is_rate or np.isnan(result["se"]):
        return result
    z = special.ndtri((1 + confidence) / 2)
    if result["se"] > 0:
        # The number of independent decisions that would give as wide an interval.
        n = np.clip(rate * (1 - rate) * (z / (result["high"] - rate)) ** 2, 1, rows.sum())
    else:
        sampled = [clusters.people, clusters.cases] if clusters.has_cases else [clusters.people]
        n = min(len(np.unique(codes[rows])) for codes in sampled)
    low, high = wilson_bounds(rate, n, z)
    return result | {"low": low, "high": high, "p": np.nan}


def _measures(
    decision: Array, advice: Array, truth: Array, initial: Array | None = None
) -> Iterator[tuple[str, Array, Array]]:
    """Each measure's name, its value in each row, and its rows. A missing label is -1."""
    judged, advised = (decision >= 0) & (truth >= 0), (decision >= 0) & (advice >= 0)
    right, good, follows = decision == truth, advice == truth, decision == advice
    yield "accuracy", right, judged
    yield "advice_accuracy", good, judged & advised
    yield "gain_over_advice", 1.0 * right - good, judged & advised
    yield "agreement", follows, advised
    yield "follows_wrong_advice", follows, judged & advised & ~good
    yield "rejects_right_advice", ~follows, judged & advised & good
    if initial is not None:
        yield "initial_accuracy", initial == truth, judged & (initial >= 0)
        yield "gain_over_initial", 1.0 * right - (initial == truth), judged & (initial >= 0)
        differs = advised & (initial >= 0) & (initial != advice)
        yield "switches", follows, differs
        yield "switches_to_right_advice", follows, differs & judged & good
        yield "switches_to_wrong_advice", follows, differs & judged & ~good


def _check_labels(columns: dict[str, pd.Series]) -> list[str]:
    """Refuse a column that shares no label with the decisions, and name stray labels."""
    labels = {key: set(column.dropna()) for key, column in columns.items()}
    for key, found in labels.items():
        if not found & labels["decision"]:
            text = f" has the labels {listing(found) or 'none'} but the decisions are "
            fix = f"{listing(labels['decision'])}. Use the same labels."
            raise InputError(Parameter(key), text, fix)
    findings = []
    for key in (key for key in labels if key != "truth"):
        others = ("advice", "truth") if key == "decision" else ("decision", "truth")
        known = set().union(*(labels[other] for other in others))
        if stray := labels[key] - known:
            findings.append(
                f"The labels {listing(stray)} of {key} never occur as {' or '.join(others)} "
                f"({listing(known)}), so they all count as wrong. Recode them, or leave blank "
                "those that mean none."
            )
    return findings
