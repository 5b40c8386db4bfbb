"""Your own experiment on advice, from a folder with a ``study.toml``."""

from fairkit.studies.advice._analysis import AdviceAnalysis, analyze
from fairkit.studies.advice._cases import prepare_cases
from fairkit.studies.advice._example import create_study
from fairkit.studies.advice._export import export_study
from fairkit.studies.advice._power import power_analysis
from fairkit.studies.advice._simulation import simulate_responses
from fairkit.studies.advice._site import amend, create_app, serve
from fairkit.studies.advice._study import Study

__all__ = [
    "AdviceAnalysis",
    "Study",
    "amend",
    "analyze",
    "create_app",
    "create_study",
    "export_study",
    "power_analysis",
    "prepare_cases",
    "serve",
    "simulate_responses",
]
