"""Validating a TOML file table by table, so that every mistake is collected, with its place."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from fairkit._core.checks import suggest
from fairkit._io.validation import Settings, input_error

Model = TypeVar("Model", bound=Settings)


@dataclass
class Findings:
    """`mistakes` stop a study. `notes` are what is allowed, but may not be meant."""

    mistakes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Section:
    """A table of settings, with its `name` as the file writes it, such as ``[arms.control]``."""

    def __init__(self, values: dict[str, Any], file: str, name: str, findings: Findings) -> None:
        self.values, self.findings = values, findings
        self._file, self._name = file, name
        self._known: list[str] = []
        self._children: list[Section] = []

    def place(self, key: str = "") -> str:
        """Where a setting is, such as "study.toml, [arms.explained] advice"."""
        return f"{self._file}, {f'{self._name} {key}'.strip()}".removesuffix(", ")

    def refuse(self, key: str, problem: str) -> None:
        """Record a mistake."""
        self.findings.mistakes.append(f"{self.place(key)}: {problem}")

    def note(self, text: str) -> None:
        """Record a doubt."""
        self.findings.notes.append(text)

    def read(self, model: type[Model]) -> Model:
        """The settings that `model` declares. A wrong one has its default, or else is None."""
        valid: dict[str, Any] = {}
        for key, declared in model.model_fields.items():
            value = self.get(key, declared.rebuild_annotation())
            if value is not None or declared.is_required():
                valid[key] = value
            if declared.is_required() and key not in self.values:
                self.refuse(key, "is missing. Add it.")
        return model.model_construct(**valid)

    def get(self, key: str, kind: Any) -> Any:
        """One setting of a pydantic type, or None if it is absent or wrong."""
        self._known.append(key)
        if key not in self.values:
            return None
        setting = {key: self.values[key]}
        try:
            return _adapter(kind).validate_python(setting)[key]
        except ValidationError as error:
            problem = str(input_error(error, setting, source=""))
            self.refuse(key, problem.removeprefix(f": {key}").lstrip(":. "))
            return None

    def section(self, key: str, *, required: bool = False) -> "Section":
        """The table under a key. Nothing more is said of one that is absent or no table."""
        values = self.get(key, dict)
        name = f"{self._name[:-1]}.{key}]" if self._name else f"[{key}]"
        if required and key not in self.values:
            self.refuse(key, f"is missing. Add {name}.")
        findings = Findings() if values is None else self.findings
        self._children.append(Section(values or {}, self._file, name, findings))
        return self._children[-1]

    def sections(self, key: str) -> list["Section"]:
        """The tables that are each headed ``[[key]]``."""
        tables = self.get(key, list[dict] | dict) or []
        children = [
            Section(table, self._file, f"[[{key}]] no. {number}", self.findings)
            for number, table in enumerate([tables] if isinstance(tables, dict) else tables, 1)
        ]
        self._children += children
        return children

    def accept_all(self) -> None:
        """Say nothing of unknown keys here, since an earlier mistake hides which are known."""
        self._known += self.values

    def refuse_unknown(self) -> None:
        """Record each key, here and below, that nothing has read."""
        for key in self.values:
            if key not in self._known:
                hint = suggest(key, dict.fromkeys(self._known))
                self.refuse(key, f"is not a setting here. {hint}")
        for child in self._children:
            child.refuse_unknown()


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(dict[str, kind], config=Settings.model_config)
