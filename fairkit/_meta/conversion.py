"""A column of new rows in the type and the spelling that it had in training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show
from fairkit._core.exceptions import InputError
from fairkit._io.labels import MISSING, TEXT, as_text, clean_text, label_finder, truth_of


def as_labels(cells: pd.Series, known: Sequence[Any], blank_words: Sequence[str]) -> pd.Series:
    """The cells as `known` spells them. Others stay as they are. 1 and yes spell TRUE."""
    codes, uniques = pd.factorize(cells)
    words, find = as_text(pd.Series(np.asarray(uniques))).tolist(), label_finder(known)
    exact = set(known)
    spelt = [word if word in exact else find(word) for word in words]
    found = _with_truths(words, spelt, known, cells.name)
    for position, word in enumerate(words):
        if word in blank_words and word not in exact:
            found[position] = None
        elif found[position] is None:
            found[position] = word
    is_text = all(isinstance(label, str) for label in known)
    labels = pd.array(found, dtype=TEXT if is_text else object).take(codes, allow_fill=True)
    return pd.Series(labels, cells.index, name=cells.name)


def _with_truths(words: list[str], spelt: list[Any], known: Sequence[Any], name: Any) -> list[Any]:
    """Where the known labels are a yes and a no, find other ways to write those too."""
    pair = [label for label in known if str(label).lower() not in MISSING]
    by_truth = {truth_of(label): label for label in pair} if len(pair) == 2 else {}
    if set(by_truth) != {True, False}:
        return spelt
    found = [own or by_truth.get(truth_of(word)) for word, own in zip(words, spelt, strict=True)]
    is_odd = (not own and w.lower() not in MISSING for w, own in zip(words, found, strict=True))
    if found != spelt and any(is_odd):  # beside a 2, a 1 need not mean yes
        text = f"Column {show(name)} held {listing(pair)} when the model was trained, but now has "
        raise InputError(f"{text}{listing(words)}. Write it as it was then.", column=name)
    return found


def check_distinct(name: Any, known: Sequence[Any]) -> None:
    """Refuse labels that differ only in their spaces, which reading a file takes away."""
    trimmed = pd.Series([clean_text(str(label)) for label in known])
    if len(twins := trimmed.index[trimmed.duplicated(keep=False)]):
        raise InputError(
            f"Column {show(name)}: the model tells {listing(known[i] for i in twins)} apart, which "
            "differ only in their spaces. Trim the labels, and train it again.",
            column=name,
        )


def as_flags(cells: pd.Series) -> pd.Series:
    """A column that held 1 and 0, or TRUE and FALSE, as numbers."""
    if pd.api.types.is_numeric_dtype(cells):
        return as_numbers(cells.astype(float) if cells.dtype.kind == "b" else cells)
    codes, values = pd.factorize(cells)
    truths = pd.Series(map(truth_of, values), dtype=float)
    numbers = truths.fillna(pd.to_numeric(pd.Series(values, dtype=object), errors="coerce"))
    is_odd = ~np.isfinite(numbers) & ~pd.Series(values).astype(str).str.lower().isin(MISSING)
    _refuse(cells, np.append(is_odd, False)[codes], "is neither true nor false. Use 1 or 0.")
    return pd.Series(np.append(numbers, np.nan)[codes], cells.index, name=cells.name)


def as_numbers(cells: pd.Series) -> pd.Series:
    """A column that held amounts."""
    if cells.dtype.kind in "biu":
        return cells
    numbers = cells if cells.dtype.kind == "f" else pd.to_numeric(cells, errors="coerce")
    is_odd = ~np.isfinite(numbers.to_numpy(float, na_value=np.nan)) & cells.notna().to_numpy()
    if is_odd.any():
        raise InputError(
            f"Column {show(cells.name)} held numbers when the model was trained, but row "
            f"{cells.index[is_odd][0]} has {show(cells[is_odd].iloc[0])}. Give a finite number.",
            column=cells.name,
        )
    return numbers


def as_dates(cells: pd.Series) -> pd.Series:
    """A column that held dates. Only the year first leaves no doubt about day and month."""
    if cells.dtype.kind == "M":
        return cells
    words = as_text(cells)
    is_blank = words.str.lower().isin(MISSING)
    has_zone = words.str.contains(r":\d\d.*(?:Z|[+-]\d\d:?\d\d)$").any()
    dates = pd.to_datetime(words.mask(is_blank), format="ISO8601", errors="coerce", utc=has_zone)
    _refuse(cells, dates.isna() & ~is_blank, "is not a date such as 2026-01-31. Write it so.")
    return dates


def as_categories(cells: pd.Series, known: Sequence[Any] | None) -> pd.Series:
    """Pandas' category type, with the training table's categories. Any other value is blank."""
    if known is None:
        return cells.astype("category")
    return cells.where(cells.isin(known)).astype(pd.CategoricalDtype(list(known)))


def as_list(cells: pd.Series) -> list[Any]:
    """Plain values, with NaN for blanks."""
    return cells.astype(object).where(cells.notna(), np.nan).tolist()


def _refuse(cells: pd.Series, is_odd: Any, problem: str) -> None:
    if np.any(is_odd):
        row, cell = cells.index[is_odd][0], cells[is_odd].iloc[0]
        text = f"Row {row}, column {show(cells.name)}: {show(cell)} {problem}"
        raise InputError(text, row=row, column=cells.name)
