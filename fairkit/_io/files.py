"""A table's file, which may be gzipped or in a zip archive, as a stream of bytes."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
STATISTICS = (".sav", ".zsav", ".dta")
_TABLES = (".csv", ".tsv", ".gz", *WORKBOOKS, *PARQUET, *STATISTICS)
_OTHER_FORMATS = (".bz2", ".feather", ".json", ".jsonl", ".numbers", ".rds", ".sas7bdat", ".xz")
DAMAGED = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


class TableFile:
    """`suffix` is the ending of the table itself, whatever it is packed in."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.name = self.path.name
        self._member = self._find_member() if self.path.suffix.lower() == ".zip" else None
        inner = PurePosixPath((self._member or self.name).lower())
        self._is_gzip = inner.suffix == ".gz"
        self.suffix = PurePosixPath(inner.stem).suffix if self._is_gzip else inner.suffix
        if self.suffix in _OTHER_FORMATS:
            raise InputError(
                f"{self.name} is a {self.suffix} file. Give the table as CSV, Excel, Parquet, SPSS "
                "or Stata."
            )

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The table's bytes."""
        with self._unpacking(), ExitStack() as stack:
            file: Any = stack.enter_context(self.path.open("rb"))
            if self._member is not None:
                try:
                    file = stack.enter_context(zipfile.ZipFile(file).open(self._member))
                except RuntimeError as error:  # a password, or an unusual compression
                    raise InputError(f"{self.name} cannot be opened; unpack it first.") from error
            yield stack.enter_context(gzip.open(file)) if self._is_gzip else file

    def _find_member(self) -> str:
        with self._unpacking(), zipfile.ZipFile(self.path) as archive:
            paths = [PurePosixPath(e.filename) for e in archive.infolist() if not e.is_dir()]
        # macOS and Excel add hidden files, and people add notes.
        shown = [path for path in paths if not path.name.startswith((".", "~$"))]
        for suffixes in (_TABLES, (".txt", ".dat", ".tab", ".data")):
            if tables := [str(path) for path in shown if path.suffix.lower() in suffixes]:
                break
        if len(tables) != 1:
            found = f"{len(tables)} tables, {listing(tables)}" if tables else "no table"
            raise InputError(f"{self.name} holds {found}. Unpack it, and give the table itself.")
        return tables[0]

    @contextmanager
    def _unpacking(self) -> Iterator[None]:
        try:
            yield
        except DAMAGED as error:
            kind = "zip" if self.path.suffix.lower() == ".zip" else "gzip"
            raise InputError(f"{self.name} is not a whole {kind} file: {error}.") from error
