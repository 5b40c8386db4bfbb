"""The weight of advice, for designs with an answer before and after it."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number
from fairkit._core.exceptions import FairnessWarning
from fairkit._core.typing import Features
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.per_person import influence


def weight_of_advice(
    data: Features,
    *,
    initial: Hashable,
    final: Hashable,
    advice: Hashable,
    min_distance: float = 0.0,
    clip: bool = False,
) -> pd.Series:
    """How far each answer moved toward the advice: (final − initial) / (advice − initial).

    0 means that the person kept their answer, and 1 that they took the advice.
    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per case answered.
    initial, final, advice : str
        The columns of answers before and after the advice, and of the advice, on one scale.
    min_distance : float, default=0.0
        Leave out advice this close to the first answer, where the ratio is mostly noise.
    clip : bool, default=False
        Cut weights to the range from 0 to 1, as many papers do. Answers that move at random then
        have a positive mean weight.

    Returns
    -------
    Series
        On the index of `data`. It is NaN where one of the three is missing, and where the advice
        is at the first answer, which a warning counts.

    Notes
    -----
    For the first answer :math:`y_0`, the final one :math:`y_1` and the advice :math:`a`,

    .. math:: (y_1 - y_0) / (a - y_0)

    References
    ----------
    Harvey and Fischer (1997). Taking advice: accepting help, improving judgment, and sharing
    responsibility. Organizational Behavior and Human Decision Processes 70(2).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import weight_of_advice
    >>> data = pd.DataFrame({"before": [100, 60], "ai": [200, 40], "after": [125, 60]})
    >>> weight_of_advice(data, initial="before", final="after", advice="ai").tolist()
    [0.25, 0.0]
    """
    min_distance = check_number("min_distance", min_distance, low=0)
    table = LongTable(data)
    first, last = table.numbers("initial", initial), table.numbers("final", final)
    shown = table.numbers("advice", advice)
    weights = influence(last, shown, first, min_distance) + 0.0  # no negative zero
    is_advised = ~np.isnan(shown)
    is_complete = ~np.isnan(first + last + shown)
    near = f"is within {min_distance:g} of" if min_distance else "equals"
    for rows, cause in (
        (is_complete & np.isnan(weights), f"the advice {near} the first answer"),
        (is_advised & ~is_complete, "the first or the final answer is missing"),
    ):
        if rows.any():
            text = f"The weight of advice is undefined for {rows.sum():,} of {is_advised.sum():,}"
            warnings.warn(f"{text} advised answers: {cause}.", FairnessWarning, stacklevel=2)
    return pd.Series(weights.clip(0, 1) if clip else weights, table.data.index, name="weight")
