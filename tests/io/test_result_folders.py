"""fairkit replaces only what it wrote, and a killed run loses nothing."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairkit import InputError
from fairkit._io.writing import check_folder, write_folder

OLD, NEW = {"a.txt": "old a", "b.txt": "old b"}, {"a.txt": "new a", "b.txt": None, "c.txt": "new c"}


def visible(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*") if path.is_file()}


def hidden_folders(folder):
    return [path for path in folder.glob(".*") if path.is_dir()]


@pytest.fixture
def log(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = {"sex": ["f", "m"] * 200, "x": rng.normal(size=400).round(2)}
    table = pd.DataFrame(rows).eval("hired = x > 0").astype({"hired": int})
    table.to_csv(tmp_path / "log.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return table


def test_an_audit_beside_the_users_files_of_the_same_names(cli, log):
    command = ["audit", "log.csv", "--decision", "hired", "--sensitive", "sex", "--out", "."]
    for name in ("thresholds.csv", "segments.csv", "groups.csv"):
        Path(name).write_text("mine")
    before = visible(Path())
    refused = cli(*command)
    assert refused.status == 2 and "groups.csv" in refused.err and "--out" in refused.err
    assert visible(Path()) == before

    Path("groups.csv").rename("my groups.csv")
    assert [cli(*command).status, cli(*command).status] == [0, 0]
    assert Path("thresholds.csv").read_text() == Path("segments.csv").read_text() == "mine"


def test_an_export_beside_an_unrelated_file_of_responses(cli, tmp_path):
    stored = Path(__file__).parents[1] / "compatibility" / "advice-study1-schema2"
    database = shutil.copy(stored / "responses.db", tmp_path)
    (tmp_path / "responses.csv").write_text("mine")
    command = ["study", "export", "--db", database, "--out", tmp_path]
    assert [cli(*command).status, cli(*command, "--force").status] == [2, 2]
    assert (tmp_path / "responses.csv").read_text() == "mine"
    (tmp_path / "responses.csv").unlink()
    assert [cli(*command).status, cli(*command).status] == [0, 0]


def test_decisions_replace_only_earlier_decisions(cli, log):
    import joblib
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(log[["x"]], log["hired"])
    write_folder("m", {"fair_model.joblib": lambda path: joblib.dump(model, path), "a.csv": "a"})
    Path("mine.csv").write_text("decision\n1\n")
    for taken in map(Path, ["m/fair_model.joblib", "m/a.csv", "mine.csv", "log.csv"]):
        before = taken.read_bytes()
        assert cli("predict", "m", "log.csv", "--out", taken).status == 2
        assert taken.read_bytes() == before
    for _ in range(2):
        assert cli("predict", "m", "log.csv", "--out", "m/decisions.csv").status == 0


@pytest.mark.parametrize("history", ["earlier release", "edited", "damaged record"])
def test_results_that_fairkit_cannot_vouch_for_stay(tmp_path, history):
    write_folder(tmp_path, OLD)
    if history == "edited":
        (tmp_path / "a.txt").write_text("with my notes")
    elif history == "damaged record":
        (tmp_path / ".fairkit.json").write_text("[")
    else:
        (tmp_path / ".fairkit.json").unlink(missing_ok=True)
    before = visible(tmp_path)
    for write in (check_folder, write_folder):
        with pytest.raises(InputError) as refusal:
            write(tmp_path, {"a.txt": "new"})
        assert refusal.value.files == ["a.txt"] and refusal.value.parameters == ["folder"]
    assert visible(tmp_path) == before


def test_one_kind_of_result_replaces_and_forgets_no_other(tmp_path):
    write_folder(tmp_path, {"responses.csv": "data"}, kind="export")
    write_folder(tmp_path, {"report.html": "page", "responses.csv": None})
    with pytest.raises(InputError):
        write_folder(tmp_path, {"responses.csv": "a table of the report"})
    assert visible(tmp_path) == {"responses.csv": "data", "report.html": "page"}
    write_folder(tmp_path, {"responses.csv": "more data"}, kind="export")


def test_a_file_that_appears_during_a_long_run_stays(tmp_path):
    def slow(path):
        (tmp_path / "a.txt").write_text("mine")
        path.write_text("new")

    with pytest.raises(InputError):
        write_folder(tmp_path, {"a.txt": slow})
    assert visible(tmp_path) == {"a.txt": "mine"}


def test_the_state_before_any_step_is_mended_by_the_next_run(tmp_path, monkeypatch):
    """A copy of the folder, taken before a step, is what a kill at that step would leave."""
    folder, states, is_copying = tmp_path / "results", [], False
    write_folder(folder, OLD)

    def after_a_copy(step):
        def run(*args, **options):
            nonlocal is_copying
            if not is_copying:
                is_copying = True
                states.append(shutil.copytree(folder, tmp_path / str(len(states))))
                is_copying = False
            return step(*args, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("mkdir", "replace", "rename", "unlink", "rmdir"):
            patch.setattr(os, name, after_a_copy(getattr(os, name)))
        write_folder(folder, NEW)

    outcomes = []
    for state in states:
        assert len({text[:3] for text in visible(state).values()}) <= 1  # never a mixture
        write_folder(state, {"other.txt": None})
        outcomes.append(visible(state))
        assert not [path for path in state.iterdir() if path.is_dir()]
        write_folder(state, NEW)  # the record fits the files
    assert [outcome for outcome, _ in itertools.groupby(outcomes)] == [OLD, visible(folder)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_live_runs_folder_stays_and_a_killed_ones_goes(tmp_path):
    waiting = "lambda path: (print(flush=True), input())"
    code = f"from fairkit._io.writing import *; write_folder({str(tmp_path)!r}, {{'x': {waiting}}})"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as run:
        run.stdout.readline()
        write_folder(tmp_path, OLD)
        n_while_alive = len(hidden_folders(tmp_path))
        run.send_signal(signal.SIGKILL)
    write_folder(tmp_path, OLD)
    assert (n_while_alive, hidden_folders(tmp_path)) == (1, [])


@pytest.mark.parametrize("is_taken", [False, True])
def test_what_an_earlier_release_had_moved_aside_comes_back(tmp_path, is_taken):
    for part in (".fairkit-k3_x9q0a/new", ".fairkit-k3_x9q0a/old", ".fairkit-my-notes/mine"):
        (tmp_path / part).mkdir(parents=True)
    (tmp_path / ".fairkit-k3_x9q0a/old/a.txt").write_text("the only copy")
    if is_taken:
        (tmp_path / "a.txt").write_text("newer")
    with pytest.warns(UserWarning, match="killed") if is_taken else contextlib.nullcontext():
        write_folder(tmp_path, {"c.txt": "c"})
    place = tmp_path / "recovered-k3_x9q0a" if is_taken else tmp_path
    assert visible(place)["a.txt"] == "the only copy"
    assert [path.name for path in hidden_folders(tmp_path)] == [".fairkit-my-notes"]


def test_the_users_own_copy_of_a_result_is_no_clash_and_stays_theirs(tmp_path):
    (tmp_path / "design.json").write_text("same")
    write_folder(tmp_path, {"design.json": "same", "a.txt": "a"})
    write_folder(tmp_path, {"design.json": None, "a.txt": None})
    assert visible(tmp_path) == {"design.json": "same"}
