"""The share of the way that advice moves decisions, estimated so that a placebo gives zero."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairkit._core.checks import check_number, listing, show
from fairkit._core.exceptions import FairnessWarning, InputError, Parameter
from fairkit.studies._measures.cluster_variance import LONE_CASE, Estimate, Panel
from fairkit.studies._measures.long_table import LongTable
from fairkit.studies._measures.subgroups import Subsets

# The correction of the jackknife is itself noisy, so it never takes more than three quarters.
_LEAST_KEPT = 0.25


def estimate_influence(
    data: Any,
    *,
    participant: Any,
    case: Any,
    value: Any,
    advice: Any,
    is_control: Any,
    group: Any = None,
    protected_group: Any = None,
    by: Any = None,
    confidence: float = 0.95,
) -> pd.DataFrame:
    """The share of the way from the unaided decision to the advice that people move.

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
    subsets = Subsets(table, ~control, group, protected_group, by)
    arms = np.where(control, 0, 1 + subsets.arms)
    panel = Panel(table.ids("participant", participant)[0], table.ids("case", case)[0], arms)
    values, shown = table.numbers("value", value), table.numbers("advice", advice, ~control)
    influence = Influence(panel, values, shown, control, subsets.groups)
    if not influence.is_usable.any():
        raise InputError(
            Parameter("case"),
            f": no advised decision is on a value of {show(case)} that two other people decided "
            "without advice, so the error of the control means is unknown. Where each case is "
            "decided once, use advice_agreement.",
        )
    if note := influence.describe_unused():
        warnings.warn(note, FairnessWarning, stacklevel=2)
    estimates = subsets.apply(influence.estimate)
    tests = {key: panel.infer(estimate, confidence) for key, estimate in estimates.items()}
    result = pd.DataFrame(tests.values(), subsets.index(tests))
    result = result.rename(columns={"estimate": "influence"})
    for rows, text in (
        (result["influence"].isna(), _NO_DISTANCE),
        (result["influence"].notna() & result["p"].isna(), _NO_TEST),
        (np.isinf(result["high"] - result["low"]), _UNBOUNDED),
        (result["has_lone_case"], LONE_CASE),
    ):
        if rows.any():
            warnings.warn(text.format(listing(result.index[rows])), FairnessWarning, stacklevel=2)
    return result[["influence", "se", "low", "high", "p"]]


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
        panel: Panel,
        values: np.ndarray,
        advice: np.ndarray,
        control: np.ndarray,
        groups: np.ndarray,
    ) -> None:
        self.panel = panel
        self._cells = cells = pd.factorize(panel.cases * (groups.max() + 1) + groups)[0]
        # From here on, options are the first axis and rows the last.
        values, advice = np.atleast_2d(values.T, advice.T)
        self._values, self._unaided = values, control & ~np.isnan(values[0])
        self._advised = ~control & ~np.isnan(values[0]) & ~np.isnan(advice[0])
        # A person's unaided decisions on a case count as one, and never in their own baseline.
        pairs = pd.factorize(cells * panel.n_people + panel.people)[0]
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

    def estimate(self, rows: np.ndarray) -> Estimate:
        """The influence in the chosen rows, which is NaN if the advice is no distance away."""
        panel, cells, rows = self.panel, self._cells, rows & self.is_usable
        move, pull, error = (np.where(rows, x, 0) for x in (self._move, self._pull, self._error))
        square, product = (pull**2).sum(axis=0), (move * pull).sum(axis=0)
        distance = (square - error).sum()
        if distance <= 1e-20 * np.nansum(self._values[:, rows] ** 2):
            return panel.mean(square, np.zeros_like(rows))
        share = (product - error).sum() / distance
        parts = (product - error - share * (square - error)) / distance
        totals, spread = panel.by_case(parts), panel.by_case(square + error) / distance
        level = np.column_stack([panel.by_case(x) for x in pull]) / distance
        # What a control decision adds to the error of its mean, and what that does to the share.
        unaided = self._unaided & (np.bincount(cells, rows) > 0)[cells]
        errors = np.array([panel.noise(x, unaided, cells) for x in self._values])
        errors *= self._votes / distance
        pulls, moves = (_sums(cells, x / self._n) for x in (pull, move))
        drift = 2 * (errors * pulls).sum(axis=0)
        drifts = panel.by_person(drift)
        if (jackknife := drifts @ drifts) > 0:
            excess = self._excess(rows, unaided, pulls, drift, distance)
            kept = np.sqrt(np.clip(1 - excess / jackknife, _LEAST_KEPT, 1))
            errors, drift = kept * errors, kept * drift
        noise = panel.noise(parts, rows, cells)
        noise += (errors * ((2 * share - 1) * pulls - moves)).sum(axis=0)
        # Both terms of the ratio hold the control means, which biases it a little (Tin, 1965).
        sums, drifts = panel.by_person(noise), panel.by_person(drift)
        bias = np.nan_to_num(sums @ drifts / (1 + drifts @ drifts))
        return Estimate(
            share, rows | unaided, noise, totals, spread, spread[:, None], level, drift, bias
        )

    def _excess(
        self,
        rows: np.ndarray,
        unaided: np.ndarray,
        pulls: np.ndarray,
        drift: np.ndarray,
        distance: float,
    ) -> float:
        """By how much the jackknife overstates the relative variance of the squared distance.

        Its residuals are too large in small cells, and it counts twice the products of two
        people's errors (Efron and Stein, 1981).
        """
        cells, votes, values, pulls, people = (
            x[..., unaided]
            for x in (self._cells, self._votes, self._values, pulls, self.panel.people)
        )
        n = np.bincount(cells, votes)[cells]
        residuals = values - _sums(cells, votes * values) / n
        residuals *= votes / np.sqrt(n * (n - 1))
        sizes = drift[unaided] ** 2 - (2 * n * (pulls * residuals).sum(axis=0) / distance) ** 2
        residuals *= np.sqrt(np.bincount(self._cells, rows)[cells] / distance)
        table = sparse.csr_array(
            sparse.hstack([sparse.csr_array((x, (people, cells))) for x in residuals])
        )
        gram = table.T @ table if table.shape[1] < table.shape[0] else table @ table.T
        products = (gram.data**2).sum() - ((table * table).sum(axis=1) ** 2).sum()
        return sizes.sum() + 2 * products


def _sums(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each option and row, the sum over the rows with the same code."""
    return np.array([np.bincount(codes, x)[codes] for x in values])
