"""A study as its database keeps it: all that gives answers their meaning, and none of its wording.

So a slip in a text can be mended in mid-study, and an export needs only the database.
"""

import json
from dataclasses import asdict
from typing import Any

import pandas as pd

from fairkit._core.exceptions import InputError
from fairkit.studies._site.protocol import ADVICE_FORMAT
from fairkit.studies._site.questions import Question
from fairkit.studies.advice._parts import Answer, Arm, Bonus, Phase, Shown
from fairkit.studies.advice._study import Study

VERSION = 1
_ROLES = ("group", "truth", "pair", "image")
_WORDING = ("text", "min_label", "max_label", "format", "unit", "optional")


def store_study(study: Study) -> dict[str, Any]:
    """The parts by the names that ``study.toml`` gives them."""
    cases = study.cases.astype(object).where(study.cases.notna(), None)
    parts = {
        "format": ADVICE_FORMAT,
        "version": VERSION,
        "currency": study.currency,
        "cases": {
            **{role: getattr(study, role) for role in _ROLES},
            "balance": study.balance,
            "show": list(study.shown),
            "rows": cases.to_dict("index"),
        },
        "answer": _unworded(study.answer),
        "arms": {name: asdict(arm) for name, arm in study.arms.items()},
        "phases": [asdict(phase) for phase in study.phases],
        "bonus": study.bonus and asdict(study.bonus),
        "attention": [question.name for question in study.attention],
        "before": [_unworded(question) for question in study.before],
        "after": [_unworded(question) for question in study.after],
    }
    return json.loads(json.dumps(parts, default=str))


def restore_study(parts: dict[str, Any], database: str) -> Study:
    """The study behind `store_study`'s result."""
    if parts["version"] > VERSION:
        raise InputError(f"{database} holds a study of a later version. Upgrade fairkit.")
    cases = parts["cases"]
    return Study(
        cases=pd.DataFrame.from_dict(cases["rows"], orient="index").rename_axis("case"),
        shown={name: Shown(name) for name in cases["show"]},
        **{role: cases[role] for role in _ROLES},
        balance=tuple(cases["balance"]),
        currency=parts["currency"],
        answer=Answer(**_worded(parts["answer"])),
        arms={name: Arm(**arm) for name, arm in parts["arms"].items()},
        phases=tuple(Phase(**phase) for phase in parts["phases"]),
        bonus=parts["bonus"] and Bonus(**parts["bonus"]),
        attention=tuple(Question(name, name) for name in parts["attention"]),
        before=tuple(Question(**_worded(question)) for question in parts["before"]),
        after=tuple(Question(**_worded(question)) for question in parts["after"]),
    )


def _unworded(question: Question) -> dict[str, Any]:
    kept = {name: value for name, value in asdict(question).items() if name not in _WORDING}
    return kept | {"options": list(question.options)}


def _worded(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"text": stored["name"], "options": {v: v for v in stored["options"]}}
