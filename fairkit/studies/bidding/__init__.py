"""The bidding experiment of Wang, Liang and Yin: design it, simulate it, run it and analyse it."""

from fairkit.studies.bidding._analysis import StudyAnalysis, analyze
from fairkit.studies.bidding._power import power_analysis
from fairkit.studies.bidding._reading import read_responses
from fairkit.studies.bidding._simulation import simulate_responses
from fairkit.studies.bidding.design import TREATMENTS, StudyDesign, design_study

__all__ = [
    "TREATMENTS",
    "StudyAnalysis",
    "StudyDesign",
    "analyze",
    "design_study",
    "power_analysis",
    "read_responses",
    "simulate_responses",
]
