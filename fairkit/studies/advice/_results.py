"""The tables of an advice study's results."""

from dataclasses import dataclass

import pandas as pd

from fairkit.studies._analysis.results import Analysis
from fairkit.studies.advice._study import Study

SHOWN, NOT_SHOWN, UNTESTED = "shown", "not shown", "cannot be told"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results(Analysis):
    """The fields of :class:`AdviceAnalysis`, which describes them."""

    terms: pd.DataFrame
    contrasts: pd.DataFrame
    effects: pd.DataFrame
    models: pd.DataFrame
    reliance: pd.DataFrame | None
    baseline: str | None
    covariates: tuple[str, ...]
    study: Study
