import errno
import pickle
from pathlib import Path

import pandas as pd
import pytest

from fairkit import InputError
from fairkit._io.writing import MANIFEST, write_file, write_folder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != MANIFEST}


def disk_full(path):
    path.write_text("half")
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def old(tmp_path):
    write_folder(tmp_path, {"a.txt": "old", "b.txt": "old", "mine.txt": "mine"})
    return contents(tmp_path)


def test_stale_results_go_and_the_users_files_stay(tmp_path, old):
    (tmp_path / "a.txt").chmod(0o600)
    assert write_folder(tmp_path, {"a.txt": "new", "b.txt": None}) == [tmp_path / "a.txt"]
    assert contents(tmp_path) == {"a.txt": "new", "mine.txt": "mine"}
    assert (tmp_path / "a.txt").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_keeps_the_old_results_and_names_the_file(tmp_path, old):
    with pytest.raises(OSError) as in_folder:
        write_folder(tmp_path, {"a.txt": "new", "b.txt": disk_full})
    with pytest.raises(OSError) as alone:
        write_file(tmp_path / "b.txt", disk_full)
    assert in_folder.value.filename == alone.value.filename == str(tmp_path / "b.txt")
    assert contents(tmp_path) == old


@pytest.mark.parametrize("failing_move", range(5))
def test_an_interrupted_swap_is_undone(tmp_path, old, monkeypatch, failing_move):
    moves, replace = iter(range(100)), Path.replace

    def move(start, end):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return replace(start, end)

    monkeypatch.setattr(Path, "replace", move)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, {"a.txt": "new", "b.txt": "new"})
    assert contents(tmp_path) == old


def test_the_table_that_was_read_is_never_replaced(tmp_path, old):
    with pytest.raises(InputError, match="would overwrite") as refusal:
        write_folder(tmp_path, {"a.txt": None}, source=tmp_path / "a.txt")
    assert pickle.loads(pickle.dumps(refusal.value)).parameters == ["folder"]
    assert contents(tmp_path) == old


def test_chunks_make_one_table_in_which_formulas_stay_text(tmp_path):
    chunks = (pd.DataFrame({"name": [name]}) for name in ("=1+1", "-2"))
    write_file(tmp_path / "new" / "t.csv", chunks)
    assert contents(tmp_path / "new") == {"t.csv": "name\n'=1+1\n-2\n"}
