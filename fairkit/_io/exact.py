"""Typed numbers as the values that were entered, which converting them to floats would change."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# From here on, a float cannot tell neighbouring whole numbers apart.
LONG = 2**53


def exact_series(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    """An Arrow column with the values that its CSV file would give.

    Single precision and decimals become the float nearest to their decimal digits. Whole numbers
    that are too long for a float become their digits, as text.
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        try:
            column = column.cast(pa.decimal256(76, 0))
        except pa.ArrowInvalid:  # some have a fraction
            column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_decimal(column.type):
        ends = pc.min_max(column).as_py().values()
        if any(abs(end or 0) >= LONG for end in ends):
            column = column.cast(pa.large_string())
        elif pa.types.is_decimal(column.type):
            column = column.cast(pa.int64())
    elif pa.types.is_float16(column.type):
        digits = column.to_pandas().to_numpy().astype(str)
        return pd.Series(digits.astype(float))
    elif pa.types.is_float32(column.type):
        # The shortest digits that give the same number: 0.7, and not 0.699999988079071. For a
        # whole number those can be another whole number, so it stays.
        shortest = column.cast(pa.string()).cast(pa.float64())
        column = pc.if_else(pc.equal(pc.floor(column), column), column.cast(pa.float64()), shortest)
    elif pa.types.is_date(column.type):  # Python's dates end in the year 9999
        column = column.cast(pa.large_string())
    return column.to_pandas()


def exact_numbers(values: pd.Series) -> pd.Series:
    """`exact_series` for a column of single precision or of decimals. Any other stays as it is."""
    dtype = getattr(values.dtype, "numpy_dtype", values.dtype)
    has_decimals = dtype == np.object_ and isinstance(next(iter(values.dropna()), None), Decimal)
    if dtype not in (np.float32, np.float16) and not has_decimals:
        return values
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, TypeError):  # decimals among other things
        return values
    return exact_series(column).set_axis(values.index).rename(values.name)


def whole_if_possible(column: pd.Series) -> pd.Series:
    """Integers for a column of whole numbers, from formats that store 3 as 3.0."""
    is_whole = column.dtype.kind == "f" and ((column.abs() < LONG) & (column % 1 == 0)).all()
    return column.astype("int64") if is_whole else column
