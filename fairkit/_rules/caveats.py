"""What the user of a rule should be warned of."""

from collections.abc import Callable, Iterator

import numpy as np

from fairkit._core.checks import show
from fairkit._core.constraints import Constraint
from fairkit._core.counts import ConfusionCounts
from fairkit._core.exceptions import FairnessWarning, Parameter
from fairkit._core.intervals import gap_interval

# A one-sided rule gives a label to a share below this, and below half of the label's true share.
_NEARLY_NOBODY = 0.05
_NEGLIGIBLE = 0.001
UNSURE = (
    "No cheaper rule can be guaranteed on this many rows. Add rows, or see what the rule does "
    "without a confidence."
)


def one_sided(
    tally: ConfusionCounts,
    free_share: Callable[[], float],
    reason: str,
    capacity: float | None = None,
) -> Iterator[FairnessWarning]:
    """A warning if nearly everyone gets one label. `free_share` is the unconstrained rule's."""
    pooled = tally.pooled()
    share, base = pooled.rate("selection_rate")[0], pooled.rate("base_rate")[0]
    fewest = min(_NEARLY_NOBODY, base / 2, (capacity or 1) / 2)
    most = 1 - min(_NEARLY_NOBODY, (1 - base) / 2)
    if fewest < share < most:
        return
    free = free_share()
    rare, free_rare = (share, free) if share <= fewest else (1 - share, 1 - free)
    if capacity is not None and capacity * pooled.rows.sum() < 1:
        why = "The capacity is less than one row."
    elif free_rare <= 1.5 * rare + _NEGLIGIBLE:
        why = (
            f"The constraint is not the cause: without it the share is {free:.1%}. At these costs "
            "the scores seldom make the other label pay, so check the costs and the model."
        )
    else:
        why = f"The constraint is the cause: without it the share is {free:.1%}. {reason}"
    who = "nearly no one" if share <= fewest else "nearly everyone"
    yield FairnessWarning(
        f"The rule selects {who}: it predicts the positive label for {share:.1%} of rows. {why}",
        kind="one_sided",
        share=share,
    )


def ties_split(drawn: float, cost: float, otherwise: float) -> FairnessWarning:
    """That a draw decides for this share of the rows."""
    instead = f"costs {otherwise:.4g}" if otherwise < np.inf else "cannot be guaranteed"
    return FairnessWarning(
        f"{drawn:.1%} of the rows have tied scores at a threshold, and a random draw, always the "
        f"same for the same row, splits them. This costs {cost:.4g} a row; a rule without draws "
        f"{instead}.",
        " Set randomize=False to forbid draws, or True to allow them without this notice.",
        kind="ties_split",
        has_advice=True,
    )


def ties_kept(cost: float, possible: float, allowed: bool) -> FairnessWarning:
    """What it costs that tied rows must stay together."""
    if allowed:
        advice = " Identical rows share a draw, so set key_column to a column of ids."
    else:
        advice = " Set randomize='auto' to allow that, or use a model with finer scores."
    return FairnessWarning(
        f"Rows with tied scores all get one answer, and the rule costs {cost:.4g} a row. Splitting "
        f"the ties by a random draw would cost {possible:.4g}, or {1 - possible / cost:.0%} less.",
        advice,
        kind="ties_kept",
        has_advice=True,
    )


def parted_draws(
    constraint: Constraint, drawn: ConfusionCounts, expected: ConfusionCounts
) -> Iterator[FairnessWarning]:
    """A warning if a mixture's draws fall further from their chances than luck explains."""
    # Independent draws move no group's rate further in 99 of 100 fits (Hoeffding's bound).
    bound = np.log(400 * len(drawn.names)) / 2
    if any(
        ((drawn.rate(r) - expected.rate(r)) ** 2 > bound / expected.effective_size(r)).any()
        for r in constraint.rates
    ):
        yield FairnessWarning(
            f"The mixture's expected gap is {constraint.gap(expected):.3f}, but its draws give "
            f"{constraint.gap(drawn):.3f}: identical rows share a draw, and there are too few "
            "distinct rows. Set key_column to a column of ids.",
            kind="identical_rows",
        )


def too_few_rows(
    constraint: Constraint, tally: ConfusionCounts, tolerance: float
) -> Iterator[FairnessWarning]:
    """A warning if the smallest group cannot show the tolerance."""
    sizes = np.min([tally.effective_size(rate) for rate in constraint.rates], axis=0)
    noise, group = 0.5 / np.sqrt(sizes.min()), tally.names[sizes.argmin()]
    if noise > tolerance:
        low, high = gap_interval(constraint, tally, 0.95)
        yield FairnessWarning(
            f"{tally.rows.sum():,} rows cannot show a gap as small as ",
            Parameter("tolerance", tolerance),
            f": group {show(group)} is too small, with {sizes.min():,.0f} rows that count and a "
            f"standard error of up to {noise:.3f}. The gap here is {constraint.gap(tally):.3f} "
            f"(95% interval {low:.3f} to {high:.3f}). Add rows, merge small groups, or loosen the "
            "tolerance.",
            kind="too_few_rows",
            group=group,
        )
