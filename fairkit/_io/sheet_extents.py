"""How far a workbook's sheets reach, found without loading them.

Calamine allocates the whole rectangle up to the last cell, so one stray cell can take gigabytes.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

_XLSX_INDEX = ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
# The address of a cell that has content, and not only a format.
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,7})"[^<>/]*>\s*<[^/]')
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

# A sheet's name, and the last row and the last column that hold a value.
Extent = tuple[str, int, int]


def sheet_extents(workbook: bytes) -> Iterator[Extent]:
    """For the formats that are XML: .xlsx, .xlsm and .ods. For the others, nothing."""
    if zipfile.is_zipfile(io.BytesIO(workbook)):
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            members = set(archive.namelist())
            if members.issuperset(_XLSX_INDEX):
                yield from _xlsx_extents(archive)
            elif "content.xml" in members:
                with archive.open("content.xml") as xml:
                    yield from _ods_extents(xml)


def _xlsx_extents(archive: zipfile.ZipFile) -> Iterator[Extent]:
    book, links = (ElementTree.fromstring(archive.read(member)) for member in _XLSX_INDEX)
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link, "")
        member = target[1:] if target.startswith("/") else f"xl/{target}"
        if member in archive.namelist():
            with archive.open(member) as xml:
                yield sheet.get("name", ""), *_last_cell(xml)


def _last_cell(xml: IO[bytes]) -> tuple[int, int]:
    """Not from <dimension>, which can be absent, or count cells that have only a format."""
    last_row, columns, tail = 0, {b"A"}, b""
    while piece := xml.read(1 << 22):
        if addresses := _FILLED_CELL.findall(tail + piece):
            last_row = max(last_row, int(addresses[-1][1]))
            columns.update(letters for letters, _ in addresses)
        tail = piece[-200:]
    letters = max(columns, key=lambda letters: (len(letters), letters))
    return last_row, sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))


def _ods_extents(xml: IO[bytes]) -> Iterator[Extent]:
    n_rows = last_row = last_column = 0
    for _, element in ElementTree.iterparse(xml):
        if element.tag == f"{_ODS}table-row":
            n_rows += int(element.get(f"{_ODS}number-rows-repeated", 1))
            n_columns = 0
            for cell in element:
                n_columns += int(cell.get(f"{_ODS}number-columns-repeated", 1))
                if len(cell):
                    last_row, last_column = n_rows, max(last_column, n_columns)
            element.clear()
        elif element.tag == f"{_ODS}table":
            yield element.get(f"{_ODS}name", ""), last_row, last_column
            n_rows = last_row = last_column = 0
