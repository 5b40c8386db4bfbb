"""From listings to a study design: matching, two models, their explanations and the tasks."""

from fairkit.studies.bidding.design._build import design_study
from fairkit.studies.bidding.design._design import StudyDesign
from fairkit.studies.bidding.design._listings_file import read_listings

__all__ = ["StudyDesign", "design_study", "read_listings"]
