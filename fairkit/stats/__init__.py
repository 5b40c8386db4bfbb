"""Mixed models, aligned rank transform (ART) ANOVA, and coarsened exact matching."""

from fairkit.stats._art.analysis import ARTAnalysis, art_analysis
from fairkit.stats._art.anova import Alignment, art_align, art_anova, art_contrasts, art_sphericity
from fairkit.stats._art.cells import describe_cells
from fairkit.stats._art.checks import ARTWarning
from fairkit.stats._matching.balance import matching_balance
from fairkit.stats._matching.coarsened import coarsened_exact_matching
from fairkit.stats._matching.pairs import closest_pairs
from fairkit.stats._mixed import MixedModel, MixedModelWarning, mixed_formula, mixed_model
from fairkit.stats._mixed_analysis import MixedAnalysis, mixed_analysis
from fairkit.stats._sentences import art_sentences

__all__ = [
    "ARTAnalysis",
    "ARTWarning",
    "Alignment",
    "MixedAnalysis",
    "MixedModel",
    "MixedModelWarning",
    "art_align",
    "art_analysis",
    "art_anova",
    "art_contrasts",
    "art_sentences",
    "art_sphericity",
    "closest_pairs",
    "coarsened_exact_matching",
    "describe_cells",
    "matching_balance",
    "mixed_analysis",
    "mixed_formula",
    "mixed_model",
]
