"""What the first rows of a table are: a title, the header, a survey's questions, or data."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import InputError
from fairkit._io.labels import MISSING, normalize_label, spellings_of
from fairkit._io.number_syntax import number_key

_NUMBER = re.compile(r"[+-]?[\d.,]*\d")
_QUALTRICS_NAMES = {"startdate", "enddate", "recordeddate", "responseid", "distributionchannel"}
IMPORT_ID = r"^\{\W*ImportId"

# How many of the wanted column names a row holds.
NameCount = Callable[[Sequence[str]], int]


def find_header(rows: list[list[str]], count_names: NameCount) -> int:
    """Which of the first filled rows is the header."""
    widths = [sum(map(bool, row)) for row in rows]
    usual = sorted(widths)[len(widths) // 2]
    # The header names the most wanted columns and, unlike a title, is as wide as the data.
    scores = [
        (count_names(row), width >= 0.75 * usual or width >= max(2, usual - 1))
        for row, width in zip(rows, widths, strict=True)
    ]
    first = scores.index(max(scores))
    # A title of several cells can pass for that, but a wider row of names follows it.
    has_numbers = [any(map(_NUMBER.fullmatch, row)) for row in rows]
    for i in range(first + 1, len(rows) - 1):
        if widths[i] >= usual and has_numbers[i]:
            break
        if widths[i] > widths[first] and scores[i] == scores[first] and has_numbers[i + 1]:
            first = i
    return first


def is_data(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row that should be the header is plainly one more row of the table."""
    numbers, recurs = [], []
    others = (other for other in body if other != row)
    for cell, column in zip(row, itertools.zip_longest(*others, fillvalue=""), strict=False):
        below = [other for other in column if other.lower() not in MISSING]
        if cell.lower() in MISSING or not below:
            continue
        if 2 * sum(bool(_NUMBER.fullmatch(other)) for other in below) > len(below):
            if not _NUMBER.fullmatch(cell):
                return False
            numbers.append(cell)
        elif all(re.search(r"\d", other) for other in below) and not re.search(r"\d", cell):
            return False  # a word above ids or dates
        else:
            recurs.append(cell in below)
    if not numbers:
        return len(recurs) > 1 and all(recurs)
    return any(recurs) or not _could_name_columns(numbers)


def _could_name_columns(cells: list[str]) -> bool:
    """Years, pandas' 0, 1 and so on, or a rising series such as doses."""
    if all(re.fullmatch(r"(?:19|20)\d\d", cell) for cell in cells):
        return True
    values = [value for value in map(number_key, cells) if isinstance(value, float)]
    is_rising = len(values) == len(cells) and all(a < b for a, b in itertools.pairwise(values))
    return is_rising and (len(values) > 2 or values in ([0], [0, 1], [1, 2]))


def is_separated_by_spaces(
    lines: list[str], separator: str, count_names: NameCount, n_names: int
) -> bool:
    """Whether spaces cut the lines into a table, where `separator` finds only `n_names` names."""
    lines = [line[:10_000] for line in lines if line.strip()]
    rows = [[word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)] for line in lines]
    if len(rows) < 2 or any(count_names([line.strip().strip('"')]) for line in lines):
        return False
    [(width, n_alike)] = Counter(map(len, rows[1:])).most_common(1)
    if width < 2 or n_alike < 0.8 * (len(rows) - 1):
        return False
    # R leaves the column of row names out of the header.
    headers = [
        row
        for row, line in zip(rows, lines, strict=True)
        if len(row) in (max(2, width - 1), width) and separator not in line
    ]
    if max(map(count_names, headers), default=0) > n_names:
        return True
    columns = zip(*(row for row in rows[1:] if len(row) == width), strict=True)
    has_numbers = any(all(map(_NUMBER.fullmatch, column)) for column in columns)
    return has_numbers and rows[0] in headers and separator not in "".join(lines)


def starts_with_questions(header: list[str], body: list[list[str]]) -> bool:
    """Whether the first row holds the questions' text, as in an export from Qualtrics.

    Its CSV files have a row of ImportIds next. Its workbooks and older files do not.
    """
    if not body or any(re.match(IMPORT_ID, cell) for row in body[1:2] for cell in row):
        return bool(body)
    first = [
        (normalize_label(name), normalize_label(cell))
        for name, cell in zip(header, body[0], strict=False)
    ]
    labels = dict(first)
    # Every response has a start date, which has digits in any language. Its label has none.
    if "status" in labels and "StartDate" in header and re.fullmatch(r"\D+", labels["startdate"]):
        return not any(map(_NUMBER.fullmatch, body[0])) and labels["startdate"] not in MISSING
    if any(cell in _QUALTRICS_NAMES and name in (cell, "v1") for name, cell in first):
        return True
    # Without Qualtrics' own columns: words all along, some of them above numbers.
    repeats_names = sum(name == cell for name, cell in first if name) >= 2
    asks = any(re.match(r"q\d", name) and "?" in cell[1:] for name, cell in first)
    has_answer = any(_NUMBER.fullmatch(cell) or cell in MISSING for name, cell in first if name)
    columns = zip(*(row for row in body if row not in (header, body[0])), strict=False)
    has_numbers = any(any(c) and all(map(_NUMBER.fullmatch, filter(None, c))) for c in columns)
    return (repeats_names or asks) and has_numbers and not has_answer


def name_columns(
    header: list[str], wanted: list[str], required: Collection[str], source: str
) -> list[str]:
    """A name of its own for each column: as it was asked for, or else as in the header."""
    names = [name or f"column {i}" for i, name in enumerate(header, start=1)]
    find = spellings_of(names)
    renamed: dict[int, str] = {}
    for name in wanted:
        found = find(name)
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} columns named {show(name)}; rename them.")
        if found and found[0] not in renamed:
            renamed[found[0]] = name
        elif found and name in required:
            both = f"{show(name)} and {show(renamed[found[0]])}"
            raise InputError(f"{both} are one column of {source}; spell it one way.")
        elif name in required:
            absent = f"{source} has no column {show(name)}. {suggest(name, names)}"
            raise InputError(absent, column=name)
    unique: dict[str, None] = {}
    for position, typed in enumerate(names):
        name = renamed.get(position, typed)
        unique[f"{name} (column {position + 1})" if name in unique else name] = None
    return list(unique)
