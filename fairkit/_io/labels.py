"""Labels as people type them: 'Female', 'female ' and 'FEMALE' are one."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import listing, show, suggest
from fairkit._core.exceptions import InputError, Parameter, TableWarning
from fairkit._core.typing import Array
from fairkit._io.exact import exact_numbers
from fairkit._io.number_syntax import number_key
from fairkit._io.warn import Warn, issue_warning
from fairkit._io.writing import unescape

# Text with NaN for blanks: pandas 3's "str", which pandas 2.2 has under another name.
TEXT: Any = pd.api.types.pandas_dtype("string[pyarrow_numpy]") if pd.__version__ < "2.3" else None
TEXT = TEXT or pd.StringDtype("pyarrow", np.nan)
# These mean "missing" among numbers. Among words they are words: NA is also North America.
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "–", "—", ".")
_TRUE = ("true", "t", "yes", "y", "1", "1.0", "1,0", "wahr", "ja", "vrai", "oui")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "0,0", "falsch", "nein", "faux", "non")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_IDLE_ENDING = re.compile(r"(?<=[^\W\d])\.$|^(-?\d+)[.,]0$")
_JOIN = re.compile(r"(?<=\w)[ _]*[-–][ _]*(?=\w)|[ _]+")


def as_text(values: pd.Series) -> pd.Series:
    """Any column as the cells of a CSV file would have it, with "" where blank."""
    if values.dtype == TEXT:
        return values.fillna("")
    values = exact_numbers(values)
    texts = values.astype(str).astype(TEXT).mask(values.isna(), "")
    # One blank turns a column of whole numbers into floats.
    return texts.str.replace(r"\.0$", "", regex=True) if values.dtype.kind == "f" else texts


def clean_text(text: str) -> str:
    """A name or a label without the spaces and hidden characters that nobody meant to type."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return unescape(" ".join(text.split()))


def normalize_label(text: Any, *, keep_joins: bool = False) -> str:
    """One key for the ways to type a name or a label: "Low-Bias", "low_bias." and "LOW BIAS".

    "2" and "2.0" share a key too, but not "Q1_1" and "Q11", nor "A-" and "A". `keep_joins` keeps
    spaces, hyphens and underscores: where no known name is sought, "T-1" may differ from "T1".
    """
    key = unicodedata.normalize("NFKC", clean_text(str(text))).casefold()
    if key[-1:] in ".0":
        key = _IDLE_ENDING.sub(r"\1", key)
    if keep_joins or key.isalnum():
        return key

    return _JOIN.sub(_between_digits, re.sub(r"^(\d+)[.,]00$", r"\1", key))


def _between_digits(join: re.Match[str]) -> str:
    before, after = join.string[: join.start()][-1:], join.string[join.end() :][:1]
    return "_" * (before.isdigit() and after.isdigit())


def _merging_key(label: str) -> str:
    return normalize_label(label, keep_joins=True)


def tidy_labels(
    cells: pd.Series,
    *,
    keep_case: bool = False,
    equal_numbers: bool = False,
    counts: Array | None = None,
    warn: Warn = issue_warning,
) -> pd.Series:
    """Give each label its commonest spelling, and warn of it. Only a blank cell is missing.

    `equal_numbers` also merges 0.5 with 0.50. `counts` says how many rows each cell stands for.
    """
    codes, uniques = pd.factorize(as_text(cells))
    spellings = [clean_text(text) for text in uniques.tolist()]
    if not keep_case:
        uses = pd.Series(np.bincount(codes, weights=counts)).groupby(spellings).sum()
        key = (lambda label: number_key(_merging_key(label))) if equal_numbers else _merging_key
        by_key: dict[Any, str] = {}
        ranked = uses.sort_values(ascending=False, kind="stable").index.tolist()
        commonest = {spelling: by_key.setdefault(key(spelling), spelling) for spelling in ranked}
        if changed := [spelling for spelling, usual in commonest.items() if usual != spelling]:
            merged = f"{listing(changed, 3)} read as {listing((commonest[s] for s in changed), 3)}"
            text = f"Column {show(cells.name)}: {merged}. If they are different values, use "
            warn(TableWarning(text, Parameter("keep_case", True), "."))
        spellings = [commonest[spelling] for spelling in spellings]
    labels = pd.array([spelling or None for spelling in spellings], dtype=TEXT)
    return pd.Series(labels.take(codes), index=cells.index, name=cells.name)


