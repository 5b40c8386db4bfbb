"""Group rates, gaps, financial cost, intervals and scorers."""

from fairkit.metrics._classification import (
    average_odds_difference,
    conditional_parity_difference,
    demographic_parity_difference,
    demographic_parity_ratio,
    equal_opportunity_difference,
    equalized_odds_difference,
    predictive_equality_difference,
)
from fairkit.metrics._costs import financial_cost
from fairkit.metrics._counts import GroupCounts
from fairkit.metrics._regression import regression_parity_difference
from fairkit.metrics._reports import gap_report, group_report
from fairkit.metrics._scorers import make_cost_scorer, make_fairness_scorer

__all__ = [
    "GroupCounts",
    "average_odds_difference",
    "conditional_parity_difference",
    "demographic_parity_difference",
    "demographic_parity_ratio",
    "equal_opportunity_difference",
    "equalized_odds_difference",
    "financial_cost",
    "gap_report",
    "group_report",
    "make_cost_scorer",
    "make_fairness_scorer",
    "predictive_equality_difference",
    "regression_parity_difference",
]
