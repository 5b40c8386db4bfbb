"""Labels as people type them: 'Female', 'female ' and 'FEMALE' are one."""

import unicodedata
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import TableWarning

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "ja", "vrai", "oui")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "nein", "faux", "non")


def tidy_labels(cells: pd.Series, *, keep_case: bool = False, counts: Any = None) -> pd.Series:
    """Give each label its commonest spelling, and warn of it. Only a blank cell is missing.

    `counts` says how many rows each cell stands for, where that is not one.
    """
    codes, uniques = pd.factorize(cells.astype("str").fillna(""))
    spellings = [unicodedata.normalize("NFC", " ".join(text.split())) for text in uniques]
    if not keep_case:
        uses = pd.Series(np.bincount(codes, weights=counts)).groupby(spellings).sum()
        commonest: dict[str, str] = {}
        for spelling in uses.sort_values(ascending=False, kind="stable").index:
            commonest.setdefault(spelling.casefold(), spelling)
        changed = [s for s in uses.index if commonest[s.casefold()] != s]
        if changed:
            warnings.warn(
                f"Column {show(cells.name)}: {listing(changed, 3)} read as "
                f"{listing((commonest[s.casefold()] for s in changed), 3)}. If letter case "
                "tells values apart, use keep_case (--keep-case).",
                TableWarning,
                stacklevel=2,
            )
        spellings = [commonest[spelling.casefold()] for spelling in spellings]
    labels = pd.array([spelling or None for spelling in spellings], dtype="str")
    return pd.Series(labels.take(codes), index=cells.index, name=cells.name)


def parse_booleans(cells: pd.Series) -> pd.Series:
    """Read TRUE, yes, 1 and their opposites, with NA where blank, or name the cell that is none."""
    words = cells.astype("str").fillna("").str.strip().str.lower()
    unknown = ~words.isin(["", *_TRUE, *_FALSE])
    if unknown.any():
        raise ValueError(
            f"Row {cells.index[unknown][0]}, column {show(cells.name)}: "
            f"{show(cells[unknown].iloc[0])} is neither true nor false. Use TRUE or FALSE."
        )
    return words.isin(_TRUE).astype("boolean").mask(words == "")


def match_value(typed: str, values: Iterable[Any], *, what: str) -> Any:
    """The value of a column that a user means by what they typed, say on the command line."""
    values = list(values)
    typed = unicodedata.normalize("NFC", " ".join(typed.split()))
    for same in (_same_text, _same_but_for_case, _same_number, _same_truth):
        found = [value for value in values if same(typed, value)]
        if len(found) == 1:
            return found[0]
    raise ValueError(f"{what}: there is no value {show(typed)}. {suggest(typed, values)}")


def _same_text(typed: str, value: Any) -> bool:
    return typed == str(value)


def _same_but_for_case(typed: str, value: Any) -> bool:
    return typed.casefold() == str(value).casefold()


def _same_number(typed: str, value: Any) -> bool:
    return bool(pd.to_numeric(typed, errors="coerce") == pd.to_numeric(str(value), errors="coerce"))


def _same_truth(typed: str, value: Any) -> bool:
    # Single letters are left out: "f" may be female.
    pair = {typed.casefold(), str(value).casefold()}
    return all(len(word) > 1 or word.isdigit() for word in pair) and (
        pair <= set(_TRUE) or pair <= set(_FALSE)
    )
