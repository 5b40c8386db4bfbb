"""Files of settings, checked by pydantic. An error names the file, setting, value and fix."""

import re
import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from fairkit._core.checks import show, suggest
from fairkit._core.exceptions import InputError, Parameter

MAX_CHARACTERS = 1_000_000
# What a value must be, where pydantic's own words are Python's.
_EXPECTED = {
    "bool_type": "true or false (without quotes)",
    "dict_type": "a table of settings",
    "float_type": "a number (without quotes)",
    "int_type": "a whole number (without quotes)",
    "list_type": "a list in square brackets",
    "model_type": "a table of settings",
    "string_type": "text in quotes",
    "tuple_type": "a list in square brackets",
}

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """A table of settings that converts no value, and suggests a name for a misspelled one."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in known:
                    context = {"key": key, "choices": suggest(key, known)}
                    raise PydanticCustomError("unknown_setting", "{choices}", context)
        return table


def read_toml(path: str | PathLike[str], encoding: str = "utf-8") -> dict[str, Any]:
    """The settings in a TOML file."""
    path = Path(path)
    try:
        with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            text = file.read(MAX_CHARACTERS + 1)
    except (UnicodeError, LookupError):
        problem = f"{path.name} cannot be read as {show(encoding)} text; save it as UTF-8, or give "
        raise InputError(
            problem, "its ", Parameter("encoding"), ", such as cp1252 or utf-16."
        ) from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path.name} has over {MAX_CHARACTERS:,} characters, the limit.")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path.name} is not valid TOML: {error}. Write numbers like 0.7 and 10000, text in "
            "straight quotes, and each setting once."
        ) from None


def validate(model: type[Model], data: Any, *, source: str, context: Any = None) -> Model:
    """`data` as a `model`, or the `input_error` about the file called `source`."""
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise input_error(error, data, source=source) from None


def input_error(error: ValidationError, data: Any, *, source: str) -> InputError:
    """The first problem in `data`, with the fields ``setting``, ``value`` and ``problem``.

    ``setting`` is a path such as ``arms.control.advice`` or ``firms[2].threshold``, counted from 1.
    ``problem`` is pydantic's type of error. A validator's own ValueError keeps its words.
    """
    details = [(_path(detail, data), detail) for detail in error.errors()]
    # Each member of a union reports a problem. The one that got furthest is the one meant.
    path = max((p for p, _ in details if p[: len(details[0][0])] == details[0][0]), key=len)
    alternatives = [detail for place, detail in details if place == path]
    detail = next((d for d in alternatives if d["type"] not in _EXPECTED), alternatives[0])
    setting, kind, value = _dotted(path), detail["type"], detail["input"]
    if kind == "missing":
        text, value = f"{setting} is missing; add it.", None
    elif kind == "unknown_setting":
        text = f"there is no setting {setting}. {detail['msg']}"
    elif kind == "extra_forbidden":
        text = f"there is no setting {setting}; remove it."
    elif kind == "value_error":
        cause = detail["ctx"]["error"]
        text = f"{setting}: {cause}" if setting else str(cause)
    elif kind == "list_type" and isinstance(value, Mapping) and source.endswith(".toml"):
        text = f"{setting} is a list of tables; write each in double brackets, as [[{setting}]]."
    elif kind == "literal_error" and (choices := re.findall("'([^']*)'", detail["msg"])):
        text = f"{setting} cannot be {show(value)}. {suggest(value, choices)}"
    else:
        failed = alternatives if kind in _EXPECTED else [detail]
        expected = " or ".join(dict.fromkeys(map(_expected, failed)))
        text = f"{setting or 'the file'} must {expected}; got {show(value)}."
    return InputError(f"{source}: {text}", setting=setting, value=value, problem=kind)


def _path(detail: ErrorDetails, data: Any) -> list[str | int]:
    """Where the problem is, without the names that pydantic gives to a union's members."""
    path: list[str | int] = []
    for step in detail["loc"]:
        in_list = isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, Mapping) and step in data):
            path.append(step)
            data = data[step]
    if detail["type"] == "missing":
        path.append(detail["loc"][-1])
    elif detail["type"] == "unknown_setting":
        path.append(detail["ctx"]["key"])
    return path


def _dotted(path: list[str | int]) -> str:
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def _expected(detail: ErrorDetails) -> str:
    if detail["type"] in _EXPECTED:
        return f"be {_EXPECTED[detail['type']]}"
    # "Input should be greater than 0", "List should have at least 1 item after validation, not 0"
    _, should, rule = detail["msg"].partition(" should ")
    return rule.partition(" after validation")[0] if should else f"be valid ({detail['msg']})"
