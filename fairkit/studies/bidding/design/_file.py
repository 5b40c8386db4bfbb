"""The design file: JSON with one entry per task, checked when it is read."""

import json
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from fairkit._core.checks import check_number, listing, show
from fairkit.studies.bidding._treatments import MODELS, RACES

FORMAT = "fairkit bidding design"
VERSION = 1
CELL = ["host_race", "many_beds", "superhost"]
TASK_COLUMNS = {
    "phase": "int64",
    "counterfactual": "bool",
    "pair": "int64",
    "host_race": "str",
    "many_beds": "bool",
    "superhost": "bool",
    "budget": "float64",
    "asking_price": "float64",
    "likely_bid": "float64",
    **dict.fromkeys(MODELS, "float64"),
    "source": "str",
}


def write(design: Any) -> str:
    """The text of a `StudyDesign`'s file."""
    features = _rows(design.features)
    explanations = {model: _rows(design.explanations[model]) for model in MODELS}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "simulated": bool(design.simulated),
        "city": design.city,
        "reward_share": float(design.reward_share),
        "bonus_ratio": float(design.bonus_ratio),
        "notes": list(design.notes),
        "counts": design.counts,
        "covariates": list(design.covariates),
        "price_gap": _rows(design.price_gap),
        "models": _rows(design.models),
        "training_prices": design.training_prices,
        "tasks": {
            name: {
                **task,
                "features": features[name],
                "explanations": {model: explanations[model][name] for model in MODELS},
            }
            for name, task in _rows(design.tasks).items()
        },
    }
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def read(text: str | bytes, name: str) -> dict[str, Any]:
    """The fields of a `StudyDesign`, from the text of the file called `name`."""
    make_one = "Make one with `fairkit bidding design`."
    try:
        document = json.loads(text, parse_constant=_no_constant, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not a design file ({error}). {make_one}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is JSON, but not a design file. {make_one}")
    if document.get("version") != VERSION:
        raise ValueError(
            f"{name} has format version {show(document.get('version'))}, and this fairkit reads "
            f"version {VERSION}. Upgrade fairkit."
        )
    try:
        fields = _fields(document)
        _check_tasks(fields["tasks"])
        _check_explanations(fields)
        _check_prices(fields["training_prices"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{name} is damaged: {problem}. Restore it, or design again.") from error
    return fields


def _no_constant(word: str) -> None:
    raise ValueError(f"{word} is not a number")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, uses in Counter(key for key, _ in pairs).items():
        if uses > 1:
            raise ValueError(f"{show(key)} is given twice")
    return dict(pairs)


def _rows(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("index")


def _table(rows: dict[str, dict[str, Any]], index: str) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name=index))


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    tasks = document["tasks"]

    def per_task(pick: Any) -> pd.DataFrame:
        return _table({name: pick(task) for name, task in tasks.items()}, "listing")

    return {
        "tasks": _typed(per_task(lambda task: {c: task[c] for c in TASK_COLUMNS})),
        "features": per_task(lambda task: task["features"]),
        "explanations": {
            model: per_task(lambda task, model=model: task["explanations"][model]).astype(float)
            for model in MODELS
        },
        "models": _table(document["models"], "model").astype(float),
        "price_gap": _table(document["price_gap"], "matching"),
        "training_prices": document["training_prices"],
        "counts": dict(document["counts"]),
        "covariates": tuple(document["covariates"]),
        "simulated": bool(document["simulated"]),
        "city": str(document["city"]),
        "reward_share": check_number("reward_share", document["reward_share"], low=0, high=1),
        "bonus_ratio": check_number("bonus_ratio", document["bonus_ratio"], low=0, exclusive=True),
        "notes": tuple(document["notes"]),
    }


def _typed(tasks: pd.DataFrame) -> pd.DataFrame:
    """Give the columns their types, where that changes no value: the text "false" would be true."""
    typed = tasks.astype(TASK_COLUMNS)
    for name in TASK_COLUMNS:
        _refuse(typed[name].astype(object) != tasks[name].astype(object), f"an invalid {name}")
    return typed


def _check_tasks(tasks: pd.DataFrame) -> None:
    shared = tasks.groupby("pair")["phase"].transform("nunique") > 1
    _refuse(shared & (tasks["pair"] > 0), "a pair number that both phases use")
    _refuse(~tasks["phase"].isin([1, 2]), "a phase other than 1 or 2")
    _refuse(~tasks["host_race"].isin(RACES), "a host_race other than Black or White")
    _refuse(~(tasks[["budget", "asking_price"]] > 0).all(axis=1), "no positive budget or price")
    _refuse(tasks["counterfactual"] != (tasks["pair"] > 0), "a pair number that does not fit")
    for phase in (1, 2):
        own = tasks[tasks["phase"] == phase]
        pairs = own[own["counterfactual"]].groupby("pair")["host_race"].agg(sorted)
        if own[~own["counterfactual"]].groupby(CELL).ngroups != 8:
            raise ValueError(f"phase {phase} lacks a cell of race × beds × superhost")
        if pairs.empty or any(tuple(races) != RACES for races in pairs):
            raise ValueError(f"phase {phase} needs pairs of one Black and one White host")


def _check_explanations(fields: dict[str, Any]) -> None:
    tasks, features = fields["tasks"], fields["features"]
    _refuse(features.isna().any(axis=1), "a feature missing")
    _refuse(features["host_race"] != tasks["host_race"], "two different values of host_race")
    for model, values in fields["explanations"].items():
        if list(values) != list(features):
            raise ValueError(f"the {model} explanations do not name the listings' features")
        total = values.sum(axis=1, skipna=False) + fields["models"].loc[model, "base_value"]
        _refuse(
            ~(np.abs(total - tasks[model]) < 0.005),
            f"a {model} explanation that does not add up to the prediction",
        )


def _check_prices(prices: dict[str, Any]) -> None:
    for name in ("n", "mean", "q1", "median", "q3"):
        check_number(f"training_prices' {name}", prices[name], low=0)
    if not 1 < len(prices["edges"]) == len(prices["counts"]) or sum(prices["counts"]) <= 0:
        raise ValueError("the histogram of training_prices needs a count for each edge")


def _refuse(bad: pd.Series, problem: str) -> None:
    if bad.any():
        raise ValueError(f"task {listing(bad.index[bad], 3)} has {problem}")
