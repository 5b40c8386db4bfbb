import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fairkit import Blinder

X = pd.DataFrame(
    {"town": ["p", None, "q"], "sex": list("fmf"), "age": [30.5, np.nan, 41.2], "n": [1, 2, 3]},
    index=[9, 3, 7],
)


def test_everything_else_is_left_as_it_is():
    blinder = Blinder(["age", "sex"])
    pd.testing.assert_frame_equal(blinder.fit_transform(X), X[["town", "n"]])
    assert list(blinder.get_feature_names_out()) == ["town", "n"]
    assert blinder.fit_transform(pl.from_pandas(X)).equals(pl.from_pandas(X[["town", "n"]]))


def test_positions_work_on_arrays_and_sparse_matrices():
    cells = np.arange(6).reshape(2, 3)
    np.testing.assert_array_equal(Blinder(-1).fit_transform(cells), cells[:, :2])
    result = Blinder([0]).fit_transform(sparse.coo_array(cells))
    np.testing.assert_array_equal(result.toarray(), cells[:, 1:])
    assert list(Blinder(1).set_output(transform="pandas").fit_transform(cells)) == ["x0", "x2"]


def test_an_index_level_stays():
    indexed = X.set_index("sex")
    pd.testing.assert_frame_equal(Blinder("sex").fit_transform(indexed), indexed)


def test_reordered_columns_cannot_smuggle_the_group_in():
    with pytest.raises(ValueError, match="same order"):
        Blinder("sex").fit(X).transform(X[["sex", "town", "age", "n"]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (None, "name the columns to remove"),
        ("Sex", "Did you mean 'sex'"),
        (len, "callable"),
    ],
)
def test_bad_columns_are_named(columns, message):
    with pytest.raises(ValueError, match=message):
        Blinder(columns).fit(X)