def spellings_of(known: Sequence[Any]) -> Callable[[Any], list[int]]:
    """A function from a text to the positions of those of `known` that it spells most nearly."""
    keys: list[Callable[[str], Any]] = [str, _merging_key, number_key, normalize_label]
    lookups: list[dict[Any, list[int]]] = [{} for _ in keys]
    for key, lookup in zip(keys, lookups, strict=True):
        for position, name in enumerate(known):
            lookup.setdefault(key(str(name)), []).append(position)

    def find(text: Any) -> list[int]:
        found = (at.get(key(str(text))) for key, at in zip(keys, lookups, strict=True))
        return next(filter(None, found), [])

    return find


def label_finder(labels: Sequence[Any]) -> Callable[[str], Any]:
    """A function from a text to the one of `labels` that it spells, or None."""
    find = spellings_of(labels)
    return lambda text: labels[found[0]] if len(found := find(clean_text(text))) == 1 else None


def sorted_labels(labels: Iterable[Any]) -> list[Any]:
    """In order whatever their case, so that "Yes" comes after "no"."""
    return sorted(labels, key=lambda label: label.casefold() if isinstance(label, str) else label)


def outcome_labels(values: Iterable[Any], codes: Mapping[str, Any]) -> list[Any]:
    """`sorted_labels`, but value labels go from no to yes, or else by their `codes`."""
    labels = sorted_labels(values)
    if not set(labels) <= set(codes):
        return labels
    if set(map(truth_of, labels)) == {False, True}:  # surveys often code yes as 1 and no as 2
        return sorted(labels, key=lambda label: bool(truth_of(label)))
    return [word for word in codes if word in labels]


def default_positive(labels: Sequence[Any], column: Any, warn: Warn = issue_warning) -> Any:
    """The last of two `outcome_labels`."""
    if truth_of(labels[0]) and truth_of(labels[1]) is False:
        text = f"Column {show(column)}: {show(labels[1])} comes last, and counts as positive. "
        other = Parameter("pos_label", labels[0])
        warn(TableWarning(text, "If it is not, add ", other, "."))
    return labels[1]


def truth_of(value: Any) -> bool | None:
    """Whether a value spells yes or no; None if neither."""
    word = normalize_label(value)
    return True if word in _TRUE else False if word in _FALSE else None


def parse_booleans(cells: pd.Series) -> pd.Series:
    """Read TRUE, yes, 1 and their opposites, with NA where missing, or name a cell that is none."""
    words = as_text(cells).str.strip().str.lower()
    words = words.mask(words.isin(MISSING), "")
    unknown = ~words.isin(["", *_TRUE, *_FALSE])
    if unknown.any():
        raise InputError(
            f"Row {cells.index[unknown][0]}, column {show(cells.name)}: "
            f"{show(cells[unknown].iloc[0])} is neither true nor false. Use TRUE or FALSE."
        )
    return words.isin(_TRUE).astype("boolean").mask(words == "")


def find_value(typed: Any, values: Sequence[Any]) -> Any:
    """The one of `values` that a user means, or None. "yes" finds TRUE, and "1.0" finds 1."""
    if (found := label_finder(values)(str(typed))) is not None:
        return found
    # Single letters are left out: "f" may be female.
    for truth in ({w for w in words if len(w) > 1 or w.isdigit()} for words in (_TRUE, _FALSE)):
        same = [
            value for value in values if {normalize_label(typed), normalize_label(value)} <= truth
        ]
        if len(same) == 1:
            return same[0]
    return None


def match_value(
    typed: Any,
    values: Iterable[Any],
    *,
    what: str | Parameter,
    codes: Mapping[str, Any] | None = None,
) -> Any:
    """`find_value`, or an error about `what` that lists the values.

    A value label is found by its code too. Where there are codes, 1 is one of them, and not "yes".
    """
    values = list(values)
    found = find_value(typed, values)
    is_code = normalize_label(typed).isdigit() and label_finder(values)(str(typed)) is None
    if codes and set(values) <= set(codes) and (is_code or found is None):
        by_code = {codes[value]: value for value in values}
        found = by_code.get(find_value(typed, list(by_code)))
    if found is None:
        raise InputError(what, f": there is no value {show(typed)}. {suggest(typed, values)}")
    return found
