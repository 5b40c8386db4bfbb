"""A hidden folder in which files are written before they take their places, all or none.

A run locks its staging folder, so one that is not locked was left by a killed run.
"""

import hashlib
import json
import os
import secrets
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = ".fairkit-"
_PARTS = {"new", "old", "lock", "arrivals.json"}
# On Windows, 0o700 sets an owner-only access list, which files keep when they move out.
_MODE = 0o777 if os.name == "nt" else 0o700


class Staging:
    """Files wait in `new`, and those that they replace go to `old`."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root.parent
        self.new, self.old = root / "new", root / "old"
        self.lock = FileLock(root / "lock")
        self._arrivals = root / "arrivals.json"

    def swap(self, leaving: Sequence[str], arriving: Sequence[str], last: str) -> None:
        """Move old files out and new ones in. The swap counts once `last` has arrived too."""
        digests = {name: digest(self.new / name) for name in arriving}
        plan = self.new / self._arrivals.name
        plan.write_text(json.dumps({"digests": digests, "last": last}), encoding="utf-8")
        plan.rename(self._arrivals)
        # All old files leave before any new one arrives, so that not even a kill can mix them.
        moves = [(self.folder / name, self.old / name) for name in leaving]
        moves += [(self.new / name, self.folder / name) for name in (*arriving, last)]
        for start, end in moves:
            with naming(self.folder / start.name):
                start.replace(end)

    def clear(self) -> None:
        """Undo a swap that is half done, and remove this folder. The lock must be held."""
        self._undo_unfinished_swap()
        # In this order, so that what a kill leaves is still read rightly.
        shutil.rmtree(self.old, ignore_errors=True)
        self._arrivals.unlink(missing_ok=True)
        shutil.rmtree(self.new, ignore_errors=True)
        self.lock.release()  # Windows removes no open file
        with suppress(OSError):
            Path(self.lock.lock_file).unlink(missing_ok=True)
            self.root.rmdir()

    def _undo_unfinished_swap(self) -> None:
        if self._arrivals.exists():  # earlier releases made no such list
            plan = json.loads(self._arrivals.read_text(encoding="utf-8"))
            if not (self.new / plan["last"]).exists():
                return
            for name, expected in plan["digests"].items():
                if not (self.new / name).exists() and digest(self.folder / name) == expected:
                    (self.folder / name).replace(self.new / name)
        old_files = list(self.old.glob("*"))
        if any(os.path.lexists(self.folder / path.name) for path in old_files):
            kept = self.old.rename(self.folder / f"recovered-{self.root.name[-8:]}")
            warnings.warn(
                f"A run was killed. The files from before it are in {kept}.", stacklevel=2
            )
        else:
            for path in old_files:
                path.replace(self.folder / path.name)


@contextmanager
def staging(folder: Path) -> Iterator[Staging]:
    """A staging folder inside `folder`, from which a move cannot be half done."""
    stage = Staging(folder / f"{_PREFIX}{secrets.token_hex(4)}")
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        recover(folder)
        stage.root.mkdir(_MODE)
    with stage.lock:
        try:
            stage.new.mkdir(parents=True)
            stage.old.mkdir()
            yield stage
        finally:
            stage.clear()


def recover(folder: Path) -> None:
    """Put back the files that killed runs had moved aside, and clear what else they left."""
    for root in sorted(folder.glob(f"{_PREFIX}????????")):
        # Neither a live run's folder nor another user's is ours to clear.
        with suppress(Timeout, PermissionError, FileNotFoundError, NotADirectoryError):
            if not root.is_symlink() and {path.name for path in root.iterdir()} <= _PARTS:
                stage = Staging(root)
                with stage.lock.acquire(blocking=False):
                    stage.clear()


def digest(path: Path) -> str | None:
    """The SHA-256 of a file, or None if it is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def naming(path: Path, only: Path | None = None) -> Iterator[None]:
    """Let a failure name the file that the user knows. One about a file that is read stays."""
    try:
        yield
    except OSError as error:
        if only is not None and error.filename not in (None, str(only)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
