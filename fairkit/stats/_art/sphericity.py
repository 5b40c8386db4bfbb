"""Sphericity of a design's within-subject terms."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from fairkit._core.typing import Array
from fairkit.stats._art.design import Design, Term
from fairkit.stats._art.least_squares import StrataModel
from fairkit.stats._diagnostics.sphericity import Sphericity, sphericity
from fairkit.stats._pvalues import f_tail

COLUMNS = ["term", *Sphericity._fields, "p_corrected"]


def term_sphericity(design: Design, values: Array, term: Term, *, pooled: bool) -> Sphericity:
    """Check the subjects who are in every condition. A `pooled` error needs it of all contrasts."""
    n_rows = design.subject_sums(np.ones(len(values)))
    is_complete = n_rows.all(axis=1)
    contrasts = helmert(design.n_conditions) if pooled else design.bases(term)[1]
    scores = design.subject_sums(values)[is_complete] / n_rows[is_complete] @ contrasts.T
    groups = design.subject_group[is_complete]
    for group in np.unique(groups):
        scores[groups == group] -= scores[groups == group].mean(axis=0)
    return sphericity(scores, len(scores) - len(np.unique(groups)))


def sphericity_table(model: StrataModel, ranks: Callable[[Term], Array]) -> pd.DataFrame:
    """A row for each term whose within-subject part has two or more degrees of freedom."""
    design, rows = model.design, []
    for term in (term for term in design.terms if design.df_parts(term)[1] > 1):
        values = ranks(term)
        check = term_sphericity(design, values, term, pooled=False)
        test = model.test(values, [term])[0]
        corrected = f_tail(test.F, test.df * check.epsilon, test.df_res * check.epsilon)
        rows.append([design.name(term), *check, float(corrected)])
    return pd.DataFrame(rows, columns=COLUMNS)
