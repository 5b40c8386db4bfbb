"""Hiring on reviews: exact welfare, an agent simulation and matching policies.

After Monachou and Ashlagi, "Discrimination in Online Markets", NeurIPS 2019.
"""

from fairkit.simulation.market._market import ReviewMarket
from fairkit.simulation.market._platform import Platform
from fairkit.simulation.market._policies import (
    DirectedPolicy,
    MatchingPolicy,
    RankedPolicy,
    UniformPolicy,
)
from fairkit.simulation.market._results import MarketResult, PolicyComparison

__all__ = [
    "DirectedPolicy",
    "MarketResult",
    "MatchingPolicy",
    "Platform",
    "PolicyComparison",
    "RankedPolicy",
    "ReviewMarket",
    "UniformPolicy",
]
