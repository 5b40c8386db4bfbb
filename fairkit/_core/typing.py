"""Names for the kinds of value that pass between modules."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# One value for each row, as the user gave it: a list, an array or a Series of any library.
ArrayLike: TypeAlias = Any
# X as the user gave it: a frame of any library, an array or a sparse matrix.
Features: TypeAlias = Any
# Anything with scikit-learn's interface, which has no common typed base.
Estimator: TypeAlias = Any
