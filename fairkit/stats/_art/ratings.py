"""The interactions of a short rating scale, by a cumulative logit model.

A floor or a ceiling squeezes an effect where another has moved the ratings to the end of the scale.
Any fixed scores, normal ones too, take that for an interaction. Main effects are not affected.
"""

import numpy as np
import pandas as pd

from fairkit._core.exceptions import InputError
from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.design import Term
from fairkit.stats._art.least_squares import FTest
from fairkit.stats._mixed import fit_model, maximal_formula

ORDINAL = "ordinal"

_MOST_ANSWERS = 11  # a scale from 0 to 10
_FEWEST_ROWS = 5  # Cochran's rule, for the rows of a cell that are off each end of the scale


def ordinal_interactions(aligner: Aligner) -> dict[Term, FTest]:
    """Empty unless the response is such a scale, with enough rows in each cell for a Wald test."""
    design = aligner.design
    answers = np.unique(aligner.response_ranks, return_inverse=True)[1]
    off_ends = [np.bincount(design.cell, answers != end) for end in (0, answers.max())]
    if answers.max() >= _MOST_ANSWERS or np.min(off_ends) < _FEWEST_ROWS:
        return {}
    names = [f"x{position}" for position in range(len(design.factors))]
    levels = map(pd.Categorical, np.unravel_index(design.cell, design.shape))
    table = pd.DataFrame(dict(zip(names, levels, strict=True)) | {"y": answers, "id": design.unit})
    subject = "id" if len(design.subject_group) < len(table) else None
    try:
        formula = maximal_formula(table, dv="y", factors=names, subject=subject)[0]
        tests = fit_model(table, formula, family="ordinal").tests
    except InputError:  # past the size limits of a mixed model
        return {}
    return {
        tuple(sorted(map(names.index, row.term.split(":")))): FTest(
            row.df_reported, row.df_res_reported, row.F_reported
        )
        for row in tests[tests["p"].notna()].itertuples()
        if ":" in row.term
    }
