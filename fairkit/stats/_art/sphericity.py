"""How subjects differ in one within-subject term, and Mauchly's test that they do so evenly."""

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from fairkit.stats._art.alignment import Aligner
from fairkit.stats._art.design import Design, Term, term_basis
from fairkit.stats._art.least_squares import StrataModel
from fairkit.stats._pvalues import f_tail

COLUMNS = ["term", "W", "chi_sq", "df", "p", "epsilon", "p_corrected"]
LOW_EPSILON = 0.85


class OwnError:
    """The subjects' scores on a term's within-subject part. A missing row counts as typical."""

    def __init__(self, design: Design, values: np.ndarray, term: Term) -> None:
        subject, n_conditions = design.subject, design.n_conditions
        assert subject is not None
        errors = values - design.cell_means(values)[design.cell]
        errors -= (np.bincount(subject, errors) / np.bincount(subject))[subject]
        slot = subject * n_conditions + design.cell % n_conditions
        n_slots = len(design.subject_ids) * n_conditions
        profiles = np.bincount(slot, errors, n_slots).reshape(-1, n_conditions)
        self.scores = profiles @ within_basis(design, term).T
        self.df_subjects = len(profiles) - design.n_groups
        self.size = self.scores.shape[1]
        products = self.scores.T @ self.scores
        own, pooled = (
            np.trace(products) / self.size,
            np.vdot(profiles, profiles) / (n_conditions - 1),
        )
        with np.errstate(invalid="ignore"):
            self.ratio = own / pooled
            self.greenhouse_geisser = self.size * own**2 / np.vdot(products, products)

    @property
    def huynh_feldt(self) -> float:
        """With Lecoutre's correction. Near sphericity it is the less biased epsilon."""
        spread, df = self.size * self.greenhouse_geisser, self.df_subjects
        return (
            min(1.0, ((df + 1) * spread - 2) / (self.size * (df - spread))) if df > spread else 1.0
        )


def within_basis(design: Design, term: Term) -> np.ndarray:
    within = tuple(position - design.n_between for position in term if position >= design.n_between)
    return term_basis(design.shape[design.n_between :], within)


def sphericity_table(aligner: Aligner, model: StrataModel) -> pd.DataFrame:
    """A row for each term whose within-subject part has two or more degrees of freedom."""
    design, rows = aligner.design, []
    for term in (term for term in design.terms if len(within_basis(design, term)) > 1):
        ranks = aligner.ranks(aligner.effect(term))
        own, test = OwnError(design, ranks, term), model.test(ranks, [term])[0]
        epsilon = own.greenhouse_geisser
        corrected = float(f_tail(test.F, test.df * epsilon, test.df_res * epsilon))
        rows.append([design.name(term), *_mauchly(own), epsilon, corrected])
    return pd.DataFrame(rows, columns=COLUMNS)


def _mauchly(own: OwnError) -> tuple[float, float, int, float]:
    import pingouin

    df = own.size * (own.size + 1) // 2 - 1
    if np.linalg.matrix_rank(own.scores) < own.size:  # fewer subjects than conditions
        return np.nan, np.nan, df, np.nan
    # pingouin takes one group. This one has the same sums of products and the same error df.
    wide = np.zeros((own.df_subjects + 1, own.size + 1))
    contrasts = helmert(own.size + 1)
    wide[: own.size + 1] = contrasts.T @ np.linalg.qr(own.scores, mode="r") @ contrasts
    result = pingouin.sphericity(pd.DataFrame(wide / wide.std()))
    return result.W, result.chi2, df, result.pval
