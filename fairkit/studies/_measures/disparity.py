"""How each participant treats two groups: in their decisions, and in following advice."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number, listing, show
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.frames import Names
from fairkit._core.typing import Array, Features
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.per_person import gap_by, influence, influence_gaps, mean_by

_NOTABLE_BIAS = 0.02
AT_THE_MEAN = "advice at the control mean"


def demographic_disparity(
    data: Features, *, participant: Names, value: Hashable, group: Names, protected_group: Any
) -> pd.Series:
    r"""Each participant's mean decision for the protected group minus that for the rest.

    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision.
    participant : str or list of str
        The column that says who decided. With a list such as ``["person", "phase"]`` there is
        a result for each combination.
    value : str
        The column of decisions: amounts, probabilities, or 0 and 1. Missing ones are skipped.
    group : str or list of str
        The column with the group of the person whom the decision is about.
    protected_group : value or list of values
        The group, or groups, to compare with all the others.

    Returns
    -------
    Series
        Indexed by participant. Negative means lower values for the protected group. A
        participant who decided for one side only gets NaN, and a warning names them.

    Notes
    -----
    For a participant's decisions :math:`y` on the protected group :math:`G` and the rest :math:`R`,

    .. math:: \bar y_G - \bar y_R

    References
    ----------
    Wang, Liang and Yin (2023). The effects of AI biases and explanations on human decision
    fairness: a case study of bidding in rental housing markets. IJCAI.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import demographic_disparity
    >>> data = pd.DataFrame(
    ...     {"who": [1, 1, 2, 2], "host": ["Black", "White"] * 2, "bid": [90, 100, 80, 80]}
    ... )
    >>> demographic_disparity(
    ...     data, participant="who", value="bid", group="host", protected_group="Black"
    ... ).to_dict()
    {1: -10.0, 2: 0.0}
    """
    table = LongTable(data)
    people, names = table.ids("participant", participant)
    values, protected = table.numbers("value", value), table.protected(group, protected_group)
    gaps = pd.Series(gap_by(people, values, protected, len(names)), names, name="disparity")
    _warn_undefined(gaps, "Demographic disparity", "decision")
    return gaps


def advice_influence(
    data: Features,
    *,
    case: Names,
    value: Hashable,
    advice: Hashable,
    is_control: Hashable,
    min_distance: float = 0.0,
) -> pd.Series:
    """How far advice moved each decision: (value − control mean) / (advice − control mean).

    The control mean is that of the same case. 0 is the decision of an average person without
    advice, and 1 is the advice itself. Participants need not have seen the same cases.

    This is the measure of Wang, Liang and Yin. The control mean's error is in both of its terms,
    so with few control decisions it is well above 0 for advice that nobody follows, and a warning
    says by how much. :func:`estimate_influence` has no such bias.
    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision, with and without advice.
    case : str or list of str
        The column that says what was decided on.
    value, advice : str
        The columns of decisions and of advice, on one scale. Advice in control rows is ignored.
    is_control : str
        A column that is True where no advice was shown.
    min_distance : float, default=0.0
        Leave out advice this close to the control mean, where the ratio is mostly noise.

    Returns
    -------
    Series
        On the index of `data`. NaN in control rows, and in advised rows where the ratio is
        undefined. A warning counts the latter by cause, and so does ``attrs["undefined"]``.

    Notes
    -----
    For a decision :math:`y` with the advice :math:`a`, on a case with the control mean :math:`c`,

    .. math:: I = (y - c) / (a - c)

    References
    ----------
    Green and Chen (2019). Disparate interactions: an algorithm-in-the-loop analysis of fairness in
    risk assessments. FAT*.

    Wang, Liang and Yin (2023). The effects of AI biases and explanations on human decision
    fairness: a case study of bidding in rental housing markets. IJCAI.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import advice_influence
    >>> data = pd.DataFrame(
    ...     {"case": "a", "bid": [90, 110, 125], "ai": 200, "alone": [True, True, False]}
    ... )
    >>> advice_influence(data, case="case", value="bid", advice="ai", is_control="alone").tolist()
    [nan, nan, 0.25]
    """
    table = LongTable(data)
    influences, _, undefined = _influences(table, case, value, advice, is_control, min_distance)
    result = pd.Series(influences, table.data.index, name="influence")
    result.attrs["undefined"] = undefined
    return result


def influence_disparity(
    data: Features,
    *,
    participant: Names,
    case: Names,
    value: Hashable,
    advice: Hashable,
    is_control: Hashable,
    group: Names,
    protected_group: Any,
    min_distance: float = 0.0,
) -> pd.DataFrame:
    r"""Each participant's mean influence for the protected group minus that for the rest.

    Advice that pulls up and advice that pulls down are kept apart, because following the one
    gives a group more and following the other gives it less.

    The values share the error of the control means, and have the bias of :func:`advice_influence`,
    which can differ between groups. Test a difference with :func:`estimate_influence` instead.
    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision, with and without advice.
    participant, case, group : str or list of str
        The columns that say who decided, on what, and about a person of which group.
    value, advice, is_control : str
        The columns of decisions, of advice, and of True where no advice was shown.
    protected_group : value or list of values
        The group, or groups, to compare with all the others.
    min_distance : float, default=0.0
        Leave out advice this close to the control mean.

    Returns
    -------
    DataFrame
        A row per participant who saw advice. ``aid_above`` is the disparity on cases where the
        advice is above the control mean and ``aid_below`` on the others; positive means that
        the advice was followed more for the protected group. It is NaN, with a warning, for a
        participant who lacks one side on such cases.

    Notes
    -----
    With :math:`I` from :func:`advice_influence`, on the protected group :math:`G` and the rest
    :math:`R`, and apart for :math:`a > c` and :math:`a < c`,

    .. math:: \bar I_G - \bar I_R

    References
    ----------
    Wang, Liang and Yin (2023). The effects of AI biases and explanations on human decision
    fairness: a case study of bidding in rental housing markets. IJCAI.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import influence_disparity
    >>> data = pd.DataFrame(
    ...     {
    ...         "who": [1] * 4 + [2] * 4 + [3] * 4,
    ...         "alone": [True] * 8 + [False] * 4,
    ...         "case": list("abcd") * 3,
    ...         "host": ["Black", "White"] * 6,
    ...         "ai": [120, 120, 80, 80] * 3,
    ...         "bid": [99] * 4 + [101] * 4 + [105, 110, 80, 95],
    ...     }
    ... )
    >>> influence_disparity(
    ...     data, participant="who", case="case", value="bid", advice="ai", is_control="alone",
    ...     group="host", protected_group="Black",
    ... )
         aid_above  aid_below
    who
    3        -0.25       0.75
    """
    table = LongTable(data)
    people, names = table.ids("participant", participant)
    protected = table.protected(group, protected_group)
    influences, is_above, undefined = _influences(
        table, case, value, advice, is_control, min_distance, protected
    )
    above, below = influence_gaps(people, influences, is_above, protected, len(names))
    advised = np.unique(people[~table.control(is_control)])
    gaps = pd.DataFrame({"aid_above": above, "aid_below": below}, names).iloc[advised]
    for side in ("above", "below"):
        _warn_undefined(gaps[f"aid_{side}"], f"aid_{side}", f"advice {side} the control mean")
    gaps.attrs["undefined"] = undefined
    return gaps


def count_undefined(
    values: Array, advice: Array, baseline: Array, influences: Array
) -> dict[str, int]:
    """Count advised decisions that have no influence, each under its first cause."""
    causes = {
        "no decision": values,
        "no advice": advice,
        "no control decision on the case": baseline,
        AT_THE_MEAN: influences,
    }
    counts, counted = {}, np.zeros(len(values), dtype=bool)
    for cause, numbers in causes.items():
        new = np.isnan(numbers) & ~counted
        counted |= new
        if new.any():
            counts[cause] = int(new.sum())
    return counts


def describe_undefined(counts: dict[str, int], n_advised: int) -> str:
    """Say how many influences are undefined, and why."""
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in counts.items())
    return (
        f"Influence is undefined for {sum(counts.values()):,} of {n_advised:,} advised "
        f"decisions ({causes})."
    )


def _influences(
    table: LongTable,
    case: Names,
    value: Hashable,
    advice: Hashable,
    is_control: Hashable,
    min_distance: float,
    protected: Array | None = None,
) -> tuple[Array, Array, dict[str, int]]:
    min_distance = check_number("min_distance", min_distance, low=0)
    cases, names = table.ids("case", case)
    values, control = table.numbers("value", value), table.control(is_control)
    shown = table.numbers("advice", advice, ~control)
    baseline = mean_by(cases[control], values[control], len(names))[cases]
    advised = ~control
    if np.isnan(baseline[advised]).all():
        raise ValueError(
            f"case: no value of {show(case)} has both a control decision and an advised one, so "
            "there is no control mean. Where each case is decided once, use advice_agreement."
        )
    influences = influence(values, shown, baseline, min_distance)
    undefined = count_undefined(*(x[advised] for x in (values, shown, baseline, influences)))
    others = dict(undefined)
    if min_distance and (n_near := others.pop(AT_THE_MEAN, 0)):
        text = f" leaves out {n_near:,} advised decisions ({AT_THE_MEAN}: {n_near:,})."
        warnings.warn(FairnessWarning(Parameter("min_distance", min_distance), text), stacklevel=3)
    if others:
        warnings.warn(describe_undefined(others, advised.sum()), FairnessWarning, stacklevel=3)
    sides = [advised] if protected is None else [protected, ~protected]
    if caveat := describe_bias(cases, values, control, shown - baseline, sides):
        warnings.warn(caveat, stacklevel=3)
    return influences, shown > baseline, undefined


def describe_bias(
    cases: Array,
    values: Array,
    control: Array,
    pulls: Array,
    sides: list[Array],
) -> FairnessWarning | None:
    """What the ratio would average on each side if nobody followed the advice, where that matters.

    It is the share of the pulls' mean square that is only the error of the control means.
    """
    unaided = pd.Series(np.where(control, values, np.nan)).groupby(cases)
    variance = unaided.transform("var")
    errors = (variance.fillna(variance.mean()) / unaided.transform("count")).to_numpy()
    fix = " Use estimate_influence, which allows for this, to estimate and to test."
    if variance.isna().all():
        text = "No case has two control decisions, so this measure has a bias of unknown size."
        return FairnessWarning(text, kind="bias", bias=np.nan)
    rows = [side & ~np.isnan(pulls) for side in sides]
    biases = [
        min(1.0, errors[r].sum() / (pulls[r] @ pulls[r])) if pulls[r].any() else 0 for r in rows
    ]
    if max(biases) < _NOTABLE_BIAS:
        return None
    size, bias = f"{biases[0]:.2f}", biases[0]
    if len(biases) == 2:
        bias -= biases[1]
        size += f" for the protected group and {biases[1]:.2f} for the rest, a gap of {bias:+.2f}"
    return FairnessWarning(
        "The control means are uncertain, which gives this measure a bias: advice that nobody "
        f"follows would show an influence of about {size}.{fix}",
        kind="bias",
        bias=bias,
    )


def _warn_undefined(gaps: pd.Series, measure: str, needed: str) -> None:
    undefined = gaps.index[gaps.isna()]
    if len(undefined):
        warnings.warn(
            f"{measure} is undefined for {len(undefined):,} of {len(gaps):,} participants "
            f"({listing(undefined, 3)}): for one of the two sides they have no {needed}.",
            FairnessWarning,
            stacklevel=3,
        )
