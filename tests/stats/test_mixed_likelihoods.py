"""The sparse factorisation and the exact gradients, against dense algebra and differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from fairkit.stats._mixed import precision
from fairkit.stats._mixed.families import GENERALIZED
from fairkit.stats._mixed.formula import parse_formula
from fairkit.stats._mixed.laplace import _Likelihood
from fairkit.stats._mixed.matrices import build_matrices


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_factorisation_equals_dense_algebra(monkeypatch, is_sparse, seed):
    if is_sparse:
        for name, value in {"_SMALL": 0, "_SPARSE_FILL": 1, "_CHUNK": 500}.items():
            monkeypatch.setattr(precision, name, value)
    rng, n = np.random.default_rng(seed), 300
    person, item = rng.integers(70, size=n), rng.integers(15, size=n)
    groups = [item, person, person * 2 + rng.integers(2, size=n), item % 4]
    levels, widths = [np.unique(group, return_inverse=True)[1] for group in groups], [2, 2, 1, 1]
    layout, weights = precision.Layout(levels, widths, n), rng.uniform(0.1, 2, n)
    assert (layout.strip_pattern is not None) == is_sparse
    entries = rng.normal(size=(sum(widths), n))
    found = precision.Precision(precision.ScaledDesign(layout, entries), weights)

    indicators = [np.eye(x.max() + 1)[x] for x in np.repeat(levels, widths, axis=0)]
    M = np.hstack([Z * values[:, None] for Z, values in zip(indicators, entries, strict=True)])
    A = np.eye(M.shape[1]) + M.T * weights @ M
    assert found.log_determinant == pytest.approx(np.linalg.slogdet(A)[1])
    columns = rng.normal(size=(n, 2))
    assert_allclose(found.weigh(columns), np.linalg.solve(np.diag(1 / weights) + M @ M.T, columns))
    leverages = np.linalg.solve(A, M.T).T[np.hstack(indicators) > 0].reshape(n, -1)
    assert_allclose(found.leverages.T, leverages)


@pytest.mark.parametrize("family", GENERALIZED)
def test_the_gradient_of_laplaces_approximation_is_exact(family):
    rng, (person, item) = np.random.default_rng(0), np.indices((10, 6)).reshape(2, -1)
    y = rng.integers(2 if family == "binomial" else 4, size=60)
    data = pd.DataFrame({"person": person, "item": item, "x": rng.normal(size=60), "y": y})
    formula = parse_formula("y ~ x + offset(x/3) + (x | person) + (1 | item)")
    matrices = build_matrices(data, formula, family, None)
    likelihood = _Likelihood(matrices, GENERALIZED[family](matrices.response))
    at = likelihood.start() + rng.normal(0, 0.2, len(likelihood.start()))
    differences = optimize.approx_fprime(at, lambda x: likelihood(x).value, 1e-5)
    assert_allclose(likelihood(at).gradient, differences, atol=5e-3)
