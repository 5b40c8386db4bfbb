"""Notes that the analysis of any study may need."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats


def on_simulated_rows(simulated: np.ndarray) -> Iterator[str]:
    """Simulated rows among real ones."""
    if simulated.any() and not simulated.all():
        yield (
            f"Only {simulated.sum():,} of {len(simulated):,} rows are marked as simulated. Remove "
            "them before drawing conclusions about people."
        )


def on_attrition(kept: pd.Series, lost: pd.Series, advice: str = "") -> Iterator[str]:
    """Exclusions that depend on the arm, which undo the randomisation."""
    table = np.array([kept, lost])
    if table.shape[1] > 1 and table.sum(axis=0).all() and table.sum(axis=1).all():
        p = stats.chi2_contingency(table).pvalue
        if p < 0.01:
            shares = kept / table.sum(axis=0)
            yield (
                f"Exclusions differ between treatments (χ² test, p = {p:.2g}): {shares.idxmin()} "
                f"keeps {shares.min():.0%} and {shares.idxmax()} {shares.max():.0%}. Those who "
                f"remain may no longer be comparable{advice}."
            )
