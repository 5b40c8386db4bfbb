"""The code in the README, the manual and the data cards runs, and their links lead somewhere."""

import importlib
import pkgutil
import re
import shlex
import shutil
import warnings
from pathlib import Path

import pytest
import typer

import fairkit
from fairkit.cli._app import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "docs/guides/*.md", "docs/tutorials/*.md", "datasets/*.md")
    for page in ROOT.glob(pattern)
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages(chosen):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


# Warnings that a page explains. Any other fails it.
EXPLAINED = {
    "advice-experiment.md": "The fit is singular",
    "regression.md": ".*The average of a fair mixture need not be fair",
    "bidding-design.md": "The low-bias model's explanation visibly uses race",
}


@pages([page for page in PAGES if blocks(page, "python")])
def test_the_code_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "datasets", tmp_path / "datasets")
    monkeypatch.chdir(tmp_path)
    if page.name in EXPLAINED:
        warnings.filterwarnings("ignore", EXPLAINED[page.name])
    namespace = {"__name__": "__main__"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), namespace)


@pages([page for page in PAGES if "$ fairkit" in page.read_text("utf-8")])
def test_the_commands_and_their_options_exist(page):
    text = "".join(blocks(page, "console")).replace("\\\n", " ")
    for line in re.findall(r"^\$ fairkit (.*)", text, re.M):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= {"--help", *known}


def test_every_public_name_has_an_example_and_a_link_to_its_guide():
    packages = (m.name for m in pkgutil.walk_packages(fairkit.__path__, "fairkit.") if m.ispkg)
    modules = [
        fairkit,
        *(importlib.import_module(n) for n in packages if not re.search(r"\.(_|cli)", n)),
    ]
    public = [getattr(m, name) for m in modules for name in getattr(m, "__all__", [])]
    texts = {own.__name__: own.__doc__ or "" for own in public if callable(own)}
    assert len(texts) > 100
    assert [name for name, text in texts.items() if ">>>" not in text or ":doc:" not in text] == []


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken
