from ._cheapest import cheapest_within as cheapest_within
from ._cost_result import CostOfFairness as CostOfFairness
from ._cost_study import cost_of_fairness as cost_of_fairness
from ._frontier import fairness_frontier as fairness_frontier
from ._regression_frontier import regression_frontier as regression_frontier
from ._regression_result import ErrorOfFairness as ErrorOfFairness
from ._regression_study import error_of_fairness as error_of_fairness
