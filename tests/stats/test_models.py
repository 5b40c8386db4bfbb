"""Designs that R's tables do not cover, against textbook computations on n × n matrices."""

import itertools

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from numpy.linalg import inv, pinv, slogdet
from numpy.testing import assert_allclose
from scipy import optimize, stats

from fairkit.stats import art_anova, art_contrasts

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.stats.ARTWarning")


def aligned_ranks(data, factors, term, merged=False):
    def mean_by(names):
        return data.groupby(list(names))["y"].transform("mean") if names else data["y"].mean()

    effect = sum(
        (-1) ** (len(term) - size) * mean_by(subset)
        for size in range(len(term) + 1)
        for subset in itertools.combinations(term, size)
    )
    effect = mean_by(term) - mean_by([]) if merged else effect
    return stats.rankdata((data["y"] - mean_by(factors) + effect).round(8))


def model_matrix(data, factors):
    """Sum-to-zero coding, and the columns of each term."""
    X = patsy.dmatrix("*".join(f"C({name}, Sum)" for name in factors) or "1", data)
    slices = X.design_info.term_name_slices.items()
    return np.asarray(X), {n.replace("C(", "").replace(", Sum)", ""): s for n, s in slices}


def margins(data, factors, term):
    cells = data.drop_duplicates(factors)
    rows = pd.DataFrame(model_matrix(cells, factors)[0], index=cells.index)
    return rows.groupby([cells[name] for name in term]).mean().to_numpy()


class DenseKenwardRoger:
    def __init__(self, y, X, subject):
        n, k = X.shape
        G = [np.equal.outer(subject, subject).astype(float), np.eye(n)]

        def reml(theta):
            Vi = inv(theta**2 * G[0] + G[1])
            beta = inv(X.T @ Vi @ X) @ X.T @ Vi @ y
            scale = (y - X @ beta) @ Vi @ (y - X @ beta) / (n - k)
            deviance = (n - k) * np.log(scale) - slogdet(Vi)[1] + slogdet(X.T @ Vi @ X)[1]
            return deviance, beta, Vi / scale

        best = optimize.minimize_scalar(
            lambda theta: reml(theta)[0], bounds=(0, 30), options={"xatol": 1e-8}
        )
        self.theta = best.x
        _, self.beta, Vi = reml(best.x)
        self.phi = phi = inv(X.T @ Vi @ X)
        self.P = P = [-X.T @ Vi @ g @ Vi @ X for g in G]
        R = Vi - Vi @ X @ phi @ X.T @ Vi
        self.W = inv([[np.trace(R @ g @ R @ h) / 2 for h in G] for g in G])
        U = sum(
            self.W[i, j] * (X.T @ Vi @ G[i] @ Vi @ G[j] @ Vi @ X - P[i] @ phi @ P[j])
            for i, j in np.ndindex(2, 2)
        )
        self.adjusted = phi + 2 * phi @ U @ phi

    def test(self, L):
        q = len(L)
        M = [L.T @ inv(L @ self.phi @ L.T) @ L @ self.phi @ P @ self.phi for P in self.P]
        A1 = sum(self.W[i, j] * np.trace(M[i]) * np.trace(M[j]) for i, j in np.ndindex(2, 2))
        A2 = sum(self.W[i, j] * np.trace(M[i] @ M[j]) for i, j in np.ndindex(2, 2))
        B, g = (A1 + 6 * A2) / (2 * q), ((q + 1) * A1 - (q + 4) * A2) / ((q + 2) * A2)
        c1, c2, c3 = (c / (3 * q + 2 * (1 - g)) for c in (g, q - g, q + 2 - g))
        mean = 1 / (1 - A2 / q)
        variance = 2 / q * (1 + c1 * B) / ((1 - c2 * B) ** 2 * (1 - c3 * B))
        m = 4 + (q + 2) / (q * variance / (2 * mean**2) - 1)
        wald = (L @ self.beta) @ inv(L @ self.adjusted @ L.T) @ (L @ self.beta) / q
        return m / (mean * (m - 2)) * wald, m


MIXED = {
    "2x2x3 with drop-outs": {"between": (2, 2), "within": (3,), "keep": 0.8},
    "3x2x2 with drop-outs": {"between": (3,), "within": (2, 2), "keep": 0.8},
    "within only, trials": {"within": (3, 2), "trials": 2, "keep": 0.7},
    "between only, trials": {"between": (3, 2), "trials": 3, "keep": 0.7},
    "no subject variance": {"between": (2,), "within": (4,), "subject_sd": 0, "keep": 0.8},
    "large subject variance": {"between": (3,), "within": (3,), "subject_sd": 8, "keep": 0.8},
}


@pytest.mark.parametrize("shape", MIXED.values(), ids=MIXED)
def test_mixed_model(experiment, shape):
    data, design = experiment(**shape)
    design["model"] = "mixed"
    factors, subject = design["between"] + design["within"], data["s"].to_numpy()
    X, columns = model_matrix(data, factors)
    for row in art_anova(data, **design).itertuples():
        dense = DenseKenwardRoger(aligned_ranks(data, factors, row.term.split(":")), X, subject)
        expected = dense.test(np.eye(X.shape[1])[columns[row.term]])
        assert_allclose([row.F, row.df_res], expected, rtol=2e-6)

    term = [factors[-1], factors[0]]
    dense = DenseKenwardRoger(aligned_ranks(data, factors, term, merged=True), X, subject)
    pairs = (a - b for a, b in itertools.combinations(margins(data, factors, term), 2))
    expected = [
        (L @ dense.beta, (L @ dense.adjusted @ L) ** 0.5, dense.test(L[None])[1]) for L in pairs
    ]
    ours = art_contrasts(data, term=term, **design)
    assert_allclose(ours[["estimate", "se", "df"]], expected, rtol=2e-6, atol=1e-6)


