"""Who took part and who was excluded: the counts, and what to know about them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from fairkit._core.text import format_relation
from fairkit._core.typing import Array

RETAINED, TOTAL = "retained", "total"
_ATTRITION_ALPHA = 0.01


def count_exclusions(
    arms: pd.Series, reasons: pd.Series, *, arm_order: Sequence[str], reason_order: Sequence[str]
) -> pd.DataFrame:
    """Entries by arm: all of them, those excluded for each reason, and those retained."""
    counts = pd.crosstab(reasons.fillna("").replace("", RETAINED), arms)
    counts = counts.reindex(index=[*reason_order, RETAINED], columns=arm_order, fill_value=0)
    counts = pd.concat([counts.sum().to_frame("entries").T, counts])
    counts.insert(len(arm_order), TOTAL, counts.sum(axis=1), allow_duplicates=True)
    return counts.rename_axis(index="reason", columns=None)


def describe_exclusions(counts: pd.DataFrame) -> str:
    """The number excluded for each reason that applies."""
    return "; ".join(f"{reason}: {n:,}" for reason, n in counts.iloc[1:-1, -1].items() if n)


def describe_simulated_rows(simulated: Array) -> Iterator[str]:
    """Simulated rows among real ones."""
    if simulated.any() and not simulated.all():
        yield (
            f"Only {simulated.sum():,} of {len(simulated):,} rows are marked as simulated. Remove "
            "them before drawing conclusions about people."
        )


def describe_attrition(kept: pd.Series, lost: pd.Series, remedy: str = "") -> Iterator[str]:
    """Exclusions that depend on the arm, which undo the randomisation."""
    table = np.array([kept, lost])
    if table.shape[1] > 1 and table.sum(axis=0).all() and table.sum(axis=1).all():
        p = stats.chi2_contingency(table).pvalue
        if p < _ATTRITION_ALPHA:
            shares = kept / table.sum(axis=0)
            yield (
                f"Exclusions differ between arms (χ² test, p {format_relation(p)}): "
                f"{shares.idxmin()} keeps {shares.min():.0%} and {shares.idxmax()} "
                f"{shares.max():.0%}. Those who remain may no longer be comparable{remedy}."
            )
