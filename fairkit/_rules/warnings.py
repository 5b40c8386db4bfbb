"""What the user of a rule should be warned of."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fairkit._core.checks import listing, show
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.scored import ScoredRows
from fairkit._core.typing import Array
from fairkit._rules.criterion import Criterion

# A one-sided rule gives a label to a share below this, and below half of the label's true share.
_NEARLY_NOBODY = 0.05
_NEGLIGIBLE = 0.001


def small_groups(names: list[Any], tolerance: float, left_out: bool) -> FairnessWarning:
    """That some groups are not held to the tolerance, and perhaps `left_out` of the gap."""
    effect = "cannot be held to it"
    if left_out:
        effect = "does not set the rule for the others, and the gap leaves it out"
    return FairnessWarning(
        f"In group {listing(names)}, one row moves the rate by more than ",
        Parameter("tolerance", tolerance),
        f", or there is no row that counts. Such a small group {effect}. Add rows, or merge small "
        "groups.",
        kind="small_groups",
        groups=names,
    )


def missed(gap: float, tolerance: float, cause: str = "", advice: str = "") -> FairnessWarning:
    """That the gap is above the tolerance. `advice` is for the estimator's own user."""
    return FairnessWarning(
        f"The gap on the rows that chose the rule is {gap:.3g}, above ",
        Parameter("tolerance", tolerance),
        f". {cause}".rstrip(),
        f" {advice}".rstrip(),
        kind="missed",
        has_advice=True,
    )


def drawn(share: float, why: str, advice: str = "", **fields: Any) -> FairnessWarning:
    """That a draw decides for this share of the rows."""
    return FairnessWarning(
        f"A random draw, always the same for the same row, decides for {share:.1%} of the rows: "
        f"{why}",
        f" {advice}".rstrip(),
        kind="drawn",
        share=share,
        has_advice=True,
        **fields,
    )


def ties_kept(cost: float, possible: float, allowed: bool) -> FairnessWarning:
    """What it costs that tied rows must stay together."""
    if allowed:
        advice = " Identical rows share a draw, so set key_column to a column of ids."
    else:
        advice = " Set randomize='auto' to allow that, or use a model with finer scores."
    return FairnessWarning(
        f"Rows with tied scores all get one answer, and errors cost {cost:.4g} a row. Splitting "
        f"the ties by a random draw would cost {possible:.4g}, or {1 - possible / cost:.0%} less.",
        advice,
        kind="ties_kept",
        has_advice=True,
    )


def one_sided(
    rows: ScoredRows, positive: Array, unconstrained: Array, capacity: float | None = None
) -> Iterator[FairnessWarning]:
    """A warning if nearly everyone gets one of two decisions."""
    share, base, free = (
        np.count_nonzero(flags) / len(rows) if rows.weights is None else rows.shares() @ flags
        for flags in (positive, rows.actual, unconstrained)
    )
    fewest = min(_NEARLY_NOBODY, base / 2, (capacity or 1) / 2)
    most = 1 - min(_NEARLY_NOBODY, (1 - base) / 2)
    if fewest < share < most:
        return
    rare, free_rare = (share, free) if share <= fewest else (1 - share, 1 - free)
    if capacity is not None and capacity * len(rows) < 1:
        cause, why = "capacity", "The capacity is less than one row."
    elif free_rare <= 1.5 * rare + _NEGLIGIBLE:
        cause = "costs"
        why = (
            f"The constraint is not the cause: without it the share is {free:.1%}. At these costs "
            "the scores seldom make the other label pay, so check the costs and the model."
        )
    else:
        cause, why = (
            "constraint",
            f"The constraint is the cause: without it the share is {free:.1%}.",
        )
    who = "nearly no one" if share <= fewest else "nearly everyone"
    yield FairnessWarning(
        f"The rule selects {who}: it predicts the positive label for {share:.1%} of rows. {why}",
        kind="one_sided",
        share=share,
        cause=cause,
    )


def too_few_rows(
    criterion: Criterion, counts: list[ConfusionCounts], tolerance: float, small: list[Any]
) -> Iterator[FairnessWarning]:
    """A warning if a group that is held to the tolerance is too small to show it."""
    sizes = [
        (size, name)
        for comparison, sums in zip(criterion.comparisons, counts, strict=True)
        for rate in comparison.constraint.rates
        for size, name in zip(sums.effective_size(rate), sums.names, strict=True)
        if name not in small
    ]
    size, group = min(sizes, key=lambda pair: pair[0], default=(np.inf, None))
    if (noise := 0.5 / np.sqrt(size)) > tolerance:
        low, high = criterion.gap_interval(counts)
        yield FairnessWarning(
            f"{counts[0].rows.sum():,} rows cannot show a gap as small as ",
            Parameter("tolerance", tolerance),
            f": group {show(group)} is too small, with {size:,.0f} rows that count and a standard "
            f"error of up to {noise:.3f}. The gap here is {criterion.gap(counts):.3f} (95% "
            f"interval {low:.3f} to {high:.3f}). Add rows, merge small groups, or loosen the "
            "tolerance.",
            kind="too_few_rows",
            group=group,
        )
