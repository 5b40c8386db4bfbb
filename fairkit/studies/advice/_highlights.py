"""Highlighting an adviser's words in a case's text. All else in the text stays text."""

import itertools
import re
from collections.abc import Mapping

from markupsafe import Markup

from fairkit._io.labels import clean_text


def split_terms(cell: object) -> list[str]:
    """The words or phrases in a cell, which may be blank."""
    parts = re.split(r"[;,|]", cell) if isinstance(cell, str) else []
    return list(filter(None, map(clean_text, parts)))


def find_spans(text: str, term: str) -> list[tuple[int, int]]:
    """Where a term occurs, in any case: as a whole word or, failing that, within longer ones.

    The second is for word pieces, and for scripts that are written without spaces.
    """
    pattern = r"\s+".join(map(re.escape, term.split()))
    whole = re.finditer(rf"(?<!\w){pattern}(?!\w)", text, re.IGNORECASE)
    return [m.span() for m in whole] or [
        m.span() for m in re.finditer(pattern, text, re.IGNORECASE)
    ]


def highlight(text: str, terms: Mapping[str, list[str]]) -> Markup:
    """The text as HTML, in which the terms of each CSS class are marked."""
    styles = [""] * len(text)
    for style, listed in terms.items():
        for start, end in (span for term in listed for span in find_spans(text, term)):
            styles[start:end] = [style] * (end - start)
    pieces = []
    for style, run in itertools.groupby(zip(styles, text, strict=True), key=lambda pair: pair[0]):
        piece = "".join(character for _, character in run)
        pieces.append(Markup('<mark class="{}">{}</mark>').format(style, piece) if style else piece)
    return Markup().join(pieces)
