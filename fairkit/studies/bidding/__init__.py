"""The bidding experiment of Wang, Liang and Yin: design it, simulate it, run it and analyse it."""

from fairkit.studies._site.export import StudyExport
from fairkit.studies.bidding._analysis import StudyAnalysis, analyze
from fairkit.studies.bidding._power import power_analysis
from fairkit.studies.bidding._reading import read_responses
from fairkit.studies.bidding._simulation import simulate_responses
from fairkit.studies.bidding._treatments import TREATMENTS
from fairkit.studies.bidding.design import StudyDesign, design_study, read_listings
from fairkit.studies.bidding.site import create_app, export_study, serve

__all__ = [
    "TREATMENTS",
    "StudyAnalysis",
    "StudyDesign",
    "StudyExport",
    "analyze",
    "create_app",
    "design_study",
    "export_study",
    "power_analysis",
    "read_listings",
    "read_responses",
    "serve",
    "simulate_responses",
]
