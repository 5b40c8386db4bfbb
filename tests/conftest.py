import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fairkit.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data and R's answers, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data sets and R's answers in ../shared")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run the fairkit command in this process; gives .status, .out and .err."""

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
