"""Writing results whole or not at all, and replacing only the files that fairkit wrote."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from fairkit._core.checks import listing
from fairkit._core.exceptions import InputError, Parameter
from fairkit._io.staging import digest, naming, recover, staging

StrPath = str | PathLike[str]

# In each folder of results: the kind and the SHA-256 of every file that fairkit wrote there.
MANIFEST = ".fairkit.json"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_FILE_SUFFIXES = (".csv", ".html", ".json", ".md", ".png", ".tex", ".xlsx")
_NUMBER = re.compile(r"[+-]?\d+\.?\d*")


def check_folder(
    folder: StrPath,
    names: Iterable[str] = (),
    source: StrPath | None = None,
    *,
    kind: str = "report",
) -> None:
    """Refuse now, before long work, a folder in which `write_folder` could not write `names`."""
    folder = Path(folder)
    if folder.is_file() or (folder.suffix.lower() in _FILE_SUFFIXES and not folder.is_dir()):
        raise InputError(Parameter("folder"), f" must be a folder; got the file name {folder}.")
    recover(folder)
    _replaceable(folder, dict.fromkeys(names, True), source, kind, Parameter("folder"))


def write_folder(
    folder: StrPath,
    files: Mapping[str, Any],
    *,
    source: StrPath | None = None,
    kind: str = "report",
) -> list[Path]:
    """Replace a folder's results with `files`, all of them or none, and return the new paths.

    Only a file that fairkit wrote there, as the same `kind` of result, and that has not changed
    since, is replaced. Any other in the way is an error, with their names in the field ``files``.
    A name whose content is None is a result that this run lacks, so such a file of that name goes.
    `source` is the table that was read, which is never replaced.
    """
    check_folder(folder)
    return _write_recorded(Path(folder), files, source, kind, Parameter("folder"))


def write_result(path: StrPath, content: Any, *, kind: str, source: StrPath | None = None) -> None:
    """`write_folder` for a result of one file. A clash is refused before `content` is used."""
    path = Path(path)
    if _is_stream(path):
        _write(content, path)
        return
    path = path.resolve() if path.is_symlink() else path
    recover(path.parent)
    _replaceable(path.parent, {path.name: True}, source, kind, Parameter("path"))
    _write_recorded(path.parent, {path.name: content}, source, kind, Parameter("path"))


def write_file(path: StrPath, content: Any) -> None:
    """Write one file, whole or not at all. The caller has checked that it may be replaced.

    `content` is text, a DataFrame (a CSV without its index), an iterator of DataFrames (the same,
    chunk by chunk), a matplotlib figure, or a function that writes to the path it is given.
    """
    path = Path(path)
    if _is_stream(path):
        _write(content, path)
        return
    target = path.resolve()
    with staging(target.parent) as stage:
        _stage(content, stage.new / path.name, path)
        with naming(path):
            (stage.new / path.name).replace(target)


def _is_stream(path: Path) -> bool:
    """A pipe or a terminal cannot be replaced."""
    return path.exists() and not path.is_file()


def _write_recorded(
    folder: Path, files: Mapping[str, Any], source: StrPath | None, kind: str, option: Parameter
) -> list[Path]:
    written = [name for name, content in files.items() if content is not None]
    with staging(folder) as stage:
        for name in written:
            _stage(files[name], stage.new / name, folder / name)
        entries = {name: {"kind": kind, "sha256": digest(stage.new / name)} for name in written}
        is_written = {name: name in written for name in files}
        recorded = _read_manifest(folder)
        for name in written:
            # The user's own copy of the same bytes, such as a study's design, stays theirs.
            if (
                recorded.get(name) != entries[name]
                and digest(folder / name) == entries[name]["sha256"]
            ):
                del is_written[name], entries[name]
        arriving = list(entries)
        leaving = _replaceable(folder, is_written, source, kind, option)
        for name, entry in _read_manifest(folder).items():
            if name not in leaving and (folder / name).exists():
                entries.setdefault(name, entry)
        manifest = json.dumps({"format": 1, "files": entries}, indent=1, sort_keys=True)
        _stage(manifest + "\n", stage.new / MANIFEST, folder / MANIFEST)
        stage.swap(leaving, arriving, last=MANIFEST)
    return [folder / name for name in written]


def _replaceable(
    folder: Path,
    is_written: Mapping[str, bool],
    source: StrPath | None,
    kind: str,
    option: Parameter,
) -> list[str]:
    """Those of the names that are there and may go. Another that is to be written is an error."""
    manifest, replaceable, clashes = _read_manifest(folder), [], []
    for name in (name for name in is_written if os.path.lexists(folder / name)):
        path, entry = folder / name, manifest.get(name)
        is_ours = entry is not None and entry == {"kind": kind, "sha256": digest(path)}
        if not is_ours and not is_written[name]:
            continue
        # Not a comparison of paths: some file systems ignore case.
        if source is not None and Path(source).exists() and path.exists() and path.samefile(source):
            text = f"The results would overwrite {source}; choose another "
            raise InputError(text, option, ".", files=[name])
        # An empty file, as from mktemp or the shell's ">", holds nothing to lose.
        if is_ours or (path.is_file() and path.stat().st_size == 0):
            replaceable.append(name)
        else:
            clashes.append(name)
    if clashes:
        first = manifest.get(clashes[0])
        if not isinstance(first, dict):
            cause = "fairkit has no record of writing (earlier releases kept none)"
        elif first.get("kind") != kind:
            cause = "fairkit wrote as part of another kind of result"
        else:
            cause = "someone has changed"
        raise InputError(
            f"The results would overwrite {listing(clashes, 20)} in {folder.absolute()}, which "
            f"{cause}. Choose another ",
            option,
            f", or move or delete {'them' if len(clashes) > 1 else 'it'}.",
            files=clashes,
        )
    return replaceable


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}  # with no sound record, no file counts as ours


def _stage(content: Any, staged: Path, final: Path) -> None:
    with naming(final, only=staged):
        _write(content, staged)
        if final.exists():
            shutil.copymode(final, staged)


def _write(content: Any, path: Path) -> None:
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8", newline="\n")
    elif isinstance(content, pd.DataFrame | Iterator):
        chunks = [content] if isinstance(content, pd.DataFrame) else content
        with path.open("w", encoding="utf-8", newline="") as file:
            for position, chunk in enumerate(chunks):
                _escaped(chunk).to_csv(file, index=False, header=position == 0)
    elif callable(content):
        content(path)
    else:
        content.savefig(path, dpi=200)


def _escaped(table: pd.DataFrame) -> pd.DataFrame:
    """The table in which text that a spreadsheet would run as a formula has an apostrophe."""
    table = table.copy()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufcmM":
            cells = [_as_text(cell) for cell in table.iloc[:, position].tolist()]
            table.isetitem(position, pd.Series(cells, index=table.index, dtype=object))
    return table.rename(columns=_as_text)


def unescape(text: str) -> str:
    """Text without the apostrophe that writing gave it."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    is_formula = _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    # Python 3.11 puts no quotes round a lone carriage return, which would start a new row.
    return re.sub("\r\n?", "\n", f"'{cell}" if is_formula else cell)
