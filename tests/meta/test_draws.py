import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse, stats

from fairkit._meta.draws import row_uniforms


def test_draws_are_uniform_and_independent_of_the_cells():
    X = np.column_stack([np.arange(20_000), np.arange(20_000) % 2])
    draws = row_uniforms(X, 0)
    assert stats.kstest(draws, "uniform").pvalue > 0.001
    for other in (X[:, 0], X[:, 1], row_uniforms(X, 1), np.roll(draws, 1)):
        assert abs(np.corrcoef(draws, other)[0, 1]) < 4 / np.sqrt(len(X))


def test_the_container_and_the_numeric_type_do_not_matter():
    X = np.array([[1, 0, 2], [0, 0, 0], [2, 1, 0]])
    expected = row_uniforms(X, 7)
    assert len(set(expected)) == 3
    for twin in (X.astype(np.float32), X.astype(object), sparse.csr_array(X), pl.DataFrame(X)):
        assert (row_uniforms(twin, 7) == expected).all()


def test_text_and_blanks_draw_alike_in_any_batch():
    X = pd.DataFrame({"town": ["p", None, "q"], "age": [30.5, 41, np.nan]})
    expected = row_uniforms(X, 7)
    assert (row_uniforms(X.iloc[::-1], 7) == expected[::-1]).all()
    assert row_uniforms(X.iloc[[1]], 7) == expected[1]
    assert (row_uniforms(pl.from_pandas(X), 7) == expected).all()
    assert (row_uniforms(X.astype({"town": "category"}), 7) == expected).all()
