"""The one place where sensitive columns become groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.columns import (
    as_keys,
    as_table,
    as_vector,
    column_at,
    column_names,
    get_column,
    n_rows,
)
from fairkit._core.order import check_same_order
from fairkit._core.typing import ArrayLike, Features

MAX_GROUPS = 10_000
# Up to this many distinct values always pass as groups.
_FEW = 20


@dataclass(frozen=True)
class Groups:
    """Each row's group, as a position in `names`.

    With several sensitive columns a name is a tuple, with a value for each of `columns`.
    """

    codes: np.ndarray
    names: list[Any]
    columns: list[Any]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def source(self) -> str:
        """Where the groups came from, for messages."""
        return " × ".join(show(column) for column in self.columns)

    def take(self, rows: np.ndarray) -> "Groups":
        """The groups of some rows. The names stay, even of groups that are left empty."""
        return Groups(self.codes[rows], self.names, self.columns)

    def sizes(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The number of rows, or their weight, in each group."""
        return np.bincount(self.codes, weights=weights, minlength=len(self))

    def values(self) -> Any:
        """The groups in a form that ``sensitive_features=`` takes."""
        frame = group_index(self.names, self.columns).to_frame(index=False).astype("category")
        return frame.iloc[self.codes].reset_index(drop=True)


def resolve_groups(
    X: Features,
    sensitive_columns: Any,
    sensitive_features: ArrayLike,
    *,
    known: Sequence[Any] | None = None,
    allow_single: bool = False,
) -> Groups:
    """Find the groups in X, or in values given beside it. See `encode_groups` for `known`."""
    if sensitive_columns is None:
        if sensitive_features is None:
            raise ValueError(
                "The groups are needed: set sensitive_columns to a column of X, or pass "
                "sensitive_features= with each row's group."
            )
        check_same_order(X=X, sensitive_features=sensitive_features)
        return encode_groups(
            sensitive_features, n=n_rows(X), known=known, allow_single=allow_single
        )
    if sensitive_features is not None:
        raise ValueError(
            f"Both sensitive_columns={show(sensitive_columns)} and sensitive_features were "
            "given; give only one."
        )
    if callable(sensitive_columns):
        values = sensitive_columns(as_table(X))
        check_same_order(X=X, **{"sensitive_columns(X)": values})
        return encode_groups(
            values,
            n=n_rows(X),
            known=known,
            parameter="sensitive_columns",
            allow_single=allow_single,
        )
    keys = as_keys(sensitive_columns)
    columns = [(key, get_column(X, key, parameter="sensitive_columns")) for key in keys]
    return _encode(columns, known, allow_single)


def encode_groups(
    values: ArrayLike,
    *,
    n: int | None = None,
    known: Sequence[Any] | None = None,
    parameter: str = "sensitive_features",
    allow_single: bool = False,
) -> Groups:
    """Number the groups in one column of values, or in several.

    `n` is the expected number of rows. With `known`, the names seen in fit, the numbering is
    theirs and any other group is an error.
    """
    columns = _split_columns(values, parameter)
    for _, column in columns:
        if n is not None and len(column) != n:
            raise ValueError(f"{parameter} has {len(column):,} values for {n:,} rows.")
    return _encode(columns, known, allow_single)


def group_index(names: Sequence[Any], columns: Sequence[Any]) -> pd.Index:
    """Group names as the index of a result."""
    if len(columns) > 1:
        return pd.MultiIndex.from_tuples(names, names=columns)
    unnamed = columns[0] in ("sensitive_features", "sensitive_columns")
    return pd.Index(names, name="group" if unnamed else columns[0], tupleize_cols=False)


def group_label(name: Any) -> str:
    """A group's name for people to read."""
    return " × ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def protected_mask(protected_group: Any, names: Sequence[Any]) -> np.ndarray:
    """Which groups are on the protected side, given one group or a list of them."""
    is_one = isinstance(protected_group, tuple) and isinstance(names[0], tuple)
    wanted = [protected_group] if is_one else as_keys(protected_group)
    positions = {name: position for position, name in enumerate(names)}
    mask = np.zeros(len(names), dtype=bool)
    for name in wanted:
        name = tuple(name) if isinstance(name, list) else name
        if name not in positions:
            raise ValueError(f"protected_group {show(name)} is not a group. {suggest(name, names)}")
        mask[positions[name]] = True
    if mask.all() or not mask.any():
        raise ValueError(
            f"protected_group={show(protected_group)} leaves one side empty. "
            f"Name some, but not all, of {listing(names)}."
        )
    return mask


def _split_columns(values: ArrayLike, parameter: str) -> list[tuple[Any, Any]]:
    if values is None or np.isscalar(values):
        raise ValueError(f"{parameter} must give each row's group; got {show(values)}.")
    if isinstance(values, pd.MultiIndex):
        values = values.to_frame(index=False)
    table = as_table(values)
    if len(table.shape) == 1:
        return [(getattr(values, "name", None) or parameter, as_vector(table))]
    names = column_names(table)
    if names is None:
        width = table.shape[1]
        names = [parameter] if width == 1 else [f"{parameter}[{i}]" for i in range(width)]
    return [(name, column_at(table, position)) for position, name in enumerate(names)]


