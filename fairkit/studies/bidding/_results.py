"""The tables of a bidding study's results."""

from dataclasses import dataclass

import pandas as pd

from fairkit.studies._analysis.results import Analysis


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(Analysis):
    """The fields of :class:`StudyAnalysis`, which describes them."""

    exclusions: pd.DataFrame
    tests: pd.DataFrame
    tasks: pd.DataFrame
    influence: pd.DataFrame | None
    undefined: dict[str, int]
    min_bid: float
    min_distance: float
