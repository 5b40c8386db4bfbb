"""The design file: JSON with one entry per task, checked when it is read."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from fairkit._core.checks import show
from fairkit._io.validation import validate
from fairkit.studies.bidding._treatments import MODELS
from fairkit.studies.bidding.design._schema import DesignFile

FORMAT = "fairkit bidding design"
VERSION = 1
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
        document = json.loads(text, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is not a design file ({error}). {make_one}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is JSON, but not a design file. {make_one}")
    if document.get("version") != VERSION:
        raise ValueError(
            f"{name} has format version {show(document.get('version'))}, and this fairkit reads "
            f"version {VERSION}. Upgrade fairkit."
        )
    validate(DesignFile, document, source=f"{name} is damaged, so restore it or design again")
    return _fields(document)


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

    features = per_task(lambda task: task["features"])
    return {
        "tasks": per_task(lambda task: task)[list(TASK_COLUMNS)].astype(TASK_COLUMNS),
        "features": features,
        "explanations": {
            model: per_task(lambda task, model=model: task["explanations"][model]).astype(float)[
                features.columns
            ]
            for model in MODELS
        },
        "models": _table(document["models"], "model").astype(float),
        "price_gap": _table(document["price_gap"], "matching"),
        **{key: document[key] for key in ("training_prices", "counts", "simulated", "city")},
        **{key: tuple(document[key]) for key in ("covariates", "notes")},
        **{key: float(document[key]) for key in ("reward_share", "bonus_ratio")},
    }
