"""Measures for experiments in which people decide with advice, and a whole such study."""

import lazy_loader

from fairkit.stats import art_anova, art_contrasts
from fairkit.studies._analysis.power import report_power
from fairkit.studies._analysis.simulation import save_simulation
from fairkit.studies._measures.agreement import advice_agreement
from fairkit.studies._measures.disparity import (
    advice_influence,
    demographic_disparity,
    influence_disparity,
)
from fairkit.studies._measures.influence import estimate_influence
from fairkit.studies._measures.reliance import reliance
from fairkit.studies._measures.weight import weight_of_advice

__getattr__, _, _ = lazy_loader.attach(
    __name__,
    submodules=["advice", "bidding"],
    submod_attrs={"_databases": ["export_study"], "_site.upkeep": ["back_up", "withdraw"]},
)

__all__ = [
    "advice_agreement",
    "advice_influence",
    "art_anova",
    "art_contrasts",
    "back_up",
    "demographic_disparity",
    "estimate_influence",
    "export_study",
    "influence_disparity",
    "reliance",
    "report_power",
    "save_simulation",
    "weight_of_advice",
    "withdraw",
]
