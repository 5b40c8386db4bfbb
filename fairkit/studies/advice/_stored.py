"""A study as JSON, which its database and its export keep. The Markdown texts are kept apart."""

import json
from os import PathLike
from pathlib import Path
from typing import Any, get_type_hints

import pandas as pd
from babel.numbers import get_currency_precision
from pydantic import TypeAdapter

from fairkit._core.exceptions import InputError, Parameter
from fairkit.studies._site.changes import list_changes
from fairkit.studies._site.export import RESPONSES_FILE
from fairkit.studies._site.protocol import ADVICE_FORMAT, is_advice_study
from fairkit.studies.advice._amendments import compare_studies, with_stored_decimals
from fairkit.studies.advice._study import Study

VERSION = 2
STUDY_FILE = "study.json"
_PARTS: dict[str, TypeAdapter] = {
    name: TypeAdapter(kind)
    for name, kind in get_type_hints(Study).items()
    if name not in ("cases", "texts", "folder", "notes")
}


def store_study(study: Study) -> str:
    """The study's fields, with its cases by their ids."""
    cases = study.cases.astype(object).where(study.cases.notna(), None)
    parts = {name: part.dump_python(getattr(study, name)) for name, part in _PARTS.items()}
    rows = cases.to_dict("index")
    return json.dumps(
        {"format": ADVICE_FORMAT, "version": VERSION, **parts, "cases": rows}, default=str
    )


def restore_study(definition: str, source: str) -> Study:
    """The study behind `store_study`'s result, in any version of the format."""
    if not is_advice_study(definition):
        raise InputError(f"{source} belongs to a bidding design, not to a study.toml.")
    parts = json.loads(definition)
    if parts["version"] > VERSION:
        raise InputError(f"{source} holds a study of a later version. Upgrade fairkit.")
    if parts["version"] == 1:
        parts = _from_version_1(parts)
    return Study(
        cases=pd.DataFrame.from_dict(parts["cases"], orient="index").rename_axis("case"),
        **{name: _PARTS[name].validate_python(parts[name]) for name in _PARTS if name in parts},
    )


def study_as_run(responses: Any, study: Study | str | PathLike[str] | None = None) -> Study:
    """The study to analyse some responses by.

    An export has its own, which stands in for a `study` that is None. One that is given must agree
    with it in all that participants saw.
    """
    given = study if study is None or isinstance(study, Study) else Study.load(study)
    is_export = isinstance(responses, str | PathLike) and Path(responses).name == RESPONSES_FILE
    if not (is_export and (path := Path(responses).with_name(STUDY_FILE)).is_file()):
        if given is None:
            problem = f"These responses have no {STUDY_FILE} beside them, as an export has. Give "
            raise InputError(problem, Parameter("study"), ".")
        return given
    served = restore_study(path.read_text("utf-8"), str(path))
    if given is None:
        return served
    edited = restore_study(store_study(with_stored_decimals(given, served)), "")
    changes = compare_studies(served, edited).changes
    if differing := [change for change in changes if change.kind != "wording"]:
        raise InputError(
            f"The study is not what these participants saw:\n{list_changes(differing)}\n"
            f"To analyse what they saw, which {path} holds, leave out ",
            *(Parameter("study"), "."),
            changes=differing,
        )
    return given


def _from_version_1(parts: dict[str, Any]) -> dict[str, Any]:
    """That format kept no wording, so names stand in for it, and the title is empty."""

    def worded(question: dict[str, Any]) -> dict[str, Any]:
        options = {value: value for value in question.get("options", ())}
        return question | {"text": question["name"], "options": options}

    cases, initial = parts["cases"], parts["answer"]["initial"]
    return parts | {
        **{name: cases[name] for name in ("group", "truth", "pair", "image", "balance")},
        "cases": cases["rows"],
        "shown": {name: {"label": name} for name in cases["show"]},
        "currency_decimals": get_currency_precision(parts["currency"]),
        "answer": worded(parts["answer"]),
        "arms": {name: arm | {"initial": initial} for name, arm in parts["arms"].items()},
        "phases": [
            phase | {"settings": {} if phase["advice"] else {"advice": False}}
            for phase in parts["phases"]
        ],
        "attention": [worded({"name": name}) for name in parts["attention"]],
        "before": list(map(worded, parts["before"])),
        "after": list(map(worded, parts["after"])),
    }
