"""What the results of the two comparisons, of classifiers and of regressors, have in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd

from fairkit._core.typing import Estimator
from fairkit.model_selection._comparison import verdict


@dataclass(frozen=True, repr=False, kw_only=True)
class StudyResult:
    """The methods' measures over the splits, and the method to use. Subclasses list the fields."""

    #: The measure in which sentences and reports count, and the column with its price.
    loss: ClassVar[str]
    price_column: ClassVar[str]

    summary: pd.DataFrame
    comparison: pd.DataFrame
    breakdown: pd.DataFrame
    frontier: pd.DataFrame | None
    splits: pd.DataFrame
    fair_method: str | None
    fair_estimator: Estimator
    tolerance: float
    warnings: list[str]
    small_groups: list[Any]
    has_small_group: bool
    meets_tolerance: bool
    group_at_decision: bool
    methods: pd.DataFrame

    @property
    def results(self) -> pd.DataFrame:
        """`summary`, with the tests against the first method, and whether each is ``chosen``."""
        return self._tested().assign(chosen=self.summary.index == self.fair_method)

    @property
    def answer(self) -> str:
        """Which model to use, its gap and its price, in a few sentences."""
        return verdict.answer(self)

    @property
    def details(self) -> list[str]:
        """What else a reader should know: the price's interval, and who bears the change."""
        return verdict.details(self)

    @property
    def verdict(self) -> str:
        """The answer and the details."""
        return " ".join([self.answer, *self.details])

    def _tested(self) -> pd.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{self.answer}\n\n{self.summary[[self.loss, self.price_column, 'gap']].round(4)}"
