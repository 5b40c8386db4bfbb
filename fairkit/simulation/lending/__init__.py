"""Competing lenders: the fairness of each firm against the fairness of the whole system.

The model is that of the paper "Systemic Fairness".
"""

from fairkit.simulation.lending._ecosystem import LendingEcosystem
from fairkit.simulation.lending._firm import Firm
from fairkit.simulation.lending._result import LendingResult

__all__ = ["Firm", "LendingEcosystem", "LendingResult"]