def _encode(
    columns: list[tuple[Any, Any]], known: Sequence[Any] | None, allow_single: bool = False
) -> Groups:
    if not columns:
        raise ValueError("The list of sensitive columns is empty; name at least one.")
    keys = [key for key, _ in columns]
    codes, names = _encode_column(*columns[0], check=known is None)
    if len(columns) > 1:
        names = [(name,) for name in names]
        for key, values in columns[1:]:
            more_codes, more = _encode_column(key, values, check=known is None)
            codes, pairs = _factorize(codes * len(more) + more_codes)
            check_group_count(len(pairs), " × ".join(map(show, keys)))
            names = [(*names[pair // len(more)], more[pair % len(more)]) for pair in pairs]
    groups = Groups(codes, names, keys)
    if known is not None:
        return _renumber(groups, known)
    if len(names) < 2 and not allow_single:
        found = f"a single group, {show(names[0])}," if names else "no groups"
        raise ValueError(
            f"{groups.source} has {found} in {len(codes):,} sample(s); fairness compares at "
            "least two. Check the column, or use more rows."
        )
    return groups


def _encode_column(key: Any, values: ArrayLike, *, check: bool) -> tuple[np.ndarray, list[Any]]:
    codes, uniques = _factorize(values)
    if check:
        _check_discrete(key, values, codes, uniques)
    names = [name.item() if isinstance(name, np.generic) else name for name in uniques.tolist()]
    missing = codes < 0
    if "" in names:
        missing |= codes == names.index("")
    if missing.any():
        raise ValueError(
            f"{show(key)} has a missing group value in {missing.sum():,} of {len(codes):,} rows, "
            f"first at position {missing.argmax()}. Drop those rows, or give them a group of "
            "their own such as 'unknown'."
        )
    return codes, names


def _factorize(values: ArrayLike) -> tuple[np.ndarray, Any]:
    """Sorted distinct values and each row's position among them; -1 where it is missing."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub" and len(values):
        numbers = np.asarray(values)
        if numbers.min() >= 0 and numbers.max() <= MAX_GROUPS:
            # Counting is several times faster than hashing.
            numbers = numbers.astype(np.intp, copy=False)
            present = np.bincount(numbers) > 0
            codes = numbers if present.all() else (np.cumsum(present) - 1)[numbers]
            return codes, np.flatnonzero(present).astype(values.dtype)
    return pd.factorize(values, sort=True)


def _check_discrete(key: Any, values: ArrayLike, codes: np.ndarray, uniques: Any) -> None:
    count = len(uniques)
    check_group_count(count, show(key))
    if count > _FEW and count > len(codes) / 2:
        raise ValueError(
            f"{show(key)} has {count:,} distinct values in {len(codes):,} rows, so it looks "
            "continuous or like an id, not like groups. Use another column, or cut it into bands."
        )
    if isinstance(values.dtype, pd.CategoricalDtype) or count <= 2:
        return
    if pd.api.types.infer_dtype(uniques) not in ("integer", "floating", "mixed-integer-float"):
        return
    numbers = np.asarray(uniques, dtype=float)
    if (numbers != np.round(numbers)).any():
        # A few fractions are group codes that a scaler has been over.
        continuous = count > _FEW or count > len(codes) / 2
    else:
        are_codes = numbers[0] in (0, 1) and numbers[-1] < 2 * count
        continuous = count > _FEW and not are_codes and np.bincount(codes[codes >= 0]).min() < 5
    if continuous:
        raise ValueError(
            f"{show(key)} looks continuous: it has {count:,} distinct numbers from "
            f"{numbers[0]:g} to {numbers[-1]:g}. Cut it into bands, or make it categorical if "
            "each number is a group."
        )


def two_or_all(kept: np.ndarray) -> np.ndarray:
    """A mask of groups or, if it leaves no two to compare, one of all."""
    return kept | (kept.sum() < 2)


def check_group_count(count: int, source: str) -> None:
    """Refuse more groups than the limit."""
    if count > MAX_GROUPS:
        raise ValueError(
            f"{source} makes {count:,} groups and the limit is {MAX_GROUPS:,}: it looks "
            "continuous or like an id. Use another column, or cut it into bands."
        )


def _renumber(groups: Groups, known: Sequence[Any]) -> Groups:
    positions = {name: position for position, name in enumerate(known)}
    unseen = [name for name in groups.names if name not in positions]
    if unseen:
        raise ValueError(
            f"{groups.source} has groups that were not seen in fit: {listing(unseen)}. "
            f"The fitted groups are {listing(known)}; refit with rows of every group."
        )
    renumbering = np.array([positions[name] for name in groups.names], dtype=np.intp)
    return Groups(renumbering[groups.codes], list(known), groups.columns)
