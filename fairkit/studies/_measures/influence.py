"""The share of the way that advice moves decisions, estimated so that a placebo gives zero."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number, listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit._core.frames import Names
from fairkit._core.typing import Array, Features
from fairkit.studies._measures.cluster_variance import LONE_CASE, TwoWayClusters
from fairkit.studies._measures.estimate import ROUNDING, Estimate
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.subgroups import Subgroups


def estimate_influence(
    data: Features,
    *,
    participant: Names,
    case: Names,
    value: Hashable,
    advice: Hashable,
    is_control: Hashable,
    group: Names = None,
    protected_group: Any = None,
    by: Names = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    r"""The share of the way from the unaided decision to the advice that people move.

    0 means that the advice is ignored, and 1 that it is copied. The estimate is the slope of
    (decision − control mean) on (advice − control mean), with the sampling variance of the control
    means taken out, so that advice which nobody follows gives 0 however small the control arm is.
    Intervals and p-values allow for having sampled both the people and the cases.

    Read more in the :doc:`guide </guides/advice-experiments>`.

    Parameters
    ----------
    data : DataFrame
        A row per decision, with and without advice.
    participant, case : str or list of str
        The columns that say who decided, and on what. A case counts if at least two other people
        decided it without advice.
    value, advice : str
        The columns of decisions and of advice, on one scale; 0 and 1 will do. Advice in control
        rows is ignored.
    is_control : str
        A column that is True where no advice was shown.
    group : str or list of str, optional
        Also estimate within each group. A case that is shown as either group has a control mean
        for each.
    protected_group : value or list of values, optional
        The row ``"difference"`` is this group minus all the others. By default it is the second
        of two groups minus the first, and is left out if there are more.
    by : str or list of str, optional
        Estimate apart for each value in the advised rows, such as each arm. All share the control.
    confidence : float, default=0.95
        The level of the intervals.

    Returns
    -------
    DataFrame
        The rows ``"overall"``, each group and ``"difference"``, under each value of `by` if it is
        given. The columns are ``influence``, its standard error ``se``, the interval ``low`` to
        ``high``, and the two-sided ``p`` against 0.

    Warns
    -----
    FairnessWarning
        If decisions are left out, if a row rests on one case, or if it is NaN, as when the advice
        cannot be told from the control means.

    Notes
    -----
    For advised decisions :math:`y_i` with advice :math:`a_i`, whose case has the control mean
    :math:`c_i` with the estimated sampling variance :math:`v_i`,

    .. math:: \frac{\sum_i (y_i - c_i)(a_i - c_i) - v_i}{\sum_i (a_i - c_i)^2 - v_i}

    less the first-order bias of a ratio. The variance is clustered by participant and by case,
    with CR2 residuals for the cases, and the interval is Fieller's.

    References
    ----------
    Cameron, Gelbach and Miller (2011). Robust inference with multiway clustering. Journal of
    Business & Economic Statistics 29(2).

    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with
    multi-stage samples. Survey Methodology 28(2).

    Imbens and Kolesár (2016). Robust standard errors in small samples: some practical advice.
    Review of Economics and Statistics 98(4).

    Fieller (1954). Some problems in interval estimation. Journal of the Royal Statistical
    Society B 16(2).

    Examples
    --------
    >>> import pandas as pd
    >>> from fairkit.studies import estimate_influence
    >>> data = pd.DataFrame(
    ...     {
    ...         "who": [1] * 3 + [2] * 3 + [3] * 3 + [4] * 3,
    ...         "alone": [True] * 6 + [False] * 6,
    ...         "case": list("abc") * 4,
    ...         "ai": [80, 20, 70] * 4,
    ...         "risk": [51, 50, 39, 49, 50, 41, 66, 36, 54, 64, 34, 56],
    ...     }
    ... )
    >>> estimate_influence(
    ...     data, participant="who", case="case", value="risk", advice="ai", is_control="alone"
    ... )["influence"].round(2).to_dict()
    {'overall': 0.5}
    """
    confidence = check_number("confidence", confidence, low=0, high=1, exclusive=True)
    table = LongTable(data)
    control = table.control(is_control)
    subgroups = Subgroups(table, ~control, group, protected_group, by)
    arms = np.where(control, 0, 1 + subgroups.arms)
    people, cases = table.ids("participant", participant)[0], table.ids("case", case)[0]
    values, shown = table.numbers("value", value), table.numbers("advice", advice, ~control)
    influence = Influence(
        TwoWayClusters(people, cases, arms), values, shown, control, subgroups.groups
    )
    if not influence.is_usable.any():
        raise InputError(
            Parameter("case"),
            f": no advised decision is on a value of {show(case)} that two other people decided "
            "without advice, so the error of the control means is unknown. Where each case is "
            "decided once, use advice_agreement.",
        )
    result, findings = influence.table(subgroups, confidence)
    for finding in findings:
        warnings.warn(finding, FairnessWarning, stacklevel=2)
    return result


_NO_DISTANCE = (
    "Influence is undefined for {}: no decision can be used, or the advice cannot be told from "
    "the control means, so there is no way to move. Add control decisions, or bolder advice."
)
_UNBOUNDED = (
    "The advice is so near the control means that the interval for {} has no bounds, and the "
    "estimate means little. Add control decisions, or bolder advice."
)
_NO_TEST = "Influence cannot be tested for {}: one person decided, or the decisions never vary."


class Influence:
    """The influence of advice on any set of advised rows, against the control means.

    `values` and `advice` may have a column for each option of a choice. Products are then summed
    over the options, so that one slope covers them all.
    """

    def __init__(
        self,
        clusters: TwoWayClusters,
        values: Array,
        advice: Array,
        control: Array,
        groups: Array,
    ) -> None:
        self._clusters = clusters
        self._cells = cells = pd.factorize(clusters.cases * (groups.max() + 1) + groups)[0]
        # From here on, options are the first axis and rows the last.
        values, advice = np.atleast_2d(values.T, advice.T)
        self._values, self._unaided = values, control & ~np.isnan(values[0])
        self._advised = ~control & ~np.isnan(values[0]) & ~np.isnan(advice[0])
        # A person's unaided decisions on a case count as one, and never in their own baseline.
        pairs = pd.factorize(cells * clusters.n_people + clusters.people)[0]
        repeats = np.bincount(pairs, self._unaided)[pairs]
        self._votes = np.where(self._unaided, 1 / np.maximum(repeats, 1), 0)
        centre = values[:, self._unaided].mean(1, keepdims=True) if self._unaided.any() else 0.0
        own = _sums(pairs, np.where(self._unaided, values - centre, 0) * self._votes)
        n = np.bincount(cells, self._votes)[cells] - (repeats > 0)
        total, squares = (_sums(cells, self._votes * x) - (repeats > 0) * x for x in (own, own**2))
        self.is_usable = self._advised & (n > 1.5)
        self._n = n = np.where(self.is_usable, n, 2)
        self._error = np.maximum(squares - total**2 / n, 0).sum(axis=0) / (n * (n - 1))
        self._move, self._pull = (x - centre - total / n for x in (values, advice))

    def describe_unused(self) -> str:
        """How many advised decisions lack a control mean with a known error, if any do."""
        n_unused, n = (self._advised & ~self.is_usable).sum(), self._advised.sum()
        text = (
            f"{n_unused:,} of {n:,} advised decisions are left out of the influence, as fewer "
            "than two other people decided their case without advice."
        )
        return text if n_unused else ""

    def table(self, subgroups: Subgroups, confidence: float) -> tuple[pd.DataFrame, list[str]]:
        """The result of `estimate_influence`, and the texts of its warnings."""
        estimates = subgroups.apply(self.estimate)
        tests = [self._clusters.infer(estimate, confidence) for estimate in estimates.values()]
        result = pd.DataFrame(tests, subgroups.index(estimates))
        result = result.rename(columns={"estimate": "influence"})
        findings = [unused] if (unused := self.describe_unused()) else []
        for rows, text in (
            (result["influence"].isna(), _NO_DISTANCE),
            (result["influence"].notna() & result["p"].isna(), _NO_TEST),
            (np.isinf(result["high"] - result["low"]), _UNBOUNDED),
            (result.pop("has_lone_case"), LONE_CASE),
        ):
            if rows.any():
                findings.append(text.format(listing(result.index[rows])))
        return result, findings

    def estimate(self, rows: Array) -> Estimate:
        """The influence in the chosen rows, which is NaN if the advice is no distance away."""
        clusters, cells, rows = self._clusters, self._cells, rows & self.is_usable
        move, pull, error = (np.where(rows, x, 0) for x in (self._move, self._pull, self._error))
        square, product = (pull**2).sum(axis=0), (move * pull).sum(axis=0)
        if (square - error).sum() <= ROUNDING**2 * np.nansum(self._values[:, rows] ** 2):
            return clusters.mean(square, np.zeros_like(rows))
        # What a control decision adds to the error of its mean, and what that does to both sums.
        unaided = self._unaided & (np.bincount(cells, rows) > 0)[cells]
        errors = self._votes * [clusters.jackknife(x, unaided, cells) for x in self._values]
        pulls, moves = (_sums(cells, x / self._n) for x in (pull, move))
        in_products, in_squares = (-(errors * x).sum(axis=0) for x in (pulls + moves, 2 * pulls))
        return clusters.ratio(
            product - error,
            square - error,
            rows,
            weights=square,
            cells=cells,
            shared_errors=(in_products, in_squares),
            shared_rows=unaided,
        )


def _sums(codes: Array, values: Array) -> Array:
    """For each option and row, the sum over the rows with the same code."""
    return np.array([np.bincount(codes, x)[codes] for x in values])