def test_subject_variance_stops_at_zero(experiment):
    data, design = experiment(within=(4,), size=(9, 9), keep=0.85)
    data["y"] -= data.groupby("s")["y"].transform("mean")
    X, columns = model_matrix(data, ["u"])
    dense = DenseKenwardRoger(stats.rankdata(data["y"]), X, data["s"].to_numpy())
    assert dense.theta < 1e-5
    ours = art_anova(data, **design).loc[0, ["F", "df_res"]].astype(float)
    assert_allclose(ours, dense.test(np.eye(4)[columns["u"]]), rtol=1e-7)


def test_many_conditions_of_which_each_subject_sees_few(experiment):
    data, design = experiment(within=(25,), size=(50, 50), keep=0.11)
    X, columns = model_matrix(data, ["u"])
    dense = DenseKenwardRoger(stats.rankdata(data["y"]), X, data["s"].to_numpy())
    ours = art_anova(data, **design).loc[0, ["F", "df_res"]].astype(float)
    assert_allclose(ours, dense.test(np.eye(25)[columns["u"]]), rtol=2e-6)


def test_four_unbalanced_factors_between_subjects(experiment):
    data, _ = experiment((2, 3), (2, 3), keep=0.85)
    factors = list("abuv")
    X, columns = model_matrix(data, factors)
    ours = art_anova(data, dv="y", between=factors)
    assert len(ours) == 15
    for row in ours.itertuples():
        fit = sm.OLS(aligned_ranks(data, factors, row.term.split(":")), X).fit()
        test = fit.f_test(np.eye(X.shape[1])[columns[row.term]])
        expected = [test.fvalue, test.pvalue, test.df_num, test.df_denom]
        assert_allclose([row.F, row.p, row.df, row.df_res], expected, rtol=1e-9)


def error_strata(data, within, model):
    """The projection on each error stratum."""
    spans = [["s"], list(data)]
    if model == "strata":
        sizes = range(len(within) + 1)
        spans = [["s", *term] for size in sizes for term in itertools.combinations(within, size)]
    strata, Z, before = [], np.empty((len(data), 0)), 0
    for names in spans:
        Z = np.hstack([Z, pd.get_dummies(data.groupby(names).ngroup(), dtype=float)])
        projection = Z @ pinv(Z, rtol=1e-9)
        strata.append(projection - before)
        before = projection
    return strata


def explained(X, y):
    coefficients, _, _, singular = np.linalg.lstsq(X, y, rcond=1e-9)
    rank = (singular > 1e-9).sum()
    return (((X @ coefficients) ** 2).sum(), rank) if rank else (0, 0)


@pytest.mark.parametrize("model", ["pooled", "strata"])
@pytest.mark.parametrize("trials", [1, 2])
def test_error_strata_with_unequal_groups(experiment, model, trials):
    data, design = experiment((2, 2), (2, 3), size=(2, 4), trials=trials)
    factors = list("abuv")
    X, columns = model_matrix(data, factors)
    strata = error_strata(data, design["within"], model)
    ours = art_anova(data, model=model, **design)
    earlier = X[:, :1]
    for row in ours.itertuples():
        own = X[:, columns[row.term]]
        S = max(strata, key=lambda S: np.abs(S @ own).sum())
        y = S @ aligned_ranks(data, factors, row.term.split(":"))
        without = explained(S @ earlier, y)[0]
        earlier = np.hstack([earlier, own])
        full, rank = explained(S @ X, y)
        df_res = round(np.trace(S)) - rank
        F = (explained(S @ earlier, y)[0] - without) / row.df / ((y @ y - full) / df_res)
        assert_allclose([row.F, row.df_res], [F, df_res], rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("model", ["pooled", "strata"])
def test_contrasts_that_span_strata(experiment, model):
    data, design = experiment((2,), (2, 3))
    factors, term = list("auv"), ["a", "v"]
    X = model_matrix(data, factors)[0]
    y = aligned_ranks(data, factors, term, merged=True)
    residuals = y - X @ pinv(X) @ y
    strata = error_strata(data, design["within"], model)
    dfs = np.array([round(np.trace(S - S @ X @ pinv(X))) for S in strata])
    mean_squares = np.array([residuals @ S @ residuals for S in strata]) / dfs
    expected = []
    for first, second in itertools.combinations(margins(data, factors, term), 2):
        weights = (first - second) @ pinv(X)
        parts = mean_squares * [weights @ S @ weights for S in strata]
        expected.append(
            [weights @ y, parts.sum() ** 0.5, parts.sum() ** 2 / (parts**2 / dfs).sum()]
        )
    ours = art_contrasts(data, term=term, model=model, **design)
    assert_allclose(ours[["estimate", "se", "df"]], expected, rtol=1e-9)


@pytest.mark.parametrize("per_group", [2, 3, 6])
def test_balanced_mixed_model_is_the_split_plot_anova(experiment, per_group):
    # With 2 and 3 subjects per group, the general formula of Kenward and Roger is 0/0.
    data, design = experiment((2,), (3,), size=(per_group, per_group), subject_sd=10)
    mixed, pooled = (art_anova(data, model=model, **design) for model in ("mixed", "pooled"))
    assert_allclose(mixed[["df_res", "F", "p"]], pooled[["df_res", "F", "p"]], rtol=1e-8)
