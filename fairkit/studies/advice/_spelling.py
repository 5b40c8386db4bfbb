"""Telling a mended spelling from a change that a person must judge."""

import os
import re
import unicodedata

# A number with its sign and separators, a word, or a sign that can carry meaning.
_TOKEN = re.compile(r"[-−+]?\d(?:[\d.,]*\d)?|[^\W\d_]+|[^\w\s.,;:!?'’\"“”„()–—-]|(?<=\w)-(?!\w)")
_SHORTEST_WORD = 4


def is_respelling(before: str, after: str) -> bool:
    """Whether two texts differ only in case, spacing, punctuation and one slip within a word.

    A slip is one edit in the sense of Damerau (1964): a letter added, dropped or replaced, or two
    neighbours swapped. At a word's start, or in a short word, that too often makes another word
    (hired and fired, now and not), so there only a swap counts.
    """
    old, new = (
        _TOKEN.findall(unicodedata.normalize("NFKC", t).casefold()) for t in (before, after)
    )
    return len(old) == len(new) and all(map(_is_slip, old, new))


def abbreviates(short: str, long: str) -> bool:
    """Whether one text's letters occur in order in the other, from the first, as yrs in years."""
    return bool(re.match(".*".join(map(re.escape, short.rstrip("."))), long, re.IGNORECASE))


def _is_slip(old: str, new: str) -> bool:
    if old == new or not (old.isalpha() and new.isalpha()):
        return old == new
    start = len(os.path.commonprefix([old, new]))  # noqa: RUF071 (words, not paths)
    a, b = old[start:], new[start:]
    if len(old) > 2 and a[:2] == b[1::-1] and a[2:] == b[2:]:
        return True
    is_one_edit = a[1:] == b[1:] or a[1:] == b or a == b[1:]
    return is_one_edit and start > 0 and max(len(old), len(new)) >= _SHORTEST_WORD
