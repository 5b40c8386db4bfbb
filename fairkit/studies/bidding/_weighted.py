"""A test of influence disparity that keeps its level where the paper's ART does not.

ART takes participants' disparities for independent and equally noisy. But they all share the
error of the control means, and a task whose advice is near its control mean divides by almost
nothing. So this test weights each task by (advice − control mean)², which makes a participant's
influence the slope of their bids on the advice; gives each treatment its own variance; and adds
the error of the control means, by the delta method.

That error depends on the slopes. The interval takes them as estimated. The p-value takes them as
under the null, equal for both races, or it would find effects of one sign only (Fieller's problem).
"""

import numpy as np
import pandas as pd
from scipy import special

from fairkit._core.typing import Array
from fairkit.studies._analysis.terms import Row
from fairkit.studies.bidding._measures import AdvisedPhase
from fairkit.studies.bidding._testing import DESIGN


def weighted_tests(phase: AdvisedPhase, participants: pd.DataFrame, measure: str) -> list[Row]:
    """A row for each factor that varies, and for their interaction."""
    n = len(participants)
    has_value = participants[measure].notna().to_numpy()
    rows = ~np.isnan(phase.influences) & (phase.is_above == (measure == "aid_above"))
    rows &= has_value[phase.people]
    people, is_black = phase.people[rows], phase.is_black[rows]
    pull, move = (phase.advice - phase.baseline)[rows], (phase.bids - phase.baseline)[rows]
    cells = 2 * people + is_black
    spread = np.bincount(cells, pull**2, 2 * n)
    slopes = np.bincount(cells, pull * move, 2 * n) / np.where(spread > 0, spread, np.nan)
    gaps = (slopes[1::2] - slopes[::2])[has_value]
    # How a person's gap changes with the control mean of each of their tasks.
    scale = np.where(is_black, 1, -1) / spread[cells]
    as_estimated = scale * ((2 * slopes[cells] - 1) * pull - move)
    common = np.bincount(people, pull * move)[people] / np.bincount(people, pull**2)[people]
    under_null = scale * (common - 1) * pull

    treatments = participants["treatment"].to_numpy()[has_value]
    arms = pd.factorize(treatments)[0]
    sizes = np.bincount(arms)
    n_control = len(np.unique(phase.people[phase.is_control]))
    if min(n_control, sizes.min(initial=n)) < 2:
        return []
    deviations = gaps - (np.bincount(arms, gaps) / sizes)[arms]
    counts = np.append(sizes, n_control)
    results = []
    for contrast in DESIGN.contrasts(set(treatments)):
        term, level, against = contrast.term, contrast.level, contrast.against
        coefficients = pd.Series(contrast.coefficients)[treatments].to_numpy()
        shares = np.zeros(n)
        shares[has_value] = coefficients / sizes[arms]
        estimate = shares[has_value] @ gaps
        in_arms = np.bincount(arms, (shares[has_value] * deviations) ** 2)
        (se, df), (interval_se, interval_df) = (
            _combine(in_arms, _control_error(phase, rows, shares[people] * sensitivity), counts)
            for sensitivity in (under_null, as_estimated)
        )
        if se < 1e-12:
            continue
        margin = special.stdtrit(interval_df, 0.975) * interval_se
        results.append(
            {"measure": measure, "test": "weighted", "term": term, "n": has_value.sum()}
            | ({"level_1": level, "level_2": against} if term in DESIGN.factors else {})
            | {"statistic": estimate / se, "df_res": df, "estimate": estimate}
            | {"p": 2 * special.stdtr(df, -abs(estimate) / se)}
            | {"method": "weighted"}
            | {"ci_low": estimate - margin, "ci_high": estimate + margin}
        )
    return results


def _combine(in_arms: Array, in_control: float, counts: Array) -> tuple[float, float]:
    """The standard error from each arm's sum of squares, and Satterthwaite's degrees of freedom."""
    variances = np.append(in_arms, in_control) * counts / (counts - 1)
    total = variances.sum()
    return np.sqrt(total), total**2 / (variances**2 / (counts - 1)).sum() if total else np.inf


def _control_error(phase: AdvisedPhase, rows: Array, sensitivity: Array) -> float:
    """The sum of the squares of what each control participant adds to the estimate."""
    gradient = np.bincount(phase.tasks[rows], sensitivity, phase.tasks.max() + 1)
    own = phase.tasks[phase.is_control]
    residuals = (phase.bids - phase.baseline)[phase.is_control]
    parts = gradient[own] * residuals / np.bincount(own)[own]
    return float((np.bincount(phase.people[phase.is_control], parts) ** 2).sum())
