"""The one parser of numbers as people write them: 1,234.5, 1.234,5, $120, 45% and (3)."""

import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairkit._core.typing import Array

MARKS = (".", ",")
CURRENCY = r"(?:US\$|[$€£¥₹]|USD|EUR|GBP|CHF)"
_SPACES = " \u00a0\u202f\u2009"
_SIGN = "[-+−–]"
_MINUS = str.maketrans("−–", "--")
# A closing bracket or a last minus sign is how accounting systems write a loss.
_NUMBER = (
    rf"'?(?P<open>\()?(?P<sign>{_SIGN})?(?:{CURRENCY}[{_SPACES}]?(?P<inner_sign>{_SIGN})?)?"
    rf"(?P<digits>[0-9.,](?:[0-9.,'’{_SPACES}]*[0-9.,])?|[iI]nf(?:inity)?)"
    rf"(?:[eE](?P<exponent>{_SIGN}?[0-9]{{1,9}}))?"
    rf"(?:[{_SPACES}]?(?P<unit>{CURRENCY}|%))?(?P<close>[-−–)])?"
)
_NUMBER_PATTERN = re.compile(_NUMBER)


def _digits_pattern(mark: str, other: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{other}'’{_SPACES}][0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return re.compile(rf"(?:[0-9]+|{thousands}{lakhs})(?:[{mark}][0-9]*)?|[{mark}][0-9]+")


# For each decimal mark: the digits that are a number under it, and how they become Python's.
_DIGITS = [
    (_digits_pattern(mark, other), str.maketrans(mark, ".", f"{other}'’{_SPACES}"))
    for mark, other in (".,", ",.")
]


def readings(text: str) -> tuple[float, ...]:
    """The float nearest to a text's value under each of `MARKS`, or NaN where it has none."""
    found = _NUMBER_PATTERN.fullmatch(text)
    if found is None or bool(found["open"]) != (found["close"] == ")"):
        return math.nan, math.nan
    signs = list(filter(None, found.group("sign", "inner_sign", "close")))
    if len(signs) > 1:
        return math.nan, math.nan
    sign, digits = "" if signs in ([], ["+"]) else "-", found["digits"]
    if digits[0] in "iI":
        return (float(sign + digits),) * 2
    exponent = int(found["exponent"].translate(_MINUS)) if found["exponent"] else 0
    if found["unit"] == "%":  # dividing by 100 would round twice
        exponent -= 2
    return tuple(
        float(f"{sign}{digits.translate(plain)}e{exponent}")
        if valid.fullmatch(digits)
        else math.nan
        for valid, plain in _DIGITS
    )


def column_readings(cells: pa.Array) -> tuple[dict[str, Array], Array]:
    """`readings` for many texts, by mark; and which texts are plain, as a program writes them."""
    point = _plain_floats(cells).copy()
    is_plain = np.isfinite(point)
    place = np.asarray(pc.find_substring(cells, "."))
    comma = np.where(place >= 0, np.nan, point)
    length = np.asarray(pc.binary_length(cells))
    rows = np.flatnonzero(is_plain & (place >= 0) & (length == place + 4))
    rows = rows[matches(cells.take(rows), r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$")]
    comma[rows] = np.round(point[rows] * 1000)

    rows = np.flatnonzero(~is_plain & (length > 0))
    rest = cells.take(rows)
    # Arrow also converts plain decimal commas, other than the doubtful 1,234.
    is_decimal = matches(rest, "^-?[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})$")
    comma[rows[is_decimal]] = _plain_floats(pc.replace_substring(rest.filter(is_decimal), ",", "."))
    rows, rest = rows[~is_decimal], rest.filter(~is_decimal)
    is_formatted = matches(rest, f"^{_NUMBER}$")
    texts = rest.filter(is_formatted)
    distinct = pc.unique(texts)
    values = np.reshape(list(map(readings, distinct.to_pylist())), (-1, 2))
    point[rows[is_formatted]], comma[rows[is_formatted]] = values[pc.index_in(texts, distinct)].T
    return {".": point, ",": comma}, is_plain


def number_key(label: str) -> float | str:
    """One key for "0.5", "0,5" and ".50". A long id, "$5" and the doubtful "1,000" are text."""
    if re.fullmatch(r"[+-]?[0-9]{0,15}(?:[.,][0-9]*)?", label):
        values = {value for value in readings(label) if not math.isnan(value)}
        if len(values) == 1:
            return values.pop()
    return label


def matches(cells: pa.Array, pattern: str) -> Array:
    """Which texts hold a regular expression."""
    return np.asarray(pc.match_substring_regex(cells, pattern), dtype=bool)


def _plain_floats(cells: pa.Array) -> Array:
    try:
        is_filled = np.asarray(pc.binary_length(cells)) > 0
        filled = cells if is_filled.all() else pc.if_else(is_filled, cells, None)
        return np.asarray(filled.cast(pa.float64()))
    except pa.ArrowInvalid:
        is_plain = matches(cells, r"^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?$")
        return np.asarray(pc.if_else(is_plain, cells, None).cast(pa.float64()))
